"""`funnelfold serve`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from funnelfold.cli.common import Threads, command, stderr
from funnelfold.errors import FunnelfoldError
from funnelfold.server.settings import Limits, Settings


@dataclass(frozen=True)
class Serve:
    """Serve pages and a JSON API that predict, refine and score."""

    data: Annotated[Path, Option(metavar="DIR", help="Where the jobs are kept.")] = Path("funnelfold-jobs")
    host: Annotated[str, Option(help="The address to listen on. Any but loopback needs a token.")] = (
        Settings.host
    )
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = Settings.port
    token: Annotated[
        str | None, Option(envvar="FUNNELFOLD_TOKEN", help="A secret that clients must give.")
    ] = None
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A name for the server; repeatable.")
    ] = None
    max_upload: Annotated[int, Option(min=1, help="MB in one job.")] = Limits.upload_megabytes
    max_residues: Annotated[int, Option(min=1, max=Limits.residues, help="In one chain.")] = Limits.residues
    max_records: Annotated[int, Option(min=1, max=1000, help="Sequences or files in one job.")] = (
        Limits.records
    )
    max_queue: Annotated[int, Option(min=1, help="Jobs that may wait.")] = Limits.queue
    threads: Threads = None

    def __post_init__(self) -> None:
        with command():
            settings = self._settings()
            try:
                from funnelfold.server.app import serve
            except ModuleNotFoundError as error:
                raise FunnelfoldError(
                    f"The web service needs {error.name}. In the clone, run: pip install '.[server]'"
                ) from None
            serve(settings, stderr.print)

    def _settings(self) -> Settings:
        limits = Limits(
            upload_megabytes=self.max_upload,
            residues=self.max_residues,
            records=self.max_records,
            queue=self.max_queue,
        )
        names = tuple(self.allow_host or ())
        return Settings(
            data=self.data,
            host=self.host,
            port=self.port,
            token=self.token,
            names=names,
            threads=self.threads,
            limits=limits,
        )
