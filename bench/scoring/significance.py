"""Paired tests of whether two models' scores differ by more than chance.

One series or a few are tested across origins, and a panel across series. Where every score is
positive, the effect is the log of the two scores' ratio and its error comes from the delta
method. Then a model that is far worse is not excused because its errors also vary more.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from bench.core.arrays import Bools, Floats, Ints
from bench.scoring.origins import Timeline
from bench.scoring.ranks import ALPHA, TIE
from bench.scoring.tally import Tally

PANEL = 10
"""From this many series on, the series are the sample."""
FEWEST = 3
"""Fewer independent origins or series than this say nothing of the spread."""
FEWEST_PERIODS = 1.5
"""A panel on one calendar needs a second origin, and for more than a few of its series."""
LEAST_CORRELATION = 0.02
"""Series with no dates count as sharing shocks when their losses correlate this much."""


class Spread(NamedTuple):
    """An estimate of each effect's variance, with its degrees of freedom."""

    variance: Floats
    freedom: Floats | float


@dataclass(frozen=True)
class Contrasts:
    """Every model against a reference. A positive effect means worse than it."""

    effect: Floats
    relative: bool
    """The effects are logs of ratios, not differences."""
    spreads: tuple[Spread, ...]
    """An effect has to stand out under each of these."""
    across: str
    shared_shocks: bool = False

    @property
    @np.errstate(all="ignore")
    def p_values(self) -> Floats:
        sizes = np.abs(self.effect)
        tails = [stdtr(freedom, -sizes / np.sqrt(var)) for var, freedom in self.spreads]
        return np.select([sizes == 0, np.isinf(sizes)], [1.0, 0.0], 2 * np.max(tails, axis=0))

    def margins(self, alpha: float) -> Floats:
        """Half the width of each effect's interval."""
        widths = [stdtrit(freedom, 1 - alpha / 2) * np.sqrt(var) for var, freedom in self.spreads]
        return np.max(widths, axis=0)


class Sample(NamedTuple):
    """Each model's losses less the reference's, split by series and by fold."""

    between: Floats
    """(series, models): the series' scores, about their mean."""
    within: Floats
    """(folds, models): each fold's pull on the overall score."""
    period: Ints
    weights: Floats
    """Each period's share of the score."""
    sizes: Floats
    """Each series' share of the reference's score."""


@np.errstate(all="ignore")
def contrasts(tally: Tally, time: Timeline, models: Ints, reference: int) -> Contrasts | None:
    """The tests of `models` against `models[reference]`, or None with too little evidence."""
    metric, scores = tally.metric, tally.scores[models]
    badness = metric.badness(scores)
    finite = np.isfinite(badness)
    positive = not (tally.series.values[:, models] < 0).any() and bool((badness > 0).all())
    relative = metric.target is None and positive
    # The derivative of the effect by the score.
    slope = 1 / scores if relative else np.where(badness == scores, 1.0, -1.0)
    if metric.target is not None:
        slope = np.where(scores < metric.target, -1.0, 1.0)
    effect = np.log(badness / badness[reference]) if relative else badness - badness[reference]
    effect[np.isclose(badness, badness[reference], rtol=TIE, atol=0)] = 0.0
    sample = _sample(tally, time, models, reference, np.where(finite, slope, 0.0), relative)
    if sample is None or not finite[reference]:
        return None
    if len(sample.between) < PANEL and (spread := _across_origins(sample, time.reach)):
        return Contrasts(effect, relative, (spread,), "origins")
    if len(sample.between) >= FEWEST and (spreads := _across_series(sample, time)):
        return Contrasts(effect, relative, spreads[0], "series", spreads[1])
    return None


def _sample(
    tally: Tally, time: Timeline, models: Ints, reference: int, slope: Floats, relative: bool
) -> Sample | None:
    owner = np.cumsum(np.diff(time.series, prepend=-1) > 0) - 1
    pull = np.where(slope != 0, tally.pull[:, models] * slope, 0.0)
    usable: Bools = tally.series.defined[owner, 0] & np.isfinite(pull).all(axis=1)
    usable &= tally.folds.defined[:, 0] | (pull != 0).any(axis=1)
    if not usable.any():
        return None
    kept, series, counts = np.unique(owner[usable], return_inverse=True, return_counts=True)
    scores = np.where(slope != 0, tally.series.values[np.ix_(kept, models)] * slope, 0.0)
    sizes = scores[:, reference] if relative else np.ones(len(kept))
    between = scores - scores[:, [reference]]
    between -= between.mean(axis=0)
    within = pull[usable] - pull[usable][:, [reference]]
    # A series with one fold has no mean of its own from which that fold could stray.
    alone = counts[series] == 1
    within[alone] = between[series[alone]]
    within /= (len(kept) * np.bincount(owner)[owner[usable]])[:, None]
    period = time.period[usable] - time.period[usable].min()
    weights = np.bincount(period, 1 / (len(kept) * counts[series]))
    return Sample(between, within, period, weights, sizes / sizes.sum())


