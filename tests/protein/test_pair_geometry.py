from dataclasses import replace

import numpy as np
from biotite.structure import angle, dihedral

from funnelfold.evidence.guides import make_guides
from funnelfold.protein.geometry import build_backbone, ideal_cb
from funnelfold.protein.pair_geometry import BOND_EDGES, DISTANCE_EDGES, measure_pairs
from funnelfold.protein.residues import CA, N
from funnelfold.protein.restraints import KNOT_DISTANCES

HELIX = build_backbone("A" * 12, np.tile(np.radians([-62, -42, 180]), (12, 1)))


def test_a_helix_has_its_textbook_distances():
    bins = measure_pairs(HELIX)
    assert DISTANCE_EDGES[bins.ca[0, [1, 4]]].tolist() == [4.0, 6.5]  # upper edges, for 3.8 and 6.2 Å
    assert BOND_EDGES[bins.bond[6, 2]] <= 3.25 < 6 < BOND_EDGES[bins.bond[2, 6]]


def test_angles_match_biotite(protein):
    bins, cb = measure_pairs(protein), ideal_cb(protein)
    n, ca = protein.coordinates[:, N], protein.coordinates[:, CA]
    i, j = np.nonzero((bins.cb < 20) & ~np.eye(len(protein), dtype=bool))
    expected = {
        "twist": dihedral(ca[i], cb[i], cb[j], ca[j]) + np.pi,
        "bearing": dihedral(n[i], ca[i], cb[i], cb[j]) + np.pi,
        "tilt": angle(ca[i], cb[i], cb[j]),
    }
    for name, angles in expected.items():
        assert np.abs(15 * (getattr(bins, name)[i, j] + 0.5) - np.degrees(angles)).max() < 7.51


def test_a_well_lies_at_the_predicted_distance_and_fades_with_doubt(protein, true_geometry):
    sure = true_geometry(protein)
    vague = replace(sure, cb=0.1 * sure.cb + 0.9 * sure.cb.mean(axis=0))
    strong, weak = (make_guides(geometry).distances[: 5 * len(protein)] for geometry in (sure, vague))
    cb = ideal_cb(protein)
    true = np.linalg.norm(cb[strong.residues[:, 0]] - cb[strong.residues[:, 1]], axis=1)
    assert np.abs(KNOT_DISTANCES[strong.curves.argmin(axis=1)] - true)[true < 16].max() < 0.51
    assert np.ptp(weak.curves, axis=1).mean() < 0.5 * np.ptp(strong.curves, axis=1).mean()
