"""The structure factors of placed bodies, and the log-likelihood gain (LLG) of the data given them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import i0e

from funnelfold.experiment.mr.body import Body, moved
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.symmetry import fractionaliser
from funnelfold.kernels import inlined, kernel
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array

SOLVENT_SHARE, SOLVENT_B = 0.95, 300.0  # of Babinet's term; Å²
MOST_EXPLAINED = 0.97
STEPS_PER_UNIT = 128

_ARGUMENTS = np.arange(128 * STEPS_PER_UNIT) / STEPS_PER_UNIT
# ln I0 for acentric reflections and ln cosh for centric ones, less their argument.
_TABLES = np.log([i0e(_ARGUMENTS), (1 + np.exp(-2 * _ARGUMENTS)) / 2]).astype(np.float32)
_SINE = tuple(np.float32(each) for each in (3.1415926, -5.1677101, 2.5500773, -0.5982904, 0.0776559))


@inlined
def _half_sine(x: Any) -> Any:
    """sin(pi x) up to a half, in a form that vectorises."""
    square = x * x
    return x * (
        _SINE[0] + square * (_SINE[1] + square * (_SINE[2] + square * (_SINE[3] + square * _SINE[4])))
    )


@kernel
def _add_mates(readings: Array, mates: Array, positions: Array, scale: Array, out: Array) -> None:
    """For each fractional position, add the mates' (S, N) readings, shifted there and scaled, to a row."""
    real, imaginary = np.empty(len(scale), np.float32), np.empty(len(scale), np.float32)
    for place in range(len(positions)):
        x, y, z = positions[place]
        real[:], imaginary[:] = 0, 0
        for mate in range(len(mates)):
            first, second, third, values = mates[mate, 0], mates[mate, 1], mates[mate, 2], readings[mate]
            for n in range(len(scale)):
                turns = first[n] * x + second[n] * y + third[n] * z
                turns -= np.rint(turns)
                half, other = _half_sine(turns), _half_sine(np.float32(0.5) - abs(turns))
                sine, cosine = np.float32(2) * half * other, other * other - half * half
                real[n] += values[n].real * cosine - values[n].imag * sine
                imaginary[n] += values[n].real * sine + values[n].imag * cosine
        row = out[place]
        for n in range(len(scale)):
            row[n] += complex(scale[n] * real[n], scale[n] * imaginary[n])


@kernel
def _rice(factors: Array, linear: Array, square: Array, centric: Array, tables: Array, merit: Array) -> Array:
    """The part of each row's LLG that its factors decide. `merit` gets the last row's figures of merit."""
    totals, last = np.empty(len(factors)), np.float32(tables.shape[1] - 2)
    for row in range(len(factors)):
        values, total = factors[row], 0.0
        for n in range(len(values)):
            intensity = values[n].real * values[n].real + values[n].imag * values[n].imag
            argument = linear[n] * np.sqrt(intensity)
            place = min(last, argument * np.float32(STEPS_PER_UNIT))
            step = np.uint32(place)
            below = tables[centric[n], step]
            rise = tables[centric[n], step + np.uint32(1)] - below
            total += below + rise * (place - np.float32(step)) + argument - square[n] * intensity
            merit[n] = np.float32(1) + rise * np.float32(STEPS_PER_UNIT)
        totals[row] = total
    return totals


def sigma_a(s_squared: Array, share: float, rms: float) -> Array:
    """The correlation of a model's structure factors with the true ones."""
    protein = 1 - SOLVENT_SHARE * np.exp(-SOLVENT_B / 4 * s_squared)
    return np.sqrt(float(share) * protein) * np.exp(-2 * np.pi**2 * float(rms) ** 2 / 3 * s_squared)


@dataclass(frozen=True, eq=False)
class Placement:
    body: Body
    rotation: Array  # (3, 3)
    centre: Array  # (3,) Å
    share: float  # of the asymmetric unit's scattering that it accounts for
    rms: float  # Å, the error of its coordinates

    @property
    def ca(self) -> Array:
        return self.body.ca @ self.rotation.T + self.centre

    @property
    def chains(self) -> list[Structure]:
        return moved(self.body.chains, self.rotation, self.centre)


