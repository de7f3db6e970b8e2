from dataclasses import replace

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funnelfold.energy.all_atom.molecule import build_molecule
from funnelfold.parallel import Dispatcher
from funnelfold.protein import topology
from funnelfold.protein.geometry import OMEGA, backbone_torsions, build_backbone
from funnelfold.protein.residues import ALPHABET, CA, CB, HAS_ATOM, N, O
from funnelfold.protein.restraints import KNOT_DISTANCES, Restraints
from funnelfold.protein.structure import ResidueLabels, Structure
from funnelfold.protein.superposition import superpose
from funnelfold.protein.validation import geometry_faults
from funnelfold.scores.molprobity import Validation
from funnelfold.search.completion import complete
from funnelfold.search.kinematics import anchor, build_tree, move, pull_back
from funnelfold.search.relax import refine_briefly, relax


def seeded(seed=0):
    return np.random.default_rng(seed)


@numba.njit  # not cached on disk, where it would outlive an edit to the routines
def moved(tree, start, variables, by_atom):
    xyz, by_variable = start.copy(), variables.copy()
    anchor(tree, xyz)
    move(tree, variables, xyz)
    pull_back(tree, xyz, by_atom, by_variable)
    return xyz, by_variable


@pytest.fixture(scope="module")
def broken_chain():
    coordinates = build_backbone(ALPHABET, np.radians([[-70, 140, 180]] * len(ALPHABET))).coordinates
    coordinates[8:] += 5
    completed = complete(Structure.numbered(ALPHABET, coordinates))
    molecule, xyz = build_molecule(completed.structure, completed.disulfides)
    return molecule, build_tree(molecule), xyz.astype(float)


def test_joints_change_no_bond_length_or_angle(broken_chain):
    molecule, tree, start = broken_chain
    xyz, _ = moved(tree, start, seeded().normal(0, 3, len(tree.joints)), start)
    assert np.abs(xyz - start).max() > 2
    residues, a, b = np.nonzero(topology.BOND_SEPARATION <= 2)
    pairs = np.stack([molecule.slots[residues, a], molecule.slots[residues, b]])
    linked = np.flatnonzero(molecule.residues["bonded"])
    across = [[molecule.slots[linked, slot], molecule.slots[linked + 1, N]] for slot in (CA, O)]
    first, second = np.hstack([pairs[:, pairs.min(axis=0) >= 0], *across])
    before, after = (np.linalg.norm(points[first] - points[second], axis=1) for points in (start, xyz))
    np.testing.assert_allclose(after, before, atol=1e-6)


def test_the_gradient_by_the_variables_matches_finite_differences(broken_chain):
    _, tree, start = broken_chain
    by_atom, variables = seeded().normal(size=start.shape), seeded(1).normal(size=len(tree.joints))
    expected = [
        np.vdot(
            by_atom,
            moved(tree, start, variables + step, start)[0] - moved(tree, start, variables - step, start)[0],
        )
        / 2e-5
        for step in 1e-5 * np.eye(len(variables))
    ]
    np.testing.assert_allclose(moved(tree, start, variables, by_atom)[1], expected, atol=1e-5)


def test_no_variable_moves_the_atoms_by_more_than_its_own_size(broken_chain):
    _, tree, start = broken_chain
    sizes = [
        np.linalg.norm(moved(tree, start, step, start)[0] - start) for step in 1e-4 * np.eye(len(tree.joints))
    ]
    assert 0.9e-4 < max(sizes) < 1.001e-4


def test_a_real_fold_stays_in_place_and_becomes_physical(protein):
    labels = ResidueLabels.consecutive(len(protein), first=-5)
    model = relax(replace(protein, labels=labels), seeded()).structure
    assert model.labels is labels and geometry_faults(model) == []
    assert np.sqrt(np.square(model.ca - protein.ca).sum(axis=1).mean()) < 1.2
    assert Validation(model).clashscore < 5 and Validation(model).rama_favored > 95


def test_more_work_reaches_lower_energies(protein):
    once, thrice = (relax(protein, seeded(), repeats=repeats).energy for repeats in (1, 3))
    assert thrice <= once < refine_briefly(protein, seeded()).energy


