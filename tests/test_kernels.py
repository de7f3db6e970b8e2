import os
import subprocess
import sys

# The routine is too large to be merged into its caller, and its sums round as their loops are unrolled.
PROGRAM = """
import numpy as np
from funnelfold.kernels import kernel, routine

@routine
def spread(x, y):
    mean = first = second = np.float32(0)
    for i in range(len(x)):
        mean += x[i] * y[i] / (x[i] + y[i])
    for i in range(len(x)):
        first += (x[i] - mean) * (y[i] - mean) * x[i]
    for i in range(len(x)):
        second += np.sqrt(x[i] + first * first) / y[i] - x[i] * mean / first
    return mean + first + second

@kernel
def spreads(x, y):
    return spread(x, y), spread(y, x)

x, y = np.random.default_rng(0).random((2, 200), np.float32)
print([spreads(x[:n], y[:n]) for n in range(1, 200)])
print(len(spreads.stats.cache_hits))
"""


def test_the_run_that_compiles_gives_the_same_bits_as_later_ones(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, tmp_path / "program.py"]
    first, second = (subprocess.check_output(command, env=environment).splitlines() for _ in range(2))
    assert (first[1], second[1]) == (b"0", b"1")  # compiled, then read from the cache
    assert first[0] == second[0]
