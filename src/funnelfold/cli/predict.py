"""`funnelfold predict`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from funnelfold.cli.common import SOME_FAILED, Threads, command
from funnelfold.cli.template_options import IdentityCap, LibraryFile, LibraryTemplates, TemplateFiles
from funnelfold.prediction.options import (
    ContactList,
    Contacts,
    Effort,
    LanguageModelSize,
    Modelling,
    PredictOptions,
    Preset,
    Search,
    Selector,
)


def _choice(name: str, meaning: str) -> Any:
    """An option that a preset sets unless the user does."""
    return Option(help=meaning, show_default=getattr(PredictOptions, name))


def _per_record(meaning: str) -> Any:
    return Option(metavar="FILE", help=f"{meaning} For several records, a folder with a file each.")


@dataclass(frozen=True)
class Predict:
    """Predict five ranked all-atom models of each sequence."""

    fasta: Annotated[Path, Argument(metavar="FASTA", help="One or more protein sequences.", readable=False)]
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The folder for the results.")]
    effort: Annotated[Effort, Option(help="How long to search.")] = PredictOptions.effort
    msa: Annotated[Path | None, _per_record("An alignment.")] = None
    database: Annotated[Path | None, Option(metavar="FASTA", help="Sequences to search for homologues.")] = (
        None
    )
    restraints: Annotated[Path | None, _per_record("Your own, as CASP RR or a table.")] = None
    secondary: Annotated[Path | None, _per_record("Secondary structure from PSIPRED.")] = None
    template: TemplateFiles = None
    templates: LibraryTemplates = PredictOptions.templates
    identity_cap: IdentityCap = PredictOptions.identity_cap
    preset: Annotated[Preset | None, Option(help="The paper's choices for the next six options.")] = None
    language_model: Annotated[
        LanguageModelSize | None, _choice("language_model", "ESM-2 650M, 35M or none.")
    ] = None
    contacts: Annotated[Contacts | None, _choice("contacts", "The contacts that guide the search.")] = None
    contact_list: Annotated[
        ContactList | None, _choice("contact_list", "3 L by probability, or 1.5 L alike.")
    ] = None
    search: Annotated[Search | None, _choice("search", "How the runs are shared out.")] = None
    select: Annotated[Selector | None, _choice("select", "What chooses the five models.")] = None
    modelling: Annotated[
        Modelling | None,
        _choice("modelling", "Templates beside the network's restraints, or in their place."),
    ] = None
    library: LibraryFile = None
    first_residue: Annotated[int, Option(help="The first residue's number.")] = PredictOptions.first_residue
    keep_decoys: Annotated[bool, Option("--keep-decoys", help="Also write every decoy.")] = False
    seed: Annotated[int, Option(min=0, help="The same seed gives the same models.")] = PredictOptions.seed
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run in OUT.")] = False
    threads: Threads = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler of yours, whose workers do the work.")
    ] = None

    def __post_init__(self) -> None:
        from funnelfold.api.predict import predict

        values = ((field.name, getattr(self, field.name)) for field in fields(PredictOptions))
        chosen = {name: value for name, value in values if value is not None}
        with command() as progress:
            results = predict(
                self.fasta,
                self.output,
                PredictOptions.from_preset(self.preset, **chosen)
                if self.preset
                else PredictOptions(**chosen),
                msa=self.msa,
                database=self.database,
                restraints=self.restraints,
                secondary=self.secondary,
                template=self.template,
                library=self.library,
                overwrite=self.overwrite,
                threads=self.threads,
                scheduler=self.scheduler,
                progress=progress,
            )
        if any(result.error for result in results):
            raise typer.Exit(SOME_FAILED)
