"""The exact likelihood of a regression with stationary ARMA errors, for four models at once.

The innovations come from the Chandrasekhar recursion (Morf, Sidhu and Kailath 1974; Mélard 1984),
at O(r) a step, where r is the longest lag. With innovations e(t) of variance sigma^2 F(t), and
sigma^2 and the regression concentrated out, -2 log L is n log(cost) plus a constant, where

    cost = (F(1) ... F(n))^(1/n) * sum of e(t)^2 / F(t).
"""

from math import nan
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.polynomials import (
    Polynomial,
    autocovariances,
    expand,
    lagged_sum,
    new_polynomial,
)
from bench.engine.kernel import inner_kernel, lean_kernel
from bench.engine.lanes import WIDTH, Lanes, Row, row_of, spread, with_lane

Orders = tuple[int, int, int, int]
"""p, P, q, Q. The partials of the four factors are laid end to end in the same order."""

# F(t) falls to 1 as older values run out of things to say. This close to it, only rounding is left.
SETTLED = 1e-14
# F(t) is never below 1. If it falls below this, rounding has overwhelmed a near-unit root.
LEAST_VARIANCE = 0.999
NEAR_UNDERFLOW = 1e-200
OWN_ROWS = 8


class Filter(NamedTuple):
    """All the memory that a fit needs, allocated once."""

    columns: Floats
    """A row for each regressor, and last the series: all differenced."""
    ones: int
    """1 if the first column is a constant whose forecasts are not needed, else 0."""
    conditional: bool
    """Whether to take the first r values as given, with no innovations, and so be inexact."""
    max_lag: int
    """r: the longest lag on either side, and at least 1."""
    ar: Polynomial
    ma: Polynomial
    partials: Row
    gain: Row
    """K: the covariances of the next r values with the present innovation."""
    backward_gain: Row
    """L: their covariances with the backward innovation. At time t it starts at index t."""
    precision: Row
    """1 / F(t)"""
    scratch: Row
    more_scratch: Row
    memory: Floats
    """Holds the rows above. Its first rows have each column's innovations, then its forecasts."""
    projections: Floats
    """From `regress`, for the first lane: squared norms on the diagonal, and above it the
    coefficient of each column in each later one."""


@inner_kernel
def new_filter(
    columns: Floats, ones: int, conditional: bool, orders: Orders, season: int, horizon: int
) -> Filter:
    p, seasonal_p, q, seasonal_q = orders
    count, n = columns.shape
    max_lag = max(max(p + season * seasonal_p, q + season * seasonal_q), 1)
    memory = np.empty((count + OWN_ROWS, WIDTH * (max(n, horizon) + 4 * max_lag + 2)))
    return Filter(
        columns,
        0 if conditional else ones,
        conditional,
        max_lag,
        new_polynomial(p, seasonal_p, season, row_of(memory, count)),
        new_polynomial(q, seasonal_q, season, row_of(memory, count + 1)),
        partials=row_of(memory, count + 2),
        gain=row_of(memory, count + 3),
        backward_gain=row_of(memory, count + 4),
        precision=row_of(memory, count + 5),
        scratch=row_of(memory, count + 6),
        more_scratch=row_of(memory, count + 7),
        memory=memory,
        projections=np.empty((count, count)),
    )


