"""Alignments as users have them: A3M, A2M, aligned FASTA, Stockholm, Clustal, or bare rows.

The records are split here, since Easel's parsers pad every insertion of an A3M file into memory and do not
name the record whose length is wrong.
"""

import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from funnelfold.errors import InputError
from funnelfold.formats.fasta import (
    CAUSES,
    PIR_HEADER,
    STAND_INS,
    RecordError,
    clean_sequence,
    read_sequences,
)
from funnelfold.formats.files import MEGABYTE, UniqueNames, as_typed, open_text
from funnelfold.protein.msa import GAP, LONGEST_QUERY, Msa, Rows
from funnelfold.protein.residues import AMINO_ACIDS, residue_types

LARGEST_FILE = 1024  # MB, unpacked
MOST_RECORDS, MOST_LINES = 1_000_000, 10_000_000
MOST_CELLS = 250_000_000  # records times residues of the query
CHANCE_IDENTITY = 0.15  # below it, a few rows without a gap are no alignment
FEW_ROWS = 10
SHORTEST_ROW = 20  # residues; the identity of fewer tells nothing

_GAPS = "-.~"
_WITHOUT_GAPS = str.maketrans("", "", _GAPS + "*")
_WITHOUT_INSERTIONS = str.maketrans("", "", string.ascii_lowercase + ".")
MODELLED = str.maketrans(STAND_INS)
_FOREIGN = re.compile(r"[^A-Za-z.~*-]")
_BLOCK_HEADER = re.compile(r"#\s*STOCKHOLM|CLUSTAL |MUSCLE \(", re.IGNORECASE)
_ANNOTATION = re.compile(r"(ss|sa|aa)_(pred|conf|dssp)$|Consensus$|.*_consensus$")  # HH-suite's
_COMPLEX_HEADER = re.compile(r"#\d+(,\d+)+\s+\d+(,\d+)+$")  # ColabFold's lengths and copies of chains


class _Record(NamedTuple):
    number: int
    name: str  # empty for a bare row
    text: str
    typed: str = ""  # the first record keeps its spaces, which tell words from residues

    def __str__(self) -> str:
        return f"record {self.number} ({self.name[:60]})" if self.name else f"row {self.number}"

    @property
    def residues(self) -> str:
        return self.text.translate(_WITHOUT_GAPS).upper().translate(MODELLED)


class _Fault(Exception):
    """What is wrong with the file, less its path."""


def read_msa(path: Path | str, target: str | None = None) -> Msa:
    """The alignment in the columns of its query, thinned if it is huge. One plain sequence gives one row.

    The query is the first row. Given the `target` sequence, it is the first row that spells it.
    """
    path, notes = Path(path), tuple[str, ...]()
    try:
        with open_text(path, LARGEST_FILE) as stream:
            alignments = _alignments(_lines(stream))
        if _is_bare_sequence(alignments[0], target):
            bare = read_sequences(path, LONGEST_QUERY)[0]
            alignments, notes = [[_Record(1, bare.name, bare.sequence, bare.sequence)]], bare.notes
        records, choices = _query_first(alignments, target)
        msa = _build(records, target)
    except _Fault as fault:
        raise InputError(f"{path}: {fault}.") from None
    name = UniqueNames().claim(records[0].name or path.name.partition(".")[0], "query")
    return replace(msa, name=name, notes=(*notes, *choices, *msa.notes)).thinned()


def a3m_text(name: str, msa: Msa) -> str:
    """The query under `name`, then the numbered homologues."""
    letters = np.frombuffer(f"{AMINO_ACIDS}-".encode(), np.uint8)
    rows = (f">{number}\n{letters[row].tobytes().decode()}\n" for number, row in enumerate(msa.rows[1:], 1))
    return f">{name}\n{msa.sequence}\n" + "".join(rows)


