"""The frozen reference protocol, version 1: a yardstick for targets and for other refiners.

Nothing here is tuned, and a test pins its result. A change to it is a new protocol, with a new number.
"""

import numpy as np

from funnelfold.parallel import Dispatcher
from funnelfold.protein.structure import Structure
from funnelfold.refinement.surroundings import relax_among
from funnelfold.search.backbone import fit_backbone
from funnelfold.search.relax import Refined, Setting, Stage
from funnelfold.search.surroundings import Surroundings
from funnelfold.selection.quality_models import unsound

VERSION = 1
MODELS = 5
STAGES = (
    Stage(0.7, 0.02, 2.0, 10),
    Stage(1.0, 0.25, 2.0, 30),
    Stage(1.0, 0.55, 2.0, 80),
    Stage(1.3, 1.0, 2.0, 200),
)


def reference_models(
    start: Structure, surroundings: Surroundings | None, seed: int, dispatcher: Dispatcher
) -> list[Refined]:
    """Five relaxes with every CA tethered alike and no evidence, the lowest in energy first."""
    sound = fit_backbone(start, start.ca) if unsound(start) else start  # a relax turns only torsions
    setting = Setting(surroundings=surroundings)
    models = dispatcher.map(
        lambda rng: relax_among(sound, start, rng, STAGES, setting),
        np.random.default_rng(seed).spawn(MODELS),
        "Relaxing",
    )
    return sorted(models, key=lambda model: model.energy)
