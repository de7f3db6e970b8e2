import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import funnelfold
from benchmarks.experiment.made_crystals import make_crystal, shaken, write_mtz
from funnelfold.api.assess_scoring import TargetScorer
from funnelfold.cli.main import app
from funnelfold.formats.casp import casp_rr_text, casp_ts_text
from funnelfold.formats.pdb import pdb_text
from funnelfold.protein.structure import Structure
from funnelfold.report import page
from funnelfold.search.packer import pack_side_chains

ODD = "<b>$\\x$"
SCORES = f"target,group,model,gdt_ha,gdt_ts\nT,,start,50,70\nT,007,1,54,75\nT,=A1,1,48,69\nT,{ODD},1,48,69\n"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(page.STYLE[-1], "figure.constrained_layout.use", False)  # half the time of drawing
    Path("scores.csv").write_text(SCORES)


@pytest.fixture
def target(protein):
    """007 improves the start, 008 returns it, 009 lacks two residues, and 010 sends an empty file."""
    rng, folder = np.random.default_rng(0), Path("round/T1")
    native = make_crystal([pack_side_chains(protein, rng)], "P 21 21 21", rng)
    true = native.chains[0]
    start = shaken(true, 2.5, rng)
    cut = Structure.numbered(start.sequence[2:], start.coordinates[2:], 3)
    folder.mkdir(parents=True)
    models = {"native": true, "start": start, "T1TS007_1": shaken(true, 0.4, rng), "T1TS008_1": start}
    for name, structure in (models | {"T1TS009_1": cut}).items():
        (folder / f"{name}.pdb").write_text(pdb_text(replace(structure, b_factors=None)))
    (folder / "T1TS010_1.pdb").touch()
    return native


def run(arguments, status=0):
    command = ["assess", *arguments.split(), "--format", "json", "--threads", "1"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)  # a crash would pass for status 1
    assert result.exit_code == status, result.output
    return json.loads(result.stdout or "[]"), result.stderr


def table(name):
    return pd.read_csv(f"out/{name}.tsv", sep="\t", dtype={"group": str})


def sections():
    return re.findall("<h2[^>]*>(.*)</h2>", Path("out/report.html").read_text())


def test_names_stay_text_and_the_models_table_can_be_read_again():
    rows, _ = run("refinement scores.csv -o out --no-report")
    assert [(row["group"], row["rank"]) for row in rows[:4]] == [
        ("007", 1),
        ("Null", 2),
        (ODD, 3),
        ("=A1", 3),
    ]
    assert list(table("groups").group[:4]) == ["007", "Null", ODD, "'=A1"]
    assert run("refinement out/models.tsv -o again --no-report")[0] == rows


def test_the_example_shows_what_the_manual_says():
    result = funnelfold.assess("refinement", Path(__file__).parents[2] / "examples" / "made_up_scores.csv")
    winners = result.groups.query("rank == 1")[["selection", "group", "verdict"]]
    assert winners.to_numpy().tolist() == [["first", "careful", "better"], ["best", "bold", "better"]]


def test_another_run_replaces_results_only_when_told_and_never_its_input():
    run("prediction scores.csv -o out --no-report")
    Path("out/mine.txt").touch()
    assert "differs in floor" in run("prediction scores.csv -o out --no-report --floor -2", 2)[1]
    assert "is an input" in run("prediction out/models.tsv -o out --no-report --overwrite", 2)[1]
    assert "--weights" in run("refinement scores.csv -o out --overwrite --weights 1,2", 2)[1]
    run("refinement scores.csv -o out --no-report --overwrite --weights gdt_ha=2")
    assert (Path("out/head_to_head.tsv").exists(), Path("out/mine.txt").exists()) == (False, True)


