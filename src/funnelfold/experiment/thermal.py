"""Whether a model already lies within a structure's thermal ensemble, as the CASP9 assessors asked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.vectors import Array
from funnelfold.protein.weighted_fits import carried

# The snapshots' RMSD from the start, as a multiple of that from the reference, if the start is one of them.
AS_FAR = 2**0.5


@dataclass(frozen=True)
class Spread:
    """Mean CA RMSD of the snapshots in Å. Without a start, only the first is known."""

    to_reference: float
    to_start: float | None = None
    closest_to_start: float | None = None

    @property
    def start_within(self) -> bool | None:
        return None if self.to_start is None else self.to_start <= AS_FAR * self.to_reference


def deviations(traces: Array, target: Array) -> Array:
    """(..., L) Å after a least-squares fit of the whole chain."""
    return np.linalg.norm(carried(traces, traces, target) - target, axis=-1)


@dataclass(frozen=True, eq=False)
class ThermalEnsemble:
    method: str
    snapshots: Array  # (S, L, 3); NaN for a residue that took no part
    reference: Array  # (L, 3)

    def fluctuations(self) -> Array:
        """(L,) RMS distance from the mean position."""
        laid = carried(self.snapshots, self.snapshots, self.reference)
        return np.sqrt(laid.var(axis=0).sum(axis=1))

    def spread(self, residues: NDArray[np.intp], start: Array | None) -> Spread | None:
        """Over those of the residues that all three have; None if there are none."""
        shared = np.isfinite(self.snapshots[0] + (0 if start is None else start))[:, :1]
        if not len(residues := residues[shared[residues, 0]]):
            return None

        def rmsd(target: Array) -> Array:
            return np.sqrt(
                (deviations(self.snapshots, np.where(shared, target, np.nan))[:, residues] ** 2).mean(1)
            )

        if start is None:
            return Spread(float(rmsd(self.reference).mean()))
        return Spread(float(rmsd(self.reference).mean()), float(rmsd(start).mean()), float(rmsd(start).min()))
