import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from funnelfold.cli.main import app
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.pdb import atom_records, ensemble_text, pdb_text
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.residues import CA
from funnelfold.protein.structure import Structure

SMALL = "--language-model", "small", "--no-templates"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rank(*arguments):
    return CliRunner().invoke(app, ["rank", *map(str, arguments)])


def test_models_of_every_kind_are_ranked_and_written_for_casp(tmp_path, protein):
    torsions = backbone_torsions(protein)
    torsions[20:50, :2] = np.radians([-120, 130])
    trace = np.where(np.arange(14)[:, None] == CA, protein.coordinates, np.nan)
    (models := tmp_path / "models").mkdir()
    files = {
        "two of them.pdb": ensemble_text([build_backbone(protein.sequence, torsions), protein]),
        "trace.pdb": pdb_text(replace(protein, coordinates=trace)),
        "part.pdb": pdb_text(Structure.numbered(protein.sequence[25:], protein.coordinates[25:], 500)),
        "other.pdb": pdb_text(build_backbone("W" * 90, np.zeros((90, 3)) - 1)),
        "empty.pdb": "",
    }
    for name, text in files.items():
        (models / name).write_text(text)
    result = rank(models, *SMALL, "--format", "json", "--qa", "out.qa", "--per-residue", "residues.tsv")
    assert result.exit_code == 1, result.output
    *rows, empty, other = json.loads(result.stdout)
    assert "is empty" in empty["error"] and "does not match" in other["error"]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4]
    found = {(row["model"].rpartition("/")[2], row["number"]): row for row in rows}
    right, unfolded, part = found["two of them.pdb", 2], found["two of them.pdb", 1], found["part.pdb", 1]
    assert right["rank"] <= 2 and right["quality"] > unfolded["quality"] + 20
    assert right["dope"] < unfolded["dope"] and right["cluster"] == 1
    assert part["quality"] < 100 * part["coverage"] == pytest.approx(100 - 2500 / len(protein), abs=1)
    header, body = (tmp_path / "out.qa").read_text().split("QMODE 2\n")
    words = np.array(body.split()[:-1]).reshape(4, len(protein) + 2)
    assert header.startswith("PFRMAT QA\nTARGET models\n") and body.endswith("END\n")
    assert sorted(words[:, 0]) == ["part", "trace", "two_of_them_1", "two_of_them_2"]
    assert words[:, 1].astype(float) == pytest.approx([row["quality"] / 100 for row in rows], abs=0.002)
    assert (words[part["rank"] - 1, 2:] == "X").tolist() == [k < 25 for k in range(len(protein))]
    residues = list(csv.DictReader((tmp_path / "residues.tsv").read_text().splitlines(), delimiter="\t"))
    assert len(residues) == 4 * len(protein) - 25
    assert next(row["residue"] for row in residues if "part" in row["model"]) == "A:500"


def test_nothing_is_overwritten_and_nothing_usable_is_refused(tmp_path, protein):
    (tmp_path / "p.pdb").write_text(pdb_text(protein))
    (tmp_path / "old.qa").write_text("mine")
    (tmp_path / "other.fasta").write_text("W" * 40)
    for arguments, cause in (
        (["p.pdb", "--qa", "old.qa"], "--overwrite"),
        (["p.pdb", "--qa", "p.pdb", "--overwrite"], "a model"),
        (["p.pdb", "--sequence", "other.fasta"], "does not match"),
        (["p.pdb", "--chain", "Z"], "no protein chain 'Z'"),
        (["absent.pdb"], "cannot be read"),
    ):
        result = rank(*arguments)
        assert result.exit_code == 2 and cause in result.stderr
    assert (tmp_path / "old.qa").read_text() == "mine"


def test_our_own_models_are_held_to_their_confidence(tmp_path, protein):
    doubted = replace(protein, b_factors=np.full((len(protein), 14), 30.0))
    (tmp_path / "ours.pdb").write_text(pdb_text(doubted))
    (tmp_path / "ours.cif").write_text(modelcif_text(doubted))
    (tmp_path / "theirs.pdb").write_text("\n".join(atom_records(doubted)))
    rows = json.loads(rank("ours.pdb", "ours.cif", "theirs.pdb", *SMALL, "--format", "json").stdout)
    assert rows[0]["model"] == "theirs.pdb" and rows[0]["plddt"] > 45
    assert all(row["plddt"] <= 30 and row["single"] < rows[0]["single"] - 10 for row in rows[1:])
