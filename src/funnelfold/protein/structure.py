"""The central types for one chain: its sequence record and its structure.

Lengths are in angstroms and angles in radians throughout. L is the number of residues. Code computes on
indices 0..L-1; the author's labels travel beside them to every output and message.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.residues import CA, CB, GLYCINE, C, N, residue_types

Floats = NDArray[np.float32]

LONGEST_PEPTIDE_BOND = 2.0  # Å from C to the next N
LONGEST_CA_STEP = 4.3  # Å, the test for a break where C or N is absent


@dataclass(frozen=True)
class SequenceRecord:
    """A cleaned sequence: the 20 amino acids and X, in upper case."""

    name: str  # safe as a file name, and unique among the records read with it
    sequence: str
    header: str = ""
    notes: tuple[str, ...] = ()  # what cleaning changed


@dataclass(frozen=True, eq=False)
class ResidueLabels:
    """What the author calls each residue."""

    chain: str
    numbers: NDArray[np.int32]  # (L,)
    insertion_codes: str  # L characters, a space for none

    @classmethod
    def consecutive(cls, length: int, first: int = 1) -> ResidueLabels:
        return cls("A", np.arange(first, first + length, dtype=np.int32), " " * length)

    def __getitem__(self, index: int | np.integer) -> str:
        """A residue as users write it, such as `A:52B`."""
        return f"{self.chain}:{self.numbers[index]}{self.insertion_codes[index]}".strip(": ")


@dataclass(frozen=True, eq=False)
class Structure:
    """The heavy atoms of one chain."""

    sequence: str
    coordinates: Floats  # (L, 14, 3) in the slots of `residues.ATOM_NAMES`; NaN where an atom is absent
    labels: ResidueLabels
    b_factors: Floats | None = None  # (L, 14); pLDDT in a predicted model

    @classmethod
    def numbered(cls, sequence: str, coordinates: NDArray[np.floating], first: int = 1) -> Structure:
        """Chain A, numbered from `first`."""
        labels = ResidueLabels.consecutive(len(sequence), first)
        return cls(sequence, np.ascontiguousarray(coordinates, np.float32), labels)

    def __len__(self) -> int:
        return len(self.sequence)

    @cached_property
    def types(self) -> NDArray[np.uint8]:
        return residue_types(self.sequence)

    @property
    def ca(self) -> Floats:
        """(L, 3)"""
        return np.ascontiguousarray(self.coordinates[:, CA])

    @property
    def cb(self) -> Floats:
        """(L, 3): the atom that defines contacts, CB or glycine's CA."""
        return np.where((self.types == GLYCINE)[:, None], self.coordinates[:, CA], self.coordinates[:, CB])

    @cached_property
    def bonded_to_next(self) -> NDArray[np.bool_]:
        """(L,): False at a chain break and at the last residue. Judged by distance, never by labels."""
        this, following = self.coordinates[:-1], self.coordinates[1:]
        bond = np.linalg.norm(following[:, N] - this[:, C], axis=1)
        step = np.linalg.norm(following[:, CA] - this[:, CA], axis=1)
        return np.append(np.where(np.isnan(bond), step < LONGEST_CA_STEP, bond < LONGEST_PEPTIDE_BOND), False)
