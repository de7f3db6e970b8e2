"""Rounds small enough to work by hand."""

import numpy as np
import pytest

from benchmarks.assessment.plain import WEIGHTS, plain_groups
from funnelfold import AssessOptions, InputError, assess

U = 1 / 1.4826
# A: GDT-HA has median 52 and MAD 2, RMSD median 4 and MAD 0.5. Weighted 4 to 1 and in units of U, the overall
# scores are Null -0.8; 007 1.2 and 1.8; =A1 -1.8; solo 0.
# B: Null is 62. The MAD is zero and the mean deviation 1, so =A1, which has no RMSD, scores 4 / 1.2533.
BY_HAND = """target,group,model,gdt_ha,rmsd
A,,start,50,4
A,007,1,54,3
A,007,2,56,3.5
A,=A1,1,48,4.5
A,solo,1,52,4
B,,start,60,2
B,,start,64,2
B,007,1,62,2
B,007,2,62,2
B,=A1,1,66,
"""


@pytest.fixture
def run(tmp_path):
    def run(text, kind="refinement", earlier=None, **options):
        (tmp_path / "now.csv").write_text(text)
        (tmp_path / "then.csv").write_text(earlier or "")
        before = [tmp_path / "then.csv"] if earlier else []
        return assess(kind, tmp_path / "now.csv", None, AssessOptions(trials=100, **options), earlier=before)

    return run


def column(table, name, selection="first"):
    rows = table[table.selection == selection] if "selection" in table else table
    return rows.set_index("group")[name].to_dict()


def test_a_round_of_refinement_worked_by_hand(run):
    result = run(BY_HAND)
    groups = result.groups
    first = {"=A1": (4 / 1.2533 - 1.8 * U) / 2, "007": 0.6 * U, "solo": 0, "Null": -0.4 * U}
    assert column(groups, "z_overall") == pytest.approx(first)
    assert column(groups, "z_overall", "best") == pytest.approx(first | {"007": 0.9 * U})
    assert column(groups, "rank") == {"=A1": 1, "007": 2, "solo": 3, "Null": 4}
    assert column(groups, "delta_gdt_ha") == {"=A1": 1, "007": 2, "solo": 2, "Null": 0}
    assert column(groups, "delta_rmsd") == {"=A1": -0.5, "007": 0.5, "solo": 0, "Null": 0}
    assert column(groups, "delta_z_overall")["solo"] == pytest.approx(0.8 * U)
    assert (column(groups, "targets")["solo"], column(groups, "p_gdt_ha")["solo"]) == (1, 1)
    columns = ["target", "start_gdt_ha", "improved_gdt_ha", "best_group"]
    assert result.targets[columns].to_numpy().tolist() == [["A", 50, 0.75, "007"], ["B", 62, 1 / 3, "=A1"]]
    (ability,) = result.tables["ranking"].itertuples()  # only 007 on A has an order to judge
    assert (ability.group, ability.targets, ability.spearman) == ("007", 1, -1)
    assert ability.chance == pytest.approx(1.96, abs=0.001)
    assert column(result.tables["sensitivity"], "rank_rmsd") == {"007": 1, "solo": 2, "Null": 2, "=A1": 4}


def test_weights_change_the_order_and_the_pick(run):
    groups = run(BY_HAND, weights={"gdt_ha": 0}, min_targets=2).groups
    assert column(groups, "delta_gdt_ha", "best")["007"] == 2  # model 1 has the better RMSD
    assert column(groups, "rank") == pytest.approx(
        {"007": 1, "Null": 2, "=A1": 3, "solo": np.nan}, nan_ok=True
    )


def test_all_five_scores_agree_with_a_plain_calculation(run):
    rng = np.random.default_rng(0)
    keys = [("Null", 1)] + [(group, model) for group in "abc" for model in (1, 2, 3)]
    targets = {
        f"T{k}": {
            key: dict(zip(WEIGHTS, rng.uniform(2, 60, 5).round(1).tolist(), strict=True))
            for key in keys[: 10 - k]
        }
        for k in range(6)
    }
    rows = [[target, *key, *scores.values()] for target in targets for key, scores in targets[target].items()]
    text = "\n".join(",".join(map(str, row)) for row in [["target", "group", "model", *WEIGHTS], *rows])
    groups = run(text).groups.set_index(["group", "selection"])
    assert groups.z_overall.to_dict() == pytest.approx(
        {key: z for key, (z, _) in plain_groups(targets).items()}
    )


