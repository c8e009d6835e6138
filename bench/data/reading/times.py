"""Which of a table's columns hold the time, and the time of each row.

Each distinct cell is parsed once, so a large panel costs little more than one of its series.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Ints, Times
from bench.core.calendar import DATE, MONTH, TIME, Calendar
from bench.core.errors import InputError, suggest
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.reading.advice import KeyNeededError, SecondTableError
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
    DURATION,
    ParsedTimes,
    parse_dates,
    parse_formatted,
    parse_numeric,
    time_of_day,
)
from bench.data.wording import listed, quoted

NO_TIME = -1
"""The code of a row whose time is blank."""
SKIPPED = -2
"""The code of a row that the keys leave out."""

_PARTS = {
    "year": r"years?|yr|yyyy|jahr|año|ano|anno|année",
    "quarter": r"quarter|qtr|quartal|trimestre",
    "month": r"months?|mo|mon|mnth|mm|monat|mes|mois",
    "week": f"weeks|{WEEK}",
    "day": r"days?|dd|dy|tag|dia|día|jour",
    "hour": r"hours?|hr|hh|he|hour.ending|stunde|hora|heure",
    "minute": r"minutes?",
}
"""The parts of a time that may have a column each, largest first, with their usual names."""
_PLAIN_TIME_NAME = re.compile(r"ds|date|time|date.?time|time.?stamp|datum|fecha")
_TIME_NAME = re.compile(
    rf"{_PLAIN_TIME_NAME.pattern}|t|step|time ?(idx|step|index)|(.* )?(date|periode?)|date .*"
    r"|(.* )?(year|jahr) ?(month|week|quarter|monat|woche)|yyyy ?(mm|ww)(dd)?"
    r"|(period|quarter|month|week) (end|start|begin|beginn)(ing)?"
)
_ROW_NUMBER_NAME = re.compile(r"column 1|unnamed: 0|rownames|index|x|#|no\.?|row|id")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_FROM_TO = r"^(.{8,}?)(?: [-–] |/)(?:\d{4}[-/]\d|\d\d?[-./]\d\d?[-./]\d{4}).*$"
"""A period given by its first and its last time."""
_YEAR_AND_PERIOD = r"(?i)^(?:FY)?(\d{4})[-/ ]?(?:P|Period ?)?(\d\d?)$"
_PERIOD_PATTERNS = {
    "yearly": r"^\d{4}$",
    "quarterly": r"(?i)^\d{4}\W?q[1-4]$",
    "monthly": r"(?i)^\d{4}(\W?m\d\d|-\d\d|\W[a-z]{3})$",
}
"""How statistics offices, which put all three in one column, write each."""
_MOST_PERIODS = 20_000
"""The years, quarters and months of over a millennium. A longer column is not such a mix."""
_MIDNIGHTS_IN_UTC = ({0, 23}, {22, 23}, {21, 22}, {13, 14}, {11, 12})
"""The hours in UTC at which days begin through a year: in western, central and eastern Europe,
south-eastern Australia and New Zealand. West of Greenwich, midnight keeps its date in UTC."""

Judge = Callable[[ParsedTimes], float]
"""How well a reading fits, from 0 to 1."""
Refusal = Callable[[int, str], InputError]
"""From the position of a distinct time, and what is wrong with it, to an error with its row."""


@dataclass(frozen=True)
class RowTimes:
    """Row `i` has the time `parsed.local[codes[i]]`, unless its code is NO_TIME or SKIPPED."""

    codes: Ints
    parsed: ParsedTimes
    notes: tuple[str, ...] = ()


def step_numbers(positions: Ints) -> RowTimes:
    """The times of rows with no dates: their positions from 0, as steps from 1."""
    return RowTimes(positions, ParsedTimes(np.arange(1, positions.max() + 2)))


# Finding the time columns, where `time` does not name them.


def part_named(name: str) -> str | None:
    """The part of a time that a column's name stands for, such as 'week' for 'Fiscal Week No'."""
    plain = re.sub(
        r"^(fiscal|calendar|iso)[ _]?|[ _]?(no|nr|num|number|name)\.?$", "", folded(name)
    )
    return next((part for part, names in _PARTS.items() if re.fullmatch(names, plain)), None)


def is_time_name(name: str) -> bool:
    return bool(_TIME_NAME.fullmatch(words_of(name)) or part_named(name))


