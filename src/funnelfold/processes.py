"""Worker processes on this machine, each of which can die without harm to the others."""

import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import loky
import psutil

from funnelfold.parallel import ONE_BLAS_THREAD, WorkerDied, Workers, pack


def available_memory() -> int:
    """Bytes: the machine's, or the limit that a container or a batch scheduler has set."""
    limits, groups = [psutil.virtual_memory().available], Path("/proc/self/cgroup")
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # cgroups 1 and 2
        for folder in (Path(group), *Path(group).parents) if controller in ("", "memory") else ():
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int(Path(f"/sys/fs/cgroup/{controller}{folder}", name).read_text()))
    return min(limits)


class _Child:
    function: ClassVar[Callable[[Any], Any]]

    @classmethod
    def start(cls, function: bytes, parent: int) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
        threading.Thread(target=cls._end_with, args=(parent,), daemon=True).start()
        cls.function = pickle.loads(function)

    @staticmethod
    def _end_with(parent: int) -> None:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
        os._exit(1)

    @classmethod
    def run(cls, item: Any) -> Any:
        return cls.function(item)


class Processes(Workers):
    """Started as they are needed. The jobs that run at one time have at most `cores` between them."""

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self._idle: list[loky.ProcessPoolExecutor] = []
        self._busy: dict[Future[Any], tuple[loky.ProcessPoolExecutor, int]] = {}

    def capacity(self) -> int:
        return self.cores

    @contextmanager
    def serving(self, function: Callable[[Any], Any]) -> Iterator[None]:
        self._function = pack(function)
        try:
            yield
        finally:
            for process in (*self._idle, *(process for process, _ in self._busy.values())):
                process.shutdown(kill_workers=True)
            self._idle, self._busy = [], {}

    def start(self, item: Any, cores: int) -> Future[Any] | None:
        if self._busy and cores + sum(taken for _, taken in self._busy.values()) > self.cores:
            return None
        while self._idle:
            with suppress(loky.BrokenProcessPool):  # it died while it waited
                return self._submit(self._idle.pop(), item, cores)
        # A pool for each, since a pool fails all its jobs when one of its processes dies.
        arguments = self._function, os.getpid()
        process = loky.ProcessPoolExecutor(
            1, initializer=_Child.start, initargs=arguments, env=ONE_BLAS_THREAD
        )
        return self._submit(process, item, cores)

    def _submit(self, process: loky.ProcessPoolExecutor, item: Any, cores: int) -> Future[Any]:
        future = process.submit(_Child.run, item)
        self._busy[future] = process, cores
        return future

    def finish(self, job: Future[Any]) -> Any:
        process, _ = self._busy.pop(job)
        if isinstance(job.exception(), loky.BrokenProcessPool):
            process.shutdown(kill_workers=True)
            return WorkerDied()
        self._idle.append(process)
        return job.result()