def _lines(stream: TextIO) -> Iterator[str]:
    """The lines that hold something. MMseqs2 and HH-suite leave NUL bytes between records."""
    for number, line in enumerate(iter(lambda: stream.readline(MEGABYTE), "")):
        if (not number and line.startswith("\ufffd")) or len(line) == MEGABYTE:
            raise _Fault("not an alignment in plain text; save it as A3M, FASTA or Stockholm in UTF-8")
        if number == MOST_LINES:
            raise _Fault(f"more lines than the limit of {MOST_LINES:,}; keep fewer rows, or save it as A3M")
        if line := as_typed(line).replace("\0", "").strip():
            yield line


def _alignments(lines: Iterator[str]) -> list[list[_Record]]:
    """The records of each alignment. Only Stockholm files hold more than one."""
    for line in lines:
        if _BLOCK_HEADER.match(line):
            if found := list(filter(None, map(_records, _interleaved(lines, line[0] == "#")))):
                return found
        elif _COMPLEX_HEADER.match(line):
            raise _Fault("this is the alignment of a complex; give that of a single chain")
        elif not line.startswith(("#", ";")):
            content = (each for each in chain([line], lines) if not each.startswith(("#", ";", "//")))
            if records := _records(_headed(content) if line[0] == ">" else (("", [row]) for row in content)):
                return [records]
    raise _Fault("holds no sequence")


def _headed(lines: Iterator[str]) -> Iterator[tuple[str, list[str]]]:
    name, parts = "", list[str]()
    for line in lines:
        if line[0] == ">":
            if name:
                yield name, parts
            name, parts = (line[1:].split(maxsplit=1) or ["unnamed"])[0], []
            if PIR_HEADER.match(name):  # the next line is a description
                name, _ = name[3:] or "unnamed", next(lines, "")
        else:
            parts.append(line)
    yield name, parts


def _interleaved(lines: Iterable[str], stockholm: bool) -> Iterator[Iterable[tuple[str, list[str]]]]:
    """Lines of a name and a piece of its row, which Clustal may follow with a residue number."""
    pieces: dict[str, list[str]] = defaultdict(list)
    for line in chain(lines, [] if stockholm else ["//"]):
        if line == "//" or len(pieces) > MOST_RECORDS:
            yield ((name, pieces.pop(name)) for name in list(pieces))
        elif line[0] != "#" and line.strip("*:. "):
            name, *piece = line.split()
            pieces[name].append("".join(piece).rstrip(string.digits))
    if pieces:
        raise _Fault("it is cut short: a Stockholm alignment ends with '//'")


def _records(entries: Iterable[tuple[str, list[str]]]) -> list[_Record]:
    records: list[_Record] = []
    for number, (name, parts) in enumerate(entries, 1):
        if number > MOST_RECORDS:
            raise _Fault(f"more rows than the limit of {MOST_RECORDS:,}; keep the best")
        if not _ANNOTATION.match(name):
            typed = "\n".join(parts)
            text = "".join(typed.split()) if name else typed  # a space in a bare row may follow a name
            records.append(_Record(number, name, text.removesuffix("*"), "" if records else typed))
    return records


def _unrelated(texts: list[str]) -> bool:
    """Whether the texts have no gap, and match the first no better than by chance."""
    if len(texts) < 2 or any(gap in text for text in texts for gap in _GAPS):
        return False
    same = [a == b for text in texts[1:100] for a, b in zip(texts[0].upper(), text.upper(), strict=False)]
    return sum(same) < CHANCE_IDENTITY * len(same)


def _is_bare_sequence(records: list[_Record], target: str | None) -> bool:
    """Whether lines without a header are one wrapped sequence, and not the rows that they look like."""
    if records[0].name or len(records) > LONGEST_QUERY:
        return False
    text = "".join(record.text for record in records)
    if any(gap in text for gap in _GAPS):
        return False
    lines = ["".join(record.residues.split()) for record in records]
    if len(lines) == 1 or re.search(r"\b\d+\b", text) or "".join(lines) == target:
        return True
    wrapped = len(set(map(len, lines[:-1]))) == 1 and len(lines[-1]) <= len(lines[0])
    stub = len(lines) == 2 and len(lines[1]) < min(SHORTEST_ROW, len(lines[0]) / 2)
    short = sum(map(len, lines)) <= LONGEST_QUERY
    return wrapped and short and lines[0] != target and (stub or _unrelated(lines))


