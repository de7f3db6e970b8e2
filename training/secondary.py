"""Train the small network of `evidence.secondary`: `python -m training.secondary DATA` (five minutes)."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor

from funnelfold.evidence import secondary
from funnelfold.evidence.secondary import BASINS, OUTPUTS, STATES
from funnelfold.evidence.small_networks import GAP
from funnelfold.library.propensities import BEYOND_END, local_from_sequence
from funnelfold.protein.geometry import backbone_torsions
from funnelfold.protein.local_structure import BURIAL_BINS
from funnelfold.protein.residues import ALPHABET, UNKNOWN
from funnelfold.protein.secondary_structure import three_states
from training.corpus import Chain, one_per_cluster, read_corpus
from training.geometry.losses import neighbour_counts
from training.propensities import ramachandran_bins
from training.small_networks import convolution_weights, descend, matrix, save

CHANNELS, UNITS = 64, 80
STEPS, BATCH = 3400, 2500  # residues a step
RATE = 5e-3
MASKED = 0.01  # share of the residues shown as X
TORSION_WEIGHT, BURIAL_WEIGHT = 0.7, 0.7


def labelled(chain: Chain) -> tuple[np.ndarray, np.ndarray]:
    """The types, and (L, 4): state, Ramachandran class, torsion bin (-1 at the ends) and burial."""
    structure = chain.structure
    labels = [
        three_states(chain.row["dssp"]),
        secondary.ramachandran_classes(structure.types),
        ramachandran_bins(backbone_torsions(structure)),
        np.minimum(neighbour_counts(structure), BURIAL_BINS - 1),
    ]
    return structure.types, np.stack(labels, axis=1).astype(np.int16)


def batches(clusters: list[list[Chain]], rng: np.random.Generator) -> Iterator[list[Tensor]]:
    """Clusters in turn, each by a random member."""
    known: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    batch: list[tuple[np.ndarray, ...]] = []
    while True:
        for cluster in rng.permutation(len(clusters)):
            chain = clusters[cluster][rng.integers(len(clusters[cluster]))]
            if chain.row["id"] not in known:
                known[chain.row["id"]] = labelled(chain)
            types, labels = known[chain.row["id"]]
            shown = np.where(rng.random(len(types)) < MASKED, UNKNOWN, types)
            batch.append((*secondary.lay_out(shown), np.pad(labels, ((0, GAP), (0, 0))).astype(np.int64)))
            if sum(len(each[0]) for each in batch) >= BATCH:
                yield [torch.from_numpy(np.concatenate(column)) for column in zip(*batch, strict=True)]
                batch = []


def first_weights(chains: list[Chain]) -> dict[str, Tensor]:
    labels = np.concatenate([labelled(chain)[1] for chain in chains])
    waves = [secondary.torsion_waves().T[labels[labels[:, 0] == state, 2]] for state in range(STATES)]
    centres = np.stack([KMeans(BASINS, random_state=0).fit(x).cluster_centers_ for x in waves])
    return {
        "types": 0.7 * torch.randn(BEYOND_END + 1, CHANNELS),
        "whole": matrix(len(ALPHABET), CHANNELS, 0.2),
        "head": matrix(CHANNELS, STATES * OUTPUTS, 0.1),
        "head_bias": torch.zeros(STATES * OUTPUTS),
        "basins": 4 * torch.from_numpy(centres),
    } | convolution_weights(CHANNELS, UNITS)


def loss(weights: dict[str, Tensor], batch: list[Tensor], priors: Tensor, waves: Tensor) -> Tensor:
    tokens, whole, labels = batch
    logits = secondary.network(weights, tokens, whole, torch)
    states, classes, bins, burial = labels.T
    rows = torch.arange(len(tokens))
    _, basins, depths = logits[rows, states].split([1, BASINS, BURIAL_BINS], dim=1)
    shapes = (weights["basins"] @ waves).softmax(2)
    totals = priors.transpose(0, 1) @ shapes.mT
    densities = shapes.mT[states, bins] / totals[states, classes]
    nats = (
        logits[:, :, 0].log_softmax(1)[rows, states]
        + TORSION_WEIGHT * (bins >= 0) * ((basins.softmax(1) * densities).sum(1) + 1e-6).log()
        + BURIAL_WEIGHT * depths.log_softmax(1)[rows, burial]
    )
    return -nats[tokens != BEYOND_END].mean()


def train(chains: list[Chain]) -> dict[str, Tensor]:
    torch.manual_seed(0)
    clusters = defaultdict(list)
    for chain in chains:
        clusters[chain.row["cluster"]].append(chain)
    weights = first_weights(chains[::200])
    priors, waves = map(torch.from_numpy, (secondary.ramachandran_priors(), secondary.torsion_waves()))
    stream = batches(list(clusters.values()), np.random.default_rng(0))
    descend(weights, lambda: loss(weights, next(stream), priors, waves), STEPS, RATE)
    return weights


def report(chains: list[Chain]) -> None:
    states, _, bins, _ = np.concatenate([labelled(chain)[1] for chain in chains]).T
    for name, predict in (("Propensities", local_from_sequence), ("Network", secondary.predict_local)):
        predicted = [predict(chain.structure.sequence) for chain in chains]
        right = np.concatenate([local.secondary.argmax(axis=1) for local in predicted]) == states
        maps = np.concatenate([local.torsions for local in predicted]).reshape(len(bins), -1)
        nats = -np.log(maps[bins >= 0, bins[bins >= 0]]).mean()
        print(f"{name} on {len(chains)} valid chains: Q3 {right.mean():.1%}, torsions {nats:.3f} nats")


def main(data: Path) -> None:
    save(secondary.WEIGHTS, train(list(read_corpus(data, "backbones", "train"))))
    report(one_per_cluster(read_corpus(data, "backbones", "valid")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
