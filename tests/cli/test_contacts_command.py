import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import funnelfold
from funnelfold.cli.main import app
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.restraints import read_restraints
from funnelfold.protein.residues import AMINO_ACIDS, CA
from funnelfold.protein.structure import ResidueLabels
from tests.scores.samples import build, only_slots, part, relabelled

TAG = "GSHMAS"  # before the reference's first residue


def contacts(*arguments):
    return CliRunner().invoke(app, ["contacts", *map(str, arguments)])


def table(result):
    assert result.exit_code == 0, result.output
    return {(row["range"], row["top"]): row for row in json.loads(result.stdout)}


def write_pdb(name, *chains):
    texts = (pdb_text(chain, "test", "none", add_oxt=False).splitlines(keepends=True) for chain in chains)
    Path(name).write_text(
        "".join(line for text in texts for line in text if line.startswith(("ATOM", "TER")))
    )


@pytest.fixture
def pairs(protein, tmp_path, monkeypatch):
    """Long-range pairs of `true.pdb`, which counts from 101: ten contacts, then the farthest pairs."""
    monkeypatch.chdir(tmp_path)
    protein = replace(protein, b_factors=np.zeros((len(protein), 14), np.float32))
    write_pdb("true.pdb", relabelled(protein, range(101, 101 + len(protein)), "B"))
    write_pdb("ca.pdb", only_slots(protein, [CA]))
    write_pdb("domain.pdb", part(protein, [*range(30), *range(35, 70)]))
    write_pdb(
        "both.pdb",
        build(),
        replace(protein, labels=replace(ResidueLabels.consecutive(len(protein)), chain="B")),
    )
    Path("one.fasta").write_text(f">one\n{protein.sequence}\n")
    found = np.argwhere(np.triu(np.ones((len(protein),) * 2), 24))
    found = found[np.argsort(np.linalg.norm(protein.cb[found[:, 0]] - protein.cb[found[:, 1]], axis=1))]
    return np.concatenate([found[:10], found[-10:]])


def write_rr(pairs, first, sequence="", name="their.rr"):
    """Every probability is the same, so the file's order decides."""
    rows = "".join(f"{i} {j} 0 8 0.9\n" for i, j in pairs + first)
    Path(name).write_text(f"PFRMAT RR\nTARGET $T1\nMODEL 1\n{sequence}\n{rows}END\n")
    return name


@pytest.mark.parametrize("reference", ["true.pdb", "both.pdb"])
def test_an_rr_file_is_matched_by_sequence(protein, pairs, reference):
    result = contacts(
        write_rr(pairs, 1 + len(TAG), TAG + protein.sequence), "--reference", reference, "--format", "json"
    )
    rows, fifth = table(result), len(protein) // 5
    assert len(rows) == 9
    assert rows["long", "L/5"]["acc"] == round(100 * 10 / fifth, 2)
    assert [rows["both", "L"][name] for name in ("acc", "pairs", "wanted")] == [50, 20, len(protein)]
    assert rows["medium", "L"]["acc"] is None
    assert "chain B" in result.stderr and "fewer pairs than wanted" in result.stderr


def test_pairs_outside_a_domain_are_passed_over(protein, pairs):
    inside = np.isin(pairs, [*range(30), *range(35, 70)]).all(axis=1)
    result = funnelfold.contacts(write_rr(pairs, 1, protein.sequence), reference="domain.pdb")
    assert result.scores[-1][2:5] == pytest.approx((65, inside.sum(), 100 * inside[:10].sum() / inside.sum()))


def test_an_rr_file_without_a_sequence_is_matched_by_number_and_only_drawn(pairs):
    before = Path(write_rr(pairs, 101)).read_text()
    result = contacts("their.rr", "-o", "their.rr", "--reference", "true.pdb", "--format", "json")
    assert table(result)["long", "L"]["acc"] == 50
    assert "matched by number: 20 of its 20 pairs" in result.stderr
    assert Path("their.rr").read_text() == before and Path("their.png").read_bytes().startswith(b"\x89PNG")


