"""The evolutionary half of EPC-map: GREMLIN's couplings, trusted as far as the alignment is deep."""

from pathlib import Path

import numpy as np

from funnelfold.evidence.epc_map.physics import surroundings
from funnelfold.evidence.epc_map.potential import LEAST_SEPARATION
from funnelfold.evidence.small_networks import load_weights, perceptron
from funnelfold.protein.msa import GAP, Msa
from funnelfold.protein.structure import Floats

WEIGHTS = Path(__file__).with_name("evolution.npz")
LEAST_DEPTH = 2.0  # effective sequences; with fewer, nothing can covary
DEPTH_RANGE = 0.2, 100.0  # effective sequences over the root of the length, as far as the fit has seen
ROWS_AT_ONCE = 1 << 16


def coupling_inputs(logits: Floats, couplings: Floats, msa: Msa) -> Floats:
    """(pairs, features) for the pairs at least `LEAST_SEPARATION` apart."""
    i, j = np.triu_indices(len(logits), LEAST_SEPARATION)
    # The noise is measured on the lower half, where the contacts are not.
    low, middle = np.quantile(couplings[i, j], [0.16, 0.5])
    z = np.triu(couplings - middle, LEAST_SEPARATION) / max(middle - low, couplings[i, j].std() / 10, 1e-9)
    signal = np.arcsinh(z / 2, dtype=np.float32)
    strong = np.maximum(signal - 0.5, 0)
    best = np.maximum(signal.max(axis=0), signal.max(axis=1))
    frequencies = msa.counts[:, :GAP] / np.maximum(msa.counts[:, :GAP].sum(axis=1, keepdims=True), 1e-9)
    conservation = np.square(frequencies).sum(axis=1)
    depth = np.log(np.clip(msa.depth / len(logits) ** 0.5, *DEPTH_RANGE)) / 2 - 1
    columns = [
        logits[i, j] / 2 + 2,
        signal[i, j],
        depth * signal[i, j],
        np.full(len(i), depth),
        *(5 * x[i, j] for x in surroundings(strong)),
        (best[i] + best[j]) / 2 - 2,
        2 * (conservation[i] + conservation[j]) - 1,
        2 * (msa.coverage[i] * msa.coverage[j] - 0.7),
        np.log(np.minimum(j - i, 200) / 30),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def with_couplings(logits: Floats, couplings: Floats, msa: Msa) -> Floats:
    """(L, L) log odds of contact, corrected by (L, L) couplings."""
    if msa.depth < LEAST_DEPTH or len(logits) <= LEAST_SEPARATION:
        return logits
    inputs, change = coupling_inputs(logits, couplings, msa), np.zeros_like(logits)
    change[np.triu_indices(len(logits), LEAST_SEPARATION)] = np.concatenate(
        [
            perceptron(load_weights(WEIGHTS), inputs[k : k + ROWS_AT_ONCE])
            for k in range(0, len(inputs), ROWS_AT_ONCE)
        ]
    )
    return logits + change + change.T
