"""Setting a reference structure beside a contact map."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from funnelfold.api.score import one_model
from funnelfold.errors import InputError
from funnelfold.progress import Progress
from funnelfold.protein.residues import ATOM_SLOTS
from funnelfold.protein.structure import Structure
from funnelfold.scores.contacts import contact_points
from funnelfold.scores.pairing import pair

FEWEST_PLACED = 0.5  # the share of a reference's residues whose CB must be known


@dataclass(frozen=True, eq=False)
class Reference:
    structure: Structure
    positions: NDArray[np.intp]  # each residue's index in the map, or -1


def reference_chains(path: Path, chain: str | None, progress: Progress) -> tuple[Structure, ...]:
    chains = one_model(path, 1, "Reference", progress).named(chain)
    usable = tuple(each for each in chains if np.isfinite(contact_points(each)[:, 0]).mean() >= FEWEST_PLACED)
    if not usable:
        raise InputError(f"{path}: contacts are between CB atoms, and it has neither those nor a backbone.")
    return usable


def match_by_sequence(
    source: Path, sequence: str, chains: tuple[Structure, ...], progress: Progress
) -> Reference:
    unbroken = Structure.numbered(sequence, np.zeros((len(sequence), ATOM_SLOTS, 3)))
    try:
        pairing = pair([unbroken], chains)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None
    positions = np.full(len(pairing.reference), -1)
    positions[pairing.alignment.second] = pairing.alignment.first
    progress.note(
        f"{len(pairing.alignment)} of {len(sequence)} residues match {_chain(pairing.reference)}: "
        f"{pairing.identity:.0%} identical, covering {pairing.coverage:.0%}."
    )
    return Reference(pairing.reference, positions)


def match_by_number(
    source: Path, pairs: NDArray[np.integer], chains: tuple[Structure, ...], progress: Progress
) -> tuple[Reference, int]:
    """For (R, 2) residue numbers without a sequence: the longest chain, and the map's first number."""
    structure = max(chains, key=len)
    numbers = structure.labels.numbers.astype(np.intp)
    plain = np.array(list(structure.labels.insertion_codes)) == " "
    inside = int(np.isin(pairs, numbers[plain]).all(axis=1).sum())
    remedy = "add the sequence to the file, above its first pair, to match by that"
    where = f"{_chain(structure)}, numbered {numbers.min()} to {numbers.max()}"
    if len(np.unique(numbers[plain])) < plain.sum():
        raise InputError(f"{source}: has no sequence, and residue numbers repeat in {where}; {remedy}.")
    if not inside:
        raise InputError(f"{source}: has no sequence, and none of its pairs lies in {where}; {remedy}.")
    progress.note(
        f"{source} has no sequence, so residues are matched by number: {inside} of its {len(pairs)} pairs "
        f"lie in {where}." + (" --chain picks another." if len(chains) > 1 else "")
    )
    first = int(min(numbers.min(), pairs.min()))
    return Reference(structure, np.where(plain, numbers - first, -1)), first


def _chain(structure: Structure) -> str:
    return f"chain {structure.labels.chain} of the reference" if structure.labels.chain else "the reference"
