"""CASP's hints at what needs refining, such as `45-58,75-79`, `15; 61` or `120+`."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.protein.structure import ResidueLabels

AROUND = 3  # residues on either side of one that is named alone
_RESIDUE = r"(-?\d{1,9})([A-Za-z]?)"
_REGION = re.compile(rf"(?:(\w+):)?{_RESIDUE}(?:(\+)|-{_RESIDUE})?")


class Region(NamedTuple):
    name: str  # as the user wrote it
    residues: NDArray[np.intp]


def _region(text: str, labels: ResidueLabels) -> Region:
    if not (match := _REGION.fullmatch(text)):
        raise InputError(
            f"--focus: {text!r} is not a region. Write 45-58, 61 or 120+, with commas between them."
        )
    chain, first, first_code, onward, last, last_code = match.groups()
    if chain not in (None, labels.chain):
        raise InputError(f"--focus: {text} is not in chain {labels.chain!r}; --chain picks another.")
    lowest = int(first), first_code.upper() or " "
    highest = int(last or first), (last_code if last else first_code).upper() or "~"
    if highest < lowest:
        raise InputError(f"--focus: {text} runs backwards.")
    own = zip(labels.numbers.tolist(), labels.insertion_codes.upper(), strict=True)
    found = np.flatnonzero([lowest <= label and (bool(onward) or label <= highest) for label in own])
    if not len(found):
        raise InputError(f"--focus: the chain, {labels[0]} to {labels[-1]}, has no residue in {text}.")
    if not (onward or last):
        found = np.arange(max(found[0] - AROUND, 0), min(found[-1] + AROUND + 1, len(labels.numbers)))
    return Region(text, found)


def parse_focus(text: str | None, labels: ResidueLabels) -> list[Region]:
    """In the chain's own numbers."""
    plain = re.sub(r"(?<=\w)\s*[-–—−]\s+|(?<=\w)\s*[–—−]", "-", text or "")
    return [_region(part, labels) for part in re.split(r"[,;\s]+", plain) if part]


def in_focus(regions: list[Region], length: int) -> NDArray[np.bool_]:
    marked = np.zeros(length, bool)
    for region in regions:
        marked[region.residues] = True
    return marked
