"""Streams a run's data, fits and forecasts to Parquet, a block at a time.

Rows are in order of dataset, series, cutoff, model and step. A failed fit has a row in
fits.parquet and none in forecasts.parquet. `bench.runs.store` relies on both rules.
"""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from bench.core.arrays import Ints, ranges
from bench.core.dataset import Dataset, Folds
from bench.core.results import BLOCK_POINTS, Block, Fits, Status
from bench.runs.parquet import (
    REGRESSOR_PREFIX,
    STATUS_NAMES,
    bound_names,
    name_column,
    time_column,
    time_type,
)

_FIT_NUMBERS = ("loglik", "aicc", "seconds", "cached", "train_mae", "train_rmse", "train_mape")


class RunWriter:
    def __init__(
        self,
        folder: Path,
        datasets: list[Dataset],
        models: tuple[str, ...],
        levels: tuple[float, ...],
    ) -> None:
        self._folder, self._models, self._levels = folder, models, levels
        self._time_type = time_type(dataset.calendar for dataset in datasets)
        self._regressors = list(dict.fromkeys(n for d in datasets for n in d.regressor_names))
        self._files: dict[str, pq.ParquetWriter] = {}
        self._written: Counter[str] = Counter()
        self.rows: dict[str, dict[str, list[int]]] = defaultdict(dict)
        """For each dataset and file, its first row and the row after its last."""

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def write_data(self, dataset: Dataset, folds: Folds) -> None:
        lengths = dataset.lengths
        _, firsts = np.unique(dataset.offsets[:-1] // BLOCK_POINTS, return_index=True)
        for series in np.split(np.arange(len(lengths)), firsts[1:]):
            rows = ranges(dataset.offsets[series], lengths[series])
            self._write_observations(
                dataset,
                np.repeat(series, lengths[series]),
                dataset.times[rows],
                dataset.values[rows],
                None if dataset.regressors is None else dataset.regressors[rows],
                future=False,
            )
        if (later := dataset.future) is not None and len(later.series):
            unknown = np.full(len(later.series), np.nan)
            self._write_observations(
                dataset, later.series, later.times, unknown, later.regressors, future=True
            )
        first = dataset.offsets[folds.series]
        spans = {"start": folds.start - first, "end": folds.end - first}
        self._append("folds", dataset, folds.series, spans)

    def _write_observations(
        self, dataset: Dataset, series: Ints, times: Any, y: Any, regressors: Any, future: bool
    ) -> None:
        columns = {
            "ds": time_column(times, dataset.calendar, self._time_type),
            "y": y,
            "future": np.full(len(y), future),
        }
        for name in self._regressors:
            columns[REGRESSOR_PREFIX + name] = (
                regressors[:, dataset.regressor_names.index(name)]
                if name in dataset.regressor_names
                else np.full(len(y), np.nan)
            )
        self._append("data", dataset, series, columns)

    def write_block(self, dataset: Dataset, folds: Folds, block: Block, fits: Fits) -> None:
        folds = folds[block.span]
        fold, model = np.indices(block.status.shape, dtype=np.int32).reshape(2, -1)
        cutoffs = time_column(dataset.times[folds.end - 1], dataset.calendar, self._time_type)
        columns = {
            "model": name_column(self._models, model),
            "cutoff": cutoffs.take(fold),
            "status": name_column(STATUS_NAMES, block.status.ravel()),
            "spec": pa.array(fits.spec.ravel(), pa.string()),
            **{name: getattr(fits, name).ravel() for name in _FIT_NUMBERS},
            "message": pa.array(fits.message.ravel(), pa.string()),
        }
        self._append("fits", dataset, folds.series[fold], columns)

        ok = block.status == Status.OK
        fold, model = fold[ok.ravel()], model[ok.ravel()]
        horizon, rows = folds.horizon, folds.test_rows
        point = (fold[:, None] * horizon + np.arange(horizon, dtype=np.int32)).ravel()
        times = time_column(dataset.times[rows.ravel()], dataset.calendar, self._time_type)
        columns = {
            "model": name_column(self._models, np.repeat(model, horizon)),
            "cutoff": cutoffs.take(np.repeat(fold, horizon)),
            "ds": times.take(point),
            "step": np.tile(np.arange(1, horizon + 1, dtype=np.int32) + folds.gap, len(fold)),
            "y": dataset.values[rows][fold].ravel(),
            "forecast": block.forecast[ok].ravel(),
        }
        for index, level in enumerate(self._levels):
            for name, bounds in zip(bound_names(level), (block.lower, block.upper), strict=True):
                columns[name] = bounds[:, :, index][ok].ravel()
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
        # Parquet is the driver's largest cost. Null masks and dictionaries of numbers double it.
        table = table.cast(pa.schema(field.with_nullable(False) for field in table.schema))
        if file not in self._files:
            self._files[file] = pq.ParquetWriter(
                self._folder / f"{file}.parquet",
                table.schema,
                use_dictionary=[f.name for f in table.schema if not pa.types.is_primitive(f.type)],
                compression="lz4",
                write_statistics=False,
                store_schema=False,  # so that names come back as text, not as categories
            )
        self._files[file].write_table(table)
        span = self.rows[dataset.name].setdefault(file, [self._written[file]] * 2)
        self._written[file] += len(table)
        span[1] = self._written[file]