def is_time_part(name: str) -> bool:
    """Whether a column names a part of the time. 'Hour' does; 'Hours' is more likely a value."""
    return bool(part_named(name)) and not re.search("(?<!me)(?<!moi)s$", folded(name))


def is_row_numbers(table: Table, column: int) -> bool:
    """Whether a column holds the rising numbers that pandas and R write before the data."""
    if column or not _ROW_NUMBER_NAME.fullmatch(folded(table.names[0])):
        return False
    sample = table.sample(0)
    if len(sample) < 3 or not all(cell.isdecimal() for cell in sample):
        return False
    numbers = [int(cell) for cell in sample]
    return bool((np.diff(numbers) > 0).all()) and numbers[-1] <= 2 * len(table.rows)


def names_seasons(cells: Sequence[str]) -> bool:
    """Whether these are all names of months, or all names of quarters."""
    return bool(cells) and any(all(map(n.fullmatch, cells)) for n in (MONTH_NAME, QUARTER_NAME))


def find_time(table: Table, free: Sequence[int], needs_value: bool = False) -> tuple[int, ...]:
    """Those of the `free` columns that together give the time: the date's, and then the clock's.

    With `needs_value`, a last free column is left for the values.
    """
    if needs_value and len(free) == 1:
        return ()
    parts = {part_named(table.names[at]): at for at in free[::-1] if table.kind(at) != "empty"}
    dates = _find_date_column(table, free) or _find_numbered_time(table, free, parts)
    if not dates or any(":" in cell and "00:00:00" not in cell for cell in table.sample(dates[0])):
        return tuple(dates)
    clocks = [at for at in free if table.kind(at) == "clock"]
    hours = [parts[part] for part in ("hour", "minute") if "hour" in parts and part in parts]
    hours = [at for at in hours if at not in dates and _is_clock_part(table, at)]
    return (*dates, *(clocks[:1] or hours))


def _find_date_column(table: Table, free: Sequence[int]) -> list[int]:
    """The one column of dates that is the time, or nothing."""
    dates = [at for at in free if table.kind(at) == "date"]
    # Product codes such as 10-200 look like dates. Under an id's name, it takes a year to be one.
    dates = [at for at in dates if not is_id_name(table.names[at])] or [
        at for at in dates if all(map(_YEAR.search, table.sample(at)))
    ]
    named = [at for at in free if _TIME_NAME.fullmatch(words_of(table.names[at]))]
    rivals = [at for at in {*dates, *named} if not part_named(table.names[at])]
    if len(rivals) > 1 and any(
        table.kind(at) != "clock" and table.count([at]) > 1 for at in rivals
    ):
        # A date that is the same in every row is the day of the export.
        dates = [at for at in dates if table.count([at]) > 1]
    if len(dates) < 2:
        return dates
    plain = [at for at in dates if _PLAIN_TIME_NAME.fullmatch(folded(table.names[at]))]
    # Of a day and a timestamp within that day, the finer one is the time.
    plain = [at for at in plain if table.determines(at, plain)]
    plain = plain or [at for at in dates if not part_named(table.names[at])]
    if len(plain) != 1:
        raise KeyNeededError(
            table.error(f"the columns {listed(table.named(dates))} hold times. Set `time`."),
            time=(table.names[dates[0]],),
        )
    return plain


def _is_clock_part(table: Table, column: int) -> bool:
    two_digits = all(re.fullmatch(r"\d\d?", cell) for cell in table.sample(column))
    return two_digits and is_time_part(table.names[column])


def _find_numbered_time(
    table: Table, free: Sequence[int], parts: dict[str | None, int]
) -> list[int]:
    """With no dates: a column named as a time, the parts of one, or years in the first column."""
    named = [at for at in free if is_time_name(table.names[at]) and table.kind(at) != "clock"]
    whole = [at for at in named if not part_named(table.names[at])]
    if dated := [at for at in whole if all(map(period_of, table.sample(at)[:5]))]:
        return dated[:1]
    if "year" in parts:
        # Beside 'Year' and 'Month', a plural such as 'Days' is a count and no part of the time.
        singular = is_time_part(table.names[parts["year"]])
        parts = {p: at for p, at in parts.items() if not singular or is_time_part(table.names[at])}
        for finer in (("month", "day"), ("week",), ("month",), ("quarter",)):
            if all(part in parts for part in finer):
                inner = [parts[part] for part in finer]
                has_own_year = all(map(period_of, table.sample(inner[0])[:5]))
                return inner[:1] if has_own_year else [parts["year"], *inner]
        return [parts["year"], *whole[:1]]
    if named:
        return (whole or named)[:1]
    if len(free) > 1 and free[0] == 0 and not is_id_name(table.names[0]):
        if _counts_periods(table, 0):
            return [0, 1] if 1 in free and names_seasons(table.sample(1)) else [0]
        return [0] if is_row_numbers(table, 0) else []
    return []


