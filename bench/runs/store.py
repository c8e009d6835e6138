"""Reads a run folder back, by key.

A file whose bytes are as they were written is in the order of its keys, and is streamed. Any other
is checked against what run.json recorded of it, and sorted by key. So a file that was sorted or
saved again gives the same results, and one that was damaged is named.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bench.core.arrays import Floats, Ints, Texts
from bench.core.calendar import Calendar
from bench.core.contract import all_quantiles
from bench.core.dataset import Dataset, Folds, FutureRows, origins_from_end
from bench.core.errors import InputError, suggest
from bench.core.files import file_digest
from bench.core.forecasts import Backtest, Block, Forecasts, Status, block_spans
from bench.runs.csv import parse_csv
from bench.runs.folder import RESULT_FILES, read_manifest, results_hash
from bench.runs.manifest import DatasetEntry
from bench.runs.parquet import (
    ATTRIBUTE,
    CHECKSUM_MODULUS,
    FIT_NUMBERS,
    ID_COLUMN,
    PAST_REGRESSOR,
    REGRESSOR,
    STATUS_NAMES,
    checksum,
    coded_names,
    open_parquet,
    quantile_columns,
    time_type,
    times_from,
)

_KEYS = {
    "series": ("position",),
    "data": ("future", "unique_id", "ds"),
    "folds": ("unique_id", "end"),
    "fits": ("unique_id", "cutoff", "model"),
    "forecasts": ("unique_id", "cutoff", "model", "step"),
}
"""What tells apart the rows of one dataset in each Parquet file, and orders them."""
_NAME_COLUMNS = ("unique_id", "status", "spec", "message")


@dataclass(frozen=True)
class ParquetSource:
    """A Parquet file of the run."""

    path: Path
    contents: pa.Buffer | None = None
    """What to read in its place: its rows in the order of their keys, if its own are not."""

    def whole(self, columns: list[str] | None = None) -> pa.Table:
        with _reading(self.path), self._open() as file:
            return pq.ParquetFile(file).read(columns)

    def parts(self, first: int, counts: list[int], columns: list[str]) -> Iterator[pa.Table]:
        """Consecutive tables with these numbers of rows, from row `first` on."""
        with _reading(self.path), self._open() as file:
            metadata = pq.read_metadata(file)
            coded = [name for name in columns if name in _NAME_COLUMNS]
            parquet = pq.ParquetFile(file, metadata=metadata, read_dictionary=coded)
            sizes = (metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))
            edges = np.cumsum([0, *sizes])
            for count in counts:
                groups = np.flatnonzero((edges[1:] > first) & (edges[:-1] < first + count)).tolist()
                table = parquet.read_row_groups(groups, columns).select(columns)
                yield table.slice(first - edges[groups[0]], count) if groups else table
                first += count

    def _open(self) -> pa.NativeFile:
        return open_parquet(self.path) if self.contents is None else pa.BufferReader(self.contents)


class StoredRun:
    def __init__(self, folder: str | Path, fresh: Sequence[Backtest] = ()) -> None:
        """`fresh` are the backtests of a run just written, whose files need no checking."""
        self.folder = Path(folder)
        self.manifest = read_manifest(self.folder)
        self._backtests = {backtest.dataset.name: backtest for backtest in fresh}
        self._unchanged = dict.fromkeys(self.manifest["files"] if fresh else (), True)
        self._sorted: dict[str, pa.Buffer] = {}

    def table(self, name: str) -> pd.DataFrame:
        """One of the CSV tables; empty if this run has no such table."""
        file = f"{name}.csv"
        if file not in self.manifest["files"]:
            return pd.DataFrame()
        with _reading(self.folder / file) as path:
            text = path.read_bytes().decode("utf-8-sig", errors="replace")
            if self._is_unchanged(file):
                return parse_csv(text)
            _check_whole(text, self.manifest["files"][file].get("rows", 0))
            if name == "leaderboard" and self.manifest["leaderboard"]:
                return parse_csv("\n".join(self.manifest["leaderboard"]))
            table = parse_csv(text)
            return self._by_rank(table) if name in ("leaderboard", "overall") else table

    def fits(self, columns: list[str] | None = None) -> pd.DataFrame:
        return self._frame("fits", columns)

    def forecasts(self) -> pd.DataFrame:
        return self._frame("forecasts", None)

    def entry(self, name: str) -> DatasetEntry:
        """What run.json says of a dataset."""
        entries = {entry["name"]: entry for entry in self.manifest["datasets"]}
        if name not in entries:
            raise InputError(f"{self.folder} has no dataset '{name}'. {suggest(name, entries)}")
        return entries[name]

    def dataset(self, name: str) -> Dataset:
        return self.backtest(name).dataset

    def backtest(self, name: str) -> Backtest:
        if name not in self._backtests:
            entry, manifest = self.entry(name), self.manifest
            dataset = self._read_dataset(entry)
            folds = self._read_folds(entry, dataset)
            status = _statuses(self._rows(entry, "fits", ["status"])["status"])
            self._backtests[name] = read_back(
                self._source,
                entry["rows"],
                dataset=dataset,
                folds=folds,
                models=tuple(manifest["models"]),
                levels=tuple(manifest["levels"]),
                quantiles=tuple(manifest["quantiles"]),
                status=status.reshape(len(folds), -1),
                reasons=entry["reasons"],
            )
        return self._backtests[name]

    def _read_dataset(self, entry: DatasetEntry) -> Dataset:
        calendar, ids = _calendar(entry), self._ids(entry)
        known = [REGRESSOR + name for name in entry["regressors"]]
        past = [PAST_REGRESSOR + name for name in entry["past_regressors"]]
        columns = ["unique_id", "ds", "y", "future", *known, *past, *["weight"] * entry["weighted"]]
        table = self._rows(entry, "data", columns)
        observed = len(table) - int(table["future"].to_numpy().sum())
        rows, later = table[:observed], table[observed:]
        future = None
        if len(later) and (regressors := _matrix(later, known)) is not None:
            series = _positions(later["unique_id"], ids)
            future = FutureRows(series, times_from(later["ds"], calendar), regressors)

        def static(column: str) -> Texts:
            return _texts(self._rows(entry, "series", [column])[column])

        return Dataset(
            name=entry["name"],
            ids=ids,
            offsets=np.searchsorted(_positions(rows["unique_id"], ids), np.arange(len(ids) + 1)),
            values=rows["y"].to_numpy(),
            times=times_from(rows["ds"], calendar),
            calendar=calendar,
            seasons=tuple(entry["seasons"]),
            regressors=_matrix(rows, known),
            regressor_names=tuple(entry["regressors"]),
            past_regressors=_matrix(rows, past),
            past_regressor_names=tuple(entry["past_regressors"]),
            categories={name: tuple(labels) for name, labels in entry["categories"].items()},
            weights=rows["weight"].to_numpy() if entry["weighted"] else None,
            value_name=entry["value_name"],
            attributes={
                name: static(ATTRIBUTE + name).astype(kind)
                for name, kind in entry["attributes"].items()
            },
            id_columns={name: static(ID_COLUMN + name) for name in entry["id_columns"]},
            future=future,
            nonnegative=entry["nonnegative"],
        )

    def _read_folds(self, entry: DatasetEntry, dataset: Dataset) -> Folds:
        table = self._rows(entry, "folds", ["unique_id", "start", "end"])
        series = _positions(table["unique_id"], dataset.ids)
        start, end = (dataset.offsets[series] + table[name].to_numpy() for name in ("start", "end"))
        cutoffs = None
        if self.manifest["format"] > 1:
            origin = self._rows(entry, "folds", ["origin"])["origin"].to_numpy()
            if entry["cutoffs"] is not None:
                cutoffs = np.array(entry["cutoffs"]).astype(dataset.times.dtype)
        else:  # it shows only in the cutoffs whether the series shared them
            origin = origins_from_end(series)
            distinct, which = np.unique(dataset.times[end - 1], return_inverse=True)
            if len(distinct) == origin.max() + 1:
                origin, cutoffs = which, distinct
        return Folds(
            series=series,
            start=start,
            end=end,
            horizon=entry["horizon"],
            gap=entry["gap"],
            description=entry["split"],
            origin=origin,
            cutoffs=cutoffs,
            window=entry["window"],
        )

    def _ids(self, entry: DatasetEntry) -> Texts:
        """A dataset's series, in their order. Format 1 has only the order of data.parquet."""
        if self.manifest["format"] > 1:
            return _texts(self._rows(entry, "series", ["unique_id"])["unique_id"])
        table = ParquetSource(self.folder / "data.parquet").whole(["dataset", "unique_id"])
        return np.asarray(pd.unique(_texts(_rows_of(table, entry)["unique_id"])))

    def _by_rank(self, table: pd.DataFrame) -> pd.DataFrame:
        """A leaderboard in its first order: by dataset, by rank, and as on the roster."""
        keys = [_positions(pa.chunked_array([table["model"]]), self.manifest["models"])]
        keys.append(table["rank"].to_numpy(float, na_value=np.inf))
        if "dataset" in table:
            names = [entry["name"] for entry in self.manifest["datasets"]]
            keys.append(_positions(pa.chunked_array([table["dataset"]]), names))
        return table.iloc[np.lexsort(keys)].reset_index(drop=True)

    def _frame(self, file: str, columns: list[str] | None) -> pd.DataFrame:
        frame = self._source(file).whole(columns).to_pandas()
        kind = time_type(map(_calendar, self.manifest["datasets"]))
        for column in frame.select_dtypes("datetimetz"):
            frame[column] = frame[column].dt.tz_convert(kind.tz)
        return frame

    def _rows(self, entry: DatasetEntry, file: str, columns: list[str]) -> pa.Table:
        first, stop = entry["rows"][file]
        (table,) = self._source(file).parts(first, [stop - first], columns)
        return table

    def _is_unchanged(self, file: str) -> bool:
        if file not in self._unchanged:
            if recorded := self.manifest["files"].get(file, {}).get("sha256"):
                self._unchanged[file] = file_digest(self.folder / file) == recorded
            elif file in RESULT_FILES and file.endswith(".parquet"):  # format 1 hashed them as one
                self._unchanged[file] = results_hash(self.folder) == self.manifest["results"]
        return self._unchanged.get(file, False)

    def _source(self, file: str) -> ParquetSource:
        path = self.folder / f"{file}.parquet"
        with _reading(path):
            if not self._is_unchanged(path.name) and file not in self._sorted:
                self._sorted[file] = self._sort_by_key(file, path)
        return ParquetSource(path, self._sorted.get(file))

    def _sort_by_key(self, file: str, path: Path) -> pa.Buffer:
        """A changed Parquet file as it was written, in memory. Raises if it has other contents."""
        recorded = self.manifest["files"][path.name].get("columns", {})
        table = ParquetSource(path).whole(list(recorded) or None)
        table = table.drop_columns([name for name in table.column_names if name.startswith("__")])
        for name, expected in recorded.items():
            if checksum(table[name]) % CHECKSUM_MODULUS != expected:
                raise ValueError(f"its column '{name}' is not as it was written")
        parts = []
        for entry in self.manifest["datasets"]:
            rows, (first, stop) = _rows_of(table, entry), entry["rows"][file]
            keys = np.array([self._key(rows, name, entry) for name in reversed(_KEYS[file])])
            order = np.lexsort(keys)
            if len(rows) != stop - first or not np.diff(keys[:, order]).any(axis=0).all():
                raise ValueError(f"rows of the dataset '{entry['name']}' are missing or repeated")
            parts.append(rows.take(order))
        sink = pa.BufferOutputStream()
        pq.write_table(pa.concat_tables(parts).replace_schema_metadata(), sink, store_schema=False)
        return sink.getvalue()

    def _key(self, rows: pa.Table, name: str, entry: DatasetEntry) -> Ints:
        """A key column as integers that sort in the order of writing."""
        if name == "unique_id":
            return _positions(rows[name], self._ids(entry))
        if name == "model":
            return _positions(rows[name], self.manifest["models"])
        if name in ("ds", "cutoff"):
            return times_from(rows[name], _calendar(entry)).view(np.int64)
        return np.asarray(rows[name].to_numpy(), np.int64)


