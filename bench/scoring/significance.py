"""Whether two models' scores differ by more than chance: the Diebold-Mariano test, for panels too.

The statistic is t = (a^p - b^p) / se for mean losses a and b, with p = 2/3. That power brings a
mean of skewed losses close to normal. Scores that are not sizes, such as a bias, are tested as
they are. The standard error comes from each fold's influence on the two scores, in clusters:

    few series    var = V_origins
    a panel       var = V_series + V_shocks

V_origins allows for folds that overlap. V_shocks is the part of it that shocks shared by the series
add, so a panel's variance is the two-way clustered one of Cameron, Gelbach and Miller (2011).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Folds
from bench.scoring.ranks import ALPHA, TIE
from bench.scoring.scores import Scores

METHOD = (
    "Models were compared by Diebold-Mariano tests on their mean losses to the power 2/3, with the "
    "variance clustered by origin and, in a panel, by series too (Cameron, Gelbach and Miller, "
    "2011). Origins that score under 2.5 horizons count as one period, and the test is then a "
    "paired t-test across series. A model is clearly worse than the leader if their test rejects "
    "at the 5% level with Bonferroni's correction for all pairs. Where Simes' test finds any "
    "difference among the models, a gap of 10% or more needs only a one-sided test, with the false "
    "discovery rate over the comparisons with the leader held at 5% (Benjamini and Hochberg, "
    "1995). The leader and the baseline were also compared on their own, at the 5% level."
)
"""The method, as a paper would state it."""
POWER = 2 / 3
PANEL = 10
"""From this many series on, the series are a sample of their own."""
FEWEST_SERIES = 3
FEWEST_HORIZONS = 2.5
"""Origins that score fewer horizons than this count as one period.

Two horizons say nothing of the spread over time, and so cannot tell a shared shock from a lasting
difference.
"""
MOST_CLUSTERS = 100
"""More origins than this are merged with their neighbours, which bounds the work."""
SERIES_AT_ONCE = 2_000
SHOCKS_EVIDENT = 2.0
"""Shared shocks are worth a mention once they double the variance between origins."""
LEAST_RESIDUAL = 0.01
"""Series that are copies of each other are taken to keep this share of the variance apart."""
RESOLUTION = 1e-6
"""A pair's standard error comes from a difference of sums of squares, so rounding hides any that
is under this share of the models' own."""
_ANGLES = (np.arange(32) + 0.5) / 32 * np.pi / 2
"""The midpoints at which a tail probability is integrated: to six digits if it is under 0.5."""


class VariancePart(NamedTuple):
    """A part of an estimated variance, which is spread as a weighted sum of chi-squares."""

    share: Floats | float
    """Of the whole, for each pair of models."""
    weights: Floats
    """They add up to 1."""
    df: int
    """Of each chi-square, which is divided by it."""


@dataclass(frozen=True)
class PairTests:
    """Every model against every other. The matrices have an entry for each pair."""

    levels: Floats
    """Each model's score to the `power`, such that lower is better."""
    power: float
    variance: Floats
    parts: tuple[VariancePart, ...]
    across: Literal["origins", "series"]
    shared_shocks: bool = False
    one_period: bool = False
    """The tests say which model was better in the period scored, and not whether that lasts."""

    @property
    def standard_error(self) -> Floats:
        sizes = np.abs(self.levels)
        return np.fmax(np.sqrt(self.variance), RESOLUTION * np.minimum.outer(sizes, sizes))

    @cached_property
    def p_values(self) -> Floats:
        """Two-sided."""
        ours, theirs = self.levels[:, None], self.levels
        with np.errstate(all="ignore"):
            gap = np.abs(theirs - ours)
            tails = _tail(gap / self.standard_error, self.parts)
            return np.select([np.isclose(ours, theirs, TIE, 0), np.isinf(gap)], [1.0, 0.0], tails)

    def gain_interval(self, better: int, worse: int) -> tuple[float, float]:
        """The confidence interval for the share of one model's score that a better one saves.

        It excludes zero when their test rejects.
        """
        shares = (np.broadcast_to(part.share, self.variance.shape) for part in self.parts)
        parts = [
            p._replace(share=s[better, worse]) for p, s in zip(self.parts, shares, strict=True)
        ]
        t = np.geomspace(13, 1.9, 200)  # beyond the critical values for 1 and for infinite df
        margin = np.interp(ALPHA, _tail(t, parts), t) * self.standard_error[better, worse]
        bounds = np.maximum(self.levels[better] + np.array([margin, -margin]), 0)
        low, high = 1 - (bounds / self.levels[worse]) ** (1 / self.power)
        return float(low), float(high)


