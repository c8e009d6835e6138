"""Maximum likelihood for one set of orders, by Levenberg-Marquardt on the partials."""

from functools import partial
from math import asin, inf, pi, sin

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.likelihood import (
    Filter,
    Orders,
    determinant_root,
    new_filter,
    regress,
    whiten,
)
from bench.engine.arima.polynomials import roots_beyond
from bench.engine.kernel import inner_kernel, kernel, lean_kernel
from bench.engine.lanes import WIDTH, root, row_of, spread, with_lane
from bench.engine.least_squares import DONE, SLOPES, Search, advance, begin, new_search

Radii = tuple[float, float, float, float]
"""For each factor, a circle in its own variable: B or B^m."""

AR_BOUND = 1 - 1e-6
"""An AR partial of 1 has infinite variance. An MA partial of 1 is a valid model, and often best."""
NUDGE = 1e-7
"""The step of the forward differences."""
# A parameter whose curvature is under this share of the cost shows only rounding noise: a
# seasonal term in a window too short to hold its lag, say. It stays where it is.
NO_EFFECT = 1e-11
# A step keeps this share of an MA parameter's distance from its bound, until that is CLOSE.
KEPT_DISTANCE, CLOSE = 0.2, 0.02
MOST_STEPS = 200
# A model is given up once a step gains less than this share of its distance from the best so far.
HOPELESS = 0.1


@kernel
def maximise(
    columns: Floats,
    ones: int,
    conditional: bool,
    orders: Orders,
    season: int,
    partials: Floats,
    tolerance: float,
    rival: float,
    floor: float,
    radii: Radii,
) -> tuple[float, bool]:
    """Improve `partials` in place: a row for each factor, padded with zeros.

    Returns the cost, and whether the roots of all the factors lie beyond their `radii`.
    `tolerance` is a gain in -2 log L, `rival` is the cost that this model must beat to be of use,
    and `floor` is a cost that counts as a perfect fit. `Filter` explains the first three.
    """
    work = new_filter(columns, ones, conditional, orders, season, 0)
    n, size = columns.shape[1], orders[0] + orders[1] + orders[2] + orders[3]
    search = new_search(size)
    table = np.zeros((WIDTH * (size // WIDTH + 1), WIDTH * (n // WIDTH + 1)))
    i = 0
    for side in range(4):
        bound = AR_BOUND if side < 2 else 1.0
        for lag in range(orders[side]):
            start = partials[side, lag] if side < 2 else sin(partials[side, lag] * pi / 2)
            search.lower[i], search.upper[i] = -bound, bound
            search.point[i] = search.trial[i] = start
            i += 1

    cost = _descend(work, search, table, tolerance / n, rival, floor)

    i = 0
    for side in range(4):
        for lag in range(partials.shape[1]):
            used = lag < orders[side]
            partials[side, lag] = _partial(work, i + lag, search.point[i + lag]) if used else 0.0
        i += orders[side]
    return cost, _roots_clear(work, partials, orders, radii)


@lean_kernel
def _partial(work: Filter, i: int, parameter: float) -> float:
    """The optimiser's parameter is an AR partial itself, but sin(pi a / 2) for an MA partial a.

    An MA root and its reciprocal have the same likelihood, so the residuals have no slope in a at
    a = 1: Gauss-Newton would creep towards a peak there, or stall in a trough. In the sine they do.
    """
    return parameter if i < work.ar.order + work.ar.seasonal_order else asin(parameter) * (2 / pi)


@lean_kernel
def _roots_clear(work: Filter, partials: Floats, orders: Orders, radii: Radii) -> bool:
    for side in range(4):
        for lag in range(orders[side]):
            work.partials[lag] = spread(partials[side, lag])
        if not roots_beyond(radii[side], work.partials, orders[side], work.scratch):
            return False
    return True


@partial(inner_kernel, inline="always")  # each level of calls compiles all beneath it once more
def _descend(
    work: Filter, search: Search, table: Floats, tolerance: float, rival: float, floor: float
) -> float:
    """Row 0 of `table` has the residuals at the trial, and row i + 1 with parameter i nudged."""
    size, steps, cost = len(search.trial), 0, inf
    progress, evaluated = begin(), False
    while progress.request != DONE:
        if not (evaluated and progress.request == SLOPES):  # a step that is taken is not redone
            steps = _residuals(work, search.trial, table, 0, 0)
            cost, evaluated = _dot(table, 0, 0), True
            cost = max(cost, floor) if cost < inf else inf
        if progress.request == SLOPES:
            for row in range(WIDTH, size + 1, WIDTH):
                _residuals(work, search.trial, table, row, steps)
            _slopes(search, table, cost)
            _fence(search, work.ar.order + work.ar.seasonal_order)
        enough = max(tolerance, HOPELESS * (1 - rival / min(cost, progress.cost)))
        progress = advance(search, size, progress, cost, enough, MOST_STEPS)
        if progress.cost <= floor or 0 < progress.promised < enough * progress.cost:
            break
    return progress.cost


@lean_kernel
def _fence(search: Search, first_ma: int) -> None:
    """Let the next step take an MA parameter only part of the way to a bound, unless it is close.

    A unit root is often a lesser peak, and one long step would leap to it over a higher one.
    """
    for i in range(first_ma, len(search.trial)):
        above, below = 1 - search.trial[i], 1 + search.trial[i]
        search.upper[i] = 1 - KEPT_DISTANCE * above if above > CLOSE else 1.0
        search.lower[i] = KEPT_DISTANCE * below - 1 if below > CLOSE else -1.0


@lean_kernel
def _nudge(value: float) -> float:
    return -NUDGE if value > 0 else NUDGE  # away from the nearer bound


@lean_kernel
def _residuals(work: Filter, trial: Floats, table: Floats, first_row: int, steps: int) -> int:
    """Fill WIDTH rows of `table`, one a lane."""
    for i in range(len(trial)):
        work.partials[i] = spread(_partial(work, i, trial[i]))
        if first_row <= i + 1 < first_row + WIDTH:
            nudged = _partial(work, i, trial[i] + _nudge(trial[i]))
            work.partials[i] = with_lane(work.partials[i], i + 1 - first_row, nudged)
    steps = whiten(work, steps)
    regress(work)
    count, n = work.columns.shape
    innovations, scale = row_of(work.memory, count - 1), determinant_root(work)
    for t in range(n):
        residual = innovations[t] * root(work.precision[t]) * scale
        for lane in range(WIDTH):
            table[first_row + lane, t] = residual[lane]
    return steps


@lean_kernel
def _dot(table: Floats, one: int, other: int) -> float:
    left, right, total = row_of(table, one), row_of(table, other), spread(0.0)
    for t in range(table.shape[1] // WIDTH):
        total += left[t] * right[t]
    return (total[0] + total[1]) + (total[2] + total[3])


@lean_kernel
def _slopes(search: Search, table: Floats, cost: float) -> None:
    """Turn the nudged rows into the Jacobian J, and fill in J'J and J'r."""
    residuals = row_of(table, 0)
    for i in range(len(search.trial)):
        slopes, per_unit = row_of(table, i + 1), 1 / _nudge(search.trial[i])
        for t in range(table.shape[1] // WIDTH):
            slopes[t] = (slopes[t] - residuals[t]) * per_unit
        search.gradient[i] = _dot(table, i + 1, 0)
        for j in range(i + 1):
            search.gram[i, j] = _dot(table, i + 1, j + 1)
        if search.gram[i, i] < NO_EFFECT * cost:
            search.gram[i, i] = 0.0