def test_raw_scores_are_ranked_and_a_repeated_pair_counts_once(pairs):
    rows = [f"{j} {i} {50 - 5 * rank}" for rank, (i, j) in enumerate(pairs + 101)]
    Path("raw").write_text("\n".join(rows[::-1] + rows[:3]))
    scores = funnelfold.contacts("raw", reference="true.pdb").scores
    assert scores == funnelfold.contacts(write_rr(pairs, 101), reference="true.pdb").scores


def test_scoring_loads_no_network(pairs):
    program = (
        f"import sys, funnelfold; funnelfold.contacts({write_rr(pairs, 101)!r}, reference='true.pdb');"
        "print([name for name in ('torch', 'matplotlib', 'funnelfold.library') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "[]\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("one.fasta", "Give -o"),
        ("absent -o out.rr", "cannot be read"),
        ("two.fasta -o out.rr", "not aligned"),
        ("one.fasta -o out.png", "names a plain RR file"),
        ("one.fasta -o .", "names a plain RR file"),
        ("one.fasta -o their.rr", "their.rr is in use"),
        ("one.fasta -o taken.rr", "taken.png is in use"),
        ("one.fasta -o one.fasta --overwrite", "is an input"),
        ("one.fasta -o one.fasta/out.rr", "cannot be written"),
        ("one.fasta -o out.rr --method coevolution", "needs homologues"),
        ("one.fasta -o out.rr --method language-model --language-model none", "no source of contacts"),
        ("one.fasta -o out.rr --chain A", "needs --reference"),
        ("one.fasta -o out.rr --reference both.pdb --chain A", "does not match the reference"),
        ("one.fasta -o out.rr --reference one.fasta", "holds no atoms"),
        ("one.fasta -o out.rr --reference ca.pdb", "between CB atoms"),
        ("their.rr --reference true.pdb", "none of its pairs lies in chain B of the reference, numbered 101"),
        ("their.rr -o out.rr --database one.fasta", "nothing is predicted"),
        ("wide.rr -o out.rr", "over the limit"),
    ],
)
def test_refusals_come_before_any_computing(pairs, monkeypatch, arguments, cause):
    monkeypatch.setattr("funnelfold.api.loading.load_predictor", None)
    write_rr(pairs, 1)
    write_rr(np.array([[0, 90_000]]), 1, name="wide.rr")
    Path("taken.png").write_text("mine")
    Path("two.fasta").write_text(">a\nMKVLAAGIDE\n>b\nGSHMWQEK\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = contacts(*arguments.split())
    assert result.exit_code == 2 and cause in result.stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_prediction_scores_as_its_file_does(protein, pairs):
    Path("out.png").write_text("old")
    common = "--reference", "true.pdb", "--format", "json"
    options = (
        "--method",
        "language-model",
        "--language-model",
        "small",
        "--first-residue",
        "-3",
        "--overwrite",
    )
    predicted = table(contacts("one.fasta", "-o", "out.rr", *options, *common))
    assert predicted == table(contacts("out.rr", *common))
    assert predicted["both", "L/5"]["acc"] > 50
    assert "starts at residue -3" in Path("out.rr").read_text()
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")


def test_coevolution_finds_the_columns_that_change_together(tmp_path):
    rows = np.random.default_rng(0).integers(0, 5, (400, 30))
    rows[:, 26] = rows[:, 4]
    sequences = ["".join(AMINO_ACIDS[(state + 3 * k) % 20] for k, state in enumerate(row)) for row in rows]
    (tmp_path / "in.a3m").write_text("".join(f">s{k}\n{text}\n" for k, text in enumerate(sequences)))
    result = contacts(tmp_path / "in.a3m", "-o", tmp_path / "new" / "out.rr", "--method", "coevolution")
    assert result.exit_code == 0 and not result.stdout
    assert "400" in result.stderr and "100%" in result.stderr
    assert read_restraints(tmp_path / "new" / "out.rr", sequences[0]).residues[0].tolist() == [4, 26]


def test_a_database_without_homologues_leaves_coevolution_nothing(pairs):
    Path("database.fasta").write_text(f">other\n{build().sequence}\n")
    result = contacts("one.fasta", "-o", "out.rr", "--method", "coevolution", "--database", "database.fasta")
    assert result.exit_code == 2 and "database.fasta holds none" in result.stderr
