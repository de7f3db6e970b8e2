"""Placing one more copy: orientations, then positions, then packing, then refinement of the best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from funnelfold.experiment.mr.body import Body
from funnelfold.experiment.mr.contents import expected_share
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.likelihood import Likelihood, Placement, Scatterer, scattering
from funnelfold.experiment.mr.packing import clashes
from funnelfold.experiment.mr.rigid_body import refine
from funnelfold.experiment.mr.rotation import best_orientations
from funnelfold.experiment.mr.symmetry import both_hands, orthogonaliser
from funnelfold.experiment.mr.translation import TranslationSearch
from funnelfold.parallel import Dispatcher
from funnelfold.protein.vectors import Array

EXPECTED_RMS = 0.8  # Å, until refinement finds the model's own
ROTATION_RESOLUTION, TRANSLATION_RESOLUTION = 2.5, 2.8  # Å
MOST_POSITIONS = 2**24  # a larger cell is searched at a lower resolution
FIRST_ORIENTATIONS, MOST_ORIENTATIONS = 24, 1500
WORK, WORK_EACH = 3e8, 6e4  # of a deep search, and of an orientation beyond its map, in grid points
REFINED = 4, 16  # candidates after a shallow and a deep search
REFINED_TERMS = 2e6  # in all; a large crystal gets as few as half of those
CHECKED_EACH = 10  # candidates checked for packing, for each one that is refined
WORST_OVERLAP = 0.5  # clashes a residue
RIVAL_RANK = 0.5  # among the refined candidates of a deep search, the one that shows what luck can do
DISTINCT_SHIFT = 0.7  # Å by which the atoms must move to make another trial


@dataclass(frozen=True, eq=False)
class Solution:
    """Some copies in a crystal; none at the start of a search."""

    crystal: Crystal
    placements: tuple[Placement, ...] = ()
    llg: float = 0.0
    chance: float = 0.0  # the LLG that the best of the trials for one copy may gain by luck
    gain: float = 0.0  # what the last copy added to the LLG

    @cached_property
    def pack(self) -> int:
        return clashes(self.crystal, self.placements) if self.placements else 0

    @property
    def residues(self) -> int:
        return sum(len(each.body.ca) for each in self.placements)

    @property
    def merit(self) -> float:
        """Clashes count against the LLG, but a strong solution with a misplaced loop still wins."""
        return self.llg - abs(self.llg) * self.pack / self.residues

    def is_overlapping(self, before: Solution) -> bool:
        return self.pack - before.pack > WORST_OVERLAP * (self.residues - before.residues)


class Extension:
    """The search for one body's next copy, or pair of copies, beside those of a solution."""

    def __init__(self, start: Solution, body: Body, crystals: Sequence[Crystal] = ()) -> None:
        """A first copy is tried in both hands of the space group, unless other `crystals` are given."""
        crystal, size = start.crystal, 1 + start.crystal.paired
        hands = (
            [crystal]
            if start.placements
            else [replace(crystal, group=each) for each in both_hands(crystal.group)]
        )
        self.start, self.body, self.tried = start, body, 0
        self.share = expected_share(crystal, body, (1 - sum(each.share for each in start.placements)) / size)
        finest = max(TRANSLATION_RESOLUTION, 3 * (crystal.cell.volume / MOST_POSITIONS) ** (1 / 3))
        self.searches = [
            (each, TranslationSearch(*self._scatterer(each.within(finest)), offset))
            for each in crystals or hands
            for offset in each.pair_offsets
        ]

    def _scatterer(self, crystal: Crystal) -> tuple[Scatterer, tuple[Array, Array]]:
        return Scatterer(crystal, self.body, self.share, EXPECTED_RMS), scattering(
            crystal, self.start.placements
        )

    @cached_property
    def orientations(self) -> Array:
        """As many as a deep search can afford, the best first."""
        work = sum(
            each.positions + each.steps[..., 0].size * len(each.shifts) + WORK_EACH
            for _, each in self.searches
        )
        scatterer, (factors, explained) = self._scatterer(self.start.crystal.within(ROTATION_RESOLUTION))
        slopes = Likelihood(scatterer.crystal, explained).slopes(factors)[2]
        count = int(np.clip(WORK / work, 2 * FIRST_ORIENTATIONS, MOST_ORIENTATIONS))
        return best_orientations(scatterer, slopes, count)

    @property
    def chance(self) -> float:
        """One trial in exp(x) reaches an LLG of x on random data, so this is the log of the trials."""
        turns = 8 * np.pi**2 * (self.body.radius / DISTINCT_SHIFT) ** 3 / len(self.start.crystal.mates)
        return math.log(turns * sum(each.positions for _, each in self.searches))

    def _candidates(self, rotations: Array, dispatcher: Dispatcher) -> Iterator[Solution]:
        """Every peak of every orientation, the likeliest first."""
        jobs = [(rotation, *pair) for rotation in rotations for pair in self.searches]
        found = dispatcher.map(lambda job: job[2].best(job[0]), jobs)
        peaks = [
            (*peak, job) for job, each in zip(jobs, found, strict=True) for peak in zip(*each, strict=True)
        ]
        seen = set()
        for gain, position, (rotation, crystal, search) in sorted(peaks, key=lambda peak: -peak[0]):
            if (key := (round(gain, 2), rotation.tobytes())) not in seen:  # else the same at another origin
                seen.add(key)
                positions = [position] if search.offset is None else [position, position + search.offset]
                centres = positions @ orthogonaliser(crystal.cell).T
                copies = (
                    Placement(self.body, rotation, centre, self.share, EXPECTED_RMS) for centre in centres
                )
                yield Solution(crystal, (*self.start.placements, *copies), gain)

    def _refined(self, candidate: Solution) -> Solution:
        fixed = self.start.placements
        copies, llg = refine(candidate.crystal, candidate.placements[len(fixed) :], fixed)
        return Solution(candidate.crystal, (*fixed, *copies), llg, self.chance, llg - self.start.llg)

    def place(self, rotations: Array, count: int, dispatcher: Dispatcher) -> list[Solution]:
        """Up to `count` refined solutions from some orientations."""
        packed: list[Solution] = []
        for checked, candidate in enumerate(self._candidates(rotations, dispatcher)):
            packed += [] if candidate.is_overlapping(self.start) else [candidate]
            packed.sort(key=lambda each: -each.merit)
            if checked >= CHECKED_EACH * count or (
                len(packed) >= count and packed[count - 1].merit >= candidate.llg
            ):
                break
        refined = dispatcher.map(self._refined, packed[:count])
        return [each for each in refined if not each.is_overlapping(self.start)]

    def search(self, depth: float, dispatcher: Dispatcher) -> list[Solution]:
        """The first orientations for a depth of 0; else the next ones, up to that share of them all."""
        first, self.tried = self.tried, max(round(depth * len(self.orientations)), FIRST_ORIENTATIONS)
        most = REFINED[depth > 0]
        count = int(np.clip(REFINED_TERMS / self.start.crystal.phase_shifts.size, most / 2, most))
        found = self.place(self.orientations[first : self.tried], count, dispatcher)
        if depth and len(found) > REFINED[0]:
            # Helices and sheets resemble one another, so wrong placements can do better than pure noise.
            rivals = float(np.quantile([each.gain for each in found], RIVAL_RANK))
            found = [replace(each, chance=max(each.chance, rivals)) for each in found]
        return found
