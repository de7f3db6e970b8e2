"""A quick stand-in for the thermal ensemble: an anisotropic elastic network of the CA atoms."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial import KDTree

from funnelfold.protein.vectors import Array

CUTOFF = 15.0  # Å; within it a spring's stiffness falls with the square of its length
ANCHOR = 1e-3  # per Å², on every atom, which bounds the swing of a loose end
TYPICAL_MOTION = 0.8  # Å, the median residue's RMS fluctuation: that of a B-factor of 17 Å²
SNAPSHOTS = 500


def _hessian(ca: Array) -> Array:
    i, j = KDTree(ca).query_pairs(CUTOFF, output_type="ndarray").T
    offsets = ca[j] - ca[i]
    blocks = offsets[:, :, None] * offsets[:, None] / (offsets**2).sum(axis=1).clip(1)[:, None, None] ** 2
    hessian, index = np.zeros((len(ca), 3, len(ca), 3)), np.arange(len(ca))
    hessian[i, :, j] = hessian[j, :, i] = -blocks
    hessian[index, :, index] = ANCHOR * np.eye(3) - hessian.sum(axis=2)
    return hessian.reshape(3 * len(ca), -1)


def elastic_ensemble(ca: Array, rng: np.random.Generator) -> Array:
    """(SNAPSHOTS, L, 3) around (L, 3) atoms. The network shapes the motion; its size is assumed."""
    factor = cholesky(_hessian(ca.astype(float)), overwrite_a=True)
    shifts = solve_triangular(factor, rng.normal(size=(ca.size, SNAPSHOTS)))
    rigid = [np.broadcast_to(axis, ca.shape) for axis in np.eye(3)] + [
        np.cross(axis, ca) for axis in np.eye(3)
    ]
    basis = np.linalg.qr(np.reshape(rigid, (6, -1)).T)[0]
    shifts = (shifts - basis @ (basis.T @ shifts)).T.reshape(SNAPSHOTS, -1, 3)
    return ca + shifts * TYPICAL_MOTION / np.median(np.sqrt((shifts**2).sum(axis=2).mean(axis=0)))
