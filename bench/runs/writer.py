"""Streams a run's data, fits and forecasts to Parquet, a block at a time.

Rows are written in the order of their keys: dataset, series, cutoff, model and step. A fit that
gave no forecast has a row in fits.parquet and none in forecasts.parquet.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.core.arrays import Floats, Ints, Times, ranges
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import BLOCK_POINTS, Block, Status
from bench.runs.manifest import FileRecord
from bench.runs.parquet import (
    ATTRIBUTE,
    CHECKSUM_MODULUS,
    FIT_NUMBERS,
    ID_COLUMN,
    PAST_REGRESSOR,
    REGRESSOR,
    STATUS_NAMES,
    checksum,
    name_column,
    open_parquet,
    quantile_columns,
    time_column,
    time_type,
)

MOST_PENDING = 4
"""How many tables may wait to be written, in a thread of their own, while the run goes on."""


class RunWriter:
    """Every dataset's rows have the columns of all of them, empty where a column is another's."""

    def __init__(
        self,
        folder: Path,
        datasets: Sequence[Dataset],
        levels: Iterable[float],
        quantiles: Iterable[float],
    ) -> None:
        self._folder = folder
        self._quantiles = quantile_columns(levels, quantiles)
        self._time_type = time_type(dataset.calendar for dataset in datasets)
        self._row_names = list(dict.fromkeys(n for d in datasets for n in _row_columns(d)))
        self._series_names = list(dict.fromkeys(n for d in datasets for n in _series_columns(d)))
        self._open = ExitStack()
        self._writers: dict[str, pq.ParquetWriter] = {}
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[Future[None]] = deque()
        self.files: dict[str, FileRecord] = {}
        """Complete once the writer is closed."""
        self.rows: dict[str, dict[str, list[int]]] = defaultdict(dict)
        """For each dataset and file, its first row and the row after its last."""

    def close(self) -> None:
        # The thread closes the files, so that an interruption cannot close one in mid-write.
        self._pending.append(self._thread.submit(self._open.close))
        self._thread.shutdown()
        self._wait(0)

    def _wait(self, most_pending: int) -> None:
        """Raises what kept a table from being written."""
        while len(self._pending) > most_pending:
            self._pending.popleft().result()

    def write_data(self, dataset: Dataset, folds: Folds) -> None:
        lengths, everyone = dataset.lengths, np.arange(len(dataset.ids))
        own = _series_columns(dataset)
        texts = {
            name: pa.array(map(str, own[name].tolist()) if name in own else [""] * len(everyone))
            for name in self._series_names
        }
        self._append("series", dataset, everyone, {"position": everyone, **texts})

        _, firsts = np.unique(dataset.offsets[:-1] // BLOCK_POINTS, return_index=True)
        for series in np.split(everyone, firsts[1:]):
            rows = ranges(dataset.offsets[series], lengths[series])
            columns = {name: column[rows] for name, column in _row_columns(dataset).items()}
            owners = np.repeat(series, lengths[series])
            self._write_rows(dataset, owners, dataset.times[rows], dataset.values[rows], columns)
        if (later := dataset.future) is not None and len(later.series):
            columns = _named(REGRESSOR, dataset.regressor_names, later.regressors)
            self._write_rows(dataset, later.series, later.times, None, columns)

        first = dataset.offsets[folds.series]
        spans = {"start": folds.start - first, "end": folds.end - first, "origin": folds.origin}
        self._append("folds", dataset, folds.series, spans)

    def _write_rows(
        self, dataset: Dataset, series: Ints, times: Times, y: Floats | None, own: dict[str, Floats]
    ) -> None:
        """Rows of data.parquet. With no `y`, they lie after their series' ends."""
        blank = np.full(len(series), np.nan)
        columns = {
            "ds": time_column(times, dataset.calendar, self._time_type),
            "y": blank if y is None else y,
            "future": np.full(len(series), y is None),
            **{name: own.get(name, blank) for name in self._row_names},
        }
        self._append("data", dataset, series, columns)

    def write_block(self, dataset: Dataset, all_folds: Folds, block: Block) -> None:
        """Append a block's fits and forecasts to the run's files.

        `block` has every entry of the roster, in the roster's order.
        """
        models, parts = list(block), list(block.values())
        folds = all_folds[parts[0].fold]

        def by_fold(field: str) -> Any:
            return np.stack([getattr(part, field) for part in parts], axis=1).ravel()

        status = by_fold("status")
        fold, model = np.indices((len(folds), len(models)), dtype=np.int32).reshape(2, -1)
        cutoffs = time_column(dataset.times[folds.end - 1], dataset.calendar, self._time_type)
        columns = {
            "model": name_column(models, model),
            "cutoff": cutoffs.take(fold),
            "status": name_column(STATUS_NAMES, status),
            "spec": pa.array(by_fold("spec"), pa.string()).dictionary_encode(),
            **{name: by_fold(name) for name in FIT_NUMBERS},
            "message": pa.array(by_fold("message"), pa.string()).dictionary_encode(),
        }
        self._append("fits", dataset, folds.series[fold], columns)

        horizon, rows, ok = folds.horizon, folds.test_rows, status == Status.OK

        def by_point(values: list[Floats]) -> Floats:
            fits = np.stack(values, axis=1).reshape(-1, horizon)
            return (fits if ok.all() else fits[ok]).ravel()

        fold, model = fold[ok], model[ok]
        point = (fold[:, None] * horizon + np.arange(horizon, dtype=np.int32)).ravel()
        times = time_column(dataset.times[rows.ravel()], dataset.calendar, self._time_type)
        columns = {
            "model": name_column(models, np.repeat(model, horizon)),
            "cutoff": cutoffs.take(np.repeat(fold, horizon)),
            "ds": times.take(point),
            "step": np.tile(np.arange(1, horizon + 1, dtype=np.int32) + folds.gap, len(fold)),
            "y": dataset.values[rows][fold].ravel(),
            "forecast": by_point([part.point for part in parts]),
        }
        for name, probability in self._quantiles.items():
            columns[name] = by_point([part.quantile(probability) for part in parts])
        self._append("forecasts", dataset, np.repeat(folds.series[fold], horizon), columns)

    def _append(self, file: str, dataset: Dataset, series: Ints, columns: dict[str, Any]) -> None:
        first, last = (series.min(), series.max()) if len(series) else (0, 0)
        table = pa.table(
            {
                "dataset": name_column([dataset.name], np.zeros(len(series), np.int32)),
                "unique_id": name_column(dataset.ids[first : last + 1], series - first),
                **columns,
            }
        )
        record = self.files.setdefault(f"{file}.parquet", {"rows": 0, "columns": {}})
        span = self.rows[dataset.name].setdefault(file, [record["rows"]] * 2)
        span[1] = record["rows"] = record["rows"] + len(table)
        self._pending.append(self._thread.submit(self._write, file, table, record["columns"]))
        self._wait(MOST_PENDING)

    def _write(self, file: str, table: pa.Table, sums: dict[str, int]) -> None:
        """Runs in the writer's thread. `sums` are the checksums of the file's columns so far."""
        # Parquet is the driver's largest cost. Null masks and dictionaries of numbers double it.
        table = table.cast(pa.schema(field.with_nullable(False) for field in table.schema))
        if file not in self._writers:
            writer = pq.ParquetWriter(
                self._open.enter_context(open_parquet(self._folder / f"{file}.parquet", "w")),
                table.schema,
                use_dictionary=[f.name for f in table.schema if not pa.types.is_primitive(f.type)],
                compression="lz4",
                write_statistics=False,
                store_schema=False,  # so that names come back as text, not as categories
            )
            self._writers[file] = self._open.enter_context(writer)
        self._writers[file].write_table(table)
        for name in table.column_names:
            sums[name] = (sums.get(name, 0) + checksum(table[name])) % CHECKSUM_MODULUS


def _named(prefix: str, names: Sequence[str], table: Floats | None) -> dict[str, Floats]:
    return {} if table is None else {prefix + name: table[:, i] for i, name in enumerate(names)}


def _row_columns(dataset: Dataset) -> dict[str, Floats]:
    """What data.parquet holds beside each value."""
    return {
        **_named(REGRESSOR, dataset.regressor_names, dataset.regressors),
        **_named(PAST_REGRESSOR, dataset.past_regressor_names, dataset.past_regressors),
        **({} if dataset.weights is None else {"weight": dataset.weights}),
    }


def _series_columns(dataset: Dataset) -> dict[str, Any]:
    """What series.parquet holds of each series."""
    return {
        **{ID_COLUMN + name: column for name, column in dataset.id_columns.items()},
        **{ATTRIBUTE + name: column for name, column in dataset.attributes.items()},
    }
