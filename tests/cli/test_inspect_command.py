import json
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

import funnelfold
from funnelfold.cli.main import app
from funnelfold.experiment import dynamics
from funnelfold.formats.pdb import atom_records, pdb_text
from funnelfold.protein.geometry import build_backbone

SHORT_RUN = "--dynamics", "-o", "md", "--threads", 1, "--format", "json", "--regions", "--nanoseconds"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)])


def test_contacts_and_the_estimate_are_given_by_residue_and_by_region(tmp_path, protein):
    partner = replace(protein, coordinates=protein.coordinates + np.float32([21, 0, 0]))
    records = atom_records(protein) + atom_records(
        replace(partner, labels=replace(protein.labels, chain="B"))
    )
    (tmp_path / "dimer.pdb").write_text("\n".join(records))
    (tmp_path / "start.pdb").write_text(pdb_text(protein))
    gaps = np.linalg.norm(protein.coordinates[:, :5, None, None] - partner.coordinates[:, :5], axis=-1)
    touching = np.nanmin(gaps, axis=(1, 2, 3)) < 4
    result = inspect("dimer.pdb", "--format", "json")
    rows = json.loads(result.stdout)
    assert touching.any() and [row["oligomer"] > 0 for row in rows] == touching.tolist()
    assert {(row["crystal"], row["ensemble"]) for row in rows} == {(None, "elastic")}
    assert "no unit cell" in result.stderr and "elastic-network estimate" in result.stderr
    number = protein.labels.numbers[touching.argmax()]
    focus = f"{number}-{number}"
    result = inspect("dimer.pdb", "--start", "start.pdb", "--focus", focus, "--regions", "--format", "json")
    whole, region = json.loads(result.stdout)
    assert (whole["oligomer"], region["region"], region["oligomer"]) == (touching.sum(), focus, 1)
    assert whole["start_rmsd"] == 0 and whole["start_within"] and "already lies within" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--dynamics"], "-o"),
        (["--nanoseconds", 1], "--dynamics"),
        (["--dynamics", "-o", "md", "--nanoseconds", 0], "over 0"),
        (["--chain", "Z"], "no protein chain 'Z'"),
        (["--start", "other.pdb"], "does not match"),
    ],
)
def test_bad_options_are_refused(tmp_path, protein, arguments, cause):
    (tmp_path / "p.pdb").write_text(pdb_text(protein))
    (tmp_path / "other.pdb").write_text(pdb_text(build_backbone("W" * 20, np.zeros((20, 3)) - 1)))
    result = inspect("p.pdb", *arguments)
    assert result.exit_code == 2 and cause in result.stderr and not (tmp_path / "md").exists()


def test_a_real_simulation_is_interrupted_and_resumed(tmp_path, monkeypatch):
    for name, psi in (("helix", -42), ("strand", 140)):
        chain = build_backbone("ASAAGAAAKA", np.radians([[-63, psi, 180]] * 10))
        (tmp_path / f"{name}.pdb").write_text(pdb_text(chain))

    class Impatient(funnelfold.Progress):
        def update(self, task, done, total):
            if done >= total // 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(dynamics, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(dynamics, "MINIMISER_STEPS", 10)
    options = funnelfold.InspectOptions(dynamics=True, nanoseconds=0.0002)
    with pytest.raises(KeyboardInterrupt):
        funnelfold.inspect("helix.pdb", options=options, output="md", threads=1, progress=Impatient())
    result = inspect("helix.pdb", "--start", "strand.pdb", *SHORT_RUN, 0.0002)
    assert result.exit_code == 0, result.output
    assert result.stderr.index("take days on a CPU") < result.stderr.index("Resuming md from 0.0001 ns")
    (far,) = json.loads(result.stdout)
    assert (
        far["ensemble"] == "dynamics" and 0.05 < far["ensemble_to_reference"] < 1 and not far["start_within"]
    )
    (near,) = json.loads(inspect("helix.pdb", "--start", "helix.pdb", *SHORT_RUN, 0.0002).stdout)
    assert near["start_within"] and near["ensemble_to_reference"] == far["ensemble_to_reference"]
    assert "differs in reference" in inspect("strand.pdb", *SHORT_RUN, 0.0002).stderr
