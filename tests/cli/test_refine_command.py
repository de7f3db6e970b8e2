import csv
import json
from dataclasses import replace
from pathlib import Path

import gemmi
import numpy as np
import openmm.app
import pytest
from scipy.spatial.distance import cdist
from typer.testing import CliRunner

import funnelfold
from funnelfold.cli.main import app
from funnelfold.energy.all_atom.molecule import build_molecule
from funnelfold.energy.all_atom.total import energy_parts
from funnelfold.experiment import dynamics
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.pdb import atom_records, pdb_text
from funnelfold.formats.structures import read_models, read_structure
from funnelfold.protein.geometry import backbone_torsions, build_backbone
from funnelfold.protein.residues import CA, CB, HAS_ATOM
from funnelfold.protein.structure import ResidueLabels
from funnelfold.protein.validation import geometry_faults
from funnelfold.selection.quality_models import take

VILLIN = Path(openmm.app.__file__).parent / "data" / "test.pdb"  # in a box of water, as GROMACS writes it
SMALL = "--language-model", "small", "--no-templates"
REFERENCE = "--strategy", "reference"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def villin():
    return replace(read_structure(VILLIN), b_factors=None)


def refine(*arguments):
    return CliRunner().invoke(app, ["refine", *map(str, arguments)])


def rows(path):
    return list(csv.DictReader(Path(path).read_text().splitlines(), delimiter="\t"))


def atoms(structure):
    return structure.coordinates[np.isfinite(structure.coordinates[..., 0])]


def hetero(name, residue, number, place):
    x, y, z = place
    return (
        f"HETATM 9000 {name:>2}   {residue:>3} A{number:4d}    {x:8.3f}{y:8.3f}{z:8.3f}  1.00 20.00{name:>12}"
    )


def test_the_reference_protocol_mends_a_stretched_bond(villin):
    atoms = villin.coordinates.copy()
    atoms[:10] += 0.4 * (atoms[9, 0] - atoms[9, 1]) / 1.46
    atoms[9, 1:] = villin.coordinates[9, 1:]
    Path("v.pdb").write_text(pdb_text(replace(villin, coordinates=atoms)))
    assert "broken bond" in geometry_faults(read_structure("v.pdb"))[0]
    result = funnelfold.refine("v.pdb", "out", funnelfold.RefineOptions(strategy="reference"))
    assert not geometry_faults(read_structure(result.models[0]))


def test_the_reference_protocol_is_frozen(villin):
    """If this fails, the yardstick has moved: keep the old behaviour for it, or give it a new version."""
    parts = energy_parts(*build_molecule(villin, np.empty((0, 2), np.int64)))
    assert sum(parts.values()) == pytest.approx(12.15, abs=0.02)
    Path("v.pdb").write_text(pdb_text(villin))
    result = funnelfold.refine("v.pdb", "out", funnelfold.RefineOptions(strategy="reference"))
    summary = json.loads(Path("out/v/summary.json").read_text())
    assert summary["versions"]["reference_protocol"] == 1
    assert summary["models"][0]["energy"] == pytest.approx(-87.94, abs=1.0)
    assert read_structure(result.models[0]).ca[::8] == pytest.approx(
        np.array(
            [
                [24.94, 13.7, 17.88],
                [20.83, 20.61, 12.42],
                [29.45, 25.53, 18.64],
                [24.35, 26.65, 23.68],
                [15.75, 18.25, 22.62],
            ]
        ),
        abs=0.1,
    )


