"""A chain of 150 residues beside one of 1,500: `python -m benchmarks.prediction.growth DATA`.

It takes about eight minutes. The short one is a `valid` corpus chain, and the long one is the start of the
longest in `domains/`. No model is scored here.
"""

import sys
import time
from pathlib import Path

import pandas as pd

from benchmarks.prediction.speed import IDENTITY_CAP, fresh_sequence, run_command
from funnelfold.api.loading import load_predictor
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.query import Query

SHORT, LONG = 150, 1500


def time_templates(sequence: str) -> None:
    predictor = load_predictor(PredictOptions(identity_cap=IDENTITY_CAP), Library.packaged(), SERIAL)
    evidence = predictor.gather(Query(sequence))
    for _ in range(2):  # the first loads the kernels
        start = time.process_time()
        predictor.survey(Query(sequence), evidence)
        seconds = time.process_time() - start
    print(f"Finding and blending the templates of {len(sequence)} residues: {seconds:.1f} CPU s")


def main(data: Path) -> None:
    short = fresh_sequence(data, SHORT)
    long = max(pd.read_csv(data / "domains" / "chains.tsv", sep="\t")["sequence"], key=len)[:LONG]
    usages = [run_command(each, "--threads", "1") for each in (short, long)]
    for sequence, usage in zip((short, long), usages, strict=True):
        print(f"{len(sequence)} residues: {usage.cpu:.1f} CPU s, {usage.gigabytes:.2f} GB")
    print(f"Ratio: {usages[1].cpu / usages[0].cpu:.1f}")
    time_templates(short)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
