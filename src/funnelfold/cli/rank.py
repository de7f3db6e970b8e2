"""`funnelfold rank`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from funnelfold.cli.common import Threads, command
from funnelfold.cli.refine import LanguageModel, Templates
from funnelfold.cli.results import print_results
from funnelfold.cli.tables import Format, TableFormat

COLUMNS = {"model": None, "number": 0, "rank": 0} | dict.fromkeys(
    ("quality", "single", "consensus", "plddt"), 1
)
COLUMNS |= {"energy": 3, "prosa": 3, "dope": 2, "cluster": 0, "coverage": 2}


@dataclass(frozen=True)
class Rank:
    """Estimate the quality of models of one sequence with no reference, and put the best first."""

    models: Annotated[
        list[Path], Argument(help="PDB, mmCIF or CASP TS files, or folders of them.", readable=False)
    ]
    sequence: Annotated[
        Path | None, Option(metavar="FASTA", help="The whole target.", show_default="the fullest model's")
    ] = None
    chain: Annotated[str | None, Option(help="The models' chain.", show_default="the one that matches")] = (
        None
    )
    per_residue: Annotated[Path | None, Option(help="Write each residue's estimates to this TSV file.")] = (
        None
    )
    qa: Annotated[Path | None, Option(help="Write the estimates to this CASP QA file.")] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Let those two replace existing files.")] = False
    language_model: LanguageModel = "large"
    templates: Templates = True
    seed: Annotated[int, Option(min=0, help="The same seed gives the same estimates.")] = 0
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        from funnelfold.api.rank import RankOptions, rank

        others = {name: value for name, value in vars(self).items() if name != "style"}
        options = RankOptions(**{field.name: others.pop(field.name) for field in fields(RankOptions)})
        with command() as progress:
            print_results(COLUMNS, rank(options=options, progress=progress, **others), self.style, progress)