def read_back(
    source: Callable[[str], ParquetSource], rows: dict[str, list[int]], **fields: Any
) -> Backtest:
    """A `Backtest` with these fields, whose blocks are read from a dataset's rows of the files."""

    def blocks() -> Iterator[Block]:
        return _read_blocks(backtest, rows, source("fits"), source("forecasts"))

    backtest = Backtest(blocks=blocks, **fields)
    return backtest


def _read_blocks(
    backtest: Backtest, rows: dict[str, list[int]], fits: ParquetSource, points: ParquetSource
) -> Iterator[Block]:
    folds, models = backtest.folds, backtest.models
    probabilities = all_quantiles(backtest.levels, backtest.quantiles)
    named = {p: name for name, p in quantile_columns(backtest.levels, backtest.quantiles).items()}
    columns = ["forecast", *(named[probability] for probability in probabilities)]
    spans = block_spans(folds, len(models), len(probabilities))
    succeeded = [backtest.status[span] == Status.OK for span in spans]
    fit_counts = [ok.size for ok in succeeded]
    point_counts = [int(ok.sum()) * folds.horizon for ok in succeeded]
    fit_tables = fits.parts(rows["fits"][0], fit_counts, ["spec", "message", *FIT_NUMBERS])
    point_tables = points.parts(rows["forecasts"][0], point_counts, columns)
    for span, ok, of_fits, of_points in zip(
        spans, succeeded, fit_tables, point_tables, strict=True
    ):
        values: Floats = np.full((*ok.shape, len(columns), folds.horizon), np.nan)
        for index, column in enumerate(of_points.columns):
            values[:, :, index][ok] = column.to_numpy().reshape(-1, folds.horizon)
        fields: dict[str, Any] = {name: _texts(of_fits[name]) for name in ("spec", "message")}
        fields |= {name: of_fits[name].to_numpy() for name in FIT_NUMBERS}
        yield {
            model: Forecasts(
                probabilities=probabilities,
                fold=np.arange(span.start, span.stop),
                status=backtest.status[span, index].copy(),
                point=values[:, index, 0],
                quantiles=values[:, index, 1:],
                **{name: cells[index :: len(models)].copy() for name, cells in fields.items()},
            )
            for index, model in enumerate(models)
        }


