"""Fragment picking: for each window of a sequence, the library windows most likely to share its shape.

A window's score is a sum over its residues of log odds: of the library residue's torsions, secondary
structure and peptide bond under the query's prediction, and of its amino acid as a substitute. A little fixed
Gumbel noise makes the best windows a sample of the prediction, rather than 200 copies of its peak.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from funnelfold.errors import InputError
from funnelfold.library.library import TORSION_UNIT, Library
from funnelfold.library.propensities import tables
from funnelfold.library.scan import BLOCK, FORBIDDEN, Pools, Subject, best_windows
from funnelfold.parallel import SERIAL, Dispatcher
from funnelfold.protein.geometry import OMEGA, PHI, PSI
from funnelfold.protein.local_structure import TORSION_BINS, LocalStructure
from funnelfold.protein.residues import ALPHABET, PROLINE, UNKNOWN, residue_types
from funnelfold.protein.structure import Floats

FRAGMENT_LENGTHS = 9, 3
ENOUGH_FOR_SHORT = 1_000_000  # residues; 3-mers have so few shapes that a sample of the library serves
PROLINE_PHI_BINS = slice(8, 14)  # -100 to -40 degrees, which the ring allows
MOST_TWIST = math.radians(25)  # of a peptide bond, from planar
SCORE_UNIT = 1 / 256  # nats; scores are integers so that running sums are exact

_TRANS, _CIS, _UNUSABLE = range(3)  # the peptide bond after a library residue

# Weights of a window's terms, relative to the log probability of its torsions. Chosen on the tuning sets.
BACKGROUND = 0.9  # how far torsions that are common in any protein are discounted
SECONDARY, SUBSTITUTION = 0.2, 0.8
NOISE = 1.0  # for a 9-mer; in proportion to the square root of the length


@dataclass(frozen=True, eq=False)
class Fragments:
    torsions: Floats  # (L - k + 1, count, k, 3) phi, psi, omega; best first


def pick_fragments(
    library: Library,
    sequence: str,
    local: LocalStructure,
    dispatcher: Dispatcher = SERIAL,
    count: int = 200,
    profile: Floats | None = None,
) -> tuple[Fragments, Fragments]:
    """9-mers and 3-mers (no longer than the sequence).

    Each position's fragments are shared among helix, strand and coil as its central residue is predicted.
    Where a small library has too few, they are repeated. An alignment's (L, 20) `profile` stands in for the
    amino acids.
    """
    long, short = (min(length, len(sequence)) for length in FRAGMENT_LENGTHS)
    thinned = library.subset(np.arange(len(library)) % (1 + len(library.types) // ENOUGH_FOR_SHORT) == 0)
    sources = {short: thinned, long: library}
    subjects = {length: _encode(source) for length, source in sources.items()}
    types = residue_types(sequence)
    scores = _torsion_scores(types, local), _residue_scores(types, profile, local)
    gumbel = np.random.default_rng(0).gumbel(size=1 << 16)

    def pick(job: tuple[int, int]) -> Floats:
        length, first = job
        block = slice(first, first + BLOCK)
        centres = local.secondary[block][length // 2 :][: len(types[block]) - length + 1]
        quotas = np.ceil(centres * count).clip(1, count).astype(np.int32)
        noise = _quantise(gumbel * NOISE * math.sqrt(length / FRAGMENT_LENGTHS[0]))
        pools = best_windows(subjects[length], scores[0][block], scores[1][block], noise, quotas)
        if len(unmatched := np.flatnonzero(pools.sizes.sum(axis=1) == 0)):
            start = first + unmatched[0]
            raise InputError(
                f"The library has no fragment that fits {sequence[start : start + length]} (positions "
                f"{start + 1}-{start + length} of the sequence). Build it from more structures."
            )
        residues = _rank(pools, count)[:, :, None] + np.arange(length)
        return np.stack([angles[residues] for angles in sources[length].torsions], axis=-1) * TORSION_UNIT

    jobs = [(k, first) for k in sources for first in range(0, len(sequence) - k + 1, BLOCK - k + 1)]
    blocks = dispatcher.map(pick, jobs, "Picking fragments")
    picked = {k: Fragments(np.concatenate([x for x in blocks if x.shape[2] == k])) for k in sources}
    return picked[long], picked[short]


def _torsion_bins(torsions: NDArray[np.int8]) -> NDArray[np.uint16]:
    """The index in a flattened Ramachandran map of (3, R) library torsions."""
    phi, psi = (((torsions[angle].astype(np.int16) + 128) * TORSION_BINS) >> 8 for angle in (PHI, PSI))
    return (phi * TORSION_BINS + psi).view(np.uint16)


def _encode(library: Library) -> Subject:
    twist = np.abs(np.arange(256, dtype=np.uint8).view(np.int8) * TORSION_UNIT)
    kinds = np.select([twist > np.pi - MOST_TWIST, twist < MOST_TWIST], [_TRANS, _CIS], _UNUSABLE)
    peptides = kinds.astype(np.uint8)[library.torsions[OMEGA].view(np.uint8)]
    peptides[library.starts[:-1]] = peptides[library.starts[1:] - 1] = _UNUSABLE
    residues = (peptides * 3 + library.secondary) * len(ALPHABET) + library.types
    cluster_starts = library.starts[np.searchsorted(library.clusters, library.clusters)]
    return Subject(
        _torsion_bins(library.torsions), residues, library.secondary, library.starts, cluster_starts
    )


def _quantise(nats: NDArray[np.floating]) -> NDArray[np.int32]:
    return np.rint(nats / SCORE_UNIT).astype(np.int32)


def _log(probabilities: Floats) -> Floats:
    return np.log(np.maximum(probabilities, 1e-12))


def _torsion_scores(types: NDArray[np.uint8], local: LocalStructure) -> NDArray[np.int32]:
    """(L, torsion bins)"""
    scores = _quantise(_log(local.torsions) - BACKGROUND * tables()["log_background"])
    scores[types == PROLINE, : PROLINE_PHI_BINS.start] = FORBIDDEN
    scores[types == PROLINE, PROLINE_PHI_BINS.stop :] = FORBIDDEN
    return scores.reshape(len(types), -1)


def _residue_scores(
    types: NDArray[np.uint8], profile: Floats | None, local: LocalStructure
) -> NDArray[np.int32]:
    """(L, kinds of peptide bond x secondary states x amino acids)"""
    cis_after, usual = np.append(local.cis[1:], np.float32(0)), tables()["cis"][PROLINE]
    peptide = np.zeros((len(types), 3))
    peptide[:, _TRANS], peptide[:, _CIS] = _log((1 - cis_after) / (1 - usual)), _log(cis_after / usual)
    secondary = SECONDARY * _log(local.secondary / tables()["secondary_shares"])
    table = SUBSTITUTION * tables()["substitution"]
    substitution = table[types] if profile is None else np.einsum("la,ab->lb", profile, table[:UNKNOWN])
    scores = _quantise(
        peptide[:, :, None, None] + secondary[:, None, :, None] + substitution[:, None, None, :]
    )
    scores[:, _UNUSABLE] = FORBIDDEN
    scores[np.append(types[1:] != PROLINE, True), _CIS] = FORBIDDEN
    return scores.reshape(len(types), -1)


def _rank(pools: Pools, count: int) -> NDArray[np.int32]:
    """(positions, count): the first library residue of each window, best first."""
    scores, windows = (x.reshape(len(x), -1) for x in (pools.scores, pools.windows))
    order = np.argsort(-scores, axis=1, kind="stable")
    cycle = np.arange(count) % pools.sizes.sum(axis=1, keepdims=True)
    return np.take_along_axis(windows, np.take_along_axis(order, cycle, axis=1), axis=1)
