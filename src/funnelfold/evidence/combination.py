"""Bringing contacts from different sources onto one scale, on which the geometry network can weigh them."""

from collections.abc import Sequence

import numpy as np

from funnelfold.evidence.contacts import LEAST_SEPARATION
from funnelfold.protein.structure import Floats

HINTS_PER_RESIDUE, LEAST_CLAIM = 1.5, 0.15  # the network has learnt from no more hints, and no weaker ones


def in_order_of(scores: Floats, probabilities: Floats) -> Floats:
    """The probabilities of an (L, L) map, dealt out again so that they rise with the scores."""
    i, j = np.triu_indices(len(scores), LEAST_SEPARATION)
    order, result = np.argsort(scores[i, j], kind="stable"), np.zeros_like(probabilities)
    result[i[order], j[order]] = np.sort(probabilities[i, j])
    return result + result.T


def choose_hints(maps: Sequence[Floats]) -> Floats | None:
    """The surest claims of any of the (L, L) maps, with zero for the other pairs."""
    if not maps:
        return None
    claims = np.triu(np.max(maps, axis=0), LEAST_SEPARATION)
    weaker = np.argsort(-claims, axis=None, kind="stable")[round(HINTS_PER_RESIDUE * len(claims)) :]
    claims.flat[weaker] = 0
    claims[claims < LEAST_CLAIM] = 0
    return claims + claims.T
