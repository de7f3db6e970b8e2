import json
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
import pytest
from typer.testing import CliRunner

from benchmarks.experiment.made_crystals import displacement, make_crystal, shaken, turned, write_mtz
from funnelfold.api.mr import Placer
from funnelfold.cli.main import app
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.structures import read_structure


@pytest.fixture(scope="module")
def made(protein):
    return make_crystal([protein], "P 21 21 21", np.random.default_rng(0))


@pytest.fixture(autouse=True)
def files(made, protein, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(1)
    indices, intensities, sigmas = made.intensities(2.6, rng)
    columns = {"FreeR_flag": ("I", indices[:, 0] % 20), "I": ("J", intensities), "SIGI": ("Q", sigmas)}
    write_mtz("data.mtz", made.cell, made.group, indices, columns)
    Path("true.pdb").write_text(pdb_text(made.chains[0]))
    for name, rms in (("good", 0.5), ("fair", 1.2), ("bad", 5)):
        Path(f"{name}.pdb").write_text(pdb_text(turned([shaken(protein, rms, rng)], rng)[0]))


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["mr", *arguments.split(), "--data", "data.mtz", "--format", "json"])
    assert result.exit_code == status, result.output
    return json.loads(result.stdout or "[]"), result.stderr


def test_a_search_writes_the_placed_model_and_its_phases(made):
    (row,), notes = run("good.pdb -o out")
    assert (row["verdict"], row["pack"], row["copies"]) == ("solved", 0, 1)
    assert "(I, SIGI)" in notes
    assert "B column is taken to hold nothing of use" in notes
    placed = read_structure("out/good_placed.pdb")
    assert displacement(made.cell, made.group, [[(placed.ca, made.chains[0].ca)]]) < 0.7
    mtz, structure = gemmi.read_mtz_file("out/good_placed.mtz"), gemmi.read_structure("out/good_placed.pdb")
    assert structure.spacegroup_hm == mtz.spacegroup.hm == "P 21 21 21"
    assert (mtz.column_with_label("FreeR_flag").array == mtz.make_miller_array()[:, 0] % 20).all()
    density = mtz.transform_f_phi_to_map("FWT", "PHWT", sample_rate=3)
    density.normalize()
    assert np.mean([density.interpolate_value(each.atom.pos) for each in structure[0].all()]) > 2


def test_superposed_models_are_ranked_and_a_bad_file_costs_no_other():
    Path("empty.pdb").touch()
    rows, _ = run("bad.pdb empty.pdb fair.pdb good.pdb --reference true.pdb", 1)
    assert [(row["model"], row["rank"], row["verdict"]) for row in rows] == [
        ("good.pdb", 1, "solved"),
        ("fair.pdb", 2, "solved"),
        ("bad.pdb", 3, "unsolved"),
        ("empty.pdb", None, None),
    ]
    assert rows[0]["z_score"] > rows[1]["z_score"] > 8 > rows[2]["z_score"]


def test_a_reference_in_another_frame_is_placed_first(made):
    Path("moved.pdb").write_text(
        pdb_text(replace(made.chains[0], coordinates=made.chains[0].coordinates + 3))
    )
    (row,), notes = run("good.pdb --reference moved.pdb")
    assert "not in the frame" in notes
    assert row["llg"] == pytest.approx(run("good.pdb --reference true.pdb")[0][0]["llg"], rel=0.02)


def test_a_run_resumes_and_another_needs_overwrite(monkeypatch):
    first = run("good.pdb --reference true.pdb -o out")[0]
    with monkeypatch.context() as patch:
        patch.delattr(Placer, "place")
        assert run("good.pdb --reference true.pdb -o out")[0] == first
    assert "--overwrite" in run("good.pdb --reference true.pdb -o out --resolution 3", 2)[1]
    assert (
        run("good.pdb --reference true.pdb -o out --resolution 3 --overwrite")[0][0]["llg"] < first[0]["llg"]
    )
    Path("out/fair_placed.pdb").write_text("mine")
    run("fair.pdb --reference true.pdb -o out", 2)
    assert Path("out/fair_placed.pdb").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("good.pdb --copies 9", "9 copies do not fit"),
        ("good.pdb --copies 0", "--copies runs from 1"),
        ("good.pdb --copies 1 --reference true.pdb", "leave out --copies"),
        ("good.pdb --b-column tls", "one of auto"),
        ("good.pdb --resolution 20", "too few"),
        ("good.pdb --chain Q", "no protein chain 'Q'"),
        ("good.pdb -o true.pdb", "is a file"),
        ("absent.pdb", "cannot be read"),
    ],
)
def test_refusals(arguments, message):
    assert message in run(arguments, 2)[1]