def _by_period(sample: Sample) -> Floats:
    return np.column_stack([np.bincount(sample.period, column) for column in sample.within.T])


def _smeared(weights: Floats, reach: float) -> Floats:
    """R @ weights, where two periods' correlation R is the share of the horizon that they share."""
    lags = ceil(reach) - 1
    overlap = 1 - np.abs(np.arange(-lags, lags + 1)) / reach
    return np.convolve(weights, overlap)[lags : lags + len(weights)]


def _across_origins(sample: Sample, reach: float) -> Spread | None:
    """Diebold and Mariano (1995), with the correction of Harvey, Leybourne and Newbold (1997).

    With overlap, the few autocovariances that there are can cancel, and the test then rejects
    far too often. So the variance is no less than at any shorter lag, and the degrees of
    freedom count the origins that would fit without overlap.
    """
    origins = 1 / (sample.weights**2).sum()
    separate = 1 + (origins - 1) / reach
    if separate < FEWEST - 0.5:
        return None
    sums = _by_period(sample)
    lags = np.arange(ceil(reach))
    products = np.array([(sums[lag:] * sums[: len(sums) - lag]).sum(axis=0) for lag in lags])
    correction = (origins - lags) * (origins - lags - 1) / origins**2
    variance = (2 * products.cumsum(axis=0) - products[0]).max(axis=0) / correction[-1]
    return Spread(variance, separate - 1)


def _across_series(sample: Sample, time: Timeline) -> tuple[tuple[Spread, ...], bool] | None:
    """A paired t-test over series, plus the variance of the shocks that they share.

    Were the series independent, the squares of the periods' sums would add up to the squares of
    their folds. The excess is due to shared shocks, as in two-way clustering (Cameron, Gelbach
    and Miller 2011). A few origins estimate it badly, so it is taken both from each pair of
    models alone and from all pairs together.
    """
    count, weights = len(sample.between), sample.weights
    # A series that dominates both scores hides its own residual. This undoes that (HC3).
    residuals = sample.between / np.maximum(1 - sample.sizes, 1 / count**2)[:, None]
    freedom = max(1 / (sample.sizes**2).sum() - 1, 1.0)
    series = Spread((residuals**2).sum(axis=0) / count**2, freedom)
    periods = 1 / (weights**2).sum()
    if periods < FEWEST_PERIODS:
        return None if time.dated else ((series,), False)

    sums = _by_period(sample)
    together, apart = sums.T @ sums, sample.within.T @ sample.within
    ratio, pairs = _pooled_ratio(together, apart)
    smeared = _smeared(weights, time.reach)
    of_mean = weights @ smeared
    inflation = of_mean / (weights**2 @ (1 - 2 * smeared + of_mean))
    own_freedom = max((periods - 1) / (periods * of_mean), 1.0)
    evident = chdtrc(pairs * own_freedom, ratio * pairs * own_freedom) < ALPHA
    if not time.dated and not (evident and ratio - 1 > LEAST_CORRELATION * (count - 1)):
        return (series,), False
    noise = inflation * np.diag(apart)
    pooled = _with_shocks(series, Spread(ratio * noise, pairs * own_freedom), noise)
    own = _with_shocks(series, Spread(inflation * np.diag(together), own_freedom), noise)
    return (pooled, own), bool(evident)


def _pooled_ratio(together: Floats, apart: Floats) -> tuple[float, float]:
    """The mean over all pairs of models of together / apart, and how many pairs that is worth.

    Pairs share models, so the count is Satterthwaite's: models - 1 at the most.
    """
    squares = np.diag(apart)[:, None] + np.diag(apart) - 2 * apart
    differ = squares > TIE * (np.diag(apart)[:, None] + np.diag(apart))
    if not differ.any():
        return 1.0, 1.0
    inverse = np.where(differ, 1 / squares, 0.0)
    mean_over_pairs = (np.diag(inverse.sum(axis=1)) - inverse) / (differ.sum() / 2)
    null = mean_over_pairs @ apart
    return float(np.trace(mean_over_pairs @ together)), float(1 / np.trace(null @ null))


def _with_shocks(series: Spread, periods: Spread, noise: Floats) -> Spread:
    """Add what the periods vary beyond noise, with Satterthwaite's degrees of freedom."""
    excess = np.maximum(periods.variance - noise, 0.0)
    variance = series.variance + excess
    doubt = (
        series.variance**2 / series.freedom + (excess > 0) * periods.variance**2 / periods.freedom
    )
    least = min(series.freedom, periods.freedom)
    return Spread(variance, np.fmax(variance**2 / doubt, least))
