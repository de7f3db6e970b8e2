from itertools import combinations, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas import DataFrame
from scipy import stats

from funnelfold.assessment.habits import expected_best
from funnelfold.assessment.standings import points, standings, target_subsets, win_matrix
from funnelfold.assessment.statistics import casp_z, robust_z, signed_ranks, wins_needed

NAN = np.nan


def test_robust_z_divides_by_the_scaled_mad_and_survives_a_zero_one():
    assert robust_z([1, 2, 4, NAN]) == pytest.approx(np.array([-1, 0, 2, NAN]) / 1.4826, nan_ok=True)
    assert robust_z([5, 5, 5, 9]) == pytest.approx([0, 0, 0, 4 / 1.2533])
    assert robust_z([0.3, 0.1 + 0.2, 0.3]).tolist() == [0, 0, 0]


@settings(max_examples=40)
@given(st.lists(st.integers(-4, 4), min_size=1, max_size=9).filter(any))
def test_wilcoxon_with_ties_and_zeros_equals_trying_every_sign(differences):
    changes = np.array([x for x in differences if x])
    ranks = stats.rankdata(abs(changes))
    sums = np.array(list(product([-1, 1], repeat=len(changes)))) @ ranks
    assert signed_ranks([*differences, NAN]).p == pytest.approx(
        np.mean(abs(sums) >= abs(np.sign(changes) @ ranks))
    )


@pytest.mark.parametrize("count", [29, 300])
def test_wilcoxon_agrees_with_scipy(count):
    differences = np.random.default_rng(0).normal(0.1, 1, count)
    assert signed_ranks(differences).p == pytest.approx(stats.wilcoxon(differences).pvalue)


def test_the_verdict_follows_the_ranks_and_not_an_outlying_mean():
    assert signed_ranks([*range(1, 15), -1000]).verdict == "better"
    assert (signed_ranks([0, 0]).p, signed_ranks([3]).p) == (1, 1)


def test_the_sign_test_is_two_sided():
    assert (wins_needed(14), wins_needed(6), np.isnan(wins_needed(5))) == (12, 6, True)


def test_the_targets_needed_give_the_power_that_is_promised():
    rng = np.random.default_rng(1)
    needed = signed_ranks(rng.normal(0.5, 1, 5000)).targets_needed
    power = np.mean([signed_ranks(each).p < 0.05 for each in rng.normal(0.5, 1, (300, needed))])
    assert 0.76 < power < 0.92


def test_casp_z_is_computed_again_without_outliers():
    scores = DataFrame([[40, 60] * 4 + [0], [50] * 8 + [0], [7] * 8 + [NAN]])
    z = casp_z(scores).to_numpy()
    assert z[0] == pytest.approx([-1, 1] * 4 + [-5])
    assert z[1] == pytest.approx([8**-0.5] * 8 + [-(8**0.5)])  # the rest have no spread to measure by
    assert points(scores, -2).iloc[[0, 2]].to_numpy().tolist() == [[-1, 1] * 4 + [-2], [0] * 8 + [-2]]


def test_trials_agree_with_leaving_out_every_set_of_targets():
    scores = DataFrame(np.random.default_rng(2).integers(20, 26, (8, 3)) * 1.0, columns=list("abc"))
    scores.loc[:5, "c"] = NAN
    subsets = target_subsets(8, 5, 20_000, 0)
    assert set(subsets.sum(axis=1)) == {3}
    kept, wins = list(map(list, combinations(range(8), 3))), win_matrix(scores, subsets)
    for rival in "bc":
        margins = [(scores.a - scores[rival])[each].mean() for each in kept]
        assert wins.loc["a", rival] == pytest.approx(np.nanmean(np.sign(margins)) / 2 + 0.5, abs=0.02)
        assert wins.loc["a", rival] + wins.loc[rival, "a"] == pytest.approx(1)
    earned = points(scores, 0).to_numpy()
    ranks = [stats.rankdata(-earned[each].sum(axis=0).round(9), "min") for each in kept]
    found = standings(scores, 0, subsets).mean_rank[list("abc")]
    assert list(found) == pytest.approx(np.mean(ranks, axis=0), abs=0.03)


def test_the_expected_best_of_five_is_the_mean_over_all_fives():
    values = [3, -1, 4, 1, -5, 9, 2, 2]
    assert expected_best(values, 5) == pytest.approx(np.mean(list(map(max, combinations(values, 5)))))
    assert expected_best([1, 2], 5) == 2
