import gzip
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from benchmarks.experiment.made_noes import make_noes
from funnelfold import InputError, noe
from funnelfold.cli.main import app
from funnelfold.evidence.known import known_hints, known_restraints
from funnelfold.formats.noe_files import parse_noes
from funnelfold.formats.pdb import atom_records, pdb_text
from funnelfold.formats.restraints import read_restraints, satisfaction_text
from funnelfold.protein.atom_patterns import atoms_named
from funnelfold.protein.hydrogens import NUCLEAR, with_hydrogens
from funnelfold.protein.residues import ALPHABET, RESIDUE_NAMES
from funnelfold.protein.structure import ResidueLabels, Structure
from funnelfold.protein.topology import SLOT_NAMES
from funnelfold.search.packer import pack_side_chains


@pytest.fixture(scope="module")
def model(protein):
    packed = pack_side_chains(protein, np.random.default_rng(0))
    return Structure.numbered(packed.sequence, packed.coordinates.round(3))


@pytest.fixture(scope="module")
def noes(model):
    return make_noes(model, np.random.default_rng(0), 6)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text):
    Path(name).write_text(text)
    return name


def rows(noes):
    for each in noes:
        ((a, b),) = each.pairs
        yield each.line, a.residue.number, a.name, a.atom, b.residue.number, b.name, b.atom, each.upper


def xplor(noes):
    line = "assign (resid {1} and name {3}) {{a}}\n  (resi {4} and name {6}) 1.8 0 {8:.1f} ! assign (no)\n"
    return (
        "".join(line.format(*row, row[-1] - 1.8) for row in rows(noes))
        .replace("%", "#")
        .replace("name H)", "name HN)")
    )


def cyana(noes):
    def pseudo(atom):
        return f"Q{atom[1:-1]}" if atom.endswith("%") else atom

    return "".join(
        f"{i} {m} {pseudo(a)} {j} {n} {pseudo(b)} {upper} #peak {k}\n"
        for k, i, m, a, j, n, b, upper in rows(noes)
    )


def star_loop(category, tags, lines):
    head = "".join(f"_{category}.{tag}\n" for tag in tags.split())
    return f"loop_\n{head}{''.join(lines)}stop_\n"


def frame(*loops):
    return f"data_x\nsave_list\n_list.sf_category list\n_list.sf_framecode list\n{''.join(loops)}save_\n"


def nef(noes):
    site = "chain_code_{0} sequence_code_{0} residue_name_{0} atom_name_{0}"
    lines = ("{} A {} {} {} A {} {} {} {}\n".format(*row) for row in rows(noes))
    return frame(
        star_loop(
            "nef_distance_restraint", f"restraint_id {site.format(1)} {site.format(2)} upper_limit", lines
        )
    )


def nmr_star(noes, shift=0, lost=0):
    site = "Entity_assembly_ID_{0} Comp_index_ID_{0} Comp_ID_{0} Atom_ID_{0} Auth_seq_ID_{0} Auth_atom_ID_{0}"
    tags = f"ID {site.format(1)} {site.format(2)} Distance_upper_bound_val"
    lines = (
        f"{k} 1 {i + shift} {m} {a} {i} {a} 1 {j} {n} {b} {j} {b} {u}\n"
        for k, i, m, a, j, n, b, u in rows(noes)
    )
    errors = star_loop(
        "Gen_dist_constraint_conv_err", "Parse_file_constraint_ID", map("{}\n".format, range(lost))
    )
    return frame(star_loop("Gen_dist_constraint", tags, lines), errors if lost else "")


def judged(structures, text, **options):
    models = "".join(
        "MODEL\n" + "".join(f"{line}\n" for chain in each for line in atom_records(chain)) + "ENDMDL\n"
        for each in structures
    )
    return noe(write("model.pdb", models), write("restraints", text), **options)


