"""The report of `ablate`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from pandas import DataFrame

from funnelfold.assessment.ablation.analysis import LEAST_PRECISION, RIGHT_FOLD, SELECTION_MARGIN, Ablation
from funnelfold.assessment.ablation.effects import ANY
from funnelfold.assessment.ablation.options import PAPERS_VARIANT
from funnelfold.assessment.result import SELECTIONS
from funnelfold.assessment.statistics import ALPHA
from funnelfold.report import ablation_figures as figures
from funnelfold.report import charts
from funnelfold.report.assess_prediction import CREDIT, MOST_TARGETS
from funnelfold.report.assessment_blocks import (
    SELECTION_TITLES,
    counted,
    named,
    of_selection,
    shortened,
    table_block,
)
from funnelfold.report.page import Block, Picture, Section, render


@dataclass(frozen=True, eq=False)
class _Page:
    result: Ablation

    @property
    def baseline(self) -> str:
        return str(self.result.options.baseline)  # which the analysis has filled in

    def table(self, name: str, title: str, is_open: bool = False) -> Iterator[Block]:
        if name in self.result.tables:
            yield table_block(title, name, self.result.tables[name], is_open)

    def firsts(self, name: str) -> DataFrame:
        return of_selection(self.result.tables[name], "first")

    def findings(self) -> Iterator[Block]:
        baseline, tables = self.baseline, self.result.tables
        for selection in SELECTIONS:
            rows = of_selection(self.result.variants, selection).set_index("variant")
            better = rows.index[(rows.p < ALPHA) & (rows.delta_mean > 0)]
            yield (
                f"{SELECTION_TITLES[selection]}: {rows.index[0]} leads with a mean GDT_TS of "
                f"{rows.gdt_ts.iloc[0]:.1f}. The baseline, {baseline}, has {rows.gdt_ts[baseline]:.1f} and "
                f"ranks {rows['rank'][baseline]:.0f} of {len(rows)}. Significantly better than it, with no "
                f"correction for the number of tests: {named(better) or 'none'}."
            )
        if "effects" in tables:
            overall = self.firsts("effects")
            overall = overall[(overall.under == ANY) & (overall.p < ALPHA)]
            sure = [f"{x.choice} {x.mean:+.1f} on {x.control}" for x in overall.itertuples()]
            yield f"Significant for first models over the whole grid: {named(sure) or 'none'}."
        shares = tables["searches"].cpu_share
        yield (
            "A variant is named evidence/search/selector. The searches took from "
            f"{shares.min():.2f} to {shares.max():.2f} times the mean CPU time for their evidence."
        )

    def variants(self) -> Iterator[Block]:
        if len(firsts := self.firsts("variants")) > 1:
            yield Picture.of(
                partial(
                    figures.margins,
                    self.result.tables["models"].query("model == 1"),
                    firsts,
                    self.baseline,
                ),
                f"Each variant beside the baseline, the best first. Wilcoxon's tests, two-sided at {ALPHA}.",
            )
        for selection in SELECTIONS:
            rows = of_selection(self.result.variants, selection).drop(
                columns=["evidence", "search", "select"]
            )
            yield table_block(SELECTION_TITLES[selection], "variants", rows, selection == "first")

    def head_to_head(self) -> Iterator[Block]:
        if "head_to_head" in self.result.tables:
            options, order = self.result.options, self.firsts("variants").variant
            wins = self.firsts("head_to_head").pivot(index="variant", columns="rival", values="wins")
            yield Picture.of(
                partial(
                    charts.heat_map,
                    wins.loc[order, order],
                    (0, 1),
                    "Share of trials that the row wins",
                    "Rival",
                    None,
                ),
                f"First models head to head. Each of {options.trials:,} trials leaves out "
                f"{counted(options.drop, 'domain')}, and the higher mean GDT_TS wins. These shares are not "
                "p-values: a lead far too small to be significant can win most trials.",
            )

    def in_round(self) -> Iterator[Block]:
        variants, options = self.result.variants, self.result.options
        if "rank_in_round" in variants:
            ranked = variants.dropna(subset="rank_in_round").set_index("variant")
            ranked = ranked.assign(rank=ranked.rank_in_round).sort_values("mean_rank_in_round", kind="stable")
            panels = {SELECTION_TITLES[x]: of_selection(ranked, x) for x in SELECTIONS}
            yield Picture.of(
                partial(charts.rank_ranges, panels, "Middle 90% of its ranks in the trials", None),
                f"The rank that each variant would have had beside the round's {ranked.groups.max():.0f} "
                f"groups, by summed z-scores. Each of {options.trials:,} trials leaves out "
                f"{counted(options.drop, 'domain')}. The language model and the library may hold what was "
                "not known at the time of the round.",
            )

    def decoys(self) -> Iterator[Block]:
        table = self.result.tables["decoys"]
        for axis, caption in (
            (
                "search",
                "What the search does to the decoys. The energy is its own, with the restraints; right and "
                "down are better.",
            ),
            (
                "evidence",
                "What the evidence does to the decoys; right is better. The energy is without any evidence, "
                "so even true restraints tend to raise it.",
            ),
        ):
            if table[axis].nunique() > 1:
                yield Picture.of(
                    partial(figures.decoys, table, axis),
                    f"{caption} A point is a domain, and each panel has its own scales.",
                )
        yield from self.table("searches", "CPU time, and means over the domains", True)
        yield from self.table("decoy_effects", "The changes, with Wilcoxon's p")
        yield from self.table("decoys", "By domain")

    def interactions(self) -> Iterator[Block]:
        if "effects" in self.result.tables:
            yield Picture.of(
                partial(figures.effects, self.firsts("effects")),
                "What each choice adds to the first model's GDT_TS, over the whole grid and under each "
                "choice of another component. A row that changes from column to column is an interaction. "
                f"A star marks p < {ALPHA}, with no correction.",
            )
        if "interactions" in self.result.tables:
            table = self.firsts("interactions")
            sure = [
                f"{x.choice} − {x.control} changes by {x.mean:+.1f} with {x.under} in place of {x.against}"
                for x in table[table.p_holm < ALPHA].itertuples()
            ]
            yield (
                f"Of {counted(len(table), 'interaction')}, {(table.p < ALPHA).sum()} have p < {ALPHA}. "
                f"Significant after Holm's correction: {'; '.join(sure) or 'none'}."
            )
        yield from self.table("effects", "Effects")
        yield from self.table("interactions", "Interactions, the surest first")

    def diagnosis(self) -> Iterator[Block]:
        table = self.result.tables["diagnosis"]
        for variant in dict.fromkeys([self.baseline, PAPERS_VARIANT]):
            rows = table[table.variant == variant].sort_values("first", ascending=False, kind="stable")
            if len(rows):
                counts = ", ".join(f"{x} on {(rows[x] == 'failed').sum()}" for x in figures.STAGES)
                yield Picture.of(
                    partial(figures.diagnosis, rows.head(MOST_TARGETS)),
                    f"What failed for {variant}. Of {counted(len(rows), 'domain')}: {counts}."
                    + shortened(rows, MOST_TARGETS, "domains"),
                )
                yield table_block(variant, "diagnosis", rows.drop(columns="variant"))
        yield (
            f"Contacts fail if under {LEAST_PRECISION:g}% of the top L/5 at medium and long range are right. "
            f"Sampling fails if no decoy reaches a TM-score of {RIGHT_FOLD}. Selection fails if the first "
            f"model is over {SELECTION_MARGIN:g} GDT_TS below the median decoy, and so worse than chance. "
            "Decoys are measured before they are relaxed, so a first model can beat the best of them. A "
            "percentage after a name is the share of that domain that was folded as one part."
        )

    def notes(self) -> Iterator[Block]:
        cut = self.result.tables["decoys"].query(f"coverage < {figures.WHOLE}").domain.unique()
        if len(cut):
            yield (
                "Predicted domains are not assembled here. Under some evidence, the one that holds most of "
                f"these lacks over a tenth of their residues, which count as wrong: {named(cut)}."
            )
        yield from self.result.notes
        yield from self.table("failures", "Failures", True)


def ablation_page(result: Ablation) -> str:
    page, options, decoys = _Page(result), result.options, result.tables["decoys"]
    parts = {
        "Findings": page.findings(),
        "Variants": page.variants(),
        "Head to head": page.head_to_head(),
        "Rank in the round": page.in_round(),
        "Decoys": page.decoys(),
        "Interactions": page.interactions(),
        "What failed": page.diagnosis(),
        "Notes": page.notes(),
    }
    lead = f"{counted(len(options.variants), 'variant')} on {counted(decoys.domain.nunique(), 'domain')} of "
    lead += (
        f"{counted(decoys.target.nunique(), 'target')}, at {options.effort} effort with seed {options.seed}."
    )
    return render("Ablation of the pipeline", lead, (Section(k, list(x)) for k, x in parts.items()), CREDIT)
