"""Kill the server at random moments while it works and takes jobs, and check what survives.

python -m benchmarks.server.kills [KILLS]
"""

import json
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import httpx

import funnelfold
from benchmarks.server.running import CHEAP, Server

FASTA = ">cage\nNLYIQWLKDGGPSSGRPPPS\n>hairpin\nGEWTYDDATKTFTVTE\n"
OPTIONS = funnelfold.PredictOptions(effort="quick", language_model="none", templates=False)
TIMED = "summary.json", "summary.tsv", "report.html"  # these hold timings, and so differ between runs


def expected_files(folder: Path) -> dict[str, bytes]:
    """Of an undisturbed call of the API."""
    (folder / "in.fasta").write_text(FASTA)
    funnelfold.predict(folder / "in.fasta", out := folder / "out", OPTIONS, threads=1)
    paths = (path for path in out.rglob("[!.]*") if path.is_file())
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in paths}


def is_sound(files: dict[str, bytes], expected: dict[str, bytes]) -> bool:
    def whole(name: str, content: bytes) -> bool:
        if name.endswith("summary.json"):
            return json.loads(content)["models"] == json.loads(expected[name])["models"]
        if name.endswith("summary.tsv"):
            return content.count(b"\tdone\t") == expected[name].count(b"\n") - 1
        return content.rstrip().endswith(b"</html>") if name.endswith(TIMED) else content == expected[name]

    return files.keys() == expected.keys() and all(whole(*each) for each in files.items())


def _keep_busy(server: Server, accepted: list[str], finished: dict[str, dict[str, bytes]]) -> None:
    """Until the kill: keep two jobs unfinished, and note the files of each that is said to be done."""
    with suppress(httpx.TransportError, RuntimeError):  # the second once the client is closed
        while True:
            waiting = [job for job in accepted if job not in finished]
            if len(waiting) < 2:
                accepted.append(server.submit("predict", sequence=FASTA, **CHEAP))
            elif server.status(waiting[0], 0.05)["state"] == "done":
                finished[waiting[0]] = server.files(waiting[0])


def measure(folder: Path, kills: int, seed: int = 0) -> dict[str, object]:
    expected, rng = expected_files(folder), random.Random(seed)
    accepted, finished, moments, outlived = [], {}, Counter(), []
    with Server(folder / "data", "--threads", "1") as server:
        accepted.append(server.submit("predict", sequence=FASTA, **CHEAP))
        start = time.monotonic()
        server.end(accepted[0])
        span = 1.5 * (time.monotonic() - start)  # of loading and a few jobs, on this machine
        for _ in range(kills):
            client = threading.Thread(target=_keep_busy, args=(server, accepted, finished))
            client.start()
            time.sleep(rng.uniform(0, span))
            steps = [server.status(job)["step"] for job in accepted[-2:]]
            moments["in a job's steps" if any(steps) else "while loading, or between jobs"] += 1
            outlived.append(server.stop(kill=True))
            client.join()
            server.start()
            for job in finished:
                assert server.status(job)["state"] == "done"
        states = Counter(server.end(job)["state"] for job in accepted)
        files = {job: server.files(job) for job in accepted}
    return {
        "jobs": len(accepted),
        "done": states["done"],
        "finished before a kill": len(finished),
        "lost or changed": sum(files[job] != before for job, before in finished.items()),
        "corrupt": sum(not is_sound(each, expected) for each in files.values()),
        "kills": dict(moments),
        "longest that a worker outlived a kill, s": round(max(outlived), 2),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print(json.dumps(measure(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 20), indent=2))
