"""Secondary structure, torsions and burial from a small network that needs no language model.

Dilated convolutions give each residue's chance of helix, strand and coil and, for each of the three, its
burial and a mixture of Ramachandran basins. A prediction from elsewhere can therefore replace the first part
and keep the rest. `training.secondary` runs the same functions on torch's arrays.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from funnelfold.evidence.small_networks import GAP, Weights, convolve, load_weights
from funnelfold.library.propensities import BEYOND_END, tables
from funnelfold.protein.local_structure import BURIAL_BINS, SECONDARY_STATES, TORSION_BINS, LocalStructure
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import ALPHABET, PROLINE, UNKNOWN, residue_types
from funnelfold.protein.structure import Floats

WEIGHTS = Path(__file__).with_name("secondary.npz")
STATES, BASINS = len(SECONDARY_STATES), 12
OUTPUTS = 1 + BASINS + BURIAL_BINS  # for each state
HOMOLOGUES = 96  # at most, of an alignment
LEAST_COVERAGE = 0.5  # of the query, by a homologue
SHARPENING = 0.4  # of the states' logits by many homologues, whose mean is surer than it looks
LEAST_CHANCE = 0.01  # of a state, whatever another predictor says


def lay_out(types: NDArray[np.uint8]) -> tuple[NDArray[np.int64], Floats]:
    """A chain's tokens with the gap that follows it, and its composition and length at every position."""
    shares = (np.bincount(types, minlength=len(ALPHABET)) + 1) / (len(types) + len(ALPHABET))
    whole = np.append(np.log(shares * len(ALPHABET))[:UNKNOWN], np.log(np.clip(len(types), 30, 800) / 150))
    tokens = np.append(types, np.full(GAP, BEYOND_END)).astype(np.int64)
    return tokens, np.tile(whole.astype(np.float32), (len(tokens), 1))


def network(weights: Weights, tokens: Any, whole: Any, arrays: ModuleType = np) -> Any:
    """(positions, STATES, OUTPUTS) logits, for chains from `lay_out` end to end."""
    state = convolve(
        weights, weights["types"][tokens] + whole @ weights["whole"], tokens != BEYOND_END, arrays
    )
    return (state @ weights["head"] + weights["head_bias"]).reshape(-1, STATES, OUTPUTS)


def torsion_waves() -> Floats:
    """(4, torsion bins): the cosines and sines of phi and psi, of which a basin's log density is a sum."""
    centres = (np.arange(TORSION_BINS) + 0.5) * 2 * np.pi / TORSION_BINS - np.pi
    angles = np.reshape(np.meshgrid(centres, centres, indexing="ij"), (2, -1))
    return np.concatenate([np.cos(angles), np.sin(angles)]).astype(np.float32)


def ramachandran_classes(types: NDArray[np.uint8]) -> NDArray[np.int64]:
    """(L,) rows of `ramachandran_priors`: the amino acid, and whether proline follows."""
    return 2 * types.astype(np.int64) + np.append(types[1:] == PROLINE, False)


def ramachandran_priors() -> Floats:
    """(classes, STATES, torsion bins), which the basins share out."""
    return np.exp(tables()["log_ramachandran"]).reshape(-1, STATES, TORSION_BINS**2)


@dataclass(frozen=True, eq=False)
class _ByState:
    secondary: Floats  # (L, STATES)
    basins: Floats  # (L, STATES, BASINS), given the state
    burial: Floats  # (L, STATES, BURIAL_BINS), given the state

    def local(self, types: NDArray[np.uint8]) -> LocalStructure:
        shapes = softmax(load_weights(WEIGHTS)["basins"] @ torsion_waves(), axis=-1)
        priors = ramachandran_priors()[ramachandran_classes(types)].swapaxes(0, 1)
        shares = (self.secondary[:, :, None] * self.basins).swapaxes(0, 1)
        torsions = (priors * ((shares / (priors @ shapes.swapaxes(1, 2))) @ shapes)).sum(axis=0)
        return LocalStructure(
            self.secondary,
            np.maximum(torsions, 1e-12).reshape(-1, TORSION_BINS, TORSION_BINS),
            tables()["cis"][types],
            np.einsum("ls,lsb->lb", self.secondary, self.burial),
        )


def _logits(types: NDArray[np.uint8]) -> Floats:
    return network(load_weights(WEIGHTS), *lay_out(types))[: len(types)]


def _homologues(msa: Msa) -> NDArray[np.uint8]:
    """Rows at even steps of the total weight, so that each subfamily gets its share."""
    weights = msa.weights * ((msa.rows < UNKNOWN).mean(axis=1) >= LEAST_COVERAGE)
    steps = (np.arange(HOMOLOGUES) + 0.5) / HOMOLOGUES * weights.sum(dtype=float)
    return msa.rows[np.unique(np.searchsorted(np.cumsum(weights, dtype=float), steps))]


def _predict(types: NDArray[np.uint8], msa: Msa | None) -> _ByState:
    total, votes = _logits(types), np.ones((len(types), 1, 1), np.float32)
    for row in () if msa is None else _homologues(msa):
        if not np.array_equal(row, types):
            present = (row < UNKNOWN)[:, None, None]
            total += present * _logits(np.where(row < UNKNOWN, row, types))
            votes += present
    logits = total / votes
    return _ByState(
        softmax(logits[:, :, 0] * (1 + SHARPENING * (1 - 1 / votes[:, 0])), axis=-1),
        softmax(logits[:, :, 1 : 1 + BASINS], axis=-1),
        softmax(logits[:, :, 1 + BASINS :], axis=-1),
    )


def predict_local(sequence: str, msa: Msa | None = None) -> LocalStructure:
    """With an alignment, the mean of the predictions for a sample of the homologues."""
    types = residue_types(sequence)
    return _predict(types, msa).local(types)


def local_from_secondary(sequence: str, probabilities: Floats, msa: Msa | None = None) -> LocalStructure:
    """Torsions and burial that agree with another predictor's (L, 3) chances of `SECONDARY_STATES`."""
    types = residue_types(sequence)
    chances = np.maximum(probabilities, LEAST_CHANCE, dtype=np.float32)
    chances /= chances.sum(axis=1, keepdims=True)
    return replace(_predict(types, msa), secondary=chances).local(types)
