"""NOE restraints on deposited data: `python -m benchmarks.experiment.noe DATA violations|predict`.

`violations` judges each ensemble by each of its files, and its first model after shaking. `predict` folds the
monomers with their restraints and without, and compares the first model's backbone in the ordered region.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.experiment.made_crystals import shaken
from funnelfold.api.noe import noe
from funnelfold.formats.pdb import atom_records
from funnelfold.formats.structures import read_models, read_structure
from funnelfold.protein.geometry import backbone_torsions
from funnelfold.protein.residues import C
from funnelfold.protein.superposition import superpose

ENTRIES, MONOMERS = ("1pqx", "2jr2", "2k2e", "2kcu"), ("1pqx", "2k2e", "2kcu")
ENDINGS = {"NEF": ".nef.gz", "NMR-STAR": "_mr.str.gz", "XPLOR": ".mr.gz"}
SHAKES = 0.25, 0.5, 1, 2  # Å
ORDERED, LARGEST_SPREAD = 1.8, 2.0  # the order parameters of φ and ψ together; Å


def violations(data, entries, scratch):
    for entry in entries:
        stem, rng = f"{data}/nmr/{entry}/{entry}", np.random.default_rng(0)
        chains, bent = next(read_models(f"{stem}.pdb.gz")).chains, scratch / "shaken.pdb"
        models = (
            [line for chain in chains for line in atom_records(shaken(chain, rms, rng))] for rms in SHAKES
        )
        bent.write_text("".join("\n".join(["MODEL", *lines, "ENDMDL\n"]) for lines in models))
        for name, ending in ENDINGS.items():
            *singles, ensemble = noe(f"{stem}.pdb.gz", stem + ending, threads=1)
            worse = " ".join(
                f"{each.mean_violation:.3f}" for each in noe(bent, stem + ending, threads=1)[:-1]
            )
            print(
                f"{entry} {name:8} {ensemble.restraints} restraints, {ensemble.unmatched} unmatched; models "
                f"{np.mean([each.mean_violation for each in singles]):.4f}, ensemble "
                f"{ensemble.mean_violation:.4f}; shaken {worse}"
            )


def ordered_region(ensemble):
    """Residues whose torsions agree among the models, and whose places do too."""
    torsions = np.array([backbone_torsions(each)[:, :2] for each in ensemble])
    steady = kept = np.abs(np.exp(1j * torsions).mean(axis=0)).sum(axis=1) >= ORDERED
    for _ in range(5):
        fitted = np.array(
            [superpose(each.ca[kept], ensemble[0].ca[kept]).apply(each.ca) for each in ensemble]
        )
        spread = np.sqrt(fitted.var(axis=0).sum(axis=1))
        kept = steady & (spread <= max(LARGEST_SPREAD, np.median(spread[steady])))
    return kept


def predict(data, entries, scratch):
    from funnelfold.api.predict import predict as run

    for entry in (each for each in entries if each in MONOMERS):
        stem = f"{data}/nmr/{entry}/{entry}"
        ensemble = [model.chains[0] for model in read_models(f"{stem}.pdb.gz")]
        kept, fasta = ordered_region(ensemble), scratch / f"{entry}.fasta"
        fasta.write_text(f">{entry}\n{ensemble[0].sequence}\n")
        for label, restraints in (("with", f"{stem}.nef.gz"), ("without", None)):
            start = time.process_time()
            path = run(fasta, scratch / entry / label, restraints=restraints, threads=1)[0].models[0]
            backbone = read_structure(path).coordinates[kept, : C + 1]
            errors = [superpose(backbone, each.coordinates[kept, : C + 1]).rmsd for each in ensemble]
            print(
                f"{entry} {label:7} NOEs: {kept.sum()} of {len(kept)} residues ordered; RMSD "
                f"{errors[0]:.2f} Å to the first model, {np.mean(errors):.2f} Å on average; violation "
                f"{noe(path, f'{stem}.nef.gz')[0].mean_violation:.3f} Å; {time.process_time() - start:.0f} s",
                flush=True,
            )


def main() -> None:
    parts = {part.__name__: part for part in (violations, predict)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--entries", nargs="+", choices=ENTRIES, default=ENTRIES)
    parser.add_argument("--keep", type=Path, help="a folder for the predictions, from which a run resumes")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        parts[arguments.part](arguments.data, arguments.entries, folder)


if __name__ == "__main__":
    main()
