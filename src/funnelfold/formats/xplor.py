"""The distance restraints among the `assign` statements of XPLOR and CNS."""

import math
import re
from collections import deque
from collections.abc import Iterator
from itertools import product

from funnelfold.protein.noes import Noe, Residue, Site

MOST_SITES, DEEPEST = 200, 30  # of one selection, and of its parentheses

_COMMENT = re.compile(r"!.*|\{[^{}]*\}|^[ \t]*(?:[*#]|rema).*", re.IGNORECASE | re.MULTILINE)
_ASSIGN = re.compile(r"assi(?:gn?)?(?=\s*\()", re.IGNORECASE)
_TOKEN = re.compile(r'"[^"\n]*"|[()]|[^\s()"]+')
_NUMBER = re.compile(r"[-+]?(\d++\.?\d*|\.\d+)(E[-+]?\d+)?", re.ASCII)
_RANGE = re.compile(r"(-?\d{1,6})([A-Z]?)(?::(-?\d{1,6}))?", re.ASCII)
_KEYWORDS = {"SEGI": ["chain"], "RESI": ["number"], "RESN": ["name"], "NAME": ["atom"]}
_KEYWORDS["ATOM"] = ["chain", "number", "atom"]

Selection = list[dict[str, str]]  # alternatives, each a value for some of the keywords


class _SyntaxError(Exception):
    """A statement that is malformed, or that uses more of the language than restraint files do."""


def _take(tokens: deque[str]) -> str:
    if not tokens:
        raise _SyntaxError
    return tokens.popleft()


def _accept(tokens: deque[str], word: str) -> bool:
    return bool(tokens and tokens[0] == word and tokens.popleft())


def _both(first: Selection, second: Selection) -> Selection:
    if len(first) * len(second) > MOST_SITES:
        raise _SyntaxError
    return [a | b for a, b in product(first, second) if all(a[key] == b[key] for key in a.keys() & b.keys())]


def _factor(tokens: deque[str], depth: int) -> Selection:
    word = _take(tokens)
    if word == "(" and depth < DEEPEST:
        selection: Selection = []
        while not selection or _accept(tokens, "OR"):
            term = _factor(tokens, depth + 1)
            while _accept(tokens, "AND"):
                term = _both(term, _factor(tokens, depth + 1))
            selection += term or [{}]
        if _take(tokens) != ")":
            raise _SyntaxError
        return selection
    if word[:4] not in _KEYWORDS:
        raise _SyntaxError
    return [{key: _take(tokens).strip('" ') for key in _KEYWORDS[word[:4]]}]


def _sites(selection: Selection) -> list[Site]:
    sites: list[Site] = []
    for each in selection:
        if "atom" not in each or not (found := _RANGE.fullmatch(each.get("number", ""))):
            raise _SyntaxError
        numbers = range(int(found[1]), int(found[3] or found[1]) + 1)
        if not 0 < len(numbers) <= MOST_SITES - len(sites):
            raise _SyntaxError
        residues = (Residue(each.get("chain", ""), number, found[2]) for number in numbers)
        sites += [Site(residue, each.get("name", ""), each["atom"]) for residue in residues]
    return sites


def _selections(tokens: deque[str]) -> list[Selection]:
    found = []
    while tokens and tokens[0] == "(":
        found.append(_factor(tokens, 0))
    return found


def _restraint(tokens: deque[str], line: int) -> Noe | None:
    """None for a torsion, a coupling or the like, which have other numbers of selections or of values."""
    ends, values = _selections(tokens), []
    while tokens and _NUMBER.fullmatch(tokens[0]):
        values.append(float(tokens.popleft()))
    if not values:
        raise _SyntaxError
    if len(ends) != 2:
        return None
    if len(values) < 3 or not 0 < (upper := values[0] + values[2]) < math.inf:
        raise _SyntaxError
    pairs = list(product(_sites(ends[0]), _sites(ends[1])))
    while tokens:
        if _take(tokens) == "OR":
            if len(ends := _selections(tokens)) != 2 or len(pairs) > MOST_SITES**2:
                raise _SyntaxError
            pairs += product(_sites(ends[0]), _sites(ends[1]))
    return Noe(tuple(pairs), upper, line)


def _uncommented(text: str) -> str:
    return _COMMENT.sub(lambda found: " " + "\n" * found[0].count("\n"), text)


def is_xplor(text: str) -> bool:
    return bool(re.search(r"^[ \t]*(noe[ \t]+)?assi(gn?)?\s*[({]", text, re.IGNORECASE | re.MULTILINE))


def xplor_statements(text: str) -> Iterator[Noe | None]:
    """For each statement its restraint, or None if it is not about a distance."""
    before, *statements = _ASSIGN.split(_uncommented(text))
    line = 1 + before.count("\n")
    for statement in statements:
        try:
            yield _restraint(deque(_TOKEN.findall(statement.upper())), line)
        except _SyntaxError:
            yield Noe((), math.nan, line)
        line += statement.count("\n")
