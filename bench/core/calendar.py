"""The grid of times on which a dataset's series lie."""

import re
from dataclasses import dataclass
from datetime import UTC, date
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from bench.core.arrays import Ints, Times, offsets_of

Unit = Literal["step", "second", "minute", "hour", "day", "business_day", "week", "month"]

TIME = "datetime64[us]"
DATE = "datetime64[D]"
MONTH = "datetime64[M]"
ONE_DAY = np.timedelta64(1, "D")
ONE_WEEK = np.timedelta64(7, "D")
WEEKS_IN_YEAR = 52
SHORTEST_DAY = np.timedelta64(20, "h")
"""Times that usually lie this far apart are days, whatever their time of day."""

_NAMES: dict[tuple[Unit, int], str] = {
    ("month", 12): "yearly",
    ("month", 3): "quarterly",
    ("month", 1): "monthly",
    ("week", 1): "weekly",
    ("day", 1): "daily",
    ("business_day", 1): "business days",
    ("hour", 1): "hourly",
}
_RETAIL_NAMES = {12: "4-4-5 periods", 4: "13-week quarters", 13: "4-week periods"}
"""By the number of periods in a year."""
_NUMPY_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "D", "week": "W"}
_CYCLES: dict[Unit, tuple[int, ...]] = {
    "second": (86_400, 3_600, 60),
    "minute": (1_440,),
    "hour": (24,),
    "day": (7,),
    "business_day": (5,),
    "week": (WEEKS_IN_YEAR,),
    "month": (12,),
}
"""The lengths of the cycles that can make a season, in units, the most usual first."""
_LONGEST_SEASON = 1_440
_HORIZONS: dict[tuple[Unit, int], int] = {
    ("month", 12): 6,
    ("month", 3): 8,
    ("week", 1): 13,
    ("day", 1): 14,
    ("business_day", 1): 10,
    ("hour", 1): 48,
}


def last_days(months: Times) -> Times:
    """The last day of each month."""
    return (months + np.timedelta64(1, "M")).astype(DATE) - ONE_DAY


def weekdays(times: Times) -> Ints:
    """The day of the week, from 0 for Monday."""
    return np.asarray((times.astype(DATE).astype(np.int64) + date(1970, 1, 1).weekday()) % 7)


@dataclass(frozen=True)
class RetailPeriods:
    """Periods of whole weeks that repeat every 52 weeks, with a 53rd week now and then.

    The periods are numbered from 0, which is the one dated `first`.
    """

    first: str
    """An ISO date."""
    weeks: tuple[int, ...]
    """The weeks from each period's date to the next one's, through a year of 52."""
    longer: tuple[int, ...] = ()
    """The periods whose next date comes a week later than that: seen, and then expected."""

    def __post_init__(self) -> None:
        # JSON gives lists back.
        object.__setattr__(self, "weeks", tuple(self.weeks))
        object.__setattr__(self, "longer", tuple(self.longer))

    def dates(self, periods: Ints) -> Times:
        """The date of each numbered period."""
        years, within_year = np.divmod(periods, len(self.weeks))
        weeks = WEEKS_IN_YEAR * years + offsets_of(np.array(self.weeks))[within_year]
        weeks = weeks + np.searchsorted(self.longer, periods)
        return np.asarray(np.datetime64(self.first) + weeks * ONE_WEEK)

    def numbers(self, days: Times) -> Ints:
        """The number of the last period that is dated on or before each day."""
        years = (days - np.datetime64(self.first)) // (WEEKS_IN_YEAR * ONE_WEEK)
        # The 53rd weeks add up to a whole year every 52 of them.
        earliest = years.min(initial=0) - 1 - len(self.longer) // WEEKS_IN_YEAR
        periods = np.arange(
            earliest * len(self.weeks), (years.max(initial=0) + 1) * len(self.weeks)
        )
        return np.asarray(periods[np.searchsorted(self.dates(periods), days, side="right") - 1])


