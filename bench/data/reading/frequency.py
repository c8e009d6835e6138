"""The calendar that a set of times lies on, and each time's place on it."""

import re
from dataclasses import dataclass, replace

import numpy as np

from bench.core.arrays import Bools, Ints, Times
from bench.core.calendar import (
    DATE,
    MONTH,
    ONE_DAY,
    ONE_WEEK,
    SHORTEST_DAY,
    TIME,
    WEEKDAY_NAMES,
    Calendar,
    Unit,
    last_days,
)
from bench.core.errors import suggest
from bench.core.specs import DatasetSpec
from bench.data.reading.retail import periods_in_year, retail_calendar, retail_years, week_dates
from bench.data.reading.time_formats import ParsedTimes
from bench.data.wording import quoted

_NAMED = ("yearly", "quarterly", "monthly", "weekly", "daily", "business days", "hourly", "none")
_WEEKDAYS = tuple(name[:3].lower() for name in WEEKDAY_NAMES)
_SPELLINGS: dict[str, tuple[Unit, int]] = {
    "years?|yearly|annual(ly)?|[ya][se]?": ("month", 12),
    "half ?year(ly)?|semi ?annual(ly)?": ("month", 6),
    "quarters?|quarterly|q[se]?": ("month", 3),
    "months?|monthly|m[se]?": ("month", 1),
    "fortnight(ly)?|bi ?weekly": ("week", 2),
    f"weeks?|weekly|w( (?P<weekday>{'|'.join(_WEEKDAYS)}))?": ("week", 1),
    "business( ?(days?|daily))?|weekdays?|b": ("business_day", 1),
    "days?|daily|d": ("day", 1),
    "half ?hour(ly)?": ("minute", 30),
    "hours?|hourly|h": ("hour", 1),
    "minutes?|minutely|mins?|t": ("minute", 1),
    "seconds?|secs?|s": ("second", 1),
    "none": ("step", 1),
}
_MICROSECONDS: dict[Unit, int] = {"hour": 3_600_000_000, "minute": 60_000_000, "second": 1_000_000}
_FIRST_MONDAY = 4
"""In days since 1970."""
_NEARLY_ALL = 0.9
"""The share of gaps that must fit a step. The others are reported as out of step."""
_MOST = 0.8
"""The share of dates that must fall on one weekday, or day of the month, for it to date periods."""

Neighbours = tuple[Ints, Ints]
"""Pairs of times that follow each other in a series: the earlier ones, and the later ones."""


class UnevenTimesError(Exception):
    """The times are periods of a year that no calendar fits. The message says why."""

    def __init__(self, why: str, periods_in_year: int) -> None:
        super().__init__(why)
        self.periods_in_year = periods_in_year


@dataclass(frozen=True)
class TimeGrid:
    """Where each of a file's distinct times lies on a calendar."""

    calendar: Calendar
    ticks: Ints
    """A number for each time's period. Two periods are `n` steps apart if these are `n * step`."""
    step: int
    times: Times
    """The time by which each one's period is dated."""
    outside: Bools
    """Whether the calendar has no period for the time, as business days have none for Sunday."""
    bounds: tuple[Times, Times] | None = None
    """In local time, where each one's period begins, and where the next one does."""
    closed_share: float = 0
    """The share of the week's steps that are closed, and yet had to stay in the calendar."""


def parse_frequency(text: str) -> Calendar | None:
    """The calendar for a name such as 'monthly', '15 minutes' or 'W-SAT'. None if it is unknown."""
    plain = re.sub(r"[-_\s]+", " ", text.strip().lower())
    for names, (unit, every) in _SPELLINGS.items():
        if found := re.fullmatch(rf"(?:every )?([1-9]\d{{0,3}})? ?(?:{names})", plain):
            weekday = found.groupdict().get("weekday")
            week_end = _WEEKDAYS.index(weekday) if weekday else None
            return Calendar(unit, every * int(found[1] or 1), week_end=week_end)
    return None


def stated_calendar(spec: DatasetSpec) -> Calendar | None:
    """The calendar that the key `frequency` asks for, if it is set."""
    if spec.frequency is None:
        return None
    if calendar := parse_frequency(spec.frequency):
        return calendar
    raise spec.where.at("frequency").error(
        f"unknown frequency {quoted(spec.frequency)}. {suggest(spec.frequency, _NAMED)} "
        "A multiple such as '15 minutes' or '2 weeks' also serves."
    )


