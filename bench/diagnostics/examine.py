"""Step 1: the series before any model: its statistics, gaps, outliers and seasonal pattern."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Ints, Times
from bench.core.calendar import Calendar
from bench.core.text import plural
from bench.data.alignment import year_and_week
from bench.diagnostics.series import SingleSeries
from bench.diagnostics.skipped import NO_SEASON, Skipped, is_constant
from bench.models.outliers import find_outliers

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_SECONDS = {"second": 1, "minute": 60, "hour": 3600}
_DAY, _WEEK = 86_400, 604_800


@dataclass(frozen=True)
class SeasonalTable:
    """A series with a row for each cycle and a column for each position in the season."""

    values: Floats
    """NaN where nothing was observed."""
    positions: list[str]
    """The name of each column, such as 'Jan' or 'Mon 09:00'."""
    first_times: Times
    """The time of each cycle's first value."""

    @property
    def means(self) -> Floats:
        """The mean at each position in the season."""
        return np.ma.masked_invalid(self.values).mean(axis=0).filled(np.nan)


@dataclass(frozen=True)
class Examination:
    statistics: dict[str, float]
    outliers: Ints
    """Their positions in the series, the largest outlier first."""
    expected: Floats
    """For each outlier, the value that the `clean` transform would put in its place."""
    seasonal_tables: dict[int, SeasonalTable | Skipped]
    """One for each season, by its length."""
    conclusions: list[str]


def examine(series: SingleSeries) -> Examination:
    y, observed = series.task.y, series.observed[~series.missing]
    is_outlier, cleaned = find_outliers(y, series.task.season)
    outliers = np.flatnonzero(is_outlier & ~series.missing)
    outliers = outliers[np.argsort(-np.abs(y - cleaned)[outliers], kind="stable")]
    statistics = {
        "minimum": float(observed.min()),
        "median": float(np.median(observed)),
        "mean": float(observed.mean()),
        "maximum": float(observed.max()),
        "sd": float(observed.std(ddof=1)) if len(observed) > 1 else np.nan,
    }
    tables = {season: seasonal_table(series, season) for season in series.task.seasons}
    conclusions = [_describe_gaps(series), _describe_outliers(series, outliers)]
    if is_constant(observed):
        conclusions.append(f"Every value is {observed[0]:g}, so there is no pattern to model.")
    else:
        conclusions += [
            _describe_season(table, f"the season of {season}" if len(tables) > 1 else "the season")
            for season, table in tables.items()
            if isinstance(table, SeasonalTable)
        ]
    return Examination(statistics, outliers, cleaned[outliers], tables, conclusions)


def seasonal_table(series: SingleSeries, season: int) -> SeasonalTable | Skipped:
    """The series arranged for the seasonal and subseries plots."""
    task = series.task
    if season == 1:
        return NO_SEASON
    if len(task.y) <= season:
        return Skipped(
            f"Seasons can be compared only with more than {season} values, and the series "
            f"has {len(task.y)}."
        )
    position, names = _seasonal_positions(task.times, task.calendar, season)
    # A cycle starts where the position falls far back. A small fall is a change of the clocks.
    cycle = np.cumsum(np.diff(position, prepend=position[0]) < -len(names) / 3)
    values = np.full((cycle[-1] + 1, len(names)), np.nan)
    values[cycle, position] = series.observed
    return SeasonalTable(values, names, task.times[np.unique(cycle, return_index=True)[1]])


def _seasonal_positions(times: Times, calendar: Calendar, season: int) -> tuple[Ints, list[str]]:
    """Each time's position in the season, and the names of the positions.

    Where the season is a year, a week or a day, the position comes from the date. Otherwise it is
    counted from the first value.
    """
    unit, span = calendar.unit, calendar.every * season
    if calendar.dated and not (calendar.retail_steps or calendar.open_steps):
        index = pd.DatetimeIndex(calendar.to_local(times))
        if (unit, span) == ("month", 12):
            names = ["Q1", "Q2", "Q3", "Q4"] if season == 4 else list(MONTHS[:: calendar.every])
            return np.asarray((index.month - 1) // calendar.every), names
        if (unit, span, season) == ("week", 52, 52):
            weeks = year_and_week(calendar, times)[1] + 1
            return weeks - 1, [f"W{week}" for week in range(1, max(weeks.max(), 52) + 1)]
        if (unit, span, season) == ("day", 365, 365):
            days = pd.date_range("2000-01-01", "2000-12-31")  # a leap year has every date
            lacks_leap_day = ~index.is_leap_year & (index.month > 2)
            names = [f"{day.day} {MONTHS[day.month - 1]}" for day in days]
            return np.asarray(index.dayofyear - 1 + lacks_leap_day), names
        if (unit, span, season) in (("day", 7, 7), ("business_day", 5, 5)):
            return np.asarray(index.dayofweek), list(WEEKDAYS[:season])
        if (step := _SECONDS.get(unit, 0) * calendar.every) * season in (_DAY, _WEEK):
            seconds = ((index.dayofweek * 24 + index.hour) * 60 + index.minute) * 60 + index.second
            a_monday = pd.Timestamp("2001-01-01")
            starts = a_monday + pd.to_timedelta(np.arange(season) * step, "s")
            layout = "%H:%M" if step * season == _DAY else "%a %H:%M"
            return np.asarray(seconds // step % season), list(starts.strftime(layout))
    return np.arange(len(times)) % season, [str(position + 1) for position in range(season)]


def _describe_gaps(series: SingleSeries) -> str:
    if not series.missing.any():
        return "No value is missing."
    longest = np.diff(np.flatnonzero(~series.missing)).max() - 1
    return (
        f"{plural(int(series.missing.sum()), 'value is', 'values are')} missing "
        f"(of {len(series.missing):,}; at most {longest:,} in a row). Gaps are filled as in a "
        "backtest, and left out of the training errors and the residual checks."
    )


def _describe_outliers(series: SingleSeries, outliers: Ints) -> str:
    if not len(outliers):
        return "No outlier was found."
    (time,) = series.task.calendar.labels(series.task.times[outliers[:1]])
    return (
        f"Found {plural(len(outliers), 'outlier')}{', the largest' if len(outliers) > 1 else ','} "
        f"at {time}. Outliers stay in the series unless `--transform clean` replaces them."
    )


def _describe_season(table: SeasonalTable, name: str) -> str:
    peak = table.positions[np.nanargmax(table.means)]
    trough = table.positions[np.nanargmin(table.means)]
    at = "at position" if peak.isdigit() else "at"
    return f"Within {name}, the mean is highest {at} {peak} and lowest at {trough}."
