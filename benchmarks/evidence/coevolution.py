"""GREMLIN beside FreeContact's PSICOV: `python -m benchmarks.evidence.coevolution DATA MODE`.

speed               both on DHFR
precision [FOLDER]  both on the HOMSTRAD families; the folder keeps FreeContact's scores for the next run
size ROWS COLUMNS   our time and memory, from a simulated alignment's file to its couplings
"""

import resource
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.evidence.homstrad import Family, homstrad_families
from funnelfold.evidence.coevolution import couplings
from funnelfold.formats.msa import a3m_text, read_msa
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import AMINO_ACIDS
from funnelfold.scores.contacts import score_contacts

COMPARED = 30  # the shortest families that were not tuned on; FreeContact takes minutes on longer ones
PATIENCE = 40  # CPU seconds; a family on which FreeContact needs more is left out
SHOWN = [(span, top) for span in ("long", "both") for top in ("L/5", "L/2", "L")]


def psicov(msa: Msa, seconds: int) -> np.ndarray:
    """(L, L) scores, NaN where it gives none: everywhere, if it runs out of time."""
    rows = "".join(a3m_text("query", msa).splitlines(keepends=True)[1::2]).encode()
    command = ["prlimit", f"--cpu={seconds}", "freecontact", "-a", "1", "--parprof", "psicov"]
    run = subprocess.run(command, input=rows, stdout=subprocess.PIPE)
    if run.returncode != -signal.SIGKILL:
        run.check_returncode()
    scores = np.full((len(msa.sequence),) * 2, np.nan)
    for line in run.stdout.splitlines():
        i, j, _, _, score = line.split()
        scores[int(i) - 1, int(j) - 1] = float(score)
    return scores


def cached_psicov(msa: Msa, path: Path) -> np.ndarray:
    if not path.exists():
        np.save(path, psicov(msa, PATIENCE))
    return np.load(path)


def speed(data: Path) -> None:
    path = data / "alignments/targets/DHFR.a2m.gz"
    couplings(read_msa(path).thinned(20))  # loads the kernels
    start = time.process_time()
    couplings(msa := read_msa(path))
    ours = time.process_time() - start
    psicov(msa, 3600)
    theirs = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"DHFR: ours {ours:.2f} CPU s, FreeContact {theirs:.1f}, {theirs / ours:.0f} times as long")


def accuracies(scores: np.ndarray, family: Family) -> list[float]:
    """Places that a method leaves empty count as wrong."""
    rows = {(row.range, row.top): row for row in score_contacts(scores, family.structure)}
    return [(rows[key].acc or 0) * rows[key].pairs / rows[key].wanted for key in SHOWN]


def precision(data: Path, folder: Path) -> None:
    untuned = [family for index, family in enumerate(homstrad_families(data)) if index % 4]
    untuned.sort(key=lambda family: len(family.structure))
    ours = np.array([accuracies(couplings(family.msa), family) for family in untuned])
    maps = [cached_psicov(each.msa, folder / f"{each.name}.npy") for each in untuned[:COMPARED]]
    done = [index for index, scores in enumerate(maps) if not np.isnan(scores).all()]
    theirs = np.array([accuracies(maps[index], untuned[index]) for index in done])
    print("\t".join(["precision, %", *map(" ".join, SHOWN)]))
    for title, values in {
        f"ours, {len(ours)} families": ours.mean(axis=0),
        f"ours, {len(done)} of the shortest {COMPARED}": ours[done].mean(axis=0),
        "FreeContact, the same": theirs.mean(axis=0),
        "standard error of the difference": (ours[done] - theirs).std(axis=0, ddof=1) / len(done) ** 0.5,
    }.items():
        print("\t".join([title, *(f"{value:.1f}" for value in values)]))


def size(count: int, length: int, folder: Path) -> None:
    """Every row is distinct and far from the others, which is the costliest case."""
    random = np.random.default_rng(0)
    query = random.integers(0, 20, length, dtype=np.uint8)
    rows = random.integers(0, 21, (count, length), dtype=np.uint8)
    rows = np.where(random.integers(0, 10, rows.shape, dtype=np.uint8) < 4, query, rows)
    path = folder / "simulated.a3m"
    path.write_text(a3m_text("query", Msa("".join(AMINO_ACIDS[state] for state in query), rows)))
    start = time.process_time()
    msa = read_msa(path)
    print(f"reading and thinning to {len(msa.rows)} rows: {time.process_time() - start:.1f} CPU s")
    couplings(msa)
    print(f"with weights and couplings: {time.process_time() - start:.1f} CPU s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


def main(data: Path, mode: str, *arguments: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        if mode == "speed":
            speed(data)
        elif mode == "precision":
            precision(data, Path(arguments[0] if arguments else scratch))
        else:
            size(*map(int, arguments), Path(scratch))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
