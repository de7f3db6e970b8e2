"""What prediction can tell a refinement or a ranking about a sequence."""

from dataclasses import dataclass, replace

import numpy as np

from funnelfold.prediction.pipeline import Predictor
from funnelfold.prediction.query import Query
from funnelfold.search.hybrid import Rounds, hybrid_search
from funnelfold.search.schedule import Problem
from funnelfold.selection.quality_signals import Expectation
from funnelfold.templates.modelling import copied_torsions

WITNESS_SEARCH = Rounds(founders=5, rounds=0, runs=0, patience=0, refined=4)


@dataclass(frozen=True, eq=False)
class Foresight:
    problem: Problem
    expectation: Expectation


def foresee(predictor: Predictor, query: Query) -> Foresight:
    """Gather the evidence and the templates, and fold the sequence a few times from nothing."""
    survey, rng = predictor.survey(query), np.random.default_rng([predictor.options.seed, 2])
    evidence, starts = survey.evidence, tuple(copied_torsions(hit, query.sequence) for hit in survey.used)
    assert evidence.geometry is not None
    problem = replace(predictor.problem(query, evidence), starts=starts)
    ensemble = hybrid_search(problem, WITNESS_SEARCH, rng, predictor.dispatcher)
    witnesses = [model.structure for model in ensemble.refined.values()]
    return Foresight(problem, Expectation(evidence.geometry, evidence.local, witnesses))
