"""The adventurous strategy: rebuild what is doubtful under the predicted geometry, and hold the rest."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from funnelfold.energy.coarse.model import Model, Weights, coarse_model
from funnelfold.parallel import Dispatcher
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.local_structure import SECONDARY_STATES
from funnelfold.protein.residues import CA
from funnelfold.protein.restraints import Restraints, lorentz_wells
from funnelfold.protein.secondary_structure import assign_dssp, three_states
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array
from funnelfold.refinement.foresight import Foresight
from funnelfold.search.annealing import Decoy, minimise
from funnelfold.search.descent import FINAL, KNOWN_FINAL, KNOWN_WIDTHS, SOFT_CLASH
from funnelfold.selection.quality_signals import Placed

HELD_WITHIN = 14.0  # Å between CA atoms
WELL = 3.0  # kT Å: a held distance's depth times its half width
LEAST_WIDTH, WIDTH_SHARE = 0.4, 0.5  # Å, and of the two residues' errors
LONGEST_LOOP, LONGEST_TURN = 12, 5  # residues rebuilt at once; between the strands of a hairpin
HINGE = 3  # residues on either side of a unit, which yield to its move
EVALUATIONS = 35  # of each minimisation, for 100 residues
COIL, STRAND = (SECONDARY_STATES.index(state) for state in "CE")

Indices = NDArray[np.intp]


def own_distances(ca: Array, errors: Array, softness: float = 1.0) -> Restraints:
    """Wells at a model's distances, as shallow and wide as its residues are doubtful. NaN holds nothing."""
    distances = cdist(ca, ca)
    pairs = np.argwhere(np.triu(distances < HELD_WITHIN, 3))
    widths, own = LEAST_WIDTH + WIDTH_SHARE * np.hypot(*errors[pairs.T]), distances[*pairs.T]
    return lorentz_wells(
        pairs, np.full_like(pairs, CA), (own, own), softness * WELL / widths, softness * widths
    )


def runs(flags: NDArray[np.bool_]) -> list[Indices]:
    """The stretches that are true."""
    pieces = np.split(np.arange(len(flags)), np.flatnonzero(np.diff(flags)) + 1)
    return [piece for piece in pieces if flags[piece[0]]]


