"""Batches and clusters: `python -m benchmarks.prediction.batches KIND [--records N] [OPTION OF predict]...`.

`calls` compares one call with a call for each record. `kills` kills a batch at random moments. `workers`
times a Dask cluster on this machine with one worker and with two, which needs two idle cores, and `lost`
kills one of the two. `growth` times the bookkeeping alone. The sequences are cut from the library's chains.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import funnelfold
from funnelfold.api.batch import Outcome
from funnelfold.api.record_files import SUMMARY
from funnelfold.library.library import Library

COMMAND = [sys.executable, "-c", "from funnelfold.cli.main import main; main()", "predict"]
KILLS = 20


def write_fasta(path: Path, numbers: range, shortest: int = 30, longest: int = 50) -> Path:
    library, records = Library.packaged(), []
    for number in numbers:
        rng = np.random.default_rng(number)
        chain = library.sequence(rng.integers(len(library)))
        records.append(f">s{number}\n{chain[: rng.integers(shortest, longest + 1)]}\n")
    path.write_text("".join(records))
    return path


def start(fasta: Path, output: Path, options: list[str]) -> subprocess.Popen[bytes]:
    words = [*COMMAND, fasta, "-o", output, "--effort", "quick", *options]
    return subprocess.Popen(words, stderr=subprocess.DEVNULL)


def finish(process: subprocess.Popen[bytes]) -> float:
    """Its CPU seconds, with its own children's."""
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise SystemExit(f"{process.args!r} failed")
    return usage.ru_utime + usage.ru_stime


def run(fasta: Path, output: Path, options: list[str]) -> tuple[float, float]:
    """CPU seconds, and seconds by the clock."""
    began, process = time.monotonic(), start(fasta, output, options)
    return finish(process), time.monotonic() - began


def results(output: Path) -> dict[Path, bytes]:
    """Every file in a record's folder, but those that hold timings."""
    files = (path for path in output.glob("[!.]*/*") if path.name not in (SUMMARY, "report.html"))
    return {path.relative_to(output): path.read_bytes() for path in files}


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    from distributed import LocalCluster

    addresses = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=workers, threads_per_worker=1, memory_limit=None, **addresses) as cluster:
        yield cluster


def calls(folder: Path, count: int, options: list[str], sample: int | None) -> None:
    """With a sample, the other calls are taken to cost as much."""
    together = run(write_fasta(folder / "all.fasta", range(count)), folder / "all", options)
    apart = []
    for k in range(sample or count):
        apart.append(run(write_fasta(folder / "one.fasta", range(k, k + 1)), folder / f"s{k}", options))
        assert results(folder / f"s{k}").items() <= results(folder / "all").items()
    print(f"The single calls took {np.min(apart, 0)[0]:.1f} to {np.max(apart, 0)[0]:.1f} CPU seconds")
    for name, one, many in zip(("CPU", "Clock"), together, count * np.mean(apart, axis=0), strict=True):
        print(
            f"{name}: one call {one:.0f} s, {count} calls {many:.0f} s ({len(apart)} run), {one / many:.2f}"
        )


def kills(folder: Path, count: int, options: list[str]) -> None:
    """Every second kill aims at a folder that is being written. Each run may first finish some records."""
    fasta, output = write_fasta(folder / "all.fasta", range(count), 8, 16), folder / "killed"
    run(fasta, folder / "whole", options)
    expected, rng, stamps = results(folder / "whole"), np.random.default_rng(0), {}
    for kill in range(KILLS):
        process, began, wanted = start(fasta, output, options), time.monotonic(), rng.integers(3)
        stale, goal = set(output.glob(".*.partial")), len(list(output.glob(f"s*/{SUMMARY}"))) + wanted
        while process.poll() is None and len(list(output.glob(f"s*/{SUMMARY}"))) < goal:
            time.sleep(0.02)
        while (
            kill % 2 and process.poll() is None and not any(map(Path.is_dir, set(output.glob(".*")) - stale))
        ):
            time.sleep(0.002)
        time.sleep(0 if kill % 2 else rng.uniform(0, 0.3 if wanted else 3))
        process.kill()
        assert process.wait() < 0, "The batch ended first; give it more --records."
        found = results(output)
        done = {path.parent for path in found}
        assert found == {path: content for path, content in expected.items() if path.parent in done}
        now = {path: path.stat().st_mtime_ns for path in output.glob("s*/*")}
        assert stamps.items() <= now.items()
        stamps, partial = now, len(list(output.glob(".*.partial")))
        print(f"Killed after {time.monotonic() - began:.1f} s: {len(done)} done, {partial} half written")
    run(fasta, output, options)
    assert results(output) == expected and not list(output.rglob("*.partial"))
    print(f"{KILLS} kills: nothing lost or corrupt, and the same {len(expected)} files in the end")


