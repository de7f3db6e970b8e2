"""What the forest knows of a hit: the threaders' scores, its match to the contacts, and the other hits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from funnelfold.protein.pair_geometry import DISTANCE_EDGES, bin_shapes
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats
from funnelfold.scores.rigid import tm_scale
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Hit
from funnelfold.templates.threaders import THREADERS, Threaded

SAMPLED_PAIRS = 5000
DISTANT = 6  # residues apart, from which a pair says something about the fold
CLOSEST_OTHERS = 3
ADDITIVE = [0, 1, 2, 3, 4, 6, 7, 18, 19, 22, 23, 25, 26, 28]  # the features that are means over the residues


def _likeness(first: NDArray, second: NDArray, length: int) -> NDArray:
    """Like a TM-score term; an error along one line is about half of an error in space."""
    return 1 / (1 + (np.float32(2 / tm_scale(max(length, 30))) * (first - second)) ** 2)


def _mean(values: NDArray) -> NDArray:
    """Along the last axis, of those that are not NaN."""
    return np.nansum(values, axis=-1) / (np.isfinite(values).sum(axis=-1) + 1)


def _agreement(hits: list[Hit], distances: Floats, length: int) -> list[NDArray]:
    """With other families' hits and with its own template's other alignments, on the pairs that it has."""
    present = np.isfinite(distances).sum(axis=1) + 1
    alike = (
        np.array([np.nansum(_likeness(row, distances, length), axis=1) for row in distances])
        / present[:, None]
    )
    names, clusters = np.array([x.template.name for x in hits]), np.array([x.template.cluster for x in hits])
    others = np.sort(alike * (clusters[:, None] != clusters), axis=1)
    own = np.where((names[:, None] == names) & ~np.eye(len(hits), dtype=bool), alike, np.nan)
    return [others.mean(axis=1), others[:, -CLOSEST_OTHERS:].mean(axis=1), _mean(own)]


def _expected(probe: Probe, pairs: NDArray, distances: Floats) -> NDArray:
    """(3, hits): the likeness that the predicted distances expect; of near pairs; the most possible."""
    if probe.geometry is None:
        return np.zeros((3, len(distances)))
    rows, centres = probe.geometry.rows()[*pairs], bin_shapes(DISTANCE_EDGES)[0].astype(np.float32)
    table = np.einsum("pb,bc->pc", probe.geometry.ca[rows], _likeness(centres[:, None], centres, len(probe)))
    present = np.where(np.isfinite(distances) & (rows >= 0), np.float32(1), np.nan)
    expected = present * table[np.arange(len(rows)), np.digitize(distances, DISTANCE_EDGES)]
    near = np.where(distances < 15, expected, np.nan)
    return _mean(np.stack([expected, near, present * table.max(axis=1)]))


def _contact_match(probe: Probe, hit: Hit) -> list[float]:
    """The mean probability of its contacts, the share of the predicted ones made, and both numbers."""
    cb, distant = hit.template.cb[hit.subject], np.abs(hit.query[:, None] - hit.query) >= DISTANT
    distances = cdist(cb, cb)
    touching = (distances < CONTACT_UPPER) & distant
    if probe.contacts is None:
        return [0, 0, 0, touching.sum() / len(hit)]
    chances = probe.contacts[np.ix_(hit.query, hit.query)] * distant
    sure = chances**2
    made = sure[distances < CONTACT_UPPER + 1].sum() / (sure.sum() + 1e-3)
    return [
        chances[touching].sum() / (touching.sum() + 1),
        made,
        float(sure.sum() / len(hit)),
        touching.sum() / len(hit),
    ]


def _own(probe: Probe, threaded: Threaded, hit: Hit) -> list[float]:
    aligner, places, count = threaded.aligner, (hit.subject, hit.query), len(hit)
    terms: list[Any] = [table[places].sum() for table in (*aligner.terms, aligner.pair_scores(hit))]
    return [
        *(term / count for term in (*terms, aligner.gap_cost(hit))),
        *(threaded.score(name) / count for name in THREADERS[:-1]),
        threaded.score("hmm"),
        sum(terms[:3]) - aligner.gap_cost(hit),
        hit.identity(probe.sequence),
        count,
        count / len(probe),
        count / len(hit.template),
        count / (np.ptp(hit.query) + 1),
        hit.threader == "contacts",
        probe.geometry is not None,
        probe.local.secondary[hit.query, 0].mean(),
        *_contact_match(probe, hit),
    ]


def with_standings(features: Floats, coverage: NDArray) -> Floats:
    """Add how far each hit lies behind the best, in what adds up over its residues."""
    totals = features[:, ADDITIVE] * coverage[:, None]
    return np.column_stack([features, totals, totals - totals.max(axis=0), coverage / coverage.max()]).astype(
        np.float32
    )


def describe(probe: Probe, found: list[tuple[Threaded, Hit]]) -> Floats:
    """(hits, features)"""
    hits, length = [hit for _, hit in found], len(probe)
    pairs = np.array(np.triu_indices(length, DISTANT))
    pairs = pairs[:, np.random.default_rng(0).permutation(pairs.shape[1])[:SAMPLED_PAIRS]]
    ca = np.stack([hit.ca(length) for hit in hits])
    distances = np.linalg.norm(ca[:, pairs[0]] - ca[:, pairs[1]], axis=-1)
    expected = _expected(probe, pairs, distances)
    shared = *_agreement(hits, distances, length), *expected, expected[0] / (expected[2] + 1e-3)
    features = np.column_stack([[_own(probe, *each) for each in found], *shared])
    return with_standings(features, np.array([len(hit) for hit in hits]) / length)
