"""The ETS equations, run over a series or into the future.

With level l, slope b and the seasonal state s of one season ago (Hyndman et al. 2008, ch. 2):

    base = l + phi b
    mean = base + s           or  base s          (additive or multiplicative season)
    l    = base + alpha u         u = y - mean    or  y / s - base
    b    = phi b + beta u
    s    = s + gamma v            v = y - mean    or  y / base - s

The states move alike under both kinds of error, which differ only in their likelihood. A form
without a trend has b = beta = 0, and one without a season has a single s = gamma = 0.
"""

from math import exp, inf, log, sqrt
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.ets.forms import MULTIPLICATIVE, Form, Smoothing
from bench.engine.kernel import kernel, lean_kernel

# The product of the forecasts is moved into a sum of logs before it can leave this range. If it
# underflowed to zero, a diverged fit would look perfect.
SMALL, LARGE = 1e-100, 1e100
MOST_ORIGINS = 250  # at which forecasts of several steps are tried
GOLDEN_RATIO = (1 + 5**0.5) / 2


class StateHistory(NamedTuple):
    """The states and the forecast before each observation, and the last seasonal states."""

    base: Floats
    slope: Floats
    seasonal: Floats
    mean: Floats
    seasonals: Floats
    """The latest state of each slot in the season. Slot 0 is that of the first observation."""


class FilterRun(NamedTuple):
    """The outcome of one run of the filter, with its last level and slope."""

    cost: float
    """The sum of squares whose log, times -n/2, is the log-likelihood. Infinite if refused."""
    geometric_mean: float
    """The geometric mean of the forecasts with multiplicative errors, and otherwise 1."""
    level: float
    slope: float


@lean_kernel
def one_step_mean(form: Form, base: float, seasonal: float) -> float:
    return base * seasonal if form.season == MULTIPLICATIVE else base + seasonal


@lean_kernel
def state_errors(form: Form, y: float, base: float, seasonal: float) -> tuple[float, float]:
    """u and v: the one-step error on the scale of the level, and on that of the season."""
    if form.season == MULTIPLICATIVE:
        return y / seasonal - base, y / base - seasonal
    return y - seasonal - base, y - seasonal - base


@lean_kernel
def run_filter(
    y: Floats, form: Form, smoothing: Smoothing, level: float, slope: float, history: StateHistory
) -> FilterRun:
    """Run from the given first states, with the seasonal ones in `history.seasonals`."""
    alpha, beta, gamma, phi = smoothing
    seasonals, season = history.seasonals, len(history.seasonals) if form.season else 1
    squares, product, logs, slot = 0.0, 1.0, 0.0, 0
    # Each step waits for the base, so it comes straight from u, and not from the level and slope.
    base_by_u, damped_by_u = alpha + phi * beta, phi * beta
    base, damped = level + phi * slope, phi * slope
    for t in range(len(y)):
        seasonal = seasonals[slot]
        mean = one_step_mean(form, base, seasonal)
        history.base[t], history.slope[t] = base, slope
        history.seasonal[t], history.mean[t] = seasonal, mean
        error = y[t] - mean
        if (form.error == MULTIPLICATIVE or form.season == MULTIPLICATIVE) and not mean > SMALL:
            return FilterRun(inf, 1.0, level, slope)
        if form.error == MULTIPLICATIVE:
            error /= mean
            product *= mean
            if not SMALL < product < LARGE:
                logs, product = logs + log(product), 1.0
        squares += error * error
        u, v = state_errors(form, y[t], base, seasonal)
        level, slope, carried = base + alpha * u, damped + beta * u, phi * damped
        base, damped = base + carried + base_by_u * u, carried + damped_by_u * u
        if form.season:
            seasonals[slot] = seasonal + gamma * v
            slot = slot + 1 if slot + 1 < season else 0
    geometric_mean = exp((logs + log(product)) / len(y)) if form.error == MULTIPLICATIVE else 1.0
    return FilterRun(squares * geometric_mean * geometric_mean, geometric_mean, level, slope)


@lean_kernel
def multistep_error(y: Floats, form: Form, phi: float, history: StateHistory, steps: int) -> float:
    """The root mean squared error of the forecasts 1 to `steps` ahead, in the later half of `y`.

    `history` is that of the filter's run over `y`. No seasonal state changes until its slot comes
    round, so the one that an origin would use for a later step is in the history too.
    """
    season = len(history.seasonals) if form.season else 1
    total, count = 0.0, 0
    first = len(y) // 2
    span = len(y) - first
    origins = min(span, MOST_ORIGINS)
    for i in range(origins):
        # The golden ratio spreads the origins evenly over time, and over any season's slots.
        origin = first + (i if origins == span else int(i * GOLDEN_RATIO % 1 * span))
        base, slope, slot = history.base[origin], phi * history.slope[origin], 0
        for t in range(origin, min(origin + steps, len(y))):
            error = y[t] - one_step_mean(form, base, history.seasonal[origin + slot])
            total += error * error
            slope *= phi
            base, count = base + slope, count + 1
            slot = slot + 1 if slot + 1 < season else 0
    return sqrt(total / count)


@lean_kernel
def point_forecast(
    form: Form, phi: float, level: float, slope: float, seasonals: Floats, path: Floats
) -> None:
    """Fill `path` with the future in which there are no errors. Slot 0 of `seasonals` is next."""
    for step in range(len(path)):
        slope *= phi
        level += slope
        path[step] = one_step_mean(form, level, seasonals[step % len(seasonals)])


@kernel
def simulate_paths(
    form: Form, smoothing: Smoothing, level: float, slope: float, seasonals: Floats, paths: Floats
) -> None:
    """Turn innovations into future values. `paths` has a row for each step, a column for each path.

    All the paths take a step together, which the compiler turns into vector instructions.
    """
    alpha, beta, gamma, phi = smoothing
    steps, count = paths.shape
    levels, slopes = np.empty(count), np.empty(count)
    slots = np.empty((min(len(seasonals), steps), count))
    for path in range(count):
        levels[path], slopes[path] = level, slope
        for slot in range(len(slots)):
            slots[slot, path] = seasonals[slot]
    for step in range(steps):
        values, states = paths[step], slots[step % len(seasonals)]
        for path in range(count):
            damped, seasonal, innovation = phi * slopes[path], states[path], values[path]
            base = levels[path] + damped
            mean = one_step_mean(form, base, seasonal)
            value = mean + (innovation * mean if form.error == MULTIPLICATIVE else innovation)
            u, v = state_errors(form, value, base, seasonal)
            levels[path], slopes[path] = base + alpha * u, damped + beta * u
            states[path], values[path] = seasonal + gamma * v, value
