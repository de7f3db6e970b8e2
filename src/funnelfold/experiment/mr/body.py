"""A rigid search model and its molecular transform, which gives its scattering in any orientation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import gemmi
import numpy as np
from scipy import fft

from funnelfold.errors import InputError
from funnelfold.formats.crystal_files import gemmi_model
from funnelfold.kernels import inlined, kernel, routine
from funnelfold.protein.structure import Structure
from funnelfold.protein.vectors import Array, load

OVERSAMPLING = 2.2  # box over molecule; interpolation then errs by a few percent of an amplitude
MARGIN = 2.0  # Å of density beyond the atoms
RATE = 1.3  # grid points over the fewest that the resolution allows
BLUR = 6.0  # Å² for each Å² of the squared resolution: the least B at which that grid does not alias
MOST_GRID_POINTS = 2**27
SHELL_WIDTH, DIRECTIONS = 0.0125, 800  # 1/Å, and points in each shell, for the mean amplitude
DALTONS_PER_ATOM, DALTONS_PER_RESIDUE = 14.1, 110.0
FEWEST_ATOMS = 20
BLOCK = 208  # points interpolated together


@inlined
def _between(first: complex, second: complex, share: float) -> complex:
    return complex(
        first.real + share * (second.real - first.real), first.imag + share * (second.imag - first.imag)
    )


@routine
def _locate(shape: tuple, matrix: Array, a: Array, b: Array, c: Array, cells: Array, shares: Array) -> None:
    """Each point's cell, its place within it, and the sign by which Friedel's law took it there."""
    middle_x, middle_y = np.float32(shape[0] // 2), np.float32(shape[1] // 2)
    (xa, xb, xc), (ya, yb, yc), (za, zb, zc) = load(matrix[0]), load(matrix[1]), load(matrix[2])
    for n in range(len(a)):
        z = za * a[n] + zb * b[n] + zc * c[n]
        sign = np.copysign(np.float32(1), z)
        x = middle_x + sign * (xa * a[n] + xb * b[n] + xc * c[n])
        y = middle_y + sign * (ya * a[n] + yb * b[n] + yc * c[n])
        i, j, k = np.int32(x), np.int32(y), np.int32(abs(z))
        cells[n] = (i * shape[1] + j) * shape[2] + k
        shares[n], shares[BLOCK + n] = x - np.float32(i), y - np.float32(j)
        shares[2 * BLOCK + n], shares[3 * BLOCK + n] = abs(z) - np.float32(k), sign


@inlined
def _across(corners: Array, at: int, dy: float, dz: float) -> complex:
    near = _between(corners[at], corners[at + BLOCK], dz)
    return _between(near, _between(corners[at + 2 * BLOCK], corners[at + 3 * BLOCK], dz), dy)


@kernel
def _interpolate(grid: Array, matrix: Array, points: Array, factors: Array, out: Array) -> None:
    """Read the half grid at `matrix` times each of the (S, 3, N) points, and multiply by the factors.

    Most reads miss the cache. In a loop of their own many are under way at once, and the rest vectorises.
    """
    flat, row, plane = grid.ravel(), grid.shape[2], grid.shape[1] * grid.shape[2]
    cells, shares = np.empty(BLOCK, np.uint32), np.empty(4 * BLOCK, np.float32)
    corners = np.empty(8 * BLOCK, np.complex64)
    for mate in range(len(points)):
        for start in range(0, points.shape[2], BLOCK):
            part = slice(start, start + BLOCK)
            a, b, c = points[mate, 0][part], points[mate, 1][part], points[mate, 2][part]
            _locate(grid.shape, matrix, a, b, c, cells, shares)
            for edge in range(4):
                shifted, ends = flat[edge // 2 * plane + edge % 2 * row :], corners[2 * edge * BLOCK :]
                for n in range(len(a)):
                    ends[n], ends[BLOCK + n] = shifted[cells[n]], shifted[cells[n] + np.uint32(1)]
            own, results = factors[mate][part], out[mate][part]
            for n in range(len(a)):
                dy, dz = shares[BLOCK + n], shares[2 * BLOCK + n]
                value = _between(
                    _across(corners, n, dy, dz), _across(corners, 4 * BLOCK + n, dy, dz), shares[n]
                )
                results[n] = complex(value.real, shares[3 * BLOCK + n] * value.imag) * own[n]


@dataclass(frozen=True, eq=False)
class Transform:
    grid: Array  # the half with z from 0, and with x and y centred
    box: Array  # (3,) Å; the grid's steps are its reciprocals

    def read(self, matrix: Array, points: Array, factors: Array | None = None) -> Array:
        """(S, N) values where `matrix` takes (S, 3, N) float32 points, all within the resolution."""
        out = np.empty((len(points), points.shape[2]), np.complex64)
        steps = np.ascontiguousarray(self.box[:, None] * matrix, np.float32)
        if not np.isfinite(steps).all():  # the kernel checks no bounds
            raise InputError("it gives no finite likelihood with these data.")
        _interpolate(self.grid, steps, points, np.ones_like(out) if factors is None else factors, out)
        return out


def density(
    chains: Sequence[Structure], cell: gemmi.UnitCell, group: gemmi.SpaceGroup, resolution: float, rate: float
) -> tuple[Array, float]:
    """The electron density of a crystal, and the B that was added to every atom to make it smooth."""
    calculator = gemmi.DensityCalculatorX()
    calculator.d_min, calculator.rate, calculator.cutoff = resolution, rate, 1e-4
    sharpest = min(np.nanmin(chain.b_factors) for chain in chains if chain.b_factors is not None)
    calculator.blur = BLUR * resolution**2 - float(sharpest)
    calculator.grid.unit_cell, calculator.grid.spacegroup = cell, group
    calculator.put_model_density_on_grid(gemmi_model(chains))
    return np.array(calculator.grid), calculator.blur


def _transform(chains: Sequence[Structure], reach: Array, resolution: float) -> Transform:
    box = 2 * OVERSAMPLING * (reach + MARGIN)
    if np.prod(2 * RATE * box / resolution) > MOST_GRID_POINTS:
        raise InputError(
            f"it spans {2 * reach.max():.0f} Å, too much for {resolution:.1f} Å; "
            "cut off loose ends, or give a coarser --resolution."
        )
    values = density(
        chains, gemmi.UnitCell(*np.append(box, [90] * 3)), gemmi.SpaceGroup("P 1"), resolution, RATE
    )[0]
    for axis in (2, 1, 0):
        size, limit = values.shape[axis], int(box[axis] / resolution) + 2
        # Linear interpolation of the transform damps the density by this much.
        damping = np.sinc(fft.fftfreq(size)).astype(np.float32) ** 2
        values /= damping.reshape([-1 if each == axis else 1 for each in range(3)])
        kept = np.arange(0 if axis == 2 else -limit, limit + 1)
        values = (fft.rfft if axis == 2 else fft.fft)(values, axis=axis).take(kept, axis, mode="wrap")
    return Transform(np.ascontiguousarray(values.conj()), box)


def _shell_means(transform: Transform, resolution: float) -> tuple[Array, Array]:
    """Lengths s, and the logarithm of the root mean square amplitude at each."""
    heights, turns = (np.arange(DIRECTIONS) + 0.5) / DIRECTIONS, np.arange(DIRECTIONS) * np.pi * (3 - 5**0.5)
    across = np.sqrt(1 - heights**2)
    spiral = np.array([across * np.cos(turns), across * np.sin(turns), heights])
    lengths = np.linspace(0, 1 / resolution, int(1 / resolution / SHELL_WIDTH) + 2)
    values = transform.read(np.eye(3), (lengths[:, None, None] * spiral).astype(np.float32))
    return lengths, np.log((np.abs(values).astype(float) ** 2).mean(axis=1)) / 2


def moved(chains: Sequence[Structure], rotation: Array, shift: Array) -> list[Structure]:
    return [
        replace(each, coordinates=(each.coordinates @ rotation.T + shift).astype(np.float32))
        for each in chains
    ]


@dataclass(frozen=True, eq=False)
class Body:
    """Chains that move as one, centred and along their principal axes."""

    chains: list[Structure]
    axes: Array  # (3, 3) and
    centre: Array  # (3,) put them back where they were given
    ca: Array  # (L, 3), those that are present
    radius: float  # of gyration, in Å
    mass: float  # daltons of the atoms present
    whole_mass: float  # of the molecule before trimming
    transform: Transform
    shells: tuple[Array, Array]

    @classmethod
    def prepare(cls, chains: Sequence[Structure], residues: int, resolution: float) -> Body:
        """From chains with true B-factors, which had `residues` in all before they were trimmed."""
        atoms = np.concatenate([chain.coordinates for chain in chains]).reshape(-1, 3).astype(float)
        atoms = atoms[~np.isnan(atoms[:, 0])]
        if len(atoms) < FEWEST_ATOMS or np.isnan(np.concatenate([chain.ca for chain in chains])).all():
            raise InputError(f"a search model needs CA atoms, and {FEWEST_ATOMS} atoms at least.")
        centre = atoms.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(atoms.T))
        axes = axes * np.copysign(1, (((atoms - centre) @ axes) ** 3).sum(axis=0))  # whatever the given frame
        axes[:, 0] *= np.linalg.det(axes)
        centred = moved(chains, axes.T, -centre @ axes)
        transform = _transform(centred, np.abs((atoms - centre) @ axes).max(axis=0), resolution)
        ca = np.concatenate([chain.ca for chain in centred])
        return cls(
            centred,
            axes,
            centre,
            ca[~np.isnan(ca[:, 0])],
            float(np.sqrt(variances.sum())),
            DALTONS_PER_ATOM * len(atoms),
            DALTONS_PER_RESIDUE * residues,
            transform,
            _shell_means(transform, resolution),
        )

    def mean_amplitude(self, s_squared: Array) -> Array:
        return np.exp(np.interp(np.sqrt(s_squared), *self.shells)).astype(np.float32)
