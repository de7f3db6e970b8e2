"""Between coordinates and internal coordinates.

Backbone torsions are (L, 3) arrays of phi, psi and omega; omega[i] is the peptide bond after residue i.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.kernels import inlined, kernel
from funnelfold.protein.residues import (
    ATOM_SLOTS,
    CA,
    CB,
    CHI_COUNTS,
    CHI_PATHS,
    HAS_ATOM,
    C,
    N,
    O,
    residue_types,
)
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array, Vector, add, cross, load, scale, store, subtract, unit

PHI, PSI, OMEGA = range(3)

# Ideal backbone: each atom's bond length to the one before it, and the angle at that one.
N_BOND, N_ANGLE = 1.330, math.radians(116.6)
CA_BOND, CA_ANGLE = 1.459, math.radians(121.5)
C_BOND, C_ANGLE = 1.525, math.radians(111.0)
O_BOND, O_ANGLE = 1.232, math.radians(120.5)
CB_BOND, CB_ANGLE, CB_TORSION = 1.531, math.radians(110.5), math.radians(-122.5)  # from C, N, CA

_CHI_SLOTS = np.array([[(path + (0,) * 7)[k : k + 4] for k in range(4)] for path in CHI_PATHS])


@inlined
def place_atom(a: Vector, b: Vector, c: Vector, bond: Any, angle: Any, torsion: Any) -> Vector:
    """The point d with the given c-d distance, b-c-d angle and a-b-c-d torsion."""
    along = unit(subtract(c, b))
    normal = unit(cross(subtract(b, a), along))
    across = add(scale(cross(normal, along), math.cos(torsion)), scale(normal, math.sin(torsion)))
    return add(c, add(scale(along, -bond * math.cos(angle)), scale(across, bond * math.sin(angle))))


def dihedrals(a: Array, b: Array, c: Array, d: Array) -> Array:
    """The a-b-c-d torsions of (..., 3) points, in (-pi, pi]; NaN where a point is."""
    axis = c - b
    first, second = np.cross(b - a, axis), np.cross(axis, d - c)
    sine = np.linalg.norm(axis, axis=-1) * ((b - a) * second).sum(axis=-1)
    return np.arctan2(sine, (first * second).sum(axis=-1))


@kernel
def _place_cb(coordinates: Array, out: Array) -> None:
    for i, atoms in enumerate(coordinates):
        c, n, ca = load(atoms[C]), load(atoms[N]), load(atoms[CA])
        store(out[i], place_atom(c, n, ca, CB_BOND, CB_ANGLE, CB_TORSION))


def ideal_cb(structure: Structure) -> Floats:
    """(L, 3) where the backbone puts each CB, glycine's too."""
    out = np.empty((len(structure), 3), np.float32)
    _place_cb(np.ascontiguousarray(structure.coordinates, np.float32), out)
    return out


def backbone_torsions(structure: Structure) -> Floats:
    """(L, 3), NaN where a chain end, a break or an absent atom leaves a torsion undefined."""
    this, following = structure.coordinates[:-1], structure.coordinates[1:]
    path = this[:, N], this[:, CA], this[:, C], following[:, N], following[:, CA], following[:, C]
    points = np.stack(path)
    across = dihedrals(points[:3], points[1:4], points[2:5], points[3:])
    across[:, ~structure.bonded_to_next[:-1]] = np.nan
    torsions = np.full((len(structure), 3), np.nan, np.float32)
    torsions[:-1, PSI], torsions[:-1, OMEGA], torsions[1:, PHI] = across
    return torsions


def chi_angles(structure: Structure) -> Floats:
    """(L, 4), NaN where a residue has no such angle or lacks its atoms."""
    points = structure.coordinates[np.arange(len(structure))[:, None, None], _CHI_SLOTS[structure.types]]
    angles = dihedrals(*np.moveaxis(points, 2, 0))
    angles[np.arange(4) >= CHI_COUNTS[structure.types, None]] = np.nan
    return angles


@kernel
def _build_backbone(torsions: Array, out: Array) -> None:
    n: Vector = (0.0, 0.0, 0.0)
    ca: Vector = (CA_BOND, 0.0, 0.0)
    c: Vector = (CA_BOND - C_BOND * math.cos(C_ANGLE), C_BOND * math.sin(C_ANGLE), 0.0)
    for i in range(len(torsions)):
        store(out[i, N], n)
        store(out[i, CA], ca)
        store(out[i, C], c)
        store(out[i, O], place_atom(n, ca, c, O_BOND, O_ANGLE, torsions[i, PSI] + math.pi))
        store(out[i, CB], place_atom(c, n, ca, CB_BOND, CB_ANGLE, CB_TORSION))
        if i + 1 < len(torsions):
            n = place_atom(n, ca, c, N_BOND, N_ANGLE, torsions[i, PSI])
            ca = place_atom(ca, c, n, CA_BOND, CA_ANGLE, torsions[i, OMEGA])
            c = place_atom(c, n, ca, C_BOND, C_ANGLE, torsions[i + 1, PHI])


def build_backbone(sequence: str, torsions: NDArray[np.floating]) -> Structure:
    """N, CA, C, O and CB with ideal bonds and angles. Undefined torsions are built as 180 degrees."""
    coordinates = np.full((len(sequence), ATOM_SLOTS, 3), np.nan, np.float32)
    _build_backbone(np.nan_to_num(np.asarray(torsions, np.float64, order="C"), nan=math.pi), coordinates)
    coordinates[~HAS_ATOM[residue_types(sequence)]] = np.nan
    return Structure.numbered(sequence, coordinates)
