"""What scoring computes from the data alone: the scale of errors, and the reference forecasts.

No model is involved, so none of it changes with the roster.
"""

from math import ceil
from statistics import NormalDist

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.contract import Forecast
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import BLOCK_POINTS
from bench.core.seasonality import is_seasonal
from bench.data.alignment import EvenClock, may_be_uneven
from bench.data.fill import fill_missing
from bench.data.history import History, Inputs, rows_in_use


def training_values(dataset: Dataset, start: int, end: int) -> Floats:
    """A training window as the models see it, with its gaps filled.

    A sliding window that holds no value is extended back to the start of its series.
    """
    if np.isnan(dataset.values[start:end]).all():
        start = int(dataset.offsets[np.searchsorted(dataset.offsets, start, side="right") - 1])
    return fill_missing(dataset.values[start:end], dataset.season)


def seasonal_naive(dataset: Dataset, folds: Folds) -> Floats:
    """(folds, horizon): the seasonal naive forecast, or the naive one under a season of values."""
    lag = _lags(dataset, folds)[:, None]
    from_end = (folds.gap + np.arange(folds.horizon)) % lag - lag
    forecast = dataset.values[folds.end[:, None] + from_end]
    has_gaps = np.isnan(forecast).any(axis=1)
    for fold in np.flatnonzero(has_gaps):
        window = training_values(dataset, folds.start[fold], folds.end[fold])
        forecast[fold] = window[from_end[fold]]
    first = int(folds.start.min())
    part = slice(first, int(folds.end.max()) + folds.steps)
    if clock := EvenClock.of(dataset, dataset.season, part):
        start, end = folds.start - first, folds.end - first
        uneven = clock.is_uneven(np.maximum(end - dataset.season, start), end + folds.steps)
        has_times = folds.end + folds.steps <= dataset.offsets[folds.series + 1]
        for fold in np.flatnonzero((uneven | has_gaps) & has_times):
            if aligned := clock.window(start[fold], end[fold], folds.steps):
                y = aligned.values(dataset.values[part])[: aligned.length]
                if not np.isnan(y).all():
                    back = dataset.season if len(y) >= dataset.season else 1
                    steps = aligned.forecast_steps[folds.gap :]
                    forecast[fold] = fill_missing(y, dataset.season)[steps % back - back]
    return forecast


def naive2(dataset: Dataset, folds: Folds) -> Floats:
    """(folds, horizon): what the built-in `naive2` forecasts, on the roster or not."""
    # A fold that runs past its series' end has nothing to score.
    inside = np.flatnonzero(folds.end + folds.steps <= dataset.offsets[folds.series + 1])
    part, own = rows_in_use(dataset, folds[inside])
    history, forecast = History(part), np.full((len(folds), folds.steps), np.nan)
    aligned = may_be_uneven(dataset.calendar, dataset.season)
    inputs = Inputs(regressors=False, past_regressors=False, aligned=aligned)
    plain, lengths = history.is_plain(own, inputs), own.end - own.start
    for length in np.unique(lengths).tolist():
        alike, at_once = np.flatnonzero(lengths == length), ceil(BLOCK_POINTS / length)
        for some in np.split(alike, np.arange(at_once, len(alike), at_once)):
            if len(stacked := some[plain[some]]):
                y = history.stack(own.end[stacked], length, folds.steps).y
                forecast[inside[stacked]] = _naive2(y, dataset.season, folds.steps)
            if len(others := some[~plain[some]]):
                forecast[inside[others]] = _naive2_of_tasks(history, own[others], inputs)
    return np.maximum(forecast[:, folds.gap :], dataset.floors(folds.start, folds.end)[:, None])


def _naive2_of_tasks(history: History, folds: Folds, inputs: Inputs) -> Floats:
    """(folds, steps), for windows whose gaps must be filled, or that go on the even clock."""
    spans = zip(folds.start.tolist(), folds.end.tolist(), strict=True)
    windows = [(start, end, folds.steps) for start, end in spans]
    tasks = [history.task(*window, 0, inputs) for window in windows]
    forecast, lengths = np.empty((len(folds), folds.steps)), np.array([len(t.y) for t in tasks])
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        y, steps = np.array([tasks[at].y for at in alike]), max(tasks[at].horizon for at in alike)
        for at, point in zip(alike, _naive2(y, tasks[0].season, steps), strict=True):
            own = Forecast(point[: tasks[at].horizon])
            forecast[at] = history.restore(own, *windows[at], inputs).mean
    return forecast


