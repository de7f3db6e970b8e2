"""A known backbone, and its alignment to the query."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from funnelfold.library.library import Library
from funnelfold.protein.geometry import backbone_torsions, ideal_cb
from funnelfold.protein.residues import UNKNOWN, O, residue_types
from funnelfold.protein.secondary_structure import assign_dssp, three_states
from funnelfold.protein.structure import Floats, ResidueLabels, Structure

Indices = NDArray[np.intp]

NO_CLUSTER = -1


@dataclass(frozen=True, eq=False)
class Template:
    name: str
    structure: Structure  # every residue has N, CA, C and O
    secondary: NDArray[np.uint8]  # (T,) indices in SECONDARY_STATES
    torsions: Floats  # (T, 3), NaN at ends and breaks
    cluster: int = NO_CLUSTER  # in the library; a user's file has none

    @classmethod
    def from_library(cls, library: Library, index: int) -> Template:
        states, torsions = library.secondary[library.span(index)], library.chain_torsions(index)
        return cls(
            str(library.ids[index]), library.structure(index), states, torsions, int(library.clusters[index])
        )

    @classmethod
    def from_chain(cls, name: str, chain: Structure) -> Template | None:
        """Of the residues that have a whole backbone, if any do."""
        kept = np.flatnonzero(np.isfinite(chain.coordinates[:, : O + 1]).all(axis=(1, 2)))
        if not len(kept):
            return None
        whole = residues_of(chain, kept)
        return cls(name, whole, three_states(assign_dssp(whole)), backbone_torsions(whole))

    def __len__(self) -> int:
        return len(self.structure)

    @property
    def is_users(self) -> bool:
        return self.cluster == NO_CLUSTER

    @cached_property
    def cb(self) -> Floats:
        return ideal_cb(self.structure)


def residues_of(structure: Structure, kept: Indices) -> Structure:
    labels = structure.labels
    sequence, codes = (
        "".join(text[k] for k in kept) for text in (structure.sequence, labels.insertion_codes)
    )
    return Structure(
        sequence, structure.coordinates[kept], ResidueLabels(labels.chain, labels.numbers[kept], codes)
    )


@dataclass(frozen=True, eq=False)
class Hit:
    """Pairs of residues, rising in both chains."""

    template: Template
    query: Indices
    subject: Indices  # in the template
    threader: str
    score: float = 0.0  # on that threader's own scale
    merit: float = 0.0  # the forest's estimate of the TM-score over the whole query, times its length
    fidelity: float = 0.0  # and of the TM-score of the aligned residues alone
    insistence: float = 0.0  # its least share in the restraints

    def __len__(self) -> int:
        return len(self.query)

    def shifted(self, offset: int) -> Hit:
        return replace(self, query=self.query + offset)

    def identical(self, sequence: str) -> NDArray[np.bool_]:
        types = residue_types(sequence)[self.query]
        return (types == self.template.structure.types[self.subject]) & (types != UNKNOWN)

    def identity(self, sequence: str) -> float:
        """Over the pairs whose query residue is known."""
        known = residue_types(sequence)[self.query] != UNKNOWN
        return float(self.identical(sequence).sum() / max(known.sum(), 1))

    def covered(self, length: int) -> NDArray[np.bool_]:
        return np.bincount(self.query, minlength=length) > 0

    @cached_property
    def unbroken(self) -> NDArray[np.bool_]:
        """For each pair but the last: the next follows with no gap in either chain."""
        steps = (np.diff(self.query) == 1) & (np.diff(self.subject) == 1)
        return steps & self.template.structure.bonded_to_next[self.subject[:-1]]

    @cached_property
    def inside(self) -> NDArray[np.bool_]:
        """For each pair: neither end of a stretch without gaps."""
        return np.append(self.unbroken, False) & np.append(False, self.unbroken)

    def ca(self, length: int) -> Floats:
        """(L, 3) copied from the template, NaN where there is no pair."""
        ca = np.full((length, 3), np.nan, np.float32)
        ca[self.query] = self.template.structure.ca[self.subject]
        return ca
