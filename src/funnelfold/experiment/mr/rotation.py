"""The fast rotation function: all orientations at once, by spherical harmonics and one FFT (after Crowther).

It is the first-order change in the likelihood when a body's intensities, without their phases, join the
model. Harmonics and rotation matrices both come from the eigenvectors of the angular momentum about x, so
the Euler angles are about z, x and z.
"""

from functools import cache

import numpy as np
from scipy import fft
from scipy.linalg import eigh_tridiagonal
from scipy.spatial.transform import Rotation

from funnelfold.experiment.mr.likelihood import Scatterer
from funnelfold.experiment.mr.symmetry import fractionaliser, laue_rotations
from funnelfold.kernels import kernel
from funnelfold.protein.vectors import Array

LOWEST_DEGREE, HIGHEST_DEGREE = 24, 90
VECTOR_REACH = 2.0  # radii of gyration that hold most of a body's interatomic vectors
SHELLS_PER_WAVE = 4
SEPARATION = 0.4  # of the resolution: how far two orientations must move the atoms apart to both be tried
BLOCK = 2  # grid steps along each angle, of which only the best point is a candidate
CANDIDATES_EACH = 24


@cache
def _eigenvectors(degree: int) -> Array:
    """(2l + 1, 2l + 1), by order and by eigenvalue, both from -l."""
    orders = np.arange(-degree, degree)
    couplings = np.sqrt(degree * (degree + 1) - orders * (orders + 1)) / 2
    return eigh_tridiagonal(np.zeros(2 * degree + 1), couplings)[1].astype(np.float32)


def _harmonics(values: Array, tilts: Array, highest: int) -> dict[int, Array]:
    """By even degree, the (2l + 1, shells) sums of (shells, tilts, turns) values times the harmonics."""
    by_order = (
        fft.fft(values, axis=2).take(np.arange(-highest, highest + 1), axis=2).transpose(2, 0, 1).copy()
    )
    sums = {}
    for degree in range(2, highest + 1, 2):
        vectors, orders = _eigenvectors(degree), np.arange(-degree, degree + 1)
        along = (vectors * vectors[degree]) @ np.exp(-1j * np.outer(orders, tilts)).astype(np.complex64)
        sums[degree] = (by_order[highest - degree : highest + degree + 1] @ along[:, :, None])[:, :, 0]
    return sums


def _expansions(scatterer: Scatterer, slopes: Array, highest: int) -> list[dict[int, Array]]:
    """Of the data and of the body, on one polar grid over half of reciprocal space."""
    crystal, body = scatterer.crystal, scatterer.body
    ends = np.sqrt(crystal.s_squared[[0, -1]])
    lengths = np.linspace(
        ends[0], ends[1], int(np.ptp(ends) * SHELLS_PER_WAVE * VECTOR_REACH * body.radius) + 2
    )
    shape = len(lengths), highest, fft.next_fast_len(4 * highest)
    tilts, turns = (
        (np.arange(shape[1]) + 0.5) * np.pi / 2 / shape[1],
        np.arange(shape[2]) * 2 * np.pi / shape[2],
    )

    x, y, z = np.einsum("sin,ij->jsn", crystal.mates, fractionaliser(crystal.cell))
    x, y, z = np.copysign(1, z) * [x, y, z]
    cells = (
        np.rint(np.interp(np.sqrt(crystal.s_squared), lengths, np.arange(len(lengths)))).astype(int),
        (np.arctan2(np.hypot(x, y), z) * 2 / np.pi * shape[1]).astype(int).clip(max=shape[1] - 1),
        np.rint(np.arctan2(x, -y) / (2 * np.pi) * shape[2]).astype(int) % shape[2],
    )
    observed = np.zeros(shape, np.float32)
    np.add.at(observed, cells, slopes * scatterer.explained)

    sines = np.sin(tilts)[:, None]
    directions = np.broadcast_arrays(sines * np.sin(turns), -sines * np.cos(turns), np.cos(tilts)[:, None])
    points = lengths.astype(np.float32)[:, None, None] * np.array(directions, np.float32).reshape(3, -1)
    amplitudes = np.abs(body.transform.read(np.eye(3), points)) / body.mean_amplitude(lengths**2)[:, None]
    calculated = ((amplitudes**2 - 1).reshape(shape) * sines).astype(np.float32)
    return [_harmonics(each, tilts, highest) for each in (observed, calculated)]


