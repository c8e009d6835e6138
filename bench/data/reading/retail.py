"""Retail calendars: years of 52 whole weeks, with a 53rd every five or six years.

They reach us as dates that lie four, five or thirteen weeks apart, or as numbered weeks whose week
53 does not fall in ISO 8601's years. The data says which past years had 53 weeks. The coming ones
follow from the rule by which such calendars are made: the year turns on the same weekday, within
the same seven dates, as in "the Saturday nearest 31 January".
"""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from bench.core.arrays import Ints, Times, offsets_of
from bench.core.calendar import (
    DATE,
    MONTH,
    ONE_DAY,
    ONE_WEEK,
    WEEKS_IN_YEAR,
    Calendar,
    RetailPeriods,
    weekdays,
)

_CALENDARS = {12: Calendar("month"), 4: Calendar("month", 3), 13: Calendar("week", 4)}
"""The nearest regular calendar, by the number of periods in a year."""
_PATTERNS = ((4, 4, 5) * 4, (4, 5, 4) * 4, (5, 4, 4) * 4, (13,) * 4, (4,) * 13)
_YEAR_END_RULES = (-4, -7)
"""The earliest date for a year's last day, in days from the first of a month: the weekday that is
nearest the end of a month, and the last such weekday in it."""
_YEAR_START_RULES = (-3, -6)
"""The same two rules, where periods are dated by their first day."""
_YEARS_FORESEEN = 30
_FEWEST_PERIODS = 5
_MOSTLY = 0.8


def periods_in_year(days: Times) -> int | None:
    """12, 4 or 13 if these distinct, ascending days are spaced like retail periods."""
    if len(days) < _FEWEST_PERIODS or len(np.unique(weekdays(days))) > 1:
        return None
    gaps = np.diff(days) // ONE_WEEK
    if np.isin(gaps, (13, 14)).mean() >= _MOSTLY:
        return 4
    if np.isin(gaps, (4, 5, 6)).mean() < _MOSTLY or not (gaps % 4).any():
        return None
    # One period in three has five weeks under 4-4-5, and one in about seventy of 13 periods.
    return 12 if (gaps == 5).mean() > 1 / 6 else 13


def retail_calendar(days: Times, count: int) -> Calendar | None:
    """The calendar of `count` periods a year on which all these distinct, ascending days lie."""
    weeks = (days - days[0]) // ONE_WEEK
    numbers = offsets_of(np.rint(np.diff(weeks) * count / WEEKS_IN_YEAR).astype(np.int64))
    fits = []
    for pattern in (pattern for pattern in _PATTERNS if len(pattern) == count):
        periods = RetailPeriods(str(days[0]), pattern)
        extra_weeks = np.diff((days - periods.dates(numbers)) // ONE_WEEK)
        longer = numbers[1:][extra_weeks == 1] - 1
        years_apart = (np.diff(longer) > 2 * count).all()
        if np.isin(extra_weeks, (0, 1)).all() and np.diff(numbers).all() and years_apart:
            fits.append(replace(periods, longer=tuple(longer.tolist())))
    if not fits:
        return None
    periods = min(fits, key=lambda fit: len(fit.longer))
    return replace(_CALENDARS[count], retail=_with_coming_years(periods, int(numbers[-1])))


def iso_year_starts(years: Ints) -> Times:
    """The Monday of each year's ISO week 1, which is the week of 4 January."""
    fourth = (years - 1970).astype("datetime64[Y]").astype(DATE) + 3 * ONE_DAY
    return np.asarray(fourth - weekdays(fourth) * ONE_DAY)


def retail_years(year_weeks: Ints) -> RetailPeriods | None:
    """The years of weeks that are numbered like 202353. None if they are ISO's.

    Only the numbers are known, so the last year is dated as ISO dates it, and the others from it.
    """
    present = np.unique(year_weeks)
    years = np.arange(present[0] // 100, present[-1] // 100 + 1)
    has_53 = np.isin(100 * years + 53, present)
    iso_has_53 = iso_year_starts(years + 1) - iso_year_starts(years) > WEEKS_IN_YEAR * ONE_WEEK
    # An absent week 53 is telling only where the weeks around it are all there.
    around = np.concatenate((np.arange(47, 53), np.arange(101, 107)))
    skips_53 = ~has_53 & np.isin(100 * years[:, None] + around, present).all(axis=1)
    if not (has_53 & ~iso_has_53).any() and not (skips_53 & iso_has_53).any():
        return None
    earlier_weeks = (WEEKS_IN_YEAR + has_53[:-1]).sum()
    first = iso_year_starts(years[-1:])[0] - earlier_weeks * ONE_WEEK
    periods = RetailPeriods(str(first), (WEEKS_IN_YEAR,), tuple(np.flatnonzero(has_53).tolist()))
    return _with_coming_years(periods, len(years) - 1 + int(has_53[-1]))


def week_dates(year_weeks: Ints, years: RetailPeriods) -> Times:
    """The first day of each week that is numbered like 202353, in these retail years."""
    year, week = np.divmod(year_weeks, 100)
    first_year = (date.fromisoformat(years.first) + timedelta(weeks=26)).year
    return np.asarray(years.dates(year - first_year) + (week - 1) * ONE_WEEK)


def _with_coming_years(periods: RetailPeriods, last: int) -> RetailPeriods:
    """The periods with the 53rd weeks to be expected after period `last`, if a rule shows them."""
    rule = _year_rule(periods, last)
    if rule is None:
        return periods
    turn, earliest_day = rule
    count = len(periods.weeks)
    month = _nearest_months(periods.dates(np.array([turn])))[0]
    for year in range(1, _YEARS_FORESEEN + last // count):
        period = turn + year * count
        earliest = (month + np.timedelta64(12 * year, "M")).astype(DATE) + earliest_day * ONE_DAY
        if period > last and periods.dates(np.array([period]))[0] < earliest:
            periods = replace(periods, longer=(*periods.longer, period - 1))
    return periods


def _year_rule(periods: RetailPeriods, last: int) -> tuple[int, int] | None:
    """A period at which the year turns, and its earliest date in days from the first of a month.

    A 53rd week in the data shows where the year turns. Without one, a usual rule has to fit. It
    is tried first where the data begins, and then around January, where most retail years turn.
    """
    count = len(periods.weeks)
    usual = _YEAR_END_RULES + _YEAR_START_RULES
    trials: list[tuple[int, tuple[int, ...]]]
    if periods.longer:
        trials = [((periods.longer[-1] + 1) % count, usual)]
    else:
        month_of_year = _nearest_months(periods.dates(np.arange(count))).astype(np.int64) % 12
        trials = [(-1, _YEAR_END_RULES)] if count > 1 else []
        trials.append((0, _YEAR_START_RULES))
        trials += [(int(turn), usual) for turn in np.argsort(month_of_year, kind="stable")]
    for turn, rules in trials:
        dates = periods.dates(np.arange(turn, max(last, turn) + 1, count))
        months = _nearest_months(dates[:1]) + np.arange(len(dates)) * np.timedelta64(12, "M")
        days = (dates - months.astype(DATE)) // ONE_DAY
        possible = range(days.max() - 6, days.min() + 1)
        for rule in rules:
            if rule in possible:
                return turn, rule
    # The last trial is the only one if the data has a 53rd week, and needs no usual rule.
    return (turn, possible[len(possible) // 2]) if possible and periods.longer else None


def _nearest_months(days: Times) -> Times:
    """The month whose first day is nearest to each day."""
    return np.asarray((days + 15 * ONE_DAY).astype(MONTH))
