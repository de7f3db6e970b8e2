"""The decoys that EPC-map reads, and what they agree on."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats, Structure

RADII = 6.0, CONTACT_UPPER, 10.0, 13.0  # Å between CB atoms
LOWEST_SHARE = 0.25  # of the decoys count as low in energy


@dataclass(frozen=True, eq=False)
class Decoys:
    """N conformations of a chain, or of a window of W residues in a long one."""

    first: int  # the index of the window's first residue
    torsions: Floats  # (N, W, 3)
    energies: Floats  # (N,)

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + self.torsions.shape[1])


def local_within(local: LocalStructure, span: slice) -> LocalStructure:
    burial = None if local.burial is None else local.burial[span]
    return LocalStructure(local.secondary[span], local.torsions[span], local.cis[span], burial)


@dataclass(frozen=True, eq=False)
class Consensus:
    within: Floats  # (RADII, W, W): the share of all decoys in which a pair is that close
    lowest_within: Floats  # the same, of those low in energy
    lowest: list[tuple[Structure, Floats]]  # those, and their torsions

    @classmethod
    def of(cls, sequence: str, decoys: Decoys) -> Consensus:
        order = np.argsort(decoys.energies, kind="stable")
        kept = max(round(LOWEST_SHARE * len(order)), 1)
        counts = np.zeros((2, len(RADII), len(sequence), len(sequence)), np.float32)
        limits, lowest = np.square(RADII, dtype=np.float32)[:, None, None], []
        for rank, torsions in enumerate(decoys.torsions[order]):
            structure = build_backbone(sequence.replace("X", "A"), torsions)  # X has no CB of its own
            points = structure.cb
            counts[int(rank < kept)] += cdist(points, points, "sqeuclidean").astype(np.float32) < limits
            if rank < kept:
                lowest.append((structure, torsions))
        return cls((counts[0] + counts[1]) / len(order), counts[1] / kept, lowest)

    @property
    def frequency(self) -> Floats:
        """(W, W): the share of all decoys that have each contact."""
        return self.within[RADII.index(CONTACT_UPPER)]
