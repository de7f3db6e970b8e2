"""Train the two small networks that correct log odds of contact: by the decoys, and by couplings."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn import functional

from funnelfold.evidence.coevolution import couplings
from funnelfold.evidence.epc_map.evolution import coupling_inputs
from funnelfold.evidence.epc_map.potential import LEAST_SEPARATION
from funnelfold.evidence.small_networks import perceptron
from funnelfold.protein.msa import Msa
from training.epc_map.cases import Case
from training.small_networks import descend, perceptron_weights

BATCH, RATE = 2048, 4e-3
KEPT_OTHERS = 0.1  # the least share of the pairs that do not touch to be trained on
SHALLOW = 6, 25, 100  # rows of the thinner alignments that each family also provides


class Rows(NamedTuple):
    inputs: np.ndarray
    offsets: np.ndarray  # the log odds to be corrected, among the rows that were kept
    touching: np.ndarray

    @classmethod
    def of(
        cls, inputs: np.ndarray, logits: np.ndarray, contacts: np.ndarray, rng: np.random.Generator
    ) -> Rows:
        """From the inputs of the pairs at least `LEAST_SEPARATION` apart, and two (L, L) maps."""
        pairs = np.triu_indices(len(logits), LEAST_SEPARATION)
        logits, labels = logits[pairs], contacts[pairs]
        chances = np.clip(10 * expit(logits), KEPT_OTHERS, 1)
        kept = (labels == 1) | ((labels == 0) & (rng.random(len(labels)) < chances))
        return cls(inputs[kept], (logits - np.log(chances))[kept], labels[kept])


def fit_correction(rows: list[Rows], units: int, steps: int, penalty: float) -> dict[str, Tensor]:
    torch.manual_seed(0)
    inputs, offsets, touching = (torch.from_numpy(np.concatenate(x)).float() for x in zip(*rows, strict=True))
    weights = perceptron_weights(inputs.shape[1], units)

    def next_loss() -> Tensor:
        batch = torch.randint(len(inputs), (BATCH,))
        logits = offsets[batch] + perceptron(weights, inputs[batch])
        size = weights["hidden"].square().sum() + weights["out"].square().sum()
        return functional.binary_cross_entropy_with_logits(logits, touching[batch]) + penalty * size

    descend(weights, next_loss, steps, RATE)
    return weights


def cached_couplings(case: Case, msa: Msa, cache: Path) -> np.ndarray:
    path = cache / "couplings" / f"{case.name}-{len(msa.rows)}.npy"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, couplings(msa))
    return np.load(path)


def coupling_rows(case: Case, logits: np.ndarray, cache: Path) -> list[Rows]:
    """For the whole alignment and for random parts of it, so that the fit sees every depth."""
    rng = np.random.default_rng(0)
    order = np.append(0, 1 + rng.permutation(len(case.msa.rows) - 1))
    alignments = [case.msa, *(replace(case.msa, rows=case.msa.rows[order[:count]]) for count in SHALLOW)]
    return [
        Rows.of(
            coupling_inputs(logits, cached_couplings(case, msa, cache), msa), logits, case.contacts(), rng
        )
        for msa in alignments
    ]
