"""The normal equations of an ETS fit, from exact derivatives of the recursion.

A name that starts with `d_` is that quantity's derivative by four parameters at once, in lanes.
"""

from math import isnan
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.ets.forms import ADDITIVE, MULTIPLICATIVE, NONE, Form
from bench.engine.ets.parameters import (
    BETA,
    GAMMA,
    LEVEL,
    PHI,
    SEASONALS,
    SLOPE,
    Constraints,
    beta_bound_at,
    smoothing_at,
)
from bench.engine.ets.recursion import StateHistory, state_errors
from bench.engine.kernel import lean_kernel, specialised_kernel
from bench.engine.lanes import WIDTH, Lanes, lanes, load, row_of, spread, store
from bench.engine.least_squares import Optimiser
from bench.engine.products import add_lagged_products, add_products

# Rows of the Jacobian held at a time, so that they stay in the processor's cache. At a power of
# two, its blocks would compete for the same places there.
CHUNK = 126
# The effect of a first state fades, and arithmetic on subnormal numbers is very slow. Adding this
# and taking it away again turns them to zero.
FADED = 1e-100

# The rows of `Derivatives.states`: the base, phi times the slope, then each seasonal slot.
BASE_ROW, DAMPED_ROW, SEASONAL_ROWS = range(3)
EXTRA_COLUMNS = 2  # of `Derivatives.jacobian`

Trend = tuple[Lanes, Lanes]
"""Something of the base, and the same of the damped slope."""


class Derivatives(NamedTuple):
    """The matrices have a column for each parameter and EXTRA_COLUMNS more, in whole lanes."""

    states: Floats
    """The derivatives of the current states."""
    jacobian: Floats
    """A chunk of the errors' derivatives, laid out as `add_products` takes them. Then come the
    errors themselves, and the derivative of log G by each error, times n."""
    response: Floats
    """Each error's derivative by the first seasonal state, newest first, and then zeros."""


class Gains(NamedTuple):
    """The recursion in terms of the base and the damped slope phi b, which waits least:

    base' = base + phi damped + (alpha + phi beta) u,    damped' = phi damped + phi beta u.
    """

    phi: Lanes
    base_by_u: Lanes
    damped_by_u: Lanes
    gamma: Lanes


