"""The training corpus as structures."""

import runpy
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from funnelfold.protein.residues import ATOM_SLOTS
from funnelfold.protein.structure import ResidueLabels, Structure


@dataclass(frozen=True)
class Chain:
    row: dict[str, str]  # id, cluster, split; dssp in `backbones`; resolution and unit in `full_atom`
    structure: Structure


def read_corpus(data: Path, name: str, split: str | None = None) -> Iterator[Chain]:
    """The chains of `backbones` or `full_atom`, from one split or both, through the corpus's own reader."""
    read = runpy.run_path(str(data / "corpus" / "read_corpus.py"))["read"]
    for row, atoms, highest_b in read(name):
        if split not in (None, row["split"]):
            continue
        coordinates = np.full((len(atoms), ATOM_SLOTS, 3), np.nan, np.float32)
        coordinates[:, : atoms.shape[1]] = atoms
        labels = ResidueLabels.consecutive(len(atoms), int(row.get("first_residue", 1)))
        # The corpus keeps one B-factor for the main chain and one for the side chain.
        b_factors = None if highest_b is None else np.repeat(highest_b, (4, 10), axis=1).astype(np.float32)
        yield Chain(row, Structure(row["sequence"], coordinates, labels, b_factors))


def one_per_cluster(chains: Iterator[Chain]) -> list[Chain]:
    """The first chain of each cluster, so that large families do not dominate a fit."""
    first: dict[str, Chain] = {}
    for chain in chains:
        first.setdefault(chain.row["cluster"], chain)
    return list(first.values())
