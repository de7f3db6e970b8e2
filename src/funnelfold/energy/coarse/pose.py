"""A scored conformation. It remembers its close pairs, so a move rescores only those that it can change."""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from funnelfold.energy.coarse import terms
from funnelfold.energy.coarse.model import BACKBONE_CUTOFF, CENTROID_CUTOFF, LEAST_SEPARATION, Model
from funnelfold.energy.coarse.orientations import orientations
from funnelfold.energy.coarse.sites import CENTROID, SITES, add_torsion_gradient, build, rebuild
from funnelfold.energy.coarse.terms import ZERO
from funnelfold.kernels import inlined, kernel, routine
from funnelfold.protein.residues import CA
from funnelfold.protein.vectors import Array

BLOCK = 32  # residues tested at once for closeness, one bit each
FAR = 1e6  # Å, where the padding after the last residue lies
PAIRS_PER_RESIDUE = 48  # over twice a protein's density; a pose with more scores as infinite

BACKBONES, CENTROIDS = range(2)  # the two lists of close pairs
PAIR = np.dtype([("i", np.uint32), ("j", np.uint32), ("energy", np.float32), ("share", np.float32)])


class Pose(NamedTuple):
    torsions: Array  # (L, 3)
    sites: Array  # (3, L, 8)
    pairs: Array  # (2, capacity) of PAIR
    counts: Array  # (2,) pairs in use
    probes: Array  # (2, 3, L + BLOCK): CA and centroid coordinates, side by side along the chain
    neighbours: Array  # (L,) smooth count for burial
    ramachandran: Array  # (L,) energies


def new_pose(torsions: Array) -> Pose:
    """An unscored pose with its own copy of the torsions."""
    length = len(torsions)
    return Pose(
        np.array(torsions, np.float32, order="C"),
        np.zeros((3, length, SITES), np.float32),
        np.empty((2, (PAIRS_PER_RESIDUE + 1) * length), PAIR),
        np.zeros(2, np.int64),
        np.full((2, 3, length + BLOCK), FAR, np.float32),
        np.zeros(length, np.float32),
        np.zeros(length, np.float32),
    )


@routine
def _find_pairs(probes: Array, cutoff: float, first: int, stop: int, pairs: Array, count: int) -> int:
    """Append the close pairs with one residue before `stop` and the other from `first` on; -1 if too many."""
    x, y, z = probes[0], probes[1], probes[2]
    length, limit = len(x) - BLOCK, np.float32(cutoff * cutoff)
    for i in range(stop):
        if count + length > len(pairs):
            return -1
        for start in range(max(first, i + LEAST_SEPARATION), length, BLOCK):
            close = np.uint32(0)
            for lane in range(BLOCK):
                j = np.uint64(start + lane)
                squared = (x[j] - x[i]) ** 2 + (y[j] - y[i]) ** 2 + (z[j] - z[i]) ** 2
                close = np.uint32(close | (np.uint32(squared < limit) << np.uint32(lane)))
            while close:
                pair = pairs[np.uint64(count)]
                pair["i"], pair["j"] = i, start + trailing_zeros(close)  # type: ignore[call-arg]
                close = np.uint32(close & (close - np.uint32(1)))
                count += 1
    return count


@routine
def _keep_pairs(old: Array, first: int, stop: int, new: Array) -> int:
    """Copy the pairs that lie wholly on one side of residues first..stop-1."""
    count = np.uint64(0)
    for k in range(len(old)):
        new[count] = old[k]
        count += np.uint64((old[k]["j"] < first) | (old[k]["i"] >= stop))
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _backbone_pair(model: Model, sites: Array, i: int, j: int, gradient: Array | None) -> Any:
    return (
        terms.hydrogen_bond(model, sites, i, j, gradient)
        + terms.hydrogen_bond(model, sites, j, i, gradient)
        + terms.strand_pairing(model, sites, i, j, gradient)
    )


@routine
def _score_pairs(model: Model, sites: Array, backbones: Array, centroids: Array) -> None:
    for pair in backbones:
        i, j = pair["i"], pair["j"]
        pair["share"] = terms.clash(model, sites, i, j, None)  # this list has no other use for the field
        pair["energy"] = pair["share"] + _backbone_pair(model, sites, i, j, None)
    for pair in centroids:
        pair["energy"], pair["share"] = terms.centroid_pair(model, sites, pair["i"], pair["j"], ZERO, None)


