"""Every way to read a set of texts as dates. One way must serve for all of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Times
from bench.data.reading.cells import MONTHS, WEEK, WEEKDAY, ZONE_HOURS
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
class Reading:
    """A time for each text, NaT where it cannot be read this way."""

    wall: Times
    """As the clock on the wall showed them, or plain integers."""
    instants: Times | None = None
    """In UTC, where the source has a time zone."""
    zone: str | None = None
    form: str = ""
    """How they were read, where a user might wonder."""
    time_format: str = ""
    """The `time_format` that asks for this reading."""
    doubtful: bool = False
    """It may as well be a day and a month with no year, so the user must confirm it."""

    @property
    def exact(self) -> Times:
        return self.wall if self.instants is None else self.instants

    @property
    def unread(self) -> int:
        return int(np.isnat(self.wall).sum()) if self.wall.dtype.kind == "M" else 0


def read_dates(texts: Column) -> list[Reading]:
    """The readings that fail on the fewest texts."""
    try:
        return [Reading(texts.cast(pa.timestamp("us")).to_numpy())]
    except pa.ArrowInvalid:
        pass
    parts = pc.extract_regex(pc.utf8_lower(texts), _STAMP)
    day_codes, days = factorize(pc.struct_field(parts, "day").fill_null(""))
    clocks = _each(pc.struct_field(parts, "clock"), time_of_day)
    zones = pc.struct_field(parts, "zone").fill_null("")
    offsets = _each(zones, _offset) if pc.max(zones).as_py() else None
    readings = []
    for reading in _read_days(days.to_pylist()):
        wall = reading.wall[day_codes] + clocks
        if offsets is None:
            readings.append(replace(reading, wall=wall))
        else:
            wall[np.isnat(offsets)] = "NaT"
            readings.append(replace(reading, wall=wall, instants=wall - offsets, zone="UTC"))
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


def _read_days(days: list[str]) -> Iterator[Reading]:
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
    yield Reading(np.full(len(days), "NaT", TIME))
    for form in _FORMS:
        # With slashes or dots, a two-digit year stands last.
        if form.count(" ") in sizes and (form != "%y %m %d" or "-" in example):
            yield Reading(
                _to_datetime(padded, form),
                form=_FORM_NAMES.get(form[:5], ""),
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


def read_formatted(texts: Column, time_format: str) -> Reading:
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
        return Reading(wall, _to_datetime(plain, form, utc=True), "UTC")
    reading = Reading(_to_datetime(plain, form))
    if reading.unread:
        layout = re.sub(r"[^%\w]+", " ", form).strip()
        for other in read_dates(texts):
            if re.sub(r"[^%\w]+", " ", other.time_format) == layout and not other.unread:
                return replace(other, doubtful=False)
    return reading
