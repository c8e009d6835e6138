"""Reading any source as a table. A new file format is a branch of `read_table`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.core.errors import InputError, suggest
from bench.core.specs import DatasetSpec
from bench.data.reading.csv import decode, read_bytes, split_text
from bench.data.reading.header import find_table
from bench.data.reading.table import PARQUET_SUFFIXES, Table, as_strings

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".bz2", ".xz", ".zst")


def label_of(path: Path) -> str:
    """A path as the user would type it."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


@contextmanager
def opening(path: Path, spec: DatasetSpec, key: str) -> Iterator[str]:
    """Yield the file's label, and turn a failure to read it into a message at `key`."""
    label, where = label_of(path), spec.where.at(key) if key else spec.where
    try:
        if not path.exists():
            near = sorted(file.name for file in path.parent.glob("*.*"))
            raise where.error(
                f"there is no file {label}. {suggest(path.name, near) if near else ''}".strip()
            )
        if path.suffix.lower() in _ARCHIVES:
            raise where.error(f"{label} is an archive. Unpack it; only .gz is read as it is.")
        yield label
    except OSError as error:
        raise where.error(f"cannot read {label}: {error.strerror or error}.") from None


def read_table(source: Any, spec: DatasetSpec, key: str = "", footers: bool = True) -> Table:
    """The table in a file, a Parquet folder or a frame. `key` is the config key that gave it."""
    if not isinstance(source, Path):
        from bench.data.reading.frames import read_frame

        label = f"the frame of '{spec.name}'"
        refuse_keys(spec, ("header", "last_row"), f"{label} has named columns")
        return read_frame(source, label, spec.decimal)
    with opening(source, spec, key) as label:
        if source.suffix.lower() in PARQUET_SUFFIXES or source.is_dir():
            from bench.data.reading.frames import read_parquet

            refuse_keys(spec, ("header", "last_row"), f"{label} has named columns")
            return read_parquet(source, label, spec.decimal)
        if source.suffix.lower() in _WORKBOOKS:
            from bench.data.reading.workbook import day_zero, read_workbook

            cells, sheet = read_workbook(source, label, spec)
            table = find_table(cells, f"{label}, sheet '{sheet}'", spec, footers=footers)
            return replace(table, day_zero=day_zero(source))
        cells, separator = split_text(decode(read_bytes(source, label), label, spec), label, spec)
        return find_table(cells, label, spec, separator, footers)


def refuse_keys(spec: DatasetSpec, keys: Sequence[str], why: str) -> None:
    """Refuse any of these keys that is set, because it can have no effect on this source."""
    for key in keys:
        if getattr(spec, key):
            raise spec.where.at(key).error(f"{why}, so `{key}` has no meaning. Remove it.")


def read_text_table(path: Path) -> Any:
    """A file's table as a pandas DataFrame of text, down to its last row."""
    import pandas as pd

    table = read_table(path, DatasetSpec(""), footers=False)
    if len(set(table.names)) < len(table.names):
        raise InputError(f"{table.label}: two columns have the same name. Remove one.")
    cells = (as_strings(column).to_pylist() for column in table.columns)
    return pd.DataFrame(dict(zip(table.names, cells, strict=True)), dtype=object)
