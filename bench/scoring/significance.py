"""Paired tests of whether two models' scores differ by more than chance.

One series or a few are tested across origins, and a panel across series.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from bench.core.arrays import Floats, Ints
from bench.core.dataset import Dataset, Folds
from bench.scoring.ranks import ALPHA, TIE
from bench.scoring.scores import Scores

MOSTLY = 0.8
PANEL = 10
"""From this many series on, the series are the sample."""
FEWEST_SERIES = 3
FEWEST_ORIGINS = 2.5
"""Counted without their overlap. Two say nothing of the spread."""
FEWEST_PERIODS = 1.5
"""A panel on one calendar needs a second origin, and for more than a few of its series."""
LEAST_FREEDOM = 1.5
"""Two origins may agree by luck, so they cannot show that the series share no shocks."""
LEAST_CORRELATION = 0.05
"""Series with no calendar in common share shocks if their differences correlate this much."""


@dataclass(frozen=True)
class Timeline:
    """Where in time each fold lies."""

    series: Ints
    period: Ints
    """Counts the spacing between origins, back from the latest."""
    reach: float
    """How many periods a forecast spans, gap included. Above 1, folds overlap."""
    dated: bool
    aligned: bool
    """The series have dates, or most end on the same number, which then stands for one."""


def timeline(dataset: Dataset, folds: Folds) -> Timeline:
    span = folds.gap + folds.horizon
    spacings = np.diff(folds.end)[np.diff(folds.series) == 0]
    spacing = max(float(np.median(spacings)), 1.0) if len(spacings) else span
    dated, ends = dataset.calendar.dated, dataset.times[dataset.offsets[1:] - 1]
    aligned = dated or np.unique(ends, return_counts=True)[1].max() >= MOSTLY * len(ends)
    period = folds.origin.max() - folds.origin
    return Timeline(folds.series, period, max(span / spacing, 1.0), dated, bool(aligned))


@dataclass(frozen=True)
class Sample:
    """Each model less the first, which is the reference. A positive effect is worse than it."""

    effect: Floats
    between: Floats
    """(series, models): the series' scores, about their mean."""
    within: Floats
    """(folds, models): each fold's pull on the overall score."""
    by_period: Floats
    """(periods, models): the sums of `within`."""
    weights: Floats
    """Each period's share of the score."""
    sizes: Floats
    """Each series' share of the reference's score."""
    unevenness: float
    """The squared coefficient of variation of the reference's losses from fold to fold."""


def has_ratios(scored: Scores, models: Ints) -> bool:
    """Whether the scores are sizes, so that one can be a multiple of another."""
    positive = (scored.overall[models] > 0).all() and not (scored.by_series[:, models] < 0).any()
    return bool(positive) and scored.metric.target is None


def paired_sample(scored: Scores, time: Timeline, models: Ints, relative: bool) -> Sample | None:
    """None if the metric has no value on any single fold."""
    effect, slope = _effects(scored, models, relative)
    owner = np.cumsum(np.diff(time.series, prepend=-1) > 0) - 1
    measures = scored.measures
    folds = np.bincount(owner)[owner, None]
    pull = folds * measures.shares.numerator[..., 0] - measures.series.numerator[owner, :, 0]
    pull = np.where(slope != 0, pull[:, models] * slope, 0.0)
    usable = measures.series.defined[owner] & np.isfinite(pull).all(axis=1)
    # A fold of zero actuals has no WAPE of its own, and still pulls its series'.
    usable &= measures.folds.defined | (np.abs(pull) > TIE).any(axis=1)
    if not usable.any() or not slope[0]:
        return None
    kept, series, counts = np.unique(owner[usable], return_inverse=True, return_counts=True)
    pull, period = pull[usable], time.period[usable] - time.period[usable].min()

    scores = np.where(slope != 0, scored.by_series[np.ix_(kept, models)] * slope, 0.0)
    between = scores - scores[:, :1]
    between -= between.mean(axis=0)
    within = (pull - pull[:, :1]) / np.bincount(owner)[kept][series, None]
    # A series with one fold has no mean of its own from which that fold could stray.
    alone = counts[series] == 1
    within[alone] = between[series[alone]]
    within /= len(kept)
    sizes = scores[:, 0] if relative else np.ones(len(kept))
    return Sample(
        effect=effect,
        between=between,
        within=within,
        by_period=np.column_stack([np.bincount(period, column) for column in within.T]),
        weights=np.bincount(period, 1 / (len(kept) * counts[series])).astype(np.float64),
        sizes=sizes / sizes.sum(),
        unevenness=relative
        * np.mean((pull[:, 0] * (2 if scored.metric.name in ("rmse", "rmsse") else 1)) ** 2),
    )


