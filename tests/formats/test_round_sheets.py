import gzip

import pytest

from funnelfold.errors import InputError
from funnelfold.formats.round_files import list_folder, read_manifest
from funnelfold.formats.round_sheet import RoundSheet
from funnelfold.formats.score_sheet import read_scores
from funnelfold.formats.submissions import casp_identity
from funnelfold.progress import SILENT

CLEAN = "target,group,model,gdt_ha,rmsd\nT1,,start,50,4\nT1,007,1,54.5,3.25\nT1,None,2,48,\n"
PUBLISHED = """\
#    Model               GR#     GDT_HA   NP   Z-M1s-GDT-HA  GDC_SC  RMS_CA  RMSD[L]  MolPrb_Score

-    starting_model      -       62.62    -    -             36.98   3.65    -        0.88

1    R0001TS356_4-D2     356     68.94    90   N/A           50.31   3.39    1.29     Inf
2    R0001TS004_1-D2     004s    60.00    90   0.50          0.00    3.5     1.4      6.00
3    R0001TS004_2-D2     004s    59.00    87   N/A           30.00   3.6     1.5      1.00
"""


@pytest.fixture
def sheet(tmp_path):
    def sheet(content):
        (tmp_path / "table").write_bytes(content if isinstance(content, bytes) else content.encode())
        return RoundSheet.find(tmp_path / "table")

    return sheet


def values(sheet, *names):
    return [[row.get(name) for name in names] for row in read_scores(sheet, SILENT)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(("\ufeff" + CLEAN.replace("\n", "\r\n")).encode()),
        "Scores by target and group\n\n" + CLEAN.replace(",", ";").replace(".", ",") + ";;;;\n",
        "Note\tTarget\tTeam\tModel\tGDT-HA (%)\tRMSD (Å)\nx\tT1\tNull\t1\t50%\t4\n"
        "\t T1 \t007\t1.0\t54.5\t3.25\n\tT1\tNone\tmodel 2\t48\t#N/A\n",
        CLEAN.replace("50", "0.5").replace("54.5", "0.545").replace("48", "0.48"),
    ],
)
def test_a_table_as_a_spreadsheet_saves_it_reads_like_a_clean_one(sheet, content):
    assert values(sheet(content), "target", "role", "group", "gdt_ha", "rmsd") == [
        ["T1", "start", "Null", 50, 4],
        ["T1", "submission", "007", 54.5, 3.25],
        ["T1", "submission", "None", 48, None],
    ]


def test_a_row_of_contacts_alone_is_no_model_without_a_score(sheet):
    table = sheet("target,group,gdt_ts,acc,range\nT1,007,40,30,long\nT1,007,,35,both\n")
    assert values(table, "role", "gdt_ts", "acc") == [
        ["contacts", None, 30],
        ["submission", 40, None],
        ["contacts", None, 35],
    ]


def test_the_prediction_centers_table(sheet):
    names = "target", "group", "model", "server", "rmsd", "molprobity", "missing_residues", "missing_atoms"
    assert values(sheet(PUBLISHED), *names) == [
        ["R0001-D2", "Null", None, False, 3.65, 0.88, None, None],
        ["R0001-D2", "356", 4, False, 3.39, None, 0, None],
        ["R0001-D2", "004", 1, True, 3.5, 6, 0, float("inf")],
        ["R0001-D2", "004", 2, True, 3.6, 1, 3, None],
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "T1,a,1,#DIV/0!,1", "line 5: gdt_ha is '#DIV/0!'"),
        (CLEAN + "T1,a,1,-999,1", "line 5: gdt_ha cannot be -999"),
        (CLEAN + "T1,a,0,50,1", "line 5: model is '0'"),
        (CLEAN + "Mean,,,51,3", "line 5: it names no group"),
        (CLEAN + "T1,a,1,50,5,3,2", "line 5: 7 cells under 5 titles"),
        ((CLEAN + "T1,Müller,1,50,1").encode("cp1252"), "line 5: .* not in UTF-8"),
        ("T1,a,1,50,3\n" + CLEAN, "line 1: this row stands above the header"),
        ("target,group,gdt_ts\nT1,a,50\nT1,a,60", "line 3: .* several models"),
        ("target,group,GDT_TS,gdt-ts\n", "two columns give gdt_ts"),
        ("target,group,gdt\nT1,a,50", "names no score"),
    ],
)
def test_a_doubtful_row_is_refused_with_its_line(sheet, content, message):
    with pytest.raises(InputError, match=message):
        read_scores(sheet(content), SILENT)


@pytest.mark.parametrize(
    ("name", "identity"),
    [
        ("models/T0980s1TS004_2-D1.pdb.gz", ("T0980s1-D1", "submission", "004", 2)),
        ("R0976-D1TS086_3", ("R0976-D1", "submission", "086", 3)),
        ("T0863TS126_1_2-D1", ("T0863-D1", "submission", "126", 1)),
        ("T0763RR021", ("T0763", "contacts", "021", None)),
        ("RESULTS.pdb", None),
    ],
)
def test_casp_names(name, identity):
    assert casp_identity(name) == identity


def test_files_in_a_folder_get_their_roles_from_their_names(tmp_path):
    names = "native.pdb.gz start_a.pdb start_b.cif x-sf.cif x.nef m/T1TS007_1 mine.pdb notes.txt .T1TS008_1"
    (tmp_path / "T1" / "m").mkdir(parents=True)
    for name in names.split():
        (tmp_path / "T1" / name).touch()
    listed, unnamed = list_folder(tmp_path)
    roles = ["submission", "reference", "start", "start", "diffraction", "noe"]
    assert [(each.identity.target, each.identity.role) for each in listed] == [("T1", x) for x in roles]
    assert [path.name for path in unnamed] == ["mine.pdb"]
    assert list_folder(tmp_path / "T1") == (listed, unnamed)


def test_a_manifest_takes_an_output_folder_and_refuses_two_files_for_one_model(sheet, tmp_path):
    (tmp_path / "out" / "start").mkdir(parents=True)
    for ending in ("_rank1.cif", "_rank1.pdb", "_rank2.cif", ".ts", "_decoys.pdb"):
        (tmp_path / "out" / "start" / f"start{ending}").touch()
    text = "target,group,path\nT1,ours,out\n"
    assert [(x.identity.role, x.identity.model, x.path.name) for x in read_manifest(sheet(text))] == [
        ("submission", 1, "start_rank1.pdb"),
        ("submission", 2, "start_rank2.cif"),
        ("ensemble", None, "start_decoys.pdb"),
    ]
    for row, message in (
        ("T1,ours,out/start/start.ts", "line 3: model 1 .* already"),
        ("T1,a,no", "there is no"),
    ):
        with pytest.raises(InputError, match=message):
            read_manifest(sheet(text + row))


def test_a_name_is_one_group_however_its_accent_is_stored(sheet):
    rows = values(sheet("target,group,gdt_ha\nT1,M\xfcller,50\nT2,Mu\u0308ller,60\n"), "group")
    assert rows == [["M\xfcller"]] * 2


def test_a_published_table_may_be_indented(sheet):
    indented = "".join(f"    {line}\n" for line in PUBLISHED.splitlines())
    assert values(sheet(indented), "server", "missing_atoms") == values(
        sheet(PUBLISHED), "server", "missing_atoms"
    )
