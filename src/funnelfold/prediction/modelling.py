"""From restraints to decoys: each domain by the search that suits it, and then their assembly."""

from dataclasses import dataclass

import numpy as np

from funnelfold.parallel import Dispatcher
from funnelfold.prediction.effort import PLANS
from funnelfold.prediction.options import PredictOptions, Selector
from funnelfold.protein.domains import Domains
from funnelfold.search.assembly import Assembler, Piece, folded_residues
from funnelfold.search.folding import Ensemble, model_based_search, monte_carlo_search, refine_decoys
from funnelfold.search.hybrid import hybrid_search
from funnelfold.search.schedule import Problem
from funnelfold.selection.ranking import choose_finalists

MODELS = 5


@dataclass(frozen=True)
class Modeller:
    options: PredictOptions
    dispatcher: Dispatcher

    def _is_comparative(self, problem: Problem) -> bool:
        """By the paper's rule, under which a domain with a template is never folded ab initio."""
        return self.options.modelling == "either-or" and bool(problem.starts)

    def selector(self, problem: Problem, units: int = 1) -> Selector:
        """The paper ranks assemblies by energy, and comparative models by DOPE."""
        if units > 1 and self.options.modelling == "either-or":
            return "energy"
        return "dope" if self._is_comparative(problem) else self.options.select

    def search(self, problem: Problem, rng: np.random.Generator) -> Ensemble:
        plan, name = PLANS[self.options.effort], self.options.search
        if name == "hybrid" or self._is_comparative(problem):
            return hybrid_search(problem, plan.rounds, rng, self.dispatcher)
        search = model_based_search if name == "model-based" else monte_carlo_search
        return search(problem, plan.budget, rng, self.dispatcher)

    def _piece(self, problem: Problem, rng: np.random.Generator) -> Piece:
        ensemble = self.search(problem, rng)
        best = choose_finalists(
            ensemble, self.selector(problem), MODELS, self.dispatcher, problem.known.exact
        )
        return Piece([ensemble.decoys[k] for k in best], ensemble.independent)

    def model(self, problem: Problem, units: Domains, rng: np.random.Generator) -> Ensemble:
        if len(units) == 1:
            return self.search(problem, rng)
        plan, dispatcher, pieces, guided = PLANS[self.options.effort], self.dispatcher, [], True
        for unit in range(len(units)):
            dispatcher.progress.note(f"Folding domain {unit + 1} of {len(units)}.")
            residues = folded_residues(units, unit)
            part = problem.part(residues, units.labels[residues] == unit)
            pieces.append(self._piece(part, rng))
            guided &= part.guides is not None
        assembler = Assembler(problem, units, pieces)
        decoys = assembler.combine(plan.combinations, plan.assemblies, rng, dispatcher)
        if guided and problem.descent:
            decoys = dispatcher.spread(
                problem.descent.settle, [x.torsions for x in decoys], "Settling the assemblies"
            )
        ensemble = Ensemble(problem.sequence, decoys, assembler.witnesses(rng, dispatcher))
        return refine_decoys(problem, ensemble, list(range(len(decoys))), rng, dispatcher)
