"""Fit the networks that judge and refine models: `python -m training.refinement DATA CACHE`.

They are fitted on `valid` chains, since the geometry network knows the `train` ones better than it will know
a user's. Every step is kept in CACHE, so the command resumes.
"""

import argparse
import pickle
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from funnelfold.api.loading import load_predictor
from funnelfold.formats.files import write_atomic
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor
from funnelfold.prediction.query import Query
from funnelfold.refinement import mixing
from funnelfold.refinement.foresight import foresee
from funnelfold.selection import quality
from training.corpus import Chain, one_per_cluster, read_corpus
from training.refinement.cases import Case, fit_mixing, fit_quality, propose, sample_ensembles, whole
from training.refinement.starts import make_starts
from training.small_networks import save

LENGTHS = range(50, 211)
EVIDENCE = PredictOptions(contacts="language-model", templates=False)


def kept(path: Path, make: Callable[[], Any]) -> Any:
    if not path.exists():
        write_atomic(path, pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


@cache
def _language_model() -> Any:
    return load_predictor(EVIDENCE, Library.packaged(), SERIAL).language_model


def prepare(chain: Chain) -> tuple:
    cluster = int(chain.row["cluster"])
    predictor = Predictor(EVIDENCE, Library.packaged().without_clusters([cluster]), _language_model(), SERIAL)
    foresight = foresee(predictor, Query(chain.structure.sequence))
    return chain, foresight, make_starts(chain.structure, foresight.problem, np.random.default_rng(cluster))


def read_cases(chain: Chain, folder: Path) -> list[Case]:
    _, foresight, starts = kept(folder / "c" / f"{chain.row['id']}.pkl", partial(prepare, chain))
    read = foresight.expectation.read
    return [Case(chain.row["id"], kind, chain.structure.ca, x, read(whole(x))) for kind, x in starts]


def sample_cases(cases: list[Case], folder: Path) -> list[dict]:
    foresight = pickle.loads((folder / "c" / f"{cases[0].chain}.pkl").read_bytes())[1]
    return [sample_ensembles(case, foresight) for case in cases]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--chains", type=int, default=180)
    arguments = parser.parse_args()
    folder, valid = arguments.cache, read_corpus(arguments.data, "backbones", "valid")
    chains = one_per_cluster(x for x in valid if len(x.structure) in LENGTHS)
    chains.sort(key=lambda chain: not (folder / "c" / f"{chain.row['id']}.pkl").exists())
    by_chain = [
        kept(folder / "readings" / f"{chain.row['id']}.pkl", partial(read_cases, chain, folder))
        for chain in chains[: arguments.chains]
    ]
    save(quality.WEIGHTS, fit_quality([case for cases in by_chain for case in cases]))
    sampled = []
    for cases in by_chain:
        ensembles = kept(folder / "ensembles" / f"{cases[0].chain}.pkl", partial(sample_cases, cases, folder))
        sampled += [(case, propose(case, each)) for case, each in zip(cases, ensembles, strict=True)]
    save(mixing.WEIGHTS, fit_mixing(sampled))


if __name__ == "__main__":
    main()
