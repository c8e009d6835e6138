"""The columns of a run's Parquet files: their names, their types and their checksums."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.core.arrays import Texts, Times
from bench.core.calendar import Calendar
from bench.core.contract import bounds_of
from bench.core.forecasts import FIT_STATISTICS, Status

STATUS_NAMES = [status.name.lower() for status in Status]
FIT_NUMBERS = (*FIT_STATISTICS[:2], "seconds", "cached", *FIT_STATISTICS[2:])
"""The columns of fits.parquet that are fields of `Forecasts` as they stand."""
REGRESSOR, PAST_REGRESSOR, ID_COLUMN, ATTRIBUTE = "x_", "past_", "id_", "attribute_"
"""What comes before the user's own name for such a column."""
CHECKSUM_MODULUS = 2**64


def open_parquet(path: Path, mode: str = "r") -> pa.NativeFile:
    """By the path's bytes, since Arrow refuses a name that is not UTF-8."""
    return pa.OSFile(os.fsencode(path), mode)


def quantile_columns(levels: Iterable[float], quantiles: Iterable[float]) -> dict[str, float]:
    """Each column's name and probability: `lo_80` and `hi_80` for a level, or `q_0.9`."""
    columns: dict[str, float] = {}
    for level in levels:
        columns[f"lo_{level:g}"], columns[f"hi_{level:g}"] = bounds_of(level)
    return columns | {f"q_{quantile:.12g}": round(quantile, 12) for quantile in quantiles}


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
    """The inverse of `time_column`."""
    if calendar.dated:
        column = column.cast(pa.timestamp("us", "UTC" if calendar.timezone else None))
    numbers = column.cast(pa.int64()).to_numpy()
    return np.asarray(numbers.view("datetime64[us]") if calendar.dated else numbers)


def name_column(names: Sequence[str] | Texts, codes: NDArray[np.integer]) -> pa.Array:
    """`names[codes]`, without making a string for each row."""
    return pa.DictionaryArray.from_arrays(
        codes.astype(np.int32, copy=False), pa.array(names, pa.string())
    )


def coded_names(column: pa.ChunkedArray) -> tuple[NDArray[np.integer], Texts]:
    """A text column as codes, and the names that they stand for. Some names may be unused."""
    joined = pc.dictionary_encode(column).unify_dictionaries().combine_chunks()
    return joined.indices.to_numpy(), joined.dictionary.to_numpy(zero_copy_only=False)


def checksum(column: pa.ChunkedArray) -> int:
    """A sum over the cells, so it is the same in any order, and adds up over parts of a column."""
    kind = column.type
    if pa.types.is_timestamp(kind):
        column = column.cast(pa.timestamp("us", kind.tz)).cast(pa.int64())
    elif not pa.types.is_primitive(kind):
        codes, names = coded_names(column)
        counts = (
            np.bincount(codes, minlength=len(names)).tolist() if len(names) > 1 else [len(codes)]
        )
        return sum(crc32(name.encode()) * n for name, n in zip(names, counts, strict=False))
    cells = column.to_numpy()
    if cells.dtype.kind == "f":
        present = cells[~missing] if (missing := np.isnan(cells)).any() else cells
        cells = present.astype(np.float64, copy=False).view(np.uint64)
    return int(cells.sum(dtype=np.uint64))
