"""A decoy as a graph of residues and contacts, and the features of the subgraphs around each contact.

The subgraphs of all E contacts are rows of one (E, L) membership matrix, so that every sum over their nodes
or edges is a matrix product.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from funnelfold.evidence.epc_map.potential import LEAST_SEPARATION, expected_burial
from funnelfold.protein.geometry import PHI, PSI
from funnelfold.protein.local_structure import TORSION_BINS, LocalStructure
from funnelfold.protein.residues import ALPHABET, PROLINE, C, N, O
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats, Structure

Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]

CHEMICAL_CLASSES = "ACILMV", "FWY", "DE", "KR", "GP"  # the rest are polar
HYDROGEN_BOND = 3.5  # Å from N to O
TURN = 4  # residues; hydrogen bonds up to this far apart are those of helices and turns
SIZE_STEP = 4  # subgraphs are padded to a multiple of this many nodes, to be diagonalised together

_IN_CLASS = np.array([[letter in members for members in CHEMICAL_CLASSES] for letter in ALPHABET], np.float32)


@dataclass(frozen=True, eq=False)
class Labels:
    """What all graphs of one sequence share."""

    nodes: Floats  # (L, labels)
    edges: Floats  # (labels, L, L)
    log_torsions: Floats  # (L, 36, 36)
    burial: Floats  # (L,) predicted

    @classmethod
    def of(cls, shares: Floats, local: LocalStructure, potential: Floats, frequency: Floats) -> Labels:
        """From `potential.composition`, the contact potential and each contact's frequency among decoys."""
        positions, burial = np.arange(len(shares)), expected_burial(local)
        separation = np.abs(positions[:, None] - positions) + 1
        edges = np.stack([potential, np.log(frequency + 0.01), np.log(separation)], dtype=np.float32)
        nodes = np.column_stack([shares @ _IN_CLASS, local.secondary[:, :2], burial])
        return cls(nodes, edges, np.log(local.torsions), burial)


