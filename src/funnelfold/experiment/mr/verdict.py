"""The Z-score against random placements, and whether a solution is one."""

import numpy as np
from scipy.spatial.transform import Rotation

from funnelfold.experiment.mr.likelihood import Likelihood, Scatterer, scattering
from funnelfold.experiment.mr.placing import Solution

VERDICTS = "solved", "possible", "unsolved"
RANDOM_PLACEMENTS = 500
SOLVED_Z, POSSIBLE_Z = 8.0, 6.0  # MacCallum et al. 2011
CLEAN_PACKING = 0.05  # clashes a residue
CONVINCING, SUGGESTIVE = 2.0, 1.5  # times the LLG that luck gives
PAIRED_LUCK = 1.4  # by so much the best wrong pair of parallel copies exceeds the search's estimate of luck


def z_score(solution: Solution, rng: np.random.Generator) -> float:
    """The LLG against that of the same copies in random orientations and positions."""
    crystal, size = solution.crystal, 1 + solution.crystal.paired
    scatterers = [Scatterer(crystal, each.body, each.share, each.rms) for each in solution.placements[::size]]
    likelihood = Likelihood(crystal, size * np.sum([each.explained for each in scatterers], axis=0))
    shifts = scatterers[0].shifts(crystal.pair_offsets[0])
    # The more mates there are, the less the orientation matters beside the position.
    positions = max(count for count in (1, 5, 10, 20) if count <= len(crystal.mates) ** 2 + 1)
    gains = []
    for _ in range(RANDOM_PLACEMENTS // positions):
        factors = np.zeros((1, 1), np.complex64)
        for scatterer in scatterers:
            readings = scatterer.readings(Rotation.from_quat(rng.normal(size=4)).as_matrix(), shifts)
            factors = scatterer.factors(readings, rng.random((positions, 3)), factors)
        gains.append(likelihood.gains(factors))
    return float((solution.llg - np.mean(gains)) / max(np.std(gains), 1e-6))


def copy_gains(solution: Solution) -> list[float]:
    """What each copy, or each pair of parallel ones, adds to the LLG of all the others."""
    crystal, size = solution.crystal, 1 + solution.crystal.paired
    parts = [
        scattering(crystal, solution.placements[k : k + size])
        for k in range(0, len(solution.placements), size)
    ]
    factors, explained = (np.sum(each, axis=0) for each in zip(*parts, strict=True))
    return [
        solution.llg - float(Likelihood(crystal, explained - own).gains((factors - part)[None])[0])
        for part, own in parts
    ]


def verdict(solution: Solution, z: float) -> str:
    """The thresholds on Z hold for one trial, so the best of many must also beat what chance gives."""
    luck = solution.chance * (PAIRED_LUCK if solution.crystal.paired else 1)
    if z > SOLVED_Z and solution.llg > CONVINCING * luck:
        return "solved" if solution.pack <= CLEAN_PACKING * solution.residues else "possible"
    return "possible" if z > POSSIBLE_Z and solution.llg > SUGGESTIVE * luck else "unsolved"
