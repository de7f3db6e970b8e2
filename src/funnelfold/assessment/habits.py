"""How groups sample, and whether they know their best model (CASP9, sections 4.4 and 4.5)."""

import numpy as np
from numpy.typing import ArrayLike
from pandas import DataFrame
from scipy.special import comb

from funnelfold.assessment.statistics import DECIMALS, Z_ALPHA
from funnelfold.formats.submissions import RANKED_MODELS, Role

CONSERVATIVE, ADVENTUROUS = 75, 50  # GDT-HA to the start: from the one up, and below the other


def _order_agreement(submissions: DataFrame, score: str) -> DataFrame:
    """By group and target, Spearman's correlation of the submitted order with the true one."""
    rows = submissions.dropna(subset=score)
    keys = [rows.group, rows.target]
    places = DataFrame({"given": -rows.model, "true": rows[score].round(DECIMALS)}).groupby(keys).rank()
    x, y = (places - places.groupby(keys).transform("mean")).to_numpy().T
    sums = DataFrame({"xy": x * y, "xx": x * x, "yy": y * y, "models": 1}, rows.index).groupby(keys).sum()
    sums = sums[sums.yy > 0]
    # Under random orders the variance is 1 / (models - 1), with ties or without.
    return DataFrame({"spearman": sums.xy / np.sqrt(sums.xx * sums.yy), "variance": 1 / (sums.models - 1)})


def ranking_ability(submissions: DataFrame, groups: DataFrame) -> DataFrame:
    """`chance` is the half-width of the band that holds 95% of random orders of this group's models."""
    by_group = _order_agreement(submissions, "gdt_ha").groupby("group")
    table = DataFrame({"targets": by_group.size(), "spearman": by_group.spearman.mean()})
    table["chance"] = Z_ALPHA * np.sqrt(by_group.variance.sum()) / table.targets
    sides = [table.spearman > table.chance, table.spearman < -table.chance]
    table["verdict"] = np.select(sides, ["better", "worse"], "indistinguishable")
    overall = _order_agreement(submissions, "z_overall").groupby("group").spearman.mean()
    table["spearman_overall"] = overall.reindex(table.index)
    best = groups[groups.selection == "best"].set_index("group").delta_gdt_ha
    table["best_delta_gdt_ha"] = best.reindex(table.index)
    return table.sort_values("spearman", ascending=False, kind="stable").reset_index()


def spreads(submissions: DataFrame) -> DataFrame:
    """By group and target with several models: their range of GDT-HA, and their mean improvement."""
    table = submissions.groupby(["group", "target"]).delta_gdt_ha.agg(["min", "max", "mean", "size"])
    table = table[table["size"] > 1]
    return DataFrame({"spread": table["max"] - table["min"], "mean": table["mean"]})


def breadth(submissions: DataFrame) -> DataFrame:
    by_group = submissions.groupby("group")
    table = DataFrame({"models": by_group.size()})
    table["spread_gdt_ha"] = spreads(submissions).groupby("group").spread.mean()
    if "gdt_ha_to_start" in submissions:
        near = submissions.dropna(subset="gdt_ha_to_start").set_index("group").gdt_ha_to_start
        table["gdt_ha_to_start"] = near.groupby("group").median()
        table["conservative"] = (near >= CONSERVATIVE).groupby("group").mean()
        table["adventurous"] = (near < ADVENTUROUS).groupby("group").mean()
    gains = by_group.delta_gdt_ha.agg(mean="mean", sd="std", worst="min", best="max")
    return table.join(gains.add_suffix("_delta_gdt_ha")).reset_index()


def expected_best(values: ArrayLike, count: int) -> float:
    """The mean of the highest value over all ways to draw `count` of them, or as many as there are."""
    ordered = np.sort(np.asarray(values, float))
    ways = comb(np.arange(len(ordered)), min(count, len(ordered)) - 1)
    return float(ordered @ ways / ways.sum())


def ensembles(models: DataFrame) -> DataFrame:
    """By group and target, in improvement of GDT-HA: what the ensemble holds, and what was picked."""
    submitted = models[models.role == Role.SUBMISSION]
    first = submitted[submitted.model == 1].set_index(["group", "target"]).delta_gdt_ha.to_dict()
    best = submitted.groupby(["group", "target"]).delta_gdt_ha.max().to_dict()
    rows = []
    for key, gains in models[models.role == Role.ENSEMBLE].groupby(["group", "target"]).delta_gdt_ha:
        pick = first.get(key, np.nan)
        rows.append(
            dict(zip(("group", "target"), key, strict=True))
            | {"models": len(gains), "improved": (gains > 0).mean(), "mean": gains.mean()}
            | {"best_of_random_five": expected_best(gains, RANKED_MODELS), "best_sampled": gains.max()}
            | {"first": pick, "best_submitted": best.get(key, np.nan)}
            | {"first_percentile": 50 + 50 * np.sign(pick - gains).mean()}
            | {"selection_loss": gains.max() - pick}
        )
    return DataFrame(rows)
