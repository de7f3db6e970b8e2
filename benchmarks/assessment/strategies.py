"""Our refinement strategies as groups: `python -m benchmarks.assessment.strategies DATA REFINED OUT`.

REFINED is the folder that `benchmarks.refinement.accuracy` fills, once for each `--strategy`.
"""

import argparse
from pathlib import Path

import funnelfold
from funnelfold.formats.files import write_atomic
from funnelfold.formats.tables import tsv_line

SHOWN = ["group", "selection", "rank", "targets", "z_overall", "verdict", "p_overall", "delta_gdt_ha"]
SHOWN += ["p_gdt_ha", "delta_gdc_sc", "delta_molprobity"]


def manifest(targets: Path, refined: Path) -> str:
    rows = [("target", "role", "group", "path")]
    for folder in sorted(path.parent for path in targets.glob("*/start.pdb.gz")):
        rows += [(folder.name, role, "", str(folder / f"{role}.pdb.gz")) for role in ("native", "start")]
        for first in sorted((refined / folder.name).glob("start_*/start/start_rank1.pdb")):
            rows.append((folder.name, "", first.parents[1].name.removeprefix("start_"), str(first.parent)))
    return "".join(map(tsv_line, rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "refined", "output"):
        parser.add_argument(name, type=lambda text: Path(text).absolute())
    arguments = parser.parse_args()
    listing = arguments.output / "manifest.tsv"
    write_atomic(listing, manifest(arguments.data / "refine", arguments.refined))
    result = funnelfold.assess("refinement", listing, arguments.output, overwrite=True, threads=1)
    print(result.groups[SHOWN].round(4).to_string(index=False))
    for name in ("ranking", "breadth", "exclusions"):
        print(f"\n{name}\n{result.tables[name].round(2).to_string(index=False)}")


if __name__ == "__main__":
    main()
