"""Every way to read texts or numbers as times."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Floats, Times, offsets_of
from bench.data.reading.cells import MONTHS, WEEK, WEEKDAY, ZONE_HOURS, folded
from bench.data.reading.table import Column, factorize

TIME = "datetime64[us]"
SPAN = "timedelta64[us]"

_ZONE = r"(?:utc|gmt)?[-+]\d\d(?::?\d\d)?|" + "|".join(ZONE_HOURS)
_CLOCK = r"\d\d?(?::\d\d){1,2}(?:[.,]\d+)?|\d\d?\.\d\d(?:\.\d\d)?|\d\d-\d\d-\d\d"
_HALF = r" ?[ap]\.?m\.?"
_STAMP = (
    rf"^(?P<day>.*?\d.*?)(?:(?:[ ,_]+|t)(?P<clock>(?:{_CLOCK})(?:{_HALF})?|\d\d?{_HALF})"
    rf" ?(?P<zone>{_ZONE})?(?: utc)?)?$"
)
# Dates are brought to fields with one space between, and quarters and weeks to their first day.
_SPELLINGS: tuple[tuple[str, Any], ...] = (
    (r"(?<=\d)(st|nd|rd|th)\b|^fy", ""),
    (r"(?<=\d)(?=[a-z])|(?<=[a-z])(?=\d)|[\W_年月日]+", " "),
    (rf"\b({WEEKDAY})\b", ""),
    *((rf"\b({names})\b", month) for month, names in MONTHS.items()),
    (r"\b(quarter|qtr|t(?= \d\b))\b", "q"),
    (rf"\b({WEEK})\b", "w"),
    (r"\s+", " "),
    (r"^ | $", ""),
    (r"^(\d) ([qh]) (\d{4}|\d\d)$", r"\3 \2 \1"),
    (r"^([qhsmw]) (\d\d?) (\d{4}|\d\d)$", r"\3 \1 \2"),
    (r"^(\d\d)(?= [qhw] )", lambda found: str(_full_year(int(found[1])))),
    (r"^(\d{4}) q 0?([1-4])$", lambda found: f"{found[1]} {3 * int(found[2]) - 2}"),
    (r"^(\d{4}) [hs] 0?([12])$", lambda found: f"{found[1]} {6 * int(found[2]) - 5}"),
    (r"^(\d{4}) m ", r"\1 "),
    (r"^(\d{4} w \d\d?)$", r"\1 1"),
    (r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3"),
)
_FORMS = (
    *("%Y %m %d", "%Y %m", "%Y", "%m %Y", "%G w %V %u", "%Y %m %d %H"),
    *("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d"),
    *("%Y %b %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y"),
    *("%Y %b", "%b %Y", "%b %y", "%y %b", "%y %m", "%m %y"),
)
_FORM_NAMES = {"%d %m": "day first", "%m %d": "month first"}
_YEARS_AHEAD = 10
"""A two-digit year further ahead than this is of the last century."""


@dataclass(frozen=True)
class ParsedTimes:
    """A time for each text, NaT where it cannot be read this way."""

    local: Times
    """As the clock on the wall showed them, or plain integers."""
    utc: Times | None = None
    """In UTC, where the source has a time zone."""
    zone: str | None = None
    description: str = ""
    """How they were read, where a user might wonder."""
    time_format: str = ""
    """The `time_format` that asks for this reading."""
    doubtful: bool = False
    """It may as well be a day and a month with no year, so the user must confirm it."""

    @property
    def exact(self) -> Times:
        return self.local if self.utc is None else self.utc

    @property
    def unread(self) -> int:
        return int(np.isnat(self.local).sum()) if self.local.dtype.kind == "M" else 0

    def followed_by(self, later: "ParsedTimes") -> "ParsedTimes":
        """These times and then those of a later file."""
        utc = np.concatenate((self.exact, later.exact)) if self.zone else None
        return replace(self, local=np.concatenate((self.local, later.local)), utc=utc)


def read_dates(texts: Column) -> list[ParsedTimes]:
    """The readings that fail on the fewest texts."""
    try:
        return [ParsedTimes(texts.cast(pa.timestamp("us")).to_numpy())]
    except pa.ArrowInvalid:
        pass
    parts = pc.extract_regex(pc.utf8_lower(texts), _STAMP)
    day_codes, days = factorize(pc.struct_field(parts, "day").fill_null(""))
    clocks = _each(pc.struct_field(parts, "clock"), time_of_day)
    zones = pc.struct_field(parts, "zone").fill_null("")
    offsets = _each(zones, _offset) if pc.max(zones).as_py() else None
    readings = []
    for reading in _read_days(days.to_pylist()):
        wall = reading.local[day_codes] + clocks
        if offsets is None:
            readings.append(replace(reading, local=wall))
        else:
            wall[np.isnat(offsets)] = "NaT"
            readings.append(replace(reading, local=wall, utc=wall - offsets, zone="UTC"))
    fewest = min(reading.unread for reading in readings)
    return [reading for reading in readings if reading.unread == fewest]


def _each(texts: Column, parse: Any) -> Times:
    codes, distinct = factorize(texts.fill_null(""))
    return np.array([parse(text) for text in distinct.to_pylist()], SPAN)[codes]


def time_of_day(text: str) -> np.timedelta64:
    """24:00, which ends a day in meter readings, is allowed."""
    hour, minute, second, *_ = (*map(int, re.findall(r"\d+", text)), 0, 0, 0)
    if half := re.search("[ap]", text):
        hour = hour % 12 + 12 * (half[0] == "p") if hour <= 12 else hour
    if max(minute, second) > 59 or (hour, minute, second) > (24, 0, 0):
        return np.timedelta64("NaT", "us")
    return np.timedelta64(3600 * hour + 60 * minute + second, "s")


def _offset(zone: str) -> np.timedelta64:
    if found := re.search(r"([-+])(\d\d):?(\d\d)?", zone):
        return np.timedelta64(int(f"{found[1]}{60 * int(found[2]) + int(found[3] or 0)}"), "m")
    return np.timedelta64(ZONE_HOURS[zone], "h") if zone else np.timedelta64("NaT", "us")


def _read_days(days: list[str]) -> Iterator[ParsedTimes]:
    fiscal = [re.fullmatch(r"(\d{4})[-/](?:\d\d)?(\d\d)", day) for day in days]
    if all(year and (int(year[1]) + 1) % 100 == int(year[2]) for year in fiscal):
        days = [day[:4] for day in days]
    example, fields = days[0], days
    for pattern, replacement in _SPELLINGS:
        compiled = re.compile(pattern)
        fields = [compiled.sub(replacement, text) for text in fields]
    short = any(re.fullmatch(r"\d [a-z]{3}|[a-z]{3} \d", text) for text in fields)
    padded = [re.sub(r"\b(\d)\b(?<! w \d \d)(?<! w \d\d \d)", r"0\1", text) for text in fields]
    sizes = {text.count(" ") for text in fields}
    yield ParsedTimes(np.full(len(days), "NaT", TIME))
    for form in _FORMS:
        # With slashes or dots, a two-digit year stands last.
        if form.count(" ") in sizes and (form != "%y %m %d" or "-" in example):
            yield ParsedTimes(
                _to_datetime(padded, form),
                description=_FORM_NAMES.get(form[:5], ""),
                time_format=_as_written(form, example),
                doubtful=short or form in ("%y %m", "%m %y"),
            )


def _as_written(form: str, example: str) -> str:
    mark = re.search(r"[-/. ]", example)
    return form.replace(" ", mark[0] if mark else " ")


def _full_year(year: int) -> int:
    return 2000 + year - 100 * (2000 + year > date.today().year + _YEARS_AHEAD)


def _to_datetime(texts: list[str], form: str, utc: bool = False) -> Times:
    import pandas as pd

    parsed = pd.to_datetime(texts, format=form, errors="coerce", utc=utc).tz_localize(None)
    if "%y" in form:
        ahead = parsed.year > date.today().year + _YEARS_AHEAD
        parsed = parsed.where(~ahead, parsed - pd.DateOffset(years=100))
    return np.array(parsed.to_numpy(), TIME)


def read_formatted(texts: Column, time_format: str) -> ParsedTimes:
    """By a strptime format, which may leave out the time of day. ValueError if it is no format."""
    plain = texts.to_pylist()
    form = time_format
    if "%G" not in form and "%V" in form:
        form = form.replace("%Y", "%G")
    if re.search("%[VUW]", form) and not re.search("%[uwaAd]", form):
        plain, form = [f"{text} 1" for text in plain], f"{form} %u"
    if form.startswith(("%y", "%Y")) and all(re.match(r"\d\d?\D", text) for text in plain):
        # Years counted from 1 are taken as 2001 on, which every library can show.
        plain, form = [re.sub(r"^\d(?=\D)", r"0\g<0>", text) for text in plain], "%y" + form[2:]
    if "%z" in form:
        wall = _to_datetime(
            [re.sub(rf"(?i) ?({_ZONE})$", "", text) for text in plain], re.sub(" ?%z", "", form)
        )
        return ParsedTimes(wall, _to_datetime(plain, form, utc=True), "UTC")
    reading = ParsedTimes(_to_datetime(plain, form))
    if reading.unread:
        layout = re.sub(r"[^%\w]+", " ", form).strip()
        for other in read_dates(texts):
            if re.sub(r"[^%\w]+", " ", other.time_format) == layout and not other.unread:
                return replace(other, doubtful=False)
    return reading


_STEP_NAMES = ("t", "step", "index", "idx", "n", "time idx", "time_idx", "timestep", "obs")
_SERIALS = (15_000, 80_000)
"""A spreadsheet's day numbers from 1941 to 2119."""
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_UNIX_SECONDS = (1e8, 5e9)