def _effects(scored: Scores, models: Ints, relative: bool) -> tuple[Floats, Floats]:
    """Each effect, and its derivative by the model's score."""
    target, scores = scored.metric.target, scored.overall[models]
    losses = scored.metric.as_loss(scores)
    if relative:
        effect, slope = np.log(losses / losses[0]), 1 / scores
    else:
        effect = losses - losses[0]
        slope = np.where(scores < (-np.inf if target is None else target), -1.0, 1.0)
    effect[np.isclose(losses, losses[0], rtol=TIE, atol=0)] = 0.0
    return effect, np.where(np.isfinite(losses), slope, 0.0)


class Spread(NamedTuple):
    """An estimate of each effect's variance, with its degrees of freedom."""

    variance: Floats
    freedom: Floats | float
    shared_shocks: bool = False


@dataclass(frozen=True)
class Contrast:
    """Every model against the first. A positive effect means worse than it."""

    effect: Floats
    spread: Spread
    across: str

    @property
    def p_values(self) -> Floats:
        return _p_values(self.effect, self.spread)

    def margins(self, alpha: float) -> Floats:
        """Half the width of each effect's interval."""
        return stdtrit(self.spread.freedom, 1 - alpha / 2) * np.sqrt(self.spread.variance)


@dataclass(frozen=True)
class Contrasts:
    """The tests of scores' differences and, where all are positive, of the logs of their ratios.

    The first sees a model that is worse by a steady amount, and the second one that is worse by a
    steady factor, or explodes. Between equal models they are all but the same test, so taking the
    sharper costs little of the level.
    """

    difference: Contrast
    ratio: Contrast | None

    @property
    def p_values(self) -> Floats:
        return np.fmin(self.difference.p_values, (self.ratio or self.difference).p_values)

    def gains(self, losses: Floats, alpha: float) -> Floats:
        """(models, 2): the interval for the share of each model's error that the first saves."""
        saved, margin = self.difference.effect, self.difference.margins(alpha)
        if self.ratio is None:
            return np.column_stack((saved - margin, saved + margin)) / losses[:, None]
        effect, log_margin = self.ratio.effect, self.ratio.margins(alpha)
        low, high = -np.expm1(log_margin - effect), -np.expm1(-log_margin - effect)
        # Fieller's bound on a ratio. Its margin is convex in the gain, so it lies under the chord
        # from no gain (the difference's margin) to the estimated one (the ratio's).
        fieller = saved / losses * (saved - margin) / (saved - margin + losses[0] * log_margin)
        return np.column_stack((np.where(saved > margin, np.fmax(low, fieller), low), high))


@np.errstate(all="ignore")
def contrasts(scored: Scores, time: Timeline, models: Ints) -> Contrasts | None:
    """The tests of `models` against the first of them, or None with too little evidence."""
    difference = _contrast(paired_sample(scored, time, models, relative=False), time)
    if difference is None:
        return None
    ratios = (
        paired_sample(scored, time, models, relative=True) if has_ratios(scored, models) else None
    )
    return Contrasts(difference, _contrast(ratios, time))


def _contrast(sample: Sample | None, time: Timeline) -> Contrast | None:
    if sample is None:
        return None
    if len(sample.between) < PANEL and (spread := _across_origins(sample, time.reach)):
        return Contrast(sample.effect, spread, "origins")
    if len(sample.between) >= FEWEST_SERIES and (spread := _across_series(sample, time)):
        return Contrast(sample.effect, spread, "series")
    return None


@np.errstate(all="ignore")
def _p_values(effect: Floats, spread: Spread) -> Floats:
    sizes = np.abs(effect)
    tails = stdtr(spread.freedom, -sizes / np.sqrt(spread.variance))
    return np.select([sizes == 0, np.isinf(sizes)], [1.0, 0.0], 2 * tails)


def _across_origins(sample: Sample, reach: float) -> Spread | None:
    """Diebold and Mariano (1995), with the correction of Harvey, Leybourne and Newbold (1997).

    That alone rejects too often when origins overlap or a few losses dominate, so both cost
    degrees of freedom. A few origins leave so few that a threefold error could pass for chance,
    so each pair may also borrow the variance of the others.
    """
    origins = 1 / (sample.weights**2).sum()
    separate = 1 + (origins - 1) / reach
    if separate < FEWEST_ORIGINS:
        return None
    sums, models = sample.by_period, len(sample.effect)
    freedom = (separate - 1) / (1 + sample.unevenness / 2)
    own = Spread(_variance_of_sum(sums, origins, reach), freedom)
    centred = sums - sums.mean(axis=1, keepdims=True)
    mean_over_pairs = 2 * _variance_of_sum(centred, origins, reach).sum() / (models - 1)
    pooled = _borrowing(own, mean_over_pairs)
    sharper = _p_values(sample.effect, pooled) < _p_values(sample.effect, own)
    return Spread(
        np.where(sharper, pooled.variance, own.variance), np.where(sharper, pooled.freedom, freedom)
    )


