"""Every way to read texts or numbers as times. One way has to serve for a whole column."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Floats, Ints, Times, offsets_of
from bench.core.calendar import MONTH, ONE_DAY, ONE_WEEK, TIME, WEEKS_IN_YEAR, RetailPeriods
from bench.data.reading.cells import MONTHS, WEEK, WEEKDAY, folded, words_of
from bench.data.reading.retail import iso_year_starts
from bench.data.reading.table import Column, factorize

DURATION = "timedelta64[us]"

_OFFSET = r"(?:utc|gmt)?[-+]\d\d(?::?\d\d)?|z|utc|gmt"
_CLOCK = r"\d\d?(?::\d\d){1,2}(?:[.,]\d+)?|\d\d?\.\d\d(?:\.\d\d)?|\d\d-\d\d-\d\d"
_AM_PM = r" ?[ap]\.?m\.?"
_TIMESTAMP = (
    rf"^(?P<day>.*?\d.*?)(?:(?:[ ,_]+|t)(?P<clock>(?:{_CLOCK})(?:{_AM_PM})?|\d\d?{_AM_PM})"
    rf" ?(?P<offset>{_OFFSET})?(?: utc)?)?$"
)
_REWRITES: tuple[tuple[str, Any], ...] = (
    # Fields with one space between, and without "1st", "FY" or the name of the weekday.
    (r"(?<=\d)(st|nd|rd|th)\b|^fy", ""),
    (r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)|[\W_年月日]+", " "),
    (rf"\b({WEEKDAY})\b", ""),
    # One spelling for each month, and a letter for "quarter", "week" and a retail "period".
    *((rf"\b({names})\b", month) for month, names in MONTHS.items()),
    (r"\b(quarter|qtr|t(?= \d\b))\b", "q"),
    (rf"\b({WEEK})\b", "w"),
    (r"\b(period|p)\b", "m"),
    (r"\s+", " "),
    (r"^ | $", ""),
    # The year first and in full, before a quarter, half year, month or week.
    (r"^(\d) ([qh]) (\d{4}|\d\d)$", r"\3 \2 \1"),
    (r"^([qhsmw]) (\d\d?) (\d{4}|\d\d)$", r"\3 \1 \2"),
    (r"^(\d\d)(?= [qhw] )", lambda found: str(_full_year(int(found[1])))),
    # Quarters and half years as their first month.
    (r"^(\d{4}) q 0?([1-4])$", lambda found: f"{found[1]} {3 * int(found[2]) - 2}"),
    (r"^(\d{4}) [hs] 0?([12])$", lambda found: f"{found[1]} {6 * int(found[2]) - 5}"),
    (r"^(\d{4}) m ", r"\1 "),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
)
"""Substitutions that bring a date in lower case to one of `_FORMATS`, or to a numbered week."""
_FORMATS = (
    *("%Y %m %d", "%Y %m", "%Y", "%m %Y", "%G w %V %u", "%Y %m %d %H"),
    *("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"),
    *("%Y %b", "%b %Y", "%b %y", "%y %b", "%y %m", "%m %y"),
)
_DAY_ORDERS = {"%d %m": "day first", "%m %d": "month first"}
_YEARS_AHEAD = 10
"""A two-digit year further ahead than this is of the last century."""

_STEP_NAMES = ("t", "d", "step", "index", "idx", "n", "time idx", "time_idx", "timestep", "obs")
_SHORTER_THAN_YEARS = re.compile(rf"\b(days?|{WEEK}|weeks|months?|quarters?|hours?|minutes?)\b")
_SERIALS = (15_000, 80_000)
"""A spreadsheet's day numbers from 1941 to 2119."""
_UNIX_SECONDS = (1e8, 5e9)
"""From 1973 to 2128."""


