import numpy as np
import pytest

from funnelfold.evidence.combination import blend, choose_hints, decoy_share, in_order_of
from funnelfold.evidence.known import known_hints, known_restraints
from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.residues import CA, CB
from funnelfold.protein.restraints import KNOT_DISTANCES


def bounds(*rows):
    """Rows of two residues, two atoms, lower, upper, confidence and kind."""
    table = np.array(rows, np.float32)
    residues, atoms = table[:, :2].astype(np.int32), table[:, 2:4].astype(np.int32)
    return Bounds(residues, atoms, *table[:, 4:7].T, table[:, 7].astype(np.uint8), np.arange(len(rows)))


def energies(restraints, *distances):
    return np.interp(distances, KNOT_DISTANCES, restraints.curves[0])


def test_a_well_is_flat_within_its_bounds_and_fades_outside():
    known = known_restraints(bounds((0, 20, CA, CA, 4, 6, 0.5, Kind.DISTANCE)), 30)
    assert energies(known.exact, 3, 4, 6, 7, 9) == pytest.approx([-0.25, -0.5, -0.5, -0.25, -0.05])
    assert np.allclose(known.coarse.curves, 3 * known.exact.curves)  # a list of one, not of nine


def test_a_lower_bound_alone_rewards_any_distance_beyond():
    known = known_restraints(bounds((0, 20, CA, CA, 16, np.inf, 1, Kind.DISTANCE)), 30)
    assert energies(known.exact, 14, 16, 47) == pytest.approx([-0.5, -1, -1])


def test_the_coarse_chain_allows_for_the_side_chains_that_it_lacks():
    known = known_restraints(bounds((0, 20, 8, 7, 0, 4, 1, Kind.DISTANCE)), 30)
    assert energies(known.coarse, 7) == pytest.approx(-3) and energies(known.exact, 7) == pytest.approx(-0.1)


def test_contacts_share_their_depth_by_the_networks_belief():
    listed = bounds(*((k, 20, CB, CB, 0, upper, 1, Kind.DISTANCE) for k, upper in enumerate((8, 8, 20))))
    beliefs = np.zeros((30, 30), np.float32)
    beliefs[:2, 20] = 0.15, 0.55
    known = known_restraints(listed, 30, beliefs).exact
    assert known.residues[:, 0].tolist() == [1, 2, 0]
    assert known.curves.min(axis=1) == pytest.approx([-1.5, -1, -0.5])


def test_only_bounds_that_mean_a_contact_become_hints():
    rows = (0, 20, CB, CB, 0, 8, 0.7, Kind.CONTACT), (1, 25, CA, CA, 0, 30, 1, Kind.CROSSLINK)
    hints = known_hints(bounds(*rows, (2, 22, 5, 5, 1.8, 2.3, 1, Kind.DISULFIDE)), 30)
    assert np.argwhere(hints).tolist() == [[0, 20], [2, 22], [20, 0], [22, 2]]
    assert hints[0, 20] == pytest.approx(0.7)


def test_hints_are_the_surest_claims_of_any_source():
    maps = list(np.random.default_rng(0).random((2, 40, 40), np.float32))
    hints, best = choose_hints(maps), np.triu(np.maximum(*maps), 6)
    assert np.array_equal(hints, hints.T)
    assert np.array_equal(np.triu(hints), best * (best >= np.sort(best, axis=None)[-60]))
    assert not choose_hints([maps[0] / 10]).any()


def test_probabilities_take_the_order_of_the_scores():
    scores, probabilities = np.zeros((2, 8, 8), np.float32)
    pairs = [0, 0, 1], [6, 7, 7]
    scores[pairs], probabilities[pairs] = (5, -1, 2), (0.1, 0.9, 0.4)
    assert in_order_of(scores, probabilities)[pairs] == pytest.approx([0.9, 0.1, 0.4])


@pytest.mark.parametrize(("chance", "share"), [(0.05, 0.5), (0.2, 0.25), (0.6, 0)])
def test_decoys_have_a_say_only_where_the_network_knows_little(chance, share):
    assert decoy_share(np.full((40, 40), chance, np.float32)) == pytest.approx(share, abs=1e-6)


def test_a_blend_is_a_mean_of_log_odds():
    assert blend(np.float32([0.5, 0.2]), np.float32([0.9, 0.8]), 0.5) == pytest.approx([0.75, 0.5])
