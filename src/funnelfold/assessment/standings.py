"""CASP's ranking by summed z-scores, and how it depends on the targets (the RBO Aleph paper).

Scores come as a table with a row for each target, a column for each competitor and NaN where it has no model.
"""

import numpy as np
from pandas import DataFrame, Series

from funnelfold.assessment.statistics import DECIMALS, casp_z, rank_spread, ranks, signed_ranks
from funnelfold.protein.vectors import Array

TOP = 5  # competitors


def points(scores: DataFrame, floor: float) -> DataFrame:
    """What each target adds to a competitor's sum; one that was skipped adds the floor."""
    return casp_z(scores).clip(lower=floor).fillna(floor)


def target_subsets(targets: int, drop: int, trials: int, seed: int) -> Array:
    """(trials, targets): 1 for those kept, when `drop` are left out at random without replacement."""
    return (
        np.random.default_rng(seed).permuted(np.tile(np.arange(targets) >= drop, (trials, 1)), axis=1) * 1.0
    )


def standings(scores: DataFrame, floor: float, subsets: Array) -> DataFrame:
    """By competitor, the best first: its summed z-score, and its rank over the subsets of targets."""
    earned = points(scores, floor)
    table = DataFrame({"rank": ranks(earned.sum()), "targets": scores.count(), "z_overall": earned.sum()})
    table["z_mean"] = earned.where(scores.notna()).mean()
    trials = ranks(DataFrame(earned.to_numpy().T @ subsets.T, scores.columns))
    return table.join(rank_spread(trials)).sort_values("rank", kind="stable")


def win_matrix(scores: DataFrame, subsets: Array) -> DataFrame:
    """The share of subsets in which the row's mean beats the column's, on the targets that both have.

    A tie is half a win, and a subset that leaves a pair no target is not counted for it.
    """
    values, shares = scores.to_numpy(), []
    for own in values.T:
        margins = own[:, None] - values
        signs = np.sign((subsets @ np.nan_to_num(margins)).round(DECIMALS))
        counted = (subsets @ np.isfinite(margins) > 0).sum(axis=0)
        shares.append(0.5 + 0.5 * signs.sum(axis=0) / np.where(counted, counted, np.nan))
    return DataFrame(np.where(np.eye(len(shares)), np.nan, shares), scores.columns, scores.columns)


def margins_over(scores: DataFrame, own: Series) -> DataFrame:
    """By competitor, its mean lead over `own` on the targets that both have, and Wilcoxon's p."""
    margins = scores.sub(own, axis=0)
    return DataFrame({"delta": margins.mean(), "p": margins.apply(lambda each: signed_ranks(each).p)})


def against_field(scores: DataFrame, name: str, order: Series) -> DataFrame:
    """By target, one competitor beside the best of all, the top five others by `order`, and all others."""
    others = scores.drop(columns=name)
    top = others[[each for each in order if each != name][:TOP]]
    return DataFrame(
        {"score": scores[name], "z": casp_z(scores)[name], "rank": ranks(scores.T).loc[name]}
        | {
            "best": scores.max(axis=1),
            "top_five_median": top.median(axis=1),
            "top_five_mean": top.mean(axis=1),
        }
        | {"median": others.median(axis=1)}
    )
