"""The known regressors after a dataset's end: from its own rows, another file, and the holidays."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.arrays import Bools, Ints, offsets_of, ranges
from bench.core.dataset import Dataset, FutureRows
from bench.core.errors import InputError, Location
from bench.core.specs import DatasetSpec
from bench.data.holidays import count_holidays
from bench.data.matching import (
    find_id_columns,
    find_time_columns,
    read_times_like,
    steps_ahead,
)
from bench.data.reading.cells import JOINER
from bench.data.reading.grid import merged_regressors
from bench.data.reading.ids import read_ids
from bench.data.reading.layouts import positions_in
from bench.data.reading.regressors import codes_among, merge_rules, read_regressors
from bench.data.reading.roles import keyed_columns
from bench.data.reading.sources import read_table
from bench.data.reading.table import Table
from bench.data.wording import listed, quoted


def with_future(dataset: Dataset, spec: DatasetSpec, source: Any, horizon: int) -> Dataset:
    """The dataset with all that is known of its regressors after its end, as `future`.

    `source` is a path or a frame that replaces the data's own later rows, or None. Holidays need
    no file, and where they are the only regressor they are given for `horizon` steps.
    """
    if source is not None and spec.regressors:
        dataset = _with_file(dataset, spec, source)
    elif spec.holidays and not spec.regressors:
        series = np.repeat(np.arange(len(dataset.ids)), horizon)
        steps = np.tile(np.arange(1, horizon + 1), len(dataset.ids))
        times = dataset.calendar.advance(dataset.last_times[series], steps)
        counts = count_holidays(times, dataset, spec)[:, None]
        dataset = replace(dataset, future=FutureRows(series, times, counts))
    return dataset


def _with_file(dataset: Dataset, spec: DatasetSpec, source: Any) -> Dataset:
    """The dataset with `future` from a table. With no id column, its rows serve every series."""
    names = dataset.regressor_names[: len(spec.regressors)]
    # This file was saved on its own, so the keys that say where the data's table lies do not apply.
    spec = replace(spec, regressors=names, where=Location(), sheet=None)
    table = read_table(source, replace(spec, separator=None, header=(), last_row=None))
    columns = keyed_columns(table, spec, "regressors")
    free = [at for at in range(len(table.names)) if at not in columns]
    time = find_time_columns(table, free, spec)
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
    times = dataset.calendar.advance(dataset.last_times[series], steps)
    repeats = (series[1:] == series[:-1]) & (steps[1:] == steps[:-1])
    if repeats.any() and not spec.duplicates:
        at = int(repeats.argmax())
        (when,) = dataset.calendar.labels(times[[at]])
        raise InputError(
            f"{table.label}, rows {table.rows[rows[at]]} and {table.rows[rows[at + 1]]}: series "
            f"{quoted(dataset.ids[series[at]])} has two rows for {when}. Remove one."
        )
    firsts = np.flatnonzero(np.append(True, ~repeats))
    matrix, labels = read_regressors(table, columns, spec, like=dataset)
    merged = merged_regressors(matrix[rows], firsts, spec.duplicates, merge_rules(names, labels))
    categories = dict(dataset.categories)
    for name, own in labels.items():
        # A category that the data never had is numbered after those that it had.
        categories[name] = tuple(dict.fromkeys((*categories[name], *own)))
        codes = merged[:, names.index(name)].astype(np.int64)
        merged[:, names.index(name)] = codes_among(own, categories[name])[codes]
    if spec.holidays:
        merged = np.column_stack((merged, count_holidays(times[firsts], dataset, spec)))
    future = FutureRows(series[firsts], times[firsts], merged)
    return replace(dataset, future=future, categories=categories)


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
    if columns := find_id_columns(table, free, dataset, served.keys()):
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


def _runs_on(steps: Ints, exact: Bools) -> float:
    """How nearly these times follow the data without a break, as future regressors do."""
    later = np.unique(steps[exact & (steps > 0)])
    unbroken = (later == np.arange(1, len(later) + 1)).sum() / max(len(later), 1)
    return float(unbroken * exact.mean())


def _steps_by_time(
    table: Table,
    time: tuple[int, ...],
    rows: Ints,
    series: Ints,
    dataset: Dataset,
    spec: DatasetSpec,
) -> tuple[Ints, Ints, Ints]:
    """The pairs of a row and a series that lie in the future, and how many steps ahead each is."""
    times = read_times_like(table, time, dataset, spec, _runs_on)
    timed = times.codes[rows] >= 0
    rows, series = rows[timed], series[timed]
    steps, exact = steps_ahead(dataset, series, times.parsed, times.codes[rows])
    later = steps > 0
    if not later.any():
        (last,) = dataset.calendar.labels(dataset.last_times.max(keepdims=True))
        raise table.error(f"no row lies after the end of the data, which is {last}.")
    if dataset.calendar.unit == "business_day" or dataset.calendar.open_steps:
        later &= exact
    elif not (spec.frequency and spec.duplicates) and (later & ~exact).any():
        why = f"this time is not on the data's calendar, which is {dataset.calendar.name}."
        raise table.error(f"{why} Date it as the data is dated.", rows[(later & ~exact).argmax()])
    return rows[later], series[later], steps[later]
