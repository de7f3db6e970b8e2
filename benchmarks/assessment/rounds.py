"""`assess` on real rounds, against official figures and a plain calculation.

python -m benchmarks.assessment.rounds DATA
"""

import gzip
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from scipy.stats import wilcoxon

import funnelfold
from benchmarks.assessment.plain import WEIGHTS, plain_groups

PUBLISHED = dict(zip(WEIGHTS, ("GDT_HA", "RMS_CA", "GDC_SC", "SphGr", "MolPrb_Score"), strict=True))
COMMAND = [sys.executable, "-c", "from funnelfold.cli.main import main; main()", "assess", "refinement"]
WHOSE = ["target", "group", "model"]


def read_tsv(path):
    return pd.read_csv(path, sep="\t", dtype={"group": str})


def published_models(path):
    """Without the models that lack two residues, or their side chains."""
    header, *rows = (line.split() for line in gzip.decompress(path.read_bytes()).decode().split("\n") if line)
    models = {}
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        scores = {name: x for name, title in PUBLISHED.items() if math.isfinite(x := float(row[title]))}
        if row["Model"] == "starting_model":
            models["Null", 1] = scores
        elif round(int(row["NP"]) * (100 / float(row["NP_P"]) - 1)) < 2 and (
            scores["gdc_sc"] or scores["molprobity"] < 6
        ):
            models[row["GR#"][:3], int(row["Model"].partition("_")[2][0])] = scores
    return models


def is_untied(gains):
    return len(set(map(abs, gains)) - {0}) == len(gains)


def refinement(folder):
    with tempfile.TemporaryDirectory() as output:
        subprocess.run([*COMMAND, folder, "-o", output, "--threads", "1"], check=True, capture_output=True)
        groups = read_tsv(Path(output, "groups.tsv")).set_index(["group", "selection"])
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(
        f"CASP13 refinement, the whole command with its report: {usage.ru_utime + usage.ru_stime:.1f} CPU s"
    )
    plain = plain_groups({x: published_models(x) for x in folder.iterdir() if x.name != "R0957s2.txt.gz"})
    assert set(plain) == set(groups.index)
    gaps = pd.DataFrame(
        {
            "z_overall": z - groups.z_overall[key],
            "delta_gdt_ha": sum(gains) / len(gains) - groups.delta_gdt_ha[key],
            f"p_gdt_ha, by SciPy {'exactly' if is_untied(gains) else 'approximately, with ties'}": (
                wilcoxon(gains).pvalue - groups.p_gdt_ha[key] if any(gains) else 0
            ),
        }
        for key, (z, gains) in plain.items()
    )
    print(f"  largest differences from the plain calculation, {len(gaps)} rows:")
    print(gaps.abs().max().round(5).to_string())


def official_z(path):
    result, official = funnelfold.assess("prediction", path), read_tsv(path).query("model == 1")
    both = official.merge(result.tables["models"], on=[*WHOSE, "gdt_ts"]).drop_duplicates(WHOSE)
    gap = (both.plain_z_first - both.official_z_first_models).abs()
    print(f"CASP12: {(gap <= 0.02).sum()} of {len(both)} first models within 0.02, the worst {gap.max():.4f}")
    twice = (both.z_first - both.official_z_first_models).abs()
    print(f"  after the second pass, which the official column lacks: {(twice <= 0.02).sum()}")
    rest = official[official.duplicated(WHOSE)]
    zeros = (rest.official_z_first_models == 0).sum()
    print(f"  {len(rest)} further rows repeat a group's first model; the official z is 0 in {zeros}")


def coordinates(folder):
    start = time.process_time()
    result = funnelfold.assess("prediction", folder, threads=1)
    seconds, official = time.process_time() - start, funnelfold.assess("prediction", folder / "official.tsv")
    print(f"From coordinates: {len(result.tables['models'])} models in {seconds:.1f} CPU s")
    both = result.groups.merge(official.groups, on=["group", "selection"], suffixes=("", "_official"))
    for selection, rows in both.groupby("selection"):
        leaders = [list(rows.nsmallest(5, rank).group) for rank in ("rank", "rank_official")]
        agreement = rows.z_overall.corr(rows.z_overall_official)
        print(
            f"  {selection}: {len(rows)} groups, r = {agreement:.4f} with sums from official scores;",
            *leaders,
        )


if __name__ == "__main__":
    data = Path(sys.argv[1])
    refinement(data / "assessment" / "casp13_refinement")
    official_z(data / "assessment" / "casp12_fm.tsv")
    coordinates(data / "scores")
