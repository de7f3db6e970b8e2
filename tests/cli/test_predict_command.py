import csv
import json
from pathlib import Path

import gemmi
import numpy as np
import pytest
from typer.testing import CliRunner

import funnelfold
from funnelfold.cli.main import app
from funnelfold.errors import FunnelfoldError
from funnelfold.formats.structures import read_models, read_structure
from funnelfold.library.library import Library
from funnelfold.prediction.pipeline import Predictor
from funnelfold.protein.residues import HAS_ATOM
from funnelfold.protein.validation import geometry_faults

EXAMPLE = Path(__file__).parents[2] / "examples" / "ubiquitin.fasta"
QUICK = "--effort", "quick", "--language-model", "small"
NO_MODEL = "--effort", "quick", "--language-model", "none", "--contacts", "none"
PEPTIDES = ">one\nMKVLAAGIDE\n>two\nGSHMWQEK\n"


def predict(*arguments):
    return CliRunner().invoke(app, ["predict", *map(str, arguments)])


def fasta(folder, text):
    (folder / "in.fasta").write_text(text)
    return folder / "in.fasta"


def table(folder):
    return list(csv.DictReader((folder / "summary.tsv").read_text().splitlines(), delimiter="\t"))


def snapshot(folder):
    return {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.rglob("*") if path.is_file()
    }


