"""Batches whose records are bad, edited or interrupted, on processes and on a Dask cluster."""

import os
import resource
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from typer.testing import CliRunner

import funnelfold
from benchmarks.prediction.batches import COMMAND, local_cluster, results
from funnelfold import cluster as cluster_module
from funnelfold.api import batch
from funnelfold.api.resumable import exclusive
from funnelfold.api.run_folder import RunFolder
from funnelfold.cli.main import app
from funnelfold.cluster import Cluster
from funnelfold.parallel import Dispatcher, WorkerDied, WorkersError
from funnelfold.prediction.pipeline import Predictor
from funnelfold.processes import Processes

BLIND = "--effort", "quick", "--language-model", "none", "--contacts", "none", "--no-templates"
OPTIONS = funnelfold.PredictOptions(effort="quick", language_model="none", contacts="none", templates=False)
PEPTIDES = {"a": "MKVLAE", "b": "GSHMWQEK", "c": "DEWLK", "d": "YVRQNHP", "e": "KLEEF"}


def fasta(names, **others):
    Path("in.fasta").write_text("".join(f">{name}\n{(PEPTIDES | others)[name]}\n" for name in names))
    return "in.fasta"


def predict(path, *options):
    return CliRunner().invoke(app, ["predict", path, "-o", "out", *BLIND, *options])


def statuses():
    return [tuple(line.split("\t")[:3:2]) for line in Path("out/summary.tsv").read_text().splitlines()[1:]]


def stamps():
    return {path: path.stat().st_mtime_ns for path in Path("out").glob("[!.]*/*")}


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """All the peptides, on one thread and undisturbed."""
    folder = tmp_path_factory.mktemp("whole")
    (folder / "in.fasta").write_text("".join(f">{name}\n{text}\n" for name, text in PEPTIDES.items()))
    funnelfold.predict(folder / "in.fasta", folder / "out", OPTIONS, threads=1)
    return folder / "out"


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


def test_bad_records_are_listed_and_can_be_mended_while_the_rest_are_kept():
    Path("msa").mkdir()
    for name, text in (PEPTIDES | {"b": "GSHMWQEA"}).items():
        Path(f"msa/{name}.a3m").write_text(f">q\n{text}\n")
    Path("msa/d.a3m").unlink()
    result = predict(fasta("cbade", c="DE*WLK", e="MKVL" * 700), "--msa", "msa")
    assert result.exit_code == 1 and "4 of 5 records failed" in result.stderr
    rows = Path("out/summary.tsv").read_text().splitlines()[1:]
    for row, text in zip(rows, ("is a stop", "differs", "done", "named d.*", "over the limit"), strict=True):
        assert text in row
    before = stamps()
    assert predict(fasta("ca"), "--msa", "msa").exit_code == 0
    assert before.items() < stamps().items()
    Path("msa/a.a3m").write_text(">q\nMKVLAE\n>h\nMRVLAE\n")
    assert "a differs in msa" in predict(fasta("ca"), "--msa", "msa").stderr


def test_records_may_be_dropped_moved_and_added_but_no_name_stands_for_a_sequence(whole):
    shutil.copytree(whole, "out")
    before = stamps()
    assert predict(fasta("eca")).exit_code == 0
    assert statuses() == [("e", "done"), ("c", "done"), ("a", "done")]
    assert "2 of 3 records were already done" in predict(fasta("fba", f="WKE")).stderr
    assert before.items() < stamps().items()
    before = stamps()
    for edit, cause in (
        ({"d": "MKW"}, "d differs in sequences"),
        ({"g": "MKW"}, "run that differs in sequences"),
    ):
        refused = predict(fasta(edit, **edit))
        assert refused.exit_code == 2 and cause in refused.stderr
    assert stamps() == before


def test_a_result_that_outlived_an_overwrite_is_not_taken_for_the_new_runs(whole):
    shutil.copytree(whole, "out")
    assert predict(fasta("c"), "--seed", "1", "--overwrite").exit_code == 0
    assert "a differs in seed" in predict(fasta("ca"), "--seed", "1").stderr


def test_a_second_run_is_kept_out_of_the_folder():
    with exclusive(Path("out")):
        refused = predict(fasta("a"), "--overwrite")
    assert refused.exit_code == 2 and "Another run is writing" in refused.stderr


def test_a_fault_in_one_record_spares_the_rest_and_the_table_is_seldom_written(monkeypatch):
    sizes = []
    monkeypatch.setattr(Predictor, "predict", lambda *_: [][0])
    monkeypatch.setattr(RunFolder, "write_table", lambda _, rows: sizes.append(len(rows)))
    Path("in.fasta").write_text(">p\nMKV\n" * 1000)
    found = funnelfold.predict("in.fasta", "out", OPTIONS, threads=1)
    assert all("IndexError" in result.error for result in found) and len(sizes) < 110


