"""Made-up outside evidence, from which the network learns how far to trust a hint."""

import numpy as np

from funnelfold.protein.pair_geometry import DISTANCE_EDGES
from funnelfold.protein.restraints import CONTACT_UPPER

SHARES = 0.04, 0.8  # hints for each true contact, drawn on a log scale
HONESTY = 0.55, 1.1  # how often hints are true, over how often they claim to be
NEAR_MISS = 12.0  # Å


def draw_hints(cb: np.ndarray, positions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(L, L) claimed probabilities of contact, from the true distance bins; zero where there is no hint.

    Half of the lists claim certainty, as a user's do, and half are graded, as a predictor's are.
    """
    apart = positions - positions[:, None] >= rng.choice([6, 6, 12, 24])
    touching, near = (cb <= DISTANCE_EDGES.searchsorted(limit) for limit in (CONTACT_UPPER, NEAR_MISS))
    true, missed, far = (np.flatnonzero(apart & kind) for kind in (touching, near & ~touching, ~near))
    count = rng.poisson(np.exp(rng.uniform(*np.log(SHARES))) * max(len(true), len(cb) / 4))
    claims = np.ones(count) if rng.random() < 0.5 else rng.uniform(0.35, 1, count) ** 2
    right = rng.random(count) < claims * rng.uniform(*HONESTY)
    close = rng.random(count) < rng.uniform(0, 0.7)
    hints = np.zeros(cb.shape, np.float32)
    for pool, chosen in ((true, right), (missed, ~right & close), (far, ~right & ~close)):
        pairs = rng.permutation(pool)[: chosen.sum()]
        hints.flat[pairs] = claims[chosen][: len(pairs)]
    return hints + hints.T
