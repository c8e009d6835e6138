"""The one series of a diagnosis, and all of it as a model's task."""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.core.contract import Task
from bench.core.dataset import Dataset
from bench.data.fill import fill_missing, fill_regressors

LEVELS = (80.0, 95.0)
LEAST_HORIZON = 10
LONG_SEASON = 24


@dataclass(frozen=True)
class Series:
    dataset: str
    id: str
    observed: Floats
    """NaN where a value is missing. `task.y` has them filled."""
    task: Task
    nonnegative: bool
    knows_future: bool
    """False where declared regressors have no future values, so that no forecast is real."""

    @property
    def missing(self) -> Bools:
        return np.isnan(self.observed)


def series_of(dataset: Dataset, horizon: int | None, seed: int) -> Series:
    """`dataset` has one series. The default horizon is two seasons, or one long one."""
    season, calendar = dataset.season, dataset.calendar
    horizon = horizon or max(season if season > LONG_SEASON else 2 * season, LEAST_HORIZON)
    future_times = calendar.advance(dataset.times[-1:], np.arange(1, horizon + 1))
    regressors, future, knows_future = None, None, True
    if dataset.regressors is not None:
        future = np.full((horizon, len(dataset.regressor_names)), np.nan)
        if rows := dataset.future:
            _, wanted, given = np.intersect1d(future_times, rows.times, return_indices=True)
            future[wanted] = rows.regressors[given]
        known = int(np.isfinite(future).all(axis=1).cumprod().sum())
        knows_future, horizon = known > 0, max(known, 1)
        regressors, future = fill_regressors(dataset.regressors, future[:horizon])
    task = Task(
        read_only(fill_missing(dataset.values, season)),
        horizon,
        season,
        LEVELS,
        seed,
        dataset.times,
        future_times[:horizon],
        calendar,
        regressors,
        future,
        dataset.regressor_names,
    )
    return Series(
        dataset.name, str(dataset.ids[0]), dataset.values, task, dataset.nonnegative, knows_future
    )


def read_only(values: Floats) -> Floats:
    copy = np.array(values, np.float64)
    copy.flags.writeable = False
    return copy
