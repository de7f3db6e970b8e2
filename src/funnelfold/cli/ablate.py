"""`funnelfold ablate`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from funnelfold.assessment.ablation.options import AXES, CHOICES, AblateOptions, NetworkSize
from funnelfold.cli.common import SOME_FAILED, Threads, command
from funnelfold.cli.tables import Format, TableFormat, print_ranking
from funnelfold.cli.template_options import LibraryFile
from funnelfold.prediction.options import Effort

# What the aligned table shows, with decimals; the other formats give every column.
SHOWN = {"variant": None, "selection": None, "rank": 0, "gdt_ts": 2, "delta_mean": 2, "p": 4, "share_won": 2}
SHOWN |= {"rank_in_round": 0, "mean_rank_in_round": 1}


def _axis(name: str) -> Any:
    return Option(metavar="A,B", help=f"Any of {', '.join(CHOICES[name])}.")


@dataclass(frozen=True)
class Ablate:
    """Which components help? Run the pipeline's variants on a benchmark, and compare them."""

    benchmark: Annotated[
        list[Path],
        Argument(metavar="BENCHMARK...", help="A folder with targets.fasta and natives/.", readable=False),
    ]
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The folder for the results.")]
    evidence: Annotated[str, _axis("evidence")] = ",".join(AblateOptions.evidence)
    search: Annotated[str, _axis("search")] = ",".join(AblateOptions.search)
    select: Annotated[str, _axis("select")] = ",".join(AblateOptions.select)
    effort: Annotated[Effort, Option(help="Sets every search's budget.")] = AblateOptions.effort
    round: Annotated[
        list[Path] | None, Option(metavar="INPUT", help="Groups' scores or models, to be ranked among.")
    ] = None
    baseline: Annotated[
        str | None,
        Option(metavar="EVIDENCE/SEARCH/SELECT", help="Set the others against it.", show_default="predict's"),
    ] = None
    every: Annotated[int, Option(metavar="N", help="Take only every Nth target.")] = AblateOptions.every
    language_model: Annotated[NetworkSize, Option(help="ESM-2 650M or 35M.")] = AblateOptions.language_model
    msa: Annotated[Path | None, Option(metavar="DIR", help="An alignment for each target.")] = None
    library: LibraryFile = None
    trials: Annotated[int, Option(help="Random sets of domains.")] = AblateOptions.trials
    drop: Annotated[int, Option(help="Domains to leave out of each.")] = AblateOptions.drop
    floor: Annotated[float, Option(help="The lowest z-score that counts in a round.")] = AblateOptions.floor
    seed: Annotated[int, Option(min=0, help="Of the searches and the trials.")] = AblateOptions.seed
    report: Annotated[bool, Option(help="Write report.html beside the tables.")] = True
    overwrite: Annotated[bool, Option("--overwrite", help="Run every search again.")] = False
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        from funnelfold.api.ablate import ablate

        chosen = {field.name: getattr(self, field.name) for field in fields(AblateOptions)}
        chosen |= {axis: tuple(chosen[axis].lower().replace(",", " ").split()) for axis in AXES}
        with command() as progress:
            result = ablate(
                self.benchmark,
                self.output,
                AblateOptions(**chosen),
                round=self.round or (),
                msa=self.msa,
                library=self.library,
                report=self.report,
                overwrite=self.overwrite,
                threads=self.threads,
                progress=progress,
            )
            print_ranking(result.variants, SHOWN, self.style)
            progress.note(
                f"Wrote {len(result.tables)} tables{' and report.html' * self.report} in {self.output}."
            )
        if result.failures:
            raise typer.Exit(SOME_FAILED)
