"""The figures of an ablation, after the RBO Aleph paper's Figures 3, 4, 5, 7 and 8."""

import numpy as np
from matplotlib.figure import Figure
from pandas import DataFrame

from funnelfold.assessment.ablation.effects import ANY, decoy_changes, levels
from funnelfold.assessment.ablation.options import AXES
from funnelfold.assessment.statistics import ALPHA
from funnelfold.report import charts
from funnelfold.report.charts import BETTER, INK, NEUTRAL, WORSE

STAGES = "contacts", "sampling", "selection"
WHOLE = 0.9  # coverage from which a domain does not count as cut
_VERDICTS = {"good": ("^", BETTER), "failed": ("v", WORSE), "none": ("_", NEUTRAL)}


def decoys(table: DataFrame, axis: str) -> Figure:
    """Figures 5 and 7: a row of panels for each choice, and a column for each on the other axis."""
    changes = list(decoy_changes(table, axis))
    rows = len(levels(table, axis)) - 1
    columns = len(changes) // rows
    figure = Figure((min(charts.WIDTH, 1.5 + 3.4 * columns), 0.8 + 2.7 * rows))
    panels = figure.subplots(rows, columns, squeeze=False)
    for axes, (whose, each) in zip(panels.T.flat, changes, strict=True):
        charts.cloud(axes, each.gdt_ts_tenth, each.energy_tenth, WORSE, "The lowest-energy tenth")
        charts.cloud(axes, each.gdt_ts_all, each.energy_all, BETTER, "All decoys")
        axes.axhline(0, color=INK, lw=0.6)
        axes.axvline(0, color=INK, lw=0.6)
        under = "no evidence" if whose["under"] == "none" else whose["under"]
        axes.set_title(f"{whose['choice']} − {whose['control']}\nwith {under}", size=9)
    figure.supxlabel("Change in the median GDT_TS", size=9)
    figure.supylabel("Change in the median energy (kT a residue)", size=9)
    charts.keys(figure)
    return figure


def margins(models: DataFrame, variants: DataFrame, baseline: str) -> Figure:
    """Figure 8A, from first models and their rows of the variants' table."""
    scores = models.pivot(index="domain", columns="variant", values="gdt_ts")
    changes, places = scores.sub(scores[baseline], axis=0)[variants.variant], np.arange(len(variants))
    figure, (axes,) = charts.row_panels(variants.variant, [""], longest=None)
    axes.scatter(
        changes, np.broadcast_to(places, changes.shape), 12, NEUTRAL, alpha=0.6, lw=0, label="A domain"
    )
    sure = (variants.p < ALPHA).to_numpy()
    for rows, colour, name in (
        (~sure, INK, "Mean"),
        (sure & (variants.delta_mean > 0), BETTER, "Mean, significantly higher"),
        (sure & (variants.delta_mean < 0), WORSE, "Mean, significantly lower"),
    ):
        if rows.any():
            axes.scatter(variants.delta_mean[rows], places[rows], 26, colour, marker="D", label=name)
    axes.axvline(0, color=INK, lw=0.6, zorder=0)
    charts.guides(axes, len(variants))
    axes.set_xlabel(f"First model's GDT_TS, less that of {baseline}")
    charts.keys(figure)
    return figure


def effects(table: DataFrame) -> Figure:
    """From one selection's effects: a row for each choice, and a column for each setting of the others."""
    table = table.assign(row=table.choice + " − " + table.control)
    table = table.assign(column=table.under.replace(ANY, "whole grid"))
    order = table.sort_values("other_axis", key=lambda x: x.map([ANY, *AXES].index), kind="stable")
    means, p = (
        table.pivot(index="row", columns="column", values=name).loc[table.row.unique(), order.column.unique()]
        for name in ("mean", "p")
    )
    figure = Figure((min(charts.WIDTH, 3.4 + 0.7 * means.shape[1]), 1.6 + 0.36 * len(means)))
    axes = figure.add_subplot(xlabel="Under")
    # The evidence's effects can be ten times the others', which must stay visible.
    roots = np.sign(means) * np.sqrt(means.abs())
    reach = max(np.nanmax(roots.abs()), 2)
    charts.cells(axes, roots, (-reach, reach), longest=None)
    for (i, j), value in np.ndenumerate(means.to_numpy()):
        if not np.isnan(value):
            sure, colour = p.iloc[i, j] < ALPHA, "white" if abs(roots.iloc[i, j]) > 0.7 * reach else INK
            text, weight = f"{value:+z.1f}".replace("-", "−") + "*" * int(sure), "bold" if sure else "normal"
            axes.text(j, i, text, ha="center", va="center", size=8.5, color=colour, weight=weight)
    axes.set_aspect("auto")
    return figure


def diagnosis(table: DataFrame) -> Figure:
    """Figures 3 and 4, from one variant's rows."""
    titles = {"first": "First model", "best_decoy": "Best decoy", "median_decoy": "Median decoy"}
    titles |= {"round_median": "Median first model of the round"} if "round_median" in table else {}
    names = table.domain + table.coverage.map(lambda share: f" ({share:.0%})" * (share < WHOLE))
    figure = charts.marks({"": table.set_index(names)[list(titles)].rename(columns=titles)}, "GDT_TS")
    scores = figure.axes[0]
    grid = figure.add_gridspec(1, 2, width_ratios=(3.4, 1))
    scores.set_subplotspec(grid[0])
    axes = figure.add_subplot(grid[1], xlim=(-0.5, len(STAGES) - 0.5), ylim=scores.get_ylim(), yticks=[])
    for column, stage in enumerate(STAGES):
        for verdict, (marker, colour) in _VERDICTS.items():
            places = np.flatnonzero(table[stage] == verdict)
            axes.scatter(np.full(len(places), column), places, 36, colour, marker=marker)
    axes.set_xticks(range(len(STAGES)), [stage.title() for stage in STAGES])
    axes.set_xlabel("▲ good   ▼ failed")
    axes.spines.left.set_visible(False)
    charts.guides(axes, len(table))
    return figure
