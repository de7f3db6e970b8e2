"""The process that runs the jobs, one at a time, and keeps libraries and kernels loaded between them.

It reads a line of JSON for each job or cancellation, and writes one for each step, note and end. It ends
at once when its input closes, which it does however the server ends.
"""

import gc
import json
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, TextIO

from filelock import FileLock

from funnelfold.errors import FunnelfoldError
from funnelfold.progress import Progress
from funnelfold.server.jobs import INPUTS, RESULTS

Message = dict[str, Any]
NICENESS = 5  # so that pages answer while every core is busy


class Cancelled(BaseException):
    """No handler of the API's takes it for a record's failure."""


class Channel(Progress):
    def __init__(self, output: TextIO) -> None:
        self.output, self.writing = output, threading.Lock()
        self.jobs: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self.current: str | None = None
        self.cancelled: str | None = None

    def listen(self) -> None:
        try:
            for message in map(json.loads, sys.stdin):
                if "cancel" in message:
                    self.cancelled = message["cancel"]
                else:
                    self.jobs.put(message)
        finally:
            os._exit(0)

    def send(self, **message: Any) -> None:
        with self.writing:
            print(json.dumps(message), file=self.output, flush=True)

    def update(self, task: str, done: int, total: int) -> None:
        if self.cancelled == self.current:
            raise Cancelled
        self.send(step={"task": task, "done": done, "total": total})

    def note(self, message: str) -> None:
        self.send(note=message)


def _outcome(task: Callable[..., list[Message]], job: Message, channel: Channel) -> Message:
    folder = Path(job["folder"])

    def placed(names: str | list[str]) -> Path | list[Path]:
        return folder / INPUTS / names if isinstance(names, str) else [folder / INPUTS / x for x in names]

    files = {argument: placed(names) for argument, names in job["files"].items()}
    try:
        rows = task(files, job["options"], folder / RESULTS, job["threads"], channel)
    except Cancelled:
        return {"error": "Cancelled."}
    except (FunnelfoldError, OSError, MemoryError) as error:
        return {"error": str(error) or "Out of memory."}
    except Exception as error:
        traceback.print_exc()
        return {"error": f"A fault in funnelfold ({type(error).__name__}); the server's log has the details."}
    errors = [row.get("error") for row in rows]
    return {"results": rows, "error": errors[0] if all(errors) else None}


def main(data: Path) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # the server answers these
        signal.signal(number, signal.SIG_IGN)
    if sys.platform != "win32":
        os.nice(NICENESS)
    channel = Channel(os.fdopen(os.dup(1), "w"))
    os.dup2(2, 1)  # what a library prints goes to the log
    threading.Thread(target=channel.listen, daemon=True).start()
    with FileLock(data / "worker.lock"):  # that of a server that was just killed may still be writing
        from funnelfold.server.tasks import TASKS

        gc.freeze()
        while job := channel.jobs.get():
            channel.current = job["id"]
            channel.send(end=_outcome(TASKS[job["kind"]], job, channel))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
