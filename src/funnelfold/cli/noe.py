"""`funnelfold noe`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from funnelfold.cli.common import Threads, command
from funnelfold.cli.results import print_results
from funnelfold.cli.tables import Format, TableFormat
from funnelfold.errors import InputError
from funnelfold.formats.files import write_atomic
from funnelfold.formats.tables import printable, tsv_line

if TYPE_CHECKING:
    from funnelfold.api.noe import NoeResult

COLUMNS = {"model": None, "number": 0, "models": 0, "mean_violation": 4, "max_violation": 2, "restraints": 0}
COLUMNS |= {"unmatched": 0, "over_0_1": 0, "over_0_3": 0, "over_0_5": 0, "worst": None}


def _violations_text(results: list[NoeResult]) -> str:
    from funnelfold.api.noe import Violation

    rows = (
        [
            str(result.model),
            result.number,
            *(round(each, 3) if isinstance(each, float) else each for each in row),
        ]
        for result in results
        for row in result.violations
    )
    return tsv_line(("model", "number", *Violation._fields)) + "".join(map(tsv_line, rows))


@dataclass(frozen=True)
class Noe:
    """Judge models and ensembles by how far they violate NOE restraints."""

    models: Annotated[
        list[Path], Argument(help="PDB, mmCIF or CASP TS files, or folders of them.", readable=False)
    ]
    restraints: Annotated[
        list[Path], Option(help="A NEF, NMR-STAR, XPLOR/CNS or CYANA file. Repeat it for more.")
    ]
    ensemble: Annotated[bool, Option("--ensemble", help="Average over all files, not over each.")] = False
    violations: Annotated[
        Path | None, Option(help="List violated and unmatched restraints in this TSV file.")
    ] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Let that list replace an existing file.")] = False
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        """Typer runs the command by making an instance."""
        from funnelfold.api.noe import WORST, noe
        from funnelfold.kernels import announcing_compilation

        with command() as progress, announcing_compilation(progress.note):
            if (path := self.violations) and path.exists():
                if path.is_dir() or path.resolve() in map(Path.resolve, (*self.models, *self.restraints)):
                    raise InputError(f"{path} is a folder or an input; choose another path for --violations.")
                if not self.overwrite:
                    raise InputError(f"{path} is in use; choose another path, or pass --overwrite.")
            results = noe(
                self.models,
                self.restraints,
                ensemble=self.ensemble,
                details=path is not None,
                threads=self.threads,
                progress=progress,
            )
            if path:
                write_atomic(path, _violations_text(results))
            if self.ensemble or len({each.model for each in results}) == 1:
                for row in [each for each in results[-1].violations if each.violation][:WORST]:
                    text = f"Violated by {row.violation:.2f} Å: {row.restraint}, limit {row.upper:g} Å."
                    progress.note(printable(text))
        print_results(COLUMNS, results, self.style, progress)
