from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from funnelfold.protein.geometry import OMEGA, backbone_torsions, build_backbone
from funnelfold.protein.residues import CA, C, N, O
from funnelfold.protein.validation import geometry_faults
from funnelfold.protein.weighted_fits import carried, laid_on
from funnelfold.search.backbone import fit_backbone


def distances(first, second):
    return np.linalg.norm(first - second, axis=-1)


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_weighted_fits_are_scipys(seed):
    rng = np.random.default_rng(seed)
    mobile, target, weights = rng.normal(0, 5, (2, 6, 3)), rng.normal(0, 5, (6, 3)), rng.random(6) + 0.1
    for points, moved in zip(mobile, carried(mobile, mobile, target, weights), strict=True):
        source, goal = (np.average(x, axis=0, weights=weights) for x in (points, target))
        turn = Rotation.align_vectors(target - goal, points - source, weights)[0]
        assert moved == pytest.approx(turn.apply(points - source) + goal, abs=1e-3)


def test_a_robust_fit_ignores_a_swung_end_and_absent_residues(protein):
    trace = protein.ca.astype(float)
    trace[:15] += 12
    trace[30] = np.nan
    laid = laid_on(Rotation.from_rotvec([1, 2, 0.5]).apply(trace) + 7, protein.ca)
    assert np.nanmax(distances(laid, protein.ca)[15:]) < 0.02 and np.isnan(laid[30]).all()


def test_a_backbone_is_recovered_from_its_ca_atoms(protein):
    atoms = np.full_like(protein.coordinates, np.nan)
    atoms[:, CA] = protein.ca
    built = fit_backbone(replace(protein, coordinates=atoms), protein.ca)
    errors = distances(built.coordinates, protein.coordinates)
    assert errors[:, CA].max() < 0.3 and np.median(errors[:, [N, C, O]]) < 0.25
    assert (errors[:, O] > 1.5).mean() < 0.1  # flipped peptides
    assert not geometry_faults(built)


@settings(max_examples=10)
@given(st.integers(0, 10_000), st.floats(0.8, 1.0))
def test_a_shrunk_and_noisy_trace_gets_sound_bonds(protein, seed, shrinkage):
    trace = shrinkage * protein.ca + np.random.default_rng(seed).normal(0, 0.2, protein.ca.shape)
    built = fit_backbone(protein, trace)
    assert not geometry_faults(built)
    assert np.median(distances(built.ca, trace)) < 0.7


def test_a_torn_loop_is_closed_but_a_gap_stays(protein):
    atoms = protein.coordinates.copy()
    atoms[30:] += 1.2 * (atoms[30, N] - atoms[29, C])
    torn = replace(protein, coordinates=atoms)
    assert not fit_backbone(torn, torn.ca).bonded_to_next[29]
    closed = fit_backbone(torn, torn.ca, bonded=protein.bonded_to_next)
    assert not geometry_faults(closed)
    assert np.delete(distances(closed.ca, torn.ca), range(25, 35)).max() < 0.3


def test_a_cis_proline_is_kept():
    torsions = np.radians([[-120, 140, 180]] * 8)
    torsions[3, OMEGA], torsions[4, :2] = 0, np.radians([-75, 160])
    chain = build_backbone("AAAAPAAA", torsions)
    omega = backbone_torsions(fit_backbone(chain, chain.ca))[:-1, OMEGA]
    assert (abs(omega) < 0.5).tolist() == [k == 3 for k in range(7)]