@dataclass(frozen=True, eq=False)
class Scatterer:
    """A body of some quality in a crystal, ready to be put anywhere."""

    crystal: Crystal
    body: Body
    share: float
    rms: float

    @cached_property
    def correlation(self) -> Array:
        return sigma_a(self.crystal.s_squared, self.share, self.rms)

    @cached_property
    def scale(self) -> Array:
        return self.crystal.weights[0] * self.correlation / self.body.mean_amplitude(self.crystal.s_squared)

    @cached_property
    def explained(self) -> Array:
        """(N,) the share of each reflection's variance that one copy accounts for."""
        return self.crystal.weights[1] * self.correlation**2

    def shifts(self, offset: Array | None) -> Array:
        """(S, N) factors on the readings, which bring in a parallel partner if there is an offset."""
        if offset is None:
            return self.crystal.phase_shifts
        partner = np.exp(2j * np.pi * np.einsum("i,sin->sn", offset, self.crystal.mates))
        return (self.crystal.phase_shifts * (1 + partner)).astype(np.complex64)

    def readings(self, rotation: Array, shifts: Array | None = None) -> Array:
        """(S, N) the scattering of each mate, with the body at the origin."""
        matrix = (fractionaliser(self.crystal.cell) @ rotation).T
        return self.body.transform.read(
            matrix, self.crystal.mates, self.shifts(None) if shifts is None else shifts
        )

    def factors(self, readings: Array, positions: Array, fixed: Array | complex = 0) -> Array:
        """(P, N) structure factors for (P, 3) fractional positions, on top of fixed ones."""
        out = np.empty((len(positions), len(self.crystal)), np.complex64)
        out[:] = fixed
        _add_mates(readings, self.crystal.mates, np.ascontiguousarray(positions, np.float32), self.scale, out)
        return out


def scattering(crystal: Crystal, placements: Iterable[Placement]) -> tuple[Array, Array]:
    """(N,) the structure factors of some placements, and the variance that they explain."""
    factors, explained = np.zeros(len(crystal), np.complex64), np.zeros(len(crystal), np.float32)
    for each in placements:
        scatterer = Scatterer(crystal, each.body, each.share, each.rms)
        position = fractionaliser(crystal.cell) @ each.centre
        factors = scatterer.factors(scatterer.readings(each.rotation), position[None], factors)[0]
        explained += scatterer.explained
    return factors, explained


class Likelihood:
    """Rice's distribution against Wilson's, for models that explain a given share of the variance."""

    def __init__(self, crystal: Crystal, explained: Array) -> None:
        self.observed, self.centric = crystal.amplitudes, crystal.centric
        self.half = np.where(self.centric, np.float32(0.5), np.float32(1))
        self.variance = 1 - explained.clip(max=MOST_EXPLAINED).astype(np.float32)
        self.square = self.half / self.variance
        self.linear = 2 * self.square * self.observed
        constant = self.observed**2 * (self.half - self.square) - self.half * np.log(self.variance)
        self.constant = float(constant.sum(dtype=float))

    def _evaluate(self, factors: Array) -> tuple[Array, Array]:
        merit = np.empty_like(self.linear)
        return self.constant + _rice(factors, self.linear, self.square, self.centric, _TABLES, merit), merit

    def gains(self, factors: Array) -> Array:
        """(P,) the LLG of each row of (P, N) structure factors."""
        return self._evaluate(factors)[0]

    def merit(self, factors: Array) -> Array:
        """(N,) the expected cosine of each phase's error."""
        return self._evaluate(factors[None])[1]

    def slopes(self, factors: Array) -> tuple[float, Array, Array]:
        """The LLG, and its (N,) derivatives by the structure factors and by the unexplained variance."""
        (gain,), merit = self._evaluate(factors[None])
        size = np.abs(factors)
        by_factor = 2 * self.square * factors * (merit * self.observed / np.maximum(size, 1e-12) - 1)
        misfit = self.observed**2 + size**2 - 2 * merit * self.observed * size
        return float(gain), by_factor, self.square * (misfit / self.variance - 1)


def log_likelihood_gain(crystal: Crystal, placements: Iterable[Placement]) -> float:
    factors, explained = scattering(crystal, placements)
    return float(Likelihood(crystal, explained).gains(factors[None])[0])
