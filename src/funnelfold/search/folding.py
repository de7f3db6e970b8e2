"""The searches of the paper: independent Monte Carlo runs, and RBO Aleph's model-based search."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, cycle, islice

import numpy as np
from numpy.typing import NDArray

from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.residues import HAS_ATOM, residue_types
from funnelfold.protein.restraints import Restraints
from funnelfold.protein.structure import Floats, Structure
from funnelfold.search.annealing import Decoy
from funnelfold.search.funnels import find_funnels, share_runs
from funnelfold.search.relax import Refined, refine_briefly, relax
from funnelfold.search.schedule import STAGES, Problem, run_stage, starting_torsions, with_generators

CONTACT_WEIGHT, DISTANCE_WEIGHT = 2.0, 0.12  # of the restraints, beside the all-atom energy
KNOWN_WEIGHT = 6.0  # kcal/mol for a restraint of the user's
ALL_ATOM_DISTANCES = 30  # for each residue
WITNESSES = 5  # independent runs that the model-based search adds, for the sake of confidence


@dataclass(frozen=True)
class Budget:
    """How much a search may do. It is counted in steps, never in seconds, so a seed fixes the result."""

    population: int  # decoys in each stage
    length: float  # of the schedule
    funnels: int  # at most
    refined_per_funnel: int = 5


@dataclass(frozen=True, eq=False)
class Ensemble:
    """A stage's decoys, and all-atom versions of the most promising, by index."""

    sequence: str
    decoys: list[Decoy]
    independent: list[Decoy]  # from runs that never met, so that their agreement means something
    refined: dict[int, Refined] = field(default_factory=dict)

    @cached_property
    def ca(self) -> Floats:
        """(N, L, 3) of the coarse decoys."""
        return np.stack([decoy.ca for decoy in self.decoys])

    @property
    def energies(self) -> NDArray[np.float64]:
        """(N,) coarse."""
        return np.array([decoy.energy for decoy in self.decoys])

    def structure(self, index: int) -> Structure:
        """With all atoms if the decoy was refined, else its backbone."""
        if index in self.refined:
            return self.refined[index].structure
        return build_backbone(self.sequence, self.decoys[index].torsions)

    def torsions(self, index: int) -> Floats:
        """Those of `structure`; the coarse decoy's where the chain's ends leave them undefined."""
        measured = backbone_torsions(self.structure(index))
        return np.where(np.isnan(measured), self.decoys[index].torsions, measured)


def all_atom_restraints(problem: Problem) -> Restraints:
    return _predicted_restraints(problem) + problem.known.exact.scaled(KNOWN_WEIGHT)


def _predicted_restraints(problem: Problem) -> Restraints:
    if problem.guides is None:
        return problem.restraints.scaled(CONTACT_WEIGHT)
    distances = problem.guides.distances
    real = HAS_ATOM[residue_types(problem.sequence)[distances.residues], distances.atoms].all(axis=1)
    deepest = np.argsort(-np.ptp(distances.curves, axis=1) * real, kind="stable")[: np.sum(real)]
    return distances[np.sort(deepest[: ALL_ATOM_DISTANCES * len(problem.sequence)])].scaled(DISTANCE_WEIGHT)


def refine_decoys(
    problem: Problem, ensemble: Ensemble, chosen: list[int], rng: np.random.Generator, dispatcher: Dispatcher
) -> Ensemble:
    """The ensemble, with these decoys repacked and briefly minimised."""
    restraints = all_atom_restraints(problem)
    refined = dispatcher.spread(
        lambda job: refine_briefly(ensemble.structure(job[0]), job[1], restraints),
        with_generators(chosen, rng),
        "Scoring with all atoms",
    )
    return replace(ensemble, refined=dict(zip(chosen, refined, strict=True)))


def relax_decoys(
    problem: Problem,
    ensemble: Ensemble,
    chosen: list[int],
    repeats: int,
    rng: np.random.Generator,
    dispatcher: Dispatcher,
) -> dict[int, Refined]:
    restraints = all_atom_restraints(problem)
    relaxed = dispatcher.spread(
        lambda job: relax(ensemble.structure(job[0]), job[1], restraints, repeats),
        with_generators(chosen, rng),
        "Relaxing the best",
    )
    return dict(zip(chosen, relaxed, strict=True))


def _independent_runs(
    problem: Problem, count: int, length: float, rng: np.random.Generator, dispatcher: Dispatcher
) -> list[Decoy]:
    starts = [starting_torsions(problem, rng) for _ in range(count)]
    for number in range(len(STAGES)):
        decoys = run_stage(problem, number, starts, length, rng, dispatcher)
        starts = [decoy.torsions for decoy in decoys]
    return decoys


def monte_carlo_search(
    problem: Problem, budget: Budget, rng: np.random.Generator, dispatcher: Dispatcher
) -> Ensemble:
    """Every run goes through all stages on its own; the lowest in energy are then refined."""
    decoys = _independent_runs(problem, budget.population, budget.length, rng, dispatcher)
    ensemble = Ensemble(problem.sequence, decoys, independent=decoys)
    lowest = np.argsort(ensemble.energies, kind="stable")[: budget.funnels * budget.refined_per_funnel]
    return refine_decoys(problem, ensemble, lowest.tolist(), rng, dispatcher)


def witness_runs(
    problem: Problem, budget: Budget, rng: np.random.Generator, dispatcher: Dispatcher
) -> list[Decoy]:
    return _independent_runs(problem, WITNESSES, budget.length, rng, replace(dispatcher, progress=SILENT))


def model_based_search(
    problem: Problem,
    budget: Budget,
    rng: np.random.Generator,
    dispatcher: Dispatcher,
    witnesses: list[Decoy] | None = None,
) -> Ensemble:
    """After each stage, judge each funnel by its best decoys with all atoms; go on from the better half."""
    witnesses = witnesses or witness_runs(problem, budget, rng, dispatcher)
    starts = [starting_torsions(problem, rng) for _ in range(budget.population)]
    least_size = max(budget.refined_per_funnel, math.ceil(budget.population / budget.funnels))
    for number in range(len(STAGES)):
        decoys = run_stage(problem, number, starts, budget.length, rng, dispatcher)
        ensemble = Ensemble(problem.sequence, decoys, witnesses)
        funnels = find_funnels(ensemble.ca, ensemble.energies, least_size)
        best = [members[: budget.refined_per_funnel].tolist() for members in funnels]
        ensemble = refine_decoys(problem, ensemble, list(chain(*best)), rng, dispatcher)
        starts = _next_starts(ensemble, best, budget.population)
    return ensemble


def _next_starts(ensemble: Ensemble, funnels: list[list[int]], runs: int) -> list[Floats]:
    """Each funnel's runs start from its refined decoys in turn, and so keep what all atoms have corrected."""
    ranked = [sorted(members, key=lambda index: ensemble.refined[index].energy) for members in funnels]
    shares = share_runs(np.array([ensemble.refined[members[0]].energy for members in ranked]), runs)
    turns = (islice(cycle(members), share) for members, share in zip(ranked, shares, strict=True))
    return [ensemble.torsions(index) for index in chain(*turns)]
