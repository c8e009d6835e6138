"""The exact likelihood of a regression with stationary ARMA errors, for four models at once.

The innovations come from the Chandrasekhar recursion (Morf, Sidhu and Kailath 1974; Mélard 1984).
It runs on phi(B) w, as in Ansley (1979), so that a step soon costs only the longest MA lag. With
innovations e(t) of variance sigma^2 F(t), and sigma^2 and the regression concentrated out,
-2 log L is n log(cost) plus a constant, where

    cost = (F(1) ... F(n))^(1/n) * sum of e(t)^2 / F(t).
"""

from math import inf, nan
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.engine.arima.polynomials import (
    Polynomial,
    covariance_numerator,
    expand,
    lagged_sum,
    new_polynomial,
)
from bench.engine.kernel import inlined_kernel, inner_kernel, lean_kernel
from bench.engine.lanes import WIDTH, Lanes, Row, root, row_of, spread, with_lane

Orders = tuple[int, int, int, int]
"""p, P, q, Q. The partials of the four factors are laid end to end in the same order."""

# F(t) falls to 1 as older values run out of things to say. This close to it, only rounding is left.
SETTLED = 1e-14
# F(t) is never below 1. If it falls below this, rounding has overwhelmed a near-unit root.
LEAST_VARIANCE = 0.999
NEAR_UNDERFLOW = 1e-200
OWN_ROWS = 8  # of a `Filter`, after those of the columns


class FilterMemory(NamedTuple):
    """The arrays of one filter at a time, of any orders up to those that they were made for."""

    rows: Floats
    ar_lags: Ints
    ma_lags: Ints
    projections: Floats


class Filter(NamedTuple):
    """One model's filter, laid out in a `FilterMemory` that its caller keeps alive."""

    columns: Floats
    """A row for each regressor, and last the series: all differenced."""
    ones: int
    """1 if the first column is a constant whose forecasts are not needed, else 0."""
    conditional: bool
    """Whether to take the first r values as given, with no innovations, and so be inexact."""
    max_lag: int
    """r: the longest lag on either side, and at least 1."""
    length: int
    """How much of each column's row is filled in: n values, and r more for a forecast."""
    ar: Polynomial
    ma: Polynomial
    partials: Row
    gain: Row
    """K: the covariances of phi(B) w, now and in the next r steps, with the present innovation."""
    backward_gain: Row
    """L: its covariances with the backward innovation. At time t it starts at index t."""
    precision: Row
    """1 / F(t)"""
    scratch: Row
    more_scratch: Row
    rows: Floats
    """Holds the rows above. Its first rows have each column's e(t) / sqrt(F(t)). Past the end of
    the window they have what e(t) would be if the column and the innovations were zero there."""
    projections: Floats
    """From `regress`, for the first lane: squared norms on the diagonal, and above it the
    coefficient of each column in each later one."""


@lean_kernel
def _max_lag(orders: Orders, season: int) -> int:
    p, seasonal_p, q, seasonal_q = orders
    return max(max(p + season * seasonal_p, q + season * seasonal_q), 1)


@inner_kernel
def new_memory(columns: Floats, orders: Orders, season: int, horizon: int) -> FilterMemory:
    """The filter's arrays, with each row long enough for its longest use.

    That is n + r + 2 lanes for a column or L, `horizon` + r for a forecast, and 2r + 2 for the
    partials or the scratch of `covariance_numerator`.
    """
    (count, n), max_lag = columns.shape, _max_lag(orders, season)
    return FilterMemory(
        np.empty((count + OWN_ROWS, WIDTH * (max(n, horizon) + 4 * max_lag + 4))),
        np.empty(max_lag + 1, np.int64),
        np.empty(max_lag + 1, np.int64),
        np.empty((count, count)),
    )


@inlined_kernel
def new_filter(
    memory: FilterMemory,
    columns: Floats,
    ones: int,
    conditional: bool,
    orders: Orders,
    season: int,
    forecasts: bool,
) -> Filter:
    p, seasonal_p, q, seasonal_q = orders
    (count, n), max_lag, rows = columns.shape, _max_lag(orders, season), memory.rows
    return Filter(
        columns,
        0 if conditional else ones,
        conditional,
        max_lag,
        n + max_lag if forecasts else n,
        new_polynomial(p, seasonal_p, season, memory.ar_lags, row_of(rows, count)),
        new_polynomial(q, seasonal_q, season, memory.ma_lags, row_of(rows, count + 1)),
        partials=row_of(rows, count + 2),
        gain=row_of(rows, count + 3),
        backward_gain=row_of(rows, count + 4),
        precision=row_of(rows, count + 5),
        scratch=row_of(rows, count + 6),
        more_scratch=row_of(rows, count + 7),
        rows=rows,
        projections=memory.projections,
    )


