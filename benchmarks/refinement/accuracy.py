"""Refine the targets of DATA/refine: `python -m benchmarks.refinement.accuracy DATA OUT`.

`--natives` refines the experimental structures instead. `--predict` also predicts each sequence at `standard`
effort, for its score and its CPU time. A second run takes up what OUT holds.
"""

import argparse
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.stats import spearmanr, wilcoxon

import funnelfold
from funnelfold.formats.structures import read_structure
from funnelfold.selection.quality_models import spelled_out

SCORES = "gdt_ha", "gdc_sc", "sphere_grinder", "rmsd", "molprobity"


def timed(record: Path, work: Callable[[], Any]) -> tuple[Any, float]:
    """The result, and the CPU seconds that it took the first time."""
    began = time.process_time()
    result = work()
    if not record.exists():
        record.write_text(json.dumps(time.process_time() - began))
    return result, json.loads(record.read_text())


def refined(start: Path, native: Path, output: Path, strategy: str) -> dict[str, float]:
    options = funnelfold.RefineOptions(strategy=strategy)
    result, seconds = timed(output / "seconds", partial(funnelfold.refine, start, output, options, threads=1))
    before, *models = (
        x.scores for x in funnelfold.score([start, *result.models], native, scores=SCORES, threads=1)
    )
    gains = [model["gdt_ha"] - before["gdt_ha"] for model in models]
    return {
        "length": result.length,
        "start": before["gdt_ha"],
        "estimate": result.start_gdt_ha,
        "first": models[0]["gdt_ha"],
        **{name: models[0][name] - before[name] for name in SCORES[:-1]},
        "best_of_five": max(gains),
        "order": spearmanr(gains, range(0, -len(gains), -1))[0],
        "start_molprobity": before["molprobity"],
        "molprobity": models[0]["molprobity"],
        "seconds": seconds,
    }


def predicted(start: Path, native: Path, output: Path) -> dict[str, float]:
    output.mkdir(parents=True, exist_ok=True)
    (fasta := output / "target.fasta").write_text(f">target\n{spelled_out(read_structure(start))[0]}\n")
    (result,), seconds = timed(output / "seconds", partial(funnelfold.predict, fasta, output, threads=1))
    scores = funnelfold.score(result.models[0], native, scores="gdt_ha", threads=1)[0].scores
    return {"predict": scores["gdt_ha"], "predict_seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--strategy", default="auto")
    parser.add_argument("--natives", action="store_true")
    parser.add_argument("--predict", action="store_true")
    arguments, rows = parser.parse_args(), {}
    for folder in sorted(path.parent for path in (arguments.data / "refine").glob("*/start.pdb.gz")):
        native, output = folder / "native.pdb.gz", arguments.output / folder.name
        start, run = (native, "native") if arguments.natives else (folder / "start.pdb.gz", "start")
        rows[folder.name] = refined(start, native, output / f"{run}_{arguments.strategy}", arguments.strategy)
        if arguments.predict:
            rows[folder.name] |= predicted(folder / "start.pdb.gz", native, output / "predict")
    table = pd.DataFrame(rows).T.astype(float)
    means = {"all": table, "over 50": table[table.start > 50], "up to 50": table[table.start <= 50]}
    print(
        pd.concat([table, pd.DataFrame({name: x.mean() for name, x in means.items()}).T]).round(2).to_string()
    )
    gains = table.gdt_ha
    print(f"The worst change of GDT-HA is {gains.min():+.1f}")
    print(f"Better on {(gains > 0).sum()} of {len(gains)}, p = {wilcoxon(gains).pvalue:.4f}")
    if arguments.predict:
        ratios = table.seconds / table.predict_seconds
        print(f"CPU time over that of predict: {ratios.mean():.2f} on average, {ratios.max():.2f} at most")


if __name__ == "__main__":
    main()
