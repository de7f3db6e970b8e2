import gzip

import numpy as np
import pytest

from funnelfold.errors import InputError
from funnelfold.formats import structures
from funnelfold.formats.casp import casp_ts_text
from funnelfold.formats.files import write_atomic
from funnelfold.formats.pdb import atom_records, pdb_text
from funnelfold.protein.residues import CB
from tests.scores.samples import SEQUENCE, bent, build, moved, relabelled

SAMPLE = build()
ATOMS = atom_records(SAMPLE)[:-1]


@pytest.fixture
def read(tmp_path):
    def read(content):
        write_atomic(tmp_path / "a model", "\n".join(content) if isinstance(content, list) else content)
        return list(structures.read_models(tmp_path / "a model"))

    return read


def put(line, column, text):
    """At a column counted from 1, as the format does."""
    return line[: column - 1] + text + line[column - 1 + len(text) :]


def hetero(name, atom, number, x):
    return f"HETATM 9000 {atom:<4} {name:>3} A{number:4d}    {x:8.3f}  80.000  80.000  1.00 20.00"


def assert_same(chain, expected=SAMPLE):
    assert chain.sequence == expected.sequence
    np.testing.assert_allclose(chain.coordinates, expected.coordinates, atol=1e-3)


def force_field_names(line):
    for old, new in (
        ("HIS", "HIE"),
        ("CYS", "CYX"),
        ("CD1 ILE", "CD  ILE"),
        ("OXT", "OT2"),
        ("LYS A", "LYSHA"),
    ):
        line = line.replace(old, new)
    return line.replace("O   ALA A  34", "OT1 ALA A  34")


def bare_cif(models):
    tags = "label_atom_id label_comp_id auth_asym_id auth_seq_id Cartn_x Cartn_y Cartn_z pdbx_PDB_model_num"
    rows = [
        f"{line[12:20]} Heavy {line[22:26]} {line[30:38]} {line[38:46]} {line[46:54]} {number}"
        for number, model in enumerate(models, 1)
        for line in atom_records(model)[:-1]
    ]
    return ["# a comment", "data_x", "loop_", *(f"_atom_site.{tag}" for tag in tags.split()), *rows]


QUIRKS = {
    "whole file": pdb_text(SAMPLE),
    "gzip": gzip.compress("\n".join(ATOMS).encode()),
    "byte-order mark and CRLF": "\ufeff" + "\r\n".join(ATOMS),
    "blank chain": [put(line, 22, " ") for line in ATOMS],
    "no element or occupancy": [line[:54] for line in ATOMS],
    "left-justified names": [put(line, 13, f"{line[13:16]} ")[:66] for line in ATOMS],
    "identifiers in 73-80": [put(line, 73, f"1ABC{k:4d}") for k, line in enumerate(ATOMS)],
    "force-field names": list(map(force_field_names, ATOMS)),
    "hydrogens": [each for line in ATOMS for each in (line, put(line, 13, f"1H{line[14:16]}")[:66])],
    "TER inside the chain": [*ATOMS[:14], "TER", *ATOMS[14:]],
    "repeated record": [ATOMS[0], *ATOMS],
    "other decimals": [put(line, 31, f"{float(line[30:38]):<8}") for line in ATOMS],
    "all HETATM": [put(line, 1, "HETATM") for line in ATOMS],
    "mmCIF with coordinates only": bare_cif([SAMPLE]),
}


@pytest.mark.parametrize("quirk", QUIRKS)
def test_quirks_read_as_clean(read, quirk):
    (model,) = read(QUIRKS[quirk])
    (chain,) = model.chains
    assert_same(chain)
    assert model.notes == ()


def test_absent_b_factors_are_not_invented(read):
    assert read(ATOMS)[0].chains[0].b_factors[0, 0] == 55
    assert read(QUIRKS["no element or occupancy"])[0].chains[0].b_factors is None
    chain = read(bare_cif([SAMPLE]))[0].chains[0]
    assert (chain.b_factors, chain.labels.chain) == (None, "Heavy")


@pytest.mark.parametrize(
    ("numbers", "codes"),
    [
        ([*range(-5, 20), 19, 19, *range(100, 107)], " " * 25 + "AB" + " " * 7),
        (range(34, 0, -1), None),
        ([*range(1, 26), *range(4, 13)], None),  # residues 5 and 27 are both Leu 5
        ([*range(1, 10), *range(9, 34)], None),
    ],
)
def test_numbers_are_labels_only(read, numbers, codes):
    written = relabelled(SAMPLE, numbers, codes=codes)
    (chain,) = read(pdb_text(written))[0].chains
    assert_same(chain)
    assert [chain.labels[i] for i in range(34)] == [written.labels[i] for i in range(34)]
    assert chain.bonded_to_next[:-1].all()


@pytest.mark.parametrize(
    ("locations", "occupancies", "second_wins"),
    [("AB", (0.4, 0.6), True), ("12", (0.7, 0.3), False), ("BA", (0.5, 0.5), False)],
)
def test_alternative_locations(read, locations, occupancies, second_wins):
    other = build(chi={1: (60,)})
    at = next(k for k, line in enumerate(ATOMS) if "OG  SER" in line)
    lines = (ATOMS[at], atom_records(other)[at])
    both = [
        put(put(a, 17, b), 55, f"{c:6.2f}") for a, b, c in zip(lines, locations, occupancies, strict=True)
    ]
    (model,) = read([*ATOMS[:at], *both, *ATOMS[at + 1 :]])
    assert_same(model.chains[0], other if second_wins else SAMPLE)
    assert "highest occupancy" in model.notes[0]


