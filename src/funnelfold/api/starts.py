"""Reading the model that is to be refined, and the files that the user adds to it."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.api.inputs import describe_alignment
from funnelfold.errors import InputError
from funnelfold.formats.confidence import says_plddt
from funnelfold.formats.entries import Entry
from funnelfold.formats.files import UniqueNames
from funnelfold.formats.msa import read_msa
from funnelfold.formats.restraints import read_restraints
from funnelfold.formats.structures import Model, split_models
from funnelfold.progress import Progress
from funnelfold.protein.bounds import Bounds
from funnelfold.protein.msa import LONGEST_QUERY, Msa
from funnelfold.protein.residues import CA
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.selection.quality_models import positions_in, spelled_out, traced

SUFFIXES = ".pdb", ".ent", ".cif", ".mmcif", ".ts"
WIDEST_NUMBERING = 100_000
DOUBTFUL_PLDDT, SURE_PLDDT = 65, 88


def model_name(path: Path) -> str:
    """The file's name without the endings that say only what format it is in."""
    name = Path(path.name.removesuffix(".gz"))
    return name.stem if name.suffix.lower() in SUFFIXES else name.name


def first_model(path: Path, progress: Progress) -> Model:
    """For callers that read the whole file, and so leave no ligand out."""
    readers = split_models(path)
    model = next(readers)()
    notes = [note for note in model.notes if not note.startswith("Left out")]
    for note in (*(["Only the first of its models is used."] if next(readers, None) else []), *notes):
        progress.note(f"{path}: {note}")
    return model


def _looks_like_plddt(own: Array) -> bool:
    """Confidence is high in a model worth keeping, and falls at the ends, where B-factors and errors rise."""
    return bool(np.median(own) > DOUBTFUL_PLDDT and own[[0, -1]].mean() < np.median(own))


def _spelled_by(structure: Structure, known: str) -> tuple[slice, NDArray[np.intp]] | None:
    """The stretch of a known sequence that the structure spans, and its residues' places in that stretch."""
    positions = positions_in(structure, known) if known else None
    if positions is None or positions[-1] - positions[0] >= LONGEST_QUERY:
        return None
    return slice(positions[0], positions[-1] + 1), positions - positions[0]


@dataclass(frozen=True, eq=False)
class Spelling:
    """A chain's sequence from its first residue to its last, with those of its gaps."""

    sequence: str
    positions: NDArray[np.intp]  # of the chain's own residues
    msa: Msa | None = None

    @classmethod
    def of(cls, structure: Structure, known: str, msa: Path | str | None, progress: Progress) -> Spelling:
        """The gaps are filled from the alignment's query or the `known` sequence, or else with X."""
        sequence, positions = spelled_out(structure)
        if msa is None:
            if found := _spelled_by(structure, known):
                return cls._merged(structure, known[found[0]], found[1])
            if len(sequence) > LONGEST_QUERY:
                raise InputError(
                    f"With its gaps the chain spans {len(sequence)} residues; the limit is {LONGEST_QUERY}."
                )
            return cls(sequence, positions)
        alignment = read_msa(msa)
        if found := _spelled_by(structure, alignment.sequence):
            columns, positions = found
            rows = np.ascontiguousarray(alignment.rows[:, columns])
            alignment = replace(alignment, sequence=alignment.sequence[columns], rows=rows)
        else:
            alignment = read_msa(msa, sequence)
        for line in describe_alignment(alignment):
            progress.note(line)
        spelling = cls._merged(structure, alignment.sequence, positions)
        return replace(spelling, msa=replace(alignment, sequence=spelling.sequence))

    @classmethod
    def _merged(cls, structure: Structure, sequence: str, positions: NDArray[np.intp]) -> Spelling:
        letters = np.array(list(sequence))
        letters[positions] = list(structure.sequence)
        return cls("".join(letters), positions)


@dataclass(frozen=True, eq=False)
class Start:
    name: str  # safe as a file name
    entry: Entry
    structure: Structure  # the residues of the chain that have a CA atom

    @classmethod
    def read(cls, path: Path, chain: str | None, progress: Progress) -> Start:
        chains = first_model(path, progress).named(chain)
        chosen = max(chains, key=len)
        try:
            structure = traced(chosen)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        if len(chains) > 1:
            progress.note(
                f"Of {len(chains)} chains, {chosen.labels.chain!r} is refined; --chain picks another."
            )
        if dropped := len(chosen) - len(structure):
            progress.note(f"{path}: {dropped} residues have no CA atom, and are left out.")
        return cls(UniqueNames().claim(model_name(path), "model"), Entry.read(path, chosen), structure)

    @cached_property
    def plddt(self) -> Array | None:
        """(L,) from the B column, if the file says that it holds pLDDT or if it looks so."""
        chain = self.entry.chain
        if self.entry.method or chain.b_factors is None:
            return None
        own = chain.b_factors[np.isfinite(chain.ca[:, 0]), CA].astype(float)
        own *= 100 if own.max() <= 1 else 1
        if not 0 < own.max() <= 100:
            return None
        is_plddt = _looks_like_plddt(own) or says_plddt(self.entry.path)
        return own if is_plddt else None

    def vouched(self, progress: Progress) -> Array:
        """(L,) from 0 to 1: how far the file itself shows each residue to be right."""
        if method := self.entry.method:
            progress.note(f"The file is from {method}, so the backbone is rebuilt only in a --focus.")
            return np.ones(len(self.structure))
        if self.plddt is None:
            return np.zeros(len(self.structure))
        progress.note(
            f"The B column is read as pLDDT; residues over {SURE_PLDDT} are rebuilt only in a --focus."
        )
        return np.interp(self.plddt, (DOUBTFUL_PLDDT, SURE_PLDDT), (0, 1))

    def bounds(self, path: Path | str, progress: Progress) -> Bounds:
        """A restraint file in the model's own residue numbers, on the structure's indices."""
        labels = self.structure.labels
        plain = np.flatnonzero([code == " " for code in labels.insertion_codes])
        numbers = labels.numbers[plain]
        if len(set(numbers.tolist())) < max(len(numbers), 1) or np.ptp(numbers) > WIDEST_NUMBERING:
            raise InputError(
                f"{self.entry.path}: restraints need a number of its own for each residue; renumber it."
            )
        index = np.full(np.ptp(numbers) + 1, -1, np.int32)
        index[numbers - numbers.min()] = plain
        sequence = "".join(self.structure.sequence[i] if i >= 0 else "X" for i in index)
        bounds = read_restraints(path, sequence, int(numbers.min()), progress)
        residues = index[bounds.residues]
        present = residues.min(axis=1) >= 0
        if not present.any():
            raise InputError(f"{path}: every restraint names a residue that the model lacks.")
        if not present.all():
            progress.note(
                f"{path}: {(~present).sum()} restraints name residues that the model lacks, and are left out."
            )
        order = residues.argsort(axis=1, kind="stable")
        residues, atoms = (np.take_along_axis(ends, order, 1) for ends in (residues, bounds.atoms))
        return replace(bounds, residues=residues, atoms=atoms)[present]
