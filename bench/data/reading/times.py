"""From a table's time columns to a time for each row. Each distinct text is parsed once."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from zoneinfo import available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Ints
from bench.core.calendar import Calendar
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import MISSING_MARKS, WEEK, folded, kind_of, words_of
from bench.data.reading.dates import SPAN, Reading, read_dates, read_formatted, time_of_day
from bench.data.reading.frequency import regularity, stated_calendar
from bench.data.reading.numbered import read_numbered
from bench.data.reading.periods import fiscal_turn, skipped_times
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
from bench.data.wording import quoted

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

Judge = Callable[[Reading], float]
"""How well a reading fits, from 0 to 1."""


@dataclass(frozen=True)
class Stamps:
    """Row `i` has the time `reading.wall[codes[i]]`, or none where its code is negative."""

    codes: Ints
    reading: Reading
    notes: tuple[str, ...] = ()


def part_named(name: str) -> str | None:
    plain = re.sub(
        r"^(fiscal|calendar|iso)[ _]?|[ _]?(no|nr|num|number|name)\.?$", "", folded(name)
    )
    return next((part for part, names in PARTS.items() if re.fullmatch(names, plain)), None)


def counted(positions: Ints) -> Stamps:
    """The stamps of a series with no dates, whose first position is 0."""
    return Stamps(positions, Reading(np.arange(1, positions.max() + 2)))


def read_times(
    table: Table, columns: Sequence[int], spec: DatasetSpec, judge: Judge | None = None
) -> Stamps:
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
    return Stamps(codes, reading, notes)


def _is_blank(cells: Column) -> Bools:
    if not is_text(cells):
        return flags(cells.is_null(nan_is_null=True))
    return flags(pc.is_in(pc.ascii_lower(cells), pa.array(list(MISSING_MARKS))))


def _readings(parts: list[Column], names: list[str], spec: DatasetSpec) -> list[Reading]:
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


def _later(reading: Reading, clock: np.ndarray) -> Reading:
    if reading.wall.dtype.kind != "M":
        return Reading(np.full(len(clock), "NaT", "datetime64[us]"))
    instants = None if reading.instants is None else reading.instants + clock
    return replace(reading, wall=reading.wall + clock, instants=instants)


def _clock(texts: Column, part: str | None) -> np.ndarray:
    codes, distinct = factorize(texts)
    written = [f"0:{text}" if part == "minute" else text.lower() for text in distinct.to_pylist()]
    spans = [time_of_day(text) if kind_of(text) != "text" else "NaT" for text in written]
    return np.array(spans, SPAN)[codes]


def _read_days(
    days: list[tuple[str | None, Column]], name: str, spec: DatasetSpec
) -> list[Reading]:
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


def _read_column(texts: Column, name: str, spec: DatasetSpec) -> list[Reading]:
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


def _worded(texts: Column) -> list[Reading]:
    """Dates; steps such as Week 12; or numbers with a word among them, to be reported."""
    step = r"(?i)^(?:week|wk|month|day|period|[wmdpt])[ _]?(?P<n>\d{1,4})$"
    number = r"^\d+(\.\d+)?$"
    if all_match(texts, step):
        return [Reading(pc.extract_regex(texts, step).field("n").cast(pa.int64()).to_numpy())]
    if matches(spread(texts), number).mean() <= 0.5:
        return read_dates(texts)
    return [
        Reading(
            np.where(matches(texts, number), np.datetime64(0, "us"), np.datetime64("NaT", "us"))
        )
    ]


def _typed(cells: Column) -> Reading:
    zone = getattr(cells.type, "tz", None)
    cells = cells.cast(pa.timestamp("us", zone), safe=False)
    if zone is None:
        return Reading(cells.to_numpy())
    named = zone if zone in available_timezones() else "UTC"
    return Reading(pc.local_timestamp(cells).to_numpy(), cells.to_numpy(), named)


def _choose(
    readings: list[Reading],
    spec: DatasetSpec,
    judge: Judge | None,
    refuse: Callable[[int, str], InputError],
) -> Reading:
    """The one reading that fits every row, or that alone gives a regular calendar."""
    first = readings[0]
    if first.unread:
        if spec.time_format:
            why = f"does not match the `time_format` {quoted(spec.time_format)}."
        elif first.unread == len(first.wall):
            why = f"is not a time that can be read unaided. Set `time_format`, {_IN_ORDER}"
        else:
            why = (
                "is not a time like the others. Correct it, list it in `na_values` to skip such "
                f"rows, or set `time_format`, {_IN_ORDER}"
            )
        raise refuse(int(np.isnat(first.wall).argmax()), why)
    readings = list({reading.wall.tobytes(): reading for reading in readings[::-1]}.values())[::-1]
    stated = stated_calendar(spec)
    if len(readings) > 1:
        scores = [judge(r) if judge else regularity(r.wall, stated) for r in readings]
        order = np.argsort(np.negative(scores), kind="stable")
        first, second = readings[order[0]], readings[order[1]]
        if scores[order[0]] < 0.5 or scores[order[1]] > 0.6 * scores[order[0]]:
            at = int((first.wall != second.wall).argmax())
            one, other = (reading.wall[at].astype("datetime64[D]") for reading in (first, second))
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
