"""Putting the service together, and running it."""

import socket
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from filelock import FileLock, Timeout
from starlette.exceptions import HTTPException

from funnelfold import __version__
from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.server import pages, routes
from funnelfold.server.guard import Guard, refusal
from funnelfold.server.jobs import Jobs, QueueFullError
from funnelfold.server.runner import Runner, without_folders
from funnelfold.server.service import Service
from funnelfold.server.settings import Settings

RETRY_AFTER = "60"  # seconds


def _explain(request: Request, error: Exception) -> Response:
    """Every refusal is one sentence in `detail`, or on a page."""
    match error:
        case HTTPException(status_code=status, detail=detail):
            if not request.scope["path"].startswith("/api/"):
                return pages.page("refusal", status, tab="", detail=detail)
            return refusal(status, detail)
        case RequestValidationError():
            faults = (f"{'.'.join(map(str, each['loc'][1:]))}: {each['msg']}." for each in error.errors())
            return refusal(422, " ".join(faults))
        case QueueFullError():
            return refusal(429, str(error), {"Retry-After": RETRY_AFTER})
        case FunnelfoldError():
            return refusal(422, without_folders(str(error), request.app.state.service.jobs.data))
    return refusal(507, f"The server's storage failed: {getattr(error, 'strerror', None) or error}.")


@contextmanager
def application(settings: Settings) -> Iterator[Guard]:
    """The ASGI application, with its queue open and its worker running."""
    data = settings.data.resolve()
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(data / "server.lock", timeout=1))
        except Timeout:
            raise InputError(f"Another server is using {data}. Stop it, or choose another --data.") from None
        jobs = Jobs(data)
        stack.callback(jobs.close)
        runner = Runner(jobs, settings.threads)
        stack.callback(runner.stop)
        app = FastAPI(title="funnelfold", version=__version__, docs_url=None, redoc_url=None)
        app.state.service = Service(settings, jobs, runner)
        app.include_router(routes.router)
        app.include_router(pages.router)
        app.mount("/static", StaticFiles(packages=[(__package__, "static")]))
        for kind in (
            HTTPException,
            RequestValidationError,
            FunnelfoldError,
            OSError,
            sqlite3.OperationalError,
        ):
            app.add_exception_handler(kind, _explain)
        yield Guard(app, settings)


def serve(settings: Settings, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C or SIGTERM. Requests are not logged, since their paths hold the jobs' ids."""
    host, is_six = settings.host, ":" in settings.host
    try:
        listener = socket.create_server(
            (host, settings.port), family=socket.AF_INET6 if is_six else socket.AF_INET
        )
    except OSError as error:
        raise InputError(f"Cannot listen on {host}, port {settings.port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with listener, application(settings) as app, suppress(KeyboardInterrupt):
        address = f"{f'[{host}]' if is_six else host}:{listener.getsockname()[1]}"
        announce(f"Serving at http://{address} with the jobs in {settings.data}. Ctrl-C stops it.")
        config = uvicorn.Config(
            app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2
        )
        uvicorn.Server(config).run([listener])
