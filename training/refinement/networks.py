"""Fitting the small networks: those that estimate errors, and those that mix shifts."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from funnelfold.evidence.small_networks import perceptron
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import laid_on
from funnelfold.scores.lddt import ca_lddt
from funnelfold.scores.rigid import GDT_CUTOFFS
from funnelfold.selection.quality import WIDEST_FEATURE, scaled_perceptron
from training.small_networks import descend, matrix

MEMBERS, UNITS, STEPS, RATE = 3, 16, 300, 0.01
BATCH = 16  # models
NOISE = 0.4  # standard deviations, the same all along a model, so that no chain is known by heart
DECAY = 1e-3
SHARPNESS = 4.0  # of the smooth GDT, on the logarithm of the distance
RISK = 2.5  # a loss of GDT counts this many times more, beside what a gain counts
STRAIN = 0.15  # for each Å² by which a shift stretches the chain, which regularising would take back

CUTOFFS = torch.tensor(GDT_CUTOFFS, dtype=torch.float32).log()
Loss = Callable[[Tensor, Sequence[int]], Tensor]  # of the outputs for the residues of some models


def _fit_one(
    features: list[Tensor], outputs: int, loss: Loss, chances: Array, rng: np.random.Generator
) -> dict[str, Tensor]:
    count = features[0].shape[1]
    weights = {"hidden": matrix(count, UNITS, 0.5), "hidden_bias": torch.zeros(UNITS)}
    weights |= {"out": matrix(UNITS, outputs, 0.1), "out_bias": torch.zeros(outputs)}

    def next_loss() -> Tensor:
        batch = rng.choice(len(features), BATCH, p=chances).tolist()
        inputs = torch.cat([features[k] + NOISE * torch.randn(count) for k in batch])
        size = weights["hidden"].square().sum() + weights["out"].square().sum()
        return loss(perceptron(weights, inputs), batch) + DECAY * size

    descend(weights, next_loss, STEPS, RATE)
    return weights


def _fit(features: Sequence[Array], outputs: int, loss: Loss, importance: Array) -> dict[str, Tensor]:
    """The mean of several networks, as one wide one."""
    torch.manual_seed(0)
    rows, rng = np.concatenate(features), np.random.default_rng(0)
    mean, scale = (
        x.astype(np.float16).astype(np.float32) for x in (rows.mean(axis=0), rows.std(axis=0) + 1e-2)
    )
    scaled = [torch.tensor((x - mean) / scale).clamp(-WIDEST_FEATURE, WIDEST_FEATURE) for x in features]
    members = [_fit_one(scaled, outputs, loss, importance / importance.sum(), rng) for _ in range(MEMBERS)]
    return {
        "mean": torch.tensor(mean),
        "scale": torch.tensor(scale),
        "hidden": torch.cat([x["hidden"] for x in members], 1),
        "hidden_bias": torch.cat([x["hidden_bias"] for x in members]),
        "out": torch.cat([x["out"] for x in members]) / MEMBERS,
        "out_bias": sum(x["out_bias"] for x in members) / MEMBERS,
    }


def run(weights: dict[str, Tensor], features: Array) -> Array:
    return scaled_perceptron({name: x.detach().numpy() for name, x in weights.items()}, features)


def fit_estimator(
    features: Sequence[Array], traces: Sequence[Floats], natives: Sequence[Floats]
) -> dict[str, Tensor]:
    """Its outputs are those of `Estimate.from_outputs`."""
    truths = []
    for trace, native in zip(traces, natives, strict=True):
        errors = np.linalg.norm(laid_on(native, trace) - trace, axis=1)
        lddt = np.nan_to_num(ca_lddt(trace, native).residues)
        truths.append(
            torch.tensor(np.column_stack([errors[:, None] < GDT_CUTOFFS, lddt]), dtype=torch.float32)
        )

    def loss(outputs: Tensor, batch: Sequence[int]) -> Tensor:
        logits = torch.cat([(CUTOFFS - outputs[:, :1]) / outputs[:, 1:2].exp(), outputs[:, 2:]], 1)
        return binary_cross_entropy_with_logits(logits, torch.cat([truths[k] for k in batch]))

    return _fit(features, 3, loss, np.ones(len(features)))


class Move(NamedTuple):
    ca: Floats  # (L, 3) of the start
    shifts: Array  # (L, K, 3)
    native: Floats


def _smooth_gdt(trace: Tensor, native: Floats) -> Tensor:
    """The superposition is nearly the best for this score, so its own gradient is left out."""
    laid = torch.tensor(laid_on(native, trace.detach().numpy()), dtype=torch.float32)
    errors = ((trace - laid).square().sum(1) + 0.02).log() / 2
    near = torch.sigmoid(SHARPNESS * (CUTOFFS - errors[:, None]))
    return near[:, :4].mean() + 0.1 * near[:, 4].mean()


def _strain(trace: Tensor, ca: Tensor) -> Tensor:
    changes = (trace[1:] - trace[:-1]).norm(dim=1) - (ca[1:] - ca[:-1]).norm(dim=1)
    return ((changes.square() + 0.1).sqrt() - 0.1**0.5).mean()


def fit_mixer(features: Sequence[Array], moves: Sequence[Move], importance: Array) -> dict[str, Tensor]:
    """Its outputs are the logits of each shift's share."""
    tensors = [(torch.tensor(x.ca), torch.tensor(x.shifts, dtype=torch.float32)) for x in moves]

    before = [_smooth_gdt(torch.tensor(x.ca), x.native) for x in moves]

    def loss(outputs: Tensor, batch: Sequence[int]) -> Tensor:
        total = torch.zeros(())
        for k, shares in zip(batch, outputs.sigmoid().split([len(moves[k].ca) for k in batch]), strict=True):
            ca, shifts = tensors[k]
            trace = ca + (shares[:, :, None] * shifts).sum(1)
            gain = _smooth_gdt(trace, moves[k].native) - before[k]
            total = total + STRAIN * _strain(trace, ca) - gain + RISK * (-gain).relu()
        return total / len(batch)

    return _fit(features, moves[0].shifts.shape[1], loss, importance)