def shaken(model, rms):
    shifts = np.random.default_rng(0).normal(0, rms, (len(model), 1, 3))
    return replace(model, coordinates=(model.coordinates + shifts).astype(np.float32))


def without(model, gone, labels=None):
    kept = np.delete(np.arange(len(model)), gone)
    labels = labels or ResidueLabels("A", model.labels.numbers[kept], " " * len(kept))
    return Structure("".join(model.sequence[k] for k in kept), model.coordinates[kept], labels)


def test_the_formats_agree_and_violations_grow_with_error(model, noes):
    models = [[shaken(model, rms)] for rms in (0, 0.15, 0.3)]
    found = [judged(models, form(noes))[:3] for form in (xplor, cyana, nef, nmr_star)]
    assert {(each.restraints, each.unmatched) for results in found for each in results} == {(len(noes), 0)}
    means = np.array([[each.mean_violation for each in results] for results in found])
    assert means == pytest.approx(np.tile(means[0], (4, 1)), abs=1e-9)
    assert means[0, 0] < 1e-6 < means[0, 1] < means[0, 2]


def test_sums_of_inverse_sixth_powers_over_groups_alternatives_and_models(model):
    leucine, pair = model.sequence.index("L"), [model, shaken(model, 0.1)]
    text = f"assi (resid {leucine + 1} and name HD#)(resid 40 and name HN) 2 1 0.5\n"
    text += " or (resid 9 and name HA)(resid 60 and (name HA or name HN))"
    sums = []
    for each in pair:
        atoms = with_hydrogens(replace(each, coordinates=each.coordinates.round(3)), NUCLEAR)
        at = {
            (k + 1, name): atoms[k, slot]
            for k, kind in enumerate(each.types)
            for slot, name in enumerate(SLOT_NAMES[kind])
        }
        ends = [(at[leucine + 1, f"HD{a}{b}"], at[40, "H"]) for a in "12" for b in "123"]
        ends += [(at[9, "HA"], at[60, "HA"]), (at[9, "HA"], at[60, "H"])]
        sums.append(sum(np.linalg.norm(a - b).astype(float) ** -6 for a, b in ends))
    results = judged([[each] for each in pair], text)
    assert [each.mean_violation for each in results] == pytest.approx(
        np.array([*sums, np.mean(sums)]) ** (-1 / 6) - 2.5, abs=1e-3
    )
    assert [(each.number, each.models, each.over_0_5) for each in results] == [
        (1, 1, 1),
        (2, 1, 1),
        (None, 2, 1),
    ]


@pytest.mark.parametrize(
    ("letter", "names", "meant"),
    [
        ("L", "QQD HD# HD* HDx% hd%", "HD11 HD12 HD13 HD21 HD22 HD23"),
        ("L", "QD1 MD1 HD1# HD12 1HD1 HD1", "HD11 HD12 HD13"),
        ("L", "HB1 HB3 2HB", "HB3"),
        ("L", "QB HB# HBx HB+ HB", "HB2 HB3"),
        ("I", "MG QG2 HG2%", "HG21 HG22 HG23"),
        ("I", "QG1 QG HG1#", "HG12 HG13"),
        ("I", "HD# MD HD2", "HD11 HD12 HD13"),
        ("T", "HG# QG2 MG", "HG21 HG22 HG23"),
        ("T", "HG1", "OG1"),
        ("Y", "QD HD1 HD2 HD%", "HD1 HD2"),
        ("F", "QR", "HD1 HD2 HE1 HE2 HZ"),
        ("G", "HA1", "HA3"),
        ("A", "HN H", "H"),
        ("P", "HN H HG21 ( [", ""),
    ],
)
def test_atom_names_of_every_convention(letter, names, meant):
    kind = ALPHABET.index(letter)
    for name in names.split():
        assert " ".join(SLOT_NAMES[kind, atom.slot] for atom in atoms_named(kind, name)) == meant, name


