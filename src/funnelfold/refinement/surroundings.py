"""What a file holds around the chain that is being refined."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from funnelfold.experiment.crystal_contacts import crystal_images
from funnelfold.formats.entries import OWN, WATER, Entry, HeavyAtoms
from funnelfold.protein.residues import C, N
from funnelfold.protein.restraints import NO_RESTRAINTS, Restraints
from funnelfold.protein.structure import Structure
from funnelfold.protein.topology import ELEMENTS, LONGEST_DISULFIDE, SLOT_NAMES
from funnelfold.protein.vectors import Array
from funnelfold.search.relax import Refined, Setting, Stage, relax_in_stages
from funnelfold.search.surroundings import METAL, Surroundings, polar_radii

REACH = 12.0  # Å from the start, beyond which nothing can come into its way
LIGATED, COVALENT = (1.7, 2.9), (1.2, 1.95)  # Å
LINKED_ATOMS = "SG", "NZ", "ND2", "ND1", "NE2", "OG", "OG1", "OH"  # that carry sugars and cofactors
WATER_CLASH = 2.4  # Å
BOUND_HOLD, BOUND_LOYALTY = 25.0, 100.0


def _bound(chain: Structure, others: HeavyAtoms) -> NDArray[np.bool_]:
    """The residues that ligate a metal, or have a bond to another molecule."""
    residues, slots = np.nonzero(np.isfinite(chain.coordinates[..., 0]))
    near = KDTree(chain.coordinates[residues, slots]).sparse_distance_matrix(
        KDTree(others.places), LIGATED[1], output_type="ndarray"
    )
    residues, slots, partners, distances = residues[near["i"]], slots[near["i"]], near["j"], near["v"]
    names, elements = (table[chain.types[residues], slots] for table in (SLOT_NAMES, ELEMENTS))
    at_end = np.where(slots == N, residues == 0, (slots == C) & (residues == len(chain) - 1))
    bonds = others.metals[partners] & (elements != "C") & (distances > LIGATED[0])
    bonds |= (np.isin(names, LINKED_ATOMS) | at_end) & (distances > COVALENT[0]) & (distances < COVALENT[1])
    bonds |= (names == "SG") & (others.elements[partners] == "S") & (distances < LONGEST_DISULFIDE)
    return np.isin(np.arange(len(chain)), residues[bonds])


def find_surroundings(entry: Entry, chain: Structure, symmetry: bool) -> Surroundings | None:
    """Other chains and ligands, and with `symmetry` the crystal's copies of all. Water gives way."""
    others = entry.atoms[~np.isin(entry.atoms.roles, (OWN, WATER))]
    copies = [image.motion for image in crystal_images(entry, REACH)] if symmetry else []
    places = np.concatenate([others.places, *(copy.apply(others.places) for copy in copies)])
    radii = np.tile(np.where(others.metals, METAL, polar_radii(others.elements)), 1 + len(copies))
    near = KDTree(chain.ca).query(places)[0] < 2 * REACH
    return (
        Surroundings(places[near], radii[near], _bound(chain, others), copies)
        if near.any() or copies
        else None
    )


def relax_among(
    structure: Structure,
    start: Structure,
    rng: np.random.Generator,
    stages: Sequence[Stage],
    setting: Setting,
    restraints: Restraints = NO_RESTRAINTS,
) -> Refined:
    """A relax in which the residues that are bonded to their surroundings stay as the start has them."""
    if around := setting.surroundings:
        bound, places = (
            around.bound[:, None],
            structure.coordinates if setting.places is None else setting.places,
        )
        setting = replace(
            setting,
            places=np.where(bound[..., None], start.coordinates, places),
            holds=np.where(bound, BOUND_HOLD, setting.holds),
            loyalty=setting.loyalty + BOUND_LOYALTY * around.bound,
        )
        # The last repack saw the neighbours as they were before it.
        stages = [*stages, stages[-1]._replace(packing_repulsion=0.0)]
    return relax_in_stages(structure, rng, stages, restraints, setting)


def displaced_waters(entry: Entry, model: Structure) -> Array:
    """(W, 3) places of the waters that the model runs into."""
    waters, atoms = entry.atoms.places[entry.atoms.roles == WATER], model.coordinates.reshape(-1, 3)
    return waters[KDTree(atoms[np.isfinite(atoms[:, 0])]).query(waters)[0] < WATER_CLASH]
