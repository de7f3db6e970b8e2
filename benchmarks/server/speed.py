"""How fast the server answers with a long queue, and what the web path adds to a call of the API.

python -m benchmarks.server.speed queue [JOBS]
python -m benchmarks.server.speed paths [short]
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import psutil

import funnelfold
from benchmarks.server.running import CHEAP, Server, until
from funnelfold.formats.pdb import pdb_text
from funnelfold.library.library import Library

UBIQUITIN = (Path(__file__).parents[2] / "examples/ubiquitin.fasta").read_text()
CAGE = "NLYIQWLKDGGPSSGRPPPS"
CALLS, TURNS = 300, 3


def _cpu(*processes: psutil.Process) -> float:
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def latencies(server: Server, job: str, calls: int = CALLS) -> dict[str, tuple[float, float, float]]:
    """Milliseconds for each path: the median, the 95th percentile, and the server's mean CPU time."""
    paths, found = {"home page": "/", "job's page": f"/jobs/{job}", "status": f"/api/jobs/{job}"}, {}
    process = psutil.Process(server.process.pid)
    for name, path in paths.items():
        server.client.get(path)
        before = _cpu(process)
        times = [server.client.get(path).raise_for_status().elapsed.total_seconds() for _ in range(calls)]
        figures = (
            statistics.median(times),
            statistics.quantiles(times, n=20)[-1],
            (_cpu(process) - before) / calls,
        )
        found[name] = tuple(1000 * figure for figure in figures)
    return found


def queue(folder: Path, jobs: int) -> None:
    with Server(folder / "data") as server:
        first = server.submit("predict", sequence="GYDPETGTWG", **CHEAP)
        server.end(first)
        idle = latencies(server, first)
        ids = [
            server.submit("predict", sequence=UBIQUITIN, **CHEAP | {"effort": "thorough"})
            for _ in range(jobs + 1)
        ]
        until(lambda: server.status(ids[0])["step"])
        busy = latencies(server, ids[-1])
        print(f"{server.status(ids[-1])['ahead']} jobs ahead. Median, 95th percentile and CPU, in ms:")
        for name in idle:
            print(
                f"{name:12}",
                *(
                    f"{when} " + " ".join(f"{x:6.2f}" for x in row[name])
                    for when, row in (("idle", idle), ("   busy", busy))
                ),
            )
        start = time.monotonic()
        server.client.post(f"/api/jobs/{ids[0]}/cancel")
        print(server.end(ids[0])["state"], f"after {time.monotonic() - start:.2f} s")


def _compare(name: str, server: Server, direct: Callable[[], object], submit: Callable[[], str]) -> None:
    """The least of a few turns, after one that loads what each needs. The web path ends with the zip."""

    def web() -> None:
        job = submit()
        assert server.end(job)["state"] == "done"
        server.client.get(f"/api/jobs/{job}/zip").raise_for_status()

    def timed(work: Callable[[], object]) -> tuple[float, float]:
        processes = psutil.Process(), psutil.Process(server.process.pid), *server.workers()
        start, before = time.monotonic(), _cpu(*processes)
        work()
        return time.monotonic() - start, _cpu(*processes) - before

    turns = [(*timed(direct), *timed(web)) for _ in range(TURNS)]
    figures = map(min, zip(*turns[1:], strict=True))
    print("{:28} API {:6.2f} s ({:6.2f} CPU)   web {:6.2f} s ({:6.2f} CPU)".format(name, *figures))


def paths(folder: Path, only_short: bool) -> None:
    library, options = Library.packaged(), funnelfold.PredictOptions(effort="quick", language_model="small")
    (native := folder / "native.pdb").write_text(pdb_text(library.structure(library.index("1cc8A"))))
    longer = next(x for x in map(library.structure, range(1000)) if 240 <= len(x) <= 260).sequence
    with Server(folder / "data", "--threads", "1") as server:
        for count in (1, 99):
            files = [("reference", native.read_bytes()), *[("models", native.read_bytes())] * count]
            _compare(
                f"score, {count} files",
                server,
                partial(funnelfold.score, [native] * count, native, threads=1),
                partial(server.submit, "score", files),
            )
        for sequence in [CAGE] if only_short else [CAGE, longer]:
            (fasta := folder / "in.fasta").write_text(sequence)
            _compare(
                f"predict, {len(sequence)} residues",
                server,
                partial(funnelfold.predict, fasta, folder / "out", options, overwrite=True, threads=1),
                partial(server.submit, "predict", sequence=sequence, effort="quick", language_model="small"),
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "queue":
            queue(Path(scratch), int(sys.argv[2]) if sys.argv[2:] else 200)
        else:
            paths(Path(scratch), sys.argv[2:] == ["short"])
