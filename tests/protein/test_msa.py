import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funnelfold.protein.msa import GAP, Msa
from funnelfold.protein.residues import AMINO_ACIDS, residue_types


def msa_of(*rows):
    return Msa(rows[0], np.stack([residue_types(row) for row in rows]))


def family(random, centre, count, change):
    shape = count, len(centre)
    return np.where(random.random(shape) < change, random.integers(0, 21, shape), centre).astype(np.uint8)


def test_weights_depth_and_coverage_worked_by_hand():
    msa = msa_of("ACDEF", "ACDEY", "ACDWY", "--KLM")  # neighbours differ in exactly a fifth
    assert msa.weights == pytest.approx([1 / 2, 1 / 3, 1 / 2, 1])
    assert msa.depth == pytest.approx(7 / 3)
    assert msa.coverage == pytest.approx([4 / 7, 4 / 7, 1, 1, 1])


@settings(max_examples=15)
@given(st.integers(1, 600), st.integers(1, 330), st.integers(0, 99))
def test_weights_match_a_plain_count(count, length, seed):
    random = np.random.default_rng(seed)
    rows = family(random, random.integers(0, 20, length), count, 0.11)
    neighbours = [(5 * (rows == row).sum(axis=1) >= 4 * length).sum() for row in rows]
    assert 1 / Msa("A" * length, rows).weights == pytest.approx(neighbours)


def test_a_lone_residue_has_its_usual_substitutes_in_the_profile():
    profile = msa_of("IDX").profile()
    assert profile.sum(axis=1) == pytest.approx(1, abs=1e-4)
    likeliest = ["".join(AMINO_ACIDS[k] for k in np.argsort(-column)) for column in profile]
    assert likeliest[0][:3] in ("IVL", "ILV") and likeliest[1][:2] == "DE"
    assert likeliest[2][:2] == "LA"  # nothing is known of X, so it has the background


def test_a_deep_profile_has_the_frequencies_seen():
    rows = np.random.default_rng(0).integers(0, 20, (1000, 30), dtype=np.uint8)
    rows[:, 0] = [0] * 600 + [1] * 200 + [GAP] * 200
    assert Msa("A" * 30, rows).profile()[0, :2] == pytest.approx([0.75, 0.25], abs=0.01)


def test_thinning_keeps_the_query_and_the_diverse_whole_rows():
    random = np.random.default_rng(0)
    crowd = family(random, random.integers(0, 20, 60), 6000, 0.04)
    diverse, fragments = random.integers(0, 20, (2, 200, 60), dtype=np.uint8)
    fragments[:, 14:] = GAP
    msa = Msa("A" * 60, np.concatenate([crowd, fragments, diverse, diverse]), "name")
    thin = msa.thinned(300)
    assert (len(thin.rows), thin.left_out, thin.name) == (300, 6300, "name")
    assert (thin.rows[0] == crowd[0]).all()
    assert (thin.rows[-200:] == diverse).all()
    assert msa.thinned() is msa
