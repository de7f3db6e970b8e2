"""The thread that hands the queue's jobs to the worker process, and knows how the running one stands."""

import json
import logging
import os
import re
import sqlite3
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from funnelfold.parallel import ONE_BLAS_THREAD
from funnelfold.server.jobs import Job, Jobs

GRACE = 1.5  # seconds that a cancelled job has to stop by itself, which keeps the worker warm
PAUSE = 2.0  # seconds after the database has refused a write
MOST_NOTES = 500
DIED = "The worker died twice on this job, most likely for lack of memory."


@dataclass
class Live:
    id: str
    step: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def without_folders(text: str, data: os.PathLike[str]) -> str:
    """A message that names users' files as they do, and tells nothing of the disk."""
    root = re.escape(os.fspath(data))
    return re.sub(rf"{root}[\\/]\w+[\\/][0-9a-f]{{32}}[\\/](inputs[\\/]\w+[\\/])?", "", text)


class Runner:
    def __init__(self, jobs: Jobs, threads: int | None) -> None:
        self.jobs, self.threads = jobs, threads
        self.live: Live | None = None
        self._wanted, self._stopping = threading.Event(), threading.Event()
        self._lock = threading.RLock()  # over `live`, `_worker` and its input
        self._worker = self._spawn()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def _spawn(self) -> subprocess.Popen[str]:
        command = [sys.executable, "-P", "-m", f"{__package__}.worker", str(self.jobs.data)]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | ONE_BLAS_THREAD)

    def _send(self, **message: Any) -> None:
        with self._lock, suppress(OSError):  # the reader notices a dead worker
            print(json.dumps(message), file=self._worker.stdin, flush=True)

    def _bury(self) -> None:
        """Its own children end with it."""
        with suppress(OSError), self._worker:
            self._worker.kill()

    def wake(self) -> None:
        self._wanted.set()

    def cancel(self, job_id: str) -> None:
        with self._lock:
            self.jobs.cancel(job_id)
            if self.live and self.live.id == job_id:
                self._send(cancel=job_id)
                timer = threading.Timer(GRACE, self._insist, [self.live])
                timer.daemon = True
                timer.start()

    def _insist(self, live: Live) -> None:
        with self._lock:
            if self.live is live:
                self._worker.kill()

    def stop(self) -> None:
        """The running job stays so in the database, and the next server resumes it."""
        with self._lock:
            self._stopping.set()
            self._worker.kill()
        self.wake()
        self._thread.join()
        self._bury()

    def _serve(self) -> None:
        while not self._stopping.is_set():
            self._wanted.clear()
            try:
                with self._lock:
                    job = self.jobs.start_next()
                    self.live = live = Live(job.id) if job else None
                if job and live:
                    self._run(job, live)
                elif not self._stopping.is_set():
                    self._wanted.wait()
            except (sqlite3.Error, OSError) as error:  # a full disk, say
                logging.getLogger(__name__).error("The queue waits, and will try again: %s", error)
                self._stopping.wait(PAUSE)
                with suppress(sqlite3.Error):
                    self.jobs.requeue()

    def _run(self, job: Job, live: Live) -> None:
        end: dict[str, Any] | None = None
        for _ in range(2):
            with self._lock:
                if self._stopping.is_set():
                    return
                if (now := self.jobs.find(job.id)) and now.state == "cancelling":
                    break
                if self._worker.poll() is not None:
                    self._bury()
                    self._worker = self._spawn()
                folder = str(self.jobs.folder(job.id))
                self._send(id=job.id, kind=job.kind, folder=folder, threads=self.threads, **job.request)
            if end := self._follow(live):
                break
            self._worker.wait()
        if end or not self._stopping.is_set():
            end = end or {"error": DIED}
            self.jobs.end(job.id, end["error"], live.notes, end.get("results", []))

    def _follow(self, live: Live) -> dict[str, Any] | None:
        """The job's end, or None if the worker dies first."""
        assert self._worker.stdout

        def plain(entries: dict[str, Any]) -> dict[str, Any]:
            data = self.jobs.data
            return {key: without_folders(x, data) if isinstance(x, str) else x for key, x in entries.items()}

        for line in self._worker.stdout:
            message = json.loads(line, object_hook=plain) if line.endswith("\n") else {}
            if "end" in message:
                return message["end"]
            live.step = message.get("step", live.step)
            if "note" in message:
                live.notes = [*live.notes, message["note"]][-MOST_NOTES:]
        return None
