"""The alignments in a result file of HHsearch or HHblits."""

import re
from dataclasses import dataclass
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.files import as_typed, open_text, read_text
from funnelfold.protein.residues import AMINO_ACIDS

LARGEST_FILE = 64  # MB

_START = re.compile(r"^[ \t]*Query[ \t].*\n\s*+Match_columns\s", re.M)
_HIT = re.compile(r"^No[ \t]+\d+\s*\n>(\S*)", re.M)
_ROW = re.compile(r"^([QT])\s(?!Consensus\s|ss_|sa_)\S+\s+(\d{1,9})\s([A-Za-z.-]+)\s+\d+\s\(\d+\)", re.M)
_PROBABILITY = re.compile(r"Probab=(\d{1,3}(?:\.\d*)?)")


@dataclass(frozen=True)
class HhHit:
    name: str
    probability: float  # percent
    query_start: int  # the index of the first residue in `query_row`
    query_row: str  # both in upper case, with - for a gap
    template_row: str


def is_hhr(path: Path) -> bool:
    with open_text(path) as stream:
        return bool(_START.search(as_typed(stream.read(65536))))


def _check_query(place: str, hit: HhHit, sequence: str) -> None:
    residues = hit.query_row.replace("-", "")
    if not 0 <= hit.query_start <= len(sequence) - len(residues):
        raise InputError(f"{place}: its query runs past the {len(sequence)} residues of the sequence.")
    for index, letter in enumerate(residues, hit.query_start):
        if letter != sequence[index] and {letter, sequence[index]} <= set(AMINO_ACIDS):
            raise InputError(
                f"{place}: its query has {letter} at position {index + 1}, where the sequence has "
                f"{sequence[index]}. Give the result of a search with this sequence."
            )


def read_hhr(path: Path | str, sequence: str) -> list[HhHit]:
    """In the file's order. The query must be `sequence`."""
    parts, hits = _HIT.split(read_text(Path(path), LARGEST_FILE))[1:], []
    for number, (name, text) in enumerate(zip(parts[::2], parts[1::2], strict=True), 1):
        rows, probability, place = _ROW.findall(text), _PROBABILITY.search(text), f"{path}, hit {number}"
        query, template = (
            "".join(row[2] for row in rows if row[0] == x).upper().replace(".", "-") for x in "QT"
        )
        if not (query and probability and len(query) == len(template)):
            raise InputError(f"{place}: its alignment is cut short or edited.")
        hits.append(HhHit(name, float(probability[1]), int(rows[0][1]) - 1, query, template))
        _check_query(place, hits[-1], sequence)
    if not hits:
        raise InputError(f"{path}: holds no alignments.")
    return hits
