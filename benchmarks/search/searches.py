"""The three searches and five selectors on the tuning sets: `python -m benchmarks.search.searches DATA`.

Every search gets the same evidence and the same effort. The first model is each selector's first finalist,
before the full relax.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import pandas as pd
from scipy.stats import wilcoxon

from funnelfold.api.loading import load_predictor
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL
from funnelfold.prediction.modelling import Modeller
from funnelfold.prediction.options import Effort, PredictOptions, Search, Selector
from funnelfold.prediction.pipeline import Predictor
from funnelfold.prediction.query import Query
from funnelfold.protein.structure import Structure
from funnelfold.scores.rigid import gdt
from funnelfold.search.schedule import Problem
from funnelfold.selection.ranking import choose_finalists
from training.tuning_sets import tuning_chains


def measure(predictor: Predictor, problem: Problem, native: Structure) -> dict[str, float]:
    start = time.process_time()
    ensemble = Modeller(predictor.options, SERIAL).search(problem, np.random.default_rng(0))
    row = {"cpu": time.process_time() - start, "coarse_energy": ensemble.energies.min() / len(native)}
    for selector in get_args(Selector):
        first = ensemble.structure(choose_finalists(ensemble, selector, 1, SERIAL)[0])
        row[selector] = gdt(first.ca, native.ca).ts
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--effort", choices=get_args(Effort), default="quick")
    parser.add_argument("--every", type=int, default=1, help="take every so many chains")
    arguments = parser.parse_args()
    predictor, rows = load_predictor(PredictOptions(effort=arguments.effort), Library.packaged(), SERIAL), []
    for chain in [
        chain for each in tuning_chains(arguments.data).values() for chain in each[:: arguments.every]
    ]:
        blind = replace(predictor, library=predictor.library.without_clusters([chain.row["cluster"]]))
        query = Query(chain.structure.sequence)
        problem = blind.problem(query, blind.gather(query))
        for search in get_args(Search):
            row = measure(
                replace(blind, options=replace(blind.options, search=search)), problem, chain.structure
            )
            rows.append({"chain": chain.row["id"], "search": search, **row})
            print(chain.row["id"], search, *(f"{value:.1f}" for value in row.values()), flush=True)
    table = pd.DataFrame(rows).set_index(["search", "chain"])
    print(table.groupby("search").mean().round(2))
    for other in get_args(Search)[1:]:
        gain = table.loc["hybrid"] - table.loc[other]
        for column in ("coarse_energy", "auto"):
            lower, chance = (gain[column] < 0).sum(), wilcoxon(gain[column]).pvalue
            print(f"{column}: hybrid is below {other} on {lower} of {len(gain)} (p = {chance:.2g})")


if __name__ == "__main__":
    main()