@dataclass(frozen=True, eq=False)
class _Rebuilder:
    """Arrays run over the whole sequence, so the start's gaps are spanned by chain that nothing holds."""

    foresight: Foresight
    ca: Array  # (L, 3) of the start; NaN where it has no residue, or is to be rebuilt whatever the cost
    errors: Array  # (L,) Å
    states: NDArray[np.uint8]  # (L,) of the start

    def _model(self, held: Restraints, weights: Weights) -> Model:
        problem = self.foresight.problem
        assert problem.guides is not None
        restraints = problem.guides.distances + self._known + held
        return coarse_model(problem.sequence, weights, restraints, problem.local, problem.guides.orientations)

    @cached_property
    def _known(self) -> Restraints:
        return self.foresight.problem.known.coarse.widened(KNOWN_WIDTHS[1]).scaled(KNOWN_FINAL)

    @cached_property
    def _judge(self) -> Model:
        return self._model(own_distances(self.ca, self.errors), FINAL)

    @cached_property
    def _units(self) -> list[Indices]:
        """Helices, strands and hairpins."""
        elements = [run for state in (0, STRAND) for run in runs(self.states == state) if len(run) > 2]
        strands = [run for run in elements if self.states[run[0]] == STRAND]
        turns = pairwise(strands)
        return elements + [np.arange(a[0], b[-1] + 1) for a, b in turns if b[0] - a[-1] <= LONGEST_TURN + 1]

    @cached_property
    def _donors(self) -> list[Floats]:
        return [np.nan_to_num(backbone_torsions(x), nan=np.pi) for x in self.foresight.expectation.witnesses]

    def settle(self, torsions: Floats, held: Restraints) -> Decoy:
        """Towards what a move asks for, through soft clashes; then under the energy that all decoys share."""
        count = round(EVALUATIONS * max(len(torsions) / 100, 1) ** 0.5)
        moved = minimise(self._model(held, FINAL._replace(clash=SOFT_CLASH)), torsions, count)
        return minimise(self._judge, moved.torsions, count)

    def _refill(self, torsions: Floats, stretch: Indices, rng: np.random.Generator) -> None:
        """From one of our own predictions, or from fragments."""
        if rng.random() < 0.5:
            torsions[stretch] = self._donors[rng.integers(len(self._donors))][stretch]
            return
        fragments = self.foresight.problem.short_fragments
        for i in stretch[:: fragments.shape[2]].clip(max=len(fragments) - 1):
            torsions[i : i + fragments.shape[2]] = fragments[i, rng.integers(fragments.shape[1])]

    def _around(self, first: int, last: int) -> Indices:
        return np.arange(max(first, 0), min(last + 1, len(self.ca)))

    def _new_loop(self, torsions: Floats, rng: np.random.Generator) -> Restraints:
        chances = self.errors.clip(max=6) ** 2
        centre = rng.choice(len(chances), p=chances / chances.sum())
        reach = int(rng.integers(2, LONGEST_LOOP // 2 + 1))
        loop, ca = self._around(centre - reach, centre + reach), self.ca.copy()
        self._refill(torsions, loop, rng)
        ca[loop] = np.nan
        return own_distances(ca, self.errors, 2)

    def _move_unit(self, torsions: Floats, rng: np.random.Generator) -> Restraints:
        """Slide a unit's sequence along its backbone, or let it go as a rigid body from new hinges."""
        chances = np.array([self.errors[unit].clip(max=6).mean() ** 2 for unit in self._units])
        unit, ca = self._units[rng.choice(len(chances), p=chances / chances.sum())], self.ca.copy()
        ca[self._around(unit[0] - HINGE, unit[-1] + HINGE)] = np.nan
        if rng.random() < 0.4:
            slid = unit + rng.choice(
                (-2, -1, 1, 2) if self.states[unit[0]] == STRAND else (-4, -3, -1, 1, 3, 4)
            )
            inside = (slid >= 0) & (slid < len(ca))
            ca[slid[inside]], torsions[slid[inside], :2] = self.ca[unit[inside]], torsions[unit[inside], :2]
            return own_distances(ca, self.errors.clip(max=np.median(self.errors)), 2)
        self._refill(torsions, self._around(unit[0] - HINGE, unit[0] - 1), rng)
        self._refill(torsions, self._around(unit[-1] + 1, unit[-1] + HINGE), rng)
        alone = np.full_like(ca, np.nan)
        alone[unit] = self.ca[unit]
        return own_distances(ca, self.errors, 2) + own_distances(alone, np.ones(len(ca)), 2)

    def lineage(self, decoy: Decoy, moves: int, rng: np.random.Generator) -> Decoy:
        """The first move is always taken, so that no two lineages are the same."""
        for number in range(moves):
            torsions = decoy.torsions.copy()
            move = self._move_unit if self._units and rng.random() < 0.4 else self._new_loop
            child = self.settle(torsions, move(torsions, rng))
            decoy = child if number == 0 or child.energy < decoy.energy else decoy
        return decoy


@dataclass(frozen=True)
class Adventure:
    lineages: int
    moves: int  # in each
    kept: int  # the lowest in energy


def rebuild(
    start: Placed,
    errors: Array,
    loose: NDArray[np.bool_],
    foresight: Foresight,
    plan: Adventure,
    rng: np.random.Generator,
    dispatcher: Dispatcher,
) -> list[Structure]:
    """Backbones of the start's residues, best first, in frames of their own. Nothing holds the `loose`."""
    structure, positions, sequence = *start, foresight.problem.sequence
    ca, doubts = np.full((len(sequence), 3), np.nan), np.ones(len(sequence))
    states = np.full(len(sequence), COIL, np.uint8)
    ca[positions[~loose]], doubts[positions] = structure.ca[~loose], errors
    states[positions] = three_states(assign_dssp(structure))
    rebuilder, own = _Rebuilder(foresight, ca, doubts, states), backbone_torsions(structure)
    torsions = rebuilder._donors[0].copy()
    torsions[positions] = np.where(np.isnan(own) | loose[:, None], torsions[positions], own)
    # Ideal bonds and angles make the start's own torsions drift, which broad wells draw back.
    first = rebuilder.settle(torsions, own_distances(ca, doubts, 4))
    jobs = rng.spawn(plan.lineages)
    decoys = dispatcher.map(lambda own_rng: rebuilder.lineage(first, plan.moves, own_rng), jobs, "Rebuilding")
    best = sorted([first, *decoys], key=lambda decoy: decoy.energy)[: plan.kept]
    return [
        replace(structure, coordinates=build_backbone(sequence, x.torsions).coordinates[positions])
        for x in best
    ]
