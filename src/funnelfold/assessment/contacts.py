"""Contact predictors ranked by Acc and Xd, and what their contacts have to do with their models."""

import pandas as pd
from pandas import DataFrame

from funnelfold.assessment.standings import against_field, points
from funnelfold.assessment.statistics import casp_z, correlation, ranks

ALL_GROUPS = ""


def _by_target(rows: DataFrame, score: str) -> DataFrame:
    return rows.pivot(index="target", columns="group", values=score)


def contact_z(lists: DataFrame) -> DataFrame:
    """Each list's Acc and Xd with their z-scores, before any floor."""
    parts = []
    for _, rows in lists.groupby("range"):
        rows = rows[["target", "group", "range", "acc", "xd"]]
        for score in ("acc", "xd"):
            z = casp_z(_by_target(rows, score)).stack().rename(f"z_{score}")
            rows = rows.join(z, on=["target", "group"])
        parts.append(rows)
    return pd.concat(parts, ignore_index=True)


def contact_groups(lists: DataFrame, floor: float) -> DataFrame:
    """For each range, ranked by the summed z-scores of Acc and Xd together."""
    parts = []
    for span, rows in lists.groupby("range"):
        scores = {score: _by_target(rows, score) for score in ("acc", "xd") if rows[score].notna().any()}
        sums = DataFrame({f"z_{score}": points(each, floor).sum() for score, each in scores.items()})
        table = DataFrame({"range": span, "rank": ranks(sums.sum(axis=1)), "targets": scores["acc"].count()})
        table = table.assign(z_overall=sums.sum(axis=1)).join(sums)
        table = table.join(sums.apply(ranks).rename(columns=lambda name: name.replace("z_", "rank_")))
        table = table.assign(**{score: each.mean() for score, each in scores.items()})
        parts.append(table.sort_values("rank", kind="stable").reset_index())
    return pd.concat(parts, ignore_index=True)


def contact_comparison(lists: DataFrame, groups: DataFrame, group: str | None) -> DataFrame:
    """One group's Acc beside the field's; if it predicted no contacts of a range, that range's winner's."""
    parts = []
    for span, rows in lists.groupby("range"):
        order = groups.group[groups.range == span]
        name = group if group in set(order) else order.iloc[0]
        table = against_field(_by_target(rows, "acc"), str(name), order).rename(columns={"score": "acc"})
        table.insert(0, "range", span)
        table.insert(0, "group", name)
        parts.append(table.reset_index())
    return pd.concat(parts, ignore_index=True)


def contact_correlations(lists: DataFrame) -> DataFrame:
    """Of contact z-scores with the first model's over the targets: for all groups pooled, and for each."""
    paired = lists.dropna(subset="z_structure")
    return DataFrame(
        {"group": group, "range": span, "score": score} | correlation(rows[f"z_{score}"], rows.z_structure)
        for span, pool in paired.groupby("range")
        for group, rows in [(ALL_GROUPS, pool), *pool.groupby("group")]
        for score in ("acc", "xd")
    )
