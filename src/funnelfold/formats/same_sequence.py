"""Checking that a file about a protein is about the one in hand."""

from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.fasta import _STAND_INS


def modelled(letters: str) -> str:
    """A sequence as the FASTA reader would give it."""
    return letters.upper().translate(str.maketrans(_STAND_INS))


def check_same_sequence(path: Path, found: str, expected: str, first_residue: int = 1) -> None:
    """Refuse with the first difference. X agrees with anything, since programs write it for rare residues."""
    for index, (own, other) in enumerate(zip(modelled(found), expected, strict=False)):
        if own != other and "X" not in (own, other):
            cause = f"residue {index + first_residue} is {found[index]} in it and {other} in the target"
            break
    else:
        if len(found) == len(expected):
            return
        cause = f"it has {len(found)} residues and the target has {len(expected)}"
    raise InputError(f"{path}: its sequence is not the target's: {cause}. Give a file for the same sequence.")
