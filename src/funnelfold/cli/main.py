"""The `funnelfold` command. Each subcommand imports its heavy libraries only when it runs."""

import atexit
import gc
import os
from typing import Annotated

import typer

from funnelfold import __version__
from funnelfold.cli.ablate import Ablate
from funnelfold.cli.assess import assess
from funnelfold.cli.contacts import Contacts
from funnelfold.cli.domains import domains
from funnelfold.cli.download import download
from funnelfold.cli.inspect import Inspect
from funnelfold.cli.library import library
from funnelfold.cli.mr import Mr
from funnelfold.cli.noe import Noe
from funnelfold.cli.predict import Predict
from funnelfold.cli.rank import Rank
from funnelfold.cli.refine import Refine
from funnelfold.cli.score import Score
from funnelfold.cli.serve import Serve
from funnelfold.parallel import ONE_BLAS_THREAD

COLLECT_AFTER = 200_000  # new objects

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command("predict")(Predict)
app.command("contacts")(Contacts)
app.command()(domains)
app.command("refine")(Refine)
app.command("rank")(Rank)
app.command("inspect")(Inspect)
app.command("score")(Score)
app.command("noe")(Noe)
app.command("mr")(Mr)
app.add_typer(assess, name="assess")
app.command("ablate")(Ablate)
app.command()(download)
app.command("serve")(Serve)
app.add_typer(library, name="library")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"funnelfold {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Predict, refine and assess protein structures on an ordinary CPU."""


def main() -> None:
    os.environ.update(ONE_BLAS_THREAD)
    # Loading Numba makes many lasting objects; sifting them for cycles would be a fifth of a short run.
    gc.set_threshold(COLLECT_AFTER)
    atexit.register(gc.freeze)
    app()
