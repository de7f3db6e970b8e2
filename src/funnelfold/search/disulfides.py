"""Which cysteines are bonded, and the pair of chi angles that bonds them with least strain."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from funnelfold.energy.all_atom.molecule import DISULFIDE_ANGLE, DISULFIDE_BOND, DISULFIDE_TWIST, Molecule
from funnelfold.protein.geometry import dihedrals
from funnelfold.protein.residues import ATOM_SLOTS, CA, CB, CYSTEINE, N
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.topology import LONGEST_DISULFIDE, SULFUR
from funnelfold.search.rotamers import build_side_chains

CB_REACH = 4.8  # Å between the CB atoms of cysteines that may be bonded
MOST_STRAIN = 8.0  # kcal/mol, for a bond that the input does not have
GIVE = 0.4  # the share of a bond's strain that is left once the backbone has yielded to it
LEAST_RELIEF = 1.0  # kcal/mol for which a bonded pair turns
CHIS = np.radians(np.add.outer((-65, 180, 65), np.arange(-30, 31, 10)).ravel())
CHI_STRAINS = np.add.outer((0.0, 0.3, 0.8), (np.arange(-30, 31, 10) / 20) ** 2).ravel()  # kcal/mol


def _sulfur_places(residues: Floats) -> Floats:
    """(..., CHIS, 3) for (..., 14, 3) cysteines."""
    trials = residues.reshape(-1, ATOM_SLOTS, 3).repeat(len(CHIS), axis=0)
    chis = np.resize(CHIS, (len(trials), 1))
    chosen = np.broadcast_to(np.arange(ATOM_SLOTS) == SULFUR, trials.shape[:2]).copy()
    build_side_chains(trials, np.full(len(trials), CYSTEINE, np.uint8), chis, chosen)
    return trials[:, SULFUR].reshape(*residues.shape[:-2], -1, 3)


def _bond_strains(cb: Floats, sulfurs: Floats) -> NDArray[np.float64]:
    """(P, K, K) energies of P pairs, from (P, 2, 3) CB atoms and their (P, 2, K, 3) sulfurs."""
    path = cb[:, 0, None, None], sulfurs[:, 0, :, None], sulfurs[:, 1, None], cb[:, 1, None, None]
    bond = path[2] - path[1]
    lengths = np.linalg.norm(bond, axis=-1).clip(1e-3)
    strains = DISULFIDE_BOND[1] / 2 * (lengths - DISULFIDE_BOND[0]) ** 2
    strains += DISULFIDE_TWIST * (1 + np.cos(2 * dihedrals(*path)))
    for arm in (path[0] - path[1], path[2] - path[3]):
        cosines = (arm * bond).sum(axis=-1) / (np.linalg.norm(arm, axis=-1) * lengths)
        strains += DISULFIDE_ANGLE[1] / 2 * (cosines - DISULFIDE_ANGLE[0]) ** 2
    return GIVE * strains


def _strains(cb: Floats, sulfurs: Floats) -> NDArray[np.float64]:
    return _bond_strains(cb, sulfurs) + np.add.outer(CHI_STRAINS, CHI_STRAINS)


def add_disulfides(
    structure: Structure, given: NDArray[np.bool_], wanted: set[tuple[int, int]]
) -> NDArray[np.int64]:
    """Keep the bonds of given sulfurs. Join wanted pairs in reach, then those that meet without strain."""
    atoms, cysteines = structure.coordinates, np.flatnonzero(structure.types == CYSTEINE)
    near = KDTree(atoms[cysteines, CB]).query_pairs(CB_REACH, output_type="ndarray")
    if not len(near):
        return np.empty((0, 2), np.int64)
    pairs = cysteines[near]
    sulfurs = _sulfur_places(atoms[pairs])
    strains = _strains(atoms[pairs, CB], sulfurs)
    settled = given[pairs].all(axis=1)
    joined = (
        np.linalg.norm(atoms[pairs[:, 0], SULFUR] - atoms[pairs[:, 1], SULFUR], axis=1) < LONGEST_DISULFIDE
    )
    costs = np.where(settled, np.where(joined, -math.inf, math.inf), strains.min(axis=(1, 2)))
    asked = np.array([(i, j) in wanted for i, j in pairs.tolist()])
    costs[asked] = np.where((settled & joined)[asked], -math.inf, -1 / (1 + strains[asked].min(axis=(1, 2))))
    settled &= joined
    bonds: list[int] = []
    for p in np.argsort(costs, kind="stable"):
        if costs[p] < MOST_STRAIN and not np.isin(pairs[p], pairs[bonds]).any():
            bonds.append(p)
            if not settled[p]:
                atoms[pairs[p], SULFUR] = sulfurs[p, [0, 1], divmod(strains[p].argmin(), len(CHIS))]
    return pairs[bonds]


def repack_disulfides(molecule: Molecule, xyz: Floats) -> None:
    """Turn each bonded pair, in place, to the chi angles that suit the backbone as it now is."""
    partners = molecule.residues["partner"]
    for i in np.flatnonzero(partners > np.arange(len(partners))):
        slots = molecule.slots[[i, partners[i]]]
        pair = xyz[slots[:, :ATOM_SLOTS]]
        cb = pair[None, :, CB]
        strains = _strains(cb, _sulfur_places(pair)[None])[0]
        if strains.min() > _bond_strains(cb, pair[None, :, SULFUR, None]).item() - LEAST_RELIEF:
            continue
        for atoms, own, choice in zip(pair, slots, divmod(strains.argmin(), len(CHIS)), strict=True):
            axis, turn = atoms[CB] - atoms[CA], CHIS[choice] - dihedrals(*atoms[[N, CA, CB, SULFUR]])
            moved = own[(own >= 0) & (molecule.atoms["in_side_chain"][own] > 0)]
            rotation = Rotation.from_rotvec(turn * axis / np.linalg.norm(axis))
            xyz[moved] = rotation.apply(xyz[moved] - atoms[CB]) + atoms[CB]
