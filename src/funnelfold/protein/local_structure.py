"""What is expected of each residue's backbone, before any fold is known."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from funnelfold.protein.structure import Floats

SECONDARY_STATES = "HEC"  # helix (DSSP H, G, I), strand (E, B), coil
TORSION_BINS = 36  # bin k covers -180 + 10 k to -170 + 10 k degrees
BURIAL_BINS = 16  # bin k holds k to k + 1 neighbours, as the coarse energy counts them


@dataclass(frozen=True, eq=False)
class LocalStructure:
    """Probabilities for each residue."""

    secondary: Floats  # (L, 3) over SECONDARY_STATES
    torsions: Floats  # (L, 36, 36) over phi and psi; smooth, and nowhere zero
    cis: Floats  # (L,) that the peptide bond before the residue is cis
    burial: Floats | None = None  # (L, BURIAL_BINS)
    profile: Floats | None = None  # (L, 20) over the amino acids that a distant homologue has there

    def part(self, residues: NDArray[np.intp]) -> LocalStructure:
        return replace(self, **{name: x[residues] for name, x in vars(self).items() if x is not None})
