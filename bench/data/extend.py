"""A dataset with room for the future, so that a real forecast is one more fold."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, Times, offsets_of, ranges
from bench.core.dataset import Dataset, Folds
from bench.core.errors import InputError


def extend(
    whole: Dataset,
    series: Ints,
    horizon: int,
    with_regressors: bool,
    needed: Bools | None = None,
) -> tuple[Dataset, Folds]:
    """The given series with `horizon` unknown values after each, and a fold that ends on them.

    `needed` marks the (series, step) pairs whose regressors must be known; by default, all.
    """
    dataset = whole.take(series)
    everyone, lengths = np.arange(len(series)), dataset.lengths + horizon
    offsets, last_rows = offsets_of(lengths), np.repeat(dataset.offsets[1:] - 1, lengths)
    rows = np.minimum(ranges(dataset.offsets[:-1], lengths), last_rows)
    extended = dataset.excerpt(everyone, rows, offsets)
    if not with_regressors:
        extended = replace(extended, regressors=None, regressor_names=())

    end = offsets[1:] - horizon
    folds = Folds(everyone, offsets[:-1], end, horizon, origin=np.zeros_like(end))
    ahead, times = folds.test_rows, extended.times
    times[ahead] = dataset.calendar.advance(times[end - 1, None], np.arange(1, horizon + 1))
    extended.values[ahead] = np.nan
    if extended.past_regressors is not None:
        extended.past_regressors[ahead] = np.nan
    if extended.regressors is not None:
        needed = np.ones(ahead.shape, bool) if needed is None else needed
        extended.regressors[ahead] = _future_regressors(dataset, times[ahead], needed)
    return extended, folds


def _future_regressors(dataset: Dataset, times: Times, needed: Bools) -> Floats:
    """(series, horizon, regressors), matched by series and time. NaN only where not `needed`."""
    import pandas as pd

    found = np.full((times.size, len(dataset.regressor_names)), np.nan)
    if (future := dataset.future) is not None:
        series = np.repeat(np.arange(len(times)), times.shape[1])
        wanted = pd.MultiIndex.from_arrays([series, times.ravel()])
        slots = wanted.get_indexer(pd.MultiIndex.from_arrays([future.series, future.times]))
        found[slots[slots >= 0]] = future.regressors[slots >= 0]
    found = found.reshape(*times.shape, -1)
    unknown = np.isnan(found) & needed[:, :, None]
    if unknown.any():
        gaps = np.argwhere(unknown)
        steps_known = needed.cumsum(axis=1)[gaps[:, 0], gaps[:, 1]] - 1
        (which, step, column), covered = gaps[steps_known.argmin()], steps_known.min()
        (time,) = dataset.calendar.labels(times[which, step : step + 1])
        other_way = f"use --horizon {covered}" if covered else "choose a --model that takes none"
        raise InputError(
            f"{dataset.name}: the model needs the regressor '{dataset.regressor_names[column]}' "
            f"for series {dataset.ids[which]} at {time}. Give the next {needed[which].sum()} "
            f"periods' regressors in a file with --future, or {other_way}. A plugin that ignores "
            "them should have `regressors: false`."
        )
    return found
