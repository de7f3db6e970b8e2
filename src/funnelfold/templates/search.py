"""From the query's evidence to its templates: thread, rate with the forest, choose."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from funnelfold.errors import InputError
from funnelfold.evidence.windows import windows
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.protein.domains import runs
from funnelfold.templates.aligner import ROUNDS, Aligner
from funnelfold.templates.choice import Choice, choose, hits_in, with_insistence
from funnelfold.templates.features import describe
from funnelfold.templates.forest import packaged_forest
from funnelfold.templates.given import Given, same_protein
from funnelfold.templates.hmm import search_hmm
from funnelfold.templates.probe import Probe
from funnelfold.templates.template import Hit, Template
from funnelfold.templates.threaders import FEWEST_PAIRS, Threaded, candidates, thread_library, too_close

# A template that replaces the other evidence must be surer than one that is weighed against it.
LEAST_FIDELITY = {"blend": 0.4, "either-or": 0.55}
WINDOW = 480  # residues of the query that are threaded at once
SHORTEST_STRETCH = 50  # uncovered residues that get a search of their own
SHORTEST_QUERY = 25
LEAST_EXTENSION = 30  # residues
USERS_SHARE = 0.5  # the least that a user's template has in the restraints
RELATED_BITS = 14  # from the HMM, which one chain in ten thousand reaches by chance
SAME_FOLD = 0.55  # fidelity


def rate(probe: Probe, found: list[tuple[Threaded, Hit]]) -> list[Hit]:
    return (
        packaged_forest().rate([hit for _, hit in found], describe(probe, found), len(probe)) if found else []
    )


def _thread_all(probe: Probe, templates: list[Template], given: Given) -> list[Threaded]:
    """Every threader on these templates, HHsearch among them."""
    threaded = [Threaded(Aligner(probe, template)).thread(ROUNDS) for template in templates]
    for match in search_hmm(probe, [template.structure.types for template in templates]):
        threaded[match.chain].add(match)
    for each in threaded:
        each.hits |= {
            x.threader: x for x in reversed(given.alignments) if x.template is each.aligner.template
        }
    return threaded


def _users_hit(probe: Probe, chains: tuple[Template, ...], given: Given) -> Hit:
    """The best alignment of a file's best chain; the user's own, if there is one."""
    threaded = _thread_all(probe, list(chains), given)
    found = [(each, each.hits["hhsearch"]) for each in threaded if "hhsearch" in each.hits] or [
        (each, hit) for each in threaded if (hit := same_protein(probe.sequence, each.aligner.template))
    ]
    if not found:
        related = [each for each in threaded if each.score("hmm") >= RELATED_BITS]
        rated = rate(probe, candidates(related or threaded))
        if not related:
            rated = [
                x for x in rated if x.fidelity >= SAME_FOLD and 2 * len(x) >= min(len(probe), len(x.template))
            ]
    else:
        rated = rate(probe, found)
    if not rated:
        raise InputError(
            f"The template {chains[0].name.rpartition(':')[0]} cannot be aligned: none of its chains is "
            "related in sequence, or fits the predicted contacts. If you have an alignment from HHsearch, "
            "give the .hhr file as another --template."
        )
    return with_insistence(max(rated, key=lambda hit: hit.merit), probe.sequence, USERS_SHARE)


@dataclass(frozen=True, eq=False)
class TemplateSearch:
    library: Library | None  # None to use only what the user gives
    identity_cap: float
    least_fidelity: float
    dispatcher: Dispatcher

    def _search(self, probe: Probe, span: slice) -> Iterator[Hit]:
        if self.library is not None and span.stop - span.start >= SHORTEST_QUERY:
            for window in windows(span.stop - span.start, WINDOW):
                first = span.start + window.start
                part = probe.part(slice(first, span.start + window.stop))
                threaded = thread_library(part, self.library, self.identity_cap, self.dispatcher)
                yield from (hit.shifted(first) for hit in rate(part, candidates(threaded)))

    def _extended(self, probe: Probe, hit: Hit) -> Hit:
        """A hit that its window cut short, as it aligns to the whole query."""
        if len(hit.template) < len(hit) + LEAST_EXTENSION:
            return hit
        whole = Aligner(probe, hit.template).by_contacts(hit)
        if len(whole) < len(hit) + LEAST_EXTENSION or np.isin(hit.query, whole.query).mean() < 0.8:
            return hit
        longer = replace(
            hit, query=whole.query, subject=whole.subject, merit=hit.merit * len(whole) / len(hit)
        )
        return hit if too_close(longer, probe.sequence, self.identity_cap) else longer

    def _hhsearch(self, probe: Probe, given: Given) -> list[Hit]:
        """Its hits in the library, each as it aligned them and as our threaders do."""
        allowed = (x for x in given.alignments if not too_close(x, probe.sequence, self.identity_cap))
        templates = [x.template for x in allowed if not x.template.is_users and len(x) >= FEWEST_PAIRS]
        return rate(probe, candidates(_thread_all(probe, templates, given))) if templates else []

    def find(self, probe: Probe, given: Given) -> list[Choice]:
        """The library is searched for the whole query, and again for each long stretch left uncovered."""
        own, length = [_users_hit(probe, chains, given) for chains in given.files], len(probe)
        hits = self._hhsearch(probe, given)

        def chosen() -> list[Choice]:
            return choose(
                [with_insistence(x, probe.sequence) for x in hits], own, length, self.least_fidelity
            )

        if not own:
            hits += self._search(probe, slice(0, length))
            if length > WINDOW:
                hits += [self._extended(probe, hit) for hit in hits_in(chosen(), "lead", "support")]
        free = np.ones(length, bool)
        for lead in hits_in(chosen(), "lead"):
            free[lead.query] = False
        for stretch in runs(free):
            if SHORTEST_STRETCH < stretch.stop - stretch.start < length:
                hits += self._search(probe, stretch)
        return chosen()