def _counts_periods(table: Table, column: int) -> bool:
    """Whether numbers such as 1998 or 202401 go by even steps, as values would not."""
    sample = table.sample(column)
    if len(sample) < 3 or not all(cell.isdecimal() and period_of(cell) for cell in sample):
        return False
    cells = as_strings(table.factorized(column)[1]).to_pylist()
    steps = np.diff(sorted(int(cell) for cell in cells if cell.isdecimal()))
    return bool(len(steps) > 1 and 3 * (steps == np.median(steps)).sum() >= 2 * len(steps))


def check_undated(table: Table, free: Sequence[int]) -> None:
    """Refuse a table whose times are in an unknown form, before they are taken for ids."""
    for column in free:
        sample, name = table.sample(column), table.names[column]
        with_year = sum(bool(_YEAR.search(cell)) for cell in sample)
        if with_year and names_seasons([cell for cell in sample if not _YEAR.fullmatch(cell)]):
            raise table.error(
                f"column {quoted(name)} has years among their own months or quarters, as a pivot "
                "table does. Give the years a column, without subtotals."
            )
        unknown = table.kind(column) == "text" and sample and with_year == len(sample)
        if (unknown and not is_id_name(name)) or table.kind(column) == "clock":
            raise table.error(
                f"column {quoted(name)} seems to hold times, such as {quoted(sample[0])}, but no "
                "date can be read. Set `time` and `time_format`, or `time: none` and `id` to "
                "take the rows in order."
            )


# Reading them.


def read_times(
    table: Table, columns: Sequence[int], spec: DatasetSpec, judge: Judge | None = None
) -> RowTimes:
    """Each row's time, from these columns together.

    Where several readings fit, such as day first and month first, `judge` chooses. By default the
    one that gives a regular calendar wins.
    """
    if len(columns) > 1 and table.blanks(columns[0]) >= table.count(columns[:1]):
        # A year is often written once, beside its first month. Fewer blanks than years are slips.
        table = table.filled_down(columns[0])
    codes, rows, parts = table.distinct(columns)
    blank = np.any([_is_blank(part) for part in parts], axis=0)
    skipped, notes = _skipped_times(table, parts, spec), []
    if skipped.any():
        count, times = int(skipped[codes].sum()), listed(pc.unique(parts[-1].filter(skipped)), 2)
        notes.append(f"Skipped {plural(count, 'row')}, as asked, with the time {times}.")
    kept = ~(blank | skipped)
    if not kept.any():
        raise table.error(f"column {quoted(table.names[columns[0]])} holds no times. Set `time`.")
    if not kept.all():
        codes = np.select([skipped, blank], [SKIPPED, NO_TIME], np.cumsum(kept) - 1)[codes]
        rows, parts = rows[kept], [part.filter(kept) for part in parts]
    names = table.named(columns)

    def refusal(at: int, why: str) -> InputError:
        text = " ".join(as_strings(part.slice(at, 1))[0].as_py() for part in parts)
        return table.error(f"{quoted(text)} in {quoted(' + '.join(names))} {why}", rows[at])

    readings = _readings(parts, names, spec, table.day_zero)
    if readings[0].failures:
        _check_no_other_table(table, np.append(np.isnat(readings[0].local), [True, True])[codes])
        raise _unreadable(readings[0], parts[-1], spec, refusal)
    parsed = _choose(readings, spec, judge, refusal)
    if len(parts) > 1:
        _check_calendar_years(parsed, parts, names, refusal)
    return RowTimes(codes, _in_stated_zone(parsed, spec, refusal), tuple(notes))


