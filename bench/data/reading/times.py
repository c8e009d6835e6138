"""From a table's time columns to a time for each row."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Ints
from bench.core.calendar import Calendar
from bench.core.errors import InputError, plural
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import (
    MISSING_MARKS,
    MONTH_NAME,
    QUARTER_NAME,
    WEEK,
    folded,
    is_id_name,
    kind_of,
    period_of,
    words_of,
)
from bench.data.reading.frequency import regularity, stated_calendar
from bench.data.reading.table import (
    Column,
    Table,
    all_match,
    as_strings,
    factorize,
    flags,
    is_text,
    matches,
    spread,
)
from bench.data.reading.time_formats import (
    SPAN,
    ParsedTimes,
    read_dates,
    read_formatted,
    read_numbered,
    time_of_day,
)
from bench.data.wording import listed, quoted

PARTS = {
    "year": r"years?|yr|yyyy|jahr|año|ano|anno|année",
    "quarter": r"quarter|qtr|quartal|trimestre",
    "month": r"months?|mo|mon|mnth|mm|monat|mes|mois",
    "week": f"weeks|{WEEK}",
    "day": r"days?|dd|dy|tag|dia|día|jour",
    "hour": r"hours?|hr|hh|he|hour.ending|stunde|hora|heure",
    "minute": r"minutes?",
}
"""The parts of a time that may have a column each, largest first, with their usual names."""

_IN_ORDER = "such as '%d/%m/%Y'; `time: none` takes every row in order."
SKIPPED = -2
"""The code of a row that the keys leave out."""
_SPAN = r"^(.{8,}?)(?: [-–] |/)(?:\d{4}[-/]\d|\d\d?[-./]\d\d?[-./]\d{4}).*$"
"""A period given by its first and its last time."""

Judge = Callable[[ParsedTimes], float]
"""How well a reading fits, from 0 to 1."""


@dataclass(frozen=True)
class RowTimes:
    """Row `i` has the time `reading.local[codes[i]]`, or none where its code is negative."""

    codes: Ints
    parsed: ParsedTimes
    notes: tuple[str, ...] = ()


def part_named(name: str) -> str | None:
    plain = re.sub(
        r"^(fiscal|calendar|iso)[ _]?|[ _]?(no|nr|num|number|name)\.?$", "", folded(name)
    )
    return next((part for part, names in PARTS.items() if re.fullmatch(names, plain)), None)


def step_numbers(positions: Ints) -> RowTimes:
    """The stamps of a series with no dates, whose first position is 0."""
    return RowTimes(positions, ParsedTimes(np.arange(1, positions.max() + 2)))


def read_times(
    table: Table, columns: Sequence[int], spec: DatasetSpec, judge: Judge | None = None
) -> RowTimes:
    if len(columns) > 1 and table.blanks(columns[0]) >= table.count(columns[:1]):
        # A year is often written once, beside its first month. A few blanks are slips, though.
        table = table.filled_down(columns[0])
    codes, rows, parts = table.distinct(columns)
    blank = np.any([_is_blank(part) for part in parts], axis=0)
    skipped, notes = skipped_times(table, parts, codes, spec)
    kept = ~(blank | skipped)
    if not kept.any():
        raise table.error(f"column {quoted(table.names[columns[0]])} holds no times. Set `time`.")
    if not kept.all():
        codes = np.select([skipped, blank], [SKIPPED, -1], np.cumsum(kept) - 1)[codes]
        rows, parts = rows[kept], [part.filter(kept) for part in parts]
    names = table.named(columns)

    def refuse(at: int, why: str) -> InputError:
        text = " ".join(as_strings(part.slice(at, 1))[0].as_py() for part in parts)
        return table.error(f"{quoted(text)} in {quoted(' + '.join(names))} {why}", rows[at])

    reading = _choose(_readings(parts, names, spec), spec, judge, refuse)
    if len(parts) > 1 and (at := fiscal_turn(reading, parts, names)) is not None:
        raise refuse(
            at,
            "seems to be of a fiscal year, which would put the months out of order. Use calendar "
            "years, or set `time: none` and `season: 12` to take the rows as they stand.",
        )
    return RowTimes(codes, reading, notes)


def _is_blank(cells: Column) -> Bools:
    if not is_text(cells):
        return flags(cells.is_null(nan_is_null=True))
    return flags(pc.is_in(pc.ascii_lower(cells), pa.array(list(MISSING_MARKS))))


def _readings(parts: list[Column], names: list[str], spec: DatasetSpec) -> list[ParsedTimes]:
    kind = parts[0].type
    if len(parts) == 1 and (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        return [_typed(parts[0])]
    texts = [_text(part) for part in parts]
    if matches(spread(texts[0]), _SPAN).any():
        texts[0] = pc.replace_substring_regex(texts[0], _SPAN, r"\1")
    if spec.time_format:
        try:
            return [read_formatted(_joined(texts), spec.time_format)]
        except (ValueError, re.error) as error:
            raise spec.where.at("time_format").error(
                f"{quoted(spec.time_format)} is not a time format like '%d/%m/%Y': {error}"
            ) from None
    days, clock = [], np.zeros(len(texts[0]), SPAN)
    for text, name in zip(texts, names, strict=True):
        part = part_named(name)
        sample = spread(text).to_pylist()
        timed = part in ("hour", "minute") or "clock" in map(kind_of, sample)
        if timed and len(parts) > 1:
            clock = clock + _clock(text, part)
        else:
            days.append((part, text))
    readings = _read_days(days, names[0], spec) if days else read_dates(_joined(texts))
    if len(days) == len(parts):
        return readings
    return [_later(reading, clock) for reading in readings]


def _text(cells: Column) -> Column:
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.date32())
    return as_strings(cells)


def _joined(texts: Sequence[Column]) -> Column:
    return pc.binary_join_element_wise(*texts, " ")


def _later(reading: ParsedTimes, clock: np.ndarray) -> ParsedTimes:
    if reading.local.dtype.kind != "M":
        return ParsedTimes(np.full(len(clock), "NaT", "datetime64[us]"))
    instants = None if reading.utc is None else reading.utc + clock
    return replace(reading, local=reading.local + clock, utc=instants)


def _clock(texts: Column, part: str | None) -> np.ndarray:
    codes, distinct = factorize(texts)
    written = [f"0:{text}" if part == "minute" else text.lower() for text in distinct.to_pylist()]
    spans = [time_of_day(text) if kind_of(text) != "text" else "NaT" for text in written]
    return np.array(spans, SPAN)[codes]


def _read_days(
    days: list[tuple[str | None, Column]], name: str, spec: DatasetSpec
) -> list[ParsedTimes]:
    if len(days) == 1:
        return _read_column(days[0][1], name, spec)
    if all(part for part, _ in days):
        days = sorted(days, key=lambda day: list(PARTS).index(day[0] or ""))
    letters = {"quarter": r"q\1", "week": r"w\1"}
    texts = [
        pc.replace_substring_regex(text, r"^(\d+)(\.0)?$", letters.get(part or "", r"\1"))
        for part, text in days
    ]
    return read_dates(_joined(texts))


def _read_column(texts: Column, name: str, spec: DatasetSpec) -> list[ParsedTimes]:
    weekly = bool(re.search(rf"\b({WEEK})\b|^y\w*(week|woche)", words_of(name)))
    weekly |= stated_calendar(spec) == Calendar("week")
    # A year and a number are a year and a month, unless the name or the numbers say otherwise.
    for likely, pattern, period in (
        (weekly, r"^(?:(\d{4})[-/ ](\d\d?)|(\d\d?)[-/. ](\d{4}))$", r"\1\4 w\2\3"),
        (len(texts) > 4, r"^(\d{4})[-/.: ]([1-4])$", r"\1 q\2"),
    ):
        if likely and all_match(texts, pattern):
            return read_dates(pc.replace_substring_regex(texts, pattern, period))
    try:
        spread(texts).cast(pa.float64())  # Arrow is slow to fail on a whole column.
        numbers = texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return _worded(texts)
    return read_numbered(numbers, name, weekly) or read_dates(texts)


def _worded(texts: Column) -> list[ParsedTimes]:
    """Dates; steps such as Week 12; or numbers with a word among them, to be reported."""
    step = r"(?i)^(?:week|wk|month|day|period|[wmdpt])[ _]?(?P<n>\d{1,4})$"
    number = r"^\d+(\.\d+)?$"
    if all_match(texts, step):
        return [ParsedTimes(pc.extract_regex(texts, step).field("n").cast(pa.int64()).to_numpy())]
    if matches(spread(texts), number).mean() <= 0.5:
        return read_dates(texts)
    return [
        ParsedTimes(
            np.where(matches(texts, number), np.datetime64(0, "us"), np.datetime64("NaT", "us"))
        )
    ]


def _typed(cells: Column) -> ParsedTimes:
    zone = getattr(cells.type, "tz", None)
    cells = cells.cast(pa.timestamp("us", zone), safe=False)
    if zone is None:
        return ParsedTimes(cells.to_numpy())
    named = zone if zone in available_timezones() else "UTC"
    return ParsedTimes(pc.local_timestamp(cells).to_numpy(), cells.to_numpy(), named)


def _choose(
    readings: list[ParsedTimes],
    spec: DatasetSpec,
    judge: Judge | None,
    refuse: Callable[[int, str], InputError],
) -> ParsedTimes:
    """The one reading that fits every row, or that alone gives a regular calendar."""
    first = readings[0]
    if first.unread:
        if spec.time_format:
            why = f"does not match the `time_format` {quoted(spec.time_format)}."
        elif first.unread == len(first.local):
            why = f"is not a time that can be read unaided. Set `time_format`, {_IN_ORDER}"
        else:
            why = (
                "is not a time like the others. Correct it, list it in `na_values` to skip such "
                f"rows, or set `time_format`, {_IN_ORDER}"
            )
        raise refuse(int(np.isnat(first.local).argmax()), why)
    readings = list({reading.local.tobytes(): reading for reading in readings[::-1]}.values())[::-1]
    stated = stated_calendar(spec)
    if len(readings) > 1:
        scores = [judge(r) if judge else regularity(r.local, stated) for r in readings]
        order = np.argsort(np.negative(scores), kind="stable")
        first, second = readings[order[0]], readings[order[1]]
        if scores[order[0]] < 0.5 or scores[order[1]] > 0.6 * scores[order[0]]:
            at = int((first.local != second.local).argmax())
            one, other = (reading.local[at].astype("datetime64[D]") for reading in (first, second))
            raise refuse(
                at,
                f"could be {one} or {other}, and the other rows do not settle it. Set "
                f"`time_format: '{first.time_format}'` or `'{second.time_format}'`.",
            )
    if first.doubtful and not (stated and stated.unit == "month"):
        raise refuse(
            0,
            "has no year that is plain to see. If it is a year and a month, set `frequency: "
            f"monthly` or `time_format: '{first.time_format}'`.",
        )
    return first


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


def fiscal_turn(reading: ParsedTimes, parts: list[Column], names: list[str]) -> int | None:
    """Where January follows December under one year's name, if the rows are otherwise in order."""
    months = reading.local.astype("datetime64[M]").astype(np.int64)
    steps = np.diff(months)
    for sign, turns_to in ((1, 0), (-1, 11)):
        turns = np.flatnonzero(sign * steps == -11) + 1
        orderly = np.isin(sign * steps, (0, 1, -11, 13)).all()
        if orderly and len(turns) and (months[turns] % 12 == turns_to).all():
            return int(turns[0])
    named = any(MONTH_NAME.fullmatch(as_strings(part[:1])[0].as_py()) for part in parts)
    fiscal = any(re.match("fiscal|fy", folded(name)) for name in names)
    return 0 if fiscal and named and (np.abs(steps) > 1).any() else None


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
