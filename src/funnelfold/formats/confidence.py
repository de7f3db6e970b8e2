"""A model's confidence: writing it for other programs, and knowing a file that holds it."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.formats.files import open_text
from funnelfold.formats.tables import tsv_text
from funnelfold.protein.structure import Structure

HEADER_LINES = 100  # within which our files name their maker


def pae_text(errors: NDArray[np.floating], largest: float) -> str:
    """(L, L) predicted aligned errors in the AlphaFold database's layout, for ChimeraX and Phenix."""
    rounded = errors.astype(np.float64).round(2).tolist()
    content = [{"predicted_aligned_error": rounded, "max_predicted_aligned_error": largest}]
    return json.dumps(content, separators=(",", ":")) + "\n"


def residue_confidence_text(
    models: Sequence[tuple[Structure, NDArray[np.floating], NDArray[np.floating]]],
) -> str:
    """A row for each residue of each model, from its structure, pLDDT and errors in Å."""
    rows = (
        {"rank": rank, "residue": number, "amino_acid": letter, "plddt": round(a, 1), "error": round(b, 2)}
        for rank, (structure, plddt, errors) in enumerate(models, 1)
        for number, letter, a, b in zip(
            structure.labels.numbers.tolist(),
            structure.sequence,
            plddt.tolist(),
            errors.tolist(),
            strict=True,
        )
    )
    return tsv_text(("rank", "residue", "amino_acid", "plddt", "error"), rows)


def _mentions(path: Path, phrases: Sequence[str], lines: int | None = None) -> bool:
    with open_text(path) as stream:
        return any(phrase in line for line in islice(stream, lines) for phrase in phrases)


def says_plddt(path: Path) -> bool:
    """Whether a structure file states that its B column is pLDDT, as our PDB files and ModelCIF do."""
    return _mentions(path, ("holds pLDDT", "_ma_qa_metric_local"))


def has_our_plddt(path: Path) -> bool:
    return _mentions(path, ("funnelfold",), HEADER_LINES) and says_plddt(path)
