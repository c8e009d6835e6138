"""How often to difference a series (Hyndman and Khandakar 2008)."""

from math import sqrt

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import ROUNDING, Differences, scaled
from bench.engine.arima.stl import seasonal_strength
from bench.engine.kernel import kernel

STRONG_SEASON = 0.64
KPSS_CRITICAL = 0.463  # level stationarity at 5% (Kwiatkowski et al. 1992, table 1)


def choose_differences(
    y: Floats,
    season: int,
    d: int | None = None,
    seasonal_d: int | None = None,
    max_d: int = 2,
    max_seasonal_d: int = 1,
) -> Differences:
    """D while the season is strong, then d while KPSS rejects. Each is kept if it is given."""
    x = scaled(y)[0]
    if seasonal_d is None:
        seasonal_d = 0
        while seasonal_d < max_seasonal_d and _has_strong_season(x, season):
            x, seasonal_d = x[season:] - x[:-season], seasonal_d + 1
    else:
        x = Differences(0, seasonal_d, season).apply(x)
    if d is None:
        d = 0
        while d < max_d and _wanders(x):
            x, d = x[1:] - x[:-1], d + 1
    return Differences(d, seasonal_d, season)


def _has_strong_season(x: Floats, season: int) -> bool:
    if season == 1 or len(x) <= 2 * season or _is_line(x):
        return False
    return seasonal_strength(x, season) > STRONG_SEASON


def _wanders(x: Floats) -> bool:
    if len(x) < 3 or _is_flat(x, 0):
        return False
    # With more lags, the test loses so much power that it misses the airline model.
    return _is_line(x) or kpss(x, int(3 * sqrt(len(x)) / 13)) > KPSS_CRITICAL


def _is_line(x: Floats) -> bool:
    """Whether the values lie on a straight line.

    Neither test can be trusted where there is no noise.
    """
    return _is_flat(x, 1)


@kernel
def _is_flat(x: Floats, slope: int) -> bool:
    """Whether the values (at a `slope` of 0) or their differences (at 1) are all the same."""
    for t in range(slope + 1, len(x)):  # noqa: SIM110 (numba has no generators)
        if abs((x[t] - slope * x[t - 1]) - (x[slope] - slope * x[0])) > 4 * ROUNDING:
            return False
    return True


@kernel
def kpss(x: Floats, lags: int) -> float:
    """The KPSS statistic for stationarity about a level, with Bartlett's window of `lags`."""
    n, total = len(x), 0.0
    for t in range(n):
        total += x[t]
    sums = np.zeros(n + 1)  # of the deviations from the mean
    squares = long_run = 0.0
    for t in range(n):
        sums[t + 1] = sums[t] + (x[t] - total / n)
        squares += sums[t + 1] * sums[t + 1]
    # Bartlett's weighted autocovariances add up to the mean square of the moving sums.
    for end in range(1, n + lags + 1):
        moving = sums[min(end, n)] - sums[max(end - lags - 1, 0)]
        long_run += moving * moving
    return squares * (lags + 1) / (n * long_run)
