"""The workers of a Dask cluster. They need the same funnelfold as the client, and none of its files."""

import pickle
import threading
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from funnelfold import __version__
from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.parallel import WorkerDied, Workers, WorkersError, one_blas_thread, pack
from funnelfold.progress import SILENT, Progress

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 10
KEPT_FUNCTIONS = 4  # on a worker, which several runs may share

_functions: dict[str, Callable[[Any], Any]] = {}
_unpacking = threading.Lock()


def _run(version: str, name: str, function: bytes, item: bytes) -> bytes:
    """On a worker. The function is unpacked once, so what it loads lasts.

    All travels as bytes: Dask would hand out read-only arrays, and run a job again on a used generator.
    """
    if version != __version__:
        raise WorkersError(
            f"A worker has funnelfold {__version__}, and this machine {version}. Make them agree."
        )
    with _unpacking:
        unpacked = _functions[name] = _functions.pop(name) if name in _functions else pickle.loads(function)
        if len(_functions) > KEPT_FUNCTIONS:
            del _functions[next(iter(_functions))]
    with one_blas_thread():
        return pack(unpacked(pickle.loads(item)))


class Cluster(Workers):
    """A job for each thread of each worker, however many workers there are at the moment."""

    def __init__(self, client: Client, progress: Progress = SILENT) -> None:
        self.client, self.progress = client, progress
        self._places: dict[Future, str] = {}  # the worker that each running job was meant for
        self._waiting = False

    @classmethod
    @contextmanager
    def connect(cls, address: str, progress: Progress = SILENT) -> Iterator[Cluster]:
        try:
            from distributed import Client
        except ImportError:
            raise FunnelfoldError(
                "--scheduler needs Dask: in funnelfold's folder, pip install '.[cluster]'."
            ) from None
        try:
            client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address!r} ({error}). Give its address as tcp://HOST:PORT."
            ) from None
        try:
            yield cls(client, progress)
        finally:
            client.close()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        try:
            yield
        except FunnelfoldError:
            raise
        except ImportError as error:
            raise WorkersError(f"Install funnelfold for the scheduler and its workers ({error}).") from None
        except Exception as error:
            if not isinstance(error, OSError | CancelledError) and self.client.status == "running":
                raise
            raise WorkersError(
                f"The cluster was lost ({type(error).__name__}). Finished records are kept; the same command "
                "does the rest."
            ) from None

    def _threads(self) -> dict[str, int]:
        with self._connected():
            threads = self.client.nthreads()
        if not threads and not self._waiting:
            self.progress.note("Waiting for a worker to join the cluster.")
        self._waiting = not threads
        return threads

    def capacity(self) -> int:
        return max(sum(self._threads().values()), 1)

    @contextmanager
    def serving(self, function: Callable[[Any], Any]) -> Iterator[None]:
        import dask

        # A task, which the scheduler can run again; scattered data would be lost with its worker.
        with self._connected(), dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
            self._function = self.client.submit(bytes, pack(function), key=f"function-{uuid.uuid4().hex}")
        try:
            yield
        finally:
            for job in (*self._places, self._function):
                job.release()
            self._places = {}

    def start(self, item: Any, cores: int) -> Future | None:
        """A free worker is named, since Dask would pile the jobs on the one that holds the function."""
        threads = self._threads()
        if len(self._places) >= sum(threads.values()):
            return None
        taken = Counter(self._places.values())
        worker = min(threads, key=lambda name: taken[name] / threads[name])
        arguments = __version__, self._function.key, self._function, pack(item)
        with self._connected():
            job = self.client.submit(
                _run,
                *arguments,
                key=f"funnelfold-{uuid.uuid4().hex}",
                workers=worker,
                allow_other_workers=True,
            )
        self._places[job] = worker
        return job

    def finish(self, job: Future) -> Any:
        from distributed import KilledWorker

        del self._places[job]
        with self._connected():
            try:
                return pickle.loads(job.result())
            except KilledWorker:
                return WorkerDied()
            finally:
                job.release()
