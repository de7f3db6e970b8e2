"""Aligning one template: by dynamic programming on pairs of residues, and then on the contact map."""

import numpy as np

from funnelfold.kernels import kernel
from funnelfold.protein.local_structure import SECONDARY_STATES
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array, dot, load, subtract
from funnelfold.templates.probe import LEAST_SEPARATION, SHELLS, Probe
from funnelfold.templates.template import Hit, Template

ROUNDS = 6
MEMORY = 0.5  # of the last round's pair scores, which keeps an alignment from swinging between two states
AT_BREAK = 0.5  # nats to open a gap where the template lacks residues itself
MOST_NEIGHBOURS = 120  # for each residue, on average; proteins have half as many

_SQUARED_SHELLS = (SHELLS**2).astype(np.float32)
_START, _PAIRED, _GAPPED = range(3)  # what came before a pair
_OPENED_DOWN, _OPENED_ACROSS, _DOWN, _ACROSS = range(4)  # and before a cell of a gap


@kernel
def _align(scores: Array, openings: Array, extension: float) -> tuple[Array, float]:
    """The best local alignment of (T, L) scores: each row's column, or -1. A gap may skip in both."""
    rows, columns = scores.shape
    moves = np.zeros((rows + 1, columns + 1), np.uint8)
    paired, gapped = np.full((2, columns + 1), -1e9, np.float32), np.full((2, columns + 1), -1e9, np.float32)
    best, end, zero, step = np.float32(0), (0, 0), np.float32(0), np.float32(extension)
    for j in range(1, rows + 1):
        above, here = (j - 1) & 1, j & 1
        down, across = openings[j - 1], openings[j]
        for i in range(1, columns + 1):
            a, b = paired[above, i - 1], gapped[above, i - 1]
            before = max(a, b, zero)
            paired[here, i] = before + scores[j - 1, i - 1]
            opened, longer = (
                (paired[above, i] - down, paired[here, i - 1] - across),
                (gapped[above, i], gapped[here, i - 1]),
            )
            fresh, old = max(opened[0], opened[1]), max(longer[0], longer[1]) - step
            gapped[here, i] = max(fresh, old)
            gap = _OPENED_DOWN + (opened[1] > opened[0]) if fresh >= old else _DOWN + (longer[1] > longer[0])
            moves[j, i] = 4 * gap + (before > zero) * (_PAIRED + (b > a))
            if paired[here, i] > best:
                best, end = paired[here, i], (j, i)
    partners, (j, i), state = np.full(rows, -1), end, _PAIRED if best > 0 else _START
    while state != _START:
        if state == _PAIRED:
            partners[j - 1], state, j, i = i - 1, moves[j, i] & 3, j - 1, i - 1
        else:
            gap = moves[j, i] >> 2
            state, j, i = _PAIRED if gap < _DOWN else _GAPPED, j - 1 + (gap & 1), i - (gap & 1)
    return partners, float(best)


@kernel
def _pair_scores(table: Array, neighbours: Array, partners: Array) -> Array:
    """(T, L): what a template residue would gain at each position, were its neighbours to stay as aligned."""
    scores = np.zeros((len(partners), table.shape[2]), np.float32)
    for n in range(len(neighbours)):
        j, other, shell = neighbours[n, 0], neighbours[n, 1], neighbours[n, 2]
        k = partners[other]
        if k >= 0:
            first = 0 if j < other else k + 1
            stop = k if j < other else table.shape[2]
            out, odds = scores[j, first:stop], table[k, shell, first:stop]
            for i in range(len(out)):
                out[i] += odds[i]
    return scores


@kernel
def _neighbours(cb: Array) -> Array:
    """(N, 3): two residues, and the shell of their distance."""
    found, count = np.empty((MOST_NEIGHBOURS * len(cb), 3), np.int32), 0
    for j in range(len(cb)):
        for other in range(len(cb)):
            between = subtract(load(cb[j]), load(cb[other]))
            squared = dot(between, between)
            if squared < _SQUARED_SHELLS[-1] and abs(j - other) >= LEAST_SEPARATION and count < len(found):
                shell = 0
                for edge in _SQUARED_SHELLS:
                    shell += squared >= edge
                found[count, 0], found[count, 1], found[count, 2] = j, other, shell
                count += 1
    return found[:count].copy()


class Aligner:
    def __init__(self, probe: Probe, template: Template) -> None:
        self.probe, self.template, self.terms = probe, template, probe.terms(template)
        settings, states = probe.settings, template.secondary
        self.scores: Floats = np.sum(self.terms, axis=0) + settings.shift
        inside = (states[:-1] == states[1:]) & (states[1:] != SECONDARY_STATES.index("C"))
        bonded = template.structure.bonded_to_next[:-1]
        between = np.where(bonded, settings.opening + settings.in_element * inside, AT_BREAK)
        self.openings = np.pad(between, 1).astype(np.float32)  # before each residue, and after the last
        self.neighbours = _neighbours(template.cb)

    def align(self, scores: Floats, threader: str) -> Hit:
        partners, score = _align(scores, self.openings, self.probe.settings.extension)
        subject = np.flatnonzero(partners >= 0)
        return Hit(self.template, partners[subject], subject, threader, score)

    def pair_scores(self, hit: Hit) -> Floats:
        if self.probe.by_distance is None:
            return np.zeros_like(self.scores)
        partners = np.full(len(self.template), -1)
        partners[hit.subject] = hit.query
        return _pair_scores(self.probe.by_distance, self.neighbours, partners)

    def gap_cost(self, hit: Hit) -> float:
        skipped = np.diff(hit.query) + np.diff(hit.subject) - 2
        costs = self.openings[hit.subject[:-1] + 1] + self.probe.settings.extension * (skipped - 1)
        return float(costs[skipped > 0].sum())

    def by_profile(self) -> Hit:
        return self.align(self.scores, "profile")

    def by_contacts(self, start: Hit, rounds: int = ROUNDS) -> Hit:
        """The best of a few rounds; each realigns under the pair scores that the last one implies."""
        hit, mixed, found = start, None, []
        for _ in range(rounds + 1):
            pairs, places = self.pair_scores(hit), (hit.subject, hit.query)
            score = float((self.scores[places] + pairs[places] / 2).sum()) - self.gap_cost(hit)
            found.append(Hit(self.template, hit.query, hit.subject, "contacts", score))
            if len(found) > rounds or (len(found) > 1 and score == found[-2].score):
                break
            mixed = pairs if mixed is None else MEMORY * mixed + (1 - MEMORY) * pairs
            hit = self.align(self.scores + mixed, "contacts")
        return max(found, key=lambda each: each.score)
