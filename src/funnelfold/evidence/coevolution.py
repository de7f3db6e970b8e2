"""Which columns of an alignment change together: a re-implementation of GREMLIN (Kamisetty et al. 2013).

Each column's factor of the pseudolikelihood is fitted by itself, and the two estimates of each pair are
averaged (Ekeberg et al. 2014). So the optimiser never holds more than L x 441 numbers, and the columns are
independent jobs.
"""

from collections import defaultdict
from functools import partial

import numpy as np
from numpy.typing import NDArray

from funnelfold.evidence.pseudolikelihood import COUPLING_PENALTY, Problem, fit_column
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.msa import GAP, Msa
from funnelfold.protein.structure import Floats

TASK = "Coevolution"
BAND = 4  # columns in one job
RESOLUTION = 1 / 64  # effective sequences; the step in which an estimate is stored until its partner is ready


def couplings(msa: Msa, dispatcher: Dispatcher = SERIAL) -> Floats:
    """(L, L), symmetric: each pair's coupling strength less the average product. Higher is likelier.

    The diagonal is zero, and so is everything for an alignment in which nothing varies.
    """
    msa = msa.thinned()
    if len(msa.sequence) < 2 or (msa.rows == msa.rows[0]).all():
        return np.zeros((len(msa.sequence),) * 2, np.float32)
    norms = _norms(Problem.of(msa), dispatcher)
    sums = norms.sum(axis=0)
    scores = norms - np.outer(sums, sums) / (sums.sum() or 1)
    np.fill_diagonal(scores, 0)
    return scores.astype(np.float32)


def _fit_band(problem: Problem, unit: float, start: int) -> NDArray[np.int16]:
    """(BAND, L, 20, 20): the couplings between amino acids, in whole units."""
    columns = range(start, min(start + BAND, problem.rows.shape[1]))
    blocks = np.stack([fit_column(problem, column)[:, :GAP, :GAP] for column in columns])
    blocks /= np.float32(unit)
    limit = np.iinfo(np.int16).max
    return np.rint(blocks, out=blocks).clip(-limit, limit, out=blocks).astype(np.int16)


def _norms(problem: Problem, dispatcher: Dispatcher) -> NDArray[np.float64]:
    """(L, L) Frobenius norms. At most L²/4 blocks wait for their partners, in 800 bytes each."""
    length = problem.rows.shape[1]
    unit = RESOLUTION / (COUPLING_PENALTY * (length - 1))
    starts = range(0, length, BAND)
    squares = np.zeros((length, length))
    waiting: dict[int, list[NDArray[np.int16]]] = defaultdict(list)
    for start, band in zip(starts, dispatcher.stream(partial(_fit_band, problem, unit), starts), strict=True):
        for later in range(start, length, BAND):
            waiting[later].append(band[:, later : later + BAND].copy())
        stop = start + len(band)
        partners = np.concatenate(waiting.pop(start)).transpose(1, 0, 3, 2)
        both = np.add(band[:, :stop], partners, dtype=np.float32)
        squares[start:stop, :stop] = np.einsum("ijab,ijab->ij", both, both)
        dispatcher.progress.update(TASK, stop, length)
    lower = np.sqrt(np.tril(squares, -1)) * unit / 2
    return lower + lower.T
