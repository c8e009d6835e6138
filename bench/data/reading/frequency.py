"""The calendar that a set of times lies on, and each time's place on it."""

import re
from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Ints, Times
from bench.core.calendar import Calendar, Unit, last_days
from bench.core.errors import suggest
from bench.core.specs import DatasetSpec
from bench.data.reading.time_formats import TIME, ParsedTimes
from bench.data.wording import quoted

_NAMED = ("yearly", "quarterly", "monthly", "weekly", "daily", "business days", "hourly", "none")
_SPELLINGS: dict[str, tuple[Unit, int]] = {
    "years?|yearly|annual(ly)?|[ya][se]?": ("month", 12),
    "half ?year(ly)?|semi ?annual(ly)?": ("month", 6),
    "quarters?|quarterly|q[se]?": ("month", 3),
    "months?|monthly|m[se]?": ("month", 1),
    "fortnight(ly)?|bi ?weekly": ("week", 2),
    "weeks?|weekly|w( (mon|tue|wed|thu|fri|sat|sun))?": ("week", 1),
    "business( ?(days?|daily))?|weekdays?|b": ("business_day", 1),
    "days?|daily|d": ("day", 1),
    "half ?hour(ly)?": ("minute", 30),
    "hours?|hourly|h": ("hour", 1),
    "minutes?|minutely|mins?|t": ("minute", 1),
    "seconds?|secs?|s": ("second", 1),
    "none": ("step", 1),
}
_MICROSECONDS: dict[Unit, int] = {"hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}
_HOUR = np.timedelta64(1, "h")
_MONDAY = 4
"""The first Monday, in days since 1970."""
_NEARLY_ALL = 0.9
_MOST = 0.8


@dataclass(frozen=True)
class Grid:
    """Two times of a series are `n` slots apart where their ticks differ by `n * step`."""

    calendar: Calendar
    step: int
    ticks: Ints
    times: Times
    """Each time, moved to the calendar's anchor."""
    closed: Bools
    """The calendar has no such day."""


def parse_frequency(text: str) -> Calendar | None:
    plain = re.sub(r"[-_\s]+", " ", text.strip().lower())
    for names, (unit, every) in _SPELLINGS.items():
        if found := re.fullmatch(rf"(?:every )?([1-9]\d{{0,3}})? ?(?:{names})", plain):
            return Calendar(unit, every * int(found[1] or 1))
    return None


def stated_calendar(spec: DatasetSpec) -> Calendar | None:
    if spec.frequency is None:
        return None
    if calendar := parse_frequency(spec.frequency):
        return calendar
    raise spec.where.at("frequency").error(
        f"unknown frequency {quoted(spec.frequency)}. {suggest(spec.frequency, _NAMED)} "
        "A multiple such as '15 minutes' or '2 weeks' also serves."
    )


def regularity(times: Times, stated: Calendar | None) -> float:
    """The share of their calendar's slots that these times fill, one to a slot."""
    times = np.unique(times)
    every = np.arange(len(times))
    grid = fit_grid(ParsedTimes(times), every, (every[:-1], every[1:]), stated)
    slots = len(np.unique(grid.ticks))
    filled = slots / (np.ptp(grid.ticks) / grid.step + 1)
    # Several times to a slot are usual in a log, so that only tips the balance.
    return float(min(filled, 1) * (1 if slots == len(times) else 0.55))


def fit_grid(
    reading: ParsedTimes, used: Ints, pairs: tuple[Ints, Ints], stated: Calendar | None
) -> Grid:
    """`used` are the times of series, and `pairs` some that follow each other in a series."""
    wall, none = reading.local, np.zeros(len(reading.local), bool)
    exact = reading.exact
    if wall.dtype.kind != "M":
        step = _step(wall[pairs[1]] - wall[pairs[0]])
        return Grid(Calendar(every=step), step, wall, wall, none)
    if stated and not stated.dated:
        order = np.searchsorted(np.unique(exact[used]), exact) + 1
        return Grid(stated, 1, order, order, none)
    gaps = exact[pairs[1]] - exact[pairs[0]]
    gaps = gaps[gaps > np.timedelta64(0, "us")]
    within_day = bool(len(gaps)) and np.median(gaps) < 20 * _HOUR
    if stated.within_day if stated else within_day:
        return _within_day(reading, pairs, stated)
    return _by_days(wall, used, pairs, stated)


def _step(gaps: Ints) -> int:
    """The usual gap if nearly all are multiples of it, so that a stray time is reported."""
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1
    usual, _ = _mode(gaps)
    return usual if (gaps % usual == 0).mean() >= _NEARLY_ALL else int(np.gcd.reduce(gaps))


def _mode(values: Ints) -> tuple[int, float]:
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]), counts.max() / len(values)


def _fits(ticks: Ints, pairs: tuple[Ints, Ints], step: int) -> bool:
    return not ((ticks[pairs[1]] - ticks[pairs[0]]) % step).any()


