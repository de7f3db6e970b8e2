"""NOE restraints such as a spectroscopist would assign for a known structure."""

import numpy as np

from funnelfold.protein.hydrogens import NUCLEAR, with_hydrogens
from funnelfold.protein.noes import Noe, Residue, Site
from funnelfold.protein.residues import RESIDUE_NAMES
from funnelfold.protein.structure import Structure
from funnelfold.protein.topology import ELEMENTS, IS_HYDROGEN, PARENT, SLOT_NAMES

CLASSES = np.array([2.8, 3.5, 4.2, 5.0])  # Å, the upper limits of strong to weak peaks
UNSEEN = ("HZ%", "HH1%", "HH2%")  # of Lys and Arg; they exchange with water, as hydroxyls do


def proton_groups(structure: Structure):
    """The site of each group that has one chemical shift, and its hydrogens' coordinates."""
    atoms = with_hydrogens(structure, NUCLEAR)
    for index, kind in enumerate(structure.types):
        groups = {}
        for slot in np.flatnonzero(IS_HYDROGEN[kind] & np.isin(ELEMENTS[kind, PARENT[kind]], ("C", "N"))):
            name, siblings = (
                str(SLOT_NAMES[kind, slot]),
                (IS_HYDROGEN[kind] & (PARENT[kind] == PARENT[kind, slot])).sum(),
            )
            ring = structure.sequence[index] in "FY" and name[:2] in ("HD", "HE")
            groups.setdefault(f"{name[:-1]}%" if siblings > 1 or ring else name, []).append(
                atoms[index, slot]
            )
        residue = Residue("A", int(structure.labels.numbers[index]))
        for name, points in groups.items():
            if name not in UNSEEN and np.isfinite(points).all():
                yield Site(residue, RESIDUE_NAMES[kind], name), np.array(points, float)


def make_noes(structure: Structure, rng: np.random.Generator, per_residue: float = 10) -> list[Noe]:
    """Close pairs are likelier to be assigned than distant ones."""
    sites, points = zip(*proton_groups(structure), strict=True)
    starts, protons = np.cumsum([0, *map(len, points)])[:-1], np.concatenate(points)
    inverse = (((protons[:, None] - protons) ** 2).sum(axis=2) + 1e-9) ** -3
    distances = np.add.reduceat(np.add.reduceat(inverse, starts, axis=0), starts, axis=1) ** (-1 / 6)
    pairs = np.argwhere(np.triu(distances < CLASSES[-1], 1))
    weights = distances[*pairs.T] ** -2
    count = min(round(per_residue * len(structure)), len(pairs))
    chosen = pairs[np.sort(rng.choice(len(pairs), count, replace=False, p=weights / weights.sum()))]
    limits = CLASSES[np.searchsorted(CLASSES, distances[*chosen.T] * rng.uniform(1, 1.4, count)).clip(max=3)]
    return [
        Noe(((sites[i], sites[j]),), float(upper), k)
        for k, ((i, j), upper) in enumerate(zip(chosen, limits, strict=True), 1)
    ]
