"""What score sheets and manifests share: finding the columns, and saying whose model a row is."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.files import read_text
from funnelfold.formats.restraint_sheet import DELIMITERS, LONGEST_TITLE, Sheet, split_cells
from funnelfold.formats.submissions import NULL, OF_GROUPS, Identity, Role, casp_identity

LARGEST_FILE = 64  # MB, unpacked

# Each column's names, in lower case without spaces or punctuation.
LABELS = {
    "target": "target(name|id)?|protein",
    "domain": "domain",
    "group": "gr|group(name|id|number)?|team|predictor|method",
    "model": "model(name|id|number|no|rank)?",
    "role": "role",
    "path": "(file)?path|file(name)?",
    "range": "(contact)?range",
    "top": "top|list(size)?",
}
MEASURES = {
    "gdt_ts": "gdtts",
    "gdt_ha": "gdtha",
    "rmsd": "(ca)?rmsd?(ca)?",
    "gdc_sc": "gdcsc",
    "sphere_grinder": "spheregrinder|sphgr|sg",
    "molprobity": "(molprobity|molprb|mp)(score)?",
    "lddt": "lddt",
    "gdt_ha_to_start": "gdthato(start|template)",
    "missing_residues": "missingresidues",
    "missing_atoms": "missing(heavy)?atoms",
    "residues": "np",
    "noe_violation": "(noe|mean)violation",
    "mr_z": "mrz(score)?|tfz",
    "mr_llg": "(mr)?llg",
    "mr_pack": "(mr)?pack",
    "acc": "acc(uracy)?|prec(ision)?",
    "xd": "xd",
}
_COLUMN = re.compile("|".join(f"(?P<{name}>{names})" for name, names in (LABELS | MEASURES).items()))
_UNIT = re.compile(r"[(\[\s_]\s*(%|å|a|\ufffd|angstroms?|0-100|0-1)\s*[)\]]?$")
_LIKE_A_SCORE = re.compile(r"\d{1,3}([.,]\d+)?\s*")
_PUBLISHED_HEADER = re.compile(r"\s*#\W+Model\W+GR#", re.IGNORECASE)
_ROLES = {
    Role.SUBMISSION: "submission|model|ranked",
    Role.ENSEMBLE: "ensemble|unranked|decoys?",
    Role.CONTACTS: "contacts?|rr",
    Role.START: r"start(ing)?(model)?\d*|null",
    Role.REFERENCE: "reference|native",
    Role.NOE: "noes?|restraints",
    Role.DIFFRACTION: "diffraction|reflections|mtz",
}
_MODEL = re.compile(
    r"(?:model|rank|ts|m)?[ _#]*0*([1-9]\d{0,5})(?:[.,]0+)?(?:e\+0+)?", re.ASCII | re.IGNORECASE
)
_GUARDED = re.compile(r"^'(?=\s*[=+\-@])")  # as our own tables keep a spreadsheet from running a name


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.lower())


def _column(title: str) -> str | None:
    found = _COLUMN.fullmatch(_letters(_UNIT.sub("", title.strip().lower())))
    return found and found.lastgroup


def _role(text: str) -> Role | None:
    word = _letters(text)
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, word)), None)


@dataclass(frozen=True)
class Line:
    where: str
    cells: dict[str, str]  # by column; those that are not empty

    def refuse(self, cause: str) -> InputError:
        return InputError(f"{self.where}: {cause}.")

    def identity(self, target: str = "") -> Identity:
        """The columns' word prevails over a CASP name's, and that over `target`."""
        model, group = self.cells.get("model", ""), self.cells.get("group", "")
        named = casp_identity(model) or casp_identity(self.cells.get("path", ""))
        number = _MODEL.fullmatch(model)
        role = _role(self.cells.get("role", ""))
        if "role" in self.cells and not role:
            raise self.refuse(f"role is {self.cells['role'][:20]!r}; give one of {', '.join(Role)}")
        if role in (None, Role.SUBMISSION) and _role(group) == Role.START:
            role = Role.START
        role = role or _role(model) or (named.role if named else Role.SUBMISSION)
        if role == Role.SUBMISSION and model and not (number or casp_identity(model) or _role(model)):
            raise self.refuse(
                f"model is {model[:30]!r}; give its number from 1, a CASP name, 'start' or 'ensemble'"
            )
        if named and group.removesuffix("s").lstrip("0") in ("", named.group.lstrip("0")):
            group = named.group  # without the mark of a server, and with the zeros that a spreadsheet drops
        target = self._target() or (named.target if named else target)
        if not target or (role in OF_GROUPS and not group):
            raise self.refuse(f"it names no {'group' if target else 'target'}; fill that in, or remove it")
        if role not in OF_GROUPS:
            return Identity(target, role, NULL if role == Role.START else "")
        return Identity(target, role, group, int(number[1]) if number else named.model if named else None)

    def _target(self) -> str:
        target, domain = self.cells.get("target", ""), self.cells.get("domain", "")
        if target and not domain.startswith(target):
            return f"{target}-{'D' * domain.isdigit()}{domain}" if domain else target
        return domain


@dataclass(frozen=True)
class RoundSheet:
    sheet: Sheet
    places: dict[str, int]
    is_published: bool  # by the Prediction Center

    @classmethod
    def find(cls, path: Path) -> RoundSheet | None:
        """None unless one of the first lines names two columns that we know."""
        text = read_text(path, LARGEST_FILE)
        if "\0" in text:
            raise InputError(f"{path}: not plain text; save it as CSV in UTF-8.")
        lines, headers = [line + "\n" for line in text.split("\n")], []
        for number, line in enumerate(lines[:LONGEST_TITLE], 1):
            is_published = bool(_PUBLISHED_HEADER.match(line))  # its first column is called #
            for delimiter in DELIMITERS:
                cells = split_cells(line if is_published else line.removeprefix("#"), delimiter)
                known = set(map(_column, cells)) - {None}
                if len(known) > 1:
                    headers.append((-len(known), delimiter == " ", number, cells, delimiter, is_published))
                    break
        if not headers:
            return None
        *_, number, cells, delimiter, is_published = min(headers)  # a title may mention columns too
        for above, line in enumerate(lines[: number - 1], 1):
            row = split_cells(line, delimiter)
            if len(row) == len(cells) and all(row) and _LIKE_A_SCORE.fullmatch(row[-1]):
                raise InputError(f"{path}, line {above}: this row stands above the header; move it below.")
        places: dict[str, int] = {}
        for place, name in enumerate(map(_column, cells)):
            if name and places.setdefault(name, place) != place:
                raise InputError(f"{path}, line {number}: two columns give {name}; keep one.")
        return cls(Sheet(path, number, cells, delimiter, lines[number:]), places, is_published)

    @property
    def measures(self) -> list[str]:
        return [name for name in MEASURES if name in self.places]

    @property
    def is_manifest(self) -> bool:
        return "path" in self.places and not self.measures

    def lines(self) -> Iterator[Line]:
        sheet = self.sheet
        for number, row in sheet.rows():
            cells = {name: row[place] for name, place in self.places.items()}
            # `rows` tidies cells as numbers, but a group may be called None or α.
            typed = split_cells(sheet.lines[number - sheet.header_line - 1], sheet.delimiter)
            for name in ("target", "group", "path"):
                if self.places.get(name, len(typed)) < len(typed):
                    text = _GUARDED.sub("", typed[self.places[name]].strip())
                    text = text if name == "path" else unicodedata.normalize("NFC", text)
                    cells[name] = text if text.strip("-–—.") else ""
            line = Line(f"{sheet.path}, line {number}", {name: x for name, x in cells.items() if x})
            if any("\ufffd" in text for text in line.cells.values()):
                raise line.refuse("it has letters that are not in UTF-8; save the file as CSV UTF-8")
            if line.cells:
                yield line
