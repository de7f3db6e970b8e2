from dataclasses import replace
from functools import partial

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import RegularGridInterpolator
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

from funnelfold.energy.coarse import pose as poses
from funnelfold.energy.coarse.model import Weights, coarse_model, tables
from funnelfold.energy.coarse.pose import new_pose, score
from funnelfold.energy.coarse.sites import CENTROID
from funnelfold.evidence.guides import make_guides
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.geometry import backbone_torsions, build_backbone, dihedrals
from funnelfold.protein.local_structure import BURIAL_BINS
from funnelfold.protein.residues import CA, CB, N, O
from funnelfold.protein.restraints import HARMONICS, KNOT_SPACING, Orientations, lorentz_contacts
from funnelfold.search.annealing import minimise

ALL = Weights(*[1.0] * len(Weights._fields))
HELIX = np.radians([-62, -42, 180])


@numba.njit
def move(model, old, new, first, segment):
    return poses.score_move(model, old, new, first, segment)


@numba.njit
def gradient_of(model, pose):
    by_torsion = np.zeros((len(pose.torsions), 2), np.float32)
    poses.differentiate(model, pose, np.zeros_like(pose.sites), by_torsion)
    return by_torsion


def distance_from_a_kink(model, torsions):
    """Burial is linear between knots, and a finite difference across one is not its slope."""
    score(model, pose := new_pose(torsions))
    knots = pose.neighbours[pose.neighbours % 1 > 0] / KNOT_SPACING
    return abs(knots - knots.round()).min()


@pytest.fixture(scope="module")
def case(protein, true_geometry):
    """A loosened fold with helices and strands, in which every term is active."""
    rng = np.random.default_rng(0)
    contacts = np.argwhere(np.triu(cdist(protein.ca, protein.ca) < 9, 6))
    restraints = lorentz_contacts(protein.sequence, contacts)
    native = np.nan_to_num(backbone_torsions(protein), nan=np.pi)
    torsions = minimise(coarse_model(protein.sequence, ALL, restraints), native, 300).torsions
    loosened = (torsions + rng.normal(0, 0.03, torsions.shape).astype(np.float32) for _ in range(200))
    torsions = max(loosened, key=partial(distance_from_a_kink, coarse_model(protein.sequence, ALL)))

    burial = rng.dirichlet(np.ones(BURIAL_BINS), len(protein))
    local = replace(local_from_sequence(protein.sequence), burial=burial)
    orientations = make_guides(true_geometry(protein)).orientations

    def model(weights):
        whole = coarse_model(protein.sequence, weights, restraints, local, orientations)
        return whole._replace(compact_radius=np.float32(8))

    return model, torsions


@pytest.mark.parametrize("term", Weights._fields)
def test_gradient_matches_finite_differences(case, term):
    model, torsions = case[0](Weights(**{term: 1})), case[1]
    pose = new_pose(torsions)
    score(model, pose)
    analytic, numeric, step = gradient_of(model, pose), np.zeros((len(torsions), 2)), 2e-4
    for index in np.ndindex(numeric.shape):
        change = np.zeros_like(torsions)
        change[index] = step
        up, down = (score(model, new_pose(torsions + sign * change)) for sign in (1, -1))
        numeric[index] = (up - down) / (2 * step)
    assert np.linalg.norm(numeric) > 0.5
    assert np.linalg.norm(analytic - numeric) < 0.05 * np.linalg.norm(numeric)


def test_the_energy_does_not_depend_on_where_its_arrays_lie(protein):
    sequence, rng = protein.sequence[:40], np.random.default_rng(0)
    model, memory = coarse_model(sequence, ALL), np.zeros(1000, np.float32)
    for torsions in rng.uniform(-np.pi, np.pi, (20, 40, 3)):
        poses = (
            new_pose(torsions)._replace(ramachandran=memory[500:540], neighbours=memory[first : first + 40])
            for first in (0, 460, 540)
        )
        assert len({score(model, pose) for pose in poses}) == 1


def test_parts_sum_to_the_total(case):
    model, torsions = case
    parts = [score(model(Weights(**{term: 1})), new_pose(torsions)) for term in Weights._fields]
    assert sum(parts) == pytest.approx(score(model(ALL), new_pose(torsions)), abs=0.01)


@settings(max_examples=20)
@given(seed=st.integers(0, 10_000), size=st.sampled_from([1, 3, 9]))
def test_a_chain_of_moves_scores_like_full_evaluations(case, seed, size):
    model, torsions, rng = case[0](ALL), case[1], np.random.default_rng(seed)
    old, new = new_pose(torsions), new_pose(torsions)
    score(model, old)
    for first in (0, len(torsions) - size, *rng.integers(0, len(torsions) - size, 6)):
        segment = old.torsions[first : first + size] + rng.normal(0, 0.1, (size, 3)).astype(np.float32)
        energy = move(model, old, new, first, segment)
        assert energy == pytest.approx(score(model, new_pose(new.torsions)), rel=1e-3, abs=0.05)
        old, new = new, old


