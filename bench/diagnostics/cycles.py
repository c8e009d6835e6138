"""A series laid out with a row for each seasonal cycle, for the seasonal and subseries plots."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Ints, Times
from bench.core.calendar import Calendar
from bench.diagnostics.series import Series
from bench.diagnostics.skipped import Skipped

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
NO_SEASON = Skipped("The series has no season. If it should have one, give it with --season.")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}


@dataclass(frozen=True)
class Cycles:
    values: Floats
    """(cycles, slots), NaN where nothing was observed."""
    slots: list[str]
    first_times: Times
    """When each cycle's first value falls."""

    @property
    def means(self) -> Floats:
        return np.ma.masked_invalid(self.values).mean(axis=0).filled(np.nan)


def cycles_of(series: Series) -> Cycles | Skipped:
    task = series.task
    if task.season == 1:
        return NO_SEASON
    if len(task.y) <= task.season:
        return Skipped(
            f"Seasons can be compared only with more than {task.season} values, and the series "
            f"has {len(task.y)}."
        )
    slot, names = _slots(task.times, task.calendar, task.season)
    cycle = np.cumsum(np.diff(slot, prepend=slot[0]) < -len(names) / 3)
    values = np.full((cycle[-1] + 1, len(names)), np.nan)
    values[cycle, slot] = series.observed
    return Cycles(values, names, task.times[np.unique(cycle, return_index=True)[1]])


def _slots(times: Times, calendar: Calendar, season: int) -> tuple[Ints, list[str]]:
    """Each time's place in its year, week or day; failing that, counted from the first value."""
    unit, span = calendar.unit, calendar.every * season
    if calendar.dated:
        index = pd.DatetimeIndex(times)
        if calendar.timezone:
            index = index.tz_localize("UTC").tz_convert(calendar.timezone)
        if (unit, span) == ("month", 12):
            names = ["Q1", "Q2", "Q3", "Q4"] if season == 4 else list(MONTHS[:: calendar.every])
            return np.asarray((index.month - 1) // calendar.every), names
        if (unit, span, season) == ("week", 52, 52):
            weeks = index.isocalendar().week.to_numpy(np.int64)
            return weeks - 1, [f"W{week}" for week in range(1, max(weeks.max(), 52) + 1)]
        if (unit, span, season) in (("day", 7, 7), ("business_day", 5, 5)):
            return np.asarray(index.dayofweek), list(WEEKDAYS[:season])
        if (step := _SECONDS.get(unit, 0) * calendar.every) * season in (86_400, 604_800):
            seconds = ((index.dayofweek * 24 + index.hour) * 60 + index.minute) * 60 + index.second
            starts = pd.Timestamp("2001-01-01") + pd.to_timedelta(np.arange(season) * step, "s")
            layout = "%H:%M" if step * season == 86_400 else "%a %H:%M"
            return np.asarray(seconds // step % season), list(starts.strftime(layout))
    return np.arange(len(times)) % season, [str(place + 1) for place in range(season)]
