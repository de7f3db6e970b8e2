"""Fit the projection of the attention maps, as the first layer of a small model of single pairs."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from funnelfold.evidence.esm import HEADS, Layer
from funnelfold.evidence.projection import PAIR_FEATURES, Projection, embedding_layers, log_attention
from funnelfold.protein.pair_geometry import BIN_COUNTS, DISTANCE_EDGES, ORIENTED_WITHIN, measure_pairs
from funnelfold.protein.structure import Structure

STEPS, BATCH = 2500, 768
NEAR = 12.0  # Å; pairs within it are drawn ten times as often as the rest
RIDGE = 0.05  # on the eigenvalues of the maps' correlations
IGNORED = -100  # torch's label for no label
MEASURES = "cb", "twist", "bond", "bond", "bearing", "bearing", "tilt", "tilt"  # twice: in each direction


def _sample(structure: Structure, layers: Iterable[Layer], rng: np.random.Generator) -> tuple[Tensor, ...]:
    """Some pairs' maps (pairs, 2, heads) and labels, and some residues' embeddings."""
    bins, index = measure_pairs(structure), np.arange(len(structure))
    chance = np.where(bins.cb <= DISTANCE_EDGES.searchsorted(NEAR), 0.6, 0.06)
    chance[np.abs(index[:, None] - index) < 6] /= 4
    i, j = np.nonzero(np.triu(rng.random(chance.shape) < chance, 1))
    both = np.stack([i, j], axis=1), np.stack([j, i], axis=1)
    maps, hidden = [], []
    for layer in layers:
        maps.append(log_attention(layer)[:, both[0], both[1]].half())
        hidden.append(layer.hidden[::8])
    directed = (x[both] for x in (bins.bond, bins.bearing, bins.tilt))
    labels = np.column_stack([bins.cb[i, j], bins.twist[i, j], *directed]).astype(int)
    labels[labels[:, 0] > DISTANCE_EDGES.searchsorted(ORIENTED_WITHIN), 1:] = IGNORED
    embeddings = torch.cat([hidden[k] for k in embedding_layers(len(hidden))], dim=1)
    return torch.cat(maps).permute(1, 2, 0).cpu(), torch.from_numpy(labels), embeddings.cpu()


def _learn(maps: Tensor, labels: Tensor, mean: Tensor, whitening: Tensor) -> Tensor:
    sizes = [BIN_COUNTS[name] for name in MEASURES]
    mixing = nn.Parameter(0.01 * torch.randn(len(mean), PAIR_FEATURES))
    head = nn.Sequential(nn.Linear(2 * PAIR_FEATURES, 256), nn.GELU(), nn.Linear(256, sum(sizes)))
    optimiser = torch.optim.AdamW([{"params": head.parameters()}, {"params": [mixing], "weight_decay": 0.5}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [6e-3, 3e-3], STEPS, pct_start=0.1)
    for batch in torch.randint(len(maps), (STEPS, BATCH)):
        logits = head(((maps[batch] - mean) @ (whitening @ mixing)).flatten(1)).split(sizes, 1)
        loss = sum(
            functional.cross_entropy(part, labels[batch, k], reduction="sum") for k, part in enumerate(logits)
        )
        optimiser.zero_grad()
        (loss / BATCH).backward()
        optimiser.step()
        schedule.step()
    return whitening @ mixing.detach()


def fit_projection(chains: Iterable[tuple[Structure, Iterable[Layer]]]) -> Projection:
    """Its channels are uncorrelated and of unit variance over the sampled pairs."""
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    maps, labels, embeddings = map(torch.cat, zip(*(_sample(*chain, rng) for chain in chains), strict=True))
    some = maps[torch.randperm(len(maps))[:40_000]].flatten(0, 1).float()
    mean, spread = some.mean(0), some.std(0).clamp_min(1e-3)
    values, vectors = torch.linalg.eigh(torch.cov((some / spread).T))
    mixing = _learn(maps, labels, mean, vectors / (values + RIDGE).sqrt() / spread[:, None])
    values, vectors = torch.linalg.eigh(torch.cov((some @ mixing).T))
    mixing = mixing @ (vectors / values.sqrt()) @ vectors.T
    projection = Projection(len(mean) // HEADS, embeddings.shape[1] // 2)
    projection.mixing, projection.offset = mixing.view_as(projection.mixing), -mean @ mixing
    projection.centre, projection.spread = embeddings.mean(0), embeddings.std(0)
    return projection.half().float()  # the precision in which it is shipped
