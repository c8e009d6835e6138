"""The search for ARIMA orders (Hyndman and Khandakar 2008)."""

from collections.abc import Iterator
from itertools import product
from math import exp, inf

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import Design
from bench.engine.arima.fit import (
    CAREFUL,
    REAL_ROOT,
    ROUGH,
    Fit,
    cancelling,
    comparing_length,
    count_coefficients,
    final_fit,
    fit_from,
    penalty,
)
from bench.engine.arima.likelihood import Orders
from bench.engine.arima.maximise import AR_BOUND, Radii

ROOT_RADIUS = 1.01
"""A model with a root inside this circle is all but non-stationary or non-invertible."""
# R's rule on roots holds up to the sizes at which R itself fits every model exactly.
SMALL_SERIES, SMALL_SEASON = 150, 12
LONGEST_SEASONAL_LAG = 1_500  # a fit's cost grows with the square of its longest lag
SHORT_SERIES = 10  # under this length the search starts from a smaller model

# The changes to (AR order, MA order) that lead to a model's neighbours, in the order tried.
MOVES = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))


class _Contest:
    """The best model so far, and the ones that have been tried. A variant indexes `designs`."""

    def __init__(
        self, designs: list[Design], limits: Orders, max_order: int, criterion: str
    ) -> None:
        self.designs, self.criterion = designs, criterion
        self.limits, self.max_order = limits, max_order
        self.radii = _radii(designs[0])
        self.zero = np.zeros((4, max(limits)))
        self.best = fit_from(designs[0], (0, 0, 0, 0), self.zero, ROUGH)
        self.penalty = penalty(criterion, self.best.coefficients, designs[0].n)
        self.variant = 0
        self.tried = {((0, 0, 0, 0), 0)}

    def enter(self, orders: Orders, variant: int, start: Floats) -> bool:
        """Fit a model if it is new and allowed, and say whether it took the lead."""
        if (orders, variant) in self.tried or sum(orders) > self.max_order:
            return False
        self.tried.add((orders, variant))
        design = self.designs[variant]
        own_penalty = penalty(self.criterion, count_coefficients(design, orders), design.n)
        if own_penalty == inf:
            return False
        # A criterion is n log(cost) + penalty, plus a term that all the models share.
        rival = self.best.cost * exp((self.penalty - own_penalty) / design.n)
        fit = fit_from(design, orders, start, ROUGH, rival, self.radii)
        if fit.roots_clear and fit.cost < rival:
            fit = fit_from(design, orders, fit.partials, CAREFUL, radii=self.radii)
        if not (fit.roots_clear and fit.cost < rival) or _is_explosive(fit):
            return False
        self.best, self.penalty, self.variant = fit, own_penalty, variant
        return True


def _radii(design: Design) -> Radii:
    """R's circle is in B. In B^m it grows with the season, and at 168 bars coefficients over 0.19.

    It also bars a seasonal MA coefficient near -1, which is how a long series shows a steady
    season. So larger problems keep the seasonal AR factor outside the circle in B^m, and no more.
    """
    season = design.differences.season
    if len(design.y) <= SMALL_SERIES and season <= SMALL_SEASON:
        return ROOT_RADIUS, ROOT_RADIUS**season, ROOT_RADIUS, ROOT_RADIUS**season
    return ROOT_RADIUS, ROOT_RADIUS, ROOT_RADIUS, 0.0


def _is_explosive(fit: Fit) -> bool:
    """Whether conditional least squares puts a non-seasonal AR part past a unit root.

    The exact likelihood is zero there, so it reports a stationary model even of explosive growth,
    and such a model forecasts wildly. R refuses it likewise, as it starts from that estimate.
    """
    p, seasonal_p, _, seasonal_q = fit.orders
    if not p or seasonal_p or seasonal_q:
        return False
    loose = fit_from(fit.design, fit.orders, fit.partials, ROUGH, conditional=True)
    return max(map(abs, loose.partials[0].tolist())) >= AR_BOUND


def search(
    designs: list[Design], limits: Orders, max_order: int, criterion: str, stepwise: bool
) -> Fit:
    """The best model on any of `designs`, which differ only in having a constant.

    `limits` bounds each order, and `max_order` their sum.
    """
    season = designs[0].differences.season
    limits = _affordable(limits, len(designs[0].y), season)
    recent = [design.latest(comparing_length(season)) for design in designs]
    contest = _Contest(recent, limits, max_order, criterion)
    if contest.penalty < inf:  # else the window is too short to prefer anything to the simplest
        _step(contest)
        if not stepwise:
            _try_the_rest(contest)
    return final_fit(designs[contest.variant], contest.best.orders, contest.best.partials)


def _try_the_rest(contest: _Contest) -> None:
    ranges = (range(min(most, contest.max_order) + 1) for most in contest.limits)
    for variant, p, seasonal_p, q, seasonal_q in product(range(len(contest.designs)), *ranges):
        contest.enter((p, seasonal_p, q, seasonal_q), variant, contest.zero)


def _affordable(most: Orders, n: int, season: int) -> Orders:
    """No factor may reach back over a third of the series, nor a plain one to a seasonal lag."""
    cycles = min(n // 3, LONGEST_SEASONAL_LAG) // season if season > 1 else 0
    seasonal_p, seasonal_q = min(most[1], cycles), min(most[3], cycles)
    p = min(most[0], n // 3, season - 1 if seasonal_p else n)
    q = min(most[2], n // 3, season - 1 if seasonal_q else n)
    return p, seasonal_p, q, seasonal_q


def _step(contest: _Contest) -> None:
    """From the best of a few starting models, move to a better neighbour while there is one."""
    mixed = (1, 0, 1, 0) if len(contest.designs[0].y) < SHORT_SERIES else (2, 1, 2, 1)
    for wanted in ((1, 1, 0, 0), (0, 0, 1, 1), mixed):
        p, seasonal_p, q, seasonal_q = map(min, wanted, contest.limits)
        contest.enter((p, seasonal_p, q, seasonal_q), 0, contest.zero)
    # As in R, the others keep their constant even if this one wins, until a model does without it.
    variant, last = 0, len(contest.designs) - 1
    contest.enter((0, 0, 0, 0), last, contest.zero)
    while True:
        best = contest.best
        neighbours = _neighbours(best.orders, contest.limits)
        if not any(contest.enter(orders, variant, _start(best, orders)) for orders in neighbours):
            variant = last - variant
            if not contest.enter(best.orders, variant, best.partials):
                return


def _start(best: Fit, orders: Orders) -> Floats:
    """A neighbour starts from the leader's estimates, unless it adds both an AR and an MA term.

    Those two would cancel, on a saddle from which the likelihood shows no way up.
    """
    if orders[0] <= best.orders[0] or orders[2] <= best.orders[2]:
        return best.partials
    return cancelling(best.partials, (REAL_ROOT,))


def _neighbours(orders: Orders, limits: Orders) -> Iterator[Orders]:
    p, seasonal_p, q, seasonal_q = orders
    most_p, most_seasonal_p, most_q, most_seasonal_q = limits
    for ar, ma in MOVES:
        if 0 <= seasonal_p + ar <= most_seasonal_p and 0 <= seasonal_q + ma <= most_seasonal_q:
            yield p, seasonal_p + ar, q, seasonal_q + ma
    for ar, ma in MOVES:
        if 0 <= p + ar <= most_p and 0 <= q + ma <= most_q:
            yield p + ar, seasonal_p, q + ma, seasonal_q
