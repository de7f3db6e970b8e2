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
SHORTEST_OFFSET = 15.0  # Å; nearer peaks come from helices and sheets
LEAST_HEIGHT = 0.1  # of the origin's peak
LEAST_SIGNIFICANCE = 7.0  # standard deviations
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
    shape = [fft.next_fast_len(3 * int(reach) + 1) for reach in np.abs(mates).max(axis=(0, 1))]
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


def find_pseudo_translation(
    data: Reflections, s_squared: Array, intensities: Array, sigmas: Array
) -> PseudoTranslation | None:
    """The strongest one, if any, from intensities that are normalised but for it."""
    first, last = np.searchsorted(s_squared, [LOWEST_RESOLUTION**-2, HIGHEST_RESOLUTION**-2])
    first = max(min(first, len(s_squared) - FEWEST), 0)
    used = slice(first, np.clip(last, first + FEWEST, first + MOST))
    rotations = operations(data.group)[0]
    mates, excess = data.indices[used] @ rotations, intensities[used].clip(-2, 10)
    excess = excess - excess.mean()
    if (offset := _highest_peak(data, mates, excess)) is None:
        return None
    edges = np.array(data.cell.parameters[:3])
    start = offset * edges + (0.2, 0.3, 0.4)  # off any mirror of the map, across which there is no slope
    offset = minimize(lambda x: -excess @ _interference(mates, x / edges), start).x / edges
    wave = _interference(mates, offset)
    height = float(excess @ wave / len(wave))
    if height < LEAST_HEIGHT or excess @ wave < LEAST_SIGNIFICANCE * np.sqrt(
        (excess * wave) @ (excess * wave)
    ):
        return None
    wave = sum(_interference(data.indices @ rotation[None], offset) for rotation in rotations) / len(
        rotations
    )
    weights = 1 / (1 + sigmas**2)

    def factor(fit: Array) -> Array:
        return 1 + fit[0] * np.exp(-2 * np.pi**2 * fit[1] ** 2 * s_squared / 3) * wave

    def misfit(fit: Array) -> float:
        return float(weights @ (np.log(factor(fit)) + intensities.clip(0, 20) / factor(fit)))

    fit = minimize(misfit, [0.7, 1.0], bounds=[(0, STRONGEST), (0.01, 5)]).x
    return PseudoTranslation(offset, height, factor(fit), 1 + wave)
