"""Starting weights and the training loop for the layers of `evidence.small_networks`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from funnelfold.evidence.small_networks import DILATIONS
from training.geometry.soap import Soap

WARM_UP = 50  # steps


def matrix(rows: int, columns: int, gain: float) -> Tensor:
    return torch.randn(rows, columns) * gain / rows**0.5


def convolution_weights(channels: int, units: int) -> dict[str, Tensor]:
    weights = {}
    for k in range(len(DILATIONS)):
        weights[f"widen{k}"], weights[f"bias{k}"] = matrix(3 * channels, units, 0.7), torch.zeros(units)
        weights[f"narrow{k}"] = matrix(units, channels, 0.15)
    return weights


def perceptron_weights(inputs: int, units: int) -> dict[str, Tensor]:
    return {
        "hidden": matrix(inputs, units, 0.5),
        "hidden_bias": torch.zeros(units),
        "out": matrix(units, 1, 0.1)[:, 0],
        "out_bias": torch.zeros(1),
    }


def descend(weights: dict[str, Tensor], next_loss: Callable[[], Tensor], steps: int, rate: float) -> None:
    torch.set_flush_denormal(True)
    optimiser = Soap(weight.requires_grad_() for weight in weights.values())
    for step in range(steps):
        next_loss().backward()
        optimiser.step(rate * min((step + 1) / WARM_UP, 1 - step / steps))


def save(path: Path, weights: dict[str, Tensor]) -> None:
    np.savez_compressed(path, **{name: x.detach().numpy().astype(np.float16) for name, x in weights.items()})