def workers(folder: Path, count: int, options: list[str]) -> None:
    """The workers have run before, as on a cluster that is kept; they load the model again in each run."""
    fasta, seconds = write_fasta(folder / "all.fasta", range(count)), []
    with local_cluster(2) as cluster, cluster.get_client() as client:
        options = [*options, "--scheduler", cluster.scheduler_address]
        run(write_fasta(folder / "first.fasta", range(2)), folder / "first", options)
        for size in (2, 1):
            cluster.scale(size)
            while len(cluster.scheduler.workers) != size or len(cluster.workers) != size:
                time.sleep(0.1)
            before = client.run(time.process_time)
            command, clock = run(fasta, folder / str(size), options)
            used = [f"{now - before[name]:.1f} s" for name, now in client.run(time.process_time).items()]
            print(f"CPU: the command {command:.1f} s, the workers {' and '.join(used)}")
            seconds.append(clock)
    assert results(folder / "1") == results(folder / "2")
    print(
        f"One worker {seconds[1]:.1f} s, two {seconds[0]:.1f} s: {seconds[1] / seconds[0]:.2f}x, same files"
    )


def lost(folder: Path, count: int, options: list[str]) -> None:
    """A busy worker is killed once a third of the records are done."""
    fasta, output = write_fasta(folder / "all.fasta", range(count)), folder / "cluster"
    run(fasta, folder / "local", options)
    with local_cluster(2) as cluster, cluster.get_client() as client:
        pids = client.run(os.getpid)
        process = start(fasta, output, [*options, "--scheduler", cluster.scheduler_address])
        while process.poll() is None and len(list(output.glob(f"s*/{SUMMARY}"))) < count / 3:
            time.sleep(0.5)
        time.sleep(1)
        busy = next(worker for worker, tasks in client.processing().items() if tasks)
        os.kill(pids[busy], signal.SIGKILL)
        finish(process)
    assert results(output) == results(folder / "local")
    print(f"A worker was killed, and all {len(results(output))} files are those of a local run")


def growth(folder: Path, count: int) -> None:
    """Every record has one sequence, and gets the files of a single real prediction under its own name."""
    options = funnelfold.PredictOptions(effort="quick", language_model="none", contacts="none")
    (folder / "one.fasta").write_text(">NAME\nMKVLAAGIDE\n")
    funnelfold.predict(folder / "one.fasta", folder / "one", options)
    files = {
        path.name: path.read_text() for path in (folder / "one/NAME").iterdir() if path.suffix != ".html"
    }

    def copy(_: Any, job: Any, __: Any) -> Outcome:
        return Outcome(job.record, {name.replace("NAME", job.record.name): x for name, x in files.items()})

    for size in (count // 10, count):
        (folder / "all.fasta").write_text("".join(f">s{k}\nMKVLAAGIDE\n" for k in range(size)))
        for step in ("run", "resume"):
            began = time.process_time()
            with patch("funnelfold.api.batch.attempt", copy):
                funnelfold.predict(folder / "all.fasta", folder / str(size), options, threads=1)
            print(f"{size} records, {step}: {1000 * (time.process_time() - began) / size:.2f} CPU ms each")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("kind", choices=("calls", "kills", "workers", "lost", "growth"))
    parser.add_argument("--records", type=int, default=50)
    parser.add_argument("--sample", type=int, help="For `calls`: run only so many of the single calls.")
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as name:
        if arguments.kind == "calls":
            calls(Path(name), arguments.records, options, arguments.sample)
        elif arguments.kind == "growth":
            growth(Path(name), arguments.records)
        else:
            {"kills": kills, "workers": workers, "lost": lost}[arguments.kind](
                Path(name), arguments.records, options
            )


if __name__ == "__main__":
    main()
