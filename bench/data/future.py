"""Future regressors from a file or a frame, matched by column name, series and time."""

from collections.abc import Set
from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.arrays import Ints, Times, offsets_of, ranges
from bench.core.dataset import Dataset, FutureRows
from bench.core.errors import InputError, Location
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import JOINER
from bench.data.reading.frequency import steps_after
from bench.data.reading.grid import merged_regressors
from bench.data.reading.ids import read_ids
from bench.data.reading.layouts import VALUE_COLUMN, positions_in
from bench.data.reading.regressors import read_regressors
from bench.data.reading.roles import could_be_id, keyed_columns
from bench.data.reading.sources import read_table
from bench.data.reading.table import Table
from bench.data.reading.time_formats import ParsedTimes
from bench.data.reading.times import find_time, read_times
from bench.data.wording import listed, quoted


def read_future(source: Any, dataset: Dataset, spec: DatasetSpec) -> FutureRows:
    """The rows of a path or a frame that lie after the end of their series.

    A table with no id column gives every series the same regressors.
    """
    if not dataset.regressor_names:
        raise InputError(f"dataset '{dataset.name}' has no regressors, so it needs no future file.")
    # This file was saved on its own, so only the keys that name things carry over.
    spec = replace(spec, regressors=dataset.regressor_names, where=Location(), sheet=None)
    table = read_table(source, replace(spec, separator=None, header=(), last_row=None))
    columns = keyed_columns(table, spec, "regressors")
    free = [at for at in range(len(table.names)) if at not in columns]
    named = spec.time and all(table.find(name) for name in spec.time)
    time = keyed_columns(table, spec, "time") if named else find_time(table, free)
    rows, series, groups = _match_series(
        table, [at for at in free if at not in time], dataset, spec
    )
    if time:
        rows, series, steps = _steps_by_time(table, time, rows, series, dataset, spec)
    elif dataset.calendar.dated:
        raise table.error(f"none of the columns {listed(table.names)} holds times. Add one.")
    else:
        steps = positions_in(groups)[rows] + 1
    order = np.lexsort((steps, series))
    rows, series, steps = rows[order], series[order], steps[order]
    times = dataset.calendar.advance(_ends(dataset)[series], steps)
    repeats = (series[1:] == series[:-1]) & (steps[1:] == steps[:-1])
    if repeats.any() and not spec.duplicates:
        at = int(repeats.argmax())
        (when,) = dataset.calendar.labels(times[[at]])
        raise InputError(
            f"{table.label}, rows {table.rows[rows[at]]} and {table.rows[rows[at + 1]]}: series "
            f"{quoted(dataset.ids[series[at]])} has two rows for {when}. Remove one."
        )
    firsts = np.flatnonzero(np.append(True, ~repeats))
    regressors = read_regressors(table, columns, spec)[rows]
    merged = merged_regressors(regressors, firsts, spec.duplicates)
    return FutureRows(series[firsts], times[firsts], merged)


def _ends(dataset: Dataset) -> Times:
    return dataset.times[dataset.offsets[1:] - 1]


def _match_series(
    table: Table, free: list[int], dataset: Dataset, spec: DatasetSpec
) -> tuple[Ints, Ints, Ints]:
    """Each pair of a row and a series that it serves, and each row's id as a code."""
    served: dict[str, list[int]] = {}
    for series, name in enumerate(dataset.ids):
        served.setdefault(name, []).append(series)
        if len(spec.value) > 1 or spec.layout == "columns":
            served.setdefault(name.rpartition(JOINER)[0], []).append(series)
    codes, members = np.zeros(len(table.rows), np.int64), [list(range(len(dataset.ids)))]
    if columns := _id_columns(table, free, dataset, served.keys()):
        found = read_ids(table, columns)
        if served.keys() & set(found.ids):
            codes, members = found.codes, [served.get(name, []) for name in found.ids]
        elif len(dataset.ids) > 1 or spec.id:
            raise table.error(
                f"its series {listed(found.ids)} are not those of '{dataset.name}', such as "
                f"{listed(dataset.ids, 2)}. Use the same ids, or no id column."
            )
    counts = np.array([len(group) for group in members])
    flat = np.array([series for group in members for series in group])
    rows = np.repeat(np.arange(len(codes)), counts[codes])
    return rows, flat[ranges(offsets_of(counts)[codes], counts[codes])], codes


def _id_columns(table: Table, free: list[int], dataset: Dataset, ids: Set[str]) -> list[int]:
    """The columns named as the dataset's id columns are, or else the one with most of its ids."""
    named = [table.find(name) for name in dataset.id_columns if name != VALUE_COLUMN]
    if named and all(named):
        return [columns[0] for columns in named]
    likely = [at for at in free if could_be_id(table, at)]
    return sorted(likely, key=lambda at: -len(ids & set(read_ids(table, [at]).ids)))[:1]


def _steps_by_time(
    table: Table,
    time: tuple[int, ...],
    rows: Ints,
    series: Ints,
    dataset: Dataset,
    spec: DatasetSpec,
) -> tuple[Ints, Ints, Ints]:
    """The pairs that lie in the future, and how many steps ahead each is."""

    def judge(reading: ParsedTimes) -> float:
        every = np.arange(len(reading.local))
        steps, exact = steps_after(
            dataset.calendar,
            _ends(dataset),
            np.full(len(every), _ends(dataset).argmax()),
            reading,
            every,
        )
        # The right reading runs on from the data without a break.
        steps = np.unique(steps[exact & (steps > 0)])
        return (
            float((steps == np.arange(1, len(steps) + 1)).sum() / max(len(steps), 1)) * exact.mean()
        )

    try:
        stamps = read_times(table, time, spec, judge)
    except InputError:
        if not spec.time_format:
            raise
        stamps = read_times(table, time, replace(spec, time_format=None), judge)
    if (stamps.parsed.local.dtype.kind == "M") != dataset.calendar.dated:
        raise table.error(f"its times are not like those of dataset '{dataset.name}'.")
    timed = stamps.codes[rows] >= 0
    rows, series = rows[timed], series[timed]
    steps, exact = steps_after(
        dataset.calendar, _ends(dataset), series, stamps.parsed, stamps.codes[rows]
    )
    later = steps > 0
    if not later.any():
        (last,) = dataset.calendar.labels(_ends(dataset).max(keepdims=True))
        raise table.error(f"no row lies after the end of the data, which is {last}.")
    if dataset.calendar.unit == "business_day" or dataset.calendar.open_steps:
        later &= exact
    elif not (spec.frequency and spec.duplicates) and (later & ~exact).any():
        why = f"this time is not on the data's calendar, which is {dataset.calendar.name}."
        raise table.error(f"{why} Date it as the data is dated.", rows[(later & ~exact).argmax()])
    return rows[later], series[later], steps[later]
