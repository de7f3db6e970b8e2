"""A multiple sequence alignment: N homologues in the L columns of one query."""

import math
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.kernels import inlined, kernel
from funnelfold.protein.residues import AMINO_ACIDS, UNKNOWN
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array

Rows = NDArray[np.uint8]

GAP = UNKNOWN
STATES = GAP + 1
SAME_FAMILY = 0.8  # identity from which rows share one weight; two gaps count as identical, as in GREMLIN
PSEUDOCOUNT = 5.0  # effective sequences that BLOSUM62 adds to each column of a profile

LONGEST_QUERY = 2500  # residues
MOST_ROWS = 20_000
MOST_CELLS = 10_000_000  # rows times columns
SAMPLED_ROWS = 4096  # that stand for an alignment too large to compare all against all

_GROUP, _TILE = 8, 512  # columns compared in one pass; rows that stay in cache


@dataclass(frozen=True, eq=False)
class Msa:
    sequence: str
    rows: Rows  # (N, L) indices into `residues.ALPHABET`, the query first; GAP for gaps and unknown letters
    name: str = ""  # of the query, safe as a file name
    left_out: int = 0  # rows of the source that `thinned` dropped
    notes: tuple[str, ...] = ()  # what reading chose or changed

    @cached_property
    def weights(self) -> Floats:
        """(N,): one over the number of rows at least 80% identical to each, itself included."""
        return (1 / _neighbours(self.rows, self.rows)).astype(np.float32)

    @property
    def depth(self) -> float:
        """The effective number of sequences."""
        return float(self.weights.sum(dtype=np.float64))

    @cached_property
    def counts(self) -> NDArray[np.float64]:
        """(L, 21): the weight of the rows that have each state."""
        weights = self.weights.astype(np.float64)
        return np.array([np.bincount(column, weights, STATES) for column in self.rows.T])

    @property
    def coverage(self) -> Floats:
        """(L,): the weighted share of rows without a gap."""
        return (self.counts[:, :GAP].sum(axis=1) / self.counts.sum(axis=1)).astype(np.float32)

    def profile(self) -> Floats:
        """(L, 20) frequencies, mixed with the substitutions that BLOSUM62 expects of the residues seen."""
        substitutions, background = blosum62()
        counts = self.counts[:, :GAP]
        seen = counts.sum(axis=1, keepdims=True)
        expected = np.where(seen > 0, counts @ substitutions / np.maximum(seen, 1e-30), background)
        return ((counts + PSEUDOCOUNT * expected) / (seen + PSEUDOCOUNT)).astype(np.float32)

    def thinned(self, count: int | None = None) -> Msa:
        """At most `count` rows, by default as many as later stages take in bounded time and memory.

        Copies go first. Of the rest, a row stays with a chance that rises with its coverage and falls with
        the number of its close relatives. The query stays, and so does the order.
        """
        count = count or min(MOST_ROWS, MOST_CELLS // len(self.sequence))
        if len(self.rows) <= count:
            return self
        whole_rows = np.ascontiguousarray(self.rows).view(f"V{len(self.sequence)}")[:, 0]
        kept = np.sort(np.unique(whole_rows, return_index=True)[1])
        if len(kept) > count:
            rows, random = self.rows[kept], np.random.default_rng(0)
            sampled = random.random(len(rows)) < SAMPLED_ROWS / len(rows)
            relatives = 1 + (_neighbours(rows, rows[sampled]) - sampled) / sampled.mean()
            merit = (rows != GAP).mean(axis=1) ** 2 / relatives / (1 - random.random(len(rows)))
            merit[0] = math.inf
            kept = kept[np.sort(np.argsort(-merit, kind="stable")[:count])]
        return replace(self, rows=self.rows[kept], left_out=self.left_out + len(self.rows) - len(kept))


@cache
def blosum62() -> tuple[Array, Array]:
    """The chance of each residue in place of each other, and of each residue anywhere."""
    from pyhmmer import easel, plan7

    alphabet = easel.Alphabet.amino()
    background = plan7.Background(alphabet)
    every_residue = easel.TextSequence(name="all", sequence=AMINO_ACIDS).digitize(alphabet)
    model: Any = plan7.Builder(alphabet).build(every_residue, background)[0]
    return np.array(model.match_emissions)[1:], np.array(background.residue_frequencies)


def _neighbours(rows: Rows, others: Rows) -> NDArray[np.int32]:
    """For each row, how many of the others are at least 80% identical to it."""
    length = rows.shape[1]
    columns = -length % _GROUP
    # Padding never matches: it has one value in the rows and another in the others.
    padded = np.pad(others, ((0, -len(others) % _TILE), (0, columns)), constant_values=255)
    tiles = np.ascontiguousarray(padded.reshape(-1, _TILE, length + columns).transpose(0, 2, 1))
    rows = np.ascontiguousarray(np.pad(rows, ((0, 0), (0, columns)), constant_values=254))
    return _count_neighbours(rows, tiles, math.ceil(SAME_FAMILY * length - 1e-9))


@inlined
def _add_matches(matches: Array, states: Array, columns: Array) -> None:
    wanted = states[0], states[1], states[2], states[3], states[4], states[5], states[6], states[7]
    for m in range(_TILE):
        same = np.uint8(0)  # casts keep the sum in bytes, 32 to a register
        for k in range(_GROUP):
            same = np.uint8(same + np.uint8(columns[k, m] == wanted[k]))
        matches[m] += same


@kernel
def _count_neighbours(rows: Array, tiles: Array, fewest_matches: int) -> Array:
    counts, matches = np.zeros(len(rows), np.int32), np.empty(_TILE, np.uint16)
    for tile in tiles:
        for n in range(len(rows)):
            matches[:] = 0
            for start in range(0, rows.shape[1], _GROUP):
                _add_matches(matches, rows[n, start : start + _GROUP], tile[start : start + _GROUP])
            close = np.uint16(0)
            for m in range(_TILE):
                close = np.uint16(close + (matches[m] >= np.uint16(fewest_matches)))
            counts[n] += close
    return counts
