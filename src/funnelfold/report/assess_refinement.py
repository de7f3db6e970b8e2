"""The report of `assess refinement`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from pandas import DataFrame

from funnelfold.assessment.habits import ADVENTUROUS, CONSERVATIVE, spreads
from funnelfold.assessment.improvement import leading_groups, measured
from funnelfold.assessment.result import SELECTIONS, Assessment
from funnelfold.assessment.statistics import ALPHA, wins_needed
from funnelfold.formats.submissions import NULL, Role
from funnelfold.report import assess_refinement_figures as figures
from funnelfold.report import charts
from funnelfold.report.assess_refinement_figures import GAIN, TITLES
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

TOP_GROUPS = 10
MOST_SHOWN = 50  # rows of a figure
CREDIT = "A re-implementation of the CASP9 refinement assessment (MacCallum et al., Proteins, 2011)."
HISTOGRAMS = "The percentages are of models made worse and better; each end bar holds all beyond it."


@dataclass(frozen=True, eq=False)
class _Page:
    result: Assessment

    def of_role(self, role: Role) -> DataFrame:
        models = self.result.tables["models"]
        return models[models.role == role]

    @cached_property
    def models(self) -> DataFrame:
        return self.of_role(Role.SUBMISSION)

    @cached_property
    def top(self) -> list[str]:
        return list(leading_groups(self.result.groups, "best").group.head(TOP_GROUPS))

    def findings(self) -> Iterator[Block]:
        for selection in SELECTIONS:
            groups = of_selection(self.result.groups, selection)
            null, others = groups[groups.group == NULL].iloc[0], groups[groups.group != NULL]
            if others.empty:
                continue
            leader = leading_groups(self.result.groups, selection).iloc[0]
            better = others.group[others.verdict == "better"]
            yield (
                f"{SELECTION_TITLES[selection]}: {leader.group} leads the groups, changing GDT-HA by "
                f"{leader.delta_gdt_ha:+.2f} over {counted(leader.targets, 'target')} (p = "
                f"{leader.p_gdt_ha:.2g}). The Null group, which leaves the start alone, ranks "
                f"{null['rank']:.0f} of {groups['rank'].count()}. Significantly better than it overall: "
                f"{named(better) or 'none'}. Indistinguishable: "
                f"{(others.verdict == 'indistinguishable').sum()}; worse: "
                f"{(others.verdict == 'worse').sum()}."
            )
        weights = self.result.options.all_weights
        yield (
            "The overall score is the weighted mean of robust Z-scores: "
            + ", ".join(f"{TITLES[name]} {weights[name]:g}" for name in measured(self.models))
            + ". Every improvement is signed so that positive is better."
        )

    def overview(self) -> Iterator[Block]:
        draw = partial(figures.improvements, {"All models": self.models}, 1.0)
        yield Picture.of(draw, f"Improvements of all models of all groups, by score. {HISTOGRAMS}")
        yield from whole_table(self.result, "scores", "By score")
        rows = {group: self.models[self.models.group == group] for group in self.top}
        caption = f"Improvements of all models of the top groups, ordered by their best models. {HISTOGRAMS}"
        yield Picture.of(partial(figures.improvements, rows, 0.34), caption)

    def ranking(self, selection: str) -> Iterator[Block]:
        groups = of_selection(self.result.groups, selection)
        if len(groups) == 1:
            yield "No group has a model 1."
            return
        if selection == "best":
            yield (
                "Each group's best model of a target by the overall score, picked with hindsight. This "
                "rewards a group that keeps one model close to the start, so first models are the fairer "
                "test."
            )
        yield Picture.of(
            partial(figures.group_margins, groups.head(MOST_SHOWN)),
            "The groups in order of rank, beside the Null group. Tests are Wilcoxon's, two-sided at "
            f"{ALPHA}, with no correction for their number. A point's area follows the number of targets "
            "attempted, and each panel has its own scale." + shortened(groups, MOST_SHOWN, "groups"),
        )
        columns = ["group", "rank", "targets", "z_overall", "verdict", "p_overall"]
        columns += [f"{kind}_{name}" for name in measured(groups) for kind in ("delta", "p")]
        yield table_block("The ranking", "groups", groups[columns], selection == "first")

    def significance(self) -> Iterator[Block]:
        count = len(self.result.targets)
        yield (
            f"With {counted(count, 'target')}, no result can be significant; that takes six at least."
            if not wins_needed(count) <= count
            else f"With {count} targets, a group must improve {wins_needed(count):.0f} to pass the two-sided "
            "sign test. Wilcoxon's test also weighs the sizes of the changes."
        )
        yield (
            "The targets needed are those with which a group that went on as it did here would differ "
            "significantly from the Null group four times in five, for better or for worse."
        )
        groups = self.result.groups[self.result.groups.group != NULL]
        columns = groups.filter(regex="^(group|selection|targets.*|wins_.*|losses_.*|(delta|p)_gdt_ha)$")
        yield table_block("Wins, and targets needed", "groups", columns)

    def weights(self) -> Iterator[Block]:
        table = self.result.tables["sensitivity"]
        panels = {
            SELECTION_TITLES[x]: of_selection(table, x).set_index("group").head(MOST_SHOWN)
            for x in SELECTIONS
        }
        yield Picture.of(
            partial(charts.rank_ranges, panels, "Middle 90% of its ranks under random weights"),
            f"How the ranks depend on the weights. {self.result.options.trials:,} weightings are drawn "
            "evenly from all possible ones. A long bar marks a group that is good at some scores and poor "
            "at others.",
        )
        yield from whole_table(
            self.result, "sensitivity", "Ranks under equal weights, and by each score alone"
        )

    def ability(self) -> Iterator[Block]:
        if (table := self.result.tables.get("ranking")) is None:
            yield "No group has two different models of one target, so there is no order to judge."
            return
        better = table.group[table.verdict == "better"]
        yield f"Groups that order their models better than chance: {named(better) or 'none'}."
        yield Picture.of(
            partial(figures.ranking_ability, table),
            "Each group's ability to order its models, against its improvement. The band holds 95% of "
            "random orders. It is wider for fewer targets or models, so each point is coloured by its own; "
            "areas follow the targets.",
        )
        yield from whole_table(self.result, "ranking", "Ranking ability")

    def breadth(self) -> Iterator[Block]:
        models = self.models[self.models.group.isin(self.top)]
        if "gdt_ha_to_start" in models and len(models := models.dropna(subset="gdt_ha_to_start")):
            near = models.gdt_ha_to_start
            yield Picture.of(
                partial(
                    charts.joint, near, models.delta_gdt_ha, "GDT-HA to the start (100 is unchanged)", GAIN
                ),
                f"Breadth of sampling against improvement, for all models of the top groups. "
                f"{(near >= CONSERVATIVE).mean():.0%} are conservative, at {CONSERVATIVE} or more, and "
                f"{(near < ADVENTUROUS).mean():.0%} are adventurous, below {ADVENTUROUS}.",
            )
        elif len(sets := spreads(models)):
            across = "Range of GDT-HA among a group's models of one target"
            yield Picture.of(
                partial(charts.joint, sets.spread, sets["mean"], across, f"{GAIN}, mean of those models"),
                "Breadth of sampling against improvement, for the top groups. These scores do not say how "
                "far a model moved from its start, so the range of a group's models stands in for that. It "
                "misses a group whose models all move far together.",
            )
        yield from whole_table(self.result, "breadth", "Breadth by group")

    def targets(self) -> Iterator[Block]:
        targets = self.result.targets
        rows = {name: self.models[self.models.target == name] for name in targets.target.head(MOST_SHOWN)}
        caption = (
            f"Improvements of all models by target, the most often improved in GDT-HA first. {HISTOGRAMS}"
        )
        yield Picture.of(
            partial(figures.improvements, rows, 0.24), caption + shortened(targets, MOST_SHOWN, "targets")
        )
        if len(targets) > 2:
            yield Picture.of(
                partial(figures.difficulty, targets), "Whether the start tells how easy a target is."
            )
        yield from whole_table(
            self.result, "difficulty", "The start's score against the share of models that improve it"
        )
        yield from whole_table(self.result, "targets", "The targets")

    def correlations(self) -> Iterator[Block]:
        if (table := self.result.tables.get("correlations")) is not None and table.spearman.notna().any():
            caption = "Correlations among the improvements in each score, over all models."
            yield Picture.of(partial(figures.correlations, table), caption)
            yield from whole_table(self.result, "correlations", "Correlations")

    def ensembles(self) -> Iterator[Block]:
        if (table := self.result.tables.get("ensembles")) is not None:
            yield Picture.of(
                partial(figures.ensembles, table),
                "What each group sampled and what it picked, averaged over its targets. Sampling fails if "
                "the ensemble's best is no gain; selection fails if the first model is no better than the "
                "mean.",
            )
            yield from whole_table(self.result, "ensembles", "By group and target")

    def rounds(self) -> Iterator[Block]:
        if (table := self.result.tables.get("rounds")) is not None:
            yield Picture.of(
                partial(figures.rounds, table[table.score == "gdt_ha"]),
                f"Two rounds, joined by the reference group {self.result.options.reference_group}. Its "
                "margin is over the start, and a change in that tells of the targets. The others' margins "
                "are over the reference, and a change in those is progress. The top group is chosen with "
                "hindsight.",
            )
            yield from whole_table(
                self.result, "rounds", "Margins in each score, with Mann-Whitney's p", True
            )

    def experiments(self) -> Iterator[Block]:
        if "noe_groups" in self.result.tables:
            draw = partial(figures.noe, self.models.dropna(subset="delta_noe_violation"))
            yield Picture.of(
                draw, "Agreement with NOE restraints against GDT-HA, for all models. Up and right are better."
            )
            yield from whole_table(self.result, "noe_groups", "Falls in NOE violation by group", True)
        if "mr_targets" in self.result.tables:
            models, starts = (x.dropna(subset="mr_z") for x in (self.models, self.of_role(Role.START)))
            yield Picture.of(
                partial(figures.replacement, models, starts), "Molecular replacement against GDT-HA."
            )
            yield from whole_table(
                self.result, "mr_targets", "The start, the best model and the reference", True
            )
            yield from whole_table(
                self.result, "mr_groups", "Targets taken from unlikely to likely to solve", True
            )


def refinement_assessment_page(result: Assessment) -> str:
    page = _Page(result)
    of_submissions = {
        "Findings": page.findings(),
        "Improvements": page.overview(),
        "First models": page.ranking("first"),
        "Cherry-picked models": page.ranking("best"),
        "Significance": page.significance(),
        "Weights": page.weights(),
        "Ranking ability": page.ability(),
        "Breadth of sampling": page.breadth(),
        "Target difficulty": page.targets(),
        "Correlations": page.correlations(),
    }
    parts = (of_submissions if len(page.models) else {}) | {
        "Sampling and selection": page.ensembles(),
        "Two rounds": page.rounds(),
        "Experimental data": page.experiments(),
        "Exclusions and notes": exclusion_blocks(result),
    }
    models = result.tables["models"]
    models = models[models.role.isin([Role.SUBMISSION, Role.ENSEMBLE])]
    lead = f"{counted(len(models), 'model')} from {counted(models.group.nunique(), 'group')}"
    lead += f", of {counted(models.target.nunique(), 'target')}."
    return render("Assessment of refinement", lead, (Section(k, list(x)) for k, x in parts.items()), CREDIT)
