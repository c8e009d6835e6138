"""A forecast's quantiles: from a standard deviation, from simulated paths, or from past errors.

A prediction interval is a pair of quantiles, so nothing here treats intervals apart.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from math import ceil
from statistics import NormalDist

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.contract import Forecast, Task
from bench.core.errors import FitError
from bench.core.forecasts import Backtest

PATHS = 5_000  # puts the coverage of a 95% interval within about 0.3 points of its aim
STRATIFIED_PATHS = 2_000  # of `stratified_normals`, which need fewer
BLOCK_VALUES = 4_000_000  # paths times steps simulated at once: 32 MB
MOST_BLOCKS = 10  # a block of under 500 paths would say too little of the tails
REFITS = 24  # earlier origins at which a model that cannot be simulated is tried
FEWEST_ERRORS = 4  # below this, a spread is a guess
NO_INTERVALS = "No intervals: the training window is too short to estimate a variance."


def with_normal_quantiles(
    forecast: Forecast, task: Task, sd: Floats, df: int | None = None
) -> Forecast:
    """Add Gaussian quantiles about the mean, or Student's given `df`. A NaN `sd` adds a note."""
    if np.isnan(sd.item(0)):
        return _without_quantiles(forecast)
    spread = _standard_quantiles(task.quantiles, df) * sd[..., None, :]
    return replace(forecast, quantiles=forecast.mean[..., None, :] + spread)


def with_simulated_quantiles(
    forecast: Forecast,
    task: Task,
    simulate: Callable[[np.random.Generator, int], Floats],
    paths: int = PATHS,
) -> Forecast:
    """Add the quantiles of simulated futures. `simulate(rng, count)` gives (count, horizon).

    A long horizon is simulated in blocks of paths, to bound the memory, and the blocks' quantiles
    are averaged. `count` is always even.
    """
    rng = np.random.default_rng(task.seed)
    blocks = min(ceil(paths * task.horizon / BLOCK_VALUES), MOST_BLOCKS)
    count = 2 * ceil(paths / blocks / 2)
    each = [sample_quantiles(simulate(rng, count), task.quantiles) for _ in range(blocks)]
    return replace(forecast, quantiles=np.mean(each, axis=0) if blocks > 1 else each[0])


def stratified_normals(rng: np.random.Generator, count: int, horizon: int, sd: float) -> Floats:
    """(count, horizon) Gaussian innovations: a Latin hypercube, in antithetic pairs.

    Drawing them would take longer than using them, so one hypercube serves every fit. `rng` gives
    its steps an order and signs, so that the sampling errors of different series do not add up.
    """
    steps = _latin_hypercube(count, horizon)[rng.permutation(horizon)]
    steps *= np.copysign(sd, rng.random((horizon, 1)) - 0.5)
    return steps.T


@lru_cache(maxsize=2)
def _latin_hypercube(count: int, horizon: int) -> Floats:
    """(horizon, count): each row has `count` evenly spaced normal quantiles, shuffled.

    The second half of a row is minus the first. `count` must be even.
    """
    rng, half = np.random.default_rng(0), count // 2
    sizes = [NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(half)]
    draws = rng.permuted(np.tile(sizes, (horizon, 1)), axis=1)
    draws *= rng.choice((-1.0, 1.0), draws.shape)
    return np.concatenate((draws, -draws), axis=1)


def sample_quantiles(sample: Floats, probabilities: tuple[float, ...]) -> Floats:
    """A row for each probability, from each column's nearest order statistic.

    A tie goes outwards, so that p and 1 - p mirror each other. One sort is several times faster
    than `np.quantile`.
    """
    p, last = np.array(probabilities), len(sample) - 1
    from_end = np.ceil(np.minimum(p, 1 - p) * last - 0.5 - 1e-9).astype(np.int64)
    return np.sort(sample.T)[:, np.where(p < 0.5, from_end, last - from_end)].T


def bootstrap(
    forecast: Forecast, task: Task, model: Callable[[Task], Forecast] | None = None
) -> Forecast:
    """Replace a forecast's quantiles by ones that assume no distribution.

    A built-in's residuals are resampled and run through its own equations. Other models do not say
    how one error carries into the next, so `model` is refitted inside the training window instead.
    """
    if not task.quantiles or not is_sound(forecast, task):
        return forecast
    if forecast.estimates is None:
        if model is None:
            raise FitError(
                "This model gives no residuals to resample. Remove `intervals: bootstrap`."
            )
        errors = _error_quantiles(_past_errors(model, task), task.quantiles)
        return replace(forecast, quantiles=forecast.mean + errors)
    estimates = forecast.estimates()
    residuals = estimates.residuals[np.isfinite(estimates.residuals)]
    if len(residuals) < 2:
        return _without_quantiles(forecast)
    centred = residuals - residuals.mean()

    def simulate(rng: np.random.Generator, count: int) -> Floats:
        return estimates.simulate(rng.choice(centred, (count, task.horizon)))

    return with_simulated_quantiles(forecast, task, simulate)


