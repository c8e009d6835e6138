"""From a table to observations, whether series run down its columns or along its rows."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bench.core.arrays import Floats, Ints, offsets_of
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import is_total, period_of
from bench.data.reading.crosstab import stack_seasons
from bench.data.reading.grid import Observations
from bench.data.reading.ids import is_label, named_series, read_ids, repeat_labels
from bench.data.reading.names import JOINER
from bench.data.reading.numbers import read_numbers
from bench.data.reading.roles import find_roles, keyed_columns
from bench.data.reading.table import Table
from bench.data.reading.times import RowTimes, find_time, is_row_numbers, read_times, step_numbers
from bench.data.wording import listed, quoted

_SUMMARY = re.compile(r"(?i)total|sum|mean|av(era)?g|change|growth|ytd|^column \d+$")
_LEAST_PERIODS = 3
_MOST_LABELS = 30
"""The columns before the first value of a row that are looked at for its name."""


def observe(table: Table, spec: DatasetSpec) -> Observations:
    table = repeat_labels(table)
    if spec.layout != "long" and not spec.value:
        if stacked := stack_seasons(table, spec):
            time = spec.time if spec.time == ("none",) else stacked.names[-3:-1]
            found = _down_columns(stacked, replace(spec, time=time, layout=None))
            return replace(found, keys={}, reading=f"{table.label}: a table of years by seasons")
        periods = _period_columns(table, spec)
        if periods or spec.layout == "rows":
            return _along_rows(table, periods, spec)
    if spec.layout == "rows":
        raise spec.where.at("value").error("`value` has no meaning with `layout: rows`. Remove it.")
    return _down_columns(table, spec)


def _down_columns(table: Table, spec: DatasetSpec) -> Observations:
    roles = find_roles(table, spec)
    values, marks = read_numbers(table, roles.value, spec)
    width, names, notes = len(roles.value), table.named(roles.value), list[str]()
    series, ids = np.zeros(len(table.rows), np.int64), np.array(names, object)
    if roles.id:
        series, ids, notes = named_series(table, roles.id, values)
    elif width == 1 and names[0].startswith("column "):
        ids[0] = spec.name
    stamps = read_times(table, roles.time, spec) if roles.time else _positions(table, series)
    regressors = read_regressors(table, roles.regressors, spec) if roles.regressors else None
    if width > 1:
        if roles.id:
            ids = np.array([f"{own}{JOINER}{name}" for own in ids for name in names], object)
        series = np.where(series < 0, -1, series * width + np.arange(width)[:, None]).ravel()
        stamps = replace(stamps, codes=np.tile(stamps.codes, width))
        regressors = None if regressors is None else np.tile(regressors, (width, 1))
    used = {*roles.time, *roles.value, *roles.id, *roles.regressors}
    unused = tuple(name for at, name in enumerate(table.names) if at not in used)
    keys = {key: tuple(table.named(columns)) for key, columns in vars(roles).items() if columns}
    return Observations(
        ids,
        series,
        stamps,
        values.ravel(),
        np.tile(table.rows, width) if width > 1 else table.rows,
        table.label,
        _reading(table, stamps, "", {**keys, "not used": unused}),
        regressors=regressors,
        regressor_names=keys.get("regressors", ()),
        keys=keys,
        positional=not roles.time,
        unused=unused,
        notes=(*table.notes, *notes, *marks),
    )


def read_regressors(table: Table, columns: Sequence[int], spec: DatasetSpec) -> Floats:
    return np.column_stack([read_numbers(table, [at], spec, switches=True)[0][0] for at in columns])


def _positions(table: Table, series: Ints) -> RowTimes:
    if len(table.names) > 1:
        return step_numbers(positions_in(series + 1))
    # A spreadsheet saves a lone column's empty cell as an empty line. Evenly spread, such lines
    # only set values or years apart.
    rows = table.rows - table.rows[0]
    rows //= max(np.gcd.reduce(rows), 1)
    blocks = np.diff(np.flatnonzero(np.diff(rows) > 1), prepend=-1)
    spacing = (
        len(blocks) > 1 and (blocks == blocks[0]).all() and len(rows) <= blocks.sum() + blocks[0]
    )
    return step_numbers(np.arange(len(rows)) if spacing else rows)


def positions_in(groups: Ints) -> Ints:
    """How many earlier rows are of each row's group."""
    order = np.argsort(groups, kind="stable")
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order)) - offsets_of(np.bincount(groups))[groups[order]]
    return positions