def test_every_row_that_is_left_out_is_listed_and_changes_nothing(run):
    extra = (
        "A,007,1,54,3\nA,solo,1,40,9\nA,x,1,,1\nA,y,1,90,1,2,0\nA,z,1,90,1,0,11\nC,007,1,50,1\nD,,start,9,9\n"
    )
    text = BY_HAND.replace("rmsd", "rmsd,missing_residues,missing_atoms").replace("52,4", "52,4,1,10") + extra
    result = run(text.replace("\nB,", "\nB-D1,") + "B,007,1,99,1\n")
    assert result.groups.equals(run(BY_HAND).groups)
    assert list(result.tables["exclusions"].cause) == [
        *("duplicate", "duplicate", "no score", "incomplete", "incomplete"),
        *("whole target", "no start", "no models"),
    ]
    assert result.failures == 0


def test_sampling_is_judged_apart_from_selection(run):
    members = "".join(f"A,007,ensemble,{value},\n" for value in (44, 48, 52, 54, 58)) + "A,007,6,62,1\n"
    result = run(BY_HAND + members)
    (row,) = result.tables["ensembles"].itertuples()
    assert (row.models, row.mean, row.best_sampled, row.first, row.selection_loss) == (6, 3, 12, 4, 8)
    assert (row.best_of_random_five, row.first_percentile) == pytest.approx(((5 * 12 + 8) / 6, 350 / 6))
    assert column(result.groups, "delta_gdt_ha", "best")["007"] == 3  # the ensemble does not compete


def test_easier_targets_are_not_taken_for_progress(run):
    def round_of(reference, ease, lead):
        return "target,group,gdt_ha\n" + "".join(
            f"T{k},start,50\nT{k},{reference},{50 + ease + k}\nT{k},x,{50 + ease + lead + k}\n"
            for k in range(4)
        )

    names = {"reference_group": "frozen", "earlier_reference_group": "011"}
    rounds = run(round_of("frozen", 5, 1), earlier=round_of("011", 0, 3), **names).tables["rounds"]
    assert list(rounds.change[rounds.selection == "first"]) == [5, -2, -2]


def test_experiments_give_the_papers_tables(run):
    tables = run(
        "target,group,model,gdt_ha,mr_z,mr_pack,noe_violation\n"
        "A,,start,50,4,5,0.5\nA,,native,100,50,0,\nA,a,1,52,6,1,0.75\nA,a,2,51,9,2,0.25\nA,b,1,55,7,0,0.25\n"
        "B,,start,50,8,0,\nB,b,1,55,20,0,\n"
    ).tables
    assert tables["mr_targets"].iloc[0].tolist() == ["A", 4, 5, "a", 9, 2, 50, 0]
    assert tables["mr_groups"].to_numpy().tolist() == [["a", 1, 1], ["Null", 0, 1], ["b", 0, 1]]
    assert tables["noe_groups"].iloc[0].tolist() == ["a", 1, 2, -0.25, 0.25, 0.5, 0.5]


def test_a_round_of_prediction_worked_by_hand(run):
    # Two groups on a target score 1 and -1; of three at 10, 20 and 30 the best scores the root of 1.5.
    text = "target,group,model,gdt_ts,acc,xd\nA,a,1,30,60,20\nA,b,1,20,40,10\nA,c,1,10,20,0\nA,c,2,40,,\n"
    text += "B,a,1,10,10,1\nB,b,1,50,30,5\nC,a,1,25,,\nC,b,1,25,,\nC,b,1,5,,\n"
    result, top = run(text, "prediction", group="b"), 1.5**0.5
    assert column(result.groups, "z_overall") == pytest.approx({"a": top, "b": 1, "c": 0})
    assert column(result.groups, "z_overall", "best") == pytest.approx({"c": top, "b": 1, "a": 0})
    assert column(result.groups, "delta_gdt_ts")["a"] == -10
    row = result.tables["comparison"].iloc[0]
    assert row[["target", "gdt_ts", "rank", "best", "median"]].tolist() == ["A", 20, 2, 30, 20]
    assert result.targets.winner_first.tolist() == ["a", "b", "a, b"]
    assert result.options.drop == 1
    assert column(result.tables["contact_groups"], "z_overall") == pytest.approx(
        {"a": 2 * top, "b": 2, "c": 0}
    )
    pooled = result.tables["contact_correlations"].iloc[0]
    assert (pooled.pairs, pooled.pearson) == (5, pytest.approx(1))
    assert column(run(text, "prediction", floor=-2).groups, "z_overall")["c"] == pytest.approx(-top - 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"only_groups": ("7",)}, "no group '7'; the nearest are '007'"),
        ({"skip_targets": ("A", "B")}, "No group has a model"),
        ({"weights": {"gdt_ha": 0, "rmsd": 0}}, "at hand are gdt_ha, rmsd"),
        ({"weights": {"lddt": 1}}, "no weight 'lddt'"),
        ({"reference_group": "007"}, "both --earlier and"),
        ({"servers": True}, "mark servers"),
    ],
)
def test_options_that_make_no_sense_are_refused(run, options, message):
    with pytest.raises(InputError, match=message):
        run(BY_HAND, **options)
