"""Where comparative modelling starts: a template's torsions, with gaps for fragments to fill."""

import numpy as np

from funnelfold.library.fragments import MOST_TWIST, PROLINE_PHI_BINS
from funnelfold.protein.geometry import OMEGA, PHI
from funnelfold.protein.local_structure import TORSION_BINS
from funnelfold.protein.residues import GLYCINE, PROLINE, residue_types
from funnelfold.protein.structure import Floats
from funnelfold.templates.template import Hit


def copied_torsions(hit: Hit, sequence: str) -> Floats:
    """(L, 3); NaN for loops and ends, and where the query's residue could not take the template's shape."""
    types, torsions = residue_types(sequence), np.full((len(sequence), 3), np.nan, np.float32)
    torsions[hit.query[hit.inside]] = hit.template.torsions[hit.subject[hit.inside]]
    phi, twist = torsions[:, PHI], np.abs(torsions[:, OMEGA])
    lowest, highest = (
        2 * np.pi * (np.array([PROLINE_PHI_BINS.start, PROLINE_PHI_BINS.stop]) / TORSION_BINS - 0.5)
    )
    unfit = (types == PROLINE) & ((phi < lowest) | (phi > highest))
    unfit[hit.query] |= (
        (hit.template.structure.types[hit.subject] == GLYCINE)
        & ~hit.identical(sequence)
        & (phi[hit.query] > 0)
    )
    planar = (twist > np.pi - MOST_TWIST) | ((twist < MOST_TWIST) & np.append(types[1:] == PROLINE, False))
    torsions[unfit], torsions[~planar, OMEGA] = np.nan, np.nan
    return torsions
