"""The report of `assess prediction`, after the RBO Aleph paper's Figures 2, 6 and 8 and its Table 1."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from matplotlib.figure import Figure
from pandas import DataFrame

from funnelfold.assessment.contacts import ALL_GROUPS
from funnelfold.assessment.result import Assessment
from funnelfold.report import charts
from funnelfold.report.assessment_blocks import (
    SELECTION_TITLES,
    counted,
    exclusion_blocks,
    named,
    of_selection,
    shortened,
    table_block,
    whole_table,
)
from funnelfold.report.page import Block, Picture, Section, render

MOST_GROUPS, MOST_RIVALS, MOST_TARGETS = 30, 15, 80  # in a figure
RANGES = {"long": "Long range", "both": "Medium and long range", "medium": "Medium range"}
CREDIT = "A re-implementation of the analyses in the RBO Aleph paper (Mabrouk et al., Proteins, 2016)."


def _panels(table: DataFrame, by: str, index: str, titles: dict[str, str]) -> dict[str, DataFrame]:
    names = SELECTION_TITLES | RANGES
    return {
        names[key]: rows.set_index(index)[list(titles)].rename(columns=titles)
        for key, rows in table.groupby(by, sort=False)
    }


def _contacts_against_structures(lists: DataFrame, group: str | None) -> Figure:
    figure = Figure((charts.WIDTH, 4.2))
    panels = figure.subplots(1, lists.range.nunique(), squeeze=False, sharey=True)[0]
    for axes, (span, rows) in zip(panels, lists.groupby("range"), strict=True):
        own = rows.group == group
        charts.cloud(axes, rows.z_acc[~own], rows.z_structure[~own], charts.NEUTRAL, "Other groups")
        charts.cloud(axes, rows.z_acc[own], rows.z_structure[own], name=f"Group {charts.label(group)}")
        axes.axhline(0, color=charts.INK, lw=0.6)
        axes.axvline(0, color=charts.INK, lw=0.6)
        axes.set(title=RANGES[span], xlabel="z-score of the contacts' Acc")
    panels[0].set_ylabel("z-score of the first model's GDT_TS")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


@dataclass(frozen=True, eq=False)
class _Page:
    result: Assessment

    @property
    def selections(self) -> dict[str, DataFrame]:
        groups = self.result.groups
        return {selection: of_selection(groups, selection) for selection in groups.selection.unique()}

    def leading(self, groups: DataFrame, most: int) -> DataFrame:
        """The first rows, and that of the chosen group wherever it stands."""
        return groups[groups.index.isin(groups.index[:most]) | (groups.group == self.result.options.group)]

    def ranking(self) -> Iterator[Block]:
        options, selections = self.result.options, self.selections
        for selection, groups in selections.items():
            top = groups[groups["rank"] == 1]
            yield (
                f"{SELECTION_TITLES[selection]}: {named(top.group)} ranks first of {len(groups)} with a "
                f"summed z-score of {top.z_overall.iloc[0]:.1f}, and does so in "
                f"{top.share_first.iloc[0]:.0%} of the trials that leave out "
                f"{counted(options.drop, 'target')}."
            )
        order = next(iter(selections.values()))
        sums = self.result.groups.pivot(index="group", columns="selection", values="z_overall")
        sums = sums.loc[self.leading(order, MOST_GROUPS).group, list(selections)].rename(
            columns=SELECTION_TITLES
        )
        yield Picture.of(
            partial(charts.marks, {"": sums}, "Summed z-score of GDT_TS", True),
            "The leading groups. On each target z is computed again without the models below −2, then "
            f"raised to {options.floor:g}, which is also what a skipped target scores. Best models are set "
            "against the others' best, so their sum can be the lower."
            + shortened(order, MOST_GROUPS, "groups"),
        )
        for selection, groups in selections.items():
            yield table_block(SELECTION_TITLES[selection], "groups", groups, selection == "first")
        yield from whole_table(self.result, "targets", "The targets")

    def comparison(self) -> Iterator[Block]:
        if (table := self.result.tables.get("comparison")) is None:
            return
        for selection, rows in table.dropna(subset="gdt_ts").groupby("selection", sort=False):
            yield (
                f"{SELECTION_TITLES[selection]}: of {counted(len(rows), 'target')}, it is the best on "
                f"{(rows['rank'] == 1).sum()}, above the top five's median on "
                f"{(rows.gdt_ts > rows.top_five_median).sum()}, and above the median of all others on "
                f"{(rows.gdt_ts > rows['median']).sum()}."
            )
        titles = {"gdt_ts": f"Group {charts.label(self.result.options.group)}"}
        titles |= {
            "top_five_median": "Median of the top five others",
            "median": "Median of all others",
            "best": "Best",
        }
        panels = _panels(table, "selection", "target", titles)
        order = panels[next(iter(panels))].sort_values("Best", ascending=False).index
        yield Picture.of(
            partial(charts.marks, {k: x.reindex(order[:MOST_TARGETS]) for k, x in panels.items()}, "GDT_TS"),
            "One group beside the field on each target. The top five are those of the whole ranking."
            + shortened(order, MOST_TARGETS, "targets"),
        )
        yield from whole_table(self.result, "comparison", "By target")

    def head_to_head(self) -> Iterator[Block]:
        if (table := self.result.tables.get("head_to_head")) is None:
            return
        options = self.result.options
        for selection, rows in table.groupby("selection", sort=False):
            names = self.leading(self.selections[selection], MOST_RIVALS).group
            wins = rows.pivot(index="group", columns="rival", values="wins").reindex(
                index=names, columns=names
            )
            yield Picture.of(
                partial(charts.heat_map, wins, (0, 1), "Share of trials that the row wins", "Rival"),
                f"{SELECTION_TITLES[selection]} of the leading groups, head to head. Each of "
                f"{options.trials:,} trials leaves out {counted(options.drop, 'target')}, and the higher "
                "mean GDT_TS on those that both have wins. These shares are not p-values. All pairs are in "
                "head_to_head.tsv.",
            )

    def stability(self) -> Iterator[Block]:
        options = self.result.options
        panels = {
            SELECTION_TITLES[selection]: self.leading(groups, MOST_GROUPS).set_index("group")
            for selection, groups in self.selections.items()
        }
        yield Picture.of(
            partial(charts.rank_ranges, panels, "Middle 90% of its ranks in the trials"),
            f"How the ranks depend on the targets. Each of {options.trials:,} trials leaves out "
            f"{counted(options.drop, 'target')} and sums the z-scores again.",
        )

    def contacts(self) -> Iterator[Block]:
        tables = self.result.tables
        if "contact_groups" not in tables:
            return
        groups, field = tables["contact_groups"], tables["contact_comparison"]
        sums = groups.pivot(index="group", columns="range", values="z_overall").rename(columns=RANGES)
        sums = sums.loc[sums.sum(axis=1).sort_values(ascending=False, kind="stable").index]
        yield Picture.of(
            partial(charts.marks, {"": sums.head(MOST_GROUPS)}, "Summed z-scores of Acc and Xd", True),
            "The leading predictors of contacts, by their top L/5 pairs."
            + shortened(sums, MOST_GROUPS, "groups"),
        )
        yield from whole_table(self.result, "contact_groups", "The ranking by contacts", True)
        titles = {"acc": f"Group {charts.label(named(field.group.unique()))}"}
        titles |= {
            "top_five_mean": "Mean of the top five others",
            "median": "Median of all others",
            "best": "Best",
        }
        panels = {k: x.head(MOST_TARGETS) for k, x in _panels(field, "range", "target", titles).items()}
        yield Picture.of(partial(charts.marks, panels, "Acc (%)"), "One group's contacts beside the field's.")
        yield from whole_table(self.result, "contact_comparison", "By target")
        if (found := tables.get("contact_correlations")) is not None:
            group = self.result.options.group
            draw = partial(
                _contacts_against_structures, tables["contacts"].dropna(subset="z_structure"), group
            )
            yield Picture.of(
                draw, "Whether better contacts go with better models. A point is one group's target."
            )
            shown = found[found.group.isin([ALL_GROUPS, group])].replace(
                {"group": {ALL_GROUPS: "(all, pooled)"}}
            )
            yield table_block(
                "Correlations with the first model's z-score", "contact_correlations", shown, True
            )


def prediction_assessment_page(result: Assessment) -> str:
    page, tables = _Page(result), result.tables
    of_structures = {
        "Ranking": page.ranking(),
        f"Group {result.options.group}": page.comparison(),
        "Head to head": page.head_to_head(),
        "Stability of the ranks": page.stability(),
    }
    parts = of_structures if "models" in tables else {}
    parts |= {"Contacts": page.contacts(), "Exclusions and notes": exclusion_blocks(result)}
    lead = " ".join(
        f"{kind} from {counted(rows.group.nunique(), 'group')}, of "
        f"{counted(rows.target.nunique(), 'target')}."
        for kind, rows in (("Models", tables.get("models")), ("Contacts", tables.get("contacts")))
        if rows is not None
    )
    return render("Assessment of prediction", lead, (Section(k, list(x)) for k, x in parts.items()), CREDIT)
