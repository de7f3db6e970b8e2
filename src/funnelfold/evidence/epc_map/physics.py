"""The physicochemical half of EPC-map: from one window's decoys to the log odds of its contacts."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import correlate
from scipy.special import expit

from funnelfold.evidence.epc_map.decoys import Consensus
from funnelfold.evidence.epc_map.graphs import ContactGraph, Labels
from funnelfold.evidence.epc_map.potential import LEAST_SEPARATION, expected_burial
from funnelfold.evidence.epc_map.svm import SvmEnsemble
from funnelfold.evidence.small_networks import load_weights, perceptron
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.structure import Floats
from funnelfold.scores.contacts import SEPARATIONS

WEIGHTS = Path(__file__).with_name("merge.npz")
CANDIDATES = {"medium": 1.5, "long": 4.0}  # for each residue: the pairs that the machines judge
MOST_GRAPHS = 250
RARE = 0.005  # added to a frequency before its logarithm is taken

_STRAND, _HELIX = np.array([1, 1, 0, 1, 1]), np.array([1, 1, 0, 1, 1, 1, 0, 1, 1])
# Pairs that touch together: along parallel and antiparallel strands, and on the faces of two helices.
PATTERNS = np.diag(_STRAND), np.diag(_STRAND)[::-1], np.outer(_HELIX, _HELIX)


def surroundings(values: Floats) -> list[Floats]:
    """The mean of an (L, L) map over each of `PATTERNS` around each pair."""
    return [correlate(values, pattern / pattern.sum(), mode="constant") for pattern in PATTERNS]


@dataclass(frozen=True, eq=False)
class Sightings:
    """Each time that a candidate is a contact in a low-energy decoy."""

    pairs: NDArray[np.intp]  # (2, N)
    features: Floats  # (N, features)

    def in_range(self, span: str) -> Sightings:
        nearest, farthest = SEPARATIONS[span]
        kept = (self.pairs[1] - self.pairs[0] >= nearest) & (self.pairs[1] - self.pairs[0] <= farthest)
        return Sightings(self.pairs[:, kept], self.features[kept])


@dataclass(frozen=True, eq=False)
class Window:
    """All that is known of W residues before the machines have spoken."""

    shares: Floats  # (W, 21), see `potential.composition`
    local: LocalStructure
    potential: Floats  # (W, W)
    consensus: Consensus

    @cached_property
    def pairs(self) -> tuple[NDArray[np.intp], ...]:
        """Those that get a prediction."""
        return np.triu_indices(len(self.shares), LEAST_SEPARATION)

    def candidates(self) -> NDArray[np.intp]:
        """(2, pairs): the most promising of each range, by the potential and their frequency."""
        (i, j), chosen = self.pairs, []
        order = np.argsort(
            -(self.potential + np.log(self.consensus.frequency + RARE) / 2)[i, j], kind="stable"
        )
        for span, count in CANDIDATES.items():
            nearest, farthest = SEPARATIONS[span]
            inside = ((j - i >= nearest) & (j - i <= farthest))[order]
            chosen.append(order[inside][: round(count * len(self.shares))])
        return np.stack([i, j])[:, np.concatenate(chosen)]

    def sightings(self, dispatcher: Dispatcher = SERIAL) -> Sightings:
        labels = Labels.of(self.shares, self.local, self.potential, self.consensus.frequency)
        candidates = self.candidates()

        def look(decoy: int) -> tuple[NDArray[np.intp], Floats]:
            graph = ContactGraph.of(*self.consensus.lowest[decoy], labels)
            pairs = candidates[:, graph.adjacency[*candidates] > 0]
            return pairs, graph.features(*pairs)

        pairs, features = zip(*dispatcher.map(look, range(self.graphs)), strict=True)
        return Sightings(np.concatenate(pairs, axis=1), np.concatenate(features))

    @property
    def graphs(self) -> int:
        return min(len(self.consensus.lowest), MOST_GRAPHS)

    def votes(self, judged: list[tuple[NDArray[np.intp], Floats]]) -> Floats:
        """(3, W, W): each pair's sightings, their margins and their chances, summed and for one graph."""
        votes = np.zeros((3, *self.potential.shape), np.float32)
        for pairs, margins in judged:
            for total, values in zip(
                votes, (np.ones_like(margins), margins, expit(2 * margins)), strict=True
            ):
                np.add.at(total, tuple(pairs), values)
        return (votes + votes.swapaxes(1, 2)) / self.graphs

    def inputs(self, votes: Floats) -> Floats:
        """(pairs, features) for the network that merges the machines, the frequencies and the potential."""
        (i, j), consensus, (seen, margins, support) = self.pairs, self.consensus, votes
        likely = expit(self.potential) * (self.potential != 0)
        frequency = np.triu(consensus.frequency, LEAST_SEPARATION)
        shares = [*consensus.within, *consensus.lowest_within[:2], seen, support]
        shares += [x for values in (likely, frequency, support) for x in surroundings(values)]
        maps = [
            self.potential / 2 + 2,
            3 * margins / (seen + 0.02),
            *(np.log(x + RARE) / 2 + 2 for x in shares),
        ]
        residues = np.column_stack(
            [
                self.local.secondary[:, :2],
                3 * expected_burial(self.local) - 1,
                likely.sum(axis=1) / 3 - 1,
                (frequency + frequency.T).sum(axis=1) / 3 - 1,
            ]
        )
        spacing = (
            np.log((j - i) / 30),
            j - i < SEPARATIONS["medium"][0],
            np.full(len(i), np.log(len(likely) / 100)),
        )
        ends = np.minimum(residues[i], residues[j]), np.maximum(residues[i], residues[j])
        return np.column_stack([*(x[i, j] for x in maps), *ends, *spacing]).astype(np.float32)

    def verdicts(self, dispatcher: Dispatcher = SERIAL) -> Floats:
        """The `votes` of the packaged machines."""
        sightings = self.sightings(dispatcher)

        def judge(span: str) -> tuple[NDArray[np.intp], Floats]:
            own = sightings.in_range(span)
            return own.pairs, SvmEnsemble.packaged(span).decisions(own.features).mean(axis=1)

        return self.votes(dispatcher.map(judge, list(CANDIDATES)))

    def corrections(self, votes: Floats) -> Floats:
        """For each of `pairs`, what the decoys add to the potential."""
        return perceptron(load_weights(WEIGHTS), self.inputs(votes))
