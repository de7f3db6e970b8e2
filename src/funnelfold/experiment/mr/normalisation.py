"""From measurements to normalised amplitudes, allowing for anisotropy, translational NCS and errors."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from funnelfold.experiment.mr.pseudo_translation import PseudoTranslation, find_pseudo_translation
from funnelfold.experiment.mr.symmetry import fractionaliser, laue_rotations
from funnelfold.formats.reflections import Reflections
from funnelfold.protein.vectors import Array

REFLECTIONS_PER_KNOT, MOST_KNOTS = 250, 30
MOST_STEPS, SMALLEST_STEP = 50, 0.01  # of the fit, in the logarithm of the intensity
LARGEST_RESIDUAL = 10  # standard deviations that one reflection may pull the fit by
OUTLIER = 14  # E² of an acentric reflection that one in a million exceeds
QUADRATURE_POINTS = 32


@dataclass(frozen=True, eq=False)
class Normalised:
    """A measurement with errors acts as an exact amplitude that follows the true one less closely."""

    data: Reflections
    s_squared: Array
    centric: Array
    epsilon: Array  # how many operations leave the indices as they are
    expected: Array  # the intensity that 1 stands for
    amplitudes: Array
    reliability: Array  # from 0 for an outlier or pure noise, to 1
    posterior: Array  # (2, N) the mean and the standard deviation of the true amplitude
    translation: PseudoTranslation | None


def _resolution_basis(s_squared: Array) -> sparse.csr_array:
    """Straight pieces between knots that lie closer where reflections are few."""
    count = len(s_squared)
    ranks = np.linspace(0, 1, np.clip(count // REFLECTIONS_PER_KNOT, 3, MOST_KNOTS)) ** 1.5
    knots = np.unique(np.quantile(s_squared, ranks))
    place = np.interp(s_squared, knots, np.arange(len(knots)))
    below = place.astype(int).clip(max=max(len(knots) - 2, 0))
    entries = np.tile(np.arange(count), 2), np.append(below, below + 1)
    return sparse.csr_array((np.append(below + 1 - place, place - below), entries))


def _anisotropy_basis(data: Reflections) -> Array:
    """(N, 6) the quadratic forms without trace that obey the symmetry, of order 1 at the resolution limit."""
    vectors = data.indices @ fractionaliser(data.cell) * data.resolution
    rotations, (rows, columns) = laue_rotations(data.cell, data.group), np.triu_indices(3)
    forms = np.einsum("sfi,sfj->fij", rotations[:, rows], rotations[:, columns]) / len(rotations)
    forms -= np.eye(3) * np.trace(forms, axis1=1, axis2=2)[:, None, None] / 3
    return np.stack([((vectors @ form) * vectors).sum(axis=1) for form in forms], axis=1)


def mean_intensities(
    intensities: Array, sigmas: Array | float, s_squared: Array, anisotropy: Array | None = None
) -> Array:
    """The smooth curve that intensities scatter about, by Fisher scoring. Negative ones count as they are."""
    design = _resolution_basis(s_squared)
    knots = (design.T @ np.abs(intensities) + 1e-9 * intensities.max()) / (design.sum(axis=0) + 1e-9)
    logarithm = design @ np.log(knots)
    if anisotropy is not None:
        design = sparse.hstack([design, sparse.csr_array(anisotropy)], format="csr")
    for _ in range(MOST_STEPS):
        mean = np.exp(logarithm)
        spread = np.hypot(mean, sigmas)
        residuals = ((intensities - mean) / spread).clip(-LARGEST_RESIDUAL, LARGEST_RESIDUAL)
        weighted = design * (mean / spread)[:, None]
        damped = (weighted.T @ weighted).toarray() + np.eye(design.shape[1])
        step = design @ np.linalg.solve(damped, weighted.T @ residuals)
        logarithm += step / max(largest := np.abs(step).max(), 1)
        if largest < SMALLEST_STEP:
            break
    return np.exp(logarithm)


def posterior_moments(intensities: Array, sigmas: Array, centric: Array) -> Array:
    """(3, N) the expected E, E² and E⁴ of normalised intensities under Wilson's prior (French and Wilson)."""
    sigmas = sigmas.clip(1e-3, 100)
    centre = intensities - np.where(centric, 0.5, 1) * sigmas**2
    peak = centre.clip(0)
    reach = np.minimum(6 * sigmas, 14 * sigmas**2 / np.maximum(-centre, 1e-9))
    low, high = np.sqrt((peak - reach).clip(0)), np.sqrt(peak + reach)
    sums = np.zeros((4, len(centre)))
    for share in (np.arange(QUADRATURE_POINTS) + 0.5) / QUADRATURE_POINTS:
        amplitude = low + share * (high - low)
        square = amplitude**2
        density = np.exp(((peak - centre) ** 2 - (square - centre) ** 2) / (2 * sigmas**2))
        density *= np.where(centric, 1, amplitude)
        sums += density, density * amplitude, density * square, density * square**2
    return sums[1:] / sums[0]


def normalise(data: Reflections) -> Normalised:
    """Each amplitude and its reliability are those whose Rice distribution has the posterior's moments."""
    symmetry, s_squared = data.group.operations(), data.cell.calculate_1_d2_array(data.indices).astype(float)
    centric = symmetry.centric_flag_array(data.indices)
    epsilon = symmetry.epsilon_factor_without_centering_array(data.indices).astype(float)
    intensities, sigmas = data.values, data.sigmas
    if not data.are_intensities:  # amplitudes are posterior means already
        intensities, sigmas = data.values**2 + data.sigmas**2, 0 * data.sigmas
    anisotropy = _anisotropy_basis(data)
    expected = epsilon * mean_intensities(intensities / epsilon, sigmas / epsilon, s_squared, anisotropy)
    translation = find_pseudo_translation(data, s_squared, intensities / expected, sigmas / expected)
    if translation:
        factor = epsilon * translation.observed
        expected = factor * mean_intensities(intensities / factor, sigmas / factor, s_squared, anisotropy)
    if data.are_intensities:
        mean, square, fourth = posterior_moments(intensities / expected, sigmas / expected, centric)
        spread, variance = np.sqrt((square - mean**2).clip(0)), fourth - square**2
    else:
        mean, spread = np.array([data.values, data.sigmas]) / np.sqrt(expected)
        square, variance = mean**2 + spread**2, 4 * (mean * spread) ** 2 + 2 * spread**4
    half = np.where(centric, 0.5, 1)
    noise = (square - np.sqrt((square**2 - half * variance).clip(0))).clip(0, 0.99)
    amplitudes = np.sqrt((square - noise).clip(0) / (1 - noise)).clip(max=np.sqrt(OUTLIER / half))
    reliability = np.sqrt(1 - noise) * (half * square < OUTLIER)
    posterior = np.array([mean, spread])
    return Normalised(
        data, s_squared, centric, epsilon, expected, amplitudes, reliability, posterior, translation
    )
