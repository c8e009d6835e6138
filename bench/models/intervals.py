"""Prediction intervals: from a standard deviation, from simulated paths, or from past errors."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from statistics import NormalDist

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Forecast, Task
from bench.core.errors import FitError

Bounds = tuple[Floats, Floats]
"""Lower and upper, each with a row for each level and a column for each step."""

PATHS = 5_000  # puts the coverage of a 95% interval within about 0.3 points of its aim
REFITS = 24  # earlier origins at which a model that cannot be simulated is tried
FEWEST_ERRORS = 4  # below this, a spread is a guess
NO_INTERVALS = "No intervals: the training window is too short to estimate a variance."


def with_normal_bounds(
    forecast: Forecast, sd: Floats, levels: tuple[float, ...], degrees_of_freedom: int | None = None
) -> Forecast:
    """Add Gaussian bounds, or Student's given degrees of freedom. A NaN `sd` adds only a note."""
    if np.isnan(sd[0]):
        return replace(forecast, notes=(*forecast.notes, NO_INTERVALS))
    reach = _quantiles(tuple(levels), degrees_of_freedom) * sd
    return replace(forecast, lower=forecast.mean - reach, upper=forecast.mean + reach)


def sample_bounds(paths: Floats, levels: tuple[float, ...]) -> Bounds:
    """The central quantiles of each column. One sort is several times faster than `np.quantile`."""
    ordered = np.sort(paths.T)
    ranks = np.rint((1 - np.array(levels) / 100) / 2 * (len(paths) - 1)).astype(np.int64)
    return ordered[:, ranks].T, ordered[:, -1 - ranks].T


def bootstrap(
    forecast: Forecast, task: Task, model: Callable[[Task], Forecast] | None = None
) -> Forecast:
    """Replace a forecast's intervals by ones that assume no distribution.

    A built-in's residuals are resampled and run through its own equations. Other models do not say
    how one error carries into the next, so `model` is refitted inside the training window instead.
    """
    if not task.levels or not is_sound(forecast, task):
        return forecast
    if forecast.estimates is not None:
        estimates = forecast.estimates()
        residuals = estimates.residuals[np.isfinite(estimates.residuals)]
        if len(residuals) < 2:
            return replace(forecast, lower=None, upper=None, notes=(*forecast.notes, NO_INTERVALS))
        rng = np.random.default_rng(task.seed)
        paths = estimates.simulate(rng.choice(residuals - residuals.mean(), (PATHS, task.horizon)))
    elif model is not None:
        paths = forecast.mean + _likely_errors(_past_errors(model, task))
    else:
        raise FitError("This model gives no residuals to resample. Remove `intervals: bootstrap`.")
    lower, upper = sample_bounds(paths, task.levels)
    return replace(forecast, lower=lower, upper=upper)


def is_sound(forecast: Forecast, task: Task) -> bool:
    """Whether it is safe to compute with. Arithmetic could hide a fault from the runner's check."""
    shape = (len(task.levels), task.horizon)
    return (
        np.shape(forecast.mean) == (task.horizon,)
        and bool(np.isfinite(forecast.mean).all())
        and all(
            side is None or np.shape(side) == shape for side in (forecast.lower, forecast.upper)
        )
    )


@lru_cache(maxsize=4096)
def _quantiles(levels: tuple[float, ...], degrees_of_freedom: int | None) -> Floats:
    """A column of upper quantiles, one for each level."""
    shares = [[0.5 + level / 200] for level in levels]
    if degrees_of_freedom is None:
        return np.array([NormalDist().inv_cdf(share) for (share,) in shares]).reshape(-1, 1)
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, shares)


def _past_errors(model: Callable[[Task], Forecast], task: Task) -> Floats:
    """(origins, horizon) errors from the later half of the window; NaN where there is none."""
    n = len(task.y)
    first = max((n + 1) // 2, n - REFITS * task.horizon)
    ends = np.unique(np.linspace(first, n - 1, REFITS if first < n else 0).astype(np.int64))
    errors = np.full((len(ends), task.horizon), np.nan)
    for row, end in zip(errors, ends, strict=True):
        earlier = _cut(task, int(end))
        try:
            forecast = model(earlier)
        except Exception:  # foreign code has no common way to say that a window is too short
            continue
        if is_sound(forecast, earlier):
            row[: earlier.horizon] = task.y[end : end + earlier.horizon] - forecast.mean
    return errors


def _cut(task: Task, end: int) -> Task:
    """The task as it stood after `end` values, forecasting no further than the window's end."""
    past, future = slice(end), slice(end, end + task.horizon)
    y = task.y[past].copy()
    y.flags.writeable = False
    return replace(
        task,
        y=y,
        horizon=len(task.y[future]),
        levels=(),
        times=task.times[past],
        future_times=task.times[future],
        regressors=None if task.regressors is None else task.regressors[past],
        future_regressors=None if task.regressors is None else task.regressors[future],
    )


def _likely_errors(errors: Floats) -> Floats:
    """A sample of errors for every step: each step's own size, and a shape pooled over steps.

    Past the last step with enough errors, the size grows as a random walk's does.
    """
    seen = int((np.isfinite(errors).sum(axis=0) >= FEWEST_ERRORS).sum())
    if not seen:
        raise FitError(
            f"Intervals for this model need {FEWEST_ERRORS} refits inside the training window, "
            "which is too short for that. Raise `min_train`."
        )
    size = np.sqrt(np.nanmean(errors[:, :seen] ** 2, axis=0))
    shape = errors[:, :seen] / np.where(size > 0, size, 1.0)
    shape = shape[np.isfinite(shape)]
    beyond = size[-1] * np.sqrt(np.arange(seen + 1, errors.shape[1] + 1) / seen)
    # Errors from neighbouring origins overlap, and are too few to show a skew.
    return np.outer(np.concatenate((shape, -shape)), np.concatenate((size, beyond)))
