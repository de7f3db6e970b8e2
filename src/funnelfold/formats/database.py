"""A FASTA database of proteins, of any size, read a block at a time."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from funnelfold.errors import InputError
from funnelfold.formats.fasta import NUCLEOTIDE_SHARE, SHORTEST_NUCLEIC_ACID
from funnelfold.formats.files import MEGABYTE, as_typed, open_text

if TYPE_CHECKING:
    from pyhmmer.easel import DigitalSequenceBlock

BLOCK = MEGABYTE  # characters
LONGEST_RECORD = 100_000  # residues: HMMER's limit, and twice the longest known protein
SAMPLED_RECORDS = 100  # at the start, to tell nucleotides from amino acids

_PREAMBLE = re.compile(r"(\s*[#;].*)*\s*")


class Block(NamedTuple):
    sequences: DigitalSequenceBlock
    share_read: float  # of the file, 0 to 1


def read_database(path: Path | str) -> Iterator[Block]:
    """Blocks of about a megabyte. A fault is raised when its block is reached."""
    path = Path(path)
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: a database is read several times, so it must be a file.")
    residues = 0
    with open_text(path) as stream:
        text = _PREAMBLE.sub("", as_typed(stream.read(BLOCK)), count=1)
        if text and text[0] != ">":
            raise InputError(f"{path}: not a FASTA file in UTF-8; its first line must start with '>'.")
        while text:
            more = stream.read(BLOCK)
            end = text.rfind("\n>") + 1 if more else len(text)
            if not end and len(text) > BLOCK:
                raise _too_long(path, text[1:80].split("\n")[0])
            sequences = _parse(path, text[:end])
            if not residues:
                _check_protein(path, sequences)
            residues += sequences.total_length()
            position = os.lseek(stream.fileno(), 0, os.SEEK_CUR)  # in the packed file, if it is gzipped
            yield Block(sequences, position / path.stat().st_size)
            text = text[end:] + more
    if not residues:
        raise InputError(f"{path}: holds no sequence.")


def _too_long(path: Path, name: str) -> InputError:
    return InputError(
        f"{path}: record {name!r} is over the limit of {LONGEST_RECORD:,} residues; "
        "give a database of proteins, not of DNA."
    )


def _parse(path: Path, text: str) -> DigitalSequenceBlock:
    from pyhmmer.easel import Alphabet, DigitalSequenceBlock

    if not text:
        return DigitalSequenceBlock(Alphabet.amino())
    try:
        sequences = _digitised(text)
    except ValueError:
        sequences = DigitalSequenceBlock(Alphabet.amino())
        for record in as_typed(text)[1:].split("\n>"):
            sequences.extend(_cleaned(path, record))
    if len(longest := sequences.largest()) > LONGEST_RECORD:
        raise _too_long(path, longest.name)
    return sequences


def _check_protein(path: Path, sequences: DigitalSequenceBlock) -> None:
    sample = "".join(each.textize().sequence for each in sequences[:SAMPLED_RECORDS])
    bases = [sample.count(base) for base in "ACGTUN"]
    if sum(bases) >= max(NUCLEOTIDE_SHARE * len(sample), SHORTEST_NUCLEIC_ACID) and sum(map(bool, bases)) > 2:
        raise InputError(f"{path}: record {sequences[0].name!r} looks like DNA or RNA; give proteins.")


def _digitised(text: str) -> Any:  # pyhmmer's stubs do not know that the block is digital
    from pyhmmer.easel import Alphabet, SequenceFile

    stream = io.BytesIO(text.encode("ascii", "replace"))
    with SequenceFile(stream, "fasta", digital=True, alphabet=Alphabet.amino()) as file:
        return file.read_block()


def _cleaned(path: Path, record: str) -> DigitalSequenceBlock:
    """One record of a block that Easel refused."""
    header, _, body = record.partition("\n")
    name = (header.split() or ["unnamed"])[0][:60]
    body = re.sub(r"(?m)^[#;].*|[-.~\d\s]", "", body)  # comments, gaps and position numbers
    if foreign := re.search("[^A-Za-z*]", body):
        raise InputError(
            f"{path}: record {name!r}, position {foreign.start() + 1}: {foreign[0]!r} is not an amino acid."
        )
    return _digitised(f">{name}\n{body}\n")
