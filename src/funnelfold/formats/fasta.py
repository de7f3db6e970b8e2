"""Protein sequences as users save or paste them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.files import UniqueNames, read_text
from funnelfold.protein.residues import RESIDUE_NAMES
from funnelfold.protein.structure import SequenceRecord

LARGEST_FILE = 64  # MB, unpacked
MOST_RECORDS = 500_000
LISTED_FAULTS = 20
SAMPLED = 100_000  # characters of a record that is too long

_TOKEN = re.compile(r"(?P<letters>[A-Za-z]+)|(?P<number>[0-9]+)|\S")
_NOT_LETTERS = bytes(code for code in range(256) if not bytes([code]).isalpha())
PIR_HEADER = re.compile(r"[PF]1;")

STAND_INS = {"U": "C", "O": "K", "B": "X", "Z": "X", "J": "X", "X": "X"}
_MODELLED_AS = {"C": "cysteine", "K": "lysine", "X": "a backbone without a side chain"}
_COMPLEX = "separates the chains of a complex; only single chains are modelled, so give each its own record"
CAUSES = {
    "*": "is a stop inside the sequence; cut the sequence there or remove it",
    ":": _COMPLEX,
    "/": _COMPLEX,
    "-": "is an alignment gap; give the sequence without gaps",
    ">": "starts a header, which needs a line of its own",
}

SHORTEST_NUCLEIC_ACID = 8
NUCLEOTIDE_SHARE = 0.9
PROSE_SHARE = 0.04  # of B, J, O, U and Z: about 0.12 in English, and next to none in proteins


class RecordError(Exception):
    """The position and cause of a record's first fault."""


def read_sequences(path: Path | str, longest: int | None = None) -> list[SequenceRecord]:
    """Every record of a FASTA file, or its one bare sequence. Any bad record refuses the file."""
    records, faults = read_records(path, longest)
    if faults:
        raise _refusal(path, faults)
    return records


def read_records(path: Path | str, longest: int | None = None) -> tuple[list[SequenceRecord], dict[str, str]]:
    """Every record, and by name the faults of the bad ones, which hold their letters as they are.

    A file with no good record is refused.
    """
    path = Path(path)
    text = read_text(path, LARGEST_FILE)
    if "\0" in text:
        raise InputError(f"{path}: not plain text; save it as FASTA in UTF-8.")
    records, faults, names = [], {}, UniqueNames()
    if len(entries := list(islice(_entries(text), MOST_RECORDS + 1))) > MOST_RECORDS:
        raise InputError(f"{path}: more records than the limit of {MOST_RECORDS:,}; split it.")
    for number, (header, lines) in enumerate(entries, 1):
        fallback = path.name.partition(".")[0] if header is None else f"record_{number}"
        name = names.claim(header.split()[0] if header else fallback, f"record_{number}")
        try:
            if header is None:
                _check_bare(lines, alone=len(entries) == 1)
            sequence, notes = clean_sequence(lines, longest)
        except RecordError as fault:
            sequence, notes = _only_letters("".join(lines)), ()
            faults[name] = f"record {number} ({name}), {fault}."
        records.append(SequenceRecord(name, sequence, header or "", notes))
    if not entries:
        raise InputError(f"{path}: holds no sequence.")
    if len(faults) == len(records):
        raise _refusal(path, faults)
    return records, faults


def _refusal(path: Path | str, faults: dict[str, str]) -> InputError:
    listed = list(faults.values())[:LISTED_FAULTS]
    if len(faults) > LISTED_FAULTS:
        listed.append(f"and {len(faults) - LISTED_FAULTS} more bad records.")
    return InputError(f"{path}:" + (" " if len(faults) == 1 else "\n  ") + "\n  ".join(listed))


