"""What a run can measure about a model with no reference: the inputs of its confidence."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.distance import cdist
from scipy.special import entr, logit

from funnelfold.kernels import kernel
from funnelfold.library.propensities import local_from_sequence
from funnelfold.protein.geometry import build_backbone
from funnelfold.protein.local_structure import LocalStructure
from funnelfold.protein.pair_geometry import DISTANCE_EDGES, PairGeometry, bin_shapes
from funnelfold.protein.restraints import CONTACT_UPPER
from funnelfold.protein.structure import Floats, Structure
from funnelfold.protein.superposition import superpose
from funnelfold.protein.vectors import Array
from funnelfold.scores.aligned_error import aligned_errors
from funnelfold.scores.lddt import INCLUSION_RADIUS, THRESHOLDS, ca_lddt
from funnelfold.scores.rigid import tm_scale, tm_score
from funnelfold.search.folding import Ensemble
from funnelfold.search.relax import Refined

MOST_WITNESSES = 8  # independent runs that a model is compared with
LONG_RANGE = 12  # residues apart, from which a pair says something about the fold
NEARBY = 10.0  # Å
CONSENSUS_SCALE = 3.9  # Å, ModFOLD's
UNKNOWN_ERROR = 12.0  # Å, of a distance that the network did not predict
REPEAT = 4  # residues that must match
_STEP = 0.25  # Å between the rows of `_tables`


@dataclass(frozen=True, eq=False)
class Signals:
    guided: bool  # by predicted distances; without them there are fewer signals
    variety: int  # the length, not counting stretches that repeat earlier ones
    residues: NDArray[np.float64]  # (L, features), the chain's among them
    chain: NDArray[np.float64]  # (features,)
    pairs: Floats | None  # (features, L, L)


@kernel
def _expect(probabilities: Array, tables: Array, rows: Array) -> Array:
    out = np.zeros((tables.shape[1], len(rows)), np.float32)
    for pair in range(len(rows)):
        for kind in range(tables.shape[1]):
            total = np.float32(0)
            for k in range(probabilities.shape[1]):
                total += probabilities[pair, k] * tables[rows[pair], kind, k]
            out[kind, pair] = total
    return out


def _tables(scale: float) -> Floats:
    """(model's distance, 4, true bin): if lDDT tests the pair, what it gets, a TM-like score, the error."""
    centres, widths = bin_shapes(DISTANCE_EDGES)
    errors = np.abs(np.arange(0, centres[-1], _STEP)[:, None] - centres)
    tested = np.broadcast_to(centres < INCLUSION_RADIUS, errors.shape)
    met = np.mean([np.clip((limit - errors) / widths + 0.5, 0, 1) for limit in THRESHOLDS], axis=0)
    # An error along one line is about half of an error in space.
    kinds = tested, tested * met, 1 / (1 + (2 * errors / scale) ** 2), errors
    return np.stack(kinds, axis=1).astype(np.float32)


def _odds(share: NDArray[np.floating] | np.floating) -> NDArray[np.float64]:
    return logit(np.clip(share, 0.02, 0.98), dtype=np.float64)


@dataclass(frozen=True, eq=False)
class _Part:
    residues: list[NDArray[np.floating]]
    chain: list[ArrayLike]
    pairs: list[Floats]


def _expected(model: Structure, geometry: PairGeometry, separations: NDArray[np.intp]) -> _Part:
    """The scores that the model would get, on average, against the predicted distances."""
    i, j = geometry.pairs.T
    tables = _tables(tm_scale(len(model)))
    rows = np.rint(np.linalg.norm(model.ca[i] - model.ca[j], axis=1) / _STEP).astype(np.intp)
    tested, met, near, error = _expect(geometry.ca, tables, rows.clip(max=len(tables) - 1))
    lddt = geometry.square(met).sum(axis=1) / (geometry.square(tested).sum(axis=1) + 1e-3)
    distant = separations >= LONG_RANGE
    likeness = (geometry.square(near, 0.1) * distant).sum(axis=1) / distant.sum(axis=1).clip(1)
    sure = geometry.contacts() ** 2 * distant
    made = (sure * (cdist(model.cb, model.cb) < CONTACT_UPPER + 1)).sum(axis=1)
    missed = np.maximum(sure.sum(axis=1) - made, 0)
    errors = geometry.square(error, UNKNOWN_ERROR)
    return _Part(
        [_odds(lddt), _odds(likeness), np.sqrt(made), np.log(errors.mean(axis=1))],
        [_odds(lddt.mean()), _odds(likeness.mean()), np.sqrt(made.mean()), np.sqrt(missed.mean())],
        [np.log(errors + 0.3)],
    )


def _deviations(model: Floats, other: Floats) -> Floats:
    """After a fit on the half that agrees best."""
    kept = np.ones(len(model), bool)
    for _ in range(3):
        deviations = np.linalg.norm(superpose(other[kept], model[kept]).apply(other) - model, axis=1)
        kept = deviations <= np.median(deviations)
    return deviations


def _consensus(model: Structure, ensemble: Ensemble, with_pairs: bool) -> _Part:
    """Agreement with independent runs. The closest is left out, since the model may descend from it."""
    runs = ensemble.independent[: MOST_WITNESSES + 1]
    scores = np.array([tm_score(run.ca, model.ca, thorough=False) for run in runs])
    kept = np.argsort(scores, kind="stable")[:-1]
    lddt = np.nan_to_num(np.mean([ca_lddt(runs[k].ca, model.ca).residues for k in kept], axis=0))
    near = np.mean(
        [1 / (1 + (_deviations(model.ca, runs[k].ca) / CONSENSUS_SCALE) ** 2) for k in kept], axis=0
    )
    pairs = []
    if with_pairs:
        total = sum(aligned_errors(build_backbone(model.sequence, runs[k].torsions), model) for k in kept)
        pairs.append(np.log(total / len(kept) + np.float32(1)))
    return _Part([_odds(lddt), _odds(near)], [_odds(scores[kept].mean()), _odds(lddt.mean())], pairs)


def measure_signals(
    model: Refined,
    ensemble: Ensemble,
    geometry: PairGeometry | None,
    local: LocalStructure | None,
    with_pairs: bool = False,
) -> Signals:
    structure, index = model.structure, np.arange(len(model.structure))
    distances, separations = cdist(structure.ca, structure.ca), np.abs(index[:, None] - index)
    nearby = distances < NEARBY
    doubt = entr((local or local_from_sequence(structure.sequence)).torsions).sum(axis=(1, 2))
    energy = (model.energy - model.restraint_energy) / len(index)
    own = _Part(
        [doubt, np.log(nearby.sum(axis=1)), np.exp(-np.minimum(index, index[::-1]) / 3)],
        [doubt.mean(), energy, np.log(len(index))],
        [np.log(distances + 4, dtype=np.float32), np.log1p(np.minimum(separations, 32), dtype=np.float32)],
    )
    parts = [own, _consensus(structure, ensemble, with_pairs)]
    if geometry is not None:
        parts.append(_expected(structure, geometry, separations))
    residues = np.column_stack([column for part in parts for column in part.residues])
    chain = np.array([value for part in parts for value in part.chain], np.float64)
    around = np.einsum("ij,jk->ik", nearby, residues) / nearby.sum(axis=1, keepdims=True)
    columns = residues, around, gaussian_filter1d(residues, 2, axis=0), np.tile(chain, (len(index), 1))
    pairs = np.stack([square for part in parts for square in part.pairs]) if with_pairs else None
    variety = len({structure.sequence[k : k + REPEAT] for k in index})
    return Signals(geometry is not None, variety, np.hstack(columns), chain, pairs)