@dataclass(frozen=True)
class ParsedTimes:
    """One way to read a column's distinct cells: a time for each, or NaT where it fails."""

    local: Times
    """The times as a clock on the spot showed them, or integers for steps with no dates."""
    utc: Times | None = None
    """The same times in UTC, where the source has a zone or offsets."""
    zone: str | None = None
    description: str = ""
    """How they were read, such as 'day first', where a user might wonder."""
    time_format: str = ""
    """The `time_format` that asks for this reading."""
    needs_confirming: bool = False
    """Whether these years and months could as well be days and months with no year."""
    year_weeks: Ints | None = None
    """Where the times are numbered weeks: the year and the week of each, like 202353."""
    years: RetailPeriods | None = None
    """The retail years in which those weeks were dated. None for ISO's years."""

    @property
    def dated(self) -> bool:
        return self.local.dtype.kind == "M"

    @property
    def exact(self) -> Times:
        """The times in a form that sorts: in UTC if that is known, since local times repeat."""
        return self.local if self.utc is None else self.utc

    @property
    def failures(self) -> int:
        return int(np.isnat(self.local).sum()) if self.dated else 0

    def followed_by(self, later: "ParsedTimes") -> "ParsedTimes":
        """These times and then those of a later file."""
        utc = np.concatenate((self.exact, later.exact)) if self.zone else None
        year_weeks = None
        if self.year_weeks is not None and later.year_weeks is not None:
            year_weeks = np.concatenate((self.year_weeks, later.year_weeks))
        local = np.concatenate((self.local, later.local))
        return replace(self, local=local, utc=utc, year_weeks=year_weeks)


def parse_dates(texts: Column) -> list[ParsedTimes]:
    """The readings of these texts as dates that fail on the fewest of them."""
    try:
        return [ParsedTimes(texts.cast(pa.timestamp("us")).to_numpy())]
    except pa.ArrowInvalid:
        pass
    parts = pc.extract_regex(pc.utf8_lower(texts), _TIMESTAMP)
    day_codes, days = factorize(pc.struct_field(parts, "day").fill_null(""))
    clocks = _parse_distinct(pc.struct_field(parts, "clock"), time_of_day)
    written_offsets = pc.struct_field(parts, "offset").fill_null("")
    offsets = _parse_distinct(written_offsets, _offset) if pc.max(written_offsets).as_py() else None
    readings = []
    for parsed in _parse_days(days.to_pylist()):
        local = parsed.local[day_codes] + clocks
        year_weeks = None if parsed.year_weeks is None else parsed.year_weeks[day_codes]
        parsed = replace(parsed, local=local, year_weeks=year_weeks)
        if offsets is not None:
            local[np.isnat(offsets)] = "NaT"
            parsed = replace(parsed, utc=local - offsets, zone="UTC")
        readings.append(parsed)
    fewest = min(parsed.failures for parsed in readings)
    return [parsed for parsed in readings if parsed.failures == fewest]


def _parse_distinct(texts: Column, parse: Callable[[str], np.timedelta64]) -> Times:
    """A duration for each text, with each distinct one parsed once."""
    codes, distinct = factorize(texts.fill_null(""))
    return np.array([parse(text) for text in distinct.to_pylist()], DURATION)[codes]


def time_of_day(text: str) -> np.timedelta64:
    """The time since midnight, or NaT. 24:00, which ends a day in meter readings, is allowed."""
    hour, minute, second, *_ = (*map(int, re.findall(r"\d+", text)), 0, 0, 0)
    if half := re.search("[ap]", text):
        hour = hour % 12 + 12 * (half[0] == "p") if hour <= 12 else hour
    if max(minute, second) > 59 or (hour, minute, second) > (24, 0, 0):
        return np.timedelta64("NaT", "us")
    return np.timedelta64(3600 * hour + 60 * minute + second, "s")


def _offset(text: str) -> np.timedelta64:
    """How far a clock is ahead of UTC, from '+01:00' or 'z'. NaT for an empty text."""
    if found := re.search(r"([-+])(\d\d):?(\d\d)?", text):
        return np.timedelta64(int(f"{found[1]}{60 * int(found[2]) + int(found[3] or 0)}"), "m")
    return np.timedelta64(0, "m") if text else np.timedelta64("NaT", "us")


