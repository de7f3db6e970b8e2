"""Where a start violates the user's restraints, and how our own predictions meet them."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, label

from funnelfold.protein.restraints import KNOT_DISTANCES, Restraints
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import laid_on

APART = 1.5  # Å from which a prediction's residue counts as lying elsewhere than the start's


def _met(known: Restraints, model: Structure) -> NDArray[np.bool_]:
    """Whether each restraint has at least half of its reward."""
    ends = model.coordinates[known.residues, known.atoms]
    distances = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    rewards = np.array(list(map(np.interp, distances, repeat(KNOT_DISTANCES), known.curves)))
    return ~(rewards > known.curves.min(axis=1) / 2)


def _widened(marked: NDArray[np.bool_]) -> Array:
    return gaussian_filter1d(5.0 * marked, 2).clip(max=1)


def disputed(known: Restraints, start: Structure) -> Array:
    """(L,) from 0 to 1: how near each residue is to a restraint that the start violates."""
    return _widened(np.isin(np.arange(len(start)), known.residues[~_met(known, start)]))


def settled(known: Restraints, start: Structure, witnesses: Sequence[Structure], shift: Array) -> Array:
    """The (L, 3) `shift`, but following a prediction in the stretches that it takes to meet such restraints.

    The predictions have weighed each restraint against the evidence, so one that most of them violate too
    is taken for false.
    """
    met = np.array([_met(known, each) for each in witnesses])
    upheld = ~_met(known, start) & (met.mean(axis=0) >= 0.5)
    if not upheld.any():
        return shift
    best = int(met[:, upheld].sum(axis=1).argmax())
    towards = laid_on(witnesses[best].ca, start.ca) - start.ca
    stretches = label(np.linalg.norm(towards, axis=1) > APART)[0]
    followed = (stretches > 0) & np.isin(stretches, stretches[known.residues[upheld & met[best]]])
    return shift + _widened(followed)[:, None] * (towards - shift)
