"""The upper distance limits of CYANA and DYANA."""

import math
import re
from collections.abc import Iterator

from funnelfold.protein.noe_residues import named_type
from funnelfold.protein.noes import Noe, Residue, Site

SNIFFED = 500_000  # characters

_RESIDUE = r"([A-Z]?)(-?\d{1,6}) ([A-Z][A-Z0-9]{0,4})[+-]?"
_ATOM = r"([A-Z0-9][A-Z0-9'\"*%]{0,5})"
_LIMIT = r"(-?\d{1,3}(?:[.,]\d*)?(?:E[-+]?\d{1,2})?)(?!\S)"
# DYANA gives the first residue on a line of its own, above all its restraints.
_HEADING = re.compile(_RESIDUE, re.ASCII)
_ROW = re.compile(rf"(?:{_RESIDUE} )?{_ATOM} {_RESIDUE} {_ATOM} {_LIMIT}", re.ASCII)
_NAMED = re.compile(r"\d ([A-Z]{3,4})[+-]?(?= [A-Z])")
_COMMENT = re.compile(r"[#!{].*|^\s*(\*|rema).*", re.IGNORECASE)
_BONDED = ({"H", "N"}, {"HN", "N"}, {"HA", "CA"})  # such a row is a dipolar coupling


def _site(chain: str, number: str, name: str, atom: str) -> Site:
    return Site(Residue(chain, int(number)), name, atom)


def _rows(text: str) -> Iterator[Noe | None]:
    """A restraint for each line that looks like one, with an upper limit of 0 for a further alternative."""
    heading: tuple[str, ...] = ()
    for line, written in enumerate(text.split("\n"), 1):
        content = " ".join(_COMMENT.sub("", written).upper().split())
        if found := _HEADING.fullmatch(content):
            heading = found.groups()
        elif (found := _ROW.match(content)) and (found[2] or heading):
            fields = found.groups()
            first, second = _site(*(fields[:4] if found[2] else (*heading, fields[3]))), _site(*fields[4:8])
            upper = float(fields[8].replace(",", "."))
            coupling = first.residue == second.residue and {first.atom, second.atom} in _BONDED
            yield None if coupling or upper < 0 else Noe(((first, second),), upper, line)
        elif named := sum(named_type(name) is not None for name in _NAMED.findall(content)):
            yield Noe((), math.nan, line) if named > 1 else None  # a torsion names one residue


def is_cyana(text: str) -> bool:
    return any(row and row.pairs for row in _rows(text[:SNIFFED]))


def cyana_statements(text: str) -> list[Noe | None]:
    """For each restraint itself, or None if it is not an upper limit on a distance.

    A deposited file has the lower limits of hydrogen bonds and disulfides after the upper ones, in the same
    form. So of two limits on such a pair, the shorter is a lower one.
    """
    found: list[Noe | None] = []
    for row in _rows(text):
        if row and row.upper == 0 and found and (last := found[-1]) and last.pairs:
            found[-1] = last._replace(pairs=last.pairs + row.pairs)
        else:
            found.append(row._replace(pairs=()) if row and row.upper == 0 else row)
    longest: dict[frozenset[Site], float] = {}
    for noe in found:
        if noe and len(noe.pairs) == 1 and any(site.atom[0] in "CNOS" for site in noe.pairs[0]):
            longest[frozenset(noe.pairs[0])] = max(longest.get(frozenset(noe.pairs[0]), 0), noe.upper)
    return [
        None if noe and len(noe.pairs) == 1 and noe.upper < longest.get(frozenset(noe.pairs[0]), 0) else noe
        for noe in found
    ]
