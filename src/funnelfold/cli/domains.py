"""`funnelfold domains`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from funnelfold.cli.common import SOME_FAILED, Threads, command
from funnelfold.cli.tables import Format, TableFormat, print_table
from funnelfold.cli.template_options import LibraryFile, LibraryTemplates, TemplateFiles
from funnelfold.formats.tables import Row
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import LanguageModelSize, PredictOptions

COLUMNS = {"target": None, "domains": 0, "boundaries": None, "regions": None, "error": None}
# A column of the aligned table is as wide as its heading. Errors are on stderr already.
HEADINGS = {"target": 0, "domains": 0, "boundaries": len("1-100,401-500;101-200;201-400"), "regions": 0}


def domains(
    fasta: Annotated[Path, Argument(metavar="FASTA", help="One or more protein sequences.", readable=False)],
    msa: Annotated[
        Path | None,
        Option(metavar="FILE", help="An alignment. For several records, a folder with a file each."),
    ] = None,
    language_model: Annotated[
        LanguageModelSize, Option(help="ESM-2 650M, 35M or none.")
    ] = PredictOptions.language_model,
    template: TemplateFiles = None,
    templates: LibraryTemplates = PredictOptions.templates,
    library: LibraryFile = None,
    first_residue: Annotated[int, Option(help="The first residue's number.")] = PredictOptions.first_residue,
    style: Format = TableFormat.TABLE,
    threads: Threads = None,
) -> None:
    """Divide each sequence into domains; point out disordered tails, signal peptides and membrane helices."""
    from funnelfold.api.domains import DomainBatch

    failed = []
    names = {name: name for name in COLUMNS}
    if style == TableFormat.TABLE:
        names = {name: name.ljust(width) for name, width in HEADINGS.items()}

    def rows(batch: DomainBatch) -> Iterator[Row]:
        for result in batch:
            failed.append(result.error is not None)
            row = result.row()
            yield {heading: row.get(name) for name, heading in names.items()}

    with command() as progress:
        options = PredictOptions(
            language_model=language_model, templates=templates, first_residue=first_residue
        )
        dispatcher = Dispatcher.create(threads, progress)
        batch = DomainBatch.prepare(fasta, options, dispatcher, msa=msa, template=template, library=library)
        columns = {heading: COLUMNS[name] for name, heading in names.items()}
        print_table(columns, rows(batch), style, max(len(record.name) for record in batch.records))
    if any(failed):
        raise typer.Exit(SOME_FAILED)
