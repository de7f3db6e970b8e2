"""One column's factor of the Potts pseudolikelihood: its state as a logistic regression on all the others.

For column i with states y, the loss is

    -sum_n weight_n log softmax(h + sum_j (J[j, x_nj] - mean J[j]))[y_n] + 0.01 |h|² + 0.1 (L - 1) |J|²

where the mean is over the rows. Each pair has a block in two such losses, so it pays GREMLIN's 0.2 (L - 1).

The solver is stochastic dual coordinate ascent (Shalev-Shwartz and Zhang 2013). At the optimum, J is a sum of
the rows' residuals, observed minus expected state; it corrects one row's residual at a time. The penalty
grows with L as fast as a row's own influence does, so a few passes suffice for any alignment.
"""

from typing import NamedTuple

import numpy as np

from funnelfold.evidence.lanes import LANES, Lanes, largest, load_row, maximum, store_row, total
from funnelfold.kernels import inlined, kernel, routine
from funnelfold.protein.msa import STATES, Msa
from funnelfold.protein.vectors import Array

FIELD_PENALTY = 0.01
COUPLING_PENALTY = 0.2  # times L - 1, for each pair
PASSES = 3
NEGLIGIBLE = 0.01  # effective sequences; a smaller correction is not worth its cost
FIELD_STEP = np.float32(
    0.2
)  # logits for each unit of residual: the proximal step that stands in for a strong penalty

_ONE_HOT = np.eye(STATES, LANES, dtype=np.float32)
_F = np.float32


class Problem(NamedTuple):
    """What the regressions of all columns share."""

    rows: Array  # (N, L) uint8
    weights: Array  # (N,)
    frequencies: Array  # (L, LANES)
    overlaps: Array  # (N,) the summed frequencies of each row's states
    start: Array  # (L, LANES) fields of independent columns; spare lanes stay at a chance of nought

    @classmethod
    def of(cls, msa: Msa) -> Problem:
        spare = (0, 0), (0, LANES - STATES)
        frequencies = np.pad(msa.counts / msa.depth, spare).astype(np.float32)
        overlaps = frequencies[np.arange(len(frequencies)), msa.rows].sum(axis=1)
        logs = np.log(msa.counts + 0.1)
        start = np.pad(logs - logs.mean(axis=1, keepdims=True), spare, constant_values=-1e4)
        return cls(np.ascontiguousarray(msa.rows), msa.weights, frequencies, overlaps, start.astype(_F))


def fit_column(problem: Problem, column: int, passes: int = PASSES, negligible: float = NEGLIGIBLE) -> Array:
    """(L, 21, 21) couplings J[j, state at j, state at this column], zero for j = column."""
    random = np.random.default_rng(column)  # each column has its own order, so a pair averages two errors
    order = np.stack([random.permutation(len(problem.rows)) for _ in range(passes)])
    return _fit(problem, column, order, _F(negligible), _ONE_HOT).reshape(-1, STATES, LANES)[..., :STATES]


@inlined
def _softmax(logits: Lanes) -> Lanes:
    x = maximum(logits - largest(logits), -30) * (1 / 64)
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24))))
    for _ in range(6):
        power = power * power
    return power * (_F(1) / total(power))


@inlined
def _gather(table: Array, row: Array) -> Lanes:
    """The sum of a row's entries, in two chains so that additions overlap."""
    # Each starts with half of the last entry if the pairs leave it over.
    even = odd = load_row(table, row[len(row) - 1] + STATES * (len(row) - 1)) * (len(row) % 2 / 2)
    for half in range(len(row) // 2):
        j = np.uintp(2 * half)
        even = even + load_row(table, STATES * np.intp(j) + row[j])
        odd = odd + load_row(table, STATES * np.intp(j) + STATES + row[j + np.uintp(1)])
    return even + odd


@inlined
def _scatter(table: Array, row: Array, change: Lanes) -> None:
    for j in range(len(row)):
        place = STATES * j + row[np.uintp(j)]
        store_row(table, place, load_row(table, place) + change)


@routine
def _correction(expected: Lanes, assumed: Lanes, influence: float) -> Lanes:
    """Newton's step for a row's residual, which moves the row's own logits by `influence` times itself.

    The curvature is taken midway between the two estimates of the chances, which keeps long steps stable.
    """
    curvature = maximum(expected + maximum(assumed, 0), 1e-12) * (_F(0.5) * influence)
    damping = 1 / (1 + curvature)
    step, spread = (assumed - expected) * damping, curvature * damping
    return step - spread * (total(step) / total(spread))


@kernel
def _fit(problem: Problem, column: int, order: Array, negligible: np.float32, one_hot: Array) -> Array:
    """The couplings are the table, centred and times `softness`. Two running sums do the centring."""
    rows, weights, frequencies, overlaps, start = problem
    length, own = rows.shape[1], frequencies[column]
    softness = _F(1 / (COUPLING_PENALTY * (length - 1)))
    table = np.zeros((length * STATES, LANES), np.float32)  # summed residuals of the rows with each state
    residuals = np.zeros((len(rows), LANES), np.float32)
    mean_overlap = _F(0)  # this column, which predicts nothing, is left out of every overlap
    for j in range(length):
        mean_overlap += total(load_row(frequencies, j) * load_row(frequencies, j)) * _F(j != column)
    fields, shrink = load_row(start, column), _F(1 / (1 + 2 * FIELD_PENALTY * FIELD_STEP))
    summed = overlapping = load_row(residuals, 0)  # all residuals; and the same, times their rows' overlaps
    for visits in order:
        for n in visits:
            row, weight = rows[n], weights[n]
            state = row[column]
            overlap = overlaps[n] - own[state]
            coupled = _gather(table, row) - overlapping + summed * (mean_overlap - overlap)
            expected = _softmax((fields + summed * FIELD_STEP) * shrink + coupled * softness)
            influence = weight * (softness * (_F(length - 1) - overlap - overlap + mean_overlap) + FIELD_STEP)
            change = _correction(expected, load_row(one_hot, state) - load_row(residuals, n), influence)
            if weight * largest(maximum(change, 0 - change)) > negligible:
                store_row(residuals, n, load_row(residuals, n) + change)
                change = change * weight
                _scatter(table, row, change)
                store_row(table, STATES * column + state, 0)
                summed, overlapping = summed + change, overlapping + change * overlap
        fields = (fields + summed * FIELD_STEP) * shrink
    for j in range(length):
        for state in range(STATES * (j != column)):
            place = STATES * j + state
            store_row(table, place, (load_row(table, place) - summed * frequencies[j, state]) * softness)
    return table
