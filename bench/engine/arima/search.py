"""The search for ARIMA orders (Hyndman and Khandakar 2008)."""

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from math import exp, inf
from operator import le
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import Design
from bench.engine.arima.fit import (
    CAREFUL,
    REAL_ROOT,
    ROUGH,
    ArimaFit,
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
# Two seasonal terms at once would cancel, and stay at zero, where each alone has just failed.
SEASONAL_MOVES = MOVES[:-1]


class SearchSpace(NamedTuple):
    limits: Orders
    """The most that each order may be."""
    max_order: int
    """The most for their sum."""
    criterion: str
    stepwise: bool


def search(
    designs: list[Design], space: SearchSpace, accept: Callable[[ArimaFit], bool] | None = None
) -> ArimaFit:
    """The best model on any of `designs`, which differ only in having a constant.

    With `accept`, it is the best that passes that test, or the simplest if none does.
    """
    season = designs[0].differences.season
    space = space._replace(limits=_feasible_limits(space.limits, len(designs[0].y), season))
    recent = [design.latest(comparing_length(season)) for design in designs]
    candidates = _Candidates(recent, space)
    if candidates.penalty < inf:  # else the window is too short to prefer anything to the simplest
        if accept:
            candidates.require(lambda fit, variant: accept(fit._replace(design=designs[variant])))
        _search_stepwise(candidates)
        if not space.stepwise:
            _search_exhaustively(candidates)
    return final_fit(designs[candidates.variant], candidates.best.orders, candidates.best.partials)


class _Candidates:
    """The best model so far, and the ones that have been tried. A variant indexes `designs`."""

    def __init__(self, designs: list[Design], space: SearchSpace) -> None:
        self.designs = designs
        self.limits, self.max_order, self.criterion, _ = space
        self.radii = _root_radii(designs[0])
        self.zero = np.zeros((4, max(self.limits)))
        self.best = fit_from(designs[0], (0, 0, 0, 0), self.zero, ROUGH)
        self.penalty = penalty(self.criterion, self.best.coefficients, designs[0].n)
        self.variant = 0
        self.tried = {((0, 0, 0, 0), 0)}
        self.accept: Callable[[ArimaFit, int], bool] = lambda fit, variant: True

    def require(self, accept: Callable[[ArimaFit, int], bool]) -> None:
        """Let only models that pass a test be the best. Any of them beats one that fails it."""
        self.accept = accept
        if not accept(self.best, self.variant):
            self.best = self.best._replace(cost=inf)

    def consider(self, orders: Orders, variant: int, start: Floats) -> bool:
        """Fit a model if it is new and allowed, and say whether it is now the best."""
        if (model := (orders, variant)) in self.tried or sum(orders) > self.max_order:
            return False
        self.tried.add(model)
        design = self.designs[variant]
        own_penalty = penalty(self.criterion, count_coefficients(design, orders), design.n)
        if own_penalty == inf:
            return False
        # A criterion is n log(cost) + penalty, plus a term that all the models share.
        cost_to_beat = self.best.cost * exp((self.penalty - own_penalty) / design.n)
        fit = fit_from(design, orders, start, ROUGH, cost_to_beat, self.radii)
        if fit.admissible and fit.cost < cost_to_beat:
            fit = fit_from(design, orders, fit.partials, CAREFUL, radii=self.radii)
        if not (fit.admissible and fit.cost < cost_to_beat):
            return False
        if _is_explosive(fit) or not self.accept(fit, variant):
            return False
        self.best, self.penalty, self.variant = fit, own_penalty, variant
        return True


def _root_radii(design: Design) -> Radii:
    """The circle that each factor's roots must lie outside.

    R asks for 1.01 in B. For a seasonal factor that is 1.01^m in B^m, which at m = 168 bars any
    coefficient over 0.19. It also bars a seasonal MA coefficient near -1, which is how a long
    series shows a steady season. So on larger problems the seasonal AR roots need only pass 1.01
    in B^m, and the seasonal MA roots are free.
    """
    season = design.differences.season
    if len(design.y) <= SMALL_SERIES and season <= SMALL_SEASON:
        return ROOT_RADIUS, ROOT_RADIUS**season, ROOT_RADIUS, ROOT_RADIUS**season
    return ROOT_RADIUS, ROOT_RADIUS, ROOT_RADIUS, 0.0


def _is_explosive(fit: ArimaFit) -> bool:
    """Whether conditional least squares puts a non-seasonal AR part past a unit root.

    The exact likelihood is zero there, so it reports a stationary model even of explosive growth,
    and such a model forecasts wildly. R refuses it likewise, as it starts from that estimate.
    """
    p, seasonal_p, _, seasonal_q = fit.orders
    if not p or seasonal_p or seasonal_q:
        return False
    conditional = fit_from(fit.design, fit.orders, fit.partials, ROUGH, conditional=True)
    return max(map(abs, conditional.partials[0].tolist())) >= AR_BOUND


def _search_exhaustively(candidates: _Candidates) -> None:
    ranges = (range(min(most, candidates.max_order) + 1) for most in candidates.limits)
    for variant, p, seasonal_p, q, seasonal_q in product(range(len(candidates.designs)), *ranges):
        candidates.consider((p, seasonal_p, q, seasonal_q), variant, candidates.zero)


def _feasible_limits(most: Orders, n: int, season: int) -> Orders:
    """`most`, cut so that no lag passes a third of the series, and no plain lag is seasonal."""
    cycles = min(n // 3, LONGEST_SEASONAL_LAG) // season if season > 1 else 0
    seasonal_p, seasonal_q = min(most[1], cycles), min(most[3], cycles)
    p = min(most[0], n // 3, season - 1 if seasonal_p else n)
    q = min(most[2], n // 3, season - 1 if seasonal_q else n)
    return p, seasonal_p, q, seasonal_q


def _search_stepwise(candidates: _Candidates) -> None:
    """From the best of a few starting models, move to a better neighbour while there is one."""
    mixed = (1, 0, 1, 0) if len(candidates.designs[0].y) < SHORT_SERIES else (2, 1, 2, 1)
    for wanted in ((1, 1, 0, 0), (0, 0, 1, 1), mixed):
        p, seasonal_p, q, seasonal_q = map(min, wanted, candidates.limits)
        candidates.consider((p, seasonal_p, q, seasonal_q), 0, candidates.zero)
    # As in R, the others keep their constant even if this one wins, until a model does without it.
    variant, last = 0, len(candidates.designs) - 1
    candidates.consider((0, 0, 0, 0), last, candidates.zero)
    while True:
        best = candidates.best
        for orders in _neighbours(best.orders, candidates.limits):
            if candidates.consider(orders, variant, _start(best, orders)):
                break
        else:
            variant = last - variant
            if not candidates.consider(best.orders, variant, best.partials):
                return


def _start(best: ArimaFit, orders: Orders) -> Floats:
    """Where a neighbour's fit starts: at the best model's estimates, as a rule.

    A new AR term and a new MA term, both at zero, would cancel. That is a saddle point, from which
    the gradient shows no way up.
    """
    if orders[0] <= best.orders[0] or orders[2] <= best.orders[2]:
        return best.partials
    return cancelling(best.partials, (REAL_ROOT,))


@lru_cache(maxsize=4096)
def _neighbours(orders: Orders, limits: Orders) -> list[Orders]:
    p, seasonal_p, q, seasonal_q = orders
    seasonal = [(p, seasonal_p + ar, q, seasonal_q + ma) for ar, ma in SEASONAL_MOVES]
    plain = [(p + ar, seasonal_p, q + ma, seasonal_q) for ar, ma in MOVES]
    return [each for each in seasonal + plain if min(each) >= 0 and all(map(le, each, limits))]
