"""Holding our estimates to the confidence that a start declares for itself."""

from dataclasses import replace

import numpy as np

from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.refinement.pipeline import RefinedModel, Refinement, with_estimate

ELSEWHERE = 3.0  # Å of movement, from which the start's confidence says little about a residue


def no_surer_than(declared: Array, start: Structure, refinement: Refinement) -> Refinement:
    """`declared` is the start's (L,) pLDDT. The models and their order stay as they are."""

    def capped(model: RefinedModel) -> RefinedModel:
        assert model.estimate is not None
        moved = np.linalg.norm(model.structure.ca - start.ca, axis=1)
        return with_estimate(
            model, model.estimate.no_surer_than(declared, np.exp(-((moved / ELSEWHERE) ** 2)))
        )

    if refinement.start is None:
        return refinement
    models = list(map(capped, refinement.models))
    return replace(refinement, models=models, start=refinement.start.no_surer_than(declared))
