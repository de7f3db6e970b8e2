"""CASP's scores for predicted contacts: Acc and Xd of the top pairs in a range of sequence separations."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from funnelfold.protein.geometry import ideal_cb
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats, Structure

Range = Literal["medium", "long", "both"]
SEPARATIONS = {"medium": (12, 23), "long": (24, np.inf), "both": (12, np.inf)}  # residues, inclusive
LISTS = {"L/5": 5, "L/2": 2, "L": 1}  # what L is divided by, rounding down
XD_BINS, XD_BIN_WIDTH = 15, 4.0  # Å


class ContactScores(NamedTuple):
    """The top pairs of one range. With no pair to judge, the scores are None."""

    range: Range
    top: str  # a key of LISTS
    wanted: int  # pairs
    pairs: int  # those judged: fewer than wanted if no more were predicted
    acc: float | None  # the percentage of them that are contacts
    xd: float | None  # how much closer they are than pairs at random; 0 for chance


def contact_points(reference: Structure) -> Floats:
    """(L, 3) CB atoms, CA for Gly. A lost CB is rebuilt from the backbone, or else is NaN."""
    found = reference.cb
    return np.where(np.isnan(found), ideal_cb(reference), found) if np.isnan(found).any() else found


def contact_distances(reference: Structure, positions: NDArray[np.integer], length: int) -> NDArray:
    """(length, length), NaN where the reference does not tell. `positions` is as in `score_contacts`."""
    points = np.full((length, 3), np.nan)
    points[positions[positions >= 0]] = contact_points(reference)[positions >= 0]
    return cdist(points, points)


def top_pairs(scores: NDArray[np.floating], distances: NDArray[np.floating], count: int) -> NDArray[np.intp]:
    """Up to (count, 2): the best medium- and long-range pairs of those whose distance is known."""
    pairs = np.argwhere(np.triu(~np.isnan(scores) & ~np.isnan(distances), int(SEPARATIONS["both"][0])))
    return pairs[np.argsort(-scores[pairs[:, 0], pairs[:, 1]], kind="stable")[:count]]


@dataclass(frozen=True, eq=False)
class _Pairs:
    """The pairs that the reference can judge."""

    scores: NDArray[np.floating]
    distances: NDArray[np.floating]
    separations: NDArray[np.integer]
    length: int  # the reference's

    @classmethod
    def of(cls, scores: NDArray, reference: Structure, positions: NDArray[np.integer] | None) -> _Pairs:
        if positions is None:
            if len(scores) != len(reference):
                raise ValueError("A reference of another length than the map needs its positions.")
            positions = np.arange(len(reference))
        distances = contact_distances(reference, positions, len(scores))
        i, j = np.nonzero(np.triu(~np.isnan(distances), 1))
        return cls(scores[i, j], distances[i, j], j - i, len(reference))

    def judged(self, span: Range, top: str) -> ContactScores:
        nearest, farthest = SEPARATIONS[span]
        inside = (self.separations >= nearest) & (self.separations <= farthest)
        scores, distances = self.scores[inside], self.distances[inside]
        wanted = max(self.length // LISTS[top], 1)
        count = min(wanted, int(np.count_nonzero(~np.isnan(scores))))
        if not count:
            return ContactScores(span, top, wanted, 0, None, None)
        shares = _top_shares(scores, count) / count
        bins = np.minimum(distances // XD_BIN_WIDTH, XD_BINS).astype(np.intp)
        excess = np.bincount(bins, shares - 1 / len(shares), XD_BINS)[:XD_BINS]
        acc, xd = shares[distances < CONTACT_UPPER].sum(), (excess / np.arange(1, XD_BINS + 1)).sum()
        return ContactScores(span, top, wanted, count, min(100 * float(acc), 100.0), 100 * float(xd))


def _top_shares(scores: NDArray[np.floating], count: int) -> NDArray[np.float64]:
    """1 for each of the `count` highest and 0 for the rest; those tied for the last places share them."""
    lowest = -np.partition(-scores, count - 1)[count - 1]
    above, tied = scores > lowest, scores == lowest
    return above + tied * ((count - above.sum()) / tied.sum())


def score_contacts(
    scores: NDArray[np.floating], reference: Structure, positions: NDArray[np.integer] | None = None
) -> list[ContactScores]:
    """A row for each range and length of list, from the upper triangle of an (L, L) map.

    Higher is likelier, and NaN is no prediction. `positions` gives the index in the map of each residue of
    the reference, or -1; by default the two are the same chain. As in CASP, pairs outside the reference are
    passed over before the top ones are taken, and the lists' L is the reference's length. Tied pairs score
    what they would on average in a random order.
    """
    pairs = _Pairs.of(scores, reference, positions)
    return [pairs.judged(span, top) for span in get_args(Range) for top in LISTS]


def top_precision(
    scores: NDArray[np.floating],
    reference: Structure,
    span: Range = "long",
    positions: NDArray[np.integer] | None = None,
) -> float:
    """The share, 0 to 1, of contacts among the top L/5 pairs. Places that are left empty count as wrong."""
    row = _Pairs.of(scores, reference, positions).judged(span, "L/5")
    return (row.acc or 0.0) / 100 * row.pairs / row.wanted
