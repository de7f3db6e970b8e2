"""Steps of the network's pair blocks. Their derivatives are written out, since torch's own compile slowly."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import Function
from torch.nn import functional


def _moved(pairs: Tensor, step: int) -> Tensor:
    """A quarter of the channels from the reverse pair, and the rest from `step` away in four directions."""
    quarter, length, margin = len(pairs) // 4, pairs.shape[1], abs(step)
    up, down, before, after = functional.pad(pairs[quarter:], (margin,) * 4).chunk(4)
    early, level, late = (slice(margin + k, margin + k + length) for k in (-step, 0, step))
    around = up[:, early, level], down[:, late, level], before[:, level, early], after[:, level, late]
    return torch.cat([pairs[:quarter].mT, *around])


class Surround(Function):
    """Doubles the channels of a (channels, L, L) state with those of nearby pairs."""

    @staticmethod
    def forward(context: Any, pairs: Tensor, step: int) -> Tensor:
        context.step = step
        return torch.cat([pairs, _moved(pairs, step)])

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        own, moved = gradient.chunk(2)
        return own + _moved(moved, -context.step), None


class Gate(Function):
    """Half the channels gate the others, through a softsign, which is cheaper than an exponential."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        values, gates = x.chunk(2)
        return (gates / gates.abs().add_(1)).add_(1).mul_(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        values, gates = context.saved_tensors[0].chunk(2)
        inverse = 1 / (1 + gates.abs())
        return torch.cat([gradient * (1 + gates * inverse), gradient * values * inverse * inverse])


class SquaredRelu(Function):
    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.save_for_backward(x)
        return x.relu().square_()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (x,) = context.saved_tensors
        return gradient * (x + x.abs())
