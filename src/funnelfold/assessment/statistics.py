"""Standard scores, tests and correlations. NaN is a missing value throughout."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pandas import DataFrame, Series
from scipy import stats

from funnelfold.protein.vectors import Array

ALPHA = 0.05  # two-sided
Z_ALPHA, Z_POWER = 1.959964, 0.841621  # the normal quantiles of that, and of a power of 80%
MAD_TO_SD, MEAN_DEVIATION_TO_SD = 1.4826, 1.2533  # for a normal distribution
OUTLIER_Z = -2.0
LARGEST_EXACT = 200  # differences; beyond it the normal approximation is as good
DECIMALS = 9  # values that differ by less are tied; the rest is rounding


def robust_z(values: ArrayLike) -> Array:
    """(x - median) / (1.4826 MAD); for a zero MAD the mean absolute deviation serves, or else Z is 0."""
    values = np.asarray(values, float)
    if np.isnan(values).all():
        return values
    deviations = (values - np.nanmedian(values)).round(DECIMALS)
    sizes = np.abs(deviations)
    return deviations / (MAD_TO_SD * np.nanmedian(sizes) or MEAN_DEVIATION_TO_SD * np.nanmean(sizes) or 1)


def plain_z(scores: DataFrame, among: DataFrame | None = None) -> DataFrame:
    """Along each row, by the mean and the population's standard deviation; 0 where all are alike."""
    among = scores if among is None else among
    spread = among.std(axis=1, ddof=0)
    return scores.sub(among.mean(axis=1), axis=0).div(spread.where(spread > 10**-DECIMALS, np.inf), axis=0)


def casp_z(scores: DataFrame) -> DataFrame:
    """`plain_z` again without the outliers of the first pass, unless that leaves no spread."""
    first = plain_z(scores)
    kept = scores.where(first.round(DECIMALS) >= OUTLIER_Z)
    return plain_z(scores, kept).where(kept.nunique(axis=1) > 1, first, axis=0)


def ranks(values: Series | DataFrame) -> Series | DataFrame:
    """Down each column, the highest first. Ties share the better rank: 1, 2, 2, 4."""
    return values.round(DECIMALS).rank(method="min", ascending=False)


def rank_spread(trials: DataFrame) -> DataFrame:
    """From each group's rank in many trials: the mean, the middle 90% and how often it is first."""
    low, high = np.quantile(trials.to_numpy(), [0.05, 0.95], axis=1, method="inverted_cdf")
    columns = {"mean_rank": trials.mean(axis=1), "rank_low": low, "rank_high": high}
    return DataFrame(columns | {"share_first": (trials == 1).mean(axis=1)})


class SignedRanks(NamedTuple):
    """Wilcoxon's two-sided test that differences centre on zero."""

    p: float
    positive: float  # the share of the rank sum that the positive differences hold
    count: int  # type: ignore[assignment]  # of the differences
    nonzero: int

    @property
    def verdict(self) -> str:
        return "indistinguishable" if not self.p < ALPHA else "better" if self.positive > 0.5 else "worse"

    @property
    def targets_needed(self) -> float:
        """For an effect like this one to be significant four times in five, by Noether's formula."""
        if self.nonzero < 2 or self.positive == 0.5:
            return math.nan
        changed = (Z_ALPHA + Z_POWER) ** 2 / (3 * (self.positive - 0.5) ** 2)
        return math.ceil(changed * self.count / self.nonzero)


def signed_ranks(differences: ArrayLike) -> SignedRanks:
    """Zeros are left out and ties share their ranks. Unlike SciPy's, the p-value stays exact with ties."""
    given = np.asarray(differences, float).round(DECIMALS)
    given = given[~np.isnan(given)]
    changes = given[given != 0]
    if not len(changes):
        return SignedRanks(1.0 if len(given) else math.nan, 0.5, len(given), 0)
    _, place, tied = np.unique(np.abs(changes), return_inverse=True, return_counts=True)
    doubled = (2 * tied.cumsum() - tied + 1)[place]  # twice the ranks, which makes them whole
    total, positive = int(doubled.sum()), int(doubled[changes > 0].sum())
    if len(changes) > LARGEST_EXACT:
        p = math.erfc(abs(2 * positive - total) / math.sqrt(2 * np.square(doubled, dtype=float).sum()))
    else:
        ways = np.zeros(min(positive, total - positive) + 1)  # to reach each sum up to the smaller one
        ways[0] = 1
        for rank in doubled:
            ways[rank:] = ways[rank:] + ways[:-rank]
        p = min(1.0, ways.sum() / 2.0 ** (len(changes) - 1))
    return SignedRanks(float(p), positive / total, len(given), len(changes))


@cache
def wins_needed(targets: int) -> float:
    """The fewest wins that the two-sided sign test calls significant: 12 of 14. NaN below six targets."""
    wins = stats.binom.isf(ALPHA / 2, targets, 0.5) + 1
    return wins if wins <= targets else math.nan


def correlation(first: Series, second: Series) -> dict[str, float]:
    """Over the pairs that have both values; `p` is Spearman's. Fewer than three, or no spread, gives NaN."""
    both = first.notna() & second.notna()
    x, y = first[both], second[both]
    if len(x) < 3 or min(x.nunique(), y.nunique()) < 2:
        return {"pairs": len(x), "pearson": math.nan, "spearman": math.nan, "p": math.nan}
    spearman = stats.spearmanr(x, y)
    return {"pairs": len(x), "pearson": x.corr(y), "spearman": spearman.statistic, "p": spearman.pvalue}
