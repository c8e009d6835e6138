"""The benchmark methods of Hyndman and Athanasopoulos, Forecasting: Principles and Practice, ch. 5.

A run may fit millions of these, so the path without intervals makes few NumPy calls.
"""

from functools import lru_cache, partial
from math import nan, sqrt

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
    if len(task.y) < task.season:
        raise too_short("seasonal naive", task.season, len(task.y), "one season")
    return _random_walk(task, task.season, f"seasonal naive[{task.season}]")


def drift(task: Task) -> Forecast:
    """The line through the first and last values."""
    y, changes = task.y, len(task.y) - 1
    if changes < 1:
        raise too_short("drift", 2, len(y), "for a slope")
    slope, steps = (y.item(-1) - y.item(0)) / changes, _steps(task.horizon)
    fitted = np.empty(len(y))
    fitted[0] = nan
    np.add(y[:-1], slope, out=fitted[1:])
    estimates = partial(_walk_estimates, y, fitted, 1, {"drift": slope})
    forecast = Forecast(y[-1] + slope * steps, fitted=fitted, spec="drift", estimates=estimates)
    if not task.quantiles:
        return forecast
    # The second term is the uncertainty of the slope.
    variance = _variance(y[1:] - fitted[1:], 1) * steps * (1 + steps / changes)
    return with_normal_quantiles(forecast, task, np.sqrt(variance))


def mean(task: Task) -> Forecast:
    """The mean of the training values."""
    y, n = task.y, len(task.y)
    level = np.add.reduce(y, keepdims=True) / n
    estimates = partial(_mean_estimates, y, level[0])
    forecast = Forecast(
        level.repeat(task.horizon), fitted=level.repeat(n), spec="mean", estimates=estimates
    )
    if not task.quantiles:
        return forecast
    sd = np.full(task.horizon, sqrt(_variance(y - level, 1) * (1 + 1 / n)))
    return with_normal_quantiles(forecast, task, sd, df=n - 1)


def _random_walk(task: Task, lag: int, spec: str) -> Forecast:
    """A random walk at the given lag: y(t) = y(t - lag) + e(t)."""
    y = task.y
    fitted = np.concatenate((_nans(lag), y[:-lag]))
    estimates = partial(_walk_estimates, y, fitted, lag, {})
    forecast = Forecast(
        y[_repeated_positions(lag, task.horizon)], None, None, fitted, spec, estimates=estimates
    )
    if not task.quantiles:
        return forecast
    variance = _variance(y[lag:] - y[:-lag], 0) * np.ceil(_steps(task.horizon) / lag)
    return with_normal_quantiles(forecast, task, np.sqrt(variance))


def _variance(residuals: Floats, estimated: int) -> float:
    df = len(residuals) - estimated
    return float(np.add.reduce(residuals * residuals)) / df if df > 0 else nan


def _walk_estimates(y: Floats, fitted: Floats, lag: int, coef: dict[str, float]) -> Estimates:
    def simulate(innovations: Floats) -> Floats:
        paths, horizon = innovations.shape
        changes = np.pad(innovations + coef.get("drift", 0.0), ((0, 0), (0, -horizon % lag)))
        walks = y[-lag:] + changes.reshape(paths, -1, lag).cumsum(axis=1)
        return walks.reshape(paths, -1)[:, :horizon]

    residuals = y - fitted
    return Estimates(residuals, simulate, dict(coef), sigma2=_variance(residuals[lag:], len(coef)))


def _mean_estimates(y: Floats, level: float) -> Estimates:
    residuals, simulate = y - level, partial(np.add, level)
    return Estimates(residuals, simulate, {"mean": level}, sigma2=_variance(residuals, 1))


@lru_cache
def _nans(length: int) -> Floats:
    return np.full(length, nan)


@lru_cache
def _steps(horizon: int) -> Floats:
    return np.arange(1.0, horizon + 1)


@lru_cache
def _repeated_positions(lag: int, horizon: int) -> Ints:
    """The position, counted from the end, of the value that each step repeats."""
    return np.arange(horizon) % lag - lag