def test_refinement_from_coordinates_with_experiments_and_an_ensemble(target, monkeypatch):
    rng, true = np.random.default_rng(1), target.chains[0]
    indices, intensities, sigmas = target.intensities(3.0, rng)
    columns = {"I": ("J", intensities), "SIGI": ("Q", sigmas)}
    write_mtz("round/T1/data.mtz", target.cell, target.group, indices, columns)
    close = true.labels.numbers[np.argwhere(np.triu(cdist(true.ca, true.ca) < 6, 4))]
    lines = [f"assign (resid {i} and name CA) (resid {j} and name CA) 6 4 0\n" for i, j in close]
    Path("round/T1/noe.tbl").write_text("".join(lines))
    Path("many.pdb").write_text(casp_ts_text("T1", [shaken(true, rms, rng) for rms in (0.1, 1, 4)]))
    Path("list.csv").write_text(f"target,group,model,path\nT1,007,ensemble,many.pdb\nT1,{ODD},,many.pdb\n")
    command = "refinement round list.csv -o out --earlier scores.csv --reference-group 007"
    rows, _ = run(command, 1)
    first = {row["group"]: row for row in rows if row["selection"] == "first"}
    (scored,) = funnelfold.score("round/T1/T1TS007_1.pdb", "round/T1/native.pdb", start="round/T1/start.pdb")
    for name in ("gdt_ha", "rmsd", "gdc_sc", "sphere_grinder", "molprobity"):
        assert first["007"][f"delta_{name}"] == pytest.approx(scored.improvements[name], abs=0.011)
    assert (first["008"]["rank"], first["008"]["delta_z_overall"]) == (first["Null"]["rank"], 0)
    exclusions = table("exclusions")
    assert exclusions[["group", "cause"]].to_numpy().tolist() == [["009", "incomplete"], ["010", "failed"]]
    assert exclusions.reason[0].startswith("It lacks 2 residues and")
    assert table("breadth").set_index("group").gdt_ha_to_start["008"] == 100
    assert table("ranking").spearman.tolist() == [1]
    assert table("ensembles").models.tolist() == [3]
    assert table("noe_groups").set_index("group").first_delta["007"] > 0.2
    (placed,) = table("mr_targets").itertuples()
    assert placed.start_z < 7 < placed.best_z
    assert placed.control_z > 7
    assert {"Two rounds", "Experimental data", "Sampling and selection", "Breadth of sampling"} <= {
        *sections()
    }
    html = Path("out/report.html").read_text()
    assert "&lt;b&gt;" in html
    assert not re.search(r'<b>|<script|\bnan\b[ .<]|(src|href)="(?!data:|#)', html)
    monkeypatch.delattr(TargetScorer, "rows")  # other weights need no scoring
    assert len(run(f"{command} --weights rmsd=9 --no-report --overwrite", 1)[0]) == len(rows)


def test_prediction_from_coordinates_and_contacts(target):
    true = target.chains[0]
    nearness = 1 / (1 + cdist(true.cb, true.cb))
    only_the_best = nearness * (nearness == np.triu(nearness, 24).max())
    for group, values in (("007", nearness), ("008", 0.5 - nearness), ("009", only_the_best)):
        Path(f"round/T1/T1RR{group}_1").write_text(casp_rr_text("T1", true.sequence, values, true.labels))
    Path("round/T2").mkdir()
    Path("round/T2/T2TS007_1").write_text(pdb_text(true))
    rows, _ = run("prediction round -o out --group 008", 1)
    assert (rows[0]["group"], rows[0]["targets"]) == ("007", 1)
    assert "T2 has no reference" in table("exclusions").reason[1]
    contacts = table("contacts").query("range == 'long'").set_index("group").acc
    assert contacts.to_dict() == pytest.approx(
        {"007": 100, "008": 0, "009": 100 / (len(true) // 5)}, abs=0.01
    )
    assert sections()[:5] == ["Ranking", "Group 008", "Head to head", "Stability of the ranks", "Contacts"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("absent.csv", "cannot be read"), ("empty", "holds no table"), ("notes.txt", "not a table of scores")],
)
def test_what_is_no_round_is_refused_and_leaves_no_folder(arguments, message):
    Path("empty").mkdir()
    Path("notes.txt").write_text("Nothing here.\n")
    assert message in run(f"refinement {arguments} -o out", 2)[1]
    assert not Path("out").exists()
