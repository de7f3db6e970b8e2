"""A real `funnelfold serve` on a free loopback port, for the benchmarks and the tests."""

import re
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

ENDED = "done", "failed", "cancelled"
CHEAP = {"effort": "quick", "language_model": "none", "templates": "false"}


def until(condition: Callable, seconds: float = 300):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Not within {seconds} s.")
        time.sleep(0.02)
    return result


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Server:
    def __init__(self, data: Path, *options: str) -> None:
        self.data, self.options, self.log = data, options, data.with_suffix(".log")
        self.start()

    def start(self) -> None:
        program = [sys.executable, "-c", "from funnelfold.cli.main import main; main()"]
        command = [*program, "serve", "--port", "0", "--data", str(self.data), *self.options]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log)
        until(lambda: "Serving" in self.log.read_text() or self.process.poll() is not None)
        found = re.search(r"http://127\.0\.0\.1:\d+", self.log.read_text())
        assert found, self.log.read_text()
        self.url = found[0]
        self.client = httpx.Client(base_url=self.url, timeout=120, trust_env=False)

    def workers(self) -> list[psutil.Process]:
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self, kill: bool = False) -> float:
        """Seconds for which its worker outlived the signal."""
        workers, start = self.workers(), time.monotonic()
        self.client.close()
        self.process.kill() if kill else self.process.terminate()
        self.process.wait()
        until(lambda: not any(map(is_alive, workers)), 30)
        return time.monotonic() - start

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        if self.process.poll() is None:
            self.stop()

    def submit(self, kind: str, files: object = None, **fields: object) -> str:
        answer = self.client.post(f"/api/{kind}", data=fields, files=files)
        assert answer.status_code == 202, answer.text
        return answer.json()["id"]

    def status(self, job: str, wait: float = 0) -> dict:
        return self.client.get(f"/api/jobs/{job}", params={"wait": wait}).raise_for_status().json()

    def end(self, job: str) -> dict:
        return until(lambda: (status := self.status(job, 30))["state"] in ENDED and status, 900)

    def files(self, job: str) -> dict[str, bytes]:
        names = self.client.get(f"/api/jobs/{job}/files").json()
        return {
            name: self.client.get(f"/api/jobs/{job}/files/{name}").raise_for_status().content
            for name in names
        }