def test_two_residue_types_at_one_position(read):
    mutant = build("MT" + SEQUENCE[2:])
    serine = [put(put(line, 17, "A"), 55, "  0.30") for line in ATOMS[8:14]]
    threonine = [put(put(line, 17, "B"), 55, "  0.70") for line in atom_records(mutant)[8:15]]
    assert_same(read([*ATOMS[:8], *serine, *threonine, *ATOMS[14:]])[0].chains[0], mutant)


def test_modified_residues_stay_and_ligands_go(read):
    def modified(line):
        if "MET" in line:
            return put(line.replace("MET", "MSE").replace(" SD ", "SE  "), 1, "HETATM")
        return put(line.replace("TYR", "ZZZ"), 1, "HETATM") if "TYR" in line else line

    free_glycine = [hetero("GLY", atom, 203, x) for atom, x in ((" N", 0), (" CA", 1.4), (" C", 2.8))]
    others = [hetero("HOH", " O", 201, 9), hetero("CA", "CA", 202, 20), *free_glycine]
    (model,) = read(["MODRES 1ABC ZZZ A    8  TYR  SOMETHING", "MODEL 1", *map(modified, ATOMS), *others])
    assert_same(model.chains[0])
    assert model.notes == ("MSE is read as MET.", "ZZZ is read as TYR.", "Left out: 1 HOH, 1 CA, 1 GLY.")
    (chain,) = read(list(map(modified, ATOMS)))[0].chains
    assert chain.sequence == SEQUENCE.replace("Y", "X")
    assert np.isnan(chain.coordinates[7, CB:]).all()


def test_chains_are_told_apart_by_id_or_by_ter(read):
    copy = moved(SAMPLE, 0)
    for name in "BA":
        (model,) = read([*ATOMS, "TER", *atom_records(relabelled(copy, range(1, 35), name))])
        assert [chain.labels.chain for chain in model.chains] == ["A", name]
        assert_same(model.chains[1], copy)
    with pytest.raises(InputError, match="no protein chain 'Z', only 'A', 'A'"):
        model.named("Z")


@pytest.mark.parametrize("style", ["casp", "ensemble", "concatenated", "mmcif"])
@pytest.mark.parametrize("block", [999, 10**6])
def test_every_model_is_read(read, monkeypatch, style, block):
    monkeypatch.setattr(structures, "BLOCK", block)
    written = [bent(seed) for seed in range(3)]
    content = {
        "casp": casp_ts_text("T1", written),
        "ensemble": [line for each in written for line in ("MODEL        1", *atom_records(each), "ENDMDL")],
        "concatenated": "".join(map(pdb_text, written)),
        "mmcif": bare_cif(written),
    }[style]
    models = read(content)
    assert [model.number for model in models] == [1, 2, 3]
    for model, expected in zip(models, written, strict=True):
        assert_same(model.chains[0], expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (">p\nMKTAY\n", "holds no atoms"),
        ("<html>Not found</html>", "holds no atoms"),
        ("data_x\n_entry.id x\n", "holds no atoms"),
        ("data_x\nloop_\n_atom_site.id\n'open", "not a readable mmCIF"),
        (["REMARK", "MODEL 1", ATOMS[0], put(ATOMS[1], 39, "********")], "line 4: .* not three coordinates"),
        ([ATOMS[0], ATOMS[1][:50]], "line 2: .* not three coordinates"),
        ([put(ATOMS[0], 31, "     nan")], "line 1: .* not three coordinates"),
        ([ATOMS[0], f" {ATOMS[1]}"], "line 2: .* column 1"),
        ([*(f"    {line}" for line in ATOMS), "END", *ATOMS], "line 1: .* column 1"),
        ([put(ATOMS[0], 23, "****")], "not a residue number"),
        ([*bare_cif([]), "N MET A 1 ? 0 0 1"], "not numbers"),
        ([hetero("HOH", " O", 1, 0)], "no protein chain"),
        ([*ATOMS[:8], *atom_records(moved(SAMPLE, 1))[:8]], "residue A:1 has one atom in two places"),
    ],
)
def test_what_is_no_structure_is_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"a model.*{message}"):
        read(content)


@pytest.mark.parametrize("start", ["data_x\n", ""])
def test_size_limit(read, monkeypatch, start):
    monkeypatch.setattr(structures, "LARGEST_TEXT", 1)
    with pytest.raises(InputError, match="limit of 1 MB"):
        read(gzip.compress((start + "#" * 2**21).encode()))


def test_folders_give_structures_by_name_or_content_in_natural_order(tmp_path):
    files = {
        "m10.pdb": "",
        "m2.cif.gz": "",
        "sub/T1TS001_1": ATOMS[0],
        "notes.txt": "ATOMS",
        ".git/x.pdb": "",
    }
    for name, content in {**files, "T1.rr": "PFRMAT RR\nREMARK x\n"}.items():
        write_atomic(tmp_path / name, content)
    assert structures.find_structure_files([tmp_path]) == [
        tmp_path / name for name in ("m2.cif.gz", "m10.pdb", "sub/T1TS001_1")
    ]
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no PDB"):
        structures.find_structure_files([tmp_path / "empty"])