def _is_blank(cells: Column) -> Bools:
    if not is_text(cells):
        return flags(cells.is_null(nan_is_null=True))
    return flags(pc.is_in(pc.ascii_lower(cells), pa.array(list(MISSING_MARKS))))


def _skipped_times(table: Table, parts: list[Column], spec: DatasetSpec) -> Bools:
    """The times that are in `na_values`, or are periods of another length than `frequency`."""
    skipped, marks = np.zeros(len(parts[0]), bool), pa.array(spec.na_values, pa.string())
    for part in filter(is_text, parts):
        # Words only: a number that marks a missing value, such as 0, may also be an hour or a step.
        skipped |= flags(pc.is_in(part, marks.filter(matches(marks, r"\pL"))))
    if len(parts) > 1 or not is_text(parts[0]) or len(parts[0]) >= _MOST_PERIODS:
        return skipped
    periods = {name: matches(parts[0], pattern) for name, pattern in _PERIOD_PATTERNS.items()}
    if len(mixed := [name for name, own in periods.items() if own.sum() > 2]) > 1:
        stated = stated_calendar(spec)
        if not stated or stated.name not in mixed:
            why = f"the times are a mix of {listed(mixed)} periods."
            raise KeyNeededError(
                table.error(f"{why} Set `frequency` to the one to keep."), frequency=mixed[-1]
            )
        skipped |= np.any([periods[name] for name in mixed if name != stated.name], axis=0)
    return skipped


def _readings(
    parts: list[Column], names: list[str], spec: DatasetSpec, day_zero: str
) -> list[ParsedTimes]:
    """The ways in which the time columns' distinct cells can be read. There is at least one."""
    cell_type = parts[0].type
    if len(parts) == 1 and (pa.types.is_timestamp(cell_type) or pa.types.is_date(cell_type)):
        return [_typed_times(parts[0])]
    # Beside a column for the clock, a typed timestamp gives the day alone.
    texts = [as_strings(p.cast(pa.date32()) if pa.types.is_timestamp(p.type) else p) for p in parts]
    if matches(spread(texts[0]), _FROM_TO).any():
        texts[0] = pc.replace_substring_regex(texts[0], _FROM_TO, r"\1")
    if spec.time_format:
        try:
            return [parse_formatted(_joined(texts), spec.time_format)]
        except (ValueError, re.error) as error:
            raise spec.where.at("time_format").error(
                f"{quoted(spec.time_format)} is not a time format like '%d/%m/%Y': {error}"
            ) from None
    stated = stated_calendar(spec)
    if stated == Calendar("week", 4) and all_match(_joined(texts), _YEAR_AND_PERIOD):
        return _four_week_periods(_joined(texts))
    dates, clock = [], np.zeros(len(texts[0]), DURATION)
    for text, name in zip(texts, names, strict=True):
        part = part_named(name)
        is_clock = part in ("hour", "minute") or "clock" in map(kind_of, spread(text).to_pylist())
        if is_clock and len(parts) > 1:
            clock = clock + _times_of_day(text, part)
        else:
            dates.append((part, text))
    if len(dates) == 1:
        readings = _read_column(dates[0][1], names[0], stated, day_zero)
    else:
        readings = parse_dates(_joined(_date_fields(dates) if dates else texts))
    if len(dates) == len(parts):
        return readings
    return [_with_time_of_day(parsed, clock) for parsed in readings]


def _joined(texts: Sequence[Column]) -> Column:
    return pc.binary_join_element_wise(*texts, " ")


def _typed_times(cells: Column) -> ParsedTimes:
    """The times of a frame's or a Parquet file's column of dates or timestamps."""
    zone = getattr(cells.type, "tz", None)
    cells = cells.cast(pa.timestamp("us", zone), safe=False)
    if zone is None:
        return ParsedTimes(cells.to_numpy())
    named = zone if zone in available_timezones() else "UTC"
    return ParsedTimes(pc.local_timestamp(cells).to_numpy(), cells.to_numpy(), named)


def _four_week_periods(texts: Column) -> list[ParsedTimes]:
    """A year's periods 1 to 13, each dated by its first ISO week."""
    found = (re.fullmatch(_YEAR_AND_PERIOD, text) for text in texts.to_pylist())
    weeks = [f"{m[1]} w{4 * int(m[2]) - 3}" if m and int(m[2]) <= 13 else "" for m in found]
    return [replace(parse_dates(pa.array(weeks))[0], year_weeks=None)]


