"""The jobs: a row each in SQLite, and a folder each with the inputs and the results."""

import json
import secrets
import shutil
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from funnelfold.errors import FunnelfoldError, InputError

FORMAT_VERSION = 1
INPUTS, RESULTS = "inputs", "results"
Kind = Literal["predict", "refine", "score"]
State = Literal["queued", "running", "cancelling", "done", "failed", "cancelled"]
ENDED = "done", "failed", "cancelled"

_SCHEMA = f"""
BEGIN;
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
    title TEXT NOT NULL, request TEXT NOT NULL, state TEXT NOT NULL DEFAULT 'queued', created REAL NOT NULL,
    started REAL, ended REAL, error TEXT, notes TEXT NOT NULL DEFAULT '[]', results TEXT NOT NULL DEFAULT '[]'
);
CREATE INDEX by_state ON jobs (state, number);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class QueueFullError(FunnelfoldError):
    pass


@dataclass(frozen=True)
class Job:
    number: int  # its place in the order of arrival, which no client sees
    id: str
    kind: Kind
    title: str
    request: dict[str, Any]  # `options`, and by argument the `files` under INPUTS
    state: State
    created: float  # these three in seconds since 1970
    started: float | None
    ended: float | None
    error: str | None
    notes: list[str]
    results: list[dict[str, Any]]


def _job(row: sqlite3.Row) -> Job:
    return Job(**dict(row) | {name: json.loads(row[name]) for name in ("request", "notes", "results")})


class Jobs:
    """Each change is one statement, on disk before it returns. One server has the folder at a time."""

    def __init__(self, data: Path) -> None:
        self.data, self._lock = data, threading.Lock()
        self._watchers: list[tuple[str, Callable[[], object]]] = []
        path = data / "jobs.sqlite"
        try:
            self._database = sqlite3.connect(path, autocommit=True, check_same_thread=False)
            self._database.row_factory = sqlite3.Row
            version = self._run("PRAGMA user_version")[0][0]
            if version not in (0, FORMAT_VERSION):
                self.close()
                raise InputError(
                    f"{path} has format {version}, and this funnelfold reads format {FORMAT_VERSION}. "
                    "Upgrade it, or choose another --data."
                )
            self._run("PRAGMA journal_mode = WAL")
            if not version:
                self._database.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path} cannot be opened: {error}. Choose another --data.") from None
        self._run("UPDATE jobs SET state = 'cancelled', ended = ? WHERE state = 'cancelling'", time.time())
        self.requeue()
        self._scratch = data / "scratch"
        shutil.rmtree(self._scratch, ignore_errors=True)
        for folder in (self._scratch, data / "jobs"):
            folder.mkdir(exist_ok=True)

    def close(self) -> None:
        self._database.close()

    def _run(self, statement: str, *values: object) -> list[sqlite3.Row]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()

    def folder(self, job_id: str) -> Path:
        return self.data / "jobs" / job_id

    @contextmanager
    def draft(self) -> Iterator[Path]:
        """A folder for a new job's inputs. It goes unless `add` takes it."""
        folder = self._scratch / secrets.token_hex(16)
        folder.mkdir()
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def add(self, draft: Path, kind: Kind, title: str, request: dict[str, Any], most_queued: int) -> Job:
        folder = draft.rename(self.folder(draft.name))
        try:
            rows = self._run(
                "INSERT INTO jobs (id, kind, title, request, created) SELECT ?, ?, ?, ?, ? "
                "WHERE (SELECT count(*) FROM jobs WHERE state = 'queued') < ? RETURNING *",
                *(draft.name, kind, title, json.dumps(request), time.time(), most_queued),
            )
            if not rows:
                raise QueueFullError(f"The queue is at its limit of {most_queued} jobs. Try again later.")
        except Exception:
            folder.rename(draft)
            raise
        return _job(rows[0])

    def find(self, job_id: str) -> Job | None:
        return next(map(_job, self._run("SELECT * FROM jobs WHERE id = ?", job_id)), None)

    def outlines(self, ids: list[str]) -> list[dict[str, Any]]:
        columns = "id, kind, title, state, created"
        chosen = "id IN (SELECT value FROM json_each(?))"
        rows = self._run(f"SELECT {columns} FROM jobs WHERE {chosen} ORDER BY number DESC", json.dumps(ids))
        return list(map(dict, rows))

    def unfinished(self, before: Job | None = None) -> int:
        return self._run(
            "SELECT count(*) FROM jobs WHERE state IN ('queued', 'running', 'cancelling') AND number < ?",
            before.number if before else 2**62,
        )[0][0]

    def start_next(self) -> Job | None:
        rows = self._run(
            "UPDATE jobs SET state = 'running', started = ? "
            "WHERE number = (SELECT min(number) FROM jobs WHERE state = 'queued') RETURNING *",
            time.time(),
        )
        return next(map(_job, rows), None)

    def requeue(self) -> None:
        """The job that was running keeps its place, and resumes from its results."""
        self._run("UPDATE jobs SET state = 'queued', started = NULL WHERE state = 'running'")

    @contextmanager
    def watching(self, job_id: str, wake: Callable[[], object]) -> Iterator[None]:
        """If the job ends meanwhile, the thread that ends it calls `wake`."""
        self._watchers.append((job_id, wake))
        try:
            yield
        finally:
            self._watchers.remove((job_id, wake))

    def _announce_end(self, job_id: str) -> None:
        for watched, wake in self._watchers.copy():
            if watched == job_id:
                wake()

    def cancel(self, job_id: str) -> None:
        rows = self._run(
            "UPDATE jobs SET state = iif(state = 'queued', 'cancelled', 'cancelling'), "
            "ended = iif(state = 'queued', ?, NULL) WHERE id = ? AND state IN ('queued', 'running') "
            "RETURNING state",
            *(time.time(), job_id),
        )
        if rows and rows[0]["state"] in ENDED:
            self._announce_end(job_id)

    def end(self, job_id: str, error: str | None, notes: list[str], results: list[dict[str, Any]]) -> None:
        """A job that is being cancelled ends so, whatever it came to."""
        self._run(
            "UPDATE jobs SET state = iif(state = 'cancelling', 'cancelled', ?), "
            "error = iif(state = 'cancelling', NULL, ?), ended = ?, notes = ?, results = ? WHERE id = ?",
            *(
                "failed" if error else "done",
                error,
                time.time(),
                json.dumps(notes),
                json.dumps(results),
                job_id,
            ),
        )
        self._announce_end(job_id)

    def delete(self, job: Job) -> None:
        shutil.rmtree(self.folder(job.id), ignore_errors=True)
        self._run("DELETE FROM jobs WHERE id = ?", job.id)
