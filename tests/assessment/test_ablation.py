"""The comparison of variants, on trials made up so that the answers are known."""

import numpy as np
import pandas as pd
import pytest

from funnelfold import AblateOptions, InputError
from funnelfold.assessment.ablation.analysis import analyse
from funnelfold.assessment.ablation.budgets import Costs
from funnelfold.assessment.ablation.effects import holm
from funnelfold.prediction.effort import PLANS

OPTIONS = AblateOptions(
    evidence=("none", "epc-map"), search=("model-based", "monte-carlo"), select=("energy", "prosa"), drop=2
)
DOMAINS = [f"D{k}" for k in range(8)]


def trial(k, evidence, search):
    """Domain k starts at 20 + k. Contacts add 1, and 4 more to model-based search. ProSA loses 3."""
    has_contacts, is_based = evidence != "none", search == "model-based"
    quality = 20 + k + has_contacts * (1 + 4 * is_based)
    energies = np.arange(20.0) - 2 * is_based
    decoys = {"energy": energies - 10 * has_contacts, "physical_energy": energies + has_contacts}
    decoys |= {"gdt_ts": quality + np.array([3, 1, 9, *[0] * 17]), "tm_score": [0.1 * k] * 20}
    models = {"energy": [quality, quality + 2], "prosa": [quality - 3, quality - 4]}
    domain = {"domain": DOMAINS[k], "coverage": 1.0, "precision": 10.0 * k if has_contacts else None}
    whose = {"target": f"T{k}", "evidence": evidence, "search": search, "cpu_seconds": 1.0 + 2 * is_based}
    return whose | {"domains": [domain | {"decoys": decoys, "models": models}]}


TRIALS = [trial(k, x, y) for k in range(8) for x in OPTIONS.evidence for y in OPTIONS.search]


@pytest.fixture(scope="module")
def tables():
    """Groups a, b and c score 30, 23 and 10 above k, on all domains but the last."""
    rows = [
        (x, g, 1, k + own)
        for k, x in enumerate(DOMAINS[:-1])
        for g, own in zip("abc", (30, 23, 10), strict=True)
    ]
    return analyse(TRIALS, pd.DataFrame(rows, columns=["domain", "group", "model", "gdt_ts"]), OPTIONS).tables


def test_variants_are_set_against_the_papers_and_ranked_in_the_round(tables):
    first, best = (
        tables["variants"].query("selection == @x").set_index("variant") for x in ("first", "best")
    )
    top, paper = first.loc["epc-map/model-based/energy"], first.loc["epc-map/model-based/prosa"]
    assert (top["rank"], top.gdt_ts, top.delta_sum, top.delta_median, top.share_won) == (1, 28.5, 24, 3, 1)
    assert top.p == 2 / 2**8
    assert (paper["rank"], paper.delta_mean) == (2, 0)
    assert best.gdt_ts["epc-map/model-based/energy"] == 30.5
    assert (top.rank_in_round, top.mean_rank_in_round, paper.rank_in_round, top.groups) == (2, 2, 3, 3)
    assert top.z_in_round == pytest.approx(7 * (25 - 22) / np.std([30, 25, 23, 10]))
    wins = tables["head_to_head"].set_index(["selection", "variant", "rival"]).wins
    assert wins["first", "none/model-based/prosa", "none/monte-carlo/prosa"] == 0.5


def test_decoys_are_compared_only_by_an_energy_that_they_share(tables):
    (row,) = (
        tables["decoys"]
        .query("domain == 'D0' and evidence == 'none' and search == 'monte-carlo'")
        .itertuples()
    )
    assert (row.gdt_ts_all, row.gdt_ts_tenth, row.gdt_ts_best) == (20, 22, 29)
    assert (row.energy_all, row.energy_tenth, row.energy_best) == (9.5, 0.5, 0)
    changes = tables["decoy_effects"].set_index(["choice", "under", "measure"])["mean"]
    assert changes["model-based", "none", "energy_all"] == -2
    assert changes["epc-map", "model-based", "energy_all"] == 1
    assert changes["epc-map", "model-based", "gdt_ts_tenth"] == 5
    assert tables["searches"].cpu_share.tolist() == [1.5, 0.5, 1.5, 0.5]


def test_the_one_interaction_is_found(tables):
    effects = tables["effects"].query("selection == 'first'").set_index(["choice", "under"])["mean"]
    assert effects["epc-map"][["any", "monte-carlo", "model-based"]].tolist() == [3, 1, 5]
    assert set(effects["prosa"]) == {-3}
    found, *rest = tables["interactions"].query("selection == 'first'").itertuples()
    assert (found.choice, found.under, found.mean, found.p_holm) == (
        "epc-map",
        "model-based",
        4,
        3 * 2 / 2**8,
    )
    assert [each.p for each in rest] == [1, 1]


def test_holms_correction_never_reorders():
    assert holm(pd.Series([0.04, 0.01, 0.03, 0.6])).tolist() == pytest.approx([0.09, 0.04, 0.09, 0.6])


def test_each_failure_is_laid_at_the_right_door(tables):
    table = tables["diagnosis"].set_index(["variant", "domain"])[["contacts", "sampling", "selection"]]
    assert table.loc["epc-map/model-based/energy", "D2"].tolist() == ["failed", "failed", "good"]
    assert table.loc["epc-map/model-based/prosa", "D4"].tolist() == ["good", "failed", "failed"]
    assert table.loc["none/model-based/energy", "D6"].tolist() == ["none", "good", "good"]


def test_a_target_that_fails_once_is_left_out_for_all():
    failed = {"target": "T0", "evidence": "none", "search": "model-based", "error": "Out of memory."}
    result = analyse([failed, *TRIALS[1:]], None, OPTIONS)
    assert (result.failures, set(result.variants.domains)) == (1, {7})
    with pytest.raises(InputError, match="Out of memory"):
        analyse([failed, *TRIALS[1:4]], None, OPTIONS)


@pytest.mark.parametrize("plan", PLANS.values())
@pytest.mark.parametrize("costs", [Costs(0.72, 0.5), Costs(0.35, 0.58, 0.9, 0.57, 1)])
def test_budgets_are_equal_at_every_effort(plan, costs):
    spent = costs.hybrid(costs.hybrid_budget(plan)), costs.model_based(costs.model_based_budget(plan))
    assert spent == pytest.approx([costs.monte_carlo(plan.budget)] * 2, rel=0.1)
