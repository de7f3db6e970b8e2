"""The hybrid search's large moves. Each returns torsions that a minimisation must then mend."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from funnelfold.protein.structure import Floats
from funnelfold.search.schedule import Problem

SHORTEST_GRAFT = 5  # residues
RESIDUES_PER_INSERTION = 40
MOST_INSERTIONS = 5  # with more, one of them nearly always does harm


def recombine(parent: Floats, donor: Floats, rng: np.random.Generator) -> Floats:
    """Graft a stretch of up to half the donor's torsions."""
    size = min(int(rng.integers(SHORTEST_GRAFT, max(len(parent) // 2, SHORTEST_GRAFT) + 1)), len(parent))
    start, child = rng.integers(len(parent) - size + 1), parent.copy()
    child[start : start + size] = donor[start : start + size]
    return child


def _doubts(problem: Problem, size: int) -> NDArray[np.float64]:
    """The chance of each position: high where the predicted torsions are broad."""
    spread = np.exp(entr(problem.local.torsions).sum(axis=(1, 2))) if problem.local else 1
    doubts = np.convolve(spread * np.ones(len(problem.sequence)), np.ones(size), "valid") ** 2
    return doubts / doubts.sum()


def insert_fragments(problem: Problem, parent: Floats, rng: np.random.Generator) -> Floats:
    """Force in one long fragment or a few short ones, without the Metropolis test that a fold would fail."""
    fragments, count = (
        problem.short_fragments,
        min(1 + len(parent) // RESIDUES_PER_INSERTION, MOST_INSERTIONS),
    )
    if rng.random() < 1 / 3:
        fragments, count = problem.long_fragments, 1
    positions, choices, size, _ = fragments.shape
    child = parent.copy()
    for position in rng.choice(positions, count, p=_doubts(problem, size)):
        child[position : position + size] = fragments[position, rng.integers(choices)]
    return child
