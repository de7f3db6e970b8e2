"""The packaged geometry networks, and their output as probabilities."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from funnelfold.evidence.checkpoints import Size
from funnelfold.evidence.network import GeometryNetwork, ResidueLogits, Shape
from funnelfold.evidence.projection import Features, Projection
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import DISTANCE_EDGES, LEAST_CLOSENESS, ORIENTED_WITHIN, PairGeometry
from funnelfold.protein.residues import GLYCINE, PROLINE, residue_types
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats

DEPTHS = {"large": 33, "small": 12}  # of the language models
SHAPES = {"large": Shape(2560, 192, 64, 3), "small": Shape(960, 96, 32, 2)}
KNOWING_SEPARATION = 6  # residues
KNOWLEDGE_SCALE = 0.1  # a reading that knows this much more weighs e times as much


def weights_path(size: Size) -> Path:
    return Path(__file__).with_name(f"geometry_{size}.safetensors")


def _probabilities(logits: Tensor) -> Floats:
    return logits.softmax(-1).cpu().numpy()


class Reading(NamedTuple):
    """What the network made of one sequence."""

    types: Tensor
    residues: ResidueLogits
    state: Tensor  # (L, L, channels)


def _mean_residues(readings: Sequence[Reading], weights: Tensor) -> ResidueLogits:
    """A homologue has no say where only one of the two has Gly or Pro, whose backbones are special."""
    types = torch.stack([each.types for each in readings])
    kinds = types * ((types == GLYCINE) | (types == PROLINE))
    shares = weights[:, None] * (kinds == kinds[0])
    parts = (torch.stack(logits) for logits in zip(*(each.residues for each in readings), strict=True))
    return ResidueLogits(*(torch.einsum("nl,nl...->l...", shares / shares.sum(0), x) for x in parts))


def _local(sequence: str, logits: ResidueLogits) -> LocalStructure:
    prior = local_from_sequence(sequence)
    torsions = _probabilities((logits.torsions.cpu() + torch.from_numpy(prior.torsions).log()).flatten(1))
    return LocalStructure(
        _probabilities(logits.secondary),
        np.maximum(torsions, 1e-12).reshape(prior.torsions.shape),
        (logits.cis.cpu() + torch.from_numpy(prior.cis).logit()).sigmoid().numpy(),
        _probabilities(logits.burial),
    )


class GeometryModel(nn.Module):
    def __init__(self, projection: Projection, network: GeometryNetwork) -> None:
        super().__init__()
        self.projection, self.network = projection, network

    @classmethod
    def load(cls, size: Size) -> GeometryModel:
        model = cls(Projection(DEPTHS[size], SHAPES[size].embeddings // 2), GeometryNetwork(SHAPES[size]))
        model.load_state_dict(load_file(weights_path(size)))
        return model.eval().requires_grad_(False)

    def read(self, sequence: str, features: Features, hints: Floats | None = None) -> Reading:
        device = features.pairs.device
        types = torch.from_numpy(residue_types(sequence)).to(device, torch.long)
        claims = None if hints is None else torch.from_numpy(hints).to(device)
        return Reading(types, *self.network(features, types, torch.arange(len(types), device=device), claims))

    def _knowledge(self, reading: Reading) -> Tensor:
        """The mean probability of its L likeliest contacts."""
        length = len(reading.types)
        pairs = torch.triu_indices(
            length, length, min(KNOWING_SEPARATION, length - 1), device=reading.state.device
        )
        chances = self.network.undirected(reading.state, *pairs)["cb"].softmax(-1)
        contacts = chances[:, : DISTANCE_EDGES.searchsorted(CONTACT_UPPER) + 1].sum(1)
        return contacts.topk(min(length, len(contacts))).values.mean()

    def predict(self, sequence: str, readings: Sequence[Reading]) -> tuple[PairGeometry, LocalStructure]:
        """From the reading of the sequence, and any of its homologues, each weighted by how much it knows."""
        length, weights = len(sequence), readings[0].state.new_ones(1)
        if len(readings) > 1:
            weights = torch.stack([self._knowledge(each) / KNOWLEDGE_SCALE for each in readings]).softmax(0)

        def mean(head: Callable[..., dict[str, Tensor]], i: Tensor, j: Tensor) -> dict[str, Tensor]:
            total: dict[str, Tensor] = {}
            for weight, reading in zip(weights, readings, strict=True):
                for name, logits in head(reading.state, i, j).items():
                    total[name] = weight * logits + total.get(name, 0)
            return total

        pairs = torch.triu_indices(length, length, 1, device=weights.device)
        distances = {name: _probabilities(x) for name, x in mean(self.network.undirected, *pairs).items()}
        closeness = distances["cb"][:, : DISTANCE_EDGES.searchsorted(ORIENTED_WITHIN) + 1].sum(axis=1)
        close = np.flatnonzero(closeness > LEAST_CLOSENESS)
        i, j = pairs[:, close]
        there, back = mean(self.network.oriented, i, j), mean(self.network.oriented, j, i)
        twist = _probabilities((there.pop("twist") + back["twist"]) / 2)
        directed = {name: _probabilities(torch.stack([there[name], back[name]], dim=1)) for name in there}
        indices = pairs.T.cpu().numpy().astype(np.int32, order="C")
        geometry = PairGeometry(length, indices, close=close, twist=twist, **distances, **directed)
        return geometry, _local(sequence, _mean_residues(readings, weights))
