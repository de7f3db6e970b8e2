"""How a model from any source compares with what its sequence leads us to expect."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.sparse import csr_array
from scipy.sparse.linalg import LinearOperator, cg
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import entr

from funnelfold.energy.dope import dope_energy
from funnelfold.protein.geometry import backbone_torsions, ideal_cb
from funnelfold.protein.local_structure import TORSION_BINS, LocalStructure
from funnelfold.protein.pair_geometry import (
    DISTANCE_EDGES,
    ORIENTED_WITHIN,
    PairGeometry,
    bin_shapes,
    measure_pairs,
)
from funnelfold.protein.residues import CB
from funnelfold.protein.secondary_structure import assign_dssp, three_states
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import carried, laid_on
from funnelfold.search.relax import refine_briefly

LONG_RANGE = 12  # residues
NEARBY, REACH = 10.0, 18.0  # Å: a residue's neighbours, and the pairs whose distances are judged
NEIGHBOURS = 24  # residues of a local superposition
LEAST_CHANCE = 1e-3
PULLS = (0.7, 8.0), (2.0, 1.5)  # the Å by which a distance may be wrong, and each CA's stiffness per Å²
ENERGY_SCALES = 0.6, 8.0  # for each residue, beyond which an excess over our own models says no more
CHAIN_STIFFNESS = 8.0  # per Å², between residues up to two apart

_CENTRES = bin_shapes(DISTANCE_EDGES)[0].astype(np.float32)
_BACKGROUND = _CENTRES**1.5  # how any pair's chances grow with distance; a model has allowed for that


class Placed(NamedTuple):
    """A model with a whole backbone, which may lack some residues of the sequence."""

    structure: Structure
    positions: NDArray[np.intp]  # (L,) rising indices into the sequence


class Readings(NamedTuple):
    features: Array  # (L, F)
    shifts: Array  # (L, K, 3) Å by which each kind of evidence would move each CA
    energies: Array  # (2,) as `physical_energies` gives them


def physical_energies(structure: Structure) -> Array:
    """The all-atom and DOPE energies for each residue, with our own side chains whatever the model has."""
    bare = structure.coordinates.copy()
    bare[:, CB:] = np.nan
    refined = refine_briefly(replace(structure, coordinates=bare), np.random.default_rng(0))
    return np.array([refined.energy, dope_energy(refined.structure)]) / len(structure)


def lengths(vectors: Array) -> Array:
    """Of (..., 3) vectors in Å, on the scale that the networks read."""
    return np.log(np.linalg.norm(vectors, axis=-1) + 0.3)


def central_shift(moved: Array, ca: Floats) -> tuple[Array, Array]:
    """From (K, L, 3) other places of the CA atoms: the way to their geometric median, and their scatter."""
    centre = moved.mean(axis=0)
    for _ in range(3):
        weights = 1 / np.hypot(np.linalg.norm(moved - centre, axis=-1, keepdims=True), 0.7)
        centre = (weights * moved).sum(axis=0) / weights.sum(axis=0)
    return centre - ca, lengths(moved - centre).mean(axis=0)


def laid_locally(traces: Array, ca: Floats) -> Array:
    """Where each CA of (K, L, 3) traces falls when its neighbours in the model are superposed."""
    distances, members = KDTree(ca).query(ca, min(NEIGHBOURS, len(ca)))
    weights, mobile = np.exp(-0.5 * (distances / NEARBY) ** 2), traces[:, members]
    misfits = ((carried(mobile, mobile, ca[members], weights) - ca[members]) ** 2).sum(axis=-1)
    return carried(traces[:, :, None], mobile, ca[members], weights / (1 + misfits / 4) ** 2)[:, :, 0]


def in_context(features: Array, ca: Floats) -> Array:
    """Beside each residue's (L, F) features, their means in space, along the chain and over the whole."""
    nearby = csr_array(cdist(ca, ca) < NEARBY, dtype=np.float64)
    around = nearby @ features / nearby.sum(axis=1)[:, None]
    whole = np.broadcast_to(features.mean(axis=0), features.shape)
    return np.hstack([features, around, gaussian_filter1d(features, 2, axis=0), whole], dtype=np.float32)


def _by_residue(pairs: Array, values: Array, weights: Array, length: int) -> Array:
    """The weighted mean over each residue's pairs; zero where there are none."""
    total, count = (np.bincount(pairs.ravel(), (weights * x).repeat(2), length) for x in (values, 1))
    return total / (count + 1)


def _surprise(chances: Floats, bins: Array) -> tuple[Array, Array]:
    """How much less likely the bins are than is usual for their distributions, and those entropies."""
    entropy = entr(chances).sum(axis=-1)
    return -np.log(np.take_along_axis(chances, bins[..., None], -1)[..., 0] + LEAST_CHANCE) - entropy, entropy


