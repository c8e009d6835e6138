"""The grid of times on which a dataset's series lie."""

import re
from dataclasses import dataclass
from datetime import UTC, date
from typing import Any, Literal
from zoneinfo import ZoneInfo

import numpy as np

from bench.core.arrays import Bools, Ints, Times, offsets_of

Unit = Literal["step", "second", "minute", "hour", "day", "business_day", "week", "month"]

TIME = "datetime64[us]"
DATE = "datetime64[D]"
MONTH = "datetime64[M]"
ONE_DAY = np.timedelta64(1, "D")
ONE_WEEK = np.timedelta64(7, "D")
WEEKS_IN_YEAR = 52
WEEKDAY_NAMES = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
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
_SECONDS = {"second": 1, "minute": 60, "hour": 3_600, "day": 86_400, "week": 604_800}
_SHORTEST_CYCLES: dict[Unit, tuple[int, ...]] = {
    "second": (86_400, 3_600, 60),
    "minute": (1_440,),
    "hour": (24,),
    "day": (7,),
    "business_day": (5,),
    "week": (WEEKS_IN_YEAR,),
    "month": (12,),
}
"""The lengths of the cycles that can be the first season, in units, the most usual first."""
_LONGEST_SEASON = 1_440
_A_MONDAY = np.datetime64("1970-01-05", "us")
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
    open_steps: tuple[tuple[int, int], ...] = ()
    """Where some days or hours are closed: each open stretch of the week, as its first step and
    the step after its last. They count from 0 at the start of Monday, in local time."""
    utc_offsets: tuple[tuple[str, int], ...] = ()
    """For instants whose zone has no name: from which ISO time in UTC the local clock was how many
    minutes ahead. The first offset also serves earlier times."""
    season_by: Literal["calendar", "count"] = "count"
    """Whether a season follows the calendar through a week 53, a leap day or a clock change."""

    def __post_init__(self) -> None:
        if isinstance(self.retail, dict):
            object.__setattr__(self, "retail", RetailPeriods(**self.retail))
        for name in ("open_steps", "utc_offsets"):  # JSON gives lists back.
            object.__setattr__(self, name, tuple(map(tuple, getattr(self, name))))

    @property
    def dated(self) -> bool:
        return self.unit != "step"

    @property
    def within_day(self) -> bool:
        return self.unit in ("second", "minute", "hour")

    @property
    def by_day(self) -> bool:
        """Whether each step is one day, though some days may have none."""
        return self.unit in ("day", "business_day") and self.every == 1

    @property
    def by_week(self) -> bool:
        return self.unit == "week" and self.every == 1

    @property
    def changes_clock(self) -> bool:
        """Whether the times are instants whose local clock may be put forward or back."""
        return self.timezone not in (None, "UTC") or len(self.utc_offsets) > 1

    @property
    def retail_steps(self) -> RetailPeriods | None:
        """The retail periods, where each step is one of them and not a week."""
        return None if self.by_week else self.retail

    @property
    def step(self) -> np.timedelta64:
        """The length of a step, for the units that have a fixed one: seconds to weeks."""
        return np.timedelta64(self.every * _SECONDS[self.unit], "s")

    @property
    def season(self) -> int:
        return self.seasons[0]

    @property
    def seasons(self) -> tuple[int, ...]:
        """The default seasons: the day and the week within days, the week and the year for days,
        and the year for longer steps. A step that does not divide its cycle has no season."""
        if self.open_steps and self.within_day:
            steps = self._open_steps()
            each_day = np.unique(steps // (ONE_DAY // self.step), return_counts=True)[1]
            day, week = int(each_day[0]), len(steps)
            # With a short Saturday, only the week repeats.
            return (day, week) if (each_day == day).all() and 1 < day < week else (week,)
        cycles = (c for c in _SHORTEST_CYCLES.get(self.unit, ()) if c % self.every == 0)
        first = next((c // self.every for c in cycles if c <= _LONGEST_SEASON * self.every), 1)
        if self.by_day:
            week = len(self._open_steps()) if self.open_steps else first
            return week, round(365.25 * week / 7)
        if self.within_day and first > 1 and first * self.step == ONE_DAY:
            return first, 7 * first
        return (first,)

    @property
    def horizon(self) -> int:
        """The default horizon."""
        if self.open_steps:
            return 2 * self.season if len(self.seasons) > 1 else self.season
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
        if self.open_steps:
            return self._advance_while_open(times, np.asarray(steps))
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
        return np.asarray(times + np.asarray(steps) * self.step)

    def open_numbers(self, local: Times) -> tuple[Ints, Bools]:
        """A number for each local time that counts the open steps alone, and whether it is open.

        A closed time has the number of the next open one.
        """
        weeks, within_week = np.divmod(self.steps_since_monday(local), ONE_WEEK // self.step)
        steps = self._open_steps()
        return weeks * len(steps) + np.searchsorted(steps, within_week), np.isin(within_week, steps)

    def steps_since_monday(self, local: Times) -> Ints:
        """The whole steps, open or closed, from the start of a fixed Monday to each local time."""
        return np.asarray((local - _A_MONDAY) // self.step)

    def _open_steps(self) -> Ints:
        return np.concatenate([np.arange(*stretch) for stretch in self.open_steps])

    def _advance_while_open(self, times: Times, steps: Ints) -> Times:
        local, open_steps = self.to_local(times), self._open_steps()
        weeks, place = np.divmod(self.open_numbers(local)[0] + steps, len(open_steps))
        later = weeks * (ONE_WEEK // self.step) + open_steps[place]
        return self.from_local(local + (later - self.steps_since_monday(local)) * self.step)

    def to_local(self, times: Times) -> Times:
        """A dataset's times as the local clock showed them."""
        if self.utc_offsets:
            return np.asarray(times + self._offsets_at(times))
        if self.timezone in (None, "UTC"):
            return times
        import pandas as pd

        local = (
            pd.DatetimeIndex(times.ravel(), tz="UTC").tz_convert(self.timezone).tz_localize(None)
        )
        return np.asarray(local.to_numpy(), TIME).reshape(times.shape)

    def from_local(self, local: Times) -> Times:
        """Local times as a dataset holds them. An hour that comes twice is taken the first time."""
        if self.utc_offsets:
            return np.asarray(local - self._offsets_at(local - self._offsets_at(local)))
        if self.timezone in (None, "UTC"):
            return local
        import pandas as pd

        first = np.ones(local.size, bool)
        zoned = pd.DatetimeIndex(local.ravel()).tz_localize(self.timezone, first, "shift_forward")
        return np.asarray(zoned.tz_convert(None).to_numpy(), TIME).reshape(local.shape)

    def _offsets_at(self, times: Times) -> Times:
        since, minutes = zip(*self.utc_offsets, strict=True)
        in_force = np.searchsorted(np.array(since[1:], TIME), times, side="right")
        return np.asarray(np.array(minutes, "timedelta64[m]")[in_force])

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
            stamp = pd.Timestamp(text)
            stamp = stamp.tz_convert(None) if self.timezone else stamp.tz_localize(None)
            return (np.datetime64(stamp.to_datetime64(), "us"),) * 2
        if week := re.fullmatch(r"(\d{4})[- ]?[Ww](\d\d?)", text):
            period = pd.Period(date.fromisocalendar(int(week[1]), int(week[2]), 1), "W")
        else:
            period = pd.Period(re.sub(r"[- ]?[Qq]", "Q", text))
        first, after = (each.start_time.to_datetime64() for each in (period, period + 1))
        begins, next_begins = self.from_local(np.array([first, after], TIME))
        return begins, next_begins - np.timedelta64(1, "us")
