"""The series under diagnosis, with a task that trains on all of it."""

import re
from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, Times
from bench.core.contract import Task
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.data.alignment import EvenClock
from bench.data.extend import extend
from bench.data.history import History, Inputs
from bench.data.holidays import count_holidays

LEVELS = (80.0, 95.0)
MIN_HORIZON = 10
LONG_SEASON = 24
"""A longer season than this gets fewer cycles in the default horizon and in the correlogram."""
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
    forecast_times: Times
    forecast_steps: Ints
    """For each of `forecast_times`, the step of the task's forecast that it takes, from 0."""
    on_even_clock: "SingleSeries | None" = None
    """The series as models get it, if a week 53, a leap day or a clock change shifts its season."""

    @property
    def missing(self) -> Bools:
        return np.isnan(self.observed)


def single_series(dataset: Dataset, spec: DatasetSpec, seed: int) -> SingleSeries:
    """The only series of `dataset`, set up to be forecast past its end."""
    season, length = dataset.season, len(dataset.values)
    usual_horizon = max(season if season > LONG_SEASON else 2 * season, MIN_HORIZON)
    horizon = spec.split.horizon or usual_horizon
    # No regressor's future is demanded yet, since the best model may not use it.
    extended, _ = extend(dataset, np.array([0]), horizon, True, np.zeros((1, horizon), bool))
    future = np.empty((horizon, 0)) if extended.regressors is None else extended.regressors[length:]
    if spec.holidays:  # They are the last regressor, and are known for any date.
        future[:, -1] = count_holidays(extended.times[length:], dataset, spec)
    history, inputs = History(extended, LEVELS), Inputs(past_regressors=False)
    known_steps = np.isfinite(future).cumprod(axis=0).sum(axis=0).tolist()
    steps = dict(zip(dataset.regressor_names, known_steps, strict=True))
    task = history.task(0, length, horizon, seed, inputs).with_indicators()
    for category, labels in dataset.categories.items():
        steps |= {f"{category}={label}": steps[category] for label in labels if category in steps}
    series = SingleSeries(
        dataset=dataset.name,
        id=str(dataset.ids[0]),
        observed=dataset.values,
        task=task,
        nonnegative=bool(dataset.floors(dataset.offsets[:1], dataset.offsets[1:])[0] == 0),
        known_steps={name: steps[name] for name in task.regressor_names},
        forecast_times=extended.times[length:],
        forecast_steps=np.arange(horizon),
    )
    clock = EvenClock.of(extended, season)
    if clock and (window := clock.window(0, length, horizon)):
        aligned = history.task(0, length, horizon, seed, inputs._replace(aligned=True))
        even = replace(
            series,
            observed=window.values(extended.values)[: window.length],
            task=aligned.with_indicators(),
            forecast_steps=window.forecast_steps,
        )
        return replace(series, on_even_clock=even)
    return series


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
