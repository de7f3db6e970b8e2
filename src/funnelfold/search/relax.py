"""All-atom refinement: rounds of repacking and torsion-space minimisation under a rising repulsion."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from funnelfold.energy.all_atom.molecule import TERMS, Molecule, build_molecule, heavy_atoms
from funnelfold.energy.all_atom.pairs import push
from funnelfold.energy.all_atom.torsion_tables import TorsionTables, torsion_tables
from funnelfold.energy.all_atom.total import Scratch, allocate_scratch, energy_parts, evaluate
from funnelfold.kernels import kernel, routine
from funnelfold.protein.residues import CA, CYSTEINE
from funnelfold.protein.restraints import KNOT_DISTANCES, NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.topology import LONGEST_DISULFIDE, SULFUR
from funnelfold.protein.vectors import Array, dot, load, scale, subtract
from funnelfold.search import lbfgs
from funnelfold.search.completion import Completed, complete
from funnelfold.search.kinematics import Tree, anchor, build_tree, move, pull_back
from funnelfold.search.packer import SOFT, repack

LARGEST_STEP = 2.0  # Å, summed over the atoms that one variable moves
TOLERANCE = 2e-5  # kcal/mol a residue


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


@routine
def _add_tether(residues: Array, xyz: Array, home: Array, strength: float, gradient: Array) -> float:
    """Harmonic within about 1 Å of home, and linear beyond, so that a real clash can always win."""
    total = 0.0
    for i in range(len(residues)):
        a = residues[i].start + CA
        offset = subtract(load(xyz[a]), load(home[a]))
        softened = np.sqrt(1.0 + dot(offset, offset))
        total += strength * (softened - 1)
        push(gradient, a, scale(offset, np.float32(strength / softened)))
    return total


@kernel
def _minimise(
    molecule: Molecule,
    tables: TorsionTables,
    tree: Tree,
    stage: Stage,
    home: Array,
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
        energy += _add_tether(molecule.residues, xyz, home, stage.tether, by_atom)
        pull_back(tree, xyz, by_atom, by_variable)
        if not lbfgs.advance(
            state, variables, energy, by_variable, LARGEST_STEP, TOLERANCE * len(molecule.residues)
        ):
            break
    lbfgs.finish(state, variables)
    move(tree, variables, xyz)


def minimise(molecule: Molecule, tree: Tree, stage: Stage, home: Floats, xyz: Floats) -> None:
    """Minimise `xyz` in place, with its CA atoms tethered to those of `home`."""
    count = len(tree.joints)
    work = np.zeros(count, np.float32), np.zeros(count, np.float32), np.empty_like(xyz), np.empty(len(TERMS))
    state, scratch = lbfgs.allocate(count), allocate_scratch(molecule)
    _minimise(molecule, torsion_tables(), tree, stage, home, xyz, state, scratch, work)


def _on_modelled(restraints: Restraints, completed: Completed) -> Restraints:
    if completed.modelled.all():
        return restraints
    kept = completed.modelled[restraints.residues].all(axis=1)
    renumbered = completed.modelled.cumsum(dtype=np.int32) - np.int32(1)
    return Restraints(renumbered[restraints.residues[kept]], restraints.atoms[kept], restraints.curves[kept])


def _bridges(structure: Structure, restraints: Restraints) -> list[tuple[int, int]]:
    """The cysteines whose sulfurs are restrained to the length of a bond."""
    sulfurs = (structure.types[restraints.residues] == CYSTEINE) & (restraints.atoms == SULFUR)
    paired = restraints[sulfurs.all(axis=1)]
    bonded = paired.curves.min(axis=1) < paired.curves[:, KNOT_DISTANCES > LONGEST_DISULFIDE].min(axis=1)
    return [(i, j) for i, j in paired.residues[bonded].tolist()]


def _refine(
    structure: Structure,
    rng: np.random.Generator,
    restraints: Restraints,
    stages: Sequence[Stage],
    repeats: int,
) -> Refined:
    completed = complete(structure, bridges=_bridges(structure, restraints))
    molecule, home = build_molecule(
        completed.structure, completed.disulfides, _on_modelled(restraints, completed)
    )
    tree, xyz, given = build_tree(molecule), home.copy(), completed.given
    results = []
    for _ in range(repeats):
        for stage in stages:
            if stage.packing_repulsion:
                softness = SOFT._replace(stiffness=SOFT.stiffness * np.float32(stage.packing_repulsion))
                repack(molecule, xyz, given, softness, rng)
                given = np.ones_like(given)
            minimise(molecule, tree, stage, home, xyz)
        parts = energy_parts(molecule, xyz)
        results.append(
            Refined(completed.restored(heavy_atoms(molecule, xyz)), sum(parts.values()), parts["restraints"])
        )
    return min(results, key=lambda result: result.energy)


def refine_briefly(
    structure: Structure, rng: np.random.Generator, restraints: Restraints = NO_RESTRAINTS
) -> Refined:
    """One repack and a short minimisation: enough to compare decoys by their all-atom energy."""
    return _refine(structure, rng, restraints, BRIEF, 1)


def relax(
    structure: Structure, rng: np.random.Generator, restraints: Restraints = NO_RESTRAINTS, repeats: int = 1
) -> Refined:
    """Ramp the repulsion up `repeats` times, repacking and minimising at each step; the best result."""
    if repeats < 1:
        raise ValueError(f"A relax needs at least one repeat, not {repeats}.")
    return _refine(structure, rng, restraints, RAMP, repeats)
