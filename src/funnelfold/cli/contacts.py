"""`funnelfold contacts`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from funnelfold.cli.common import Threads, command
from funnelfold.cli.tables import Format, TableFormat, print_table
from funnelfold.errors import InputError
from funnelfold.prediction.options import ContactMethod, LanguageModelSize, PredictOptions

COLUMNS = {"range": None, "top": None, "acc": 2, "xd": 2, "pairs": 0, "wanted": 0}


@dataclass(frozen=True)
class Contacts:
    """Predict contacts as a CASP RR file and a picture, or score anyone's RR file against a structure."""

    source: Annotated[
        Path, Argument(metavar="INPUT", help="One sequence, an alignment, or an RR file.", readable=False)
    ]
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE.rr", help="The picture goes beside it, as FILE.png."),
    ] = None
    method: Annotated[ContactMethod, Option(help="The source of the contacts.")] = "combined"
    reference: Annotated[Path | None, Option(help="The true structure, for Acc and Xd.")] = None
    chain: Annotated[
        str | None, Option(help="The reference's chain.", show_default="the one that matches")
    ] = None
    database: Annotated[Path | None, Option(help="A FASTA file to search for homologues.")] = None
    language_model: Annotated[LanguageModelSize, Option(help="ESM-2 650M, 35M or none.")] = (
        PredictOptions.language_model
    )
    first_residue: Annotated[int, Option(help="The first residue's number.")] = PredictOptions.first_residue
    seed: Annotated[int, Option(min=0, help="The same seed gives the same contacts.")] = PredictOptions.seed
    overwrite: Annotated[bool, Option("--overwrite", help="Replace existing files.")] = False
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        """Typer runs the command by making an instance."""
        from funnelfold.api.contacts import contacts
        from funnelfold.api.score_files import rounded

        with command() as progress:
            if self.output is None and self.reference is None:
                raise InputError("Give -o FILE.rr to write the contacts, --reference to score them, or both.")
            options = PredictOptions(
                contacts=self.method,
                language_model=self.language_model,
                first_residue=self.first_residue,
                seed=self.seed,
            )
            result = contacts(
                self.source,
                self.output,
                options,
                reference=self.reference,
                chain=self.chain,
                database=self.database,
                overwrite=self.overwrite,
                threads=self.threads,
                progress=progress,
            )
        if result.scores:
            rows = (
                {name: rounded(cell, COLUMNS[name] or 0) for name, cell in row._asdict().items()}
                for row in result.scores
            )
            print_table(COLUMNS, rows, self.style, len("medium"))
