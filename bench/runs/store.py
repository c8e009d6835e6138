"""Reads a run folder back."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bench.core.arrays import Floats, Ints, Texts
from bench.core.calendar import Calendar
from bench.core.dataset import Dataset, Folds, FutureRows, origins_from_end
from bench.core.errors import InputError, suggest
from bench.core.results import Backtest, Block, Status, block_spans
from bench.runs.csv import read_csv
from bench.runs.folder import read_manifest
from bench.runs.parquet import REGRESSOR_PREFIX, STATUS_NAMES, bound_names, time_type, times_from

_NAME_COLUMNS = ["unique_id", "status"]


class StoredRun:
    """`known` holds backtests that are still in memory, which need not be read again."""

    def __init__(self, folder: str | Path, known: dict[str, Backtest] | None = None) -> None:
        self.manifest = read_manifest(Path(folder))
        self.folder = Path(folder)
        self._backtests = dict(known or {})

    def table(self, name: str) -> pd.DataFrame:
        """One of the CSV tables; empty if this run has no such table."""
        if f"{name}.csv" not in self.manifest["files"]:
            return pd.DataFrame()
        with _reading(self.folder / f"{name}.csv") as path:
            return read_csv(path)

    def fits(self, columns: list[str] | None = None) -> pd.DataFrame:
        return self._frame("fits", columns)

    def forecasts(self) -> pd.DataFrame:
        return self._frame("forecasts", None)

    def entry(self, name: str) -> dict[str, Any]:
        """What run.json says of a dataset."""
        entries = {entry["name"]: entry for entry in self.manifest["datasets"]}
        if name not in entries:
            raise InputError(f"{self.folder} has no dataset '{name}'. {suggest(name, entries)}")
        return dict(entries[name])

    def dataset(self, name: str) -> Dataset:
        return self.backtest(name).dataset

    def backtest(self, name: str) -> Backtest:
        if name not in self._backtests:
            entry, models = self.entry(name), tuple(self.manifest["models"])
            dataset = self._read_dataset(entry)
            folds = self._read_folds(entry, dataset)
            codes, names = _coded(self._rows(entry, "fits", ["status"])["status"])
            status = np.array([STATUS_NAMES.index(word) for word in names], np.int8)[codes]
            self._backtests[name] = stored_backtest(
                self.folder,
                entry["rows"]["forecasts"][0],
                dataset,
                folds,
                models,
                tuple(self.manifest["levels"]),
                status.reshape(len(folds), len(models)),
                entry["reasons"],
            )
        return self._backtests[name]

    def _frame(self, file: str, columns: list[str] | None) -> pd.DataFrame:
        with _reading(self.folder / f"{file}.parquet") as path, pq.ParquetFile(path) as parquet:
            frame = parquet.read(columns).to_pandas()
        kind = time_type(Calendar(**entry["calendar"]) for entry in self.manifest["datasets"])
        for column in frame.select_dtypes("datetimetz"):
            frame[column] = frame[column].dt.tz_convert(kind.tz)
        return frame

    def _rows(self, entry: dict[str, Any], file: str, columns: list[str]) -> pa.Table:
        with _opened(self.folder / f"{file}.parquet") as parquet:
            first, stop = entry["rows"][file]
            return _read_rows(parquet, first, stop, columns)

    def _read_dataset(self, entry: dict[str, Any]) -> Dataset:
        calendar = Calendar(**entry["calendar"])
        extra = [REGRESSOR_PREFIX + name for name in entry["regressors"]]
        table = self._rows(entry, "data", ["unique_id", "ds", "y", "future", *extra])
        series, ids = _coded(table["unique_id"])
        times = times_from(table["ds"], calendar)
        regressors = np.column_stack([table[name].to_numpy() for name in extra]) if extra else None
        known = len(table) - int(table["future"].to_numpy().sum())
        future = None
        if regressors is not None and known < len(table):
            future = FutureRows(series[known:], times[known:], regressors[known:])
        return Dataset(
            name=entry["name"],
            ids=ids,
            offsets=np.searchsorted(series[:known], np.arange(len(ids) + 1)),
            values=table["y"].to_numpy()[:known],
            times=times[:known],
            calendar=calendar,
            seasons=(entry["season"],),
            regressors=None if regressors is None else regressors[:known],
            regressor_names=tuple(entry["regressors"]),
            future=future,
            nonnegative=entry["nonnegative"],
        )

    def _read_folds(self, entry: dict[str, Any], dataset: Dataset) -> Folds:
        table = self._rows(entry, "folds", ["unique_id", "start", "end"])
        codes, ids = _coded(table["unique_id"])
        series = pd.Index(dataset.ids).get_indexer(ids)[codes]
        start, end = (dataset.offsets[series] + table[name].to_numpy() for name in ("start", "end"))
        origin = origins_from_end(series)
        return Folds(
            series, start, end, entry["horizon"], entry["gap"], entry["split"], origin=origin
        )


def stored_backtest(
    folder: Path,
    first_row: int,
    dataset: Dataset,
    folds: Folds,
    models: tuple[str, ...],
    levels: tuple[float, ...],
    status: NDArray[np.int8],
    reasons: dict[str, str],
) -> Backtest:
    """A backtest whose blocks come from forecasts.parquet, where they start at `first_row`."""
    names = [bound_names(level) for level in levels]
    columns = ["forecast", *(low for low, _ in names), *(high for _, high in names)]

    def blocks() -> Iterator[Block]:
        first = first_row
        with _opened(folder / "forecasts.parquet") as parquet:
            for span in block_spans(folds, len(models), len(levels)):
                ok = status[span] == Status.OK
                stop = first + int(ok.sum()) * folds.horizon
                table = _read_rows(parquet, first, stop, columns=columns)
                dense: Floats = np.full((len(columns), *ok.shape, folds.horizon), np.nan)
                for plane, column in zip(dense, table.columns, strict=True):
                    plane[ok] = column.to_numpy().reshape(-1, folds.horizon)
                lower, upper = np.split(np.moveaxis(dense[1:], 0, 2), 2, axis=2)
                yield Block(span, status[span], dense[0], lower, upper)
                first = stop

    return Backtest(dataset, folds, models, levels, status, blocks, reasons)


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except (OSError, ValueError, pa.ArrowException) as error:
        raise InputError(
            f"{path} is missing or damaged ({error}). Restore it, or run the config again."
        ) from error


@contextmanager
def _opened(path: Path) -> Iterator[pq.ParquetFile]:
    with _reading(path):
        names = [name for name in _NAME_COLUMNS if name in pq.read_schema(path).names]
        with pq.ParquetFile(path, read_dictionary=names) as parquet:
            yield parquet


def _read_rows(parquet: pq.ParquetFile, first: int, stop: int, columns: list[str]) -> pa.Table:
    sizes = [parquet.metadata.row_group(group).num_rows for group in range(parquet.num_row_groups)]
    edges = np.cumsum([0, *sizes])
    groups = np.flatnonzero((edges[1:] > first) & (edges[:-1] < stop)).tolist()
    table = parquet.read_row_groups(groups, columns).select(columns)
    return table.slice(first - edges[groups[0]], stop - first) if groups else table


def _coded(column: pa.ChunkedArray) -> tuple[Ints, Texts]:
    """A dictionary column as codes, and its names in order of first appearance."""
    joined = column.unify_dictionaries().combine_chunks()
    codes, used = pd.factorize(joined.indices.to_numpy())
    return codes, joined.dictionary.to_numpy(zero_copy_only=False)[used]
