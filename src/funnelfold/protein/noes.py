"""NOE restraints as a file states them, before they are matched to a protein."""

from typing import NamedTuple


class Residue(NamedTuple):
    chain: str  # empty if the file names none
    number: int
    insertion_code: str = ""

    def __str__(self) -> str:
        return f"{self.chain}:{self.number}{self.insertion_code}".lstrip(":")


class Site(NamedTuple):
    residue: Residue
    name: str  # of the residue, in upper case; empty if the file gives none
    atom: str  # a name, a pseudo-atom or a pattern, as written

    def __str__(self) -> str:
        return " ".join(filter(None, map(str, self)))


class Noe(NamedTuple):
    """An upper limit on the sum of r⁻⁶ over some pairs, expressed as a distance."""

    pairs: tuple[tuple[Site, Site], ...]  # none if the statement could not be understood
    upper: float  # Å
    line: int  # from 1; in a NEF or NMR-STAR file, its id

    def __str__(self) -> str:
        if not self.pairs:
            return f"line {self.line}"
        others = f" (or {len(self.pairs) - 1} more)" if self.pairs[1:] else ""
        return f"{self.pairs[0][0]} - {self.pairs[0][1]}{others}"
