"""How many copies the asymmetric unit holds, from the volume that proteins take in crystals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from funnelfold.errors import InputError
from funnelfold.experiment.mr.body import Body
from funnelfold.experiment.mr.crystal import Crystal

# Matthews coefficients in Å³ a dalton: of dry protein, of the tightest ordinary crystals, and of usual ones.
DRY, TIGHT, USUAL = 1.23, 1.7, 2.45
MOST_COPIES = 24
LARGEST_SHARE = 0.9


@dataclass(frozen=True)
class Contents:
    """Copies of each body."""

    least: int
    likely: int
    most: int  # as many are sought, for as long as each is found
    solvent: float  # the share of the crystal with the likely number

    @classmethod
    def estimate(cls, crystal: Crystal, bodies: Sequence[Body], copies: int | None = None) -> Contents:
        room = crystal.unit_volume / sum(body.whole_mass for body in bodies)
        # What was trimmed may not be in the crystal at all, as a signal peptide is not.
        most_room = crystal.unit_volume / sum(body.mass for body in bodies)
        if (copies or 1) * DRY > most_room:
            what, remedy = (
                (f"{copies} copies do", "--copies") if copies and copies > 1 else ("it does", "--chain")
            )
            raise InputError(
                f"{what} not fit into the asymmetric unit, which has room for about "
                f"{crystal.unit_volume / USUAL / 1000:.0f} kDa; see {remedy}."
            )
        most = copies or min(max(int(most_room / TIGHT), 1), MOST_COPIES)
        likely = copies or min(range(1, most + 1), key=lambda count: abs(math.log(room / count / USUAL)))
        return cls(copies or 1, likely, most, max(1 - DRY * likely / room, 0))


def expected_share(crystal: Crystal, body: Body, left: float = 1.0) -> float:
    """Of the asymmetric unit's scattering, when at most `left` of it is unexplained."""
    return min(body.mass * USUAL / crystal.unit_volume, LARGEST_SHARE * max(left, 0.05))
