"""Reading a long sequence in overlapping windows, and joining what they predict."""

import math
from collections.abc import Iterable

import numpy as np

from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import BIN_COUNTS, PairGeometry

Predicted = tuple[PairGeometry, LocalStructure]


def windows(length: int, width: int) -> list[slice]:
    """The fewest evenly spaced windows that cover a sequence and overlap by at least half."""
    spare = max(length - width, 0)
    starts = np.linspace(0, spare, math.ceil(spare / (width // 2)) + 1).round().astype(int)
    return [slice(start, min(start + width, length)) for start in starts]


def join_windows(spans: list[slice], parts: Iterable[Predicted]) -> Predicted:
    """Each residue and pair is taken from the window in which it lies most centrally."""
    centres = np.array([(span.start + span.stop - 1) / 2 for span in spans])
    borders = (centres[1:] + centres[:-1]) / 2
    pairs, residues, rows = [], [], 0
    for number, (span, (geometry, local)) in enumerate(zip(spans, parts, strict=True)):
        own = borders.searchsorted(span.start + geometry.pairs.mean(axis=1)) == number
        kept = geometry.select(own)
        places = {"pairs": kept.pairs + np.int32(span.start), "close": rows + kept.close}
        pairs.append(places | {name: getattr(kept, name) for name in BIN_COUNTS})
        rows += own.sum()
        central = borders.searchsorted(np.arange(span.start, span.stop)) == number
        residues.append({name: x[central] for name, x in vars(local).items() if x is not None})

    def joined(columns: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([each.pop(name) for each in columns]) for name in list(columns[0])}

    return PairGeometry(spans[-1].stop, **joined(pairs)), LocalStructure(**joined(residues))
