"""Whole predictions and the search beside one ProMod3 decoy: `python -m benchmarks.prediction.speed DATA`.

It takes about five minutes and needs a quiet machine with two cores. The sequences are `valid` corpus chains
outside the tuning sets; no model is scored here.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.usage import Usage, usage_of
from funnelfold.api.loading import load_predictor
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.query import Query
from funnelfold.search.annealing import anneal
from funnelfold.search.hybrid import hybrid_search
from funnelfold.search.schedule import FINAL_TEMPERATURE, STAGES

TRIALS = 200_000
IDENTITY_CAP = 60  # percent, since the library holds these chains themselves
PROMOD3_MOVES_PER_RESIDUE = 600
PROMOD3 = f"""
import sys, time
from promod3 import modelling
fragments = modelling.FraggerHandle(sys.argv[1])
fragments.GetList()
start = time.process_time()
modelling.GenerateDeNovoTrajectories(
    sys.argv[1], 1, avg_sampling_per_position={PROMOD3_MOVES_PER_RESIDUE}, fragment_handler=fragments
)
print(time.process_time() - start)
"""


def run_command(sequence: str, *options: str, environment: dict[str, str] | None = None) -> Usage:
    with tempfile.TemporaryDirectory() as folder:
        fasta = Path(folder, "query.fasta")
        fasta.write_text(sequence)
        words = "predict", fasta, "-o", folder, "--identity-cap", IDENTITY_CAP, *options
        return usage_of(*words, environment=environment)


def time_commands(short: str, long: str, decoy: float) -> None:
    with tempfile.TemporaryDirectory() as empty:
        cold = run_command(
            short, "--effort", "quick", "--threads", "1", environment={"NUMBA_CACHE_DIR": empty}
        )
    runs = {}
    for sequence, effort, threads in (
        (short, "quick", 1),
        (short, "standard", 1),
        (short, "standard", 2),
        (long, "standard", 1),
    ):
        usage = runs[effort] = run_command(sequence, "--effort", effort, "--threads", str(threads))
        print(
            f"{len(sequence)} residues, {effort}, {threads} threads: {usage.cpu:.1f} CPU s, "
            f"{usage.cpu / decoy:.2f} ProMod3 decoys, {usage.wall:.1f} s by the clock, "
            f"{usage.gigabytes:.2f} GB",
            flush=True,
        )
    print(f"Compiling on the first run: {cold.cpu - runs['quick'].cpu:.0f} s, {cold.gigabytes:.2f} GB")


def time_search(sequence: str, decoy: float) -> None:
    predictor = load_predictor(PredictOptions(), Library.packaged(), SERIAL)
    problem = predictor.problem(Query(sequence), predictor.gather(Query(sequence)))
    walls, ensembles = [], []
    for effort, threads in (
        ("quick", 1),
        *[("standard", 1), ("standard", 2)] * 3,
    ):  # the first loads the kernels
        start = time.perf_counter()
        ensembles.append(
            hybrid_search(problem, PLANS[effort].rounds, np.random.default_rng(0), Dispatcher(threads))
        )
        walls.append(time.perf_counter() - start)
    same = np.array_equal(ensembles[1].ca, ensembles[2].ca)
    gain = np.median(np.divide(walls[1::2], walls[2::2]))
    print(f"Search on two threads, median of three: {gain:.2f}x one; identical decoys: {same}")
    # From a folded decoy, where a move meets the most pairs. Every trial is scored in full.
    model, folded = STAGES[-1].model(problem), ensembles[1].decoys[0].torsions
    start = time.process_time()
    anneal(
        model, folded, problem.short_fragments, np.full(TRIALS, FINAL_TEMPERATURE), np.random.default_rng(0)
    )
    ours, peer = TRIALS / (time.process_time() - start), PROMOD3_MOVES_PER_RESIDUE * len(sequence) / decoy
    print(
        f"Moves a second, {len(problem.restraints)} restraints: "
        f"ours {ours:.0f}, ProMod3 {peer:.0f}, ratio {ours / peer:.0f}"
    )


def fresh_sequence(data: Path, length: int) -> str:
    # The tables alone: a child's peak memory starts from this process's, which must stay small.
    chains = pd.read_csv(data / "corpus" / "backbones.tsv.gz", sep="\t")
    tuned = pd.concat(pd.read_csv(path, sep="\t") for path in data.glob("fold/tuning*/domains.tsv"))
    fresh = chains[(chains["split"] == "valid") & ~chains["cluster"].isin(tuned["cluster"])]["sequence"]
    return min(fresh, key=lambda sequence: abs(len(sequence) - length))


def main(data: Path) -> None:
    short, long = fresh_sequence(data, 100), fresh_sequence(data, 300)
    decoy = float(subprocess.check_output(["/usr/bin/python3", "-c", PROMOD3, short]).split()[-1])
    print(f"One ProMod3 decoy of {len(short)} residues: {decoy:.1f} CPU s", flush=True)
    run_command(short[:20], "--effort", "quick")  # fills the kernel cache
    time_commands(short, long, decoy)
    time_search(short, decoy)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
