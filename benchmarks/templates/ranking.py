"""Each threader's first template beside the forest's: `python -m benchmarks.templates.ranking DATA CACHE`.

The queries are `valid` chains outside the tuning sets. Their clusters stay out of the library, as does any
hit over 40% identical. CACHE is as for `training.templates`.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from funnelfold.templates.forest import packaged_forest
from funnelfold.templates.threaders import THREADERS
from training.geometry.sample import sample_chains
from training.templates.cases import LONGEST, SHORTEST, Case, Job, make_case
from training.tuning_sets import tuning_chains

CHAINS = 121


def first_templates(case: Case) -> dict[str, float]:
    """TM-scores; zero for a threader that found nothing."""
    pairs = list(zip(case.hits, case.tm_scores, strict=True))
    firsts = {name: next((score for hit, score in pairs if hit.threader == name), 0) for name in THREADERS}
    merits = [hit.merit for hit in packaged_forest().rate(case.hits, case.features, case.length)]
    return firsts | {"forest": case.tm_scores[np.argmax(merits)], "best candidate": case.tm_scores.max()}


def report(cases: list[Case]) -> None:
    table = pd.DataFrame(map(first_templates, cases))
    print(f"Mean TM-score on {len(table)} chains:\n{table.mean().round(3).to_string()}")
    rival = table[list(THREADERS)].mean().idxmax()
    print(f"The forest against {rival}: p = {wilcoxon(table['forest'], table[rival]).pvalue:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    tuned = {chain.row["id"] for chains in tuning_chains(arguments.data).values() for chain in chains}
    chains = [x for x in sample_chains(arguments.data, "valid") if SHORTEST <= len(x.structure) <= LONGEST]
    fresh = [chain for chain in chains if chain.row["id"] not in tuned][:CHAINS]
    report([make_case(Job(chain), arguments.cache) for chain in fresh])


if __name__ == "__main__":
    main()
