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
from bench.engine.lanes import WIDTH, lanes, root, row_of, spread, store, with_lane
from bench.engine.least_squares import (
    DONE,
    JACOBIAN,
    Optimiser,
    add_products,
    advance,
    begin,
    is_spent,
    new_optimiser,
    tolerance_against,
)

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
# The filter counts as settled once F(t) - 1 is under this share of the tolerance in -2 log L.
SETTLED_SHARE = 2e-3
GIVE_UP_SHARE = 0.2  # see `tolerance_against`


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
    width = WIDTH * (size // WIDTH + 1)
    table, products = np.empty((n, width)), np.empty((width, width))
    i = 0
    for side in range(4):
        bound = AR_BOUND if side < 2 else 1.0
        for lag in range(orders[side]):
            start = partials[side, lag] if side < 2 else sin(partials[side, lag] * pi / 2)
            optimiser.lower[i], optimiser.upper[i] = -bound, bound
            optimiser.point[i] = optimiser.trial[i] = start
            i += 1

    cost = _descend(work, optimiser, table, products, tolerance, cost_to_beat, floor)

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
    products: Floats,
    tolerance: float,
    cost_to_beat: float,
    floor: float,
) -> float:
    """Run the optimiser from its trial point, and return the least cost.

    Column 0 of `table` has the residuals r at the trial, and the others have the Jacobian J.
    """
    size, n, steps, cost = len(optimiser.trial), len(table), 0, inf
    iteration, evaluated, settled = begin(), False, SETTLED_SHARE * tolerance
    while iteration.request != DONE:
        if not (evaluated and iteration.request == JACOBIAN):  # a step that is taken is not redone
            steps, cost = _differentiate(work, optimiser.trial, table, 0, 0, settled)
            cost, evaluated = max(cost, floor) if cost < inf else inf, True
        if iteration.request == JACOBIAN:
            for column in range(WIDTH, size + 1, WIDTH):
                _differentiate(work, optimiser.trial, table, column, steps, settled)
            _fill_normal_equations(optimiser, table, products, cost)
            _limit_ma_step(optimiser, work.ar.order + work.ar.seasonal_order)
        least = min(cost, iteration.cost)
        enough = tolerance_against(cost_to_beat, least, GIVE_UP_SHARE, tolerance / n)
        iteration = advance(optimiser, size, iteration, cost, enough, MOST_STEPS)
        if iteration.cost <= floor or is_spent(iteration, enough):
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
def _differentiate(
    work: Filter, trial: Floats, table: Floats, first: int, steps: int, settled: float
) -> tuple[int, float]:
    """Fill WIDTH columns of `table` from `first` on, each from a lane with one parameter nudged.

    Returns the steps that `whiten` took, and the first lane's cost.
    """
    per_unit = spread(1.0)
    for i in range(len(trial)):
        work.partials[i] = spread(_partial(work, i, trial[i]))
        if first <= i + 1 < first + WIDTH:
            step, lane = _difference_step(trial[i]), i + 1 - first
            work.partials[i] = with_lane(work.partials[i], lane, _partial(work, i, trial[i] + step))
            per_unit = with_lane(per_unit, lane, 1 / step)
    steps = whiten(work, steps, settled)
    regress(work)
    innovations, scale = row_of(work.memory, len(work.columns) - 1), determinant_root(work, steps)
    is_nudged, cost = lanes(1.0 if first else 0.0, 1.0, 1.0, 1.0), 0.0
    for t in range(len(table)):
        residual = innovations[t] * (root(work.precision[t]) * scale if t < steps else scale)
        unnudged = table[t, 0] if first else residual[0]
        store(table, t, first, (residual - is_nudged * unnudged) * per_unit)
        cost += residual[0] * residual[0]
    return steps, cost


@lean_kernel
def _fill_normal_equations(
    optimiser: Optimiser, table: Floats, products: Floats, cost: float
) -> None:
    """Fill in J'J and J'r."""
    for i in range(len(products)):
        for j in range(0, i + 1, WIDTH):
            store(products, i, j, spread(0.0))
    add_products(table, len(table), len(products), products)
    for i in range(len(optimiser.trial)):
        optimiser.gradient[i] = products[i + 1, 0]
        for j in range(i + 1):
            optimiser.gram[i, j] = products[i + 1, j + 1]
        if optimiser.gram[i, i] < NO_EFFECT * cost:
            optimiser.gram[i, i] = 0.0