def _times_of_day(texts: Column, part: str | None) -> Times:
    codes, distinct = factorize(texts)
    written = [f"0:{text}" if part == "minute" else text.lower() for text in distinct.to_pylist()]
    durations = [time_of_day(text) if kind_of(text) != "text" else "NaT" for text in written]
    return np.array(durations, DURATION)[codes]


def _with_time_of_day(days: ParsedTimes, clock: Times) -> ParsedTimes:
    if not days.dated:
        return ParsedTimes(np.full(len(clock), "NaT", TIME))
    utc = None if days.utc is None else days.utc + clock
    return replace(days, local=days.local + clock, utc=utc, year_weeks=None)


def _date_fields(columns: list[tuple[str | None, Column]]) -> list[Column]:
    """The columns of a date's parts, year first, with a letter before quarters and weeks."""
    if all(part for part, _ in columns):
        columns = sorted(columns, key=lambda column: list(_PARTS).index(column[0] or ""))
    letters = {"quarter": r"q\1", "week": r"w\1"}
    return [
        pc.replace_substring_regex(text, r"^(\d+)(\.0)?$", letters.get(part or "", r"\1"))
        for part, text in columns
    ]


def _read_column(
    texts: Column, name: str, stated: Calendar | None, day_zero: str
) -> list[ParsedTimes]:
    """The readings of a single column: as dates, as numbers, or as steps such as 'Week 12'."""
    weekly = bool(re.search(rf"\b({WEEK})\b|^y\w*(week|woche)", words_of(name)))
    weekly |= stated is not None and stated.by_week
    # A year and a number are a year and a month, unless the name or the numbers say otherwise.
    for likely, pattern, period in (
        (weekly, r"^(?:(\d{4})[-/ ](\d\d?)|(\d\d?)[-/. ](\d{4}))$", r"\1\4 w\2\3"),
        (len(texts) > 4, r"^(\d{4})[-/.: ]([1-4])$", r"\1 q\2"),
    ):
        if likely and all_match(texts, pattern):
            return parse_dates(pc.replace_substring_regex(texts, pattern, period))
    try:
        spread(texts).cast(pa.float64())  # Arrow is slow to fail on a whole column.
        numbers = texts.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        pass
    else:
        return parse_numeric(numbers, name, weekly, day_zero) or parse_dates(texts)
    step = r"(?i)^(?:week|wk|month|day|period|[wmdpt])[ _]?(?P<n>\d{1,4})$"
    if all_match(texts, step):
        return [ParsedTimes(pc.extract_regex(texts, step).field("n").cast(pa.int64()).to_numpy())]
    number = r"^\d+(\.\d+)?$"
    if matches(spread(texts), number).mean() <= 0.5:
        return parse_dates(texts)
    # Mostly numbers: a reading that fails on the words among them, so that those get reported.
    return [ParsedTimes(np.where(matches(texts, number), "1970", "NaT").astype(TIME))]


def _choose(
    readings: list[ParsedTimes], spec: DatasetSpec, judge: Judge | None, refusal: Refusal
) -> ParsedTimes:
    """Of the readings that fit every row, the only one, or that which the judge clearly prefers."""
    by_times: dict[bytes, ParsedTimes] = {}
    for parsed in readings:
        by_times.setdefault(parsed.local.tobytes(), parsed)
    readings, stated = list(by_times.values()), stated_calendar(spec)
    best = readings[0]
    if len(readings) > 1:
        scores = [judge(each) if judge else regularity(each.local, stated) for each in readings]
        first, second = np.argsort(np.negative(scores), kind="stable")[:2]
        best, rival = readings[first], readings[second]
        if scores[first] < 0.5 or scores[second] > 0.6 * scores[first]:
            at = int((best.local != rival.local).argmax())
            why = (
                f"could be {best.local[at].astype(DATE)} or {rival.local[at].astype(DATE)}, and "
                f"the other rows do not settle it. Set `time_format: '{best.time_format}'` or "
                f"`'{rival.time_format}'`."
            )
            raise KeyNeededError(refusal(at, why), time_format=best.time_format)
    if best.needs_confirming and not (stated and stated.unit == "month"):
        why = (
            "has no year that is plain to see. If it is a year and a month, set `frequency: "
            f"monthly` or `time_format: '{best.time_format}'`."
        )
        raise KeyNeededError(refusal(0, why), frequency="monthly")
    return best


