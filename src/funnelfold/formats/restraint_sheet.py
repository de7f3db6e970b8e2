"""Finding the columns and rows of a restraint table, as a spreadsheet saves it or a person types it."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from funnelfold.errors import InputError

LONGEST_TITLE = 100  # lines above the header
LONGEST_HEADER = 4000  # characters
TYPO_LIKENESS = 0.75
DELIMITERS = "\t;, "

COLUMNS = ("residue1", "residue2", "atom1", "atom2", "lower", "upper", "confidence", "kind")
# Each column's other names, in lower case without spaces or punctuation.
_NAMES = {
    "residue1": "res(idue|id|i|num)?[1ia]",
    "residue2": "res(idue|id|i|num)?[2jb]",
    "atom1": "atom(name)?[1ia]",
    "atom2": "atom(name)?[2jb]",
    "lower": "(lower|min|minimum)(bound|limit|dist|distance)?",
    "upper": "(upper|max|maximum)(bound|limit|dist|distance)?",
    "confidence": "conf(idence)?|prob(ability)?",
    "kind": "(restraint)?(kind|type)",
    "chain1": "(chain|protein)[1a]",
    "chain2": "(chain|protein)[2b]",
}
_UNIT = re.compile(r"(?:[(\[]|[\s_/])\s*(nm|%|å|\ufffd|angstroms?|ångströms?)\s*[)\]]?$|[(\[].*[)\]]$")
_LIKE_A_BOUND = re.compile("dist|bound|limit|cutoff")
_LIKE_A_RESIDUE = re.compile(r"[A-Za-z]{0,3}-?\d+\s*")
_BLANK = {"", "-", "–", "—", ".", "na", "n/a", "#n/a", "nan", "none", "null"}
_PLAIN = str.maketrans({"−": "-", "α": "A", "β": "B", "γ": "G", "δ": "D", "ε": "E", "ζ": "Z", "η": "H"})  # noqa: RUF001


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_PLAIN).strip()


def _heading(cell: str) -> tuple[str, str]:
    """A column's name, ours if it is one that we know, and the unit that follows it."""
    text = _plain(cell).lower()
    unit = _UNIT.search(text)
    name = re.sub(r"[\W_]", "", text[: unit.start()] if unit else text)
    known = (column for column, names in _NAMES.items() if re.fullmatch(names, name))
    return next(known, name), (unit and unit[1]) or ""


def _reader(lines: list[str], delimiter: str) -> Any:
    if delimiter == " ":
        lines = [line.replace("\t", " ").strip() + "\n" for line in lines]
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)


def split_cells(line: str, delimiter: str) -> list[str]:
    """Of a line that may or may not belong to the table."""
    try:
        return next(_reader([line], delimiter), []) if len(line) <= LONGEST_HEADER else []
    except csv.Error:
        return []


@dataclass(frozen=True)
class Sheet:
    path: Path
    header_line: int  # from 1
    header: list[str]
    delimiter: str
    lines: list[str]  # below the header

    @classmethod
    def find(cls, path: Path, text: str) -> Sheet | None:
        """None unless one of the first lines names a column of residues."""
        headers = []
        for number, line in enumerate(text.split("\n", LONGEST_TITLE)[:LONGEST_TITLE], 1):
            if line.startswith("PFRMAT"):
                return None
            for delimiter in DELIMITERS:
                cells = split_cells(line.removeprefix("#"), delimiter)
                lacking = len(set(COLUMNS[:2]) - {_heading(cell)[0] for cell in cells})
                if lacking + line.startswith("#") < 2:
                    headers.append((lacking, line.startswith("#"), number, cells, delimiter))
                    break
        if not headers:
            return None
        *_, number, cells, delimiter = min(headers)  # a title or a comment may mention columns too
        lines = [line + "\n" for line in text.split("\n")]
        for above, line in enumerate(lines[: number - 1], 1):
            if sum(bool(_LIKE_A_RESIDUE.fullmatch(cell)) for cell in split_cells(line, delimiter)[:2]) == 2:
                raise InputError(f"{path}, line {above}: this row stands above the header; move it below.")
        return cls(path, number, cells, delimiter, lines[number:])

    def columns(self) -> tuple[dict[str, tuple[int, str]], list[str]]:
        """Each known column's place and unit, and the titles of the others."""
        known: dict[str, tuple[int, str]] = {}
        others = {}
        where = f"{self.path}, line {self.header_line}:"
        for place, title in enumerate(self.header):
            name, unit = _heading(title)
            if name in known:
                raise InputError(f"{where} two columns give {name}; keep one.")
            if name in _NAMES:
                known[name] = place, unit
            elif name:
                others[name] = title.strip()[:40]
        absent = [column for column in COLUMNS if column not in known]
        for name, title in others.items():
            meant = get_close_matches(name, absent, 1, TYPO_LIKENESS)
            if meant or ("upper" in absent and _LIKE_A_BOUND.search(name)):
                raise InputError(
                    f"{where} there is no column {title!r}; if it is {(meant or ['upper'])[0]!r}, "
                    f"call it that, and otherwise remove it. The columns are {', '.join(COLUMNS)}."
                )
        if lacking := [column for column in COLUMNS[:2] if column in absent]:
            raise InputError(f"{where} the header lacks the column {lacking[0]!r}.")
        return known, list(others.values())

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row's line and its cells, one for each title, with an empty one for any way of saying none."""
        lines = ["\n" if line.lstrip(' "').startswith("#") else line for line in self.lines]
        reader, number, width = _reader(lines, self.delimiter), self.header_line + 1, len(self.header)
        titled = max(place for place, title in enumerate(self.header, 1) if title.strip())
        try:
            for row in reader:
                cells = ["" if cell.lower() in _BLANK else cell for cell in map(_plain, row)]
                if any(cells[titled:]) or (self.delimiter == " " and 0 < len(row) < width):
                    remedy = (
                        "put - for an empty one" if len(row) < width else "quote any with a separator in it"
                    )
                    raise InputError(
                        f"{self.path}, line {number}: {len(row)} cells under {titled} titles; {remedy}."
                    )
                if any(cells) and row != self.header:
                    yield number, cells + [""] * (width - len(cells))
                number = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"{self.path}, line {number}: {error}; check the quotation marks.") from None