def _parse_days(days: list[str]) -> Iterator[ParsedTimes]:
    """A reading for each format that could fit these dates, which have no time of day."""
    split_years = [re.fullmatch(r"(\d{4})[-/](?:\d\d)?(\d\d)", day) for day in days]
    if all(year and (int(year[1]) + 1) % 100 == int(year[2]) for year in split_years):
        days = [day[:4] for day in days]  # 1998/99 is dated 1998.
    example, fields = days[0], days
    for pattern, replacement in _REWRITES:
        compiled = re.compile(pattern)
        fields = [compiled.sub(replacement, text) for text in fields]
    yield _parse_weeks([re.fullmatch(r"(?P<year>\d{4}) w (?P<week>\d\d?)", f) for f in fields])
    like_a_day = any(re.fullmatch(r"\d [a-z]{3}|[a-z]{3} \d", text) for text in fields)
    # Single digits get a zero in front, but for the weekday after a week's number.
    padded = [re.sub(r"\b(\d)\b(?<! w \d \d)(?<! w \d\d \d)", r"0\1", text) for text in fields]
    spaces = {text.count(" ") for text in fields}
    separator = re.search(r"[-/. ]", example)
    for form in _FORMATS:
        # With slashes or dots, a two-digit year stands last.
        if form.count(" ") in spaces and (form != "%y %m %d" or "-" in example):
            yield ParsedTimes(
                _strptime(padded, form),
                description=_DAY_ORDERS.get(form[:5], ""),
                time_format=form.replace(" ", separator[0] if separator else " "),
                needs_confirming=like_a_day or form in ("%y %m", "%m %y"),
            )


def _parse_weeks(found: list[re.Match[str] | None]) -> ParsedTimes:
    """The Mondays of the ISO weeks in these matches' groups `year` and `week`. NaT without one.

    A week 53 that ISO lacks is placed inside week 52, which keeps it distinct and in order until
    `frequency.date_numbered_weeks` has seen all the weeks and can date them.
    """
    year, week = np.array([(int(m["year"]), int(m["week"])) if m else (1970, 0) for m in found]).T
    mondays = iso_year_starts(year) + (week - 1) * ONE_WEEK
    local = np.minimum(mondays, iso_year_starts(year + 1) - ONE_DAY).astype(TIME)
    local[(week < 1) | (week > WEEKS_IN_YEAR + 1)] = "NaT"
    return ParsedTimes(local, year_weeks=100 * year + week)


def _full_year(year: int) -> int:
    return 2000 + year - 100 * (2000 + year > date.today().year + _YEARS_AHEAD)


def _strptime(texts: list[str], form: str, utc: bool = False) -> Times:
    import pandas as pd

    parsed = pd.to_datetime(texts, format=form, errors="coerce", utc=utc).tz_localize(None)
    if "%y" in form:
        ahead = parsed.year > date.today().year + _YEARS_AHEAD
        parsed = parsed.where(~ahead, parsed - pd.DateOffset(years=100))
    return np.array(parsed.to_numpy(), TIME)


def parse_formatted(texts: Column, time_format: str) -> ParsedTimes:
    """The times by a strptime format, which may leave out the time of day.

    Raises ValueError or re.error if it is no format.
    """
    plain, form = texts.to_pylist(), time_format
    if sorted(re.findall("%.", form.replace("%Y", "%G"))) == ["%G", "%V"]:
        pattern = re.sub("%[GY]", lambda _: r"(?P<year>\d{4})", re.escape(form))
        pattern = pattern.replace("%V", r"(?P<week>\d\d?)")
        return _parse_weeks([re.fullmatch(pattern, text, re.IGNORECASE) for text in plain])
    if "%G" not in form and "%V" in form:
        form = form.replace("%Y", "%G")
    if re.search("%[VUW]", form) and not re.search("%[uwaAd]", form):
        plain, form = [f"{text} 1" for text in plain], f"{form} %u"
    if form.startswith(("%y", "%Y")) and all(re.match(r"\d\d?\D", text) for text in plain):
        # Years counted from 1 are taken as 2001 on, which every library can show.
        plain, form = [re.sub(r"^\d(?=\D)", r"0\g<0>", text) for text in plain], "%y" + form[2:]
    if form.endswith("%Z"):
        # An abbreviation such as CST names several zones, so the times are read as local ones.
        plain, form = [re.sub(r" ?[A-Za-z]+$", "", text) for text in plain], form[:-2].rstrip()
    if "%z" in form:
        without_offset = [re.sub(rf"(?i) ?({_OFFSET})$", "", text) for text in plain]
        local = _strptime(without_offset, re.sub(" ?%z", "", form))
        return ParsedTimes(local, _strptime(plain, form, utc=True), "UTC")
    parsed = ParsedTimes(_strptime(plain, form))
    if parsed.failures:
        # The format may give only the order of the fields, and not the marks or the time of day.
        fields = re.findall(r"[%\w]+", form)
        for other in parse_dates(texts):
            if re.findall(r"[%\w]+", other.time_format) == fields and not other.failures:
                return replace(other, needs_confirming=False)
    return parsed


