"""Each refined model beside its start, and the groups beside the Null group (CASP9, section 3)."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from pandas import DataFrame

from funnelfold.assessment.options import WEIGHTS, AssessOptions
from funnelfold.assessment.result import SELECTIONS
from funnelfold.assessment.sieve import WHOSE
from funnelfold.assessment.statistics import DECIMALS, rank_spread, ranks, robust_z, signed_ranks, wins_needed
from funnelfold.formats.submissions import NULL, Role
from funnelfold.protein.vectors import Array
from funnelfold.scores.catalogue import SCORES

# +1 where higher is better.
BETTER = {name: SCORES[name].better for name in (*WEIGHTS, "gdt_ts", "lddt")} | {
    "noe_violation": -1,
    "mr_z": 1,
}
CARRIED = ["gdt_ha_to_start", "mr_llg", "mr_pack"]
AT_ONCE = 100  # weightings, which bounds the memory


def measured(models: DataFrame, names: Mapping[str, object] = WEIGHTS) -> list[str]:
    """Those of the scores in which improvements are known."""
    return [name for name in names if f"delta_{name}" in models]


def _weighted(values: DataFrame, weights: Array) -> Array:
    """(rows, weightings) means over the scores that each row has, from (weightings, scores)."""
    with np.errstate(invalid="ignore"):
        return (values.fillna(0).to_numpy() @ weights.T) / (values.notna().to_numpy() @ weights.T)


def improvements(rows: DataFrame, weights: Mapping[str, float]) -> DataFrame:
    """The rows with one Null row for each target's starts, improvements, and Z-scores of the ranked ones."""
    is_start, numbers = rows.role == Role.START, [*BETTER, *CARRIED]
    null = rows[is_start].groupby("target")[numbers].mean()
    null_rows = null.reset_index().assign(role=Role.START.value, group=NULL, model=1.0, source="")
    models = pd.concat([rows[~is_start], null_rows], ignore_index=True)[[*WHOSE, "role", *numbers, "source"]]
    models = models.dropna(axis=1, how="all").sort_values(WHOSE, kind="stable", ignore_index=True)
    for name, sign in BETTER.items():
        if name in models:
            change = (sign * (models[name] - models.target.map(null[name]))).round(DECIMALS) + 0.0
            if change[models.role != Role.START].notna().any():
                models[f"delta_{name}"] = change
    ranked, names = competing(models), measured(models)
    z = ranked.groupby("target")[names].transform(robust_z) * [BETTER[name] for name in names]
    is_null = ranked.role == Role.START
    above_null = z - z[is_null].set_axis(ranked.target[is_null]).loc[ranked.target].to_numpy()
    for prefix, values in (("z_", z), ("delta_z_", above_null)):
        overall = _weighted(values, np.array([[weights[name] for name in names]]))[:, 0]
        models = models.join(values.assign(overall=overall).add_prefix(prefix))
    return models


def competing(models: DataFrame) -> DataFrame:
    """The ranked submissions and the Null group's."""
    return models[models.role.isin([Role.SUBMISSION, Role.START])]


def selected(models: DataFrame, selection: str) -> DataFrame:
    """A row for each group and target: model 1, or the best overall, a tie going to the earlier model."""
    models = competing(models)
    if selection == "first":
        return models[models.model == 1]
    order = (-models.z_overall.round(DECIMALS)).sort_values(kind="stable").index
    return models.loc[order].drop_duplicates(["target", "group"]).sort_index()


def _tests(picks: DataFrame, names: list[str]) -> dict[str, object]:
    overall = signed_ranks(picks.delta_z_overall)
    tests = {name: signed_ranks(picks[f"delta_{name}"]) for name in names}
    return {
        "verdict": overall.verdict,
        "p_overall": overall.p,
        **{f"p_{name}": test.p for name, test in tests.items()},
        **{f"verdict_{name}": test.verdict for name, test in tests.items()},
        "wins_gdt_ha": int((picks.delta_gdt_ha > 0).sum()),
        "losses_gdt_ha": int((picks.delta_gdt_ha < 0).sum()),
        "wins_needed": wins_needed(tests["gdt_ha"].nonzero),
        "targets_needed_gdt_ha": tests["gdt_ha"].targets_needed,
        "targets_needed_overall": overall.targets_needed,
    }


def group_table(models: DataFrame, min_targets: int) -> DataFrame:
    """Means over the targets that a group attempted, and tests against the Null group on those targets."""
    names, parts = measured(models), []
    means = ["z_overall", "delta_z_overall"]
    means += [f"{prefix}{name}" for prefix in ("delta_", "z_", "delta_z_") for name in names]
    for selection in SELECTIONS:
        by_group = selected(models, selection).groupby("group")
        table = by_group[means].mean()
        table.insert(0, "targets", by_group.size())
        table.insert(0, "rank", ranks(table.z_overall.where(_is_ranked(table.targets, min_targets))))
        table.insert(0, "selection", selection)
        tests = {group: _tests(picks, names) for group, picks in by_group if group != NULL}
        table = table.join(DataFrame.from_dict(tests, orient="index"))
        parts.append(table.sort_values("rank", kind="stable").rename_axis("group").reset_index())
    return pd.concat(parts, ignore_index=True)


def _is_ranked(targets: pd.Series, min_targets: int) -> pd.Series:
    return (targets >= min_targets) | (targets.index == NULL)


def leading_groups(groups: DataFrame, selection: str) -> DataFrame:
    """In order of rank, without Null and without those that tried under half as many targets as others."""
    rows = groups[(groups.selection == selection) & (groups.group != NULL)]
    return rows[2 * rows.targets >= rows.targets.max()]


def _ranks_under(models: DataFrame, weightings: Array) -> DataFrame:
    """(groups, weightings). Each weighting picks a group's best model of a target anew."""
    z, parts = models[[f"z_{name}" for name in measured(models)]], []
    for start in range(0, len(weightings), AT_ONCE):
        overall = DataFrame(_weighted(z, weightings[start : start + AT_ONCE]), models.index)
        parts.append(ranks(overall.groupby([models.group, models.target]).max().groupby("group").mean()))
    return pd.concat(parts, axis=1, ignore_index=True)


def sensitivity(models: DataFrame, groups: DataFrame, options: AssessOptions) -> DataFrame:
    """Each group's rank under equal weights, each score alone, and weights drawn evenly from all possible."""
    names, parts = measured(models), []
    drawn = np.random.default_rng(options.seed).dirichlet(np.ones(len(names)), options.trials)
    fixed = np.vstack([np.ones(len(names)), np.eye(len(names))])
    for selection, pool in (("first", selected(models, "first")), ("best", competing(models))):
        table = groups.loc[
            (groups.selection == selection) & groups["rank"].notna(), ["group", "selection", "rank"]
        ]
        pool = pool[pool.group.isin(table.group)]
        named = _ranks_under(pool, fixed).set_axis(["rank_equal", *(f"rank_{x}" for x in names)], axis=1)
        parts.append(table.join(named.join(rank_spread(_ranks_under(pool, drawn))), on="group"))
    return pd.concat(parts, ignore_index=True)
