"""A dataset with room for the future, so that a real forecast is one more fold."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Floats, Ints, Times, offsets_of, ranges
from bench.core.dataset import Dataset, Folds, FutureRows
from bench.core.errors import InputError


def extend(
    whole: Dataset, series: Ints, horizon: int, future: FutureRows | None, with_regressors: bool
) -> tuple[Dataset, Folds]:
    """The given series with `horizon` unknown values after each, and a fold that ends on them."""
    dataset = replace(whole, future=future).take(series)
    future, lengths = dataset.future, dataset.lengths
    if not with_regressors:
        dataset = replace(dataset, regressors=None, regressor_names=())
    everyone, offsets = np.arange(len(series)), offsets_of(lengths + horizon)
    last_rows = np.repeat(dataset.offsets[1:] - 1, lengths + horizon)
    rows = np.minimum(ranges(dataset.offsets[:-1], lengths + horizon), last_rows)
    extended = dataset.excerpt(everyone, rows, offsets)

    end = offsets[1:] - horizon
    folds = Folds(everyone, offsets[:-1], end, horizon, origin=np.zeros_like(end))
    ahead, times = folds.test_rows, extended.times
    times[ahead] = dataset.calendar.advance(times[end - 1, None], np.arange(1, horizon + 1))
    extended.values[ahead] = np.nan
    if extended.past_regressors is not None:
        extended.past_regressors[ahead] = np.nan
    if extended.regressors is not None:
        extended.regressors[ahead] = _future_regressors(
            replace(dataset, future=future), times[ahead]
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
