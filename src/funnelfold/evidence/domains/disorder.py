"""Long stretches that are unlikely to fold."""

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.domains import runs
from funnelfold.protein.local_structure import BURIAL_BINS, LocalStructure
from funnelfold.protein.structure import Floats

# The TOP-IDP scale (Campen et al. 2008), which rises from order to disorder.
PROPENSITY = {
    "W": -0.884, "F": -0.697, "Y": -0.510, "I": -0.486, "M": -0.397, "L": -0.326, "V": -0.121,
    "N": 0.007, "C": 0.020, "T": 0.059, "A": 0.060, "G": 0.166, "R": 0.180, "D": 0.192,
    "H": 0.303, "Q": 0.318, "S": 0.341, "K": 0.586, "E": 0.736, "P": 0.987, "X": 0.0,
}  # fmt: skip
USUAL_BURIAL = 5.0  # neighbours
CYSTEINE_SCORE = -1.5  # the small domains that disulfides hold together are mostly coil
BURIAL_WEIGHT = 0.04  # beside the propensity, the chance of coil and that of the likeliest contact
EVEN_ALONE, EVEN_WITH_CONTACTS = 0.7, 0.6  # the score at which a residue speaks for neither side
SWITCH = 5.0  # what a border between order and disorder costs
CONTACT_SEPARATION, SHORTEST = 8, 15  # residues


def expected_burial(local: LocalStructure) -> NDArray[np.floating]:
    """(L,) neighbours."""
    if local.burial is None:
        return np.full(len(local.secondary), USUAL_BURIAL)
    return local.burial @ np.arange(BURIAL_BINS)


def _scores(sequence: str, local: LocalStructure, contacts: Floats | None) -> NDArray[np.floating]:
    scores = (
        local.secondary[:, 2]
        + np.array([CYSTEINE_SCORE if letter == "C" else PROPENSITY[letter] for letter in sequence])
        + BURIAL_WEIGHT * (USUAL_BURIAL - expected_burial(local))
    )
    if contacts is None:
        return scores - EVEN_ALONE
    far = np.triu(contacts, CONTACT_SEPARATION)
    return scores - np.maximum(far.max(axis=0), far.max(axis=1)) - EVEN_WITH_CONTACTS


def best_stretches(scores: NDArray[np.floating]) -> NDArray[np.bool_]:
    """The mask with the highest sum of scores, less SWITCH for each border (Viterbi's algorithm)."""
    leads, lead = [], 0.0  # of the best path that ends in the mask over the best that ends outside it
    for score in scores.tolist():
        lead = min(max(lead, -SWITCH), SWITCH) + score
        leads.append(lead)
    mask, inside = np.empty(len(scores), bool), lead > 0
    for index in reversed(range(len(scores))):
        mask[index] = inside = leads[index] > (-SWITCH if inside else SWITCH)
    return mask


def disordered(
    sequence: str, local: LocalStructure, contacts: Floats | None = None, start: int = 0
) -> list[slice]:
    """Tails and long linkers of the chain that begins at `start`."""
    mask = np.append(np.zeros(start, bool), best_stretches(_scores(sequence, local, contacts)[start:]))
    return [run for run in runs(mask) if run.stop - run.start >= SHORTEST]
