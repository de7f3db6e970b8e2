"""The one representation of distance restraints: an energy curve for each pair of atoms."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from funnelfold.kernels import inlined
from funnelfold.protein.residues import CA, CB, HAS_ATOM, residue_types
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array

KNOT_SPACING = 0.5  # Å
KNOT_DISTANCES = np.arange(0, 48, KNOT_SPACING)
LONGEST_BOUND = 42  # Å; a well needs some knots beyond its edge
HARMONICS = 5

# The Lorentz contact restraint of RBO Aleph (Mabrouk et al. 2016).
CONTACT_LOWER, CONTACT_UPPER = 1.5, 8.0  # Å
CONTACT_DEPTH = 1.5
CONTACT_HALF_WIDTH = 1.0  # Å


@dataclass(frozen=True, eq=False)
class Restraints:
    """R energy curves, straight between the knots and continued along their last segment."""

    residues: NDArray[np.int32]  # (R, 2) indices
    atoms: NDArray[np.int32]  # (R, 2) heavy-atom slots
    curves: Floats  # (R, knots), the energy at each of KNOT_DISTANCES

    def __len__(self) -> int:
        return len(self.curves)

    def scaled(self, weight: float) -> Restraints:
        return Restraints(self.residues, self.atoms, self.curves * np.float32(weight))

    def __getitem__(self, kept: NDArray[Any] | slice) -> Restraints:
        return Restraints(self.residues[kept], self.atoms[kept], self.curves[kept])

    def __add__(self, other: Restraints) -> Restraints:
        return Restraints(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def energy(self, structure: Structure) -> float:
        """Of a structure that has all the atoms; level beyond the last knot."""
        ends = structure.coordinates[self.residues, self.atoms]
        distances = np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
        return float(sum(map(np.interp, distances, repeat(KNOT_DISTANCES), self.curves)))

    def within(self, separation: float) -> Restraints:
        """Those between residues at most this far apart in the sequence."""
        return self[np.abs(self.residues[:, 1] - self.residues[:, 0]) <= separation]

    def part(self, places: NDArray[np.int32]) -> Restraints:
        """Renumbered: `places` has each residue's new index, or -1 to drop its restraints."""
        kept = self[(places[self.residues] >= 0).all(axis=1)]
        return Restraints(places[kept.residues], kept.atoms, kept.curves)

    def widened(self, half_width: float) -> Restraints:
        """Give every reward Lorentz flanks of this half width, so that it is felt from further away."""
        curves = self.curves.copy()
        for knot, distance in enumerate(KNOT_DISTANCES):
            reward = self.curves[:, knot, None]
            flanks = reward * _lorentz(KNOT_DISTANCES - distance, half_width)
            np.minimum(curves, flanks, out=curves, where=reward < 0)
        return Restraints(self.residues, self.atoms, curves)


def _lorentz(
    distance: NDArray[np.floating], half_width: float | NDArray[np.floating]
) -> NDArray[np.floating]:
    return 1 / (1 + (distance / half_width) ** 2)


NO_RESTRAINTS = Restraints(
    np.empty((0, 2), np.int32), np.empty((0, 2), np.int32), np.empty((0, len(KNOT_DISTANCES)), np.float32)
)


@dataclass(frozen=True, eq=False)
class Orientations:
    """Energies of the angles in `pair_geometry.PairBins`, as series that need no inverse trigonometry.

    A dihedral t costs the real part of the sum of c[k] exp(i k t), for k from 1 to HARMONICS. A tilt t costs
    the same sum with real c, which is a series in its cosine.
    """

    residues: NDArray[np.int32]  # (Q, 2)
    series: NDArray[
        np.complex64
    ]  # (Q, 4, HARMONICS): twist; bearing from i, from j; both tilts as one number

    def within(self, separation: float) -> Orientations:
        kept = np.abs(self.residues[:, 1] - self.residues[:, 0]) <= separation
        return Orientations(self.residues[kept], self.series[kept])

    def part(self, places: NDArray[np.int32]) -> Orientations:
        kept = (places[self.residues] >= 0).all(axis=1)
        return Orientations(places[self.residues[kept]], self.series[kept])


NO_ORIENTATIONS = Orientations(np.empty((0, 2), np.int32), np.empty((0, 4, HARMONICS), np.complex64))


@inlined
def read_curve(curve: Array, distance: Any) -> tuple[Any, Any]:
    """The energy at a distance, and its slope."""
    position = distance * np.float32(1 / KNOT_SPACING)
    knot = np.uint32(min(np.float32(len(curve) - 2), position))
    rise = curve[knot + np.uint32(1)] - curve[knot]
    return curve[knot] + rise * (position - np.float32(knot)), rise * np.float32(1 / KNOT_SPACING)


def lorentz_wells(
    residues: NDArray[np.integer],
    atoms: NDArray[np.integer],
    limits: tuple[ArrayLike, ArrayLike],
    depth: ArrayLike,
    half_width: ArrayLike,
) -> Restraints:
    """Reward (R, 2) atoms for lying between two distances; a false pair that stays far away costs nothing."""
    lower, upper, depth, half_width = (
        np.broadcast_to(x, len(residues))[:, None] for x in (*limits, depth, half_width)
    )
    curves = -depth * _lorentz(KNOT_DISTANCES - np.clip(KNOT_DISTANCES, lower, upper), half_width)
    return Restraints(
        residues.astype(np.int32, order="C"), atoms.astype(np.int32, order="C"), curves.astype(np.float32)
    )


def lorentz_contacts(
    sequence: str,
    pairs: NDArray[np.integer],
    depth: float | NDArray[np.floating] = CONTACT_DEPTH,
    half_width: float = CONTACT_HALF_WIDTH,
) -> Restraints:
    """Wells that bring (R, 2) residue pairs into contact."""
    atoms = np.where(HAS_ATOM[residue_types(sequence)[pairs], CB], CB, CA)
    return lorentz_wells(pairs, atoms, (CONTACT_LOWER, CONTACT_UPPER), depth, half_width)
