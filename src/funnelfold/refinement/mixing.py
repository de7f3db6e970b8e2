"""How far each residue follows each strategy, and how good the result will be."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy.special import expit

from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import laid_on
from funnelfold.selection.quality import Estimate, run_network
from funnelfold.selection.quality_signals import Readings, central_shift, in_context, lengths

WEIGHTS = Path(__file__).with_name("mixing.npz")

# The readings' four shifts, then those to the middle of each ensemble.
SHIFTS = "near_pull", "far_pull", "predicted", "predicted_locally", "relaxed", "rebuilt"
FOLLOWED = {"auto": SHIFTS, "conservative": ("near_pull", "relaxed"), "adventurous": SHIFTS[1:4] + SHIFTS[5:]}


@dataclass(frozen=True, eq=False)
class Proposals:
    """Where each source would move each CA of the start."""

    ca: Floats
    readings: Readings
    estimate: Estimate  # of the start
    ensembles: dict[str, list[Structure]]  # relaxed, rebuilt, or both

    @cached_property
    def _centres(self) -> dict[str, tuple[Array, Array]]:
        weights = 1 / (1 + self.estimate.errors)
        traces = {name: np.stack([x.ca for x in members]) for name, members in self.ensembles.items()}
        return {
            name: central_shift(laid_on(each, self.ca, weights), self.ca) for name, each in traces.items()
        }

    @cached_property
    def shifts(self) -> dict[str, Array]:
        own = dict(zip(SHIFTS, self.readings.shifts.swapaxes(0, 1), strict=False))
        return own | {name: shift for name, (shift, _) in self._centres.items()}

    def features(self, strategy: str) -> Array:
        shifts = [self.shifts[name] for name in FOLLOWED[strategy]]
        directions = [shift / np.exp(lengths(shift))[:, None] for shift in shifts]
        columns = [
            np.log(self.estimate.errors),
            *((a * b).sum(axis=1) for a, b in itertools.combinations(directions, 2)),
        ]
        columns += [lengths(self.shifts[name]) for name in FOLLOWED[strategy] if name in self._centres]
        return in_context(np.column_stack([self.readings.features, *columns]), self.ca)

    def mixed(self, strategy: str) -> tuple[Array, Estimate]:
        """The (L, 3) shift that is expected to score best, and what is expected of the shifted trace."""
        features = self.features(strategy)
        shares = expit(run_network(WEIGHTS, strategy, features))
        shift = np.einsum("lk,klx->lx", shares, [self.shifts[name] for name in FOLLOWED[strategy]])
        return shift, Estimate.from_outputs(run_network(WEIGHTS, f"{strategy}_outcome", features))
