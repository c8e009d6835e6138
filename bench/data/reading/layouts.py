"""From a table to observations, in whichever layout it has its series.

Series run down the columns (a row for each time), along the rows (a column for each time), or
fill a table of years by seasons.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Ints, offsets_of
from bench.core.specs import DatasetSpec
from bench.data.reading.advice import KeyNeededError, SecondTableError
from bench.data.reading.cells import JOINER, period_of
from bench.data.reading.grid import Observations
from bench.data.reading.ids import (
    RowSeries,
    checked_ids,
    is_label,
    one_series,
    read_attributes,
    read_ids,
    read_series,
    with_groups_filled_down,
)
from bench.data.reading.numbers import read_numbers
from bench.data.reading.regressors import with_further_columns
from bench.data.reading.roles import find_roles, keyed_columns
from bench.data.reading.table import Table, as_strings, is_default_name
from bench.data.reading.times import (
    NO_TIME,
    RowTimes,
    find_time,
    is_row_numbers,
    names_seasons,
    part_named,
    read_times,
    step_numbers,
)
from bench.data.reading.totals import is_total, without_total_series
from bench.data.wording import listed, quoted

VALUE_COLUMN = "variable"
"""The id column that says which of several columns of values a series came from."""
_SUMMARY = re.compile(r"(?i)total|sum|mean|av(era)?g|change|growth|ytd")
"""Names of columns that sum up a row, such as 'Total 2023', and are no period of it."""
_YEAR = re.compile(r"\D*\d{4}(\.0|/\d+)?")
_LEAST_PERIODS = 3
"""A table is taken to have a row for each series from this many columns named for times."""
_MOST_LABELS = 30
"""How many of a wide table's other columns are candidates for the id."""


def to_observations(table: Table, spec: DatasetSpec) -> Observations:
    """A series, a time and a value for each cell of data in the table."""
    return checked_ids(_by_layout(with_groups_filled_down(table), spec), spec)


def _by_layout(table: Table, spec: DatasetSpec) -> Observations:
    if spec.layout != "long" and not spec.value:
        if stacked := _stack_seasons(table, spec):
            time = spec.time if spec.time == ("none",) else stacked.names[-3:-1]
            found = _down_columns(stacked, replace(spec, time=time, layout=None))
            return replace(found, keys={}, reading=f"{table.label}: a table of years by seasons")
        periods = period_columns(table, spec)
        if periods or spec.layout == "rows":
            return without_total_series(_along_rows(table, periods, spec), spec, wide=True)
    if spec.layout == "rows":
        raise spec.where.at("value").error("`value` has no meaning with `layout: rows`. Remove it.")
    wide = spec.layout == "columns" and not spec.value
    return without_total_series(_down_columns(table, spec), spec, wide)


def _check_blocks(table: Table, found: Observations, is_data: Bools, spec: DatasetSpec) -> None:
    """Refuse a block of rows that gives the same series and times as the rows above it.

    Such a block follows an empty row or a label, as adjusted figures follow the unadjusted.
    `is_data` says which rows of the table are neither.
    """
    rows = table.rows[is_data]
    if (np.diff(rows) == 1).all() or (spec.last_row and spec.duplicates):
        return
    rows = np.unique(rows)
    gaps = np.diff(rows)
    starts = rows[1:][gaps > (gaps.min() if len(gaps) > 2 else 1)]  # Rows may be double spaced.
    if not len(starts):
        return
    valued = np.flatnonzero(found.valued)
    valued = valued[np.argsort(found.rows[valued], kind="stable")]
    block = np.searchsorted(starts, found.rows[valued], side="right")
    keys = found.series[valued] * (found.times.codes.max() + 1) + found.times.codes[valued]
    _, firsts, same = np.unique(keys, return_index=True, return_inverse=True)
    repeats, in_earlier_block = firsts[same] != np.arange(len(keys)), block > block[firsts][same]
    mostly_repeats = 2 * np.bincount(block, in_earlier_block) > np.bincount(block) + 1
    if not mostly_repeats.any() or (repeats & ~in_earlier_block).any():
        return  # With repeats inside a block, this is a log.
    start = int(starts[mostly_repeats.argmax() - 1])
    above, below = is_data & (table.rows < start), is_data & (table.rows == start)
    for column in (at for at, name in enumerate(table.names) if name in found.unused):
        codes = table.codes([column])
        if 2 * len(np.unique(codes[above])) <= above.sum() and codes[below][0] not in codes[above]:
            return  # The blocks are series, which this column tells apart.
    last = int(rows[rows < start][-1])
    first = int(table.rows[table.rows > last].min())
    name = as_strings(table.columns[0])[int((table.rows == first).argmax())].as_py()
    why = f"with {quoted(name)}, and repeats the series and times of the rows above"
    raise SecondTableError(table.label, first, why, last)


