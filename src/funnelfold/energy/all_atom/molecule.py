"""A complete structure as the flat arrays that the energy's kernels read."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from funnelfold.energy.all_atom.forms import FEWEST_BONDS
from funnelfold.energy.all_atom.parameters import fitted_atoms
from funnelfold.energy.all_atom.torsion_tables import CHI_SYMMETRY, ramachandran_maps
from funnelfold.protein import topology
from funnelfold.protein.geometry import dihedrals
from funnelfold.protein.hydrogens import with_hydrogens
from funnelfold.protein.residues import ALPHABET, ATOM_SLOTS, CA, CB, CHI_COUNTS, CHI_PATHS, CYSTEINE, C, N
from funnelfold.protein.restraints import NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.topology import PARENT, SULFUR
from funnelfold.protein.vectors import Array

TERMS = (
    "repulsion",
    "attraction",
    "solvation",
    "electrostatics",
    "hydrogen_bonds",
    "ramachandran",
    "rotamers",
    "omega",
    "rotors",
    "crowding",
    "disulfides",
    "restraints",
)
REPULSION, ATTRACTION, SOLVATION, ELECTROSTATICS, HYDROGEN_BONDS, RAMACHANDRAN, ROTAMERS = range(7)
OMEGA, ROTORS, CROWDING, DISULFIDES, RESTRAINTS = range(7, len(TERMS))

OMEGA_STIFFNESS = 55.0  # kcal/mol/rad², for the spread of 6 degrees in crystals
# Half the barrier of each group that turns, in kcal/mol, and the number of its minima.
ROTOR_TORSIONS = {"C": (0.2, 3), "K": (0.7, 3), "S": (0.2, 3), "T": (0.2, 3), "Y": (1.5, 2)}
# A disulfide's length in Å and the cosine of its CB-SG-SG angles, each with its stiffness in kcal/mol.
DISULFIDE_BOND, DISULFIDE_ANGLE = (2.04, 150.0), (math.cos(math.radians(104)), 120.0)
DISULFIDE_TWIST = 3.5  # half the barrier about the S-S bond, kcal/mol
DISULFIDE_REWARD = 2.5  # kcal/mol

RESIDUE = np.dtype(
    [
        ("start", np.int32),  # of its atoms, which begin with N, CA, C, O
        ("stop", np.int32),
        ("amino_acid", np.int32),
        ("bonded", np.int32),  # to the next residue
        ("partner", np.int32),  # in a disulfide; otherwise itself
        ("ramachandran", np.int32),
        ("chi_count", np.int32),
        ("doubled", np.int32),  # the chi angle that has symmetry, or -1
    ]
)
# depth * (1 - sign * cos(folds * angle)), counted as the part `term`
TORSION = np.dtype(
    [(name, np.int32) for name in ("a", "b", "c", "d", "term", "folds")]
    + [("sign", np.float32), ("depth", np.float32)]
)

_CHI_PATHS = np.array([(path + (N,) * 7)[:7] for path in CHI_PATHS])
_DOUBLED = np.where(CHI_SYMMETRY.max(axis=1) > 1, CHI_SYMMETRY.argmax(axis=1), -1)
_ROTOR_TERMS = np.array([ROTOR_TORSIONS.get(letter, (0, 0)) for letter in ALPHABET])


def _rotor_path(kind: int) -> list[int]:
    path = [int(topology.IS_ROTATABLE[kind].argmax())]
    for _ in range(3):
        path.insert(0, PARENT[kind, path[0]])
    return path


ROTOR_PATHS = np.array([_rotor_path(kind) for kind in range(len(ALPHABET))])  # (21, 4), ending at a hydrogen


class Molecule(NamedTuple):
    """All that stays the same while the n atoms move."""

    atoms: Array  # (n,) `parameters.ATOM`
    residues: Array  # (L,) RESIDUE
    slots: Array  # (L, 27) the atom in each, or -1
    chi_paths: Array  # (L, 7) atoms
    torsions: Array  # TORSION
    bridges: Array  # (D, 4) the CB, SG, SG and CB of each disulfide
    close_pairs: Array  # (P, 2) atoms too few bonds apart for the pair terms, yet able to clash
    restrained: Array  # (R, 2) atoms
    curves: Array  # (R, knots)


def records(dtype: np.dtype, *columns: Array | float) -> Array:
    records = np.empty(np.shape(columns[0]), dtype)
    for name, column in zip(dtype.names or (), columns, strict=True):
        records[name] = column
    return records


def _rotor_terms(index: Array, types: NDArray[np.uint8]) -> Array:
    paths = np.take_along_axis(index, ROTOR_PATHS[types], axis=1)
    depths, folds = _ROTOR_TERMS[types].T
    terms = records(TORSION, *paths.T, ROTORS, folds, (-1) ** folds, depths)
    return terms[(depths > 0) & (paths[:, -1] >= 0)]


@cache
def _close_slots() -> tuple[Array, Array]:
    """The slots of each type's close pairs (row 21 k + 21 + m: across the peptide bond from k to m), padded.

    As in MolProbity, atoms can clash from four bonds apart, or five if one is a hydrogen.
    """
    separation, hydrogen, atoms = topology.BOND_SEPARATION, topology.IS_HYDROGEN, fitted_atoms()
    within = np.triu(separation > 3 + (hydrogen[:, :, None] | hydrogen[:, None]))
    within &= separation < topology.UNCONNECTED
    this, following = np.s_[:, None, :, None], np.s_[None, :, None, :]
    bonds = separation[:, C][this] + 1 + separation[:, N][following]
    across = bonds > 3 + (hydrogen[this] | hydrogen[following])
    across &= atoms["from_c"][this] + atoms["from_n"][following] < FEWEST_BONDS
    flags = np.concatenate([within, *across]).reshape(-1, topology.ALL_SLOTS**2)
    counts = flags.sum(axis=1)
    slots = np.stack(divmod(np.argsort(~flags, axis=1)[:, : counts.max()], topology.ALL_SLOTS), axis=-1)
    slots[len(ALPHABET) :, :, 1] += topology.ALL_SLOTS
    return slots, np.arange(counts.max()) < counts[:, None]


def _close_pairs(index: Array, types: NDArray[np.uint8], bonded: NDArray[np.bool_]) -> Array:
    slots, used = _close_slots()
    linked, kinds = np.flatnonzero(bonded), types.astype(np.int64)
    owners = np.append(np.arange(len(types)), linked)
    rows = np.append(kinds, len(ALPHABET) * (kinds[linked] + 1) + kinds[linked + 1])
    which, column = np.nonzero(used[rows])
    pairs = index.take(owners[which, None] * topology.ALL_SLOTS + slots[rows[which], column])
    return pairs.compress(np.minimum(*pairs.T) >= 0, axis=0)


def build_molecule(
    structure: Structure, disulfides: NDArray[np.int64], restraints: Restraints = NO_RESTRAINTS
) -> tuple[Molecule, Floats]:
    """The molecule and its (n, 3) coordinates, from a structure with every heavy atom.

    `disulfides` holds (D, 2) residue indices. Each peptide bond is held cis or trans, whichever it is now.
    """
    types, bonded = structure.types, structure.bonded_to_next
    slots = with_hydrogens(structure)
    slots[disulfides.ravel(), ROTOR_PATHS[CYSTEINE, -1]] = np.nan
    present = np.isfinite(slots[..., 0])
    index = np.where(present, present.cumsum().reshape(present.shape) - 1, -1).astype(np.int32)
    owners, places = np.nonzero(present)
    xyz = slots[owners, places]
    atoms = fitted_atoms().take(types[owners] * np.int64(topology.ALL_SLOTS) + places)
    for field in ("base", "second_base"):
        atoms[field] = index[owners, atoms[field]]

    following = np.roll(index, -1, axis=0)
    peptides = np.stack([index[:, CA], index[:, C], following[:, N], following[:, CA]])
    omega = np.where(bonded, dihedrals(*xyz[peptides]), math.pi)
    planes = records(TORSION, *peptides, OMEGA, 1, np.copysign(1, np.cos(omega)), OMEGA_STIFFNESS)
    bridges = np.ascontiguousarray(index[disulfides[:, [0, 0, 1, 1]], [CB, SULFUR, SULFUR, CB]])
    twists = records(TORSION, *bridges.T, DISULFIDES, 2, -1, DISULFIDE_TWIST)
    torsions = np.concatenate([planes[bonded], _rotor_terms(index, types), twists])

    partners = np.arange(len(types))
    partners[disulfides] = disulfides[:, ::-1]
    starts, maps = index[:, N], ramachandran_maps(types, bonded, omega)
    stops = starts + present.sum(axis=1)
    residues = records(
        RESIDUE, starts, stops, types, bonded, partners, maps, CHI_COUNTS[types], _DOUBLED[types]
    )
    chi_paths = np.take_along_axis(index, _CHI_PATHS[types], axis=1)
    close_pairs = _close_pairs(index, types, bonded)
    restrained = np.where(present, index, index[:, CA, None])[restraints.residues, restraints.atoms]
    curves = np.ascontiguousarray(restraints.curves)
    return Molecule(
        atoms, residues, index, chi_paths, torsions, bridges, close_pairs, restrained, curves
    ), xyz


def heavy_atoms(molecule: Molecule, xyz: Floats) -> Floats:
    """(L, 14, 3), as a `Structure` holds them."""
    index = molecule.slots[:, :ATOM_SLOTS]
    return np.where(index[..., None] >= 0, xyz[index], np.float32(np.nan))
