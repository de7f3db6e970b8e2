"""Give a structure every heavy atom and its disulfides, as the all-atom energy needs."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.protein.geometry import build_backbone, dihedrals
from funnelfold.protein.residues import ATOM_SLOTS, CA, CB, HAS_ATOM, PROLINE, C, N, O
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.superposition import superpose
from funnelfold.protein.validation import broken_bonds, inverted_branches
from funnelfold.search.disulfides import add_disulfides
from funnelfold.search.rotamers import build_side_chains, common_chis

FURTHEST_CB = 0.5  # Å from its ideal place, beyond which CB is rebuilt

_BEYOND_CB = np.arange(ATOM_SLOTS) > CB
_MAIN_CHAIN = slice(N, C + 1)


@dataclass(frozen=True, eq=False)
class Completed:
    """The residues of `original` that have N, CA and C, with all their heavy atoms."""

    original: Structure
    modelled: NDArray[np.bool_]  # for each original residue
    structure: Structure
    disulfides: NDArray[np.int64]  # (D, 2)
    given: NDArray[np.bool_]  # the side chain is the original's, not a placeholder

    def restored(self, coordinates: Floats) -> Structure:
        """The original with new coordinates. A residue left out moves with the nearest one modelled."""
        before, kept = self.original.coordinates, np.flatnonzero(self.modelled)
        after = before.copy()
        after[kept] = coordinates
        for i in np.flatnonzero(~self.modelled):
            guide = kept[abs(kept - i).argmin()]
            motion = superpose(before[guide, _MAIN_CHAIN], after[guide, _MAIN_CHAIN])
            after[i] = before[i] @ motion.rotation.T + motion.translation
        return replace(self.original, coordinates=after)


def _add_oxygens(structure: Structure) -> None:
    atoms = structure.coordinates
    for i in np.flatnonzero(np.isnan(atoms[:, O, 0])):
        psi = (
            dihedrals(atoms[i, N], atoms[i, CA], atoms[i, C], atoms[i + 1, N])
            if structure.bonded_to_next[i]
            else math.pi
        )
        ideal = build_backbone("G", np.array([[0, psi, 0]])).coordinates[0]
        motion = superpose(ideal[_MAIN_CHAIN], atoms[i, _MAIN_CHAIN])
        atoms[i, O] = atoms[i, C] + motion.rotation @ (ideal[O] - ideal[C])


def _add_side_chains(structure: Structure, keep: bool) -> NDArray[np.bool_]:
    """Replace what is absent or malformed, and return where the side chain is still the one given."""
    atoms, types = structure.coordinates, structure.types
    expected, chis = HAS_ATOM[types], common_chis()[types]
    ideal = atoms.copy()
    build_side_chains(ideal, types, chis, expected & ~_BEYOND_CB)
    sound_cb = np.linalg.norm(atoms[:, CB] - ideal[:, CB], axis=1) < FURTHEST_CB
    given = keep & sound_cb & (np.isfinite(atoms[..., 0]) == expected).all(axis=1)
    if given.any():
        residues, _, outer = broken_bonds(structure).T
        given[residues[outer >= CB]] = False
        given &= ~inverted_branches(structure)
    # Proline's ring closes only on its own narrow angle at CA.
    chosen = expected & _BEYOND_CB & ~given[:, None]
    chosen[:, CB] = expected[:, CB] & ~given & (~sound_cb | (types == PROLINE))
    build_side_chains(atoms, types, chis, chosen)
    return given


def complete(
    original: Structure, keep_side_chains: bool = True, bridges: Iterable[tuple[int, int]] = ()
) -> Completed:
    """Fill in absent atoms. A side chain that lacks any, or is malformed, gets its commonest rotamer.

    `bridges` are pairs of cysteines, the lower index first, to be joined whatever the strain.
    """
    modelled = np.isfinite(original.coordinates[:, _MAIN_CHAIN].sum(axis=(1, 2)))
    if not modelled.any():
        raise InputError("No residue has all of N, CA and C, so there is no backbone to put side chains on.")
    sequence = "".join(letter for letter, kept in zip(original.sequence, modelled, strict=True) if kept)
    structure = Structure.numbered(sequence, original.coordinates[modelled])
    _add_oxygens(structure)
    given = _add_side_chains(structure, keep_side_chains)
    index = modelled.cumsum() - 1
    wanted = {(index[i], index[j]) for i, j in bridges if modelled[i] and modelled[j]}
    return Completed(original, modelled, structure, add_disulfides(structure, given, wanted), given)
