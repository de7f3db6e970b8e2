import gzip

import numpy as np
import pytest
from typer.testing import CliRunner

from funnelfold.cli.main import app
from funnelfold.formats.pdb import pdb_text
from funnelfold.library.fragments import pick_fragments
from funnelfold.library.library import Library
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.structure import Structure


def run(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


@pytest.fixture
def folder(tmp_path):
    packaged, folder = Library.packaged(), tmp_path / "my structures"
    (folder / "more").mkdir(parents=True)
    one, other = (packaged.structure(packaged.index(name)) for name in ("1cy5A", "1jf3A"))
    broken = Structure.numbered(
        one.sequence[:40] + one.sequence[45:], np.delete(one.coordinates, range(40, 45), 0)
    )
    (folder / "a.pdb").write_text(pdb_text(one))
    (folder / "b.pdb.gz").write_bytes(gzip.compress(pdb_text(other).encode()))
    (folder / "more" / "c.pdb").write_text(pdb_text(broken))
    (folder / "notes.txt").write_text("not a structure, and not named as one")
    return folder


def test_a_folder_becomes_a_library_that_fragments_come_from(folder, tmp_path):
    result = run("library", "build", folder, "-o", tmp_path / "new" / "mine")
    assert result.exit_code == 0
    assert "3 of 3" in result.stderr
    library, packaged = Library.load(tmp_path / "new" / "mine"), Library.packaged()
    assert library.ids.tolist() == ["a.pdb:A", "more/c.pdb:A", "more/c.pdb:A", "b.pdb.gz:A"]
    assert library.clusters.tolist() == [0, 0, 0, 1]
    states = packaged.secondary[packaged.span(packaged.index("1cy5A"))]
    assert (library.secondary[library.span(0)] == states).mean() > 0.95
    long, _ = pick_fragments(library, library.sequence(0), local_from_sequence(library.sequence(0)))
    np.testing.assert_array_equal(long.torsions[30, 0], library.chain_torsions(0)[30:39])
    run("library", "build", folder, "-o", tmp_path / "again", "--threads", 3)
    np.testing.assert_array_equal(Library.load(tmp_path / "again").torsions, library.torsions)


def test_unusable_files_are_listed_and_the_rest_are_used(folder, tmp_path):
    (folder / "page.pdb").write_text("<html>Not found</html>")
    lines = (folder / "a.pdb").read_text().splitlines(keepends=True)
    (folder / "trace.pdb").write_text("".join(line for line in lines if line[12:16] == " CA "))
    result = run("library", "build", folder, "-o", tmp_path / "mine")
    assert result.exit_code == 1
    assert "page.pdb: holds no atoms" in result.stderr
    assert "trace.pdb: no chain has 11 unbroken residues" in result.stderr
    assert len(Library.load(tmp_path / "mine")) == 4


def test_nothing_is_overwritten_unasked(folder, tmp_path):
    output = tmp_path / "mine"
    output.write_text("precious")
    result = run("library", "build", folder, "-o", output)
    assert (result.exit_code, output.read_text()) == (2, "precious")
    assert "--overwrite" in result.stderr
    assert run("library", "build", folder, "-o", output, "--overwrite").exit_code == 0
    assert len(Library.load(output)) == 4


def test_a_folder_without_usable_files_is_refused_and_leaves_nothing(tmp_path):
    assert "not a folder" in run("library", "build", tmp_path / "absent", "-o", tmp_path / "mine").stderr
    assert "holds no PDB" in run("library", "build", tmp_path, "-o", tmp_path / "mine").stderr
    (tmp_path / "empty.pdb").touch()
    assert "is a folder" in run("library", "build", tmp_path, "-o", tmp_path, "--overwrite").stderr
    result = run("library", "build", tmp_path, "-o", tmp_path / "mine")
    assert result.exit_code == 2
    assert "empty.pdb: is empty" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["empty.pdb"]
