"""The layers of the networks that run in NumPy. They also take torch's arrays, and so can be trained."""

from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from funnelfold.protein.structure import Floats

DILATIONS = 1, 2, 4, 1, 3, 8, 1
GAP = max(DILATIONS)  # positions after each chain, which keep it from seeing the next

Weights = dict[str, Any]


@cache
def load_weights(path: Path) -> dict[str, Floats]:
    with np.load(path) as archive:
        return {name: archive[name].astype(np.float32) for name in archive}


def rectified(units: Any) -> Any:
    """Twice the positive part."""
    return units + abs(units)


def convolve(weights: Weights, state: Any, inside: Any, arrays: ModuleType) -> Any:
    """Residual blocks along (positions, channels) chains, laid end to end; `inside` is false in the gaps."""
    for k, step in enumerate(DILATIONS):
        state = state * inside[:, None]
        around = arrays.concatenate([arrays.roll(state, step, 0), state, arrays.roll(state, -step, 0)], 1)
        state = state + rectified(around @ weights[f"widen{k}"] + weights[f"bias{k}"]) @ weights[f"narrow{k}"]
    return state


def perceptron(weights: Weights, inputs: Any) -> Any:
    """One number for each row, through one hidden layer."""
    return (
        rectified(inputs @ weights["hidden"] + weights["hidden_bias"]) @ weights["out"] + weights["out_bias"]
    )
