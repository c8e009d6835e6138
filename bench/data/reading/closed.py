"""Weekdays and hours that never have a value are closed, and are no part of the calendar."""

from dataclasses import replace

import numpy as np

from bench.core.arrays import Bools, Ints, Times, remainder_counts
from bench.core.calendar import ONE_DAY, TIME, WEEKDAY_NAMES, Calendar
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.core.text import listed
from bench.data.reading.frequency import TimeGrid, without_closed_times

_FEWEST_CHANCES = 3
"""A weekday or an hour has to pass this often without a value to be closed."""
_BY_CHANCE = 0.001
"""And that has to be less likely than this, given how many of the other times have none."""
_SELDOM = 0.25
"""A weekday that has a value in under this share of weeks gets a note."""
_FINEST_STEP = np.timedelta64(1, "m")
_HALF_HOUR = np.timedelta64(30, "m")
"""Clocks change at multiples of this, and by multiples of it."""
_YEAR = 371 * ONE_DAY
"""In whole weeks, so that an opening that comes once a year lies within it."""


def close_unused_times(
    grid: TimeGrid, valued: Bools, spec: DatasetSpec, stated: Calendar | None
) -> tuple[TimeGrid, list[str]]:
    """The grid without the days and hours that no `valued` time falls on, and a note on them."""
    calendar = grid.calendar
    if calendar.unit == "business_day" and not stated:
        calendar = replace(calendar, unit="day")
    if not _divides_day(calendar):
        return grid, []
    local = calendar.to_local(grid.times[valued])
    if ((local - local[0]) % calendar.step).any():
        return grid, []
    steps = np.unique(calendar.steps_since_monday(local))
    closed = _closed_steps(steps, int(ONE_DAY // calendar.step))
    if grid.calendar.unit == "business_day":
        if not closed[:5].any():
            return grid, []
        closed[5:] = True
    if not closed.any() and calendar.step == ONE_DAY and spec.missing is None:
        return grid, _seldom_open_notes(steps)
    if not closed.any():
        return grid, []
    if _is_open_as_clocks_change(closed, calendar, grid.times[valued]):
        return replace(grid, closed_share=float(closed.mean())), []
    edges = np.flatnonzero(np.diff(closed, prepend=True, append=True)).reshape(-1, 2)
    calendar = replace(calendar, open_steps=tuple((first, stop) for first, stop in edges.tolist()))
    what = _closed_in_words(closed, calendar)
    if spec.seasons and spec.seasons[0] not in (1, *calendar.seasons):
        return grid, [
            f"No value falls {what}, but `season` counts those times, so they are kept. "
            f"To take them as closed, remove `season` or set it to {calendar.season}."
        ]
    note = (
        f"No value falls {what}: taken as closed, and not forecast. To keep every period, set "
        f"`frequency: {calendar.name}` and `missing`."
    )
    return without_closed_times(grid, calendar), [note]


def closed_for_series(dataset: Dataset, times: Times) -> Bools:
    """Which of `times`, a row for each series, fall where it has had no value for a year.

    Sundays stay in the calendar of a shop that shuts then, if it once opened or others still do.
    """
    calendar, closed = dataset.calendar, np.zeros(times.shape, bool)
    if calendar.unit == "business_day":
        calendar = replace(calendar, unit="day")
    if not _divides_day(calendar):
        return closed
    gaps = np.add.reduceat(np.isnan(dataset.values), dataset.offsets[:-1], dtype=np.int64)
    for row in np.flatnonzero(gaps >= _FEWEST_CHANCES).tolist():
        own = dataset.rows(row)
        valued = dataset.times[own][~np.isnan(dataset.values[own])]
        valued = valued[valued >= valued[-1] - _YEAR]
        past, ahead = (
            calendar.steps_since_monday(calendar.to_local(t)) for t in (valued, times[row])
        )
        week = _closed_steps(np.unique(past), int(ONE_DAY // calendar.step))
        closed[row] = week[ahead % len(week)]
    return closed


def _closed_steps(steps: Ints, steps_in_day: int) -> Bools:
    """For each step of the week, whether it is closed, from the `steps` since a Monday with values.

    A step is closed on the evidence of its whole weekday, of its time on all days, or of itself.
    """
    size = 7 * steps_in_day
    filled = np.bincount(steps % size, minlength=size).reshape(7, -1)
    passed = remainder_counts(steps.min(), steps.max() + 1, size).reshape(7, -1)
    # The first value of a step is what shows it to be open, so only its later chances count.
    seen = filled > 0
    silent = 1 - (filled[seen] - 1).sum() / max((passed[seen] - 1).sum(), 1)
    closed = np.zeros_like(seen)
    if steps_in_day > 1 and silent > 0.5:
        return closed.ravel()  # So sparse a log shows no opening hours.
    for axis, chances in ((1, passed.min(axis=1, keepdims=True)), (0, passed.sum(axis=0))):
        unlikely = silent ** passed.sum(axis=axis, keepdims=True) < _BY_CHANCE
        closed |= ~seen.any(axis=axis, keepdims=True) & unlikely & (chances >= _FEWEST_CHANCES)
    closed |= ~seen & (silent**passed < _BY_CHANCE) & (passed >= _FEWEST_CHANCES)
    return closed.ravel()


def _seldom_open_notes(days: Ints) -> list[str]:
    """A note on weekdays that only special openings keep open. `days` count from a Monday."""
    passed = remainder_counts(days.min(), days.max() + 1, 7)
    seldom = np.bincount(days % 7, minlength=7) < _SELDOM * passed
    if not seldom.any() or passed.min() < _FEWEST_CHANCES:
        return []
    return [
        f"{_weekdays_in_words(seldom)} seldom have a value, "
        "and are forecast as if open. If no row means no sale, set `missing: zero`."
    ]


def _divides_day(calendar: Calendar) -> bool:
    """Whether a day holds a whole number of steps, each a minute or longer."""
    if not (calendar.within_day or calendar.unit == "day"):
        return False
    return bool(calendar.step >= _FINEST_STEP and not ONE_DAY % calendar.step)


def _is_open_as_clocks_change(closed: Bools, calendar: Calendar, times: Times) -> bool:
    """Whether a local time that repeats or is skipped, among `times` or a year on, is an open one.

    Open steps are counted on the local clock, which has no room for those.
    """
    if not calendar.changes_clock:
        return False
    if calendar.utc_offsets:
        # Offsets do not say when the clocks changed, unless it was between two steps in a row.
        times = np.unique(times)
        in_a_row = np.diff(times) == calendar.step
        return bool((in_a_row & (np.diff(calendar.to_local(times)) != calendar.step)).any())
    first = times.min().astype("datetime64[h]")
    local = calendar.to_local(np.arange(first, times.max() + _YEAR, _HALF_HOUR).astype(TIME))
    for before in np.flatnonzero(np.diff(local) != _HALF_HOUR):
        begin, end = sorted((local[before] + _HALF_HOUR, local[before + 1]))
        steps = calendar.steps_since_monday(np.arange(begin, end, _FINEST_STEP))
        if not closed[steps % len(closed)].all():
            return True
    return False


def _closed_in_words(closed: Bools, calendar: Calendar) -> str:
    """Such as 'on Saturdays and Sundays'."""
    each_day = closed.reshape(7, -1)
    is_closed = np.asarray(each_day.all(axis=1))
    parts = []
    if is_closed.any():
        parts.append(f"on {_weekdays_in_words(is_closed)}")
    if each_day[~is_closed].any():
        parts.append(f"outside the usual hours ({(~closed).sum():,} steps a week)")
    return " or ".join(parts)


def _weekdays_in_words(chosen: Bools) -> str:
    return listed([f"{WEEKDAY_NAMES[day]}s" for day in np.flatnonzero(chosen)])
