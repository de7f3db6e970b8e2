"""Rigid-body refinement, which fits each copy's share of the scattering and its error too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.likelihood import Likelihood, Placement, Scatterer, scattering
from funnelfold.experiment.mr.symmetry import fractionaliser
from funnelfold.protein.vectors import Array

# What a unit of each variable is, chosen so that all bend the LLG about alike.
SHIFT, LOG_SHARE, RMS = 0.3, 0.8, 0.25  # Å by which atoms move; none; Å
DIFFERENCE = 0.01  # units
LOWEST_RMS, HIGHEST_RMS = 0.1, 3.0  # Å
LOWEST_SHARE = 0.005
MOST_EVALUATIONS = 30
TOLERANCE = 5e-4  # of the LLG


def _turns(placement: Placement, vectors: Array) -> Array:
    return (
        Rotation.from_rotvec(vectors * 1.2 * SHIFT / placement.body.radius).as_matrix() @ placement.rotation
    )


def _changed(placement: Placement, x: Array) -> Placement:
    return replace(
        placement,
        rotation=_turns(placement, x[:3]),
        centre=placement.centre + SHIFT * x[3:6],
        share=placement.share * float(np.exp(LOG_SHARE * x[6])),
        rms=placement.rms + RMS * float(x[7]),
    )


def _neighbours(crystal: Crystal, start: Placement, x: Array) -> tuple[Scatterer, float, Array]:
    """A changed copy, its rms, and (7, N) structure factors: as it is, and after a step in each motion."""
    now, steps = _changed(start, x), DIFFERENCE * np.eye(3)
    scatterer = Scatterer(crystal, now.body, now.share, now.rms)
    positions = (now.centre + SHIFT * np.vstack([np.zeros(3), steps])) @ fractionaliser(crystal.cell).T
    shifted = scatterer.factors(scatterer.readings(now.rotation), positions)
    turned = [
        scatterer.factors(scatterer.readings(each), positions[:1]) for each in _turns(start, x[:3] + steps)
    ]
    return scatterer, now.rms, np.vstack([shifted[:1], *turned, shifted[1:]])


def refine(
    crystal: Crystal, moving: Sequence[Placement], fixed: Sequence[Placement] = ()
) -> tuple[list[Placement], float]:
    """The moving copies at the nearest maximum of the LLG, and that LLG."""
    base = scattering(crystal, fixed)

    def objective(x: Array) -> tuple[float, Array]:
        copies = [_neighbours(crystal, *pair) for pair in zip(moving, x.reshape(-1, 8), strict=True)]
        likelihood = Likelihood(crystal, base[1] + sum(scatterer.explained for scatterer, _, _ in copies))
        gain, by_factor, by_variance = likelihood.slopes(base[0] + sum(rows[0] for _, _, rows in copies))
        gradient = []
        for scatterer, rms, rows in copies:
            by_motion = ((rows[1:] - rows[0]) @ by_factor.conj()).real / DIFFERENCE
            by_log_sigma = (rows[0] * by_factor.conj()).real - 2 * scatterer.explained * by_variance
            by_rms = -4 * np.pi**2 / 3 * rms * (by_log_sigma @ crystal.s_squared)
            gradient += [*by_motion, LOG_SHARE * by_log_sigma.sum() / 2, RMS * by_rms]
        return -gain, -np.array(gradient, float)

    bounds: list[tuple[float | None, float | None]] = []
    for each in moving:
        shares = np.log(np.array([LOWEST_SHARE * min(each.share * 10, 1), 1]) / each.share) / LOG_SHARE
        errors = (np.array([LOWEST_RMS, HIGHEST_RMS]) - each.rms) / RMS
        bounds += [*[(None, None)] * 6, tuple(shares), tuple(errors)]
    options = {"maxfun": MOST_EVALUATIONS, "ftol": TOLERANCE, "maxls": 5}
    found = minimize(
        objective, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return [_changed(*pair) for pair in zip(moving, found.x.reshape(-1, 8), strict=True)], -float(found.fun)
