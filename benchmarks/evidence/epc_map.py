"""EPC-map beside its parts: `python -m benchmarks.evidence.epc_map DATA CACHE MODE`.

chains    corpus chains, from the sequence alone
families  HOMSTRAD families, with their alignments
speed     the chain nearest to 100 residues, from its sequence to its contacts

Neither set was trained or tuned on. CACHE is that of `training.epc_map`, and keeps decoys and couplings.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from funnelfold.evidence.epc_map import predict_contacts
from funnelfold.evidence.epc_map.decoys import RADII
from funnelfold.evidence.epc_map.evolution import with_couplings
from funnelfold.evidence.epc_map.potential import LEAST_SEPARATION
from funnelfold.evidence.secondary import predict_local
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.secondary_structure import assign_dssp, three_states
from funnelfold.scores.contacts import SEPARATIONS, top_precision
from training.epc_map.cases import Case, Cases
from training.epc_map.merges import cached_couplings

BANDS = 0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1


def predictions(cases: Cases, case: Case) -> dict[str, np.ndarray]:
    """The last is the whole method."""
    window = cases.window(case)
    votes, logits = window.verdicts(), window.potential.copy()
    logits[window.pairs] += window.corrections(votes)
    maps = {
        "frequency in all decoys": window.consensus.frequency,
        "frequency in the lowest": window.consensus.lowest_within[RADII.index(CONTACT_UPPER)],
        "machines' votes": votes[2],
        "contact potential": window.potential,
        "EPC-map": expit(logits),
    }
    if case.msa:
        maps["GREMLIN"] = cached_couplings(case, case.msa, cases.cache)
        maps["EPC-map with GREMLIN"] = expit(with_couplings(logits, maps["GREMLIN"], case.msa))
    return maps


def compare(cases: Cases, group: list[Case], baseline: str) -> None:
    rows, pairs = [], []
    for case in group:
        maps, apart = predictions(cases, case), np.triu_indices(len(case.structure), LEAST_SEPARATION)
        for method, scores in maps.items():
            precision = {span: 100 * top_precision(scores, case.structure, span) for span in SEPARATIONS}
            rows.append({"method": method, "name": case.name, **precision})
        pairs.append(np.stack([scores[apart], case.contacts()[apart]], axis=1))
    table = pd.DataFrame(rows).set_index(["method", "name"])
    gains = table.loc[method] - table.loc[baseline]
    print(f"L/5 precision on {len(group)}:", table.groupby("method", sort=False).mean().round(1), sep="\n")
    print(f"\n{method} over {baseline}:", gains.agg(["mean", "sem"]).round(1), sep="\n")
    chances = pd.DataFrame(np.concatenate(pairs), columns=["predicted", "observed"]).dropna()
    bands = chances.groupby(pd.cut(chances["predicted"], BANDS), observed=True)
    print("\nCalibration:", bands.mean().assign(pairs=bands.size()).round(3), sep="\n")


def secondary_structure(families: list[Case]) -> None:
    right = []
    for case in families:
        states, seen = three_states(assign_dssp(case.structure)), np.isfinite(case.structure.ca[:, 0])
        both = predict_local(case.structure.sequence), case.local
        right.append(np.array([local.secondary.argmax(axis=1) == states for local in both])[:, seen])
    print("\nQ3: {:.1%} from the sequence, {:.1%} with the alignment".format(*np.hstack(right).mean(axis=1)))


def speed(cases: Cases) -> None:
    chosen = min(cases.test, key=lambda case: abs(len(case.structure) - 100))
    for _ in range(2):  # the first loads the kernels and the library
        case, start = replace(chosen), time.process_time()
        decoys, sampled = case.sample(), time.process_time()
        predict_contacts(case.structure.sequence, decoys, case.local)
    print(f"{len(case.structure)} residues: {sampled - start:.1f} CPU-s for fragments and decoys, ", end="")
    print(f"{time.process_time() - sampled:.1f} for contacts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("mode", choices=["chains", "families", "speed"])
    arguments = parser.parse_args()
    cases = Cases(arguments.data, arguments.cache)
    if arguments.mode == "chains":
        compare(cases, cases.test, "frequency in all decoys")
    elif arguments.mode == "families":
        compare(cases, cases.test_families, "GREMLIN")
        secondary_structure(cases.test_families)
    else:
        speed(cases)


if __name__ == "__main__":
    main()
