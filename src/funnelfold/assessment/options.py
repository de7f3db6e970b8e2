"""What an assessment can be asked."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from funnelfold.errors import InputError

WEIGHTS = {"gdt_ha": 4.0, "rmsd": 1.0, "gdc_sc": 1.0, "sphere_grinder": 1.0, "molprobity": 1.0}
MOST_TRIALS = 100_000


def parse_weights(text: str) -> dict[str, float]:
    """From `gdt_ha=2,rmsd=0`, or five numbers in the order of WEIGHTS."""
    parts = [part.strip().partition("=") for part in re.split("[,;]", text) if part.strip()]
    try:
        if len(parts) == len(WEIGHTS) and not any(sign for _, sign, _ in parts):
            return {name: float(value) for name, (value, _, _) in zip(WEIGHTS, parts, strict=True)}
        return {name.strip().lower().replace("-", "_"): float(value) for name, _, value in parts}
    except ValueError:
        raise InputError(
            f"--weights is {text!r}; write it as gdt_ha=2,rmsd=0, or as five numbers for "
            f"{', '.join(WEIGHTS)}."
        ) from None


@dataclass(frozen=True, kw_only=True)
class AssessOptions:
    only_groups: tuple[str, ...] = ()
    skip_targets: tuple[str, ...] = ()
    servers: bool = False  # only the groups that the Prediction Center's tables mark as servers
    trials: int = 1000  # random weightings, or sets of targets
    seed: int = 0
    # Refinement
    weights: Mapping[str, float] = field(default_factory=dict)  # changes to WEIGHTS
    min_targets: int = 1  # a group with fewer gets no rank
    experiments: bool = True  # whether NOE and diffraction data are used
    reference_group: str | None = None  # shared with an earlier round
    earlier_reference_group: str | None = None  # its name there, if that differs
    # Prediction
    group: str | None = None  # set against the others; by default the winner
    floor: float = 0.0  # of a z-score, and what a skipped target scores
    drop: int = 5  # targets left out of each trial

    def __post_init__(self) -> None:
        for name, weight in self.weights.items():
            if name not in WEIGHTS:
                raise InputError(f"There is no weight {name!r}; choose from {', '.join(WEIGHTS)}.")
            if not 0 <= weight < math.inf:
                raise InputError(f"The weight of {name} must be a number from 0 up, not {weight}.")
        if not any(self.all_weights.values()):
            raise InputError("At least one weight must be above 0.")
        if not 1 <= self.trials <= MOST_TRIALS:
            raise InputError(f"--trials runs from 1 to {MOST_TRIALS}, not {self.trials}.")
        if not -math.inf < self.floor <= 0:
            raise InputError(f"--floor is 0 or below, such as -2; not {self.floor}.")
        for name, least in (("seed", 0), ("drop", 0), ("min_targets", 1)):
            if getattr(self, name) < least:
                raise InputError(f"--{name.replace('_', '-')} must be {least} or more.")

    @property
    def all_weights(self) -> dict[str, float]:
        return WEIGHTS | dict(self.weights)
