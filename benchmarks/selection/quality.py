"""Rank the larger sets of CASP models in DATA/scores: `python -m benchmarks.selection.quality DATA`."""

import argparse
import itertools
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

import funnelfold
from funnelfold.formats.structures import read_structure
from funnelfold.scores.pairing import pair
from funnelfold.scores.rigid import gdt

FEWEST_MODELS = 20


def plain_consensus(paths: list[Path]) -> np.ndarray:
    """Each model's mean GDT_TS to every other."""
    models = [read_structure(path) for path in paths]
    fullest = max(models, key=len)
    traces, scores = [pair([model], [fullest]).ca for model in models], np.zeros((len(paths),) * 2)
    for i, j in itertools.combinations(range(len(paths)), 2):
        scores[i, j] = scores[j, i] = gdt(traces[i], traces[j]).ts * np.isfinite(traces[j][:, 0]).mean()
    return scores.sum(axis=1) / (len(paths) - 1)


def judge(folder: Path, official: pd.Series) -> dict[str, float]:
    began = time.process_time()
    results = funnelfold.rank(folder / "models", threads=1)
    seconds, native = time.process_time() - began, read_structure(folder / "native.pdb.gz")
    assert not any(result.error for result in results)
    truth = official[[result.model.name.partition(".")[0] for result in results]].to_numpy()
    estimates = {name: np.array([getattr(x, name) for x in results]) for name in ("quality", "single")}
    estimates["consensus"] = plain_consensus([result.model for result in results])
    errors = []
    for result in results:
        pairing = pair([read_structure(result.model)], [native])
        true = np.linalg.norm(gdt(pairing.ca, native.ca).frame.apply(pairing.ca) - native.ca, axis=1)
        own = {each.residue: each.error for each in result.residues}
        told = [own.get(pairing.model.labels[i], np.nan) for i in pairing.alignment.first]
        errors.append(spearmanr(told, true[pairing.alignment.second], nan_policy="omit")[0])
    return {
        "models": len(results),
        **{f"{name}_spearman": spearmanr(x, truth)[0] for name, x in estimates.items()},
        **{f"{name}_loss": truth.max() - truth[x.argmax()] for name, x in estimates.items()},
        "quality_error": abs(estimates["quality"] - truth).mean(),
        "residue_spearman": np.mean(errors),
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    scores = parser.parse_args().data / "scores"
    official = pd.read_csv(scores / "official.tsv", sep="\t").set_index("model").groupby("domain").gdt_ts
    rows = {name: judge(scores / name, each) for name, each in official if len(each) >= FEWEST_MODELS}
    table = pd.DataFrame(rows).T
    table.loc["mean"] = table.mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
