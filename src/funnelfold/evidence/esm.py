"""The forward pass of ESM-2 (Lin et al. 2023), one layer at a time.

Only one layer's weights are mapped, and only one layer's attention maps exist, at any moment. On a CPU each
layer is cut into a fixed number of shards that run on one torch thread each and are summed in a fixed order,
so the result does not depend on the number of threads.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.residues import AMINO_ACIDS

HEADS = 20  # in every size that we use
SHARDS = 4  # divides HEADS; more would serve more cores, with smaller and slower matrix products

_START, _END, _FIRST_RESIDUE = 0, 2, 4  # tokens
_RESIDUE_TOKENS = "LAGVSERTIDPKQNFYMHWCX"
_UNMASKED_SHARE = 0.88  # training zeroed 12% of the embeddings, so inference scales them down alike

Weights = dict[str, Tensor]


@dataclass(frozen=True, eq=False)
class Layer:
    """What one layer computed for the residues, without the start and end tokens."""

    index: int
    attention: Tensor  # (HEADS, L, L); overwritten by the next layer
    hidden: Tensor  # (L, width), normalised to zero mean and unit variance along the width


@contextmanager
def single_threaded() -> Iterator[None]:
    """Keep torch from starting threads of its own, whose number would change its sums."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _rotate(x: Tensor, cosine: Tensor, sine: Tensor) -> Tensor:
    """The rotary position encoding."""
    first, second = x.chunk(2, dim=-1)
    return torch.cat((first * cosine - second * sine, second * cosine + first * sine), dim=-1)


class Block:
    """One layer's weights, and what a shard of its heads or units adds to the hidden state."""

    def __init__(self, weights: Weights, shards: int) -> None:
        self.weights, self.shards = weights, shards

    def normalise(self, hidden: Tensor, name: str) -> Tensor:
        scale, shift = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(hidden, hidden.shape[1:], scale, shift)

    def multiply(self, x: Tensor, name: str, shard: int, axis: int) -> Tensor:
        """The product with one shard of a matrix, which is cut by outputs (axis 0) or inputs (1)."""
        return functional.linear(x, self.weights[f"{name}.weight"].chunk(self.shards, axis)[shard])

    def _linear(self, x: Tensor, name: str, shard: int) -> Tensor:
        return self.multiply(x, name, shard, 0).add_(self.weights[f"{name}.bias"].chunk(self.shards)[shard])

    def attend(self, x: Tensor, rotation: tuple[Tensor, Tensor], attention: Tensor, shard: int) -> Tensor:
        """The shard's maps are written into `attention`."""
        torch.set_num_threads(1)  # each worker thread has a setting of its own
        query, key, value = (
            self._linear(x, f"attention.self.{name}", shard)
            .view(len(x), HEADS // self.shards, -1)
            .transpose(0, 1)
            for name in ("query", "key", "value")
        )
        scores = _rotate(query * query.shape[-1] ** -0.5, *rotation) @ _rotate(key, *rotation).mT
        maps = torch.softmax(scores, -1, out=attention.chunk(self.shards)[shard])
        context = (maps @ value).transpose(0, 1).reshape(len(x), -1)
        return self.multiply(context, "attention.output.dense", shard, 1)

    def feed_forward(self, x: Tensor, shard: int) -> Tensor:
        torch.set_num_threads(1)
        units = functional.gelu(self._linear(x, "intermediate.dense", shard))
        return self.multiply(units, "output.dense", shard, 1)


class Esm:
    """A checkpoint in the Hugging Face layout. Use it within `single_threaded`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.shards = SHARDS if self.device.type == "cpu" else 1
        self.depth = self._read("esm.contact_head.regression.")["weight"].numel() // HEADS
        self.embeddings = self._read("esm.embeddings.word_embeddings.")["weight"] * _UNMASKED_SHARE
        self.width = self.embeddings.shape[1]

    def _read(self, prefix: str) -> Weights:
        """Tensors that map the file, and unmap it when they are dropped."""
        with safe_open(self.path, "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            tensors = {name.removeprefix(prefix): file.get_tensor(name) for name in names}
        # Older files leave their numbers at odd addresses.
        return {name: x.to(self.device, copy=x.data_ptr() % 4 != 0) for name, x in tensors.items()}

    def block(self, index: int) -> Block:
        return Block(self._read(f"esm.encoder.layer.{index}."), self.shards)

    def residue_logits(self, last: Tensor) -> Tensor:
        """(L, 20) over AMINO_ACIDS, from the last layer's `hidden`."""
        final, head = self._read("esm.encoder.emb_layer_norm_after."), Block(self._read("lm_head."), 1)
        units = head._linear(last * final["weight"] + final["bias"], "dense", 0)
        tokens = [_FIRST_RESIDUE + _RESIDUE_TOKENS.index(letter) for letter in AMINO_ACIDS]
        state = head.normalise(functional.gelu(units), "layer_norm")
        return state @ self.embeddings[tokens].T / _UNMASKED_SHARE + head.weights["bias"][tokens]

    def layers(self, sequence: str, dispatcher: Dispatcher = SERIAL) -> Iterator[Layer]:
        """Run residues through the network, which was trained on up to 1,022."""
        tokens = [_START, *(_FIRST_RESIDUE + _RESIDUE_TOKENS.index(letter) for letter in sequence), _END]
        hidden = self.embeddings[tokens]
        attention = hidden.new_empty(HEADS, len(tokens), len(tokens))
        positions = torch.arange(len(tokens), device=self.device)
        if self.shards == 1:
            dispatcher = SERIAL
        shards = range(self.shards)
        for index in range(self.depth):
            block = self.block(index)
            weights = block.weights
            angles = torch.outer(positions, weights["attention.self.rotary_embeddings.inv_freq"])
            normalised = block.normalise(hidden, "attention.LayerNorm")
            attend = partial(block.attend, normalised, (angles.cos(), angles.sin()), attention)
            hidden = sum(dispatcher.map(attend, shards), hidden + weights["attention.output.dense.bias"])
            feed = partial(block.feed_forward, block.normalise(hidden, "LayerNorm"))
            hidden = sum(dispatcher.map(feed, shards), hidden + weights["output.dense.bias"])
            yield Layer(
                index, attention[:, 1:-1, 1:-1], functional.layer_norm(hidden[1:-1], hidden.shape[1:])
            )
