"""Dividing a chain by its predicted contacts, or else by the coverage of its templates and its sequence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from funnelfold.evidence.domains.boundaries import Table, likeliest_boundary, residue_profile
from funnelfold.evidence.domains.cuts import SHORTEST_SEGMENT, ContactMap, Indices
from funnelfold.evidence.domains.disorder import disordered
from funnelfold.evidence.domains.membrane import signal_peptide
from funnelfold.protein.domains import Domains, runs
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.structure import Floats

Mask = NDArray[np.bool_]

OWN_DOMAIN_OVER, SPLIT_OVER = 50, 250  # residues that no template covers, by RBO Aleph's rules
NO_DOMAIN = -1


def _without_holes(aligned: Mask, taken: Mask) -> Mask:
    """A template's coverage takes in its short insertions, and leaves out stray stretches."""
    covered = aligned.copy()
    for hole in runs(~aligned):
        if hole.start > 0 and hole.stop < len(aligned) and hole.stop - hole.start <= OWN_DOMAIN_OVER:
            covered[hole] = ~taken[hole]
    return _without_scraps(covered)


def _without_scraps(mask: Mask) -> Mask:
    kept = np.zeros_like(mask)
    for run in runs(mask):
        kept[run] = run.stop - run.start >= SHORTEST_SEGMENT
    return kept


@dataclass(frozen=True, eq=False)
class _Rules:
    """The paper's, for where there are no contacts to go by."""

    profile: Table
    covered: list[Mask]

    def divide(self, part: Indices) -> Iterator[Indices]:
        free = np.isin(np.arange(len(self.profile)), part)
        for mask in self.covered:
            yield np.flatnonzero(mask & free)
            free &= ~mask
        for run in runs(free):
            if run.stop - run.start > OWN_DOMAIN_OVER:
                yield from self._split(np.arange(run.start, run.stop))

    def _split(self, stretch: Indices) -> Iterator[Indices]:
        if len(stretch) <= SPLIT_OVER:
            yield stretch
        else:
            for half in np.split(stretch, [likeliest_boundary(self.profile[stretch])]):
                yield from self._split(half)


def _by_contacts(whole: Indices, contacts: ContactMap, rules: _Rules) -> list[Indices]:
    waiting, known, guessed = [whole], [], list[Indices]()
    while waiting:
        part = waiting.pop()
        if len(part) > OWN_DOMAIN_OVER and contacts.is_blank(part):
            guessed += rules.divide(part)
        elif pieces := contacts.halves(part) or contacts.known_and_blank(part):
            waiting += pieces
        else:
            known.append(part)
    return contacts.merged(known) + guessed


def _filled(parts: list[Indices], length: int) -> Domains:
    """Residues in no part, or in a scrap of one, join the nearest that are."""
    labels, indices = np.full(length, NO_DOMAIN), np.arange(length)
    for number, part in enumerate(parts):
        labels[_without_scraps(np.isin(indices, part))] = number
    placed = np.flatnonzero(labels != NO_DOMAIN)
    if not len(placed):
        return Domains.single(length)
    return Domains(labels[placed[((placed[1:] + placed[:-1]) / 2).searchsorted(indices)]])


def find_domains(
    sequence: str, local: LocalStructure, contacts: Floats | None = None, covered: Sequence[Mask] = ()
) -> Domains:
    """`contacts` are the network's (L, L) probabilities; `covered` has each template's aligned residues.

    A signal peptide, disordered tails and long linkers have no say, and join the domain next to them.
    """
    mature, taken = signal_peptide(sequence), np.any([np.zeros(len(sequence), bool), *covered], axis=0)
    rules = _Rules(residue_profile(sequence, local), [_without_holes(mask, taken) for mask in covered])
    folded = np.arange(len(sequence)) >= mature
    for stretch in disordered(sequence, local, contacts, mature):
        folded[stretch] = False
    whole = np.flatnonzero(np.any([folded, *rules.covered], axis=0))
    if contacts is None:
        return _filled(list(rules.divide(whole)), len(sequence))
    return _filled(_by_contacts(whole, ContactMap.of(contacts, local), rules), len(sequence))
