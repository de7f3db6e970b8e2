"""The six stages of fragment assembly, which every search can follow."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from funnelfold.energy.coarse.model import Model, Weights, coarse_model
from funnelfold.evidence.guides import Guides
from funnelfold.evidence.known import NOTHING_KNOWN, Known
from funnelfold.parallel import Dispatcher
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.restraints import Restraints
from funnelfold.protein.structure import Floats
from funnelfold.search.annealing import Decoy, anneal, minimise
from funnelfold.search.descent import Descent

Run = Callable[[Floats, np.random.Generator], Decoy]

FINAL_TEMPERATURE = 2.0  # kT at the end of each stage, as in Rosetta
UNGUIDED_CLASH = 0.4  # weight added where there are no restraints
LEAST_COPIED = 0.3  # of a domain's torsions, for a template to give it a start
KNOWN_PER_RESIDUE = 4  # at most, of the user's restraints
KNOWN_DEPTH = 3.0  # of a restraint of the user's, beside at most 1.5 for a predicted contact


@dataclass(frozen=True, eq=False)
class Problem:
    """What a search knows about one sequence."""

    sequence: str
    long_fragments: Floats  # (positions, choices, 9, 3)
    short_fragments: Floats  # (positions, choices, 3, 3)
    restraints: Restraints  # few enough for Monte Carlo to read at every move
    local: LocalStructure | None
    guides: Guides | None = None
    known: Known = NOTHING_KNOWN  # the user's restraints
    starts: tuple[Floats, ...] = ()  # (L, 3) torsions of each template, best first; NaN where it has none

    def part(self, residues: NDArray[np.intp], restrained: NDArray[np.bool_]) -> Problem:
        """A chain of these residues, of which some lose their restraints."""
        places = np.full(len(self.sequence), -1, np.int32)
        places[residues[restrained]] = np.flatnonzero(restrained)
        long, short = (
            x[residues[: len(residues) - x.shape[2] + 1].clip(max=len(x) - 1)]
            for x in (self.long_fragments, self.short_fragments)
        )
        guides = self.guides and Guides(*(x.part(places) for x in vars(self.guides).values()))
        return Problem(
            "".join(self.sequence[k] for k in residues),
            long,
            short,
            self.restraints.part(places),
            self.local and self.local.part(residues),
            guides if guides and len(guides.outline) >= len(residues) else None,
            Known(self.known.exact.part(places), self.known.coarse.part(places)),
            tuple(x[residues] for x in self.starts if np.isfinite(x[residues, 0]).mean() > LEAST_COPIED),
        )

    @cached_property
    def descent(self) -> Descent | None:
        return (
            Descent.plan(self.sequence, self.guides, self.local, self.known.coarse) if self.guides else None
        )

    @cached_property
    def contacts(self) -> Restraints:
        """All that fragment assembly reads."""
        known = self.known.coarse[: KNOWN_PER_RESIDUE * len(self.sequence)]
        return self.restraints + known.scaled(KNOWN_DEPTH)

    def counts(self) -> dict[str, int]:
        return {
            "contact_restraints": len(self.restraints),
            "user_restraints": len(self.known.exact),
            "distance_restraints": len(self.guides.distances) if self.guides else 0,
            "orientation_restraints": len(self.guides.orientations.residues) if self.guides else 0,
        }


@dataclass(frozen=True)
class Stage:
    weights: Weights
    trials: int  # fragment insertions for 100 residues, at a schedule length of 1
    evaluations: int  # of the gradient, in the minimisation that ends the stage
    heat: float  # kT added at the first trial, for each unit of guidance
    reach: float = 1.0  # restraints count up to this share of the chain's length apart
    half_width: float = 0.0  # Å by which their rewards are widened
    short_fragments: bool = False

    def model(self, problem: Problem) -> Model:
        restraints = problem.contacts.within(self.reach * len(problem.sequence))
        if self.half_width:
            restraints = restraints.widened(self.half_width)
        # Soft clashes let restraints pull the chain through itself; with none, it would only collapse.
        clash = self.weights.clash + UNGUIDED_CLASH / (1 + self.guidance(problem)) ** 2
        return coarse_model(problem.sequence, self.weights._replace(clash=clash), restraints, problem.local)

    def guidance(self, problem: Problem) -> float:
        """The most energy that the restraints offer, for each residue."""
        curves = problem.contacts.within(self.reach * len(problem.sequence)).curves
        return self.weights.restraints * float(np.ptp(curves, axis=1).sum()) / len(problem.sequence)


_FIRST = Weights(local_hydrogen_bond=1.0, ramachandran=0.5)
_PAIRED = _FIRST._replace(burial=2.0, pair=0.7, hydrogen_bond=0.75, strand_pairing=1.0)
_PACKED = _PAIRED._replace(packing=1.0, hydrogen_bond=1.5)
_COMPACT = _PACKED._replace(compactness=1.0)

# Terms join in Rosetta's order. Restraints start strong and clashes soft, so that the chain can pass through
# itself on the way to its topology. The numbers were chosen on the tuning sets.
STAGES = (
    Stage(
        _FIRST._replace(clash=0.02, restraints=20),
        trials=1000,
        evaluations=50,
        heat=1,
        reach=0.25,
        half_width=4,
    ),
    Stage(_PAIRED._replace(clash=0.03, restraints=16), trials=2000, evaluations=80, heat=2, half_width=4),
    Stage(_PACKED._replace(clash=0.06, restraints=12), trials=1000, evaluations=100, heat=1.3, half_width=3),
    Stage(_PACKED._replace(clash=0.15, restraints=9), trials=400, evaluations=150, heat=1, half_width=2),
    Stage(_COMPACT._replace(clash=0.5, restraints=6.5), trials=300, evaluations=150, heat=0.7),
    Stage(
        _COMPACT._replace(clash=1.5, restraints=5),
        trials=400,
        evaluations=250,
        heat=0.5,
        short_fragments=True,
    ),
)


def starting_torsions(problem: Problem, rng: np.random.Generator) -> Floats:
    """A chain laid end to end from random long fragments."""
    positions, choices, size, _ = problem.long_fragments.shape
    torsions = np.empty((len(problem.sequence), 3), np.float32)
    for position in (*range(0, positions, size), positions - 1):
        torsions[position : position + size] = problem.long_fragments[position, rng.integers(choices)]
    return torsions


def with_generators[Item](
    items: Sequence[Item], rng: np.random.Generator
) -> list[tuple[Item, np.random.Generator]]:
    """A generator of its own for each job, so that the order in which threads run them changes nothing."""
    return list(zip(items, rng.spawn(len(items)), strict=True))


def prepare_stage(problem: Problem, number: int, length: float) -> Run:
    """`STAGES[number]` with `length` times its trials. The last ends under the guides, if there are any."""
    stage = STAGES[number]
    model, descent = stage.model(problem), problem.descent if stage is STAGES[-1] else None
    fragments = problem.short_fragments if stage.short_fragments else problem.long_fragments
    trials = round(stage.trials * length * math.sqrt(len(problem.sequence) / 100))
    # The stronger the restraints, the more heat it takes to leave a minimum; without any, kT is Rosetta's.
    hottest = FINAL_TEMPERATURE + stage.heat * stage.guidance(problem)
    temperatures = np.geomspace(hottest, FINAL_TEMPERATURE, trials)

    def run(torsions: Floats, rng: np.random.Generator) -> Decoy:
        torsions = anneal(model, torsions, fragments, temperatures, rng)
        return descent.settle(torsions) if descent else minimise(model, torsions, stage.evaluations)

    return run


def run_stage(
    problem: Problem,
    number: int,
    starts: list[Floats],
    length: float,
    rng: np.random.Generator,
    dispatcher: Dispatcher,
) -> list[Decoy]:
    """Take each start through one stage."""
    run, task = prepare_stage(problem, number, length), f"Folding, stage {number + 1} of {len(STAGES)}"
    return dispatcher.spread(lambda job: run(*job), with_generators(starts, rng), task)
