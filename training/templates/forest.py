"""Fitting the forest that estimates how good a hit is."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from funnelfold.protein.structure import Structure
from funnelfold.scores.rigid import tm_score
from funnelfold.templates.forest import Forest
from funnelfold.templates.template import Hit
from training.templates.cases import Case

FOLDS = 3


def targets(case: Case, native: Structure) -> np.ndarray:
    """(hits, 3): the TM-score, its share of the best hit's, and that of the aligned residues alone."""
    own = [
        tm_score(hit.template.structure.ca[hit.subject], native.ca[hit.query], thorough=False)
        for hit in case.hits
    ]
    return np.column_stack([case.tm_scores, case.tm_scores / case.tm_scores.max(), own])


def export(model: RandomForestRegressor) -> Forest:
    trees = [each.tree_ for each in model.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in trees[:-1])])
    children = np.concatenate(
        [
            np.column_stack([tree.children_left, tree.children_right]) + root
            for tree, root in zip(trees, roots, strict=True)
        ]
    )
    features = np.concatenate([tree.feature for tree in trees])
    children[features < 0] = np.flatnonzero(features < 0)[:, None]
    return Forest(
        roots.astype(np.int32),
        features.clip(0).astype(np.uint8),
        np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
        children.astype(np.int32),
        np.concatenate([tree.value[:, :, 0] for tree in trees]).astype(np.float16),
    )


def fit_forest(cases: list[Case], truths: list[np.ndarray], trees: int = 100) -> Forest:
    model = RandomForestRegressor(
        trees, min_samples_leaf=8, max_features=0.3, max_samples=0.5, random_state=0
    )
    return export(model.fit(np.concatenate([case.features for case in cases]), np.concatenate(truths)))


def held_out_hits(cases: list[Case], truths: list[np.ndarray], chains: list[str]) -> list[list[Hit]]:
    """Each case's hits, rated by a forest that did not see its chain."""
    folds, rated = np.unique(chains, return_inverse=True)[1] % FOLDS, {}
    for fold in range(FOLDS):
        seen = np.flatnonzero(folds != fold)
        forest = fit_forest([cases[k] for k in seen], [truths[k] for k in seen], trees=30)
        rated |= {
            k: forest.rate(cases[k].hits, cases[k].features, cases[k].length)
            for k in np.flatnonzero(folds == fold)
        }
    return [rated[k] for k in range(len(cases))]
