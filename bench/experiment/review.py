"""Which series' forecasts a person should look at before they are used."""

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset

NEAR_ZERO = 0.01
"""A forecast under this share of a series' recent mean is as good as zero."""
UNLIKELY = 0.05
"""Closing zeros are unusual if their series' own rate of zeros makes them rarer than this."""
FEWEST_EARLIER = 12
"""With fewer values before it, a last value outside their range is no surprise."""


def series_to_review(whole: Dataset, series: Ints, forecast: Floats) -> dict[str, Ints]:
    """For each reason that applies, its series. `forecast` has a row for each of `series`."""
    dataset = whole.take(series)
    outside = _far_outside(dataset.values, dataset, forecast)
    zeros = _ends_in_unusual_zeros(dataset)
    reasons = {
        "the forecast lies far outside the history": outside,
        "the forecast is all zeros, though recent values are not": _written_off(dataset, forecast),
        "the history ends in unusual zeros": zeros,
        "the last value lies far outside the earlier ones": _ends_in_an_outlier(dataset) & ~zeros,
    }
    return {reason: series[applies] for reason, applies in reasons.items() if applies.any()}


def _far_outside(history: Floats, dataset: Dataset, values: Floats) -> Bools:
    """Whether any of a series' row of `values` lies far outside its part of `history`.

    Far is beyond the history's range by more than that range, and by over half its largest value.
    """
    low, high = (op.reduceat(history, dataset.offsets[:-1]) for op in (np.fmin, np.fmax))
    margin = np.maximum(high - low, np.maximum(high, -low) / 2)
    return (values.max(axis=1) > high + margin) | (values.min(axis=1) < low - margin)


def _ends_in_an_outlier(dataset: Dataset) -> Bools:
    """For each series, whether its last value lies far outside the earlier ones.

    Many models carry the last value forward, be it a one-off order or a part of a period.
    """
    is_last = _steps_to_end(dataset) == 0
    earlier = np.where(is_last, np.nan, dataset.values)
    outside = _far_outside(earlier, dataset, dataset.values[is_last, None])
    return outside & (dataset.lengths > FEWEST_EARLIER)


def _written_off(dataset: Dataset, forecast: Floats) -> Bools:
    """For each series, whether its forecast is near zero beside its recent values.

    Recent values are those of the last horizon, or the last season if that is longer.
    """
    recent = np.minimum(max(forecast.shape[1], dataset.season), dataset.lengths)
    is_recent = _steps_to_end(dataset) < np.repeat(recent, dataset.lengths)
    sizes = np.where(is_recent, np.abs(np.nan_to_num(dataset.values)), 0.0)
    mean_size = np.add.reduceat(sizes, dataset.offsets[:-1]) / recent
    return np.asarray(np.abs(forecast).max(axis=1) < NEAR_ZERO * mean_size)


def _ends_in_unusual_zeros(dataset: Dataset) -> Bools:
    """For each series, whether it ends in an unlikely run of zeros, longer than any before.

    Zeros before a series' first other value are no part of its life.
    """
    values, starts = dataset.values, dataset.offsets[:-1]
    rows, zero = np.arange(len(values)), values == 0
    other = ~zero & ~np.isnan(values)
    first = np.minimum.reduceat(np.where(other, rows, len(rows)), starts)
    last = np.maximum.reduceat(np.where(other, rows, -1), starts)
    before_last = rows < np.repeat(last, dataset.lengths)
    earlier = zero & (rows > np.repeat(first, dataset.lengths)) & before_last

    zeros_so_far = np.cumsum(zero)
    run_length = zeros_so_far - np.maximum.accumulate(np.where(other, zeros_so_far, 0))
    closing = np.where(last >= 0, run_length[dataset.offsets[1:] - 1], 0)
    longest = np.maximum.reduceat(np.where(earlier, run_length, 0), starts)
    zeros, others = (np.add.reduceat(cells.astype(np.int64), starts) for cells in (earlier, other))
    rate = (zeros + 0.5) / (zeros + others + 1)  # Jeffreys' estimate, which is never 0
    return np.asarray((closing > longest) & (rate**closing < UNLIKELY))


def _steps_to_end(dataset: Dataset) -> Ints:
    return np.repeat(dataset.offsets[1:] - 1, dataset.lengths) - np.arange(len(dataset.values))
