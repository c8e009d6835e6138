"""The benchmark methods of Hyndman and Athanasopoulos, Forecasting: Principles and Practice, ch. 5.

A run may fit millions of these. So time is the last axis throughout, and each also takes a stack:
a task whose `y` has a row for each of many windows. Each row gets the bits of a fit of its own.
"""

from functools import lru_cache, partial
from math import nan

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.contract import Estimates, Forecast, Task
from bench.core.errors import too_short
from bench.models.intervals import with_normal_quantiles


def naive(task: Task) -> Forecast:
    """The last value."""
    return _random_walk(task, 1, "naive")


def seasonal_naive(task: Task) -> Forecast:
    """The last value from the same point in the season."""
    if (n := task.y.shape[-1]) < task.season:
        raise too_short("seasonal naive", task.season, n, "one season")
    return _random_walk(task, task.season, f"seasonal naive[{task.season}]")


def drift(task: Task) -> Forecast:
    """The line through the first and last values."""
    y, changes, steps = task.y, task.y.shape[-1] - 1, _steps(task.horizon)
    if changes < 1:
        raise too_short("drift", 2, changes + 1, "for a slope")
    last = y[..., -1:]
    slope = (last - y[..., :1]) / changes
    fitted = _lagged(y, 1)
    fitted += slope
    estimates = partial(_walk_estimates, y, fitted, 1, slope)
    forecast = Forecast(last + slope * steps, fitted=fitted, spec="drift", estimates=estimates)
    if not task.quantiles:
        return forecast
    # The second term is the uncertainty of the slope.
    variance = _variance(y[..., 1:] - fitted[..., 1:], 1) * steps * (1 + steps / changes)
    return with_normal_quantiles(forecast, task, np.sqrt(variance))


def mean(task: Task) -> Forecast:
    """The mean of the training values."""
    y, n = task.y, task.y.shape[-1]
    level = np.add.reduce(y, -1, keepdims=True) / n
    forecast = Forecast(
        level.repeat(task.horizon, -1),
        fitted=level.repeat(n, -1),
        spec="mean",
        estimates=partial(_mean_estimates, y, level),
    )
    if not task.quantiles:
        return forecast
    sd = np.sqrt(_variance(y - level, 1) * (1 + 1 / n)).repeat(task.horizon, -1)
    return with_normal_quantiles(forecast, task, sd, df=n - 1)


def _random_walk(task: Task, lag: int, spec: str) -> Forecast:
    """A random walk at the given lag: y(t) = y(t - lag) + e(t)."""
    y, fitted = task.y, _lagged(task.y, lag)
    forecast = Forecast(
        y.take(_repeated_positions(lag, task.horizon), -1),
        fitted=fitted,
        spec=spec,
        estimates=partial(_walk_estimates, y, fitted, lag, None),
    )
    if not task.quantiles:
        return forecast
    variance = _variance(y[..., lag:] - y[..., :-lag], 0) * np.ceil(_steps(task.horizon) / lag)
    return with_normal_quantiles(forecast, task, np.sqrt(variance))


def _lagged(y: Floats, lag: int) -> Floats:
    """y(t - lag), and NaN where there is none."""
    lagged = np.empty(y.shape)
    lagged[..., :lag], lagged[..., lag:] = nan, y[..., :-lag]
    return lagged


def _variance(residuals: Floats, estimated: int) -> Floats:
    """The residual variance, on a last axis of length 1. NaN with no degree of freedom left."""
    df = residuals.shape[-1] - estimated
    return np.add.reduce(residuals * residuals, -1, keepdims=True) / (df if df > 0 else nan)


def _walk_estimates(y: Floats, fitted: Floats, lag: int, slope: Floats | None) -> Estimates:
    coef = {} if slope is None else {"drift": slope.item()}

    def simulate(innovations: Floats) -> Floats:
        paths, horizon = innovations.shape
        changes = np.pad(innovations + coef.get("drift", 0.0), ((0, 0), (0, -horizon % lag)))
        walks = y[-lag:] + changes.reshape(paths, -1, lag).cumsum(axis=1)
        return walks.reshape(paths, -1)[:, :horizon]

    residuals = y - fitted
    return Estimates(residuals, simulate, coef, sigma2=_variance(residuals[lag:], len(coef)).item())


def _mean_estimates(y: Floats, level: Floats) -> Estimates:
    residuals, coef = y - level, {"mean": level.item()}
    return Estimates(residuals, partial(np.add, level), coef, sigma2=_variance(residuals, 1).item())


@lru_cache
def _steps(horizon: int) -> Floats:
    return np.arange(1.0, horizon + 1)


@lru_cache
def _repeated_positions(lag: int, horizon: int) -> Ints:
    """The position, counted from the end, of the value that each step repeats."""
    return np.arange(horizon) % lag - lag
