"""Scores that search for the best rigid fit of CA atoms: GDT and TM-score.

Both take two (L, 3) arrays, row for row, with NaN in the model where it lacks a residue of the reference.
Every search gives a lower bound on the true maximum.
"""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from funnelfold.kernels import kernel, routine
from funnelfold.protein.structure import Floats
from funnelfold.protein.superposition import (
    BATCH,
    BATCH_SIZE,
    LANES,
    Moments,
    Motion,
    Superposition,
    add_pair,
    centred_rows,
    column,
    fit,
    fit_queued,
    move,
    no_moments,
    queue_fit,
    queued_motion,
    single_precision,
    store_motion,
    superpose,
)
from funnelfold.protein.vectors import Array, dot, subtract

GDT_CUTOFFS = (0.5, 1.0, 2.0, 4.0, 8.0)  # Å; GDT-HA averages the first four, GDT-TS the last four
GDT_WINDOWS = (4, 8, 16, 32)  # residues in the seeds, besides the whole chain
GDT_REFITS = (1.0, 2.0, 4.0, 8.0, 10.0)  # Å within which pairs are fitted again
GDT_ROUNDS = 10
FRAME_CUTOFF = GDT_CUTOFFS.index(4.0)  # LGA reports the model under its best fit at 4 Å

TM_SEED_ROUNDS, TM_FINAL_ROUNDS = 4, 50
TM_SHORTEST_WINDOW = 4
TM_FINEST_DIVISION = {True: 16, False: 8}  # of the chain into windows, by thoroughness
TM_TOLERANCE = 1e-5

NOWHERE = 1e6  # Å; where the padding of the reference's rows lies, so that it is never near the model's
MEMORY = 2**14  # slots for sets of residues that were fitted before

_SQUARED_CUTOFFS = tuple(np.float32(cutoff**2) for cutoff in GDT_CUTOFFS)
_SQUARED_REFITS = tuple(np.float32(cutoff**2) for cutoff in GDT_REFITS)


@dataclass(frozen=True, eq=False)
class Gdt:
    shares: NDArray[np.float64]  # of the reference's residues, for each of GDT_CUTOFFS
    model: Floats
    reference: Floats
    best_motion: NDArray[np.float64]  # at 4 Å, between the centred pairs

    @cached_property
    def frame(self) -> Superposition:
        """The least-squares fit on the largest set of residues that comes within 4 Å."""
        paired = ~np.isnan(self.model[:, 0] + self.reference[:, 0])
        model, reference = self.model[paired], self.reference[paired]
        moved = (model - model.mean(axis=0)) @ self.best_motion[:3].T + self.best_motion[3]
        distances = np.linalg.norm(moved - reference + reference.mean(axis=0), axis=1)
        core = distances <= max(GDT_CUTOFFS[FRAME_CUTOFF], distances.min())
        return superpose(model[core], reference[core])

    @property
    def ts(self) -> float:
        return 100 * float(self.shares[1:].mean())

    @property
    def ha(self) -> float:
        return 100 * float(self.shares[:-1].mean())


@routine
def _window_moments(model: Array, reference: Array, window: Array) -> Moments:
    moments = no_moments(0.0)
    for i in range(np.uint64(window[0]), np.uint64(window[1])):
        moments = add_pair(moments, column(model, i), column(reference, i), 1.0)
    return moments


@routine
def _weighted_moments(model: Array, reference: Array, weights: Array) -> Moments:
    moments = no_moments(np.float32(0))
    for i in range(len(weights)):
        moments = add_pair(moments, column(model, i), column(reference, i), weights[i])
    return moments


@routine
def _deviations(model: Array, reference: Array, motion: Motion, squares: Array) -> None:
    single = single_precision(motion)
    for i in range(len(squares)):
        offset = subtract(move(single, column(model, i)), column(reference, i))
        squares[i] = dot(offset, offset)


@routine
def _record(squares: Array, motion: Motion, counts: Array, frame: Array) -> None:
    """Any fit may set the record at any cutoff. The frame's last row keeps its scatter, which breaks ties."""
    a = b = c = d = e = scatter = np.float32(0)
    for i in range(len(squares)):
        a += np.float32(squares[i] <= _SQUARED_CUTOFFS[0])
        b += np.float32(squares[i] <= _SQUARED_CUTOFFS[1])
        c += np.float32(squares[i] <= _SQUARED_CUTOFFS[2])
        d += np.float32(squares[i] <= _SQUARED_CUTOFFS[3])
        e += np.float32(squares[i] <= _SQUARED_CUTOFFS[4])
        scatter += min(squares[i], _SQUARED_CUTOFFS[FRAME_CUTOFF])
    if d > counts[FRAME_CUTOFF] or (d == counts[FRAME_CUTOFF] and scatter < frame[4, 0]):
        store_motion(frame, motion)
        frame[4, 0] = scatter
    for level, count in enumerate((a, b, c, d, e)):
        counts[level] = max(counts[level], count)


@routine
def _select(squares: Array, limit: Any, keys: Array, weights: Array) -> tuple[Any, Any]:
    """Weigh the pairs within the limit by one. Returns their count, and a fingerprint of the set."""
    count, fingerprint = np.float32(0), np.uint32(0)
    for i in range(len(squares)):
        inside = squares[i] <= limit
        weights[i] = np.float32(inside)
        count += np.float32(inside)
        fingerprint = np.uint32(fingerprint ^ (keys[i] if inside else np.uint32(0)))
    return count, fingerprint


