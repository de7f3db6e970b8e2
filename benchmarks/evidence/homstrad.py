"""The HOMSTRAD families: an alignment and a structure each."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from funnelfold.formats.msa import read_msa
from funnelfold.formats.structures import read_structure
from funnelfold.protein.alignment import align
from funnelfold.protein.msa import Msa
from funnelfold.protein.residues import ATOM_SLOTS
from funnelfold.protein.structure import Structure


class Family(NamedTuple):
    name: str
    msa: Msa
    structure: Structure  # a residue for each column; NaN where it was not observed


def homstrad_families(data: Path, part: slice = slice(None)) -> Iterator[Family]:
    """In the order of their names. GREMLIN's solver was tuned on `slice(0, None, 4)`."""
    for path in sorted((data / "alignments/homstrad").glob("*.a3m.gz"))[part]:
        name = path.name.partition(".")[0]
        msa, native = read_msa(path), read_structure(path.with_name(f"{name}.pdb.gz"))
        coordinates = np.full((len(msa.sequence), ATOM_SLOTS, 3), np.nan, np.float32)
        pairs = align(Structure.numbered(msa.sequence, np.zeros_like(coordinates)), native)
        same = msa.rows[0, pairs.first] == native.types[pairs.second]
        coordinates[pairs.first[same]] = native.coordinates[pairs.second[same]]
        yield Family(name, msa, Structure.numbered(msa.sequence, coordinates))
