"""From the atoms of one parsed model to clean protein chains.

Atoms are known by name alone, since element columns are often absent or wrong. Hydrogens, OXT and the extra
atoms of modified residues have no slot and drop out.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache

import gemmi
import numpy as np

from funnelfold.errors import InputError
from funnelfold.protein.residues import ALPHABET, ATOM_NAMES, ATOM_SLOTS, RESIDUE_NAMES, UNKNOWN, C, O
from funnelfold.protein.structure import ResidueLabels, Structure
from funnelfold.protein.vectors import Array

FARTHEST_COORDINATE = 1e5  # Å; beyond it single precision loses the second decimal
NO_NUMBER = -(2**31)  # gemmi's
SAME_ATOM = 2.0  # Å within which two records of one atom are a repeat, not two residues

_FORCE_FIELD_NAMES = {
    "H": "HID HIE HIP HSD HSE HSP HISD HISE HISH",
    "C": "CYX CYM CYN",
    "D": "ASH",
    "E": "GLH",
    "K": "LYN LSN",
    "R": "ARN",
}
_USUAL_TYPES = {name: kind for kind, name in enumerate(RESIDUE_NAMES)} | {
    name: ALPHABET.index(letter) for letter, names in _FORCE_FIELD_NAMES.items() for name in names.split()
}
_OTHER_ATOM_NAMES = {("I", "CD"): "CD1", ("M", "SE"): "SD", ("C", "SE"): "SG"}
_TERMINAL_OXYGENS = ("OT1", "O1", "OC1", "OCT1")
_UNLISTED = UNKNOWN + 1  # a residue that is an amino acid only if its backbone joins the chain


def _slot_table() -> tuple[Array, Array]:
    """Sorted atom names as integers, and for each residue type their slots, or -1."""
    slots = [{name: slot for slot, name in enumerate(names)} for names in (*ATOM_NAMES, ATOM_NAMES[UNKNOWN])]
    for (letter, other), name in _OTHER_ATOM_NAMES.items():
        slots[ALPHABET.index(letter)][other] = slots[ALPHABET.index(letter)][name]
    slots = [row | dict.fromkeys(_TERMINAL_OXYGENS, O) for row in slots]
    codes = np.unique(np.array([name for row in slots for name in row], "S8").view(np.uint64))
    return codes, np.array([[row.get(name.decode(), -1) for name in codes.view("S8")] for row in slots])


_ATOM_CODES, _SLOTS = _slot_table()
_LETTERS = np.frombuffer(f"{ALPHABET}X".encode(), np.uint8)


@dataclass(frozen=True)
class _Atoms:
    """A column for each field; names are eight bytes viewed as one integer."""

    part: Array  # which of gemmi's chains, a new one at every TER or change of id
    residue_name: Array
    number: Array
    insertion_code: Array
    name: Array
    location: Array  # 0 for an atom without alternatives
    occupancy: Array
    hetero: Array
    serial: Array
    position: Array
    b_factor: Array

    def __getitem__(self, chosen: Array) -> _Atoms:
        return _Atoms(*(column[chosen] for column in vars(self).values()))

    def starts(self, *columns: Array) -> Array:
        """True for each atom whose label, or entry in any of the columns, differs from the one before."""
        new = np.zeros(len(self.part), bool)
        new[:1] = True
        for column in (self.part, self.number, self.insertion_code, *columns):
            new[1:] |= column[1:] != column[:-1]
        return new


def protein_chains(
    parsed: gemmi.Structure, has_b_factors: bool
) -> tuple[tuple[Structure, ...], tuple[str, ...]]:
    """The chains of a structure with one model, and notes on what was changed or left out."""
    chain_ids = [chain.name for chain in parsed[0]]
    last_part = {name: index for index, name in enumerate(chain_ids)}
    parents = {each.res_id.name: each.parent_comp_id for each in parsed.mod_residues}
    atoms, notes = _flatten(parsed), []
    if atoms.location.any():
        atoms = _main_locations(atoms)
        notes.append("Of alternative locations, the one of highest occupancy is used.")
    first, names, types, whole, repeated = _residues(atoms, parents)
    if repeated is not None:  # gemmi joins distant residues of one name and number; file order parts them
        atoms = atoms[np.lexsort((atoms.serial, atoms.part))]
        first, names, types, whole, repeated = _residues(atoms, parents)
    if repeated is not None:
        label = replace(whole.labels, chain=chain_ids[atoms.part[first[repeated]]])[repeated]
        raise InputError(f"residue {label} has one atom in two places; give every residue its own number.")
    if not has_b_factors:
        whole = replace(whole, b_factors=None)
    part = atoms.part[first]
    kept = _in_polymer(
        whole, types, atoms.hetero[first], np.array([last_part[name] for name in chain_ids])[part]
    )
    if not kept.any():
        raise InputError("holds no protein chain.")
    if (whole.labels.numbers[kept] == NO_NUMBER).any():
        raise InputError("has residues without a number; give each an auth_seq_id or a label_seq_id.")
    chains = tuple(_take(whole, indices, name) for name, indices in _group(whole, kept, part, chain_ids))
    return chains, (*notes, *_residue_notes(names, types, kept))


def _flatten(parsed: gemmi.Structure) -> _Atoms:
    counts = [chain.count_atom_sites() for chain in parsed[0]]
    if not sum(counts):
        raise InputError("holds no atoms.")
    try:
        flat = gemmi.FlatStructure(parsed)
    except RuntimeError as error:
        raise InputError(f"has a name or id of over seven characters ({error}).") from None
    if not (np.abs(flat.pos) < FARTHEST_COORDINATE).all():
        raise InputError(f"has coordinates that are not numbers, or are beyond {FARTHEST_COORDINATE:.0f} Å.")
    return _Atoms(
        np.repeat(np.arange(len(counts)), counts),
        np.asarray(flat.residue_names).view(np.uint64)[:, 0],
        flat.resnums.copy(),
        flat.icodes.copy(),
        np.asarray(flat.atom_names).view(np.uint64)[:, 0],
        flat.altlocs.copy(),
        flat.occ.copy(),
        (flat.het_flags == ord("H")) | (flat.entity_type == gemmi.EntityType.NonPolymer.value),
        flat.serials.copy(),
        flat.pos.astype(np.float32),
        flat.b_iso.copy(),
    )


def _main_locations(atoms: _Atoms) -> _Atoms:
    """At each position keep one residue type, and each of its atoms in the most occupied conformer."""
    position = np.cumsum(atoms.starts())
    by_position = defaultdict(list)
    for atom in np.flatnonzero(atoms.location):
        by_position[position[atom]].append(atom)
    kept, residue_name = atoms.location == 0, atoms.residue_name.copy()
    for place, members in by_position.items():
        conformers = defaultdict(list)
        for atom in members:
            conformers[atoms.residue_name[atom], atoms.location[atom]].append(atom)
        ranked = sorted(conformers.values(), key=lambda each: -round(float(atoms.occupancy[each].mean()), 4))
        winner, seen = atoms.residue_name[ranked[0][0]], set()
        for atom in (atom for conformer in ranked for atom in conformer):
            kept[atom] = atoms.residue_name[atom] == winner and atoms.name[atom] not in seen
            if kept[atom]:
                seen.add(atoms.name[atom])
        residue_name[slice(*np.searchsorted(position, [place, place + 1]))] = winner
    return replace(atoms, residue_name=residue_name)[kept]


@lru_cache(maxsize=1024)
def _residue_type(name: str) -> int:
    if name.upper() in _USUAL_TYPES:
        return _USUAL_TYPES[name.upper()]
    known = gemmi.find_tabulated_residue(name)
    if known is None or not known.is_amino_acid():
        return _UNLISTED
    letter = {"U": "C", "O": "K"}.get(known.one_letter_code, known.one_letter_code.upper())
    return ALPHABET.index(letter) if letter in ALPHABET else UNKNOWN


def _residues(
    atoms: _Atoms, parents: dict[str, str]
) -> tuple[Array, list[str], Array, Structure, int | None]:
    """Each residue's first atom, name and type; all as one structure; and any residue that is really two."""
    starts = atoms.starts(atoms.residue_name)
    first, residue = np.flatnonzero(starts), np.cumsum(starts) - 1
    names = [name.decode(errors="replace") for name in atoms.residue_name[first].view("S8").tolist()]
    type_of = {
        name: _residue_type(name if name in _USUAL_TYPES else parents.get(name) or name)
        for name in set(names)
    }
    types = np.array([type_of[name] for name in names])
    index = np.searchsorted(_ATOM_CODES, atoms.name).clip(max=len(_ATOM_CODES) - 1)
    slot = _SLOTS[types[residue], index]
    named = np.flatnonzero((_ATOM_CODES[index] == atoms.name) & (slot >= 0))
    place = residue[named] * ATOM_SLOTS + slot[named]
    source = np.full(len(first) * ATOM_SLOTS, -1)  # the last row, of NaN
    source[place[::-1]] = named[::-1]  # of repeated records the first is written last, and stays
    coordinates = np.vstack([atoms.position, np.full((1, 3), np.nan, np.float32)]).take(source, axis=0)
    b_factors = np.append(atoms.b_factor, np.float32(np.nan))[source]
    again = (source[place] != named) & (types[residue[named]] != _UNLISTED) & (slot[named] <= C)
    far = np.linalg.norm(coordinates[place[again]] - atoms.position[named[again]], axis=1) > SAME_ATOM
    labels = ResidueLabels("", atoms.number[first], atoms.insertion_code[first].tobytes().decode("latin-1"))
    whole = Structure(
        _LETTERS[types].tobytes().decode(),
        coordinates.reshape(-1, ATOM_SLOTS, 3),
        labels,
        b_factors.reshape(-1, ATOM_SLOTS),
    )
    return first, names, types, whole, int(residue[named[again]][far][0]) if far.any() else None