class Sensitivities(NamedTuple):
    """How the error, u and v of one step move with the base and the seasonal state."""

    error_by_base: float
    error_by_seasonal: float
    minus_u_by_seasonal: float
    minus_v_by_base: float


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

    An additive form is linear and the same at all times. Each seasonal state then acts as the first
    does, but later, so only the first is differentiated.
    """
    gram, (states, jacobian, response), n = optimiser.gram, derivatives, len(y)
    is_additive = form.error == ADDITIVE and form.season == ADDITIVE
    lags = max(size - SEASONALS - 1, 0) if is_additive else 0
    size -= lags
    rows = SEASONAL_ROWS + (len(history.seasonals) if form.season else 1)
    columns = size + (EXTRA_COLUMNS if form.error == MULTIPLICATIVE else 1)
    zero, faded = spread(0.0), spread(FADED)
    for column in range(0, columns, WIDTH):
        for row in range(rows):
            store(states, row, column, zero)
        for row in range(len(gram)):
            store(gram, row, column, zero)
    states[BASE_ROW, LEVEL] = 1.0
    states[BASE_ROW, SLOPE] = states[DAMPED_ROW, SLOPE] = optimiser.trial[PHI]
    states[BASE_ROW, PHI] = states[DAMPED_ROW, PHI] = optimiser.trial[SLOPE]
    for slot in range(size - SEASONALS):
        states[SEASONAL_ROWS + slot, SEASONALS + slot] = 1.0
    gains = _gains_at(optimiser.trial, constraints)
    for first in range(0, n, CHUNK):
        count = min(CHUNK, n - first)
        # With the kind of season as a constant, each call compiles to a loop with no more than
        # that kind needs.
        if form.season == NONE:
            _differentiate(form.error, NONE, size, y, first, count, gains, history, derivatives)
        elif form.season == ADDITIVE:
            _differentiate(form.error, ADDITIVE, size, y, first, count, gains, history, derivatives)
        else:
            _differentiate(
                form.error, MULTIPLICATIVE, size, y, first, count, gains, history, derivatives
            )
        add_products(jacobian, count, columns, gram)
        if lags:
            backwards, block = response[n - first - count :], row_of(jacobian, SEASONALS // WIDTH)
            for row in range(count):
                backwards[count - 1 - row] = block[row][SEASONALS % WIDTH]
            add_lagged_products(jacobian, count, columns, backwards, lags, gram)
        for column in range(0, size, WIDTH):
            for row in range(rows):
                store(states, row, column, load(states, row, column) + faded - faded)
    for i in range(size):
        optimiser.gradient[i] = gram[size, i]
    if lags:
        _place_lagged_states(optimiser, lags, response)
    if form.error == MULTIPLICATIVE:
        _add_geometric_mean(optimiser, size, geometric_mean, n)


@lean_kernel
def _place_lagged_states(optimiser: Optimiser, lags: int, response: Floats) -> None:
    """Make the rows of the later seasonal states from the lagged products, one row further down.

    Two states have the product of the two before them, less its last term.
    """
    gram = optimiser.gram
    for lag in range(1, lags + 1):
        i = SEASONALS + lag
        optimiser.gradient[i] = gram[i + 1, SEASONALS + 1]
        for j in range(SEASONALS + 1):
            gram[i, j] = gram[i + 1, j]
        for other in range(1, lag + 1):
            j = SEASONALS + other
            gram[i, j] = gram[i - 1, j - 1] - response[lag - 1] * response[other - 1]


@lean_kernel
def _add_geometric_mean(optimiser: Optimiser, size: int, geometric_mean: float, n: int) -> None:
    """Turn the products of e and de into those of r and dr."""
    gram = optimiser.gram
    weight, squares, per_point = geometric_mean * geometric_mean, gram[size, size], 1 / n
    for i in range(size):
        d_log = gram[size + 1, i] * per_point
        gradient = gram[size, i] + squares * d_log
        optimiser.gradient[i] = weight * gradient
        for j in range(i + 1):
            cross = d_log * gram[size, j] + gradient * per_point * gram[size + 1, j]
            gram[i, j] = weight * (gram[i, j] + cross)


@lean_kernel
def _gains_at(point: Floats, constraints: Constraints) -> tuple[Gains, Gains]:
    """The gains, and their derivatives by the four smoothing parameters.

    The first derivative is that of phi, times phi, since it is applied to the undamped slope.
    """
    alpha, beta, gamma, phi = smoothing_at(point, constraints)
    given, bound = constraints.given, beta_bound_at(point, constraints)
    d_alpha, d_phi = lanes(1.0, 0.0, 0.0, 0.0), lanes(0.0, 0.0, 0.0, 1.0)
    # Beta and gamma are kept as shares of their bounds, and so also move with alpha.
    share = point[BETA] if isnan(given.beta) else 0.0
    d_beta = lanes(share * bound.by_alpha, bound.beta, 0.0, share * bound.by_phi)
    d_gamma = lanes(-point[GAMMA] if isnan(given.gamma) else 0.0, 0.0, 1 - alpha, 0.0)
    d_damped_by_u = phi * d_beta + beta * d_phi
    return (
        Gains(spread(phi), spread(alpha + phi * beta), spread(phi * beta), spread(gamma)),
        Gains(phi * d_phi, d_alpha + d_damped_by_u, d_damped_by_u, d_gamma),
    )


@specialised_kernel
def _differentiate(
    error_kind: int,
    season_kind: int,
    size: int,
    y: Floats,
    first: int,
    count: int,
    both_gains: tuple[Gains, Gains],
    history: StateHistory,
    derivatives: Derivatives,
) -> None:
    """Carry the states' derivatives through `count` observations, and fill the Jacobian's rows.

    The parameters come in blocks of four: the smoothing ones; then the first level and slope, and
    two seasonal states; then the other seasonal states. The first two blocks stay in registers.
    """
    (states, jacobian, _), (gains, d_gains) = derivatives, both_gains
    form, season = Form(error_kind, NONE, season_kind), len(history.seasonals) if season_kind else 1
    errors = jacobian[size // WIDTH, size % WIDTH :]
    logs = jacobian[(size + 1) // WIDTH, (size + 1) % WIDTH :]
    d_base, d_damped = row_of(states, BASE_ROW), row_of(states, DAMPED_ROW)
    by_smoothing, by_level = (d_base[0], d_damped[0]), (d_base[1], d_damped[1])
    slot, no_push = first % season, (spread(-0.0), spread(-0.0))  # adding -0 compiles to nothing
    for row in range(count):
        t = np.uint64(first + row)  # or each read below would test for a negative index
        base, seasonal, mean = history.base[t], history.seasonal[t], history.mean[t]
        u, v = state_errors(form, y[t], base, seasonal)
        error, error_by_mean, log_by_error = y[t] - mean, -1.0, 0.0
        if form.error == MULTIPLICATIVE:
            per_mean = 1 / mean
            error, error_by_mean = error * per_mean, -y[t] * per_mean * per_mean
            log_by_error = -mean / y[t]
        step = Sensitivities(error_by_mean, error_by_mean, 1.0, 1.0)
        if form.season == MULTIPLICATIVE:
            step = Sensitivities(
                error_by_mean * seasonal,
                error_by_mean * base,
                (u + base) / seasonal,
                (v + seasonal) / base,
            )
        d_seasonal, by_phi = row_of(states, SEASONAL_ROWS + slot), history.slope[t] * d_gains.phi
        push = by_phi + u * d_gains.base_by_u, by_phi + u * d_gains.damped_by_u
        row_of(jacobian, 0)[row], by_smoothing, first_block = _carry(
            form, gains, step, by_smoothing, d_seasonal[0], push
        )
        row_of(jacobian, 1)[row], by_level, second_block = _carry(
            form, gains, step, by_level, d_seasonal[1], no_push
        )
        if form.season:
            d_seasonal[0], d_seasonal[1] = first_block + v * d_gains.gamma, second_block
            block = 2
            while WIDTH * block < size:
                row_of(jacobian, block)[row], d_trend, d_seasonal[block] = _carry(
                    form, gains, step, (d_base[block], d_damped[block]), d_seasonal[block], no_push
                )
                d_base[block], d_damped[block] = d_trend
                block += 1
            slot = slot + 1 if slot + 1 < season else 0
        errors[WIDTH * row], logs[WIDTH * row] = error, log_by_error
    (d_base[0], d_damped[0]), (d_base[1], d_damped[1]) = by_smoothing, by_level


@specialised_kernel
def _carry(
    form: Form, gains: Gains, step: Sensitivities, d_trend: Trend, d_seasonal: Lanes, push: Trend
) -> tuple[Lanes, Trend, Lanes]:
    """One block's derivatives of the error, and of the next trend and seasonal states.

    `push` is the direct effect of the block's parameters on the trend.
    """
    (d_base, d_damped), (base_push, damped_push) = d_trend, push
    if form.season == MULTIPLICATIVE:
        d_minus_u = d_base + step.minus_u_by_seasonal * d_seasonal
        d_minus_v = d_seasonal + step.minus_v_by_base * d_base
        d_error = step.error_by_base * d_base + step.error_by_seasonal * d_seasonal
    else:
        d_minus_u = d_minus_v = d_base + d_seasonal if form.season else d_base
        d_error = step.error_by_base * d_minus_u
    carried = gains.phi * d_damped
    d_base = d_base + base_push + carried - gains.base_by_u * d_minus_u
    d_damped = carried + damped_push - gains.damped_by_u * d_minus_u
    return d_error, (d_base, d_damped), d_seasonal - gains.gamma * d_minus_v
