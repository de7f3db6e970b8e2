"""The aligned error of Jumper et al. (2021): how far residue j is off once residue i is superposed."""

import numpy as np

from funnelfold.protein.residues import CA, C, N
from funnelfold.protein.structure import Floats, Structure


def _frames(structure: Structure) -> Floats:
    """(L, 3, 3): each residue's axes as rows."""
    n, ca, c = (structure.coordinates[:, slot] for slot in (N, CA, C))
    normal = np.cross(c - ca, n - ca)
    axes = np.stack([c - ca, np.cross(normal, c - ca), normal], axis=1)
    return axes / np.linalg.norm(axes, axis=2, keepdims=True)


def aligned_errors(model: Structure, reference: Structure) -> Floats:
    """(L, L) in Å between CA atoms, by superposed residue and then by measured residue."""
    seen = []
    for structure in (model, reference):
        local = _frames(structure) @ structure.ca.T
        seen.append(local - np.einsum("iai->ia", local)[:, :, None])
    return np.linalg.norm(seen[0] - seen[1], axis=1)
