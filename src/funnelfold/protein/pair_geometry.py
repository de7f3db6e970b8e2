"""What the geometry network predicts for a pair of residues, and the bins that it does so in.

The three angles are those of Yang et al. (2020). The two dihedrals change sign in a mirror.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from funnelfold.protein.geometry import dihedrals, ideal_cb
from funnelfold.protein.residues import CA, N, O
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats, Structure

# Edges in Å. The first and last bins are open.
DISTANCE_EDGES = np.concatenate(
    [np.arange(3, 20, 0.5), [20, 21, 22, 23.5, 25, 26.5, 28, 30, 32, 34, 36, 38, 41]]
)
BOND_EDGES = np.array([2.75, 3, 3.25, 3.5, 4, 4.5, 5, 5.5, 6, 6.5, 7, 8, 9, 10, 12])
ORIENTED_WITHIN = 15.0  # Å between CB atoms; the angles and `bond` are predicted on this condition
LEAST_CLOSENESS = 0.4  # the probability of that, from which they are kept
ANGLE_BIN = np.radians(15)


class PairBins(NamedTuple):
    """Something for each measure of residues i and j. Glycine's CB is virtual."""

    cb: NDArray  # distance
    ca: NDArray  # distance
    twist: NDArray  # the dihedral CA(i), CB(i), CB(j), CA(j), from -180 degrees
    bond: NDArray  # the distance from N(i) to O(j)
    bearing: NDArray  # the dihedral N(i), CA(i), CB(i), CB(j), from -180 degrees
    tilt: NDArray  # the angle CA(i), CB(i), CB(j), from 0


ORIENTED = "twist", "bond", "bearing", "tilt"  # the measures of close pairs only
BIN_COUNTS = {"cb": 48, "ca": 48, "twist": 24, "bond": 16, "bearing": 24, "tilt": 12}


def measure_pairs(structure: Structure) -> PairBins:
    """(L, L) bins of each measure, as bytes; the angles of a residue with itself mean nothing."""
    n, ca, o = (structure.coordinates[:, slot] for slot in (N, CA, O))
    cb = ideal_cb(structure)
    distances = cdist(cb, cb)
    i, j = np.nonzero(distances < ORIENTED_WITHIN)
    side, between = ca[i] - cb[i], cb[j] - cb[i]
    angles = np.zeros((3, *distances.shape))
    angles[:, i, j] = (
        dihedrals(ca[i], cb[i], cb[j], ca[j]) + np.pi,
        dihedrals(n[i], ca[i], cb[i], cb[j]) + np.pi,
        np.arctan2(np.linalg.norm(np.cross(side, between), axis=1), (side * between).sum(axis=1)),
    )
    twist, bearing, tilt = (angles / ANGLE_BIN * (1 - 1e-6)).astype(np.uint8)

    def binned(values: NDArray, edges: NDArray) -> NDArray[np.uint8]:
        return np.digitize(values, edges).astype(np.uint8)

    return PairBins(
        binned(distances, DISTANCE_EDGES),
        binned(cdist(ca, ca), DISTANCE_EDGES),
        twist,
        binned(cdist(n, o), BOND_EDGES),
        bearing,
        tilt,
    )


@dataclass(frozen=True, eq=False)
class PairGeometry:
    """Probabilities over the bins of each measure. Where an axis has two entries: from i to j, and back."""

    length: int
    pairs: NDArray[np.int32]  # (P, 2) with i < j; pairs that are left out are unknown
    cb: Floats  # (P, bins)
    ca: Floats  # (P, bins)
    close: NDArray[np.intp]  # (Q,) rows of `pairs` that may lie within ORIENTED_WITHIN
    twist: Floats  # (Q, bins)
    bond: Floats  # (Q, 2, bins)
    bearing: Floats  # (Q, 2, bins)
    tilt: Floats  # (Q, 2, bins)

    def rows(self) -> NDArray[np.int32]:
        """(L, L): where each pair stands in `pairs`, or -1."""
        rows = np.full((self.length, self.length), -1, np.int32)
        rows[*self.pairs.T] = rows[*self.pairs.T[::-1]] = np.arange(len(self.pairs))
        return rows

    def select(self, rows: NDArray[np.bool_]) -> PairGeometry:
        """The pairs that a (P,) mask marks."""
        kept = rows[self.close]
        oriented = {name: getattr(self, name)[kept] for name in ORIENTED}
        close = rows.cumsum()[self.close[kept]] - 1
        return PairGeometry(self.length, self.pairs[rows], self.cb[rows], self.ca[rows], close, **oriented)

    def part(self, residues: NDArray[np.intp]) -> PairGeometry:
        """For a chain of these rising residues."""
        places = np.full(self.length, -1, np.int32)
        places[residues] = np.arange(len(residues))
        kept = self.select(places[self.pairs].min(axis=1) >= 0)
        return replace(kept, length=len(residues), pairs=places[kept.pairs])

    def within(self, distance: float) -> Floats:
        """(P,) the probability that the CB atoms are closer than this edge."""
        return self.cb[:, : DISTANCE_EDGES.searchsorted(distance) + 1].sum(axis=1).clip(max=1)

    def contacts(self) -> Floats:
        """(L, L) probabilities; zero for unknown pairs."""
        return self.square(self.within(CONTACT_UPPER))

    def square(self, values: NDArray[np.floating], unknown: float = 0.0) -> Floats:
        """A symmetric (L, L) map of (P,) values."""
        result = np.full((self.length, self.length), unknown, np.float32)
        result[self.pairs[:, 0], self.pairs[:, 1]] = result[self.pairs[:, 1], self.pairs[:, 0]] = values
        return result


def bin_shapes(edges: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """Each bin's centre and width. The open ones count as twice as wide as their neighbours."""
    closed = np.concatenate([[3 * edges[0] - 2 * edges[1]], edges, [3 * edges[-1] - 2 * edges[-2]]])
    return (closed[1:] + closed[:-1]) / 2, np.diff(closed)
