"""Everything that follows from given partials: residuals, coefficients and the filter's state."""

from typing import NamedTuple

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
from bench.engine.arima.polynomials import factor, lagged_sum
from bench.engine.kernel import kernel, lean_kernel
from bench.engine.lanes import root, row_of, spread, with_lane


class Solution(NamedTuple):
    cost: float
    residuals: Floats
    """e(t) / sqrt(F(t)), which all have the variance sigma^2."""
    beta: Floats
    """The coefficient of each column but the last."""
    shares: Floats
    """The whitened columns' X'X is U' D U, with D on this diagonal and U above it."""
    factors: Floats
    """c1, c2, ... of each polynomial, in the layout of the partials."""
    ahead: Floats
    """Three rows with a value for each step: the forecast of the errors; (F, K); and (0, L)."""


def solve(
    columns: Floats, orders: Orders, season: int, partials: Floats, horizon: int = 0
) -> Solution:
    count, n = columns.shape
    outputs = (
        np.empty(n),
        np.empty(count - 1),
        np.zeros((count, count)),
        np.zeros(partials.shape),
        np.empty((3, horizon)),
    )
    return Solution(_solve(columns, orders, season, partials, *outputs), *outputs)


@kernel
def _solve(
    columns: Floats,
    orders: Orders,
    season: int,
    partials: Floats,
    residuals: Floats,
    beta: Floats,
    shares: Floats,
    factors: Floats,
    ahead: Floats,
) -> float:
    work = new_filter(columns, 0, False, orders, season, ahead.shape[1])
    count, n = columns.shape
    first = 0
    for side in range(4):
        for lag in range(orders[side]):
            work.partials[first + lag] = spread(partials[side, lag])
        factor(work.partials, first, orders[side], work.scratch)
        for lag in range(orders[side]):
            factors[side, lag] = work.scratch[lag + 1][0]
        first += orders[side]
    steps = whiten(work, 0)
    regress(work)
    for i in range(count - 2, -1, -1):
        beta[i], shares[i, i] = work.shares[i, count - 1], work.shares[i, i]
        for j in range(i + 1, count - 1):
            shares[i, j] = work.shares[i, j]
            beta[i] -= shares[i, j] * beta[j]
    squares = 0.0
    for t in range(n):
        residuals[t] = (row_of(work.memory, count - 1)[t] * root(work.precision[t]))[0]
        squares += residuals[t] * residuals[t]
    _look_ahead(work, steps, ahead)
    scale = determinant_root(work)[0]
    return squares * scale * scale


@lean_kernel
def _look_ahead(work: Filter, steps: int, ahead: Floats) -> None:
    """Carry s, K and L past the filter's reach by the AR recursion, each in a lane of one row."""
    count, n = work.columns.shape
    path, predictions = work.scratch, row_of(work.memory, count - 1)
    for step in range(ahead.shape[1]):
        path[step] = 0.0 - lagged_sum(work.ar, path, step) if step >= work.reach else spread(0.0)
        if step < work.reach:
            path[step] = with_lane(path[step], 0, predictions[n + step][0])
        if step == 0:
            path[step] = with_lane(path[step], 1, 1 / work.precision[n][0])
        elif step <= work.reach:
            path[step] = with_lane(path[step], 1, work.gain[step - 1][0])
            path[step] = with_lane(path[step], 2, work.lead[steps + step - 1][0])
        for row in range(3):
            ahead[row, step] = path[step][row]


@kernel
def undifference(ahead: Floats, history: Floats, polynomial: Floats) -> None:
    """Divide each row by the differencing polynomial. Only the first row has a past: `history`."""
    for row in range(ahead.shape[0]):
        for t in range(ahead.shape[1]):
            for lag in range(1, len(polynomial)):
                if polynomial[lag] != 0 and (lag <= t or row == 0):
                    earlier = ahead[row, t - lag] if lag <= t else history[len(history) + t - lag]
                    ahead[row, t] -= polynomial[lag] * earlier
