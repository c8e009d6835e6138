"""Maximum likelihood for one set of orders, by Levenberg-Marquardt on the partials."""

from math import asin, exp, inf, pi, sin
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import Quantised
from bench.engine.arima.likelihood import (
    Filter,
    FilterMemory,
    Orders,
    new_filter,
    new_memory,
    regress,
    whiten,
)
from bench.engine.kernel import inlined_kernel, inner_kernel, kernel, lean_kernel
from bench.engine.lanes import WIDTH, lanes, row_of, spread, store, with_lane
from bench.engine.least_squares import (
    DONE,
    JACOBIAN,
    Optimiser,
    advance,
    begin,
    correct_curvature,
    is_spent,
    new_optimiser,
    tolerance_against,
)
from bench.engine.products import add_products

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
PRECISE = 1e-4  # a fit to a finer tolerance than this takes most of its steps close to the peak
# The filter counts as settled once F(t) - 1 is under this share of the tolerance in -2 log L.
SETTLED_SHARE = 1e-2
GIVE_UP_SHARE = 0.2  # see `tolerance_against`
# A start that stays further than this behind the best so far, in -2 log L, may be given up.
CONTENDING = 3.0


class Workspace(NamedTuple):
    """The memory that the fits of one series share."""

    memory: FilterMemory
    optimiser: Optimiser
    table: Floats
    """The residuals r and then the columns of the Jacobian J, as `add_products` takes them."""
    products: Floats


@inner_kernel
def new_workspace(series: Quantised, limits: Orders, most_size: int) -> Workspace:
    """A workspace for orders up to `limits`, with a sum of up to `most_size`."""
    passes = most_size // WIDTH + 1
    return Workspace(
        new_memory(series.columns, limits, series.season, 0),
        new_optimiser(most_size),
        np.empty((passes, WIDTH * series.columns.shape[1])),
        np.empty((WIDTH * passes, WIDTH * passes)),
    )


@kernel
def highest_peak(
    series: Quantised,
    orders: Orders,
    starts: Floats,
    tolerance: float,
    conditional: bool,
    best: Floats,
) -> float:
    """`maximise` from each of `starts`. Returns the least cost, with its partials in `best`."""
    workspace, partials = new_workspace(series, orders, size_of(orders)), np.empty(best.shape)
    least, lead = inf, exp(CONTENDING / series.columns.shape[1])
    for attempt in range(len(starts)):
        copy_partials(starts[attempt], partials)
        cost = maximise(workspace, series, orders, partials, tolerance, lead * least, conditional)
        if cost < least or attempt == 0:
            least = cost
            copy_partials(partials, best)
    return least


@lean_kernel
def size_of(orders: Orders) -> int:
    return orders[0] + orders[1] + orders[2] + orders[3]


@lean_kernel
def copy_partials(source: Floats, target: Floats) -> None:
    for side in range(4):  # numba takes seconds to compile the assignment of a slice
        for lag in range(target.shape[1]):
            target[side, lag] = source[side, lag]


@lean_kernel
def maximise(
    workspace: Workspace,
    series: Quantised,
    orders: Orders,
    partials: Floats,
    tolerance: float,
    cost_to_beat: float,
    conditional: bool,
) -> float:
    """Move `partials` to the nearest peak of the likelihood, and return its cost.

    They have a row for each factor, padded with zeros. The fit stops at a gain of `tolerance` in
    -2 log L, or once it is plain that it will not get below `cost_to_beat`.
    """
    columns, ones, season, square, floor = series
    work = new_filter(workspace.memory, columns, ones, conditional, orders, season, False)
    optimiser, i = workspace.optimiser, 0
    for side in range(4):
        bound = AR_BOUND if side < 2 else 1.0
        for lag in range(orders[side]):
            start = partials[side, lag] if side < 2 else sin(partials[side, lag] * pi / 2)
            optimiser.lower[i], optimiser.upper[i] = -bound, bound
            optimiser.point[i] = optimiser.trial[i] = start
            i += 1

    cost = _descend(work, workspace, size_of(orders), tolerance, cost_to_beat / square, floor)

    i = 0
    for side in range(4):
        for lag in range(partials.shape[1]):
            used = lag < orders[side]
            partials[side, lag] = _partial(work, i + lag, optimiser.point[i + lag]) if used else 0.0
        i += orders[side]
    return cost * square


@lean_kernel
def _partial(work: Filter, i: int, parameter: float) -> float:
    """The optimiser's parameter is an AR partial itself, but sin(pi a / 2) for an MA partial a.

    An MA root and its reciprocal have the same likelihood, so the residuals have no slope in a at
    a = 1: Gauss-Newton would creep towards a peak there, or stall in a trough. In the sine they do.
    """
    return parameter if i < work.ar.order + work.ar.seasonal_order else asin(parameter) * (2 / pi)


