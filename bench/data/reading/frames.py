"""From Parquet, pandas and polars to a table. Numbers and times keep their types."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from bench.core.errors import InputError
from bench.data.reading.cells import as_text, period_of
from bench.data.reading.names import JOINER
from bench.data.reading.table import Column, Table, as_strings, trimmed


def read_parquet(path: Path, label: str, decimal: str | None) -> Table:
    try:
        table = pq.read_table(path)
    except pa.ArrowException as error:
        raise InputError(f"{label}: cannot be read as Parquet ({error}).") from None
    if table.schema.pandas_metadata:
        # Only pandas can restore an index or periods that it saved.
        return read_frame(table.to_pandas(strings_to_categorical=True), label, decimal)
    return read_frame(table, label, decimal)


def read_frame(frame: Any, label: str, decimal: str | None) -> Table:
    if type(frame).__module__.startswith("polars"):
        frame = frame.to_frame() if hasattr(frame, "to_frame") else frame
        frame = frame.lazy().collect().to_arrow()
    if isinstance(frame, pa.Table):
        named = list(zip(frame.column_names, frame.columns, strict=True))
    elif isinstance(frame, pd.DataFrame | pd.Series):
        named = [(name, _from_pandas(cells, decimal)) for name, cells in _pandas_columns(frame)]
    else:
        raise InputError(f"{label}: expected a pandas or polars frame, not {type(frame).__name__}.")
    named = [(name, cells) for name, cells in named if not pa.types.is_nested(cells.type)]
    if not named or not len(frame):
        raise InputError(f"{label}: there are no rows of plain values.")
    names = (" ".join(_name(name).split()) for name, _ in named)
    return Table(
        label,
        tuple(name or f"column {at}" for at, name in enumerate(names, 1)),
        tuple(_plain(cells) for _, cells in named),
        np.arange(1, len(frame) + 1),
    )


def _name(name: object) -> str:
    if isinstance(name, tuple):
        return JOINER.join(filter(None, map(_name, name)))
    return as_text(name.start_time if isinstance(name, pd.Period) else name, None)


def _pandas_columns(frame: Any) -> list[tuple[object, Any]]:
    """The index counts as columns, unless it is only the row numbers that pandas made up."""
    columns = list(frame.items()) if frame.ndim == 2 else [(frame.name or "value", frame)]
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    numbered = len(levels) == 1 and levels[0].name is None and levels[0].dtype.kind in "iu"
    if numbered and not all(period_of(str(number)) for number in levels[0]):
        return columns
    names = [name for name, _ in columns]
    return [(own.name, own.to_series()) for own in levels if own.name not in names] + columns


def _from_pandas(cells: Any, decimal: str | None) -> Column:
    if isinstance(cells.dtype, pd.PeriodDtype):
        return pa.array(cells.dt.start_time)
    try:
        # Arrow would put Python datetimes with mixed offsets into the zone of the first.
        if cells.dtype != object or pd.api.types.infer_dtype(cells) != "datetime":
            return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    present = cells.astype(object).where(cells.notna(), None)
    return pa.array([as_text(cell, decimal) for cell in present], pa.string())


def _plain(cells: Column) -> Column:
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        return _plain(_plain(cells.dictionary).take(cells.indices))
    typed = (pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp, pa.types.is_date)
    if any(test(cells.type) for test in typed):
        return cells
    if pa.types.is_decimal(cells.type):
        return cells.cast(pa.string()).cast(pa.float64())
    try:
        return trimmed(as_strings(cells))
    except pa.ArrowException:
        return pa.array([as_text(cell, None) for cell in cells.to_pylist()], pa.string())
