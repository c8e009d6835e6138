"""Matching the rows of a second table to a dataset's series and times.

Future regressors and imported forecasts come in files of their own, whose rows and columns may be
in any order, and whose times may be written another way.
"""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace

import numpy as np

from bench.core.arrays import Bools, Ints, Times
from bench.core.calendar import Calendar, weekdays
from bench.core.dataset import Dataset
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.reading.frequency import steps_after
from bench.data.reading.ids import read_ids
from bench.data.reading.layouts import VALUE_COLUMN
from bench.data.reading.roles import could_be_id, keyed_columns
from bench.data.reading.table import Table
from bench.data.reading.time_formats import ParsedTimes
from bench.data.reading.times import RowTimes, find_time, read_times

_MONDAY, _SUNDAY = 0, 6


def is_dated_by_end(calendar: Calendar, times: Times) -> bool:
    """Whether each period carries the date of its last day, and not that of its first.

    Unless `frequency` says, a week dated Sunday or Monday starts then, and any other ends then.
    """
    if calendar.unit != "week" and not calendar.retail:
        return calendar.month_end
    return calendar.week_end is not None or weekdays(times[:1])[0] not in (_MONDAY, _SUNDAY)


def find_id_columns(
    table: Table, free: Sequence[int], dataset: Dataset, ids: Set[str]
) -> list[int]:
    """The columns named as the dataset's id columns are, or else the one with most of `ids`."""
    named = {name: table.find(name) for name in dataset.id_columns}
    if not named.get(VALUE_COLUMN):
        named.pop(VALUE_COLUMN, None)
    if named and all(named.values()):
        return [columns[0] for columns in named.values()]
    likely = [at for at in free if could_be_id(table, at)]
    return sorted(likely, key=lambda at: -len(ids & set(read_ids(table, [at]).ids)))[:1]


def find_time_columns(table: Table, free: Sequence[int], spec: DatasetSpec) -> tuple[int, ...]:
    """The columns that the dataset's `time` names, if the table has them, or else its own."""
    if spec.time and all(table.find(name) for name in spec.time):
        return keyed_columns(table, spec, "time")
    return find_time(table, free)


def read_times_like(
    table: Table,
    columns: Sequence[int],
    dataset: Dataset,
    spec: DatasetSpec,
    fit: Callable[[Ints, Bools], float] | None = None,
) -> RowTimes:
    """The table's times, which must be dates if the dataset's are.

    Where day and month could be swapped, `fit` scores each reading from 0 to 1. It is given the
    steps of the distinct times after the dataset's end, and whether each lies exactly on a step.
    """

    def judge(parsed: ParsedTimes) -> float:
        assert fit is not None
        every = np.arange(len(parsed.local))
        latest = dataset.last_times.max(keepdims=True)
        return fit(*steps_after(dataset.calendar, latest, 0 * every, parsed, every))

    try:
        times = read_times(table, columns, spec, fit and judge)
    except InputError:
        if not spec.time_format:
            raise
        times = read_times(table, columns, replace(spec, time_format=None), fit and judge)
    if (times.parsed.local.dtype.kind == "M") != dataset.calendar.dated:
        raise table.error(f"its times are not like those of dataset '{dataset.name}'.")
    return times


def steps_ahead(
    dataset: Dataset, series: Ints, parsed: ParsedTimes, codes: Ints
) -> tuple[Ints, Bools]:
    """How many steps each time lies after the end of its series, and whether exactly on one."""
    return steps_after(dataset.calendar, dataset.last_times, series, parsed, codes)
