"""Phases and σA-weighted map coefficients of a solution, for all reflections."""

from dataclasses import replace

import numpy as np
from scipy import fft

from funnelfold.experiment.mr.body import RATE, density
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.likelihood import Likelihood
from funnelfold.experiment.mr.normalisation import mean_intensities
from funnelfold.experiment.mr.placing import Solution
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array

REFLECTIONS_PER_SHELL, MOST_SHELLS = 500, 20
SIGMA_A = np.linspace(0, 0.96, 33)


def structure_factors(chains: list[Structure], crystal: Crystal) -> Array:
    """(N,) in electrons, without solvent."""
    values, blur = density(chains, crystal.cell, crystal.group, crystal.resolution, 1.15 * RATE)
    indices = crystal.source.data.indices[crystal.used]
    lower = indices[:, 2] < 0
    read = fft.rfftn(values)[*np.where(lower[:, None], -indices, indices).T]
    scale = crystal.cell.volume / values.size * np.exp(blur / 4 * crystal.s_squared)
    return np.where(lower, read, read.conj()) * scale


def _fitted_sigma_a(crystal: Crystal, calculated: Array) -> Array:
    """(N,) interpolated between the likeliest values in shells."""
    edges = np.linspace(0, len(crystal), np.clip(len(crystal) // REFLECTIONS_PER_SHELL, 1, MOST_SHELLS) + 1)
    middles, values = [], []
    for first, last in zip(edges[:-1].astype(int), edges[1:].astype(int), strict=True):
        shell = replace(crystal, used=slice(first, last))
        sigmas = SIGMA_A[:, None].astype(np.float32) * crystal.source.reliability[shell.used].astype(
            np.float32
        )
        gains = [
            Likelihood(shell, each**2).gains((each * calculated[shell.used])[None])[0] for each in sigmas
        ]
        middles.append(shell.s_squared.mean())
        values.append(SIGMA_A[np.argmax(gains)])
    return np.interp(crystal.s_squared, middles, values)


def phase_columns(solution: Solution) -> dict[str, tuple[str, Array]]:
    """By the labels that Coot and Refmac know, each with its MTZ type."""
    source = solution.crystal.source
    crystal = Crystal(source, slice(0, len(source.amplitudes)), solution.crystal.group)
    factors = structure_factors([chain for each in solution.placements for chain in each.chains], crystal)
    weights = source.epsilon * (source.translation.observed if source.translation else 1)
    expected = weights * mean_intensities(np.abs(factors) ** 2 / weights, 0, source.s_squared)
    calculated = (factors / np.sqrt(expected)).astype(np.complex64)
    sigma = _fitted_sigma_a(crystal, calculated)
    trusted = (sigma * source.reliability).astype(np.float32)
    merit = Likelihood(crystal, trusted**2).merit(trusted * calculated).clip(0, 1)
    scale, phases = np.sqrt(source.expected), np.degrees(np.angle(factors))
    amplitudes, sigmas = source.posterior * scale
    weighted, modelled = merit * amplitudes, sigma * np.abs(calculated) * scale
    columns = {
        "F": ("F", amplitudes),
        "SIGF": ("Q", sigmas),
        "FC": ("F", np.abs(factors)),
        "PHIC": ("P", phases),
    }
    best = np.where(source.centric, weighted, 2 * weighted - modelled)
    for label, phase_label, values in (("FWT", "PHWT", best), ("DELFWT", "PHDELWT", weighted - modelled)):
        values = values * (source.reliability > 0)
        columns |= {label: ("F", np.abs(values)), phase_label: ("P", (phases + 180 * (values < 0)) % 360)}
    return columns | {"FOM": ("W", merit)}
