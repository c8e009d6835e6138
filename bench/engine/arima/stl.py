"""STL without robustness weights (Cleveland et al. 1990): a season's component and strength."""

from math import ceil

import numpy as np

from bench.core.arrays import Floats
from bench.engine.kernel import kernel, lean_kernel

SEASONAL_SPAN = 11  # cycles; as in R's mstl, for which the threshold on the strength was chosen
PASSES = 2
KNOTS_PER_SPAN = 10  # a smoother is evaluated this often, and is a straight line in between


def seasonal_strength(y: Floats, season: int) -> float:
    """1 - var(remainder) / var(remainder + season), at least 0 (Wang, Smith and Hyndman 2006).

    `y` must be longer than two seasons.
    """
    return _decompose(y, season, SEASONAL_SPAN, np.empty(len(y)))


def seasonal_component(y: Floats, season: int, span: int) -> Floats:
    """The seasonal part of `y`, smoothed over `span` cycles. `y` must hold two seasons."""
    seasonal = np.empty(len(y))
    _decompose(y, season, span, seasonal)
    return seasonal


def _decompose(y: Floats, season: int, span: int, seasonal: Floats) -> float:
    """Fill in `seasonal`, with the paper's spans for the other smoothers. Returns its strength."""
    trend_span = ceil(1.5 * season / (1 - 1.5 / span)) | 1
    return _stl(np.array(y, np.float64), season, span, trend_span, (season + 1) | 1, seasonal)


@kernel
def _stl(
    y: Floats, season: int, span: int, trend_span: int, low_pass_span: int, seasonal: Floats
) -> float:
    """The kernel of `_decompose`. It overwrites `y`."""
    n, total = len(y), 0.0
    for t in range(n):
        total += y[t]
    for t in range(n):  # a level far from zero would cost digits
        y[t] -= total / n
    trend, weights, rough = np.zeros(n), np.zeros(n), np.zeros(n + 2 * season)
    cycles, smooth = np.zeros(n + 2 * season), np.zeros(n + 2 * season)
    for _ in range(PASSES):
        for phase in range(season):  # each phase's own series, carried one cycle past both ends
            count = (n - 1 - phase) // season + 1
            for i in range(count):
                rough[i] = y[phase + i * season] - trend[phase + i * season]
            _loess(rough, count, span, False, smooth, weights)
            for i in range(-1, count + 1):
                cycles[phase + (i + 1) * season] = (
                    smooth[i] if 0 <= i < count else _local_fit(rough, count, span, False, i)
                )
        _moving_average(cycles, n + season + 1, season, rough)
        _moving_average(rough, n + 2, season, smooth)
        _moving_average(smooth, n, 3, rough)
        _loess(rough, n, low_pass_span, True, smooth, weights)
        for t in range(n):
            seasonal[t] = cycles[season + t] - smooth[t]
            rough[t] = y[t] - seasonal[t]
        _loess(rough, n, trend_span, True, trend, weights)
    for t in range(n):
        smooth[t] = y[t] - trend[t]
        rough[t] = smooth[t] - seasonal[t]
    detrended = _variance(smooth, n)
    return max(0.0, 1 - _variance(rough, n) / detrended) if detrended > 0 else 0.0


@lean_kernel
def _variance(x: Floats, n: int) -> float:
    total = squares = 0.0
    for t in range(n):
        total += x[t]
        squares += x[t] * x[t]
    return (squares - total * total / n) / n


@lean_kernel
def _moving_average(x: Floats, count: int, span: int, out: Floats) -> None:
    total = 0.0
    for t in range(count + span - 1):
        total += x[t]
        if t >= span - 1:
            out[t - span + 1] = total / span
            total -= x[t - span + 1]


@lean_kernel
def _loess(x: Floats, n: int, span: int, sloped: bool, out: Floats, weights: Floats) -> None:
    """Smooth the first `n` values of `x` into `out`, by local lines if `sloped`, or local levels.

    Away from the ends the window is symmetric, so both are the same weighted mean. `weights` is
    scratch space.
    """
    jump, half, total = -(-span // KNOTS_PER_SPAN), span // 2, 1.0
    for distance in range(1, half if n >= span else 0):
        weights[distance] = _tricube(distance / half)
        total += 2 * weights[distance]
    knot = 0
    out[0] = _local_fit(x, n, span, sloped, knot)
    while knot < n - 1:
        following = min(knot + jump, n - 1)
        if half <= following < n - half:
            value = x[following]
            for distance in range(1, half):
                pair = x[np.uint32(following - distance)] + x[np.uint32(following + distance)]
                value += weights[distance] * pair
            out[following] = value / total
        else:
            out[following] = _local_fit(x, n, span, sloped, following)
        slope = (out[following] - out[knot]) / (following - knot)
        for t in range(knot + 1, following):
            out[t] = out[knot] + slope * (t - knot)
        knot = following


@lean_kernel
def _tricube(distance: float) -> float:
    weight = 1 - distance * distance * distance
    return weight * weight * weight


@lean_kernel
def _local_fit(x: Floats, n: int, span: int, sloped: bool, at: int) -> float:
    """A level or a line through the `span` values nearest to `at`, with tricube weights."""
    first = max(min(at - span // 2, n - span), 0)
    end = min(first + span, n)
    per_radius = 1 / (max(at - first, end - 1 - at) + max(span - n, 0) // 2)
    weights = offsets = squares = values = products = 0.0
    for t in range(first, end):
        weight = _tricube(abs(t - at) * per_radius)
        weights += weight
        offsets += weight * (t - at)
        squares += weight * (t - at) * (t - at)
        values += weight * x[t]
        products += weight * (t - at) * x[t]
    level, offset = values / weights, offsets / weights
    spread = squares / weights - offset * offset
    if sloped and spread > 0:
        return level - offset * (products / weights - offset * level) / spread
    return level
