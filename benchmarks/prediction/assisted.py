"""What restraints and alignments add: `python -m benchmarks.prediction.assisted DATA KIND SET BASE`.

BASE is the output of `accuracy` for the same set. `restraints` predicts its domains under GDT_TS 30 again,
each with L/5 true long-range contacts and half as many false ones. `alignments` predicts again those that
have a deep alignment.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from funnelfold.api.loading import load_predictor
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.msa import read_msa
from funnelfold.formats.structures import read_structure
from funnelfold.library.library import Library
from funnelfold.parallel import Dispatcher
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.query import Query
from funnelfold.protein.bounds import Bounds, Kind
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import CA, CB, HAS_ATOM, residue_types
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Structure
from funnelfold.scores.contacts import SEPARATIONS, contact_distances
from funnelfold.scores.rigid import gdt

POOR = 30  # GDT_TS


def mixed_contacts(sequence: str, native: Structure, rng: np.random.Generator) -> Bounds:
    """Both kinds are drawn at random among the domain's long-range pairs, and all claim to be certain."""
    distances = contact_distances(native, native.labels.numbers - 1, len(sequence))
    pools = (
        np.argwhere(np.triu(kind, SEPARATIONS["long"][0]))
        for kind in (distances < CONTACT_UPPER, distances >= CONTACT_UPPER)
    )
    drawn = [
        rng.permutation(pool)[: len(native) // share] for pool, share in zip(pools, (5, 10), strict=True)
    ]
    pairs = rng.permutation(np.concatenate(drawn)).astype(np.int32)
    atoms = np.where(HAS_ATOM[residue_types(sequence)[pairs], CB], CB, CA).astype(np.int32)
    columns = (np.full(len(pairs), value, np.float32) for value in (0, CONTACT_UPPER, 1))
    return Bounds(pairs, atoms, *columns, np.full(len(pairs), Kind.CONTACT, np.uint8), np.arange(len(pairs)))


def deep_alignment(data: Path, target: str, sequence: str) -> Msa | None:
    """Cut to the part that the target spans."""
    for path in data.glob(f"alignments/targets/{target}.*"):
        whole = read_msa(path)
        start = whole.sequence.index(sequence)
        return Msa(sequence, whole.rows[:, start : start + len(sequence)].copy())
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("kind", choices=("restraints", "alignments"))
    parser.add_argument("set")
    parser.add_argument("base", type=Path)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    targets, rows = arguments.data / "fold" / arguments.set, []
    sequences = {record.name: record.sequence for record in read_sequences(targets / "targets.fasta")}
    predictor = load_predictor(PredictOptions(), Library.packaged(), Dispatcher.create(arguments.threads))
    for base in pd.read_json(arguments.base / "scores.json").to_dict("records"):
        query = Query(sequences[base["target"]])
        native = read_structure(targets / "natives" / f"{base['domain']}.pdb.gz")
        if arguments.kind == "alignments":
            query = replace(query, msa=deep_alignment(arguments.data, base["target"], query.sequence))
        elif base["gdt_ts"] < POOR:
            query = replace(query, bounds=mixed_contacts(query.sequence, native, np.random.default_rng(0)))
        if query.msa or query.bounds:
            library = predictor.library.without_clusters([base["cluster"]] if "cluster" in base else [])
            first = replace(predictor, library=library).predict(query).models[0]
            score = gdt(first.structure.ca[native.labels.numbers - 1], native.ca).ts
            rows.append({"without": base["gdt_ts"], "with": score, "ptm": first.confidence.ptm})
            print(base["domain"], *(f"{name} {value:.2f}" for name, value in rows[-1].items()), flush=True)
    print(pd.DataFrame(rows).mean().round(2).to_string())


if __name__ == "__main__":
    main()
