"""Predict, refine and assess protein structures on an ordinary CPU."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Each public name's module, imported on first use so that a command loads only what it needs.
_PUBLIC = {
    "predict": "api.predict",
    "PredictOptions": "prediction.options",
    "contacts": "api.contacts",
    "domains": "api.domains",
    "refine": "api.refine",
    "RefineOptions": "refinement.options",
    "rank": "api.rank",
    "RankOptions": "api.rank",
    "inspect": "api.inspect",
    "InspectOptions": "api.inspect",
    "score": "api.score",
    "ScoreOptions": "api.score",
    "noe": "api.noe",
    "mr": "api.mr",
    "MrOptions": "api.mr",
    "assess": "api.assess",
    "AssessOptions": "assessment.options",
    "ablate": "api.ablate",
    "AblateOptions": "assessment.ablation.options",
    "build_library": "api.library",
    "download": "api.download",
    "Progress": "progress",
    "FunnelfoldError": "errors",
    "InputError": "errors",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    found = getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
    if not isinstance(found, type):
        from funnelfold.parallel import one_blas_thread

        found = one_blas_thread()(found)
        found.__module__ = __name__  # where pickle will look for it
    return globals().setdefault(name, found)
