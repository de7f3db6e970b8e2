"""Predictions with the native given as the template: `python -m benchmarks.templates.native DATA SET`."""

import argparse
from pathlib import Path

import pandas as pd

from funnelfold.api.loading import load_predictor
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.structures import read_structure
from funnelfold.library.library import Library
from funnelfold.parallel import SERIAL
from funnelfold.prediction.options import PredictOptions
from funnelfold.prediction.query import Query
from funnelfold.protein.superposition import superpose
from funnelfold.templates.given import read_given


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("set")
    parser.add_argument("--every", type=int, default=1, help="take every so many domains")
    arguments = parser.parse_args()
    folder, library = arguments.data / "fold" / arguments.set, Library.packaged()
    sequences = {record.name: record.sequence for record in read_sequences(folder / "targets.fasta")}
    predictor, rmsds = load_predictor(PredictOptions(effort="quick"), library, SERIAL), []
    for row in pd.read_csv(folder / "domains.tsv", sep="\t")[:: arguments.every].itertuples():
        path, sequence = folder / "natives" / f"{row.domain}.pdb.gz", sequences[row.target]
        model = predictor.predict(Query(sequence, templates=read_given([path], sequence, library))).models[0]
        native = read_structure(path)
        rmsds.append(superpose(model.structure.ca[native.labels.numbers - 1], native.ca).rmsd)
        print(f"{row.domain}, {len(native)} residues: CA RMSD {rmsds[-1]:.2f} Å", flush=True)
    print(f"Mean {sum(rmsds) / len(rmsds):.2f} Å, at most {max(rmsds):.2f} Å")


if __name__ == "__main__":
    main()