def _within_day(reading: ParsedTimes, pairs: tuple[Ints, Ints], stated: Calendar | None) -> Grid:
    wall = reading.local.astype(np.int64)
    ticks = reading.exact.astype(np.int64)
    second, zone = _MICROSECONDS["second"], reading.zone
    if stated:
        step = _MICROSECONDS[stated.unit] * stated.every
    else:
        step = max(_step(ticks[pairs[1]] - ticks[pairs[0]]) // second, 1) * second
    if step > _MICROSECONDS["hour"] and not _fits(ticks, pairs, step):
        # Shifts of several hours keep to the wall clock when it changes.
        ticks, zone = wall, None
    if stated and not _fits(ticks, pairs, step):
        ticks = ticks - wall % step
    unit = next(unit for unit, size in _MICROSECONDS.items() if step % size == 0)
    calendar = Calendar(unit, step // _MICROSECONDS[unit], timezone=zone)
    return Grid(calendar, step, ticks, ticks.astype(TIME), np.zeros(len(ticks), bool))


def _by_days(wall: Times, used: Ints, pairs: tuple[Ints, Ints], stated: Calendar | None) -> Grid:
    days = wall.astype("datetime64[D]")
    clocks = np.unique((wall - days)[used])
    if set((clocks / _HOUR).tolist()) in ({0, 23}, {22, 23}):
        # European midnights that were saved in UTC, winter and summer.
        days = (wall + 2 * _HOUR).astype("datetime64[D]")
    clock = clocks[0] if len(clocks) == 1 else np.timedelta64(0, "us")
    calendar = stated or _infer(days, used, pairs)
    closed, step = np.zeros(len(days), bool), calendar.every
    if calendar.unit == "business_day":
        ticks, closed = np.busday_count(np.datetime64(0, "D"), days), ~np.is_busday(days)
    elif calendar.unit == "month":
        ticks = days.astype("datetime64[M]").astype(np.int64)
        if stated and not _fits(ticks, pairs, step):
            ticks = ticks - ticks % step
            days = ticks.astype("datetime64[M]").astype("datetime64[D]")
        calendar, days = _anchor_months(calendar, days, used)
    else:
        ticks, step = days.astype(np.int64), step * (7 if calendar.unit == "week" else 1)
        if stated and not _fits(ticks, pairs, step):
            phase, share = _mode(ticks[used] % step)
            lead = step // 2 if share >= _MOST else 0
            ticks = ticks + lead - (ticks + lead - (phase if share >= _MOST else _MONDAY)) % step
            days = ticks.astype("datetime64[D]")
    return Grid(calendar, step, ticks, (days + clock).astype(TIME), closed)


def _infer(days: Times, used: Ints, pairs: tuple[Ints, Ints]) -> Calendar:
    apart = days[pairs[0]] != days[pairs[1]]
    earlier, later = days[pairs[0]][apart], days[pairs[1]][apart]
    gaps = (later - earlier).astype(np.int64)
    if (gaps % 28).any():
        # Last trading days and first Mondays wander a little about their place in the month.
        months = (later.astype("datetime64[M]") - earlier.astype("datetime64[M]")).astype(np.int64)
        monthly = (months > 0) & (np.abs(_day_of_month(later) - _day_of_month(earlier)) <= 6)
        if monthly.mean() >= _NEARLY_ALL:
            return Calendar("month", _step(months))
    step = _step(gaps)
    if step % 7 == 0:
        return Calendar("week", step // 7)
    over_a_weekend = np.ptp(days[used]) > np.timedelta64(4, "D")
    if step == 1 and over_a_weekend and np.is_busday(days[used]).all():
        return Calendar("business_day")
    return Calendar("day", step)


def _day_of_month(days: Times) -> Ints:
    return np.asarray((days - days.astype("datetime64[M]")).astype(np.int64) + 1)


def _anchor_months(calendar: Calendar, days: Times, used: Ints) -> tuple[Calendar, Times]:
    """Months keep the day that dates most of them; failing that, their nearer end."""
    months = days.astype("datetime64[M]")
    month_ends = last_days(months)
    first_days = months.astype("datetime64[D]")
    day, _ = _mode(_day_of_month(days[used]))
    anchored = np.minimum(first_days + np.timedelta64(day - 1, "D"), month_ends)
    share = (days == anchored)[used].mean()
    if share >= _MOST and share > (days == month_ends)[used].mean():
        return replace(calendar, day=day if day > 28 else None), anchored
    if (_day_of_month(days[used]) >= 24).mean() >= _MOST:
        return replace(calendar, month_end=True), month_ends
    return calendar, first_days


def steps_after(
    calendar: Calendar, origins: Times, origin: Ints, reading: ParsedTimes, codes: Ints
) -> tuple[Ints, Bools]:
    """How many whole steps time `codes[i]` lies after `origins[origin[i]]`, and whether exactly.

    `origins` are times of a dataset on this calendar. Earlier times give negative steps.
    """
    if not calendar.dated:
        steps, rest = np.divmod(reading.local[codes] - origins[origin], calendar.every)
        return steps, rest == 0
    times = _instants(reading, calendar.timezone) if calendar.timezone else reading.local
    own = np.arange(len(origins))
    grid = fit_grid(
        ParsedTimes(np.concatenate((origins, times))), own, (own[:0], own[:0]), calendar
    )
    steps, rest = np.divmod(grid.ticks[len(origins) + codes] - grid.ticks[origin], grid.step)
    return steps, (rest == 0) & ~grid.closed[len(origins) + codes]


def _instants(reading: ParsedTimes, zone: str) -> Times:
    """Times with no zone of their own are the data's local times."""
    if reading.utc is not None:
        return reading.utc
    import pandas as pd

    summer = np.ones(len(reading.local), bool)
    local = pd.DatetimeIndex(reading.local).tz_localize(zone, summer, nonexistent="shift_forward")
    return np.asarray(local.tz_convert(None).to_numpy(), TIME)
