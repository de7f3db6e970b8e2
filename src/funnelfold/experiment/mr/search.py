"""The search with no reference: copies and components one after another, while the data support them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from funnelfold.errors import InputError
from funnelfold.experiment.mr.body import Body
from funnelfold.experiment.mr.contents import Contents
from funnelfold.experiment.mr.crystal import Crystal
from funnelfold.experiment.mr.packing import gathered
from funnelfold.experiment.mr.placing import Extension, Solution
from funnelfold.experiment.mr.rigid_body import refine
from funnelfold.experiment.mr.symmetry import look_alikes
from funnelfold.experiment.mr.verdict import CONVINCING, copy_gains
from funnelfold.parallel import Dispatcher

BEAM = 3  # doubtful solutions that a further copy may confirm
NEARLY_ALL = 0.8  # of the scattering; once it is explained, a further copy gets only a shallow search
# Times the gain that luck gives: one that is worth building on, and one that ends the search for a copy.
PROMISING, CLEAR = 1.1, 5.0


def _is_convincing(solution: Solution, factor: float = CONVINCING) -> bool:
    return solution.gain > factor * solution.chance


def _ranked(solutions: list[Solution]) -> list[Solution]:
    """Best first, without those that refinement has brought to the same maximum."""
    ranked: list[Solution] = []
    for solution in sorted(solutions, key=lambda each: -each.merit):
        if not any(abs(solution.llg - other.llg) < 0.005 * abs(other.gain) for other in ranked):
            ranked.append(solution)
    return ranked


def _extended(beam: list[Solution], bodies: list[Body], deep: bool, dispatcher: Dispatcher) -> list[Solution]:
    """Solutions with one more copy of any of the bodies. The search deepens only while nothing is clear."""
    extensions = [Extension(start, body) for start in beam for body in bodies]
    found: list[Solution] = []
    for depth in (0, 1 / len(beam)):
        if depth and not deep and not any(map(_is_convincing, found)):
            break
        for extension in extensions:
            found += extension.search(depth, dispatcher)
            if found and _is_convincing(_ranked(found)[0], CLEAR):
                return _ranked(found)
    chance = max((each.chance for each in found), default=0)
    return [replace(each, chance=chance) for each in _ranked(found)]


def _in_best_group(found: list[Solution], dispatcher: Dispatcher) -> list[Solution]:
    """A first copy in a group with the wrong screw axes is partly right, and scores far above chance."""
    best = found[0]
    crystals = [replace(best.crystal, group=group) for group in look_alikes(best.crystal.group)]
    if not crystals:
        return found
    first = best.placements[0]
    rotations = np.array(
        [each.placements[0].rotation for each in found[:BEAM] if each.placements[0].body is first.body]
    )
    others = _ranked(Extension(Solution(best.crystal), first.body, crystals).place(rotations, 2, dispatcher))
    return others if others and others[0].merit > 1.1 * best.merit + best.chance / 2 else found


def _polished(solution: Solution) -> Solution:
    placements, llg = refine(solution.crystal, solution.placements)
    return replace(solution, placements=tuple(placements), llg=llg)


def _supported(solution: Solution) -> Solution:
    """Without the copies that chance could explain, down to one."""
    size = 1 + solution.crystal.paired
    while len(solution.placements) > size:
        gains = copy_gains(solution)
        if min(gains) > CONVINCING * solution.chance:
            break
        weakest = int(np.argmin(gains)) * size
        kept = solution.placements[:weakest] + solution.placements[weakest + size :]
        solution = _polished(replace(solution, placements=kept))
    return solution


def _build(crystal: Crystal, bodies: Sequence[Body], contents: Contents, dispatcher: Dispatcher) -> Solution:
    beam, doubtful, chance, size = [Solution(crystal)], 0, 0.0, 1 + crystal.paired
    task, steps = "Placing copies", contents.most // size * len(bodies)
    for step in range(steps):
        dispatcher.progress.update(task, step, steps)
        placed = Counter(each.body for each in beam[0].placements)
        beam = [start for start in beam if Counter(each.body for each in start.placements) == placed]
        wanted = [body for body in bodies if placed[body] + size <= contents.most]
        full = not doubtful and sum(each.share for each in beam[0].placements) > NEARLY_ALL
        expected = any(placed[body] < (contents.least if full else contents.likely) for body in wanted)
        found = _extended(
            beam, sorted(wanted, key=lambda body: (placed[body], -body.mass)), expected, dispatcher
        )
        if not found:
            break
        found = found if step else _in_best_group(found, dispatcher)
        doubtful = 0 if _is_convincing(found[0]) else doubtful + 1
        chance = max(chance, found[0].chance)
        beam = [_polished(found[0]) if step and not doubtful else found[0]]
        beam += [each for each in found[1:BEAM] if doubtful and _is_convincing(each, PROMISING)]
        if doubtful > expected or not _is_convincing(found[0], PROMISING):
            break
    dispatcher.progress.update(task, steps, steps)
    return _supported(_polished(replace(beam[0], chance=chance))) if beam[0].placements else beam[0]


def _leaves_room(pairs: Solution, expected: int) -> bool:
    """Whether single copies might do better than pairs did."""
    explained = sum(each.share for each in pairs.placements)
    return pairs.llg <= CLEAR * pairs.chance or (len(pairs.placements) < expected and explained < NEARLY_ALL)


def search(crystal: Crystal, bodies: Sequence[Body], contents: Contents, dispatcher: Dispatcher) -> Solution:
    """The best solution that was found, however poor."""
    attempts = []
    if crystal.source.translation and contents.most > 1:
        attempts.append(_build(replace(crystal, paired=True), bodies, contents, dispatcher))
    if not attempts or _leaves_room(attempts[0], contents.likely * len(bodies)):
        attempts.append(_build(crystal, bodies, contents, dispatcher))
    if not (attempts := [each for each in attempts if each.placements]):
        raise InputError(
            "it overlaps its symmetry mates wherever it is put; cut off loose parts, or see --chain."
        )
    best = max(attempts, key=lambda each: each.merit - CONVINCING * each.chance)
    return replace(best, placements=tuple(gathered(best.crystal, best.placements)))
