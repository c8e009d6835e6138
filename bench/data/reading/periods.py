"""Periods as planners and statistics offices lay them out, which need more than parsing."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Ints
from bench.core.errors import plural
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import MONTH_NAME, folded
from bench.data.reading.dates import Reading
from bench.data.reading.frequency import stated_calendar
from bench.data.reading.table import Column, Table, as_strings, flags, is_text, matches
from bench.data.wording import listed

_PERIODS = {
    "yearly": r"^\d{4}$",
    "quarterly": r"(?i)^\d{4}\W?q[1-4]$",
    "monthly": r"(?i)^\d{4}(\W?m\d\d|-\d\d|\W[a-z]{3})$",
}
"""How statistics offices, which put all three in one column, write each."""
_MOST_PERIODS = 20_000
"""The years, quarters and months of over a millennium. A longer column need not be searched."""


def skipped_times(
    table: Table, parts: list[Column], codes: Ints, spec: DatasetSpec
) -> tuple[Bools, tuple[str, ...]]:
    """The times that are in `na_values`, or are periods of another length than `frequency`."""
    skipped, marks = np.zeros(len(parts[0]), bool), pa.array(spec.na_values, pa.string())
    for part in filter(is_text, parts):
        # A word only: a code such as 0 or 99 for a missing value may well be an hour or a step.
        skipped |= flags(pc.is_in(part, marks.filter(matches(marks, r"\pL"))))
    if len(parts) == 1 and is_text(parts[0]) and len(parts[0]) < _MOST_PERIODS:
        periods = {name: matches(parts[0], pattern) for name, pattern in _PERIODS.items()}
        if len(mixed := [name for name, own in periods.items() if own.sum() > 2]) > 1:
            stated = stated_calendar(spec)
            if not stated or stated.name not in mixed:
                raise table.error(
                    f"the times are a mix of {listed(mixed)} periods. Set `frequency` to the "
                    "one to keep."
                )
            skipped |= np.any([periods[name] for name in mixed if name != stated.name], axis=0)
    if not skipped.any():
        return skipped, ()
    count, times = int(skipped[codes].sum()), listed(pc.unique(parts[-1].filter(skipped)), 2)
    return skipped, (f"Skipped {plural(count, 'row')}, as asked, with the time {times}.",)


def fiscal_turn(reading: Reading, parts: list[Column], names: list[str]) -> int | None:
    """Where January follows December under one year's name, if the rows are otherwise in order."""
    months = reading.wall.astype("datetime64[M]").astype(np.int64)
    steps = np.diff(months)
    for sign, turns_to in ((1, 0), (-1, 11)):
        turns = np.flatnonzero(sign * steps == -11) + 1
        orderly = np.isin(sign * steps, (0, 1, -11, 13)).all()
        if orderly and len(turns) and (months[turns] % 12 == turns_to).all():
            return int(turns[0])
    named = any(MONTH_NAME.fullmatch(as_strings(part[:1])[0].as_py()) for part in parts)
    fiscal = any(re.match("fiscal|fy", folded(name)) for name in names)
    return 0 if fiscal and named and (np.abs(steps) > 1).any() else None
