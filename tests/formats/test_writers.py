import csv
import io
import shutil
import subprocess
from dataclasses import replace

import biotite.structure.io
import gemmi
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from funnelfold.errors import InputError
from funnelfold.formats.casp import casp_rr_text, casp_ts_text
from funnelfold.formats.files import replacing, write_atomic
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.structures import read_structure
from funnelfold.formats.tables import tsv_text
from funnelfold.protein.structure import ResidueLabels
from tests.scores.samples import SEQUENCE, build, part, relabelled, with_coordinates

SAMPLE = relabelled(build("MX" + SEQUENCE[2:]), [*range(-3, 30), 29], "B", " " * 33 + "A")
WRITERS = {"pdb": pdb_text, "cif": modelcif_text}


@pytest.fixture(params=WRITERS)
def written(request, tmp_path):
    path = tmp_path / f"model.{request.param}"
    write_atomic(path, WRITERS[request.param](SAMPLE))
    return path


@pytest.mark.filterwarnings("ignore:Attribute")
def test_biotite_reads_our_labels_atoms_and_oxt(written):
    labels = {"use_author_fields": True} if written.suffix == ".cif" else {}
    atoms = biotite.structure.io.load_structure(written, extra_fields=["b_factor"], **labels)
    assert (atoms.res_id[0], atoms.res_id[-1], atoms.ins_code[-1], set(atoms.chain_id)) == (
        -3,
        29,
        "A",
        {"B"},
    )
    assert atoms.atom_name[atoms.res_name == "UNK"].tolist() == ["N", "CA", "C", "O"]
    assert set(atoms.element) == set("CNOS")
    assert set(atoms.b_factor) == {55}
    c, o, oxt = (atoms[atoms.atom_name == name][-1] for name in ("C", "O", "OXT"))
    assert biotite.structure.distance(c, oxt) == pytest.approx(1.24, abs=0.02)
    assert np.degrees(biotite.structure.angle(o, c, oxt)) == pytest.approx(120, abs=4)


def test_round_trip(written):
    back = read_structure(written)
    assert (back.sequence, back.labels[33]) == (SAMPLE.sequence, "B:29A")
    np.testing.assert_allclose(back.coordinates, SAMPLE.coordinates, atol=1e-3)
    assert len(gemmi.read_structure(str(written)).entities[0].full_sequence) == len(SAMPLE)


@pytest.mark.skipif(not shutil.which("mkdssp"), reason="DSSP is not installed")
def test_dssp_finds_the_helices(written):
    printed = subprocess.check_output(["mkdssp", "--output-format", "dssp", written], text=True)
    assert "HHHHHHHH" in "".join(line[16] for line in printed.partition("  #  RES")[2].splitlines())


def test_modelcif_holds_the_confidence():
    plddt = np.linspace(20, 90, len(SAMPLE), dtype=np.float32)
    text = modelcif_text(replace(SAMPLE, b_factors=np.repeat(plddt[:, None], 14, axis=1)), ptm=0.61)
    block = gemmi.cif.read_string(text).sole_block()
    assert list(map(float, block.find_values("_ma_qa_metric_local.metric_value"))) == pytest.approx(
        plddt, abs=1e-3
    )
    assert list(map(float, block.find_values("_ma_qa_metric_global.metric_value"))) == pytest.approx(
        [55, 0.61]
    )


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.text("ab_'\" #;$\\\n[.?é", max_size=12))
@example("x\nEND\nATOM")
@example("DATA_x")
@example("loop_")
def test_users_text_cannot_break_a_file(text):
    short = part(SAMPLE, [0])
    for content in (pdb_text(short, text), casp_ts_text(text, [short])):
        assert gemmi.read_pdb_string(content)[0].count_atom_sites() == 9
    block = gemmi.cif.read_string(modelcif_text(short, text, text)).sole_block()
    assert len(block.find_values("_atom_site.id")) == 9


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (relabelled(SAMPLE, range(9990, 10024)), "residue numbers 9990 to 10023"),
        (relabelled(SAMPLE, range(-1000, -966)), "residue numbers"),
        (relabelled(SAMPLE, range(34), "Heavy"), "chain id 'Heavy'"),
        (with_coordinates(SAMPLE, SAMPLE.coordinates - 2000), "coordinates"),
    ],
)
def test_what_pdb_cannot_hold_is_refused_and_fits_modelcif(structure, message, tmp_path):
    with pytest.raises(InputError, match=message):
        pdb_text(structure)
    write_atomic(tmp_path / "x", modelcif_text(structure))
    assert read_structure(tmp_path / "x").labels[0] == structure.labels[0]


def test_contacts_are_sorted_and_in_the_users_numbers():
    probabilities = np.zeros((10, 10))
    probabilities[[0, 1, 2], [9, 7, 3]] = 0.25, 0.9, 1
    text = casp_rr_text(
        "T1", SEQUENCE[:10], probabilities + probabilities.T, ResidueLabels.consecutive(10, 101)
    )
    assert text.startswith("PFRMAT RR\nTARGET T1\n")
    assert text.endswith(f"MODEL  1\n{SEQUENCE[:10]}\n102 108 0 8 0.900\n101 110 0 8 0.250\nEND\n")
    with pytest.raises(InputError, match="insertion codes"):
        casp_rr_text("T1", SAMPLE.sequence, np.zeros((34, 34)), SAMPLE.labels)


def test_table_text_stays_text():
    cells = ["=1+1", "@x", " -x", '"=1"', "a\tb\nc", -1.5, None, float("nan")]
    text = tsv_text(["a", "b"], [{"a": cell} for cell in cells])
    rows = list(csv.reader(io.StringIO(text), delimiter="\t"))
    assert [first for first, _ in rows] == ["a", "'=1+1", "'@x", "' -x", '"=1"', "a b c", "-1.5", "", ""]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_atomic(tmp_path / "x", "old")
    with pytest.raises(RuntimeError), replacing(tmp_path / "x") as partial:
        partial.write_text("half")
        raise RuntimeError
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
