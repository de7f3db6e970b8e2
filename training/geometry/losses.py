"""A crop of a chain as the network's inputs and labels, and its losses."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor
from torch.nn import functional

from funnelfold.energy.coarse import model
from funnelfold.evidence.network import GeometryNetwork
from funnelfold.evidence.projection import Features
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.geometry import backbone_torsions
from funnelfold.protein.local_structure import BURIAL_BINS
from funnelfold.protein.pair_geometry import DISTANCE_EDGES, ORIENTED_WITHIN, measure_pairs
from funnelfold.protein.residues import CA, C, N
from funnelfold.protein.secondary_structure import three_states
from funnelfold.protein.structure import Structure
from training.corpus import Chain
from training.geometry.feature_cache import FeatureCache
from training.geometry.hints import draw_hints
from training.geometry.sample import kept_span
from training.propensities import follows_cis, ramachandran_bins

SHORTEST_PIECE = 16
ONE_STRETCH = 0.3  # share of the crops
# For each pair or residue. A residue has about fifty pairs of each kind, so its own terms weigh more.
WEIGHTS = {"cb": 1, "ca": 0.7, "twist": 0.4, "bond": 0.4, "bearing": 0.6, "tilt": 0.6}
WEIGHTS |= {"torsions": 8, "secondary": 3, "burial": 3, "cis": 8}


@dataclass(frozen=True)
class Example:
    features: Features
    types: Tensor
    positions: Tensor
    hints: Tensor | None
    labels: dict[str, Tensor]
    torsion_prior: Tensor  # (L, 36 * 36) log probabilities
    cis_prior: Tensor  # (L,) log odds


def crop(length: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """One or two stretches. They are drawn blind to the structure, or the crop would give away contacts."""
    if length <= size:
        return np.arange(length)
    starts = rng.integers(length - size + 1, size=2)
    if rng.random() < ONE_STRETCH:
        return starts[0] + np.arange(size)
    cut = rng.integers(SHORTEST_PIECE, size - SHORTEST_PIECE + 1)
    return np.arange(size) + np.where(np.arange(size) < cut, starts.min(), starts.max())


def neighbour_counts(structure: Structure) -> np.ndarray:
    """Burial as the coarse energy counts it."""
    atoms = structure.coordinates - structure.coordinates[:, CA, None]
    basis = np.stack([atoms[:, N], atoms[:, C], np.cross(atoms[:, N], atoms[:, C])], axis=1)
    centroids = structure.ca + np.einsum("lk,lkx->lx", model.tables()["offsets"][structure.types, 1], basis)
    t = np.interp(cdist(centroids, centroids), [model.NEIGHBOUR_WITHIN, model.CENTROID_CUTOFF], [1, 0])
    shares = np.triu(t * t * (3 - 2 * t), model.LEAST_SEPARATION)
    return shares.sum(axis=0) + shares.sum(axis=1)


def make_example(
    cache: FeatureCache, chain: Chain, size: int, rng: np.random.Generator, hinted: float = 0
) -> Example:
    structure, span = chain.structure, kept_span(chain)
    within = crop(span.stop - span.start, size, rng)
    kept = span.start + within
    torsions, prior = backbone_torsions(structure), local_from_sequence(structure.sequence)
    piece = Structure.numbered("".join(structure.sequence[i] for i in kept), structure.coordinates[kept])
    labels = measure_pairs(piece)._asdict() | {
        "torsions": ramachandran_bins(torsions)[kept],
        "secondary": three_states(chain.row["dssp"])[kept],
        "burial": np.minimum(neighbour_counts(structure), BURIAL_BINS - 1)[kept],
        "cis": follows_cis(torsions)[kept],
    }
    return Example(
        cache.read(chain, within),
        torch.from_numpy(piece.types).long(),
        torch.from_numpy(kept),
        torch.from_numpy(draw_hints(labels["cb"], kept, rng)) if rng.random() < hinted else None,
        {name: torch.from_numpy(x).long() for name, x in labels.items()},
        torch.from_numpy(prior.torsions[kept]).flatten(1).log(),
        torch.from_numpy(prior.cis[kept]).logit(),
    )


def losses(network: GeometryNetwork, example: Example) -> dict[str, Tensor]:
    """In nats, for every pair or residue that has a label."""
    local, state = network(example.features, example.types, example.positions, example.hints)
    labels, length = example.labels, len(state)
    close = (labels["cb"] <= int(DISTANCE_EDGES.searchsorted(ORIENTED_WITHIN))).fill_diagonal_(False)
    result = {}
    for head, (i, j) in (
        (network.undirected, torch.triu_indices(length, length, 1)),
        (network.oriented, close.nonzero().T),
    ):
        for name, logits in head(state, i, j).items():
            result[name] = functional.cross_entropy(logits, labels[name][i, j], reduction="none")
    torsions = local.torsions.flatten(1) + example.torsion_prior
    for name, logits in (("torsions", torsions), ("secondary", local.secondary), ("burial", local.burial)):
        result[name] = functional.cross_entropy(logits, labels[name], reduction="none", ignore_index=-1)
    result["cis"] = functional.binary_cross_entropy_with_logits(
        local.cis + example.cis_prior, labels["cis"].float(), reduction="none"
    )
    return result


def total_loss(parts: dict[str, Tensor]) -> Tensor:
    return torch.stack([WEIGHTS[name] * x.sum() for name, x in parts.items()]).sum() / len(parts["cis"])
