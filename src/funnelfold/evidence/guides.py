"""From predicted distributions to restraints, each as strong as its distribution is sharp."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import rel_entr

from funnelfold.protein.domains import Domains
from funnelfold.protein.pair_geometry import (
    ANGLE_BIN,
    BOND_EDGES,
    DISTANCE_EDGES,
    ORIENTED_WITHIN,
    PairGeometry,
    bin_shapes,
)
from funnelfold.protein.residues import CA, CB, N, O
from funnelfold.protein.restraints import HARMONICS, KNOT_DISTANCES, Orientations, Restraints
from funnelfold.protein.structure import Floats


@dataclass(frozen=True)
class Settings:
    """Chosen on the tuning sets."""

    outline_pairs: float = 20  # for each residue, the most informative first
    cb_pairs: float = 18
    ca_pairs: float = 45
    outline_blur: float = 1.5  # Å
    well_blur: float = 0.5  # Å
    well_depth: float = 9.0  # kT for a density of one per Å
    outline_share: float = 0.4  # of the outline that the final curves keep
    least_density: float = 1e-4  # per Å; it bounds what a wrong prediction can cost
    least_bond: float = 0.3  # probability of N and O within 5 Å
    bond_weight: float = 4.0
    least_closeness: float = 0.7
    least_separation: int = 4  # closer residues are turned by their torsions
    least_angle: float = 0.01  # probability of any bin


SETTINGS = Settings()
DISTANT = 12  # residues apart; such pairs show what the network expects when it knows nothing


@dataclass(frozen=True, eq=False)
class Guides:
    outline: Restraints  # broad funnels on the log scale, which find the topology
    distances: Restraints  # bounded wells, which place the atoms
    orientations: Orientations


def _densities(probabilities: Floats, edges: NDArray[np.floating], blur: float) -> Floats:
    """(R, knots) per Å. The last bin has no far side, so the density stays level beyond it."""
    centres, widths = bin_shapes(edges)
    spreads = np.hypot(blur, widths / 2)[:, None]
    offsets = np.minimum(KNOT_DISTANCES, centres[-1]) - centres[:, None]
    shapes = np.exp(-0.5 * (offsets / spreads) ** 2) / (spreads * np.sqrt(2 * np.pi))
    return np.einsum("rb,bk->rk", probabilities, shapes.astype(np.float32))


def _most_informative(geometry: PairGeometry) -> NDArray[np.intp]:
    """Rows of `pairs`, by their divergence from the mean distribution of distant pairs."""
    separations = geometry.pairs[:, 1] - geometry.pairs[:, 0]
    distant = separations >= min(DISTANT, geometry.length - 1)
    usual = (geometry.cb.sum(axis=0, where=distant[:, None]) + 1) / (distant.sum() + 1)
    order = np.argsort(-rel_entr(geometry.cb, usual.astype(np.float32)).sum(axis=1), kind="stable")
    return order[separations[order] > 1]


def _between(pairs: NDArray[np.int32], atoms: tuple[int, int], curves: NDArray[np.floating]) -> Restraints:
    levelled = (curves - curves[:, -1:]).astype(np.float32)
    return Restraints(
        np.ascontiguousarray(pairs), np.tile(np.array(atoms, np.int32), (len(pairs), 1)), levelled
    )


def _bonds(geometry: PairGeometry, closeness: Floats, settings: Settings) -> Restraints:
    pairs = geometry.pairs[geometry.close]
    directed = np.stack([pairs, pairs[:, ::-1]], axis=1)
    chances = geometry.bond * closeness[:, None, None]
    likely = chances[..., : BOND_EDGES.searchsorted(5) + 1].sum(axis=2) > settings.least_bond
    likely &= pairs[:, 1:] - pairs[:, :1] > 1
    chances = chances[likely]
    chances[:, -1] += 1 - chances.sum(axis=1)
    curves = -np.log(_densities(chances, BOND_EDGES, 0.15).clip(0) + 0.01)
    return _between(directed[likely], (N, O), settings.bond_weight * curves)


def _orientations(geometry: PairGeometry, closeness: Floats, settings: Settings) -> Orientations:
    pairs = geometry.pairs[geometry.close]
    kept = (closeness > settings.least_closeness) & (pairs[:, 1] - pairs[:, 0] >= settings.least_separation)

    def series(probabilities: Floats, start: float) -> NDArray[np.complexfloating]:
        bins = probabilities.shape[-1]
        angles = np.outer(start + (np.arange(bins) + 0.5) * ANGLE_BIN, np.arange(1, HARMONICS + 1))
        energies = -np.log(probabilities[kept] + settings.least_angle)
        return np.einsum("...b,bk->...k", energies, np.exp(-1j * angles) * 2 / bins)

    twist, bearing, tilt = (
        series(geometry.twist, -np.pi),
        series(geometry.bearing, -np.pi),
        series(geometry.tilt, 0),
    )
    parts = twist, bearing[:, 0], bearing[:, 1], tilt[:, 0].real + 1j * tilt[:, 1].real
    weighted = np.stack(parts, axis=1) * closeness[kept, None, None] ** 2
    return Orientations(pairs[kept], weighted.astype(np.complex64, order="C"))


def _first_rows(
    order: NDArray[np.intp], pairs: NDArray[np.int32], per_residue: float, domains: Domains
) -> NDArray[np.intp]:
    """Each domain has its own share, so that a well predicted one does not starve another."""
    ends, count = domains.labels[pairs[order]], round(per_residue * len(domains.labels))
    rows = [order[:count][ends[:count, 0] != ends[:count, 1]]]
    for domain, size in enumerate(np.bincount(domains.labels)):
        rows.append(order[(ends == domain).all(axis=1)][: round(per_residue * size)])
    return np.sort(np.concatenate(rows))


def make_guides(
    geometry: PairGeometry, settings: Settings = SETTINGS, domains: Domains | None = None
) -> Guides:
    order, closeness = _most_informative(geometry), geometry.within(ORIENTED_WITHIN)[geometry.close]

    def restraints(atom: int, per_residue: float, depth: float, share: float) -> Restraints:
        rows = _first_rows(order, geometry.pairs, per_residue, domains or Domains.single(geometry.length))
        chances = (geometry.cb if atom == CB else geometry.ca)[rows]
        broad = -np.log(_densities(chances, DISTANCE_EDGES, settings.outline_blur) + settings.least_density)
        wells = _densities(chances, DISTANCE_EDGES, settings.well_blur)
        return _between(geometry.pairs[rows], (atom, atom), share * broad - depth * wells)

    return Guides(
        restraints(CB, settings.outline_pairs, depth=0, share=1),
        restraints(CB, settings.cb_pairs, settings.well_depth, settings.outline_share)
        + restraints(CA, settings.ca_pairs, settings.well_depth, settings.outline_share)
        + _bonds(geometry, closeness, settings),
        _orientations(geometry, closeness, settings),
    )