@inlined_kernel
def _descend(
    work: Filter,
    workspace: Workspace,
    size: int,
    tolerance: float,
    cost_to_beat: float,
    floor: float,
) -> float:
    """Run the optimiser from its trial point, and return the least cost."""
    optimiser, table, products = workspace.optimiser, workspace.table, workspace.products
    n, steps, cost, passes = work.columns.shape[1], 0, inf, size // WIDTH + 1
    iteration, evaluated, settled = begin(), False, SETTLED_SHARE * tolerance
    while iteration.request != DONE:
        if not (evaluated and iteration.request == JACOBIAN):  # a step that is taken is not redone
            steps, cost = _differentiate(work, optimiser.trial, size, table, 0, 0, settled)
            cost, evaluated = max(cost, floor) if cost < inf else inf, True
        if iteration.request == JACOBIAN:
            for index in range(1, passes):
                _differentiate(work, optimiser.trial, size, table, index, steps, settled)
            _fill_normal_equations(optimiser, size, table, n, products, cost)
            if iteration.steps and tolerance < PRECISE:
                correct_curvature(optimiser, size)
            _limit_ma_step(optimiser, work.ar.order + work.ar.seasonal_order, size)
        least = min(cost, iteration.cost)
        enough = tolerance_against(cost_to_beat, least, GIVE_UP_SHARE, tolerance / n)
        iteration = advance(optimiser, size, iteration, cost, enough, MOST_STEPS)
        if iteration.cost <= floor or is_spent(iteration, enough):
            break
    return iteration.cost


@lean_kernel
def _limit_ma_step(optimiser: Optimiser, first_ma: int, size: int) -> None:
    """Let the next step take an MA parameter only part of the way to a bound, unless it is close.

    A unit root is often a lesser peak, and one long step would leap to it over a higher one.
    """
    for i in range(first_ma, size):
        above, below = 1 - optimiser.trial[i], 1 + optimiser.trial[i]
        optimiser.upper[i] = 1 - KEPT_DISTANCE * above if above > CLOSE else 1.0
        optimiser.lower[i] = KEPT_DISTANCE * below - 1 if below > CLOSE else -1.0


@lean_kernel
def _difference_step(value: float) -> float:
    return -DIFFERENCE_STEP if value > 0 else DIFFERENCE_STEP  # away from the nearer bound


@lean_kernel
def _differentiate(
    work: Filter, trial: Floats, size: int, table: Floats, index: int, steps: int, settled: float
) -> tuple[int, float]:
    """Fill row `index` of `table`, each column from a lane with one parameter nudged.

    The first lane of the first row is not nudged, and keeps the residuals themselves. Returns the
    steps that `whiten` took, and the first lane's cost.
    """
    per_unit, (count, n) = spread(1.0), work.columns.shape
    for i in range(size):
        work.partials[i] = spread(_partial(work, i, trial[i]))
        if (i + 1) // WIDTH == index:
            step, lane = _difference_step(trial[i]), (i + 1) % WIDTH
            work.partials[i] = with_lane(work.partials[i], lane, _partial(work, i, trial[i] + step))
            per_unit = with_lane(per_unit, lane, 1 / step)
    steps, scale = whiten(work, steps, settled)
    regress(work)
    innovations, first, row = row_of(work.rows, count - 1), row_of(table, 0), row_of(table, index)
    is_nudged, cost = lanes(1.0 if index else 0.0, 1.0, 1.0, 1.0), spread(0.0)
    for t in range(n):
        residual = innovations[t] * scale
        row[t] = (residual - is_nudged * (first[t][0] if index else residual[0])) * per_unit
        cost += residual * residual
    return steps, cost[0]


@lean_kernel
def _fill_normal_equations(
    optimiser: Optimiser, size: int, table: Floats, n: int, products: Floats, cost: float
) -> None:
    """Fill in J'J and J'r."""
    for i in range(WIDTH * (size // WIDTH + 1)):
        for j in range(0, i + 1, WIDTH):
            store(products, i, j, spread(0.0))
    add_products(table, n, size + 1, products)
    for i in range(size):
        optimiser.gradient[i] = products[i + 1, 0]
        for j in range(i + 1):
            optimiser.gram[i, j] = products[i + 1, j + 1]
        if optimiser.gram[i, i] < NO_EFFECT * cost:
            optimiser.gram[i, i] = 0.0