def _describe(table: Table, times: RowTimes, opening: str, roles: dict[str, Sequence[str]]) -> str:
    """The phrase that tells the user which columns were used for what."""
    parts = [f"{role} {listed(names)}" for role, names in roles.items() if names]
    if times.parsed.description:
        parts.insert(1, f"dates as {times.parsed.description}")
    return f"{table.label}: {'; '.join(filter(None, [opening, *parts]))}"


# A row for each time


def _down_columns(table: Table, spec: DatasetSpec) -> Observations:
    roles = find_roles(table, spec)
    values, marks = read_numbers(table, roles.value, spec)
    names = table.named(roles.value)
    if roles.id:
        series = read_series(table, roles.id, values)
    else:
        series = one_series(table, spec.name if is_default_name(names[0]) else names[0])
    times = read_times(table, roles.time, spec) if roles.time else _positions(table, series.codes)
    further = (*roles.regressors, *roles.past_regressors)
    used = {column for columns in vars(roles).values() for column in columns}
    unused = tuple(name for at, name in enumerate(table.names) if at not in used)
    keys = {key: tuple(table.named(columns)) for key, columns in vars(roles).items() if columns}
    found = Observations(
        series.ids,
        series.codes,
        times,
        values.ravel(),
        table.rows,
        table.label,
        _describe(table, times, "", {**keys, "not used": unused}),
        id_columns=series.columns,
        attributes=read_attributes(table, roles.attributes, series, spec),
        keys=keys,
        positional=not roles.time,
        unused=unused,
        notes=(*table.notes, *series.notes, *marks),
    )
    found = with_further_columns(found, table, further, roles.weight, spec)
    if len(names) > 1:
        found = _series_for_each_column(found, names)
    if roles.time:
        _check_blocks(table, found, times.codes != NO_TIME, spec)
    return found


def _series_for_each_column(found: Observations, names: list[str]) -> Observations:
    """Observations whose `values` run through several columns, with all else repeated to match."""
    width, id_columns = len(names), {}
    ids = np.array(names, object)
    if found.id_columns:
        id_columns = {name: np.repeat(texts, width) for name, texts in found.id_columns.items()}
        id_columns.setdefault(VALUE_COLUMN, np.tile(ids, len(found.ids)))
        ids = np.array([f"{own}{JOINER}{name}" for own in found.ids for name in names], object)
    series = np.where(found.series < 0, -1, found.series * width + np.arange(width)[:, None])
    return replace(
        found,
        ids=ids,
        series=series.ravel(),
        times=replace(found.times, codes=np.tile(found.times.codes, width)),
        rows=np.tile(found.rows, width),
        regressors=None if found.regressors is None else np.tile(found.regressors, (width, 1)),
        id_columns=id_columns,
        attributes={name: np.repeat(values, width) for name, values in found.attributes.items()},
    )


def _positions(table: Table, series: Ints) -> RowTimes:
    """Step numbers for a table with no times, whose rows are taken in order."""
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
    """For each row, how many earlier rows are in its group."""
    order = np.argsort(groups, kind="stable")
    positions = np.empty_like(order)
    positions[order] = np.arange(len(order)) - offsets_of(np.bincount(groups))[groups[order]]
    return positions


# A row for each series


def period_columns(table: Table, spec: DatasetSpec) -> dict[int, str]:
    """The time that each column is named for, if the table has a row for each series."""
    periods = {at: text for at, name in enumerate(table.names) if (text := period_of(name, True))}
    if spec.time or len(periods) < (1 if spec.layout == "rows" else _LEAST_PERIODS):
        return {}
    others = [at for at in range(len(table.names)) if at not in periods]
    numbered = all(text.isdecimal() for text in periods.values())
    timed = numbered and spec.layout != "rows" and find_time(table, others[:_MOST_LABELS])
    if timed and table.kind(timed[0]) != "text" and not is_row_numbers(table, timed[0]):
        return {}
    if numbered and sum(name.isdecimal() for name in table.named(others)) > len(periods):
        return {}  # Steps that count up through numbers which could be years.
    for at in others:
        name = table.names[at]
        out_of_place = min(periods) < at < max(periods) or (
            re.search(r"\d\d", name) and not is_default_name(name)
        )
        if out_of_place and not _SUMMARY.search(name) and table.kind(at) == "number":
            raise table.error(
                f"column {quoted(name)} stands among columns that are named for "
                "times, but is not one. Correct its name, or remove it."
            )
    return periods


