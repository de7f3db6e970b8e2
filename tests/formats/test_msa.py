import gzip
from importlib.resources import files
from textwrap import fill

import numpy as np
import pytest
from pyhmmer import easel

from funnelfold.errors import InputError
from funnelfold.formats import msa as reader
from funnelfold.formats.msa import a3m_text, read_msa
from funnelfold.protein.residues import residue_types

QUERY = "MKVLHEWDFG"
ROWS = [QUERY, "MRV--EWDYG", "-KILHDWEF-"]
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"

A3M = ">q one\nMKVLHEWDFG\n>a\nMRV--EaaWDYG\n>b\nk-KILHDWEF-\n"
FORMS = {
    "a3m": A3M,
    "wrapped": ">q\nMKVLH\nEWDFG\n\n>a\nMRV--Ea\naWDYG\n>b\nk-KILH DWEF-",
    "mmseqs": "#10\t1\n" + A3M.replace(">b", "\0>b") + "\0",
    "hh-suite": "#q\n>ss_dssp\nCCHHHHH-CC\n>ss_pred x\nCCHHHHHHCC\n>ss_conf\n9876543210\n" + A3M,
    "a2m": ">q\n.MKVLHE..WDFG\n>a\n.MRV--EaaWDYG\n>b\nk-KILHD..WEF-\n",
    "fasta": ">q\n-MKVLHE--WDFG\n>a\n-MRV--EAAWDYG\n>b\nK-KILHD--WEF-\n",
    "lower case": ">q\n-mkvlhe--wdfg\n>a\n-mrv--eaawdyg\n>b\nk-kilhd--wef-\n",
    "stops and unknowns": ">q\nMKVLHEWDFG*\n>a\nMRVXBEWDYG*\n>b\n*OILHDWEF~*\n",
    "pir": ">P1;q\nthe query\nMKVLHEWDFG*\n>P1;a\nsequence:a\nMRV--EWDYG*\n>P1;b\nmore\n-KILHDWEF-*\n",
    "bare": "\n".join(ROWS) + "\n\n",
    "stockholm": "# STOCKHOLM 1.0\n#=GS a DE x\n\nq  .MKVLH\na  .MRV--\n#=GR a PP .999..\nb  k-KILH\n\n"
    "q  E..WDFG\na  EaaWDYG\nb  D..WEF-\n#=GC RF x..xxxx\n//\n",
    "clustal": "CLUSTAL W (1.83)\n\nq  MKVLH 5\na  MRV-- 3\nb  -KILH 4\n    ::\n\n"
    "q  EWDFG 10\na  EWDYG 8\nb  DWEF- 8\n   :*:. \n",
}


@pytest.fixture
def read(tmp_path):
    def run(content, target=None):
        path = tmp_path / "my family.txt"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_msa(path, target)

    return run


def encoded(rows):
    return [residue_types(row).tolist() for row in rows]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("target", [None, QUERY])
def test_every_form_gives_the_same_alignment(read, form, target):
    from_windows = gzip.compress(("\ufeff" + FORMS[form].replace("\n", "\r\n")).encode())
    for msa in (read(FORMS[form], target), read(from_windows, target)):
        assert (msa.sequence, msa.rows.tolist()) == (QUERY, encoded(ROWS))
        assert msa.name == ("my_family" if form == "bare" else "q")


def test_stockholm_agrees_with_easel():
    path = files("pyhmmer") / "tests/data/msa/LuxC.hmmalign.sto"
    with easel.MSAFile(str(path)) as file:
        rows = np.array(encoded(row.upper() for row in file.read().alignment))
    assert read_msa(path).rows.tolist() == rows[:, rows[0] != 20].tolist()


@pytest.mark.parametrize(
    "text",
    [
        f">ubq\n{UBIQUITIN}\n\0",
        f">ubq\n1 {UBIQUITIN[:40].lower()}\n41 {UBIQUITIN[40:]}*\n",
        f"1 {UBIQUITIN[:40]}\n41 {UBIQUITIN[40:]}\n",
        f"# STOCKHOLM 1.0\nubq --{UBIQUITIN}\n//\n",
        *(fill(UBIQUITIN, width) for width in (10, 38, 60, 75, 80)),
    ],
)
def test_one_sequence_is_one_row(read, text):
    for msa in (read(text), read(text, UBIQUITIN)):
        assert (msa.sequence, msa.rows.tolist()) == (UBIQUITIN, encoded([UBIQUITIN]))


