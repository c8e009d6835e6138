"""Which columns hold the time, the value and the id: as the keys say, or beyond doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Ints
from bench.core.errors import suggest
from bench.core.specs import DatasetSpec
from bench.data.cells import CALENDAR_WORD, folded, is_id_name, period_of, words_of
from bench.data.columnar import Table, as_strings, joint_codes
from bench.data.times import part_named
from bench.data.wording import listed, quoted

_PLAIN_TIME = re.compile(r"ds|date|time|date.?time|time.?stamp|datum|fecha")
_TIME = re.compile(
    rf"{_PLAIN_TIME.pattern}|t|step|time ?(idx|step|index)|(.* )?(date|periode?)|date .*"
    r"|year ?(month|week|quarter)|yyyy ?(mm|ww)(dd)?"
)
_ROW_NUMBERS = re.compile(r"column 1|unnamed: 0|rownames|index|x|#|no\.?|row|id")
_VALUE = ("value", "obs_value", "target")
_KEY_ENDINGS = (" id", " code", " key")
_MOST_LISTED = 12


@dataclass(frozen=True)
class Roles:
    time: tuple[int, ...]
    value: tuple[int, ...]
    id: tuple[int, ...]
    regressors: tuple[int, ...]


def find_roles(table: Table, spec: DatasetSpec) -> Roles:
    keyed = {key: keyed_columns(table, spec, key) for key in ("time", "value", "id", "regressors")}
    taken: dict[int, str] = {}
    for key, columns in keyed.items():
        for column in columns:
            if column in taken:
                raise spec.where.at(key).error(
                    f"column {quoted(table.names[column])} is given under `{taken[column]}` and "
                    f"again under `{key}`. A column has one role."
                )
            taken[column] = key
    free = [column for column in range(len(table.names)) if column not in taken]
    time = keyed["time"] if spec.time else find_time(table, free, needs_value=not spec.value)
    free = [column for column in free if column not in time]
    value = keyed["value"] or _find_value(table, free, time, spec)
    free = sorted(set(free).difference(value))
    if not time and not spec.time:
        _check_undated(table, free)
    ids = keyed["id"] if spec.id else _find_id(table, free, time)
    return Roles(time, value, ids, keyed["regressors"])


def keyed_columns(table: Table, spec: DatasetSpec, key: str) -> tuple[int, ...]:
    names = getattr(spec, key)
    if key in ("id", "time") and names == ("none",) and not table.find("none"):
        return ()
    found = []
    for index, name in enumerate(names):
        columns, where = table.find(name), spec.where.at(key, index)
        if not columns:
            raise where.error(
                f"{table.label} has no column {quoted(name)} for `{key}`. "
                + suggest(name, table.names)
            )
        if len(columns) > 1:
            raise where.error(f"{table.label} has two columns named {quoted(name)}. Rename one.")
        found.append(columns[0])
    return tuple(found)


def _is_time_name(name: str) -> bool:
    return bool(_TIME.fullmatch(words_of(name)) or part_named(name))


def _is_time_part(name: str) -> bool:
    """'Hour' tells the time; 'Hours' is more likely something to forecast."""
    return bool(part_named(name)) and not folded(name).endswith("s")


def is_row_numbers(table: Table, column: int) -> bool:
    """The rising numbers that pandas and R write before the data."""
    if column or not _ROW_NUMBERS.fullmatch(folded(table.names[0])):
        return False
    sample = table.sample(0)
    rising = (
        all(cell.isdecimal() for cell in sample) and (np.diff(list(map(int, sample))) > 0).all()
    )
    return bool(rising and len(sample) > 2 and int(sample[-1]) < 2 * len(table.rows) + 1)


def find_time(table: Table, free: Sequence[int], needs_value: bool = False) -> tuple[int, ...]:
    if needs_value and len(free) == 1:
        return ()
    parts = {part_named(table.names[at]): at for at in free[::-1] if table.kind(at) != "empty"}
    dates = [at for at in free if table.kind(at) == "date" and not is_id_name(table.names[at])]
    if len(dates) > 1:
        plain = [at for at in dates if _PLAIN_TIME.fullmatch(folded(table.names[at]))]
        plain = plain or [at for at in dates if not part_named(table.names[at])]
        if len(plain) != 1:
            raise table.error(f"the columns {listed(table.named(dates))} hold times. Set `time`.")
        dates = plain
    dates = dates or _numbered_time(table, free, parts)
    if not dates or any(":" in cell and "00:00:00" not in cell for cell in table.sample(dates[0])):
        return tuple(dates)
    clocks = [at for at in free if table.kind(at) == "clock"]
    hours = [parts[part] for part in ("hour", "minute") if "hour" in parts and part in parts]
    hours = [at for at in hours if at not in dates and _is_small(table, at)]
    return (*dates, *(clocks[:1] or hours))


def _is_small(table: Table, column: int) -> bool:
    counts = all(re.fullmatch(r"\d\d?", cell) for cell in table.sample(column))
    return counts and _is_time_part(table.names[column])


def _numbered_time(table: Table, free: Sequence[int], parts: dict[str | None, int]) -> list[int]:
    """With no column of dates: one named as a time, the parts of one, or years that come first."""
    named = [at for at in free if _is_time_name(table.names[at]) and table.kind(at) != "clock"]
    whole = [at for at in named if not part_named(table.names[at])]
    if dated := [at for at in whole if all(map(period_of, table.sample(at)[:5]))]:
        return dated[:1]
    if "year" in parts:
        for finer in (("month", "day"), ("week",), ("month",), ("quarter",)):
            if all(part in parts for part in finer):
                inner = [parts[part] for part in finer]
                packed = all(map(period_of, table.sample(inner[0])[:5]))
                return inner[:1] if packed else [parts["year"], *inner]
        return [parts["year"], *whole[:1]]
    if named:
        return (whole or named)[:1]
    if len(free) > 1 and free[0] == 0 and not is_id_name(table.names[0]):
        return [0] if is_row_numbers(table, 0) or _counts_periods(table, 0) else []
    return []


def _counts_periods(table: Table, column: int) -> bool:
    """Whether numbers such as 1998 or 202401 go by even steps, as values would not."""
    sample = table.sample(column)
    if len(sample) < 3 or not all(cell.isdecimal() and period_of(cell) for cell in sample):
        return False
    cells = as_strings(table.factorized(column)[1]).to_pylist()
    steps = np.diff(sorted(int(cell) for cell in cells if cell.isdecimal()))
    return bool(len(steps) > 1 and 3 * (steps == np.median(steps)).sum() >= 2 * len(steps))


def _find_value(
    table: Table, free: Sequence[int], time: Sequence[int], spec: DatasetSpec
) -> tuple[int, ...]:
    kinds = ("number", "empty") if spec.layout == "columns" else ("number",)
    numeric = [at for at in free if table.kind(at) in kinds or _has_units(table, at)]
    likely = [
        at
        for at in numeric
        if not (time and _is_time_part(table.names[at])) and not is_row_numbers(table, at)
    ]
    numeric = likely or numeric
    if spec.layout == "columns":
        # A column that is mostly words may be a series with a mark for missing values.
        mixed = (at for at in free if table.kind(at) == "text" and _has_numbers(table, at))
        numeric = sorted((*numeric, *mixed))
    if not numeric:
        numeric = [at for at in free if _has_numbers(table, at)]
        numeric = list(free) if len(free) == 1 else numeric
    if not numeric:
        raise table.error(
            f"none of the columns {listed(table.names, _MOST_LISTED)} holds values to forecast. "
            "Set `value`, or check `separator`."
        )
    if len(numeric) == 1 or spec.layout == "columns":
        return tuple(numeric)
    names = set(map(folded, table.names))
    plain = (*_VALUE, "y") if names & {"ds", "unique_id"} else _VALUE
    named = [at for at in numeric if folded(table.names[at]) in plain]
    measures = [at for at in numeric if not is_id_name(table.names[at])]
    if len(named) == 1:
        return tuple(named)
    # Beside 'Online', 'Store' may be a series; it is an id only where times repeat.
    keys = sum(words_of(name).endswith(_KEY_ENDINGS) for name in table.named(numeric))
    if len(measures) == 1 and (keys == len(numeric) - 1 or not time or _repeats(table.codes(time))):
        return tuple(measures)
    rows = "" if time else " If each row is a series, set `layout: rows`."
    raise table.error(
        f"the columns {listed(table.named(numeric), _MOST_LISTED)} all hold numbers. Set `value` "
        f"to the one to forecast, or to a list; `layout: columns` makes a series of each.{rows}"
    )


def _has_units(table: Table, column: int) -> bool:
    """Amounts such as 1.2K or 5 kg cannot be read, but no other column may win for that."""
    if table.kind(column) != "text" or is_id_name(table.names[column]):
        return False
    return all(re.fullmatch(r"\W?\d[\d.,]*( \w+|[kKmMB])?", cell) for cell in table.sample(column))


def _has_numbers(table: Table, column: int) -> bool:
    return any(re.fullmatch(r"-?[\d.,]+", cell) for cell in table.sample(column))


def _repeats(codes: Ints) -> int:
    return len(codes) - int(codes.max()) - 1


def could_be_id(table: Table, column: int) -> bool:
    sample = table.sample(column)
    if is_id_name(table.names[column]):
        return not is_row_numbers(table, column)
    if part_named(table.names[column]) or (sample and all(map(CALENDAR_WORD.fullmatch, sample))):
        return False
    cells = as_strings(table.columns[column]) if table.kind(column) == "text" else None
    return cells is not None and 2 * pc.equal(cells, pa.scalar("")).true_count < len(cells)


def _find_id(table: Table, free: Sequence[int], time: Sequence[int]) -> tuple[int, ...]:
    """The columns that tell apart rows of the same time."""
    if standard := [at for at in free if folded(table.names[at]) == "unique_id"]:
        return tuple(standard[:1])
    codes = {at: table.codes([at]) for at in free if could_be_id(table, at)}
    named = [at for at in codes if is_id_name(table.names[at])]
    varied = [at for at, own in codes.items() if 0 < own.max() < 0.75 * len(own) - 1]
    times = table.codes(time) if time and varied else np.zeros(len(table.rows), np.int64)
    if _repeats(times) < 0.05 * len(times):
        varied = [at for at in varied if at in named]
    if not varied:
        return tuple(at for at in named if not codes[at].max() and table.sample(at))[:1]
    if len(varied) == 1:
        return tuple(varied)
    if time:
        # Only the columns without which two rows would share a series and a time.
        needed = [
            at
            for at in varied
            if _repeats(joint_codes([times, *(codes[other] for other in varied if other != at)]))
        ]
        if needed and not _repeats(joint_codes([times, *(codes[at] for at in needed)])):
            return tuple(needed)
    raise table.error(
        f"the columns {listed(table.named(varied), _MOST_LISTED)} could each tell series apart. "
        "Set `id` to one or to a list, or `id: none` for a single series."
    )


def _check_undated(table: Table, free: Sequence[int]) -> None:
    """Dates in a form that is not known must not pass for the names of series."""
    for column in free:
        sample = table.sample(column)
        yearly = sum(bool(re.search(r"(?<!\d)(19|20)\d\d(?!\d)", cell)) for cell in sample)
        unknown = table.kind(column) == "text" and sample and yearly == len(sample)
        if (unknown and not is_id_name(table.names[column])) or table.kind(column) == "clock":
            raise table.error(
                f"column {quoted(table.names[column])} seems to hold times, such as "
                f"{quoted(sample[0])}, but no date can be read. Set `time` and "
                "`time_format`, or `time: none` to take the rows in order."
            )
