"""What the rows of a restraint table mean."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from funnelfold.errors import InputError
from funnelfold.formats.casp import MOST_CONTACTS
from funnelfold.formats.restraint_sheet import COLUMNS, Sheet
from funnelfold.formats.same_sequence import modelled
from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.residues import ALPHABET, ATOM_NAMES, RESIDUE_NAMES
from funnelfold.protein.restraints import CONTACT_UPPER

LISTED_FAULTS = 10
CLOSEST_ATOMS = 1.2  # Å, a double bond; an upper bound below it is in another unit
LONGEST_DISULFIDE = 3.0  # Å: a looser bound between two SG atoms does not imply a bond
LARGEST_VALUE = 1e30  # in single precision a larger one would be infinite, which means no bound
UNITS = {"lower": {"nm": 10.0}, "upper": {"nm": 10.0}, "confidence": {"%": 0.01}}


class _Defaults(NamedTuple):
    atom: str
    lower: float
    upper: float
    names: str  # in lower case without spaces or punctuation


_DEFAULTS = {
    Kind.CONTACT: _Defaults("CB", 0, CONTACT_UPPER, "contacts?"),
    Kind.DISTANCE: _Defaults("CB", 0, math.inf, "dist(ances?)?"),
    Kind.CROSSLINK: _Defaults("CA", 0, 30, "(cross|x)links?|xl"),  # the usual limit for DSS and BS3
    Kind.DISULFIDE: _Defaults("SG", 1.95, 2.15, "(disul(f|ph)ide|ss)(s|bond|bridge)?"),
    Kind.NOE: _Defaults("CB", 0, CONTACT_UPPER, "noes?"),
}

_RESIDUE = re.compile(r"([A-Z]{3}|[A-Z])?[ _]?(-?\d{1,6})(?:[.,]00?)?", re.ASCII)
_NUMBER = re.compile(r"([-+]?(?:\d++[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?) ?(%|nm|å|a|\ufffd)?", re.ASCII)
_LETTERS = dict(zip(RESIDUE_NAMES, ALPHABET, strict=True)) | {"MSE": "M", "SEC": "C", "PYL": "K"}


class _RowError(Exception):
    """The cause of a row's first fault."""


@dataclass(frozen=True)
class _Row:
    cells: dict[str, str]  # by column; those that are not empty
    units: dict[str, str]
    sequence: str
    first_residue: int

    def label(self, index: int) -> str:
        return f"{RESIDUE_NAMES[ALPHABET.index(self.sequence[index])].title()}{index + self.first_residue}"

    def residue(self, column: str) -> int:
        text = self.cells.get(column, "")
        if not (found := _RESIDUE.fullmatch(text.upper())):
            raise _RowError(f"{column} is {text[:20]!r}; write a residue as 45, K45 or Lys45")
        name, number = found[1], int(found[2])
        if name and number < min(self.first_residue, 0):
            number = -number  # the hyphen of Lys-45
        index, last = number - self.first_residue, self.first_residue + len(self.sequence) - 1
        if not 0 <= index < len(self.sequence):
            raise _RowError(f"residue {text} is outside the sequence, {self.first_residue} to {last}")
        if name and self.sequence[index] not in (_LETTERS.get(name) if name[1:] else modelled(name), "X"):
            raise _RowError(f"{text} is not in the sequence, which has {self.label(index)}")
        return index

    def number(self, column: str) -> float | None:
        if column not in self.cells:
            return None
        text = self.cells[column]
        found = _NUMBER.fullmatch(text.lower())
        if not found or (found[2] and (found[2] == "%") != (column == "confidence")) or len(text) > 30:
            raise _RowError(f"{column} is {text[:20]!r}, which is not a number that it can take")
        value = float(found[1].replace(",", ".")) * UNITS[column].get(found[2] or self.units[column], 1)
        return min(value, LARGEST_VALUE)

    def kind(self, atoms: set[str], lower: float | None, upper: float | None) -> Kind:
        if text := self.cells.get("kind"):
            for kind, defaults in _DEFAULTS.items():
                if re.fullmatch(defaults.names, re.sub(r"[\W_]", "", text.lower())):
                    return kind
            raise _RowError(f"kind is {text[:20]!r}; give contact, distance, crosslink, disulfide or noe")
        if lower is None and upper is None:
            return Kind.DISULFIDE if atoms == {"SG"} else Kind.CROSSLINK if atoms == {"NZ"} else Kind.CONTACT
        return (
            Kind.DISULFIDE if atoms == {"SG"} and (upper or math.inf) <= LONGEST_DISULFIDE else Kind.DISTANCE
        )

    def slot(self, index: int, name: str, kind: Kind) -> int:
        names, default = ATOM_NAMES[ALPHABET.index(self.sequence[index])], _DEFAULTS[kind].atom
        name = name or (default if default in names else "CA")
        name = "CD1" if (self.sequence[index], name) == ("I", "CD") else name  # as force fields have it
        if name not in names:
            raise _RowError(f"{self.label(index)} has no heavy atom {name[:20]!r}, only {', '.join(names)}")
        return names.index(name)

    def restraint(self) -> tuple[float, ...]:
        """Two residues, two atom slots, lower, upper, confidence and kind."""
        chains = {self.cells[column] for column in ("chain1", "chain2") if column in self.cells}
        if len(chains) > 1:
            raise _RowError("it joins two chains, and only one is modelled")
        residues = self.residue("residue1"), self.residue("residue2")
        if residues[0] == residues[1]:
            raise _RowError(f"{self.label(residues[0])} is paired with itself")
        atoms = [self.cells.get(column, "").upper() for column in ("atom1", "atom2")]
        lower, upper, confidence = map(self.number, ("lower", "upper", "confidence"))
        kind = self.kind(set(atoms), lower, upper)
        if kind == Kind.DISULFIDE:
            if others := [self.label(index) for index in residues if self.sequence[index] != "C"]:
                raise _RowError(f"a disulfide joins two cysteines, not {others[0]}")
            if upper is None and set(atoms) - {"", "SG"}:
                raise _RowError("a disulfide needs its own bounds for atoms other than SG")
        ends = sorted(
            (index, self.slot(index, name, kind)) for index, name in zip(residues, atoms, strict=True)
        )
        confidence = 1 if confidence is None else confidence
        if not 0 <= confidence <= 1:
            raise _RowError(f"confidence is {confidence:g}; give 0 to 1, or a percentage with its % sign")
        return ends[0][0], ends[1][0], ends[0][1], ends[1][1], *_limits(kind, lower, upper), confidence, kind


