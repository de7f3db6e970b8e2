"""Shrinking a map of residue pairs to what a picture can show."""

import numpy as np
from numpy.typing import NDArray


def pooled(values: NDArray, step: int, join: np.ufunc = np.fmax) -> NDArray:
    """One value for each square of `step` residues a side: by default the highest, ignoring NaN."""
    starts = np.arange(0, len(values), step)
    return join.reduceat(join.reduceat(values, starts, axis=1), starts, axis=0)


def pooled_mean(values: NDArray, step: int) -> NDArray:
    sides = np.diff(np.arange(0, len(values), step), append=len(values))
    return pooled(values, step, np.add) / np.outer(sides, sides)
