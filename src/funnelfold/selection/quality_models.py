"""Making any chain fit to be judged: its gaps, its place in its sequence, and a sound backbone."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.protein.alignment import align
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.msa import LONGEST_QUERY
from funnelfold.protein.residues import CA, CB, UNKNOWN
from funnelfold.protein.structure import ResidueLabels, Structure
from funnelfold.protein.validation import geometry_faults
from funnelfold.search.backbone import fit_backbone

SHORTEST_MODEL = 10  # residues
LONGEST_MENDED = 5.0  # Å between CA atoms of consecutive numbers; a wider break hides missing residues
LONGEST_GAP = 30  # unknown residues that stand for a gap
STRIDE = 3.0  # Å that each of them spans at most
CA_STEPS = 3.0, 4.6  # Å, within which the median step of any protein lies


def take(structure: Structure, kept: NDArray[np.intp]) -> Structure:
    labels = structure.labels
    return Structure(
        "".join(structure.sequence[i] for i in kept),
        structure.coordinates[kept],
        ResidueLabels(labels.chain, labels.numbers[kept], "".join(labels.insertion_codes[i] for i in kept)),
    )


def traced(structure: Structure) -> Structure:
    """The residues that have a CA atom. Refuses what is too short, too long or no protein's shape."""
    structure = take(structure, np.flatnonzero(np.isfinite(structure.coordinates[:, CA, 0])))
    if not SHORTEST_MODEL <= len(structure) <= LONGEST_QUERY:
        raise InputError(
            f"its chain has {len(structure)} CA atoms; it needs {SHORTEST_MODEL} to {LONGEST_QUERY}."
        )
    steps = np.linalg.norm(np.diff(structure.ca, axis=0), axis=1)
    if not CA_STEPS[0] < np.median(steps) < CA_STEPS[1]:
        raise InputError(f"its CA atoms are {np.median(steps):.2f} apart, not 3.8; coordinates must be in Å.")
    if steps.min() < 0.1:
        first, second = (structure.labels[int(steps.argmin()) + k] for k in range(2))
        raise InputError(
            f"residues {first} and {second} lie in one place; remove those that were not modelled."
        )
    return structure


def missing_after(structure: Structure) -> NDArray[np.int64]:
    """(L - 1,) residues that are absent after each. None are where the chain is bonded, or merely torn."""
    steps, skipped = (
        np.linalg.norm(np.diff(structure.ca, axis=0), axis=1),
        np.diff(structure.labels.numbers) - 1,
    )
    needed = np.where(steps > LONGEST_MENDED, np.ceil(steps / STRIDE) - 1, 0)
    counts = np.where(skipped > 0, skipped, needed).clip(max=LONGEST_GAP)
    return np.where(structure.bonded_to_next[:-1], 0, counts).astype(np.int64)


def spelled_out(structure: Structure) -> tuple[str, NDArray[np.intp]]:
    """The sequence with X for the residues of each gap, and where the structure's own lie in it."""
    positions = np.append(0, np.cumsum(missing_after(structure) + 1))
    letters = np.full(positions[-1] + 1, "X")
    letters[positions] = list(structure.sequence)
    return "".join(letters), positions


def unplaced(sequence: str, first: int = 1) -> Structure:
    """An extended chain, to align models with."""
    return Structure.numbered(
        sequence, build_backbone(sequence, np.full((len(sequence), 3), np.nan)).coordinates, first
    )


def positions_in(structure: Structure, sequence: str) -> NDArray[np.intp] | None:
    """Where each residue lies in a longer sequence of the same protein; None unless all are found."""
    blank = unplaced(sequence)
    pairs = align(structure, blank)
    own, other = structure.types[pairs.first], blank.types[pairs.second]
    same = (own == other) | (own == UNKNOWN) | (other == UNKNOWN)
    return pairs.second if same.sum() == len(structure) else None


def unsound(structure: Structure) -> list[str]:
    """The faults of its geometry. Gaps and cis peptides may be true, and are none."""
    return [fault for fault in geometry_faults(structure) if " follows a " not in fault]


def mended(structure: Structure) -> Structure:
    """With every main-chain atom, and bonded wherever no residue is missing. CA atoms barely move."""
    bonded = np.append(missing_after(structure) == 0, False)
    if np.isfinite(structure.coordinates[:, :CB]).all() and (bonded == structure.bonded_to_next).all():
        return structure
    return replace(fit_backbone(structure, structure.ca, loyalty=8.0, bonded=bonded), b_factors=None)
