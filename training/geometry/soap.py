"""SOAP (Vyas et al. 2024): Adam in the eigenbasis of each matrix's gradient covariances.

On a CPU the steps are few, and this gets much more from each than Adam does.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM, MEMORY = 0.95, 0.99
REFRESH = 15  # steps between updates of the eigenvectors
SAMPLED = 3  # steps between updates of the covariances
WIDEST = 256  # a longer side of a matrix is left in its own basis
WEIGHT_DECAY = 0.03


def _turn(x: Tensor, bases: dict[int, Tensor], back: bool = False) -> Tensor:
    for axis, basis in bases.items():
        basis = basis.T if back else basis
        x = x @ basis if axis else basis.T @ x
    return x


def _start(weight: Tensor) -> dict[str, Any]:
    sides = {axis: size for axis, size in enumerate(weight.shape) if weight.ndim == 2 and size <= WIDEST}
    return {
        "steps": 0,
        "mean": torch.zeros_like(weight),
        "squares": torch.zeros_like(weight),
        "covariances": {axis: torch.zeros(size, size) for axis, size in sides.items()},
        "bases": {axis: torch.eye(size) for axis, size in sides.items()},
    }


def _refresh(state: dict[str, Any]) -> None:
    """One power iteration, after sorting the old vectors by how much of the gradient they now hold."""
    mean = _turn(state["mean"], state["bases"], back=True)
    for axis, covariance in state["covariances"].items():
        basis = state["bases"][axis]
        turned = covariance @ basis + 1e-6 * covariance.diagonal().mean() * basis
        order = (basis * turned).sum(0).argsort(descending=True)
        state["squares"] = state["squares"].index_select(axis, order)
        state["bases"][axis] = torch.linalg.qr(turned[:, order]).Q
    state["mean"] = _turn(mean, state["bases"])


class Soap:
    def __init__(self, weights: Iterable[Tensor]) -> None:
        self.weights = list(weights)
        self.states = [_start(weight) for weight in self.weights]

    @torch.no_grad()
    def step(self, rate: float) -> None:
        """Use and clear the gradients."""
        for weight, state in zip(self.weights, self.states, strict=True):
            gradient, weight.grad = weight.grad, None
            if gradient is None:
                continue
            state["steps"] += 1
            turned = _turn(gradient, state["bases"])
            state["mean"].lerp_(turned, 1 - MOMENTUM)
            state["squares"].lerp_(turned.square(), 1 - MEMORY)
            step = state["mean"] / state["squares"].sqrt().add_(1e-9)
            correction = (1 - MEMORY ** state["steps"]) ** 0.5 / (1 - MOMENTUM ** state["steps"])
            weight.mul_(1 - rate * WEIGHT_DECAY * (weight.ndim == 2))
            weight.sub_(_turn(step.clamp_(-3, 3), state["bases"], back=True), alpha=rate * correction)
            if state["steps"] % SAMPLED == 0:
                for axis, covariance in state["covariances"].items():
                    side = gradient.T if axis else gradient
                    covariance.addmm_(side, side.T, beta=MEMORY**SAMPLED)
            if state["steps"] % REFRESH == 0:
                _refresh(state)
