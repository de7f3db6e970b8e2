"""Which rows of a round count, and why the others do not."""

import math
import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import pandas as pd
from pandas import DataFrame, Series

from funnelfold.assessment.options import AssessOptions
from funnelfold.errors import InputError
from funnelfold.formats.round_sheet import MEASURES
from funnelfold.formats.submissions import OF_GROUPS, Role, ScoreRow

MOST_MISSING_RESIDUES, MOST_MISSING_ATOMS = 1, 10
WHOSE = ["target", "group", "model"]
TEXTS = ["target", "role", "group", "source", "range", "error"]


def check_names(kind: str, wanted: Iterable[str | None], present: Iterable[str]) -> None:
    names = sorted(set(present) - {""})
    for name in wanted:
        if name is not None and name not in names:
            like = [each for each in names if each.lstrip("0").lower() == name.lstrip("0").lower()]
            like = like or get_close_matches(name, names, 5, 0)
            raise InputError(f"There is no {kind} {name!r}; the nearest are {', '.join(map(repr, like))}.")


def lookalikes(kind: str, names: Iterable[str]) -> list[str]:
    """Notes on names that differ only as typing or a spreadsheet might make them differ."""
    alike: dict[str, list[str]] = {}
    for name in sorted(set(names) - {""}):
        alike.setdefault(name.casefold().lstrip("0"), []).append(repr(name))
    return [f"{' and '.join(each)} count as different {kind}s." for each in alike.values() if len(each) > 1]


def as_table(rows: Sequence[ScoreRow], options: AssessOptions) -> DataFrame:
    """The rows that the options ask for, with every column and in an order that is not the input's."""
    table = DataFrame(rows).reindex(columns=[*TEXTS, "model", "server", *MEASURES])
    table[TEXTS] = table[TEXTS].astype(object).fillna("").astype(str)
    table = table.astype(dict.fromkeys(["model", "server", *MEASURES], float))
    wanted = table.group.isin(options.only_groups) if options.only_groups else table.group.notna()
    if options.servers:
        if not (table.server == 1).any():
            raise InputError("Only the Prediction Center's tables mark servers; name them with --only-group.")
        wanted &= table.group.isin(table.group[table.server == 1])
    table = table[(wanted | ~table.role.isin(OF_GROUPS)) & ~table.target.isin(options.skip_targets)]
    return table.sort_values(WHOSE, kind="stable", ignore_index=True)


class Sieve:
    """Takes rows away rule by rule, and keeps the list."""

    def __init__(self, rows: DataFrame) -> None:
        self.rows, self._lost = rows, list[DataFrame]()
        self.drop(rows.error != "", "failed", rows.error)
        wholes = {found[1] for name in set(self.rows.target) if (found := re.fullmatch(r"(.+)-D\d+", name))}
        self.drop(self.rows.target.isin(wholes), "whole target", "Its domains are assessed.")

    def drop(self, unwanted: Series, cause: str, reason: str | Series) -> None:
        self._lost.append(self.rows[[*WHOSE, "source"]].assign(cause=cause, reason=reason)[unwanted])
        self.rows = self.rows[~unwanted]

    def need(self, score: str) -> None:
        lacking = self.rows[score].isna() & (self.rows.role != Role.REFERENCE)
        self.drop(lacking, "no score", f"It has no {score}.")

    def drop_incomplete(self) -> None:
        rows = self.rows
        lacking = (rows.missing_residues > MOST_MISSING_RESIDUES) | (rows.missing_atoms > MOST_MISSING_ATOMS)
        counts = zip(rows.missing_residues[lacking], rows.missing_atoms[lacking], strict=True)
        reasons = Series([_lack(*each) for each in counts], rows.index[lacking], object)
        self.drop(lacking & rows.role.isin(OF_GROUPS), "incomplete", reasons)

    def drop_duplicates(self, score: str) -> None:
        """Of one model's rows the best is kept, as the Prediction Center does with a model in segments."""
        rows = self.rows.sort_values([score, *MEASURES], ascending=False, kind="stable")
        same = rows.duplicated([*WHOSE, "role", "range", *MEASURES]) & (rows.role != Role.ENSEMBLE)
        self.drop(same.sort_index(), "duplicate", "It repeats another row.")
        rows = rows[~same]
        worse = rows.duplicated([*WHOSE, "role", "range"]) & rows.role.isin([Role.SUBMISSION, Role.CONTACTS])
        self.drop(
            worse.sort_index(), "duplicate", f"Another row for this model is kept: the best by {score}."
        )

    def of(self, role: Role) -> DataFrame:
        return self.rows[self.rows.role == role]

    @property
    def exclusions(self) -> DataFrame:
        return pd.concat(self._lost).sort_index().reset_index(drop=True)

    def refusal(self, cause: str) -> InputError:
        """For when nothing is left."""
        reasons = self.exclusions.reason.value_counts().head(3)
        return InputError("\n  ".join([cause, *(f"{n} left out: {why}" for why, n in reasons.items())]))


def _lack(residues: float, atoms: float) -> str:
    if math.isinf(atoms):
        return "It has no side chains."
    counts = [f"{n:.0f} {what}" for n, what in ((residues, "residues"), (atoms, "heavy atoms")) if n > 1]
    return f"It lacks {' and '.join(counts)} of the start."


def exclusion_notes(exclusions: DataFrame) -> list[str]:
    if exclusions.empty:
        return []
    counts = ", ".join(f"{count} {cause}" for cause, count in exclusions.cause.value_counts().items())
    return [f"Left out, and listed in exclusions.tsv: {counts}."]