def _variance_of_sum(sums: Floats, origins: float, reach: float) -> Floats:
    """Of each column, from its autocovariances within reach, and no less than at a shorter lag."""
    lags = ceil(reach) - 1
    products = np.array(
        [(sums[lag:] * sums[: -lag or None]).sum(axis=0) for lag in range(lags + 1)]
    )
    correction = (origins - lags) * (origins - lags - 1) / origins**2
    return np.asarray((2 * products.cumsum(axis=0) - products[0]).max(axis=0) / correction)


def _borrowing(own: Spread, pooled: Floats | float) -> Spread:
    """Each pair's variance, raised to that of all pairs together, for more degrees of freedom.

    If every model errs in its own way, pooling multiplies them by one less than the models. If
    the models form two camps it adds none, but then the correction for many pairs is not needed
    either. The geometric mean of the two holds the level in both cases and in between.
    """
    freedom = own.freedom * np.sqrt(len(own.variance) - 1)
    return Spread(np.maximum(own.variance, pooled), freedom, own.shared_shocks)


def _across_series(sample: Sample, time: Timeline) -> Spread | None:
    """A paired t-test over series, plus the variance of the shocks that they share.

    Were the series independent, the squares of the periods' sums would add up to the squares of
    their folds. The excess is due to shared shocks, as in two-way clustering (Cameron, Gelbach
    and Miller 2011). A few origins estimate it badly, so each pair of models borrows from all.
    """
    count = len(sample.between)
    # A series that dominates both scores hides its own residual. This undoes that (HC3).
    residuals = sample.between / np.maximum(1 - sample.sizes, 1 / count**2)[:, None]
    series = Spread((residuals**2).sum(axis=0) / count**2, max(1 / (sample.sizes**2).sum() - 1, 1))
    if 1 / (sample.weights**2).sum() < FEWEST_PERIODS:
        return None if time.dated else series

    together, apart = sample.by_period.T @ sample.by_period, sample.within.T @ sample.within
    ratio, pairs = _pooled_ratio(together, apart)
    factor, freedom = _overlap(sample.weights, time.reach)
    evident = bool(chdtrc(pairs * freedom, ratio * pairs * freedom) < ALPHA)
    if not time.aligned and not (evident and ratio - 1 > LEAST_CORRELATION * (count - 1)):
        return series
    noise = factor * np.diag(apart)
    own = Spread(factor * np.diag(together), freedom, shared_shocks=evident)
    periods = _borrowing(own, ratio * noise)
    if not evident and freedom >= LEAST_FREEDOM:
        # The pairs then vary by noise alone, and `pairs` says how independently.
        periods = periods._replace(freedom=pairs * freedom)
    return _with_shocks(series, periods, noise)


def _with_shocks(series: Spread, periods: Spread, noise: Floats) -> Spread:
    """Add what the periods vary beyond noise, with Satterthwaite's degrees of freedom."""
    excess = np.maximum(periods.variance - noise, 0.0)
    variance = series.variance + excess
    doubt = series.variance**2 / series.freedom
    # Even where no excess shows, a few periods could hide one of about half the noise.
    doubt += np.where(excess > 0, periods.variance, noise / 2) ** 2 / periods.freedom
    freedom = np.fmax(variance**2 / doubt, min(series.freedom, periods.freedom))
    return Spread(variance, freedom, periods.shared_shocks)


def _overlap(weights: Floats, reach: float) -> tuple[float, float]:
    """The factor from the periods' sum of squares to their mean's variance, and its freedom.

    Two periods are taken to correlate by the share of the horizon that they have in common.
    With no overlap and T equal periods, these are T / (T - 1) and T - 1.
    """
    lags = ceil(reach) - 1
    correlation = 1 - np.abs(np.arange(-lags, lags + 1)) / reach
    linked, squared = (
        np.convolve(weights, correlation**power)[lags : lags + len(weights)] for power in (1, 2)
    )
    of_mean = float(weights @ linked)
    factor = of_mean / (weights**2 @ (1 - 2 * linked + of_mean))
    freedom = (1 - of_mean) ** 2 / (weights @ (squared - 2 * linked**2) + of_mean**2)
    return float(factor), float(freedom)


def _pooled_ratio(together: Floats, apart: Floats) -> tuple[float, float]:
    """The mean over all pairs of models of together / apart, and how many pairs that is worth.

    Pairs share models, so the count is Satterthwaite's: one less than the models, at the most.
    """
    own = np.diag(apart)[:, None] + np.diag(apart)
    squares = own - 2 * apart
    differ = squares > TIE * own
    if not differ.any():
        return 1.0, 1.0
    inverse = np.where(differ, 1 / squares, 0.0)
    mean_over_pairs = (np.diag(inverse.sum(axis=1)) - inverse) / (differ.sum() / 2)
    null = mean_over_pairs @ apart
    return float(np.trace(mean_over_pairs @ together)), float(1 / np.trace(null @ null))
