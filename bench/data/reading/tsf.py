"""The .tsf format of the Monash forecasting archive (Godahewa et al. 2021).

Tags such as @frequency and a line for each @attribute come first. After @data, each line is a
series: its attributes and then its values, with colons between the fields and commas between
the values.
"""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Ints, ranges
from bench.core.calendar import Calendar
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.reading.csv import decode, read_bytes
from bench.data.reading.frequency import parse_frequency
from bench.data.reading.grid import Observations
from bench.data.reading.ids import RowSeries, read_attributes, read_ids
from bench.data.reading.numbers import read_numbers
from bench.data.reading.roles import keyed_columns
from bench.data.reading.sources import refuse_keys
from bench.data.reading.table import Table, factorize, trimmed
from bench.data.reading.time_formats import ParsedTimes
from bench.data.reading.times import RowTimes, read_times, step_numbers
from bench.data.wording import listed, quoted

_COMMENT = re.compile(rb"(?:\A(?:\xef\xbb\xbf)?|(?<=[\r\n]))[ \t]*#[^\r\n]*")


def read_tsf(path: Path, label: str, spec: DatasetSpec) -> tuple[Observations, Calendar | None]:
    """The observations, and the frequency that the file states."""
    keys = ("header", "last_row", "regressors", "past_regressors", "weight")
    refuse_keys(spec, keys, f"{label} has a line for each series")
    # Comments are dropped undecoded, because the archive's own are not all UTF-8.
    text = decode(_COMMENT.sub(b"", read_bytes(path, label)), label, spec)
    tags, types, table = _split(text, label)
    calendar = parse_frequency(tags.get("frequency", ""))
    cells = pc.split_pattern(table.columns[-1], ",")
    lengths = pc.list_value_length(cells).to_numpy().astype(np.int64)
    line, positions = np.repeat(np.arange(len(lengths)), lengths), ranges(0 * lengths, lengths)
    flat = Table(label, ("values",), (trimmed(cells.flatten()),), table.rows[line])
    values, _ = read_numbers(
        flat, [0], DatasetSpec(spec.name, decimal=".", na_values=("?", *spec.na_values))
    )
    times, dated = step_numbers(positions), False
    if "date" in types and calendar is not None and calendar.dated:
        times, dated = _times(table, types.index("date"), calendar, line, positions), True
    series = _series(table, types, spec)
    horizon, notes = _horizon(table, tags, series, spec)
    observations = Observations(
        series.ids,
        series.codes[line],
        times,
        values[0],
        flat.rows,
        label,
        f"{label}: a line for each series",
        id_columns=series.columns,
        attributes=read_attributes(table, keyed_columns(table, spec, "attributes"), series, spec),
        positional=not dated,
        horizon=horizon,
        notes=notes,
    )
    return observations, calendar


def _split(text: str, label: str) -> tuple[dict[str, str], list[str], Table]:
    """The tags, each attribute's type, and a table of the attributes and then the values."""
    tags, names, types, rows, numbers = {}, [], [], [], []
    for number, line in enumerate(map(str.strip, re.split("\r\n|\r|\n", text)), 1):
        if line.startswith("@"):
            tag, *words = line[1:].split() or [""]
            tags[tag.lower()] = " ".join(words)
            if tag.lower() == "attribute" and len(words) == 2:
                names.append(words[0])
                types.append(words[1].lower())
        elif line and not line.startswith("#"):
            fields = line.split(":")
            if "data" not in tags or len(fields) != len(names) + 1:
                raise InputError(
                    f"{label}, row {number}: {quoted(line)} is not a series. After @data, a line "
                    "has a field for each @attribute and then the values, with colons between."
                )
            rows.append(fields)
            numbers.append(number)
    if not rows or len(set(map(len, rows))) > 1:
        raise InputError(
            f"{label}: a .tsf file needs its @attribute lines, @data, and then series."
        )
    columns = tuple(pa.array(cells, pa.string()) for cells in zip(*rows, strict=True))
    return tags, types, Table(label, (*names, "values"), columns, np.array(numbers))


def _times(table: Table, column: int, calendar: Calendar, line: Ints, positions: Ints) -> RowTimes:
    """The time of each value, from its line's start and its position in that line."""
    starts = read_times(table, [column], DatasetSpec(table.label))
    if (starts.codes < 0).any():
        raise table.error("the series has no start time.", int(starts.codes.argmin()))
    times = calendar.advance(starts.parsed.local[starts.codes][line], positions)
    codes, distinct = factorize(pa.array(times))
    return RowTimes(codes, ParsedTimes(distinct.to_numpy()))


def _series(table: Table, types: list[str], spec: DatasetSpec) -> RowSeries:
    """A series for each line, named by `id` or by as many string attributes as that takes."""
    height = len(table.rows)
    strings = [at for at, kind in enumerate(types) if kind == "string"]
    columns = list(keyed_columns(table, spec, "id"))
    if strings and not spec.id:
        columns = strings[:1] if table.count(strings[:1]) == height else strings
    if not columns:
        return RowSeries(np.arange(height), np.array([f"T{n + 1}" for n in range(height)], object))
    series = read_ids(table, columns)
    # With `duplicates`, the user asks for lines of one id to be added up or averaged.
    if len(series.ids) < height and not spec.duplicates:
        row = int((series.codes != np.arange(height)).argmax())
        raise table.error(
            f"an earlier series is also named {quoted(series.ids[series.codes[row]])}. Rename one, "
            f"or set `id` to attributes that tell them apart, from {listed(table.names[:-1])}.",
            row,
        )
    return series


def _horizon(
    table: Table, tags: dict[str, str], series: RowSeries, spec: DatasetSpec
) -> tuple[int | None, tuple[str, ...]]:
    """The horizon from the attribute of that name or else from the tag, and a note if they vary."""
    stated = [tags.get("horizon", "")]
    for column in table.find("horizon")[:1]:
        cells = zip(series.ids[series.codes], table.columns[column].to_pylist(), strict=True)
        stated = [cell for name, cell in cells if not spec.series or name in spec.series]
    whole = (re.fullmatch(r"0*([1-9]\d*)(\.0*)?", cell.strip()) for cell in stated)
    counts = Counter(int(found[1]) for found in whole if found).most_common()
    if len(counts) < 2 or spec.split.horizon:
        return (counts[0][0] if counts else None), ()
    each = ", ".join(f"{horizon} for {count:,} series" for horizon, count in counts[:5])
    note = (
        f"The file's horizons differ ({each}), and the commonest is used for all. Set `horizon`, "
        "or keep one group with `series`."
    )
    return counts[0][0], (note,)
