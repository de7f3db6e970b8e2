"""What a user brings for one protein."""

from dataclasses import dataclass

from funnelfold.protein.bounds import Bounds
from funnelfold.protein.msa import Msa
from funnelfold.protein.structure import Floats
from funnelfold.templates.given import NOTHING_GIVEN, Given


@dataclass(frozen=True, eq=False)
class Query:
    sequence: str
    msa: Msa | None = None
    bounds: Bounds | None = None
    secondary: Floats | None = None  # (L, 3) over SECONDARY_STATES, in place of our own prediction
    templates: Given = NOTHING_GIVEN
