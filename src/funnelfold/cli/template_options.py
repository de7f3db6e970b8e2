"""The options of every command that uses templates."""

from pathlib import Path
from typing import Annotated

from typer import Option

TemplateFiles = Annotated[
    list[Path] | None,
    Option(metavar="FILE", help="A structure to build on, or an .hhr file of HHsearch. May be repeated."),
]
LibraryTemplates = Annotated[
    bool, Option("--templates/--no-templates", help="Search the library for templates.")
]
IdentityCap = Annotated[
    float, Option(metavar="PERCENT", help="Leave out the library's templates that are more identical.")
]
LibraryFile = Annotated[Path | None, Option(help="From `library build`.", show_default="packaged")]
