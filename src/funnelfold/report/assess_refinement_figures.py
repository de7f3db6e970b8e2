"""The figures of a refinement assessment, after the CASP9 paper's Figures 4 to 10, 14 and 15."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

from funnelfold.assessment.experiments import LIKELY_SOLVED
from funnelfold.assessment.improvement import measured
from funnelfold.report import charts
from funnelfold.report.charts import BETTER, INK, NEUTRAL, WORSE

TITLES = {
    "overall": "Overall",
    "gdt_ha": "GDT-HA",
    "rmsd": "RMSD",
    "gdc_sc": "GDC-SC",
    "sphere_grinder": "SphereGrinder",
    "molprobity": "MolProbity",
    "gdt_ts": "GDT_TS",
    "lddt": "lDDT",
    "noe_violation": "NOE violation",
    "mr_z": "MR Z",
}
GAIN = "Improvement in GDT-HA"


def improvements(rows: Mapping[str, DataFrame], height: float) -> Figure:
    names = measured(next(iter(rows.values())))
    titles = {f"delta_{name}": TITLES[name] + " (Å)" * (name == "rmsd") for name in names}
    return charts.distributions(rows, titles, "Improvement on the start (right is better)", height)


def group_margins(groups: DataFrame) -> Figure:
    """From one selection's rows of the groups' table."""
    groups, names = groups.set_index("group"), ["overall", *measured(groups)]
    values = DataFrame({TITLES[name]: groups[f"delta_z_{name}"] for name in names})
    found = groups[["verdict", *(f"verdict_{name}" for name in names[1:])]].set_axis(values.columns, axis=1)
    axis = "Mean Z-score above the Null group's on the same targets"
    return charts.verdicts(values, found, groups.targets, axis)


def ranking_ability(ranking: DataFrame) -> Figure:
    figure, axes = charts.plane(
        "Mean Spearman correlation of the submitted order with GDT-HA", f"{GAIN}, best model"
    )
    ranking, band = ranking.set_index("group"), min(ranking.chance.median(), 1)
    axes.axvspan(-band, band, color="0.93", label="Chance, for a typical group")
    axes.axhline(0, color=INK, lw=0.6)
    for verdict, colour, name in (
        ("better", BETTER, "Better than chance"),
        ("indistinguishable", NEUTRAL, "Within its own band"),
        ("worse", WORSE, "Worse than chance"),
    ):
        if len(rows := ranking[ranking.verdict == verdict]):
            areas = (40 * rows.targets / ranking.targets.max()).clip(lower=8)
            axes.scatter(rows.spearman, rows.best_delta_gdt_ha, areas, colour, label=name, zorder=3)
    figure.legend(loc="outside upper center", ncols=4, columnspacing=1)
    charts.name_points(figure, axes, ranking.spearman, ranking.best_delta_gdt_ha)
    return figure


def difficulty(targets: DataFrame) -> Figure:
    figure, axes = charts.plane("GDT-HA of the start", "Models that improve GDT-HA (%)")
    targets = targets.set_index("target")
    charts.cloud(axes, targets.start_gdt_ha, 100 * targets.improved_gdt_ha)
    charts.name_points(figure, axes, targets.start_gdt_ha, 100 * targets.improved_gdt_ha)
    return figure


def correlations(pairs: DataFrame) -> Figure:
    names = list(dict.fromkeys([*pairs.score, *pairs.other]))
    half = pairs.pivot(index="score", columns="other", values="spearman").reindex(index=names, columns=names)
    square = half.fillna(half.T).rename(index=TITLES, columns=TITLES)
    return charts.heat_map(square, (-1, 1), "Spearman correlation")


def ensembles(table: DataFrame) -> Figure:
    titles = {"first": "First model", "best_submitted": "Best submitted", "mean": "Ensemble's mean"}
    titles |= {"best_sampled": "Ensemble's best", "best_of_random_five": "Best of a random five"}
    means = table.groupby("group")[list(titles)].mean().sort_values("best_sampled", ascending=False)
    return charts.marks({"": means.rename(columns=titles)}, "Mean improvement in GDT-HA", zero=True)


def rounds(table: DataFrame) -> Figure:
    """From the rows of one score."""
    panels = {
        f"{selection.title()} models": rows.set_index(rows.margin.str.replace("over", "−").str.capitalize())
        for selection, rows in table.groupby("selection", sort=False)
    }
    titles = {"later": "This round", "earlier": "Earlier round"}
    shown = {title: rows[list(titles)].rename(columns=titles) for title, rows in panels.items()}
    return charts.marks(shown, "Mean margin in GDT-HA", zero=True)


def noe(models: DataFrame) -> Figure:
    figure, axes = charts.plane(GAIN, "Fall in the mean NOE violation (Å)")
    x, y = models.delta_gdt_ha, models.delta_noe_violation
    for rows, colour, name in ((x * y >= 0, BETTER, "The two agree"), (x * y < 0, WORSE, "They disagree")):
        charts.cloud(axes, x[rows], y[rows], colour, f"{name}: {np.mean(rows):.0%}")
    axes.axhline(0, color=INK, lw=0.6)
    axes.axvline(0, color=INK, lw=0.6)
    figure.legend(loc="outside upper center", ncols=2)
    return figure


def replacement(models: DataFrame, starts: DataFrame) -> Figure:
    figure, axes = charts.plane("GDT-HA", "Z-score of molecular replacement")
    charts.cloud(axes, models.gdt_ha, models.mr_z, name="Submitted models")
    axes.scatter(starts.gdt_ha, starts.mr_z, 30, WORSE, marker="D", label="Starts")
    axes.axhline(LIKELY_SOLVED, color=INK, lw=0.8, ls="--", label=f"Likely to solve above {LIKELY_SOLVED:g}")
    figure.legend(loc="outside upper center", ncols=3)
    return figure
