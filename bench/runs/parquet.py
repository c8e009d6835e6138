"""How names, times and bounds are kept in a run's Parquet files."""

from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bench.core.arrays import Texts, Times
from bench.core.calendar import Calendar
from bench.core.results import Status

STATUS_NAMES = [status.name.lower() for status in Status]
REGRESSOR_PREFIX = "x_"


def bound_names(level: float) -> tuple[str, str]:
    return f"lo_{level:g}", f"hi_{level:g}"


def time_type(calendars: Iterable[Calendar]) -> pa.DataType:
    """One type for a column that all datasets share: ISO text where their kinds of time differ."""
    kinds = {(calendar.dated, calendar.timezone) for calendar in calendars}
    if len(kinds) > 1:
        return pa.string()
    dated, timezone = kinds.pop()
    return pa.timestamp("us", timezone) if dated else pa.int64()


def time_column(times: Times, calendar: Calendar, kind: pa.DataType) -> pa.Array:
    if kind != pa.string():
        return pa.array(times.view(np.int64)).view(kind)
    distinct, codes = np.unique(times, return_inverse=True)
    return pa.array(calendar.labels(distinct), kind).take(codes)


def times_from(column: pa.ChunkedArray, calendar: Calendar) -> Times:
    if calendar.dated and column.type == pa.string():
        column = column.cast(pa.timestamp("us", "UTC" if calendar.timezone else None))
    numbers = column.cast(pa.int64()).to_numpy()
    return np.asarray(numbers.view("datetime64[us]") if calendar.dated else numbers)


def name_column(names: Sequence[str] | Texts, codes: NDArray[np.integer]) -> pa.Array:
    """`names[codes]`, without making a string for each row."""
    return pa.DictionaryArray.from_arrays(
        codes.astype(np.int32, copy=False), pa.array(names, pa.string())
    )