def _period_columns(table: Table, spec: DatasetSpec) -> dict[int, str]:
    """The columns that are named for times, if the table has no times of its own to run down."""
    periods = {at: text for at, name in enumerate(table.names) if (text := period_of(name, True))}
    if spec.time or len(periods) < (1 if spec.layout == "rows" else _LEAST_PERIODS):
        return {}
    others = [at for at in range(len(table.names)) if at not in periods]
    numbered = all(text.isdecimal() for text in periods.values())
    timed = numbered and spec.layout != "rows" and find_time(table, others[:_MOST_LABELS])
    if timed and not is_row_numbers(table, timed[0]):
        return {}
    if numbered and sum(name.isdecimal() for name in table.named(others)) > len(periods):
        return {}  # Steps that count up through numbers which could be years.
    for at in others:
        name = table.names[at]
        dated = re.search(r"\d\d", name) and not _SUMMARY.search(name)
        if (dated or min(periods) < at < max(periods)) and table.kind(at) == "number":
            raise table.error(
                f"column {quoted(name)} stands among columns that are named for "
                "times, but is not one. Correct its name, or remove it."
            )
    return periods


def _along_rows(table: Table, periods: dict[int, str], spec: DatasetSpec) -> Observations:
    for key in ("regressors", "time"):
        if getattr(spec, key):
            raise spec.where.at(key).error(
                f"{table.label} has a row for each series, so no column can hold `{key}`. Remove "
                "the key, or save the data with a row for each time."
            )
    keyed = keyed_columns(table, spec, "id")
    every = range(len(table.names))
    columns = list(periods) or _step_columns(table, [at for at in every if at not in keyed])
    if not columns:
        raise table.error("no column holds values. Check `layout` and `separator`.")
    labels = sorted(set(every).difference(columns))
    naming = keyed if spec.id else _find_row_id(table, labels[:_MOST_LABELS])
    values, marks = read_numbers(table, columns, spec)
    height, notes = len(table.rows), list[str]()
    series, ids = np.arange(height), np.array([f"row {row}" for row in table.rows], object)
    if naming:
        series, ids, notes = named_series(table, naming, values)
    elif spec.id or height == 1:
        series, ids = np.zeros(height, np.int64), np.array([spec.name], object)
    stamps = (
        _header_times(table, periods, spec) if periods else step_numbers(np.arange(len(columns)))
    )
    unused = tuple(table.names[at] for at in labels if at not in naming)
    keys = {"id": tuple(table.named(naming))} if naming else {}
    ends = map(quoted, table.named([columns[0], columns[-1]]))
    span = f"a row for each series, from {' to '.join(ends)}"
    return Observations(
        ids,
        np.repeat(series, len(columns)),
        replace(stamps, codes=np.tile(stamps.codes, height)),
        values.T.ravel(),
        np.repeat(table.rows, len(columns)),
        table.label,
        _reading(table, stamps, span, {**keys, "not used": unused}),
        positional=not periods,
        keys=keys,
        unused=unused,
        notes=(*table.notes, *notes, *marks),
    )


def _step_columns(table: Table, free: list[int]) -> list[int]:
    """The columns of values in a row with no times: not its labels, details or totals."""
    first = next((n for n, at in enumerate(free) if not is_label(table, at)), len(free))
    stems = {at: re.sub(r"\d+", "#", table.names[at]) for at in free[first:]}
    if 2 * sum("#" in stem for stem in stems.values()) <= len(stems):
        return [at for at in stems if not is_total(table.names[at])]
    # Steps are numbered, as d_1 is. After a column that is not, only more of the same follow.
    columns, seen, broken = [], set[str](), False
    for at, stem in stems.items():
        broken |= bool(seen) and "#" not in stem
        if "#" in stem and (stem in seen or not broken):
            columns.append(at)
            seen.add(stem)
    return columns


def _find_row_id(table: Table, labels: Sequence[int]) -> tuple[int, ...]:
    labels = [at for at in labels if table.sample(at) and (at == 0 or is_label(table, at))]
    labels = [at for at in labels if not is_row_numbers(table, at)] or labels
    varied = [at for at in labels if table.count([at]) > 1] or labels[:1]
    unique = [at for at in varied if table.count([at]) == len(table.rows)]
    unique = [at for at in unique if not read_ids(table, [at])[2].any()]
    if len(unique) > 1:
        raise table.error(
            f"the columns {listed(table.named(unique))} could each name the series. Set `id`."
        )
    return tuple(unique or varied)


def _header_times(table: Table, periods: dict[int, str], spec: DatasetSpec) -> RowTimes:
    row = np.full(len(periods), max(table.rows[0] - 1, 1))
    header = Table(table.label, ("the header",), (pa.array(list(periods.values())),), row)
    return read_times(header, [0], spec)


def _reading(table: Table, stamps: RowTimes, opening: str, roles: dict[str, Sequence[str]]) -> str:
    parts = [f"{role} {listed(names)}" for role, names in roles.items() if names]
    if stamps.parsed.description:
        parts.insert(1, f"dates as {stamps.parsed.description}")
    return f"{table.label}: {'; '.join(filter(None, [opening, *parts]))}"
