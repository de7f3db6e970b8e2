"""Holding our estimates to the confidence that a start declares for itself.

A predictor with evidence like ours makes errors like ours. Its model then agrees with all that we expect, and
would seem right wherever both are wrong.
"""

from dataclasses import replace

import numpy as np

from funnelfold.experiment.mr.b_column import plddt_errors
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.refinement.pipeline import RefinedModel, Refinement, with_estimate
from funnelfold.selection.confidence import LARGEST_ERROR
from funnelfold.selection.quality import Estimate

ELSEWHERE = 3.0  # Å of movement, from which the start's confidence says little about a residue


def _capped(estimate: Estimate, declared: Array, moved: Array | float) -> Estimate:
    say = np.exp(-((moved / ELSEWHERE) ** 2))
    excess = np.maximum(plddt_errors(declared).clip(max=LARGEST_ERROR) / estimate.errors, 1)
    plddt = estimate.plddt - say * np.maximum(estimate.plddt - declared, 0)
    return Estimate(estimate.errors * excess**say, estimate.widths, plddt)


def no_surer_than(declared: Array, start: Structure, refinement: Refinement) -> Refinement:
    """`declared` is the start's (L,) pLDDT. The models and their order stay as they are."""

    def capped(model: RefinedModel) -> RefinedModel:
        assert model.estimate is not None
        moved = np.linalg.norm(model.structure.ca - start.ca, axis=1)
        return with_estimate(model, _capped(model.estimate, declared, moved))

    if refinement.start is None:
        return refinement
    models = list(map(capped, refinement.models))
    return replace(refinement, models=models, start=_capped(refinement.start, declared, 0))
