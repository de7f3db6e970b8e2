"""The coarse energy's fitted tables, and their arrangement for one sequence."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from funnelfold.energy.coarse.sites import CENTROID
from funnelfold.protein.local_structure import BURIAL_BINS, SECONDARY_STATES, LocalStructure
from funnelfold.protein.residues import PROLINE, residue_types
from funnelfold.protein.restraints import (
    KNOT_SPACING,
    NO_ORIENTATIONS,
    NO_RESTRAINTS,
    Orientations,
    Restraints,
)
from funnelfold.protein.vectors import Array

TABLES = Path(__file__).with_name("tables.npz")

LEAST_SEPARATION = 3  # closer residues are the business of the fragments and the Ramachandran term
LOCAL_SEPARATION = 4  # hydrogen bonds up to here belong to helices and turns
BACKBONE_CUTOFF = 7.5  # Å between CA atoms
CENTROID_CUTOFF = 10.0  # Å
NEIGHBOUR_WITHIN = 7.0  # Å: a centroid counts fully towards burial up to here, then fades to the cutoff
LEAST_CHANCE = 0.005  # of any burial, whatever the prediction


class Weights(NamedTuple):
    """One for each term. The statistical terms are in units of kT."""

    clash: float = 0.0
    burial: float = 0.0
    packing: float = 0.0
    pair: float = 0.0
    local_hydrogen_bond: float = 0.0
    hydrogen_bond: float = 0.0
    strand_pairing: float = 0.0
    compactness: float = 0.0
    ramachandran: float = 0.0
    restraints: float = 0.0
    orientations: float = 0.0
    predicted_burial: float = 0.0


class Model(NamedTuple):
    """All that the kernels need to score one sequence, with the weights multiplied in."""

    types: Array  # (L,)
    offsets: Array  # (L, 2, 3), see `sites.fill_residue`
    closest: Array  # (21, 21, 6, 8) squared distances below which two sites clash
    pair: Array  # (21, 21, knots) by centroid distance
    environment: Array  # (L, knots): burial and packing by neighbour count
    ramachandran: Array  # (L, 37, 37) at the centres of the torsion bins, wrapped round by one
    donor: Array  # (L,) 1 where the residue has an amide hydrogen
    strand: Array  # (L,) probability of a strand
    ramps: Array  # (5, 2): where each factor of `terms.RAMPS` is 0, and 1 over its run to 1
    restraint_sites: Array  # (R, 4): residue, site, residue, site
    restraint_curves: Array  # (R, knots)
    oriented: Array  # (Q, 2) residues
    series: Array  # (Q, 4, 2 HARMONICS), see `Orientations`; real and imaginary parts alternate
    compact_radius: np.float32  # Å of gyration, typical at this length
    clash: np.float32
    local_hydrogen_bond: np.float32
    hydrogen_bond: np.float32
    strand_pairing: np.float32
    compactness: np.float32


@cache
def tables() -> dict[str, Array]:
    with np.load(TABLES) as archive:
        return dict(archive)


def _environment(types: Array, weights: Weights, local: LocalStructure | None) -> Array:
    curves = (weights.burial * tables()["burial"] + weights.packing * tables()["packing"])[types]
    if local is None or local.burial is None:
        return curves
    counts, centres = KNOT_SPACING * np.arange(curves.shape[1]), np.arange(BURIAL_BINS) + 0.5
    surprise = [np.interp(counts, centres, row) for row in -np.log(local.burial + LEAST_CHANCE)]
    return curves + weights.predicted_burial * np.array(surprise)


def _restraint_sites(restraints: Restraints) -> Array:
    ends = np.stack([restraints.residues, np.minimum(restraints.atoms, CENTROID)], axis=2)
    return ends.reshape(-1, 4).astype(np.uint32)


def with_restraints(model: Model, more: Restraints) -> Model:
    """These count at a weight of one."""
    if not len(more):
        return model
    return model._replace(
        restraint_sites=np.concatenate([model.restraint_sites, _restraint_sites(more)]),
        restraint_curves=np.concatenate([model.restraint_curves, more.curves]),
    )


def coarse_model(
    sequence: str,
    weights: Weights,
    restraints: Restraints = NO_RESTRAINTS,
    local: LocalStructure | None = None,
    orientations: Orientations = NO_ORIENTATIONS,
) -> Model:
    """Without a `local` prediction, torsions and strands follow each residue type's share in the corpus."""
    table, types = tables(), residue_types(sequence)
    before_proline = np.append(types[1:] == PROLINE, False).astype(int)
    torsions = local.torsions if local else table["torsions"][before_proline, types]
    strand = local.secondary[:, SECONDARY_STATES.index("E")] if local else table["strand"][types]
    ramachandran = -np.log(torsions / torsions.max(axis=(1, 2), keepdims=True))
    factor, exponent = table["radius_law"]

    def floats(values: Array) -> Array:
        return np.ascontiguousarray(values, np.float32)

    return Model(
        types=types,
        offsets=table["offsets"][types],
        closest=table["closest"],
        pair=floats(weights.pair * table["pair"]),
        environment=floats(_environment(types, weights, local)),
        ramachandran=floats(weights.ramachandran * np.pad(ramachandran, ((0, 0), (0, 1), (0, 1)), "wrap")),
        donor=floats((types != PROLINE) & (np.arange(len(types)) > 0)),
        strand=floats(strand),
        ramps=table["ramps"],
        restraint_sites=_restraint_sites(restraints),
        restraint_curves=floats(weights.restraints * restraints.curves),
        oriented=orientations.residues.astype(np.uint32),
        series=floats(weights.orientations * orientations.series.view(np.float32)),
        compact_radius=np.float32(factor * len(types) ** exponent),
        clash=np.float32(weights.clash),
        local_hydrogen_bond=np.float32(weights.local_hydrogen_bond),
        hydrogen_bond=np.float32(weights.hydrogen_bond),
        strand_pairing=np.float32(weights.strand_pairing),
        compactness=np.float32(weights.compactness),
    )
