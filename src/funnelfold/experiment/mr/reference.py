"""Placing a model without a search, by superposing it on the known structure of the crystal."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from funnelfold.errors import InputError
from funnelfold.experiment.mr.body import Body
from funnelfold.experiment.mr.contents import expected_share
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.likelihood import Placement, log_likelihood_gain
from funnelfold.experiment.mr.placing import EXPECTED_RMS, Solution
from funnelfold.experiment.mr.rigid_body import refine
from funnelfold.experiment.mr.symmetry import look_alikes
from funnelfold.protein.alignment import align
from funnelfold.protein.structure import Structure
from funnelfold.scores.pairing import FEWEST_IDENTICAL, Pairing
from funnelfold.scores.rigid import gdt

LOWEST_IDENTITY = 0.4
CHANCE_EACH = 8.0  # the LLG that refining one wrong copy can gain
START_RMS = 0.3, 2.0  # Å, least and most


def pairings(chains: Sequence[Structure], reference: Sequence[Structure]) -> list[Pairing]:
    """For each chain of the reference that the model has, the model's best; on a tie, the one of its name."""
    found = []
    for target in reference:
        pairs = (Pairing(chain, target, align(chain, target)) for chain in chains)
        best = max(
            pairs, key=lambda each: (each.alignment.identical, each.model.labels.chain == target.labels.chain)
        )
        if (
            best.alignment.identical >= FEWEST_IDENTICAL
            and best.identity >= LOWEST_IDENTITY
            and best.coverage
        ):
            found.append(best)
    if not found:
        raise InputError("its sequence matches no chain of the reference; leave out --reference to search.")
    return found


def _refined(crystal: Crystal, placements: Sequence[Placement]) -> Solution:
    copies, llg = refine(crystal, placements)
    return Solution(crystal, tuple(copies), llg, CHANCE_EACH * len(copies))


def superposed(crystal: Crystal, matches: Sequence[tuple[Body, Pairing]]) -> Solution:
    """A copy of each body on its chain of the reference, refined from there."""
    copies: dict[Body, list[Placement]] = {}
    total = sum(body.mass for body, _ in matches)
    for body, pairing in matches:
        frame = gdt(pairing.ca, pairing.reference.ca).frame
        rms = np.nanmedian(np.linalg.norm(frame.apply(pairing.ca) - pairing.reference.ca, axis=1))
        share = expected_share(crystal, body, body.mass / total)
        pose = frame.rotation @ body.axes, frame.apply(body.centre)
        copies.setdefault(body, []).append(Placement(body, *pose, share, float(np.clip(rms, *START_RMS))))
    if crystal.source.translation and not any(len(each) % 2 for each in copies.values()):
        crystal = replace(crystal, paired=True)
    return _refined(crystal, [placement for each in copies.values() for placement in each])


def as_given(crystal: Crystal, body: Body) -> Solution:
    """A body where its coordinates put it, in whichever of the look-alike space groups suits it best."""
    given = [Placement(body, body.axes, body.centre, expected_share(crystal, body), EXPECTED_RMS)]
    crystals = [crystal, *(replace(crystal, group=group) for group in look_alikes(crystal.group))]
    return _refined(max(crystals, key=lambda each: log_likelihood_gain(each, given)), given)
