"""`predict` with alignments, restraints and the paper's preset."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from typer.testing import CliRunner

from funnelfold.cli.main import app
from funnelfold.formats.msa import read_msa
from funnelfold.formats.structures import read_structure
from funnelfold.protein.geometry import dihedrals
from funnelfold.protein.residues import AMINO_ACIDS, CB
from funnelfold.protein.topology import SULFUR

BLIND = "--effort", "quick", "--language-model", "none", "--contacts", "none"
SMALL = "--effort", "quick", "--language-model", "small"
PEPTIDE = "MKCLAEGIDNWLKNHPECVRQ"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.fasta").write_text(f">p\n{PEPTIDE}\n")


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


def family(sequence, count):
    rng = np.random.default_rng(0)
    changed = rng.random((count, len(sequence))) < 0.35
    rows = np.where(changed, rng.choice(list(AMINO_ACIDS), changed.shape), list(sequence))
    return "".join(f">h{k}\n{''.join(row)}\n" for k, row in enumerate(rows))


def rows(path):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize("options", [BLIND, SMALL])
def test_a_disulfide_and_a_distance_are_met_in_the_users_numbering(tmp_path, options):
    (tmp_path / "r.csv").write_text(
        "residue1,residue2,atom1,atom2,upper,kind\nC103,C118,,,,disulfide\nK102,Q121,NZ,OE1,4,distance\n"
    )
    result = predict("p.fasta", "-o", "out", *options, "--restraints", "r.csv", "--first-residue", 101)
    assert result.exit_code == 0, result.output
    assert "satisfies 2 of your 2 restraints" in result.stderr
    atoms = read_structure(tmp_path / "out/p/p_rank1.pdb").coordinates
    bond = np.linalg.norm(atoms[2, SULFUR] - atoms[17, SULFUR])
    assert bond == pytest.approx(2.04, abs=0.1)
    braces = np.linalg.norm(atoms[[2, 17], CB] - atoms[[17, 2], SULFUR], axis=1)
    assert braces == pytest.approx(3.05, abs=0.2)  # bond angles of about 104 degrees at both sulfurs
    assert 50 < abs(np.degrees(dihedrals(*atoms[[2, 2, 17, 17], [CB, SULFUR, SULFUR, CB]]))) < 135
    listed = rows(tmp_path / "out/p/p_satisfied.tsv")
    assert [(row["residue1"], row["satisfied_rank1"]) for row in listed] == [("C103", "yes"), ("K102", "yes")]
    assert float(listed[0]["distance_rank1"]) == pytest.approx(bond, abs=0.01)


def test_an_impossible_restraint_is_forgiven_and_listed(tmp_path):
    (tmp_path / "r.csv").write_text("residue1,residue2,atom1,atom2,lower\n5,7,CA,CA,20\n")
    assert predict("p.fasta", "-o", "out", *BLIND, "--restraints", "r.csv").exit_code == 0
    assert rows(tmp_path / "out/p/p_satisfied.tsv")[0]["satisfied_rank1"] == "no"


def test_an_alignment_is_used_reported_and_needed_to_resume(tmp_path):
    (tmp_path / "p.a3m").write_text(f">p\n{PEPTIDE}\n{family(PEPTIDE, 30)}")
    assert predict("p.fasta", "-o", "alone", *SMALL).exit_code == 0
    assert "31 rows" in predict("p.fasta", "-o", "out", *SMALL, "--msa", "p.a3m").stderr
    evidence = json.loads((tmp_path / "out/p/summary.json").read_text())["evidence"]
    assert evidence["contacts"][:2] == ["language-model", "coevolution"]
    assert (evidence["alignment"]["rows"], evidence["alignment"]["coverage"]) == (31, 1)
    assert (tmp_path / "out/p/p.rr").read_text() != (tmp_path / "alone/p/p.rr").read_text()
    assert "already done" in predict("p.fasta", "-o", "out", *SMALL, "--msa", "p.a3m").stderr
    (tmp_path / "p.a3m").write_text(f">p\n{PEPTIDE}\n")
    for options in ((), ("--msa", "p.a3m")):
        assert "differs in msa" in predict("p.fasta", "-o", "out", *SMALL, *options).stderr


def test_a_database_gives_an_alignment_that_is_kept(tmp_path):
    (tmp_path / "u.fasta").write_text(f">u\n{UBIQUITIN}\n")
    (tmp_path / "db.fasta").write_text(family(UBIQUITIN, 20) + family(PEPTIDE * 3, 20))
    options = *BLIND[:4], "--contacts", "coevolution", "--database", "db.fasta"
    assert predict("u.fasta", "-o", "out", *options).exit_code == 0
    assert len(read_msa(tmp_path / "out/u/u_found.a3m", UBIQUITIN).rows) == 21


def test_each_record_takes_its_own_file_from_a_folder(tmp_path):
    (tmp_path / "two.fasta").write_text(f">sp|A1|one\n{PEPTIDE}\n>two.1\n{PEPTIDE[:12]}\n")
    (tmp_path / "r").mkdir()
    (tmp_path / "r/sp_A1_one.csv").write_text("residue1,residue2\nM1,Q21\n")
    assert "named two.1.*" in predict("two.fasta", "-o", "out", *BLIND, "--restraints", "r").stderr
    (tmp_path / "r/two.1.rr").write_text("2 11 0 8 0.9\n")
    assert "Give a folder" in predict("two.fasta", "-o", "out", *BLIND, "--restraints", "r/two.1.rr").stderr
    assert predict("two.fasta", "-o", "out", *BLIND, "--restraints", "r").exit_code == 0
    found = [rows(path)[0]["residue2"] for path in sorted(tmp_path.glob("out/*/*_satisfied.tsv"))]
    assert found == ["Q21", "W11"]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("residue1,residue2\n1,40\n", ("--restraints", "file"), "40"),
        ("residue1,residue2,upper\n1,20,60\n", ("--restraints", "file"), "line 2: a bound is over"),
        ("residue1,residue2\nA1,Q21\n", ("--restraints", "file"), "A1"),
        (f">p\nA{PEPTIDE[1:]}\n", ("--msa", "file"), "differs"),
        ("", ("--database", "file"), "file"),
        ("", ("--secondary", "file"), "file"),
        ("", ("--msa", "absent"), "cannot be read"),
        ("", ("--msa", "p.fasta", "--database", "p.fasta"), "either"),
        ("", ("--contacts", "coevolution"), "needs homologues"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(tmp_path, text, options, message):
    (tmp_path / "file").write_text(text)
    result = predict("p.fasta", "-o", "out", *options)
    assert result.exit_code == 2 and message in result.stderr
    assert not (tmp_path / "out").exists()


def test_an_earlier_result_that_serves_as_input_is_not_overwritten(tmp_path):
    assert predict("p.fasta", "-o", "out", *SMALL).exit_code == 0
    result = predict("p.fasta", "-o", "out", *SMALL, "--restraints", "out/p/p.rr", "--overwrite")
    assert result.exit_code == 2 and "is an input" in result.stderr
    assert predict("p.fasta", "-o", "again", *BLIND, "--restraints", "out/p/p.rr").exit_code == 0


@pytest.mark.parametrize(("state", "shortest", "longest"), [("H", 0, 6.5), ("E", 9, 15)])
def test_a_psipred_file_decides_the_secondary_structure(tmp_path, state, shortest, longest):
    chances = {"H": "0.01 0.98 0.01", "E": "0.01 0.01 0.98"}[state]
    lines = (f"{k} {letter} {state} {chances}\n" for k, letter in enumerate(PEPTIDE, 1))
    (tmp_path / "p.ss2").write_text("".join(lines))
    assert predict("p.fasta", "-o", "out", *BLIND, "--secondary", "p.ss2").exit_code == 0
    ca = read_structure(tmp_path / "out/p/p_rank1.pdb").ca
    assert shortest < np.median(np.linalg.norm(ca[4:] - ca[:-4], axis=1)) < longest


def test_the_preset_needs_no_torch_and_gives_way_to_an_option(tmp_path):
    script = "import sys; sys.modules['torch'] = None; from funnelfold.cli.main import main; main()"
    options = "--preset", "rbo-aleph", "--effort", "quick", "--select", "dope"
    subprocess.run([sys.executable, "-c", script, "predict", "p.fasta", "-o", "out", *options], check=True)
    summary = json.loads((tmp_path / "out/p/summary.json").read_text())
    assert (summary["options"]["search"], summary["options"]["select"]) == ("model-based", "dope")
    assert summary["evidence"]["contacts"] == ["epc-map"]
    assert summary["evidence"]["contact_restraints"] == round(1.5 * len(PEPTIDE))


@pytest.mark.parametrize("options", [(), ("--contacts", "language-model")])
def test_a_folder_from_before_these_options_resumes(tmp_path, options):
    assert predict("p.fasta", "-o", "out", *SMALL, "--contacts", "language-model").exit_code == 0
    run = json.loads((tmp_path / "out/run.json").read_text())
    for key in ("contact_list", "msa", "database", "restraints", "secondary"):
        del run[key]
    (tmp_path / "out/run.json").write_text(json.dumps(run))
    assert "already done" in predict("p.fasta", "-o", "out", *SMALL, *options).stderr
