"""The conservative strategy: relax under restraints to the start, average, and regularise the average."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from funnelfold.protein.residues import ATOM_SLOTS, CA, CB
from funnelfold.protein.restraints import Restraints
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.vectors import Array
from funnelfold.refinement.surroundings import BOUND_LOYALTY, relax_among
from funnelfold.search.backbone import fit_backbone
from funnelfold.search.relax import Refined, Setting, Stage, relax_in_stages
from funnelfold.search.surroundings import Surroundings

SAMPLING = Stage(1.0, 0.25, 0.3, 30), Stage(1.0, 1.0, 0.15, 60)
SHAKE, WIDEST_SHAKE = 0.3, 1.0  # of a residue's error, and in Å: how far a sample begins from the start

FINISHING = Stage(0.8, 0.1, 1.0, 20), Stage(1.0, 0.55, 1.0, 50), Stage(1.3, 1.0, 1.0, 120)
HOLD = 7.0  # kcal/mol/Å on a CA atom whose error is 1 Å
HOLD_LIMITS = 1.0, 12.0
PEPTIDE_LOYALTY, SIDE_CHAIN_LOYALTY = 8.0, 2.5  # kT and kcal/mol, for a residue that is surely right
VOUCHED_LOYALTY = 6.0  # kcal/mol more, for a side chain that the file vouches for


def sample(start: Structure, errors: Array, restraints: Restraints, rng: np.random.Generator) -> Structure:
    """One member of the ensemble, in the start's frame. Each residue is as free as it is doubtful."""
    noise = gaussian_filter1d(rng.normal(size=start.ca.shape), 2, axis=0)
    shaken = start.ca + noise / noise.std() / 3**0.5 * np.minimum(SHAKE * errors, WIDEST_SHAKE)[:, None]
    holds = (np.arange(ATOM_SLOTS) == CA) / errors[:, None].clip(0.3)
    setting = Setting(start.coordinates, holds)
    return relax_in_stages(fit_backbone(start, shaken), rng, SAMPLING, restraints, setting).structure


@dataclass(frozen=True, eq=False)
class Regulariser:
    """Turns CA traces near a start into physical all-atom models."""

    start: Structure
    trust: Array  # (L,) from 0 to 1, that the start's residue is right as it is
    errors: Array  # (L,) Å, expected of the traces
    guides: Sequence[Floats]  # other models, which offer their peptides
    restraints: Restraints  # the user's
    surroundings: Surroundings | None
    vouched: Array | float = 0.0  # (L,) from 0 to 1

    @property
    def _bound(self) -> NDArray[np.bool_]:
        return self.surroundings.bound if self.surroundings else np.zeros(len(self.start), bool)

    def __call__(self, trace: Array, rng: np.random.Generator) -> Refined:
        start, bound = self.start, self._bound
        # What is bonded to its surroundings stays, and its neighbours in the chain move less.
        staying = np.maximum(bound, gaussian_filter1d(2.5 * bound, 1.5).clip(max=1))[:, None]
        trace = staying * start.ca + (1 - staying) * trace
        fitted = fit_backbone(start, trace, self.guides, PEPTIDE_LOYALTY * self.trust + BOUND_LOYALTY * bound)
        places, holds = fitted.coordinates.copy(), np.zeros((len(start), ATOM_SLOTS))
        holds[:, :CB] = self.trust[:, None] ** 2
        places[:, CA], holds[:, CA] = trace, np.clip(HOLD / self.errors, *HOLD_LIMITS)
        loyalty = SIDE_CHAIN_LOYALTY * self.trust + VOUCHED_LOYALTY * self.vouched
        setting = Setting(places, holds, loyalty, self.surroundings)
        return relax_among(fitted, start, rng, FINISHING, setting, self.restraints)
