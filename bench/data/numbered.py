"""Times written as bare numbers: years, 202401, spreadsheet serials, Unix times, or steps."""

import re

import numpy as np
import pyarrow as pa

from bench.core.arrays import Floats
from bench.data.cells import folded
from bench.data.dates import TIME, Reading, read_dates

_STEP_NAMES = ("t", "step", "index", "idx", "n", "time idx", "time_idx", "timestep", "obs")
_SERIALS = (15_000, 80_000)
"""A spreadsheet's day numbers from 1941 to 2119."""
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_UNIX_SECONDS = (1e8, 5e9)


def read_numbered(numbers: Floats, name: str, frequency: str | None) -> list[Reading]:
    """The readings of distinct numbers in a column of this name; none if they are not times."""
    name, low, high = folded(name), numbers.min(), numbers.max()
    whole = bool((numbers == np.round(numbers)).all() and max(high, -low) < 2**63)
    steps = [Reading(numbers.astype(np.int64))] if whole else []
    if name in _STEP_NAMES and high < _UNIX_SECONDS[0] and not 190_000 < low <= high < 21_000_000:
        return steps
    # Medians, so that one mistyped time is reported and does not change how the rest are read.
    middle = np.median(numbers)
    if low >= 1000 and high < 10_000 and (1500 <= middle <= 2200 or "year" in name):
        return _years(numbers)
    if whole and (packed := _packed(numbers, f"{name} {frequency}".lower())):
        return packed
    if _SERIALS[0] <= middle <= _SERIALS[1] and low > 0.5 * middle and high < 1e6:
        seconds = np.round(numbers * 86_400).astype("timedelta64[s]")
        return [Reading(_SERIAL_ZERO + seconds, form="spreadsheet day numbers")]
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second and high / per_second <= _UNIX_SECONDS[1]:
            times = np.round(numbers / per_second).astype("datetime64[s]").astype(TIME)
            return [Reading(times, times, "UTC", "Unix times")]
    return steps


def _years(numbers: Floats) -> list[Reading]:
    """Whole years, or R's 1949.083 for February."""
    months = (numbers - 1970) * 12
    if np.abs(months - np.round(months)).max() > 0.07:
        return []
    return [Reading(np.round(months).astype("datetime64[M]").astype(TIME))]


def _packed(numbers: Floats, hints: str) -> list[Reading]:
    """A year and then a quarter, a month, a week, or a date and perhaps a time, run together."""
    texts = [str(int(number)) for number in numbers]
    size = len(texts[len(texts) // 2])
    if not re.match("1[89]|2[01]", texts[len(texts) // 2]):
        return []
    if size == 5 and all(text[-1] in "1234" for text in texts):
        written = [f"{text[:4]} q{text[4:]}" for text in texts]
    elif size == 6:
        later = sum(text[4:] > "12" for text in texts)
        weeks = later > 1 or re.search("week|wk|woche", hints)
        written = [f"{text[:4]} {'w' if weeks else 'm'}{text[4:]}" for text in texts]
    elif size in (8, 10, 12, 14):
        full = (text.ljust(14, "0") if len(text) == size else "" for text in texts)
        written = [f"{t[:4]}-{t[4:6]}-{t[6:8]} {t[8:10]}:{t[10:12]}:{t[12:]}" for t in full]
    else:
        return []
    reading = read_dates(pa.array(written))[0]
    return [reading] if reading.unread <= max(1, 0.05 * len(texts)) else []
