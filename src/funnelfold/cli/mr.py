"""`funnelfold mr`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from funnelfold.cli.common import Threads, command
from funnelfold.cli.results import print_results
from funnelfold.cli.tables import Format, TableFormat

COLUMNS = {"model": None, "number": 0, "rank": 0, "z_score": 1, "llg": 1, "pack": 0, "verdict": None}
COLUMNS |= {"copies": 0, "rms": 2, "trimmed": 0, "b_column": None, "space_group": None}


@dataclass(frozen=True)
class Mr:
    """Place models in a crystal by molecular replacement, and say which of them solve it."""

    models: Annotated[
        list[Path],
        Argument(help="PDB, mmCIF or CASP TS files, or folders. Each is tried alone.", readable=False),
    ]
    data: Annotated[Path, Option(help="An MTZ or structure-factor mmCIF file.")]
    output: Annotated[Path | None, Option("--output", "-o", help="Write placed models and phases here.")] = (
        None
    )
    components: Annotated[
        list[Path] | None, Option("--with", help="A further component of the crystal. Repeat it for more.")
    ] = None
    copies: Annotated[
        int | None, Option(help="Of the model and each component.", show_default="from the solvent content")
    ] = None
    reference: Annotated[Path | None, Option(help="Superpose on this known structure; do not search.")] = None
    columns: Annotated[str | None, Option(help="The label of the amplitudes or intensities to use.")] = None
    chain: Annotated[str | None, Option(help="The models' chain.", show_default="all, as one body")] = None
    b_column: Annotated[
        str, Option(metavar="auto|plddt|error|b-factor|ignore", help="What the models' B column holds.")
    ] = "auto"
    trim: Annotated[bool, Option(help="Leave out residues that a model says are unreliable.")] = True
    resolution: Annotated[float | None, Option(help="Use data to this many Å.", show_default="about 2.5")] = (
        None
    )
    seed: Annotated[int, Option(min=0, help="Of the random placements behind the Z-score.")] = 0
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files of another run.")] = False
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        """Typer runs the command by making an instance."""
        from funnelfold.api.mr import MrOptions, mr
        from funnelfold.kernels import announcing_compilation

        with command() as progress, announcing_compilation(progress.note):
            options = MrOptions(
                columns=self.columns,
                copies=self.copies,
                chain=self.chain,
                b_column=self.b_column.lower(),
                trim=self.trim,
                resolution=self.resolution,
                seed=self.seed,
            )
            results = mr(
                self.models,
                self.data,
                self.output,
                options,
                components=self.components or (),
                reference=self.reference,
                overwrite=self.overwrite,
                threads=self.threads,
                progress=progress,
            )
        print_results(COLUMNS, results, self.style, progress)
