"""Laying peptide groups along a CA trace.

Each step of the trace is offered the peptide of every guide, and of some common shapes. One path through the
offers is chosen for the whole chain, by how they fit and by the torsions that they give the residue between.
"""

import itertools
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from funnelfold.energy.all_atom.torsion_tables import BINS, ramachandran_maps, torsion_tables
from funnelfold.protein.geometry import C_ANGLE, build_backbone, dihedrals
from funnelfold.protein.residues import CA, PROLINE, C, N, O
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import carried

# Phi and psi in degrees. Each pair of them makes a common shape.
BASINS = (
    *((-63, -42), (-65, -22), (-92, -2), (-110, -45), (-130, 70), (-85, 75), (-62, 140), (-85, 165)),
    *((-90, 125), (-122, 132), (-150, 160), (55, 42), (85, 0), (60, -130), (90, 170)),
)
OFFERS = 12  # for each peptide, that of the structure itself among them
FIT_WEIGHTS = np.array([1.0, 4.0, 4.0, 1.0])  # of the four CA atoms around a peptide
# Costs, in kT.
MISFIT = 2.5  # for each Å² of the four
SHAPE_COST, CIS_COST = 1.0, 5.0  # of a common shape, and of a cis peptide that is not before Pro
ANGLE_SPREAD = np.radians(10)  # at CA, where two offers meet

# An offer is seven points: four CA atoms, then the C, O and N between the middle two.
_C, _O, _N = 4, 5, 6


def _ca_windows(ca: Array, bonded: NDArray[np.bool_]) -> Array:
    """(..., L + 1, 4, 3) around the peptide before each residue and after the last; NaN across a break."""
    padded = np.pad(ca, [(0, 0)] * (ca.ndim - 2) + [(2, 2), (0, 0)], constant_values=np.nan)
    windows = sliding_window_view(padded, 4, axis=-2).swapaxes(-1, -2).copy()
    links = np.pad(bonded, (2, 1))
    windows[..., ~links[:-2], 0, :] = windows[..., ~links[2:], 3, :] = np.nan
    return windows


def _own_offers(atoms: Array, bonded: NDArray[np.bool_]) -> Array:
    """(..., L - 1, 7, 3) from (..., L, slots, 3) backbones."""
    peptides = np.stack([atoms[..., :-1, C, :], atoms[..., :-1, O, :], atoms[..., 1:, N, :]], axis=-2)
    return np.concatenate([_ca_windows(atoms[..., CA, :], bonded)[..., 1:-1, :, :], peptides], axis=-2)


@cache
def _common_shapes() -> Array:
    shapes = []
    for first, second in itertools.product(BASINS, repeat=2):
        for omega in (180, 0) if second[0] < 0 and first[1] > 100 else (180,):
            torsions = np.radians([(0, 0, 180), (*first, omega), (*second, 180), (0, 0, 180)])
            shapes.append(build_backbone("GGGG", torsions).coordinates)
    return _own_offers(np.stack(shapes), np.array([True, True, True, False]))[:, 1]


def _outline(windows: Array) -> Array:
    """Four distances and a signed height, in Å, which tell cheaply how alike two windows are."""
    a, b, c, d = (windows[..., k, :] for k in range(4))
    spans = [np.linalg.norm(span, axis=-1) for span in (c - a, d - b, d - a, 2 * (c - b))]
    return np.stack([*spans, (np.cross(b - a, c - b) * (d - c)).sum(axis=-1) / 15], axis=-1)


