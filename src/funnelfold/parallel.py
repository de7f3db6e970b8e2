"""The one dispatcher for parallel work."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, ClassVar

from funnelfold.errors import InputError
from funnelfold.progress import SILENT, Progress

QUEUED_PER_WORKER = 8  # keeps workers busy behind one slow item, and memory constant
BEFORE_PROCESSES = 200  # items
BATCH = 8  # items sent to a process at once
MOST_PROCESSES = 16  # each has its own Numba in memory, and one parent must feed them all
# The dispatcher owns all parallelism; BLAS would start a spinning thread for each core on import.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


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


@dataclass(frozen=True)
class Dispatcher:
    """Runs independent jobs on threads and returns their results in order, whatever the thread count."""

    threads: int = 1
    progress: Progress = SILENT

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
        yield from _in_order(ThreadPoolExecutor(self.threads), self.threads, function, items)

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


SERIAL = Dispatcher()
