"""The smoothing behind the methods for intermittent demand, which start from the first value.

A period has a demand if its value is above zero. Each kernel writes the one-step forecast of every
period into `fitted`, and returns the demand rate for all later ones.
"""

import numpy as np

from bench.core.arrays import Floats
from bench.engine.kernel import kernel, lean_kernel

# IMAPA's choices of alpha: the range that Croston (1972) advises for few demands.
LEAST_ALPHA, ALPHA_STEP, ALPHAS = 0.1, 0.025, 9


@kernel
def smooth_demands(
    y: Floats, alpha_size: float, alpha_chance: float, by_intervals: bool, fitted: Floats
) -> tuple[float, float]:
    """The smoothed size of a demand, and the chance of one in a period.

    Croston's method (`by_intervals`) smooths the periods between demands, and takes the reciprocal.
    TSB smooths the occurrence itself, in every period.
    """
    size, interval, last_demand = 0.0, 1.0, -1
    chance = 1.0 if y[0] > 0 else 0.0
    for t in range(len(y)):
        fitted[t] = size * chance if t else np.nan
        if y[t] > 0:
            is_first = last_demand < 0
            size += (1.0 if is_first else alpha_size) * (y[t] - size)
            interval += (1.0 if is_first else alpha_chance) * (t - last_demand - interval)
            last_demand = t
        if by_intervals:
            chance = 1 / interval
        else:
            chance += alpha_chance * ((1.0 if y[t] > 0 else 0.0) - chance)
    return size, chance


@kernel
def smooth_aggregates(y: Floats, most_periods: int, fitted: Floats) -> float:
    """The mean of the SES forecasts of y's means over buckets of 1, 2, ..., `most_periods` periods.

    Buckets end on the last period, so a few of the first periods may be left over.
    """
    n, rate = len(y), 0.0
    means, levels = np.empty(n), np.empty(n)
    fitted[:] = 0.0
    for periods in range(1, most_periods + 1):
        buckets, first = n // periods, n % periods
        means[:buckets] = 0.0
        for t in range(first, n):
            means[(t - first) // periods] += max(y[t], 0.0) / periods
        best_alpha, least_error = LEAST_ALPHA, np.inf
        for choice in range(ALPHAS):
            alpha = LEAST_ALPHA + ALPHA_STEP * choice
            error = _smooth(means, buckets, alpha, levels)
            if error < least_error:
                best_alpha, least_error = alpha, error
        _smooth(means, buckets, best_alpha, levels)
        rate += levels[buckets - 1] / most_periods
        for t in range(n):
            complete = (t - first) // periods
            fitted[t] += levels[complete - 1] / most_periods if complete > 0 else np.nan
    return rate


@lean_kernel
def _smooth(x: Floats, n: int, alpha: float, levels: Floats) -> float:
    """Fill in the level after each of the first n values. Returns the sum of squared errors."""
    level, squares = x[0], 0.0
    for t in range(n):
        error = x[t] - level
        squares += error * error
        level += alpha * error
        levels[t] = level
    return squares