def _offers(
    structure: Structure, trace: Array, bonded: Array, guides: Sequence[Floats]
) -> tuple[Array, Array]:
    """(L - 1, OFFERS, 7, 3) laid on the trace, the structure's own first, and their costs."""
    windows, shapes = _ca_windows(trace, bonded)[1:-1, None], _common_shapes()
    own = _own_offers(np.stack([structure.coordinates, *guides]), bonded).swapaxes(0, 1)
    outlines = np.concatenate(
        [_outline(own), np.broadcast_to(_outline(shapes), (len(own), len(shapes), 5))], 1
    )
    extra = np.append(np.zeros(own.shape[1]), np.full(len(shapes), SHAPE_COST))
    unlike = np.nansum((outlines - _outline(windows)) ** 2, axis=-1) + extra
    unlike[:, 0] = -1
    chosen = np.argsort(unlike, axis=1, kind="stable")[:, :OFFERS]
    offers = np.where(
        (chosen < own.shape[1])[..., None, None],
        own[np.arange(len(own))[:, None], chosen.clip(max=own.shape[1] - 1)],
        shapes[(chosen - own.shape[1]).clip(0)],
    )
    offers = carried(offers, offers[:, :, :4], windows, FIT_WEIGHTS)
    costs = extra[chosen] + MISFIT * np.nansum((offers[:, :, :4] - windows) ** 2, axis=(2, 3))
    cis = abs(dihedrals(*(offers[:, :, k] for k in (1, _C, _N, 2)))) < np.pi / 2
    costs += CIS_COST * cis * (structure.types[1:, None] != PROLINE)
    costs[np.isnan(offers[:, :, _C:]).any(axis=(2, 3))] = np.inf
    return offers, costs


def _junctions(offers: Array, types: NDArray[np.uint8], bonded: NDArray[np.bool_]) -> Array:
    """(L - 2, OFFERS, OFFERS): the cost to each inner residue of each pair of peptides around it."""
    before = (offers[:-1] - offers[:-1, :, 2, None])[:, :, None]
    after = (offers[1:] - offers[1:, :, 1, None])[:, None]
    path = before[..., _C, :], before[..., _N, :], np.zeros(3), after[..., _C, :], after[..., _N, :]
    phi, psi = (
        np.rint((np.nan_to_num(dihedrals(*path[k : k + 4])) + np.pi) * BINS / (2 * np.pi)).astype(int) % BINS
        for k in range(2)
    )
    maps = torsion_tables().ramachandran[ramachandran_maps(types, bonded, np.full(len(types), np.pi))[1:-1]]
    angles = np.arctan2(np.linalg.norm(np.cross(path[1], path[3]), axis=-1), (path[1] * path[3]).sum(axis=-1))
    costs = maps[np.arange(len(maps))[:, None, None], phi, psi] + ((angles - C_ANGLE) / ANGLE_SPREAD) ** 2 / 2
    return np.nan_to_num(costs) * (bonded[:-2] & bonded[1:-1])[:, None, None]


def _cheapest_path(costs: Array, junctions: Array) -> list[int]:
    total, earlier = costs[0], []
    for own, junction in zip(costs[1:], junctions, strict=True):
        through = total[:, None] + junction
        earlier.append(through.argmin(axis=0))
        total = through.min(axis=0) + own
    path = [int(total.argmin())]
    for choices in reversed(earlier):
        path.append(int(choices[path[-1]]))
    return path[::-1]


def lay_peptides(
    structure: Structure, trace: Array, bonded: NDArray[np.bool_], guides: Sequence[Floats], loyalty: Array
) -> Array:
    """(L, 4, 3) N, CA, C and O along the (L, 3) trace, with NaN for the atoms that face a break or an end.

    `guides` are (L, 14, 3) other models. `loyalty` (L,) is in kT, for the structure's own peptides.
    """
    offers, costs = _offers(structure, trace, bonded, guides)
    costs[:, 0] -= np.minimum(loyalty[:-1], loyalty[1:])
    path = _cheapest_path(costs, _junctions(offers, structure.types, bonded))
    chosen = np.where(bonded[:-1, None, None], offers[np.arange(len(path)), path], np.nan)
    atoms = np.full((len(trace), 4, 3), np.nan)
    atoms[:, CA], atoms[:-1, C], atoms[:-1, O], atoms[1:, N] = (
        trace,
        chosen[:, _C],
        chosen[:, _O],
        chosen[:, _N],
    )
    return atoms
