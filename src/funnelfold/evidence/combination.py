"""Weighing contacts from different sources against the geometry network's."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from funnelfold.evidence.contacts import LEAST_SEPARATION
from funnelfold.protein.structure import Floats

HINTS_PER_RESIDUE, LEAST_CLAIM = 1.5, 0.15  # the network has learnt from no more hints, and no weaker ones
TELLING_SEPARATION = 12  # residues
# Chosen on `valid` chains: decoys add to the network's contacts only where it knows next to nothing.
KNOWLEDGE, DECOY_SHARES = (0.15, 0.25), (0.5, 0.0)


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


def decoy_share(contacts: Floats) -> float:
    """EPC-map's say beside the network's (L, L) contacts, by the mean of the L likeliest of those."""
    chances = np.sort(contacts[np.triu_indices(len(contacts), TELLING_SEPARATION)])[-len(contacts) :]
    return float(np.interp(chances.mean(), KNOWLEDGE, DECOY_SHARES)) if len(chances) else 0.0


def blend(first: Floats, second: Floats, share: float) -> Floats:
    """A weighted mean of log odds, in which the second map has this share."""
    odds = [logit(each.clip(1e-6, 1 - 1e-6)) for each in (first, second)]
    return expit((1 - share) * odds[0] + share * odds[1])
