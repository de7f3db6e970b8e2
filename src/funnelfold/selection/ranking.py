"""The selectors: which decoys become the five models, and in what order."""

from collections.abc import Callable
from itertools import zip_longest

import numpy as np

from funnelfold.energy.dope import dope_energy
from funnelfold.energy.prosa import prosa_energy
from funnelfold.parallel import Dispatcher
from funnelfold.protein.restraints import NO_RESTRAINTS, Restraints
from funnelfold.protein.superposition import rmsd_matrix
from funnelfold.search.folding import Ensemble
from funnelfold.search.relax import Refined
from funnelfold.selection.clusters import cluster_decoys

LARGEST_CLUSTERS = 3  # that RBO Aleph draws from
DISTINCT_RMSD = 1.5  # Å from every better model, so that the five are not one model five times
DISTINCT_SHARE = 0.5  # or this much of the usual RMSD between independent runs, where that is more
SPREAD_SAMPLE = 32

SCORES: dict[str, Callable[[Refined], float]] = {
    "energy": lambda model: model.energy,
    "prosa": lambda model: prosa_energy(model.structure),
    "dope": lambda model: dope_energy(model.structure),
}
AUTO = {"coarse": 1.0, "energy": 1.0, "dope": 1.0}  # weights of z-scores
KNOWN_WEIGHT, LEAST_KNOWN_SPREAD = 2.0, 0.4  # likewise for the user's restraints, where one is worth about 1


def _order_by_score(
    ensemble: Ensemble, models: dict[int, Refined], selector: str, dispatcher: Dispatcher, known: Restraints
) -> list[int]:
    indices, total = list(models), np.zeros(len(models))
    for name, weight in (AUTO if selector == "auto" else {selector: 1}).items():
        if name == "coarse":
            scores = ensemble.energies[indices]
        else:
            scores = np.array(dispatcher.map(SCORES[name], list(models.values())))
        total += weight * (scores - scores.mean()) / (scores.std() or 1)
    if selector == "auto" and len(known):
        unmet = np.array([known.energy(model.structure) for model in models.values()])
        total += KNOWN_WEIGHT * unmet / max(unmet.std(), LEAST_KNOWN_SPREAD)
    return [indices[k] for k in np.argsort(total, kind="stable")]


def _order_by_cluster(ensemble: Ensemble) -> list[int]:
    """The lowest-energy decoy of each of the largest clusters, then the next lowest of each, and so on."""

    def energy(index: int) -> tuple[float, float]:
        refined = ensemble.refined.get(index)
        return refined.energy if refined else np.inf, ensemble.decoys[index].energy

    lowest = np.array(sorted(range(len(ensemble.decoys)), key=energy))
    clusters = [lowest[np.sort(members)].tolist() for members in cluster_decoys(ensemble.ca[lowest])]
    turns = zip_longest(*clusters[:LARGEST_CLUSTERS])
    in_turn = [index for turn in turns for index in turn if index is not None]
    return in_turn + [index for members in clusters[LARGEST_CLUSTERS:] for index in members]


def choose_finalists(
    ensemble: Ensemble, selector: str, count: int, dispatcher: Dispatcher, known: Restraints = NO_RESTRAINTS
) -> list[int]:
    """Indices of the best decoys, passing over near copies of a better one while others remain."""
    if selector == "cluster":
        order = _order_by_cluster(ensemble)
    else:
        order = _order_by_score(ensemble, ensemble.refined, selector, dispatcher, known)
    spread = rmsd_matrix(np.stack([run.ca for run in ensemble.independent[:SPREAD_SAMPLE]]))
    least = max(DISTINCT_RMSD, DISTINCT_SHARE * float(np.median(spread)))
    rmsd, distinct = rmsd_matrix(ensemble.ca[order]), [0]
    for k in range(1, len(order)):
        if len(distinct) < count and rmsd[k, distinct].min() >= least:
            distinct.append(k)
    copies = [k for k in range(len(order)) if k not in distinct]
    return [order[k] for k in sorted((distinct + copies)[:count])]


def rank_finalists(
    ensemble: Ensemble, relaxed: dict[int, Refined], selector: str, dispatcher: Dispatcher, known: Restraints
) -> list[int]:
    """The indices of relaxed finalists, best first. Clusters have already decided their order."""
    return (
        list(relaxed)
        if selector == "cluster"
        else _order_by_score(ensemble, relaxed, selector, dispatcher, known)
    )
