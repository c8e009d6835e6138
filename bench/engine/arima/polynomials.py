"""Lag polynomials 1 + c1 B + c2 B^2 + ..., and their partial autocorrelations.

A polynomial has every root outside the unit circle exactly when all its partials lie in (-1, 1)
(Barndorff-Nielsen and Schou 1973). So stationarity and invertibility are box bounds on partials.
"""

from typing import NamedTuple

from bench.core.arrays import Ints
from bench.engine.kernel import inlined_kernel, lean_kernel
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


@inlined_kernel
def new_polynomial(
    order: int, seasonal_order: int, season: int, lags: Ints, coef: Row
) -> Polynomial:
    count = 0
    for cycle in range(seasonal_order, -1, -1):
        for plain in range(order, -1, -1):  # the newest term comes last, so a recursion waits least
            lag = season * cycle + plain
            if not count or lag < lags[count - 1]:  # a long plain factor overlaps the next cycle
                lags[count] = lag
                count += 1
    return Polynomial(order, seasonal_order, season, lags[0], lags, coef)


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
def step_down(coef: Row, degree: int) -> Lanes:
    """Undo `step_up`, which leaves minus the partial a at `degree`. Returns 1 / (1 - a^2)."""
    partial = 0.0 - coef[degree]
    scale = 1.0 / (1.0 - partial * partial)
    for j in range(1, degree // 2 + 1):
        low, high = coef[j], coef[degree - j]
        coef[j], coef[degree - j] = (low + partial * high) * scale, (high + partial * low) * scale
    return scale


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
    for lag in range(order, 0, -1):
        if not abs(scratch[lag][0]) < 1:
            return False
        step_down(scratch, lag)
    return True


@lean_kernel
def covariance_numerator(ar: Polynomial, ma: Polynomial, last: int, out: Row, scratch: Row) -> None:
    """The coefficients 0 to `last` of C(B) = phi(B) (g(0) / 2 + g(1) B + g(2) B^2 + ...).

    Here g is the autocovariance at unit innovation variance, and `last` is at least both degrees.
    With F = 1 / B, C solves C(B) phi(F) + C(F) phi(B) = theta(B) theta(F). Wilson's (1979)
    algorithm steps that equation down to degree 0, and its solution back up.
    """
    for lag in range(last + 1):
        out[lag] = spread(0.0)
    for i in range(len(ma.lags)):
        for j in range(i + 1):
            out[ma.lags[j] - ma.lags[i]] += ma.coef[ma.lags[j]] * ma.coef[ma.lags[i]]
        if not ma.lags[i]:
            break
    for top in range(last, ar.degree, -1):
        for lag in ar.lags:
            if not lag:
                break
            out[top - lag] -= out[top] * ar.coef[lag]
    coef, scales = scratch, ar.degree + 1
    for lag in range(ar.degree + 1):
        coef[lag] = ar.coef[lag]
    for top in range(ar.degree, 0, -1):
        scratch[scales + top], highest = step_down(coef, top), out[top]
        for j in range(1, top):
            out[j] -= highest * coef[top - j]
    out[0] *= 0.5
    for top in range(1, ar.degree + 1):
        scale = scratch[scales + top]
        mirrored = scale * coef[top]
        for j in range(top // 2 + 1):
            low, high = out[j], out[top - j]
            out[j], out[top - j] = scale * low - mirrored * high, scale * high - mirrored * low
