"""The hybrid search: funnels share out the effort, and a fixed share of it explores.

The population is a set of lineages. A child can replace only its own parent, so a good basin improves without
crowding out the others.
"""

import math
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import numpy as np

from funnelfold.parallel import Dispatcher
from funnelfold.protein.structure import Floats
from funnelfold.search.annealing import Decoy
from funnelfold.search.folding import Ensemble, refine_decoys
from funnelfold.search.funnels import find_funnels, share_runs
from funnelfold.search.moves import insert_fragments, recombine
from funnelfold.search.schedule import STAGES, Problem, Run, prepare_stage, starting_torsions, with_generators

EXPLORATION = 1 / 6  # of each round's runs start a new lineage
ASSEMBLED = 0.25  # of the new lineages come from fragment assembly, even where guides allow a descent
FROM_TEMPLATES = 0.5  # of them start from a template, if there is one, with fragments for the rest
FUNNELS = 4  # at most
MENDING_STAGE = 3  # without guides, a child goes through the stages from this one on
LEAST_GAIN = 0.1  # kT a residue over `Rounds.patience` rounds; with less the search has converged
UNGUIDED_RUNS = 3  # times as many without guides, where runs are cheaper and seldom right


@dataclass(frozen=True)
class Rounds:
    """How much the hybrid search may do, in runs; a seed therefore fixes the result."""

    founders: int
    rounds: int  # at most
    runs: int  # in each round
    patience: int
    refined: int  # lineages that get all atoms at the end
    length: float = 0.7  # of the fragment schedule


@dataclass(frozen=True, eq=False)
class _Breeder:
    problem: Problem
    stages: list[Run]

    def _assemble(self, torsions: Floats, first: int, rng: np.random.Generator) -> Decoy:
        for stage in self.stages[first:]:
            decoy = stage(torsions, rng)
            torsions = decoy.torsions
        return decoy

    def founder(self, rng: np.random.Generator) -> Decoy:
        start, descent = starting_torsions(self.problem, rng), self.problem.descent
        if descent and (starts := self.problem.starts) and rng.random() < FROM_TEMPLATES:
            copied = starts[(rng.geometric(0.5) - 1) % len(starts)]
            return descent.fold(np.where(np.isnan(copied), start, copied))
        return descent.fold(start) if descent and rng.random() > ASSEMBLED else self._assemble(start, 0, rng)

    def child(self, population: list[Decoy], parent: int, rng: np.random.Generator) -> Decoy:
        torsions, descent = population[parent].torsions, self.problem.descent
        if rng.random() < 0.5:
            donor = population[(parent + rng.integers(1, len(population))) % len(population)]
            torsions = recombine(torsions, donor.torsions, rng)
        else:
            torsions = insert_fragments(self.problem, torsions, rng)
        return descent.mend(torsions) if descent else self._assemble(torsions, MENDING_STAGE, rng)

    def run(self, population: list[Decoy], job: tuple[int | None, np.random.Generator]) -> Decoy:
        parent, rng = job
        return self.founder(rng) if parent is None else self.child(population, parent, rng)


def choose_parents(population: list[Decoy], runs: int) -> list[int | None]:
    """A round's runs: from the two lowest lineages of each of the better funnels, or (None) from nothing."""
    ca, energies = np.stack([x.ca for x in population]), np.array([x.energy for x in population])
    funnels = find_funnels(ca, energies, math.ceil(len(population) / FUNNELS))
    exploring = math.ceil(EXPLORATION * runs)
    shares = share_runs(energies[[members[0] for members in funnels]], runs - exploring)
    parents: list[int | None] = [None] * exploring
    for members, share in zip(funnels, shares, strict=True):
        parents += islice(cycle([int(members[0]), *members[:2].tolist()]), share)
    return parents


def hybrid_search(
    problem: Problem, budget: Rounds, rng: np.random.Generator, dispatcher: Dispatcher
) -> Ensemble:
    breeder = _Breeder(problem, [prepare_stage(problem, k, budget.length) for k in range(len(STAGES))])
    factor = 1 if problem.descent else UNGUIDED_RUNS
    founders = dispatcher.spread(breeder.founder, rng.spawn(factor * budget.founders), "Folding")
    population, lowest = list(founders), [min(decoy.energy for decoy in founders)]
    for number in range(1, budget.rounds + 1):
        parents = choose_parents(population, factor * budget.runs)
        jobs, task = with_generators(parents, rng), f"Folding, round {number} of at most {budget.rounds}"
        for parent, decoy in zip(
            parents, dispatcher.spread(partial(breeder.run, population), jobs, task), strict=True
        ):
            if parent is None:
                population.append(decoy)
            elif decoy.energy < population[parent].energy:
                population[parent] = decoy
        lowest.append(min(decoy.energy for decoy in population))
        if number >= budget.patience and lowest[-1 - budget.patience] - lowest[-1] < LEAST_GAIN * len(
            problem.sequence
        ):
            break
    population.sort(key=lambda decoy: decoy.energy)
    best = population[: budget.refined]
    if problem.descent:
        population[: len(best)] = dispatcher.spread(
            problem.descent.polish, [decoy.torsions for decoy in best]
        )
    ensemble = Ensemble(problem.sequence, population, founders)
    return refine_decoys(problem, ensemble, list(range(len(best))), rng, dispatcher)
