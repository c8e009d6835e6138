"""From a table to observations, whether series run down its columns or along its rows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Floats, Ints, Texts, offsets_of
from bench.core.errors import plural
from bench.core.specs import DatasetSpec
from bench.data.cells import MONTH_NAME, MONTHS, is_id_name, period_of
from bench.data.columnar import Table, as_strings, flags
from bench.data.numbers import read_numbers
from bench.data.observations import Observations
from bench.data.roles import find_roles, find_time, is_row_numbers, keyed_columns
from bench.data.times import Stamps, counted, read_times
from bench.data.wording import listed, quoted

ID_JOINER = "/"
_SUMMARY = re.compile(r"(?i)total|sum|mean|av(era)?g|change|growth|ytd|^column \d+$")
_LEAST_PERIODS = 3
_MOST_LABELS = 30
"""The columns before the first value of a row that are looked at for its name."""


def observe(table: Table, spec: DatasetSpec) -> Observations:
    if spec.layout != "long" and not spec.value:
        if months := _month_columns(table):
            table = _stack_months(table, months, spec)
            stacked = _down_columns(table, replace(spec, time=table.names[-3:-1]))
            reading = f"{table.label}: a row for each year and a column for each month"
            return replace(stacked, keys={}, reading=reading)
        periods = _period_columns(table, spec)
        if periods or spec.layout == "rows":
            return _along_rows(table, periods, spec)
    if spec.layout == "rows":
        raise spec.where.at("value").error("`value` has no meaning with `layout: rows`. Remove it.")
    return _down_columns(table, spec)


def read_ids(table: Table, columns: Sequence[int]) -> tuple[Ints, Texts, Bools]:
    """Each row's series, the series' names, and which of those are blank."""
    codes, _, parts = table.distinct(columns)
    parts = [as_strings(part) for part in parts]
    names = pc.binary_join_element_wise(*parts, ID_JOINER).to_pylist()
    blank = flags(pc.equal(pc.binary_join_element_wise(*parts, ""), ""))
    return codes, np.array(names, object), blank


def _named_series(
    table: Table, columns: Sequence[int], values: Floats
) -> tuple[Ints, Texts, list[str]]:
    """Rows with neither an id nor a value get the series -1."""
    codes, names, blank = read_ids(table, columns)
    if not blank.any():
        return codes, names, []
    nameless = blank[codes]
    if (orphans := nameless & ~np.isnan(values).all(axis=0)).any():
        raise table.error(
            f"a value has no {quoted(table.names[columns[0]])}. Fill it in, or set `id`.",
            int(orphans.argmax()),
        )
    note = f"Skipped {plural(int(nameless.sum()), 'row')} with no id and no value."
    return np.where(blank, -1, np.cumsum(~blank) - 1)[codes], names[~blank], [note]


def _down_columns(table: Table, spec: DatasetSpec) -> Observations:
    roles = find_roles(table, spec)
    values, marks = read_numbers(table, roles.value, spec)
    width, names, notes = len(roles.value), table.named(roles.value), list[str]()
    series, ids = np.zeros(len(table.rows), np.int64), np.array(names, object)
    if roles.id:
        series, ids, notes = _named_series(table, roles.id, values)
    elif width == 1 and names[0].startswith("column "):
        ids[0] = spec.name
    stamps = read_times(table, roles.time, spec) if roles.time else _positions(table, series)
    regressors = read_regressors(table, roles.regressors, spec)
    if width > 1:
        if roles.id:
            ids = np.array([f"{own}{ID_JOINER}{name}" for own in ids for name in names], object)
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
        notes=(*table.notes, *notes, *_marks_note(marks)),
    )


def read_regressors(table: Table, columns: Sequence[int], spec: DatasetSpec) -> Floats | None:
    if not columns:
        return None
    return np.column_stack([read_numbers(table, [at], spec, switches=True)[0][0] for at in columns])


def _positions(table: Table, series: Ints) -> Stamps:
    if len(table.names) == 1:
        # In a lone column an empty line is an empty cell, unless every other line is one.
        rows = table.rows - table.rows[0]
        return counted(rows // max(np.gcd.reduce(rows), 1))
    return counted(positions_in(series + 1))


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
    if periods:
        columns = list(periods)
    else:
        first = next(
            (at for at in every if at not in keyed and not _is_label(table, at)), len(every)
        )
        columns = [at for at in every[first:] if at not in keyed]
    if not columns:
        raise table.error("no column holds values. Check `layout` and `separator`.")
    labels = sorted(set(every).difference(columns))
    naming = keyed if spec.id else _find_row_id(table, labels[:_MOST_LABELS])
    values, marks = read_numbers(table, columns, spec)
    height, notes = len(table.rows), list[str]()
    series, ids = np.arange(height), np.array([f"row {row}" for row in table.rows], object)
    if naming:
        series, ids, notes = _named_series(table, naming, values)
    elif spec.id or height == 1:
        series, ids = np.zeros(height, np.int64), np.array([spec.name], object)
    stamps = _header_times(table, periods, spec) if periods else counted(np.arange(len(columns)))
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
        notes=(*table.notes, *notes, *_marks_note(marks)),
    )


def _is_label(table: Table, column: int) -> bool:
    if table.kind(column) in ("text", "date") or is_id_name(table.names[column]):
        return True
    numbered = [bool(re.search(r"\d", name)) for name in table.names[:3]]
    if column == 0 and numbered == [False, True, True]:
        return True  # The Kunde of Kunde, W1, W2.
    return is_row_numbers(table, column) and table.sample(0)[0] in ("0", "1")


def _find_row_id(table: Table, labels: Sequence[int]) -> tuple[int, ...]:
    labels = [at for at in labels if table.sample(at) and (at == 0 or _is_label(table, at))]
    labels = [at for at in labels if not is_row_numbers(table, at)] or labels
    codes = {at: table.codes([at]) for at in labels}
    varied = [at for at in labels if codes[at].max()] or labels[:1]
    unique = [at for at in varied if codes[at].max() + 1 == len(table.rows)]
    unique = [at for at in unique if not read_ids(table, [at])[2].any()]
    if len(unique) > 1:
        raise table.error(
            f"the columns {listed(table.named(unique))} could each name the series. Set `id`."
        )
    return tuple(unique or varied)


def _header_times(table: Table, periods: dict[int, str], spec: DatasetSpec) -> Stamps:
    row = np.full(len(periods), max(table.rows[0] - 1, 1))
    header = Table(table.label, ("the header",), (pa.array(list(periods.values())),), row)
    return read_times(header, [0], spec)


def _month_columns(table: Table) -> list[int]:
    months = [at for at, name in enumerate(table.names) if MONTH_NAME.fullmatch(name)]
    return months if len(months) == 12 else []


def _stack_months(table: Table, months: list[int], spec: DatasetSpec) -> Table:
    """A row for each year and a column for each month, as a long table."""
    others = [at for at in range(len(table.names)) if at not in months]
    year = keyed_columns(table, spec, "time") or find_time(table, others)
    year = year or tuple(at for at in others[:1] if all(map(period_of, table.sample(at))))
    if len(year) != 1 or not re.match(MONTHS["jan"], table.names[months[0]].lower()):
        raise table.error(
            "the columns are named for months, with no year. Add the year to each name, or "
            "start from January and set `time` to a column of years."
        )
    values, _ = read_numbers(table, months, spec)
    rows = np.tile(np.arange(len(table.rows)), len(months))
    labels = [at for at in others if at not in year and _is_label(table, at)]
    labels = sorted({*labels, *keyed_columns(table, spec, "id")})
    month = pa.array(np.repeat(table.named(months), len(table.rows)))
    columns = (
        *(table.columns[at].take(rows) for at in (*labels, *year)),
        month,
        pa.array(values.ravel()),
    )
    names = (*table.named(labels), "year", "month", "value")
    return replace(table, names=names, columns=columns, rows=table.rows[rows])


def _reading(table: Table, stamps: Stamps, opening: str, roles: dict[str, Sequence[str]]) -> str:
    parts = [f"{role} {listed(names)}" for role, names in roles.items() if names]
    if stamps.reading.form:
        parts.insert(1, f"dates as {stamps.reading.form}")
    return f"{table.label}: {'; '.join(filter(None, [opening, *parts]))}"


def _marks_note(marks: Counter[str]) -> list[str]:
    counts = [f"{quoted(mark)} in {plural(count, 'cell')}" for mark, count in marks.most_common(5)]
    return [f"Read as missing: {', '.join(counts)}."] if marks else []