@inlined_kernel
def whiten(work: Filter, steps: int, settled: float) -> tuple[int, Lanes]:
    """Find every column's innovations under `work.partials`.

    With `steps` at 0 the recursion ends once F is within `settled` of 1. Passes whose results will
    be subtracted from each other must end together, so the later ones are given the first's steps.

    Returns those steps, and (F(1) ... F(n))^(1/2n), which makes the cost a plain sum of squares.
    That is NaN if rounding has overwhelmed the filter.
    """
    ar, ma, (count, n) = work.ar, work.ma, work.columns.shape
    expand(ar, work.partials, 0, work.scratch, work.more_scratch)
    expand(ma, work.partials, ar.order + ar.seasonal_order, work.scratch, work.more_scratch)
    for column in range(work.ones, count):
        _apply_ar(work, column)
    if work.conditional:
        steps, scale = work.max_lag, spread(1.0)
        for column in range(count):
            for t in range(steps):
                row_of(work.rows, column)[t] = spread(0.0)
    else:
        _place_first_gains(work)
        steps = _run_exact(work, steps if steps else n, -inf if steps else settled)
        scale = _standardise(work, steps) if work.gain[0][0] > LEAST_VARIANCE else spread(nan)
    if steps < n:
        _run_settled(work, steps)
    return steps, scale


@lean_kernel
def _place_first_gains(work: Filter) -> None:
    """K = phi(B) (g(0), g(1), ...) and L = phi(B) (g(1), g(2), ...), for autocovariances g."""
    ar, max_lag, gain, backward_gain = work.ar, work.max_lag, work.gain, work.backward_gain
    covariance_numerator(ar, work.ma, max_lag, gain, work.scratch)
    half_variance = gain[0]
    for j in range(1, max_lag + 1):
        share = half_variance * ar.coef[j] if j <= ar.degree else spread(0.0)
        gain[j], backward_gain[j - 1] = gain[j] + share, gain[j] - share
    gain[0], backward_gain[max_lag] = 2.0 * half_variance, spread(0.0)


@lean_kernel
def _run_exact(work: Filter, end: int, settled: float) -> int:
    """Take `end` steps, or fewer if F comes within `settled` of 1, and return how many.

    For each column's row s, which starts as phi(B) w, a step is

        F = K[0], e = s[0], a = L[0] / F;  s -= K e / F;  (K, L) = (K - aL, L - aK),

    after which s and L advance by one lag. Two steps share a sweep over the lags, since most of
    its cost is in writing them back. A last step without a partner is paired with one of no effect.
    """
    gain, backward_gain, precision, rows = work.gain, work.backward_gain, work.precision, work.rows
    last = len(work.columns) - 1
    series, variance, t = row_of(rows, last), gain[0], 0
    precision[0] = 1.0 / variance
    if work.ones:
        row_of(rows, 0)[0] = spread(1.0)
    while t < end:
        width = max(work.ma.degree, work.ar.degree - t - 1)  # past it, K and L are zero
        gain[width + 1] = backward_gain[t + width + 1] = backward_gain[t + width + 2] = spread(0.0)
        partial, weighted = backward_gain[t] * precision[t], series[t] * precision[t]
        variance -= backward_gain[t] * backward_gain[t] * precision[t]
        earlier, leading = _rotated(gain[1], backward_gain[t + 1], partial)
        series[t + 1] -= gain[1] * weighted
        precision[t + 1] = (1.0 if t + 1 < end else 0.0) / variance
        next_partial, next_weighted = leading * precision[t + 1], series[t + 1] * precision[t + 1]
        precision[t + 2] = variance / (variance * variance - leading * leading)  # with no wait
        variance -= leading * leading * precision[t + 1]
        if work.ones:  # a is the series' own partial autocorrelation, so a constant needs no sweep
            constant = row_of(rows, 0)
            constant[t + 1] = constant[t] * (1.0 - partial)
            constant[t + 2] = constant[t + 1] * (1.0 - next_partial)
        if last > work.ones:
            _step_regressors(work, t, width, partial)
        for j in range(2, width + 2):
            forward, backward = _rotated(gain[j], backward_gain[t + j], partial)
            series[t + j] -= gain[j] * weighted + earlier * next_weighted
            gain[j - 1], backward_gain[t + j] = _rotated(earlier, backward, next_partial)
            earlier = forward
        backward_gain[t + 1] = leading
        t += 2
        if variance[0] < 1 + settled:
            end = min(end, max(t, work.max_lag))
    gain[0] = variance
    return end