@kernel
def _search_gdt(
    model: Array, reference: Array, seeds: Array, keys: Array, counts: Array, frame: Array
) -> None:
    """From each seed, refit on the pairs within each distance until their set is one that was met before."""
    squares, weights = np.empty(model.shape[1], np.float32), np.empty(model.shape[1], np.float32)
    room = len(seeds) * len(GDT_REFITS)
    queues, levels = np.zeros((2, room // BATCH + 1, BATCH_SIZE), np.float32), np.empty((2, room), np.intp)
    seen = np.zeros(MEMORY, np.uint32)
    for seed in range(len(seeds)):
        queue_fit(queues[0], seed, _window_moments(model, reference, seeds[seed]))
    waiting = len(seeds)
    for done in range(GDT_ROUNDS + 1):
        now, later, current, waiting = done % 2, 1 - done % 2, waiting, 0
        fit_queued(queues[now], current)
        for k in range(current):
            motion, before = queued_motion(queues[now], k), waiting
            _deviations(model, reference, motion, squares)
            # A seed starts a path for each distance, and a path keeps to its own.
            first, last = (levels[now, k], levels[now, k] + 1) if done else (0, len(GDT_REFITS))
            for level in range(first, last if done < GDT_ROUNDS else first):
                count, fingerprint = _select(squares, _SQUARED_REFITS[level], keys, weights)
                slot = (fingerprint + level) % MEMORY
                if count >= 3 and seen[slot] != fingerprint:
                    queue_fit(queues[later], waiting, _weighted_moments(model, reference, weights))
                    seen[slot], levels[later, waiting], waiting = fingerprint, level, waiting + 1
            if not done or waiting == before:  # a seed, or the end of a path
                _record(squares, motion, counts, frame)


@routine
def _climb(
    model: Array, reference: Array, motion: Motion, scale: float, rounds: int, work: Array
) -> tuple[Motion, float]:
    """Raise the sum of 1 / (1 + (d / scale)²), by fits weighted with the squares of its terms."""
    squares, weights = work[0], work[1]
    factor, total = np.float32(scale**-2), np.float32(0)
    for done in range(rounds + 1):
        _deviations(model, reference, motion, squares)
        before, total = total, np.float32(0)
        for i in range(len(squares)):
            term = np.float32(1) / (np.float32(1) + squares[i] * factor)
            total += term
            weights[i] = term * term
        if done == rounds or total - before < TM_TOLERANCE * total:
            break
        motion = fit(_weighted_moments(model, reference, weights))
    return motion, np.float64(total)


@kernel
def _search_tm(model: Array, reference: Array, seeds: Array, d0: float, rounds: tuple[int, int]) -> float:
    work = np.empty((2, model.shape[1]), np.float32)
    best, best_motion = -1.0, fit(_window_moments(model, reference, seeds[0]))
    for seed in range(len(seeds)):
        motion = fit(_window_moments(model, reference, seeds[seed]))
        motion, total = _climb(model, reference, motion, d0, rounds[0], work)
        if total > best:
            best, best_motion = total, motion
    return _climb(model, reference, best_motion, d0, rounds[1], work)[1]


def _rows(model: Floats, reference: Floats) -> tuple[Floats, Floats, int, int]:
    """The paired atoms as padded rows, their number, and the number of atoms in the reference."""
    in_reference = ~np.isnan(reference[:, 0])
    paired = in_reference & ~np.isnan(model[:, 0])
    if not (count := int(np.count_nonzero(paired))):
        raise ValueError("The model and the reference have no CA atom in common.")
    moving, fixed = centred_rows(model[paired]), centred_rows(reference[paired])
    fixed[:, count:] = NOWHERE
    return moving, fixed, count, int(np.count_nonzero(in_reference))


@lru_cache(maxsize=64)
def _gdt_seeds(count: int) -> tuple[Array, Array]:
    """Every window's start and stop, and a random key for each residue from which sets are fingerprinted."""
    windows = [(start, start + size) for size in (count, *GDT_WINDOWS) for start in range(count - size + 1)]
    return np.array(windows), np.random.default_rng(0).integers(1, 2**32, count + LANES, np.uint32)


@lru_cache(maxsize=64)
def _tm_seeds(count: int, thorough: bool) -> Array:
    """Windows of the whole chain, its half, its quarter and so on: half overlapping, or else side by side."""
    windows, size = [(0, count)], count // 2
    while size >= max(count // TM_FINEST_DIVISION[thorough], TM_SHORTEST_WINDOW):
        starts = np.linspace(0, count - size, math.ceil((2 if thorough else 1) * count / size)).astype(int)
        windows += [(start, start + size) for start in starts]
        size //= 2
    return np.array(windows)


def gdt(model: Floats, reference: Floats) -> Gdt:
    """The Global Distance Test (Zemla 2003)."""
    moving, fixed, count, length = _rows(model, reference)
    counts, motion = np.full(len(GDT_CUTOFFS), -1, np.float32), np.empty((5, 3))
    _search_gdt(moving, fixed, *_gdt_seeds(count), counts, motion)
    return Gdt(counts.astype(float) / length, model, reference, motion)


def tm_scale(length: int) -> float:
    """The error, in Å, at which a residue gets half its TM-score."""
    return 1.24 * (length - 15) ** (1 / 3) - 1.8 if length > 21 else 0.5


def tm_score(model: Floats, reference: Floats, thorough: bool = True) -> float:
    """The TM-score (Zhang and Skolnick 2004), from 0 to 1. Not `thorough`, it tries a dozen or so seeds."""
    moving, fixed, count, length = _rows(model, reference)
    d0 = tm_scale(length)
    return (
        _search_tm(moving, fixed, _tm_seeds(count, thorough), d0, (TM_SEED_ROUNDS, TM_FINAL_ROUNDS)) / length
    )
