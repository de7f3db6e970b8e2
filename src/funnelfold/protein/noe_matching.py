"""From NOE restraints as they are stated to the pairs of atoms that they mean in one protein."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from funnelfold.errors import InputError
from funnelfold.protein.atom_patterns import Atom, atoms_named
from funnelfold.protein.noe_residues import match_residues, named_type
from funnelfold.protein.noes import Noe, Residue, Site
from funnelfold.protein.residues import RESIDUE_NAMES, N
from funnelfold.protein.structure import Structure
from funnelfold.protein.topology import IS_HYDROGEN, PARENT
from funnelfold.protein.vectors import Array

LISTED_CAUSES = 3


@dataclass(frozen=True, eq=False)
class MatchedNoes:
    """P pairs of atoms, sorted by the restraint that they belong to."""

    restraints: Array  # (P,) its index in the list
    residues: Array  # (P, 2) indices, counted on through the chains
    slots: Array  # (P, 2) of `topology.SLOT_NAMES`
    loose: Array  # (P, 2) whether the atom stands for a hydrogen that it bears
    unmatched: dict[int, str]  # the other restraints, each with the cause
    notes: tuple[str, ...]


class _UnmatchedError(Exception):
    """Why a restraint cannot be measured."""


class _Matcher:
    def __init__(self, noes: Sequence[Noe], chains: Sequence[Structure]) -> None:
        self.chains, self.places = chains, match_residues(noes, chains)
        self.starts = np.cumsum([0, *map(len, chains)]).tolist()
        self.atoms = cache(self._atoms)

    def _atoms(self, site: Site) -> list[tuple[int, Atom]]:
        if site.residue not in self.places:
            raise _UnmatchedError(f"residue {site.residue} is not in the protein")
        chain, index = self.chains[self.places[site.residue][0]], self.places[site.residue][1]
        kind = int(chain.types[index])
        if site.name and named_type(site.name) != kind:
            raise _UnmatchedError(f"residue {site.residue} is {RESIDUE_NAMES[kind]}, not {site.name}")
        atoms = atoms_named(kind, site.atom)
        if not chain.bonded_to_next[index - 1]:  # nothing places the amide's hydrogen
            atoms = tuple(
                Atom(N, True) if IS_HYDROGEN[kind, each.slot] and PARENT[kind, each.slot] == N else each
                for each in atoms
            )
        return [(self.starts[self.places[site.residue][0]] + index, atom) for atom in atoms]

    def pairs(self, noe: Noe) -> list[tuple[tuple[int, Atom], ...]]:
        """A restraint that has lost an alternative could seem violated when it is not, so it fails."""
        found, lacking = set(), "the statement is not understood"
        for ends in noe.pairs:
            first, second = map(self.atoms, ends)
            names = {site.residue.chain for site in ends}
            if all(names) and len(names) > len({self.places[site.residue][0] for site in ends}):
                raise _UnmatchedError(
                    f"it joins chains {' and '.join(sorted(names))}, of which the protein has one"
                )
            absent = ends[bool(first)]
            lacking = "it joins an atom to itself" if first and second else f"there is no atom {absent}"
            found |= {tuple(sorted(pair)) for pair in product(first, second) if pair[0] != pair[1]}
        if not found:
            raise _UnmatchedError(lacking)
        return sorted(found)

    def notes(self) -> tuple[str, ...]:
        """On each chain of the list whose name or numbers are not the protein's."""
        first: dict[tuple[str, int], tuple[Residue, int]] = {}
        for residue, (k, index) in sorted(self.places.items()):
            first.setdefault((residue.chain, k), (residue, index))
        notes = []
        for (name, k), (residue, index) in first.items():
            labels = self.chains[k].labels
            renamed = name not in ("", labels.chain) and max(len(first), len(self.chains)) > 1
            if renamed or residue.number != labels.numbers[index]:
                notes.append(
                    f"By sequence, residue {residue} of the restraints is {labels[index]}, and so on."
                )
        return tuple(notes)


def causes(unmatched: dict[int, str]) -> str:
    """The commonest, with their counts."""
    counts = Counter(unmatched.values())
    listed = [f"{cause} ({count})" for cause, count in counts.most_common(LISTED_CAUSES)]
    return "; ".join(listed + ["and more"] * (len(counts) > LISTED_CAUSES))


def check_most_matched(unmatched: dict[int, str], total: int) -> None:
    if 2 * len(unmatched) > total:
        raise InputError(
            f"{len(unmatched)} of the {total} restraints do not match: {causes(unmatched)}. "
            "Check that they are for this protein, and that it has its side chains."
        )


def match_noes(noes: Sequence[Noe], chains: Sequence[Structure]) -> MatchedNoes:
    matcher, unmatched = _Matcher(noes, chains), {}
    rows: list[tuple[int, ...]] = []
    for index, noe in enumerate(noes):
        try:
            rows += [(index, i, j, a.slot, b.slot, a.loose, b.loose) for (i, a), (j, b) in matcher.pairs(noe)]
        except _UnmatchedError as cause:
            unmatched[index] = str(cause)
    table = np.array(rows, np.int32).reshape(-1, 7)
    return MatchedNoes(
        table[:, 0], table[:, 1:3], table[:, 3:5], table[:, 5:] > 0, unmatched, matcher.notes()
    )