def _pull(points: list[Array], chances: list[Floats], pairs: Array, doubt: float, stiffness: float) -> Array:
    """One Newton step towards the predicted distances, each blurred by the model's own doubt."""
    length, rows, forces, curvatures = len(points[0]), [], [], []
    for atoms, chance in zip(points, chances, strict=True):
        offsets = atoms[pairs[:, 1]] - atoms[pairs[:, 0]]
        distances = np.linalg.norm(offsets, axis=1, keepdims=True).clip(0.1)
        changes = (_CENTRES - distances) / np.float32(doubt)
        posterior = (
            (chance + np.float32(LEAST_CHANCE)) / _BACKGROUND * np.exp(-0.5 * np.minimum(changes**2, 50))
        )
        total, mean, square = (np.einsum("pb,pb->p", posterior, changes**power) for power in range(3))
        mean, variance = mean / total, square / total - (mean / total) ** 2
        along_chain = pairs[:, 1] - pairs[:, 0] <= 2
        forces.append(mean / doubt * ~along_chain)
        curvatures.append(np.where(along_chain, CHAIN_STIFFNESS, (1 - variance).clip(0.1) / doubt**2))
        rows.append(np.hstack([-offsets, offsets]) / distances)
    columns = np.tile((3 * pairs[:, :, None] + np.arange(3)).ravel(), len(points))
    stretch = csr_array(
        (np.ravel(rows), columns, np.arange(0, len(columns) + 1, 6)), (len(columns) // 6, 3 * length), float
    )
    back, curvature = stretch.T, np.concatenate(curvatures)
    hessian = LinearOperator((3 * length,) * 2, lambda x: back @ (curvature * (stretch @ x)) + stiffness * x)
    return cg(hessian, back @ np.concatenate(forces), rtol=1e-2, maxiter=40)[0].reshape(-1, 3)


@dataclass(frozen=True, eq=False)
class Expectation:
    """All that is known of a sequence without any model of the user's."""

    geometry: PairGeometry
    local: LocalStructure
    witnesses: list[Structure]  # our own predictions, from nothing

    @cached_property
    def _energies(self) -> Array:
        return np.min([physical_energies(witness) for witness in self.witnesses[:2]], axis=0)

    @cached_property
    def _closeness(self) -> Floats:
        return self.geometry.within(ORIENTED_WITHIN)

    def _pair_readings(self, model: Placed) -> tuple[list[Array], list[Array]]:
        geometry, structure, length = self.geometry, model.structure, len(model.structure)
        index = np.full(geometry.length, -1)
        index[model.positions] = np.arange(length)
        ends, bins, atoms = (
            index[geometry.pairs],
            measure_pairs(structure),
            [structure.ca, ideal_cb(structure)],
        )
        spans = np.where(ends.min(axis=1) < 0, np.nan, np.linalg.norm(np.subtract(*atoms[1][ends.T]), axis=1))
        rows = np.flatnonzero((spans < REACH) | (np.isfinite(spans) & (self._closeness > 0.5)))
        pairs, chances, columns = ends[rows], [geometry.ca[rows], geometry.cb[rows]], []
        apart = np.diff(geometry.pairs[rows])[:, 0]
        measures = np.mean(list(map(_surprise, chances, (bins.ca[*pairs.T], bins.cb[*pairs.T]))), axis=0)
        for band in ((apart > 2) & (apart < LONG_RANGE), apart >= LONG_RANGE):
            columns += [_by_residue(pairs, values, band, length) for values in measures]
        # A model can escape a doubtful prediction cheaply, but not a sure one.
        sure = (apart > 4) * np.exp(-2 * measures[1]) * 20
        columns.append(_by_residue(pairs, measures[0], sure, length))
        columns.append(np.log1p(np.bincount(pairs.ravel(), sure.repeat(2), length)))
        turned = np.flatnonzero(spans[geometry.close] < ORIENTED_WITHIN)
        close, weights = ends[geometry.close[turned]], self._closeness[geometry.close[turned]]
        both = close, close[:, ::-1]
        angles = [
            _surprise(getattr(geometry, x)[turned], getattr(bins, x)[both]) for x in ("bearing", "tilt")
        ]
        bond = _surprise(geometry.bond[turned], bins.bond[both])
        for values in (*np.mean(angles, axis=0), bond[0]):
            columns.append(_by_residue(close, values.mean(axis=1), weights, length))
        return columns, [_pull(atoms, chances, pairs, *pull) for pull in PULLS]

    def _local_readings(self, model: Placed) -> list[Array]:
        structure, local = model.structure, self.local
        angles = backbone_torsions(structure)[:, :2]
        phi, psi = ((np.nan_to_num(angles) + np.pi) * TORSION_BINS / (2 * np.pi)).astype(int).T % TORSION_BINS
        chances = local.torsions[model.positions].reshape(len(structure), -1)
        surprise, entropy = _surprise(chances, phi * TORSION_BINS + psi)
        states, index = three_states(assign_dssp(structure)), np.arange(len(structure))
        ends = np.flatnonzero(np.isnan(angles).any(axis=1))
        return [
            np.where(np.isnan(angles).any(axis=1), 0, surprise),
            entropy,
            local.secondary[model.positions, states],
            states == 0,
            states == 1,
            np.exp(-abs(index[:, None] - ends).min(axis=1) / 3),
            np.log(KDTree(structure.ca).query_ball_point(structure.ca, NEARBY, return_length=True)),
        ]

    def read(self, model: Placed) -> Readings:
        ca = model.structure.ca
        columns, pulls = self._pair_readings(model)
        traces = np.stack([witness.ca[model.positions] for witness in self.witnesses])
        laid = laid_on(traces, ca), laid_locally(traces, ca)
        ways, scatters = zip(*(central_shift(moved, ca) for moved in laid), strict=True)
        nearest = [lengths(moved - ca).min(axis=0) for moved in laid]
        shifts = np.stack([*pulls, *ways], axis=1)
        columns += [*self._local_readings(model), *lengths(shifts).T, *scatters, *nearest]
        energies = physical_energies(model.structure)
        excess = np.tanh((energies - self._energies) / ENERGY_SCALES)
        return Readings(np.column_stack([*columns, np.tile(excess, (len(ca), 1))]), shifts, energies)