def parse_numeric(numbers: Floats, name: str, weekly: bool, day_zero: str) -> list[ParsedTimes]:
    """The readings of a column's distinct numbers as times. There are none if they are not times.

    They are years, packed dates such as 202401, a spreadsheet's days since `day_zero`, Unix times,
    or steps. With `weekly`, 202401 is a week and not a month.
    """
    low, high = numbers.min(), numbers.max()
    whole = bool((numbers == np.round(numbers)).all() and max(high, -low) < 2**63)
    steps = [ParsedTimes(numbers.astype(np.int64))] if whole else _fractional_steps(numbers)
    like_packed = 190_000 < low <= high < 21_000_000
    if folded(name) in _STEP_NAMES and high < _UNIX_SECONDS[0] and not like_packed:
        return steps
    # By the median, so that one mistyped time is reported and does not change how the rest read.
    middle = np.median(numbers)
    if low >= 1000 and high < 10_000:
        named_years = "year" in folded(name)
        if whole and not named_years and _SHORTER_THAN_YEARS.search(words_of(name)):
            return steps
        if named_years or 1500 <= middle <= 2200:
            return _decimal_years(numbers) or steps
    if whole and (packed := _packed_dates(numbers, weekly)):
        return packed
    if _SERIALS[0] <= middle <= _SERIALS[1] and low > 0.5 * middle and high < 1e6:
        times = np.datetime64(day_zero, "us") + np.round(numbers * 86_400).astype("timedelta64[s]")
        return [ParsedTimes(times, description="spreadsheet day numbers")]
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second and high / per_second <= _UNIX_SECONDS[1]:
            times = np.round(numbers / per_second).astype("datetime64[s]").astype(TIME)
            return [ParsedTimes(times, times, "UTC", "Unix times")]
    return steps


def _decimal_years(numbers: Floats) -> list[ParsedTimes]:
    """Whole years, or months: February as 1949.02, as R's 1949.083, or by its middle, 1949.125."""
    years, fraction = np.divmod(numbers, 1)
    for months in (100 * fraction - 1, 12 * fraction, 12 * fraction - 0.5):
        whole = np.round(months)
        if np.abs(months - whole).max() < 0.07 and whole.min() >= 0 and whole.max() < 12:
            return [ParsedTimes((12 * (years - 1970) + whole).astype(MONTH).astype(TIME))]
    return []


def _fractional_steps(numbers: Floats) -> list[ParsedTimes]:
    """Steps with no dates, from evenly spaced fractions such as R's times for weeks or days."""
    distinct, places = np.unique(numbers, return_inverse=True)
    gaps = np.diff(distinct)
    if not len(gaps) or not (step := np.median(gaps)) < 1:
        return []
    strides = np.round(gaps / step).astype(np.int64)
    even = np.abs(gaps / step - strides).max() < 0.2 and 0 < strides.min() <= strides.mean() < 2
    return [ParsedTimes(offsets_of(strides)[places] + 1)] if even else []


def _packed_dates(numbers: Floats, weekly: bool) -> list[ParsedTimes]:
    """A year and then a quarter, a month, a week, or a date and perhaps a time, run together."""
    texts = [str(int(number)) for number in numbers]
    size = len(texts[len(texts) // 2])
    if not re.match("1[89]|2[01]", texts[len(texts) // 2]):
        return []
    if size == 5 and all(text[-1] in "1234" for text in texts):
        written = [f"{text[:4]} q{text[4:]}" for text in texts]
    elif size == 6:
        weeks = weekly or sum(text[4:] > "12" for text in texts) > 1
        written = [f"{text[:4]} {'w' if weeks else 'm'}{text[4:]}" for text in texts]
    elif size in (8, 10, 12, 14):
        full = (text.ljust(14, "0") if len(text) == size else "" for text in texts)
        written = [f"{t[:4]}-{t[4:6]}-{t[6:8]} {t[8:10]}:{t[10:12]}:{t[12:]}" for t in full]
    else:
        return []
    parsed = parse_dates(pa.array(written))[0]
    return [parsed] if parsed.failures <= max(1, 0.05 * len(texts)) else []
