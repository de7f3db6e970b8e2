"""The choices that decide what a refinement produces. Nothing heavy is imported here."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from funnelfold.errors import InputError
from funnelfold.prediction.options import PredictOptions

Strategy = Literal["auto", "conservative", "adventurous", "dynamics", "reference"]
ModelSize = Literal["large", "small"]


def evidence_options(language_model: ModelSize, templates: bool, seed: int) -> PredictOptions:
    """For a prediction that only informs a refinement or a ranking."""
    if language_model not in get_args(ModelSize):
        raise InputError(f"language_model must be large or small, not {language_model!r}.")
    return PredictOptions(language_model=language_model, templates=templates, seed=seed)


@dataclass(frozen=True, kw_only=True)
class RefineOptions:
    """The same files and options give the same models on any number of threads, but for `dynamics`."""

    strategy: Strategy = "auto"
    focus: str | None = None  # regions that are known to be wrong, such as "45-58,75-79"
    chain: str | None = None  # by default the longest
    symmetry: bool = False  # keep clear of the neighbours in the file's crystal
    language_model: ModelSize = "large"
    templates: bool = True  # from the library
    picoseconds: float = 100.0  # of `dynamics`
    seed: int = 0
    keep_decoys: bool = False

    def __post_init__(self) -> None:
        if self.strategy not in get_args(Strategy):
            raise InputError(
                f"strategy must be one of {', '.join(get_args(Strategy))}, not {self.strategy!r}."
            )
        if not 0 < self.picoseconds < math.inf:
            raise InputError(f"The simulation must last over 0 ps, not {self.picoseconds:g}.")
        if self.strategy != "dynamics" and self.picoseconds != RefineOptions.picoseconds:
            raise InputError("--picoseconds is the length of --strategy dynamics; add that, or leave it out.")
        evidence_options(self.language_model, self.templates, self.seed)
