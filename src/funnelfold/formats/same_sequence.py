"""Checking that a file about a protein is about the one in hand."""

from pathlib import Path

from funnelfold.errors import InputError
from funnelfold.formats.msa import MODELLED, first_difference


def modelled(letters: str) -> str:
    """A sequence as the FASTA reader would give it."""
    return letters.upper().translate(MODELLED)


def check_same_sequence(path: Path, found: str, expected: str, first_residue: int = 1) -> None:
    """Refuse with the first difference. X agrees with anything, since programs write it for rare residues."""
    if (index := first_difference(modelled(found), expected)) is None:
        return
    if index < min(len(found), len(expected)):
        cause = f"residue {index + first_residue} is {found[index]} in it and {expected[index]} in the target"
    else:
        cause = f"it has {len(found)} residues and the target has {len(expected)}"
    raise InputError(f"{path}: its sequence is not the target's: {cause}. Give a file for the same sequence.")