def _spectra(adjacency: Floats, members: Mask) -> Floats:
    """(E, 5): the two largest eigenvalues, the smallest, the energy for each node, and the triangles."""
    sizes, length = members.sum(axis=1), len(adjacency)
    nodes = np.sort(np.where(members, np.arange(length), length), axis=1)  # node L touches nothing
    padded, widths = np.pad(adjacency, (0, 1)), -(-sizes // SIZE_STEP) * SIZE_STEP
    spectra = np.empty((len(members), 5), np.float32)
    for width in np.unique(widths):
        rows = widths == width
        chosen = nodes[rows, :width]
        values = np.linalg.eigvalsh(padded[chosen[:, :, None], chosen[:, None, :]])
        energy, triangles = (
            np.abs(values).sum(axis=1) / sizes[rows],
            (values * values * values).sum(axis=1) / 6,
        )
        second = np.maximum(values[:, -2], 0)  # a clique's is negative, unless padding hides that
        spectra[rows] = np.column_stack([values[:, -1], second, values[:, 0], energy, triangles])
    return spectra


@dataclass(frozen=True, eq=False)
class ContactGraph:
    structure: Structure
    adjacency: Floats  # (L, L) 1 for a contact, neighbours in the chain among them
    nodes: Floats  # (L, labels)
    edges: Floats  # (labels, L, L)
    whole: Floats  # features of the whole decoy

    @classmethod
    def of(cls, structure: Structure, torsions: Floats, labels: Labels) -> ContactGraph:
        points, atoms, length = structure.cb, structure.coordinates, len(structure)
        distances = cdist(points, points).astype(np.float32)
        adjacency = (distances < CONTACT_UPPER) - np.eye(length, dtype=np.float32)
        bonds = (cdist(atoms[:, N], atoms[:, O]) < HYDROGEN_BOND) & (structure.types != PROLINE)[:, None]
        helical, pairing = np.tril(bonds, -3) & np.triu(bonds, -TURN), np.triu(bonds | bonds.T, TURN + 1)
        pairing |= pairing.T
        radii = np.linalg.norm(points - points.mean(axis=0), axis=1) / length ** (1 / 3)
        bins = (
            np.floor((torsions[:, [PHI, PSI]] + np.pi) * (TORSION_BINS / 2 / np.pi)).astype(int)
            % TORSION_BINS
        )
        degrees = adjacency.sum(axis=1)
        own = np.column_stack(
            [
                helical.any(axis=0) | helical.any(axis=1),
                pairing.any(axis=1),
                degrees,
                (degrees - degrees.mean()) * (labels.burial - labels.burial.mean()),
                radii,
                labels.log_torsions[np.arange(length), bins[:, 0], bins[:, 1]],
            ]
        )
        nodes = np.concatenate([labels.nodes, own], axis=1, dtype=np.float32)
        edges = np.concatenate([labels.edges, distances[None], pairing[None]])
        return cls(structure, adjacency, nodes, edges, np.append(own.mean(axis=0), np.log(length)))

    def subgraphs(self, i: Indices, j: Indices) -> tuple[Mask, Mask]:
        """(E, L) members of the shared and the immediate neighbourhood graph of each contact.

        A residue's neighbourhood is all that touches it or a residue bonded to it.
        """
        touching = (self.adjacency > 0) | np.eye(len(self.adjacency), dtype=bool)
        around = touching.copy()
        around[1:] |= touching[:-1]
        around[:-1] |= touching[1:]
        return around[i] & around[j], touching[i] | touching[j]

    def _describe(self, members: Mask) -> list[Floats]:
        """Topology, spectrum, and mean labels; those of edges count between distant residues only."""
        inside, sizes = members.astype(np.float32), members.sum(axis=1)
        degrees = (inside @ self.adjacency) * inside
        mean_degree, squares = degrees.sum(axis=1) / sizes, (degrees * degrees).sum(axis=1) / sizes
        distant = np.triu(self.adjacency, LEAST_SEPARATION)
        count, *sums = (np.einsum("el,el->e", inside @ (distant * x), inside) for x in (1, *self.edges))
        spectra = _spectra(self.adjacency, members)
        clustering = 6 * spectra[:, -1] / (sizes * (squares - mean_degree) + 1)
        topology: list[np.ndarray] = [
            sizes,
            mean_degree,
            squares - mean_degree**2,
            degrees.max(axis=1),
            count / sizes,
            clustering,
        ]
        return [*topology, spectra[:, :-1], inside @ self.nodes / sizes[:, None], *(x / count for x in sums)]

    def _geometry(self, i: Indices, j: Indices) -> list[Floats]:
        """How the two residues lie: whether they face each other, and which way their chains run."""
        structure = self.structure
        ca, run = structure.ca, structure.coordinates[:, C] - structure.coordinates[:, N]
        side, between = structure.cb - ca, ca[j] - ca[i]
        apart = np.linalg.norm(between, axis=1)
        along = between / np.maximum(apart, 0.1)[:, None]
        pairs = (
            (side[i] - side[j], along),
            (side[i], side[j]),
            (run[i], run[j]),
            (np.cross(run[i], run[j]), along),
        )
        return [apart, *((a * b).sum(axis=1) for a, b in pairs)]

    def features(self, i: Indices, j: Indices) -> Floats:
        """(E, features) for contacts with j - i of at least `LEAST_SEPARATION`."""
        shared, immediate = self.subgraphs(i, j)
        ends = self.nodes[i], self.nodes[j]
        pair = [np.minimum(*ends), np.maximum(*ends), self.edges[:, i, j].T, *self._geometry(i, j)]
        whole = np.tile(self.whole, (len(i), 1))
        return np.column_stack([*self._describe(shared), *self._describe(immediate), *pair, whole]).astype(
            np.float32
        )
