"""What a user knows about distances in a protein, before it is turned into energies."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.structure import Floats, Structure

TOLERANCE = 0.5  # Å beyond a bound that still satisfies it: the violation from which NMR reports count


class Kind(IntEnum):
    CONTACT, DISTANCE, CROSSLINK, DISULFIDE, NOE = range(5)


@dataclass(frozen=True, eq=False)
class Bounds:
    """R pairs of atoms, each expected between two distances. Any of them may be false."""

    residues: NDArray[np.int32]  # (R, 2) indices, the lower first
    atoms: NDArray[np.int32]  # (R, 2) heavy-atom slots
    lower: Floats  # (R,) Å; 0 for no bound
    upper: Floats  # (R,) Å; infinite for no bound, which only a Kind.DISTANCE can have
    confidence: Floats  # (R,) from 0 to 1
    kinds: NDArray[np.uint8]  # (R,) values of Kind
    lines: NDArray[np.int32]  # (R,) where each stands in its file, from 1

    def __len__(self) -> int:
        return len(self.lines)

    def __getitem__(self, kept: NDArray[Any] | slice) -> Bounds:
        return Bounds(**{name: values[kept] for name, values in vars(self).items()})

    def measure(self, structure: Structure) -> tuple[Floats, NDArray[np.bool_]]:
        """(R,) distances, NaN where an atom is absent, and whether each is within TOLERANCE of its bounds."""
        points = structure.coordinates[self.residues, self.atoms]
        distances = np.linalg.norm(points[:, 0] - points[:, 1], axis=1)
        return distances, (distances >= self.lower - TOLERANCE) & (distances <= self.upper + TOLERANCE)
