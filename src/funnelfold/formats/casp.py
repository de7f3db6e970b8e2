"""CASP's formats for structures (TS), contacts (RR) and quality (QA). A submitter adds the AUTHOR line."""

import textwrap
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from funnelfold import __version__
from funnelfold.errors import InputError
from funnelfold.formats.atoms import one_line
from funnelfold.formats.pdb import atom_records
from funnelfold.protein.structure import ResidueLabels, Structure

SEQUENCE_WIDTH = 50
CLOSEST_SEPARATION = 6  # residues; CASP assesses no closer pair
LOWEST_PROBABILITY = 0.001  # the least that three decimals show
MOST_CONTACTS = 50_000
ERRORS_PER_LINE = 20


def _header(kind: str, name: str) -> list[str]:
    return [f"PFRMAT {kind}", f"TARGET {one_line(name)}", f"METHOD funnelfold {__version__}"]


def casp_ts_text(name: str, structures: Sequence[Structure], parents: Sequence[str] = ()) -> str:
    """The models in the order given, each closed by END. CASP takes up to five templates as `parents`."""
    lines, parent = _header("TS", name), f"PARENT {' '.join(parents[:5]) or 'N/A'}"
    for number, structure in enumerate(structures, 1):
        lines += [f"MODEL  {number}", parent, *atom_records(structure), "END"]
    return "\n".join(lines) + "\n"


def casp_rr_text(
    name: str, sequence: str, probabilities: NDArray[np.floating], labels: ResidueLabels | None = None
) -> str:
    """From (L, L) probabilities that two CB atoms lie within 8 Å, the likeliest pairs first."""
    labels = labels or ResidueLabels.consecutive(len(sequence))
    if labels.insertion_codes.strip():
        raise InputError("A CASP RR file cannot hold insertion codes; renumber the residues.")
    first, second = np.nonzero(np.triu(probabilities >= LOWEST_PROBABILITY, CLOSEST_SEPARATION))
    order = np.argsort(-probabilities[first, second], kind="stable")[:MOST_CONTACTS]
    first, second = first[order], second[order]
    lines = _header("RR", name)
    if labels.numbers[0] != 1:
        lines.append(f"REMARK The sequence starts at residue {labels.numbers[0]}.")
    lines += ["MODEL  1", *textwrap.wrap(sequence, SEQUENCE_WIDTH)]
    columns = (
        labels.numbers[first].tolist(),
        labels.numbers[second].tolist(),
        probabilities[first, second].tolist(),
    )
    lines += [f"{i} {j} 0 8 {probability:.3f}" for i, j, probability in zip(*columns, strict=True)]
    return "\n".join([*lines, "END\n"])


def casp_qa_text(name: str, models: Iterable[tuple[str, float, NDArray[np.floating]]]) -> str:
    """From each model's name, quality from 0 to 1 and the error in Å of every residue, NaN if it has none."""
    lines = [*_header("QA", name), "MODEL 2", "QMODE 2"]
    for model, quality, errors in models:
        words = ["X" if np.isnan(error) else f"{error:.1f}" for error in errors]
        rows = [" ".join(words[k : k + ERRORS_PER_LINE]) for k in range(0, len(words), ERRORS_PER_LINE)]
        lines += [f"{model} {quality:.3f} {rows[0]}", *rows[1:]]
    return "\n".join([*lines, "END\n"])
