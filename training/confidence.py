"""Fit the confidence on predictions of `valid` chains: `python -m training.confidence DATA CACHE`.

CACHE keeps the predictions, so a second run resumes. Empty it when the network or the search has changed.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit

from funnelfold.api.loading import load_predictor
from funnelfold.formats.files import replacing
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.pipeline import Predictor, Stopwatch
from funnelfold.prediction.query import Query
from funnelfold.protein.structure import Structure
from funnelfold.scores.aligned_error import aligned_errors
from funnelfold.scores.lddt import ca_lddt
from funnelfold.scores.rigid import gdt, tm_score
from funnelfold.selection.confidence import (
    COEFFICIENTS,
    LARGEST_ERROR,
    LEAST_ERROR,
    Regression,
    regression_name,
)
from funnelfold.selection.signals import Signals
from training.corpus import Chain
from training.geometry.sample import sample_chains
from training.templates.cases import library_for
from training.tuning_sets import tuning_chains

QUICK = PredictOptions(effort="quick")
OTHER_CHAINS = 56  # besides the tuning sets
PAIRS = 200  # of each chain, for PAE
RIDGE = {True: 0.004, False: 0.015}  # on standardised weights, with and without guides
FOLDS = 5
QUANTITIES = "plddt", "error", "pae", "ptm"

Example = dict[str, np.ndarray]  # for each quantity, rows of features and then the truth, from 0 to 1


class Job(NamedTuple):
    chain: Chain
    options: PredictOptions
    shuffled: bool = False  # a shuffled sequence shows what a protein with no fold looks like
    with_relatives: bool = False  # its cluster stays in the library, to show what close templates are worth

    @property
    def name(self) -> str:
        choices = self.options.language_model, self.options.contacts, "shuffled" * self.shuffled
        return "_".join([self.chain.row["id"], *choices])


def plan_jobs(data: Path) -> Iterator[Job]:
    tuning = [chain for chains in tuning_chains(data).values() for chain in chains]
    clusters = {chain.row["cluster"] for chain in tuning}
    others = [chain for chain in sample_chains(data, "valid") if chain.row["cluster"] not in clusters]
    yield from (Job(chain, QUICK) for chain in tuning)
    yield from (Job(chain, QUICK, with_relatives=True) for chain in others[:OTHER_CHAINS])
    short = [chain for chain in others[OTHER_CHAINS:] if len(chain.structure) < 130]
    yield from (Job(chain, replace(QUICK, language_model="small")) for chain in short[:16])
    yield from (Job(chain, replace(QUICK, language_model="none")) for chain in short[16:28])
    yield from (Job(chain, replace(QUICK, contacts="none")) for chain in short[28:40])
    yield from (Job(chain, QUICK, shuffled=True) for chain in short[40:48])


def make_example(signals: Signals, model: Structure, native: Structure) -> Example:
    assert signals.pairs is not None
    deviations = np.linalg.norm(gdt(model.ca, native.ca).frame.apply(model.ca) - native.ca, axis=1)
    error = np.log(deviations.clip(LEAST_ERROR, LARGEST_ERROR) / LEAST_ERROR) / np.log(
        LARGEST_ERROR / LEAST_ERROR
    )
    i, j = np.random.default_rng(0).integers(len(model), size=(2, PAIRS))
    aligned = np.minimum(aligned_errors(model, native)[i, j] / LARGEST_ERROR, 1)
    return {
        "guided": np.array(signals.guided),
        "plddt": np.column_stack([signals.residues, ca_lddt(model.ca, native.ca).residues]),
        "error": np.column_stack([signals.residues, error]),
        "pae": np.column_stack([signals.residues[i], signals.residues[j], signals.pairs[:, i, j].T, aligned]),
        "ptm": np.append(signals.chain, tm_score(model.ca, native.ca))[None],
    }


@cache
def _predictor(options: PredictOptions) -> Predictor:
    return load_predictor(options, Library.packaged(), Dispatcher.create(None))


def run(job: Job, folder: Path) -> Example:
    path, native = folder / f"{job.name}.npz", job.chain.structure
    if not path.exists():
        predictor, sequence = _predictor(job.options), native.sequence
        if job.shuffled:
            sequence = "".join(np.random.default_rng(0).permutation(list(sequence)))
        blind = replace(predictor, library=library_for(job.chain, job.with_relatives))
        folded = blind.fold(Query(sequence), Stopwatch())
        with replacing(path) as partial, partial.open("wb") as file:
            np.savez(file, **make_example(folded.signals[0], folded.models[0].structure, native))
    return dict(np.load(path))


def fit(rows: np.ndarray, ridge: float) -> Regression:
    features, truth = rows[:, :-1], rows[:, -1]
    mean, spread = features.mean(axis=0), features.std(axis=0)
    design = np.column_stack([(features - mean) / spread, np.ones(len(rows))])
    penalty, scale = ridge * np.eye(design.shape[1])[:-1], len(rows) ** -0.5

    def residuals(weights: np.ndarray) -> np.ndarray:
        return np.append(scale * (expit(design @ weights) - truth), penalty @ weights)

    def jacobian(weights: np.ndarray) -> np.ndarray:
        predicted = expit(design @ weights)[:, None]
        return np.vstack([scale * predicted * (1 - predicted) * design, penalty])

    weights = least_squares(residuals, np.zeros(design.shape[1]), jacobian, ftol=1e-5).x
    slopes = weights[:-1] / spread
    return Regression(np.append(slopes, weights[-1] - slopes @ mean), rows.min(axis=0), rows.max(axis=0))


def fit_and_report(tables: list[np.ndarray], ridge: float, name: str) -> Regression:
    rows = np.concatenate(tables)
    folds = np.repeat(np.arange(len(tables)) % FOLDS, [len(table) for table in tables])
    held_out, truth = np.empty(len(rows)), rows[:, -1]
    for fold in range(FOLDS):
        held_out[folds == fold] = fit(rows[folds != fold], ridge)(rows[folds == fold, :-1])
    r, error = np.corrcoef(held_out, truth)[0, 1], np.abs(held_out - truth).mean()
    print(f"{name}, on {len(tables)} held-out chains: r {r:.3f}, mean error {error:.3f} of the range")
    return fit(rows, ridge)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    examples, coefficients = [run(job, arguments.cache) for job in plan_jobs(arguments.data)], {}
    for guided in (True, False):
        for quantity in QUANTITIES:
            name = regression_name(guided, quantity)
            tables = [example[quantity] for example in examples if example["guided"] == guided]
            coefficients[name] = np.stack(fit_and_report(tables, RIDGE[guided], name))
    np.savez(COEFFICIENTS, **coefficients)


if __name__ == "__main__":
    main()
