"""Judging many models of one sequence side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, zip_longest
from typing import Any

import numpy as np

from funnelfold.energy.prosa import prosa_energy
from funnelfold.parallel import Dispatcher
from funnelfold.protein.vectors import Array
from funnelfold.scores.rigid import gdt
from funnelfold.selection.clusters import cluster_decoys
from funnelfold.selection.quality import Estimate, consult_peers, estimate_quality
from funnelfold.selection.quality_models import SHORTEST_MODEL
from funnelfold.selection.quality_signals import Expectation, Placed


@dataclass(frozen=True, eq=False)
class Judgement:
    scores: dict[str, Any]  # rank, quality, single, consensus, energy, prosa, dope, cluster and coverage
    errors: Array  # Å, over the whole sequence; NaN for a residue that the model lacks
    plddt: Array  # over the model's own residues


def _alone(
    model: Placed, declared: Array | None, expectation: Expectation
) -> tuple[Estimate, dict[str, float]]:
    readings, structure = expectation.read(model), model.structure
    energy, dope = readings.energies.tolist()
    selectors = {"energy": energy, "prosa": prosa_energy(structure) / len(structure), "dope": dope}
    estimate = estimate_quality(readings, structure.ca)
    return estimate if declared is None else estimate.no_surer_than(declared), selectors


def _spread_out(values: Array, model: Placed, length: int) -> Array:
    whole = np.full((length, *values.shape[1:]), np.nan, values.dtype)
    whole[model.positions] = values
    return whole


def _clusters(traces: Array) -> list[int | None]:
    """By the residues that all have, if there are enough."""
    shared, numbers = np.isfinite(traces[..., 0]).all(axis=0), np.zeros(len(traces), int)
    if shared.sum() >= SHORTEST_MODEL:
        for number, members in enumerate(cluster_decoys(traces[:, shared]), 1):
            numbers[members] = number
    return [number or None for number in numbers.tolist()]


def judge_models(
    models: Sequence[Placed],
    expectation: Expectation,
    dispatcher: Dispatcher,
    declared: Sequence[Array | None] = (),
) -> list[Judgement]:
    """In the models' order. A residue that a model lacks counts as wrong, unless it is an X that all lack.

    `declared` is the pLDDT of those that we made ourselves.
    """
    length = expectation.geometry.length
    jobs = list(zip_longest(models, declared))
    alone = dispatcher.map(lambda job: _alone(job[0], job[1], expectation), jobs, "Judging the models")
    traces = np.stack([_spread_out(model.structure.ca, model, length) for model in models])
    counted = np.isfinite(traces[..., 0]).any(axis=0) | (
        np.array(list(expectation.witnesses[0].sequence)) != "X"
    )
    coverages = np.array([len(model.structure) for model in models]) / counted.sum()
    singles = coverages * [estimate.gdt_ts for estimate, _ in alone]
    errors = [
        _spread_out(estimate.errors, model, length)
        for model, (estimate, _) in zip(models, alone, strict=True)
    ]
    trust = float(np.mean([gdt(a.ca, b.ca).ts for a, b in combinations(expectation.witnesses, 2)])) / 100
    standings = consult_peers(list(traces), singles, errors, int(counted.sum()), trust, dispatcher)
    order = np.argsort([-standing.quality for standing in standings], kind="stable")
    ranks, clusters = order.argsort(), _clusters(traces[order])
    judgements = []
    for k, (standing, (estimate, selectors)) in enumerate(zip(standings, alone, strict=True)):
        scores = {"rank": int(ranks[k]) + 1, "quality": standing.quality, "single": float(singles[k])}
        others = {
            "consensus": standing.consensus,
            "cluster": clusters[ranks[k]],
            "coverage": float(coverages[k]),
        }
        judgements.append(Judgement(scores | selectors | others, standing.errors, estimate.plddt))
    return judgements
