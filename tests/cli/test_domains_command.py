import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import funnelfold
from funnelfold.api import domains as api
from funnelfold.cli.main import app
from tests.evidence.test_domains import SIGNALS, TAIL, UBIQUITIN


def domains(*arguments):
    return CliRunner().invoke(app, ["domains", "in.fasta", "--language-model", "none", *arguments])


@pytest.fixture(autouse=True)
def fasta(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    secreted = SIGNALS["lysozyme"] + "K" + UBIQUITIN + TAIL
    Path("in.fasta").write_text(f">plain\n{UBIQUITIN}\n>secreted\n{secreted}\n>long\n{UBIQUITIN * 4}\n")


def test_rows_are_in_the_users_numbering():
    result = domains("--format", "json", "--first-residue", "101")
    assert result.exit_code == 0, result.output
    plain, secreted, long = json.loads(result.stdout)
    assert plain == {"target": "plain", "domains": 1, "boundaries": "101-176", "regions": "", "error": None}
    assert secreted["regions"].startswith("signal peptide 101-118; disordered tail ")
    assert long["domains"] == long["boundaries"].count(";") + 1 > 1


def test_the_table_is_aligned_and_agrees_with_the_function():
    heading, _, secreted, long = domains().stdout.splitlines()
    assert heading.split() == ["target", "domains", "boundaries", "regions"]
    assert secreted.index("signal peptide") == heading.index("regions")
    results = funnelfold.domains("in.fasta", funnelfold.PredictOptions(language_model="none"))
    assert long.split()[2] == results[2].domains.text()


def test_a_record_that_fails_does_not_stop_the_rest(monkeypatch):
    def divide(predictor, query, real=api._divide):
        if query.sequence == UBIQUITIN:
            raise MemoryError
        return real(predictor, query)

    monkeypatch.setattr(api, "_divide", divide)
    result = domains("--format", "json")
    assert result.exit_code == 1
    assert [row["error"] for row in json.loads(result.stdout)] == ["Out of memory.", None, None]


def test_an_overlong_sequence_is_refused_before_any_row():
    Path("in.fasta").write_text(f">plain\n{UBIQUITIN}\n>huge\n{UBIQUITIN * 33}\n")
    result = domains()
    assert (result.exit_code, result.stdout) == (2, "")
    assert "huge" in result.stderr and "limit of 2500" in result.stderr


def test_an_alignment_is_used_or_refused():
    Path("in.fasta").write_text(f">plain\n{UBIQUITIN}\n")
    Path("own.a3m").write_text(f">plain\n{UBIQUITIN}\n>kin\n{UBIQUITIN.replace('K', 'R')}\n")
    Path("other.a3m").write_text(f">other\n{TAIL}\n")
    assert "2 rows" in domains("--msa", "own.a3m").stderr
    assert domains("--msa", "other.a3m").exit_code == 2
