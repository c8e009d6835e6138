"""The folds that imported forecasts set, where the config states no split."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Bools, Ints, offsets_of, ranges
from bench.core.dataset import Dataset, Folds, origins_from_end
from bench.core.specs import SplitSpec
from bench.core.text import plural
from bench.data.default_split import Sizes, least_sizes, usual_sizes
from bench.data.imported.forecasts import ImportedForecasts
from bench.data.splits import Placement, folds_at
from bench.data.wording import left_out


def folds_of(imported: ImportedForecasts, dataset: Dataset, split: SplitSpec) -> Folds:
    """The folds for which these forecasts are complete, as far as the actuals go."""
    least = least_sizes(dataset, split).min_train
    if imported.end is None:
        end, sizes, gap = _tiled(imported, dataset, split)
    else:
        end, horizon, gap = _at_own_cutoffs(imported.end, imported, dataset, least)
        sizes = Sizes(horizon, least)
    if not len(end):
        raise split.where.error(
            f"{imported.label} has no forecast of dataset '{dataset.name}' with at least "
            f"{plural(least, 'value')} before it, for the other models to train on."
        )
    series = _series_of(end - 1, dataset)
    shared_clock = len(dataset.ids) == 1 or (dataset.calendar.dated and dataset.horizon is None)
    placement = Placement(
        sizes,
        series,
        trained=end - dataset.offsets[series],
        origin=dataset.times[end - 1].astype(np.int64)
        if shared_clock
        else origins_from_end(series),
        shared_clock=shared_clock,
        spacing=f"set by {imported.label} (any key of `split` overrules)",
    )
    folds = folds_at(dataset, replace(split, gap=gap), placement)
    lacking = np.delete(dataset.ids, series)
    notes = left_out(lacking, f"with no whole fold in {imported.label}")
    return replace(folds, notes=(*folds.notes, *notes))


def _series_of(rows: Ints, dataset: Dataset) -> Ints:
    return np.searchsorted(dataset.offsets, rows, side="right") - 1


def _at_own_cutoffs(
    ends: Ints, imported: ImportedForecasts, dataset: Dataset, min_train: int
) -> tuple[Ints, int, int]:
    """The end of each fold's training window, the horizon and the gap.

    All folds share one gap and one horizon. The gap is that of most cutoffs. The horizon is the
    longest that half of them reach, since the latest have few actuals yet.
    """
    end, firsts = np.unique(ends, return_index=True)
    series = _series_of(end - 1, dataset)
    trainable = end - dataset.offsets[series] >= min_train
    if not trainable.any():
        return end[:0], 0, 0
    gap = int(np.bincount((imported.target[firsts] - end)[trainable]).argmax())
    end, series = end[trainable], series[trainable]
    steps_covered, unfinished = np.zeros(len(end), np.int64), np.arange(len(end))
    while len(unfinished):
        rows = end[unfinished] + gap + steps_covered[unfinished]
        inside = rows < dataset.offsets[series[unfinished] + 1]
        unfinished, rows = unfinished[inside], rows[inside]
        has_forecast = imported.rows_for(rows, end[unfinished]) >= 0
        unfinished = unfinished[has_forecast | np.isnan(dataset.values[rows])]
        steps_covered[unfinished] += 1
    horizons = np.sort(steps_covered[steps_covered > 0])
    horizon = int(horizons[len(horizons) // 2])
    return end[steps_covered >= horizon], horizon, gap


def _tiled(
    imported: ImportedForecasts, dataset: Dataset, split: SplitSpec
) -> tuple[Ints, Sizes, int]:
    """Folds laid end to end over forecasts that have no cutoffs, back from the last of them.

    The horizon is the usual one, or the longest at which whole folds hold over half the forecasts.
    """
    covered = np.isnan(dataset.values)
    covered[imported.target] = True
    series = _series_of(imported.target, dataset)
    position = imported.target - dataset.offsets[series]
    usual = usual_sizes(dataset, split)
    min_train = usual.min_train
    if not (position >= min_train).any():
        min_train = least_sizes(dataset, split).min_train
    usable = int((position >= min_train).sum())
    # On a shared calendar every series counts back from the same time, so that cutoffs are shared.
    last = np.zeros(len(dataset.ids), np.int64)
    np.maximum.at(last, series, position + 1)
    if dataset.calendar.dated:
        last += _steps_to_latest(dataset, last)
    end = np.empty(0, np.int64)
    for horizon in range(usual.horizon, 0, -1):
        end = _whole_tiles(dataset, covered, last, Sizes(horizon, min_train))
        if 2 * len(end) * horizon > usable:
            break
    return end, Sizes(horizon, min_train), 0


def _steps_to_latest(dataset: Dataset, counts: Ints) -> Ints:
    """The steps from each series' value number `counts` to the latest time among those values."""
    times = dataset.times[dataset.offsets[:-1] + np.maximum(counts - 1, 0)]
    clock = np.unique(dataset.times[dataset.times <= times[counts > 0].max()])
    return np.where(counts > 0, len(clock) - 1 - np.searchsorted(clock, times), 0)


def _whole_tiles(dataset: Dataset, covered: Bools, last: Ints, sizes: Sizes) -> Ints:
    """The training ends of the folds that count back from `last` and are covered throughout."""
    counts = np.maximum((last - sizes.min_train) // sizes.horizon, 0)
    series = np.repeat(np.arange(len(counts)), counts)
    trained = last[series] + sizes.horizon * ranges(-counts, counts)
    inside = trained + sizes.horizon <= dataset.lengths[series]
    end = (dataset.offsets[series] + trained)[inside]
    running = offsets_of(covered.astype(np.int64))
    return np.asarray(end[running[end + sizes.horizon] - running[end] == sizes.horizon])
