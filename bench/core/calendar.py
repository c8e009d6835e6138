"""The regular grid of times on which a dataset's series lie."""

from dataclasses import dataclass
from datetime import UTC
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from bench.core.arrays import Ints, Times

Unit = Literal["step", "second", "minute", "hour", "day", "business_day", "week", "month"]

_NAMES: dict[tuple[Unit, int], str] = {
    ("month", 12): "yearly",
    ("month", 3): "quarterly",
    ("month", 1): "monthly",
    ("week", 1): "weekly",
    ("day", 1): "daily",
    ("business_day", 1): "business days",
    ("hour", 1): "hourly",
}
_NUMPY_UNITS = {"second": "s", "minute": "m", "hour": "h", "day": "D", "week": "W"}
# The cycles that make a season, in units, the most usual first.
_CYCLES: dict[Unit, tuple[int, ...]] = {
    "second": (86_400, 3_600, 60),
    "minute": (1_440,),
    "hour": (24,),
    "day": (7,),
    "business_day": (5,),
    "week": (52,),
    "month": (12,),
}
_LONGEST_SEASON = 1_440
_HORIZONS = {
    "yearly": 6,
    "quarterly": 8,
    "weekly": 13,
    "daily": 14,
    "business days": 10,
    "hourly": 48,
}


def last_days(months: Times) -> Times:
    return (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")


@dataclass(frozen=True)
class Calendar:
    """A step of `every` units. Every field is plain JSON, because run.json stores it."""

    unit: Unit = "step"
    """`step` is for series with no dates, whose times are integers."""
    every: int = 1
    month_end: bool = False
    """Months are dated by their last day."""
    timezone: str | None = None
    """Set where times are UTC instants, to be shown in this zone. Otherwise they are wall times."""
    day: int | None = None
    """The day that dates a month, where February is too short to show it: 29 or 30."""

    @property
    def dated(self) -> bool:
        return self.unit != "step"

    @property
    def within_day(self) -> bool:
        return self.unit in ("second", "minute", "hour")

    @property
    def season(self) -> int:
        """The default season: the steps in a year, a week or a day, where they divide it."""
        cycles = (cycle for cycle in _CYCLES.get(self.unit, ()) if cycle % self.every == 0)
        seasons = (cycle // self.every for cycle in cycles)
        return next((season for season in seasons if season <= _LONGEST_SEASON), 1)

    @property
    def horizon(self) -> int:
        """The default horizon."""
        return _HORIZONS.get(self.name, 48 if self.within_day and self.season > 24 else 12)

    @property
    def name(self) -> str:
        if not self.dated:
            return "none"
        years = self.unit == "month" and self.every % 12 == 0
        count, unit = (self.every // 12, "year") if years else (self.every, self.unit)
        units = f"{count} {unit.replace('_', ' ')}s" if count > 1 else unit
        return _NAMES.get((self.unit, self.every), f"every {units}")

    def advance(self, times: Times, steps: Ints) -> Times:
        """The times that lie `steps` after `times`, on the same anchor. The two broadcast."""
        count = np.asarray(steps) * self.every
        if not self.dated:
            return np.asarray(times + count)
        days = times.astype("datetime64[D]")
        if self.unit == "business_day":
            return np.asarray(np.busday_offset(days, count) + (times - days))
        if self.unit == "month":
            months = times.astype("datetime64[M]")
            later = months + count.astype("timedelta64[M]")
            into_month = np.timedelta64(self.day - 1, "D") if self.day else days - months
            same_day = np.minimum(later + into_month, last_days(later))
            return np.asarray((last_days(later) if self.month_end else same_day) + (times - days))
        return np.asarray(times + count.astype(f"timedelta64[{_NUMPY_UNITS[self.unit]}]"))

    def labels(self, times: Times) -> list[str]:
        """ISO text: dates alone where every time is midnight, plain numbers without dates."""
        if not self.dated:
            return [str(time) for time in times.tolist()]
        if self.timezone:
            zone, instants = ZoneInfo(self.timezone), times.astype("datetime64[s]").tolist()
            return [time.replace(tzinfo=UTC).astimezone(zone).isoformat() for time in instants]
        if not self.within_day and (times == times.astype("datetime64[D]")).all():
            return list(np.datetime_as_string(times, unit="D").tolist())
        return list(np.datetime_as_string(times, unit="s").tolist())
