"""The search for ARIMA orders (Hyndman and Khandakar 2008)."""

from collections.abc import Callable
from functools import lru_cache
from math import exp, inf
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.engine.arima.design import Design, Quantised
from bench.engine.arima.fit import (
    REAL_ROOT,
    ROUGH,
    ArimaFit,
    comparing_length,
    count_coefficients,
    final_fit,
    penalty,
)
from bench.engine.arima.likelihood import Orders
from bench.engine.arima.maximise import (
    AR_BOUND,
    Workspace,
    copy_partials,
    maximise,
    new_workspace,
    size_of,
)
from bench.engine.arima.polynomials import roots_beyond
from bench.engine.kernel import inlined_kernel, kernel, lean_kernel
from bench.engine.lanes import row_of, spread

Radii = tuple[float, float, float, float]
"""For each factor, a circle in its own variable: B or B^m."""

ROOT_RADIUS = 1.01
"""A model with a root inside this circle is all but non-stationary or non-invertible."""
# R's rule on roots holds up to the sizes at which R itself fits every model exactly.
SMALL_SERIES, SMALL_SEASON = 150, 12
LONGEST_SEASONAL_LAG = 1_500  # a fit's cost grows with the square of its longest lag
SHORT_SERIES = 10  # under this length the search starts from a smaller model

Model = tuple[Orders, int, float]
"""Its orders, its variant (the index of its design) and its cost."""

NO_TERMS = (0, 0, 0, 0)
FIRST_MODELS = (NO_TERMS, (1, 1, 0, 0), (0, 0, 1, 1), (2, 1, 2, 1))
FIRST_SHORT_MODELS = (*FIRST_MODELS[:-1], (1, 0, 1, 0))
# The changes to (AR order, MA order) that lead to a model's neighbours, in the order tried.
_CHANGES = ((-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1))
# Two seasonal terms at once would cancel, and stay at zero, where each alone has just failed.
MOVES = (*((0, ar, 0, ma) for ar, ma in _CHANGES[:-1]), *((ar, 0, ma, 0) for ar, ma in _CHANGES))


class SearchSpace(NamedTuple):
    limits: Orders
    """The most that each order may be."""
    max_order: int
    """The most for their sum."""
    criterion: str
    stepwise: bool


class _Rules(NamedTuple):
    """A search space as it applies to one window."""

    allowed: Bools
    """Whether a model may be tried, by variant and then by each order."""
    penalties: Floats
    """What the criterion adds to -2 log L, by variant and the sum of the orders."""
    radii: Radii
    is_short: bool
    stepwise: bool


def search(
    designs: list[Design], space: SearchSpace, accept: Callable[[ArimaFit], bool] | None = None
) -> ArimaFit:
    """The best model on `designs`: one, or one with a constant and one without.

    With `accept`, it is the best that passes that test, or the simplest if none does. Models are
    judged on rough fits, so the winner's final fit can take a root inside ROOT_RADIUS.
    """
    season, length = designs[0].differences.season, len(designs[0].y)
    compared = comparing_length(season)
    recent = [design.latest(compared) for design in designs]
    fixed = tuple([count_coefficients(design, NO_TERMS) for design in recent])
    rules = _rules_for(space, fixed, length, recent[0].n, season)
    series, untried = (recent[0].quantised, recent[-1].quantised), rules.allowed.copy()
    best, partials = (NO_TERMS, 0, inf), np.zeros((4, max(untried.shape[1:]) - 1))
    if accept is None:
        best = _improve(series, rules, untried, best, partials, False)
    else:
        trial = partials.copy()
        while (better := _improve(series, rules, untried, best, trial, True)) != best:
            orders, variant, cost = better
            if accept(ArimaFit(designs[variant], orders, trial, cost)):
                best, partials = better, trial
            trial = partials.copy()
    orders, variant, _ = best
    return final_fit(designs[variant], orders, partials)


