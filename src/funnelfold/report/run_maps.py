"""The maps of residue pairs in a run's report, as data for `templates/plots.js`."""

import base64
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.bounds import Bounds
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Structure
from funnelfold.report.pooling import pooled, pooled_mean

MOST_CELLS = 500  # along the side of a map
MOST_MARKS = 2000  # of the user's restraints on the contact map


def _step(length: int) -> int:
    return math.ceil(length / MOST_CELLS)


def _bytes(shares: NDArray) -> str:
    cells = (255 * np.nan_to_num(shares).clip(0, 1)).round().astype(np.uint8)
    return base64.b64encode(cells.tobytes()).decode()


def _contact_cells(structure: Structure) -> NDArray:
    from scipy.spatial import KDTree

    step, cb = _step(len(structure)), structure.cb
    cells = np.zeros((math.ceil(len(structure) / step),) * 2)
    points = np.where(np.isnan(cb), structure.ca, cb)
    earlier, later = KDTree(points).query_pairs(CONTACT_UPPER, output_type="ndarray").T // step
    cells[earlier, later] = 1
    return cells


def error_map(errors: NDArray, top: float) -> dict[str, Any]:
    step = _step(len(errors))
    return {"kind": "errors", "step": step, "cells": _bytes(pooled_mean(errors, step) / top), "top": top}


def contact_map(model: Structure, other: NDArray | Structure | None, bounds: Bounds | None) -> dict[str, Any]:
    """The model's contacts below the diagonal, and above it (L, L) probabilities or those of a start."""
    step, cells = _step(len(model)), _contact_cells(model).T
    if other is not None:
        cells += np.triu(_contact_cells(other) if isinstance(other, Structure) else pooled(other, step), 1)
    marks = np.c_[bounds.residues, bounds.measure(model)[1]][:MOST_MARKS].tolist() if bounds else []
    return {"kind": "contacts", "step": step, "cells": _bytes(cells), "marks": marks}
