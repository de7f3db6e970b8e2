"""Budgets under which the three searches take the same CPU time: that of the effort's Monte Carlo search.

They are counted in steps, so that a seed fixes the result. The unit of cost is one run through the six stages
at a schedule length of 0.7, and the other costs were measured against it on tuning chains.
"""

import math
from dataclasses import dataclass, replace

from funnelfold.prediction.effort import Plan
from funnelfold.prediction.modelling import MODELS
from funnelfold.search.folding import Budget
from funnelfold.search.hybrid import EXPLORATION, UNGUIDED_RUNS, Rounds
from funnelfold.search.schedule import STAGES, Problem

MINIMISING, INSERTING = 0.515, 0.693  # of a run; the second grows with the schedule's length
FUNNELS_FOUND = 0.8  # of the most that a population allows
MOST_ON_FUNNELS = 0.5  # of the model-based search's budget goes to judging them, if fewer decoys will do


def _run_cost(length: float) -> float:
    return MINIMISING + INSERTING * length


@dataclass(frozen=True)
class Costs:
    refinement: float  # of one decoy, with all atoms
    child: float  # of the hybrid search, as a share of a run
    founder: float = 1.0  # likewise
    polish: float = 0.0
    runs: int = UNGUIDED_RUNS  # that the hybrid makes for each one in its plan

    @classmethod
    def of(cls, problem: Problem) -> Costs:
        """The more restraints, the dearer a run, and the cheaper everything else beside it."""
        if problem.guides:
            return cls(refinement=0.35, child=0.58, founder=0.9, polish=0.57, runs=1)
        return cls(0.43, 0.4) if len(problem.contacts) else cls(0.72, 0.5)

    def monte_carlo(self, budget: Budget) -> float:
        refined = budget.funnels * budget.refined_per_funnel
        return budget.population * _run_cost(budget.length) + refined * self.refinement

    def model_based(self, budget: Budget) -> float:
        least_size = max(budget.refined_per_funnel, math.ceil(budget.population / budget.funnels))
        judged = FUNNELS_FOUND * budget.population / least_size * budget.refined_per_funnel
        refined = (len(STAGES) - 1) * judged + max(judged, MODELS)
        return budget.population * _run_cost(budget.length) + refined * self.refinement

    def hybrid(self, budget: Rounds) -> float:
        exploring = math.ceil(EXPLORATION * self.runs * budget.runs)
        founders = self.runs * budget.founders + budget.rounds * exploring
        children = budget.rounds * (self.runs * budget.runs - exploring)
        folding = (founders * self.founder + children * self.child) * _run_cost(budget.length)
        return folding + budget.refined * (self.refinement + self.polish)

    def model_based_budget(self, plan: Plan) -> Budget:
        """A smaller population, and fewer decoys of each funnel judged."""
        total, budget = self.monte_carlo(plan.budget), plan.budget
        one_each = len(STAGES) * FUNNELS_FOUND * budget.funnels * self.refinement
        judged = min(max(int(MOST_ON_FUNNELS * total / one_each), 1), budget.refined_per_funnel)
        sizes = range(min(MODELS, budget.population), budget.population + 1)
        budgets = (replace(budget, population=size, refined_per_funnel=judged) for size in sizes)
        return min(budgets, key=lambda each: abs(self.model_based(each) - total))

    def hybrid_budget(self, plan: Plan) -> Rounds:
        """Founders and later runs in the plan's proportion, with no early stop."""
        total, usual = self.monte_carlo(plan.budget), plan.rounds
        refined = plan.budget.funnels * plan.budget.refined_per_funnel

        def scaled(founders: int) -> Rounds:
            later = founders / usual.founders * usual.rounds * usual.runs
            rounds = max(round(later / usual.runs), 1)
            return Rounds(founders, rounds, max(round(later / rounds), 1), rounds + 1, refined, usual.length)

        budgets = map(scaled, range(2, math.ceil(total) + 2))
        return min(budgets, key=lambda each: abs(self.hybrid(each) - total))
