"""`funnelfold score`."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from funnelfold.cli.common import SOME_FAILED, Threads, command
from funnelfold.cli.tables import Format, TableFormat, print_table
from funnelfold.formats.tables import printable
from funnelfold.parallel import Dispatcher
from funnelfold.progress import SILENT, Progress

if TYPE_CHECKING:
    from funnelfold.api.score import ModelScores

MOST_NOTES = 20
# The aligned table leaves these to the notes on stderr.
NOTED_COLUMNS = ("identity", "matched", "reference_model", "reference_chain", "notes")


def _chain(name: str | None) -> str:
    return f"chain {name}" if name else "the chain"


class _Commentary:
    """Says each different thing once, of the first model that it is true of, and counts the failures."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.failures = progress, 0
        self.said: set[str] = set()

    def on(self, results: Iterable[ModelScores]) -> Iterator[ModelScores]:
        for result in results:
            self.failures += result.error is not None
            notes = list(result.notes)
            if match := result.match:
                notes.append(
                    f"{match.residues} residues of {_chain(result.chain)} match "
                    f"{_chain(match.reference_chain)} of the reference: "
                    f"{match.identity:.0%} identical, covering {match.coverage:.0%}."
                )
            for note in notes:
                if note not in self.said and len(self.said) < MOST_NOTES:
                    self.said.add(note)
                    self.progress.note(printable(f"{result.model}: {note}"))
            yield result


@dataclass(frozen=True)
class Score:
    """Score models as CASP does: against a reference, or by MolProbity alone."""

    models: Annotated[
        list[Path], Argument(help="PDB, mmCIF or CASP TS files, or folders of them.", readable=False)
    ]
    reference: Annotated[Path | None, Option(help="The true structure.")] = None
    start: Annotated[Path | None, Option(help="Also give each score as an improvement on this model.")] = None
    scores: Annotated[str | None, Option(help="Only these, such as gdt_ts,lddt.", show_default="all")] = None
    chain: Annotated[str | None, Option(help="The models' chain.", show_default="the one that matches")] = (
        None
    )
    reference_chain: Annotated[str | None, Option(help="The reference's chain.")] = None
    reference_model: Annotated[int, Option(min=1, help="Which model of a reference ensemble.")] = 1
    sphere_grinder: Annotated[str, Option(metavar="casp|spheres|atoms", help="Its variant.")] = "casp"
    per_residue: Annotated[Path | None, Option(help="Write each residue's values to this TSV file.")] = None
    outliers: Annotated[Path | None, Option(help="List clashes and torsion outliers in this TSV file.")] = (
        None
    )
    superposed: Annotated[Path | None, Option(help="Write the superposed models into this folder.")] = None
    overwrite: Annotated[bool, Option("--overwrite", help="Let those three replace existing files.")] = False
    style: Format = TableFormat.TABLE
    threads: Threads = None

    def __post_init__(self) -> None:
        """Typer runs the command by making an instance."""
        from funnelfold.api.score import ScoreOptions, Scorer
        from funnelfold.api.score_files import ScoreFiles, score_columns, score_row
        from funnelfold.formats.structures import find_structure_files
        from funnelfold.kernels import announcing_compilation

        options = ScoreOptions(
            chain=self.chain,
            reference_chain=self.reference_chain,
            reference_model=self.reference_model,
            sphere_grinder=self.sphere_grinder,
            per_residue=self.per_residue is not None,
            outliers=self.outliers is not None,
            superposed=self.superposed is not None,
        )
        with command() as progress, announcing_compilation(progress.note):
            details = ScoreFiles(self.per_residue, self.outliers, self.superposed)
            details.check(self.overwrite)
            files = find_structure_files(self.models, progress)
            scorer = Scorer.prepare(self.reference, self.start, self.scores, options, progress)
            columns = score_columns(scorer)
            if self.style == TableFormat.TABLE:
                columns = {name: places for name, places in columns.items() if name not in NOTED_COLUMNS}
            # Rows that appear on the terminal are progress enough, and a bar would draw over them.
            dispatcher = Dispatcher.create(self.threads, SILENT if sys.stdout.isatty() else progress)
            commentary = _Commentary(progress)
            results = commentary.on(details.written(scorer.stream(files, dispatcher)))
            rows = (score_row(result, columns) for result in results)
            print_table(columns, rows, self.style, max(len(str(file)) for file in files))
            if commentary.failures:
                progress.note(
                    f"{commentary.failures} of the models could not be scored; see the error column."
                )
                raise typer.Exit(SOME_FAILED)
