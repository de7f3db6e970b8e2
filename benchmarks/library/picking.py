"""Time fragment picking beside ProMod3's: `python -m benchmarks.library.picking DATA`.

Both start from the sequence alone and load their library within the time taken. ProMod3 picks 100 9-mers a
position; we pick 200 9-mers and 200 3-mers.
"""

import subprocess
import sys
import time
from pathlib import Path

from funnelfold.evidence.secondary import predict_local
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import PACKAGED, Library
from training.tuning_sets import tuning_chains

PROMOD3 = """
import sys, time
from promod3 import modelling
start = time.process_time()
modelling.FraggerHandle(sys.argv[1]).GetList()
print(time.process_time() - start)
"""


def main(data: Path) -> None:
    sequences = [chain.structure.sequence for chain in tuning_chains(data)["tuning"]]
    sequence = min(sequences, key=lambda sequence: abs(len(sequence) - 100))
    times = []
    for _ in range(4):  # the first run loads or compiles the kernel
        start = time.process_time()
        pick_fragments(Library.load(PACKAGED), sequence, predict_local(sequence))
        times.append(time.process_time() - start)
    ours = sorted(times[1:])[1]
    peer = float(subprocess.check_output(["/usr/bin/python3", "-c", PROMOD3, sequence]).split()[-1])
    print(f"{len(sequence)} residues: ours {ours:.2f} s, ProMod3 {peer:.1f} s, ratio {peer / ours:.0f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
