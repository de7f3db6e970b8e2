"""A limit of one thread binds every library, and leaves the caller's process as it was."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import openmm
import pytest

import funnelfold
from funnelfold.experiment import dynamics
from funnelfold.parallel import ONE_BLAS_THREAD, available_threads
from funnelfold.protein.residues import AMINO_ACIDS

IDLE = 0.02  # CPU seconds of all other threads

# Each prints the CPU seconds that threads other than the main one have used.
COMMAND = """
import atexit, time
from funnelfold.cli.main import main
atexit.register(lambda: print(time.process_time() - time.thread_time()))
main()
"""
API = """
import json, time
import psutil, scipy.linalg, threadpoolctl, torch
import funnelfold
from funnelfold.api.contacts import contacts as unbound

def beside():
    time.sleep(0.5)  # an idle pool spins for a while
    return time.process_time() - time.thread_time()

def state():
    return threadpoolctl.threadpool_info(), torch.get_num_threads(), psutil.Process().num_threads()

def measured(function, **options):
    settings, before = state(), beside()
    function("family.a3m", options=funnelfold.PredictOptions(effort="quick", **options), threads=1)
    assert state() == settings
    return beside() - before

print(json.dumps([
    measured(funnelfold.contacts, contacts="coevolution", language_model="none"),
    measured(funnelfold.contacts, contacts="language-model", language_model="small"),
    measured(unbound, contacts="coevolution", language_model="none"),
]))
"""
OVERLAPPING = """
import threading
import scipy.linalg, threadpoolctl
from funnelfold.parallel import Dispatcher, one_blas_thread

def limits(_=None):
    return [each["num_threads"] for each in threadpoolctl.threadpool_info() if each["user_api"] == "blas"]

@one_blas_thread()
def later():
    entered.set()
    left.wait()

entered, left, other = threading.Event(), threading.Event(), threading.Thread(target=later)
before, (on_threads,) = limits(), Dispatcher(2).map(limits, [0])
with one_blas_thread():
    other.start()
    entered.wait()
left.set()
other.join()
print([before, on_threads, limits()])
"""

several_cores = pytest.mark.skipif(available_threads() == 1, reason="No library starts threads on one core.")


@pytest.fixture
def run(tmp_path):
    """A program beside an alignment, in a process that nobody has told to spare the cores."""
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((300, 40)) < 0.5, rng.integers(20, size=40), rng.integers(20, size=(300, 40)))
    (tmp_path / "family.a3m").write_text("".join(f">h\n{''.join(AMINO_ACIDS[k] for k in x)}\n" for x in rows))
    environment = {name: value for name, value in os.environ.items() if name not in ONE_BLAS_THREAD}

    def last_line(*words):
        output = subprocess.check_output([sys.executable, "-c", *words], cwd=tmp_path, env=environment)
        return json.loads(output.splitlines()[-1])

    return last_line


@several_cores
def test_the_command_computes_on_one_thread(run):
    options = "--method", "coevolution", "--threads", "1"
    assert run(COMMAND, "contacts", "family.a3m", "-o", "family.rr", *options) < IDLE


@several_cores
@pytest.mark.skipif(sys.platform == "darwin", reason="Accelerate has a limit only in the environment.")
def test_the_api_computes_on_one_thread(run):
    blas, torch, unbound = run(API)
    assert max(blas, torch) < IDLE < unbound


@several_cores
def test_calls_that_overlap_leave_the_limit_as_it_was(run):
    before, on_threads, after = run(OVERLAPPING)
    assert on_threads == [1] * len(before) and after == before


def test_openmm_is_bound_while_it_simulates_and_free_afterwards(monkeypatch):
    monkeypatch.setenv("OPENMM_CPU_THREADS", "7")
    cpu, system = openmm.Platform.getPlatformByName("CPU"), openmm.System()
    before = cpu.getPropertyDefaultValue("Threads")
    system.addParticle(1)
    for threads in (1, 3):
        with dynamics._simulating(0, threads):
            context = openmm.Context(system, openmm.VerletIntegrator(0.001), cpu)
            assert (
                cpu.getPropertyValue(context, "Threads") == os.environ["OPENMM_CPU_THREADS"] == str(threads)
            )
    assert (cpu.getPropertyDefaultValue("Threads"), os.environ["OPENMM_CPU_THREADS"]) == (before, "7")


def test_a_public_function_can_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(funnelfold.score)) is funnelfold.score
