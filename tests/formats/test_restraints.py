import gzip

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from funnelfold import InputError, Progress
from funnelfold.formats import restraint_table, restraints
from funnelfold.formats.casp import casp_rr_text
from funnelfold.formats.restraints import read_restraints, satisfaction_text
from funnelfold.formats.rr import is_rr
from funnelfold.protein.bounds import Kind
from funnelfold.protein.residues import ALPHABET, ATOM_NAMES
from funnelfold.protein.structure import ResidueLabels
from tests.scores.samples import bent, build, relabelled

#           1        10        20        30
SEQUENCE = "MSEKLRAYIDQWGPTVHFCNLEAKRMLDQIYESACX"
HEADER = "residue1,residue2,atom1,atom2,lower,upper,confidence,kind\n"


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Restraints as tuples: indices, atom names, lower, upper, confidence, kind."""
    path = tmp_path_factory.mktemp("restraints") / "any name"

    def reader(text, first=1, notes=None, sequence=SEQUENCE):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        bounds = read_restraints(path, sequence, first, notes or Notes())
        return [
            (
                *pair,
                *(ATOM_NAMES[ALPHABET.index(sequence[i])][slot] for i, slot in zip(pair, slots, strict=True)),
                *(round(float(values[k]), 4) for values in (bounds.lower, bounds.upper, bounds.confidence)),
                Kind(bounds.kinds[k]).name.lower(),
            )
            for k, (pair, slots) in enumerate(zip(bounds.residues.tolist(), bounds.atoms, strict=True))
        ]

    return reader


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("4,13", (3, 12, "CB", "CA", 0, 8, 1, "contact")),
        ("Lys-4,A36,,,,,0.5", (3, 35, "CB", "CA", 0, 8, 0.5, "contact")),
        ("K24,asp 10,nz,OD1,2.5,4", (9, 23, "OD1", "NZ", 2.5, 4, 1, "distance")),
        ("4,9,Cα,CD,20,,80%", (3, 8, "CA", "CD1", 20, np.inf, 0.8, "distance")),
        ("4,24,,,,,,Cross-link", (3, 23, "CA", "CA", 0, 30, 1, "crosslink")),
        ("4,24,NZ,NZ,,11.4 Å,,XL", (3, 23, "NZ", "NZ", 0, 11.4, 1, "crosslink")),
        ("4,24,NZ,NZ", (3, 23, "NZ", "NZ", 0, 30, 1, "crosslink")),
        ("C35,C19,,,,,,disulphide", (18, 34, "SG", "SG", 1.95, 2.15, 1, "disulfide")),
        ("19,35,SG,SG", (18, 34, "SG", "SG", 1.95, 2.15, 1, "disulfide")),
        ("19,35,SG,SG,,1.2 nm", (18, 34, "SG", "SG", 0, 12, 1, "distance")),
    ],
)
def test_defaults_and_inferred_kinds(read, row, expected):
    assert read(HEADER + row) == [expected]


@pytest.mark.parametrize(
    "text",
    [
        "residue1,residue2,upper,confidence\n104,124,7.5,0.9\n110,130,,\n",
        "\ufeffsep=;\r\nResidue 1;Residue 2;Upper (Å);Confidence;\r\n"
        "104;124;7,5;0,9;\r\n;;;;\r\n110;130;;;\r\n",
        'My links,,\n\n"residue_1", "residue_2", "max distance", "confidence"\n'
        'K104, K124, "7,5", .9\n110,130',
        "id\tres2\tres1\tupper [nm]\tconfidence (%)\tnotes\n"
        '1\t124.0\t104.0\t0.75\t90\t"a\nb"\n2\t130\t110\tNA\n',
        "# residue1 residue2  upper confidence\n104  124  7.5  0.9\n# 1 2 3 4\n110\t130 - -\n",
        "# residue1 and residue2 are ours\nresidue1,residue2,upper,confidence\n104,124,7.5,0.9\n"
        "residue1,residue2,upper,confidence\n110,130\n",
        "residue1,residue2,upper (Å),confidence\n104,124,7.5,0.9\n110,130\n".encode("cp1252"),
        gzip.compress(b"residue1,residue2,upper,confidence\r104,124,7.5,0.9\r110,130\r"),
        "104 124 0 7.5 0.9\n130 110 0 8 1\n",
    ],
)
def test_files_as_they_are_saved(read, text):
    assert read(text, 101) == [
        (3, 23, "CB", "CB", 0, 7.5, 0.9, "distance"),
        (9, 29, "CB", "CB", 0, 8, 1, "contact"),
    ]


def test_negative_numbers(read):
    assert read("residue1,residue2\nK-2,Lys18", -5)[0][:2] == (3, 23)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("4,37", "37 is outside the sequence, 1 to 36"),
        ("0,12", "0 is outside"),
        ("R4,12", "R4 is not in the sequence, which has Lys4"),
        ("Arg4,12", "which has Lys4"),
        ("4A,12", "write a residue as"),
        ("4.5,12", "write a residue as"),
        ("4,", "residue2 is ''"),
        ("4,K4", "with itself"),
        ("4,13,CB,CB", "Gly13 has no heavy atom 'CB'"),
        ("4,12,HA", "no heavy atom 'HA'"),
        ("4,19,,,,,,disulfide", "two cysteines, not Lys4"),
        ("19,35,CB,CB,,,,disulfide", "its own bounds"),
        ("4,12,,,9,8", "9 Å, is over the upper"),
        ("4,12,,,-1,8", "negative"),
        ("4,12,,,,0.8", "within 0.8 Å"),
        ("4,12,,,,<8", "not a number"),
        ("4,12,,,,8%", "not a number"),
        ("4,12,,,,,,distance", "needs an upper bound"),
        ("4,12,,,,,80", "confidence is 80"),
        ("4,12,,,,,-0.1", "confidence is -0.1"),
        ("4,12,,,,,,hbond", "kind is 'hbond'"),
        ("4,12,,,2,5,7,5,distance", "9 cells under 8 titles"),
        ('4,12,"CA\n5,20', "quotation marks"),
    ],
)
def test_a_bad_row_is_refused_with_its_line(read, row, cause):
    with pytest.raises(InputError, match=f"line 4: .*{cause}"):
        read(f"{HEADER}1,20\n\n{row}\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("residue1,residue2,uper\n4,12,9", "'uper'; if it is 'upper'"),
        ("residue1,residue2,Distance\n4,12,9", "'Distance'; if it is 'upper'"),
        ("residue1,resdue2\n4,12", "if it is 'residue2'"),
        ("residue1,partner\n4,12", "lacks the column 'residue2'"),
        ("residue1,residue2,upper,max\n4,12,9,9", "two columns give upper"),
        ("4,12\nresidue1,residue2\n5,20", "line 1: .* above the header"),
        ("residue1 residue2 lower upper\n4 12     9", "line 2: .* put - for"),
        ("chain1,residue1,chain2,residue2\nA,4,B,12", "two chains"),
        (HEADER, "holds no restraint"),
        ("", "holds no pair"),
        ("4,12\n5,20", "needs a header"),
        (HEADER.encode("utf-16"), "UTF-8"),
        ("PFRMAT TS\n", "format RR"),
        ("PFRMAT RR\n4 12 0 8 0.9\n4 40 0 8 0.9", "line 3: pair 4 40 is outside"),
        ("PFRMAT RR\n4 12 0 8 90", "line 2: 90 is not a probability"),
        ("PFRMAT RR\n4 12 -0.2", "line 2: -0.2 is not a probability"),
        ("PFRMAT RR\n4 12 nan", "line 2: .* finite"),
        ("PFRMAT RR\n4 4 0.5", "line 2: .* itself"),
        ("PFRMAT RR\n4 12 8 0 0.5", "line 2: 8 to 0"),
        ("PFRMAT RR\n4 12 0 8 0.9\n4 20 0", "line 3: .* not like the rows before"),
        ("PFRMAT RR\nA4 B12 0.9", "line 2: .* names chains"),
        (f"{SEQUENCE.replace('W', 'F')}\n4 12 0.9", "residue 12 is F in it and W in the target"),
        (f"{SEQUENCE[:30]}\n4 12 0.9", "it has 30 residues and the target has 36"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("middle", ["0 8 {}", "{}", "{} 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1 0.1"])
def test_the_layouts_of_rr(read, middle):
    notes = Notes()
    text = (
        f"PFRMAT RR\nTARGET T1\nAUTHOR 1-2\nMETHOD residue1 residue2\nMODEL 1\n"
        f"{SEQUENCE[:20]}\n{SEQUENCE[20:]} \n"
        f"13 4 {middle.format(0.75)}\n1 30 {middle.format('2e-1')}\nEND\n"
        f"MODEL 2\n2 30 {middle.format(1)}\nEND\n"
    )
    assert read(text, notes=notes) == [
        (3, 12, "CB", "CA", 0, 8, 0.75, "contact"),
        (0, 29, "CB", "CB", 0, 8, 0.2, "contact"),
    ]
    assert "first model" in notes.text


def test_an_rr_file_that_fits_two_numberings_must_say_which(read):
    text = f"{SEQUENCE}\n10 30 0.9\n"
    with pytest.raises(InputError, match="may count from 1"):
        read(text, 5)
    assert read("REMARK The sequence starts at residue 1.\n" + text, 5)[0][:2] == (9, 29)
    assert read(text + "10 40 0.9\n", 5)[0][:2] == (5, 25)


@settings(max_examples=15)
@given(
    written=st.sampled_from([1, 0, -20, 3, 500]),
    given_now=st.sampled_from([None, 1, 7]),
    seed=st.integers(0, 99),
)
def test_our_own_rr_files_read_back(read, written, given_now, seed):
    sequence = (SEQUENCE * 2)[:50] + "END"
    probabilities = np.random.default_rng(seed).integers(1, 1000, (53, 53)) / 1000
    text = casp_rr_text("t", sequence, probabilities, ResidueLabels.consecutive(53, written))
    found = read(text, written if given_now is None else given_now, sequence=sequence)
    assert {row[:2]: row[6] for row in found} == {
        (i, j): probabilities[i, j] for i in range(53) for j in range(i + 6, 53)
    }


def test_repeats_count_once_and_unused_columns_are_noted(read):
    notes = Notes()
    found = read("residue1,residue2,upper,confidence,source\n4,24,9,.2\n24,4,9,.7\n4,24,12,.1\n", notes=notes)
    assert [row[5:7] for row in found] == [(9, 0.7), (12, 0.1)]
    assert "1 of its rows repeat" in notes.text and "'source'" in notes.text


def test_limits(read, monkeypatch):
    for module in (restraints, restraint_table):
        monkeypatch.setattr(module, "MOST_CONTACTS", 2)
    assert [row[1] for row in read("1 11 0.5\n1 12 0.1\n1 13 0.9")] == [10, 12]
    with pytest.raises(InputError, match="limit of 2 restraints"):
        read(HEADER + "1,11\n1,12\n1,13")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("PFRMAT RR\n", True),
        ("MKV\n1 9 0 8 1\n", True),
        ("1 9 -2.5\n", True),
        ("1 9\n2 12\n", True),
        (">a 1 9 0.5\n   10   20   30\nMKV\n", False),
        ("1 MKVLA 5\n", False),
    ],
)
def test_rr_is_told_from_sequences(tmp_path, text, expected):
    (tmp_path / "file").write_text(text)
    assert is_rr(tmp_path / "file") == expected


def test_the_result_lists_each_restraint_and_reads_back(read, tmp_path):
    models = [relabelled(model, range(-5, 29)) for model in (build(), bent(1, 60))]
    text = HEADER + "K-2,Y2,,,,,0.25\n-5,28,CA,CA,3\n-5,-4,N,O,,2\n"
    (tmp_path / "table").write_text(text)
    result = satisfaction_text(read_restraints(tmp_path / "table", models[0].sequence, -5), models)
    header, *rows = (line.split("\t") for line in result.splitlines())
    assert header[8:] == ["line", "distance_rank1", "satisfied_rank1", "distance_rank2", "satisfied_rank2"]
    assert rows[0][:9] == ["K-2", "Y2", "CB", "CB", "0.0", "8.0", "0.25", "contact", "2"]
    assert [row[10] for row in rows] == ["yes", "yes", "no"]
    assert float(rows[1][11]) == pytest.approx(np.linalg.norm(models[1].ca[0] - models[1].ca[-1]), abs=0.01)
    assert read(result, -5) == read(text, -5)
