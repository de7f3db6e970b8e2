"""Joining the models of a chain's domains: the domains stay rigid, and their linkers are sampled."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from funnelfold.energy.coarse.model import Model, coarse_model, with_restraints
from funnelfold.parallel import Dispatcher
from funnelfold.protein.domains import Domains, runs
from funnelfold.protein.residues import CA
from funnelfold.protein.restraints import KNOT_DISTANCES, NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Floats
from funnelfold.search.annealing import Decoy, minimise
from funnelfold.search.descent import FINAL, OUTLINE, SOFT_CLASH
from funnelfold.search.schedule import STAGES, Problem, starting_torsions, with_generators

BRIDGE = 6  # residues from each side of a gap between a domain's segments, which join them while it is folded
LINKER = 4  # residues on each side of a boundary, at least
LONGEST_LINKER = 20  # on each side, as far as the residues are loose
LOOSE_WITHIN, LOOSE_SEPARATION = (
    9.0,
    8,
)  # a residue is loose with no CA this near (Å) and this far along the chain
HOLDS, HOLD_STRENGTH, HOLD_WITHIN = 80, 2.0, 30.0  # pairs that keep a domain's segments together; kT/Å; Å
EVALUATIONS = 30, 15  # of the gradient, with soft clashes and then with hard ones
GENERATIONS = 5
OFFSPRING = 3  # of each lineage that goes on, so the lineages grow fewer and better
WITNESSES, WITNESS_TRIES = 9, 3


def folded_residues(domains: Domains, domain: int) -> NDArray[np.intp]:
    """A domain's residues, and between its segments the few that bridge them."""
    own = domains.residues(domain)
    between = np.arange(own[0], own[-1] + 1)
    following = own.searchsorted(between)
    return between[np.minimum(own[following] - between, between - own[(following - 1).clip(0)]) <= BRIDGE]


@dataclass(frozen=True, eq=False)
class Piece:
    """One domain, as folded on its `folded_residues`."""

    best: list[Decoy]  # best first
    independent: list[Decoy]


@dataclass(frozen=True, eq=False)
class _Combination:
    models: tuple[Decoy, ...]  # one for each domain
    joined: Decoy

    @property
    def energy(self) -> float:
        return self.joined.energy + sum(model.energy for model in self.models)