def test_bare_rows_without_gaps_are_not_joined(read):
    assert read("MKVLHEWDFG\nMRVLHEWDYG\n").rows.shape == (2, 10)


def test_insertions_of_the_query_are_residues_that_nothing_covers(read):
    msa = read(">q\nmkVLHEWDFG\n>a\nV--EaaaWDYG\n", QUERY)
    assert msa.rows.tolist() == encoded([QUERY, "--V--EWDYG"])


def test_rare_letters_are_modelled_as_in_a_sequence_file(read):
    msa = read(">q\nMKULHEWDBG\n>a\nMKULH-WDFG\n")
    assert (msa.sequence, msa.rows[1, 2], len(msa.notes)) == ("MKCLHEWDXG", 1, 2)
    assert read(">q\nMKXLHEWDFG\n>a\nMRV--EWDYG\n", QUERY).rows.tolist() == encoded(ROWS[:2])


def test_the_target_picks_its_row_and_its_alignment(read):
    other = "# STOCKHOLM 1.0\nx WWHHEEK\ny WWHHE-K\n//\n"
    msa = read(other + FORMS["stockholm"], "KKILHDWEF")
    assert (msa.name, msa.rows.tolist()) == ("b", encoded(["KKILHDWEF", "-KVLHEWDF", "-RV--EWDY"]))
    assert "number 2" in msa.notes[0] and "record 3 (b)" in msa.notes[1]


def test_what_is_written_reads_back(read):
    msa = read(a3m_text("again", read(A3M)))
    assert (msa.name, msa.rows.tolist()) == ("again", encoded(ROWS))


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        (A3M, "MKVLHEYDFG", "residue 7: W where the target has Y"),
        (A3M, QUERY + "K", "residue 11: its end where the target has K"),
        (A3M, QUERY[:-1], "residue 10: G where the target has its end"),
        (A3M.replace("DYG", "DY"), None, r"record 2 \(a\) has 9 aligned columns where the query has 10"),
        (A3M + ">c\n", None, r"record 4 \(c\) has 0"),
        (FORMS["bare"] + "MKV\n", None, "row 4 has 3"),
        (FORMS["stockholm"].replace("D..WEF-", "D..WE"), None, r"record 3 \(b\)"),
        (FORMS["stockholm"].removesuffix("//\n"), None, "cut short"),
        (f">a\n{UBIQUITIN}\n>b\n{QUERY}\n", None, "2 sequences are not aligned"),
        (f">a\n{UBIQUITIN}\n>b\n{UBIQUITIN[::-1]}\n", None, "2 sequences are not aligned"),
        (A3M.replace("MRV", "M?V"), None, r"record 2 \(a\), column 2: '\?'"),
        ("one MKV-H\ntwo MRVLH\n", None, "row 1, column 4: ' '"),
        ("#10,8\t1,1\n" + A3M, None, "complex"),
        (">q\nMKVLH:EWDFG\n", None, "complex"),
        (">q\nMET LYS VAL LEU\n", None, "three-letter"),
        (">q\nACGTACGGTA\n>a\nACG-ACGGTT\n", None, "DNA"),
        (">q\n---\n>a\nMKV\n", None, "empty"),
        (">q\n" + UBIQUITIN * 33, None, "limit of 2500"),
        ("# STOCKHOLM 1.0\n//\n", None, "no sequence"),
        ("\n", None, "no sequence"),
        (A3M.encode("utf-16"), None, "UTF-8"),
    ],
)
def test_refusals_name_the_file_and_the_cause(read, text, target, message):
    with pytest.raises(InputError, match=f"my family.txt: .*{message}"):
        read(text, target)


@pytest.mark.parametrize(("limit", "value"), [("MOST_RECORDS", 2), ("MOST_CELLS", 29), ("LARGEST_FILE", 0)])
def test_limits(read, monkeypatch, limit, value):
    monkeypatch.setattr(reader, limit, value)
    with pytest.raises(InputError, match="limit"):
        read(A3M)


def test_a_huge_alignment_is_thinned(read, monkeypatch):
    monkeypatch.setattr("funnelfold.protein.msa.MOST_ROWS", 3)
    msa = read(A3M * 2)
    assert (msa.rows.tolist(), msa.left_out) == (encoded(ROWS), 3)
