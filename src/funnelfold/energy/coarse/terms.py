"""The terms of the coarse energy.

Each returns its weighted energy and, given a `gradient` array in place of None, adds its derivatives to
it. Numba compiles the two cases apart, so Monte Carlo pays nothing for the minimiser's half.
"""

import math
from typing import Any

import numpy as np

from funnelfold.energy.coarse.model import CENTROID_CUTOFF, LOCAL_SEPARATION, NEIGHBOUR_WITHIN, Model
from funnelfold.energy.coarse.sites import CENTROID, H_BOND, N_TO_C, SITES, SOLID_SITES, H, push, site
from funnelfold.kernels import inlined
from funnelfold.protein.geometry import CB_BOND, O_BOND, PHI, PSI
from funnelfold.protein.local_structure import TORSION_BINS
from funnelfold.protein.residues import CA, CB, C, N, O
from funnelfold.protein.restraints import read_curve
from funnelfold.protein.vectors import Array, add, dot, scale, subtract

ZERO, ONE = np.float32(0), np.float32(1)
RAMPS = BOND_LENGTH, DONOR_COSINE, ACCEPTOR_COSINE, STRAND_DISTANCE, STRAND_PLEAT = range(5)
CLASH_SCALE = np.float32(0.025)  # 1/Å⁴: an overlap of 1 Å between atoms costs about 1


@inlined
def _smooth_step(x: Any, start: Any, inverse_run: Any) -> tuple[Any, Any]:
    """A rise from 0 to 1 with level ends, and its slope."""
    t = min(ONE, max(ZERO, (x - start) * inverse_run))
    return t * t * (np.float32(3) - t - t), np.float32(6) * t * (ONE - t) * inverse_run


@inlined
def _ramp(ramps: Array, which: int, x: Any) -> tuple[Any, Any]:
    return _smooth_step(x, ramps[which, 0], ramps[which, 1])


@inlined
def clash(model: Model, sites: Array, i: int, j: int, gradient: Array | None) -> Any:
    closest = model.closest[model.types[i], model.types[j]]
    weight, total = model.clash * CLASH_SCALE, ZERO
    for b in range(SITES):  # in this order, the outer loop becomes one pass of vector instructions
        for a in range(SOLID_SITES):
            between = subtract(site(sites, i, a), site(sites, j, b))
            overlap = closest[a, b] - dot(between, between)
            overlap = overlap if overlap > ZERO else ZERO
            total += overlap * overlap
            if gradient is not None and overlap > ZERO:
                push(gradient, i, a, j, b, scale(between, np.float32(-4) * weight * overlap))
    return weight * total


@inlined
def hydrogen_bond(model: Model, sites: Array, donor: int, acceptor: int, gradient: Array | None) -> Any:
    """The product of three ramps: on the H-O distance, and on the straightness at H and at O."""
    h, o = site(sites, donor, H), site(sites, acceptor, O)
    bond = subtract(o, h)
    if dot(bond, bond) >= model.ramps[BOND_LENGTH, 0] ** 2:
        return ZERO
    local = abs(np.int64(donor) - np.int64(acceptor)) <= LOCAL_SEPARATION
    depth = -model.donor[donor] * (model.local_hydrogen_bond if local else model.hydrogen_bond)
    length = math.sqrt(dot(bond, bond)) + np.float32(1e-6)
    along = scale(bond, ONE / length)
    amide = scale(subtract(h, site(sites, donor, N)), np.float32(1 / H_BOND))
    carbonyl = scale(subtract(site(sites, acceptor, C), o), np.float32(1 / O_BOND))
    near, by_length = _ramp(model.ramps, BOND_LENGTH, length)
    at_h, by_h = _ramp(model.ramps, DONOR_COSINE, dot(amide, along))
    at_o, by_o = _ramp(model.ramps, ACCEPTOR_COSINE, dot(carbonyl, along))
    if gradient is not None:
        by_length, by_h, by_o = (
            depth * by_length * at_h * at_o,
            depth * near * by_h * at_o,
            depth * near * at_h * by_o,
        )
        turn = scale(add(scale(amide, by_h), scale(carbonyl, by_o)), ONE / length)
        push(gradient, acceptor, O, donor, H, add(turn, scale(along, by_length - dot(turn, along))))
        push(gradient, donor, H, donor, N, scale(along, by_h * np.float32(1 / H_BOND)))
        push(gradient, acceptor, C, acceptor, O, scale(along, by_o * np.float32(1 / O_BOND)))
    return depth * near * at_h * at_o


