"""Paired tests of whether two models' scores differ by more than chance.

One series or a few are tested across origins, and a panel across series.
"""

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, stdtr, stdtrit

from bench.core.arrays import Floats, Ints
from bench.scoring.origins import Timeline
from bench.scoring.ranks import ALPHA, TIE
from bench.scoring.sample import Sample, paired_sample
from bench.scoring.tally import Tally

PANEL = 10
"""From this many series on, the series are the sample."""
FEWEST_SERIES = 3
FEWEST_ORIGINS = 2.5
"""Counted without their overlap. Two say nothing of the spread."""
FEWEST_PERIODS = 1.5
"""A panel on one calendar needs a second origin, and for more than a few of its series."""
LEAST_CORRELATION = 0.05
"""Series with no calendar in common share shocks if their differences correlate this much."""


class Spread(NamedTuple):
    """An estimate of each effect's variance, with its degrees of freedom."""

    variance: Floats
    freedom: Floats | float
    shared_shocks: bool = False


@dataclass(frozen=True)
class Contrasts:
    """Every model against the first. A positive effect means worse than it."""

    effect: Floats
    relative: bool
    """The effects are logs of ratios, not differences."""
    spread: Spread
    across: str

    @property
    @np.errstate(all="ignore")
    def p_values(self) -> Floats:
        sizes = np.abs(self.effect)
        tails = stdtr(self.spread.freedom, -sizes / np.sqrt(self.spread.variance))
        return np.select([sizes == 0, np.isinf(sizes)], [1.0, 0.0], 2 * tails)

    def margins(self, alpha: float) -> Floats:
        """Half the width of each effect's interval."""
        return stdtrit(self.spread.freedom, 1 - alpha / 2) * np.sqrt(self.spread.variance)


@np.errstate(all="ignore")
def contrasts(tally: Tally, time: Timeline, models: Ints) -> Contrasts | None:
    """The tests of `models` against the first of them, or None with too little evidence."""
    if sample := paired_sample(tally, time, models):
        if len(sample.between) < PANEL and (spread := _across_origins(sample, time.reach)):
            return Contrasts(sample.effect, sample.relative, spread, "origins")
        if len(sample.between) >= FEWEST_SERIES and (spread := _across_series(sample, time)):
            return Contrasts(sample.effect, sample.relative, spread, "series")
    return None


def _across_origins(sample: Sample, reach: float) -> Spread | None:
    """Diebold and Mariano (1995), with the correction of Harvey, Leybourne and Newbold (1997).

    That alone rejects too often when origins overlap or a few losses dominate. So the variance is
    no less than at any shorter lag, and both cases cost degrees of freedom.
    """
    origins = 1 / (sample.weights**2).sum()
    separate = 1 + (origins - 1) / reach
    if separate < FEWEST_ORIGINS:
        return None
    sums = sample.by_period
    lags = ceil(reach) - 1
    products = np.array(
        [(sums[lag:] * sums[: -lag or None]).sum(axis=0) for lag in range(lags + 1)]
    )
    correction = (origins - lags) * (origins - lags - 1) / origins**2
    variance = (2 * products.cumsum(axis=0) - products[0]).max(axis=0) / correction
    return Spread(variance, (separate - 1) / (1 + sample.unevenness / 2))


def _across_series(sample: Sample, time: Timeline) -> Spread | None:
    """A paired t-test over series, plus the variance of the shocks that they share.

    Were the series independent, the squares of the periods' sums would add up to the squares of
    their folds. The excess is due to shared shocks, as in two-way clustering (Cameron, Gelbach
    and Miller 2011). A few origins estimate it badly, so all pairs of models are pooled.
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
    periods = Spread(ratio * noise, pairs * freedom)
    if evident:
        # A shock may hit every model in its own way, or set two camps apart. The degrees of
        # freedom lie between those two cases, and a pair that it hits hard keeps its own variance.
        variance = np.maximum(periods.variance, factor * np.diag(together))
        periods = Spread(variance, np.sqrt(pairs) * freedom, shared_shocks=True)
    return _with_shocks(series, periods, noise)


def _with_shocks(series: Spread, periods: Spread, noise: Floats) -> Spread:
    """Add what the periods vary beyond noise, with Satterthwaite's degrees of freedom."""
    excess = np.maximum(periods.variance - noise, 0.0)
    variance = series.variance + excess
    doubt = series.variance**2 / series.freedom
    doubt += np.where(excess > 0, periods.variance**2 / periods.freedom, 0.0)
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
