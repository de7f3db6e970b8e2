"""The fast translation function: all positions of one orientation by one FFT, rescored by the likelihood.

The map is the LLG's expansion about the fixed part of the model: a phased term, and one in the products of
pairs of symmetry mates.
"""

import math

import numpy as np
from scipy import fft

from funnelfold.experiment.mr.likelihood import Likelihood, Scatterer
from funnelfold.kernels import inlined, kernel
from funnelfold.protein.vectors import Array

POINTS_PER_RESOLUTION = 4, 3  # without and with fixed phases, which leave the fine terms less to say
PEAKS = 8  # rescored for each orientation
LOWEST_PEAK = 2.5  # standard deviations


@inlined
def _deposit(terms: Array, size: int, h: int, k: int, m: int, value: complex) -> None:
    m += size * (m < 0)
    if m < terms.shape[2]:
        terms[h, k, m] += value  # negative indices wrap, as frequencies do


@kernel
def _gather(readings: Array, steps: Array, phased: Array, paired: Array, size: int, terms: Array) -> None:
    """Add the terms and their conjugates to the half grid. `steps` (N, S, 3) are the mates' frequencies."""
    for n in range(len(steps)):
        for mate in range(len(readings)):
            h, k, m = steps[n, mate]
            if len(phased):
                value = phased[n] * readings[mate, n]
                _deposit(terms, size, h, k, m, value)
                _deposit(terms, size, -h, -k, -m, value.conjugate())
            own = paired[n] * readings[mate, n]
            for other in range(mate):
                a, b, c = h - steps[n, other, 0], k - steps[n, other, 1], m - steps[n, other, 2]
                value = own * readings[other, n].conjugate()
                _deposit(terms, size, a, b, c, value)
                _deposit(terms, size, -a, -b, -c, value.conjugate())


def _peaks(heights: Array) -> Array:
    """(up to PEAKS, 3) the grid points of the highest local maxima."""
    flat = heights.ravel()
    sample = flat[:: 1 + 2 * (len(flat) // 4000)]
    top = flat.max()
    high = np.flatnonzero(flat >= min(max(sample.mean() + LOWEST_PEAK * sample.std(), 0.3 * top), top))
    high = high[np.argsort(-flat[high])[: 40 * PEAKS]]
    points = np.transpose(np.unravel_index(high, heights.shape))
    around = (points[:, None] + np.vstack([np.eye(3, dtype=int), -np.eye(3, dtype=int)])) % heights.shape
    return points[flat[high] >= heights[*around.T].max(axis=0)][:PEAKS]


class TranslationSearch:
    """For one body beside a fixed part, which may be empty; with a parallel partner if there is an offset."""

    def __init__(self, scatterer: Scatterer, fixed: tuple[Array, Array], offset: Array | None) -> None:
        crystal, (self.fixed, explained) = scatterer.crystal, fixed
        self.scatterer, self.offset, self.shifts = scatterer, offset, scatterer.shifts(offset)
        self.baseline, by_factor, by_variance = Likelihood(crystal, explained).slopes(self.fixed)
        self.likelihood = Likelihood(crystal, explained + scatterer.explained * (1 if offset is None else 2))
        has_phases = bool(explained.any())
        self.phased = (by_factor.conj() * scatterer.scale)[: None if has_phases else 0].astype(np.complex64)
        self.paired = (2 * by_variance * scatterer.scale**2).astype(np.float32)
        # A first copy may be moved to another origin, so its map repeats, and is flat along polar axes.
        mates = crystal.mates.transpose(2, 0, 1).astype(np.int32)
        steps = mates if has_phases else mates - mates[:, :1]
        repeats = np.gcd.reduce(steps.reshape(-1, 3), axis=0)
        reach = np.abs(mates).max(axis=(0, 1)) * (repeats > 0)
        self.repeats = repeats.clip(1)
        self.steps = np.ascontiguousarray(steps // self.repeats)
        sizes = POINTS_PER_RESOLUTION[has_phases] * reach // self.repeats + 1
        self.shape = tuple(fft.next_fast_len(int(size), real=True) for size in sizes)

    @property
    def positions(self) -> int:
        return math.prod(self.shape)

    def best(self, rotation: Array) -> tuple[Array, Array]:
        """The gain in LLG at the map's peaks, and their fractional positions."""
        readings = self.scatterer.readings(rotation, self.shifts)
        terms = np.zeros((*self.shape[:2], self.shape[2] // 2 + 1), np.complex64)
        _gather(readings, self.steps, self.phased, self.paired, self.shape[2], terms)
        positions = _peaks(fft.irfftn(terms, self.shape, overwrite_x=True)) / (self.repeats * self.shape)
        factors = self.scatterer.factors(readings, positions, self.fixed)
        return self.likelihood.gains(factors) - self.baseline, positions
