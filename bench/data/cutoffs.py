"""Explicit cutoffs: from the text of a time to a place in each series."""

import re
from typing import Any

import numpy as np

from bench.core.arrays import Ints
from bench.core.calendar import Calendar
from bench.core.dataset import Dataset
from bench.core.errors import Location
from bench.data.wording import quoted


def values_until(dataset: Dataset, cutoff: str, where: Location) -> Ints:
    """How many of each series' slots lie at or before the cutoff."""
    try:
        last = _last_instant(cutoff.strip(), dataset.calendar)
    except (ValueError, OverflowError):
        example = dataset.calendar.labels(dataset.times[[dataset.lengths[0] // 2]])[0]
        raise where.error(
            f"the cutoff {quoted(cutoff)} is not a time of dataset '{dataset.name}'. "
            f"Write it like {example}."
        ) from None
    return np.add.reduceat(dataset.times <= last, dataset.offsets[:-1], dtype=np.int64)


def _last_instant(text: str, calendar: Calendar) -> Any:
    """A period stands for its end, so that 1957-12 keeps December however months are dated."""
    if not calendar.dated:
        return np.int64(text)
    import pandas as pd

    if not re.match(r"\d{4}($|[-/ Qq])", text):
        raise ValueError("without the year first, day and month could be swapped")
    if re.search(r":\d\d ?(Z|[+-]\d\d:?\d\d)$", text):
        last = pd.Timestamp(text)
    else:
        last = pd.Period(re.sub(r"[- ]?[Qq]", "Q", text)).end_time.floor("us")
    if calendar.timezone and last.tz is None:
        last = last.tz_localize(calendar.timezone, ambiguous=False, nonexistent="shift_backward")
    last = last.tz_convert(None) if calendar.timezone else last.tz_localize(None)
    return np.datetime64(last.to_datetime64(), "us")
