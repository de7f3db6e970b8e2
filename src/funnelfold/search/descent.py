"""Folding by minimisation alone, under the predicted distances and orientations."""

from dataclasses import dataclass
from typing import NamedTuple

from funnelfold.energy.coarse.model import Model, Weights, coarse_model
from funnelfold.evidence.guides import Guides
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.restraints import NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Floats
from funnelfold.search.annealing import Decoy, minimise

# The weights were chosen on the tuning sets.
OUTLINE = Weights(clash=0.02, ramachandran=2, restraints=1, orientations=0.5)
FINAL = Weights(
    clash=4,
    burial=4,
    packing=2,
    pair=1.5,
    local_hydrogen_bond=3,
    hydrogen_bond=5,
    strand_pairing=1,
    compactness=2,
    ramachandran=3,
    restraints=0.7,
    orientations=0.3,
    predicted_burial=2,
)
KNOWN_OUTLINE, KNOWN_FINAL = 12, 40  # depths of a restraint of the user's
KNOWN_WIDTHS = 6, 2  # Å, their half widths in the same two
SOFT_CLASH = 0.3
POLISH = 2
FIRST_REACH = 12  # residues
EVALUATIONS = 20, 40, 70, 60, 120  # of the gradient in each step, for 100 residues


class Step(NamedTuple):
    model: Model
    evaluations: int


@dataclass(frozen=True, eq=False)
class Descent:
    """Minimisations in a row.

    The outline reaches ever further along the chain, which can pass through itself. Then the wells and the
    physical terms take over, with soft clashes first.
    """

    steps: tuple[Step, ...]

    @classmethod
    def plan(
        cls, sequence: str, guides: Guides, local: LocalStructure | None, known: Restraints = NO_RESTRAINTS
    ) -> Descent:
        length = len(sequence)
        outline = guides.outline + known.widened(KNOWN_WIDTHS[0]).scaled(KNOWN_OUTLINE)
        models = [
            coarse_model(sequence, OUTLINE, outline.within(reach), local, guides.orientations.within(reach))
            for reach in (FIRST_REACH, length / 3, length)
        ]
        distances = guides.distances + known.widened(KNOWN_WIDTHS[1]).scaled(KNOWN_FINAL)
        for weights in (FINAL._replace(clash=SOFT_CLASH), FINAL):
            models.append(coarse_model(sequence, weights, distances, local, guides.orientations))
        counts = (round(count * max(length / 100, 1) ** 0.5) for count in EVALUATIONS)
        return cls(tuple(map(Step, models, counts)))

    def _run(self, torsions: Floats, first: int) -> Decoy:
        for step in self.steps[first:]:
            decoy = minimise(step.model, torsions, step.evaluations)
            torsions = decoy.torsions
        return decoy

    def fold(self, torsions: Floats) -> Decoy:
        """From any chain."""
        return self._run(torsions, 0)

    def mend(self, torsions: Floats) -> Decoy:
        """From a fold that a move has bent out of shape."""
        return self._run(torsions, -3)

    def settle(self, torsions: Floats) -> Decoy:
        """From a fold whose topology is to stay."""
        return self._run(torsions, -2)

    def polish(self, torsions: Floats) -> Decoy:
        """The last step again, for longer."""
        return minimise(self.steps[-1].model, torsions, POLISH * self.steps[-1].evaluations)