def read_numbered(numbers: Floats, name: str, weekly: bool) -> list[ParsedTimes]:
    """The readings of distinct numbers in a column of this name; none if they are not times."""
    name, low, high = folded(name), numbers.min(), numbers.max()
    whole = bool((numbers == np.round(numbers)).all() and max(high, -low) < 2**63)
    steps = [ParsedTimes(numbers.astype(np.int64))] if whole else []
    if name in _STEP_NAMES and high < _UNIX_SECONDS[0] and not 190_000 < low <= high < 21_000_000:
        return steps or _fractions(numbers)
    # Medians, so that one mistyped time is reported and does not change how the rest are read.
    middle = np.median(numbers)
    if low >= 1000 and high < 10_000 and (1500 <= middle <= 2200 or "year" in name):
        return _years(numbers) or _fractions(numbers)
    if whole and (packed := _packed(numbers, weekly)):
        return packed
    if _SERIALS[0] <= middle <= _SERIALS[1] and low > 0.5 * middle and high < 1e6:
        seconds = np.round(numbers * 86_400).astype("timedelta64[s]")
        return [ParsedTimes(_SERIAL_ZERO + seconds, description="spreadsheet day numbers")]
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second and high / per_second <= _UNIX_SECONDS[1]:
            times = np.round(numbers / per_second).astype("datetime64[s]").astype(TIME)
            return [ParsedTimes(times, times, "UTC", "Unix times")]
    return steps or _fractions(numbers)