def _along_rows(table: Table, periods: dict[int, str], spec: DatasetSpec) -> Observations:
    for key in ("regressors", "past_regressors", "time"):
        if getattr(spec, key):
            raise spec.where.at(key).error(
                f"{table.label} has a row for each series, so no column can hold `{key}`. Remove "
                "the key, or save the data with a row for each time."
            )
    keyed, attributes, weight = (
        keyed_columns(table, spec, key) for key in ("id", "attributes", "weight")
    )
    free = [at for at in range(len(table.names)) if at not in (*keyed, *attributes, *weight)]
    columns = list(periods) or _step_columns(table, free)
    if not columns:
        raise table.error("no column holds values. Check `layout` and `separator`.")
    # A column with no name among the periods holds flags, such as Eurostat's 'e' for estimated.
    labels = [
        at
        for at in sorted(set(free).difference(columns))
        if at < columns[0] or not is_default_name(table.names[at])
    ]
    naming = keyed if spec.id else _find_row_id(table, labels[:_MOST_LABELS])
    values, marks = read_numbers(table, columns, spec)
    height, width = len(table.rows), len(columns)
    if naming:
        series = read_series(table, naming, values)
    elif spec.id or height == 1:
        series = one_series(table, spec.name)
    else:
        series = RowSeries(np.arange(height), np.array([f"row {n}" for n in table.rows], object))
    times = _header_times(table, periods, spec) if periods else step_numbers(np.arange(width))
    unused = tuple(table.names[at] for at in labels if at not in naming)
    roles = {"id": naming, "attributes": attributes, "weight": weight}
    keys = {key: tuple(table.named(own)) for key, own in roles.items() if own}
    ends = map(quoted, table.named([columns[0], columns[-1]]))
    span = f"a row for each series, from {' to '.join(ends)}"
    found = Observations(
        series.ids,
        np.repeat(series.codes, width),
        replace(times, codes=np.tile(times.codes, height)),
        values.T.ravel(),
        np.repeat(table.rows, width),
        table.label,
        _describe(table, times, span, {**keys, "not used": unused}),
        id_columns=series.columns,
        attributes=read_attributes(table, attributes, series, spec),
        positional=not periods,
        keys=keys,
        unused=unused,
        notes=(*table.notes, *series.notes, *marks),
    )
    _check_blocks(table, found, np.asarray(~np.isnan(values).all(axis=0)), spec)
    return with_further_columns(found, table, (), weight, spec)


def _step_columns(table: Table, free: list[int]) -> list[int]:
    """The columns of values in a wide table with no times, without labels, details and totals."""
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
    """The column that names each row of a wide table, or the columns that do so together."""
    labels = [at for at in labels if table.sample(at) and (at == 0 or is_label(table, at))]
    labels = [at for at in labels if not is_row_numbers(table, at)] or labels
    varied = [at for at in labels if table.count([at]) > 1] or labels[:1]
    unique = [at for at in varied if table.count([at]) == len(table.rows)]
    unique = [at for at in unique if not read_ids(table, [at]).blank.any()]
    if len(unique) > 1:
        why = f"the columns {listed(table.named(unique))} could each name the series. Set `id`."
        raise KeyNeededError(table.error(why), id=(table.names[unique[0]],))
    return tuple(unique or varied)


def _header_times(table: Table, periods: dict[int, str], spec: DatasetSpec) -> RowTimes:
    row = np.full(len(periods), max(table.rows[0] - 1, 1))
    names = pa.array(list(periods.values()))
    return read_times(replace(table, names=("the header",), columns=(names,), rows=row), [0], spec)


# Years by seasons


def _stack_seasons(table: Table, spec: DatasetSpec) -> Table | None:
    """A table of years by months or quarters, made long. None for any other table.

    Its columns are the labels, the year, the month or quarter, and the value.
    """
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
    """The long table with a row for each cell of the columns `across`."""
    values, notes = read_numbers(table, across, spec)
    rows = np.tile(np.arange(len(table.rows)), len(across))
    others = set(range(len(table.names))).difference(across, [down])
    keyed = {at for key in ("id", "attributes", "weight") for at in keyed_columns(table, spec, key)}
    labels = sorted({at for at in others if is_label(table, at)} | keyed)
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