@pytest.fixture(scope="module")
def ubiquitin(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    result = predict(EXAMPLE, "-o", out, *QUICK, "--first-residue", -3, "--keep-decoys", "--threads", 2)
    assert result.exit_code == 0, result.output
    assert result.stdout == "" and "Folding" in result.stderr
    return out / "ubiquitin"


def test_five_whole_models_are_written_in_the_users_numbering(ubiquitin):
    in_ts = [model.chains[0] for model in read_models(ubiquitin / "ubiquitin.ts")]
    assert len(in_ts) == 5
    for rank, third in enumerate(in_ts, 1):
        model, twin = (read_structure(ubiquitin / f"ubiquitin_rank{rank}.{kind}") for kind in ("pdb", "cif"))
        assert model.sequence == EXAMPLE.read_text().split()[-1]
        assert model.labels.numbers.tolist() == twin.labels.numbers.tolist() == list(range(-3, 73))
        assert np.array_equal(np.isfinite(model.coordinates[..., 0]), HAS_ATOM[model.types])
        assert geometry_faults(model) == []
        assert np.allclose(model.ca, twin.ca, atol=2e-3) and np.allclose(model.ca, third.ca, atol=2e-3)
        assert 9 < np.sqrt(model.ca.var(axis=0).sum()) < 14  # the crystal structure's radius is 11.5 Å


def test_the_summaries_describe_the_first_model(ubiquitin):
    summary, (row,) = json.loads((ubiquitin / "summary.json").read_text()), table(ubiquitin.parent)
    residues = gemmi.read_structure(str(ubiquitin / "ubiquitin_rank1.pdb"))[0]["A"]
    assert float(row["plddt"]) == pytest.approx(np.mean([residue[0].b_iso for residue in residues]), abs=0.06)
    assert (row["name"], row["length"], row["status"], row["error"]) == ("ubiquitin", "76", "done", "")
    assert summary["header"] == "ubiquitin Human ubiquitin"
    assert summary["options"]["seed"] == 0 and summary["evidence"]["contact_restraints"] == 3 * 76
    assert len(list(read_models(ubiquitin / "ubiquitin_decoys.pdb"))) == summary["decoys"]
    assert (ubiquitin / "ubiquitin.rr").read_text().startswith("PFRMAT RR")


def test_confidence_files_describe_the_models(ubiquitin):
    (content,) = json.loads((ubiquitin / "ubiquitin_rank1_pae.json").read_text())
    pae = np.array(content["predicted_aligned_error"])
    assert pae.shape == (76, 76) and 0 < pae.min() < pae.max() <= content["max_predicted_aligned_error"]
    assert pae[25, 29] < pae[25, 75]  # within the helix; to the loose tail
    rows = list(
        csv.DictReader((ubiquitin / "ubiquitin_confidence.tsv").read_text().splitlines(), delimiter="\t")
    )
    assert [(row["rank"], row["residue"]) for row in rows[:: 76 * 4]] == [("1", "-3"), ("5", "-3")]
    plddt, errors = np.array([(row["plddt"], row["error"]) for row in rows[:76]], float).T
    assert np.allclose(plddt, read_structure(ubiquitin / "ubiquitin_rank1.pdb").b_factors[:, 1], atol=0.06)
    assert plddt[25] > plddt[75] and errors[25] < errors[75]


def test_the_api_on_one_thread_writes_the_same_models(ubiquitin, tmp_path):
    options = funnelfold.PredictOptions(effort="quick", language_model="small", first_residue=-3)
    (result,) = funnelfold.predict(EXAMPLE, tmp_path, options, threads=1)
    assert [path.read_text() for path in result.models] == [
        (ubiquitin / path.name).read_text() for path in result.models
    ]


def test_odd_sequences_give_models_with_low_confidence(tmp_path):
    random = "".join(np.random.default_rng(0).choice(list("ACDEFGHIKLMNPQRSTVWY"), 60))
    sequences = [
        "M",
        "GP",
        "ACD",
        "XXXXX",
        "PPPPPPPPPPPP",
        "MKUXOBZLEJA",
        "Q" * 40,
        "A" * 40,
        "GS" * 20,
        random,
    ]
    text = "".join(f">s{k}\n{sequence}\n" for k, sequence in enumerate(sequences))
    result = predict(fasta(tmp_path, text), "-o", tmp_path / "out", *QUICK)
    assert result.exit_code == 0, result.output
    assert [row["verdict"] for row in table(tmp_path / "out")] == ["unreliable"] * len(sequences)
    assert "U at position 3 is modelled as cysteine" in result.stderr
    assert read_structure(tmp_path / "out" / "s5" / "s5_rank1.pdb").sequence == "MKCXKXXLEXA"


@pytest.mark.parametrize(
    "options", [("--select", "cluster"), ("--select", "prosa", "--search", "monte-carlo"), ("--seed", 1)]
)
def test_options_change_the_models(tmp_path, options):
    path = fasta(tmp_path, ">p\nMKVLAAGIDEWLKNHPEYVRQ\n")
    assert predict(path, "-o", tmp_path / "a", *NO_MODEL).exit_code == 0
    assert predict(path, "-o", tmp_path / "b", *NO_MODEL, *options).exit_code == 0
    assert (tmp_path / "a/p/p.ts").read_text() != (tmp_path / "b/p/p.ts").read_text()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (">dna\nACGTACGTAC\n>bad\nMKV*LA\n", (), "record 2 (bad), position 4"),
        (">long\n" + "MKVL" * 700, (), "over the limit of 2500"),
        (PEPTIDES, ("--first-residue", 9995), "cannot hold residue numbers"),
        (PEPTIDES, ("--library", EXAMPLE), "not a library"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(tmp_path, text, options, message):
    result = predict(fasta(tmp_path, text), "-o", tmp_path / "out", *options)
    assert result.exit_code == 2
    assert message in result.stderr and "Traceback" not in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_api_refuses_an_unknown_choice():
    with pytest.raises(funnelfold.InputError, match="effort must be one of quick"):
        funnelfold.PredictOptions(effort="fast")


def test_a_failed_record_is_listed_and_the_same_command_finishes_it(tmp_path, monkeypatch):
    path, out, real = fasta(tmp_path, PEPTIDES), tmp_path / "out", Predictor.predict

    def fail_first(self, query):
        if query.sequence.startswith("MKV"):
            raise FunnelfoldError("=a cause")
        return real(self, query)

    with monkeypatch.context() as patch:
        patch.setattr(Predictor, "predict", fail_first)
        assert predict(path, "-o", out, *NO_MODEL).exit_code == 1
    assert [(row["status"], row["error"]) for row in table(out)] == [("failed", "'=a cause"), ("done", "")]
    done = snapshot(out / "two")
    assert predict(path, "-o", out, *NO_MODEL).exit_code == 0
    assert [row["status"] for row in table(out)] == ["done", "done"]
    assert snapshot(out / "two") == done


def test_a_folder_from_before_the_confidence_files_is_resumed_untouched(tmp_path):
    path, out, options = fasta(tmp_path, PEPTIDES), tmp_path / "out", (*NO_MODEL, "--search", "model-based")
    assert predict(path, "-o", out, *options).exit_code == 0
    for file in [*out.glob("*/*_pae.json"), *out.glob("*/*_confidence.tsv")]:
        file.unlink()
    before = snapshot(out / "one")
    assert predict(path, "-o", out, *options).exit_code == 0
    assert snapshot(out / "one") == before


def test_another_run_is_refused_and_overwrite_removes_only_our_files(tmp_path):
    path, out = fasta(tmp_path, PEPTIDES), tmp_path / "out"
    assert predict(path, "-o", out, *NO_MODEL, "--keep-decoys").exit_code == 0
    (out / "one" / "notes.txt").write_text("mine")
    before = snapshot(out)
    assert "differs in seed" in predict(path, "-o", out, *NO_MODEL, "--keep-decoys", "--seed", 5).stderr
    changed = predict(fasta(tmp_path, PEPTIDES.replace("MKV", "MRV")), "-o", out, *NO_MODEL, "--keep-decoys")
    assert changed.exit_code == 2 and "differs in sequences" in changed.stderr
    assert snapshot(out) == before
    assert predict(path, "-o", out, *NO_MODEL, "--overwrite").exit_code == 0
    assert read_structure(out / "one" / "one_rank1.pdb").sequence.startswith("MRV")
    assert (out / "one" / "notes.txt").read_text() == "mine"
    assert not (out / "one" / "one_decoys.pdb").exists()


@pytest.mark.parametrize("name", ["summary.tsv", "run.json", "one/one_rank3.cif", "two"])
def test_a_users_own_file_is_never_replaced(tmp_path, name):
    (tmp_path / "one").mkdir()
    (tmp_path / name).write_text("mine")
    result = predict(fasta(tmp_path, PEPTIDES), "-o", tmp_path, *NO_MODEL)
    assert result.exit_code == 2 and name in result.stderr
    assert (tmp_path / name).read_text() == "mine"


def test_fragments_come_from_the_users_library(tmp_path):
    packaged = Library.packaged()
    (tmp_path / "mine").write_bytes(packaged.without_clusters(np.unique(packaged.clusters)[40:]).to_bytes())
    path = fasta(tmp_path, PEPTIDES)
    assert predict(path, "-o", tmp_path / "a", *NO_MODEL).exit_code == 0
    assert (
        "differs in library"
        in predict(path, "-o", tmp_path / "a", *NO_MODEL, "--library", tmp_path / "mine").stderr
    )
    assert predict(path, "-o", tmp_path / "b", *NO_MODEL, "--library", tmp_path / "mine").exit_code == 0
    assert (tmp_path / "a/one/one.ts").read_text() != (tmp_path / "b/one/one.ts").read_text()
