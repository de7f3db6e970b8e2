"""A whole backbone from CA positions and torsions.

Torsions are not enough: with ideal bonds and angles, small errors add up to many angstroms over a chain.
"""

import numpy as np

from funnelfold.kernels import kernel, routine
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.residues import CA, CB, C, N, O
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array, Vector, add, cross, dot, load, scale, store, subtract, unit

Frame = tuple[Vector, Vector, Vector]


@routine
def _frame(axis: Vector, side: Vector) -> Frame:
    """Orthonormal: the first along `axis`, the second towards `side`."""
    along, normal = unit(axis), unit(cross(axis, side))
    return along, cross(normal, along), normal


@routine
def _bond(atoms: Array, i: int, slot: int) -> Vector:
    return subtract(load(atoms[i, slot]), load(atoms[i, CA]))


@routine
def _peptide_frame(atoms: Array, step: int, other: int) -> Frame:
    """Along one step from CA to CA, and towards another."""
    axis = subtract(load(atoms[step + 1, CA]), load(atoms[step, CA]))
    return _frame(axis, subtract(load(atoms[other + 1, CA]), load(atoms[other, CA])))


@routine
def _residue_frame(atoms: Array, i: int) -> Frame:
    return _frame(add(_bond(atoms, i, N), _bond(atoms, i, C)), _bond(atoms, i, C))


@routine
def _carry(vector: Vector, source: Frame, target: Frame) -> Vector:
    planar = add(scale(target[0], dot(vector, source[0])), scale(target[1], dot(vector, source[1])))
    return add(planar, scale(target[2], dot(vector, source[2])))


@kernel
def _lay_peptides(ideal: Array, atoms: Array) -> None:
    """Each peptide is turned by the mean of two frames: one set by the CA before it, one by the CA after."""
    last = len(atoms) - 2
    for i in range(len(atoms)):
        for slot in (N, C, O):
            step, place = min(max(i - (slot == N), 0), last), load(atoms[i, CA])
            for other in (abs(step - 1), last - abs(last - step - 1)):
                source, target = _peptide_frame(ideal, step, other), _peptide_frame(atoms, step, other)
                place = add(place, scale(_carry(_bond(ideal, i, slot), source, target), np.float32(0.5)))
            store(atoms[i, slot], place)
        side = _carry(_bond(ideal, i, CB), _residue_frame(ideal, i), _residue_frame(atoms, i))
        store(atoms[i, CB], add(load(atoms[i, CA]), side))


def rebuild_backbone(sequence: str, torsions: Floats, ca: Array) -> Floats:
    """(L, 14, 3): each peptide of the ideal chain, laid between the two CA atoms that it joins."""
    ideal = build_backbone(sequence, torsions).coordinates
    atoms = ideal.copy()
    atoms[:, CA] = ca
    _lay_peptides(ideal, atoms)
    return atoms
