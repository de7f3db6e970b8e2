"""`predict` with templates and with several domains."""

import csv
import json

import numpy as np
import pytest
from typer.testing import CliRunner

from funnelfold.cli.main import app
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.structures import read_structure
from funnelfold.library.library import Library
from funnelfold.protein.superposition import superpose
from funnelfold.scores.rigid import tm_score

QUICK = "--effort", "quick"
BLIND = *QUICK, "--language-model", "none", "--contacts", "none"
SMALL = *QUICK, "--language-model", "small"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, protein):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.fasta").write_text(f">p\n{protein.sequence}\n")
    (tmp_path / "my model.pdb").write_text(pdb_text(protein, "template"))


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", "p.fasta", "-o", "out", *map(str, arguments)])


def templates(folder):
    return list(csv.DictReader((folder / "out/p/p_templates.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("options", [SMALL, BLIND])
def test_the_native_as_template_is_reproduced(tmp_path, protein, options):
    result = predict(*options, "--template", "my model.pdb", "--first-residue", 101)
    assert result.exit_code == 0, result.output
    assert superpose(read_structure("out/p/p_rank1.pdb").ca, protein.ca).rmsd < 0.7
    (row,) = templates(tmp_path)
    assert (row["template"], row["role"], row["first"], row["identity"]) == (
        "my model.pdb:A",
        "lead",
        "101",
        "100",
    )
    assert row["query_alignment"] == row["template_alignment"] == protein.sequence
    assert "confident" in result.stderr
    assert "PARENT my_model.pdb:A" in (tmp_path / "out/p/p.ts").read_text()
    refused = predict(*options, "--first-residue", 101)
    assert refused.exit_code == 2
    assert "differs in template" in refused.stderr


@pytest.mark.parametrize(("length", "status"), [(1, 1), (6, 0), (14, 0)])
def test_a_peptide_is_cut_from_its_template_unless_it_is_too_short_to_place(
    tmp_path, protein, length, status
):
    (tmp_path / "p.fasta").write_text(f">p\n{protein.sequence[14 : 14 + length]}\n")
    result = predict(*SMALL, "--template", "my model.pdb")
    assert result.exit_code == status, result.output
    if status:
        assert "cannot be aligned" in result.stderr
    else:
        assert superpose(read_structure("out/p/p_rank1.pdb").ca, protein.ca[14 : 14 + length]).rmsd < 0.7


def test_a_template_that_cannot_be_used_fails_the_record(tmp_path):
    (tmp_path / "other.pdb").write_text(pdb_text(Library.packaged().structure(120), "template"))
    result = predict(*BLIND, "--template", "other.pdb")
    assert result.exit_code == 1
    assert "other.pdb cannot be aligned" in (tmp_path / "out/summary.tsv").read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--template", "absent.pdb"), "absent.pdb"),
        (("--template", "p.fasta"), "holds no atoms"),
        (("--template", "empty"), "needs a file named p.*"),
        (("--identity-cap", "0.4"), "percentage"),
    ],
)
def test_bad_input_is_refused_before_any_work(tmp_path, options, cause):
    (tmp_path / "empty").mkdir()
    result = predict(*BLIND, *options)
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_two_domains_are_modelled_apart_and_their_arrangement_is_called_a_guess(tmp_path, protein):
    library = Library.packaged()
    other = library.structure(library.index("1cy5A"))
    (tmp_path / "p.fasta").write_text(f">p\n{protein.sequence}GGSGGSGGSG{other.sequence}\n")
    result = predict(*BLIND, "--modelling", "either-or")
    assert result.exit_code == 0, result.output
    assert {row["template"] for row in templates(tmp_path) if row["role"] == "lead"} == {"1cc8A", "1cy5A"}
    assert json.loads((tmp_path / "out/p/summary.json").read_text())["domains"].count(";") == 1
    ca, first, second = read_structure("out/p/p_rank1.pdb").ca, slice(len(protein)), slice(-len(other), None)
    assert min(tm_score(ca[first], protein.ca), tm_score(ca[second], other.ca)) > 0.9
    pae = np.array(
        json.loads((tmp_path / "out/p/p_rank1_pae.json").read_text())[0]["predicted_aligned_error"]
    )
    assert pae[first, second].mean() > 15
    assert max(pae[first, first].mean(), pae[second, second].mean()) < 8


def test_a_folder_of_a_release_without_templates_resumes(tmp_path):
    (tmp_path / "p.fasta").write_text(">p\nMKCLAEGIDNWLKNHPECVRQ\n")
    assert predict(*BLIND).exit_code == 0
    run = json.loads((tmp_path / "out/run.json").read_text())
    new = "template", "templates", "modelling", "identity_cap"
    (tmp_path / "out/run.json").write_text(json.dumps({key: run[key] for key in run if key not in new}))
    assert "already done" in predict(*BLIND).stderr
    assert predict(*BLIND, "--template", "my model.pdb").exit_code == 2
