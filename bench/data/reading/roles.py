"""Which columns hold the time, the value, the id and the rest.

The keys say so. Without a key, the time, the value and the id are found where only one choice
makes sense, and otherwise the message asks for the key.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields

from bench.core.errors import Location, suggest
from bench.core.specs import DatasetSpec
from bench.data.reading.advice import KeyNeededError, as_yaml
from bench.data.reading.cells import (
    CALENDAR_WORD,
    ROUNDED_ID,
    folded,
    is_id_name,
    words_of,
)
from bench.data.reading.table import Table, default_name
from bench.data.reading.times import (
    check_undated,
    find_time,
    is_row_numbers,
    is_time_name,
    is_time_part,
    part_named,
)
from bench.data.wording import listed, quoted

_STANDARD_VALUES = {"y": {"ds", "unique_id"}, "target": {"timestamp"}, "obs_value": {"time_period"}}
"""Names that mean the value beside these others. Alone, 'Target' may well be a plan."""
_KEY_ENDINGS = (" id", " code", " key")
_SHARED_ROLES = {
    ("id", "attributes"),
    *((role, "weight") for role in ("regressors", "past_regressors", "attributes")),
}
"""The pairs of roles that one column may have. A price is often a regressor and the weight."""
_MOST_LISTED = 12
_MOST_LEVELS = 4
"""The most rows that a message offers to join as one header."""


@dataclass(frozen=True)
class Roles:
    """The columns that have each role. Each field is named as its config key is."""

    time: tuple[int, ...]
    value: tuple[int, ...]
    id: tuple[int, ...]
    regressors: tuple[int, ...]
    past_regressors: tuple[int, ...]
    attributes: tuple[int, ...]
    weight: tuple[int, ...]


def find_roles(table: Table, spec: DatasetSpec) -> Roles:
    keyed = {role.name: keyed_columns(table, spec, role.name) for role in fields(Roles)}
    taken: dict[int, str] = {}
    for key, columns in keyed.items():
        for column in columns:
            if column in taken and (taken[column], key) not in _SHARED_ROLES:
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
        check_undated(table, free)
    ids = keyed["id"] if spec.id else _find_id(table, free, time)
    return Roles(**keyed | {"time": time, "value": value, "id": ids})


def keyed_columns(table: Table, spec: DatasetSpec, key: str) -> tuple[int, ...]:
    """The columns that a config key names, in its order."""
    names = getattr(spec, key) or ()
    names = (names,) if isinstance(names, str) else names
    if key in ("id", "time") and names == ("none",) and not table.find("none"):
        return ()
    places = (spec.where.at(key, index) for index in range(len(names)))
    return tuple(named_column(table, *each, key) for each in zip(names, places, strict=True))


def named_column(table: Table, name: str, where: Location, key: str) -> int:
    """The one column of this name, which the config gives under `key` at `where`."""
    columns = table.find(name)
    if not columns:
        advice = _header_with(table, name) or suggest(name, table.names)
        parts = [part.strip() for part in name.split(",")]
        if all(map(table.find, parts)):
            flag = f"--{key.replace('_', '-')}"
            advice = f"For several, write `{key}: {as_yaml(tuple(parts))}`, or repeat {flag}."
        file = "it" if str(where) == table.label else table.label
        raise where.error(f"{file} has no column {quoted(name)} for `{key}`. {advice}")
    if len(columns) > 1:
        raise where.error(_two_columns(table, name, columns))
    return columns[0]


def _header_with(table: Table, name: str) -> str:
    """Advice to take another row as the header, if a skipped one has this name."""
    for number, names in table.other_headers.items():
        if folded(name) in map(folded, names):
            return f"Row {number} has that name: set `header: {number}`."
    return ""


def _rows_of_names(table: Table) -> list[int]:
    """The numbers of the rows that could be joined as one header."""
    return sorted({*table.other_headers, *table.header_rows})[-_MOST_LEVELS:]


def _two_columns(table: Table, name: str, columns: Sequence[int]) -> str:
    if len(set(table.named(columns))) > 1:
        return f"{quoted(name)} could mean {listed(table.named(columns))}. Give the whole name."
    rows = _rows_of_names(table)
    joined = f", or set `header: {rows}` to join the names in those rows" * (len(rows) > 1)
    return f"{table.label} has two columns named {quoted(name)}. Rename one{joined}."


def _find_value(
    table: Table, free: Sequence[int], time: Sequence[int], spec: DatasetSpec
) -> tuple[int, ...]:
    """The one column of values, or with `layout: columns` all of them."""
    kinds = ("number", "empty") if spec.layout == "columns" else ("number",)
    numeric = [at for at in free if table.kind(at) in kinds or _has_units(table, at)]
    tells_time = is_time_part if time else is_time_name if spec.time else lambda name: False
    likely = [at for at in numeric if not tells_time(table.names[at]) and not is_index(table, at)]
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
    named = [at for at in numeric if names & _STANDARD_VALUES.get(folded(table.names[at]), set())]
    measures = [at for at in numeric if not is_id_name(table.names[at])]
    if len(named) == 1:
        return tuple(named)
    # Beside 'Online', 'Store' may be a series; it is an id only where times repeat.
    keys = sum(words_of(name).endswith(_KEY_ENDINGS) for name in table.named(numeric))
    if len(measures) == 1 and (keys == len(numeric) - 1 or not time or _repeats(table, time)):
        return tuple(measures)
    message = (
        f"the columns {listed(table.named(numeric), _MOST_LISTED)} all hold numbers. Set `value` "
        "to the one to forecast, or to a list; `layout: columns` makes a series of each."
    )
    if table.other_headers:
        rows = _rows_of_names(table)
        message += f" If the names run over several rows, also set `header: {rows}`."
    if not time:
        raise table.error(f"{message} If each row is a series, set `layout: rows`.")
    raise KeyNeededError(table.error(message), value=(table.names[(measures or numeric)[0]],))


def is_index(table: Table, column: int) -> bool:
    """Whether the column numbers the rows, in any order, as pandas leaves them after a sort."""
    has_header = table.names[1:2] != (default_name(2),)
    unnamed = has_header and table.names[0] in (default_name(1), "Unnamed: 0")
    whole = column == 0 and all(cell.isdecimal() for cell in table.sample(0))
    return (unnamed and whole) or is_row_numbers(table, column)


def _has_units(table: Table, column: int) -> bool:
    """Whether the column holds amounts such as 1.2K or 5 kg.

    They cannot be read, but that must not make another column the value.
    """
    if table.kind(column) != "text" or is_id_name(table.names[column]):
        return False
    return all(re.fullmatch(r"\W?\d[\d.,]*( \w+|[kKmMB])?", cell) for cell in table.sample(column))


def _has_numbers(table: Table, column: int) -> bool:
    return any(re.fullmatch(r"-?[\d.,]+", cell) for cell in table.sample(column))


def _repeats(table: Table, columns: Sequence[int]) -> int:
    """How many rows repeat an earlier row in these columns."""
    return len(table.rows) - (table.count(columns) if columns else 1)


def could_be_id(table: Table, column: int) -> bool:
    """Whether the column is named as an id, or holds words that are not parts of dates."""
    sample = table.sample(column)
    if is_id_name(table.names[column]):
        return not is_row_numbers(table, column)
    if part_named(table.names[column]) or (sample and all(map(CALENDAR_WORD.fullmatch, sample))):
        return False
    return table.kind(column) == "text" and 2 * table.blanks(column) < len(table.rows)


def _find_id(table: Table, free: Sequence[int], time: Sequence[int]) -> tuple[int, ...]:
    """The columns that tell apart rows of the same time."""
    if standard := [at for at in free if folded(table.names[at]) == "unique_id"]:
        return tuple(standard[:1])
    if time and _repeats(table, time):
        # Rounded ids are taken as ids, whatever their name, so that their rounding is reported.
        rounded = (at for at in free if any(re.match(ROUNDED_ID, c) for c in table.sample(at)))
        if found := [at for at in rounded if 2 * table.count([at]) <= len(table.rows)]:
            return tuple(sorted({*found, *(at for at in free if could_be_id(table, at))}))
    counts = {at: table.count([at]) for at in free if could_be_id(table, at)}
    named = [at for at in counts if is_id_name(table.names[at])]
    varied = [at for at, count in counts.items() if 1 < count < 0.75 * len(table.rows)]
    if varied and _repeats(table, time) < 0.05 * len(table.rows):
        varied = [at for at in varied if at in named]
    if not varied:
        return tuple(at for at in named if counts[at] == 1 and table.sample(at))[:1]
    if len(varied) == 1:
        return tuple(varied)
    if time:
        # Only the columns without which two rows would share a series and a time.
        needed = [at for at in varied if _repeats(table, [*time, *(set(varied) - {at})])]
        if needed and not _repeats(table, [*time, *needed]):
            return tuple(needed)
        # A code and its name give the same series, so either will do.
        for at in varied:
            if not _repeats(table, [*time, at]) and table.determines(at, varied):
                return (at,)
    message = (
        f"the columns {listed(table.named(varied), _MOST_LISTED)} could each tell series apart. "
        "Set `id` to one or to a list, or `id: none` for a single series."
    )
    # The example is all of them where that leaves no two rows alike, and else one, as for a log.
    example = varied if time and not _repeats(table, [*time, *varied]) else varied[:1]
    raise KeyNeededError(table.error(message), id=tuple(table.named(example)))
