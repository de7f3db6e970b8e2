"""One pass of the language model, reduced to the geometry network's inputs."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from funnelfold.evidence.esm import HEADS, Layer

PAIR_FEATURES = 64
ATTENTION_GAIN = 1000  # a map's small values matter, so it is read on a logarithmic scale from here up
SQUASH = 4.0  # standard deviations beyond which a feature grows only logarithmically


class Features(NamedTuple):
    pairs: Tensor  # (L, L, PAIR_FEATURES)
    residues: Tensor  # (L, 2 widths)


def embedding_layers(depth: int) -> tuple[int, int]:
    """The layers whose hidden states are read: the last, and one about three quarters up."""
    return depth * 3 // 4 - 1, depth - 1


def log_attention(layer: Layer) -> Tensor:
    return (layer.attention * ATTENTION_GAIN).log1p_()


def _squash(x: Tensor) -> Tensor:
    return x.div_(SQUASH).asinh_().mul_(SQUASH)


class Projection(nn.Module):
    """A fitted linear map from all attention maps to a few channels, and the scale of the embeddings."""

    mixing: Tensor  # (depth, HEADS, PAIR_FEATURES)
    offset: Tensor  # (PAIR_FEATURES,)
    centre: Tensor  # (2 widths,)
    spread: Tensor  # (2 widths,)

    def __init__(self, depth: int, width: int) -> None:
        super().__init__()
        self.register_buffer("mixing", torch.zeros(depth, HEADS, PAIR_FEATURES))
        self.register_buffer("offset", torch.zeros(PAIR_FEATURES))
        self.register_buffer("centre", torch.zeros(2 * width))
        self.register_buffer("spread", torch.ones(2 * width))

    def last_hidden(self, residues: Tensor) -> Tensor:
        """The last layer's state, recovered from `Features.residues`."""
        return (SQUASH * (residues / SQUASH).sinh() * self.spread + self.centre).chunk(2, dim=1)[1]

    def forward(self, layers: Iterable[Layer], length: int) -> Features:
        pairs, hidden = self.offset.repeat(length * length, 1), []
        for layer in layers:
            pairs.addmm_(log_attention(layer).reshape(HEADS, -1).T, self.mixing[layer.index])
            if layer.index in embedding_layers(len(self.mixing)):
                hidden.append(layer.hidden)
        residues = (torch.cat(hidden, dim=1) - self.centre) / self.spread
        return Features(_squash(pairs).view(length, length, -1), _squash(residues))
