"""The check of a model's covalent geometry, made before it is written."""

import math

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.geometry import C_BOND, CA_BOND, N_BOND, O_BOND, OMEGA, backbone_torsions, dihedrals
from funnelfold.protein.residues import ALPHABET, ATOM_SLOTS, CA, CB, PROLINE, RESIDUE_NAMES, C, N, O
from funnelfold.protein.structure import Structure
from funnelfold.protein.topology import BONDED, PARENT, SLOT_NAMES, ideal_geometry

BOND_TOLERANCE = 0.25  # Å, over ten times the spread in crystals
RING_BOND, PROLINE_RING_BOND = 1.38, 1.47  # Å, of the bond that closes a ring

# Isoleucine and threonine have a second centre at CB, where CG2 follows the other branch anticlockwise.
_SECOND_CENTRES = [ALPHABET.index(letter) for letter in "IT"]


def broken_bonds(structure: Structure) -> NDArray[np.int64]:
    """(B, 3): the residue and the two slots of each bond within a residue that is far from its length."""
    types = structure.types
    residues, outer, inner = np.nonzero(np.tril(BONDED[:, :ATOM_SLOTS, :ATOM_SLOTS])[types])
    kinds, ideal = types[residues], ideal_geometry()[..., 0].copy()
    ideal[:, [CA, C, O]] = CA_BOND, C_BOND, O_BOND
    closing = np.where(kinds == PROLINE, PROLINE_RING_BOND, RING_BOND)
    expected = np.where(PARENT[kinds, outer] == inner, ideal[kinds, outer], closing)
    atoms = structure.coordinates
    lengths = np.linalg.norm(atoms[residues, outer] - atoms[residues, inner], axis=1)
    return np.stack([residues, inner, outer], axis=1)[abs(lengths - expected) > BOND_TOLERANCE]


def inverted_branches(structure: Structure) -> NDArray[np.bool_]:
    """(L,) whether a residue has the wrong hand at CB."""
    atoms = structure.coordinates.transpose(1, 0, 2)
    return np.isin(structure.types, _SECOND_CENTRES) & (dihedrals(*atoms[[CB + 1, CA, CB, CB + 2]]) > 0)


def geometry_faults(structure: Structure) -> list[str]:
    """What no model may have, in order along the chain. Absent atoms are not faults."""
    atoms, types = structure.coordinates.transpose(1, 0, 2), structure.types
    faults = [
        (i, f"has a broken bond, {SLOT_NAMES[types[i], a]}-{SLOT_NAMES[types[i], b]}")
        for i, a, b in broken_bonds(structure)
    ]
    follows_break, cis = np.zeros((2, len(structure)), bool)
    peptides = np.linalg.norm(atoms[N, 1:] - atoms[C, :-1], axis=1)
    follows_break[1:] = ~structure.bonded_to_next[:-1] | (abs(peptides - N_BOND) > BOND_TOLERANCE)
    cis[1:] = abs(backbone_torsions(structure)[:-1, OMEGA]) < math.pi / 2
    for found, fault in (
        (dihedrals(*atoms[[C, N, CA, CB]]) > 0, "is a D-amino acid"),
        (inverted_branches(structure), "has the wrong hand at CB"),
        (follows_break, "follows a chain break"),
        (cis & (types != PROLINE), "follows a cis peptide bond"),
    ):
        faults += [(i, fault) for i in np.flatnonzero(found)]
    return [f"{RESIDUE_NAMES[types[i]].title()} {structure.labels[i]} {fault}" for i, fault in sorted(faults)]
