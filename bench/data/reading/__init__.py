"""Reading a file or a frame into a dataset, in three steps.

1. `sources` makes a `Table` of named columns from any format (`csv`, `workbook`, `frames`), in
   which `header` has found the rows that matter.
2. `layouts` makes `Observations` of it, each a series, a time and a value. `roles` says which
   column is which, and `ids`, `times`, `numbers` and `regressors` read them.
3. `grid` lays the observations on a regular calendar.
"""

from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np

from bench.core.calendar import Calendar
from bench.core.dataset import Dataset
from bench.core.errors import Location, suggest
from bench.core.specs import DatasetSpec
from bench.data.reading.advice import NoMatchError, naming_every_key
from bench.data.reading.cells import folded
from bench.data.reading.frequency import stated_calendar
from bench.data.reading.grid import Observations, to_dataset
from bench.data.reading.held_out import append_later, later_length
from bench.data.reading.layouts import to_observations
from bench.data.reading.regressors import set_apart
from bench.data.reading.sources import opening, read_table
from bench.data.reading.table import is_default_name
from bench.data.reading.tsf import read_tsf
from bench.data.wording import quoted


def read_dataset(spec: DatasetSpec) -> Dataset:
    """The dataset in `spec.path` or `spec.frame`, or one error that names every key it needs."""
    return naming_every_key(_read, spec)


def read_forecast_column(spec: DatasetSpec, column: str, where: Location) -> Dataset:
    """The dataset with a column of forecasts from its own table as its only past regressor.

    Where rows are rolled up, the forecasts are merged as the values are. A period has none unless
    each of its rows has one.
    """
    if spec.path is None and spec.frame is None:
        raise NoMatchError(where.error(f"'{spec.name}' is built in, and has no such column."))
    (source, *_), _ = _read_files(spec)
    offered = (*source.unused, *source.regressor_names)
    if folded(column) not in map(folded, offered):
        why = f"{source.label} has no spare column {quoted(column)}. {suggest(column, offered)}"
        raise NoMatchError(where.error(why))
    keys: dict[str, Any] = {"id": ("none",), **source.keys, "past_regressors": (column,)}
    spec = replace(replace(spec, **keys), regressors=(), attributes=(), weight=None)
    files, calendar = _read_files(spec)
    source = reduce(append_later, files)
    if len(spec.value) > 1 or source.categories or source.regressors is None:
        raise source.error([], f"{quoted(column)} must hold forecasts of one column of values.")
    lacking = np.isnan(source.regressors) & ~np.isnan(source.values[:, None])
    source = replace(
        source, regressors=np.hstack((source.regressors, lacking)), merge_by=("value", "max")
    )
    dataset = to_dataset(source, spec, calendar)
    assert dataset.regressors is not None
    forecasts, incomplete = np.hsplit(dataset.regressors, 2)
    forecasts = np.where(incomplete > 0, np.nan, forecasts)
    return replace(dataset, regressors=None, future=None, past_regressors=forecasts)


def _read(spec: DatasetSpec) -> Dataset:
    (source, *later), calendar = _read_files(spec)
    dataset = to_dataset(source, spec, calendar)
    for test in later:
        source = append_later(source, test)
        whole = to_dataset(source, spec, calendar)
        dataset = replace(whole, horizon=later_length(whole, dataset, test.label))
    if not (dataset.calendar.dated or calendar or spec.season):
        note = "There are no dates, so no season is assumed. Set `season` if there is one."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    values = source.keys.get("value", ())
    if len(values) == 1 and not is_default_name(values[0]):
        dataset = replace(dataset, value_name=values[0])
    return set_apart(dataset, source.categories, spec)


def _read_files(spec: DatasetSpec) -> tuple[list[Observations], Calendar | None]:
    """What the source and any `test_path` hold, and the frequency that a key or the file states."""
    stated = stated_calendar(spec)
    source, own = read_observations(spec.frame if spec.path is None else spec.path, spec, "path")
    files = [source]
    if spec.test_path:
        files.append(read_observations(spec.test_path, _read_like(source, spec), "test_path")[0])
    return files, stated or own


def read_observations(
    source: Any, spec: DatasetSpec, key: str
) -> tuple[Observations, Calendar | None]:
    """What a path or a frame holds, and its frequency if the file states one."""
    if isinstance(source, Path) and ".tsf" in map(str.lower, source.suffixes[-2:]):
        with opening(source, spec, key) as label:
            return read_tsf(source, label, spec)
    return to_observations(read_table(source, spec, key), spec), None


def _read_like(source: Observations, spec: DatasetSpec) -> DatasetSpec:
    """The keys that read a second file as the first was read.

    A short file may not show by itself which column is which, or whether the day comes first.
    """
    parsed = source.times.parsed
    time_format = spec.time_format or (parsed.time_format if parsed.description else "") or None
    keys: dict[str, Any] = {**source.keys, "attributes": (), "last_row": None}
    keys["weight"] = spec.weight
    return replace(spec, time_format=time_format, **keys)
