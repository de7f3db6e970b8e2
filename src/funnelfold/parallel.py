"""The one dispatcher for parallel work."""

import os
import signal
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import batched, chain, islice
from math import ceil
from queue import Empty, SimpleQueue
from typing import Any, ClassVar

from funnelfold.errors import FunnelfoldError, InputError
from funnelfold.progress import SILENT, Progress

QUEUED_PER_WORKER = 8  # keeps workers busy behind one slow item, and memory constant
BEFORE_PROCESSES = 200  # items
BATCH = 8  # items sent to a process at once
MOST_PROCESSES = 16  # each has its own Numba in memory, and one parent must feed them all
PIECES_PER_WORKER = 4  # of a list of jobs; more would even out the ends, and cost more messages
LOOK_AGAIN = 1  # seconds, for workers that have joined
# For a process of our own, where BLAS would start a spinning thread for each core on import.
ONE_BLAS_THREAD = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "OMP_NUM_THREADS"), "1"
)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Leave all parallelism to the dispatcher, for a while, in a process that may be someone else's.

    Some libraries keep a limit for each thread, so every thread that computes needs its own call.
    """
    import scipy.linalg  # noqa: F401  Numba will load this second BLAS, and only a loaded one can be limited
    from threadpoolctl import get_cached_controller

    blas = get_cached_controller().select(user_api="blas")
    # Not one that an overlapping call has limited, or the later to end would restore a limit of 1.
    free = [library.filepath for library in blas.lib_controllers if library.num_threads != 1]
    with blas.select(filepath=free).limit(limits=1):
        yield


def available_threads() -> int:
    """The cores that this process may use, which a batch scheduler can set below the machine's count."""
    return os.process_cpu_count() or 1


def _in_order[Item, Result](
    pool: Executor, workers: int, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= QUEUED_PER_WORKER * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        pool.shutdown()


class _Worker:
    """A worker process receives its function once, so that what the function caches lasts."""

    function: ClassVar[Callable[..., Any]]

    @classmethod
    def start(cls, function: Callable[..., Any]) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
        cls.function = function

    @classmethod
    def run(cls, batch: list[Any]) -> list[Any]:
        return [cls.function(item) for item in batch]


class WorkersError(FunnelfoldError):
    """The workers as a whole cannot go on, so no other job would fare better."""


class WorkerDied:
    """In place of the result of a job whose worker was killed or crashed."""


def pack(content: object) -> bytes:
    """A pickle, which may hold closures."""
    import cloudpickle

    return cloudpickle.dumps(content)


class Workers(ABC):
    """Other processes or machines. They serve one function at a time, which each receives once."""

    @abstractmethod
    def capacity(self) -> int:
        """How many jobs of one core can run at once."""

    @abstractmethod
    def serving(self, function: Callable[[Any], Any]) -> AbstractContextManager[None]:
        """Jobs that are still running at its end are abandoned."""

    @abstractmethod
    def start(self, item: Any, cores: int) -> Any:
        """A future, or None if there is no room now."""

    @abstractmethod
    def finish(self, job: Any) -> Any:
        """The result of a future that is done, or WorkerDied."""


@dataclass(frozen=True)
class Dispatcher:
    """Runs independent jobs on threads or on `workers`. The results depend on neither's number."""

    threads: int = 1
    progress: Progress = SILENT
    workers: Workers | None = None

    @classmethod
    def create(cls, threads: int | None, progress: Progress = SILENT) -> Dispatcher:
        """A dispatcher for a user's thread limit; None means every available core."""
        if threads is not None and threads < 1:
            raise InputError(f"The number of threads must be 1 or more, not {threads}.")
        return cls(threads or available_threads(), progress)

    def stream[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield `function(item)` for each item, reading only a little ahead of the consumer."""
        if self.threads == 1:
            yield from map(function, items)
            return
        limited = one_blas_thread()(function)
        yield from _in_order(ThreadPoolExecutor(self.threads), self.threads, limited, items)

    def stream_in_processes[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """`stream` for work that holds the GIL. The function, items and results must survive pickling.

        The first items run on threads: that spares a short job the start of the workers, and compiles the
        kernels once for all of them.
        """
        items = iter(items)
        yield from self.stream(function, items if self.threads == 1 else islice(items, BEFORE_PROCESSES))
        batches = iter(lambda: list(islice(items, BATCH)), [])
        if first := next(batches, None):
            import loky  # unlike the standard pool, it neither forks nor runs the caller's script again

            workers = min(self.threads, MOST_PROCESSES)
            pool = loky.ProcessPoolExecutor(
                workers, initializer=_Worker.start, initargs=(function,), env=ONE_BLAS_THREAD
            )
            for results in _in_order(pool, workers, _Worker.run, chain([first], batches)):
                yield from results

    def map[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], task: str = ""
    ) -> list[Result]:
        """All results as a list, reported as the steps of `task` if one is named."""
        results = []
        if task:
            self.progress.update(task, 0, len(items))
        for result in self.stream(function, items):
            results.append(result)
            if task:
                self.progress.update(task, len(results), len(items))
        return results

    def spread[Item, Result](
        self, function: Callable[[Item], Result], items: Sequence[Item], task: str = ""
    ) -> list[Result]:
        """`map` for jobs that are worth sending to the workers, if there are any. They share no state."""
        if self.workers is None or not items:
            return self.map(function, items, task)
        size = ceil(len(items) / (PIECES_PER_WORKER * self.workers.capacity()))
        results: dict[int, Result] = {}
        progress = self.progress if task else SILENT
        progress.update(task, 0, len(items))
        pieces = batched(enumerate(items), size, strict=False)
        for _, piece in self.as_finished(lambda jobs: {k: function(item) for k, item in jobs}, pieces):
            if isinstance(piece, WorkerDied):
                raise FunnelfoldError("The workers died on one job again and again; give them more memory.")
            results |= piece
            progress.update(task, len(results), len(items))
        return [results[k] for k in range(len(items))]

    def as_finished[Item, Result](
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        cores: Callable[[Item], int] = lambda _: 1,
    ) -> Iterator[tuple[Item, Result | WorkerDied]]:
        """Each item with its result from the workers, reading one item ahead of them.

        A job whose worker dies is started once more.
        """
        workers, fresh = self.workers, ((item, False) for item in items)
        assert workers is not None
        waiting, done = deque(islice(fresh, 1)), SimpleQueue[Any]()
        running: dict[Any, tuple[Item, bool]] = {}
        finished: list[tuple[Item, Result | WorkerDied]] = []
        with workers.serving(function):
            while waiting or running or finished:
                while waiting and (job := workers.start(waiting[0][0], cores(waiting[0][0]))) is not None:
                    running[job] = waiting.popleft()
                    job.add_done_callback(done.put)
                    waiting.extend(() if waiting else islice(fresh, 1))
                if finished:  # only now, so that no worker waits for the consumer
                    yield finished.pop()
                    continue
                with suppress(Empty):
                    job = done.get(timeout=LOOK_AGAIN)
                    (item, again), result = running.pop(job), workers.finish(job)
                    if isinstance(result, WorkerDied) and not again:
                        waiting.appendleft((item, True))
                    else:
                        finished.append((item, result))


SERIAL = Dispatcher()
