"""A series laid out as years by months or quarters, either way round, as a long table."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.specs import DatasetSpec
from bench.data.reading.cells import period_of
from bench.data.reading.ids import is_label
from bench.data.reading.numbers import read_numbers
from bench.data.reading.roles import keyed_columns
from bench.data.reading.table import Table, as_strings
from bench.data.reading.times import find_time, names_seasons, part_named

_YEAR = re.compile(r"\D*\d{4}(\.0|/\d+)?")


def stack_seasons(table: Table, spec: DatasetSpec) -> Table | None:
    """The labels, then the year, the month or quarter, and the value. None for any other table."""
    found = _seasons_across(table, spec) or _years_across(table, spec)
    return _stacked(table, *found, spec) if found else None


def _seasons_across(table: Table, spec: DatasetSpec) -> tuple[list[int], int] | None:
    """The columns of the months or quarters, and the column that holds the years."""
    seasons = [at for at, name in enumerate(table.names) if names_seasons([name])]
    months = [at for at in seasons if table.names[at][0] not in "Qq"]
    across = months or seasons
    if len(across) != (12 if months else 4):
        return None
    others = [at for at in range(len(table.names)) if at not in seasons]
    year = keyed_columns(table, spec, "time") or find_time(table, others)
    year = year or tuple(at for at in others[:1] if all(map(period_of, table.sample(at))))
    if len(year) == 1 and all(map(_YEAR.fullmatch, table.sample(year[0]))):
        return across, year[0]
    if months and spec.layout != "rows":
        raise table.error(
            "the columns are named for months, with no year. Add the year to each name, set "
            "`time` to a column of years, or set `layout: rows` if each row is a whole series."
        )
    return None


def _years_across(table: Table, spec: DatasetSpec) -> tuple[list[int], int] | None:
    """The columns of the years, and the column that holds the months, quarters or weeks."""
    years = [at for at, name in enumerate(table.names) if len(period_of(name) or "") == 4]
    if len(years) < 2 or spec.layout == "rows":
        return None
    for at in sorted(
        set(range(len(table.names))).difference(years, keyed_columns(table, spec, "id"))
    ):
        cells = table.sample(at)
        named = part_named(table.names[at]) in ("quarter", "month", "week")
        if names_seasons(cells) or (named and cells and all(len(cell) < 3 for cell in cells)):
            return years, at
    return None


def _stacked(table: Table, across: Sequence[int], down: int, spec: DatasetSpec) -> Table:
    values, notes = read_numbers(table, across, spec)
    rows = np.tile(np.arange(len(table.rows)), len(across))
    others = set(range(len(table.names))).difference(across, [down])
    labels = sorted(
        {at for at in others if is_label(table, at)} | {*keyed_columns(table, spec, "id")}
    )
    heads = [period_of(name) or name for name in table.named(across)]
    year, season = (
        as_strings(table.columns[down]).take(rows),
        pa.array(np.repeat(heads, len(table.rows))),
    )
    part = "month"
    if period_of(heads[0]):
        year, season, part = season, year, part_named(table.names[down]) or part
    # Year by year, and within each as the file has it, so that a fiscal year shows.
    order = pc.sort_indices(year).to_numpy()
    rows, stacked = rows[order], (year, season, pa.array(values.ravel()))
    columns = (*(table.columns[at].take(rows) for at in labels), *(c.take(order) for c in stacked))
    return replace(
        table,
        names=(*table.named(labels), "year", part, "value"),
        columns=columns,
        rows=table.rows[rows],
        notes=(*table.notes, *notes),
    )
