"""The packaged geometry networks, and their output as probabilities."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from funnelfold.evidence.checkpoints import Size
from funnelfold.evidence.network import GeometryNetwork, ResidueLogits, Shape
from funnelfold.evidence.projection import Features, Projection
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import DISTANCE_EDGES, ORIENTED_WITHIN, PairGeometry
from funnelfold.protein.residues import residue_types
from funnelfold.protein.structure import Floats

DEPTHS = {"large": 33, "small": 12}  # of the language models
SHAPES = {"large": Shape(2560, 192, 64, 3), "small": Shape(960, 96, 32, 2)}
LEAST_CLOSENESS = 0.4  # the probability from which a pair's orientation is predicted


def weights_path(size: Size) -> Path:
    return Path(__file__).with_name(f"geometry_{size}.safetensors")


def _probabilities(logits: Tensor) -> Floats:
    return logits.softmax(-1).cpu().numpy()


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
    def load(cls, size: Size) -> "GeometryModel":
        model = cls(Projection(DEPTHS[size], SHAPES[size].embeddings // 2), GeometryNetwork(SHAPES[size]))
        model.load_state_dict(load_file(weights_path(size)))
        return model.eval().requires_grad_(False)

    def predict(self, sequence: str, features: Features) -> tuple[PairGeometry, LocalStructure]:
        length, device, network = len(sequence), features.pairs.device, self.network
        types = torch.from_numpy(residue_types(sequence)).to(device, torch.long)
        logits, state = network(features, types, torch.arange(length, device=device))
        pairs = torch.triu_indices(length, length, 1, device=device)
        distances = {name: _probabilities(x) for name, x in network.undirected(state, *pairs).items()}
        closeness = distances["cb"][:, : DISTANCE_EDGES.searchsorted(ORIENTED_WITHIN) + 1].sum(axis=1)
        close = np.flatnonzero(closeness > LEAST_CLOSENESS)
        i, j = pairs[:, close]
        there, back = network.oriented(state, i, j), network.oriented(state, j, i)
        twist = _probabilities((there.pop("twist") + back["twist"]) / 2)
        directed = {name: _probabilities(torch.stack([there[name], back[name]], dim=1)) for name in there}
        indices = pairs.T.cpu().numpy().astype(np.int32, order="C")
        geometry = PairGeometry(length, indices, close=close, twist=twist, **distances, **directed)
        return geometry, _local(sequence, logits)