@inlined
def strand_pairing(model: Model, sites: Array, i: int, j: int, gradient: Array | None) -> Any:
    """Likely strands that run side by side, in the register that puts both side chains on one face.

    It reaches further than a hydrogen bond, and so leads the search to one.
    """
    if j - i <= LOCAL_SEPARATION:
        return ZERO
    depth = -model.strand_pairing * model.strand[i] * model.strand[j]
    between = subtract(site(sites, i, CA), site(sites, j, CA))
    run_i, run_j = (
        subtract(site(sites, i, C), site(sites, i, N)),
        subtract(site(sites, j, C), site(sites, j, N)),
    )
    side_i = subtract(site(sites, i, CB), site(sites, i, CA))
    side_j = subtract(site(sites, j, CB), site(sites, j, CA))
    distance = math.sqrt(dot(between, between)) + np.float32(1e-6)
    cosine = dot(run_i, run_j) * np.float32(N_TO_C**-2)
    near, by_distance = _ramp(model.ramps, STRAND_DISTANCE, distance)
    pleat, by_pleat = _ramp(model.ramps, STRAND_PLEAT, dot(side_i, side_j) * np.float32(CB_BOND**-2))
    aligned = cosine * cosine
    if gradient is not None:
        by_run = depth * near * pleat * cosine * np.float32(2 * N_TO_C**-2)
        by_side = depth * near * aligned * by_pleat * np.float32(CB_BOND**-2)
        push(gradient, i, CA, j, CA, scale(between, depth * by_distance * aligned * pleat / distance))
        for residue, other_run, other_side in ((i, run_j, side_j), (j, run_i, side_i)):
            push(gradient, residue, C, residue, N, scale(other_run, by_run))
            push(gradient, residue, CB, residue, CA, scale(other_side, by_side))
    return depth * near * aligned * pleat


@inlined
def neighbour_share(distance: Any) -> tuple[Any, Any]:
    """How much a centroid at this distance counts towards burial, and the slope of that."""
    return _smooth_step(
        distance, np.float32(CENTROID_CUTOFF), np.float32(1 / (NEIGHBOUR_WITHIN - CENTROID_CUTOFF))
    )


@inlined
def centroid_pair(
    model: Model, sites: Array, i: int, j: int, by_neighbours: Any, gradient: Array | None
) -> tuple[Any, Any]:
    """The pair energy and the neighbour share. `by_neighbours` is what burial gains from that share."""
    between = subtract(site(sites, i, CENTROID), site(sites, j, CENTROID))
    distance = math.sqrt(dot(between, between)) + np.float32(1e-6)
    energy, slope = read_curve(model.pair[model.types[i], model.types[j]], distance)
    share, share_slope = neighbour_share(distance)
    if gradient is not None:
        push(
            gradient,
            i,
            CENTROID,
            j,
            CENTROID,
            scale(between, (slope + by_neighbours * share_slope) / distance),
        )
    return energy, share


@inlined
def environment(model: Model, i: int, neighbours: Any) -> tuple[Any, Any]:
    """Burial and packing of one residue, and their slope."""
    return read_curve(model.environment[i], neighbours)


@inlined
def restraints(model: Model, sites: Array, gradient: Array | None) -> Any:
    total, ends = ZERO, model.restraint_sites
    for k in range(len(ends)):
        between = subtract(site(sites, ends[k, 0], ends[k, 1]), site(sites, ends[k, 2], ends[k, 3]))
        distance = math.sqrt(dot(between, between)) + np.float32(1e-6)
        energy, slope = read_curve(model.restraint_curves[k], distance)
        total += energy
        if gradient is not None:
            push(gradient, ends[k, 0], ends[k, 1], ends[k, 2], ends[k, 3], scale(between, slope / distance))
    return total


@inlined
def compactness(model: Model, sites: Array, gradient: Array | None) -> Any:
    """Grows with the radius of gyration beyond the typical one: as a parabola at first, then as a line."""
    length = len(model.types)
    centre, squares = (0.0, 0.0, 0.0), 0.0
    for i in range(length):
        point = add((0.0, 0.0, 0.0), site(sites, i, CA))
        centre, squares = add(centre, point), squares + dot(point, point)
    centre = scale(centre, 1 / length)
    radius = math.sqrt(max(squares / length - dot(centre, centre), 1e-6))
    excess = max(radius - float(model.compact_radius), 0.0)
    root = math.sqrt(1 + excess * excess)
    if gradient is not None:
        pull = model.compactness * excess / (root * radius * length)
        for i in range(length):
            for axis in range(3):
                gradient[axis, i, CA] += pull * (sites[axis, i, CA] - centre[axis])
    return model.compactness * (root - 1)


@inlined
def _torsion_bin(angle: Any) -> tuple[Any, Any]:
    """The bin whose centre lies next below an angle, and the share of the way to the next centre."""
    turns = angle * np.float32(0.5 / math.pi) + np.float32(0.5 - 0.5 / TORSION_BINS)
    position = (turns - np.floor(turns)) * np.float32(TORSION_BINS)
    below = np.uint32(min(np.float32(TORSION_BINS - 1), position))
    return below, position - np.float32(below)


@inlined
def ramachandran(model: Model, torsions: Array, i: int) -> tuple[Any, Any, Any]:
    """One residue's energy, and its slopes along phi and psi."""
    table, one = model.ramachandran[i], np.uint32(1)
    row, across = _torsion_bin(torsions[i, PHI])
    column, along = _torsion_bin(torsions[i, PSI])
    low_rise = table[row, column + one] - table[row, column]
    high_rise = table[row + one, column + one] - table[row + one, column]
    low, high = table[row, column] + along * low_rise, table[row + one, column] + along * high_rise
    per_radian = np.float32(TORSION_BINS / (2 * math.pi))
    by_psi = low_rise + across * (high_rise - low_rise)
    return low + across * (high - low), (high - low) * per_radian, by_psi * per_radian
