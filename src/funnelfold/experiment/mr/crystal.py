"""The reflections that a search or a score uses, in one space group."""

from dataclasses import dataclass, replace
from functools import cached_property

import gemmi
import numpy as np

from funnelfold.errors import InputError
from funnelfold.experiment.mr.normalisation import Normalised
from funnelfold.experiment.mr.symmetry import operations
from funnelfold.formats.reflections import FEWEST_REFLECTIONS
from funnelfold.protein.vectors import Array

LOWEST_RESOLUTION = 25.0  # Å; beyond it the solvent scatters more than the protein
USUAL_RESOLUTION, ENOUGH_REFLECTIONS = 2.5, 8000  # finer data are used only up to this count
MOST_TERMS = 1_000_000  # N times S


@dataclass(frozen=True, eq=False)
class Crystal:
    source: Normalised
    used: slice
    group: gemmi.SpaceGroup
    paired: bool = False  # whether copies come in pairs, one after the other, at the pseudo-translation

    @classmethod
    def prepare(cls, source: Normalised, resolution: float | None = None) -> Crystal:
        group, s_squared = source.data.group, source.s_squared
        first, last = np.searchsorted(
            s_squared, [LOWEST_RESOLUTION**-2, (resolution or USUAL_RESOLUTION) ** -2]
        )
        if resolution is None:
            last = min(max(last, ENOUGH_REFLECTIONS), MOST_TERMS // len(operations(group)[0]), len(s_squared))
        if last - first < FEWEST_REFLECTIONS / 2:
            raise InputError(
                f"Only {max(last - first, 0)} reflections lie between {LOWEST_RESOLUTION:g} Å and the "
                "resolution limit, which is too few."
            )
        return cls(source, slice(first, last), group)

    def __len__(self) -> int:
        return self.used.stop - self.used.start

    def within(self, resolution: float) -> Crystal:
        count = np.searchsorted(self.s_squared, resolution**-2).clip(min(FEWEST_REFLECTIONS, len(self)))
        return replace(self, used=slice(self.used.start, self.used.start + count))

    @property
    def cell(self) -> gemmi.UnitCell:
        return self.source.data.cell

    @property
    def unit_volume(self) -> float:
        """Of the asymmetric unit, in Å³."""
        return self.cell.volume / len(self.group.operations())

    @property
    def resolution(self) -> float:
        return float(self.s_squared[-1] ** -0.5)

    @cached_property
    def s_squared(self) -> Array:
        return self.source.s_squared[self.used].astype(np.float32)

    @cached_property
    def amplitudes(self) -> Array:
        return self.source.amplitudes[self.used].astype(np.float32)

    @cached_property
    def centric(self) -> Array:
        return self.source.centric[self.used].astype(np.uint8)

    @cached_property
    def mates(self) -> Array:
        """(S, 3, N) the indices at which each symmetry mate's transform is read."""
        mates = self.source.data.indices[self.used] @ operations(self.group)[0]
        return np.ascontiguousarray(mates.transpose(0, 2, 1), np.float32)

    @cached_property
    def phase_shifts(self) -> Array:
        """(S, N) what each operation's translation multiplies that reading by."""
        turns = operations(self.group)[1] @ self.source.data.indices[self.used].T
        return np.exp(2j * np.pi * turns).astype(np.complex64)

    @cached_property
    def weights(self) -> tuple[Array, Array]:
        """(N,) factors on a model's summed transforms, and on the share of the variance that it explains."""
        source, observed, modelled = self.source, np.ones(1), np.ones(1)
        if source.translation:
            observed = source.translation.observed[self.used]
            modelled = source.translation.exact[self.used] if self.paired else modelled
        trust = source.reliability[self.used] ** 2 / np.maximum(observed, modelled)
        scale = np.sqrt(trust / (len(self.mates) * source.epsilon[self.used]))
        return scale.astype(np.float32), (trust * modelled).astype(np.float32)

    @cached_property
    def pair_offsets(self) -> list[Array | None]:
        """The fractional offsets at which a copy's partner may lie, or only None."""
        if not (self.paired and self.source.translation):
            return [None]
        found: list[Array] = []
        for offset in operations(self.group)[0] @ self.source.translation.offset:
            apart = (offset + sign * other for other in found for sign in (1, -1))
            if all(np.abs((each - each.round()) * self.cell.parameters[:3]).max() > 0.5 for each in apart):
                found.append(offset)
        return list(found)