def _tail(t: Floats, parts: Sequence[VariancePart]) -> Floats:
    """The two-sided tail probability of t: the mean of each part's own, weighted by its share.

    Welch's single distribution would trust a share that two or three origins have estimated.

    A part's own is P(|Z| > t sqrt(V)), for a standard normal Z and a variance V with mean 1. By
    Craig's (1991) form of the normal tail, that is the mean over angles of
    E[exp(-V t^2 / (2 sin^2))], and a chi-square's is known. With one weight it is Student's t.
    """
    x = (t[..., None] / np.sin(_ANGLES)) ** 2
    tail = np.zeros_like(t)
    for share, weights, df in parts:
        log_mean = -df / 2 * sum(np.log1p(weight * x / df) for weight in weights)
        tail += share * np.exp(log_mean).mean(axis=-1)
    return tail


@np.errstate(all="ignore")
def diebold_mariano(scores: Scores) -> PairTests | None:
    """The tests of all pairs of models, or None if there are too few series and origins."""
    metric, losses = scores.metric, scores.metric.as_loss(scores.overall)
    if metric.target is None and (losses >= 0).all():
        power = 2 * POWER if metric.is_root else POWER
        slope = np.where(losses > 0, power * losses ** (power - 1), 0.0)
    else:
        ideal = -np.inf if metric.target is None else metric.target
        power, slope = 1.0, np.where(scores.overall < ideal, -1.0, 1.0)
    levels = losses**power
    influence = np.where(np.isfinite(levels), scores.influence * slope, 0.0)
    # A series on which the metric is undefined is no evidence.
    counted = np.flatnonzero(np.any(influence != 0, axis=1) | scores.measures.folds.defined)
    if not len(counted):
        return None
    influence, folds = influence[counted], scores.folds[counted]

    series, first_folds = folds.series_number, folds.first_of_series
    count = len(first_folds)
    by_series = np.add.reduceat(influence, first_folds)
    within_series = influence - (by_series / np.bincount(series)[:, None])[series]
    origins = _Origins.of(folds)
    v_origins, v_folds = origins.variances(within_series, series)
    one_period = origins.horizons < FEWEST_HORIZONS
    if count < PANEL and not one_period:
        return PairTests(
            levels, power, v_origins, (VariancePart(1.0, origins.weights, 1),), "origins"
        )
    if count < FEWEST_SERIES:
        return None

    v_series = _of_pairs(by_series.T @ by_series) * count / (count - 1)
    v_shocks, design_effect = np.zeros_like(v_series), 1.0
    if not one_period and v_folds.any():
        v_shocks, design_effect = _shared_shocks(v_series, v_origins, v_folds, count)
    of_shocks = np.nan_to_num(v_shocks / (v_series + v_shocks))
    parts = (
        VariancePart(1 - of_shocks, np.ones(1), count - 1),
        VariancePart(of_shocks, origins.weights, len(losses) - 1),
    )
    evident = design_effect > SHOCKS_EVIDENT
    return PairTests(levels, power, v_series + v_shocks, parts, "series", evident, one_period)


def _shared_shocks(
    v_series: Floats, v_origins: Floats, v_folds: Floats, series: int
) -> tuple[Floats, float]:
    """V_shocks for each pair of models, and the factor by which shocks raise V_origins.

    As in a two-way analysis of variance, the factor is the ratio of V_origins to the residual
    variance, which is left once each series' and each origin's mean is taken out. A few origins say
    little of one pair of models, so the ratio is averaged over all pairs.
    """
    differ, least = v_folds > 0, LEAST_RESIDUAL * v_folds
    v_residual = np.maximum((series * v_folds - v_origins) / (series - 1), least)
    design_effect = float(np.mean((v_origins / v_residual)[differ]))
    # V_series holds the residual variance, and assumes nothing about overlap. If it is the smaller,
    # overlapping folds correlate less than was assumed, and both other variances are overstated.
    overstated = max(np.median((v_residual / np.maximum(v_series, least))[differ]), 1)
    return max(design_effect - 1, 0) * v_residual / overstated, design_effect


