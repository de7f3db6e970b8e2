"""Reading NOE restraints in any of their formats, told apart by their content."""

from itertools import chain
from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.cyana import cyana_statements
from funnelfold.formats.files import read_text
from funnelfold.formats.star import is_star, star_statements
from funnelfold.formats.xplor import xplor_statements
from funnelfold.progress import SILENT, Progress
from funnelfold.protein.noes import Noe

LARGEST_FILE = 64  # MB unpacked
MOST_PAIRS = 500_000  # as they are written, before wildcards are expanded
APPENDIX = "Entry H atom name"  # the PDB ends its restraint files with a table of hydrogens


def parse_noes(path: Path, text: str) -> tuple[list[Noe], list[str]]:
    """One upper limit at least, in the order of the file, and notes on its other restraints."""
    text = text.partition(APPENDIX)[0]
    noes, others, pairs = [], 0, 0
    try:
        # A file from the PDB holds whatever its authors sent, one part after another.
        statements, notes = (
            star_statements(text)
            if is_star(text)
            else (chain(xplor_statements(text), cyana_statements(text)), [])
        )
        for statement in statements:
            others += statement is None
            noes += [statement] if statement else []
            if (pairs := pairs + (len(statement.pairs) if statement else 0)) > MOST_PAIRS:
                raise InputError(f"over the limit of {MOST_PAIRS} pairs of atoms.")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not noes:
        raise InputError(
            f"{path}: holds no upper limits on distances in NEF, NMR-STAR, XPLOR/CNS or CYANA form."
        )
    if ".lol" in map(str.lower, path.suffixes):
        raise InputError(f"{path}: by its name it holds CYANA's lower limits; give the upper ones (.upl).")
    note = f"{others} of its restraints are not upper limits on distances, and are passed over."
    return noes, notes + [note] * bool(others)


def read_noes(path: Path | str, progress: Progress = SILENT) -> list[Noe]:
    """Hydrogen bonds that are given as distances count among them."""
    path = Path(path)
    noes, notes = parse_noes(path, read_text(path, LARGEST_FILE))
    for note in notes:
        progress.note(f"{path}: {note}")
    return noes
