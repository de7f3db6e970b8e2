"""Crystals computed with gemmi alone, and the distance between two placements up to symmetry and origin."""

from dataclasses import dataclass, replace
from itertools import product

import gemmi
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from funnelfold.formats.crystal_files import gemmi_model
from funnelfold.protein.structure import Structure

SHAPES = {
    "triclinic": (0.9, 1, 1.15, 80, 95, 105),
    "monoclinic": (1.15, 0.9, 1, 90, 108, 90),
    "orthorhombic": (0.8, 1, 1.25, 90, 90, 90),
    "tetragonal": (0.9, 0.9, 1.3, 90, 90, 90),
    "trigonal": (1, 1, 1.2, 90, 90, 120),
    "hexagonal": (1, 1, 1.4, 90, 90, 120),
    "cubic": (1, 1, 1, 90, 90, 90),
}
VOLUME_PER_RESIDUE = 290  # Å³ of the crystal; a packing that does not fit gets more
CLOSEST_CA = 4.0


@dataclass(frozen=True)
class MadeCrystal:
    cell: gemmi.UnitCell
    group: gemmi.SpaceGroup
    chains: list[Structure]

    def intensities(self, resolution, rng, noise=0.1, anisotropy=0.0):
        """Indices, intensities and sigmas. The noise is a share of the mean intensity of the outermost shell.

        `anisotropy` is a B in Å² that acts along c* alone.
        """
        calculator = gemmi.DensityCalculatorX()
        calculator.d_min, calculator.blur = resolution, 20
        calculator.grid.unit_cell, calculator.grid.spacegroup = self.cell, self.group
        calculator.put_model_density_on_grid(gemmi_model(self.chains))
        factors = gemmi.transform_map_to_f_phi(calculator.grid, True).prepare_asu_data(resolution, unblur=20)
        indices, s_squared = factors.miller_array.copy(), factors.make_1_d2_array()
        along = (indices @ np.array(self.cell.frac.mat))[:, 2]
        damping = (1 - 0.8 * np.exp(-50 * s_squared)) * np.exp(-anisotropy * along**2 / 4)
        exact = (np.abs(factors.value_array) * damping) ** 2
        sigmas = np.hypot(noise * exact[s_squared > 0.9 * s_squared.max()].mean(), 0.04 * exact)
        return indices, exact + sigmas * rng.normal(size=len(exact)), sigmas


def write_mtz(path, cell, group, indices, columns):
    """`columns` gives each label its type and values."""
    mtz = gemmi.Mtz(with_base=True)
    mtz.spacegroup = group
    mtz.add_dataset("made")
    mtz.set_cell_for_all(cell)
    for label, (kind, _) in columns.items():
        mtz.add_column(label, kind)
    mtz.set_data(np.column_stack([indices, *(values for _, values in columns.values())]).astype(np.float32))
    mtz.write_to_file(str(path))
    return path


def turned(chains, rng, centre=None):
    """The chains as one body in a random orientation, about a given centre or a random one."""
    middle = np.nanmean(np.concatenate([chain.ca for chain in chains]), axis=0)
    rotation = Rotation.from_quat(rng.normal(size=4)).as_matrix()
    centre = rng.uniform(-80, 80, 3) if centre is None else centre
    return [
        replace(chain, coordinates=((chain.coordinates - middle) @ rotation.T + centre).astype(np.float32))
        for chain in chains
    ]


def shaken(chain, rms, rng):
    """Each residue moved as a whole."""
    shifts = rng.normal(0, rms / 3**0.5, (len(chain), 1, 3))
    return replace(chain, coordinates=(chain.coordinates + shifts).astype(np.float32))


def _operations(group):
    return [(np.array(op.rot) / op.DEN, np.array(op.tran) / op.DEN) for op in group.operations()]


