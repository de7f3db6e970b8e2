"""Which scores and targets were improved, and what goes with what (CASP9, section 4.1)."""

from itertools import combinations

from pandas import DataFrame

from funnelfold.assessment.improvement import BETTER, measured
from funnelfold.assessment.statistics import correlation


def score_summary(submissions: DataFrame) -> DataFrame:
    gains = {name: submissions[f"delta_{name}"].dropna() for name in measured(submissions, BETTER)}
    return DataFrame(
        {"score": name, "models": len(x), "better": (x > 0).mean(), "worse": (x < 0).mean()}
        | {"mean_delta": x.mean(), "median_delta": x.median(), "best_delta": x.max()}
        for name, x in gains.items()
    )


def target_table(submissions: DataFrame, starts: DataFrame) -> DataFrame:
    """The easiest first: by the share of models that improve GDT-HA."""
    by_target, starts = submissions.groupby("target"), starts.set_index("target")
    columns = {"groups": by_target.group.nunique(), "models": by_target.size()}
    for name in measured(submissions):
        gains = submissions.set_index("target")[f"delta_{name}"].dropna()
        columns[f"start_{name}"] = starts[name]
        columns[f"improved_{name}"] = (gains > 0).groupby("target").mean()
        columns[f"median_delta_{name}"] = gains.groupby("target").median()
        columns[f"best_delta_{name}"] = gains.groupby("target").max()
    table = DataFrame(columns).dropna(subset="models")
    table.insert(2, "best_group", leaders(submissions, "gdt_ha"))
    table = table.sort_values("improved_gdt_ha", ascending=False, kind="stable")
    return table.rename_axis("target").reset_index()


def leaders(models: DataFrame, score: str) -> DataFrame:
    """By target, the groups that share its highest score."""
    best = models[models[score] == models.groupby("target")[score].transform("max")]
    return best.drop_duplicates(["target", "group"]).groupby("target").group.agg(", ".join)


def difficulty(targets: DataFrame, names: list[str]) -> DataFrame:
    """Over the targets, each score of the start against the share of models that improve it."""
    return DataFrame(
        {"score": name} | correlation(targets[f"start_{name}"], targets[f"improved_{name}"]) for name in names
    )


def correlations(submissions: DataFrame) -> DataFrame:
    """Among the improvements of all models. Those of one target are not independent, so there is no p."""
    rows = [
        {"score": a, "other": b} | correlation(submissions[f"delta_{a}"], submissions[f"delta_{b}"])
        for a, b in combinations(measured(submissions, BETTER), 2)
    ]
    return DataFrame(rows).drop(columns="p", errors="ignore")
