"""Train EPC-map's contact potential on native chains; it needs no decoys."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from funnelfold.evidence.epc_map import potential
from funnelfold.evidence.secondary import predict_local
from training.epc_map.cases import Case
from training.small_networks import convolution_weights, descend, matrix, perceptron_weights, save

CHANNELS, UNITS, PAIR_CHANNELS, PAIR_UNITS = 40, 40, 56, 32
STEPS, CHAINS_A_STEP, RATE = 5200, 8, 5e-3
ALL_WITHIN = 2.0  # a pair that does not touch is drawn with a chance of this over its separation


@dataclass(frozen=True, eq=False)
class Example:
    inputs: np.ndarray
    touching: np.ndarray  # (2, contacts)
    length: int

    @classmethod
    def of(cls, case: Case) -> Example:
        sequence = case.structure.sequence
        inputs = potential.residue_inputs(potential.composition(sequence, None), predict_local(sequence))
        touching = np.array(np.nonzero(np.triu(case.contacts(), potential.LEAST_SEPARATION) == 1), np.int32)
        return cls(inputs.astype(np.float16), touching, len(sequence))

    def pairs(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """(2, pairs): every contact and a sample of the rest; and which are contacts."""
        separations = np.arange(potential.LEAST_SEPARATION, self.length)
        apart = np.repeat(separations, rng.poisson((self.length - separations) * ALL_WITHIN / separations))
        first = rng.integers(self.length - apart)
        others = np.stack([first, first + apart])
        others = others[:, ~np.isin([self.length, 1] @ others, [self.length, 1] @ self.touching)]
        pairs = np.concatenate([self.touching, others], axis=1)
        return pairs, np.arange(pairs.shape[1]) < self.touching.shape[1]


def first_weights(features: int) -> dict[str, Tensor]:
    weights = {
        name: matrix(CHANNELS, PAIR_CHANNELS, 0.3) for name in ("first", "second", "across", "left", "right")
    }
    weights |= {
        "inputs": matrix(features, CHANNELS, 1.0),
        "separations": torch.zeros(potential.SEPARATIONS + 1, PAIR_CHANNELS),
        "decay": 0.5 * torch.randn(PAIR_CHANNELS),
    }
    weights |= convolution_weights(CHANNELS, UNITS) | perceptron_weights(PAIR_CHANNELS, PAIR_UNITS)
    return weights | {"out_bias": torch.tensor([-4.0])}


def loss(weights: dict[str, Tensor], batch: list[Example], rng: np.random.Generator) -> Tensor:
    starts = np.cumsum([0] + [len(example.inputs) for example in batch[:-1]])
    pairs, labels = zip(*(example.pairs(rng) for example in batch), strict=True)
    i, j = torch.from_numpy(
        np.concatenate([x + start for x, start in zip(pairs, starts, strict=True)], axis=1)
    )
    inputs = torch.from_numpy(np.concatenate([example.inputs for example in batch])).float()
    logits = potential.pair_logits(weights, potential.residue_states(weights, inputs, torch), i, j, torch)
    return functional.binary_cross_entropy_with_logits(
        logits + ((j - i) / ALL_WITHIN).log(), torch.from_numpy(np.concatenate(labels)).float()
    )


def train_potential(cases: list[Case]) -> None:
    torch.manual_seed(0)
    examples, rng = [Example.of(case) for case in cases], np.random.default_rng(0)
    weights = first_weights(examples[0].inputs.shape[1])
    chances = np.array([example.length for example in examples]) ** -1.0  # short chains are the usual query
    batches = iter(rng.choice(len(examples), (STEPS, CHAINS_A_STEP), p=chances / chances.sum()))
    descend(weights, lambda: loss(weights, [examples[k] for k in next(batches)], rng), STEPS, RATE)
    save(potential.WEIGHTS, weights)