def first_difference(query: str, target: str) -> int | None:
    """Search programs write X for the residues that they do not know, so X differs from none."""
    for index, pair in enumerate(zip(query, target, strict=False)):
        if pair[0] != pair[1] and "X" not in pair:
            return index
    return None if len(query) == len(target) else min(len(query), len(target))


def _query_first(alignments: list[list[_Record]], target: str | None) -> tuple[list[_Record], list[str]]:
    """The records of the alignment to use, and notes on the choices made."""
    which = row = 0
    if target is not None and first_difference(alignments[0][0].residues, target) is not None:
        places = (
            (which, row)
            for which, records in enumerate(alignments)
            for row, record in enumerate(records)
            if record.residues == target
        )
        which, row = next(places, (0, 0))
    records, notes = alignments[which], []
    if len(alignments) > 1:
        notes.append(f"The file holds {len(alignments)} alignments; number {which + 1} is used.")
    if row:
        records.insert(0, records.pop(row))
        notes.append(f"The query is {records[0]}, the first to match the sequence.")
    return records, notes


def _check_letters(record: _Record) -> None:
    if foreign := _FOREIGN.search(record.text):
        cause = CAUSES.get(foreign[0], "is neither an amino acid nor a gap")
        raise _Fault(f"{record}, column {foreign.start() + 1}: {foreign[0]!r} {cause}")


def _build(records: list[_Record], target: str | None) -> Msa:
    query, alone = records[0], len(records) == 1
    if not alone:
        for record in records:
            _check_letters(record)
    try:
        sequence, notes = clean_sequence(
            [re.sub("[-.~]", "", query.typed if alone else query.text)], LONGEST_QUERY
        )
    except RecordError as fault:
        raise _Fault(f"{query}, {fault}") from None
    if target is not None and (index := first_difference(sequence, target)) is not None:
        found, wanted = (text[index : index + 1] or "its end" for text in (sequence, target))
        raise _Fault(
            f"the query, {query}, differs from the target at residue {index + 1}: {found} where the target "
            f"has {wanted} (lengths {len(sequence)} and {len(target)}); give an alignment of this sequence"
        )
    if len(records) > (most := MOST_CELLS // len(sequence)):
        raise _Fault(f"{len(records):,} rows are over the limit of {most:,} at this length; keep the best")
    if target is None and len(records) <= FEW_ROWS and _unrelated([each.text for each in records]):
        raise _Fault(_not_aligned(records))
    rows = _rows([query._replace(text=sequence)] if alone else records)
    rows[0] = residue_types(target or sequence)
    return Msa(target or sequence, rows, notes=notes)


def _not_aligned(records: list[_Record]) -> str:
    return f"its {len(records)} sequences are not aligned; give one sequence, or an alignment"


def _rows(records: list[_Record]) -> Rows:
    """Rows of one length are columns as they stand. Otherwise lower case marks insertions, as in A3M."""
    query = records[0].text
    in_columns = all(len(record.text) == len(query) for record in records) or query.islower()
    aligned = query if in_columns else query.translate(_WITHOUT_INSERTIONS)
    columns = np.flatnonzero([letter.isalpha() for letter in aligned])
    # No homologue is aligned to a residue that the query itself has as an insertion.
    placed = np.flatnonzero([in_columns or letter.isupper() for letter in query if letter.isalpha()])
    rows = np.full((len(records), sum(map(str.isalpha, query))), GAP, np.uint8)
    for row, record in zip(rows, records, strict=True):
        text = record.text if in_columns else record.text.translate(_WITHOUT_INSERTIONS)
        if len(text) != len(aligned):
            fault = f"{record} has {len(text)} aligned columns where the query has {len(aligned)}"
            gapped = any("-" in each.text for each in records)
            raise _Fault(f"{fault}; mend or remove it" if gapped else f"{fault}, so {_not_aligned(records)}")
        row[placed] = residue_types(text.upper().translate(MODELLED))[columns]
    return rows
