"""Lag polynomials 1 + c1 B + c2 B^2 + ..., and their partial autocorrelations.

A polynomial has every root outside the unit circle exactly when all its partials lie in (-1, 1)
(Barndorff-Nielsen and Schou 1973). So stationarity and invertibility are box bounds on partials.
"""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import Ints
from bench.engine.kernel import inner_kernel, lean_kernel
from bench.engine.lanes import Lanes, Row, spread


class Polynomial(NamedTuple):
    """One side of the model: a polynomial in B times a polynomial in B^season."""

    order: int
    seasonal_order: int
    season: int
    degree: int
    lags: Ints
    """The positive lags whose coefficients can be other than zero, and then a 0."""
    coef: Row


@inner_kernel
def new_polynomial(order: int, seasonal_order: int, season: int, coef: Row) -> Polynomial:
    degree = order + season * seasonal_order
    lags = np.empty(degree + 1, np.int64)
    count = 0
    for lag in range(degree, 0, -1):  # the newest term comes last, so a recursion waits least
        if lag - season * min(lag // season, seasonal_order) <= order:
            lags[count] = lag
            count += 1
    lags[count] = 0
    return Polynomial(order, seasonal_order, season, degree, lags, coef)


@lean_kernel
def lagged_sum(polynomial: Polynomial, values: Row, t: int, skipped: int = 0) -> Lanes:
    """c1 x(t-1) + c2 x(t-2) + ..., without the terms of the first `skipped` lags."""
    total, i = spread(0.0), 0
    while polynomial.lags[i] > skipped:  # a counted loop is unrolled, which is slower for so few
        lag = polynomial.lags[i]
        total += polynomial.coef[lag] * values[t - lag]
        i += 1
    return total


@lean_kernel
def step_up(coef: Row, degree: int, partial: Lanes) -> None:
    """Levinson's recursion: raise a polynomial to `degree`, given its partial at that lag."""
    coef[degree] = 0.0 - partial
    for j in range(1, degree // 2 + 1):
        low, high = coef[j], coef[degree - j]
        coef[j], coef[degree - j] = low - partial * high, high - partial * low


@lean_kernel
def step_down(coef: Row, degree: int) -> None:
    """Undo every `step_up`, which leaves minus the partials in place of the coefficients."""
    for top in range(degree, 1, -1):
        partial = 0.0 - coef[top]
        scale = 1.0 / (1.0 - partial * partial)
        for j in range(1, top // 2 + 1):
            low, high = coef[j], coef[top - j]
            coef[j], coef[top - j] = (low + partial * high) * scale, (high + partial * low) * scale


@lean_kernel
def factor(partials: Row, first: int, order: int, coef: Row) -> None:
    """The polynomial that has the `order` partials from `first` on."""
    coef[0] = spread(1.0)
    for lag in range(1, order + 1):
        step_up(coef, lag, partials[first + lag - 1])


@lean_kernel
def expand(polynomial: Polynomial, partials: Row, first: int, plain: Row, seasonal: Row) -> None:
    """Multiply out the two factors, which are left in `plain` and `seasonal`."""
    factor(partials, first, polynomial.order, plain)
    factor(partials, first + polynomial.order, polynomial.seasonal_order, seasonal)
    for lag in range(max(polynomial.degree, 2) + 1):  # c1 and c2 can always be read
        polynomial.coef[lag] = spread(0.0)
    for cycle in range(polynomial.seasonal_order + 1):
        for lag in range(polynomial.order + 1):
            polynomial.coef[cycle * polynomial.season + lag] += seasonal[cycle] * plain[lag]


@lean_kernel
def roots_beyond(radius: float, partials: Row, order: int, scratch: Row) -> bool:
    """Whether all the roots of one factor lie outside a circle, in the first lane."""
    factor(partials, 0, order, scratch)
    power = 1.0
    for lag in range(1, order + 1):
        power *= radius
        scratch[lag] *= power
    step_down(scratch, order)
    for lag in range(1, order + 1):  # noqa: SIM110 (numba has no generators)
        if not abs(scratch[lag][0]) < 1:
            return False
    return True


@lean_kernel
def autocovariances(
    ar: Polynomial, ma: Polynomial, last: int, out: Row, scratch: Row, more_scratch: Row
) -> None:
    """g(0), ..., g(last) of the ARMA process with unit innovation variance.

    Those of the AR part follow from its partials. The MA polynomial then filters them twice,
    backwards and forwards. Each row needs room for last + 2 ma.degree + 1 values.
    """
    coef, origin = scratch, ma.degree  # in `out`, lag h of the AR part stands at origin + h
    for lag in range(ar.degree + 1):
        coef[lag] = ar.coef[lag]
    step_down(coef, ar.degree)
    share = spread(1.0)
    for lag in range(1, ar.degree + 1):
        share *= 1.0 - coef[lag] * coef[lag]
    out[origin] = unexplained = 1.0 / share
    for lag in range(1, ar.degree + 1):
        partial = 0.0 - coef[lag]
        total = partial * unexplained
        for j in range(lag - 1, 0, -1):
            total -= coef[j] * out[origin + lag - j]
        out[origin + lag] = total
        step_up(coef, lag, partial)
        unexplained *= 1.0 - partial * partial
    for lag in range(ar.degree + 1, last + ma.degree + 1):
        out[origin + lag] = 0.0 - lagged_sum(ar, out, origin + lag)
    for lag in range(1, origin + 1):
        out[origin - lag] = out[origin + lag]
    # Reversed, so that the second pass is a lagged sum too.
    end = last + ma.degree
    for lag in range(end + 1):
        more_scratch[end - lag] = out[origin + lag] + lagged_sum(ma, out, origin + lag)
    for lag in range(last + 1):
        out[lag] = more_scratch[end - lag] + lagged_sum(ma, more_scratch, end - lag)
