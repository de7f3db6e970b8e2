"""Side-chain packing by heat-bath annealing.

Each residue knows the energy of all its conformations among its neighbours' present ones. When a residue
changes, its neighbours are updated from the new conformation's row of pair energies, which is computed on
first use: most conformations are never chosen, so most of the pair table is never needed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from funnelfold.energy.all_atom.molecule import Molecule, build_molecule, heavy_atoms
from funnelfold.energy.all_atom.neighbours import enclose_blocks, find_neighbours, touches
from funnelfold.energy.all_atom.parameters import CUTOFF
from funnelfold.kernels import kernel, routine
from funnelfold.protein.restraints import KNOT_DISTANCES
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array, store
from funnelfold.search.completion import complete
from funnelfold.search.disulfides import repack_disulfides
from funnelfold.search.rotamer_lanes import (
    DIRECTION,
    WIDTH,
    Lanes,
    Softness,
    add_background,
    add_probe,
    bound,
    lane_vector,
    lay_out,
    padded,
)
from funnelfold.search.surroundings import Obstacles

SOFT = Softness(*np.array([2.8, 0.38], np.float32))
WINDOW = 3.0  # kcal/mol above a residue's best with the backbone, from which conformations are dropped
# Temperatures in kcal/mol, one for each sweep. The quick schedule serves where a minimisation follows.
QUICK = np.append(np.geomspace(0.6, 0.1, 25), [1e-4] * 3)
THOROUGH = np.append(np.geomspace(1.0, 0.12, 40), [1e-4] * 3)
NOVELTY_COST = 2.0  # kT; keeps the search from paying for rows of near copies of a conformation
OBSTACLE_SHARE = 0.4  # of their repulsion; the minimiser can relieve the rest
POOL_PER_RESIDUE = 16384  # pair energies remembered


class _Rows(NamedTuple):
    """The rows of pair energies that have been computed."""

    first_neighbour: Array  # (L + 1,)
    neighbours: Array
    starts: Array  # (L, WIDTH) in the pool; 0 if not there
    pool: Array
    used: Array  # (1,)


@routine
def _prune(lanes: Lanes, i: int, keep_first: bool) -> None:
    energies, best, kept = lanes.energies[i], math.inf, 0
    for lane in range(lanes.counts[i]):
        best = min(best, energies[lane])
    for lane in range(lanes.counts[i]):
        if energies[lane] <= best + WINDOW or (keep_first and lane == 0):
            energies[kept] = energies[lane]
            for s in range(lanes.first_site[i], lanes.first_site[i + 1]):
                for row in range(2 * DIRECTION):
                    lanes.places[s, row, kept] = lanes.places[s, row, lane]
            kept += 1
    lanes.counts[i] = kept
    bound(lanes, i)


@routine
def _list_neighbours(lanes: Lanes, blocks: Array, found: Array, first: Array, neighbours: Array) -> None:
    """Fill `first`, and as much of `neighbours` as fits."""
    spheres, total = lanes.side_spheres, 0
    for i in range(len(spheres)):
        for n in range(find_neighbours(spheres, blocks, spheres[i], np.float32(CUTOFF), np.int64(0), found)):
            if found[n] != i and lanes.counts[i] * lanes.counts[found[n]]:
                if total < len(neighbours):
                    neighbours[total] = found[n]
                total += 1
        first[i + 1] = total


@routine
def _compute_row(lanes: Lanes, residues: Array, rows: _Rows, j: int, lane: int, softness: Softness) -> None:
    if rows.used[0] + WIDTH * (rows.first_neighbour[j + 1] - rows.first_neighbour[j]) > len(rows.pool):
        rows.starts[:] = 0
        rows.used[0] = 1
    rows.starts[j, lane] = rows.used[0]
    for n in range(rows.first_neighbour[j], rows.first_neighbour[j + 1]):
        i = rows.neighbours[n]
        out = rows.pool[rows.used[0] : rows.used[0] + padded(lanes.counts[i])]
        rows.used[0] += len(out)
        for k in range(len(out)):
            out[k] = 0
        for s in range(lanes.first_site[j], lanes.first_site[j + 1]):
            place = lane_vector(lanes.places[s], np.int64(0), lane)
            if touches(lanes.side_spheres[i], place, lanes.sites[s].reach):
                probe = lanes.sites[s], place, lane_vector(lanes.places[s], DIRECTION, lane)
                add_probe(lanes, residues, i, j, probe, softness, out)


@routine
def _apply_row(lanes: Lanes, rows: _Rows, j: int, lane: int, sign: float) -> None:
    start = rows.starts[j, lane]
    for n in range(rows.first_neighbour[j], rows.first_neighbour[j + 1]):
        i = rows.neighbours[n]
        energies, row = lanes.energies[i], rows.pool[start : start + padded(lanes.counts[i])]
        for k in range(len(row)):
            energies[k] += np.float32(sign) * row[k]
        start += len(row)


@routine
def _draw(energies: Array, known: Array, temperature: float, chance: float, cumulative: Array) -> int:
    """A lane with its Boltzmann probability, which is lowered for those whose row is not yet known."""
    best, total = energies[0], 0.0
    for lane in range(len(energies)):
        best = min(best, energies[lane])
    for lane in range(len(energies)):
        excess = (energies[lane] - best) / temperature + (0.0 if known[lane] else NOVELTY_COST)
        total += math.exp(-excess) if excess < 9 else 0.0
        cumulative[lane] = total
    lane = 0
    while lane < len(energies) - 1 and cumulative[lane] <= chance * total:
        lane += 1
    return lane


@kernel
def _anneal(
    lanes: Lanes,
    residues: Array,
    given: Array,
    softness: Softness,
    temperatures: Array,
    chances: Array,
    xyz: Array,
) -> None:
    length = len(residues)
    for i in range(length):
        if lanes.counts[i]:
            _prune(lanes, i, given[i])
    blocks, found = np.empty((length, 4), np.float32), np.empty(length + 1, np.int32)
    enclose_blocks(lanes.side_spheres, blocks)
    first = np.zeros(length + 1, np.int64)
    _list_neighbours(lanes, blocks, found, first, first[:0])
    starts, pool = np.zeros((length, WIDTH), np.int64), np.empty(length * POOL_PER_RESIDUE, np.float32)
    rows = _Rows(first, np.zeros(first[length], np.int64), starts, pool, np.zeros(1, np.int64))
    _list_neighbours(lanes, blocks, found, first, rows.neighbours)
    rows.used[0] = 1
    chosen, cumulative = np.zeros(length, np.int64), np.empty(WIDTH, np.float32)
    for sweep in range(len(temperatures)):
        for i in range(length):
            if not lanes.counts[i]:
                continue
            lane = _draw(
                lanes.energies[i, : lanes.counts[i]],
                starts[i],
                temperatures[sweep],
                chances[sweep, i],
                cumulative,
            )
            if sweep == 0 and given[i]:
                lane = 0
            if sweep == 0 or lane != chosen[i]:
                for sign in range(-1 if sweep else 1, 2, 2):  # take the old row out, and put the new one in
                    which = chosen[i] if sign < 0 else lane
                    if not starts[i, which]:
                        _compute_row(lanes, residues, rows, i, which, softness)
                    _apply_row(lanes, rows, i, which, float(sign))
                chosen[i] = lane
    for i in range(length):
        for s in range(lanes.first_site[i], lanes.first_site[i + 1]):
            store(xyz[lanes.atoms[s]], lane_vector(lanes.places[s], np.int64(0), chosen[i]))


def _add_restraints(molecule: Molecule, xyz: Floats, lanes: Lanes) -> None:
    """Each conformation feels its restraints as if their other ends stayed where they are."""
    sites = np.full(len(xyz), -1)
    sites[lanes.atoms] = np.arange(len(lanes.atoms))
    for row, end in np.argwhere(sites[molecule.restrained] >= 0):
        site, other = sites[molecule.restrained[row, end]], xyz[molecule.restrained[row, 1 - end]]
        i = lanes.first_site.searchsorted(site, "right") - 1
        distances = np.linalg.norm(lanes.places[site, :DIRECTION, : lanes.counts[i]].T - other, axis=1)
        lanes.energies[i, : len(distances)] += np.interp(distances, KNOT_DISTANCES, molecule.curves[row])


def _add_obstacles(obstacles: Obstacles, lanes: Lanes) -> None:
    owners = np.arange(len(lanes.counts)).repeat(np.diff(lanes.first_site))
    sites, used = np.nonzero(np.arange(WIDTH) < lanes.counts[owners, None])
    energies = obstacles.energies(lanes.atoms[sites], lanes.places[sites, :DIRECTION, used])
    np.add.at(lanes.energies, (owners[sites], used), OBSTACLE_SHARE * energies)


def repack(
    molecule: Molecule,
    xyz: Floats,
    given: NDArray[np.bool_],
    softness: Softness,
    rng: np.random.Generator,
    temperatures: Array = QUICK,
    loyalty: Array | float = 0.0,
    obstacles: Obstacles | None = None,
) -> Lanes:
    """Choose side chains in place. Those that are `given` may stay, and gain `loyalty` kcal/mol if they do.

    Returns the conformations considered, with their energies among the chosen ones.
    """
    repack_disulfides(molecule, xyz)
    lanes = lay_out(molecule, xyz, given)
    lanes.energies[:, 0] -= loyalty * given
    if obstacles:
        _add_obstacles(obstacles, lanes)
    fixed = np.ones(len(xyz), bool)
    fixed[lanes.atoms] = False
    add_background(molecule, xyz, fixed, lanes, softness)
    _add_restraints(molecule, xyz, lanes)
    chances = rng.random((len(temperatures), len(given)))
    _anneal(lanes, molecule.residues, given, softness, temperatures, chances, xyz)
    return lanes


def pack_side_chains(structure: Structure, rng: np.random.Generator) -> Structure:
    """Predict all side chains on a fixed backbone, ignoring any that the structure has."""
    completed = complete(structure, keep_side_chains=False)
    molecule, xyz = build_molecule(completed.structure, completed.disulfides)
    repack(molecule, xyz, completed.given, SOFT, rng, THOROUGH)
    return completed.restored(heavy_atoms(molecule, xyz))