def _limits(kind: Kind, lower: float | None, upper: float | None) -> tuple[float, float]:
    if kind == Kind.DISTANCE and not lower and upper is None:
        raise _RowError("a distance needs an upper bound, or a lower one above 0")
    lower = _DEFAULTS[kind].lower if lower is None else lower
    upper = _DEFAULTS[kind].upper if upper is None else upper
    if lower < 0:
        raise _RowError(f"the lower bound, {lower:g} Å, is negative")
    if upper < CLOSEST_ATOMS:
        raise _RowError(
            f"no two heavy atoms are within {upper:g} Å; give bounds in Å, or leave the cell empty"
        )
    if lower > upper:
        raise _RowError(f"the lower bound, {lower:g} Å, is over the upper, {upper:g} Å")
    return lower, upper


def table_bounds(sheet: Sheet, sequence: str, first_residue: int) -> tuple[Bounds, list[str]]:
    """A restraint for each row, and notes. Any bad row refuses the table."""
    columns, ignored = sheet.columns()
    units = {name: unit for name, (_, unit) in columns.items()}
    found: list[tuple[float, ...]] = []
    faults: list[str] = []
    for line, row in sheet.rows():
        cells = {name: row[place] for name, (place, _) in columns.items() if row[place]}
        if len(found) >= MOST_CONTACTS:
            raise InputError(f"{sheet.path}: over the limit of {MOST_CONTACTS} restraints; keep the surest.")
        try:
            if cells.keys() & set(COLUMNS):
                found.append((*_Row(cells, units, sequence, first_residue).restraint(), line))
        except _RowError as fault:
            faults.append(f"line {line}: {fault}.")
            if len(faults) > LISTED_FAULTS:
                faults[-1] = "and more."
                break
    if faults:
        if any("the sequence" in fault for fault in faults):
            faults.append("If your numbering starts elsewhere, give --first-residue.")
        raise InputError(f"{sheet.path}, " + "\n  ".join(faults))
    if not found:
        raise InputError(f"{sheet.path}: holds no restraint below its header.")
    table = np.array(found)
    bounds = Bounds(
        table[:, :2].astype(np.int32),
        table[:, 2:4].astype(np.int32),
        table[:, 4].astype(np.float32),
        table[:, 5].astype(np.float32),
        table[:, 6].astype(np.float32),
        table[:, 7].astype(np.uint8),
        table[:, 8].astype(np.int32),
    )
    return bounds, [f"These columns are not used: {', '.join(map(repr, ignored))}."] if ignored else []
