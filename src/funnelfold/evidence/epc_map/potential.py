"""The contact potential: the log odds that two residues touch, from their surroundings in the sequence."""

from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from funnelfold.evidence.secondary import torsion_waves
from funnelfold.evidence.small_networks import GAP, Weights, convolve, load_weights, perceptron, rectified
from funnelfold.protein.local_structure import BURIAL_BINS, LocalStructure
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import ALPHABET, UNKNOWN, residue_types
from funnelfold.protein.structure import Floats

WEIGHTS = Path(__file__).with_name("potential.npz")
LEAST_SEPARATION = 6
SEPARATIONS = 48  # told apart one by one; beyond, by their logarithm
LONGEST = 500  # residues; a longer chain counts as this long
PROFILE_SHARE = 0.7  # in a residue's type, with a deep alignment
PAIRS_AT_ONCE = 1 << 14


def expected_burial(local: LocalStructure) -> Floats:
    """(L,) from 0, with no neighbours, to 1."""
    if local.burial is None:
        raise ValueError("EPC-map needs predicted burial, as `predict_local` gives it.")
    return local.burial @ np.linspace(0, 1, BURIAL_BINS, dtype=np.float32)


def composition(sequence: str, msa: Msa | None) -> Floats:
    """(L, 21): each residue's amino acid, blended with those of its homologues."""
    shares = np.eye(len(ALPHABET), dtype=np.float32)[residue_types(sequence)]
    if msa is not None:
        seen = msa.counts[:, :UNKNOWN].sum(axis=1, keepdims=True)
        blend = PROFILE_SHARE * (seen > 0)
        shares *= 1 - blend
        shares[:, :UNKNOWN] += blend * msa.counts[:, :UNKNOWN] / np.maximum(seen, 1e-9)
    return shares


def residue_inputs(shares: Floats, local: LocalStructure) -> Floats:
    """(L + GAP, features), zero in the gap. The first feature is 1 elsewhere."""
    length, ones = len(shares), np.ones(len(shares))
    ends = np.log1p([np.arange(length), np.arange(length)[::-1]]).clip(max=np.log(LONGEST)).T / 2 - 2
    columns = [
        ones,
        ones * np.log(min(length, LONGEST) / 150),
        ends,
        2 * shares,
        2 * local.secondary - 1,
        6 * expected_burial(local) - 2,
        local.torsions.reshape(length, -1) @ torsion_waves().T,
    ]
    return np.pad(np.column_stack(columns).astype(np.float32), ((0, GAP), (0, 0)))


def residue_states(weights: Weights, inputs: Any, arrays: ModuleType = np) -> list[Any]:
    """What each residue offers as the first of a pair and as the second, and to the pairs across it."""
    state = convolve(weights, inputs @ weights["inputs"], inputs[:, 0], arrays)
    first, second, across = (state @ weights[name] for name in ("first", "second", "across"))
    return [first, second, state @ weights["left"], state @ weights["right"], across.cumsum(0)]


def pair_logits(weights: Weights, states: list[Any], i: Any, j: Any, arrays: ModuleType = np) -> Any:
    """For pairs with i < j."""
    first, second, left, right, sums = states
    apart = arrays.asarray(j - i, dtype=arrays.float32)[:, None]
    between = (sums[j] - sums[i]) / (apart + 10)
    spacing = (
        weights["separations"][(j - i).clip(max=SEPARATIONS)] + arrays.log(apart / 30) * weights["decay"]
    )
    return perceptron(weights, rectified(first[i] + second[j] + between + spacing) + left[i] * right[j])


def contact_potential(shares: Floats, local: LocalStructure) -> Floats:
    """(L, L), symmetric; 0 for pairs closer in sequence than `LEAST_SEPARATION`."""
    weights, logits = load_weights(WEIGHTS), np.zeros((len(shares), len(shares)), np.float32)
    states = residue_states(weights, residue_inputs(shares, local))
    firsts, seconds = np.triu_indices(len(shares), LEAST_SEPARATION)
    for start in range(0, len(firsts), PAIRS_AT_ONCE):
        i, j = firsts[start : start + PAIRS_AT_ONCE], seconds[start : start + PAIRS_AT_ONCE]
        logits[i, j] = logits[j, i] = pair_logits(weights, states, i, j)
    return logits
