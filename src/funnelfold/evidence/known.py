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
DISULFIDE_DEPTHS = 3, 36  # exact and coarse, however long the list: a bond must outweigh a predicted helix
LEAST_BELIEF = 0.05
MOST_PER_RESIDUE = 30
USUAL_PER_RESIDUE, DEEPEST = 0.3, 4  # in a shorter list each is deeper, so that even one is felt
NOE_SLACK = 0.3  # Å, in place of CENTROID_SLACK: an NOE's bound has allowances already
LEAST_NOE_DEPTH = 3.0  # however long the list, since few NOEs are false
LONGEST_NOE = 14  # Å between heavy atoms, with the loosest allowances; a longer limit is no NOE's
NOE_CONTACT = 0.7  # the chance that one NOE's residues are in contact; several add up


@dataclass(frozen=True, eq=False)
class Known:
    """Wells as deep as their bounds are confident, the surest first."""

    exact: Restraints  # on the atoms named
    coarse: Restraints  # on the sites of the coarse chain


NOTHING_KNOWN = Known(NO_RESTRAINTS, NO_RESTRAINTS)


def _wells(
    bounds: Bounds, atoms: NDArray[np.int32], lower: NDArray, upper: NDArray, depths: NDArray
) -> Restraints:
    widths = np.maximum(LEAST_HALF_WIDTH, WIDTH_SHARE * np.where(np.isinf(upper), lower, upper))
    wells = lorentz_wells(bounds.residues, atoms, (lower, upper), bounds.confidence * depths, widths)
    wells.curves[:, -1] = wells.curves[:, -2]  # level from there on, however loose the bound
    return wells


def _is_contact(bounds: Bounds) -> NDArray[np.bool_]:
    """CA and CB point much the same way, but any other atom may lie well to the side of its CB."""
    reach = bounds.upper + CENTROID_SLACK * (~np.isin(bounds.atoms, (CA, CB))).sum(axis=1)
    return np.where(bounds.kinds == Kind.NOE, bounds.upper <= LONGEST_NOE, reach <= CONTACT_UPPER + 1)


def _reweighed(bounds: Bounds, contacts: Floats) -> Bounds:
    """The contacts share out their depth by how far the network believes each, once it has seen them all."""
    certain = (bounds.kinds == Kind.DISULFIDE) | ((bounds.kinds == Kind.NOE) & (bounds.confidence == 1))
    judged, confidence = _is_contact(bounds) & ~certain, bounds.confidence.copy()
    beliefs = confidence[judged] * (contacts[*bounds.residues[judged].T] + LEAST_BELIEF)
    if beliefs.any():
        confidence[judged] = beliefs * confidence[judged].sum() / beliefs.sum()
    return replace(bounds, confidence=confidence)


def known_restraints(bounds: Bounds, length: int, contacts: Floats | None = None) -> Known:
    """A long list is cut to its surest. `contacts` are the network's (L, L) probabilities."""
    bounds = bounds if contacts is None else _reweighed(bounds, contacts)
    bounds = bounds[np.argsort(-bounds.confidence, kind="stable")[: MOST_PER_RESIDUE * length]]
    usual = min((USUAL_PER_RESIDUE * length / max(float(bounds.confidence.sum()), 1)) ** 0.5, DEEPEST)
    noe, bridged = bounds.kinds == Kind.NOE, bounds.kinds == Kind.DISULFIDE
    depth = np.where(noe, max(usual, LEAST_NOE_DEPTH), usual)
    slack = np.where(noe, NOE_SLACK, CENTROID_SLACK) * (bounds.atoms > CB).sum(axis=1)
    coarse = _wells(
        bounds,
        np.where(bridged[:, None], np.int32(CB), bounds.atoms),
        np.where(bridged, BRIDGED_CB[0], bounds.lower - slack),
        np.where(bridged, BRIDGED_CB[1], bounds.upper + slack),
        np.where(bridged, DISULFIDE_DEPTHS[1], depth),
    )
    depths = np.where(bridged, DISULFIDE_DEPTHS[0], depth.clip(max=1))
    return Known(_wells(bounds, bounds.atoms, bounds.lower, bounds.upper, depths), coarse)


def known_hints(bounds: Bounds, length: int) -> Floats:
    """(L, L): the confidence of the bounds that bring two residues into contact, and zero elsewhere."""
    close, doubts = bounds[_is_contact(bounds)], np.ones((length, length), np.float32)
    noes, others = close[close.kinds == Kind.NOE], close[close.kinds != Kind.NOE]
    np.multiply.at(doubts, tuple(noes.residues.T), 1 - NOE_CONTACT * noes.confidence)
    hints = 1 - doubts
    np.maximum.at(hints, tuple(others.residues.T), others.confidence)
    return hints + hints.T
