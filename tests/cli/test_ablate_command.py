import json
import re
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import funnelfold
from funnelfold.api.ablate_runs import Runner, read_domains
from funnelfold.assessment.ablation.trials import Trials
from funnelfold.cli.main import app
from funnelfold.formats.benchmark_folder import read_benchmark
from funnelfold.formats.pdb import pdb_text
from funnelfold.library.library import Library
from funnelfold.protein.structure import Structure
from funnelfold.report import page

LENGTH = 24
PLAIN = "--evidence none --search monte-carlo --no-report"


@pytest.fixture(autouse=True)
def _benchmark(protein, tmp_path, monkeypatch):
    """One target. Its second domain is numbered from 101, so only its sequence can place it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(page.STYLE[-1], "figure.constrained_layout.use", False)  # half the time of drawing
    Path("set/natives").mkdir(parents=True)
    Path("set/targets.fasta").write_text(f">T\n{protein.sequence[:LENGTH]}\n")
    Path("set/domains.tsv").write_text("domain\ttarget\nT-D1\tT\nT-D2\tT\n")
    for name, span, first in (("T-D1", slice(LENGTH), 1), ("T-D2", slice(6, LENGTH), 101)):
        native = Structure.numbered(protein.sequence[span], protein.coordinates[span], first)
        Path(f"set/natives/{name}.pdb").write_text(pdb_text(native))


def run(arguments, status=0):
    result = CliRunner().invoke(app, ["ablate", *f"set -o out {arguments} --format json --threads 1".split()])
    assert result.exit_code == status, (result.output, result.exception)
    return json.loads(result.stdout or "[]"), result.stderr


def test_the_grid_runs_the_real_pipeline_resumes_and_widens(monkeypatch):
    rows, _ = run(f"{PLAIN} --select prosa")
    options = funnelfold.PredictOptions.from_preset(
        "rbo-aleph", effort="quick", contacts="none", search="monte-carlo", select="auto", templates=False
    )
    (predicted,) = funnelfold.predict("set/targets.fasta", "predicted", options, threads=2)
    searched, real = [], Trials.run
    monkeypatch.setattr(Trials, "run", lambda self, search: searched.append(search) or real(self, search))
    Path("round.csv").write_text("target,group,gdt_ts\nT-D1,007,100\nT-D1,=A1,2\nT-D1,c,3\n")
    wider, notes = run("--evidence none,epc-map --select auto,prosa --round round.csv")
    assert (len(searched), len(wider)) == (5, 24)
    assert "no models of T-D2" in notes
    assert {row["rank_in_round"] for row in wider} == {2}
    assert rows[0]["gdt_ts"] in [x["gdt_ts"] for x in wider if x["variant"] == "none/monte-carlo/prosa"]
    models = pd.read_csv("out/models.tsv", sep="\t").query("variant == 'none/monte-carlo/auto'")
    for domain, own in models.groupby("domain"):
        scored = funnelfold.score(predicted.models, f"set/natives/{domain}.pdb", scores="gdt_ts", threads=1)
        assert list(own.gdt_ts) == pytest.approx([x.scores["gdt_ts"] for x in scored], abs=1.5)
    html = Path("out/report.html").read_text()
    assert html.count("<img") == 7
    assert not re.search(r'<script|\bnan\b[ .<]|(src|href)="(?!data:|#)', html)
    assert "differs in seed" in run(f"{PLAIN} --seed 1", 2)[1]
    assert run(f"{PLAIN} --select prosa")[0] == rows
    assert (len(searched), Path("out/effects.tsv").exists()) == (5, False)
    run(f"{PLAIN} --seed 1 --overwrite")
    assert [path.name for path in Path("out/runs/T").iterdir()] == ["none_monte-carlo.json"]


def test_a_library_chain_is_kept_from_its_own_cluster():
    library = Library.packaged()
    cluster = library.clusters[library.index("1cc8A")]
    Path("set/domains.tsv").write_text(f"\ufeffDomain;Target;Cluster\r\n\r\nT-D2;T;{cluster}.0\r\n")
    (target,) = read_benchmark(Path("set"))
    assert list(read_domains([target])["T"][0].positions) == list(range(6, LENGTH))
    runner = Runner(Path("out"), funnelfold.AblateOptions(), library, None, funnelfold.parallel.SERIAL)
    assert "1cc8A" not in runner._predictor(target, "none").library.ids
    assert "1cc8A" in runner._predictor(replace(target, clusters=[]), "none").library.ids


@pytest.mark.parametrize(
    ("file", "content", "arguments", "message"),
    [
        ("domains.tsv", "domain\ttarget\nT-D3\tT\n", "", "line 2: natives needs one file named T-D3.*"),
        ("domains.tsv", "domain\ttarget\nT-D1\tU\n", "", "no sequence named 'U'"),
        ("domains.tsv", "T-D1\tT\n", "", "should name the columns"),
        ("targets.fasta", ">T\nMQIFVKTLTGKTITLEVEPSDTIENV\n", "", "does not match the native's"),
        ("round.csv", "target,group,gdt_ts\nU,a,50\n", "--round set/round.csv", "no model of any domain"),
        ("notes", "", "set", "is there 2 times"),
        ("notes", "", "--search rosetta", "search must be among"),
        ("notes", "", "--evidence none --baseline combined/hybrid/auto", "such as none/hybrid/auto"),
    ],
)
def test_what_cannot_be_judged_is_refused_before_any_search(file, content, arguments, message):
    Path("set", file).write_text(content)
    assert message in run(arguments, 2)[1]
    assert not Path("out").exists()
