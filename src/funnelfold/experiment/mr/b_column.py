"""What a model's B column holds, and the B-factors and the trimming that follow from it."""

from collections.abc import Sequence
from enum import StrEnum

import numpy as np
from scipy.spatial import KDTree

from funnelfold.errors import InputError
from funnelfold.protein.structure import ResidueLabels, Structure
from funnelfold.protein.vectors import Array

LARGEST_ERROR = 1.5  # Å, which is a pLDDT of 70
LEAST_KEPT = 0.5  # share of the residues, however unreliable they are said to be
UNIFORM_B, LOWEST_B, HIGHEST_B = 20.0, 2.0, 500.0  # Å²
BURIAL_RADIUS = 12.0  # Å


class BColumn(StrEnum):
    AUTO = "auto"
    PLDDT = "plddt"
    ERROR = "error"
    B_FACTOR = "b-factor"
    IGNORE = "ignore"


MEANINGS = {
    BColumn.PLDDT: "pLDDT",
    BColumn.ERROR: "estimated errors in Å",
    BColumn.B_FACTOR: "B-factors",
    BColumn.IGNORE: "nothing of use",
}


def _guess(atoms: Array, values: Array) -> BColumn:
    """Confidence rises towards a protein's core, while errors and B-factors fall.

    Predictors mostly give all atoms of a residue one value, which crystallographers rarely do.
    """
    present = np.isfinite(values)
    listed = values[present]
    if not len(listed) or np.ptp(listed) == 0:
        return BColumn.IGNORE
    centres = np.nanmean(atoms, axis=1)
    burial = KDTree(centres).query_ball_point(centres, BURIAL_RADIUS, return_length=True)
    burial = np.broadcast_to(burial[:, None], values.shape)[present]
    trend = np.corrcoef(burial, listed)[0, 1] if np.ptp(burial) else 0
    by_residue = np.mean(np.fmax.reduce(values, axis=1) == np.fmin.reduce(values, axis=1)) > 0.9
    in_range = listed.min() >= 0 and (listed.max() <= 1 or (listed.max() <= 100 and np.median(listed) > 20))
    if in_range and trend > (-0.35 if by_residue else 0.15):
        return BColumn.PLDDT
    small = np.median(listed) < (10 if by_residue else 3)
    return BColumn.ERROR if small else BColumn.B_FACTOR


def plddt_errors(plddt: Array) -> Array:
    """Å, by the relation that crystallographers use."""
    return 1.5 * np.exp(4 * (0.7 - plddt / 100))


def _errors(values: Array, column: BColumn) -> Array:
    if column == BColumn.ERROR:
        return values.clip(0)
    if np.nanmax(values) > 100 or np.nanmin(values) < 0:
        raise InputError("its B column runs outside 0 to 100, so it is not pLDDT.")
    return plddt_errors(values * (1 if np.nanmax(values) > 1 else 100))


def _part(chain: Structure, kept: Array, b_factors: Array) -> Structure:
    sequence, codes = (
        "".join(np.array(list(text))[kept]) for text in (chain.sequence, chain.labels.insertion_codes)
    )
    labels = ResidueLabels(chain.labels.chain, chain.labels.numbers[kept], codes)
    return Structure(sequence, chain.coordinates[kept], labels, b_factors[kept].astype(np.float32))


def with_b_factors(
    chains: Sequence[Structure], column: BColumn = BColumn.AUTO, trim: bool = True
) -> tuple[list[Structure], BColumn]:
    """The chains with true B-factors and without unreliable residues, and what the column was taken to be."""
    atoms = np.concatenate([chain.coordinates for chain in chains])
    absent = np.isnan(atoms[..., 0])
    given = [chain.b_factors for chain in chains if chain.b_factors is not None]
    values = np.where(
        absent, np.nan, np.nan_to_num(np.concatenate(given)) if len(given) == len(chains) else 0
    )
    column = _guess(atoms, values) if column == BColumn.AUTO else column
    kept = np.ones(len(atoms), bool)
    if column in (BColumn.PLDDT, BColumn.ERROR):
        errors = _errors(values, column)
        values, typical = 8 * np.pi**2 * errors**2 / 3, np.nanmean(errors, axis=1)
        kept = (typical <= max(LARGEST_ERROR + 1e-4, np.quantile(typical, LEAST_KEPT))) | (not trim)
    elif column == BColumn.IGNORE:
        values = np.where(absent, np.nan, UNIFORM_B)
    edges = np.cumsum([len(chain) for chain in chains])[:-1]
    pieces = zip(
        chains, np.split(kept, edges), np.split(values.clip(LOWEST_B, HIGHEST_B), edges), strict=True
    )
    return [_part(*piece) for piece in pieces if piece[1].any()], column
