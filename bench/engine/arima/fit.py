"""One ARIMA fit: its starting points, its likelihood and its information criteria."""

from functools import lru_cache
from math import inf, log, pi
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import Design
from bench.engine.arima.likelihood import Orders
from bench.engine.arima.maximise import highest_peak

# Gains in -2 log L at which a fit stops.
ROUGH = 2e-2  # enough to tell peaks, and models, apart
CONDITIONAL = 1e-3  # for conditional least squares, where it is the only start
FINE = 1e-8  # for the model that is reported

SPARE_POINTS = 3
"""Beyond one for each coefficient, the fewest values with which there is an AICc."""

# Models are compared on the latest values only, once the filter's work on a series (its length
# times its season) passes a budget. The one that is reported is always fitted to all of them.
MOST_COMPARED = 10_000
COMPARING_BUDGET = 250_000
FEWEST_SEASONS_COMPARED = 4

# A mixed model's likelihood has a peak wherever AR and MA roots can almost cancel. Equal partials
# on both sides cancel exactly, and so start a fit near those: one real root at either end of the
# spectrum, or a complex pair at each of four frequencies.
REAL_ROOT = 0.7
COMPLEX_PAIRS = ((0.9, -0.85), (0.4, -0.85), (-0.4, -0.85), (-0.9, -0.85))
# A model with more coefficients has too many peaks for a few starts to settle which is highest.
# It has R's one start instead, conditional least squares, and so as a rule R's answer.
MOST_EXPLORED = 6
FURTHEST_START = 0.99
# Where AR terms leave the innovations under this share of the variance, rounding can swamp the
# likelihood's slope, and a fit can stall far below the peak.
LEAST_INNOVATION_SHARE = 1e-5


class ArimaFit(NamedTuple):
    """The estimates of one model on one design."""

    design: Design
    orders: Orders
    partials: Floats
    """A row for each of the four factors, padded with zeros."""
    cost: float
    """The sum of squares whose log, times n, is -2 log L less a constant."""

    @property
    def loglik(self) -> float:
        n = self.design.n
        return -n / 2 * (log(2 * pi * self.cost / n) + 1) - n * log(self.design.units[-1])

    @property
    def coefficients(self) -> int:
        return count_coefficients(self.design, self.orders)

    def criterion(self, name: str) -> float:
        return penalty(name, self.coefficients, self.design.n) - 2 * self.loglik


def count_coefficients(design: Design, orders: Orders) -> int:
    return sum(orders) + len(design.columns) - 1 + design.fourier_df


@lru_cache(maxsize=4096)
def penalty(criterion: str, coefficients: int, n: int) -> float:
    """What a criterion adds to -2 log L. Infinite for a model too large to have an AICc."""
    if n < coefficients + SPARE_POINTS:
        return inf
    k = coefficients + 1  # sigma^2 counts
    if criterion == "bic":
        return k * log(n)
    return 2 * k * n / (n - k - 1) if criterion == "aicc" else 2 * k


@lru_cache(maxsize=64)
def comparing_length(season: int) -> int:
    """How many of the latest values starts and orders are compared on."""
    return max(min(MOST_COMPARED, COMPARING_BUDGET // season), FEWEST_SEASONS_COMPARED * season)


def fit_from(
    design: Design, orders: Orders, starts: Floats, tolerance: float, conditional: bool = False
) -> ArimaFit:
    """The highest peak that any of `starts` leads to. `maximise` explains the other arguments."""
    partials = np.empty(starts.shape[1:])
    cost = highest_peak(design.quantised, orders, starts, tolerance, conditional, partials)
    return ArimaFit(design, orders, partials, cost)


def fit_orders(design: Design, orders: Orders) -> ArimaFit:
    """The fit to report of a model with the given orders.

    One that starts or ends among AR unit roots is tried again, from further in. A large model
    then also gets the starts that a small one has.
    """
    season = design.differences.season if orders[1] or orders[3] else 1
    recent, starts = design.latest(comparing_length(season)), _starts(orders)
    is_large = sum(orders) > MOST_EXPLORED
    if is_large:
        first = fit_from(recent, orders, starts[:1], CONDITIONAL, conditional=True).partials
        fit = final_fit(design, orders, first.clip(-FURTHEST_START, FURTHEST_START))
    else:
        first = fit_from(recent, orders, starts, ROUGH).partials if len(starts) > 1 else starts[0]
        fit = final_fit(design, orders, first)
    if orders[0] + orders[1] < 2:  # a lone AR term cannot make enough rounding to matter
        return fit
    if not (_is_near_unit_roots(fit.partials) or (is_large and _is_near_unit_roots(first))):
        return fit
    inside = fit.partials.clip(-FURTHEST_START, FURTHEST_START)[None]
    others = np.concatenate((inside, starts)) if is_large else inside
    second = final_fit(design, orders, fit_from(recent, orders, others, ROUGH).partials)
    return second if second.cost < fit.cost else fit


def _is_near_unit_roots(partials: Floats) -> bool:
    """The innovations' share of an AR factor's variance is the product of each 1 - partial^2."""
    share, (plain, seasonal, _, _) = 1.0, partials.tolist()
    for partial in plain + seasonal:
        share *= 1 - partial * partial
    return share < LEAST_INNOVATION_SHARE


def final_fit(design: Design, orders: Orders, start: Floats) -> ArimaFit:
    """The fit to report. If `start` is too near several unit roots to evaluate, zero never is."""
    tolerance = FINE if design.n <= MOST_COMPARED else ROUGH  # FINE would be lost in rounding
    fit = fit_from(design, orders, start[None], tolerance)
    return fit if fit.cost < inf else fit_from(design, orders, 0 * start[None], tolerance)


@lru_cache(maxsize=64)
def _starts(orders: Orders) -> Floats:
    """The partials of each start: zero, and then those at which AR and MA factors cancel."""
    p, seasonal_p, q, seasonal_q = orders
    shared = ((), ((REAL_ROOT,), (-REAL_ROOT,)), COMPLEX_PAIRS)[min(p, q, 2)]
    seasonal = bool(seasonal_p and seasonal_q)
    starts = np.zeros((1 + len(shared) + seasonal, 4, max(orders)))
    for start, partials in zip(starts[1:], shared, strict=False):
        start[::2, : len(partials)] = partials
    if seasonal:
        starts[-1, 1::2, 0] = REAL_ROOT
    return starts
