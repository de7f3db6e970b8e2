"""A chain's neighbours in its crystal and in its oligomer, and the residues that touch them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import gemmi
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from funnelfold.errors import InputError
from funnelfold.formats.entries import LIGAND, OWN, POLYMER, WATER, Entry, motion
from funnelfold.protein.structure import Structure
from funnelfold.protein.superposition import Superposition
from funnelfold.protein.vectors import Array

KINDS = "crystal", "oligomer", "ligand"
CONTACT = 4.0  # Å between heavy atoms
LEAST_VOLUME = 12.0  # Å³ of the cell for each heavy atom; protein alone takes about 17
OVERLAP, MOST_OVERLAPPING = 2.0, 0.08  # Å, and the share of its atoms that a placed model can have so close
SAME_COPY = 0.5  # Å

IDENTITY = Superposition(np.eye(3), np.zeros(3), 0.0)


class Image(NamedTuple):
    """A copy of all that the file holds."""

    operator: str  # such as -x,y+1/2,-z+1
    motion: Superposition


def _operators(entry: Entry, lowest: Array, highest: Array) -> Iterator[Image]:
    """Those whose copy's bounding box meets this one, in fractions of the cell."""
    parsed, places = entry.parsed, entry.atoms.places
    local = [("", gemmi.Transform()), *((f" (NCS {x.id})", x.tr) for x in parsed.ncs if not x.given)]
    for (suffix, first), operator in itertools.product(local, parsed.find_spacegroup().operations()):
        seitz = np.array(operator.float_seitz())
        fractions = motion(parsed.cell.frac.combine(first)).apply(places) @ seitz[:3, :3].T + seitz[:3, 3]
        limits = np.ceil(lowest - fractions.max(axis=0)), np.floor(highest - fractions.min(axis=0)) + 1
        for cells in itertools.product(*map(range, *np.array(limits, int))):
            shifted = operator.translated([gemmi.Op.DEN * count for count in cells])
            if suffix or shifted != gemmi.Op():
                yield Image(
                    shifted.triplet() + suffix, motion(parsed.cell.op_as_transform(shifted).combine(first))
                )


def crystal_images(entry: Entry, reach: float) -> list[Image]:
    """The copies that come within `reach` Å of the chain. Refuses a cell that cannot be the chain's."""
    cell, atoms = entry.parsed.cell, entry.atoms[entry.atoms.roles != WATER]
    if not entry.is_crystal:
        raise InputError(
            f"{entry.path}: has no unit cell and space group (CRYST1), so no crystal neighbours."
        )
    own, group = atoms.places[atoms.roles == OWN], entry.parsed.find_spacegroup()
    if not cell.volume > LEAST_VOLUME * len(own) * len(group.operations()):
        raise InputError(f"{entry.path}: its unit cell is too small to hold the chain in {group.hm}.")
    fractions = motion(cell.frac).apply(own)
    margins = reach * np.linalg.norm(motion(cell.frac).rotation, axis=1)
    images, tree, overlapping = [], KDTree(atoms.places), np.zeros(len(own), bool)
    for image in _operators(entry, fractions.min(axis=0) - margins, fractions.max(axis=0) + margins):
        back = (own - image.motion.translation) @ image.motion.rotation
        distances = tree.query(back, distance_upper_bound=reach)[0]
        overlapping |= distances < OVERLAP
        images += [image] if distances.min() < reach else []
    if overlapping.mean() > MOST_OVERLAPPING:
        raise InputError(
            f"{entry.path}: {overlapping.mean():.0%} of the chain's atoms lie inside its crystal neighbours, "
            f"so it is not placed in this cell of {group.hm}. Place it first, as molecular replacement does."
        )
    return images


@dataclass(frozen=True, eq=False)
class Contacts:
    counts: dict[str, NDArray[np.int64]]  # for each of KINDS, (L,) pairs of atoms in contact
    partners: list[list[str]]  # of each residue


def _neighbours(entry: Entry, images: list[Image]) -> Iterator[tuple[str, str, Array]]:
    """The kind, name and atoms of every molecule around the chain."""
    atoms, assembly = entry.atoms, entry.assembly()
    copies = [Image("", IDENTITY), *images]
    parts = assembly or [(np.ones(len(atoms.roles), bool), IDENTITY)]
    for name in np.unique(atoms.molecules[atoms.roles == LIGAND]):
        yield "ligand", name, atoms.places[(atoms.roles == LIGAND) & (atoms.molecules == name)]
    for role, name in sorted(set(zip(atoms.roles.tolist(), atoms.molecules.tolist(), strict=True))):
        if role > POLYMER:
            continue
        members = (atoms.roles == role) & (atoms.molecules == name)
        places = atoms.places[members]
        in_oligomer = [each for chosen, each in parts if chosen[members].any()]
        seen = [places] if role == OWN else []
        for operator, each in [*copies, *(Image("in the assembly", each) for each in in_oligomer)]:
            moved = each.apply(places)
            if not any(abs(moved - other).max() < SAME_COPY for other in seen):
                seen.append(moved)
                same = (abs(moved - other.apply(places)).max() < SAME_COPY for other in in_oligomer)
                yield "oligomer" if any(same) else "crystal", f"{name} {operator}".strip(), moved


def find_contacts(entry: Entry, chain: Structure, images: list[Image]) -> Contacts:
    """Chains of the file's biological assembly are the oligomer; without one, all chains of the file are."""
    residues, slots = np.nonzero(np.isfinite(chain.coordinates[..., 0]))
    tree = KDTree(chain.coordinates[residues, slots])
    contacts = Contacts(
        {kind: np.zeros(len(chain), np.int64) for kind in KINDS}, [[] for _ in chain.sequence]
    )
    for kind, name, places in _neighbours(entry, images):
        touching = residues[tree.sparse_distance_matrix(KDTree(places), CONTACT, output_type="ndarray")["i"]]
        contacts.counts[kind] += np.bincount(touching, minlength=len(chain))
        for residue in np.unique(touching):
            contacts.partners[residue].append(str(name))
    return contacts
