"""What each template claims about each pair of residues, with the signs of whether to believe it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_cdt, gaussian_filter1d
from scipy.special import entr

from funnelfold.protein.local_structure import SECONDARY_STATES
from funnelfold.protein.pair_geometry import (
    BIN_COUNTS,
    DISTANCE_EDGES,
    ORIENTED_WITHIN,
    PairGeometry,
    bin_shapes,
    measure_pairs,
)
from funnelfold.protein.structure import Floats
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Hit, Indices, residues_of

DIRECTED = "bond", "bearing", "tilt"
CENTRES = bin_shapes(DISTANCE_EDGES)[0].astype(np.float32)
LAST_CLOSE_BIN = DISTANCE_EDGES.searchsorted(ORIENTED_WITHIN)


@dataclass(frozen=True, eq=False)
class Claims:
    """N pairs that one hit covers."""

    hit: Hit
    rows: Indices  # (N,) of the prior's pairs
    ends: Indices  # (2, N) places in the hit
    bins: dict[str, NDArray[np.uint8]]  # (N,) for each measure; (N, 2) for a directed one
    features: Floats  # (N, features)

    @property
    def close(self) -> NDArray[np.bool_]:
        return self.bins["cb"] <= LAST_CLOSE_BIN

    def by_residue(self, values: NDArray) -> NDArray[np.float64]:
        return _by_residue(values, self.ends, self.close, len(self.hit))


def _by_residue(values: NDArray, ends: Indices, close: NDArray[np.bool_], count: int) -> NDArray[np.float64]:
    """The mean over each residue's close pairs."""
    residues = ends[:, close].ravel()
    return np.bincount(residues, np.tile(values[close], 2), count) / (
        np.bincount(residues, None, count) + 1e-3
    )


def pair_bins(measured: NDArray[np.uint8], name: str, i: Indices, j: Indices) -> NDArray[np.uint8]:
    return np.stack([measured[i, j], measured[j, i]], axis=1) if name in DIRECTED else measured[i, j]


def gap_nearness(hit: Hit) -> NDArray[np.float64]:
    """For each pair of residues: 1 beside a gap or an end, fading within a few residues."""
    return np.exp(-distance_transform_cdt(hit.inside) / 2)


def _support(hit: Hit, hits: list[Hit], pairs: NDArray, length: int) -> NDArray[np.float32]:
    """(3, N): the shares of the other templates that agree closely and loosely; the log of their number."""

    def distances(each: Hit) -> Floats:
        cb = np.full((length, 3), np.nan, np.float32)
        cb[each.query] = each.template.cb[each.subject]
        return np.linalg.norm(cb[pairs[0]] - cb[pairs[1]], axis=1)

    own, totals = distances(hit), np.zeros((3, pairs.shape[1]), np.float32)
    for other in hits:
        if other is not hit and np.isin(other.query, hit.query).any():
            squared = (distances(other) - own) ** 2
            totals += np.nan_to_num([1 / (1 + 2 * squared), 1 / (1 + squared / 6), 1 + 0 * squared])
    return np.array([*(totals[:2] / (totals[2] + 0.5)), np.log1p(totals[2])])


def _against_prior(chances: Floats, bins: NDArray[np.uint8]) -> list[NDArray]:
    """The prior's chance of about this distance, its entropy, and how far its mean lies from the claim."""
    around = np.clip(bins[:, None] + np.arange(-1, 2), 0, len(CENTRES) - 1)
    chance = np.take_along_axis(chances, around, axis=1).sum(axis=1)
    off = np.abs(np.einsum("nb,b->n", chances, CENTRES) - CENTRES[bins])
    return [np.log(chance + 0.003) / 2, entr(chances).sum(axis=1) - 2, np.log(off + 0.5)]


def _claims(probe: Probe, prior: PairGeometry, table: NDArray, hit: Hit, hits: list[Hit]) -> Claims:
    ends = np.array(np.triu_indices(len(hit), 1))
    rows, pairs = table[*hit.query[ends]], hit.query[ends]
    measured = measure_pairs(residues_of(hit.template.structure, hit.subject))
    bins = {name: pair_bins(getattr(measured, name), name, *ends) for name in BIN_COUNTS}
    judged, support = _against_prior(prior.cb[rows], bins["cb"]), _support(hit, hits, pairs, len(probe))
    types, shapes, _ = (table[hit.subject, hit.query] for table in probe.terms(hit.template))
    telling = (bins["cb"] <= LAST_CLOSE_BIN) & (pairs[1] - pairs[0] > 2)
    residues = np.array(
        [
            *(_by_residue(values, ends, telling, len(hit)) for values in (*judged[:2], *support[:2])),
            *(
                gaussian_filter1d(values, 2)
                for values in (types, shapes, 2.0 * hit.identical(probe.sequence))
            ),
            gap_nearness(hit),
            hit.template.secondary[hit.subject] == SECONDARY_STATES.index("C"),
        ],
        np.float32,
    )
    pieces = np.append(0, np.cumsum(~hit.unbroken))[ends]
    whole = 2 * hit.fidelity - 1, 3 * hit.identity(probe.sequence), np.log(len(hit) / 100)
    columns = [
        *np.minimum(residues[:, ends[0]], residues[:, ends[1]]),
        *np.maximum(residues[:, ends[0]], residues[:, ends[1]]),
        *judged,
        *support,
        np.log(np.minimum(pairs[1] - pairs[0], 24) / 8),
        np.log(CENTRES[bins["cb"]] / 12),
        pieces[0] == pieces[1],
        *np.tile(np.array(whole, np.float32)[:, None], len(rows)),
        rows < (len(probe.geometry.pairs) if probe.geometry else 0),
    ]
    return Claims(hit, rows, ends, bins, np.stack(columns, axis=1, dtype=np.float32))


def make_claims(probe: Probe, prior: PairGeometry, hits: list[Hit]) -> Iterator[Claims]:
    """One at a time. The prior must hold every pair that a hit covers."""
    table = prior.rows()
    return (_claims(probe, prior, table, hit, hits) for hit in hits)
