"""Ranks, win rates, and the Friedman and Nemenyi tests as Demšar (2006) sets them out."""

from dataclasses import dataclass
from functools import cache
from math import erfc, exp, lgamma, log, sqrt
from statistics import NormalDist

import numpy as np

from bench.core.arrays import Bools, Floats, Ints

ALPHA = 0.05
TIE = 1e-10
"""Scores this close, relatively, agree in the ten digits that the CSVs carry."""
FRIEDMAN_FEWEST_CASES = 11
"""Friedman's statistic follows its chi-squared distribution only over more than ten cases."""


@dataclass(frozen=True)
class RankSummary:
    """How the models fare against each other over some cases, which are series or datasets."""

    ranks: Floats
    """(cases, models). Ties get the mean of their ranks."""
    win_rates: Floats
    """How often the row's model beats the column's. A tie is half a win."""
    critical_difference: float | None
    """Nemenyi's: two models differ if their mean ranks are further apart than this."""

    @property
    def mean_ranks(self) -> Floats:
        return np.asarray(self.ranks.mean(axis=0))


def rank(losses: Floats) -> Ints:
    """Ranks along the last axis, the lowest loss first. Ties share the better rank: 1, 1, 3."""
    return 1 + _beats(losses[..., None, :], losses[..., None]).sum(axis=-1)


def rank_present(losses: Floats) -> Floats:
    """The same, with NaN for a loss that is NaN."""
    return np.where(np.isnan(losses), np.nan, rank(losses))


def summarise_ranks(losses: Floats) -> RankSummary:
    """The models' ranks, their rates of wins over each other, and the critical difference.

    `losses` has a row for each case and a column for each model.
    """
    cases, models = losses.shape
    columns = np.ascontiguousarray(losses.T)
    ranks, wins = np.empty((models, cases)), np.empty((models, models))
    for model, ours in enumerate(columns):
        won = (1.0 + _beats(ours, columns) - _beats(columns, ours)) / 2
        ranks[model], wins[model] = models + 0.5 - won.sum(axis=0), won.mean(axis=1)
    if min(cases, models) < 2:
        return RankSummary(ranks.T, wins, None)
    distance = _normal_range_quantile(models) * np.sqrt(models * (models + 1) / (12 * cases))
    return RankSummary(ranks.T, wins, float(distance))


def chi_squared_tail(statistic: float, df: int) -> float:
    """P(X > statistic), by its finite series. Importing scipy would slow every small run."""
    if (x := statistic / 2) <= 0:
        return 1.0
    terms = (exp(k * log(x) - x - lgamma(k + 1)) for k in np.arange(df % 2 / 2, df / 2))
    return min(df % 2 * erfc(sqrt(x)) + sum(terms), 1.0)


@np.errstate(invalid="ignore")
def _beats(ours: Floats, theirs: Floats) -> Bools:
    return ours + TIE * np.abs(ours) < theirs


def friedman_p(losses: Floats) -> float | None:
    """The p-value of Friedman's test that all models rank alike, over the rows with no NaN.

    None with too few of those cases, or under three models. With k models whose ranks have the
    sums R and the variance V within a case, sum((R - mean R)^2) / (n V) over n cases is chi-squared
    with k - 1 degrees of freedom, ties or not.
    """
    complete = losses[~np.isnan(losses).any(axis=1)]
    cases, models = complete.shape
    if cases < FRIEDMAN_FEWEST_CASES or models < 3:
        return None
    centred = summarise_ranks(complete).ranks - (models + 1) / 2
    if not centred.any():
        return 1.0
    statistic = (models - 1) * (centred.sum(axis=0) ** 2).sum() / (centred**2).sum()
    return chi_squared_tail(float(statistic), models - 1)


@cache
def _normal_range_quantile(count: int) -> float:
    """The upper ALPHA point of the range of `count` standard normals.

    P(range < q) = count * E[(Phi(Z + q) - Phi(Z)) ** (count - 1)]. scipy.stats has this, but
    is slow to import.
    """
    z, ranges = np.arange(-800, 801, 20), np.arange(250, 801)  # in hundredths
    grid = np.arange(z[0], z[-1] + ranges[-1] + 1)
    phi = np.array(list(map(NormalDist(sigma=100).cdf, grid.tolist())))
    within = phi[z + ranges[:, None] - grid[0]] - phi[z - grid[0]]
    density = np.exp(-((z / 100) ** 2) / 2)
    below = count * within ** (count - 1) @ density / density.sum()
    return float(np.interp(1 - ALPHA, below, ranges / 100))
