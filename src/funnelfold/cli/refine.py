"""`funnelfold refine`."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from funnelfold.cli.common import Threads, command
from funnelfold.refinement.options import ModelSize, RefineOptions, Strategy

LanguageModel = Annotated[ModelSize, Option(help="ESM-2 650M or 35M.")]
Templates = Annotated[bool, Option(help="Look for templates in the library.")]


@dataclass(frozen=True)
class Refine:
    """Refine a model from any source into five ranked ones."""

    model: Annotated[Path, Argument(metavar="MODEL", help="A PDB, mmCIF or CASP TS file.", readable=False)]
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="The folder for the results.")]
    strategy: Annotated[Strategy, Option(help="auto mixes the next two, region by region.")] = (
        RefineOptions.strategy
    )
    focus: Annotated[str | None, Option(help="Regions known to be wrong, such as 45-58,75-79.")] = None
    chain: Annotated[str | None, Option(help="The chain to refine.", show_default="the longest")] = None
    symmetry: Annotated[bool, Option("--symmetry", help="Keep clear of the crystal neighbours.")] = False
    msa: Annotated[Path | None, Option(metavar="FILE", help="An alignment.")] = None
    restraints: Annotated[Path | None, Option(metavar="FILE", help="Your own, in the model's numbering.")] = (
        None
    )
    template: Annotated[
        list[Path] | None, Option(metavar="FILE", help="A structure, or HHsearch's result; repeatable.")
    ] = None
    templates: Templates = RefineOptions.templates
    library: Annotated[Path | None, Option(help="From `library build`.", show_default="packaged")] = None
    language_model: LanguageModel = RefineOptions.language_model
    picoseconds: Annotated[float, Option(help="The length of --strategy dynamics.")] = (
        RefineOptions.picoseconds
    )
    keep_decoys: Annotated[bool, Option("--keep-decoys", help="Also write the whole ensemble.")] = False
    seed: Annotated[int, Option(min=0, help="The same seed gives the same models.")] = RefineOptions.seed
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier run in OUT.")] = False
    threads: Threads = None

    def __post_init__(self) -> None:
        from funnelfold.api.refine import refine

        others = dict(vars(self))
        with command() as progress:
            options = RefineOptions(**{field.name: others.pop(field.name) for field in fields(RefineOptions)})
            refine(options=options, progress=progress, **others)
