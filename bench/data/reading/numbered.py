"""Times written as bare numbers: years, 202401, spreadsheet serials, Unix times, or steps."""

import re

import numpy as np
import pyarrow as pa

from bench.core.arrays import Floats, offsets_of
from bench.data.reading.cells import folded
from bench.data.reading.dates import TIME, Reading, read_dates

_STEP_NAMES = ("t", "step", "index", "idx", "n", "time idx", "time_idx", "timestep", "obs")
_SERIALS = (15_000, 80_000)
"""A spreadsheet's day numbers from 1941 to 2119."""
_SERIAL_ZERO = np.datetime64("1899-12-30", "us")
_UNIX_SECONDS = (1e8, 5e9)


def read_numbered(numbers: Floats, name: str, weekly: bool) -> list[Reading]:
    """The readings of distinct numbers in a column of this name; none if they are not times."""
    name, low, high = folded(name), numbers.min(), numbers.max()
    whole = bool((numbers == np.round(numbers)).all() and max(high, -low) < 2**63)
    steps = [Reading(numbers.astype(np.int64))] if whole else []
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
        return [Reading(_SERIAL_ZERO + seconds, form="spreadsheet day numbers")]
    for per_second in (1, 1e3, 1e6, 1e9):
        if _UNIX_SECONDS[0] <= low / per_second and high / per_second <= _UNIX_SECONDS[1]:
            times = np.round(numbers / per_second).astype("datetime64[s]").astype(TIME)
            return [Reading(times, times, "UTC", "Unix times")]
    return steps or _fractions(numbers)


def _years(numbers: Floats) -> list[Reading]:
    """Whole years, or February as 1949.02, as R's 1949.083, or by its middle as 1949.125."""
    years, fraction = np.divmod(numbers, 1)
    for months in (100 * fraction - 1, 12 * fraction, 12 * fraction - 0.5):
        whole = np.round(months)
        if np.abs(months - whole).max() < 0.07 and whole.min() >= 0 and whole.max() < 12:
            return [Reading((12 * (years - 1970) + whole).astype("datetime64[M]").astype(TIME))]
    return []


def _fractions(numbers: Floats) -> list[Reading]:
    """R's times for weeks or days are even fractions of a cycle, and so steps with no dates."""
    distinct, places = np.unique(numbers, return_inverse=True)
    gaps = np.diff(distinct)
    if not len(gaps) or not (step := np.median(gaps)) < 1:
        return []
    strides = np.round(gaps / step).astype(np.int64)
    even = np.abs(gaps / step - strides).max() < 0.2 and 0 < strides.min() <= strides.mean() < 2
    return [Reading(offsets_of(strides)[places] + 1)] if even else []


def _packed(numbers: Floats, weekly: bool) -> list[Reading]:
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
