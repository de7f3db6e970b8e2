"""The whole all-atom energy."""

import math
from typing import Any

import numpy as np

from funnelfold.energy.all_atom.forms import TINY
from funnelfold.energy.all_atom.molecule import (
    DISULFIDE_ANGLE,
    DISULFIDE_BOND,
    DISULFIDE_REWARD,
    DISULFIDES,
    RESTRAINTS,
    TERMS,
    Molecule,
)
from funnelfold.energy.all_atom.pairs import KNEE, TILE, TILE_SIZE, add_crowding, add_pair_terms, pull
from funnelfold.energy.all_atom.torsion_tables import TorsionTables, torsion_tables
from funnelfold.energy.all_atom.torsions import add_periodic_terms, add_residue_terms
from funnelfold.kernels import inlined, kernel, routine
from funnelfold.protein.restraints import read_curve
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array, Vector, dot, load, scale, subtract

Scratch = tuple[tuple[Array, ...], Array]


def allocate_scratch(molecule: Molecule) -> Scratch:
    length = len(molecule.residues)
    spheres, blocks = np.zeros((2, length, 4), np.float32)
    found, members = np.zeros(length + 1, np.int32), np.zeros(TILE, np.int32)
    return (spheres, blocks, found, members, np.zeros(TILE_SIZE, np.float32)), np.zeros((4, 3), np.float32)


@inlined
def _span(xyz: Array, a: Any, b: Any) -> tuple[Vector, Any]:
    offset = subtract(load(xyz[b]), load(xyz[a]))
    return offset, math.sqrt(dot(offset, offset) + TINY)


@routine
def _bend(xyz: Array, cb: Any, sulfur: Any, other: Any, gradient: Array) -> float:
    """The energy of one CB-SG-SG angle."""
    (arm, arm_length), (bond, length) = _span(xyz, sulfur, cb), _span(xyz, sulfur, other)
    inverse = 1 / (arm_length * length)
    cosine = dot(arm, bond) * inverse
    slope = DISULFIDE_ANGLE[1] * (cosine - DISULFIDE_ANGLE[0])
    by_arm = subtract(scale(bond, inverse), scale(arm, cosine / arm_length**2))
    by_bond = subtract(scale(arm, inverse), scale(bond, cosine / length**2))
    pull(gradient, sulfur, cb, scale(by_arm, slope))
    pull(gradient, sulfur, other, scale(by_bond, slope))
    return 0.5 * slope * (cosine - DISULFIDE_ANGLE[0])


@routine
def _add_disulfides(bridges: Array, xyz: Array, gradient: Array, parts: Array) -> None:
    """Their lengths and angles; the twist is among the torsions."""
    for bridge in bridges:
        offset, distance = _span(xyz, bridge[1], bridge[2])
        slope = DISULFIDE_BOND[1] * (distance - DISULFIDE_BOND[0])
        parts[DISULFIDES] += 0.5 * slope * (distance - DISULFIDE_BOND[0]) - DISULFIDE_REWARD
        pull(gradient, bridge[1], bridge[2], scale(offset, slope / distance))
        parts[DISULFIDES] += _bend(xyz, bridge[0], bridge[1], bridge[2], gradient)
        parts[DISULFIDES] += _bend(xyz, bridge[3], bridge[2], bridge[1], gradient)


@routine
def _add_restraints(restrained: Array, curves: Array, xyz: Array, gradient: Array, parts: Array) -> None:
    total = 0.0
    for k in range(len(restrained)):
        a, b = np.uint32(restrained[k, 0]), np.uint32(restrained[k, 1])
        offset, distance = _span(xyz, a, b)
        energy, slope = read_curve(curves[k], distance)
        total += energy
        pull(gradient, a, b, scale(offset, slope / distance))
    parts[RESTRAINTS] += total


@kernel
def evaluate(
    molecule: Molecule,
    tables: TorsionTables,
    xyz: Array,
    repulsion: float,
    gradient: Array,
    parts: Array,
    scratch: Scratch,
) -> float:
    """The energy; fills the (n, 3) gradient, and the parts as in TERMS.

    `repulsion` scales the force between atoms that overlap deeply. Light contacts keep their stiffness, so a
    core that is already well packed does not collapse while clashes elsewhere are being forgiven.
    """
    knee = np.float32(KNEE * math.sqrt(repulsion))
    gradient.fill(0)
    parts.fill(0)
    add_pair_terms(molecule.atoms, molecule.residues, xyz, knee, gradient, parts, scratch[0])
    add_crowding(molecule.atoms, molecule.close_pairs, xyz, knee, gradient, parts)
    add_residue_terms(molecule.residues, molecule.chi_paths, tables, xyz, gradient, parts, scratch[1])
    add_periodic_terms(molecule.torsions, xyz, gradient, parts)
    _add_disulfides(molecule.bridges, xyz, gradient, parts)
    _add_restraints(molecule.restrained, molecule.curves, xyz, gradient, parts)
    total = 0.0
    for k in range(len(parts)):
        total += parts[k]
    return total


def energy_parts(molecule: Molecule, xyz: Floats) -> dict[str, float]:
    """The energy of each of TERMS."""
    parts = np.empty(len(TERMS))
    evaluate(molecule, torsion_tables(), xyz, 1.0, np.empty_like(xyz), parts, allocate_scratch(molecule))
    return dict(zip(TERMS, parts.tolist(), strict=True))