def regularity(times: Times, stated: Calendar | None) -> float:
    """From 0 to 1: the share of their calendar's periods that these times fill."""
    times = np.unique(times)
    every = np.arange(len(times))
    try:
        grid = fit_grid(ParsedTimes(times), every, (every[:-1], every[1:]), stated)
    except UnevenTimesError:
        return 1.0
    periods = len(np.unique(grid.ticks))
    filled = min(periods / (np.ptp(grid.ticks) / grid.step + 1), 1)
    # Several times to a period count against a reading, but do not rule it out: logs have them.
    return float(filled if periods == len(times) else 0.55 * filled)


def date_numbered_weeks(parsed: ParsedTimes, stated: Calendar | None) -> ParsedTimes:
    """The times, with numbered weeks dated in retail years if their week 53 is not ISO's."""
    if parsed.year_weeks is None or (stated and not stated.dated):
        return parsed
    years = retail_years(parsed.year_weeks)
    if years is None:
        return parsed
    if 1 in np.diff(years.longer):
        raise UnevenTimesError(
            "years in a row have a week 53, so these weeks are cut short at New Year, as a "
            "spreadsheet's WEEKNUM cuts them. Whole weeks need their dates in place of numbers",
            53,
        )
    return replace(parsed, local=week_dates(parsed.year_weeks, years).astype(TIME), years=years)


def fit_grid(
    parsed: ParsedTimes, used: Ints, neighbours: Neighbours, stated: Calendar | None
) -> TimeGrid:
    """Every time's place on the stated calendar, or else on the one that the `used` times imply.

    `used` and `neighbours` are positions among the parsed times.
    """
    local, exact, none = parsed.local, parsed.exact, np.zeros(len(parsed.local), bool)
    if not parsed.dated:
        step = _usual_step(_gaps(local, neighbours))
        return TimeGrid(Calendar(every=step), local, step, local, none)
    if stated and not stated.dated:
        order = (
            np.searchsorted(np.union1d(exact[used], exact[exact > exact[used].max()]), exact) + 1
        )
        return TimeGrid(stated, order, 1, order, none)
    gaps = _gaps(exact, neighbours)
    gaps = gaps[gaps > np.timedelta64(0, "us")]
    if stated.within_day if stated else len(gaps) and np.median(gaps) < SHORTEST_DAY:
        return _grid_within_day(parsed, neighbours, stated)
    calendar = _calendar_of_days(local.astype(DATE), used, neighbours, stated)
    if parsed.years and calendar.by_week:
        calendar = replace(calendar, retail=parsed.years)
    return _grid_of_days(local, used, neighbours, calendar, rolls_up=stated is not None)


def steps_after(
    calendar: Calendar, origins: Times, origin: Ints, parsed: ParsedTimes, codes: Ints
) -> tuple[Ints, Bools]:
    """How many whole steps time `codes[i]` lies after `origins[origin[i]]`, and whether exactly.

    `origins` are times of a dataset on this calendar. Earlier times give negative steps.
    """
    if not calendar.dated:
        steps, rest = np.divmod(parsed.local[codes] - origins[origin], calendar.every)
        return steps, rest == 0
    # Times with no zone of their own are the data's local times.
    times = parsed.utc if calendar.timezone and parsed.zone else calendar.from_local(parsed.local)
    assert times is not None
    if parsed.year_weeks is not None and calendar.retail and not calendar.retail_steps:
        times = week_dates(parsed.year_weeks, calendar.retail).astype(TIME)
    both, own = np.concatenate((origins, times)), np.arange(len(origins))
    no_neighbours = (own[:0], own[:0])
    if calendar.within_day:
        grid = _grid_within_day(ParsedTimes(both), no_neighbours, calendar)
    else:
        grid = _grid_of_days(both, own, no_neighbours, calendar, rolls_up=False)
    if calendar.open_steps:
        grid = without_closed_times(grid, calendar)
    later = len(origins) + codes
    steps, rest = np.divmod(grid.ticks[later] - grid.ticks[origin], grid.step)
    return steps, (rest == 0) & ~grid.outside[later]