def discoveries(p_values: Floats) -> Bools:
    """Which of these tests reject, with the false discovery rate held at ALPHA.

    Benjamini and Hochberg (1995): the k smallest of m, for the largest k with p(k) <= ALPHA k / m.
    That there is any is Simes' (1986) test of all the hypotheses at once.
    """
    ordered = np.sort(p_values)
    passed = ordered[ordered <= ALPHA * np.arange(1, len(ordered) + 1) / len(ordered)]
    return p_values <= passed.max(initial=-1.0)


def origin_positions(folds: Folds) -> tuple[Ints, Ints]:
    """Each fold's origin, numbered from 0, and how many steps each origin lies after the first.

    Two origins that no series shares are taken to lie a whole horizon apart.
    """
    origins, origin = np.unique(folds.origin, return_inverse=True)
    spacing = np.full(len(origins) - 1, folds.steps)
    follows = (np.diff(folds.series) == 0) & (np.diff(origin) == 1)
    spacing[origin[:-1][follows]] = np.diff(folds.end)[follows]
    return origin, np.concatenate(([0], np.cumsum(spacing)))


@dataclass(frozen=True)
class _Origins:
    """The origins as clusters, which correlate by the share of the horizon that they both cover.

    With R that correlation and d the clusters' sums, the variance is `factor` d' R d, a Bartlett
    kernel estimate. If R is true, `factor` makes it unbiased and `weights` give its distribution
    (Bell and McCaffrey 2002). For T origins that do not overlap, that is T / (T - 1) and a
    chi-square with T - 1 degrees of freedom, as in Harvey, Leybourne and Newbold (1997).
    """

    cluster: Ints
    """Of each fold."""
    correlation: Floats
    factor: float
    weights: Floats
    horizons: float
    """How many horizons the origins are worth, without their overlap."""

    @classmethod
    def of(cls, folds: Folds) -> "_Origins":
        origin, positions = origin_positions(folds)
        horizons = 1 + int(np.minimum(np.diff(positions), folds.steps).sum()) / folds.steps
        clusters = min(len(positions), MOST_CLUSTERS)
        cluster = origin * clusters // len(positions)
        sizes = np.bincount(cluster)
        centres = np.bincount(cluster, positions[origin]) / sizes
        correlation = np.maximum(1 - np.abs(centres[:, None] - centres) / folds.steps, 0)
        if clusters == 1:
            return cls(cluster, correlation, 0.0, np.ones(1), horizons)
        shares = sizes / sizes.sum()
        centring = np.diag(shares) - np.outer(shares, shares)
        # The estimate's eigenvalues are the squares of those of this product.
        eigenvalues = np.linalg.eigvals(centring @ correlation).real ** 2
        factor = shares @ correlation @ shares / eigenvalues.sum()
        return cls(cluster, correlation, factor, eigenvalues / eigenvalues.sum(), horizons)

    def variances(self, influence: Floats, series: Ints) -> tuple[Floats, Floats]:
        """V_origins for each pair of models, and V_folds: the sum of each series' own V_origins.

        `influence` sums to 0 in each series.
        """
        clusters, models = len(self.correlation), influence.shape[1]
        sums, apart = np.zeros((clusters, models)), np.zeros((models, models))
        for first in range(0, series[-1] + 1, SERIES_AT_ONCE):
            rows = slice(*np.searchsorted(series, [first, first + SERIES_AT_ONCE]))
            count = series[rows][-1] + 1 - first
            cell = self.cluster[rows] * count + series[rows] - first
            columns = [np.bincount(cell, each, clusters * count) for each in influence[rows].T]
            cells = np.column_stack(columns).reshape(clusters, count, models)
            smoothed = self.correlation @ cells.reshape(clusters, -1)
            apart += cells.reshape(-1, models).T @ smoothed.reshape(-1, models)
            sums += cells.sum(axis=1)
        together = sums.T @ self.correlation @ sums
        return self.factor * _of_pairs(together), self.factor * _of_pairs(apart)


def _of_pairs(covariance: Floats) -> Floats:
    """The variance of the difference of each pair of models."""
    both = np.diag(covariance)[:, None] + np.diag(covariance)
    variance = both - 2 * covariance
    return np.where(variance > RESOLUTION**2 * both, variance, 0.0)
