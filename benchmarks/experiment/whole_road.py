"""From a sequence to a solved crystal: `python -m benchmarks.experiment.whole_road DATA OUT [STAGE ...]`.

`predict` folds each component from its sequence alone and searches with the first model; `refine` refines
that model and searches again. Everything is kept in OUT, from which a run resumes.
"""

import argparse
from pathlib import Path

import funnelfold
from benchmarks.experiment.crystals import CASES, chains_of, distance_from
from funnelfold.experiment.mr.reference import pairings
from funnelfold.formats.fasta import read_sequences
from funnelfold.scores.rigid import gdt


def predicted(data: Path, name: str, output: Path) -> list[Path]:
    case, folder, models = CASES[name], data / "xray" / name, []
    sequences = [read_sequences(folder / each)[0].sequence for each in case.sequences]
    for k, sequence in enumerate(sequences or [chains_of(folder / f"{case.models[0]}.pdb.gz")[0].sequence]):
        (fasta := output / f"{name}_{k}.fasta").write_text(f">{name}_{k}\n{sequence}\n")
        models.append(funnelfold.predict(fasta, output / f"predicted_{k}", threads=1)[0].models[0])
    return models


def refined(data: Path, name: str, output: Path) -> list[Path]:
    models = []
    for k, start in enumerate(predicted(data, name, output)):
        funnelfold.refine(start, output / f"refined_{k}", threads=1)
        models.append(next((output / f"refined_{k}").rglob("*_rank1.pdb")))
    return models


def likeness(model: Path, known: Path) -> float:
    """GDT-HA against the deposited structure or, without one, against the benchmark's search model."""
    pairing = pairings(chains_of(model), chains_of(known))[0]
    return gdt(pairing.ca, pairing.reference.ca).ha


def main() -> None:
    stages = {"predict": predicted, "refine": refined}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("stages", nargs="*", default=list(stages))
    parser.add_argument("--crystals", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    for name in arguments.crystals:
        case, folder, output = CASES[name], arguments.data / "xray" / name, arguments.output / name
        known = [folder / f"{each}.pdb.gz" for each in ([case.deposited] if case.deposited else case.models)]
        output.mkdir(parents=True, exist_ok=True)
        for stage in arguments.stages:
            first, *others = models = stages[stage](arguments.data, name, output)
            reflections, placed = folder / case.reflections, output / f"placed_{stage}"
            (result,) = funnelfold.mr(first, reflections, placed, components=others, threads=1)
            scores = " ".join(f"{likeness(*pair):.0f}" for pair in zip(models, known, strict=True))
            checkable = case.deposited and result.verdict != "unsolved"
            print(
                f"{name:10} {stage:8} GDT-HA {scores}  {result.verdict}  Z {result.z_score:.1f}  "
                f"LLG {result.llg:.0f}  PACK {result.pack}  copies {result.copies}",
                f"{distance_from(known[0], result.placed):.2f} Å from the deposited" if checkable else "",
                flush=True,
            )


if __name__ == "__main__":
    main()
