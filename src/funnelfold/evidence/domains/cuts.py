"""Whether and where a predicted contact map divides in two.

A cut takes the residues from `start` to `stop` out of a part of the chain. One that starts at the part's
first residue has one cut point; any other has two, and frees an inserted domain. A log-linear model gives the
odds of each cut against leaving the part whole.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d, minimum_filter
from scipy.special import logsumexp

from funnelfold.evidence.combination import DECOY_SHARES, decoy_share
from funnelfold.evidence.domains.disorder import best_stretches, expected_burial
from funnelfold.evidence.small_networks import load_weights
from funnelfold.protein.domains import runs
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.structure import Floats

Indices = NDArray[np.intp]

WEIGHTS = Path(__file__).with_name("cuts.npz")
SMALLEST_DOMAIN, SHORTEST_SEGMENT, USUAL_SEGMENT = 30, 15, 50  # residues
LEAST_SEPARATION = 5
GRID, DOUBLE_CUTS = 300, 6  # the places tried for each of two cut points, and the pairs of them that are kept
FEW = 1.0  # contacts, added to every count
LEAST_LOG_ODDS = -1.2  # of some cut against none; chosen by cross-validation
TELLING, LONG_BLANK = 0.3, 100  # the chance of a residue's likeliest contact; residues in a row below it


class Cuts(NamedTuple):
    start: Indices  # (C,) within the part
    stop: Indices
    features: NDArray[np.floating]  # (C, features)


class _Sums:
    """The contacts within and across any cut, from running sums of a symmetric map."""

    def __init__(self, contacts: Floats) -> None:
        self.table = np.pad(contacts.cumsum(1, dtype=float).cumsum(0), (1, 0))

    def __call__(self, start: Indices, stop: Indices) -> tuple[NDArray, NDArray, NDArray]:
        """Inside, outside and across."""
        table = self.table
        inside = table[stop, stop] - 2 * table[start, stop] + table[start, start]
        across = table[stop, -1] - table[start, -1] - inside
        return inside / 2 + FEW, (table[-1, -1] - inside) / 2 - across + FEW, across + FEW


def _double_cuts(sums: _Sums, size: int) -> tuple[Indices, Indices]:
    """The deepest local minima of the contacts across a cut, as a share of those on each side."""
    step = size // GRID + 1
    places = np.arange(0, size + 1, step)
    start, stop = places[:, None], places[None, :]
    inside, outside, across = sums(start, np.maximum(start, stop))
    costs = np.where(stop - start >= SMALLEST_DOMAIN, across / inside + across / outside, np.inf)
    lowest = costs == minimum_filter(costs, SMALLEST_DOMAIN // step + 1)
    i, j = np.nonzero(lowest & np.isfinite(costs) & (np.minimum(start, size - stop) >= SHORTEST_SEGMENT))
    best = np.argsort(costs[i, j], kind="stable")[:DOUBLE_CUTS]
    return places[i[best]], places[j[best]]


@dataclass(frozen=True, eq=False)
class ContactMap:
    """A part of the chain is given by its residues, which rise but need not be consecutive."""

    layers: Floats  # (3, L, L): all contacts, the sure ones, and those between strands
    profile: Floats  # (L, 4): helix, strand, contacts and burial around each residue

    @classmethod
    def of(cls, contacts: Floats, local: LocalStructure) -> ContactMap:
        far, strand = np.triu(contacts, LEAST_SEPARATION), local.secondary[:, 1]
        far = far + far.T
        profile = np.column_stack([local.secondary[:, :2], np.log1p(far.sum(axis=1)), expected_burial(local)])
        layers = np.stack([far, far**2, far * np.outer(strand, strand)])
        return cls(layers, gaussian_filter1d(profile, 2, axis=0))

    def is_blank(self, part: Indices) -> bool:
        """Whether the network knows next to nothing about a part."""
        return decoy_share(self.layers[0][part][:, part]) >= DECOY_SHARES[0]

    def known_and_blank(self, part: Indices) -> list[Indices]:
        """The rest of a part and its long blank stretches, which no cut can tell apart; or none."""
        stretches = runs(best_stretches(TELLING - self.layers[0][part][:, part].max(axis=1, initial=0)))
        blanks = [part[x] for x in stretches if x.stop - x.start > LONG_BLANK and self.is_blank(part[x])]
        rest = np.setdiff1d(part, np.concatenate([part[:0], *blanks]))
        return [rest, *blanks] if blanks and len(rest) >= SMALLEST_DOMAIN else []

    def cuts(self, part: Indices) -> Cuts:
        """The candidates in a part that is large enough for two domains."""
        size, sums = len(part), [_Sums(layer[part][:, part]) for layer in self.layers]
        singles, doubles = np.arange(SMALLEST_DOMAIN, size - SMALLEST_DOMAIN + 1), _double_cuts(sums[0], size)
        start, stop = np.append(0 * singles, doubles[0]), np.append(singles, doubles[1])
        sizes, is_double = np.stack([stop - start, size - stop + start]), start > 0
        columns = [is_double, *np.log(np.sort(sizes, axis=0)), is_double * np.log(sizes[0] / sizes[1])]
        columns.append(is_double * np.log(np.minimum(start, size - stop).clip(min=1) / USUAL_SEGMENT))
        for each in sums:
            inside, outside, across = each(start, stop)
            densities = np.sort(np.stack([inside, outside]) / sizes, axis=0)
            columns += [*np.log([across, across / inside + across / outside, *densities])]
        burial = np.append(0, self.profile[part, -1].cumsum())
        buried = burial[stop] - burial[start]
        columns += [*np.sort(np.stack([buried, burial[-1] - buried]) / sizes, axis=0)]
        around = self.profile[part[stop]] + self.profile[part[np.where(is_double, start, stop)]]
        return Cuts(start, stop, np.column_stack([*columns, around]))

    def halves(self, part: Indices) -> list[Indices]:
        """The two sides of the likeliest cut, or none if the part is one domain."""
        if len(part) < 2 * SMALLEST_DOMAIN:
            return []
        cuts, weights = self.cuts(part), load_weights(WEIGHTS)
        log_odds = cuts.features @ weights["linear"] + weights["bias"]
        if logsumexp(log_odds) < LEAST_LOG_ODDS:
            return []
        inside = slice(cuts.start[log_odds.argmax()], cuts.stop[log_odds.argmax()])
        return [part[inside], np.delete(part, inside)]

    def merged(self, parts: list[Indices]) -> list[Indices]:
        """Joins parts that touch and would not be cut apart, such as the two ends around several inserts."""
        done: list[Indices] = []
        for part in parts:
            for index, other in enumerate(done):
                union = np.union1d(part, other)
                if self.layers[1][np.ix_(part, other)].sum() > FEW and not self.halves(union):
                    done[index] = union
                    break
            else:
                done.append(part)
        return done
