"""Whether demand is intermittent, which decides the default metric and some models' aim."""

from collections.abc import Sequence

import numpy as np

from bench.core.arrays import Floats, Ints, offsets_of
from bench.core.contract import Task

INTERMITTENT_INTERVAL = 1.32
"""The mean interval between demands from which Syntetos, Boylan and Croston (2005) say so."""
INTERMITTENT_SHARE = 0.2
"""A panel with this share of intermittent series counts as intermittent."""


def mean_intervals(values: Floats, start: Ints, end: Ints) -> Floats:
    """The mean number of periods between demands in each `values[start:end]`; NaN if it has none.

    The zeros before a launch and after a product's end are no intervals between demands.
    """
    if not (values == 0).any():
        return np.ones(len(start))
    place = offsets_of(~np.isnan(values))
    demands = np.append(place[np.flatnonzero(np.abs(values) > 0)], place[-1])
    first, stop = np.searchsorted(demands, place[start]), np.searchsorted(demands, place[end])
    intervals, span = stop - first - 1, demands[stop - 1] - demands[first]
    # One demand has no interval, so the window's length stands for it.
    means = np.where(intervals > 0, span / np.maximum(intervals, 1), place[end] - place[start])
    return np.where(stop > first, means, np.nan)


def is_intermittent(values: Floats, start: Ints, end: Ints) -> bool:
    """Whether enough of these windows are intermittent for the panel to count as such."""
    intervals = mean_intervals(values, start, end)
    intervals = intervals[~np.isnan(intervals)]
    return bool(
        len(intervals) and np.mean(intervals >= INTERMITTENT_INTERVAL) >= INTERMITTENT_SHARE
    )


def has_intermittent_demand(tasks: Sequence[Task]) -> bool:
    """The same for the training windows of a panel."""
    offsets = offsets_of(np.array([len(task.y) for task in tasks]))
    return is_intermittent(np.concatenate([task.y for task in tasks]), offsets[:-1], offsets[1:])