def _years(numbers: Floats) -> list[ParsedTimes]:
    """Whole years, or February as 1949.02, as R's 1949.083, or by its middle as 1949.125."""
    years, fraction = np.divmod(numbers, 1)
    for months in (100 * fraction - 1, 12 * fraction, 12 * fraction - 0.5):
        whole = np.round(months)
        if np.abs(months - whole).max() < 0.07 and whole.min() >= 0 and whole.max() < 12:
            return [ParsedTimes((12 * (years - 1970) + whole).astype("datetime64[M]").astype(TIME))]
    return []


def _fractions(numbers: Floats) -> list[ParsedTimes]:
    """R's times for weeks or days are even fractions of a cycle, and so steps with no dates."""
    distinct, places = np.unique(numbers, return_inverse=True)
    gaps = np.diff(distinct)
    if not len(gaps) or not (step := np.median(gaps)) < 1:
        return []
    strides = np.round(gaps / step).astype(np.int64)
    even = np.abs(gaps / step - strides).max() < 0.2 and 0 < strides.min() <= strides.mean() < 2
    return [ParsedTimes(offsets_of(strides)[places] + 1)] if even else []


def _packed(numbers: Floats, weekly: bool) -> list[ParsedTimes]:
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
    reading = read_dates(pa.array(written))[0]
    return [reading] if reading.unread <= max(1, 0.05 * len(texts)) else []
