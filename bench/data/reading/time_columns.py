"""Which columns hold the time, where no key says."""

import re
from collections.abc import Sequence

import numpy as np

from bench.data.reading.cells import (
    MONTH_NAME,
    QUARTER_NAME,
    folded,
    is_id_name,
    period_of,
    words_of,
)
from bench.data.reading.table import Table, as_strings
from bench.data.reading.times import part_named
from bench.data.wording import listed, quoted

_PLAIN_TIME = re.compile(r"ds|date|time|date.?time|time.?stamp|datum|fecha")
_TIME = re.compile(
    rf"{_PLAIN_TIME.pattern}|t|step|time ?(idx|step|index)|(.* )?(date|periode?)|date .*"
    r"|(.* )?(year|jahr) ?(month|week|quarter|monat|woche)|yyyy ?(mm|ww)(dd)?"
)
_ROW_NUMBERS = re.compile(r"column 1|unnamed: 0|rownames|index|x|#|no\.?|row|id")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")


def is_time_name(name: str) -> bool:
    return bool(_TIME.fullmatch(words_of(name)) or part_named(name))


def is_time_part(name: str) -> bool:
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
    dates = _date_column(table, free) or _numbered_time(table, free, parts)
    if not dates or any(":" in cell and "00:00:00" not in cell for cell in table.sample(dates[0])):
        return tuple(dates)
    clocks = [at for at in free if table.kind(at) == "clock"]
    hours = [parts[part] for part in ("hour", "minute") if "hour" in parts and part in parts]
    hours = [at for at in hours if at not in dates and _is_small(table, at)]
    return (*dates, *(clocks[:1] or hours))


def _date_column(table: Table, free: Sequence[int]) -> list[int]:
    dates = [at for at in free if table.kind(at) == "date"]
    # Codes such as 10-200 look like dates, but a pivot's corner may name dates as it likes.
    dates = [at for at in dates if not is_id_name(table.names[at])] or [
        at for at in dates if all(map(_YEAR.search, table.sample(at)))
    ]
    named = [at for at in free if _TIME.fullmatch(words_of(table.names[at]))]
    rivals = [at for at in {*dates, *named} if not part_named(table.names[at])]
    if len(rivals) > 1 and any(
        table.kind(at) != "clock" and table.count([at]) > 1 for at in rivals
    ):
        dates = [at for at in dates if table.count([at]) > 1]  # Not the day of the export.
    if len(dates) < 2:
        return dates
    plain = [at for at in dates if _PLAIN_TIME.fullmatch(folded(table.names[at]))]
    plain = [at for at in plain if table.determines(at, plain)]  # The hour, beside its own day.
    plain = plain or [at for at in dates if not part_named(table.names[at])]
    if len(plain) != 1:
        raise table.error(f"the columns {listed(table.named(dates))} hold times. Set `time`.")
    return plain


def _is_small(table: Table, column: int) -> bool:
    counts = all(re.fullmatch(r"\d\d?", cell) for cell in table.sample(column))
    return counts and is_time_part(table.names[column])


def _numbered_time(table: Table, free: Sequence[int], parts: dict[str | None, int]) -> list[int]:
    """With no column of dates: one named as a time, the parts of one, or years that come first."""
    named = [at for at in free if is_time_name(table.names[at]) and table.kind(at) != "clock"]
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
        if _counts_periods(table, 0):
            return [0, 1] if 1 in free and names_seasons(table.sample(1)) else [0]
        return [0] if is_row_numbers(table, 0) else []
    return []


def names_seasons(cells: Sequence[str]) -> bool:
    """Whether these are all names of months, or all of quarters."""
    return bool(cells) and any(all(map(n.fullmatch, cells)) for n in (MONTH_NAME, QUARTER_NAME))


def _counts_periods(table: Table, column: int) -> bool:
    """Whether numbers such as 1998 or 202401 go by even steps, as values would not."""
    sample = table.sample(column)
    if len(sample) < 3 or not all(cell.isdecimal() and period_of(cell) for cell in sample):
        return False
    cells = as_strings(table.factorized(column)[1]).to_pylist()
    steps = np.diff(sorted(int(cell) for cell in cells if cell.isdecimal()))
    return bool(len(steps) > 1 and 3 * (steps == np.median(steps)).sum() >= 2 * len(steps))


def check_undated(table: Table, free: Sequence[int]) -> None:
    """Dates in a form that is not known must not pass for the names of series."""
    for column in free:
        sample = table.sample(column)
        yearly = sum(bool(_YEAR.search(cell)) for cell in sample)
        if yearly and names_seasons([cell for cell in sample if not _YEAR.fullmatch(cell)]):
            raise table.error(
                f"column {quoted(table.names[column])} has years among their own months or "
                "quarters, as a pivot table does. Give the years a column, without subtotals."
            )
        unknown = table.kind(column) == "text" and sample and yearly == len(sample)
        if (unknown and not is_id_name(table.names[column])) or table.kind(column) == "clock":
            raise table.error(
                f"column {quoted(table.names[column])} seems to hold times, such as "
                f"{quoted(sample[0])}, but no date can be read. Set `time` and "
                "`time_format`, or `time: none` to take the rows in order."
            )
