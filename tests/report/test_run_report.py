"""The reports' contents. `tests/server/test_browser.py` opens them."""

import gzip
import json
import re
import shutil
import subprocess
from base64 import b64decode
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import funnelfold
from benchmarks.report.size import files_of, staged
from funnelfold.api.run_folder import RunFolder
from funnelfold.formats.files import write_folder
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.protein.structure import SequenceRecord, Structure
from funnelfold.report import run_maps
from funnelfold.report.viewer_scripts import Scene

HOSTILE = '</script><img src=x onerror="alert(1)"> {{7*7}}\'; quit'
PLAIN_SCRIPT = r"[\w .,:/#*<()\n-]+"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)
        self.data = json.loads(gzip.decompress(b64decode(re.search('id="data">([^<]+)', text)[1])))
        self.links = {each["href"] for _, each in self.tags if "download" in each}

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += "" if self.tags and self.tags[-1][0] in ("script", "style") else text + " "


def cells(plot):
    flat = np.frombuffer(b64decode(plot["cells"]), np.uint8) / 255
    return flat.reshape(round(len(flat) ** 0.5), -1)


@pytest.fixture(scope="module")
def files():
    return files_of(staged(90), f"staged {HOSTILE}")


def test_the_verdict_comes_first_and_the_figures_are_the_files(files):
    page, (first, *_) = Page(files["report.html"]), json.loads(files["summary.json"])["models"]
    order = first["verdict"].capitalize(), "Loading the viewer", "The parts", "last decoys", "Mabrouk"
    places = [page.text.index(each) for each in order]
    assert places == sorted(places)
    assert {each["file"]: each["text"] for each in page.data["models"]} == {
        name: text for name, text in files.items() if name.endswith(".pdb")
    }
    atoms = [line for line in files["staged_rank2.pdb"].splitlines() if line[12:16] == " CA "]
    plddt = [float(line[60:66]) for line in atoms]
    assert page.data["plots"]["track"]["lines"][0]["models"][1] == pytest.approx(plddt, abs=0.06)
    bands = [(value < 90) + (value < 70) + (value < 50) for value in plddt]
    assert page.data["colourings"][0]["models"][1] == bands
    (pae,) = json.loads(files["staged_rank1_pae.json"])
    shown = cells(page.data["plots"]["pae"]) * page.data["plots"]["pae"]["top"]
    assert np.abs(shown - pae["predicted_aligned_error"]).max() < 0.15


def test_it_links_every_file_loads_nothing_and_keeps_a_header_as_text(files):
    page = Page(files["report.html"])
    assert page.links == files.keys() - {"report.html"}
    assert not any(tag in ("img", "link") or "src" in each for tag, each in page.tags)
    assert HOSTILE in page.text and len(files["report.html"]) < 1.75e6
    assert all(re.fullmatch(PLAIN_SCRIPT, files[f"staged.{kind}"]) for kind in ("pml", "cxc"))


def test_a_long_chains_map_is_pooled_and_loses_no_contact(protein, monkeypatch):
    monkeypatch.setattr(run_maps, "MOST_CELLS", 25)
    predicted = np.zeros((len(protein),) * 2)
    predicted[4, 71] = predicted[71, 4] = 0.8
    plot = run_maps.contact_map(protein, predicted, None)
    points = np.where(np.isnan(protein.cb), protein.ca, protein.cb)
    expected = np.zeros((24, 24))
    expected[tuple(np.argwhere(np.tril(cdist(points, points) <= 8, -1)).T // 3)] = 1
    expected[1, 23] = 0.8
    assert plot["step"] == 3 and np.allclose(cells(plot), expected)


@pytest.mark.parametrize("chain", ["A; quit", "A\nquit", "'", "*", "é"])
def test_an_odd_chain_id_stays_out_of_the_scripts(chain):
    odd, plain = (Scene(["a.cif", "b.cif"], chain=each) for each in (chain, ""))
    assert (odd.pymol(), odd.chimerax()) == (plain.pymol(), plain.chimerax())
    assert "chain B " in replace(odd, chain="B").pymol() and "#1-2/B " in replace(odd, chain="B").chimerax()


@pytest.mark.skipif(not shutil.which("pymol"), reason="needs pymol on PATH")
def test_pymol_runs_the_script_from_another_folder(files, tmp_path):
    write_folder(folder := tmp_path / "my results", files, "summary.json")
    ask = "print('got', *cmd.get_names(enabled_only=1), cmd.count_atoms('rank5 & guide & color 0x0053d6'))"
    printed = subprocess.check_output(["pymol", "-cq", folder / "staged.pml", "-d", ask], text=True)
    sure = Page(files["report.html"]).data["colourings"][0]["models"][4].count(0)
    assert f"got rank1 {sure}\n" in printed and sure > 0


def test_a_refinement_with_odd_names_has_a_report_but_is_finished_without_it(protein, tmp_path):
    peptide = Structure.numbered(protein.sequence[10:24], protein.coordinates[10:24])
    peptide = replace(peptide, labels=replace(peptide.labels, chain="<b>"))
    (path := tmp_path / "-a; quit `x` <i>.cif").write_text(modelcif_text(peptide, "x", "x"))
    options = funnelfold.RefineOptions(strategy="reference")
    result = funnelfold.refine(path, tmp_path / "out", options, threads=1)
    folder = result.models[0].parent
    page = Page((folder / "report.html").read_text())
    assert page.links == {each.name for each in folder.iterdir()} - {"report.html"}
    assert "Chain <b>" in page.text and not {"b", "i"} & {tag for tag, _ in page.tags}
    assert page.data["start"]["text"] == (folder / "a_quit_x_i_start.cif").read_text()
    for kind in ("pml", "cxc"):
        script = (folder / f"a_quit_x_i.{kind}").read_text()
        named = re.findall(r"\w+\.cif", script)
        assert re.fullmatch(PLAIN_SCRIPT, script) and len(named) == 6 and set(named) <= page.links
    (folder / "report.html").unlink()
    assert funnelfold.refine(path, tmp_path / "out", options) == result
    assert not (folder / "report.html").exists()


def test_a_prediction_is_finished_without_its_report(files, tmp_path):
    earlier = {name: text for name, text in files.items() if not name.endswith((".html", ".pml", ".cxc"))}
    write_folder(tmp_path / "staged", earlier, "summary.json")
    record = SequenceRecord("staged", json.loads(files["summary.json"])["sequence"])
    assert RunFolder(tmp_path, funnelfold.PredictOptions(), "packaged").finished(record).status == "done"