def backtest_error_quantiles(
    backtest: Backtest, model: str, series: Ints, horizon: int, probabilities: tuple[float, ...]
) -> Floats:
    """(series, probabilities, horizon): the quantiles of a model's errors, from its backtest.

    A few origins cannot give a deviation for each series and step, so it is the product of the
    series' RMSE and a rising curve over the steps that all series share. Errors from one origin
    move together, so the shape is Student's t with a degree of freedom for each origin, and one
    more for the steps. A series with no errors borrows the typical ratio of RMSE to size. The
    result is NaN if no series has any.
    """
    from scipy.optimize import isotonic_regression
    from scipy.special import stdtrit

    dataset, gap = backtest.dataset, backtest.folds.gap
    squares, counts, origins = _squared_errors(backtest, model)
    with np.errstate(invalid="ignore", divide="ignore"):
        variance = squares.sum(axis=1) / counts.sum(axis=1)
        varied = variance > 0
        curve = (squares[varied] / variance[varied, None]).sum(axis=0) / counts[varied].sum(axis=0)
        if (unscored := np.isnan(variance)).any() and not unscored.all():
            sums = np.add.reduceat(np.nan_to_num(dataset.values) ** 2, dataset.offsets[:-1])
            size = sums / dataset.lengths
            typical = np.median(variance[varied] / size[varied]) if varied.any() else 0.0
            variance[unscored] = typical * size[unscored]

    by_step = np.ones(horizon)
    if len(tested := np.flatnonzero(np.isfinite(curve))):
        steps = np.arange(1, tested[-1] + gap + 2)
        rising = np.interp(steps, tested + gap + 1, isotonic_regression(curve[tested]).x)
        by_step = _continued(np.sqrt(rising), horizon)
    shape = stdtrit(np.maximum(origins[series, None], 1) + 1, probabilities)
    return np.asarray((shape * np.sqrt(variance[series, None]))[:, :, None] * by_step)


def _squared_errors(backtest: Backtest, model: str) -> tuple[Floats, Floats, Floats]:
    """Their sums and counts for each series and step, and each series' number of scored folds."""
    shape = (len(backtest.dataset.ids), backtest.folds.horizon)
    squares, counts, origins = np.zeros(shape), np.zeros(shape), np.zeros(shape[0])
    for block in backtest.blocks():
        folds = backtest.folds[block[model].fold]
        errors = backtest.dataset.values[folds.test_rows] - block[model].point
        np.add.at(squares, folds.series, np.nan_to_num(errors) ** 2)
        np.add.at(counts, folds.series, np.isfinite(errors))
        np.add.at(origins, folds.series, np.isfinite(errors).any(axis=1))
    return squares, counts, origins


def _continued(sd: Floats, horizon: int) -> Floats:
    """The first steps' deviations, over a horizon: past them it grows as a random walk's does."""
    beyond = sd[-1] * np.sqrt(np.arange(len(sd) + 1, horizon + 1) / len(sd))
    return np.concatenate((sd[:horizon], beyond))


def is_sound(forecast: Forecast, task: Task) -> bool:
    """Whether the point forecast is whole. A transform could hide a fault from the runner."""
    return np.shape(forecast.mean) == (task.horizon,) and bool(np.isfinite(forecast.mean).all())


def _without_quantiles(forecast: Forecast) -> Forecast:
    notes = (*forecast.notes, NO_INTERVALS)
    return replace(forecast, quantiles=None, notes=notes)


@lru_cache(maxsize=4096)
def _standard_quantiles(probabilities: tuple[float, ...], df: int | None) -> Floats:
    """A column of the standard normal's quantiles, or of Student's t's."""
    if df is None:
        return np.array([[NormalDist().inv_cdf(p)] for p in probabilities])
    from scipy.special import stdtrit

    return stdtrit(df, [[p] for p in probabilities])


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
        quantiles=(),
        times=task.times[past],
        future_times=task.times[future],
        regressors=None if task.regressors is None else task.regressors[past],
        future_regressors=None if task.regressors is None else task.regressors[future],
        past_regressors=None if task.past_regressors is None else task.past_regressors[past],
    )


def _error_quantiles(errors: Floats, probabilities: tuple[float, ...]) -> Floats:
    """The quantiles of each step's error: its own size, times a shape pooled over the steps.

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
    # Errors from neighbouring origins overlap, and are too few to show a skew.
    symmetric = np.concatenate((shape, -shape))[:, None]
    return sample_quantiles(symmetric, probabilities) * _continued(size, errors.shape[1])
