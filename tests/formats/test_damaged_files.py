"""Whatever a file holds, every reader gives a result or our own error, and soon."""

import bz2
import gzip
import io
import re
import time
import tracemalloc
import zipfile
from pathlib import Path

import gemmi
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from funnelfold.errors import InputError
from funnelfold.formats.database import read_database
from funnelfold.formats.entries import Entry
from funnelfold.formats.fasta import read_sequences
from funnelfold.formats.hhr import read_hhr
from funnelfold.formats.msa import read_msa
from funnelfold.formats.noe_files import read_noes
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.psipred import read_psipred
from funnelfold.formats.reflections import read_reflections
from funnelfold.formats.restraints import read_restraints
from funnelfold.formats.round_sheet import RoundSheet
from funnelfold.formats.score_sheet import read_scores
from funnelfold.formats.structures import read_models
from funnelfold.library.library import Library
from funnelfold.progress import SILENT
from funnelfold.protein.geometry import build_backbone

SEQUENCE = "MKCLAEGIDC"
ODD = [
    *(b"", b"\n", b" ", b"\t", b"\0", b"\xff", b"\xef\xbb\xbf", b"9" * 20),
    *"\" ' , ; - . ? # > ( ) * // 0 -1 nan inf 1e99 1e-99 A x ² é ß".encode().split(),
    *b"END TER OR loop_ data_ save_ stop_".split(),
]
NEF = """data_x
save_nef_distance_restraint_list_a
_nef_distance_restraint_list.sf_category nef_distance_restraint_list
_nef_distance_restraint_list.sf_framecode nef_distance_restraint_list_a
loop_
{}
_nef_distance_restraint.restraint_id
_nef_distance_restraint.upper_limit
A 2 LYS HA A 8 ILE HD1% 1 4.5
A 4 LEU HBx A 9 ASP H 2 3.5
stop_
save_
""".format(
    "\n".join(
        f"_nef_distance_restraint.{tag}_{end}"
        for end in "12"
        for tag in ("chain_code", "sequence_code", "residue_name", "atom_name")
    )
)


def structures(path):
    models = list(read_models(path))
    return models, Entry.read(path, models[0].chains[0]).full_sequence


def scores(path):
    return (sheet := RoundSheet.find(path)) and read_scores(sheet, SILENT)


READERS = {
    "sequences": read_sequences,
    "alignment": read_msa,
    "database": lambda path: list(read_database(path)),
    "structures": structures,
    "restraints": lambda path: read_restraints(path, SEQUENCE),
    "noes": read_noes,
    "psipred": lambda path: read_psipred(path, SEQUENCE),
    "hhr": lambda path: read_hhr(path, SEQUENCE),
    "reflections": read_reflections,
    "scores": scores,
    "library": Library.load,
}


def samples():
    """Each format's reader, and a small good file."""
    pdb = pdb_text(build_backbone("MKC", np.tile(np.float32([-1, -0.8, 3.14]), (3, 1))))
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = gemmi.SpaceGroup("P 1")
    mtz.add_dataset("native")
    mtz.set_cell_for_all(gemmi.UnitCell(20, 30, 40, 90, 90, 90))
    mtz.add_column("F", "F"), mtz.add_column("SIGF", "Q")
    mtz.set_data(np.float32([(*hkl, 10 + sum(hkl), 1) for hkl in np.ndindex(6, 6, 6)]))
    rows = f"Q q 1 {SEQUENCE} 10 (10)\nT 1abc 3 MRCL-EGIDC 11 (20)\n"
    texts = {
        "fasta": ("sequences", f">a b\n{SEQUENCE}\n1 mkv la*\n>P1;c\ntitle\nGSHMU\n"),
        "a3m": ("alignment", f">ss_pred\nCCHHHHHHCC\n>q\n{SEQUENCE}\n>h\nMRCaaL-EGIDC\n"),
        "stockholm": ("alignment", "# STOCKHOLM 1.0\nq MK.CL\nh MRa-L\n#=GC RF xx.xx\n\nq AEG\nh A-G\n//\n"),
        "rows": ("alignment", f"{SEQUENCE}\nMRCL-EGIDC\n"),
        "database": ("database", f"# mine\n>a\n{SEQUENCE}\n>b c\nMKV-LA*\n"),
        "pdb": ("structures", pdb),
        "mmcif": ("structures", gemmi.read_pdb_string(pdb).make_mmcif_document().as_string()),
        "table": (
            "restraints",
            "residue1,residue2,atom1,upper,confidence,kind\nK2,9,NZ,8,90%,\n3,10,,,,ss\n",
        ),
        "rr": ("restraints", f"PFRMAT RR\nTARGET t\nMODEL 1\n{SEQUENCE}\n1 9 0 8 0.9\n2 10 0 8 0.5\nEND\n"),
        "xplor": ("restraints", "assign (resid 2 and name HA) (resid 8 and (name HB or name HN)) 3 1 1.5\n"),
        "cyana": ("restraints", "2 LYS HA 8 ILE QD1 4.5\n2 LYS HA 9 ASP H 0\n4 LEU QB 9 ASP H 3.5\n"),
        "nef": ("restraints", NEF),
        "noes": ("noes", NEF),
        "ss2": ("psipred", "".join(f"{k} {x} H 0.1 0.8 0.1\n" for k, x in enumerate(SEQUENCE, 1))),
        "horiz": ("psipred", f"Conf: 9876543210\nPred: CCHHHHEECC\n  AA: {SEQUENCE}\n"),
        "hhr": ("hhr", f"Query q\nMatch_columns 10\n\nNo 1\n>1abc\nProbab=99.1\n\n{rows}"),
        "sf-mmcif": ("reflections", gemmi.MtzToCif().write_cif_to_string(mtz)),
        "scores": ("scores", "target,group,model,gdt_ha\nT1,a,1,55.5\nT1,b,start,50\n"),
    }
    library = Library.packaged().subset(np.arange(len(Library.packaged())) < 2)
    binary = {"mtz": ("reflections", mtz.write_to_bytes()), "library": ("library", library.to_bytes())}
    return {name: (reader, text.encode()) for name, (reader, text) in texts.items()} | binary


