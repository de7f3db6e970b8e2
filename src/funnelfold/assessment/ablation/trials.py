"""The variants on one target: one survey for all searches, and one set of decoys for all selectors."""

import time
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.assessment.ablation.budgets import Costs
from funnelfold.assessment.ablation.options import CHOICES
from funnelfold.parallel import SERIAL
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.modelling import MODELS
from funnelfold.prediction.options import Search
from funnelfold.prediction.pipeline import Predictor
from funnelfold.prediction.query import Query
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.protein.structure import Floats, Structure
from funnelfold.scores.contacts import top_precision
from funnelfold.scores.rigid import gdt, tm_score
from funnelfold.search.annealing import minimise
from funnelfold.search.assembly import folded_residues
from funnelfold.search.folding import (
    Budget,
    Ensemble,
    model_based_search,
    monte_carlo_search,
    refine_decoys,
    relax_decoys,
    witness_runs,
)
from funnelfold.search.hybrid import hybrid_search
from funnelfold.search.relax import Refined
from funnelfold.search.schedule import STAGES, Problem
from funnelfold.selection.ranking import choose_finalists, rank_finalists
from funnelfold.templates.modelling import copied_torsions

Trial = dict[str, Any]  # what one search of one target gave, as plain data
WARM_UP = Budget(population=1, length=0.01, funnels=1)
DIGITS = 4


@dataclass(frozen=True, eq=False)
class Domain:
    """A unit of evaluation."""

    name: str
    native: Structure
    positions: NDArray[np.intp]  # of its residues in the target's sequence


@dataclass(frozen=True, eq=False)
class _Unit:
    """A part that the pipeline folds on its own, and the domains that have most of their residues in it."""

    problem: Problem
    residues: NDArray[np.intp]
    domains: list[Domain]

    def ca_of(self, domain: Domain, ca: Floats) -> Floats:
        """In the native's order; NaN for its residues outside this unit."""
        places = self.residues.searchsorted(domain.positions).clip(max=len(self.residues) - 1)
        return np.where((self.residues[places] == domain.positions)[:, None], ca[places], np.float32(np.nan))


def _rounded(values: Any) -> list[float]:
    return np.round(np.array(values, float), DIGITS).tolist()


@dataclass(frozen=True, eq=False)
class Trials:
    """One target under one kind of evidence, ready for any search."""

    predictor: Predictor
    units: list[_Unit]
    precisions: dict[str, float | None]  # by domain: of the top L/5 medium- and long-range contacts, in %

    @classmethod
    def prepare(cls, predictor: Predictor, query: Query, domains: list[Domain]) -> Trials:
        """The domains take no part in the prediction, but a unit that holds none of them is not folded."""
        survey = predictor.survey(query)
        parts, contacts = survey.units, survey.evidence.contacts
        starts = tuple(copied_torsions(hit, query.sequence) for hit in survey.used)
        whole = replace(predictor.problem(query, survey.evidence, parts), starts=starts)
        held: dict[int, list[Domain]] = {}
        for domain in domains:
            held.setdefault(int(np.bincount(parts.labels[domain.positions]).argmax()), []).append(domain)
        units = []
        for label, own in sorted(held.items()):
            residues = folded_residues(parts, label)
            problem = whole.part(residues, parts.labels[residues] == label) if len(parts) > 1 else whole
            units.append(_Unit(problem, residues, own))
        precisions = {
            x.name: None if contacts is None else 100 * top_precision(contacts, x.native, "both", x.positions)
            for x in domains
        }
        return cls(predictor, units, precisions)

    def warm_up(self) -> None:
        """Load the kernels, so that no search is charged for it."""
        problem, quiet = self.units[0].problem, SERIAL
        model_based_search(problem, WARM_UP, np.random.default_rng(0), quiet)

    def run(self, search: Search) -> Trial:
        rng, seconds, rows = np.random.default_rng(self.predictor.options.seed), 0.0, []
        for unit in self.units:
            ensemble, spent = self._search(unit.problem, search, rng)
            models = self._select(unit.problem, ensemble, rng)
            rows += [self._judge(unit, domain, ensemble, models) for domain in unit.domains]
            seconds += spent
        return {"cpu_seconds": round(seconds, DIGITS), "domains": rows}

    def _search(self, problem: Problem, search: Search, rng: np.random.Generator) -> tuple[Ensemble, float]:
        """With its CPU seconds. The model-based search's witnesses never become decoys, and do not count."""
        plan, dispatcher = PLANS[self.predictor.options.effort], self.predictor.dispatcher
        witnesses = witness_runs(problem, plan.budget, rng, dispatcher) if search == "model-based" else None
        costs, began = Costs.of(problem), time.process_time()
        if search == "hybrid":
            ensemble = hybrid_search(problem, costs.hybrid_budget(plan), rng, dispatcher)
        elif search == "monte-carlo":
            ensemble = monte_carlo_search(problem, plan.budget, rng, dispatcher)
        else:
            ensemble = model_based_search(problem, costs.model_based_budget(plan), rng, dispatcher, witnesses)
            # It has judged fewer decoys than usual, perhaps too few for five models.
            rest = [
                k for k in np.argsort(ensemble.energies, kind="stable").tolist() if k not in ensemble.refined
            ]
            more = refine_decoys(
                problem, ensemble, rest[: max(MODELS - len(ensemble.refined), 0)], rng, dispatcher
            )
            ensemble = replace(ensemble, refined=ensemble.refined | more.refined)
        return ensemble, time.process_time() - began

    def _select(
        self, problem: Problem, ensemble: Ensemble, rng: np.random.Generator
    ) -> dict[str, list[Refined]]:
        """Each selector's models, best first. A decoy that several of them choose is relaxed once."""
        repeats, dispatcher = PLANS[self.predictor.options.effort].relax_repeats, self.predictor.dispatcher
        relaxed, models, rng = dict[int, Refined](), {}, deepcopy(rng)
        for selector in CHOICES["select"]:
            finalists = choose_finalists(ensemble, selector, MODELS, dispatcher)
            if new := [k for k in finalists if k not in relaxed]:
                relaxed |= relax_decoys(problem, ensemble, new, repeats, rng, dispatcher)
            own = {k: relaxed[k] for k in finalists}
            models[selector] = [
                own[k] for k in rank_finalists(ensemble, own, selector, dispatcher, NO_RESTRAINTS)
            ]
        return models

    def _judge(
        self, unit: _Unit, domain: Domain, ensemble: Ensemble, models: dict[str, list[Refined]]
    ) -> dict[str, Any]:
        problem, native = unit.problem, domain.native.ca
        # The search's own energy depends on the evidence; that without any is the same for every variant.
        bare = STAGES[-1].model(
            Problem(problem.sequence, problem.long_fragments, problem.short_fragments, NO_RESTRAINTS, None)
        )
        physical = np.array([minimise(bare, decoy.torsions, 0).energy for decoy in ensemble.decoys])
        decoys = [unit.ca_of(domain, ca) for ca in ensemble.ca]
        return {
            "domain": domain.name,
            "coverage": float(np.isin(domain.positions, unit.residues).mean()),
            "precision": self.precisions[domain.name],
            "decoys": {
                "energy": _rounded(ensemble.energies / len(unit.residues)),
                "physical_energy": _rounded(physical / len(unit.residues)),
                "gdt_ts": _rounded([gdt(ca, native).ts for ca in decoys]),
                "tm_score": _rounded([tm_score(ca, native) for ca in decoys]),
            },
            "models": {
                selector: _rounded([gdt(unit.ca_of(domain, x.structure.ca), native).ts for x in own])
                for selector, own in models.items()
            },
        }
