"""Train all of EPC-map: `python -m training.epc_map DATA CACHE` (half an hour).

CACHE keeps the decoys, so a second run resumes. Empty it when `training.secondary`, the fragments or the
coarse energy have changed.
"""

import argparse
from pathlib import Path

import numpy as np

from funnelfold.evidence.epc_map import evolution, physics
from funnelfold.evidence.epc_map.contacts import physical_logits
from funnelfold.evidence.epc_map.physics import CANDIDATES, Sightings, Window
from funnelfold.evidence.epc_map.svm import SvmEnsemble
from training.epc_map.cases import Cases
from training.epc_map.machines import MACHINES, Sample, train_machines
from training.epc_map.merges import Rows, coupling_rows, fit_correction
from training.epc_map.potential import train_potential
from training.small_networks import save


def unbiased_votes(
    window: Window, sightings: Sightings, ensembles: dict[str, SvmEnsemble], number: int
) -> np.ndarray:
    """Of the machines that have not seen the training chain of this number."""
    judged = []
    for span, ensemble in ensembles.items():
        own = sightings.in_range(span)
        judged.append(
            (own.pairs, np.delete(ensemble.decisions(own.features), number % MACHINES, 1).mean(axis=1))
        )
    return window.votes(judged)


def train_physics(cases: Cases) -> None:
    windows = [cases.window(case) for case in cases.training]
    sightings, contacts = (
        [window.sightings() for window in windows],
        [case.contacts() for case in cases.training],
    )
    ensembles = {
        span: train_machines(
            span, [Sample.of(x.in_range(span), y) for x, y in zip(sightings, contacts, strict=True)]
        )
        for span in CANDIDATES
    }
    rng, rows = np.random.default_rng(0), []
    for k, window in enumerate(windows):
        inputs = window.inputs(unbiased_votes(window, sightings[k], ensembles, k))
        rows.append(Rows.of(inputs, window.potential, contacts[k], rng))
    save(physics.WEIGHTS, fit_correction(rows, units=16, steps=1000, penalty=5e-4))


def train_evolution(cases: Cases) -> None:
    rows = []
    for case in cases.fitting_families:
        logits = physical_logits(case.structure.sequence, cases.decoys(case), case.local, case.msa)
        rows += coupling_rows(case, logits, cases.cache)
    save(evolution.WEIGHTS, fit_correction(rows, units=8, steps=1500, penalty=1e-4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    cases = Cases(**vars(parser.parse_args()))
    train_potential(cases.without_decoys())
    train_physics(cases)
    train_evolution(cases)


if __name__ == "__main__":
    main()
