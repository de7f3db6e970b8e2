import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funnelfold.protein.residues import CB
from funnelfold.protein.structure import Structure
from funnelfold.scores.contacts import score_contacts, top_precision

RANGES = {"medium": range(12, 24), "long": range(24, 999), "both": range(12, 999)}


def hairpin():
    """Thirty glycines out along a line and back, 5 Å apart and 9 Å a step: i touches only 29 - i."""
    coordinates = np.full((30, 14, 3), np.nan)
    coordinates[:, 1] = [(9 * min(i, 29 - i), 5 * (i > 14), 0) for i in range(30)]
    return Structure.numbered("G" * 30, coordinates)


def listing(length, pairs):
    scores = np.full((length, length), np.nan)
    for rank, pair in enumerate(pairs):
        scores[pair] = -rank
    return scores


def rows(*arguments):
    return {(row.range, row.top): row for row in score_contacts(*arguments)}


def test_a_short_list_worked_by_hand():
    scores = listing(30, [(0, 29), (1, 28), (0, 28), (3, 26)])
    found = rows(scores, hairpin())
    # Bins 2, 3, 5, 7, 10 and 12 hold 3, 6, 4, 4, 2 and 2 of the 21 long pairs, and 2, 1 and none of ours.
    chance = (3 / 2 + 6 / 3 + 4 / 5 + 4 / 7 + 2 / 10 + 2 / 12) / 21
    assert found["long", "L/5"][2:] == pytest.approx((6, 3, 200 / 3, 100 * (2 / 6 + 1 / 9 - chance)))
    assert found["medium", "L"][2:5] == (30, 1, 100)
    assert found["both", "L/2"][2:5] == (15, 4, 75)
    assert top_precision(scores, hairpin()) == pytest.approx(2 / 6)


def test_no_pair_to_judge():
    scores = listing(30, [(0, 5)])
    assert {row[3:] for row in score_contacts(scores, hairpin())} == {(0, None, None)}
    assert top_precision(scores, hairpin()) == 0


def test_a_flat_map_scores_as_chance():
    row = rows(np.zeros((30, 30)), hairpin())["long", "L/5"]
    assert (row.pairs, row.acc, row.xd) == pytest.approx((6, 100 * 3 / 21, 0))


@settings(max_examples=10)
@given(seed=st.integers(0, 999))
def test_a_domain_with_missing_residues_against_a_plain_count(protein, seed):
    rng = np.random.default_rng(seed)
    kept = np.sort(rng.choice(len(protein), 55, replace=False))
    domain = Structure.numbered("".join(protein.sequence[i] for i in kept), protein.coordinates[kept])
    scores, points = rng.normal(size=(100, 100)), dict(zip(kept + 20, domain.cb, strict=True))
    for (span, top), row in rows(scores, domain, kept + 20).items():
        pairs = sorted(
            ((i, j) for i in points for j in points if j - i in RANGES[span]), key=lambda pair: -scores[pair]
        )
        distances = np.array([np.linalg.norm(points[i] - points[j]) for i, j in pairs])
        best = distances[: {"L/5": 11, "L/2": 27, "L": 55}[top]]
        xd = sum(100 * (np.mean(best // 4 == k) - np.mean(distances // 4 == k)) / (k + 1) for k in range(15))
        assert (row.pairs, row.acc, row.xd) == pytest.approx((len(best), 100 * np.mean(best < 8), xd))


def test_lost_cb_atoms_are_rebuilt(protein):
    truth = -np.linalg.norm(protein.cb[:, None] - protein.cb, axis=2)
    backbone = protein.coordinates.copy()
    backbone[:, CB:] = np.nan
    assert top_precision(truth, Structure.numbered(protein.sequence, backbone)) == pytest.approx(1)


def test_another_length_needs_positions():
    with pytest.raises(ValueError, match="positions"):
        top_precision(np.zeros((40, 40)), hairpin())
