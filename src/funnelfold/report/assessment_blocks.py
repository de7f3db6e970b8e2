"""Tables and sentences that the pages of both assessments use."""

from collections.abc import Iterable, Iterator, Sequence

from pandas import DataFrame

from funnelfold.assessment.result import Assessment, is_probability, plain_rows
from funnelfold.formats.tables import Cell, printable
from funnelfold.report.page import Block, Table

MOST_ROWS = 300
MOST_NAMES = 12
SELECTION_TITLES = {"first": "First models", "best": "Best models"}


def _text(column: str, cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.2g}" if is_probability(column) else f"{cell:.3f}" if abs(cell) < 1 else f"{cell:.2f}"
    return "–" if cell is None else printable(str(cell))


def table_block(title: str, file: str, table: DataFrame, is_open: bool = False) -> Table:
    """`file` names the table that has every row and column."""
    columns = [(name, table[name].dtype.kind in "fiu") for name in table]
    rows = [[_text(*each) for each in row.items()] for row in plain_rows(table.head(MOST_ROWS))]
    rest = f"The first {MOST_ROWS} of {len(table):,} rows." if len(table) > MOST_ROWS else ""
    return Table(f"{title} ({file}.tsv)", columns, rows, rest, is_open)


def whole_table(result: Assessment, name: str, title: str, is_open: bool = False) -> list[Table]:
    """Nothing if the assessment lacks it."""
    return [table_block(title, name, result.tables[name], is_open)] if name in result.tables else []


def of_selection(table: DataFrame, selection: str) -> DataFrame:
    return table[table.selection == selection].drop(columns="selection")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def named(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - MOST_NAMES} more" if len(names) > MOST_NAMES else ""
    return ", ".join(names[:MOST_NAMES]) + more


def shortened(rows: Sequence[object] | DataFrame, most: int, noun: str) -> str:
    """For the caption of a figure that shows only so many rows."""
    return f" The first {most} of {len(rows)} {noun} are shown." if len(rows) > most else ""


def exclusion_blocks(result: Assessment) -> Iterator[Block]:
    exclusions = result.tables["exclusions"]
    if exclusions.empty:
        yield "Nothing was left out."
    else:
        by_cause = exclusions.groupby("cause").agg(
            rows=("cause", "size"),
            targets=("target", lambda each: named(each.unique())),
            groups=("group", lambda each: named(name for name in each.unique() if name)),
        )
        yield table_block("By cause", "exclusions", by_cause.reset_index(), True)
        yield table_block("Every exclusion", "exclusions", exclusions)
    yield from result.notes[:MOST_ROWS]
