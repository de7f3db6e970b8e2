"""Reading CASP's format for contacts, RR, as any program writes it."""

import re
from array import array
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.formats.files import as_typed, open_text, read_text
from funnelfold.formats.same_sequence import modelled
from funnelfold.protein.restraints import CONTACT_UPPER

LARGEST_FILE = 64  # MB, unpacked
SNIFFED = 2**16  # characters that tell an RR file from a sequence or an alignment
LARGEST_NUMBER = 10**6

# The fields after the two residues. The longest layout adds the probabilities of ten distance bins.
LAYOUTS = {2: "i j", 3: "i j p", 5: "i j lower upper p", 13: "i j p and ten distance bins"}

_KEYWORD = re.compile(r"(PFRMAT|TARGET|AUTHOR|REMARK|METHOD|RMODE|MODEL)(?![A-Z])\s*(.*)", re.I)
_START = re.compile(r"The sequence starts at residue (-?\d{1,6})\b", re.IGNORECASE)
_SEQUENCE = re.compile(r"[A-Za-z]+(\s+[A-Za-z]{2,})*\*?")
_HEADING = re.compile(r"i\s+j\s", re.IGNORECASE)
# Numbers alone on a line may also rule a sequence, but then they have no decimals and do not fall.
_RR_LINE = re.compile(r"^[ \t]*(PFRMAT\b|(-?\d+[ \t]++){2}(0[ \t]+\d|[-\d \t]*\d?[.,]\d))", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class ContactList:
    """The R rows of a file's first model, in the file's order."""

    path: Path
    target: str  # empty if the file names none, and likewise the sequence
    sequence: str
    first_residue: int | None  # the number of the sequence's first residue, if the file says
    numbers: NDArray[np.int32]  # (R, 2) residues as the file numbers them
    limits: NDArray[np.floating]  # (R, 2) Å, lower and upper
    scores: NDArray[np.floating]  # (R,) higher is likelier; not always probabilities
    lines: NDArray[np.int32]  # (R,)
    notes: tuple[str, ...]

    def refuse(self, faulty: NDArray[np.bool_], cause: str) -> None:
        """Raise for the first faulty row, if any is. The cause may use its i, j, lower, upper and score."""
        if faulty.any():
            row = faulty.argmax()
            (i, j), (lower, upper) = self.numbers[row], self.limits[row]
            text = cause.format(i=i, j=j, lower=lower, upper=upper, score=self.scores[row])
            raise InputError(f"{self.path}, line {self.lines[row]}: {text}.")

    def indices(self, length: int, first_residue: int) -> NDArray[np.int32]:
        """(R, 2) places in the sequence, the lower first. The file's own word on its numbering prevails."""
        first = first_residue if self.first_residue is None else self.first_residue
        fits_casp = self.sequence and self.numbers.min() >= 1 and self.numbers.max() <= length
        if self.first_residue is None and first != 1 and fits_casp:
            raise InputError(
                f"{self.path}: its residues may count from 1, as CASP's do, or from {first}, as yours do. "
                "Say which with a line at its top: REMARK The sequence starts at residue 1."
            )
        indices = np.sort(self.numbers, axis=1) - np.int32(first)
        self.refuse(
            (indices[:, 0] < 0) | (indices[:, 1] >= length),
            f"pair {{i}} {{j}} is outside the sequence, which runs from {first} to {first + length - 1}; "
            "--first-residue sets its first number",
        )
        return indices


def is_rr(path: Path) -> bool:
    """Whether a file starts like an RR file rather than like sequences."""
    if path.is_fifo():  # what is read here would be lost
        raise InputError(f"{path}: a pipe cannot be used; save its content in a file.")
    with open_text(path) as stream:
        start = as_typed(stream.read(SNIFFED))
    return bool(_RR_LINE.search(start) or re.fullmatch(r"\s*-?\d[-\d\s]*", start))


def read_rr(path: Path | str) -> ContactList:
    """The header lines and the sequence may be absent."""
    path = Path(path)
    return parse_rr(path, read_text(path, LARGEST_FILE))


def parse_rr(path: Path, text: str) -> ContactList:
    said: dict[str, list[str]] = defaultdict(list)  # by keyword
    letters: list[str] = []
    notes: list[str] = []
    values, lines, width, ended = array("d"), array("i"), 0, False
    for number, raw in enumerate(text.split("\n"), 1):
        if not (line := raw.strip()) or line[0] in "#>":
            continue
        if line[0] in "-0123456789":
            if ended:
                notes.append("Only its first model is read.")
                break
            row = _row(path, number, line, width)
            width = len(row)
            values.extend(row[:5])
            lines.append(number)
        elif keyword := _KEYWORD.match(line):
            name = keyword[1].upper()
            said[name].append(keyword[2])
            ended = ended or (name == "MODEL" and bool(lines))
            if name == "PFRMAT" and keyword[2].upper() != "RR":
                raise InputError(f"{path}: a CASP {keyword[2][:8]!r} file; give contacts, in format RR.")
        elif lines and (ended or line.upper() == "END"):  # before any row, END is the sequence's last line
            ended = True
        elif not lines and _SEQUENCE.fullmatch(line):
            letters += re.findall("[A-Za-z]+", line)
        elif lines or not _HEADING.match(line):
            _row(path, number, line, width)
    if not lines:
        raise InputError(f"{path}: holds no pair of residues.")
    header = {name: " ".join(parts).strip() for name, parts in said.items()}
    table = np.frombuffer(values).reshape(len(lines), -1)
    return _checked(path, header, modelled("".join(letters)), table, np.array(lines, np.int32), width, notes)


def _row(path: Path, number: int, line: str, width: int) -> list[float]:
    """`width` is that of the rows before, or 0."""
    try:
        row = list(map(float, line.replace(",", ".").split()))
    except ValueError:
        row = []
    if len(row) in LAYOUTS and width in (0, len(row)):
        return row
    if re.match(r"[A-Za-z]\d+\s+[A-Za-z]\d+\s", line):
        cause = "names chains or residue types; an RR file of one chain gives residue numbers alone"
    elif width:
        cause = f"is not like the rows before it: {LAYOUTS[width]}"
    else:
        cause = "is not a row of a CASP RR file, such as '12 45 0 8 0.9' or '12 45 0.9'"
    raise InputError(f"{path}, line {number}: {line[:40]!r} {cause}.")


def _checked(
    path: Path, header: dict[str, str], sequence: str, table: NDArray, lines: NDArray, width: int, notes: list
) -> ContactList:
    numbers = table[:, :2]
    whole = (np.abs(numbers) < LARGEST_NUMBER) & (numbers == numbers.round())
    if (faulty := ~(whole.all(axis=1) & (np.abs(table) <= np.finfo(np.float32).max).all(axis=1))).any():
        line = lines[faulty.argmax()]
        raise InputError(f"{path}, line {line}: residues must be whole numbers, and the other values finite.")
    start = _START.search(header.get("REMARK", ""))
    is_ours = header.get("METHOD", "").startswith("funnelfold")  # which remarks on any start but 1
    found = ContactList(
        path,
        header.get("TARGET", "").partition(" ")[0],
        sequence,
        int(start[1]) if start else 1 if is_ours else None,
        numbers.astype(np.int32),
        table[:, 2:4] if width == 5 else np.broadcast_to([0, CONTACT_UPPER], (len(table), 2)),
        np.ones(len(table)) if width == 2 else table[:, 4 if width == 5 else 2],
        lines,
        tuple(notes),
    )
    found.refuse(numbers[:, 0] == numbers[:, 1], "residue {i} is paired with itself")
    lower, upper = found.limits.T
    found.refuse(
        (lower < 0) | (lower > upper) | (upper == 0), "{lower:g} to {upper:g} Å is no range of distances"
    )
    return found
