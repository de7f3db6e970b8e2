"""All-atom refinement: rounds of repacking and torsion-space minimisation under a rising repulsion."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from funnelfold.energy.all_atom.molecule import TERMS, Molecule, build_molecule, heavy_atoms, records
from funnelfold.energy.all_atom.pairs import push
from funnelfold.energy.all_atom.torsion_tables import TorsionTables, torsion_tables
from funnelfold.energy.all_atom.total import Scratch, allocate_scratch, energy_parts, evaluate
from funnelfold.kernels import kernel, routine
from funnelfold.protein.residues import ATOM_SLOTS, CA, CYSTEINE
from funnelfold.protein.restraints import KNOT_DISTANCES, NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.topology import LONGEST_DISULFIDE, SULFUR
from funnelfold.protein.vectors import Array, dot, load, scale, subtract
from funnelfold.search import lbfgs
from funnelfold.search.completion import complete
from funnelfold.search.kinematics import Tree, anchor, build_tree, move, pull_back
from funnelfold.search.packer import SOFT, repack
from funnelfold.search.surroundings import OBSTACLE, STIFFNESS, Obstacles, Surroundings

LARGEST_STEP = 2.0  # Å, summed over the atoms that one variable moves
TOLERANCE = 2e-5  # kcal/mol a residue

TETHER = np.dtype([("atom", np.int32), *((name, np.float32) for name in ("x", "y", "z", "hold"))])


class Stage(NamedTuple):
    """A repack, unless its repulsion is zero, and then a minimisation."""

    packing_repulsion: float
    repulsion: float
    tether: float  # kcal/mol/Å, the most that the start pulls on a CA atom
    evaluations: int


BRIEF = (Stage(1.0, 0.25, 0.3, 15), Stage(0.0, 1.0, 0.2, 40))
RAMP = (
    Stage(0.7, 0.02, 1.5, 8),
    Stage(1.0, 0.25, 0.8, 25),
    Stage(1.0, 0.55, 0.5, 80),
    Stage(1.3, 1.0, 0.45, 200),
)


@dataclass(frozen=True)
class Refined:
    structure: Structure  # all heavy atoms, under the input's labels
    energy: float  # the all-atom energy plus the restraints, roughly in kcal/mol
    restraint_energy: float


@dataclass(frozen=True, eq=False)
class Setting:
    """What holds a structure and hems it in. By default each CA is tethered where it starts."""

    places: Floats | None = None  # (L, 14, 3) that the atoms are drawn to
    holds: Array = field(default_factory=lambda: np.arange(ATOM_SLOTS) == CA)  # (L, 14) times the tether
    loyalty: Array | float = 0.0  # (L,) kcal/mol by which the packer favours a side chain as it is
    surroundings: Surroundings | None = None


FREE = Setting()


@routine
def add_tethers(tethers: Array, xyz: Array, factor: float, gradient: Array) -> float:
    """Harmonic within about 1 Å of home, and linear beyond, so that a real clash can always win."""
    total = 0.0
    for tether in tethers:
        offset, strength = (
            subtract(load(xyz[tether.atom]), (tether.x, tether.y, tether.z)),
            factor * tether.hold,
        )
        softened = np.sqrt(1.0 + dot(offset, offset))
        total += strength * (softened - 1)
        push(gradient, tether.atom, scale(offset, np.float32(strength / softened)))
    return total


@routine
def _add_obstacles(obstacles: Array, xyz: Array, gradient: Array) -> float:
    total = 0.0
    for k in range(len(obstacles)):
        obstacle = obstacles[k]
        offset = subtract(load(xyz[obstacle.atom]), (obstacle.x, obstacle.y, obstacle.z))
        distance = np.sqrt(dot(offset, offset) + 1e-6)
        overlap = obstacle.reach - distance
        if overlap > 0:
            total += STIFFNESS / 2 * overlap * overlap
            push(gradient, obstacle.atom, scale(offset, np.float32(-STIFFNESS * overlap / distance)))
    return total


@kernel
def _minimise(
    molecule: Molecule,
    tables: TorsionTables,
    tree: Tree,
    stage: Stage,
    outside: tuple[Array, Array],
    xyz: Array,
    state: lbfgs.State,
    scratch: Scratch,
    work: tuple[Array, Array, Array, Array],
) -> None:
    variables, by_variable, by_atom, parts = work
    anchor(tree, xyz)
    lbfgs.reset(state)
    for _ in range(stage.evaluations):
        move(tree, variables, xyz)
        energy = evaluate(molecule, tables, xyz, stage.repulsion, by_atom, parts, scratch)
        energy += add_tethers(outside[0], xyz, stage.tether, by_atom)
        energy += _add_obstacles(outside[1], xyz, by_atom)
        pull_back(tree, xyz, by_atom, by_variable)
        if not lbfgs.advance(
            state, variables, energy, by_variable, LARGEST_STEP, TOLERANCE * len(molecule.residues)
        ):
            break
    lbfgs.finish(state, variables)
    move(tree, variables, xyz)


def minimise(
    molecule: Molecule, tree: Tree, stage: Stage, tethers: Array, obstacles: Obstacles | None, xyz: Floats
) -> None:
    """Minimise `xyz` in place."""
    near = obstacles.near(xyz) if obstacles else np.empty(0, OBSTACLE)
    count = len(tree.joints)
    work = np.zeros(count, np.float32), np.zeros(count, np.float32), np.empty_like(xyz), np.empty(len(TERMS))
    state, scratch = lbfgs.allocate(count), allocate_scratch(molecule)
    _minimise(molecule, torsion_tables(), tree, stage, (tethers, near), xyz, state, scratch, work)


def _tethers(molecule: Molecule, start: Floats, setting: Setting) -> Array:
    atoms = molecule.slots[:, :ATOM_SLOTS]
    places = start[atoms] if setting.places is None else setting.places
    holds = np.broadcast_to(setting.holds, atoms.shape)
    held = (atoms >= 0) & (holds > 0) & np.isfinite(places[..., 0])
    return records(TETHER, atoms[held], *places[held].T, holds[held])


def among(restraints: Restraints, residues: NDArray[np.bool_]) -> Restraints:
    """The restraints of a structure that has only the marked residues."""
    if residues.all():
        return restraints
    kept = residues[restraints.residues].all(axis=1)
    renumbered = residues.cumsum(dtype=np.int32) - np.int32(1)
    return Restraints(renumbered[restraints.residues[kept]], restraints.atoms[kept], restraints.curves[kept])


def _bridges(structure: Structure, restraints: Restraints) -> list[tuple[int, int]]:
    """The cysteines whose sulfurs are restrained to the length of a bond."""
    sulfurs = (structure.types[restraints.residues] == CYSTEINE) & (restraints.atoms == SULFUR)
    paired = restraints[sulfurs.all(axis=1)]
    bonded = paired.curves.min(axis=1) < paired.curves[:, KNOT_DISTANCES > LONGEST_DISULFIDE].min(axis=1)
    return [(i, j) for i, j in paired.residues[bonded].tolist()]


def relax_in_stages(
    structure: Structure,
    rng: np.random.Generator,
    stages: Sequence[Stage],
    restraints: Restraints = NO_RESTRAINTS,
    setting: Setting = FREE,
    repeats: int = 1,
) -> Refined:
    """The best of the repeats. With a `setting` of its own, every residue must have N, CA and C."""
    completed = complete(structure, bridges=_bridges(structure, restraints))
    molecule, xyz = build_molecule(
        completed.structure, completed.disulfides, among(restraints, completed.modelled)
    )
    tree, tethers, given = build_tree(molecule), _tethers(molecule, xyz, setting), completed.given
    results = []
    for _ in range(repeats):
        for stage in stages:
            obstacles = setting.surroundings.around(molecule, xyz) if setting.surroundings else None
            if stage.packing_repulsion:
                softness = SOFT._replace(stiffness=SOFT.stiffness * np.float32(stage.packing_repulsion))
                repack(molecule, xyz, given, softness, rng, loyalty=setting.loyalty, obstacles=obstacles)
                given = np.ones_like(given)
            minimise(molecule, tree, stage, tethers, obstacles, xyz)
        parts = energy_parts(molecule, xyz)
        results.append(
            Refined(completed.restored(heavy_atoms(molecule, xyz)), sum(parts.values()), parts["restraints"])
        )
    return min(results, key=lambda result: result.energy)


def refine_briefly(
    structure: Structure, rng: np.random.Generator, restraints: Restraints = NO_RESTRAINTS
) -> Refined:
    """One repack and a short minimisation: enough to compare decoys by their all-atom energy."""
    return relax_in_stages(structure, rng, BRIEF, restraints)


def relax(
    structure: Structure, rng: np.random.Generator, restraints: Restraints = NO_RESTRAINTS, repeats: int = 1
) -> Refined:
    """Ramp the repulsion up `repeats` times, repacking and minimising at each step; the best result."""
    if repeats < 1:
        raise ValueError(f"A relax needs at least one repeat, not {repeats}.")
    return relax_in_stages(structure, rng, RAMP, restraints, repeats=repeats)
