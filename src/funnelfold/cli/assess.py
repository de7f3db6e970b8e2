"""`funnelfold assess refinement` and `funnelfold assess prediction`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from funnelfold.assessment.options import AssessOptions, parse_weights
from funnelfold.cli.common import SOME_FAILED, Threads, command
from funnelfold.cli.tables import Format, TableFormat, print_ranking
from funnelfold.progress import Progress

# What the aligned table shows of the ranking, with decimals; the other formats give every column.
SHOWN = {"group": None, "selection": None, "range": None, "rank": 0, "targets": 0, "z_overall": 2}
SHOWN |= {"delta_gdt_ha": 2, "p_gdt_ha": 4, "p_overall": 4, "verdict": None}
SHOWN |= {"gdt_ts": 2, "mean_rank": 1, "acc": 1, "xd": 1}

assess = typer.Typer(no_args_is_help=True, help="Assess many groups on many targets, as CASP's assessors do.")


@dataclass(frozen=True)
class _Assess:
    inputs: Annotated[
        list[Path],
        Argument(
            metavar="INPUT...", help="Folders of targets, manifests, or tables of scores.", readable=False
        ),
    ]
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The folder for the results.")]
    only_group: Annotated[list[str] | None, Option(help="Assess only the groups so named; repeat it.")] = None
    skip_target: Annotated[list[str] | None, Option(help="Leave this target out; repeat it.")] = None
    servers: Annotated[bool, Option("--servers", help="Only the groups that CASP's tables mark so.")] = False
    trials: Annotated[int, Option(help="Random weightings, or random sets of targets.")] = 1000
    seed: Annotated[int, Option(help="Of those trials.")] = 0
    report: Annotated[bool, Option(help="Write report.html beside the tables.")] = True
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the results of another run.")] = False
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def run(
        self, kind: Literal["refinement", "prediction"], earlier: list[Path], progress: Progress, **own: Any
    ) -> None:
        from funnelfold import assess as assess_round

        options = AssessOptions(
            only_groups=tuple(self.only_group or ()),
            skip_targets=tuple(self.skip_target or ()),
            servers=self.servers,
            trials=self.trials,
            seed=self.seed,
            **own,
        )
        result = assess_round(
            kind,
            self.inputs,
            self.output,
            options,
            earlier=earlier,
            report=self.report,
            overwrite=self.overwrite,
            threads=self.threads,
            progress=progress,
        )
        ranking = result.groups if len(result.groups) else result.tables["contact_groups"]
        print_ranking(ranking, SHOWN, self.style)
        progress.note(
            f"Wrote {len(result.tables)} tables{' and report.html' * self.report} in {self.output}."
        )
        if result.failures:
            progress.note(f"{result.failures} of the files or models could not be used; see exclusions.tsv.")
            raise typer.Exit(SOME_FAILED)


@assess.command("refinement")
@dataclass(frozen=True)
class Refinement(_Assess):
    """Did the groups improve their starts? The analyses of the CASP9 refinement assessment."""

    weights: Annotated[
        str, Option(help="Of the overall score, as gdt_ha=2,rmsd=0.", show_default="gdt_ha 4, the others 1")
    ] = ""
    min_targets: Annotated[int, Option(help="A group with fewer targets gets no rank.")] = 1
    experiments: Annotated[bool, Option(help="Use the targets' NOE and diffraction data.")] = True
    earlier: Annotated[list[Path] | None, Option(help="An input of an earlier round, to compare with.")] = (
        None
    )
    reference_group: Annotated[str | None, Option(help="The group that ran one method in both rounds.")] = (
        None
    )
    earlier_reference_group: Annotated[str | None, Option(help="Its name then, if that differs.")] = None

    def __post_init__(self) -> None:
        """Typer runs the command by making an instance."""
        with command() as progress:
            self.run(
                "refinement",
                self.earlier or [],
                progress,
                weights=parse_weights(self.weights),
                min_targets=self.min_targets,
                experiments=self.experiments,
                reference_group=self.reference_group,
                earlier_reference_group=self.earlier_reference_group,
            )


@assess.command("prediction")
@dataclass(frozen=True)
class Prediction(_Assess):
    """Who predicted structures and contacts best? The analyses of the RBO Aleph paper."""

    group: Annotated[
        str | None, Option(help="Set this group against the others.", show_default="the winner")
    ] = None
    floor: Annotated[float, Option(help="The lowest z-score that counts; CASP uses 0 and -2.")] = 0.0
    drop: Annotated[int, Option(help="Targets to leave out of each trial.")] = 5

    def __post_init__(self) -> None:
        with command() as progress:
            self.run("prediction", [], progress, group=self.group, floor=self.floor, drop=self.drop)
