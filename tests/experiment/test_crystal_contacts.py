import gemmi
import numpy as np
import pytest

from funnelfold.errors import InputError
from funnelfold.experiment.crystal_contacts import CONTACT, crystal_images, find_contacts
from funnelfold.formats.entries import Entry
from funnelfold.formats.pdb import pdb_text
from funnelfold.formats.structures import read_structure

DIMER = """\
REMARK 350 BIOMOLECULE: 1
REMARK 350 APPLY THE FOLLOWING TO CHAINS: A
REMARK 350   BIOMT1   1  1.000000  0.000000  0.000000        0.00000
REMARK 350   BIOMT2   1  0.000000  1.000000  0.000000        0.00000
REMARK 350   BIOMT3   1  0.000000  0.000000  1.000000        0.00000
REMARK 350   BIOMT1   2 -1.000000  0.000000  0.000000        0.00000
REMARK 350   BIOMT2   2  0.000000  1.000000  0.000000        0.00000
REMARK 350   BIOMT3   2  0.000000  0.000000 -1.000000        0.00000
"""


def crystal(folder, protein, cell, group, offset=(0, 0, 0), remarks=""):
    parsed = gemmi.read_pdb_string(pdb_text(protein, add_oxt=False))
    parsed[0].transform_pos_and_adp(
        gemmi.Transform(gemmi.Mat33(), gemmi.Vec3(*(offset - protein.ca.mean(axis=0))))
    )
    parsed.cell, parsed.spacegroup_hm = gemmi.UnitCell(*cell), group
    (path := folder / "crystal.pdb").write_text(remarks + parsed.make_pdb_string())
    return Entry.read(path, read_structure(path))


def contacts(entry):
    return find_contacts(entry, entry.chain, crystal_images(entry, CONTACT))


@pytest.mark.parametrize(
    ("cell", "group", "offset"),
    [
        ((25, 26, 27, 80, 95, 100), "P 1", (200, -90, 3)),
        ((28, 50, 52, 90, 90, 90), "P 21 21 21", (3, 1, 14)),
        ((40, 40, 40, 90, 90, 120), "P 31", (14, 3, 0)),
    ],
)
def test_crystal_contacts_are_those_of_gemmis_neighbour_search(tmp_path, protein, cell, group, offset):
    entry = crystal(tmp_path, protein, cell, group, offset)
    parsed = gemmi.read_structure(str(entry.path))
    search, expected = gemmi.NeighborSearch(parsed[0], parsed.cell, 5).populate(), []
    for residue in parsed[0][0]:
        marks = ((atom, mark) for atom in residue for mark in search.find_atoms(atom.pos, radius=CONTACT))
        expected.append(
            sum(x.image_idx > 0 or x.to_cra(parsed[0]).atom.pos.dist(atom.pos) > 5 for atom, x in marks)
        )
    found = contacts(entry).counts
    assert sum(expected) > 0 and found["crystal"].tolist() == expected and not found["oligomer"].any()


def test_the_assembly_tells_a_dimer_from_the_lattice(tmp_path, protein):
    arguments = tmp_path, protein, (60, 25, 60, 90, 90, 90), "P 1 2 1", (10, 0, 0)
    alone, dimer = contacts(crystal(*arguments)), contacts(crystal(*arguments, DIMER))
    paired = np.array(["A -x,y,-z" in names for names in alone.partners])
    assert paired.any() and ((dimer.counts["oligomer"] > 0) == paired).all()
    assert (dimer.counts["oligomer"] + dimer.counts["crystal"] == alone.counts["crystal"]).all()


@pytest.mark.parametrize(
    ("cell", "group", "cause"),
    [
        ((1, 1, 1, 90, 90, 90), "P 1", "no unit cell"),
        ((2, 2, 2, 90, 90, 90), "P 1", "too small"),
        ((60, 60, 60, 90, 90, 90), "P 4 3 2", "not placed"),
    ],
)
def test_a_cell_that_cannot_be_the_chains_is_refused(tmp_path, protein, cell, group, cause):
    with pytest.raises(InputError, match=cause):
        crystal_images(crystal(tmp_path, protein, cell, group), CONTACT)
