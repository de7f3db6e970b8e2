"""The atoms that an NMR program's name stands for: IUPAC, XPLOR, CYANA, NEF and NMR-STAR conventions."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from funnelfold.protein.residues import ALPHABET, PROLINE, N
from funnelfold.protein.topology import ELEMENTS, IS_AROMATIC, IS_HYDROGEN, PARENT, SLOT_NAMES

LONGEST_NAME = 8
# Hydrogens that only some protonation states have, with the atom that bears each.
_OPTIONAL = {"H": {"HD1": "ND1"}, "D": {"HD1": "OD1", "HD2": "OD2"}, "E": {"HE1": "OE1", "HE2": "OE2"}}
# Names that swap when a group turns, so that two files need not agree on them.
_SWAPPING = {
    "F": ("HD[12]", "HE[12]", "CD[12]", "CE[12]"),
    "D": ("OD[12]",),
    "E": ("OE[12]",),
    "R": ("HH[12][12]", "NH[12]"),
}
_SWAPPING["Y"] = _SWAPPING["F"]
_WILDCARDS = str.maketrans({"#": r"\d*", "%": r"\d*", "*": ".*", "+": r"\d", "X": r"\d", "Y": r"\d"})


class Atom(NamedTuple):
    slot: int
    loose: bool  # a hydrogen whose direction the heavy atoms do not fix; `slot` is the atom that bears it


def _siblings(kind: int, slot: int) -> list[int]:
    return np.flatnonzero(IS_HYDROGEN[kind] & (PARENT[kind] == PARENT[kind, slot])).tolist()


@cache
def _atoms(kind: int) -> dict[str, Atom]:
    slots = {name: slot for slot, name in enumerate(SLOT_NAMES[kind].tolist()) if name}
    atoms = {name: Atom(slot, False) for name, slot in slots.items()}
    for name, slot in slots.items():
        if IS_HYDROGEN[kind, slot] and ELEMENTS[kind, PARENT[kind, slot]] in "OS":
            atoms[name] = Atom(int(PARENT[kind, slot]), True)
    optional = _OPTIONAL.get(ALPHABET[kind], {})
    return atoms | {name: Atom(slots[bearer], True) for name, bearer in optional.items()}


def _iupac(kind: int, name: str) -> str:
    atoms = _atoms(kind)
    if old := re.fullmatch(r"([123])(H\w*)", name):  # the PDB's old names: 1HB is HB2, but 1HD1 is HD11
        return f"{old[2]}{int(old[1]) + (f'{old[2]}1' not in atoms)}"
    if ALPHABET[kind] == "I":
        name = re.sub(r"^CD$", "CD1", re.sub(r"^HD[23]$", "HD11", name))
    if name not in atoms and name.endswith("1") and f"{name[:-1]}3" in atoms:
        return f"{name[:-1]}3"  # XPLOR counts a methylene's hydrogens 2, 1
    return {"HN": "H", "OT1": "O"}.get(name, name)


def _matching(kind: int, name: str) -> list[str]:
    atoms = _atoms(kind)
    if name == "QR":
        rings = IS_HYDROGEN[kind] & IS_AROMATIC[kind, PARENT[kind]]
        return SLOT_NAMES[kind, rings].tolist()
    if pseudo := re.fullmatch(r"(QQ|Q|M)([A-Z]\d?)", name):
        found = [each for each in atoms if re.fullmatch(rf"H{pseudo[2]}\d*", each)]
        methyls = [
            each for each in found if len(_siblings(kind, atoms[each].slot)) == 3 and not atoms[each].loose
        ]
        others = [each for each in found if each not in methyls and not atoms[each].loose]
        return methyls if pseudo[1] == "M" else others or found
    if name in atoms:
        return [name]
    pattern = re.sub(r"^HN(?=[#%*]$)", "H$", name)
    found = [each for each in atoms if re.fullmatch(pattern.translate(_WILDCARDS), each)]
    return found or [
        each for each in atoms if re.fullmatch(rf"{name}\d", each) and name[0] == "H" and name.isalnum()
    ]


@lru_cache(maxsize=4096)
def atoms_named(kind: int, name: str) -> tuple[Atom, ...]:
    """In a residue of this type; none if it has no such atom.

    One hydrogen of a methyl group or of a flipping ring stands for all that it exchanges with, and one that
    is not assigned stereospecifically (NEF's x and y) for both candidates.
    """
    name, atoms = re.sub(r"([#%*])[#%*]+", r"\1", name.upper()), _atoms(kind)
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[A-Z0-9][A-Z0-9#%*+]*", name):
        return ()
    if re.fullmatch(r"H[TN]?[123]|HT[#%*]", name):
        return (Atom(N, True),)  # of the amino terminus
    if name in ("H", "HN") and kind == PROLINE:
        return ()
    found = set(_matching(kind, _iupac(kind, name)))
    for group in _SWAPPING.get(ALPHABET[kind], ()):
        members = {each for each in atoms if re.fullmatch(group, each)}
        found |= members if members & found else set()
    chosen = {atoms[each] for each in found}
    for atom in [each for each in chosen if IS_HYDROGEN[kind, each.slot]]:
        if len(group_slots := _siblings(kind, atom.slot)) == 3:
            chosen |= {Atom(slot, False) for slot in group_slots}
    return tuple(sorted([each for each in chosen if not each.loose] or chosen))