def rotation_map(scatterer: Scatterer, slopes: Array) -> Array:
    """The function on an even grid of Euler angles, the second of which covers only its first half turn.

    `slopes` are the derivatives of the LLG by each reflection's variance.
    """
    wanted = 2 * np.pi * VECTOR_REACH * scatterer.body.radius / scatterer.crystal.resolution
    highest = 2 * round(np.clip(wanted, LOWEST_DEGREE, HIGHEST_DEGREE) / 2)
    observed, calculated = _expansions(scatterer, slopes, highest)
    terms = np.zeros((2 * highest + 1, 2 * highest + 1, highest + 1), np.complex64)
    for degree in observed:
        vectors, orders = _eigenvectors(degree), slice(highest - degree, highest + degree + 1)
        overlap = (2 * degree + 1) * observed[degree].conj() @ calculated[degree][degree:].T
        for plane, row, own in zip(terms[orders], overlap, vectors, strict=True):
            plane[orders, : degree + 1] += (own[:, None] * vectors[degree:].T) * row
    size = 2 * BLOCK * fft.next_fast_len(int(2.6 * highest / (2 * BLOCK)) + 1, real=True)
    padded, places = np.zeros((size, size, highest + 1), np.complex64), np.arange(-highest, highest + 1)
    padded[np.ix_(places, places)] = terms
    return fft.hfft(fft.fft2(padded, axes=(0, 1))[:, : size // 2], size)


@kernel
def _distinct(quaternions: Array, mates: Array, closest: np.float32, wanted: int) -> Array:
    """The first candidates that are not within an angle, given by its half's cosine, of an earlier one."""
    kept, count = np.empty(wanted, np.int64), 0
    taken = np.empty((4, wanted * len(mates)), np.float32)
    for index in range(len(quaternions)):
        a, b, c, d = quaternions[index]
        near = 0
        for n in range(count * len(mates)):
            near += abs(a * taken[0, n] + b * taken[1, n] + c * taken[2, n] + d * taken[3, n]) > closest
        if near:
            continue
        for mate in range(len(mates)):
            for axis in range(4):
                row = mates[mate, axis]
                taken[axis, count * len(mates) + mate] = row[0] * a + row[1] * b + row[2] * c + row[3] * d
        kept[count] = index
        count += 1
        if count == wanted:
            break
    return kept[:count]


def best_orientations(scatterer: Scatterer, slopes: Array, count: int) -> Array:
    """Up to (count, 3, 3) rotations, best first, none near another or its symmetry mates."""
    crystal, heights = scatterer.crystal, rotation_map(scatterer, slopes)
    symmetry = Rotation.from_matrix(laue_rotations(crystal.cell, crystal.group))
    corners = np.array(list(np.ndindex(BLOCK, BLOCK, BLOCK)))
    blocks = np.array([heights[a::BLOCK, b::BLOCK, c::BLOCK] for a, b, c in corners])
    tops = blocks.max(axis=0).ravel()
    best = np.argpartition(-tops, min(CANDIDATES_EACH * count * len(symmetry), len(tops) - 1))
    best = best[: CANDIDATES_EACH * count * len(symmetry)]
    where = np.unravel_index(best[np.argsort(-tops[best], kind="stable")], blocks.shape[1:])
    steps = BLOCK * np.transpose(where) + corners[np.moveaxis(blocks, 0, -1)[where].argmax(axis=1)]
    rotations = Rotation.from_euler("ZXZ", steps * 2 * np.pi / len(heights))
    # Multiplying by a symmetry's quaternion is a linear map, whose columns are its products with the units.
    x, y, z, w = symmetry.as_quat().T
    mates = np.array([[w, -z, y, x], [z, w, -x, y], [-y, x, w, z], [-x, -y, -z, w]]).transpose(2, 0, 1)
    closest = np.cos(SEPARATION * crystal.resolution / scatterer.body.radius / 2)
    quaternions, mates = (np.ascontiguousarray(each, np.float32) for each in (rotations.as_quat(), mates))
    return rotations[_distinct(quaternions, mates, np.float32(closest), count)].as_matrix()