@dataclass(frozen=True)
class Calendar:
    """A step of `every` units. It goes to run.json by `asdict`, and comes back by keywords."""

    unit: Unit = "step"
    """`step` is for series with no dates, whose times are integers."""
    every: int = 1
    month_end: bool = False
    """Whether months are dated by their last day."""
    timezone: str | None = None
    """Set where times are UTC instants, to be shown in this zone. Otherwise they are local."""
    day: int | None = None
    """The day that dates a month, where February is too short to show it: 29 or 30."""
    week_end: int | None = None
    """The weekday (0 is Monday) that ends each week and dates it, where `frequency` names one."""
    retail: RetailPeriods | None = None
    """The periods of a retail calendar, which `unit` and `every` then only approximate.

    For weekly data, its periods are the years in which the weeks are numbered.
    """

    def __post_init__(self) -> None:
        if isinstance(self.retail, dict):
            object.__setattr__(self, "retail", RetailPeriods(**self.retail))

    @property
    def dated(self) -> bool:
        return self.unit != "step"

    @property
    def within_day(self) -> bool:
        return self.unit in ("second", "minute", "hour")

    @property
    def retail_steps(self) -> RetailPeriods | None:
        """The retail periods, where each step is one of them and not a week."""
        return None if (self.unit, self.every) == ("week", 1) else self.retail

    @property
    def season(self) -> int:
        """The default season: the steps in a year, a week or a day, where they divide it."""
        cycles = (cycle for cycle in _CYCLES.get(self.unit, ()) if cycle % self.every == 0)
        seasons = (cycle // self.every for cycle in cycles)
        return next((season for season in seasons if season <= _LONGEST_SEASON), 1)

    @property
    def horizon(self) -> int:
        """The default horizon."""
        otherwise = 48 if self.within_day and self.season > 24 else 12
        return _HORIZONS.get((self.unit, self.every), otherwise)

    @property
    def name(self) -> str:
        """The frequency in words."""
        if not self.dated:
            return "none"
        if self.retail_steps:
            return _RETAIL_NAMES[len(self.retail_steps.weeks)]
        years = self.unit == "month" and self.every % 12 == 0
        count, unit = (self.every // 12, "year") if years else (self.every, self.unit)
        units = f"{count} {unit.replace('_', ' ')}s" if count > 1 else unit
        return _NAMES.get((self.unit, self.every), f"every {units}")

    def advance(self, times: Times, steps: Ints) -> Times:
        """The times that lie `steps` after `times`, dated in the same way. The two broadcast."""
        count = np.asarray(steps) * self.every
        if not self.dated:
            return np.asarray(times + count)
        days = times.astype(DATE)
        time_of_day = times - days
        if periods := self.retail_steps:
            return np.asarray(periods.dates(periods.numbers(days) + steps) + time_of_day)
        if self.unit == "business_day":
            return np.asarray(np.busday_offset(days, count) + time_of_day)
        if self.unit == "month":
            months = times.astype(MONTH)
            later = months + count.astype("timedelta64[M]")
            into_month = np.timedelta64(self.day - 1, "D") if self.day else days - months
            same_day = np.minimum(later + into_month, last_days(later))
            return np.asarray((last_days(later) if self.month_end else same_day) + time_of_day)
        return np.asarray(times + count.astype(f"timedelta64[{_NUMPY_UNITS[self.unit]}]"))

    def labels(self, times: Times) -> list[str]:
        """ISO text: dates alone where every time is midnight, plain numbers without dates."""
        if not self.dated:
            return [str(time) for time in times.tolist()]
        if self.timezone:
            zone, instants = ZoneInfo(self.timezone), times.astype("datetime64[s]").tolist()
            return [time.replace(tzinfo=UTC).astimezone(zone).isoformat() for time in instants]
        if not self.within_day and (times == times.astype(DATE)).all():
            return list(np.datetime_as_string(times, unit="D").tolist())
        return list(np.datetime_as_string(times, unit="s").tolist())

    def span(self, text: str) -> tuple[Any, Any]:
        """The first and the last instant of a time in a config, such as 1957, 1957-12 or 1957 Q4.

        They compare with a dataset's times. Raises ValueError or OverflowError if it is no time.
        """
        text = text.strip()
        if not self.dated:
            return np.int64(text), np.int64(text)
        import pandas as pd

        if not re.match(r"\d{4}($|[-/ QqWw])", text):
            raise ValueError("without the year first, day and month could be swapped")
        if re.search(r":\d\d ?(Z|[+-]\d\d:?\d\d)$", text):
            first = last = pd.Timestamp(text)
        else:
            if week := re.fullmatch(r"(\d{4})[- ]?[Ww](\d\d?)", text):
                period = pd.Period(date.fromisocalendar(int(week[1]), int(week[2]), 1), "W")
            else:
                period = pd.Period(re.sub(r"[- ]?[Qq]", "Q", text))
            first, last = period.start_time, period.end_time.floor("us")
        if self.timezone and first.tz is None:
            first = first.tz_localize(self.timezone, ambiguous=True, nonexistent="shift_forward")
            last = last.tz_localize(self.timezone, ambiguous=False, nonexistent="shift_backward")
        first, last = (
            time.tz_convert(None) if self.timezone else time.tz_localize(None)
            for time in (first, last)
        )
        return np.datetime64(first.to_datetime64(), "us"), np.datetime64(last.to_datetime64(), "us")
