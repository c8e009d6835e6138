"""From Parquet, pandas and polars to a table. Numbers and times keep their types."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds

from bench.core.errors import InputError
from bench.data.reading.cells import JOINER, as_text, period_of
from bench.data.reading.table import (
    PARQUET_SUFFIXES,
    Column,
    Table,
    as_strings,
    default_name,
    trimmed,
)


def read_parquet(path: Path, label: str, decimal: str | None) -> Table:
    """The table in a Parquet file, or in a folder of them."""
    try:
        files, keys = _open_folder(path, label) if path.is_dir() else (ds.dataset(path), [])
        table = files.to_table()
    except pa.ArrowException as error:
        raise InputError(f"{label}: cannot be read as Parquet ({error}).") from None
    if table.schema.pandas_metadata:
        # Only pandas can restore an index or periods that it saved.
        options = {"strings_to_categorical": True, "integer_object_nulls": True}
        partitions = {key: table[key].to_numpy() for key in keys}
        table = table.drop_columns(keys).to_pandas(**options).assign(**partitions)
    return read_frame(table, label, decimal)


def _open_folder(path: Path, label: str) -> tuple[Any, list[str]]:
    """A folder's files as one dataset, and its columns of text from subfolders like store=007."""
    files = [
        file.as_posix()
        for file in sorted(path.rglob("*"))
        if file.suffix.lower() in ("", *PARQUET_SUFFIXES)
        and file.is_file()
        and not any(part.startswith(("_", ".")) for part in file.relative_to(path).parts)
    ]
    if not files:
        raise InputError(f"{label} is a folder with no Parquet files. Name a data file.")
    stored = ds.dataset(files[0]).schema.names
    folders = (part for file in files for part in Path(file).relative_to(path).parts[:-1])
    named = dict.fromkeys(folder.partition("=")[0] for folder in folders if "=" in folder)
    keys = [key for key in named if key not in stored]
    partitions = ds.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive")
    return ds.dataset(files, partitioning=partitions, partition_base_dir=path.as_posix()), keys


def read_frame(frame: Any, label: str, decimal: str | None) -> Table:
    """The table in a pandas or polars frame, or in an Arrow table."""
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
        tuple(name or default_name(at) for at, name in enumerate(names, 1)),
        tuple(_plain(cells) for _, cells in named),
        np.arange(1, len(frame) + 1),
    )


def _name(name: object) -> str:
    if isinstance(name, tuple):
        return JOINER.join(filter(None, map(_name, name)))
    return as_text(name.start_time if isinstance(name, pd.Period) else name, None)


def _pandas_columns(frame: Any) -> list[tuple[object, Any]]:
    """The columns with their names, after those of the index unless it only numbers the rows."""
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
    """The column as numbers, times or trimmed text."""
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        return _plain(_plain(cells.dictionary).take(cells.indices))
    typed = (pa.types.is_integer, pa.types.is_floating, pa.types.is_timestamp, pa.types.is_date)
    if any(test(cells.type) for test in typed):
        return cells
    if pa.types.is_decimal(cells.type):
        # Whole numbers stay text, because they may be ids with more digits than a float holds.
        if pc.all(pc.equal(pc.floor(cells), cells)).as_py():
            whole = cells.cast(pa.decimal256(76, 0))
            return as_strings(whole)
        return cells.cast(pa.string()).cast(pa.float64())
    try:
        return trimmed(as_strings(cells))
    except pa.ArrowException:
        return pa.array([as_text(cell, None) for cell in cells.to_pylist()], pa.string())
