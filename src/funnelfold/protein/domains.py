"""A chain's division into domains."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


def runs(mask: NDArray[np.bool_]) -> list[slice]:
    """The unbroken stretches of true values."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def span_text(span: slice, first_residue: int = 1) -> str:
    return f"{span.start + first_residue}-{span.stop - 1 + first_residue}"


@dataclass(frozen=True, eq=False)
class Domains:
    """Every residue belongs to one domain, which may be made of separate segments."""

    labels: NDArray[np.intp]  # (L,); any given are renumbered from 0, in the order of their first residues

    def __post_init__(self) -> None:
        _, firsts, ranks = np.unique(self.labels, return_index=True, return_inverse=True)
        object.__setattr__(self, "labels", firsts.argsort().argsort()[ranks])

    @classmethod
    def single(cls, length: int) -> Domains:
        return cls(np.zeros(length, np.intp))

    def __len__(self) -> int:
        return int(self.labels.max()) + 1

    def residues(self, domain: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.labels == domain)

    def segments(self, domain: int) -> list[slice]:
        return runs(self.labels == domain)

    def text(self, first_residue: int = 1) -> str:
        """As `1-56,178-350;57-177`: semicolons between domains, commas within one."""
        return ";".join(
            ",".join(span_text(segment, first_residue) for segment in self.segments(domain))
            for domain in range(len(self))
        )
