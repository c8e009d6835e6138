"""The normal equations of an ETS fit, from exact derivatives of the recursion.

A name that starts with `d_` is that quantity's derivative by four parameters at once, in lanes.
"""

from math import isnan
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.ets.forms import MULTIPLICATIVE, Form
from bench.engine.ets.parameters import (
    BETA,
    GAMMA,
    LEVEL,
    SEASONALS,
    SLOPE,
    Constraints,
    beta_bound_at,
    smoothing_at,
)
from bench.engine.ets.recursion import StateHistory, state_errors
from bench.engine.kernel import lean_kernel
from bench.engine.lanes import WIDTH, lanes, load, spread, store
from bench.engine.least_squares import Optimiser, add_products

CHUNK = 128  # rows of the Jacobian held at a time, so that they stay in the processor's cache
# The effect of a first state fades, and arithmetic on subnormal numbers is very slow. Adding this
# and taking it away again turns them to zero.
FADED = 1e-100

# The rows of `Derivatives.states`: level, slope, then each seasonal slot.
LEVEL_ROW, SLOPE_ROW, SEASONAL_ROWS = range(3)
EXTRA_COLUMNS = 2  # of `Derivatives.jacobian`


class Derivatives(NamedTuple):
    """Both have a column for each parameter and EXTRA_COLUMNS more, padded to whole lanes."""

    states: Floats
    """The derivatives of the current states."""
    jacobian: Floats
    """A chunk of the errors' derivatives. Then come the errors themselves, and the derivative
    of log G by each error, times n."""


@lean_kernel
def fill_normal_equations(
    optimiser: Optimiser,
    size: int,
    y: Floats,
    form: Form,
    constraints: Constraints,
    history: StateHistory,
    geometric_mean: float,
    derivatives: Derivatives,
) -> None:
    """J'J and J'r at `optimiser.trial`, whose run of the filter is in `history`.

    The residuals are r = G e, for the geometric mean G of the forecasts (or 1), so that
    dr = G (de + e dlog G). The second term is added to the products at the end.
    """
    gram, states = optimiser.gram, derivatives.states
    rows = SEASONAL_ROWS + (len(history.seasonals) if form.season else 1)
    columns = size + (EXTRA_COLUMNS if form.error == MULTIPLICATIVE else 1)
    zero, faded = spread(0.0), spread(FADED)
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            store(states, row, column, zero)
        for row in range(len(gram)):
            store(gram, row, column, zero)
    states[LEVEL_ROW, LEVEL] = states[SLOPE_ROW, SLOPE] = 1.0
    for slot in range(size - SEASONALS):
        states[SEASONAL_ROWS + slot, SEASONALS + slot] = 1.0
    for first in range(0, len(y), CHUNK):
        count = min(CHUNK, len(y) - first)
        _differentiate(
            optimiser.trial, size, y, first, count, form, constraints, history, derivatives
        )
        add_products(derivatives.jacobian, count, columns, gram)
        for column in range(0, size, WIDTH):
            for row in range(rows):
                store(states, row, column, load(states, row, column) + faded - faded)
    for i in range(size):
        optimiser.gradient[i] = gram[size, i]
    if form.error != MULTIPLICATIVE:
        return
    weight, squares, per_point = geometric_mean * geometric_mean, gram[size, size], 1 / len(y)
    for i in range(size):
        d_log = gram[size + 1, i] * per_point
        gradient = gram[size, i] + squares * d_log
        optimiser.gradient[i] = weight * gradient
        for j in range(i + 1):
            cross = d_log * gram[size, j] + gradient * per_point * gram[size + 1, j]
            gram[i, j] = weight * (gram[i, j] + cross)


@lean_kernel
def _differentiate(
    point: Floats,
    size: int,
    y: Floats,
    first: int,
    count: int,
    form: Form,
    constraints: Constraints,
    history: StateHistory,
    derivatives: Derivatives,
) -> None:
    """Carry the states' derivatives through `count` observations, and fill the Jacobian's rows."""
    states, jacobian = derivatives
    alpha, beta, gamma, phi = smoothing_at(point, constraints)
    given, bound = constraints.given, beta_bound_at(point, constraints)
    # The four smoothing parameters are the first lanes. A share also moves with alpha.
    d_alpha, d_phi = lanes(1.0, 0.0, 0.0, 0.0), lanes(0.0, 0.0, 0.0, 1.0)
    share = point[BETA] if isnan(given.beta) else 0.0
    d_beta = lanes(share * bound.by_alpha, bound.beta, 0.0, share * bound.by_phi)
    d_gamma = lanes(-point[GAMMA] if isnan(given.gamma) else 0.0, 0.0, 1 - alpha, 0.0)
    season = len(history.seasonals) if form.season else 1
    slot = first % season
    for row in range(count):
        t = np.uint64(first + row)  # or each read below would test for a negative index
        base, seasonal, mean = history.base[t], history.seasonal[t], history.mean[t]
        u, v = state_errors(form, y[t], base, seasonal)
        mean_by_base = mean_by_seasonal = u_by_seasonal = v_by_base = 1.0
        if form.season == MULTIPLICATIVE:
            mean_by_base, mean_by_seasonal = seasonal, base
            u_by_seasonal, v_by_base = (u + base) / seasonal, (v + seasonal) / base
        error, error_by_mean, log_by_error = y[t] - mean, -1.0, 0.0
        if form.error == MULTIPLICATIVE:
            per_mean = 1 / mean
            error, error_by_mean = error * per_mean, -y[t] * per_mean * per_mean
            log_by_error = -mean / y[t]
        for column in range(0, size, WIDTH):
            d_seasonal = load(states, SEASONAL_ROWS + slot, column)
            d_slope = phi * load(states, SLOPE_ROW, column)
            if column == 0:
                d_slope += history.slope[t] * d_phi
            d_base = load(states, LEVEL_ROW, column) + d_slope
            d_mean = mean_by_base * d_base + mean_by_seasonal * d_seasonal
            d_minus_u = d_base + u_by_seasonal * d_seasonal
            d_minus_v = d_seasonal + v_by_base * d_base
            if column == 0:
                d_base, d_slope = d_base + u * d_alpha, d_slope + u * d_beta
                d_seasonal += v * d_gamma
            store(states, LEVEL_ROW, column, d_base - alpha * d_minus_u)
            store(states, SLOPE_ROW, column, d_slope - beta * d_minus_u)
            if form.season:
                store(states, SEASONAL_ROWS + slot, column, d_seasonal - gamma * d_minus_v)
            store(jacobian, row, column, error_by_mean * d_mean)
        jacobian[row, size], jacobian[row, size + 1] = error, log_by_error
        slot = slot + 1 if slot + 1 < season else 0
