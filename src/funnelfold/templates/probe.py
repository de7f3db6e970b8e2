"""What is predicted of the query, as tables of log odds that a template's residues look up."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, gaussian_filter1d
from scipy.spatial import KDTree

from funnelfold.library.propensities import tables
from funnelfold.protein.geometry import PHI, PSI
from funnelfold.protein.local_structure import BURIAL_BINS, TORSION_BINS, LocalStructure
from funnelfold.protein.msa import blosum62
from funnelfold.protein.pair_geometry import DISTANCE_EDGES, PairGeometry
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats
from funnelfold.templates.template import Template


@dataclass(frozen=True)
class Settings:
    """Weights and costs in nats, chosen on the tuning sets."""

    torsions: float = 0.45
    secondary: float = 0.35
    burial: float = 0.6
    pairs: float = 0.25
    shift: float = 0.1  # for each pair of residues
    scan_shift: float = -0.05
    scan_profile: float = 0.7
    opening: float = 4.5  # of a gap in a loop
    in_element: float = 2.0  # more within a helix or strand
    extension: float = 0.3
    doubt: float = 0.2  # the chance that a homologue's residue has nothing in common with the query's
    pair_doubt: float = 0.4


SHAPE_BINS = 12  # of phi and of psi
SHELLS = np.array([5, 6, 7, CONTACT_UPPER, 9, 10, 11, 12, 13, 14, 15])  # Å between CB atoms, the outer edges
LEAST_SEPARATION = 3
SIDE_CHAIN_REACH, NEIGHBOUR_WITHIN = 1.6, 8.5  # CA-CB bonds to a side chain's centre; Å between two centres


def shape_codes(torsions: NDArray, secondary: NDArray) -> NDArray[np.uint16]:
    """One number for each residue's state and its (2, T) phi and psi."""
    rows, columns = ((torsions / (2 * np.pi) + 0.5) * SHAPE_BINS).astype(np.uint16) % SHAPE_BINS
    return (secondary.astype(np.uint16) * SHAPE_BINS + rows) * SHAPE_BINS + columns


def _odds(predicted: NDArray, usual: NDArray, doubt: float) -> Floats:
    return np.log(doubt + (1 - doubt) * predicted / (usual + 1e-9)).astype(np.float32)


def _coarse_maps(maps: NDArray) -> NDArray:
    """(..., 144) from (..., 36, 36), blurred by what differs between homologues."""
    step, blurred = TORSION_BINS // SHAPE_BINS, gaussian_filter(maps, 1, mode="wrap", axes=(-2, -1))
    coarse = blurred.reshape(-1, SHAPE_BINS, step, SHAPE_BINS, step).sum(axis=(2, 4))
    return coarse.reshape(len(coarse), -1) / coarse.sum(axis=(1, 2))[:, None]


def _burial(template: Template) -> NDArray[np.intp]:
    ca = template.structure.ca
    centres = ca + SIDE_CHAIN_REACH * (template.cb - ca)
    pairs = KDTree(centres).query_pairs(NEIGHBOUR_WITHIN, output_type="ndarray")
    counts = np.bincount(pairs[pairs[:, 1] - pairs[:, 0] >= LEAST_SEPARATION].ravel(), minlength=len(ca))
    return np.minimum(counts, BURIAL_BINS - 1)


@dataclass(frozen=True, eq=False)
class Probe:
    """Each table has the query's positions along its last axis."""

    sequence: str
    profile: Floats  # (L, 20)
    local: LocalStructure
    contacts: Floats | None = None  # (L, L)
    geometry: PairGeometry | None = None
    settings: Settings = Settings()

    def __len__(self) -> int:
        return len(self.sequence)

    def part(self, span: slice) -> Probe:
        kept = np.arange(len(self))[span]
        if len(kept) == len(self):
            return self
        contacts = None if self.contacts is None else self.contacts[span, span]
        geometry = self.geometry and self.geometry.part(kept)
        return Probe(
            self.sequence[span], self.profile[span], self.local.part(kept), contacts, geometry, self.settings
        )

    @cached_property
    def by_type(self) -> Floats:
        """(21, L)"""
        odds = np.log(self.profile / blosum62()[1])
        return np.ascontiguousarray(np.pad(odds, ((0, 0), (0, 1))).T, np.float32)

    @cached_property
    def by_shape(self) -> Floats:
        """(`shape_codes`, L)"""
        weights, usual = self.settings, _coarse_maps(np.exp(tables()["log_background"]))
        torsions = _odds(_coarse_maps(self.local.torsions), usual, weights.doubt)
        states = _odds(self.local.secondary, tables()["secondary_shares"], weights.doubt)
        both = weights.secondary * states[:, :, None] + weights.torsions * torsions[:, None]
        return np.ascontiguousarray(both.reshape(len(self), -1).T)

    @cached_property
    def by_burial(self) -> Floats:
        """(BURIAL_BINS, L)"""
        if self.local.burial is None:
            return np.zeros((BURIAL_BINS, len(self)), np.float32)
        blurred = gaussian_filter1d(self.local.burial, 1.5, axis=1)
        return self.settings.burial * _odds(blurred, blurred.mean(axis=0), self.settings.doubt).T

    @cached_property
    def by_distance(self) -> Floats | None:
        """(L, SHELLS, L): the odds of a pair's distance, against pairs as far apart in the sequence."""
        if self.geometry is not None:
            (i, j), edges = self.geometry.pairs.T, np.append(0, DISTANCE_EDGES.searchsorted(SHELLS) + 1)
            blurred = gaussian_filter1d(self.geometry.cb[:, : edges[-1] + 4], 1.2, axis=1)
            chances = np.add.reduceat(blurred, edges, axis=1)[:, :-1]
        elif self.contacts is not None:
            i, j = np.triu_indices(len(self), 1)
            touching = self.contacts[i, j, None]
            chances = np.where(SHELLS <= CONTACT_UPPER, touching, 1 - touching) + 1e-4
        else:
            return None
        classes = np.digitize(j - i, [4, 5, 6, 8, 12, 24])
        usual = (
            np.stack([np.bincount(classes, x, 7) for x in chances.T], 1)
            / np.bincount(classes, None, 7).clip(1)[:, None]
        )
        odds = _odds(chances, usual[classes], self.settings.pair_doubt) * (j - i >= LEAST_SEPARATION)[:, None]
        table = np.zeros((len(self), len(SHELLS), len(self)), np.float32)
        table[i, :, j] = table[j, :, i] = self.settings.pairs * odds
        return table

    def terms(self, template: Template) -> tuple[Floats, Floats, Floats]:
        """Three (T, L) tables of how well each pair of residues agrees: in type, in shape and in burial."""
        torsions = template.torsions[:, [PHI, PSI]]
        shapes = self.by_shape[shape_codes(np.nan_to_num(torsions).T, template.secondary)]
        shapes[np.isnan(torsions.sum(axis=1))] = 0
        return self.by_type[template.structure.types], shapes, self.by_burial[_burial(template)]
