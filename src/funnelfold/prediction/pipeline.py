"""From one sequence to five ranked models, along the lines of RBO Aleph's pipeline."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from funnelfold.errors import FunnelfoldError
from funnelfold.evidence.contacts import contact_restraints
from funnelfold.evidence.guides import make_guides
from funnelfold.evidence.known import NOTHING_KNOWN, known_restraints
from funnelfold.library.fragments import pick_fragments
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.modelling import MODELS, Modeller
from funnelfold.prediction.query import Query
from funnelfold.prediction.sources import Gathered
from funnelfold.prediction.survey import Survey, Surveyor
from funnelfold.protein.domains import Domains
from funnelfold.protein.residues import ATOM_SLOTS
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.protein.structure import Structure
from funnelfold.protein.superposition import superpose
from funnelfold.protein.validation import geometry_faults
from funnelfold.search.folding import Ensemble, relax_decoys
from funnelfold.search.relax import Refined
from funnelfold.search.schedule import Problem
from funnelfold.selection.confidence import Confidence, estimate_confidence
from funnelfold.selection.ranking import choose_finalists, rank_finalists
from funnelfold.selection.signals import Signals, measure_signals
from funnelfold.templates.modelling import copied_torsions


@dataclass(frozen=True, eq=False)
class RankedModel:
    structure: Structure  # in the user's numbering, superposed on the first model, with pLDDT as B-factors
    energy: float  # all atoms and restraints
    confidence: Confidence


@dataclass(frozen=True, eq=False)
class Folded:
    """A prediction before its signals are turned into confidence."""

    models: list[Refined]  # best first
    signals: list[Signals]
    survey: Survey
    problem: Problem
    ensemble: Ensemble


@dataclass(frozen=True, eq=False)
class Prediction:
    query: Query
    models: list[RankedModel]  # best first
    survey: Survey
    restraints: dict[str, int]  # how many of each kind
    ensemble: Ensemble
    seconds: dict[str, float]  # by the clock, for each step


@dataclass
class Stopwatch:
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[step] = time.perf_counter() - start


class Predictor(Surveyor):
    def predict(self, query: Query) -> Prediction:
        timed = Stopwatch()
        folded = self.fold(query, timed)
        first = folded.models[0].structure
        models = [self._present(*pair, first) for pair in zip(folded.models, folded.signals, strict=True)]
        return Prediction(
            query, models, folded.survey, folded.problem.counts(), folded.ensemble, timed.seconds
        )

    def fold(self, query: Query, timed: Stopwatch) -> Folded:
        options, dispatcher, modeller = self.options, self.dispatcher, Modeller(self.options, self.dispatcher)
        plan, rng = PLANS[options.effort], np.random.default_rng(options.seed)
        with timed("evidence"):
            evidence = self.gather(query)
        with timed("templates"):
            survey = self.survey(query, evidence)
            evidence, units = survey.evidence, survey.units
        with timed("fragments"):
            starts = tuple(copied_torsions(hit, query.sequence) for hit in survey.used)
            problem = replace(self.problem(query, evidence, units), starts=starts)
        with timed("search"):
            ensemble = modeller.model(problem, units, rng)
        with timed("relax"):
            known, selector = problem.known.exact, modeller.selector(problem, len(units))
            finalists = choose_finalists(ensemble, selector, MODELS, dispatcher, known)
            relaxed = relax_decoys(problem, ensemble, finalists, plan.relax_repeats, rng, dispatcher)
            ranked = [relaxed[k] for k in rank_finalists(ensemble, relaxed, selector, dispatcher, known)]
        with timed("confidence"):
            measure = partial(
                measure_signals, ensemble=ensemble, geometry=evidence.geometry, local=evidence.local
            )
            signals = dispatcher.map(lambda model: measure(model, with_pairs=model is ranked[0]), ranked)
        return Folded(ranked, signals, survey, problem, ensemble)

    def problem(self, query: Query, evidence: Gathered, units: Domains | None = None) -> Problem:
        sequence, profile = query.sequence, query.msa.profile() if query.msa else None
        long, short = pick_fragments(self.library, sequence, evidence.local, self.dispatcher, profile=profile)
        contacts, equal = NO_RESTRAINTS, self.options.contact_list == "equal"
        if evidence.contacts is not None:
            contacts = contact_restraints(sequence, evidence.contacts, equal)
        guides = make_guides(evidence.geometry, domains=units) if evidence.geometry else None
        beliefs = evidence.contacts if guides else None
        known = known_restraints(query.bounds, len(sequence), beliefs) if query.bounds else NOTHING_KNOWN
        return Problem(sequence, long.torsions, short.torsions, contacts, evidence.local, guides, known)

    def _present(self, model: Refined, signals: Signals, first: Structure) -> RankedModel:
        confidence = estimate_confidence(signals)
        atoms = superpose(model.structure.ca, first.ca).apply(model.structure.coordinates) - first.ca.mean(
            axis=0
        )
        structure = Structure.numbered(first.sequence, atoms, self.options.first_residue)
        if faults := geometry_faults(structure):
            raise FunnelfoldError(f"A model failed the geometry check ({faults[0]}). Try another seed.")
        plddt = np.repeat(confidence.plddt[:, None], ATOM_SLOTS, axis=1).astype(np.float32)
        return RankedModel(replace(structure, b_factors=plddt), model.energy, confidence)