@np.errstate(all="ignore")
def _naive2(y: Floats, season: int, steps: int) -> Floats:
    """Naive2 for many windows at once, a row for each: the last value, seasonally adjusted.

    The adjustment is a classical decomposition's, by ratios if the window is positive.
    """
    length, half = y.shape[1], season // 2
    forecast = np.repeat(y[:, -1:], steps, axis=1)
    if season == 1 or length < 3 * season:
        return forecast
    seasonal = is_seasonal(y, season)
    y = y[seasonal]
    sums = np.cumsum(np.column_stack((np.zeros(len(y)), y)), axis=1)
    trend = (sums[:, season:] - sums[:, :-season]) / season
    if season % 2 == 0:
        trend = (trend[:, 1:] + trend[:, :-1]) / 2
    middle, by_ratios = y[:, half : length - half], y.min(axis=1, keepdims=True) > 0
    detrended = np.zeros((len(y), ceil(length / season), season))
    by_time = detrended.reshape(len(y), ceil(length / season) * season)
    by_time[:, half : length - half] = np.where(by_ratios, middle / trend, middle - trend)
    indices = detrended.sum(axis=1) / np.bincount(np.arange(half, length - half) % season)
    last, ahead = np.hsplit(indices[:, np.arange(length - 1, length + steps) % season], [1])
    forecast[seasonal] = np.where(by_ratios, y[:, -1:] * ahead / last, y[:, -1:] + ahead - last)
    return forecast


def fallback(
    dataset: Dataset, folds: Folds, probabilities: tuple[float, ...]
) -> tuple[Floats, Floats]:
    """What a failed fold is scored with: `seasonal_naive`, and its normal quantiles.

    The shapes are (folds, horizon) and (folds, probabilities, horizon). After k seasons, the
    variance is k times the mean squared seasonal difference.
    """
    point = seasonal_naive(dataset, folds)
    deviation = np.zeros_like(point)
    if probabilities:
        variance = mean_change(dataset, folds, power=2)
        for fold in np.flatnonzero(has_gaps(dataset, folds)):
            window = training_values(dataset, folds.start[fold], folds.end[fold])
            lag = dataset.season if len(window) > dataset.season else 1
            variance[fold] = np.mean((window[lag:] - window[:-lag]) ** 2) if len(window) > 1 else 0
        steps = folds.gap + 1 + np.arange(folds.horizon)
        seasons_ahead = np.ceil(steps / _lags(dataset, folds)[:, None])
        deviation = np.sqrt(np.nan_to_num(variance)[:, None] * seasons_ahead)
    z = np.array([NormalDist().inv_cdf(probability) for probability in probabilities])
    quantiles = point[:, None] + z[:, None] * deviation[:, None]
    floor = dataset.floors(folds.start, folds.end)[:, None]
    return np.maximum(point, floor), np.maximum(quantiles, floor[:, None])


def mean_change(dataset: Dataset, folds: Folds, power: int) -> Floats:
    """The mean of |y[t] - y[t - season]| ** power over each training window's observed pairs.

    The season follows the calendar. The lag is 1 where the window has no seasonal pair.
    NaN where it has no pair at all.
    """
    first = folds.start.min()
    values = dataset.values[first : folds.end.max()]

    def at_lag(lag: int, start: Ints, end: Ints) -> Floats:
        changes = np.full(len(values), np.nan)
        changes[lag:] = np.abs(values[lag:] - values[:-lag]) ** power
        return window_means(changes, np.minimum(start + lag, end) - first, end - first)

    if clock := EvenClock.of(dataset, dataset.season, slice(first, folds.end.max())):
        earlier, paired = clock.a_season_before()
        changes = np.where(paired, np.abs(values - values[earlier]) ** power, np.nan)
        first_pairs = np.searchsorted(earlier, folds.start - first)
        means = window_means(changes, np.minimum(first_pairs, folds.end - first), folds.end - first)
    else:
        means = at_lag(dataset.season, folds.start, folds.end)
    if (no_pair := np.isnan(means)).any():
        means[no_pair] = at_lag(1, folds.start[no_pair], folds.end[no_pair])
    return means


def mean_size(dataset: Dataset, start: Ints, end: Ints) -> Floats:
    """The mean absolute value of each stretch `start:end` of the dataset's rows."""
    first = start.min()
    return window_means(np.abs(dataset.values[first : end.max()]), start - first, end - first)


def window_means(values: Floats, start: Ints, end: Ints) -> Floats:
    """The mean of the values that are present in each `values[start:end]`, or NaN if none is.

    Each window is summed alone. Differences of one running sum would lose a small series
    that follows a large one.
    """
    padded = np.append(values, 0.0)
    absent = np.isnan(padded)
    padded[absent] = 0.0
    gaps = np.flatnonzero(absent)
    counts = end - start - (np.searchsorted(gaps, end) - np.searchsorted(gaps, start))
    # Given start, end, start, end, ..., every other sum is a window's. The padding lets an end
    # lie past the last value.
    sums = np.add.reduceat(padded, np.column_stack((start, end)).ravel())[::2]
    return sums / np.where(counts > 0, counts, np.nan)


def _lags(dataset: Dataset, folds: Folds) -> Ints:
    return np.where(folds.end - folds.start < dataset.season, 1, dataset.season)


def has_gaps(dataset: Dataset, folds: Folds) -> Bools:
    """Whether each training window has a missing value."""
    first = folds.start.min()
    gaps = first + np.flatnonzero(np.isnan(dataset.values[first : folds.end.max()]))
    return np.searchsorted(gaps, folds.end) > np.searchsorted(gaps, folds.start)
