"""Predict and score one set of `fold/`: `python -m benchmarks.prediction.accuracy DATA SET OUT`.

OUT is an ordinary run folder, so a second call resumes. Each domain's scores go to OUT/scores.json.
"""

import argparse
import json
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from funnelfold.api.loading import load_predictor
from funnelfold.api.predict import predict_record
from funnelfold.api.run_folder import RecordResult, RunFolder
from funnelfold.cli.common import command
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.rr import read_rr
from funnelfold.formats.structures import read_structure
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PRESETS, PredictOptions
from funnelfold.protein.residues import CA
from funnelfold.protein.structure import Structure
from funnelfold.protein.superposition import superpose
from funnelfold.scores.aligned_error import aligned_errors
from funnelfold.scores.contacts import top_precision
from funnelfold.scores.lddt import ca_lddt
from funnelfold.scores.molprobity import Validation
from funnelfold.scores.rigid import gdt, tm_scale, tm_score
from funnelfold.selection.confidence import LARGEST_ERROR


def ranked_contacts(path: Path, length: int) -> np.ndarray:
    """(L, L) scores that keep the order of an RR file of ours; NaN for the pairs that it lacks."""
    scores = np.full((length, length), np.nan)
    if path.exists():
        pairs = read_rr(path).indices(length, 1)
        scores[*pairs.T] = -np.arange(len(pairs))
    return scores


def score_domain(result: RecordResult, native: Structure) -> dict[str, Any]:
    """A native's residue numbers are positions in its target's sequence."""
    structures, folder = [read_structure(model) for model in result.models], result.models[0].parent
    positions = native.labels.numbers - 1
    gdt_ts = [gdt(structure.ca[positions], native.ca).ts for structure in structures]
    first, validation = structures[0].ca[positions], Validation(structures[0])
    (content,) = json.loads((folder / f"{result.name}_rank1_pae.json").read_text())
    pae = np.array(content["predicted_aligned_error"])[np.ix_(positions, positions)]
    model = Structure.numbered(native.sequence, structures[0].coordinates[positions])
    aligned = np.minimum(aligned_errors(model, native), LARGEST_ERROR)
    contacts = ranked_contacts(folder / f"{result.name}.rr", result.length)
    return {
        "tm_score": tm_score(first, native.ca),
        "gdt_ts": gdt_ts[0],
        "best_gdt_ts": max(gdt_ts),
        "precision": top_precision(contacts, native, "long", positions),
        "precision_both": top_precision(contacts, native, "both", positions),
        "spread": np.mean([superpose(other.ca[positions], first).rmsd for other in structures[1:]]),
        "clashscore": validation.clashscore,
        "rama_favored": validation.rama_favored,
        "ptm": result.ptm,
        "domain_ptm": (1 / (1 + (pae / tm_scale(len(native))) ** 2)).mean(axis=1).max(),
        "pae_r": pd.Series(pae.ravel()).corr(pd.Series(aligned.ravel())),
        "verdict": result.verdict,
        "seconds": result.seconds,
        "plddt": structures[0].b_factors[positions, CA].astype(float).round(1).tolist(),
        "ca_lddt": (100 * ca_lddt(first, native.ca).residues).round(1).tolist(),
    }


def run(targets: Path, output: Path, options: PredictOptions, dispatcher: Dispatcher) -> pd.DataFrame:
    domains = pd.read_csv(targets / "domains.tsv", sep="\t")
    records = read_sequences(targets / "targets.fasta")
    folder, predictor = (
        RunFolder(output, options, "packaged"),
        load_predictor(options, Library.packaged(), dispatcher),
    )
    folder.claim(records, overwrite=False)
    rows = []
    for record in records:
        own = domains[domains["target"] == record.name]
        # Only the tuning sets are corpus chains; they name the cluster that must not reach their fragments.
        blind = replace(predictor, library=predictor.library.without_clusters(own.get("cluster", ())))
        result = folder.finished(record) or predict_record(blind, record, folder)
        if result.error:
            raise SystemExit(f"{record.name}: {result.error}")
        for domain in own["domain"]:
            native = read_structure(targets / "natives" / f"{domain}.pdb.gz")
            rows.append({"domain": domain, **score_domain(result, native)})
    return domains.merge(pd.DataFrame(rows), on="domain")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set")
    parser.add_argument("output", type=Path)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--preset", choices=PRESETS)
    choices = [
        field for field in fields(PredictOptions) if field.name not in ("first_residue", "keep_decoys")
    ]
    for field in choices:
        kind = (
            {"action": argparse.BooleanOptionalAction}
            if field.type is bool
            else {"type": type(field.default)}
        )
        parser.add_argument(f"--{field.name.replace('_', '-')}", **kind)
    arguments = parser.parse_args()
    chosen = {x.name: getattr(arguments, x.name) for x in choices if getattr(arguments, x.name) is not None}
    options = (
        PredictOptions.from_preset(arguments.preset, **chosen)
        if arguments.preset
        else PredictOptions(**chosen)
    )
    with command() as progress:
        dispatcher = Dispatcher.create(arguments.threads, progress)
        table = run(arguments.data / "fold" / arguments.set, arguments.output, options, dispatcher)
    table.to_json(arguments.output / "scores.json", orient="records")
    print(table.drop(columns=["plddt", "ca_lddt"]).round(2).to_string(index=False), "\n\nMeans:")
    print(table.drop(columns="cluster", errors="ignore").mean(numeric_only=True).round(3).to_string())


if __name__ == "__main__":
    main()