def _check_no_other_table(table: Table, timeless: Bools) -> None:
    """Refuse closing rows that an empty row sets apart, and whose times are of another kind."""
    first = len(timeless) - int(timeless[::-1].argmin())
    if first < len(timeless) and table.rows[first] > table.rows[first - 1] + 1:
        row, last_row = int(table.rows[first]), int(table.rows[first - 1])
        raise SecondTableError(table.label, row, "with times unlike those above", last_row)


def _unreadable(
    parsed: ParsedTimes, cells: Column, spec: DatasetSpec, refusal: Refusal
) -> InputError:
    at = int(np.isnat(parsed.local).argmax())
    if spec.time_format:
        return refusal(at, f"does not match the `time_format` {quoted(spec.time_format)}.")
    if parsed.failures == len(parsed.local):
        return refusal(
            at,
            "is not a time that can be read unaided. Set `time_format`, such as '%d/%m/%Y'; "
            "`time: none` takes every row in order.",
        )
    why = (
        "is not a time like the others. Correct it, list it in `na_values` if it is a word that "
        "marks rows to skip, or set `time_format`, such as '%d/%m/%Y'."
    )
    follows_december = at > 0 and parsed.local[at - 1].astype(MONTH).astype(np.int64) % 12 == 11
    if follows_december and "13" in str(cells[at].as_py()):
        why += " If a year has 13 periods, set `frequency: 4 weeks`."
    return refusal(at, why)


def _check_calendar_years(
    parsed: ParsedTimes, parts: list[Column], names: list[str], refusal: Refusal
) -> None:
    """Refuse months under a fiscal year, which read as calendar months would be out of order.

    The sign is a January that follows December under the same year, in rows that are otherwise in
    order, or else a column that is named as fiscal beside names of months.
    """
    months = parsed.local.astype(MONTH).astype(np.int64)
    steps, at = np.diff(months), None
    for direction, month_after_turn in ((1, 0), (-1, 11)):
        turns = np.flatnonzero(direction * steps == -11) + 1
        in_order = np.isin(direction * steps, (0, 1, -11, 13)).all()
        if in_order and len(turns) and (months[turns] % 12 == month_after_turn).all():
            at = int(turns[0])
    named_months = any(MONTH_NAME.fullmatch(as_strings(part[:1])[0].as_py()) for part in parts)
    named_fiscal = any(re.match("fiscal|fy", folded(name)) for name in names)
    if at is not None or (named_fiscal and named_months and (np.abs(steps) > 1).any()):
        why = (
            "seems to be of a fiscal year, which would put the months out of order. Use calendar "
            "years, or set `time: none` and `season: 12` to take the rows as they stand."
        )
        raise KeyNeededError(refusal(at or 0, why), time=("none",), season=12)


def _in_stated_zone(parsed: ParsedTimes, spec: DatasetSpec, refusal: Refusal) -> ParsedTimes:
    """The times as the clocks of `timezone` showed them."""
    if parsed.utc is None:
        if spec.timezone:
            raise spec.where.at("timezone").error(
                "`timezone` converts times that have an offset, such as Z or +01:00. These have "
                "none, and are read as local times already. Remove `timezone`."
            )
        return parsed
    if spec.timezone is None:
        hours = np.unique(parsed.utc - parsed.utc.astype(DATE)) / np.timedelta64(1, "h")
        in_utc = len(parsed.utc) > 2 and (parsed.local == parsed.utc).all()
        if in_utc and set(hours.tolist()) in _MIDNIGHTS_IN_UTC:
            why = (
                "seems to be a local midnight that was saved in UTC, so its date would be a day "
                "early. Set `timezone` to the data's own, such as Europe/Berlin, or else to UTC."
            )
            raise KeyNeededError(refusal(0, why), timezone="Europe/Berlin")
        return parsed
    if spec.timezone not in (zones := available_timezones()):
        raise spec.where.at("timezone").error(
            f"unknown time zone {quoted(spec.timezone)}. {suggest(spec.timezone, sorted(zones))}"
        )
    local = pc.local_timestamp(pa.array(parsed.utc, pa.timestamp("us", spec.timezone)))
    return replace(parsed, local=local.to_numpy(), zone=spec.timezone)
