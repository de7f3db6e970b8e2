"""Fit the forest and the blending network on `train` chains: `python -m training.templates DATA CACHE`.

CACHE keeps each chain's predicted geometry and hits, so a second run resumes.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from funnelfold.templates import blending, forest
from funnelfold.templates.choice import choose, hits_in
from funnelfold.templates.search import LEAST_FIDELITY
from training.geometry.sample import sample_chains
from training.small_networks import save
from training.templates.blending import count_backgrounds, fit_blending, make_example
from training.templates.cases import Job, make_case, make_probe, plan_jobs, short_chains
from training.templates.forest import fit_forest, held_out_hits, targets

CHAINS = 400
WITHOUT_PRIOR_EVERY = 6  # chains also teach what templates alone are worth


def train(jobs: list[Job], cache: Path) -> None:
    cases, natives = [make_case(job, cache) for job in jobs], [job.chain.structure for job in jobs]
    truths = list(map(targets, cases, natives))
    np.savez_compressed(forest.PACKAGED, **fit_forest(cases, truths)._asdict())
    rated = held_out_hits(cases, truths, [job.chain.row["id"] for job in jobs])
    usual, examples = count_backgrounds(natives[::2]), []
    for number, (job, hits, native) in enumerate(zip(jobs, rated, natives, strict=True)):
        if used := hits_in(choose(hits, [], len(native), LEAST_FIDELITY["blend"]), "lead", "support"):
            probe = make_probe(job, cache)
            examples.append(make_example(probe, used, native, usual))
            if number % WITHOUT_PRIOR_EVERY == 0:
                examples.append(make_example(replace(probe, geometry=None), used, native, usual))
    save(blending.WEIGHTS, fit_blending(examples) | {name: torch.from_numpy(x) for name, x in usual.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    arguments = parser.parse_args()
    train(list(plan_jobs(short_chains(sample_chains(arguments.data, "train"), CHAINS))), arguments.cache)


if __name__ == "__main__":
    main()
