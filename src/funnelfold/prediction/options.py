"""The choices that decide what a prediction produces. Nothing heavy is imported here."""

from dataclasses import dataclass, fields
from typing import Any, Literal, get_args

from funnelfold.errors import InputError

Effort = Literal["quick", "standard", "thorough"]
LanguageModelSize = Literal["large", "small", "none"]
ContactMethod = Literal["combined", "language-model", "epc-map", "coevolution"]
Contacts = Literal[ContactMethod, "none"]
ContactList = Literal["weighted", "equal"]
Search = Literal["hybrid", "model-based", "monte-carlo"]
Selector = Literal["auto", "energy", "prosa", "dope", "cluster"]
Modelling = Literal["blend", "either-or"]
Preset = Literal["rbo-aleph"]

PRESETS: dict[Preset, dict[str, Any]] = {
    "rbo-aleph": {
        "language_model": "none",
        "contacts": "epc-map",
        "contact_list": "equal",
        "search": "model-based",
        "select": "prosa",
        "modelling": "either-or",
    }
}


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    """The same sequence, library and options give the same models, on any number of threads."""

    effort: Effort = "standard"
    language_model: LanguageModelSize = "large"
    contacts: Contacts = "combined"
    contact_list: ContactList = "weighted"  # the top 3 L by probability, or the paper's 1.5 L at one depth
    search: Search = "hybrid"
    select: Selector = "auto"
    templates: bool = True  # from the library
    modelling: Modelling = "blend"  # templates weighed against the network's geometry, or in its place
    identity_cap: float = 100  # percent; library templates that are more identical are left out
    seed: int = 0
    first_residue: int = 1
    keep_decoys: bool = False

    @classmethod
    def from_preset(cls, preset: Preset, **changes: Any) -> PredictOptions:
        if preset not in PRESETS:
            raise InputError(f"The preset must be one of {', '.join(PRESETS)}, not {preset!r}.")
        return cls(**PRESETS[preset] | changes)

    def __post_init__(self) -> None:
        for field in fields(self):
            choices, value = get_args(field.type), getattr(self, field.name)
            if choices and value not in choices:
                raise InputError(f"{field.name} must be one of {', '.join(choices)}, not {value!r}.")
        if not 1 < self.identity_cap <= 100:
            raise InputError(
                f"The identity cap is a percentage over 1 and up to 100, not {self.identity_cap}."
            )
        if self.seed < 0:
            raise InputError(f"The seed must be 0 or more, not {self.seed}.")
