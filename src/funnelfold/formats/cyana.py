"""The upper distance limits of CYANA and DYANA."""

import math
import re
from collections.abc import Iterator

from funnelfold.protein.noe_residues import named_type
from funnelfold.protein.noes import Noe, Residue, Site

SNIFFED = 500_000  # characters

_RESIDUE = r"([A-Z]?)(-?\d{1,6})[ \t]+([A-Z][A-Z0-9]{0,4})[+-]?"
_ATOM = r"([A-Z0-9][A-Z0-9'\"*%]{0,5})"
_LIMIT = r"(-?\d{1,3}(?:[.,]\d*)?(?:E[-+]?\d{1,2})?)(?!\S)"
# DYANA gives the first residue on a line of its own, above all its restraints.
_HEADING = re.compile(_RESIDUE, re.ASCII)
_ROW = re.compile(rf"(?:{_RESIDUE}\s+)?{_ATOM}\s+{_RESIDUE}\s+{_ATOM}\s+{_LIMIT}", re.ASCII)
_BONDED = ({"H", "N"}, {"HN", "N"}, {"HA", "CA"})  # such a row is a dipolar coupling


def _site(chain: str, number: str, name: str, atom: str) -> Site:
    return Site(Residue(chain, int(number)), name, atom)


def _rows(text: str) -> Iterator[Noe | None]:
    """A restraint for each line that looks like one, with an upper limit of 0 for a further alternative."""
    heading: tuple[str, ...] = ()
    for line, written in enumerate(text.split("\n"), 1):
        content = written.partition("#")[0].strip().upper()
        if found := _HEADING.fullmatch(content):
            heading = found.groups()
        elif (found := _ROW.match(content)) and (found[2] or heading):
            fields = found.groups()
            first, second = _site(*(fields[:3] if found[2] else heading), fields[3]), _site(*fields[4:8])
            upper = float(fields[8].replace(",", "."))
            coupling = first.residue == second.residue and {first.atom, second.atom} in _BONDED
            yield None if coupling or upper < 0 else Noe(((first, second),), upper, line)
        elif (found := _HEADING.match(content)) and named_type(found[3]) is not None:
            words = content.split()  # torsions and shifts name one residue; a faulty limit names two
            yield (
                Noe((), math.nan, line)
                if any(named_type(word) is not None for word in words[3:] if word[2:])
                else None
            )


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
