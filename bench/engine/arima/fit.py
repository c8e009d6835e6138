"""One ARIMA fit: its starting points, its likelihood and its information criteria."""

from functools import lru_cache
from math import exp, inf, log, pi
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import Design
from bench.engine.arima.likelihood import Orders
from bench.engine.arima.maximise import Radii, maximise

# Gains in -2 log L at which a fit stops: while comparing, before it becomes the best of a search,
# and when it is the model reported.
ROUGH = 2e-2
CAREFUL = 1e-3
FINE = 1e-9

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
# A start that stays further than this behind the best so far, in -2 log L, may be given up.
CONTENDING = 3.0

ANY_ROOTS = (0.0, 0.0, 0.0, 0.0)


class ArimaFit(NamedTuple):
    """The estimates of one model on one design."""

    design: Design
    orders: Orders
    partials: Floats
    """A row for each of the four factors, padded with zeros."""
    cost: float
    """The sum of squares whose log, times n, is -2 log L less a constant."""
    admissible: bool
    """Whether all the roots lie outside the circles that the fit was given."""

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


def comparing_length(season: int) -> int:
    """How many of the latest values starts and orders are compared on."""
    return max(min(MOST_COMPARED, COMPARING_BUDGET // season), FEWEST_SEASONS_COMPARED * season)


def fit_from(
    design: Design,
    orders: Orders,
    start: Floats,
    tolerance: float,
    cost_to_beat: float = inf,
    radii: Radii = ANY_ROOTS,
    conditional: bool = False,
) -> ArimaFit:
    """The peak of the likelihood nearest to `start`. See `maximise` for the other arguments."""
    partials, square = start.copy(), design.quantum * design.quantum
    cost, clear = maximise(
        design.rounded,
        int(design.constant),
        conditional,
        orders,
        design.differences.season,
        partials,
        tolerance,
        cost_to_beat / square,
        design.least_cost,
        radii,
    )
    return ArimaFit(design, orders, partials, cost * square, clear)


def fit_orders(design: Design, orders: Orders) -> ArimaFit:
    """The highest peak that any of the starts leads to."""
    season = design.differences.season if orders[1] or orders[3] else 1
    recent = design.latest(comparing_length(season))
    start, *others = _starts(orders)
    if sum(orders) > MOST_EXPLORED:
        conditional = fit_from(recent, orders, start, CAREFUL, conditional=True)
        start = conditional.partials.clip(-FURTHEST_START, FURTHEST_START)
    elif others:
        best = fit_from(recent, orders, start, ROUGH)
        for other in others:
            fit = fit_from(recent, orders, other, ROUGH, best.cost * exp(CONTENDING / recent.n))
            best = fit if fit.cost < best.cost else best
        start = best.partials
    return final_fit(design, orders, start)


def final_fit(design: Design, orders: Orders, start: Floats) -> ArimaFit:
    """The fit to report. If `start` is too near several unit roots to evaluate, zero never is."""
    tolerance = FINE if design.n <= MOST_COMPARED else ROUGH  # FINE would be lost in rounding
    fit = fit_from(design, orders, start, tolerance)
    return fit if fit.cost < inf else fit_from(design, orders, 0 * start, tolerance)


def cancelling(partials: Floats, shared: tuple[float, ...]) -> Floats:
    """`partials`, with the plain AR and MA factors both replaced by `shared`."""
    start = partials.copy()
    start[::2] = shared + (0.0,) * (partials.shape[1] - len(shared))
    return start


@lru_cache(maxsize=64)
def _starts(orders: Orders) -> list[Floats]:
    p, seasonal_p, q, seasonal_q = orders
    zero = np.zeros((4, max(orders)))
    shared = ((), ((REAL_ROOT,), (-REAL_ROOT,)), COMPLEX_PAIRS)[min(p, q, 2)]
    starts = [zero, *(cancelling(zero, partials) for partials in shared)]
    if seasonal_p and seasonal_q:
        starts.append(zero.copy())
        starts[-1][1::2, 0] = REAL_ROOT
    return starts
