"""All that is known before any search: the evidence, the templates and the domains."""

from dataclasses import dataclass, replace

import numpy as np

from funnelfold.evidence.domains import Region, find_domains, find_regions
from funnelfold.evidence.profile import substitution_profile
from funnelfold.prediction.query import Query
from funnelfold.prediction.sources import Gathered, Sources
from funnelfold.protein.domains import Domains
from funnelfold.templates.blending import blend_templates
from funnelfold.templates.choice import Choice, coverage, hits_in
from funnelfold.templates.probe import Probe
from funnelfold.templates.search import LEAST_FIDELITY, TemplateSearch
from funnelfold.templates.template import Hit

SURE_ARRANGEMENT = 0.7  # fidelity of a template from which the domains that it spans are folded as one


@dataclass(frozen=True, eq=False)
class Survey:
    evidence: Gathered  # with the templates in it
    templates: list[Choice]
    domains: Domains
    regions: list[Region]

    @property
    def used(self) -> list[Hit]:
        return hits_in(self.templates, "lead", "support")

    @property
    def units(self) -> Domains:
        """The parts that are folded one at a time."""
        labels = self.domains.labels.copy()
        for lead in hits_in(self.templates, "lead"):
            if lead.fidelity >= SURE_ARRANGEMENT or lead.insistence >= 0.5:
                spanned = np.unique(labels[covered_domains(Domains(labels), [lead])])
                labels[np.isin(labels, spanned)] = spanned.min(initial=len(labels))
        return Domains(labels)


def covered_domains(domains: Domains, hits: list[Hit]) -> np.ndarray:
    """(L,) whether each residue's domain is more than half covered."""
    covered = np.isin(np.arange(len(domains.labels)), [k for hit in hits for k in hit.query])
    return (2 * np.bincount(domains.labels, covered) > np.bincount(domains.labels))[domains.labels]


def _with_templates(evidence: Gathered, probe: Probe, hits: list[Hit]) -> Gathered:
    """Templates move the probe's geometry and the contacts; where it has none, they decide alone."""
    geometry, local = blend_templates(probe, hits)
    contacts = evidence.contacts
    if contacts is not None:
        before = np.where(geometry.rows() >= 0, contacts, 0)
        if probe.geometry is not None:
            before = np.where(probe.geometry.rows() >= 0, probe.geometry.contacts(), before)
        contacts = (contacts - before + geometry.contacts()).clip(0, 1)
    return Gathered(local, contacts, geometry, (*evidence.used, "templates"))


class Surveyor(Sources):
    def probe(self, query: Query, evidence: Gathered) -> Probe:
        """The profile is the language model's or the alignment's, and their mean if there are both."""
        profiles = [] if evidence.local.profile is None else [evidence.local.profile]
        profiles += [query.msa.profile()] if query.msa else []
        profile = np.mean(profiles, axis=0) if profiles else substitution_profile(query.sequence)
        return Probe(query.sequence, profile, evidence.local, evidence.contacts, evidence.geometry)

    def survey(self, query: Query, evidence: Gathered | None = None) -> Survey:
        """`evidence` is that of `gather`, if it is at hand."""
        options, sequence, evidence = self.options, query.sequence, evidence or self.gather(query)
        probe, network = self.probe(query, evidence), evidence.geometry
        modelling = options.modelling if network else "either-or"
        library = self.library if options.templates else None
        search = TemplateSearch(
            library, options.identity_cap / 100, LEAST_FIDELITY[modelling], self.dispatcher
        )
        templates = search.find(probe, query.templates)
        hits, covered = hits_in(templates, "lead", "support"), coverage(templates, len(sequence))
        contacts, blended = evidence.contacts if network else None, modelling == "blend"
        domains = find_domains(sequence, evidence.local, contacts if blended else None, covered)
        if hits:
            if network and not blended:
                comparative = covered_domains(domains, hits)[network.pairs].min(axis=1)
                probe = replace(probe, geometry=network.select(~comparative))
            evidence = _with_templates(evidence, probe, hits)
        regions = find_regions(sequence, evidence.local, evidence.contacts if network else None)
        return Survey(evidence, templates, domains, regions)
