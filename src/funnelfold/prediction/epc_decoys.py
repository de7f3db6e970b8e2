"""Short, independent runs without restraints: the decoys that EPC-map learns from and predicts from.

Many rough decoys say more about contacts than a few good ones do in the same time.
"""

import math

import numpy as np

from funnelfold.energy.coarse.model import Weights, coarse_model
from funnelfold.evidence.epc_map.decoys import Decoys, local_within
from funnelfold.parallel import Dispatcher
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.search.annealing import Decoy, anneal, minimise
from funnelfold.search.schedule import Problem, starting_torsions

# EPC-map is trained on these runs: train it again after changing any of the settings.
DECOYS = 250
WINDOW, LEAST_OVERLAP = 220, 80  # residues; a blind run finds no contacts over longer ranges
FRAGMENTS = 80  # the best of each position
TRIALS_PER_RESIDUE, HOTTEST, COLDEST = 5, 11.0, 2.5
WEIGHTS = Weights(
    burial=2.5,
    packing=3,
    pair=1.3,
    local_hydrogen_bond=1.5,
    hydrogen_bond=3,
    strand_pairing=2.5,
    compactness=5,
    ramachandran=0.7,
    predicted_burial=1,
)
STEPS = (0.05, 20), (0.15, 30), (0.7, 40)  # the weight of clashes, and evaluations of the gradient


def _windows(problem: Problem) -> list[tuple[int, Problem]]:
    """Equal stretches that cover the chain, each with its first residue."""
    length, local = len(problem.sequence), problem.local
    count = max(math.ceil((length - LEAST_OVERLAP) / (WINDOW - LEAST_OVERLAP)), 1)
    size = math.ceil((length + (count - 1) * LEAST_OVERLAP) / count)
    windows = []
    for first in np.linspace(0, length - size, count).round().astype(int).tolist():
        span = slice(first, first + size)
        long, short = (
            np.ascontiguousarray(x[first : span.stop - x.shape[2] + 1, :FRAGMENTS])
            for x in (problem.long_fragments, problem.short_fragments)
        )
        windows.append(
            (
                first,
                Problem(
                    problem.sequence[span], long, short, NO_RESTRAINTS, local and local_within(local, span)
                ),
            )
        )
    return windows


def _sample(
    problem: Problem, generators: list[np.random.Generator], dispatcher: Dispatcher, task: str
) -> list[Decoy]:
    models = [
        coarse_model(problem.sequence, WEIGHTS._replace(clash=x), local=problem.local) for x, _ in STEPS
    ]
    temperatures = np.geomspace(HOTTEST, COLDEST, TRIALS_PER_RESIDUE * len(problem.sequence))

    def run(rng: np.random.Generator) -> Decoy:
        torsions = anneal(
            models[0], starting_torsions(problem, rng), problem.long_fragments, temperatures, rng
        )
        for model, (_, evaluations) in zip(models, STEPS, strict=True):
            decoy = minimise(model, torsions, evaluations)
            torsions = decoy.torsions
        return decoy

    return dispatcher.spread(run, generators, task)


def sample_decoys(
    problem: Problem, rng: np.random.Generator, dispatcher: Dispatcher, count: int = DECOYS
) -> list[Decoys]:
    """`count` decoys of the chain or, beyond `WINDOW` residues, of each window. Restraints are ignored."""
    windows, sampled = _windows(problem), []
    for number, (first, window) in enumerate(windows, 1):
        task = "Sampling decoys for EPC-map" + f", part {number} of {len(windows)}" * (len(windows) > 1)
        decoys = _sample(window, rng.spawn(count), dispatcher, task)
        energies = np.array([decoy.energy for decoy in decoys], np.float32)
        sampled.append(Decoys(first, np.stack([decoy.torsions for decoy in decoys]), energies))
    return sampled
