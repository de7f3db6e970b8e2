"""Atoms that a chain must not run into: other chains, ligands, and its own copies in a crystal."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from funnelfold.energy.all_atom.molecule import Molecule, records
from funnelfold.protein.structure import Floats
from funnelfold.protein.superposition import Superposition
from funnelfold.protein.topology import ELEMENTS
from funnelfold.protein.vectors import Array

# Radii in Å, which allow for hydrogens. A hydrogen bond lets two polar atoms come closer.
APOLAR, POLAR, METAL, HYDROGEN_BOND = 1.85, 1.5, 0.6, 0.3
STIFFNESS = 8.0  # kcal/mol/Å²
SKIN = 2.5  # Å that an atom may move before the list of its obstacles is too short

OBSTACLE = np.dtype([("atom", np.int32), *((name, np.float32) for name in ("x", "y", "z", "reach"))])


def _reaches(first: Array, second: Array) -> Array:
    return first + second - HYDROGEN_BOND * ((first == POLAR) & (second == POLAR))


def polar_radii(elements: NDArray[np.str_]) -> NDArray[np.float64]:
    return np.where(np.isin(elements, ("N", "O")), POLAR, APOLAR)


@dataclass(frozen=True, eq=False)
class Surroundings:
    places: Floats  # (M, 3) of the heavy atoms that stay where they are
    radii: NDArray[np.float64]  # (M,)
    bound: NDArray[np.bool_]  # (L,) residues with a bond to one of them, which is no clash
    copies: list[Superposition] = field(default_factory=list)  # of the chain itself; they follow it

    def around(self, molecule: Molecule, xyz: Floats) -> Obstacles:
        owners = np.nonzero(molecule.slots >= 0)[0]
        elements = ELEMENTS[molecule.residues["amino_acid"][owners], molecule.atoms["slot"]]
        heavy, own = elements != "H", polar_radii(elements)
        places = np.concatenate([self.places, *(copy.apply(xyz[heavy]) for copy in self.copies)])
        radii = np.concatenate([self.radii, np.tile(own[heavy], len(self.copies))])
        return Obstacles(
            KDTree(places), radii, len(self.places), np.where(heavy & ~self.bound[owners], own, np.nan)
        )


@dataclass(frozen=True, eq=False)
class Obstacles:
    """The surroundings of one conformation."""

    tree: KDTree
    radii: NDArray[np.float64]
    fixed: int  # how many come before those of the copies
    own_radii: NDArray[np.float64]  # for each atom of the molecule; NaN if it feels nothing

    def _pairs(self, atoms: Array, places: Floats, skin: float) -> tuple[Array, Array, Array, Array]:
        """Of each close pair: the position in `atoms`, the obstacle, their distance and their reach."""
        felt = np.flatnonzero(np.isfinite(self.own_radii[atoms]))
        pairs = KDTree(places[felt]).sparse_distance_matrix(
            self.tree, 2 * APOLAR + skin, output_type="ndarray"
        )
        own, others = felt[pairs["i"]], pairs["j"]
        return own, others, pairs["v"], _reaches(self.own_radii[atoms[own]], self.radii[others])

    def near(self, xyz: Floats) -> Array:
        """OBSTACLE records for all atoms of the molecule."""
        atoms, others, distances, reaches = self._pairs(np.arange(len(xyz)), xyz, SKIN)
        # A copy will move as the chain does, so only half of the room between them is the chain's.
        reaches = reaches + (others >= self.fixed) * (distances - reaches).clip(0) / 2
        return records(OBSTACLE, atoms, *self.tree.data[others].T, reaches)

    def energies(self, atoms: Array, places: Floats) -> Array:
        """Of each of these atoms at its place."""
        own, _, distances, reaches = self._pairs(atoms, places, 0.0)
        return np.bincount(own, STIFFNESS / 2 * (reaches - distances).clip(0) ** 2, len(atoms))
