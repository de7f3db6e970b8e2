"""Which hits are used: the best that do not overlap, each with a few others in support."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from funnelfold.templates.template import Hit

Role = Literal["lead", "support", "rejected"]

SHORTEST_LEAD = 40  # aligned residues, or half of a shorter query
MOST_OVERLAP = 0.3  # of a lead with the better ones
SUPPORTS = 5  # of one lead, at most
SUPPORTING_MERIT = 0.65  # of the lead's
# The blending network never saw a template much over 60% identical, so closer ones get a share by rule.
CLOSE_IDENTITIES, CLOSE_SHARES = (0.55, 0.9), (0.0, 0.95)


@dataclass(frozen=True, eq=False)
class Choice:
    hit: Hit
    role: Role
    reason: str


def with_insistence(hit: Hit, sequence: str, least: float = 0.0) -> Hit:
    long_enough = len(hit) >= min(SHORTEST_LEAD, len(sequence) / 2)
    share = long_enough * float(np.interp(hit.identity(sequence), CLOSE_IDENTITIES, CLOSE_SHARES))
    return replace(hit, insistence=max(share, least))


def _overlap(hit: Hit, other: Hit) -> float:
    return float(np.isin(hit.query, other.query).mean())


def _judge(hit: Hit, used: list[Choice], length: int, least_fidelity: float) -> tuple[Role, str]:
    leads = [each.hit for each in used if each.role == "lead"]
    if hit.fidelity < least_fidelity and not hit.insistence:
        return "rejected", f"its estimated TM-score is under {least_fidelity}"
    if sum(_overlap(hit, lead) for lead in leads) <= MOST_OVERLAP:
        if len(hit) < min(SHORTEST_LEAD, length / 2):
            return "rejected", "the alignment is too short"
        return "lead", "the best for its residues"
    lead = max(leads, key=lambda lead: _overlap(hit, lead))
    if lead.template.is_users:
        return "rejected", f"your template {lead.template.name} covers these residues"
    if hit.merit < SUPPORTING_MERIT * lead.merit:
        return "rejected", f"{lead.template.name} is much better for these residues"
    rivals = [each for each in used if each.role == "support" and _overlap(hit, each.hit) > 0.5]
    if len(rivals) >= SUPPORTS:
        return "rejected", f"{len(rivals) + 1} better templates cover these residues"
    return "support", f"it overlaps {lead.template.name}, which is better"


def choose(hits: list[Hit], own: list[Hit], length: int, least_fidelity: float) -> list[Choice]:
    """The user's `own` hits, then the others from the best down; one for each template and stretch."""
    choices = [Choice(hit, "lead", "you gave it") for hit in own]
    for hit in sorted(hits, key=lambda hit: -hit.merit * (1 + hit.insistence)):
        alike = (each.hit for each in choices if each.hit.template.name == hit.template.name)
        if not any(_overlap(hit, other) > 0.5 for other in alike):
            used = [each for each in choices if each.role != "rejected"]
            choices.append(Choice(hit, *_judge(hit, used, length, least_fidelity)))
    return choices


def hits_in(choices: list[Choice], *roles: Role) -> list[Hit]:
    return [each.hit for each in choices if each.role in roles]


def coverage(choices: list[Choice], length: int) -> list[NDArray[np.bool_]]:
    """An (L,) mask for each lead; where two meet, the residue is the better one's."""
    free, masks = np.ones(length, bool), []
    for lead in hits_in(choices, "lead"):
        if (mask := lead.covered(length) & free).sum() > MOST_OVERLAP * len(lead):
            masks.append(mask)
            free &= ~mask
    return masks
