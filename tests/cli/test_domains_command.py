import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import funnelfold
from funnelfold.cli.main import app
from funnelfold.prediction.survey import Surveyor
from tests.evidence.test_domains import SIGNALS, TAIL, UBIQUITIN


def domains(*arguments):
    options = "--language-model", "none", "--no-templates"
    return CliRunner().invoke(app, ["domains", "in.fasta", *options, *arguments])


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
    results = funnelfold.domains(
        "in.fasta", funnelfold.PredictOptions(language_model="none", templates=False)
    )
    assert long.split()[2] == results[2].domains.text()


def test_templates_divide_a_chain_that_the_sequence_alone_leaves_whole(protein):
    Path("in.fasta").write_text(f">fused\n{UBIQUITIN}{protein.sequence}\n")
    alone, covered = (json.loads(domains("--format", "json", *x).stdout)[0] for x in ((), ("--templates",)))
    assert (alone["domains"], covered["domains"]) == (1, 2)
    assert int(covered["boundaries"].split(";")[0].split("-")[1]) == pytest.approx(len(UBIQUITIN), abs=4)


def test_a_record_that_fails_does_not_stop_the_rest(monkeypatch):
    def survey(predictor, query, real=Surveyor.survey):
        if query.sequence == UBIQUITIN:
            raise MemoryError
        return real(predictor, query)

    monkeypatch.setattr(Surveyor, "survey", survey)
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
