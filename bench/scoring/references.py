"""What scoring computes from the data alone: the scale of errors, and the reference forecasts.

No model is involved, so none of it changes with the roster.
"""

import numpy as np
from scipy.special import ndtri

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset, Folds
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
    from bench.engine.compiled import ensure_compiled
    from bench.models.theta import naive2 as model

    ensure_compiled(["ets"], lambda _: None)
    # A fold that runs past its series' end has nothing to score.
    inside = np.flatnonzero(folds.end + folds.steps <= dataset.offsets[folds.series + 1])
    part, own = rows_in_use(dataset, folds[inside])
    history, forecast = History(part), np.full((len(folds), folds.horizon), np.nan)
    aligned = may_be_uneven(dataset.calendar, dataset.season)
    inputs = Inputs(regressors=False, past_regressors=False, aligned=aligned)
    for fold, start, end in zip(inside, own.start.tolist(), own.end.tolist(), strict=True):
        answer = model(history.task(start, end, folds.steps, 0, inputs))
        forecast[fold] = history.restore(answer, start, end, folds.steps, inputs).mean[folds.gap :]
    return np.maximum(forecast, dataset.floors(folds.start, folds.end)[:, None])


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
    quantiles = point[:, None] + ndtri(probabilities)[:, None] * deviation[:, None]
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