@routine
def _total(model: Model, pose: Pose) -> float:
    neighbours, total = pose.neighbours, ZERO
    for i in range(len(neighbours)):
        neighbours[i] = 0
    # Apart: a loop that also stores is vectorised only if its arrays lie far enough from each other, and the
    # order of this sum would then depend on their addresses.
    for i in range(len(neighbours)):
        total += pose.ramachandran[i]
    for pair in pose.pairs[BACKBONES][: pose.counts[BACKBONES]]:
        total += pair["energy"]
    for pair in pose.pairs[CENTROIDS][: pose.counts[CENTROIDS]]:
        total += pair["energy"]
        neighbours[pair["i"]] += pair["share"]
        neighbours[pair["j"]] += pair["share"]
    for i in range(len(neighbours)):
        total += terms.environment(model, i, neighbours[i])[0]
    total += orientations(model, pose.sites, None)
    return total + terms.restraints(model, pose.sites, None) + terms.compactness(model, pose.sites, None)


@routine
def _rescore(model: Model, old: Pose, new: Pose, first: int, stop: int) -> float:
    """The energy of `new`, whose sites are built and whose torsions differ from `old` in first..stop-1."""
    for i in range(len(new.torsions)):
        changed = first <= i < stop
        new.ramachandran[i] = (
            terms.ramachandran(model, new.torsions, i)[0] if changed else old.ramachandran[i]
        )
        for axis in range(3):
            new.probes[BACKBONES, axis, i] = new.sites[axis, i, CA]
            new.probes[CENTROIDS, axis, i] = new.sites[axis, i, CENTROID]
    backbones, centroids = new.pairs[BACKBONES], new.pairs[CENTROIDS]
    old_backbones = _keep_pairs(old.pairs[BACKBONES][: old.counts[BACKBONES]], first, stop, backbones)
    old_centroids = _keep_pairs(old.pairs[CENTROIDS][: old.counts[CENTROIDS]], first, stop, centroids)
    all_backbones = _find_pairs(new.probes[BACKBONES], BACKBONE_CUTOFF, first, stop, backbones, old_backbones)
    all_centroids = _find_pairs(new.probes[CENTROIDS], CENTROID_CUTOFF, first, stop, centroids, old_centroids)
    if min(all_backbones, all_centroids) < 0:
        new.counts[:] = 0
        return math.inf
    new.counts[BACKBONES], new.counts[CENTROIDS] = all_backbones, all_centroids
    _score_pairs(
        model, new.sites, backbones[old_backbones:all_backbones], centroids[old_centroids:all_centroids]
    )
    return _total(model, new)


@kernel
def score(model: Model, pose: Pose) -> float:
    """Build the pose from its torsions and return its energy."""
    build(pose.torsions, model.offsets, pose.sites)
    pose.counts[:] = 0
    return _rescore(model, pose, pose, np.int64(0), len(pose.torsions))  # type: ignore[arg-type]


@routine
def score_move(model: Model, old: Pose, new: Pose, first: int, segment: Array) -> float:
    """Make `new` the scored pose `old` with the torsions from `first` on replaced; return its energy."""
    for k in range(old.torsions.size):
        new.torsions.flat[k] = old.torsions.flat[k]
    for k in range(segment.size):
        new.torsions.flat[3 * first + k] = segment.flat[k]
    rebuild(new.torsions, model.offsets, first, first + len(segment), old.sites, new.sites)
    return _rescore(model, old, new, first, first + len(segment))


@routine
def differentiate(model: Model, pose: Pose, by_site: Array, by_torsion: Array) -> None:
    """The gradient of a scored pose by phi and psi, into `by_torsion` (L, 2); `by_site` is scratch."""
    sites, neighbours = pose.sites, pose.neighbours
    for k in range(by_site.size):
        by_site.flat[k] = 0
    for pair in pose.pairs[BACKBONES][: pose.counts[BACKBONES]]:
        if pair["share"]:
            terms.clash(model, sites, pair["i"], pair["j"], by_site)
        if pair["energy"] != pair["share"]:
            _backbone_pair(model, sites, pair["i"], pair["j"], by_site)
    for pair in pose.pairs[CENTROIDS][: pose.counts[CENTROIDS]]:
        i, j = pair["i"], pair["j"]
        by_neighbours = (
            terms.environment(model, i, neighbours[i])[1] + terms.environment(model, j, neighbours[j])[1]
        )
        terms.centroid_pair(model, sites, i, j, by_neighbours, by_site)
    terms.restraints(model, sites, by_site)
    orientations(model, sites, by_site)
    terms.compactness(model, sites, by_site)
    for i in range(len(by_torsion)):
        _, by_torsion[i, 0], by_torsion[i, 1] = terms.ramachandran(model, pose.torsions, i)
    add_torsion_gradient(sites, by_site, by_torsion)
