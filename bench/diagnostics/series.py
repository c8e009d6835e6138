"""The series under diagnosis, with a task that trains on all of it."""

import re
from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Bools, Floats, Times
from bench.core.contract import Task, all_quantiles
from bench.core.dataset import Dataset
from bench.data.fill import fill_missing, fill_regressors

LEVELS = (80.0, 95.0)
MIN_HORIZON = 10
LONG_SEASON = 24
"""The default horizon is two seasons, or one where the season is longer than this."""
_ABOUT_MISSING_VALUES = re.compile(r"\b(missing|absent|empty value)")


@dataclass(frozen=True)
class SingleSeries:
    dataset: str
    id: str
    observed: Floats
    """The values, with NaN where one is missing. In `task.y` those are filled."""
    task: Task
    nonnegative: bool
    known_steps: dict[str, int]
    """For each regressor, how many steps ahead the data holds its values."""

    @property
    def missing(self) -> Bools:
        return np.isnan(self.observed)


def single_series(dataset: Dataset, horizon: int | None, seed: int) -> SingleSeries:
    """The only series of `dataset`, set up to be forecast `horizon` steps past its end."""
    season, calendar = dataset.season, dataset.calendar
    horizon = horizon or max(season if season > LONG_SEASON else 2 * season, MIN_HORIZON)
    future_times = calendar.advance(dataset.times[-1:], np.arange(1, horizon + 1))
    future = _future_regressors(dataset, future_times)
    known_steps = np.isfinite(future).cumprod(axis=0).sum(axis=0).tolist()
    regressors = future_regressors = None
    if dataset.regressors is not None:
        regressors, future_regressors = fill_regressors(dataset.regressors, future)
    task = Task(
        read_only(fill_missing(dataset.values, season)),
        horizon,
        season,
        LEVELS,
        seed,
        dataset.times,
        future_times,
        calendar,
        regressors,
        future_regressors,
        dataset.regressor_names,
        seasons=dataset.seasons,
        quantiles=all_quantiles(LEVELS),
    )
    return SingleSeries(
        dataset=dataset.name,
        id=str(dataset.ids[0]),
        observed=dataset.values,
        task=task,
        nonnegative=dataset.nonnegative,
        known_steps=dict(zip(dataset.regressor_names, known_steps, strict=True)),
    )


def _future_regressors(dataset: Dataset, times: Times) -> Floats:
    """A row for each time and a column for each regressor, with NaN where the data has none."""
    future = np.full((len(times), len(dataset.regressor_names)), np.nan)
    if rows := dataset.future:
        _, wanted, given = np.intersect1d(times, rows.times, return_indices=True)
        future[wanted] = rows.regressors[given]
    return future


def notes_for_one_series(dataset: Dataset) -> tuple[str, ...]:
    """The dataset's notes, as they should read in the diagnosis of one of its series.

    A panel's counts of missing values are mostly about other series, so they are left out: step 1
    counts those of the series itself. Its other notes say that they cover the whole dataset.
    """
    if len(dataset.ids) == 1:
        return dataset.notes
    return tuple(
        f"In the whole dataset: {note}"
        for note in dataset.notes
        if not _ABOUT_MISSING_VALUES.search(note)
    )


def read_only(values: Floats) -> Floats:
    """A copy that a model cannot write to, as `Task.y` must be."""
    copy = np.array(values, np.float64)
    copy.flags.writeable = False
    return copy
