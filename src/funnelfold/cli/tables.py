"""Printing rows as they come: aligned for people, or as TSV or JSON for programs."""

import json
from collections.abc import Iterable, Iterator, Mapping
from enum import StrEnum
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated

import typer

from funnelfold.formats.tables import Cell, Row, printable, tsv_line

if TYPE_CHECKING:
    from pandas import DataFrame

NUMBER_WIDTH = 6


class TableFormat(StrEnum):
    TABLE = "table"
    TSV = "tsv"
    JSON = "json"


Format = Annotated[
    TableFormat, typer.Option("--format", help="How to print the table.", case_sensitive=False)
]


def _aligned(columns: Mapping[str, int | None], rows: Iterable[Row], first_width: int) -> Iterator[str]:
    widths = [max(len(name), NUMBER_WIDTH if places else 0) for name, places in columns.items()]
    widths[0] = max(widths[0], first_width)

    def text(cell: Cell, places: int | None, width: int) -> str:
        if places is None:
            return printable("" if cell is None else str(cell)).ljust(width)
        return ("-" if cell is None else cell if isinstance(cell, str) else f"{cell:.{places}f}").rjust(width)

    heading: Row = {name: name for name in columns}
    for row in chain([heading], rows):
        yield "  ".join(map(text, map(row.get, columns), columns.values(), widths)).rstrip() + "\n"


def _json(columns: Iterable[str], rows: Iterable[Row]) -> Iterator[str]:
    yield "["
    for index, row in enumerate(rows):
        yield (
            ("," if index else "")
            + "\n"
            + json.dumps({name: row.get(name) for name in columns}, allow_nan=False)
        )
    yield "\n]\n"


def print_table(
    columns: Mapping[str, int | None], rows: Iterable[Row], style: TableFormat, first_width: int = 0
) -> None:
    """`columns` gives each name's decimals, None for text. Nothing prints until a row is ready."""
    rows = iter(rows)
    rows = chain(list(islice(rows, 1)), rows)
    if style == TableFormat.JSON:
        pieces = _json(columns, rows)
    elif style == TableFormat.TSV:
        pieces = chain([tsv_line(columns)], (tsv_line(map(row.get, columns)) for row in rows))
    else:
        pieces = _aligned(columns, rows, first_width)
    for piece in pieces:
        typer.echo(piece, nl=False)


def print_ranking(table: DataFrame, shown: Mapping[str, int | None], style: TableFormat) -> None:
    """On a terminal, only the `shown` columns that it has; the first of them names the rows."""
    from funnelfold.assessment.result import plain_rows

    columns = {name: places for name, places in shown.items() if name in table}
    width = max(map(len, table[next(iter(shown))]))
    print_table(
        columns if style == TableFormat.TABLE else dict.fromkeys(table), plain_rows(table), style, width
    )
