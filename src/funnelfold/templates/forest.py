"""A random forest of regression trees, as arrays."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.structure import Floats
from funnelfold.templates.template import Hit

PACKAGED = Path(__file__).with_name("forest.npz")


class Forest(NamedTuple):
    """The nodes of all trees, end to end. A leaf is its own child."""

    roots: NDArray[np.int32]
    features: NDArray[np.uint8]
    thresholds: Floats  # a feature up to this goes to the first child
    children: NDArray[np.int32]  # (nodes, 2)
    values: NDArray[np.float16]  # (nodes, outputs)

    def __call__(self, features: Floats) -> NDArray[np.float64]:
        """(rows, outputs): the mean over the trees."""
        rows, nodes = np.arange(len(features))[:, None], np.tile(self.roots, (len(features), 1))
        while True:
            over = features[rows, self.features[nodes]] > self.thresholds[nodes]
            before, nodes = nodes, self.children[nodes, over.astype(np.intp)]
            if np.array_equal(nodes, before):
                return self.values[nodes].mean(axis=1, dtype=np.float64)

    def rate(self, hits: list[Hit], features: Floats, length: int) -> list[Hit]:
        """A hit's share of the best one's TM-score is easier to tell than its own, so that sets the order."""
        scores, shares, fidelities = self(features).T
        merits = length * scores.max() * shares / shares.max()
        rows = zip(hits, merits.tolist(), fidelities.tolist(), strict=True)
        return [replace(hit, merit=merit, fidelity=fidelity) for hit, merit, fidelity in rows]


@cache
def packaged_forest() -> Forest:
    with np.load(PACKAGED) as archive:
        return Forest(**archive)
