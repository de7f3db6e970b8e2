"""Secondary structure as PSIPRED predicts it, from its .ss2 and .horiz files."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.formats.files import read_text
from funnelfold.formats.same_sequence import check_same_sequence
from funnelfold.protein.local_structure import SECONDARY_STATES
from funnelfold.protein.structure import Floats

LARGEST_FILE = 4  # MB
SS2_COLUMNS = "CHE"
RESOLUTION = 0.001  # of an .ss2 file, so no state is taken to be less likely

_SS2_ROW = re.compile(r"-?\d+\s+([A-Z])\s+[CHE]" + r"\s+(-?\d{1,3}(?:\.\d*)?)" * 3, re.ASCII | re.IGNORECASE)


def read_psipred(path: Path | str, sequence: str) -> Floats:
    """(L, 3) probabilities over SECONDARY_STATES, none of them zero."""
    path = Path(path)
    lines = [line.strip() for line in read_text(path, LARGEST_FILE).split("\n")]
    is_horizontal = any(line.startswith("Pred:") for line in lines)
    found, values = (_horizontal if is_horizontal else _vertical)(path, lines)
    check_same_sequence(path, found, sequence)
    values = np.maximum(values, RESOLUTION)
    return (values / values.sum(axis=1, keepdims=True)).astype(np.float32)


def _vertical(path: Path, lines: list[str]) -> tuple[str, NDArray[np.floating]]:
    rows = []
    for number, line in enumerate(lines, 1):
        if row := _SS2_ROW.fullmatch(line.replace(",", ".")):
            rows.append(row.groups())
        elif line and not line.startswith("#"):
            raise InputError(
                f"{path}, line {number}: {line[:40]!r} is not a residue's number, letter, state and three "
                "probabilities; give PSIPRED's .ss2 or .horiz file."
            )
    if not rows:
        raise InputError(f"{path}: holds no prediction; give PSIPRED's .ss2 or .horiz file.")
    values = np.array([row[1:] for row in rows], float)
    return "".join(row[0] for row in rows), values[:, list(map(SS2_COLUMNS.index, SECONDARY_STATES))]


def _horizontal(path: Path, lines: list[str]) -> tuple[str, NDArray[np.floating]]:
    """A confidence digit is the likeliest state's lead in tenths; the other two are taken to be alike."""
    digits, states, letters = (
        "".join(line.removeprefix(label).strip() for line in lines if line.startswith(label))
        for label in ("Conf:", "Pred:", "AA:")
    )
    if not (
        len(digits) == len(states) == len(letters)
        and re.fullmatch("[0-9]+", digits)
        and set(states) <= set(SECONDARY_STATES)
    ):
        raise InputError(
            f"{path}: each residue of its AA lines needs a digit under Conf and H, E or C under Pred; "
            "the file is cut short or edited."
        )
    lead = (np.array(list(digits), float)[:, None] + 0.5) / 10
    return letters, (1 - lead) / 3 + lead * np.eye(3)[list(map(SECONDARY_STATES.index, states))]