@contextmanager
def _reading(path: Path) -> Iterator[Path]:
    try:
        yield path
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, csv.Error, pa.ArrowException) as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0]
        raise InputError(
            f"{path} is missing or damaged ({cause}). Restore it, or run the config again."
        ) from error


def _check_whole(text: str, rows: int) -> None:
    """Raise if a CSV table has lost rows, or ends in the middle of one."""
    found = sum(map(any, csv.reader(StringIO(text, newline="")))) - 1
    if found < rows:
        raise ValueError(f"it has {max(found, 0):,} of its {rows:,} rows")
    if not text.endswith(("\n", "\r")):
        raise ValueError("its last row is cut short")


def _calendar(entry: DatasetEntry) -> Calendar:
    return Calendar(**entry["calendar"])


def _rows_of(table: pa.Table, entry: DatasetEntry) -> pa.Table:
    return table.filter(pc.equal(table["dataset"], entry["name"]))


def _texts(column: pa.ChunkedArray) -> Texts:
    codes, names = coded_names(column)
    return names[codes]


def _positions(column: pa.ChunkedArray, among: Sequence[str] | Texts) -> Ints:
    """Where each cell of a text column stands in `among`."""
    codes, names = coded_names(column)
    positions: Ints = pd.Index(among, dtype=object).get_indexer(names)[codes]
    if (positions < 0).any():
        raise ValueError(f"the run has no '{names[codes[positions.argmin()]]}'")
    return positions


def _statuses(column: pa.ChunkedArray) -> NDArray[np.int8]:
    return _positions(column, STATUS_NAMES).astype(np.int8)


def _matrix(table: pa.Table, columns: list[str]) -> Floats | None:
    return np.column_stack([table[name].to_numpy() for name in columns]) if columns else None