@pytest.mark.parametrize("form", [xplor, cyana, nef])
def test_residues_are_matched_by_sequence_and_the_unmatched_are_shown(model, noes, form):
    gone, bent = [0, 1, 2, 30, 31], shaken(model, 0.1)
    (expected,) = judged([[without(bent, gone)]], form(noes))
    assert expected.unmatched == sum(bool({row[1] - 1, row[4] - 1} & set(gone)) for row in rows(noes))
    shifted = without(replace(bent, labels=ResidueLabels.consecutive(len(model), 101)), gone)
    renumbered = without(bent, gone, ResidueLabels.consecutive(len(model) - 5))
    for each in [shifted] if form is xplor else [shifted, renumbered]:
        (result,) = judged([[each]], form(noes), details=True)
        assert (result.unmatched, result.mean_violation) == (expected.unmatched, expected.mean_violation)
        assert (
            sum("is not in the protein" in (row.cause or "") for row in result.violations) == result.unmatched
        )
        assert "By sequence" in result.notes[0]


@pytest.mark.parametrize("form", [xplor, cyana, nef])
def test_another_protein_is_refused(model, noes, form):
    other = Structure.numbered(model.sequence[::-1], model.coordinates[::-1])
    with pytest.raises(InputError, match="restraints do not match"):
        judged([[other]], form(noes))
    with pytest.raises(InputError, match="restraints do not match"):
        read_restraints("restraints", other.sequence)


def test_restraints_between_chains(model, noes):
    twin = replace(
        model, coordinates=model.coordinates + np.float32([30, 0, 0]), labels=replace(model.labels, chain="B")
    )
    own = "".join(xplor(noes).replace("(res", f"(segid {name} and res") for name in "AB")
    text = own + 'assign (segid "A" and resid 9 and name CA) (atom B 9 CA) 4 4 1'
    (result,) = judged([[model, twin]], text)
    assert (result.unmatched, result.max_violation) == (0, pytest.approx(25, abs=0.01))
    (single,) = judged([[model]], text)
    assert (single.unmatched, single.over_0_1) == (1, 0)
    run_on = [
        each._replace(
            pairs=(
                tuple(
                    site._replace(residue=site.residue._replace(number=site.residue.number + 200))
                    for site in each.pairs[0]
                ),
            )
        )
        for each in noes
    ]
    name = RESIDUE_NAMES[model.types[8]]
    (result,) = judged([[model, twin]], cyana(noes + run_on) + f"9 {name} CA 209 {name} CA 5.0")
    assert (result.unmatched, result.max_violation) == (0, pytest.approx(25, abs=0.01))


def test_a_conversion_that_lost_many_restraints_is_read_by_its_authors_numbers(model, noes):
    (result,) = judged([[model]], nmr_star(noes, shift=20, lost=200))
    assert (result.unmatched, result.over_0_1) == (0, 0)


def test_a_deposited_file_mixes_kinds_of_restraint():
    text = """*HEADER  assign (nothing)
remarks assign (nothing)
assign (resid 2 and name C)(resid 3 and name N)(resid 3 and name CA)(resid 3 and name C) 1 -60 20 2
assign (resid 2 and name HA)(resid 9 and not name HA) 3 1 1
ASSI { 1} (RESID 2:3 AND NAME HA)(RESID 9 AND NAME HN) 3.0 1.1 1.2 peak 1 ppm1 4.1
   4 LYS+ H    9 ALA  O   2.20
   4 LYS+ QB   9 ALA  H   5,50
   4 LYS+ QG   9 ALA  H   0.00
   4 LYS+ PHI  -80.0 -40.0
   4 LYS+ H    9 ALA  O   1.80
   5 VAL
      HA   7 SER  HN  3.10
   5 VAL HA    7 SER  HA  far
  Entry H atom name         Submitted Coord H atom name
    1    HA   MET   1           HA       MET   1  12.849  13.587  25.190
"""
    noes, (note,) = parse_noes(Path("x.mr"), text)
    assert [(each.line, len(each.pairs)) for each in noes] == [
        (4, 0),
        (5, 2),
        (6, 1),
        (7, 2),
        (12, 1),
        (13, 0),
    ]
    assert [each.upper for each in noes[1:5]] == [4.2, 2.2, 5.5, 3.1]
    assert note.startswith("3 of its restraints")


