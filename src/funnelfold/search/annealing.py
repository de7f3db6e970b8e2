"""Monte Carlo fragment insertion and torsion minimisation under the coarse energy."""

from dataclasses import dataclass

import numpy as np

from funnelfold.energy.coarse.model import Model
from funnelfold.energy.coarse.pose import Pose, differentiate, new_pose, score, score_move
from funnelfold.kernels import kernel
from funnelfold.protein.residues import CA
from funnelfold.protein.structure import Floats
from funnelfold.protein.vectors import Array
from funnelfold.search import lbfgs

PATIENCE = 150  # rejections in a row before the temperature rises
HEATING = 1.0  # kT added each time; an accepted move cools the chain again
LARGEST_STEP = 0.3  # radians
TOLERANCE = 0.005


@dataclass(frozen=True, eq=False)
class Decoy:
    """A coarse conformation, and its energy in the stage that made it."""

    torsions: Floats  # (L, 3)
    ca: Floats  # (L, 3)
    energy: float


def _decoy(pose: Pose, energy: float) -> Decoy:
    return Decoy(pose.torsions, np.ascontiguousarray(pose.sites[:, :, CA].T), energy)


@kernel
def _insert_fragments(
    model: Model, current: Pose, trial: Pose, fragments: Array, draws: Array, temperatures: Array
) -> Array:
    """One trial for each row of uniform `draws`: the position, the fragment and the Metropolis test."""
    energy, rejections = score(model, current), 0
    for k in range(len(draws)):
        position, choice = int(draws[k, 0] * fragments.shape[0]), int(draws[k, 1] * fragments.shape[1])
        proposed = score_move(model, current, trial, position, fragments[position, choice])
        temperature = temperatures[k] + HEATING * (rejections // PATIENCE)
        if proposed - energy < -temperature * np.log(draws[k, 2]):
            current, trial, energy, rejections = trial, current, proposed, 0
        else:
            rejections += 1
    return current.torsions


def anneal(
    model: Model, torsions: Floats, fragments: Floats, temperatures: Array, rng: np.random.Generator
) -> Floats:
    """The torsions after one trial insertion of (positions, choices, k, 3) fragments at each temperature."""
    draws = rng.random((len(temperatures), 3))
    return _insert_fragments(model, new_pose(torsions), new_pose(torsions), fragments, draws, temperatures)


@kernel
def _minimise(
    model: Model, pose: Pose, state: lbfgs.State, work: tuple[Array, ...], held: Array, evaluations: int
) -> None:
    x, gradient, by_site = work
    by_torsion = gradient.reshape(-1, 2)
    lbfgs.reset(state)
    for _ in range(evaluations):
        for i in range(len(by_torsion)):
            pose.torsions[i, 0], pose.torsions[i, 1] = x[2 * i], x[2 * i + 1]
        energy = score(model, pose)
        differentiate(model, pose, by_site, by_torsion)
        for i in held:
            by_torsion[i, 0] = by_torsion[i, 1] = 0
        if not lbfgs.advance(state, x, energy, gradient, LARGEST_STEP, TOLERANCE):
            break
    lbfgs.finish(state, x)


def minimise(model: Model, torsions: Floats, evaluations: int, free: Array | None = None) -> Decoy:
    """Go downhill in phi and psi, with at most this many evaluations of the gradient.

    An (L,) mask leaves only some residues `free` to turn.
    """
    pose = new_pose(torsions)
    if evaluations:
        x = pose.torsions[:, :2].flatten()
        held = np.empty(0, np.intp) if free is None else np.flatnonzero(~free)
        work = x, np.empty_like(x), np.empty_like(pose.sites)
        _minimise(model, pose, lbfgs.allocate(len(x)), work, held, evaluations)
        pose.torsions[:, :2] = x.reshape(-1, 2)
    return _decoy(pose, score(model, pose))