def _in_polymer(whole: Structure, types: Array, hetero: Array, chain: Array) -> Array:
    """Tell a chain's residues from water, ions and ligands, free amino acids among them."""
    present = ~np.isnan(whole.coordinates[:, :, 0])
    candidate = np.where(types == _UNLISTED, present[:, : C + 1].all(axis=1), present.any(axis=1))
    sure = candidate & ~hetero & (types != _UNLISTED)
    if (sure == candidate).all():
        return sure
    indices = np.flatnonzero(candidate)
    run = np.cumsum(np.append(0, ~_take(whole, indices, "").bonded_to_next[:-1]))
    anchored = np.bincount(run, sure[indices])[run] > 0
    peptide = (np.bincount(run)[run] > 2) & (np.bincount(chain, sure)[chain[indices]] == 0)  # all HETATM
    # Ligands follow the chain in a file, so a lone modified residue between two gaps is no ligand.
    last = np.full(chain.max() + 1, -1)
    np.maximum.at(last, chain[sure], np.flatnonzero(sure))
    modified = (types[indices] != _UNLISTED) & (indices < last[chain[indices]])
    candidate[indices] = anchored | modified | peptide
    return candidate


def _group(whole: Structure, kept: Array, part: Array, chain_ids: list[str]) -> list[tuple[str, Array]]:
    """Join the parts of each chain. A part that reuses its chain's residue numbers is another molecule."""
    indices = np.flatnonzero(kept)
    if part[indices[0]] == part[indices[-1]]:
        return [(chain_ids[part[indices[0]]], indices)]
    chains: list[tuple[str, list[Array]]] = []
    latest: dict[str, tuple[list[Array], set[str]]] = {}  # by id, a chain's pieces and their labels
    for piece in np.split(indices, np.flatnonzero(np.diff(part[indices])) + 1):
        name, labels = chain_ids[part[piece[0]]], {whole.labels[i] for i in piece}
        if name not in latest or labels & latest[name][1]:
            latest[name] = [], set()
            chains.append((name, latest[name][0]))
        latest[name][0].append(piece)
        latest[name][1].update(labels)
    return [(name, np.concatenate(pieces)) for name, pieces in chains]


def _take(whole: Structure, indices: Array, chain: str) -> Structure:
    if len(indices) == len(whole):
        return replace(whole, labels=replace(whole.labels, chain=chain))
    codes = "".join(whole.labels.insertion_codes[i] for i in indices)
    return Structure(
        "".join(whole.sequence[i] for i in indices),
        whole.coordinates[indices],
        ResidueLabels(chain, whole.labels.numbers[indices], codes),
        None if whole.b_factors is None else whole.b_factors[indices],
    )


def _residue_notes(names: list[str], types: Array, kept: Array) -> list[str]:
    left_out = Counter(names[i] for i in np.flatnonzero(~kept))
    modified = {
        name: RESIDUE_NAMES[min(types[i], UNKNOWN)]
        for i, name in enumerate(names)
        if name not in _USUAL_TYPES and kept[i]
    }
    notes = [f"{name} is read as {parent}." for name, parent in modified.items() if name.upper() != parent]
    if left_out:
        notes.append(f"Left out: {', '.join(f'{count} {name}' for name, count in left_out.items())}.")
    return notes
