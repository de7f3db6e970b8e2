"""A whole structure file, seen from one of its chains: what else it holds, and writing it back."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import digits

import gemmi
import numpy as np
from numpy.typing import NDArray

from funnelfold import __version__
from funnelfold.errors import InputError
from funnelfold.formats.atoms import list_atoms, one_line
from funnelfold.formats.model_cif import modelcif_text
from funnelfold.formats.pdb import PLDDT_REMARK, check_pdb_labels, pdb_text
from funnelfold.formats.structures import parse_whole
from funnelfold.protein.residues import ALPHABET, RESIDUE_NAMES
from funnelfold.protein.structure import Structure
from funnelfold.protein.superposition import Superposition
from funnelfold.protein.vectors import Array

OWN, POLYMER, LIGAND, WATER = range(4)  # what an atom is part of
SAME_PLACE = 0.01  # Å

_EXPERIMENT = re.compile("DIFFRACTION|NMR|MICROSCOPY|CRYSTALLOGRAPHY", re.IGNORECASE)

Address = tuple[int, int]  # of a residue in gemmi's model


@dataclass(frozen=True, eq=False)
class HeavyAtoms:
    places: Array  # (M, 3)
    elements: NDArray[np.str_]
    metals: NDArray[np.bool_]
    roles: NDArray[np.int64]
    molecules: NDArray[np.str_]  # a chain's id, or a ligand's name
    chains: NDArray[np.str_]  # (M, 2) the author's id and mmCIF's own, by either of which assemblies name it

    def __getitem__(self, kept: NDArray[np.bool_]) -> HeavyAtoms:
        return HeavyAtoms(*(column[kept] for column in vars(self).values()))


def motion(transform: gemmi.Transform) -> Superposition:
    return Superposition(np.array(transform.mat.tolist()), np.array(transform.vec.tolist()), 0.0)


def _role(residue: gemmi.Residue) -> int:
    if residue.is_water():
        return WATER
    known = gemmi.find_tabulated_residue(residue.name)
    is_monomer = known is not None and (known.is_amino_acid() or known.is_nucleic_acid())
    return POLYMER if is_monomer or (residue.find_atom("CA", "*") and residue.find_atom("N", "*")) else LIGAND


def _new_residues(structure: Structure, subchain: str) -> list[gemmi.Residue]:
    residues, labels = [], structure.labels
    for kind, number, code in zip(
        structure.types, labels.numbers.tolist(), labels.insertion_codes, strict=True
    ):
        residue = gemmi.Residue()
        residue.name, residue.seqid, residue.het_flag = RESIDUE_NAMES[kind], gemmi.SeqId(number, code), "A"
        residue.subchain, residue.entity_type = subchain, gemmi.EntityType.Polymer
        residues.append(residue)
    for index, name, x, y, z, b_factor in list_atoms(structure):
        atom = gemmi.Atom()
        atom.name, atom.element, atom.pos = name, gemmi.Element(name[0]), gemmi.Position(x, y, z)
        atom.occ, atom.b_iso = 1.0, b_factor
        residues[index].add_atom(atom)
    return residues


@dataclass(frozen=True, eq=False)
class Entry:
    path: Path
    parsed: gemmi.Structure  # its first model
    chain: Structure

    @classmethod
    def read(cls, path: Path, chain: Structure) -> Entry:
        """`chain` is one of those that `read_models` finds in the file's first model."""
        parsed = parse_whole(path)
        for each in parsed[0].all():  # a left-justified CA reads as calcium
            if each.residue.name in RESIDUE_NAMES and (letter := each.atom.name.lstrip(digits)[:1]):
                each.atom.element = gemmi.Element(letter)
        parsed.setup_entities()
        if not (entry := cls(path, parsed, chain))._own:
            raise InputError(f"{path}: the records above its atoms are damaged; remove them.")
        return entry

    @cached_property
    def _own(self) -> set[Address]:
        """Two molecules may share an id and numbers, so a residue is known by its place as well."""
        labels, places = self.chain.labels, dict[tuple[int | None, str], list[Array]]()
        for number, code, atoms in zip(
            labels.numbers, labels.insertion_codes, self.chain.coordinates, strict=True
        ):
            places.setdefault((number, code), []).extend(atoms)
        return {
            (i, j)
            for i, part in enumerate(self.parsed[0])
            if part.name == labels.chain
            for j, residue in enumerate(part)
            if (own := places.get((residue.seqid.num, residue.seqid.icode))) is not None
            and (abs(np.array([atom.pos.tolist() for atom in residue])[:, None] - own) < SAME_PLACE)
            .all(2)
            .any()
        }

    @cached_property
    def atoms(self) -> HeavyAtoms:
        rows = []
        for i, part in enumerate(self.parsed[0]):
            for j, residue in enumerate(part):
                role = OWN if (i, j) in self._own else _role(residue)
                owner = role, part.name if role <= POLYMER else residue.name, (part.name, residue.subchain)
                heavy = (atom for atom in residue if not atom.is_hydrogen())
                rows += [(x.pos.tolist(), x.element.name, x.element.is_metal, *owner) for x in heavy]
        return HeavyAtoms(*map(np.array, zip(*rows, strict=True)))

    @property
    def _first(self) -> gemmi.Residue:
        part, residue = min(self._own)
        return self.parsed[0][part][residue]

    @property
    def full_sequence(self) -> str:
        """With the residues that have no atoms, if the file lists them."""
        entity = next((x for x in self.parsed.entities if self._first.subchain in x.subchains), None)
        known = (
            [gemmi.find_tabulated_residue(gemmi.Entity.first_mon(x)) for x in entity.full_sequence]
            if entity
            else []
        )
        letters = (x.one_letter_code.upper() if x else "X" for x in known)
        return "".join(letter if letter in ALPHABET else "X" for letter in letters)

    @property
    def is_crystal(self) -> bool:
        return self.parsed.cell.is_crystal() and self.parsed.find_spacegroup() is not None

    @property
    def method(self) -> str | None:
        """The experiment that the file says the structure is from."""
        method = dict(self.parsed.info).get("_exptl.method", "")
        return one_line(method).lower() if _EXPERIMENT.search(method) else None

    def assembly(self) -> list[tuple[NDArray[np.bool_], Superposition]] | None:
        """The atoms and motion of each part of the first biological assembly that holds the chain."""
        atoms = self.atoms
        for assembly in self.parsed.assemblies:
            parts = [
                (
                    np.isin(atoms.chains[:, 0], each.chains) | np.isin(atoms.chains[:, 1], each.subchains),
                    x.transform,
                )
                for each in assembly.generators
                for x in each.operators
            ]
            if own := [transform for chosen, transform in parts if (atoms.roles[chosen] == OWN).any()]:
                return [(chosen, motion(own[0].inverse().combine(transform))) for chosen, transform in parts]
        return None

    def _with(self, chain: Structure, title: str, displaced: Array) -> gemmi.Structure:
        """A copy with the chain replaced, less the records that were true only of the old one."""
        old, new, model = self.parsed, gemmi.Structure(), gemmi.Model(1)
        gone, first = {tuple(place) for place in displaced.tolist()}, min(self._own)
        for i, part in enumerate(old[0]):
            copy = gemmi.Chain(part.name)
            for j, residue in enumerate(part):
                if (i, j) == first:
                    copy.append_residues(_new_residues(chain, residue.subchain))
                elif (i, j) not in self._own and not any(tuple(x.pos.tolist()) in gone for x in residue):
                    copy.add_residue(residue)
            model.add_chain(copy)
        new.add_model(model)
        new.remove_empty_chains()
        new.name, new.cell, new.spacegroup_hm = "model", old.cell, old.spacegroup_hm or "P 1"
        new.entities, new.ncs, new.assemblies, new.connections = (
            old.entities,
            old.ncs,
            old.assemblies,
            old.connections,
        )
        new.info["_struct.title"], new.info["_struct_keywords.pdbx_keywords"] = (
            one_line(title),
            "THEORETICAL MODEL",
        )
        new.raw_remarks = [
            f"REMARK  99 Written by funnelfold {__version__}, which refined chain {chain.labels.chain}."
        ]
        if chain.b_factors is not None:
            new.raw_remarks += ["REMARK  99 In that chain only:", f"REMARK  99 {PLDDT_REMARK}"]
        new.setup_entities()
        return new

    @property
    def chain_fits_pdb(self) -> bool:
        try:
            check_pdb_labels(self.chain.labels)
        except InputError:
            return False
        return True

    @cached_property
    def fits_pdb(self) -> bool:
        short = all(len(part.name) <= 1 and all(len(x.name) <= 3 for x in part) for part in self.parsed[0])
        return short and self.chain_fits_pdb

    def texts(self, chain: Structure, name: str, title: str, displaced: Array) -> dict[str, str]:
        """The file with a new model of the chain, by suffix. The `displaced` waters are left out."""
        if (self.atoms.roles == OWN).all() and not self.is_crystal:
            texts = {".cif": modelcif_text(chain, name, title)}
            return texts | ({".pdb": pdb_text(chain, title)} if self.fits_pdb else {})
        whole = self._with(chain, title, displaced)
        texts = {".cif": whole.make_mmcif_document().as_string()}
        return texts | ({".pdb": whole.make_pdb_string()} if self.fits_pdb else {})
