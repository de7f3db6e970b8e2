"""Printing a result for each model: its notes on stderr, its row on stdout, and the exit status."""

from collections.abc import Mapping, Sequence
from typing import Any

import typer

from funnelfold.cli.common import SOME_FAILED
from funnelfold.cli.tables import TableFormat, print_table
from funnelfold.formats.tables import Cell, printable
from funnelfold.progress import Progress

MOST_NOTES = 20


def _cell(value: Any, decimals: int | None) -> Cell:
    if isinstance(value, tuple):
        return " ".join(value) or None
    if isinstance(value, float):
        return round(value, decimals) + 0.0
    return value if value is None or isinstance(value, int) else str(value)


def print_results(
    columns: Mapping[str, int | None], results: Sequence[Any], style: TableFormat, progress: Progress
) -> None:
    """Results have the columns as attributes, and `model`, `notes` and `error`. Each note is said once."""
    first = {note: result.model for result in reversed(results) for note in result.notes}
    for note in list(dict.fromkeys(note for result in results for note in result.notes))[:MOST_NOTES]:
        progress.note(printable(f"{first[note]}: {note}"))
    columns = {**columns, **({} if style == TableFormat.TABLE else {"notes": None}), "error": None}
    rows = (
        {name: _cell(getattr(each, name), places) for name, places in columns.items()} for each in results
    )
    print_table(columns, rows, style, max(len(str(result.model)) for result in results))
    if failures := sum(result.error is not None for result in results):
        progress.note(f"{failures} of the models could not be used; see the error column.")
        raise typer.Exit(SOME_FAILED)