def test_a_full_disk_stops_the_batch_and_leaves_nothing_that_looks_whole(whole):
    path, limits = fasta("ce"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        result = predict(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result.exit_code == 2 and "out/c: cannot be written" in result.stderr
    assert sorted(path.name for path in Path("out").iterdir()) == [
        ".funnelfold.lock",
        "run.json",
        "summary.tsv",
    ]
    assert predict(path).exit_code == 0
    assert results(Path("out")).items() < results(whole).items()


def test_a_batch_that_is_interrupted_and_then_killed_ends_with_the_same_models(whole):
    path = fasta(PEPTIDES)
    for signal_number, name in ((signal.SIGINT, "a"), (signal.SIGKILL, "c")):
        process = subprocess.Popen(
            [*COMMAND, path, "-o", "out", *BLIND],
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        while process.poll() is None and not Path("out", name).exists():
            time.sleep(0.002)
        process.send_signal(signal_number)
        assert b"Traceback" not in process.communicate()[1] and process.returncode in (130, -signal.SIGKILL)
    Path(f"out/.{'0' * 32}.partial").mkdir()
    before = stamps()
    assert predict(path).exit_code == 0
    assert before.items() < stamps().items()
    assert results(Path("out")) == results(whole) and not list(Path("out").glob("*.partial"))


def test_processes_give_the_same_models_and_are_gone_afterwards(whole, monkeypatch):
    monkeypatch.setattr(batch, "WORK_FOR_PROCESSES", 0)
    seen = set()

    class Watcher(funnelfold.Progress):
        def note(self, message):
            seen.update(x for x in psutil.Process().children() if "LokyProcess" in " ".join(x.cmdline()))

    funnelfold.predict(fasta(PEPTIDES), "out", OPTIONS, threads=2, progress=Watcher())
    assert results(Path("out")) == results(whole)
    assert len(seen) == 2 and not any(process.is_running() for process in seen)


def test_a_long_record_gets_the_cores_that_its_memory_displaces(monkeypatch):
    shares = {}
    monkeypatch.setattr("funnelfold.processes.available_memory", lambda: 8e9)
    monkeypatch.setattr(batch.Batch, "one_by_one", lambda *_: iter(()))
    monkeypatch.setattr(
        Dispatcher,
        "as_finished",
        lambda _, __, jobs, cores: shares.update((x.record.name, cores(x)) for x in jobs) or (),
    )
    Path("in.fasta").write_text(">p\nMKV\n" * 1000 + ">long\n" + "MKVL" * 600)
    funnelfold.predict("in.fasta", "out", OPTIONS, threads=8)
    assert next(iter(shares.items())) == ("long", 4) and shares["p_2"] == 1


def test_a_job_that_kills_its_process_fails_alone_and_wide_jobs_wait_their_turn():
    def job(cores):
        began = time.monotonic()
        time.sleep(0.1) if cores else os._exit(1)
        return began, time.monotonic()

    found = dict(Dispatcher(workers=Processes(3)).as_finished(job, [0, 2, 3, 1], lambda cores: cores or 1))
    assert isinstance(found[0], WorkerDied)
    assert found[2][1] < found[3][0] < found[3][1] < found[1][0]


def test_a_cluster_that_loses_a_worker_gives_the_same_models(whole, cluster):
    class Killer(funnelfold.Progress):
        victim = None

        def update(self, task, done, total):
            if done == 1:
                busy = [name for name, tasks in client.processing().items() if tasks] or list(pids)
                self.victim = pids[busy[0]]
                os.kill(self.victim, signal.SIGKILL)

    with Client(cluster, set_as_default=False) as client:
        pids, killer = client.run(os.getpid), Killer()
        funnelfold.predict(
            fasta(PEPTIDES), "out", OPTIONS, scheduler=cluster.scheduler_address, progress=killer
        )
    assert killer.victim and results(Path("out")) == results(whole)


def test_the_decoys_of_a_single_record_are_made_on_the_cluster(whole, cluster, monkeypatch):
    jobs, finish = [], Cluster.finish
    monkeypatch.setattr(Cluster, "finish", lambda self, job: jobs.append(job.key) or finish(self, job))
    assert predict(fasta("b"), "--scheduler", cluster.scheduler_address).exit_code == 0
    assert len(jobs) > 10 and results(Path("out")).items() < results(whole).items()


def test_a_worker_unpacks_its_function_once(cluster):
    calls = []
    with Cluster.connect(cluster.scheduler_address) as workers:
        counts = Dispatcher(workers=workers).spread(lambda item: calls.append(item) or len(calls), range(20))
    assert not calls and max(counts) >= 10


def test_workers_that_differ_from_the_client_stop_the_run(cluster, monkeypatch):
    Path("db.fasta").write_text(">h\nMKVLAEGSHMWQEK\n")
    with monkeypatch.context() as patch:
        patch.setattr("funnelfold.api.inputs.file_digest", lambda _: "another file")
        result = predict(fasta("ab"), "--database", "db.fasta", "--scheduler", cluster.scheduler_address)
    assert result.exit_code == 2 and "on every worker" in result.stderr
    monkeypatch.setattr(cluster_module, "__version__", "0.1")
    with pytest.raises(WorkersError, match=r"this machine 0\.1"):
        funnelfold.predict(fasta("ab"), "other", OPTIONS, scheduler=cluster.scheduler_address)


def test_a_lost_cluster_stops_the_run_with_the_cause():
    addresses = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **addresses) as doomed,
        Cluster.connect(doomed.scheduler_address) as workers,
        pytest.raises(WorkersError, match="cluster was lost"),
    ):
        workers.client._timeout = 1  # for which it tries to connect again
        for _ in Dispatcher(workers=workers).as_finished(time.sleep, [0.1] * 5):
            doomed.close()


def test_an_address_without_a_scheduler_is_refused(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        result = predict(fasta("a"), "--scheduler", f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert result.exit_code == 2 and "No Dask scheduler answers" in result.stderr
    assert not Path("out").exists()
