"""Translational NCS: pairs of copies that lie parallel, and make some reflections strong and others weak.

Left alone, that pattern rewards any pair of models at the same offset, right or wrong.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import fft
from scipy.optimize import minimize

from funnelfold.experiment.mr.symmetry import operations, orthogonaliser
from funnelfold.formats.reflections import Reflections
from funnelfold.protein.vectors import Array

LOWEST_RESOLUTION, HIGHEST_RESOLUTION = 10.0, 4.0  # Å, of the Patterson map
FEWEST, MOST = 500, 20_000  # reflections in it
MOST_TERMS = 300_000  # reflections times operations, which bounds its grid
SHORTEST_OFFSET = 15.0  # Å; nearer peaks come from helices and sheets
LEAST_HEIGHT = 0.1  # of the origin's peak
LEAST_SIGNIFICANCE = 7.0  # standard deviations
FITTED = 3000  # reflections
NUDGES = 0.8 * np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])  # Å, off the mirrors of the map
STRONGEST = 0.98  # correlation between the two copies


@dataclass(frozen=True, eq=False)
class PseudoTranslation:
    offset: Array  # (3,) fractional
    height: float  # of its Patterson peak, as a share of the origin's
    observed: Array  # (N,) the factor by which it changes the mean intensity
    exact: Array  # (N,) the same for two copies that are exactly alike


def _interference(mates: Array, offset: Array) -> Array:
    return np.cos(2 * np.pi * mates @ offset).mean(axis=0)


def _highest_peak(data: Reflections, mates: Array, excess: Array) -> Array | None:
    """Of the Patterson map, away from the lattice points."""
    shape = [fft.next_fast_len(4 * int(reach) + 1) for reach in np.abs(mates).max(axis=(0, 1))]
    coefficients = np.zeros(shape, np.complex64)
    coefficients[*mates.astype(int).T] = excess[:, None]
    heights = fft.fftn(coefficients).real
    points = np.argwhere(heights > 0.5 * LEAST_HEIGHT * np.count_nonzero(coefficients))
    centring = np.array(data.group.operations().cen_ops) / 24
    nearest = np.full(len(points), np.inf)
    for corner in product((0, 1), repeat=3):
        for shift in centring:
            vectors = (points / shape - corner - shift) @ orthogonaliser(data.cell).T
            nearest = np.minimum(nearest, np.linalg.norm(vectors, axis=1))
    points = points[nearest > SHORTEST_OFFSET]
    return points[heights[*points.T].argmax()] / shape if len(points) else None


def _modulation(wave: Array, s_squared: Array, correlation: float, rms: float) -> Array:
    """The two copies differ by `rms`, which weakens their interference as the resolution rises."""
    return 1 + correlation * np.exp(-2 * np.pi**2 * rms**2 * s_squared / 3) * wave


def _fitted(
    data: Reflections, s_squared: Array, measured: tuple[Array, Array], peak: Array
) -> tuple[Array, float, float]:
    """The likeliest offset, correlation and rms. A peak may blend several mates of the offset."""
    used = slice(0, MOST, 1 + min(len(s_squared), MOST) // FITTED)
    mates, edges = data.indices[used] @ operations(data.group)[0], np.array(data.cell.parameters[:3])
    intensities, weights = measured[0][used].clip(0, 20), 1 / (1 + measured[1][used] ** 2)

    def misfit(x: Array) -> float:
        factor = _modulation(_interference(mates, x[:3] / edges), s_squared[used], x[3], x[4])
        return float(weights @ (np.log(factor) + intensities / factor) / len(weights))

    bounds = [*[(None, None)] * 3, (0, STRONGEST), (0.01, 5)]
    starts = ([*peak * edges + nudge, 0.7, 1.0] for nudge in NUDGES)
    x = min(
        (minimize(misfit, start, bounds=bounds, tol=1e-7) for start in starts), key=lambda each: each.fun
    ).x
    return x[:3] / edges, x[3], x[4]


def find_pseudo_translation(
    data: Reflections, s_squared: Array, intensities: Array, sigmas: Array
) -> PseudoTranslation | None:
    """The strongest one, if any, from intensities that are normalised but for it."""
    first, last = np.searchsorted(s_squared, [LOWEST_RESOLUTION**-2, HIGHEST_RESOLUTION**-2])
    first = max(min(first, len(s_squared) - FEWEST), 0)
    rotations = operations(data.group)[0]
    used = slice(
        first, np.clip(last, first + FEWEST, first + min(MOST, MOST_TERMS // len(data.group.operations())))
    )
    mates, excess = data.indices[used] @ rotations, intensities[used].clip(-2, 10)
    excess = excess - excess.mean()
    if (peak := _highest_peak(data, mates, excess)) is None:
        return None
    terms = excess * _interference(mates, peak)
    if terms.mean() < LEAST_HEIGHT or terms.sum() < LEAST_SIGNIFICANCE * np.linalg.norm(terms):
        return None
    offset, correlation, rms = _fitted(data, s_squared, (intensities, sigmas), peak)
    wave = np.mean([_interference(data.indices @ turn[None], offset) for turn in rotations], axis=0)
    return PseudoTranslation(
        offset, float(terms.mean()), _modulation(wave, s_squared, correlation, rms), 1 + wave
    )
