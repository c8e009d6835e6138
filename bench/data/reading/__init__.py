"""Reading a file or a frame into a dataset, in three steps.

1. `sources` makes a `Table` of named columns from any format (`csv`, `workbook`, `frames`), in
   which `header` has found the rows that matter.
2. `layouts` makes `Observations` of it, each a series, a time and a value. `roles` says which
   column is which, and `ids`, `times`, `numbers` and `regressors` read them.
3. `grid` lays the observations on a regular calendar.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.core.calendar import Calendar
from bench.core.dataset import Dataset
from bench.core.specs import DatasetSpec
from bench.data.reading.advice import naming_every_key
from bench.data.reading.frequency import stated_calendar
from bench.data.reading.grid import Observations, to_dataset
from bench.data.reading.held_out import append_later, later_length
from bench.data.reading.layouts import to_observations
from bench.data.reading.regressors import split_regressors
from bench.data.reading.sources import opening, read_table
from bench.data.reading.tsf import read_tsf


def read_dataset(spec: DatasetSpec) -> Dataset:
    """The dataset in `spec.path` or `spec.frame`, or one error that names every key it needs."""
    return naming_every_key(_read, spec)


def _read(spec: DatasetSpec) -> Dataset:
    stated = stated_calendar(spec)
    source, own = read_observations(spec.frame if spec.path is None else spec.path, spec, "path")
    dataset = to_dataset(source, spec, stated or own)
    if spec.test_path:
        later, _ = read_observations(spec.test_path, _read_like(source, spec), "test_path")
        whole = to_dataset(append_later(source, later), spec, stated or own)
        dataset = replace(whole, horizon=later_length(whole, dataset, later.label))
    if not (dataset.calendar.dated or stated or own or spec.season):
        note = "There are no dates, so no season is assumed. Set `season` if there is one."
        dataset = replace(dataset, notes=(*dataset.notes, note))
    return split_regressors(dataset, spec)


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
    return replace(spec, time_format=time_format, **keys)
