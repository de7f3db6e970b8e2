"""The time and memory of a whole command."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Usage(NamedTuple):
    cpu: float  # seconds
    wall: float
    gigabytes: float  # a child's peak starts from its parent's, which must therefore stay small


def usage_of(*words: object, environment: dict[str, str] | None = None) -> Usage:
    command = [Path(sys.executable).with_name("funnelfold"), *map(str, words)]
    quiet, start = subprocess.DEVNULL, time.perf_counter()
    process = subprocess.Popen(command, stdout=quiet, stderr=quiet, env=os.environ | (environment or {}))
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"funnelfold {' '.join(command[1:])} failed")
    return Usage(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)
