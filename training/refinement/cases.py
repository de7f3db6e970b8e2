"""Starts of known quality, with all that refinement would measure about them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from torch import Tensor

from funnelfold.parallel import SERIAL
from funnelfold.protein.structure import Floats, Structure
from funnelfold.refinement.adventurous import Adventure
from funnelfold.refinement.foresight import Foresight
from funnelfold.refinement.mixing import FOLLOWED, Proposals
from funnelfold.refinement.options import RefineOptions
from funnelfold.refinement.pipeline import Refiner, Target
from funnelfold.selection.quality import estimate_quality
from funnelfold.selection.quality_signals import Placed, Readings, in_context
from training.refinement.networks import Move, fit_estimator, fit_mixer, run

# Smaller ensembles than a real run's, so that there can be many cases.
RELAXES, ADVENTURE = 1, Adventure(lineages=2, moves=1, kept=3)
# Real starts are seldom as good as the native, or as easy to improve as a fragment assembly.
IMPORTANCE = {"homologous": 1.5, "disturbed": 1.0, "assembled": 0.6, "accurate": 0.5, "native": 0.5}


@dataclass(frozen=True, eq=False)
class Case:
    chain: str
    kind: str
    native: Floats  # (L, 3)
    start: Structure
    readings: Readings


def whole(structure: Structure) -> Placed:
    return Placed(structure, np.arange(len(structure)))


def sample_ensembles(case: Case, foresight: Foresight) -> dict[str, list[Structure]]:
    target = Target(whole(case.start), np.zeros(len(case.start), bool))
    refiner = Refiner(target, foresight, RefineOptions(), SERIAL)
    return refiner.ensembles(
        estimate_quality(case.readings, case.start.ca).errors, np.random.default_rng(0), RELAXES, ADVENTURE
    )


def propose(case: Case, ensembles: dict[str, list[Structure]]) -> Proposals:
    return Proposals(case.start.ca, case.readings, estimate_quality(case.readings, case.start.ca), ensembles)


def _named(name: str, weights: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{name}.{key}": value for key, value in weights.items()}


def fit_quality(cases: list[Case]) -> dict[str, Tensor]:
    features = [in_context(case.readings.features, case.start.ca) for case in cases]
    return _named("quality", fit_estimator(features, [x.start.ca for x in cases], [x.native for x in cases]))


def fit_mixing(sampled: list[tuple[Case, Proposals]]) -> dict[str, Tensor]:
    weights, importance = {}, np.array([IMPORTANCE[case.kind] for case, _ in sampled])
    for strategy, followed in FOLLOWED.items():
        features = [proposals.features(strategy) for _, proposals in sampled]
        moves = [
            Move(x.ca, np.stack([x.shifts[name] for name in followed], 1), case.native) for case, x in sampled
        ]
        mixer = fit_mixer(features, moves, importance)
        shifts = (
            np.einsum("lk,lkx->lx", expit(run(mixer, x)), move.shifts)
            for x, move in zip(features, moves, strict=True)
        )
        traces = [(move.ca + shift).astype(np.float32) for move, shift in zip(moves, shifts, strict=True)]
        outcome = fit_estimator(features, traces, [move.native for move in moves])
        weights |= _named(strategy, mixer) | _named(f"{strategy}_outcome", outcome)
    return weights
