"""A dataset with room for the future, so that a real forecast is one more fold."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Floats, Ints, Times, offsets_of, ranges
from bench.core.dataset import Dataset, Folds, FutureRows
from bench.core.errors import InputError

MOST_FORECASTS = 50_000_000
MOST_HORIZON = 100_000


def extend(
    whole: Dataset, series: Ints, horizon: int, future: FutureRows | None, with_regressors: bool
) -> tuple[Dataset, Folds]:
    """The given series with `horizon` unknown values after each, and a fold that ends on them."""
    if horizon > MOST_HORIZON or horizon * len(series) > MOST_FORECASTS:
        raise InputError(
            f"{whole.name}: a forecast may have at most {MOST_HORIZON:,} steps, and "
            f"{MOST_FORECASTS:,} values in all. Use a shorter --horizon."
        )
    dataset = replace(whole, future=future).take(series)
    offsets = offsets_of(dataset.lengths + horizon)
    known, end = ranges(offsets[:-1], dataset.lengths), offsets[1:] - horizon
    folds = Folds(np.arange(len(series)), offsets[:-1], end, horizon, origin=np.zeros_like(end))
    ahead = folds.test_rows

    values = np.full(offsets[-1], np.nan)
    values[known] = dataset.values
    times = np.empty(offsets[-1], dataset.times.dtype)
    times[known] = dataset.times
    times[ahead] = dataset.calendar.advance(times[end - 1, None], np.arange(1, horizon + 1))
    regressors = None
    if with_regressors and dataset.regressors is not None:
        regressors = np.empty((offsets[-1], len(dataset.regressor_names)))
        regressors[known] = dataset.regressors
        regressors[ahead] = _future_regressors(dataset, times[ahead])
    names = () if regressors is None else dataset.regressor_names
    extended = replace(
        dataset,
        offsets=offsets,
        values=values,
        times=times,
        regressors=regressors,
        regressor_names=names,
        future=None,
    )
    return extended, folds


def _future_regressors(dataset: Dataset, times: Times) -> Floats:
    """(series, horizon, regressors), matched by series and time. None may be unknown."""
    import pandas as pd

    found = np.full((times.size, len(dataset.regressor_names)), np.nan)
    if (future := dataset.future) is not None:
        series = np.repeat(np.arange(len(times)), times.shape[1])
        wanted = pd.MultiIndex.from_arrays([series, times.ravel()])
        slots = wanted.get_indexer(pd.MultiIndex.from_arrays([future.series, future.times]))
        found[slots[slots >= 0]] = future.regressors[slots >= 0]
    found = found.reshape(*times.shape, -1)
    unknown = np.isnan(found)
    if unknown.any():
        covered = int(unknown.any(axis=(0, 2)).argmax())
        which, column = np.argwhere(unknown[:, covered])[0]
        (time,) = dataset.calendar.labels(times[which, covered : covered + 1])
        other_way = f"use --horizon {covered}" if covered else "choose a --model that takes none"
        raise InputError(
            f"{dataset.name}: the model needs the regressor '{dataset.regressor_names[column]}' "
            f"for series {dataset.ids[which]} at {time}. Give the next {times.shape[1]} periods' "
            f"regressors in a file with --future, or {other_way}. A plugin that ignores them "
            "should have `regressors: false`."
        )
    return found