def close_pairs(cell, group, traces, distance):
    """The pairs of points of different molecules within a distance, per asymmetric unit."""
    to_space, to_fractional = np.array(cell.orth.mat), np.array(cell.frac.mat)
    own = [points @ to_fractional.T for points in traces]
    own = [points - points.mean(axis=0) // 1 for points in own]
    mates = [points @ turn.T + shift for turn, shift in _operations(group) for points in own]
    cells = np.array(list(product(range(-2, 3), repeat=3)))
    around = np.concatenate([(points - points.mean(axis=0) // 1)[:, None] + cells for points in mates])
    around, centres = around.reshape(-1, 3) @ to_space.T, np.concatenate(own) @ to_space.T
    near = (
        np.abs(around - (centres.max(axis=0) + centres.min(axis=0)) / 2)
        < np.ptp(centres, axis=0) / 2 + distance
    )
    count = KDTree(centres).count_neighbors(KDTree(around[near.all(axis=1)]), distance)
    return (count - sum(KDTree(points).count_neighbors(KDTree(points), distance) for points in traces)) / 2


def make_crystal(molecules, group_name, rng, offset=None):
    """Random placements that do not clash. With a fractional `offset`, each has a nearly parallel partner."""
    group = gemmi.SpaceGroup(group_name)
    shape, residues = np.array(SHAPES[group.crystal_system_str()], float), sum(map(len, molecules))
    volume = VOLUME_PER_RESIDUE * residues * len(group.operations()) * (1 if offset is None else 2)
    while True:
        cell = gemmi.UnitCell(*shape[:3] * (volume / gemmi.UnitCell(*shape).volume) ** (1 / 3), *shape[3:])
        chains, to_space = [], np.array(cell.orth.mat)
        for _ in range(8 * len(molecules)):
            added = turned(
                [molecules[len(chains) // (1 if offset is None else 2)]], rng, to_space @ rng.random(3)
            )
            if offset is not None:
                partner = shaken(added[0], 0.5, rng)
                added.append(
                    replace(partner, coordinates=partner.coordinates + np.float32(to_space @ offset))
                )
            if not close_pairs(cell, group, [chain.ca for chain in chains + added], CLOSEST_CA):
                chains += added
            if sum(map(len, chains)) == residues * len(added):
                b_factors = (np.full(chain.coordinates.shape[:2], 25, np.float32) for chain in chains)
                return MadeCrystal(
                    cell, group, [replace(c, b_factors=b) for c, b in zip(chains, b_factors, strict=True)]
                )
        volume *= 1.05


def displacement(cell, group, pairs):
    """The worst RMSD in Å of placed points from true ones, at the best origin and each one's best mate.

    `pairs` has a list for each placed copy, of the (placed, true) point sets that it may stand for.
    """
    to_space, to_fractional, operations = np.array(cell.orth.mat), np.array(cell.frac.mat), _operations(group)
    polar = np.mean([turn for turn, _ in operations], axis=0)  # projects on the directions without an origin
    centring = np.array(group.operations().cen_ops) / gemmi.Op.DEN
    grid = np.array(list(product(range(12), repeat=3))) / 12
    allowed = np.abs(grid @ polar.T).max(axis=1) < 1e-6
    for turn, _ in operations:
        change = (grid - grid @ turn.T)[:, None] - centring
        allowed &= (np.abs(change - change.round()).max(axis=2) < 1e-6).any(axis=1)
    options = []  # for each copy, the mean difference from each mate, and the variance about it
    for choices in pairs:
        differences = [
            placed @ to_fractional.T @ turn.T + shift - true @ to_fractional.T
            for placed, true in choices
            for turn, shift in operations
        ]
        means = np.array([each.mean(axis=0) for each in differences])
        options.append((means, np.array([(each @ to_space.T).var(axis=0).sum() for each in differences])))

    def worst(origin):
        rests = ((means - origin - (means - origin).round(), spread) for means, spread in options)
        return max((((rest @ to_space.T) ** 2).sum(axis=1) + spread).min() for rest, spread in rests) ** 0.5

    return min(worst(origin + polar @ mean) for origin in grid[allowed] for mean in options[0][0])