@lean_kernel
def whiten(work: Filter, steps: int, settled: float) -> int:
    """Find every column's innovations under `work.partials`, and return the steps that it took.

    From F = g(0), K = L = (g(1), ..., g(r)) and zero predictions s of the next r values:

        e = w(t) - s[0], a = L[0] / F, and s and L advance one lag by the AR recursion;
        s += K e / F;  (K, L) = (K - aL, L - aK);  F *= 1 - a^2.

    With `steps` at 0 the recursion ends once F is within `settled` of 1. Passes whose results will
    be subtracted from each other must end together, so the later ones are given the first's steps.
    """
    ar, ma, columns, max_lag = work.ar, work.ma, work.columns, work.max_lag
    gain, backward_gain, memory = work.gain, work.backward_gain, work.memory
    count, n = columns.shape
    expand(ar, work.partials, 0, work.scratch, work.more_scratch)
    expand(ma, work.partials, ar.order + ar.seasonal_order, work.scratch, work.more_scratch)
    if not work.conditional:
        autocovariances(ar, ma, max_lag, backward_gain, work.scratch, work.more_scratch)
    variance = spread(1.0) if work.conditional else backward_gain[0]
    for j in range(max_lag):
        gain[j] = backward_gain[j] = backward_gain[j + 1]
        work.precision[j] = spread(1.0)
        for column in range(count):
            row_of(memory, column)[j] = spread(0.0)

    constant, last = spread(1.0), max_lag - 1
    t, end = (max_lag, max_lag) if work.conditional else (0, steps if steps else n)
    while t < end:
        work.precision[t] = precision = 1.0 / variance
        partial = backward_gain[t] * precision
        variance -= partial * backward_gain[t]
        if work.ones:  # a is the series' own partial autocorrelation, so a constant needs no state
            row_of(memory, 0)[t] = constant
            constant *= 1.0 - partial
        for column in range(work.ones, count):
            state = row_of(memory, column)
            carried = lagged_sum(ar, state, t + max_lag)
            state[t] = innovation = columns[column, t] - state[t]
            weighted = innovation * precision
            for j in range(last):
                state[t + 1 + j] += gain[j] * weighted
            state[t + max_lag] = gain[last] * weighted - carried
        forward, backward = gain[last], 0.0 - lagged_sum(ar, backward_gain, t + max_lag)
        t += 1
        gain[last], backward_gain[t + last] = _rotated(forward, backward, partial)
        for j in range(last):
            gain[j], backward_gain[t + j] = _rotated(gain[j], backward_gain[t + j], partial)
        if variance[0] < 1 + settled and not steps:
            end = min(end, t + max_lag)  # by then each of the last r innovations had the final gain
    work.precision[end] = 1.0 / variance if variance[0] > LEAST_VARIANCE else spread(nan)
    if end < n:
        _run_settled(work, end, constant)
    return end


@lean_kernel
def _rotated(forward: Lanes, backward: Lanes, partial: Lanes) -> tuple[Lanes, Lanes]:
    return forward - partial * backward, backward - partial * forward


@lean_kernel
def _run_settled(work: Filter, start: int, constant: Lanes) -> None:
    """Finish `whiten` by the model's own equation, theta(B) e = phi(B) w, at F = 1.

    That costs only its few non-zero terms.
    """
    ar, ma, max_lag, values = work.ar, work.ma, work.max_lag, work.scratch
    count, n = work.columns.shape
    work.precision[n] = work.precision[start]
    for t in range(start, n):
        work.precision[t] = spread(1.0)
        if work.ones:
            row_of(work.memory, 0)[t] = constant
    for column in range(work.ones, count):
        state = row_of(work.memory, column)
        for t in range(start - max_lag, n):
            values[t] = spread(work.columns[column, t])
        # The two newest innovations stay in registers, since each step waits for them.
        newest, second = state[start - 1], state[max(start - 2, 0)]
        for t in range(start, n):
            older = values[t] + lagged_sum(ar, values, t) - lagged_sum(ma, state, t, 2)
            newest, second = older - ma.coef[2] * second - ma.coef[1] * newest, newest
            state[t] = newest
        for t in range(n, n + max_lag):
            values[t] = lagged_sum(ma, state, t) - lagged_sum(ar, values, t)
            state[t] = spread(0.0)
        for t in range(n, n + max_lag):
            state[t] = values[t]


@lean_kernel
def regress(work: Filter) -> None:
    """Take each whitened column out of the later ones (modified Gram-Schmidt, weighted by 1 / F).

    The last column is left with the innovations of the generalised least-squares residuals.
    """
    count, n = work.columns.shape
    for first in range(count - 1):
        basis = row_of(work.memory, first)
        for later in range(first + 1, count):
            target = row_of(work.memory, later)
            square = product = spread(0.0)
            for t in range(n):
                weighted = work.precision[t] * basis[t]
                square += weighted * basis[t]
                product += weighted * target[t]
            coefficient = product / square
            work.projections[first, first], work.projections[first, later] = (
                square[0],
                coefficient[0],
            )
            for t in range(n if work.ones else n + work.max_lag):
                target[t] -= coefficient * basis[t]


@lean_kernel
def determinant_root(work: Filter, steps: int) -> Lanes:
    """(F(1) ... F(n))^(1/2n), which makes the cost a plain sum of squares. F is 1 after `steps`."""
    n = work.columns.shape[1]
    result, product = work.precision[n] / work.precision[n], spread(1.0)  # 1, or NaN if refused
    for t in range(steps):
        product *= work.precision[t]
        if product[0] < NEAR_UNDERFLOW or t == steps - 1:
            for lane in range(WIDTH):
                result = with_lane(result, lane, result[lane] * product[lane] ** (-0.5 / n))
            product = spread(1.0)
    return result
