"""Writing a model in its crystal, and reflections with their phases."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import gemmi
import numpy as np

from funnelfold import __version__
from funnelfold.errors import InputError
from funnelfold.formats.atoms import list_atoms
from funnelfold.formats.files import write_atomic
from funnelfold.formats.pdb import MOST_ATOMS, check_pdb_labels
from funnelfold.formats.reflections import Reflections
from funnelfold.protein.residues import RESIDUE_NAMES
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array

ORIGIN = f"Placed by funnelfold {__version__}"
_ELEMENTS = {letter: gemmi.Element(letter) for letter in "CNOS"}


def gemmi_model(chains: Sequence[Structure]) -> gemmi.Model:
    """The same atoms as gemmi holds them."""
    model, atom = gemmi.Model(1), gemmi.Atom()
    for chain in chains:
        residues = [gemmi.Residue() for _ in range(len(chain))]
        for index, name, x, y, z, b_factor in list_atoms(chain, add_oxt=False):
            atom.name, atom.element = name, _ELEMENTS[name[0]]
            atom.pos, atom.b_iso = gemmi.Position(x, y, z), b_factor
            residues[index].add_atom(atom)
        labels = zip(chain.labels.numbers.tolist(), chain.labels.insertion_codes, strict=True)
        for residue, kind, label in zip(residues, chain.types, labels, strict=True):
            residue.name, residue.seqid, residue.het_flag = RESIDUE_NAMES[kind], gemmi.SeqId(*label), "A"
        model.add_chain(gemmi.Chain(chain.labels.chain)).append_residues(residues)
    return model


def write_placed(
    stem: Path, chains: Sequence[Structure], cell: gemmi.UnitCell, group: gemmi.SpaceGroup
) -> Path:
    """Write `stem` plus .pdb, or plus .cif if a PDB file has no room for the labels or the atoms."""
    structure = gemmi.Structure()
    structure.name, structure.cell = "placed", cell
    structure.spacegroup_hm = (
        group.hm.replace("R", "H") if group.ext == "H" else group.hm
    )  # as the PDB has it
    structure.raw_remarks = [f"REMARK  99 {ORIGIN}. The B column holds B-factors."]
    structure.add_model(gemmi_model(chains))
    structure.setup_entities()
    try:
        for chain in chains:
            check_pdb_labels(chain.labels)
        fits = structure[0].count_atom_sites() + len(chains) <= MOST_ATOMS
    except InputError:
        fits = False
    path = stem.with_name(f"{stem.name}.{'pdb' if fits else 'cif'}")
    write_atomic(path, structure.make_pdb_string() if fits else structure.make_mmcif_document().as_string())
    return path


def write_phases(
    path: Path, data: Reflections, group: gemmi.SpaceGroup, columns: Mapping[str, tuple[str, Array]]
) -> None:
    """An MTZ file of the measurements and further columns, each given with its MTZ type."""
    own = {} if data.free_flags is None else {"FreeR_flag": ("I", data.free_flags)}
    if data.are_intensities:
        own |= {"I": ("J", data.values), "SIGI": ("Q", data.sigmas)}
    own |= columns
    mtz = gemmi.Mtz(with_base=True)
    mtz.title, mtz.spacegroup = ORIGIN, group
    mtz.add_dataset("placed")
    mtz.set_cell_for_all(data.cell)
    for label, (kind, _) in own.items():
        mtz.add_column(label, kind)
    table = np.column_stack([data.indices, *(values for _, values in own.values())])
    mtz.set_data(table[~group.operations().systematic_absences(data.indices)].astype(np.float32))
    mtz.sort()
    write_atomic(path, mtz.write_to_bytes())