@lru_cache(maxsize=1024)
def _rules_for(
    space: SearchSpace, fixed: tuple[int, ...], length: int, compared: int, season: int
) -> _Rules:
    """The orders that a search may try on a window of `length` values, and their penalties.

    The models are compared on `compared` of those values. `fixed` has each variant's number of
    coefficients besides the ARMA ones.
    """
    limits = [min(most, space.max_order) for most in _feasible_limits(space.limits, length, season)]
    sizes = range(sum(limits) + 1)
    penalties = np.array(
        [[penalty(space.criterion, each + size, compared) for size in sizes] for each in fixed],
        np.float64,
    )
    sums = np.indices([most + 1 for most in limits]).sum(axis=0)
    allowed = (sums <= space.max_order) & (penalties.take(sums, axis=1) < inf)
    if penalties[0, 0] == inf:  # the window is too short to prefer anything to the simplest
        allowed[:] = False
    radii, is_short = _root_radii(length, season), length < SHORT_SERIES
    penalties = penalties[:, : space.max_order + 1].copy()
    return _Rules(allowed, penalties, radii, is_short, space.stepwise)


def _feasible_limits(most: Orders, n: int, season: int) -> Orders:
    """`most`, cut so that no lag passes a third of the series, and no plain lag is seasonal."""
    cycles = min(n // 3, LONGEST_SEASONAL_LAG) // season if season > 1 else 0
    seasonal_p, seasonal_q = min(most[1], cycles), min(most[3], cycles)
    p = min(most[0], n // 3, season - 1 if seasonal_p else n)
    q = min(most[2], n // 3, season - 1 if seasonal_q else n)
    return p, seasonal_p, q, seasonal_q


def _root_radii(n: int, season: int) -> Radii:
    """The circle that each factor's roots must lie outside.

    R asks for 1.01 in B. For a seasonal factor that is 1.01^m in B^m, which at m = 168 bars any
    coefficient over 0.19. It also bars a seasonal MA coefficient near -1, which is how a long
    series shows a steady season. So on larger problems the seasonal AR roots need only pass 1.01
    in B^m, and the seasonal MA roots are free.
    """
    if n <= SMALL_SERIES and season <= SMALL_SEASON:
        return ROOT_RADIUS, ROOT_RADIUS**season, ROOT_RADIUS, ROOT_RADIUS**season
    return ROOT_RADIUS, ROOT_RADIUS, ROOT_RADIUS, 0.0


@kernel
def _improve(
    series: tuple[Quantised, Quantised],
    rules: _Rules,
    untried: Bools,
    best: Model,
    estimates: Floats,
    once: bool,
) -> Model:
    """Fit models until none is left or, if `once`, until one beats `best`. Returns the best.

    `estimates` holds the best model's partials, before and after. A model that is fitted is struck
    from `untried`, so that a later call goes on from where this one ended.
    """
    penalties, n, shape = rules.penalties, series[0].columns.shape[1], untried.shape
    limits = shape[1] - 1, shape[2] - 1, shape[3] - 1, shape[4] - 1
    widest = series[0] if len(series[0].columns) >= len(series[1].columns) else series[1]
    workspace = new_workspace(widest, limits, penalties.shape[1] - 1)
    partials, spare = np.empty(estimates.shape), np.empty(estimates.shape)
    while True:
        is_left, orders, variant = _next_model(rules, untried, best, estimates, partials)
        if not is_left:
            return best
        untried[variant, orders[0], orders[1], orders[2], orders[3]] = False
        # A criterion is n log(cost) + penalty, plus a term that all the models share.
        best_orders, best_variant, best_cost = best
        extra = penalties[variant, size_of(orders)] - penalties[best_variant, size_of(best_orders)]
        own, cost_to_beat = series[variant], best_cost * exp(-extra / n)
        cost = maximise(workspace, own, orders, partials, ROUGH, cost_to_beat, False)
        if cost < cost_to_beat and _are_roots_beyond(rules.radii, orders, partials, workspace):
            copy_partials(partials, spare)
            if not _is_explosive(workspace, own, orders, spare):
                best = orders, variant, cost
                copy_partials(partials, estimates)
                if once:
                    return best


@lean_kernel
def _next_model(
    rules: _Rules, untried: Bools, best: Model, estimates: Floats, start: Floats
) -> tuple[bool, Orders, int]:
    """Whether a model is left to try, with its orders and variant. Fills in the `start` of its fit.

    First come a few starting models, then the best one's neighbours, then the best one with or
    without its constant, and last, if the search is not stepwise, all the others.
    """
    shape, last = untried.shape, len(untried) - 1
    _clear(start)
    for p, seasonal_p, q, seasonal_q in FIRST_SHORT_MODELS if rules.is_short else FIRST_MODELS:
        orders = (
            min(p, shape[1] - 1),
            min(seasonal_p, shape[2] - 1),
            min(q, shape[3] - 1),
            min(seasonal_q, shape[4] - 1),
        )
        if _is_untried(untried, orders, 0):
            return True, orders, 0
    if _is_untried(untried, NO_TERMS, last):
        return True, NO_TERMS, last

    own, variant, _ = best
    if own == NO_TERMS:  # as in R, its neighbours keep the constant even if it does without
        variant = 0
    copy_partials(estimates, start)
    for p, seasonal_p, q, seasonal_q in MOVES:
        orders = own[0] + p, own[1] + seasonal_p, own[2] + q, own[3] + seasonal_q
        if _is_untried(untried, orders, variant):
            if p > 0 and q > 0:
                # A new AR term and a new MA term, both at zero, would cancel. That is a saddle
                # point, from which the gradient shows no way up.
                for lag in range(start.shape[1]):
                    start[0, lag] = start[2, lag] = 0.0 if lag else REAL_ROOT
            return True, orders, variant
    if _is_untried(untried, own, last - variant):
        return True, own, last - variant

    if not rules.stepwise:
        _clear(start)
        for variant, p, seasonal_p, q, seasonal_q in np.ndindex(shape):
            if untried[variant, p, seasonal_p, q, seasonal_q]:
                return True, (p, seasonal_p, q, seasonal_q), variant
    return False, own, variant


@lean_kernel
def _clear(partials: Floats) -> None:
    for side in range(4):
        for lag in range(partials.shape[1]):
            partials[side, lag] = 0.0


@lean_kernel
def _is_untried(untried: Bools, orders: Orders, variant: int) -> bool:
    for side in range(4):
        if not 0 <= orders[side] < untried.shape[side + 1]:
            return False
    return bool(untried[variant, orders[0], orders[1], orders[2], orders[3]])


@lean_kernel
def _are_roots_beyond(radii: Radii, orders: Orders, partials: Floats, workspace: Workspace) -> bool:
    factor, scratch = row_of(workspace.memory.rows, 0), row_of(workspace.memory.rows, 1)
    for side in range(4):
        for lag in range(orders[side]):
            factor[lag] = spread(partials[side, lag])
        if not roots_beyond(radii[side], factor, orders[side], scratch):
            return False
    return True


@inlined_kernel
def _is_explosive(workspace: Workspace, series: Quantised, orders: Orders, start: Floats) -> bool:
    """Whether conditional least squares puts a non-seasonal AR part past a unit root.

    The exact likelihood is zero there, so it reports a stationary model even of explosive growth,
    and such a model forecasts wildly. R refuses it likewise, as it starts from that estimate.
    `start` is overwritten.
    """
    p, seasonal_p, _, seasonal_q = orders
    largest = 0.0
    if p and not seasonal_p and not seasonal_q:
        maximise(workspace, series, orders, start, ROUGH, inf, True)
        for lag in range(p):
            largest = max(largest, abs(start[0, lag]))
    return largest >= AR_BOUND
