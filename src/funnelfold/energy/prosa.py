"""A residue-level potential of mean force in the manner of ProSA (Sippl 1993), fitted by `training.prosa`.

It has a term for each pair of CB atoms and one for each residue's burial. Both say how much better an
arrangement suits these amino acids than it suits any.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.kernels import kernel
from funnelfold.protein.geometry import CB_ANGLE, CB_BOND, CB_TORSION, place_atom
from funnelfold.protein.residues import CA, GLYCINE, C, N
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array, load, store

TABLES = Path(__file__).with_name("prosa.npz")
CUTOFF = 15  # Å, in bins of 1 Å
SEPARATIONS = 1, 2, 3, 4, 5, 6, 9  # where each class of sequence separation starts
BURIAL_RADIUS = 10.0  # Å
BURIAL_BINS = 36  # of the number of neighbours
THREADINGS = 300  # that a z-score compares with
FOLD_SPACING = 500.0  # Å between the folds of the polyprotein

Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Fold:
    """What the potential needs of a backbone, whatever sequence is put on it."""

    ca: Floats  # (L, 3)
    cb: Floats  # (L, 3) ideal, glycine's too; CA where N or C is absent
    positions: Indices  # (L,) along the chain, jumping at breaks

    @classmethod
    def of(cls, structure: Structure) -> Fold:
        cb = np.empty_like(structure.ca)
        _place_cb(np.ascontiguousarray(structure.coordinates), cb)
        steps = np.where(np.roll(structure.bonded_to_next, 1), 1, SEPARATIONS[-1])
        return cls(structure.ca, np.where(np.isnan(cb), structure.ca, cb), np.cumsum(steps))

    def observe(
        self, types: NDArray[np.uint8], start: int = 0
    ) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
        """Indices into the pair table and into the burial table, for a sequence laid on from `start`."""
        span = slice(start, start + len(types))
        points = np.where((types == GLYCINE)[:, None], self.ca[span], self.cb[span])
        distances = np.sqrt(sum(np.square(axis[:, None] - axis) for axis in points.T))
        i, j = np.nonzero(np.triu(distances < CUTOFF, 1))
        separation = (
            np.searchsorted(SEPARATIONS, self.positions[span][j] - self.positions[span][i], "right") - 1
        )
        neighbours = (distances < BURIAL_RADIUS).sum(axis=1) - 1  # -1 for a residue without atoms
        return (
            (types[i], types[j], separation, distances[i, j].astype(int)),
            (types[neighbours >= 0], np.minimum(neighbours[neighbours >= 0], BURIAL_BINS - 1)),
        )

    def energy(self, types: NDArray[np.uint8], start: int = 0) -> float:
        cells = self.observe(types, start)
        return float(sum(table[at].sum() for table, at in zip(_tables(), cells, strict=True)))


@kernel
def _place_cb(atoms: Array, out: Array) -> None:
    for i in range(len(atoms)):
        c, n, ca = load(atoms[i, C]), load(atoms[i, N]), load(atoms[i, CA])
        store(out[i], place_atom(c, n, ca, CB_BOND, CB_ANGLE, CB_TORSION))


@cache
def _tables() -> tuple[Array, Array]:
    with np.load(TABLES) as archive:
        return archive["pairs"].astype(float), archive["burial"].astype(float)


def prosa_energy(structure: Structure) -> float:
    """Lower is better. It needs only the backbone, and X adds nothing."""
    return Fold.of(structure).energy(structure.types)


def prosa_z_score(structure: Structure, folds: Iterable[Structure]) -> float:
    """The energy, in standard deviations from that of the same sequence on unrelated folds.

    The folds are strung into one polyprotein, along which the sequence is moved. Lower is better.
    """
    parts = [Fold.of(fold) for fold in folds]
    spare = sum(len(part.ca) for part in parts) - len(structure)
    if spare < THREADINGS:
        raise InputError(f"A z-score needs folds of {len(structure) + THREADINGS:,} residues or more in all.")
    shifts = [FOLD_SPACING * k - np.nanmean(part.ca, axis=0, dtype=float) for k, part in enumerate(parts)]
    polyprotein = Fold(
        np.concatenate([part.ca + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([part.cb + shift for part, shift in zip(parts, shifts, strict=True)]),
        np.concatenate([part.positions for part in parts]),  # pairs across folds are beyond the cutoff
    )
    energies = [
        polyprotein.energy(structure.types, at) for at in np.linspace(0, spare, THREADINGS, dtype=int)
    ]
    return float((prosa_energy(structure) - np.mean(energies)) / (np.std(energies) or np.inf))