def _entries(text: str) -> Iterator[tuple[str | None, list[str]]]:
    """Each header, None for text before the first, with its lines of sequence."""
    header: str | None = None
    lines: list[str] = []
    source = (line.strip() for line in text.split("\n"))
    for line in source:
        if line.startswith(">"):
            if header is not None or lines:
                yield header, lines
            header, lines = line[1:].strip(), []
            if PIR_HEADER.match(header):  # PIR gives the next line to a description
                header = f"{header[3:]} {next(source, '')}".strip()
        elif line and not line.startswith((";", "#")):
            lines.append(line)
    if header is not None or lines:
        yield header, lines


def _check_bare(lines: list[str], alone: bool) -> None:
    """A title that lacks its `>` is often all letters, and must not become residues."""
    lengths = [count for line in lines[:9] if (count := sum(map(str.isalpha, line)))]
    if not alone or (len(lengths) > 1 and lengths[0] < min(lengths[1], 40) and lengths[0] % 10):
        raise RecordError(f"position 1: {lines[0][:30]!r} has no header or is one; start headers with '>'")


def _only_letters(text: str) -> str:
    return text.encode("ascii", "ignore").translate(None, _NOT_LETTERS).decode()


def _letters(text: str) -> str:
    """Drop spaces, position numbers and a final stop."""
    text = re.sub(r"\*[\s0-9]*$", "", text, count=1) if text.count("*") == 1 else text
    parts, count = [], 0
    for token in _TOKEN.finditer(text):
        if token["letters"]:
            parts.append(token[0])
            count += len(token[0])
        elif token["number"]:
            neighbours = text[max(token.start() - 1, 0) : token.start()] + text[token.end() : token.end() + 1]
            if neighbours.strip() and token[0] not in (str(count), str(count + 1)):
                raise RecordError(f"position {count + 1}: {token[0][:12]!r} is neither residue nor position")
        else:
            cause = CAUSES.get(token[0], "is not an amino acid; give one-letter codes")
            raise RecordError(f"position {count + 1}: {token[0]!r} {cause}")
    return "".join(parts).upper()


def _check_protein(sequence: str, text: str) -> None:
    counts = Counter(sequence)
    # With fewer than three bases it is a protein repeat, such as poly-alanine.
    if (
        len(sequence) >= SHORTEST_NUCLEIC_ACID
        and sum(counts[base] for base in "ACGTUN") >= NUCLEOTIDE_SHARE * len(sequence)
        and sum(counts[base] > 0 for base in "ACGTU") >= 3
    ):
        raise RecordError("position 1: this looks like DNA or RNA; translate it to protein")
    words = re.findall("[A-Za-z]+", text)
    if len(words) > 2 and all(len(word) == 3 and word.upper() in RESIDUE_NAMES for word in words):
        raise RecordError("position 1: these are three-letter codes; give one-letter codes")
    rare = [match.start() for match in re.finditer("[BJOUZ]", sequence)]
    ragged = re.search("[A-Za-z] +[A-Za-z]", text) and len({len(word) for word in words[:-1]}) > 1
    if len(rare) > PROSE_SHARE * len(sequence) and (ragged or counts["O"] > 2):
        raise RecordError(f"position {rare[0] + 1}: this reads as words, not as a protein sequence")


def clean_sequence(lines: list[str], longest: int | None) -> tuple[str, tuple[str, ...]]:
    text = "\n".join(lines)
    length = len(_only_letters(text))
    if longest is not None and length > longest:
        text = text[:SAMPLED]  # enough to tell whether it is a protein at all
    sequence = _letters(text)
    if not length:
        raise RecordError("position 1: the record is empty")
    _check_protein(sequence, text)
    if longest is not None and length > longest:
        raise RecordError(
            f"position {longest + 1}: {length} residues is over the limit of {longest}; split it into domains"
        )
    notes = []
    for letter, stand_in in STAND_INS.items():
        if positions := [str(match.start() + 1) for match in re.finditer(letter, sequence)]:
            listed = ", ".join(positions[:8]) + (" and more" if len(positions) > 8 else "")
            notes.append(f"{letter} at position {listed} is modelled as {_MODELLED_AS[stand_in]}.")
    return sequence.translate(str.maketrans(STAND_INS)), tuple(notes)