@dataclass(frozen=True, eq=False)
class Assembler:
    problem: Problem
    domains: Domains
    pieces: list[Piece]

    @cached_property
    def _places(self) -> list[tuple[NDArray[np.intp], NDArray[np.intp]]]:
        """Each domain's residues in the chain, and in its models."""
        own = [self.domains.residues(k) for k in range(len(self.domains))]
        return [(x, folded_residues(self.domains, k).searchsorted(x)) for k, x in enumerate(own)]

    @cached_property
    def linkers(self) -> NDArray[np.bool_]:
        labels, loose = self.domains.labels, np.zeros(len(self.domains.labels), bool)
        for (residues, places), piece in zip(self._places, self.pieces, strict=True):
            ca = piece.best[0].ca[places]
            near = np.linalg.norm(ca[:, None] - ca, axis=-1) < LOOSE_WITHIN
            loose[residues] = ~(near & (np.abs(residues[:, None] - residues) >= LOOSE_SEPARATION)).any(axis=1)
        if self.problem.local:
            loose &= self.problem.local.secondary[:, -1] > 0.5
        boundaries = np.flatnonzero(np.diff(labels)) + 0.5
        apart, free = np.abs(np.arange(len(labels))[:, None] - boundaries).min(axis=1), np.zeros_like(loose)
        for run in runs((apart < LINKER) | (loose & (apart < LONGEST_LINKER))):
            free[run] = apart[run].min() < LINKER
        return free

    @cached_property
    def _models(self) -> tuple[Model, Model]:
        """Of the restraints, only those that a linker can change."""
        problem, guides, linkers = self.problem, self.problem.guides, self.linkers
        bodies = np.where(linkers, -1 - np.arange(len(linkers)), linkers.cumsum())

        def across(restraints: Restraints) -> Restraints:
            return restraints[np.diff(bodies[restraints.residues])[:, 0] != 0]

        contacts = across(problem.contacts).scaled(STAGES[-1].weights.restraints)
        outline, distances = contacts.widened(STAGES[0].half_width), contacts
        if guides:
            outline, distances = outline + across(guides.outline), distances + across(guides.distances)
        return (
            coarse_model(problem.sequence, OUTLINE._replace(clash=SOFT_CLASH), outline, problem.local),
            coarse_model(problem.sequence, FINAL, distances, problem.local),
        )

    def _holds(self, models: tuple[Decoy, ...]) -> Restraints:
        holds, segments = NO_RESTRAINTS, np.append(0, np.diff(self.domains.labels) != 0).cumsum()
        for (residues, places), model in zip(self._places, models, strict=True):
            if np.ptp(segments[residues]) and len(rigid := np.flatnonzero(~self.linkers[residues])):
                ends = np.random.default_rng(0).choice(rigid, (20 * HOLDS, 2))
                distances = np.linalg.norm(np.diff(model.ca[places[ends]], axis=1)[:, 0], axis=1)
                apart = np.diff(segments[residues[ends]])[:, 0] != 0
                kept = np.flatnonzero(apart & (distances < HOLD_WITHIN))[:HOLDS]
                curves = (
                    HOLD_STRENGTH * np.hypot(KNOT_DISTANCES - distances[kept, None], 0.5) - HOLD_STRENGTH / 2
                )
                atoms = np.full((len(kept), 2), CA, np.int32)
                holds += Restraints(residues[ends[kept]].astype(np.int32), atoms, curves.astype(np.float32))
        return holds

    def _join(self, models: tuple[Decoy, ...], linkers: Floats) -> _Combination:
        """`linkers` are torsions for the whole chain, NaN where the domains' own are to start."""
        torsions, holds = np.empty_like(linkers), self._holds(models)
        for (residues, places), model in zip(self._places, models, strict=True):
            torsions[residues] = model.torsions[places]
        torsions = np.where(self.linkers[:, None] & np.isfinite(linkers), linkers, torsions)
        for energy, evaluations in zip(self._models, EVALUATIONS, strict=True):
            joined = minimise(with_restraints(energy, holds), torsions, evaluations, self.linkers)
            torsions = joined.torsions
        return _Combination(models, joined)

    def _drawn(self, rng: np.random.Generator) -> tuple[Decoy, ...]:
        return tuple(piece.best[(rng.geometric(0.6) - 1) % len(piece.best)] for piece in self.pieces)

    def _fresh(self, models: tuple[Decoy, ...], rng: np.random.Generator) -> _Combination:
        """Linkers from fragments; now and then, as the domains' own models end."""
        linkers = starting_torsions(self.problem, rng)
        for run in runs(self.linkers):
            if rng.random() < 0.25:
                linkers[run] = np.nan
        return self._join(models, linkers)

    def _child(self, parent: _Combination, rng: np.random.Generator) -> _Combination:
        """New fragments in one linker, and perhaps another model of one domain."""
        linkers, spans, models = parent.joined.torsions.copy(), runs(self.linkers), list(parent.models)
        span, swapped = spans[rng.integers(len(spans))], rng.integers(2 * len(models))
        linkers[span] = starting_torsions(self.problem, rng)[span]
        if swapped < len(models):
            models[swapped] = self._drawn(rng)[swapped]
        return min(parent, self._join(tuple(models), linkers), key=lambda each: each.energy)

    def combine(self, count: int, kept: int, rng: np.random.Generator, dispatcher: Dispatcher) -> list[Decoy]:
        """Try about `count` combinations, and return the best of each of the `kept` best lineages."""
        _, size = self._models, max(count // GENERATIONS, kept)
        lineages = dispatcher.spread(
            lambda own: self._fresh(self._drawn(own), own), rng.spawn(size), "Assembling domains"
        )
        for _generation in range(1, GENERATIONS):
            parents = sorted(lineages, key=lambda each: each.energy)[: max(size // OFFSPRING, kept)]
            jobs = with_generators([parents[k % len(parents)] for k in range(size)], rng)
            children = dispatcher.spread(lambda job: self._child(*job), jobs)
            lineages = [min(children[k :: len(parents)], key=lambda x: x.energy) for k in range(len(parents))]
        return [replace(x.joined, energy=x.energy) for x in sorted(lineages, key=lambda x: x.energy)[:kept]]

    def witnesses(self, rng: np.random.Generator, dispatcher: Dispatcher) -> list[Decoy]:
        """Assemblies that share nothing, so that their spread shows how far the arrangement is known."""

        def witness(job: tuple[int, np.random.Generator]) -> Decoy:
            models = tuple(piece.independent[job[0]] for piece in self.pieces)
            best = self._fresh(models, job[1])
            for _ in range(WITNESS_TRIES):
                best = min(best, self._fresh(models, job[1]), key=lambda each: each.energy)
            return best.joined

        count = min(WITNESSES, *(len(piece.independent) for piece in self.pieces))
        return dispatcher.spread(witness, with_generators(range(count), rng))
