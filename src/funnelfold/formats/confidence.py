"""Writing a model's confidence for other programs."""

import json
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from funnelfold.formats.tables import tsv_text
from funnelfold.protein.structure import Structure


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
