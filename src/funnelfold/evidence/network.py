"""The geometry network: from the language model's features to distributions over pairs and residues.

The pair state is (channels, L, L), so that both its linear layers and its triangle updates (Jumper et al.
2021) are plain matrix products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from funnelfold.evidence.operations import Gate, SquaredRelu, Surround
from funnelfold.evidence.projection import PAIR_FEATURES, Features
from funnelfold.protein.local_structure import BURIAL_BINS, SECONDARY_STATES, TORSION_BINS
from funnelfold.protein.pair_geometry import BIN_COUNTS
from funnelfold.protein.residues import ALPHABET

SEPARATIONS = 32  # told apart one by one in each direction; beyond, by their logarithm
HARMONICS = 7  # of phi and psi in a residue's log probabilities
POOLING_HEADS = 4
REACHES = 1, 3, 1  # residues by which each pair block of a round looks aside
WINDOW = 5  # residues that a residue block sees
HEAD_UNITS = 128
DROPOUT = 0.1
PIECE = 4096  # pairs taken at once
HINT_GAIN = 12  # hints are few, so their weights must grow fast
UNDIRECTED = "cb", "ca"
ORIENTED = "twist", "bond", "bearing", "tilt"


@dataclass(frozen=True)
class Shape:
    embeddings: int  # features of a residue
    residue: int  # channels
    pair: int  # channels
    rounds: int


class ResidueLogits(NamedTuple):
    secondary: Tensor  # (L, 3)
    burial: Tensor  # (L, BURIAL_BINS)
    cis: Tensor  # (L,), to add to the sequence-only log odds
    torsions: Tensor  # (L, 36, 36), to add to the sequence-only log probabilities


def _linear(inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain * inputs**-0.5)
    nn.init.zeros_(layer.bias)
    return layer


def _mix(layer: nn.Linear, pairs: Tensor) -> Tensor:
    """A linear layer over the channels of a pair state."""
    return (layer.weight @ pairs.flatten(1)).add_(layer.bias[:, None]).unflatten(1, pairs.shape[1:])


def _normalise(x: Tensor, axis: int) -> Tensor:
    return x * (x.square().mean(axis, keepdim=True) + 1e-4).rsqrt()


def _in_pieces(step: Callable[[Tensor], Tensor], pairs: Tensor) -> Tensor:
    """A step that treats each pair alone. In pieces its workings stay in the cache, and need no new pages."""
    if pairs.requires_grad or pairs.is_cuda:
        return step(pairs)
    pieces = pairs.flatten(1).tensor_split(list(range(PIECE, pairs[0].numel() - PIECE, PIECE)), 1)
    return torch.cat(list(map(step, pieces)), 1).unflatten(1, pairs.shape[1:])


class PairBlock(nn.Module):
    """A triangle update, then a feed-forward layer that also sees four nearby pairs and the reverse pair."""

    def __init__(self, channels: int, reach: int) -> None:
        super().__init__()
        self.reach = reach
        self.edges = _linear(channels, 2 * channels)
        self.third_side = _linear(channels // 2, channels, gain=0.1)
        self.widen = _linear(2 * channels, 2 * channels)
        self.narrow = _linear(2 * channels, channels, gain=0.1)

    def _edges(self, pairs: Tensor) -> Tensor:
        return Gate.apply(_mix(self.edges, _normalise(pairs, 0)))

    def _third_side(self, products: Tensor) -> Tensor:
        return _mix(self.third_side, _normalise(products * (1 / 32), 0))

    def _feed_forward(self, surroundings: Tensor) -> Tensor:
        return _mix(self.narrow, SquaredRelu.apply(_mix(self.widen, surroundings)))

    def forward(self, pairs: Tensor) -> Tensor:
        left, right = _in_pieces(self._edges, pairs).chunk(2)
        pairs = _in_pieces(self._third_side, left @ right.mT).add_(pairs)
        return _in_pieces(self._feed_forward, Surround.apply(_normalise(pairs, 0), self.reach)).add_(pairs)


class ResidueBlock(nn.Module):
    """Each residue gathers from the partners that the pair state picks, then from its sequence neighbours."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.choose = _linear(shape.pair, POOLING_HEADS)
        self.offer = _linear(shape.residue, shape.residue // 2)
        self.gathered = _linear(shape.residue // 2 + POOLING_HEADS * shape.pair, shape.residue, gain=0.3)
        self.thin = _linear(shape.residue, shape.residue // 2)
        self.widen = _linear(WINDOW * (shape.residue // 2), shape.residue)
        self.narrow = _linear(shape.residue, shape.residue, gain=0.3)

    def forward(self, residues: Tensor, pairs: Tensor) -> Tensor:
        pairs = _normalise(pairs, 0)
        weights = _mix(self.choose, pairs).softmax(2)
        offers = self.offer(_normalise(residues, 1)).unflatten(1, (POOLING_HEADS, -1))
        from_partners = (weights @ offers.transpose(0, 1)).transpose(0, 1).flatten(1)
        from_pairs = (weights.transpose(0, 1) @ pairs.permute(1, 2, 0)).flatten(1)
        residues = residues + self.gathered(torch.cat([from_partners, from_pairs], dim=1))
        padded = functional.pad(self.thin(_normalise(residues, 1)), (0, 0, WINDOW // 2, WINDOW // 2))
        windows = torch.cat([padded[k : k + len(residues)] for k in range(WINDOW)], dim=1)
        return residues + self.narrow(functional.gelu(self.widen(windows)))


class Round(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.outer = _linear(shape.residue, 4 * shape.pair, gain=0.3)
        self.pair_blocks = nn.ModuleList(PairBlock(shape.pair, reach) for reach in REACHES)
        self.residue_block = ResidueBlock(shape)

    def forward(self, residues: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
        a, b, c, d = self.outer(_normalise(residues, 1)).T.chunk(4)
        one = torch.ones_like(a)
        pairs = pairs.baddbmm(torch.stack([a, one, c], dim=2), torch.stack([one, b, d], dim=1))
        for block in self.pair_blocks:
            pairs = block(pairs)
        return self.residue_block(residues, pairs), pairs


class PairInput(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.widen = _linear(2 * PAIR_FEATURES, 2 * channels)
        self.narrow = _linear(2 * channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        both = torch.cat([features, features.transpose(0, 1)], dim=2).flatten(0, 1)
        units = functional.leaky_relu(self.widen(both), 0.25)
        return (self.narrow.weight @ units.T + self.narrow.bias[:, None]).unflatten(1, features.shape[:2])


class PairHead(nn.Module):
    def __init__(self, channels: int, measures: tuple[str, ...]) -> None:
        super().__init__()
        self.measures, self.sizes = measures, [BIN_COUNTS[name] for name in measures]
        self.hidden = _linear(channels, HEAD_UNITS)
        self.logits = _linear(HEAD_UNITS, sum(self.sizes), gain=0.1)

    def forward(self, pairs: Tensor) -> dict[str, Tensor]:
        logits = self.logits(functional.gelu(self.hidden(pairs)))
        return dict(zip(self.measures, logits.split(self.sizes, -1), strict=True))


def _separation_classes(positions: Tensor) -> Tensor:
    offsets = positions - positions[:, None]
    far = SEPARATIONS + 2 * (offsets.abs().clamp(SEPARATIONS, 8 * SEPARATIONS) / SEPARATIONS).log2()
    return offsets.sign() * torch.minimum(offsets.abs(), far.long()) + SEPARATIONS + 6


def _harmonics() -> Tensor:
    """(36, 2 HARMONICS + 1)"""
    angles = torch.outer(
        torch.arange(TORSION_BINS) * 2 * torch.pi / TORSION_BINS, torch.arange(HARMONICS + 1)
    )
    return torch.cat([angles.cos(), angles[:, 1:].sin()], dim=1)


class GeometryNetwork(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embeddings = _linear(shape.embeddings, shape.residue, gain=0.5)
        self.types = nn.Parameter(0.3 * torch.randn(len(ALPHABET), shape.residue))
        self.separations = nn.Parameter(0.3 * torch.randn(shape.pair, 2 * (SEPARATIONS + 6) + 1))
        self.hints = nn.Parameter(torch.zeros(shape.rounds, shape.pair, 2))
        self.attention = PairInput(shape.pair)
        self.rounds = nn.ModuleList(Round(shape) for _ in range(shape.rounds))
        self.distances = PairHead(shape.pair, UNDIRECTED)
        self.orientations = PairHead(2 * shape.pair, ORIENTED)
        self.local_sizes = [len(SECONDARY_STATES), BURIAL_BINS, 1, (2 * HARMONICS + 1) ** 2]
        self.local = _linear(shape.residue, sum(self.local_sizes), gain=0.02)

    def forward(
        self, features: Features, types: Tensor, positions: Tensor, hints: Tensor | None = None
    ) -> tuple[ResidueLogits, Tensor]:
        """Also returns the (L, L, channels) pair state, which `undirected` and `oriented` read.

        `hints` (L, L) are the probabilities that another source claims for some contacts, and zero elsewhere.
        """
        residues = self.embeddings(functional.dropout(features.residues, DROPOUT, self.training))
        residues = residues + self.types[types]
        separations = self.separations.index_select(1, _separation_classes(positions).flatten())
        pairs = self.attention(features.pairs) + separations.unflatten(1, (len(types), -1))
        for each, weights in zip(self.rounds, self.hints, strict=True):
            if hints is not None:
                claims = HINT_GAIN * torch.stack([hints, hints * hints]).flatten(1)
                pairs = pairs.flatten(1).addmm(weights, claims).view_as(pairs)
            residues, pairs = each(residues, pairs)
        secondary, burial, cis, waves = self.local(_normalise(residues, 1)).split(self.local_sizes, 1)
        basis = _harmonics().to(waves)
        torsions = 0.3 * basis @ waves.unflatten(1, (basis.shape[1], -1)) @ basis.T
        state = _normalise(pairs, 0).permute(1, 2, 0).contiguous()
        return ResidueLogits(secondary, burial, cis[:, 0], torsions), state

    def undirected(self, state: Tensor, i: Tensor, j: Tensor) -> dict[str, Tensor]:
        """Logits of the two distances for some pairs."""
        return self.distances(_rows(state, i, j) + _rows(state, j, i))

    def oriented(self, state: Tensor, i: Tensor, j: Tensor) -> dict[str, Tensor]:
        """Logits of the other measures from i to j, on the condition that the two are close."""
        return self.orientations(torch.cat([_rows(state, i, j), _rows(state, j, i)], dim=1))


def _rows(state: Tensor, i: Tensor, j: Tensor) -> Tensor:
    return state.flatten(0, 1).index_select(0, i * len(state) + j)