def test_rigid_motion_changes_nothing(case):
    model, pose = case[0](ALL), new_pose(case[1])
    energy = score(model, pose)
    pose.sites[:] = np.einsum("ab,bls->als", Rotation.random(rng=1).as_matrix(), pose.sites) + 7
    assert move(model, pose, new_pose(case[1]), 0, case[1]) == pytest.approx(energy, abs=0.02)


def test_sites_lie_on_the_ideal_backbone(case, protein):
    pose = new_pose(case[1])
    score(case[0](ALL), pose)
    ours, ideal = pose.sites.transpose(1, 2, 0), build_backbone(protein.sequence, case[1]).coordinates
    for slot in (CA, O, CB):
        errors = cdist(ours[:, slot], ours[:, CA]) - cdist(ideal[:, slot], ideal[:, CA])
        assert np.nanmax(np.abs(errors)) < 0.06


def test_pair_clash_and_ramachandran_match_plain_numpy(case):
    model, pose = case[0](ALL), new_pose(case[1])
    score(model, pose)
    sites, types = pose.sites.transpose(1, 2, 0), model.types
    pair = clash = 0
    for i, j in zip(*np.triu_indices(len(types), 3), strict=True):
        distances = cdist(sites[i], sites[j])
        curve = tables()["pair"][types[i], types[j]]
        pair += np.interp(distances[CENTROID, CENTROID], 0.5 * np.arange(len(curve)), curve)
        if distances[CA, CA] < 7.5:
            clash += (np.maximum(model.closest[types[i], types[j]] - distances[:6] ** 2, 0) ** 2).sum() / 40
    centres = np.radians(np.arange(-175, 186, 10))
    angles = (pose.torsions[:, :2] - centres[0]) % (2 * np.pi) + centres[0]
    ramachandran = sum(
        RegularGridInterpolator((centres, centres), table)(point)[0]
        for table, point in zip(model.ramachandran, angles, strict=True)
    )
    for term, expected in {"pair": pair, "clash": clash, "ramachandran": ramachandran}.items():
        assert score(case[0](Weights(**{term: 1})), pose) == pytest.approx(expected, rel=1e-3)


def test_orientations_match_plain_trigonometry(case, protein):
    rng, pose, orders = np.random.default_rng(0), new_pose(case[1]), np.arange(1, HARMONICS + 1)
    score(case[0](ALL), pose)
    n, ca, cb = (pose.sites[:, :, slot].T for slot in (N, CA, CB))
    for i, j in np.sort([rng.choice(len(protein), 2, replace=False) for _ in range(20)]):
        series = rng.normal(size=(4, 2 * HARMONICS)).astype(np.float32).view(np.complex64)
        series /= orders.astype(np.float32) ** 2
        line = (cb[j] - cb[i]) / np.linalg.norm(cb[j] - cb[i])
        tilts = np.arccos([(ca[i] - cb[i]) @ line, (cb[j] - ca[j]) @ line] / np.linalg.norm(ca[i] - cb[i]))
        angles = [dihedrals(ca[i], cb[i], cb[j], ca[j])]
        angles += [dihedrals(n[a], ca[a], cb[a], cb[b]) for a, b in ((i, j), (j, i))]
        levers = np.array([np.sin(tilts).prod(), *np.sin(tilts)])
        turns = np.exp(1j * np.array(angles)) * levers / np.sqrt(levers**2 + 0.02)
        expected = (series[:3] * turns[:, None] ** orders).real.sum()
        expected += series[3].real @ np.cos(orders * tilts[0]) + series[3].imag @ np.cos(orders * tilts[1])
        one = Orientations(np.array([[i, j]], np.int32), series[None])
        model = coarse_model(protein.sequence, Weights(orientations=1), orientations=one)
        assert score(model, pose) == pytest.approx(expected, abs=0.05)


def test_an_ideal_helix_has_one_hydrogen_bond_for_each_residue_past_the_fourth():
    pose = new_pose(np.tile(HELIX, (20, 1)))
    assert score(coarse_model("A" * 20, Weights(local_hydrogen_bond=1)), pose) == pytest.approx(-16, abs=1)
    assert score(coarse_model("A" * 20, Weights(hydrogen_bond=1)), pose) == 0
    assert score(coarse_model("P" * 20, Weights(local_hydrogen_bond=1)), pose) == 0


def test_a_contact_earns_the_lorentz_reward():
    sequence, torsions = "A" * 20, np.tile(HELIX, (20, 1))
    cb = build_backbone(sequence, torsions).cb
    for partner in (4, 6, 7, 15):
        restraints = lorentz_contacts(sequence, np.array([[0, partner]]))
        outside = max(np.linalg.norm(cb[0] - cb[partner]) - 8, 0)
        energy = score(coarse_model(sequence, Weights(restraints=1), restraints), new_pose(torsions))
        assert energy == pytest.approx(-1.5 / (1 + outside**2), abs=0.04)


def test_a_chain_wound_onto_itself_is_infinite_and_overruns_nothing():
    ring = np.tile(np.radians([0, 0, 0]), (400, 1))
    assert score(coarse_model("A" * 400, ALL), new_pose(ring)) == np.inf
