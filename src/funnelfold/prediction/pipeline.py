"""From one sequence to five ranked models, along the lines of RBO Aleph's ab initio protocol."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from funnelfold.errors import FunnelfoldError
from funnelfold.evidence.contacts import contact_restraints
from funnelfold.evidence.guides import make_guides
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.options import PredictOptions
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import PairGeometry
from funnelfold.protein.residues import ATOM_SLOTS
from funnelfold.protein.restraints import NO_RESTRAINTS
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.superposition import superpose
from funnelfold.protein.validation import geometry_faults
from funnelfold.search.folding import Ensemble, model_based_search, monte_carlo_search, relax_decoys
from funnelfold.search.hybrid import hybrid_search
from funnelfold.search.relax import Refined
from funnelfold.search.schedule import Problem
from funnelfold.selection.confidence import Confidence, estimate_confidence
from funnelfold.selection.ranking import choose_finalists, rank_finalists
from funnelfold.selection.signals import Signals, measure_signals

if TYPE_CHECKING:  # it imports torch
    from funnelfold.evidence.language_model import LanguageModel

MODELS = 5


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
    geometry: PairGeometry | None
    problem: Problem
    ensemble: Ensemble


@dataclass(frozen=True, eq=False)
class Prediction:
    models: list[RankedModel]  # best first
    contacts: Floats | None  # (L, L) the probabilities that guided the search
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


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that a batch of predictions shares."""

    options: PredictOptions
    library: Library
    language_model: "LanguageModel | None"
    dispatcher: Dispatcher

    def predict(self, sequence: str) -> Prediction:
        timed = Stopwatch()
        folded = self.fold(sequence, timed)
        first = folded.models[0].structure
        models = [self._present(*pair, first) for pair in zip(folded.models, folded.signals, strict=True)]
        contacts = folded.geometry.contacts() if folded.geometry else None
        return Prediction(models, contacts, folded.problem.counts(), folded.ensemble, timed.seconds)

    def fold(self, sequence: str, timed: Stopwatch) -> Folded:
        options, dispatcher = self.options, self.dispatcher
        plan, rng = PLANS[options.effort], np.random.default_rng(options.seed)
        with timed("evidence"):
            geometry, local = self.evidence(sequence)
        with timed("fragments"):
            problem = self.problem(sequence, geometry, local)
        with timed("search"):
            ensemble = self.search(problem, rng)
        with timed("relax"):
            finalists = choose_finalists(ensemble, options.select, MODELS, dispatcher)
            relaxed = relax_decoys(problem, ensemble, finalists, plan.relax_repeats, rng, dispatcher)
            ranked = [relaxed[k] for k in rank_finalists(ensemble, relaxed, options.select, dispatcher)]
        with timed("confidence"):
            signals = dispatcher.map(
                lambda x: measure_signals(x, ensemble, geometry, local, with_pairs=x is ranked[0]), ranked
            )
        return Folded(ranked, signals, geometry, problem, ensemble)

    def evidence(self, sequence: str) -> tuple[PairGeometry | None, LocalStructure | None]:
        if self.language_model is None:
            return None, None
        evidence = self.language_model.predict(sequence, self.dispatcher)
        unused = self.options.contacts == "none" or not len(evidence.geometry.pairs)
        return None if unused else evidence.geometry, evidence.local

    def problem(self, sequence: str, geometry: PairGeometry | None, local: LocalStructure | None) -> Problem:
        long, short = pick_fragments(self.library, sequence, local, self.dispatcher)
        problem = Problem(sequence, long.torsions, short.torsions, NO_RESTRAINTS, local)
        if geometry is None:
            return problem
        contacts = contact_restraints(sequence, geometry.contacts())
        return replace(problem, restraints=contacts, guides=make_guides(geometry))

    def search(self, problem: Problem, rng: np.random.Generator) -> Ensemble:
        plan, name = PLANS[self.options.effort], self.options.search
        if name == "hybrid":
            return hybrid_search(problem, plan.rounds, rng, self.dispatcher)
        search = model_based_search if name == "model-based" else monte_carlo_search
        return search(problem, plan.budget, rng, self.dispatcher)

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
