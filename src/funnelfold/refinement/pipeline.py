"""From one model to five refined ones: estimate its errors, sample, mix the strategies, regularise, order."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from funnelfold.errors import FunnelfoldError
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.pipeline import Stopwatch
from funnelfold.protein.residues import ATOM_SLOTS, CA
from funnelfold.protein.restraints import Restraints
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import carried, laid_on
from funnelfold.refinement.adventurous import Adventure, rebuild
from funnelfold.refinement.conservative import Regulariser, sample
from funnelfold.refinement.disputes import disputed, settled
from funnelfold.refinement.foresight import Foresight
from funnelfold.refinement.mixing import FOLLOWED, Proposals
from funnelfold.refinement.options import RefineOptions
from funnelfold.scores.lddt import ca_lddt
from funnelfold.search.folding import KNOWN_WEIGHT, all_atom_restraints
from funnelfold.search.relax import Refined, among
from funnelfold.search.schedule import with_generators
from funnelfold.search.surroundings import Surroundings
from funnelfold.selection.quality import Estimate, estimate_quality
from funnelfold.selection.quality_models import unsound
from funnelfold.selection.quality_signals import Placed

RELAXES, ADVENTURE = 4, Adventure(lineages=6, moves=2, kept=5)
# Where the other four models lie: how far from the first towards which source.
ALTERNATIVES = {
    "auto": (("relaxed", 0.5), ("rebuilt", 0.5), ("predicted", 0.4), ("predicted", 1)),
    "restrained": (("relaxed", 0.5), ("rebuilt", 0.5), ("rebuilt", 1), ("predicted", 1)),
    "conservative": (("relaxed", 0.5), ("near_pull", 0.5), ("start", 0.5), ("relaxed", 1)),
    "adventurous": (("rebuilt", 0.5), ("predicted", 0.4), ("rebuilt", 1), ("predicted", 1)),
}
FOCUS_ERROR = 4.0  # Å, the least that a residue of the focus is taken to be wrong by
VOUCHED_ERROR, VOUCHED_PLDDT = 0.35, 90.0  # at worst
RESTRAINT_MERIT = 2.0  # GDT-HA for each kcal/mol of the user's restraints, of which a sure one has 6
TRUSTED = 0.7  # Å within which a residue counts as right
DYNAMICS_HOLD = 0.3  # kcal/mol/Å² on a CA atom whose error is 1 Å


@dataclass(frozen=True, eq=False)
class Target:
    start: Placed
    focus: NDArray[np.bool_]  # (L,)
    surroundings: Surroundings | None = None
    vouched: Array | float = 0.0  # (L,) from 0 to 1, by the file's experiment or confidence

    def believed(self, estimate: Estimate) -> Estimate:
        errors, plddt = estimate.errors, estimate.plddt
        errors = errors * np.minimum(VOUCHED_ERROR / errors, 1) ** self.vouched
        return Estimate(errors, estimate.widths, plddt + self.vouched * np.maximum(VOUCHED_PLDDT - plddt, 0))


@dataclass(frozen=True, eq=False)
class RefinedModel:
    structure: Structure  # in the start's frame and labels, with pLDDT as B-factors if there is an estimate
    energy: float
    recipe: str
    estimate: Estimate | None = None


@dataclass(frozen=True, eq=False)
class Refinement:
    models: list[RefinedModel]  # best first
    start: Estimate | None = None
    decoys: dict[str, list[Structure]] = field(default_factory=dict)  # by origin, laid on the start


def with_estimate(model: RefinedModel, estimate: Estimate | None) -> RefinedModel:
    plddt = np.repeat(estimate.plddt[:, None], ATOM_SLOTS, axis=1).astype(np.float32) if estimate else None
    return replace(model, structure=replace(model.structure, b_factors=plddt), estimate=estimate)


def present(model: Refined, recipe: str, estimate: Estimate | None = None) -> RefinedModel:
    if faults := unsound(model.structure):
        raise FunnelfoldError(f"A model failed the geometry check ({faults[0]}). Try another seed.")
    return with_estimate(RefinedModel(model.structure, model.energy, recipe), estimate)


def _laid(model: Structure, start: Structure) -> Structure:
    atoms = carried(model.coordinates.reshape(-1, 3), model.ca, laid_on(model.ca, start.ca))
    return replace(start, coordinates=atoms.reshape(-1, ATOM_SLOTS, 3).astype(np.float32), b_factors=None)


def _variants(shift: Array, proposals: Proposals, strategy: str, restrained: bool) -> dict[str, Array]:
    """The best guess, and others in case one source was more right than it seemed."""
    variants, shifts = {"mixed": shift}, proposals.shifts | {"start": np.zeros_like(shift)}
    alternatives = ALTERNATIVES["restrained" if restrained and strategy == "auto" else strategy]
    for source, share in alternatives:
        variants[source if share == 1 else f"towards {source}"] = shift + share * (shifts[source] - shift)
    return variants


def _beside(estimate: Estimate, best: Array, trace: Array) -> Estimate:
    """What is expected of a trace that departs from the best guess."""
    kept = np.nan_to_num(ca_lddt(trace.astype(np.float32), best.astype(np.float32)).residues, nan=1)
    errors = np.hypot(estimate.errors, np.linalg.norm(trace - best, axis=1))
    return Estimate(errors, estimate.widths, estimate.plddt * np.sqrt(kept))


@dataclass(frozen=True, eq=False)
class Refiner:
    target: Target
    foresight: Foresight
    options: RefineOptions
    dispatcher: Dispatcher

    def refine(self, timed: Stopwatch) -> Refinement:
        start, rng = self.target.start.structure, np.random.default_rng(self.options.seed)
        with timed("errors"):
            readings = self.foresight.expectation.read(self.target.start)
            estimate = self.target.believed(estimate_quality(readings, start.ca))
            doubted = replace(estimate, errors=np.maximum(estimate.errors, FOCUS_ERROR * self.target.focus))
        if self.options.strategy == "dynamics":
            with timed("dynamics"):
                return replace(self._simulated(doubted, rng), start=estimate)
        with timed("sampling"):
            errors = np.maximum(doubted.errors, FOCUS_ERROR * disputed(self._known, start))
            ensembles = self.ensembles(errors, rng)
        with timed("regularising"):
            models = self._mixed(Proposals(start.ca, readings, doubted, ensembles), rng)
        decoys = ensembles | {"predicted": self._witnesses()}
        return Refinement(
            models, estimate, {name: [_laid(x, start) for x in each] for name, each in decoys.items()}
        )

    def _own(self, restraints: Restraints) -> Restraints:
        everywhere = np.arange(len(self.foresight.problem.sequence))
        return among(restraints, np.isin(everywhere, self.target.start.positions))

    @cached_property
    def _known(self) -> Restraints:
        return self._own(self.foresight.problem.known.exact.scaled(KNOWN_WEIGHT))

    def _witnesses(self) -> list[Structure]:
        start, positions = self.target.start
        return [
            replace(start, coordinates=x.coordinates[positions]) for x in self.foresight.expectation.witnesses
        ]

    def ensembles(
        self,
        errors: Array,
        rng: np.random.Generator,
        relaxes: int = RELAXES,
        adventure: Adventure = ADVENTURE,
    ) -> dict[str, list[Structure]]:
        start, followed, found = self.target.start, FOLLOWED[self.options.strategy], {}
        if "relaxed" in followed:
            restraints = self._own(all_atom_restraints(self.foresight.problem))
            found["relaxed"] = self.dispatcher.map(
                lambda own_rng: sample(start.structure, errors, restraints, own_rng),
                rng.spawn(relaxes),
                "Relaxing",
            )
        if "rebuilt" in followed:
            found["rebuilt"] = rebuild(
                start, errors, self.target.focus, self.foresight, adventure, rng, self.dispatcher
            )
        return found

    def _regularised(
        self,
        traces: list[Array],
        start: Estimate,
        errors: Array,
        guides: list[Structure],
        rng: np.random.Generator,
    ) -> list[Refined]:
        regularise = Regulariser(
            self.target.start.structure,
            start.within(TRUSTED),
            errors,
            [guide.coordinates for guide in (*guides, *self._witnesses())],
            self._known,
            self.target.surroundings,
            self.target.vouched,
        )
        return self.dispatcher.map(lambda job: regularise(*job), with_generators(traces, rng), "Regularising")

    def _mixed(self, proposals: Proposals, rng: np.random.Generator) -> list[RefinedModel]:
        shift, outcome = proposals.mixed(self.options.strategy)
        if len(self._known) and "rebuilt" in proposals.ensembles:
            own, shift = shift, settled(self._known, self.target.start.structure, self._witnesses(), shift)
            outcome = _beside(outcome, proposals.ca + own, proposals.ca + shift)
        shift, outcome = shift * (1 - np.c_[self.target.vouched]), self.target.believed(outcome)
        # The user knows the focus to be wrong, so there the ensemble is followed all the way.
        told = gaussian_filter1d(self.target.focus.astype(float), 1)[:, None]
        shift = (1 - told) * shift + told * proposals.shifts[list(proposals.ensembles)[-1]]
        traces = {
            name: proposals.ca + each
            for name, each in _variants(shift, proposals, self.options.strategy, len(self._known) > 0).items()
        }
        guides = [member for members in proposals.ensembles.values() for member in members]
        refined = self._regularised(list(traces.values()), proposals.estimate, outcome.errors, guides, rng)
        models = [
            present(model, name, _beside(outcome, traces["mixed"], trace))
            for model, (name, trace) in zip(refined, traces.items(), strict=True)
        ]
        return _best_first(models, refined)

    def _simulated(self, estimate: Estimate, rng: np.random.Generator) -> Refinement:
        """The mean of the trajectory after its first fifth, and the mean of each later fifth."""
        from funnelfold.experiment.dynamics import restrained_trajectory

        start, options = self.target.start, self.options
        sound = self._regularised([start.structure.ca], estimate, estimate.errors, [], rng)[0].structure
        stiffness = DYNAMICS_HOLD / estimate.errors**2
        frames = restrained_trajectory(sound, stiffness, options.picoseconds, options.seed, self.dispatcher)
        fifths = np.array_split(laid_on(frames, sound.ca), 5)[1:]
        traces = {"mean": np.concatenate(fifths).mean(axis=0)}
        traces |= {f"fifth {number}": part.mean(axis=0) for number, part in enumerate(fifths, 2)}
        # Heat shakes even a right residue out of place, so it follows only as far as it is doubted.
        doubt = 1 - estimate.within(TRUSTED)[:, None]
        traces = {name: sound.ca + doubt * (trace - sound.ca) for name, trace in traces.items()}
        refined = self._regularised(list(traces.values()), estimate, estimate.errors, [], rng)
        first = refined[0].structure
        outcome = estimate_quality(self.foresight.expectation.read(start._replace(structure=first)), first.ca)
        models = [
            present(x, name, _beside(outcome, first.ca, x.structure.ca))
            for x, name in zip(refined, traces, strict=True)
        ]
        return Refinement(
            _best_first(models, refined),
            decoys={"dynamics": [_trace_only(sound, x) for x in laid_on(frames, sound.ca)]},
        )


def _best_first(models: list[RefinedModel], refined: list[Refined]) -> list[RefinedModel]:
    """By estimated GDT-HA, and by how well they meet the user's restraints."""
    merits = [
        (model.estimate.gdt_ha if model.estimate else 0) - RESTRAINT_MERIT * relaxed.restraint_energy
        for model, relaxed in zip(models, refined, strict=True)
    ]
    return [models[k] for k in np.argsort(np.negative(merits), kind="stable")]


def _trace_only(structure: Structure, ca: Array) -> Structure:
    atoms = np.full_like(structure.coordinates, np.nan)
    atoms[:, CA] = ca
    return replace(structure, coordinates=atoms)
