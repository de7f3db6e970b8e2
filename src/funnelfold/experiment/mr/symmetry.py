"""Space groups as arrays, and the groups that merged data cannot tell apart."""

import re

import gemmi
import numpy as np

from funnelfold.protein.vectors import Array


def operations(group: gemmi.SpaceGroup, centred: bool = False) -> tuple[Array, Array]:
    """(S, 3, 3) rotations and (S, 3) translations of fractional coordinates, the identity first."""
    listed = list(group.operations()) if centred else group.operations().sym_ops
    return np.array([op.rot for op in listed]) / gemmi.Op.DEN, np.array(
        [op.tran for op in listed]
    ) / gemmi.Op.DEN


def orthogonaliser(cell: gemmi.UnitCell) -> Array:
    """The matrix from fractional coordinates to Å."""
    return np.array(cell.orth.mat)


def fractionaliser(cell: gemmi.UnitCell) -> Array:
    """The matrix from Å to fractional coordinates. Miller indices times it give scattering vectors."""
    return np.array(cell.frac.mat)


def laue_rotations(cell: gemmi.UnitCell, group: gemmi.SpaceGroup) -> Array:
    """(S, 3, 3) proper Cartesian rotations that leave the intensities as they are."""
    rotations = orthogonaliser(cell) @ operations(group)[0] @ fractionaliser(cell)
    return rotations * np.linalg.det(rotations)[:, None, None]


def _lattice_symmetry(group: gemmi.SpaceGroup) -> tuple[str, frozenset[str]]:
    return group.centring_type(), frozenset(str(op.rot) for op in group.operations().sym_ops)


def look_alikes(group: gemmi.SpaceGroup) -> list[gemmi.SpaceGroup]:
    """The other groups that differ only in their screw axes."""
    own, lattice = _lattice_symmetry(group), group.centring_type()
    return [
        other
        for other in gemmi.spacegroup_table()
        if other.is_sohncke() and other.centring_type() == lattice and _lattice_symmetry(other) == own
        if other.ccp4 and not re.search("[a(]", other.hm)  # those are a group again, at another origin
        if other.number != group.number or (lattice == "P" and other.hm != group.hm)
    ]


def both_hands(group: gemmi.SpaceGroup) -> list[gemmi.SpaceGroup]:
    """The group, and its enantiomorph if it has one."""
    inverted = group.operations()
    inverted.change_basis_forward(gemmi.Op("-x,-y,-z"))
    mirror = group.is_enantiomorphic() and gemmi.find_spacegroup_by_ops(inverted)
    return [group, mirror] if mirror else [group]
