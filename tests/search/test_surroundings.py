from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from funnelfold.protein.residues import CB
from funnelfold.protein.superposition import Superposition
from funnelfold.search.relax import RAMP, Setting, relax, relax_in_stages
from funnelfold.search.surroundings import APOLAR, Surroundings


@pytest.fixture(scope="module")
def whole(protein):
    return relax(protein, np.random.default_rng(0)).structure


def atoms(structure):
    return structure.coordinates[np.isfinite(structure.coordinates[..., 0])]


def relaxed(structure, **setting):
    return relax_in_stages(structure, np.random.default_rng(0), RAMP, setting=Setting(**setting)).structure


def test_a_side_chain_gives_way_to_an_obstacle_unless_it_is_bound(whole):
    lysine, free = whole.sequence.index("K", 10), np.zeros(len(whole), bool)
    place = whole.coordinates[lysine, None, CB + 3] + np.float32(0.3)
    around = Surroundings(place, np.array([APOLAR]), free)
    assert cdist(atoms(relaxed(whole, surroundings=around)), place).min() > 2.9
    bound = np.arange(len(whole)) == lysine
    held = relaxed(whole, surroundings=replace(around, bound=bound), loyalty=100 * bound)
    assert cdist(held.coordinates[lysine, : CB + 5], place).min() < 2


def test_a_chain_avoids_its_own_copies(whole):
    steps = ([x, 0, 0] for x in np.arange(60, 0, -0.25))
    step = np.array(next(x for x in steps if cdist(atoms(whole), atoms(whole) + x).min() < 1.5))
    copies = [Superposition(np.eye(3), sign * step, 0.0) for sign in (1, -1)]
    crystal = Surroundings(np.empty((0, 3)), np.empty(0), np.zeros(len(whole), bool), copies)
    after = atoms(relaxed(whole, surroundings=crystal))
    assert cdist(after, after + step).min() > 2.5


def test_tethers_draw_atoms_to_other_places(whole):
    places = whole.coordinates + np.float32([2, 0, 0])
    moved = relaxed(whole, places=places, holds=np.full(places.shape[:2], 5.0) * (np.arange(14) < CB))
    assert np.linalg.norm(moved.ca - whole.ca - [2, 0, 0], axis=1).mean() < 0.2
