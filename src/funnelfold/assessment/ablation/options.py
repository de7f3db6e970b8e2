"""Which variants an ablation runs, and how it compares them. Nothing heavy is imported here."""

from dataclasses import dataclass
from typing import Literal, get_args

from funnelfold.assessment.options import AssessOptions
from funnelfold.errors import InputError
from funnelfold.prediction.options import PRESETS, Effort, PredictOptions, Search, Selector

Evidence = Literal["none", "epc-map", "language-model", "combined"]
NetworkSize = Literal["large", "small"]

AXES = "evidence", "search", "select"
CHOICES = {"evidence": get_args(Evidence), "search": get_args(Search), "select": get_args(Selector)}
WITH_NETWORK = "language-model", "combined"


def variant_name(*choices: str) -> str:
    return "/".join(choices)


DEFAULT_VARIANT = variant_name(PredictOptions.contacts, PredictOptions.search, PredictOptions.select)
PAPERS_VARIANT = variant_name(*(PRESETS["rbo-aleph"][name] for name in ("contacts", "search", "select")))


@dataclass(frozen=True, kw_only=True)
class AblateOptions:
    evidence: tuple[Evidence, ...] = ("none", "epc-map", "combined")
    search: tuple[Search, ...] = CHOICES["search"]
    select: tuple[Selector, ...] = CHOICES["select"]
    effort: Effort = "quick"
    language_model: NetworkSize = "large"
    every: int = 1  # of the benchmark's targets
    seed: int = 0
    baseline: str | None = None  # the variant that the others are set against
    trials: int = AssessOptions.trials
    drop: int = AssessOptions.drop
    floor: float = AssessOptions.floor

    def __post_init__(self) -> None:
        for axis, choices in (CHOICES | {"language_model": get_args(NetworkSize)}).items():
            given = getattr(self, axis)
            given = (given,) if isinstance(given, str) else tuple(given)
            if not given or not set(given) <= set(choices):
                raise InputError(f"{axis} must be among {', '.join(choices)}, not {given!r}.")
            if axis in AXES:
                object.__setattr__(self, axis, tuple(each for each in choices if each in given))
        if self.every < 1:
            raise InputError(f"--every must be 1 or more, not {self.every}.")
        if self.baseline is not None and self.baseline not in self.variants:
            raise InputError(f"The baseline must be a variant of the grid, such as {self.variants[0]}.")
        PredictOptions(effort=self.effort, seed=self.seed)
        AssessOptions(trials=self.trials, drop=self.drop, floor=self.floor)

    @property
    def variants(self) -> list[str]:
        return [variant_name(a, b, c) for a in self.evidence for b in self.search for c in self.select]

    def predicting(self, evidence: Evidence) -> PredictOptions:
        """`combined` is `predict`'s default; the others fold ab initio, the first two as in the paper."""
        if evidence in WITH_NETWORK:
            return PredictOptions(
                effort=self.effort,
                seed=self.seed,
                contacts=evidence,
                language_model=self.language_model,
                templates=evidence == "combined",
            )
        return PredictOptions.from_preset(
            "rbo-aleph", effort=self.effort, seed=self.seed, contacts=evidence, templates=False
        )