def test_a_flawed_model_keeps_its_labels_and_gap_and_follows_the_users_files(protein):
    numbers, codes = np.arange(len(protein), dtype=np.int32) - 4, [" "] * len(protein)
    numbers[10:], codes[10] = numbers[10:] - 1, "A"
    coordinates = protein.coordinates.copy()
    coordinates[50:54, [0, 2, 3, 4]] = np.nan
    whole = replace(protein, coordinates=coordinates, labels=ResidueLabels("Q", numbers, "".join(codes)))
    start = take(whole, np.delete(np.arange(len(protein)), range(30, 33)))
    Path("my model.cif").write_text(modelcif_text(start))
    Path("p.a3m").write_text(f">q\nGSH{protein.sequence}LE\n>h\n---{protein.sequence[:-9]}{'A' * 9}--\n")
    Path("t.pdb").write_text(pdb_text(protein))
    span = np.linalg.norm(protein.ca[2] - protein.ca[60])
    Path("r.csv").write_text(
        f"residue1,residue2,atom1,atom2,upper\n-2,55,CA,CA,{span + 0.3:.1f}\n26,40,CA,CA,9\n"
    )
    arguments = (
        "my model.cif",
        "-o",
        "out",
        *SMALL,
        "--msa",
        "p.a3m",
        "--restraints",
        "r.csv",
        "--template",
        "t.pdb",
    )
    result = refine(*arguments, "--keep-decoys", "--focus", "44-50")
    assert result.exit_code == 0, result.output
    for note in ("Gaps are kept after Q:24", "1 restraints name residues", "satisfies 1 of your 1", "2 rows"):
        assert note in result.stderr
    for name in (f"rank{rank}.{suffix}" for rank in range(1, 6) for suffix in ("pdb", "cif")):
        model = read_structure(f"out/my_model/my_model_{name}")
        assert [model.labels[i] for i in range(len(model))] == [start.labels[i] for i in range(len(start))]
        assert (np.isfinite(model.coordinates[..., 0]) == HAS_ATOM[start.types]).all()
        assert [fault[4:] for fault in geometry_faults(model)] == ["Q:28 follows a chain break"]
    first = read_structure("out/my_model/my_model_rank1.pdb")
    assert np.median(np.linalg.norm(first.ca - start.ca, axis=1)) < 0.5
    confidence = rows("out/my_model/my_model_confidence.tsv")[: len(start)]
    assert confidence[10]["residue"] == "5A"
    assert [float(row["plddt"]) for row in confidence] == pytest.approx(first.b_factors[:, CA], abs=0.06)
    origins = [row["origin"] for row in rows("out/my_model/my_model_decoys.tsv")]
    assert {"mixed", "relaxed", "rebuilt", "predicted"} <= set(origins)
    assert len(list(read_models("out/my_model/my_model_decoys.pdb"))) == len(origins)


def test_partners_and_ligands_are_kept_and_avoided_and_a_metal_stays_bound(villin):
    histidine, own = villin.sequence.index("H"), atoms(villin)
    ring = villin.coordinates[histidine, CB + 1 : CB + 6]
    zinc = ring[-1] + 2.1 * (ring[-1] - ring.mean(axis=0)) / np.linalg.norm(ring[-1] - ring.mean(axis=0))
    step = next(x for x in np.outer(np.arange(40, 0, -0.25), [1, 0, 0]) if cdist(own, own + x).min() < 1.8)
    named = replace(villin, labels=replace(villin.labels, chain="A"))
    partner = replace(
        named, coordinates=(villin.coordinates + step), labels=replace(villin.labels, chain="B")
    )
    others = (
        hetero("ZN", "ZN", 90, zinc),
        hetero("O", "HOH", 91, villin.ca[9]),
        hetero("O", "HOH", 92, (90, 9, 9)),
    )
    Path("c.pdb").write_text("\n".join([*atom_records(named), *atom_records(partner), *others]))
    result = refine("c.pdb", "-o", "out", *REFERENCE)
    assert f"held in place: A:{histidine + 1}." in result.stderr, result.output
    for suffix in ("pdb", "cif"):
        first, second = next(read_models(f"out/c/c_rank1.{suffix}")).chains
        assert atoms(second) == pytest.approx(atoms(partner), abs=0.002)
        assert cdist(atoms(first), atoms(second)).min() > 2.6
        assert np.linalg.norm(first.coordinates[histidine, CB + 5] - zinc) == pytest.approx(2.1, abs=0.2)
        parsed = gemmi.read_structure(f"out/c/c_rank1.{suffix}")
        kept = [
            (x.residue.seqid.num, x.atom.element.name) for x in parsed[0].all() if x.residue.het_flag == "H"
        ]
        assert kept == [(90, "Zn"), (92, "O")]


def test_symmetry_keeps_a_model_out_of_its_crystal_neighbours(villin):
    own = atoms(villin)
    edge = next(x for x in np.arange(40, 0, -0.25) if cdist(own, own + np.array([x, 0, 0])).min() < 1.5)
    Path("x.pdb").write_text(
        pdb_text(villin).replace("    1.000    1.000    1.000", f"{edge:9.3f}   50.000   50.000")
    )
    closest = []
    for output, options in (("alone", ()), ("crystal", ("--symmetry",))):
        assert refine("x.pdb", "-o", output, *REFERENCE, *options).exit_code == 0
        after = atoms(read_structure(f"{output}/x/x_rank1.pdb"))
        closest.append(cdist(after, after + np.array([edge, 0, 0])).min())
        assert gemmi.read_structure(f"{output}/x/x_rank1.pdb").cell.a == edge
    assert closest[0] < 2.6 < closest[1]


