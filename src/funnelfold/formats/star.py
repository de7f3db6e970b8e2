"""The distance restraints of NEF and NMR-STAR files, parsed by pynmrstar."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from funnelfold.errors import InputError
from funnelfold.formats.xplor import is_xplor
from funnelfold.protein.noes import Noe, Residue, Site

MOST_LOST = 0.1  # of the restraints, for a conversion to be trusted

# It logs remarks on matters of form, which Python would print for want of a handler.
logging.getLogger("pynmrstar").addHandler(logging.NullHandler())

Row = dict[str, str]  # by tag in lower case; only the values that are given


class _Dialect(NamedTuple):
    """Tags. A site's are tried set by set, and end in _1 or _2."""

    identifier: str
    sites: tuple[tuple[str, str, str, str], ...]  # chain, number, residue and atom
    upper: str
    lower: str
    target: str


_DIALECTS = {
    "_nef_distance_restraint": _Dialect(
        "restraint_id",
        (("chain_code", "sequence_code", "residue_name", "atom_name"),),
        "upper_limit",
        "lower_limit",
        "target_value",
    ),
    "_gen_dist_constraint": _Dialect(
        "id",
        (
            ("entity_assembly_id", "comp_index_id", "comp_id", "atom_id"),
            ("auth_asym_id", "auth_seq_id", "auth_comp_id", "auth_atom_id"),
        ),
        "distance_upper_bound_val",
        "distance_lower_bound_val",
        "distance_val",
    ),
}
_ASSEMBLY, _LOST = "_entity_assembly", "_gen_dist_constraint_conv_err"
_START = re.compile(r"(?:\s|#.*\n)*+(data|save)_", re.IGNORECASE)
_FIRST_LINE = re.compile(r"^[ \t]*(data|save)_", re.IGNORECASE | re.MULTILINE)
_DISTANCE_TAG = re.compile(r"_(nef_distance_restraint|[Gg]en_dist_constraint)\.")
_NUMBER = re.compile(r"(-?\d{1,6})([A-Za-z]?)", re.ASCII)


def is_star(text: str) -> bool:
    """A title may stand above it. One that is only a part of a deposited file does not count."""
    if _START.match(text):
        return True
    return bool(_DISTANCE_TAG.search(text)) and not is_xplor(text)


def _rows(loop: Any) -> Iterator[Row]:
    tags = [tag.lower() for tag in loop.tags]
    return (
        {tag: value for tag, value in zip(tags, row, strict=True) if value not in ".?"} for row in loop.data
    )


def _site(row: Row, dialect: _Dialect, end: int, chains: dict[str, str]) -> Site:
    for tags in dialect.sites:
        chain, number, name, atom = (row.get(f"{tag}_{end}", "") for tag in tags)
        if atom and (found := _NUMBER.fullmatch(number)):
            return Site(Residue(chains.get(chain, chain), int(found[1]), found[2]), name.upper(), atom)
    raise ValueError


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _restraint(rows: list[Row], dialect: _Dialect, line: int, chains: dict[str, str]) -> Noe | None:
    """None for one with only a lower limit. One with no limit at all has its target as the upper."""
    limits = [row[dialect.upper] for row in rows if dialect.upper in row]
    if not limits and dialect.lower in rows[0]:
        return None
    try:
        upper = _number(limits[0] if limits else rows[0].get(dialect.target, ""))
        upper += 0 if limits else _number(rows[0].get("target_value_uncertainty", "0"))
        pairs = tuple((_site(row, dialect, 1, chains), _site(row, dialect, 2, chains)) for row in rows)
    except ValueError:
        return Noe((), math.nan, line)
    return Noe(pairs if 0 < upper < math.inf else (), upper, line)


def _loops(text: str) -> dict[str, list[list[Row]]]:
    """The rows of the loops that matter, by category."""
    import pynmrstar

    if start := _FIRST_LINE.search(text):  # the lines above it stay, empty, so that errors count rightly
        above, heading = text.count("\n", 0, start.start()), "data_restraints " * (start[1] != "data")
        text = "\n" * above + heading + text[start.start() :]
    try:
        frames = pynmrstar.Entry.from_string(text).frame_list
    except ValueError as error:
        raise InputError(f"not a readable NEF or NMR-STAR file: {str(error)[:300]}") from None
    loops = defaultdict(list)
    for loop in (loop for frame in frames for loop in frame.loops):
        if (category := str(loop.category).lower()) in (*_DIALECTS, _ASSEMBLY, _LOST):
            loops[category].append(list(_rows(loop)))
    return loops


def star_statements(text: str) -> tuple[list[Noe | None], list[str]]:
    """Each restraint of every list of distances, or None for one without an upper limit; and notes."""
    loops, found, notes = _loops(text), list[Noe | None](), []
    assembly = (row for rows in loops[_ASSEMBLY] for row in rows if {"id", "asym_id"} <= row.keys())
    chains = {row["id"]: row.get("pdb_chain_id", row["asym_id"]) for row in assembly}
    if lost := sum(len({row.get("parse_file_constraint_id") for row in rows}) for rows in loops[_LOST]):
        notes.append(
            f"It says that {lost} restraints were lost when it was converted from the authors' file."
        )
    for category, dialect in _DIALECTS.items():
        lists: list[dict[str, list[Row]]] = [defaultdict(list) for _ in loops[category]]
        for members, rows in zip(lists, loops[category], strict=True):
            for place, row in enumerate(rows, 1):
                members[row.get(dialect.identifier, f"row {place}")].append(row)
        # The archive loses many when it has shifted the residue numbers wrongly, and then the rest are wrong.
        if lists and lost > MOST_LOST * sum(map(len, lists)):
            dialect = dialect._replace(sites=dialect.sites[::-1])
            notes.append("So the authors' own residue numbers are used. Prefer their file, if you have it.")
        for members in lists:
            for place, (name, rows) in enumerate(members.items(), 1):
                line = int(name) if re.fullmatch(r"[0-9]{1,9}", name) else place
                found.append(_restraint(rows, dialect, line, chains))
    return found, notes
