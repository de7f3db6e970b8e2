"""From a user's distance bounds to restraints that forgive a false one, and to hints for the network."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.residues import CA, CB
from funnelfold.protein.restraints import CONTACT_UPPER, NO_RESTRAINTS, Restraints, lorentz_wells
from funnelfold.protein.structure import Floats

LEAST_HALF_WIDTH, WIDTH_SHARE = 1.0, 0.125  # Å, and of the upper bound: a loose bound has a soft edge
CENTROID_SLACK = 1.5  # Å for each side-chain atom that the coarse chain replaces by its centroid
BRIDGED_CB = 3.5, 4.2  # Å between the CB atoms of a disulfide
DISULFIDE_DEPTH = 3  # times that of any other restraint: a bond is all or nothing
MOST_PER_RESIDUE, FULL_DEPTH_PER_RESIDUE = 30, 0.5


@dataclass(frozen=True, eq=False)
class Known:
    """Wells as deep as their bounds are confident, the surest first."""

    exact: Restraints  # on the atoms named
    coarse: Restraints  # on the sites of the coarse chain


NOTHING_KNOWN = Known(NO_RESTRAINTS, NO_RESTRAINTS)


def _wells(bounds: Bounds, atoms: NDArray[np.int32], lower: NDArray, upper: NDArray) -> Restraints:
    depths = bounds.confidence * np.where(bounds.kinds == Kind.DISULFIDE, DISULFIDE_DEPTH, 1)
    widths = np.maximum(LEAST_HALF_WIDTH, WIDTH_SHARE * np.where(np.isinf(upper), lower, upper))
    wells = lorentz_wells(bounds.residues, atoms, (lower, upper), depths, widths)
    wells.curves[:, -1] = wells.curves[:, -2]  # level from there on, however loose the bound
    return wells


def known_restraints(bounds: Bounds, length: int) -> Known:
    """A long list is cut to its surest, and shares out the depth of a shorter one."""
    bounds = bounds[np.argsort(-bounds.confidence, kind="stable")[: MOST_PER_RESIDUE * length]]
    share = min(FULL_DEPTH_PER_RESIDUE * length / max(bounds.confidence.sum(), 1), 1) ** 0.5
    bounds = replace(bounds, confidence=share * bounds.confidence)
    slack, bridged = CENTROID_SLACK * (bounds.atoms > CB).sum(axis=1), bounds.kinds == Kind.DISULFIDE
    coarse = _wells(
        bounds,
        np.where(bridged[:, None], np.int32(CB), bounds.atoms),
        np.where(bridged, BRIDGED_CB[0], bounds.lower - slack),
        np.where(bridged, BRIDGED_CB[1], bounds.upper + slack),
    )
    return Known(_wells(bounds, bounds.atoms, bounds.lower, bounds.upper), coarse)


def known_hints(bounds: Bounds, length: int) -> Floats:
    """(L, L): the confidence of the bounds that bring two residues into contact, and zero elsewhere."""
    i, j = bounds.residues.T
    # CA and CB point much the same way, but any other atom may lie well to the side of its CB.
    reach = bounds.upper + CENTROID_SLACK * (~np.isin(bounds.atoms, (CA, CB))).sum(axis=1)
    close = reach <= CONTACT_UPPER + 1
    hints = np.zeros((length, length), np.float32)
    np.maximum.at(hints, (i[close], j[close]), bounds.confidence[close])
    return hints + hints.T
