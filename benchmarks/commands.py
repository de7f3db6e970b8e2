"""Each command and its function, on an input and on ten times that: `python -m benchmarks.commands DATA`.

It takes a quarter of an hour on a quiet machine. The inputs are made from `valid` corpus chains outside the
tuning sets. A function is timed in a process that has run it before, and a command from start to exit.
"""

import argparse
import json
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import funnelfold
from benchmarks.usage import usage_of

RESIDUES, MODEL_RESIDUES, MODELS, TARGETS, GROUPS = 50, 120, 20, 10, 30
SCALES = 1, 10
CAP = 60  # percent identity, since the library holds these chains themselves


def make_chain_inputs(data: Path, folder: Path, length: int):
    """A sequence, a rough model and a crystal."""
    import numpy as np

    from benchmarks.experiment.made_crystals import make_crystal, shaken, turned, write_mtz
    from benchmarks.prediction.speed import fresh_sequence
    from funnelfold.formats.pdb import pdb_text
    from funnelfold.library.library import Library
    from funnelfold.search.packer import pack_side_chains

    library, rng, sequence = Library.packaged(), np.random.default_rng(0), fresh_sequence(data, length)
    index = next(k for k in range(len(library)) if library.sequence(k) == sequence)
    chain = pack_side_chains(library.structure(index), rng)
    crystal = make_crystal([chain], "P 21 21 21", rng)
    indices, intensities, sigmas = crystal.intensities(2.0, rng)
    columns = {"I": ("J", intensities), "SIGI": ("Q", sigmas)}
    folder.mkdir(parents=True)
    write_mtz(folder / "data.mtz", crystal.cell, crystal.group, indices, columns)
    (folder / "chain.fasta").write_text(f">chain\n{sequence}\n")
    (folder / "chain.pdb").write_text(pdb_text(chain))
    (folder / "rough.pdb").write_text(pdb_text(turned([shaken(chain, 0.5, rng)], rng)[0]))
    return chain


def make_inputs(data: Path, folder: Path, scale: int) -> None:
    import numpy as np

    from benchmarks.experiment.made_crystals import shaken
    from benchmarks.experiment.made_noes import make_noes
    from funnelfold.formats.pdb import pdb_text

    rng = np.random.default_rng(0)
    make_chain_inputs(data, folder, RESIDUES * scale)
    chain = make_chain_inputs(data, folder / "native", MODEL_RESIDUES)
    (folder / "models").mkdir()
    for k in range(MODELS * scale):
        (folder / "models" / f"{k}.pdb").write_text(pdb_text(shaken(chain, rng.uniform(0.1, 0.4), rng)))
    (folder / "noes.tbl").write_text(
        "".join(
            "assign "
            + " ".join(f"(resid {x.residue.number} and name {x.atom})" for x in each.pairs[0])
            + f" {each.upper} 2 0\n"
            for each in make_noes(chain, rng)
        )
    )
    rows = [f"T{target},,start,50,4\n" for target in range(TARGETS * scale)]
    for target, group, model in product(range(TARGETS * scale), range(GROUPS), range(1, 6)):
        rows.append(f"T{target},G{group},{model},{rng.normal(50, 4):.2f},{rng.normal(4, 0.3):.2f}\n")
    (folder / "scores.csv").write_text("target,group,model,gdt_ha,rmsd\n" + "".join(rows))


def jobs(folder: Path, out: Path) -> dict[str, tuple]:
    """Each command's words, and the same as a call."""
    fasta, rough, models = folder / "chain.fasta", folder / "rough.pdb", folder / "models"
    native, noes, sheet = folder / "native" / "chain.pdb", folder / "noes.tbl", folder / "scores.csv"
    chain, crystal, f = folder / "chain.pdb", folder / "data.mtz", funnelfold
    return {
        "predict": (
            [fasta, "-o", out, "--identity-cap", CAP],
            lambda: f.predict(fasta, out, f.PredictOptions(identity_cap=CAP), threads=1),
        ),
        "contacts": ([fasta, "-o", out / "a.rr"], lambda: f.contacts(fasta, out / "a.rr", threads=1)),
        "domains": ([fasta], lambda: f.domains(fasta, threads=1)),
        "refine": ([rough, "-o", out], lambda: f.refine(rough, out, threads=1)),
        "inspect": ([chain, "--start", rough], lambda: f.inspect(chain, rough, threads=1)),
        "mr": ([rough, "--data", crystal, "-o", out], lambda: f.mr(rough, crystal, out, threads=1)),
        "score": ([models, "--reference", native], lambda: f.score(models, native, threads=1)),
        "rank": ([models], lambda: f.rank(models, threads=1)),
        "noe": ([models, "--restraints", noes], lambda: f.noe(models, noes, threads=1)),
        "library build": ([models, "-o", out / "a"], lambda: f.build_library(models, out / "a", threads=1)),
        "assess refinement": ([sheet, "-o", out], lambda: f.assess("refinement", sheet, out, threads=1)),
    }


def time_function(name: str, folder: Path) -> float:
    with tempfile.TemporaryDirectory() as out:
        start = time.process_time()
        jobs(folder, Path(out))[name][1]()
        seconds = time.process_time() - start
        for summary in Path(out).glob("*/summary.json"):
            print(f"  {name}, by step: {json.loads(summary.read_text())['seconds']}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=list(jobs(Path(), Path())))
    arguments = parser.parse_args()
    print(f"Start-up: {usage_of('--version').cpu:.2f} s")
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(1) as pool:
        folders = [Path(scratch, str(scale)) for scale in SCALES]
        list(pool.map(make_inputs, [arguments.data] * len(SCALES), folders, SCALES))
        for name in arguments.only:
            pool.submit(time_function, name, folders[0]).result()
            for folder in folders:
                function = pool.submit(time_function, name, folder).result()
                with tempfile.TemporaryDirectory() as out:
                    usage = usage_of(*name.split(), *jobs(folder, Path(out))[name][0], "--threads", 1)
                print(
                    f"{name} x{folder.name}: function {function:.2f} CPU s; command {usage.cpu:.2f} CPU s, "
                    f"{usage.wall:.2f} s by the clock, {usage.gigabytes:.2f} GB",
                    flush=True,
                )


if __name__ == "__main__":
    main()