@lean_kernel
def _step_regressors(work: Filter, t: int, width: int, partial: Lanes) -> None:
    """Steps t and t + 1 of `_run_exact` for the regressors, while K and L are still those of t."""
    gain, backward_gain = work.gain, work.backward_gain
    for column in range(work.ones, len(work.columns) - 1):
        state = row_of(work.rows, column)
        weighted, earlier = state[t] * work.precision[t], spread(0.0)
        next_weighted = (state[t + 1] - gain[1] * weighted) * work.precision[t + 1]
        for j in range(1, width + 2):
            state[t + j] -= gain[j] * weighted + earlier * next_weighted
            earlier = gain[j] - partial * backward_gain[t + j]


@lean_kernel
def _standardise(work: Filter, steps: int) -> Lanes:
    """Divide the first `steps` innovations by sqrt(F), and return (F(1) ... F(n))^(1/2n)."""
    (count, n), per_sd, t = work.columns.shape, work.scratch, 0
    series, scale = row_of(work.rows, count - 1), spread(1.0)
    while t < steps:
        product = spread(1.0)
        while t < steps and product[0] > NEAR_UNDERFLOW:
            per_sd[t] = root(work.precision[t])
            series[t] *= per_sd[t]
            product, t = product * per_sd[t], t + 1
        for lane in range(WIDTH):
            scale = with_lane(scale, lane, scale[lane] * product[lane] ** (-1 / n))
    for column in range(count - 1):
        state = row_of(work.rows, column)
        for t in range(steps):
            state[t] *= per_sd[t]
    return scale


@lean_kernel
def _rotated(forward: Lanes, backward: Lanes, partial: Lanes) -> tuple[Lanes, Lanes]:
    return forward - partial * backward, backward - partial * forward


@lean_kernel
def _apply_ar(work: Filter, column: int) -> None:
    """Fill a column's row with phi(B) w, where w is zero outside the window."""
    ar, n = work.ar, work.columns.shape[1]
    state, values = row_of(work.rows, column), work.columns[column]
    first_coef, second_coef, newest, second = ar.coef[1], ar.coef[2], spread(0.0), spread(0.0)
    for t in range(n):
        state[t] = values[t] + first_coef * newest + second_coef * second
        newest, second = spread(values[t]), newest
    state[n], state[n + 1] = first_coef * newest + second_coef * second, second_coef * newest
    for t in range(n + 2, n + work.max_lag + 2):
        state[t] = spread(0.0)
    for lag in ar.lags:
        if lag <= 2:
            break
        coefficient = ar.coef[lag]
        for t in range(min(n, work.length - lag)):
            state[t + lag] += coefficient * values[t]


@lean_kernel
def _run_settled(work: Filter, start: int) -> None:
    """Finish `whiten` by the model's own equation, theta(B) e = phi(B) w, at F = 1.

    That costs only its few non-zero terms. Earlier innovations are already out of the rows.
    """
    ma, errors, (count, n) = work.ma, work.scratch, work.columns.shape
    if work.ones:
        constant = row_of(work.rows, 0)[start]
        for t in range(start, n):
            row_of(work.rows, 0)[t] = constant
    for column in range(work.ones, count if ma.degree else 0):
        state = row_of(work.rows, column)
        for t in range(start - ma.degree, start):
            errors[t] = spread(0.0)
        # The two newest innovations stay in registers, since each step waits for them.
        newest = second = spread(0.0)
        first_coef, second_coef = ma.coef[1], ma.coef[2]
        for t in range(start, n):
            older = state[t] - lagged_sum(ma, errors, t, 2)
            newest, second = older - second_coef * second - first_coef * newest, newest
            state[t] = errors[t] = newest
        for t in range(n, work.length):
            state[t] -= lagged_sum(ma, errors, t)
            errors[t] = spread(0.0)


@lean_kernel
def regress(work: Filter) -> None:
    """Take each whitened column out of the later ones (modified Gram-Schmidt).

    The last column is left with the innovations of the generalised least-squares residuals.
    """
    count, n = work.columns.shape
    for first in range(count - 1):
        basis = row_of(work.rows, first)
        for later in range(first + 1, count):
            target = row_of(work.rows, later)
            square = product = spread(0.0)
            for t in range(n):
                square += basis[t] * basis[t]
                product += basis[t] * target[t]
            coefficient = product / square
            work.projections[first, first] = square[0]
            work.projections[first, later] = coefficient[0]
            for t in range(work.length):
                target[t] -= coefficient * basis[t]
