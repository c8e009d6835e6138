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
from bench.engine.least_squares import DONE, JACOBIAN, Optimiser, advance, begin, new_optimiser

Radii = tuple[float, float, float, float]
"""For each factor, a circle in its own variable: B or B^m."""

AR_BOUND = 1 - 1e-6
"""An AR partial of 1 has infinite variance. An MA partial of 1 is a valid model, and often best."""
DIFFERENCE_STEP = 1e-7
"""The step of the forward differences."""
# A parameter whose curvature is under this share of the cost shows only rounding noise: a
# seasonal term in a window too short to hold its lag, say. It stays where it is.
NO_EFFECT = 1e-11
# A step keeps this share of an MA parameter's distance from its bound, until that is CLOSE.
KEPT_DISTANCE, CLOSE = 0.2, 0.02
MOST_STEPS = 200
# A model is given up once a step gains less than this share of its distance from the best so far.
GIVE_UP_SHARE = 0.1


@kernel
def maximise(
    columns: Floats,
    ones: int,
    conditional: bool,
    orders: Orders,
    season: int,
    partials: Floats,
    tolerance: float,
    cost_to_beat: float,
    floor: float,
    radii: Radii,
) -> tuple[float, bool]:
    """Improve `partials` in place: a row for each factor, padded with zeros.

    Returns the cost, and whether the roots of all the factors lie beyond their `radii`.
    The fit stops at a gain of `tolerance` in -2 log L, or once it is plain that it will not get
    below `cost_to_beat`. A cost of `floor` counts as a perfect fit. `Filter` explains the
    first three arguments.
    """
    work = new_filter(columns, ones, conditional, orders, season, 0)
    n, size = columns.shape[1], orders[0] + orders[1] + orders[2] + orders[3]
    optimiser = new_optimiser(size)
    table = np.zeros((WIDTH * (size // WIDTH + 1), WIDTH * (n // WIDTH + 1)))
    i = 0
    for side in range(4):
        bound = AR_BOUND if side < 2 else 1.0
        for lag in range(orders[side]):
            start = partials[side, lag] if side < 2 else sin(partials[side, lag] * pi / 2)
            optimiser.lower[i], optimiser.upper[i] = -bound, bound
            optimiser.point[i] = optimiser.trial[i] = start
            i += 1

    cost = _descend(work, optimiser, table, tolerance / n, cost_to_beat, floor)

    i = 0
    for side in range(4):
        for lag in range(partials.shape[1]):
            used = lag < orders[side]
            partials[side, lag] = _partial(work, i + lag, optimiser.point[i + lag]) if used else 0.0
        i += orders[side]
    return cost, _has_admissible_roots(work, partials, orders, radii)


@lean_kernel
def _partial(work: Filter, i: int, parameter: float) -> float:
    """The optimiser's parameter is an AR partial itself, but sin(pi a / 2) for an MA partial a.

    An MA root and its reciprocal have the same likelihood, so the residuals have no slope in a at
    a = 1: Gauss-Newton would creep towards a peak there, or stall in a trough. In the sine they do.
    """
    return parameter if i < work.ar.order + work.ar.seasonal_order else asin(parameter) * (2 / pi)


@lean_kernel
def _has_admissible_roots(work: Filter, partials: Floats, orders: Orders, radii: Radii) -> bool:
    for side in range(4):
        for lag in range(orders[side]):
            work.partials[lag] = spread(partials[side, lag])
        if not roots_beyond(radii[side], work.partials, orders[side], work.scratch):
            return False
    return True


@partial(inner_kernel, inline="always")  # each level of calls compiles all beneath it once more
def _descend(
    work: Filter,
    optimiser: Optimiser,
    table: Floats,
    tolerance: float,
    cost_to_beat: float,
    floor: float,
) -> float:
    """Run the optimiser from its trial point, and return the least cost.

    Row 0 of `table` has the residuals at the trial, and row i + 1 those with parameter i nudged.
    """
    size, steps, cost = len(optimiser.trial), 0, inf
    iteration, evaluated = begin(), False
    while iteration.request != DONE:
        if not (evaluated and iteration.request == JACOBIAN):  # a step that is taken is not redone
            steps = _residuals(work, optimiser.trial, table, 0, 0)
            cost, evaluated = _dot(table, 0, 0), True
            cost = max(cost, floor) if cost < inf else inf
        if iteration.request == JACOBIAN:
            for row in range(WIDTH, size + 1, WIDTH):
                _residuals(work, optimiser.trial, table, row, steps)
            _fill_normal_equations(optimiser, table, cost)
            _limit_ma_step(optimiser, work.ar.order + work.ar.seasonal_order)
        enough = max(tolerance, GIVE_UP_SHARE * (1 - cost_to_beat / min(cost, iteration.cost)))
        iteration = advance(optimiser, size, iteration, cost, enough, MOST_STEPS)
        if iteration.cost <= floor or 0 < iteration.predicted_gain < enough * iteration.cost:
            break
    return iteration.cost


@lean_kernel
def _limit_ma_step(optimiser: Optimiser, first_ma: int) -> None:
    """Let the next step take an MA parameter only part of the way to a bound, unless it is close.

    A unit root is often a lesser peak, and one long step would leap to it over a higher one.
    """
    for i in range(first_ma, len(optimiser.trial)):
        above, below = 1 - optimiser.trial[i], 1 + optimiser.trial[i]
        optimiser.upper[i] = 1 - KEPT_DISTANCE * above if above > CLOSE else 1.0
        optimiser.lower[i] = KEPT_DISTANCE * below - 1 if below > CLOSE else -1.0


@lean_kernel
def _difference_step(value: float) -> float:
    return -DIFFERENCE_STEP if value > 0 else DIFFERENCE_STEP  # away from the nearer bound


@lean_kernel
def _residuals(work: Filter, trial: Floats, table: Floats, first_row: int, steps: int) -> int:
    """Fill WIDTH rows of `table`, one from each lane, and return the steps that `whiten` took."""
    for i in range(len(trial)):
        work.partials[i] = spread(_partial(work, i, trial[i]))
        if first_row <= i + 1 < first_row + WIDTH:
            nudged = _partial(work, i, trial[i] + _difference_step(trial[i]))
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
def _fill_normal_equations(optimiser: Optimiser, table: Floats, cost: float) -> None:
    """Turn the nudged rows into the Jacobian J, and fill in J'J and J'r."""
    residuals = row_of(table, 0)
    for i in range(len(optimiser.trial)):
        slopes, per_unit = row_of(table, i + 1), 1 / _difference_step(optimiser.trial[i])
        for t in range(table.shape[1] // WIDTH):
            slopes[t] = (slopes[t] - residuals[t]) * per_unit
        optimiser.gradient[i] = _dot(table, i + 1, 0)
        for j in range(i + 1):
            optimiser.gram[i, j] = _dot(table, i + 1, j + 1)
        if optimiser.gram[i, i] < NO_EFFECT * cost:
            optimiser.gram[i, i] = 0.0
