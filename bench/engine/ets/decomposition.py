"""Classical decomposition: a centred moving average, and seasonal indices about it.

Hyndman and Athanasopoulos, Forecasting: Principles and Practice, section 3.4. Both forms of it
need at least two seasons, and their multiplicative indices need positive values.
"""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.kernel import kernel, read_only


class ClassicalDecomposition(NamedTuple):
    trend: Floats
    shifts: Floats
    """The additive seasonal indices, which sum to zero. Index 0 is that of the first value."""
    ratios: Floats
    """The multiplicative ones, whose mean is one."""


def classical_decomposition(y: Floats, season: int) -> ClassicalDecomposition:
    """The textbook's, as in R's `decompose`. The trend is NaN for half a season at each end."""
    y, trend, half = read_only(y), np.full(len(y), np.nan), season // 2
    shifts, ratios, unused = np.empty((3, season))
    _centred_moving_average(y, season, trend)
    _seasonal_indices(y, trend, half, shifts, unused)
    with np.errstate(divide="ignore", invalid="ignore"):
        _seasonal_indices(read_only(y / trend), np.ones(len(y)), half, unused, ratios)
    return ClassicalDecomposition(trend, shifts, ratios)


def extended_decomposition(y: Floats, season: int) -> ClassicalDecomposition:
    """A variant for few cycles, in which every value counts.

    The trend is extended to both ends, and each multiplicative index is a ratio of sums, which one
    small value of the trend cannot upset.
    """
    parts = ClassicalDecomposition(np.empty(len(y)), np.empty(season), np.empty(season))
    _decompose_extended(read_only(y), *parts)
    return parts


@kernel
def _decompose_extended(y: Floats, trend: Floats, shifts: Floats, ratios: Floats) -> None:
    n, half = len(y), len(shifts) // 2
    _centred_moving_average(y, len(shifts), trend)
    for step in range(1, half + 1):
        for edge, inward in ((half, 1), (n - half - 1, -1)):
            reflected = 2 * trend[edge] - trend[edge + inward * step]
            keeps_sign = reflected * trend[edge] > 0
            trend[edge - inward * step] = reflected if keeps_sign else trend[edge]
    _seasonal_indices(y, trend, 0, shifts, ratios)


@kernel
def _centred_moving_average(y: Floats, season: int, trend: Floats) -> None:
    """Fill `trend`, but for half a season at each end. An even season takes a 2 by m average."""
    half, total = season // 2, 0.0
    for t in range(2 * half):
        total += y[t]
    for t in range(half, len(y) - half):
        total += y[t + half]
        ends = 0.0 if season % 2 else (y[t - half] + y[t + half]) / 2
        trend[t] = (total - ends) / season
        total -= y[t - half]


@kernel
def _seasonal_indices(y: Floats, trend: Floats, trim: int, shifts: Floats, ratios: Floats) -> None:
    """Fill in mean(y - trend) and sum(y) / sum(trend) for each slot of the season, normalised.

    `trim` values at each end are left out.
    """
    season = len(shifts)
    mean_shift = mean_ratio = 0.0
    for slot in range(season):
        observed = expected = cycles = 0.0
        for t in range(slot if slot >= trim else slot + season, len(y) - trim, season):
            observed, expected, cycles = observed + y[t], expected + trend[t], cycles + 1
        shifts[slot], ratios[slot] = (observed - expected) / cycles, observed / expected
        mean_shift += shifts[slot] / season
        mean_ratio += ratios[slot] / season
    for slot in range(season):
        shifts[slot] -= mean_shift
        ratios[slot] /= mean_ratio
