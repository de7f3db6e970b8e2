"""What an assessment gives."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from pandas import DataFrame, Series

from funnelfold.assessment.options import AssessOptions
from funnelfold.formats.tables import Cell, Row

SELECTIONS = "first", "best"
DIGITS = 4  # decimals, or significant figures of a p-value

_WHOLE = re.compile(r"models?|groups|targets(_needed.*)?|rank(_.+)?|(wins|losses)_.+")


@dataclass(frozen=True, eq=False)
class Assessment:
    tables: Mapping[str, DataFrame]  # by the names of their files; an analysis without data has none
    options: AssessOptions  # with the choices that were left to the data filled in
    notes: tuple[str, ...] = ()

    @property
    def groups(self) -> DataFrame:
        return self.tables["groups"]

    @property
    def targets(self) -> DataFrame:
        return self.tables["targets"]

    @property
    def failures(self) -> int:
        """The files and models that could not be used, as against those that a rule left out."""
        return int((self.tables["exclusions"].cause == "failed").sum())


def is_whole(column: Series) -> bool:
    """Whether a column of numbers is one of counts or ranks, which a missing value turns to floats."""
    return column.dtype.kind in "iu" or bool(_WHOLE.fullmatch(str(column.name)))


def _cells(column: Series) -> list[Cell]:
    values = column.astype(object).where(column.notna(), None).tolist()
    if column.dtype.kind != "f":
        return values
    if is_whole(column):
        return [x if x is None else round(x) for x in values]
    if is_probability(str(column.name)):
        return [x if x is None else float(f"{x:.{DIGITS}g}") for x in values]
    return [x if x is None else round(x, DIGITS) + 0.0 for x in values]


def is_probability(column: str) -> bool:
    return column.partition("_")[0] == "p"


def plain_rows(table: DataFrame) -> list[Row]:
    """Rounded, and with None for what is undefined."""
    columns = [_cells(table[name]) for name in table]
    return [dict(zip(table, cells, strict=True)) for cells in zip(*columns, strict=True)]
