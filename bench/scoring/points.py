"""Forecasts beside their actuals, and the in-sample scales of their folds."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bench.core.arrays import Bools, Floats, Ints
from bench.core.dataset import Dataset, Folds
from bench.core.results import Backtest, Block

ROUNDING = 1e-13
"""Changes this small beside the values are floating-point noise, so the history is flat."""


@dataclass(frozen=True)
class Points:
    """Some folds of consecutive series. Arrays broadcast to (folds, models, horizon)."""

    dataset: Dataset
    folds: Folds
    forecast: Floats
    lower: Floats
    """(folds, models, levels, horizon)"""
    upper: Floats

    @cached_property
    def firsts(self) -> Ints:
        """Where each series' folds start."""
        return np.flatnonzero(np.diff(self.folds.series, prepend=-1))

    @cached_property
    def counts(self) -> Ints:
        """How many folds each series has."""
        return np.diff(self.firsts, append=len(self.folds))

    @cached_property
    def actual(self) -> Floats:
        rows = self.folds.test_rows
        inside = rows < self.dataset.offsets[self.folds.series + 1, None]
        return np.where(inside, self.dataset.values.take(rows, mode="clip"), np.nan)[:, None]

    @cached_property
    def observed(self) -> Bools:
        return ~np.isnan(self.actual)

    @cached_property
    def error(self) -> Floats:
        return self.actual - self.forecast

    @cached_property
    def size(self) -> Floats:
        return np.abs(self.error)

    @cached_property
    def naive_mae(self) -> Floats:
        return naive_scale(self.dataset, self.folds, power=1)[:, None, None]

    @cached_property
    def naive_mse(self) -> Floats:
        return naive_scale(self.dataset, self.folds, power=2)[:, None, None]


def points_of(dataset: Dataset, folds: Folds, block: Block, rows: Ints, models: Ints) -> Points:
    """The given rows and models of a block. `folds` is all of the dataset's."""
    which = np.ix_(rows, models)
    chosen = folds[block.span][rows]
    return Points(dataset, chosen, block.forecast[which], block.lower[which], block.upper[which])


def stream(backtest: Backtest, folds: Bools, models: Ints) -> Iterator[Points]:
    """The given folds and models of a backtest, a block at a time."""
    for block in backtest.blocks():
        rows = np.flatnonzero(folds[block.span])
        if len(rows):
            yield points_of(backtest.dataset, backtest.folds, block, rows, models)


def naive_scale(dataset: Dataset, folds: Folds, power: int) -> Floats:
    """The mean of |y[t] - y[t - season]| ** power over each training window's observed pairs.

    The lag is 1 where the window has no seasonal pair. NaN where the history is flat.
    """
    first = folds.start.min()
    values = dataset.values[first : folds.end.max()]
    start, end = folds.start - first, folds.end - first
    scale = _mean_change(values, start, end, dataset.season, power)
    if (pairless := np.isnan(scale)).any():
        scale[pairless] = _mean_change(values, start[pairless], end[pairless], 1, power)
    noise = ROUNDING * _window_means(np.abs(values), start, end)
    return np.where(scale > noise**power, scale, np.nan)


def _mean_change(values: Floats, start: Ints, end: Ints, lag: int, power: int) -> Floats:
    changes = np.full(len(values), np.nan)
    changes[lag:] = np.abs(values[lag:] - values[:-lag]) ** power
    return _window_means(changes, np.minimum(start + lag, end), end)


def _window_means(values: Floats, start: Ints, end: Ints) -> Floats:
    """The mean of what is present in each `values[start:end]`, or NaN.

    Each window is summed alone. Differences of one running sum would lose a small series
    that follows a large one.
    """
    padded = np.append(values, 0.0)
    absent = np.isnan(padded)
    padded[absent] = 0.0
    gaps = np.flatnonzero(absent)
    counts = end - start - (np.searchsorted(gaps, end) - np.searchsorted(gaps, start))
    sums = np.add.reduceat(padded, np.column_stack((start, end)).ravel())[::2]
    return sums / np.where(counts > 0, counts, np.nan)
