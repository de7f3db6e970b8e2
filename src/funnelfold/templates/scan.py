"""A quick score for every chain of a library: a local alignment on profile, states and torsions."""

import numpy as np
from numpy.typing import NDArray

from funnelfold.kernels import inlined, kernel, routine
from funnelfold.library.library import TORSION_UNIT, Library
from funnelfold.parallel import Dispatcher
from funnelfold.protein.geometry import PHI, PSI
from funnelfold.protein.vectors import Array
from funnelfold.templates.probe import Probe, shape_codes

CHAINS_PER_JOB = 2000
LANES = 16  # the query is padded to whole vectors
UNIT = 1 / 8  # nats; 16 bits then hold the score of 500 identical residues
MARGIN = 3  # cells before the query's first, which the recurrence reads
_STATES = _PAIRED, _GAPPED = range(2)


@inlined
def _column(by_type: Array, by_shape: Array, old: Array, new: Array, best: Array, costs: Array) -> None:
    """One library residue against the whole query.

    Every cell depends only on the column before, so the loop vectorises. The price is that a gap in the
    template passes over one of its residues for every three of the query's.
    """
    opening, extension, zero = costs[0], costs[1], np.int16(0)
    for k in range(len(by_type)):
        i = np.uint64(k)
        one, two, three = i + np.uint64(1), i + np.uint64(2), i + np.uint64(MARGIN)
        paired = np.int16(max(zero, old[_PAIRED, two], old[_GAPPED, two]) + by_type[i] + by_shape[i])
        opened = np.int16(max(old[_PAIRED, three], old[_PAIRED, one]) - opening)
        longer = np.int16(max(old[_GAPPED, three], np.int16(old[_GAPPED, i] - extension)) - extension)
        new[_PAIRED, three], new[_GAPPED, three] = paired, max(opened, longer)
        best[i] = max(best[i], paired)


@routine
def _chain(by_type: Array, by_shape: Array, types: Array, shapes: Array, work: tuple[Array, ...]) -> None:
    columns, best, costs = work
    for j in range(len(types)):
        _column(by_type[types[j]], by_shape[shapes[j]], columns[j & 1], columns[1 - (j & 1)], best, costs)


@kernel
def _scan(by_type: Array, by_shape: Array, types: Array, shapes: Array, starts: Array, costs: Array) -> Array:
    length, scores = by_type.shape[1], np.empty(len(starts) - 1, np.int16)
    columns, best = np.empty((2, 2, MARGIN + length), np.int16), np.empty(length, np.int16)
    for chain in range(len(scores)):
        columns[:], best[:] = 0, 0
        first, stop = starts[chain], starts[chain + 1]
        _chain(by_type, by_shape, types[first:stop], shapes[first:stop], (columns, best, costs))
        scores[chain] = best.max()
    return scores


def _quantised(table: Array) -> NDArray[np.int16]:
    padded = np.pad(table, ((0, 0), (0, -table.shape[1] % LANES)), constant_values=-10)
    return np.rint(padded / UNIT).astype(np.int16)


def scan_library(probe: Probe, library: Library, dispatcher: Dispatcher) -> NDArray[np.float64]:
    """(C,) in nats, less what is usual at each chain's length where the library is large enough to tell."""
    settings = probe.settings
    tables = (
        _quantised(settings.scan_profile * probe.by_type + settings.scan_shift),
        _quantised(probe.by_shape),
    )
    costs = np.rint(np.array([settings.opening, settings.extension]) / UNIT).astype(np.int16)

    def scan(first: int) -> Array:
        starts = library.starts[first : first + CHAINS_PER_JOB + 1]
        span = slice(starts[0], starts[-1])
        shapes = shape_codes(library.torsions[[PHI, PSI], span] * TORSION_UNIT, library.secondary[span])
        return _scan(*tables, library.types[span], shapes, starts - starts[0], costs)

    scores = UNIT * np.concatenate(dispatcher.map(scan, range(0, len(library), CHAINS_PER_JOB)))
    if len(library) >= CHAINS_PER_JOB:
        sizes = np.log(library.lengths)
        scores -= np.polynomial.Polynomial.fit(sizes, scores, 1)(sizes)
    return scores
