"""A sound backbone along any CA trace. This closes loops, mends bonds and regularises an average."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from funnelfold.energy.all_atom.molecule import OMEGA, OMEGA_STIFFNESS, TERMS, TORSION, records
from funnelfold.energy.all_atom.pairs import pull
from funnelfold.energy.all_atom.torsions import add_periodic_terms
from funnelfold.kernels import kernel
from funnelfold.protein.geometry import build_backbone, dihedrals
from funnelfold.protein.residues import CA, C, N, O
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array, dot, load, scale, subtract
from funnelfold.protein.weighted_fits import carried
from funnelfold.search import lbfgs
from funnelfold.search.peptides import lay_peptides
from funnelfold.search.relax import TETHER, add_tethers

MAIN = 4  # atoms of a residue's main chain; slots from here on are those of the next residue
BONDS = (N, CA), (CA, C), (C, O), (C, MAIN + N)
ANGLES = (N, C), (CA, O), (CA, MAIN + N), (O, MAIN + N), (C, MAIN + CA)  # as the distances across them
# Stiffness in kcal/mol/Å², and the Å by which a structure's own length may differ from the ideal and be kept.
BOND_TERMS, ANGLE_TERMS = (400.0, 0.05), (150.0, 0.11)
HOLDS = 0.5, 4.0, 0.5, 0.5  # kcal/mol/Å that keep N, CA, C and O where they were laid
EVALUATIONS, LARGEST_STEP, TOLERANCE = 300, 0.5, 1e-3

SPRING = np.dtype([("a", np.int32), ("b", np.int32), ("length", np.float32), ("stiffness", np.float32)])
_IDEAL = build_backbone("GG", np.radians([[-100, 140, 180]] * 2)).coordinates[:, :MAIN]


@kernel
def _minimise(springs: Array, torsions: Array, tethers: Array, x: Array, state: lbfgs.State) -> None:
    gradient, parts = np.empty_like(x), np.empty(len(TERMS))
    xyz, by_atom = x.reshape(-1, 3), gradient.reshape(-1, 3)
    lbfgs.reset(state)
    for _ in range(EVALUATIONS):
        gradient.fill(0)
        parts.fill(0)
        add_periodic_terms(torsions, xyz, by_atom, parts)
        energy = parts[OMEGA] + add_tethers(tethers, xyz, 1.0, by_atom)
        for spring in springs:
            offset = subtract(load(xyz[spring.b]), load(xyz[spring.a]))
            distance = math.sqrt(dot(offset, offset) + 1e-6)
            slope = spring.stiffness * (distance - spring.length)
            energy += 0.5 * slope * (distance - spring.length)
            pull(by_atom, spring.a, spring.b, scale(offset, slope / distance))
        if not lbfgs.advance(state, x, energy, gradient, LARGEST_STEP, TOLERANCE):
            break
    lbfgs.finish(state, x)


def _springs(own: Floats, bonded: NDArray[np.bool_]) -> Array:
    springs, own, ideal = [], own[:, :MAIN].reshape(-1, 3), _IDEAL.reshape(-1, 3)
    for pairs, (stiffness, tolerance) in ((BONDS, BOND_TERMS), (ANGLES, ANGLE_TERMS)):
        for a, b in pairs:
            first, usual = MAIN * np.flatnonzero(bonded | (b < MAIN)), np.linalg.norm(ideal[a] - ideal[b])
            lengths = np.linalg.norm(own[first + a] - own[first + b], axis=1)
            lengths = np.where(abs(lengths - usual) < tolerance, lengths, usual)
            springs.append(records(SPRING, first + a, first + b, lengths, stiffness))
    return np.concatenate(springs)


def _planes(xyz: Array, bonded: NDArray[np.bool_]) -> Array:
    """Each peptide stays cis or trans as it was laid, and each carbonyl carbon flat."""
    first = MAIN * np.flatnonzero(bonded)
    peptides, carbonyls = (
        first + np.c_[[CA, *path]] for path in ((C, MAIN + N, MAIN + CA), (C, MAIN + N, O))
    )
    signs = np.copysign(1, np.cos(dihedrals(*xyz[peptides])))
    return np.append(
        records(TORSION, *peptides, OMEGA, 1, signs, OMEGA_STIFFNESS / 4),
        records(TORSION, *carbonyls, OMEGA, 1, -1, OMEGA_STIFFNESS),
    )


def _fill_ends(atoms: Array, own: Floats) -> None:
    """Place the atoms that face a break as the residue's own lie, or else as an ideal residue's do."""
    ends = np.flatnonzero(np.isnan(atoms).any(axis=(1, 2)))
    sound = abs(np.linalg.norm(own[ends, :MAIN, None] - own[ends, None, :MAIN], axis=-1) - _IDEAL_SPANS) < 0.8
    shapes = np.where(sound.all(axis=(1, 2))[:, None, None], own[ends, :MAIN], _IDEAL[0])
    # The fit leaves a turn about one bond open, which a slight pull to the old place settles.
    before = np.where(np.isnan(own[ends, :MAIN]), shapes, own[ends, :MAIN])
    before += (atoms[ends, CA] - before[:, CA])[:, None]
    absent = np.isnan(atoms[ends])
    placed = carried(shapes, shapes, np.where(absent, before, atoms[ends]), np.where(absent[..., 0], 0.02, 1))
    atoms[ends] = np.where(absent, placed, atoms[ends])


_IDEAL_SPANS = np.linalg.norm(_IDEAL[0, :, None] - _IDEAL[0], axis=-1)


def fit_backbone(
    structure: Structure,
    trace: Array,
    guides: Sequence[Floats] = (),
    loyalty: Array | float = 1.0,
    bonded: NDArray[np.bool_] | None = None,
) -> Structure:
    """The structure with its CA atoms near the (L, 3) trace. Side chains ride on their residues.

    It needs only CA atoms, and keeps its own bond lengths and angles where they are usual. `bonded` says
    which residues are to be joined to the next, by default those that are. For the rest see `lay_peptides`.
    """
    own, bonded = structure.coordinates, structure.bonded_to_next if bonded is None else bonded
    atoms = lay_peptides(structure, trace, bonded, guides, np.broadcast_to(loyalty, len(trace)))
    _fill_ends(atoms, own)
    centre = trace.mean(axis=0)
    xyz = (atoms - centre).reshape(-1, 3).astype(np.float32)
    tethers = records(TETHER, np.arange(len(xyz)), *xyz.T, np.resize(HOLDS, len(xyz)))
    _minimise(_springs(own, bonded), _planes(xyz, bonded), tethers, xyz.reshape(-1), lbfgs.allocate(xyz.size))
    main = xyz.reshape(-1, MAIN, 3) + centre
    coordinates = carried(own, own[:, :O], main[:, :O]).astype(np.float32)
    coordinates[np.isnan(own[:, :O]).any(axis=(1, 2))] = np.nan
    coordinates[:, :MAIN] = main
    return replace(structure, coordinates=coordinates)