WORDS = "assign ( ) ( ) resid name segid and or not 3 4.5 -1 1e999 2:9 HA HB# QB ALA "
WORDS += '{ } ! " \n loop_ save_ data_x'


@settings(max_examples=150)
@given(
    st.lists(st.sampled_from(WORDS.split(" ")), max_size=25),
    st.sampled_from(["", "assign (resid 3 and name HA)"]),
)
def test_any_text_gives_restraints_or_a_refusal(words, start):
    try:
        noes, _ = parse_noes(Path("x"), " ".join([start, *words]))
    except InputError:
        return
    assert all(0 < each.upper < np.inf for each in noes if each.pairs)


@pytest.mark.parametrize("form", [xplor, cyana, nef, nmr_star])
def test_noes_become_bounds_that_the_true_structure_meets(model, noes, form):
    Path("packed").write_bytes(gzip.compress(form(noes).replace("\n", "\r\n").encode()))
    bounds = read_restraints("packed", model.sequence, 11)
    distances, satisfied = bounds.measure(model)
    assert len(bounds) > 2 * len(model)
    assert satisfied.all()
    assert np.median(bounds.upper - distances) < 2.2
    assert len(
        read_restraints(write("again.tsv", satisfaction_text(bounds, [model])), model.sequence)
    ) == len(bounds)
    hinted = np.argwhere(known_hints(bounds, len(model)) > 0.5)
    assert np.mean(np.linalg.norm(model.cb[hinted[:, 0]] - model.cb[hinted[:, 1]], axis=1) < 8) > 0.85
    wells = known_restraints(bounds, len(model)).exact
    assert wells.energy(model) < wells.energy(shaken(model, 2))


def test_an_ambiguous_restraint_is_shared_out_or_left_out(model):
    text = "assi (resid 9 and name HA)((resid 40 or resid 60) and name HN) 4 4 0\n"
    text += "assi (resid 9 and name HA)((resid 9 or resid 50) and name HN) 4 4 0"
    bounds = read_restraints(write("x.tbl", text), model.sequence)
    assert (bounds.residues.tolist(), bounds.confidence.tolist()) == ([[8, 59], [8, 39]], [0.5, 0.5])
    assert bounds.upper.tolist() == [6, 6]


def test_the_command(model, noes):
    write("a.pdb", pdb_text(model)), write("b.pdb", pdb_text(shaken(model, 0.3))), write("empty.pdb", "")
    write("x.upl", cyana(noes)), write("y.tbl", "assign (resid 500 and name HA)(resid 9 and name HA) 3 1 1")

    def run(more):
        words = f"noe a.pdb b.pdb --restraints x.upl --restraints y.tbl --format json {more}"
        return CliRunner().invoke(app, words.split())

    result = run("empty.pdb --ensemble --violations list.tsv")
    a, b, empty, both = json.loads(result.stdout)
    assert (result.exit_code, both["models"], both["restraints"], both["unmatched"]) == (
        1,
        2,
        len(noes) + 1,
        1,
    )
    assert a["mean_violation"] <= both["mean_violation"] < b["mean_violation"]
    assert b["over_0_1"] > b["over_0_3"] > b["over_0_5"] > 0
    assert "is empty" in empty["error"]
    assert "1 unmatched: residue 500" in result.stderr
    listed = Path("list.tsv").read_text()
    assert b["worst"] in listed
    assert "is not in the protein" in listed
    assert run("--violations list.tsv").exit_code == run("--violations x.upl --overwrite").exit_code == 2
