"""The choices that decide what a prediction produces. Nothing heavy is imported here."""

from dataclasses import dataclass, fields
from typing import Literal, get_args

from funnelfold.errors import InputError

Effort = Literal["quick", "standard", "thorough"]
LanguageModelSize = Literal["large", "small", "none"]
Contacts = Literal["language-model", "none"]
Search = Literal["hybrid", "model-based", "monte-carlo"]
Selector = Literal["auto", "energy", "prosa", "dope", "cluster"]


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """The same sequence, library and options give the same models, on any number of threads."""

    effort: Effort = "standard"
    language_model: LanguageModelSize = "large"
    contacts: Contacts = "language-model"  # without a language model there are none
    search: Search = "hybrid"
    select: Selector = "auto"
    seed: int = 0
    first_residue: int = 1
    keep_decoys: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            choices, value = get_args(field.type), getattr(self, field.name)
            if choices and value not in choices:
                raise InputError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}.")
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")
