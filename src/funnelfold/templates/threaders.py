"""Searching a library with four threaders: an HMM, profile and shape, contacts, and their consensus."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.templates.aligner import Aligner
from funnelfold.templates.hmm import Match, search_hmm
from funnelfold.templates.probe import Probe
from funnelfold.templates.scan import scan_library
from funnelfold.templates.template import Hit, Template

THREADERS = "hmm", "profile", "contacts", "consensus"
SCANNED, MATCHED = 200, 30  # chains from the scan, and from the HMM search, that are aligned in full
PER_CLUSTER = 4
THOROUGH = 40  # chains that go on after the first rounds of contact threading
FIRST_ROUNDS = 2
KEPT = 10  # of each threader's hits
FEWEST_PAIRS = 15
IDENTITY_OVER = 40  # pairs at least, since a short alignment is often that identical by chance
VOTE = 1.0  # nats for each threader that pairs two residues


@dataclass(eq=False)
class Threaded:
    """One template, and what each threader made of it."""

    aligner: Aligner
    hits: dict[str, Hit] = field(default_factory=dict)

    def score(self, threader: str) -> float:
        return self.hits[threader].score if threader in self.hits else 0.0

    def add(self, match: Match) -> None:
        self.hits["hmm"] = Hit(self.aligner.template, match.query, match.subject, "hmm", match.bits)

    def thread(self, rounds: int) -> Threaded:
        if "profile" not in self.hits:
            self.hits["profile"] = self.aligner.by_profile()
        if self.aligner.probe.by_distance is not None:
            self.hits["contacts"] = self.aligner.by_contacts(
                self.hits.get("contacts") or self.hits["profile"], rounds
            )
        return self

    def vote(self, score: float) -> None:
        votes = self.aligner.scores / np.float32(2)
        for hit in self.hits.values():
            votes[hit.subject, hit.query] += VOTE
        self.hits["consensus"] = replace(self.aligner.align(votes, "consensus"), score=score)


def too_close(hit: Hit, sequence: str, identity_cap: float) -> bool:
    return bool(
        hit.identical(sequence).sum() > identity_cap * max(len(hit), min(IDENTITY_OVER, len(sequence)))
    )


def _diverse(chains: Iterable[int], library: Library, count: int) -> list[int]:
    kept: list[int] = []
    taken: Counter[int] = Counter()
    for chain in chains:
        taken[library.clusters[chain]] += 1
        if taken[library.clusters[chain]] <= PER_CLUSTER:
            kept.append(int(chain))
        if len(kept) == count:
            break
    return kept


def add_consensus(threaded: list[Threaded]) -> None:
    """A template's score is the mean, over the threaders, of its share of their best score."""
    scores = np.array([[each.score(name) for name in THREADERS[:-1]] for each in threaded]).clip(0)
    for each, shares in zip(threaded, scores / scores.max(axis=0).clip(10), strict=True):
        each.vote(float(shares.mean()))


def thread_library(
    probe: Probe, library: Library, identity_cap: float, dispatcher: Dispatcher
) -> list[Threaded]:
    """The most promising chains. Those that any threader finds more identical than the cap are left out."""
    subjects = (library.types[first:stop] for first, stop in pairwise(library.starts.tolist()))
    scan, matches = (
        scan_library(probe, library, dispatcher),
        {x.chain: x for x in search_hmm(probe, subjects)},
    )
    chains = _diverse(matches, library, MATCHED) + _diverse(
        np.argsort(-scan, kind="stable"), library, SCANNED
    )
    _ = probe.by_distance, probe.by_burial  # before the threads need them

    def begin(chain: int) -> Threaded:
        threaded = Threaded(Aligner(probe, Template.from_library(library, chain)))
        if chain in matches:
            threaded.add(matches[chain])
        return threaded.thread(FIRST_ROUNDS)

    def allowed(each: Threaded) -> bool:
        return not any(too_close(hit, probe.sequence, identity_cap) for hit in each.hits.values())

    begun = list(filter(allowed, dispatcher.map(begin, list(dict.fromkeys(chains)), "Threading")))
    leaders = [
        each
        for name, count in (("contacts", THOROUGH), ("profile", KEPT), ("hmm", KEPT))
        for each in sorted((x for x in begun if name in x.hits), key=lambda x: -x.score(name))[:count]
    ]
    threaded = dispatcher.map(lambda each: each.thread(FIRST_ROUNDS * 3), list(dict.fromkeys(leaders)))
    if threaded:
        add_consensus(threaded)
    return list(filter(allowed, threaded))


def candidates(threaded: list[Threaded], count: int = KEPT) -> list[tuple[Threaded, Hit]]:
    """Each threader's best hits, in its own order."""
    names = dict.fromkeys([*THREADERS, *(name for each in threaded for name in each.hits)])
    found = []
    for name in names:
        own = [(each, each.hits[name]) for each in threaded if len(each.hits.get(name, ())) >= FEWEST_PAIRS]
        found += sorted(own, key=lambda pair: -pair[1].score)[:count]
    return found