def without_closed_times(grid: TimeGrid, calendar: Calendar) -> TimeGrid:
    """The grid on a calendar with `open_steps`, where closed times take up no room."""
    ticks, is_open = calendar.open_numbers(calendar.to_local(grid.times))
    return replace(grid, calendar=calendar, ticks=ticks, step=1, outside=~is_open)


def _gaps(times: Times, neighbours: Neighbours) -> Times:
    return np.asarray(times[neighbours[1]] - times[neighbours[0]])


def _usual_step(gaps: Ints) -> int:
    """The commonest gap if nearly all are multiples of it, and otherwise their common divisor.

    A few times that are out of step are then reported, and do not make the step finer.
    """
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return 1
    usual, _ = _mode(gaps)
    return usual if (gaps % usual == 0).mean() >= _NEARLY_ALL else int(np.gcd.reduce(gaps))


def _mode(values: Ints) -> tuple[int, float]:
    """The commonest value, and its share."""
    distinct, counts = np.unique(values, return_counts=True)
    return int(distinct[counts.argmax()]), counts.max() / len(values)


def _in_step(ticks: Ints, neighbours: Neighbours, step: int) -> bool:
    return not (_gaps(ticks, neighbours) % step).any()


def _grid_within_day(
    parsed: ParsedTimes, neighbours: Neighbours, stated: Calendar | None
) -> TimeGrid:
    local, ticks = parsed.local.astype(np.int64), parsed.exact.astype(np.int64)
    second, zone, bounds = _MICROSECONDS["second"], parsed.zone, None
    if stated:
        step = _MICROSECONDS[stated.unit] * stated.every
    else:
        step = max(_usual_step(_gaps(ticks, neighbours)) // second, 1) * second
    if step > _MICROSECONDS["hour"] and not _in_step(ticks, neighbours, step):
        # Shifts of several hours keep to the local clock when it changes.
        ticks, zone = local, None
    if stated and not _in_step(ticks, neighbours, step):
        ticks, begins = ticks - local % step, local - local % step
        bounds = begins.astype(TIME), (begins + step).astype(TIME)
    unit = next(unit for unit, size in _MICROSECONDS.items() if step % size == 0)
    offsets = _utc_offsets(parsed) if zone == "UTC" else ()
    calendar = Calendar(unit, step // _MICROSECONDS[unit], timezone=zone, utc_offsets=offsets)
    return TimeGrid(calendar, ticks, step, ticks.astype(TIME), np.zeros(len(ticks), bool), bounds)


def _utc_offsets(parsed: ParsedTimes) -> tuple[tuple[str, int], ...]:
    """`Calendar.utc_offsets`, from times that were written with offsets such as +01:00.

    There are none if the offsets change too often to be those of one place.
    """
    order = np.argsort(parsed.exact)
    instants = parsed.exact[order]
    minutes = (parsed.local[order] - instants) // np.timedelta64(1, "m")
    changes = np.flatnonzero(np.append(True, np.diff(minutes) != 0))
    if not minutes.any() or (np.diff(instants[changes[1:]]) < ONE_WEEK).any():
        return ()
    since = np.datetime_as_string(instants[changes], "s").tolist()
    return tuple(zip(since, minutes[changes].tolist(), strict=True))


def _calendar_of_days(
    days: Times, used: Ints, neighbours: Neighbours, stated: Calendar | None
) -> Calendar:
    """The calendar of times that are a day or more apart, or that are to be rolled up to that."""
    distinct = np.unique(days[used])
    calendar = stated or _infer_frequency(days, used, neighbours)
    if not (count := periods_in_year(distinct)):
        return calendar
    retail = retail_calendar(distinct, count)
    if retail and (not stated or stated.season == count):
        return retail
    # Dates such as each month's last Friday are also four or five weeks apart.
    if not retail and np.ptp(_day_of_month(distinct)) < 10:
        return calendar
    if retail:
        raise UnevenTimesError(
            f"the times are a retail calendar's {retail.name}, which cannot be made "
            f"{calendar.name}. Remove `frequency` to read them as such",
            count,
        )
    raise UnevenTimesError(
        f"the times are about {count} periods of whole weeks a year, but their lengths follow no "
        "retail calendar. Correct any date that is out of step",
        count,
    )


def _infer_frequency(days: Times, used: Ints, neighbours: Neighbours) -> Calendar:
    apart = days[neighbours[0]] != days[neighbours[1]]
    earlier, later = days[neighbours[0]][apart], days[neighbours[1]][apart]
    gaps = (later - earlier).astype(np.int64)
    if (gaps % 28).any():
        # Last trading days and first Mondays wander by up to six days in the month.
        months = (later.astype(MONTH) - earlier.astype(MONTH)).astype(np.int64)
        monthly = (months > 0) & (np.abs(_day_of_month(later) - _day_of_month(earlier)) <= 6)
        if monthly.mean() >= _NEARLY_ALL:
            return Calendar("month", _usual_step(months))
    step = _usual_step(gaps)
    if step % 7 == 0:
        return Calendar("week", step // 7)
    spans_a_weekend = np.ptp(days[used]) > 4 * ONE_DAY
    if step == 1 and spans_a_weekend and np.is_busday(days[used]).all():
        return Calendar("business_day")
    return Calendar("day", step)


def _grid_of_days(
    local: Times, used: Ints, neighbours: Neighbours, calendar: Calendar, rolls_up: bool
) -> TimeGrid:
    """The grid of a calendar whose step is a day or longer.

    With `rolls_up`, times that are out of step with the calendar move into its periods.
    """
    days = local.astype(DATE)
    times_of_day = np.unique((local - days)[used])
    time_of_day = times_of_day[0] if len(times_of_day) == 1 else np.timedelta64(0, "us")
    outside, step = np.zeros(len(days), bool), calendar.every
    begins, ends = days, days + ONE_DAY
    if periods := calendar.retail_steps:
        ticks, step = periods.numbers(days), 1
        outside = periods.dates(ticks) != days
    elif calendar.unit == "business_day":
        ticks, outside = np.busday_count(np.datetime64(0, "D"), days), ~np.is_busday(days)
    elif calendar.unit == "month":
        ticks = days.astype(MONTH).astype(np.int64)
        if rolls_up and not _in_step(ticks, neighbours, step):
            ticks = ticks - ticks % step
            days = ticks.astype(MONTH).astype(DATE)
        begins, ends = ticks.astype(MONTH), (ticks + step).astype(MONTH)
        calendar, days = _date_months(calendar, days, used)
    else:
        ticks, step = days.astype(np.int64), step * (7 if calendar.unit == "week" else 1)
        phase, share = _mode(ticks[used] % step)
        # Each period is dated on the day `phase` of the cycle, and begins `lead` days before it.
        if calendar.week_end is not None:
            on_week_end = share >= _MOST and (phase - _FIRST_MONDAY) % 7 == calendar.week_end
            phase, lead = phase if on_week_end else _FIRST_MONDAY + calendar.week_end, step - 1
        else:
            phase, lead = (phase, step // 2) if share >= _MOST else (_FIRST_MONDAY, 0)
        if calendar.week_end is not None or (rolls_up and not _in_step(ticks, neighbours, step)):
            ticks = ticks + lead - (ticks + lead - phase) % step
            days = ticks.astype(DATE)
            begins, ends = days - lead * ONE_DAY, days + (step - lead) * ONE_DAY
    bounds = (begins.astype(TIME), ends.astype(TIME)) if rolls_up else None
    return TimeGrid(calendar, ticks, step, (days + time_of_day).astype(TIME), outside, bounds)


def _day_of_month(days: Times) -> Ints:
    return np.asarray((days - days.astype(MONTH)).astype(np.int64) + 1)


def _date_months(calendar: Calendar, days: Times, used: Ints) -> tuple[Calendar, Times]:
    """The calendar with the day that dates its months, and each day moved to that one.

    It is the day of the month that most of the data has. Failing that it is the last day, if most
    dates lie near it, and otherwise the first.
    """
    months = days.astype(MONTH)
    month_ends, first_days = last_days(months), months.astype(DATE)
    day, _ = _mode(_day_of_month(days[used]))
    on_that_day = np.minimum(first_days + (day - 1) * ONE_DAY, month_ends)
    share = (days == on_that_day)[used].mean()
    if share >= _MOST and share > (days == month_ends)[used].mean():
        return replace(calendar, day=day if day > 28 else None), on_that_day
    if (_day_of_month(days[used]) >= 24).mean() >= _MOST:
        return replace(calendar, month_end=True), month_ends
    return calendar, first_days