SAMPLES = samples()


def damaged(content, edits):
    """Each edit is a place from 0 to 999, a kind, and some bytes."""
    for place, kind, odd in edits:
        pattern = (rb"(?s).", rb"[\w.]+", rb".+\n?")[kind % 3]
        if parts := list(re.finditer(pattern, content)):
            start, end = parts[place * 7919 % len(parts)].span()
            before, part, after = content[:start], content[start:end], content[end:]
            changes = (
                odd + after,
                odd + part + after,
                part + part + after,
                odd[: len(part)].rjust(len(part)) + after,
            )
            content = before + (*changes, after, b"")[kind // 3]
    return content


@pytest.mark.parametrize("name", SAMPLES)
def test_the_samples_are_read_alike_however_they_were_saved_or_copied(name, tmp_path):
    reader, content = SAMPLES[name]
    forms = [content] if name == "library" else [content, gzip.compress(content)]
    if name not in ("mtz", "library"):
        forms += [b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n"), content.replace(b"\n", b"\r")]
        forms += [content.replace(b"\n", b"  \n") + b"\n\n", content.replace(b" ", "\xa0".encode())]
        forms += [b"```text\n" + content + b"```\n\x1a", content.replace(b"\n", "\u200b\n".encode())]
    found = set()
    for form in forms:
        (tmp_path / "file").write_bytes(form)
        found.add(
            re.sub(r"0x\w+|lines=array\(.*?\)|, line \d+", "", repr(READERS[reader](tmp_path / "file")))
        )
    assert len(found) == 1 and found != {"None"}


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(0, 999), st.integers(0, 17), st.sampled_from(ODD)), min_size=1, max_size=3)
)
def test_a_damaged_file_gives_a_result_or_our_own_error(name, tmp_path, edits):
    reader, content = SAMPLES[name]
    (path := tmp_path / "file").write_bytes(damaged(content, edits))
    try:
        READERS[reader](path)
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.parametrize("reader", READERS)
def test_deeply_compressed_and_oversized_files_are_refused_in_little_time_and_memory(reader, tmp_path):
    bomb, huge = tmp_path / "bomb", tmp_path / "huge"
    bomb.write_bytes(gzip.compress(b">a\n" + b"A\n" * 2**19) * 4096)
    with huge.open("wb") as file:
        file.truncate(2**32)
    for path in (bomb, huge):
        began = time.process_time()
        tracemalloc.start()
        try:
            with pytest.raises(InputError):
                READERS[reader](path)
            assert tracemalloc.get_traced_memory()[1] < 100e6 and time.process_time() - began < 5
        finally:
            tracemalloc.stop()


ALTERNATIVE = "or (resid 1:200 and name H) (resid 1:200 and name H)\n"
LONE_RESIDUE = "ATOM      1  CA  ALA A{0:4d}    {0:8.3f}   0.000   0.000\nTER\n"
STRAINS = {
    "alternatives": ("noes", SAMPLES["xplor"][1].decode() + ALTERNATIVE * 200),
    "remarks": ("restraints", f"REMARK {'word ' * 40}\n" * 30_000 + "1 9 0.5\n"),
    "chain ends": ("structures", "".join(map(LONE_RESIDUE.format, range(4000)))),
}


@pytest.mark.parametrize("name", STRAINS)
def test_a_repeated_line_costs_little(name, tmp_path):
    reader, text = STRAINS[name]
    (path := tmp_path / "file").write_text(text)
    began = time.process_time()
    found = READERS[reader](path)
    assert time.process_time() - began < 2 and len(repr(found)) < 10**6


def test_a_file_that_claims_more_than_it_holds_is_refused(tmp_path):
    for reader, content, cause in (
        ("library", zipped(bytes(2**25)), "250 times its size"),
        ("structures", b"END\n" * 20_000, "models with no atom"),
        ("reflections", re.sub(rb"(NCOL +5 +216 +) {6}0", rb"\g<1>9000000", SAMPLES["mtz"][1]), "unmerged"),
        ("restraints", b"residue1,residue2,upper\n1,9,1e99\n", "over the limit"),
    ):
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            READERS[reader](tmp_path / "file")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("noes", b"data_x", b"My restraints\ndata_x"),
        ("noes", b"4.5", b"4,5"),
        ("ss2", b".", b","),
        ("hhr", b" ", b"\t"),
        ("pdb", b"CRYST1", b"end\nCRYST1"),
    ],
)
def test_an_edit_that_changes_no_meaning_changes_no_result(name, old, new, tmp_path):
    (reader, content), found = SAMPLES[name], []
    for form in (content, content.replace(old, new)):
        (tmp_path / "file").write_bytes(form)
        found.append(repr(READERS[reader](tmp_path / "file")))
    assert old in content and found[0] == found[1]


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", content)
    return buffer.getvalue()


@pytest.mark.parametrize("reader", [name for name in READERS if name != "library"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("MKV".encode("utf-16"), "UTF-16"),
        ("MKV".encode("utf-16-le"), "UTF-16"),
        (bz2.compress(b"MKV"), "bzip2"),
        (zipped(b"MKV"), "Excel"),
    ],
    ids=["utf-16", "unmarked", "bzip2", "zip"],
)
def test_another_kind_of_file_is_named(reader, content, cause, tmp_path):
    Path(tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        READERS[reader](tmp_path / "file")