def test_the_brief_energy_prefers_the_real_fold_to_a_scrambled_one(protein):
    torsions = backbone_torsions(protein)
    real = refine_briefly(protein, seeded()).energy
    for seed in range(3):
        scrambled = build_backbone(
            protein.sequence, torsions + seeded(seed).normal(0, 0.3, torsions.shape) * [1, 1, 0]
        )
        assert refine_briefly(scrambled, seeded()).energy > real + 20


def test_restraints_pull_and_are_reported():
    start = build_backbone("AGSGGSGA", np.radians([[-100, 140, 180]] * 8))
    spring = Restraints(np.int32([[0, 7]]), np.int32([[CB, CB]]), np.float32([5 * abs(KNOT_DISTANCES - 10)]))
    refined = relax(start, seeded(), spring)
    distance = np.linalg.norm(refined.structure.cb[0] - refined.structure.cb[7])
    assert distance == pytest.approx(10, abs=0.5)
    assert refined.restraint_energy == pytest.approx(5 * abs(distance - 10), abs=1e-3)


def test_breaks_and_absent_atoms_are_respected(protein):
    kept = np.r_[0:20, 24 : len(protein)]
    coordinates = relax(protein, seeded()).structure.coordinates[kept]
    coordinates[3, CB:] = coordinates[10, O] = coordinates[-1, CA:] = np.nan
    start = Structure.numbered("".join(protein.sequence[k] for k in kept), coordinates)
    ends = Restraints(np.int32([[0, len(kept) - 1]]), np.int32([[N, N]]), np.float32([KNOT_DISTANCES]))
    model = relax(start, seeded(), ends).structure
    assert (np.isfinite(model.coordinates[:-1]).all(axis=2) == HAS_ATOM[start.types[:-1]]).all()
    assert (model.bonded_to_next == start.bonded_to_next).all() and not start.bonded_to_next[19]
    assert superpose(model.ca, start.ca).rmsd < 1


def test_a_long_string_of_domains_relaxes_as_well_as_one(protein):
    sequence = protein.sequence + "A" * 30
    torsions = np.concatenate([backbone_torsions(protein), np.radians([[-63, -42, 180]] * 30)])
    one, many = (build_backbone(sequence * copies, np.tile(torsions, (copies, 1))) for copies in (1, 10))
    alone, together = (refine_briefly(start, seeded()).energy / len(start) for start in (one, many))
    assert together < alone + 0.5


def test_threads_do_not_change_the_result(protein):
    def job(seed):
        return refine_briefly(protein, seeded(seed)).energy

    assert Dispatcher(2).map(job, range(4)) == Dispatcher(1).map(job, range(4))


@settings(max_examples=40)
@given(st.text(ALPHABET, min_size=1, max_size=30), st.integers(0, 1000))
def test_any_tangle_comes_back_whole_with_its_peptide_bonds_unflipped(sequence, seed):
    torsions = seeded(seed).uniform(-np.pi, np.pi, (len(sequence), 3))
    torsions[:, OMEGA] = [0 if letter == "P" and seed % 2 else np.pi for letter in sequence[1:] + " "]
    refined = refine_briefly(build_backbone(sequence, torsions), seeded(seed))
    model = refined.structure
    assert np.isfinite(refined.energy) and geometry_faults(model) == []
    assert (np.isfinite(model.coordinates).all(axis=2) == HAS_ATOM[model.types]).all()
    assert (np.cos(backbone_torsions(model) - torsions)[:-1, OMEGA] > 0.5).all()


def test_a_threonine_of_the_wrong_hand_is_rebuilt(protein):
    whole, residue = complete(protein).structure, protein.sequence.index("T")
    atoms = whole.coordinates.copy()
    atoms[residue, [5, 6]] = atoms[residue, [6, 5]]
    mirrored = replace(whole, coordinates=atoms)
    assert any("wrong hand" in fault for fault in geometry_faults(mirrored))
    assert not any("wrong hand" in fault for fault in geometry_faults(complete(mirrored).structure))
