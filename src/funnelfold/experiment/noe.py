"""The distances that NOE restraints limit, in a model and in an ensemble."""

from collections.abc import Sequence

import numpy as np

from funnelfold.protein.hydrogens import NUCLEAR, with_hydrogens
from funnelfold.protein.noe_matching import MatchedNoes
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array

LOOSE_REACH = 1.0  # Å; a hydrogen that can point anywhere is taken to point at its partner
CLOSEST = 1.0  # Å


def intensities(matched: MatchedNoes, chains: Sequence[Structure], count: int) -> Array:
    """(count,) the sum of r⁻⁶ over each restraint's pairs; NaN if it is unmatched or an atom is absent."""
    atoms = np.concatenate([with_hydrogens(chain, NUCLEAR) for chain in chains])
    ends = atoms[matched.residues, matched.slots].astype(float)
    distances = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) - LOOSE_REACH * matched.loose.sum(axis=1)
    sums = np.bincount(matched.restraints, distances.clip(CLOSEST) ** -6, count).astype(float)
    sums[list(matched.unmatched)] = np.nan
    return sums


def effective_distances(sums: Array) -> Array:
    """From one model's intensities, or from their mean over an ensemble."""
    return sums ** (-1 / 6)