@pytest.mark.parametrize("declared", ["EXPDTA    X-RAY DIFFRACTION\n", ""])
def test_an_experiment_or_a_high_plddt_is_believed_against_our_own_prediction(villin, declared):
    torsions = backbone_torsions(villin)
    torsions[19:21, :2] = np.radians([-120, 130])  # opened, as in a swap with another chain
    plddt = np.r_[70, np.full(len(villin) - 2, 95), 70][:, None].repeat(14, axis=1)
    start = replace(build_backbone(villin.sequence, torsions), b_factors=None if declared else plddt)
    Path("v.pdb").write_text(declared + pdb_text(start))
    result = refine("v.pdb", "-o", "out", *SMALL)
    assert "rebuilt only in a --focus" in result.stderr, result.output
    assert np.linalg.norm(read_structure("out/v/v_rank1.pdb").ca - start.ca, axis=1).mean() < 0.3


def test_a_residue_that_stays_is_no_surer_than_its_start_declared(villin):
    plddt = np.where(np.arange(len(villin)) < 20, 35.0, 60.0)
    Path("v.pdb").write_text(pdb_text(replace(villin, b_factors=plddt[:, None].repeat(14, axis=1))))
    assert refine("v.pdb", "-o", "out", *SMALL, "--strategy", "conservative").exit_code == 0
    model = read_structure("out/v/v_rank1.pdb")
    stayed = np.linalg.norm(model.ca - villin.ca, axis=1) < 0.7
    assert stayed.sum() > 10 and (model.b_factors[stayed, 1] < plddt[stayed] + 4).all()


def test_labels_that_a_pdb_file_cannot_hold_give_mmcif(villin):
    Path("v.cif").write_text(modelcif_text(replace(villin, labels=replace(villin.labels, chain="AAA"))))
    result = funnelfold.refine("v.cif", "out", funnelfold.RefineOptions(strategy="reference"))
    assert read_structure(result.models[0]).labels.chain == "AAA" and not list(Path("out").rglob("*.pdb"))


def test_a_run_resumes_only_with_the_same_input_and_never_replaces_its_start(villin):
    Path("v.pdb").write_text(pdb_text(villin))
    assert refine("v.pdb", "-o", "out", *REFERENCE).exit_code == 0
    first = (model := Path("out/v/v_rank1.pdb")).read_text()
    assert "already done" in refine("v.pdb", "-o", "out", *REFERENCE).stderr
    assert "differs in seed" in refine("v.pdb", "-o", "out", *REFERENCE, "--seed", 1).stderr
    model.unlink()
    assert (
        refine("v.pdb", "-o", "out", *REFERENCE, "--threads", 2).exit_code == 0 and model.read_text() == first
    )
    Path("v.pdb").unlink()
    Path("v.pdb").symlink_to(model)
    assert "is an input" in refine("v.pdb", "-o", "out", *REFERENCE, "--overwrite").stderr
    assert model.read_text() == first


def test_dynamics_really_runs(monkeypatch):
    monkeypatch.setattr(dynamics, "MINIMISER_STEPS", 20)
    start = build_backbone("ASAAEXAAKA", np.radians([[-63, -42, 180]] * 10))
    Path("h.pdb").write_text(pdb_text(start))
    result = refine(
        "h.pdb",
        "-o",
        "out",
        *SMALL,
        "--strategy",
        "dynamics",
        "--picoseconds",
        0.8,
        "--keep-decoys",
        "--threads",
        1,
    )
    assert result.exit_code == 0, result.output
    moves = [float(row["moved"]) for row in rows("out/h/h_decoys.tsv") if row["origin"] == "dynamics"]
    assert len(moves) == 20 and 0.1 < np.median(moves) < 1.5
    assert not geometry_faults(read_structure("out/h/h_rank1.pdb"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["v.pdb", "--focus", "90-95"], "no residue in 90-95"),
        (["v.pdb", "--symmetry"], "no unit cell"),
        (["v.pdb", "--chain", "Z"], "no protein chain 'Z'"),
        (["v.pdb", "--picoseconds", 5], "--strategy dynamics"),
        (["v.pdb", *REFERENCE, "--focus", "5-9"], "takes no focus"),
        (["v.pdb", "--msa", "other.fasta"], "differs from the target"),
        (["nanometres.pdb"], "must be in Å"),
        (["short.pdb"], "5 CA atoms"),
        (["other.fasta"], "holds no atoms"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(villin, arguments, cause):
    Path("v.pdb").write_text(pdb_text(villin))
    Path("nanometres.pdb").write_text(pdb_text(replace(villin, coordinates=villin.coordinates / 10)))
    Path("short.pdb").write_text(pdb_text(take(villin, np.arange(5))))
    Path("other.fasta").write_text(">w\n" + "W" * 35)
    result = refine(*arguments, "-o", "out")
    assert result.exit_code == 2 and cause in result.stderr and not Path("out").exists()
