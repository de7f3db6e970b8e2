"""Molecular replacement on real data: `python -m benchmarks.experiment.molecular_replacement DATA PART`.

`solve` searches each crystal with its model turned and shifted at random. `controls` searches with an
unrelated protein, and with the amplitudes shuffled. `phaser` sets the AlphaFold2 cases beside Phaser's
figures. `speed` times a search and a superposition beside a prediction, for a chain of 150 residues.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.experiment.crystals import CASES, chains_of, distance_from
from benchmarks.experiment.made_crystals import make_crystal, shaken, turned, write_mtz
from funnelfold.api.mr import MrOptions, mr
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.reflections import read_reflections
from funnelfold.library.library import Library
from funnelfold.protein.residues import CB
from funnelfold.search.packer import pack_side_chains

SHELL = 200  # reflections, among which amplitudes are shuffled; in every second crystal, among all
SUPERPOSED_MODELS = 20
# Another crystal lends the model. Helical ones get a helical one, the harder test.
UNRELATED = dict(
    zip(CASES, ("T1082", "rnase", "T1064", "T1082", "gamma", "gamma", "rnase", "mdm2"), strict=True)
)


def written(path, chain):
    path.write_text(pdb_text(chain, add_oxt=False))
    return path


def search_models(data, name, scratch, rng):
    chains = (chains_of(data / "xray" / name / f"{model}.pdb.gz")[0] for model in CASES[name].models)
    return [written(scratch / f"{name}{k}.pdb", turned([chain], rng)[0]) for k, chain in enumerate(chains)]


def report(label, models, reflections, output=None, options=MrOptions()):  # noqa: B008
    start = time.process_time()
    (result,) = mr(models[0], reflections, output, options, components=models[1:], threads=1)
    print(
        f"{label:20} {result.verdict:9} Z {result.z_score:5.1f}  LLG {result.llg:6.0f}  PACK {result.pack:2}"
        f"  copies {result.copies}  {time.process_time() - start:4.1f} s",
        flush=True,
    )
    return result


def solve(data, names, scratch, rng):
    for name in names:
        case, folder = CASES[name], data / "xray" / name
        result = report(name, search_models(data, name, scratch, rng), folder / case.reflections, scratch)
        if case.deposited:
            distance = distance_from(folder / f"{case.deposited}.pdb.gz", result.placed)
            print(f"{'':20} {distance:.2f} Å from the deposited model")


def controls(data, names, scratch, rng):
    for name in names:
        path = data / "xray" / name / CASES[name].reflections
        report(f"{name}, unrelated", search_models(data, UNRELATED[name], scratch, rng), path)
        own = read_reflections(path)
        shell = len(own.values) if list(CASES).index(name) % 2 else SHELL
        order = np.lexsort([rng.random(len(own.values)), np.arange(len(own.values)) // shell])
        columns = {
            "X": ("J" if own.are_intensities else "F", own.values[order]),
            "SIGX": ("Q", own.sigmas[order]),
        }
        shuffled = write_mtz(scratch / "shuffled.mtz", own.cell, own.group, own.indices, columns)
        report(f"{name}, shuffled", search_models(data, name, scratch, rng), shuffled)


def phaser(data, names, scratch, rng):
    """Phaser's best-known runs had every residue, cut to CB, and all the data."""
    table = pd.read_csv(data / "xray" / "phaser_results.csv")
    whole = table[table.Truncation_Level == 100].groupby("Target_name").first()
    for name in whole.index.intersection(names):
        print(f"{name}: Phaser LLG {whole.Phaser_LLG[name]:.0f}, TFZ {whole.Phaser_TFZ[name]}")
        chain = turned(chains_of(data / "xray" / name / f"{CASES[name].models[0]}.pdb.gz"), rng)[0]
        atoms = chain.coordinates.copy()
        atoms[:, CB + 1 :] = np.nan
        model = written(scratch / "cut.pdb", replace(chain, coordinates=atoms))
        options = MrOptions(trim=False, resolution=whole.Resolution[name])
        report("  ours, likewise", [model], data / "xray" / name / CASES[name].reflections, None, options)


def speed(data, names, scratch, rng):
    from benchmarks.prediction.speed import run_command

    library = Library.packaged()
    candidates = (library.structure(k) for k in np.flatnonzero(np.diff(library.starts) == 150)[:20])
    chain = pack_side_chains(min(candidates, key=lambda each: each.ca.var(axis=0).sum()), rng)
    prediction = run_command(chain.sequence, "--threads", "1").cpu
    print(f"standard prediction {prediction:.1f} s")
    for group in ("P 21 21 21", "P 61 2 2"):
        crystal = make_crystal([chain], group, rng)
        indices, intensities, sigmas = crystal.intensities(1.8, rng)
        columns = {"I": ("J", intensities), "SIGI": ("Q", sigmas)}
        path = write_mtz(scratch / "made.mtz", crystal.cell, crystal.group, indices, columns)
        for label, rms in (("found", 0.8), ("hopeless", 4)):
            model = written(scratch / "model.pdb", turned([shaken(chain, rms, rng)], rng)[0])
            start = time.process_time()
            report(f"{group}, {label}", [model], path, None, MrOptions(copies=1))
            print(f"{'':20} {(time.process_time() - start) / prediction:.2f} of the prediction")
        models = [written(scratch / f"{k}.pdb", shaken(chain, 1, rng)) for k in range(SUPERPOSED_MODELS)]
        reference, start = written(scratch / "reference.pdb", crystal.chains[0]), time.process_time()
        mr(models, path, reference=reference, threads=1)
        each = (time.process_time() - start) / SUPERPOSED_MODELS
        print(f"{group}, superposed {each:.3f} s a model, {each / prediction:.4f} of the prediction")


def main() -> None:
    parts = {part.__name__: part for part in (solve, controls, phaser, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--crystals", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.part](arguments.data, arguments.crystals, Path(scratch), np.random.default_rng(0))


if __name__ == "__main__":
    main()
