"""Dividing a chain by its predicted contacts, or by the coverage of its templates."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from funnelfold.evidence.domains.regions import find_regions
from funnelfold.protein.domains import Domains, runs
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.structure import Floats

SMALLEST, OWN_DOMAIN, SPLIT_OVER = 40, 50, 250


def _cut(contacts: Floats, part: NDArray[np.intp]) -> list[NDArray[np.intp]]:
    if len(part) <= 2 * SMALLEST:
        return [part]
    sums = np.triu(contacts[np.ix_(part, part)], 5).cumsum(0).cumsum(1)
    at = np.arange(SMALLEST, len(part) - SMALLEST)
    before, across = sums[at, at], sums[at, -1] - sums[at, at]
    scores = across * (1 / (before + 1) + 1 / (sums[-1, -1] - sums[at, -1] + 1))
    if scores.min() > 0.15:
        return [part]
    return [piece for half in np.split(part, [at[scores.argmin()] + 1]) for piece in _cut(contacts, half)]


def find_domains(
    sequence: str,
    local: LocalStructure,
    contacts: Floats | None = None,
    covered: Sequence[NDArray[np.bool_]] = (),
) -> Domains:
    """`contacts` are the network's (L, L) probabilities; `covered` has each template's aligned residues."""
    free, labels = np.ones(len(sequence), bool), np.full(len(sequence), -1)
    for region in find_regions(sequence, local, contacts):
        free[region.start : region.stop] = False
    if contacts is not None:
        parts = _cut(contacts, np.flatnonzero(free))
    else:
        parts = [np.flatnonzero(mask) for mask in covered]
        for run in runs(free & ~np.any(covered, axis=0)):
            if (size := run.stop - run.start) > OWN_DOMAIN:
                parts += np.array_split(np.arange(run.start, run.stop), -(-size // SPLIT_OVER))
    for number, part in enumerate(parts):
        labels[part] = number
    placed = np.flatnonzero(labels >= 0)
    if not len(placed):
        return Domains.single(len(sequence))
    return Domains(labels[placed[((placed[1:] + placed[:-1]) / 2).searchsorted(np.arange(len(labels)))]])
