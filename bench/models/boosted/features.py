"""What the trees are told of each step from an origin: history, seasons, calendar and regressors.

Whatever could serve as a forecast is given as its distance from the autoregression's, since that
distance is what the trees have to predict.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Floats, Ints, offsets_of
from bench.models.boosted.examples import Origins, RunningMeans, Stack

CYCLES = 6  # earlier cycles of each season that are looked at
MOST_CATEGORIES = 250  # the trees have 255 bins
MANY_SERIES = 10  # with fewer, the day of the month only names single days
OVER_A_YEAR = np.timedelta64(400, "D")
YEAR_OF_WEEKS = np.timedelta64(364, "D")


class Feature(NamedTuple):
    values: NDArray[Any]
    is_category: bool = False


@dataclass(frozen=True)
class FeatureSet:
    """The choices made once for a panel, so that every part of it gets the same columns."""

    seasons: list[int]
    """Those that a typical series holds, each a whole number of the one before."""
    has_day_of_month: bool
    has_day_of_year: bool

    @classmethod
    def of(cls, stack: Stack) -> "FeatureSet":
        task = stack.tasks[int(np.argsort(stack.lengths)[len(stack.lengths) // 2])]
        calendar, lengths = task.calendar, sorted(each for each in task.seasons if each > 1)
        over_a_year = calendar.dated and task.times[-1] - task.times[0] > OVER_A_YEAR
        if over_a_year and calendar.within_day and lengths:
            lengths.append(int((task.times > task.times[-1] - YEAR_OF_WEEKS).sum()))
        seasons: list[int] = []
        for length in lengths:
            whole = length - length % seasons[-1] if seasons else length
            if whole + stack.horizon < len(task.y) and whole not in seasons:
                seasons.append(whole)
        has_days = calendar.unit in ("day", "business_day", "week")
        return cls(
            seasons,
            has_days and len(stack.tasks) >= MANY_SERIES,
            bool(over_a_year and stack.season > 1),
        )

    def table(
        self, origins: Origins, steps: Ints, linear: Floats, attributes: list[Feature]
    ) -> tuple[Floats, list[bool]]:
        """A row for each origin and each of its `steps`, and which columns are categories.

        `linear` is the autoregression's forecast of each. `attributes` go by series.
        """
        forecasts = (*_recent_levels(origins), *self._seasonal_forecasts(origins, steps))
        features = [
            Feature(steps),
            Feature(linear),
            *(Feature(origins.standardised(each) - linear) for each in forecasts),
            *map(Feature, _trend_and_noise(origins)),
            *self._calendar(origins, steps),
            *_regressors(origins, steps),
            *(Feature(values[origins.series], is_category) for values, is_category in attributes),
        ]
        table = np.empty((len(features), *linear.shape))
        for column, feature in zip(table, features, strict=True):
            column[:] = feature.values
        return table.reshape(len(features), -1).T, [each.is_category for each in features]

    def _seasonal_forecasts(self, origins: Origins, steps: Ints) -> Iterator[Floats]:
        """For each season, what earlier cycles did at the same point, in several simple ways."""
        first_season, cycle = origins.stack.season, np.arange(CYCLES)[:, None, None]
        for index, season in enumerate(self.seasons):
            back = (steps // season + 1 + cycle) * season
            same = origins.value(steps - back)
            moved = same - origins.mean(-back - first_season, -back) + origins.centre
            yield from (same[0], _mean(same[:3]), moved[0], _mean(moved))
            yield _mean(same - origins.value(-1 - back)) + origins.value(-1)
            if index == 0:
                shape = same - origins.mean(-(cycle + 1) * season, -cycle * season)
                yield from (origins.centre + _mean(shape), origins.centre + _mean(shape[:2]))
            if index > 0 or season > 24:  # In a long season, neighbouring points are alike.
                radius, at = max(first_season // 2, 1) if index else 1, steps - back[0]
                yield origins.mean(at - radius, np.minimum(at + radius + 1, 0))

    def _calendar(self, origins: Origins, steps: Ints) -> Iterator[Feature]:
        tasks = origins.stack.tasks
        calendar = tasks[0].calendar
        if not calendar.dated:
            return
        times = np.concatenate([part for each in tasks for part in (each.times, each.future_times)])
        times = times[_rows_with_future(origins) + steps]
        times = calendar.to_local(times.ravel()).reshape(times.shape)
        days = times.astype("datetime64[D]")
        if calendar.within_day:
            yield Feature((times - days) / np.timedelta64(1, "h"))
        if calendar.unit not in ("week", "month"):
            yield Feature((days.astype(np.int64) + 3) % 7)  # 1 January 1970 was a Thursday.
        if self.has_day_of_month:
            yield Feature((days - days.astype("datetime64[M]")).astype(np.int64))
        if self.has_day_of_year:
            yield Feature((days - days.astype("datetime64[Y]")).astype(np.int64))


def attribute_features(static: Mapping[str, NDArray[Any]]) -> list[Feature]:
    """Each attribute as a number or a category, with a value for each series."""
    return [
        Feature(values)
        if values.dtype.kind in "fiub"
        else _category(np.unique(values.astype(str), return_inverse=True)[1])
        for values in static.values()
    ]


def _recent_levels(origins: Origins) -> Iterator[Floats]:
    cycle = max(origins.stack.season, 2)
    yield from (origins.value(-lag) for lag in (1, 2, 3))
    yield from (origins.mean(-span) for span in sorted({3, 6, 2 * cycle, 4 * cycle, 12 * cycle}))
    yield origins.mean(-origins.length)


def _trend_and_noise(origins: Origins) -> Iterator[Floats]:
    stack = origins.stack
    cycle = max(stack.season, 2)
    yield origins.per_scale(origins.centre)
    for span in (cycle, 3 * cycle):
        yield origins.per_scale(origins.mean(-span) - origins.mean(-2 * span, -span))
    yield origins.per_scale(origins.mean_change(1, max(cycle, 6)))
    if stack.season > 1:
        yield origins.per_scale(origins.mean_change(stack.season, stack.season))
    if stack.intermittent:
        zeros = RunningMeans(stack.y == 0)
        yield from (origins.mean(-span, of=zeros) for span in (cycle, 4 * cycle, origins.length))
        yield origins.scale * stack.units[origins.series]


def _regressors(origins: Origins, steps: Ints) -> Iterator[Feature]:
    """Each regressor where it is known, and how that differs from the history that the lags saw."""
    tasks, season = origins.stack.tasks, origins.stack.season
    first = tasks[0]
    same_point = np.maximum(steps % season - season, -origins.length)  # in the last cycle
    for index, name in enumerate(first.regressor_names):
        parts = (part for each in tasks for part in (each.regressors, each.future_regressors))
        column = np.concatenate([part[:, index] for part in parts if part is not None])
        end = _rows_with_future(origins)
        now, before = column[end + steps], column[end + same_point]
        if name in first.categorical:
            yield from map(_category, (now, before))
        else:
            usual = RunningMeans(column)(end - np.minimum(4 * season, origins.length), end)
            yield from map(Feature, (now, _contrast(now, before), _contrast(now, usual)))
    for index, name in enumerate(first.past_regressor_names):
        parts = (each.past_regressors for each in tasks)
        column = np.concatenate([part[:, index] for part in parts if part is not None])
        last, before = column[origins.end - 1], column[origins.end + same_point]
        if name in first.categorical:
            yield from map(_category, (last, before))
        else:
            means = RunningMeans(column)
            recent, usual = (origins.mean(-span * max(season, 2), of=means) for span in (1, 8))
            yield from map(Feature, (last, before, recent, _contrast(recent, usual)))
            yield Feature(
                _contrast(last, column[origins.end - np.minimum(season + 1, origins.length)])
            )


def _rows_with_future(origins: Origins) -> Ints:
    """Each origin's place in a column in which every window is followed by its horizon."""
    stack = origins.stack
    starts = offsets_of(stack.lengths + [task.horizon for task in stack.tasks])
    return starts[origins.series] + origins.length


def _category(codes: NDArray[Any]) -> Feature:
    return Feature(np.where(codes < MOST_CATEGORIES, codes, np.nan), is_category=True)


def _contrast(one: Floats, other: Floats) -> Floats:
    """A relative difference from -1 to 1, which means the same for a dear item and a cheap one."""
    size = np.abs(one) + np.abs(other)
    return np.round((one - other) / np.where(size > 0, size, 1.0), 9)


def _mean(cycles: Floats) -> Floats:
    """The mean over the cycles that exist."""
    count = np.count_nonzero(~np.isnan(cycles), axis=0)
    return np.nansum(cycles, axis=0) / np.where(count > 0, count, np.nan)
