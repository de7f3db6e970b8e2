"""Stretches that do not fold as a soluble domain does."""

from typing import Literal, NamedTuple

import numpy as np

from funnelfold.protein.local_structure import BURIAL_BINS, LocalStructure
from funnelfold.protein.structure import Floats

SHORTEST_TAIL = 20


class Region(NamedTuple):
    kind: Literal["disordered tail", "signal peptide", "membrane helix"]
    start: int  # indices
    stop: int


def find_regions(sequence: str, local: LocalStructure, contacts: Floats | None = None) -> list[Region]:
    """In the order of the sequence."""
    looseness = 4 * (local.secondary[:, 2] - 0.7)
    if local.burial is not None:
        looseness = looseness + 3 - local.burial @ np.arange(BURIAL_BINS)
    first, last = (int(np.cumsum(np.append(0, x)).argmax()) for x in (looseness, looseness[::-1]))
    length = len(sequence)
    tails = [(0, length)] if first + last >= length else [(0, first), (length - last, length)]
    return [Region("disordered tail", start, stop) for start, stop in tails if stop - start >= SHORTEST_TAIL]
