"""The coarse chain: eight sites a residue, built from backbone torsions.

Sites are stored as (3, L, 8) float32, so that one vector register holds a residue's x, y or z.
"""

import math

import numpy as np

from funnelfold.kernels import inlined, routine
from funnelfold.protein import geometry
from funnelfold.protein.geometry import OMEGA, PHI, PSI, place_atom
from funnelfold.protein.residues import CA, CB, C, N, O
from funnelfold.protein.vectors import Array, Vector, add, cross, dot, load, scale, subtract, unit

# N, CA, C, O and CB keep their heavy-atom slots; glycine's CB is virtual.
CENTROID, H, PREVIOUS_C = 5, 6, 7
TORQUE = (
    PREVIOUS_C  # in a gradient, this slot holds the derivative by a turn of the residue's N, CA, C and CB
)
SITES = 8
SOLID_SITES = 6  # those that can clash

H_BOND = 1.0  # Å from N
N_TO_C = math.sqrt(
    geometry.CA_BOND**2
    + geometry.C_BOND**2
    - 2 * geometry.CA_BOND * geometry.C_BOND * math.cos(geometry.C_ANGLE)
)

Frame = tuple[Vector, Vector, Vector]


@inlined
def site(sites: Array, residue: int, slot: int) -> Vector:
    i, k = np.uint32(residue), np.uint32(slot)  # unsigned indices need no wraparound test
    return sites[0, i, k], sites[1, i, k], sites[2, i, k]


@inlined
def _set_site(sites: Array, residue: int, slot: int, point: Vector) -> None:
    sites[0, residue, slot], sites[1, residue, slot], sites[2, residue, slot] = point


@routine
def push(gradient: Array, i: int, a: int, j: int, b: int, change: Vector) -> None:
    """Add the gradient with respect to the vector from site b of residue j to site a of residue i."""
    _set_site(gradient, i, a, add(site(gradient, i, a), change))
    _set_site(gradient, j, b, subtract(site(gradient, j, b), change))


@inlined
def turn(gradient: Array, i: int, torque: Vector) -> None:
    _set_site(gradient, i, TORQUE, add(site(gradient, i, TORQUE), torque))


@inlined
def _bisect(left: Vector, centre: Vector, right: Vector, bond: float) -> Vector:
    """The third neighbour of a planar atom."""
    outward = add(unit(subtract(centre, left)), unit(subtract(centre, right)))
    return add(centre, scale(unit(outward), bond))


@inlined
def _combine(frame: Frame, a: Vector) -> Vector:
    return add(add(scale(frame[0], a[0]), scale(frame[1], a[1])), scale(frame[2], a[2]))


@inlined
def fill_residue(sites: Array, i: int, path: tuple[Vector, ...], offsets: Array) -> None:
    """Place residue i's sites from the previous C, its N, CA and C, and the next N.

    `offsets` (2, 3) gives CB and the centroid as multiples of N - CA, C - CA and their cross product.
    """
    previous_c, n, ca, c, next_n = path
    basis = subtract(n, ca), subtract(c, ca), cross(subtract(n, ca), subtract(c, ca))
    _set_site(sites, i, PREVIOUS_C, previous_c)
    _set_site(sites, i, N, n)
    _set_site(sites, i, CA, ca)
    _set_site(sites, i, C, c)
    _set_site(sites, i, O, _bisect(ca, c, next_n, geometry.O_BOND))
    _set_site(sites, i, H, _bisect(previous_c, n, ca, H_BOND))
    _set_site(sites, i, CB, add(ca, _combine(basis, load(offsets[0]))))
    _set_site(sites, i, CENTROID, add(ca, _combine(basis, load(offsets[1]))))


@inlined
def _anchor(sites: Array, i: int) -> Frame:
    """The three atoms that residue i's own torsions do not move, in double precision."""
    zero = (0.0, 0.0, 0.0)
    return add(zero, site(sites, i, PREVIOUS_C)), add(zero, site(sites, i, N)), add(zero, site(sites, i, CA))


@routine
def _grow(anchor: Frame, torsions: Array, offsets: Array, first: int, stop: int, sites: Array) -> Frame:
    """Build residues first..stop-1 from the anchor of the first; return the anchor of the next."""
    previous_c, n, ca = anchor
    for i in range(first, stop):
        c = place_atom(previous_c, n, ca, geometry.C_BOND, geometry.C_ANGLE, torsions[i, PHI])
        next_n = place_atom(n, ca, c, geometry.N_BOND, geometry.N_ANGLE, torsions[i, PSI])
        fill_residue(sites, i, (previous_c, n, ca, c, next_n), offsets[i])
        next_ca = place_atom(ca, c, next_n, geometry.CA_BOND, geometry.CA_ANGLE, torsions[i, OMEGA])
        previous_c, n, ca = c, next_n, next_ca
    return previous_c, n, ca


@routine
def build(torsions: Array, offsets: Array, sites: Array) -> None:
    """All sites of a chain with ideal bonds and angles."""
    bond, angle = geometry.N_BOND, geometry.CA_ANGLE
    previous_c = (bond * math.cos(angle), bond * math.sin(angle), 0.0)
    anchor = previous_c, (0.0, 0.0, 0.0), (geometry.CA_BOND, 0.0, 0.0)
    _grow(anchor, torsions, offsets, np.int64(0), len(torsions), sites)  # type: ignore[arg-type]


@inlined
def _axes(anchor: Frame) -> Frame:
    along = unit(subtract(anchor[2], anchor[1]))
    normal = unit(cross(along, subtract(anchor[0], anchor[1])))
    return along, normal, cross(along, normal)


@routine
def rebuild(torsions: Array, offsets: Array, first: int, stop: int, old: Array, new: Array) -> None:
    """The sites after a change to the torsions of residues first..stop-1; the rest move rigidly."""
    length = len(torsions)
    for axis in range(3):
        _copy(old[axis], new[axis], first)
    moved = _grow(_anchor(old, first), torsions, offsets, first, stop, new)
    if stop == length:
        return
    anchor = _anchor(old, stop)
    before, after = _axes(anchor), _axes(moved)
    x, y, z = old[0, stop:].flat, old[1, stop:].flat, old[2, stop:].flat
    for axis in range(3):
        row = _combine(before, (after[0][axis], after[1][axis], after[2][axis]))
        shift = np.float32(moved[2][axis] - dot(row, anchor[2]))
        a, b, c = np.float32(row[0]), np.float32(row[1]), np.float32(row[2])
        out = new[axis, stop:].flat
        for k in range((length - stop) * SITES):
            out[k] = a * x[k] + b * y[k] + c * z[k] + shift


@inlined
def _copy(source: Array, target: Array, residues: int) -> None:
    for k in range(residues * SITES):
        target.flat[k] = source.flat[k]


@routine
def add_torsion_gradient(sites: Array, gradient: Array, out: Array) -> None:
    """Add to `out` (L, 2) what a gradient by site gives for phi and psi, in one pass from the C terminus."""
    force = torque = (0.0, 0.0, 0.0)
    for i in range(len(out) - 1, -1, -1):
        for slot in (O, C, CB, CENTROID, CA, N, H):
            point, pull = site(sites, i, slot), site(gradient, i, slot)
            force, torque = add(force, pull), add(torque, cross(point, pull))
            if slot == CB:
                torque = add(torque, site(gradient, i, TORQUE))
            if slot in (C, CA):  # all that lies beyond the bond to this atom is now summed
                bond = unit(subtract(point, site(sites, i, slot - 1)))
                out[i, PSI if slot == C else PHI] += dot(bond, subtract(torque, cross(point, force)))
