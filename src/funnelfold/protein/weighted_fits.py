"""Many small superpositions at once, and the robust one that is built from them."""

import numpy as np

from funnelfold.kernels import kernel
from funnelfold.protein.superposition import add_pair, fit, no_moments, store_motion
from funnelfold.protein.vectors import Array, load

ROBUST_SCALES = 8.0, 4.0, 2.5, 1.5, 1.5  # Å, of each round's weights
_LEAST_WEIGHT = 1e-9  # keeps a fit defined when no pair counts


@kernel
def _fit_each(mobile: Array, target: Array, weights: Array, out: Array) -> None:
    for k in range(len(weights)):
        moments = no_moments(0.0)
        for i in range(weights.shape[1]):
            moments = add_pair(moments, load(mobile[k, i]), load(target[k, i]), weights[k, i])
        store_motion(out[k], fit(moments))


def carried(points: Array, mobile: Array, target: Array, weights: Array | float = 1.0) -> Array:
    """(..., m, 3) points, moved by the fits of (..., n, 3) `mobile` on `target`. NaN pairs do not count."""
    mobile, target = np.broadcast_arrays(mobile, target)
    known = np.isfinite(mobile[..., 0] + target[..., 0])
    weights = np.ascontiguousarray(known * weights + _LEAST_WEIGHT, np.float64).reshape(-1, known.shape[-1])
    motions = np.empty((*known.shape[:-1], 4, 3))
    mobile, target = (
        np.where(known[..., None], end, 0.0).astype(np.float64, order="C").reshape(*weights.shape, 3)
        for end in (mobile, target)
    )
    _fit_each(mobile, target, weights, motions.reshape(-1, 4, 3))
    return points @ motions[..., :3, :].swapaxes(-1, -2) + motions[..., 3:, :]


def laid_on(traces: Array, target: Array, weights: Array | float = 1.0) -> Array:
    """(..., L, 3) traces, each superposed by the residues that then lie nearest to the target's."""
    moved = carried(traces, traces, target, weights)
    for scale in ROBUST_SCALES:
        squares = np.nan_to_num(((moved - target) ** 2).sum(axis=-1))
        moved = carried(traces, traces, target, weights / (1 + squares / scale**2) ** 2)
    return moved
