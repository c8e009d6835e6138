"""The .tsf format of the Monash forecasting archive (Godahewa et al. 2021)."""

import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import ranges
from bench.core.calendar import Calendar
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.reading.csv import read_text
from bench.data.reading.frequency import parse_frequency
from bench.data.reading.grid import Observations
from bench.data.reading.ids import read_ids
from bench.data.reading.numbers import read_numbers
from bench.data.reading.table import Table, factorize, trimmed
from bench.data.reading.time_formats import ParsedTimes
from bench.data.reading.times import RowTimes, read_times, step_numbers
from bench.data.wording import quoted


def read_tsf(path: Path, label: str, spec: DatasetSpec) -> tuple[Observations, Calendar | None]:
    """The observations, and the frequency that the file states."""
    tags, kinds, table = _split(read_text(path, label, spec), label)
    calendar = parse_frequency(tags.get("frequency", ""))
    cells = pc.split_pattern(table.columns[-1], ",")
    lengths = pc.list_value_length(cells).to_numpy().astype(np.int64)
    line, positions = np.repeat(np.arange(len(lengths)), lengths), ranges(0 * lengths, lengths)
    flat = Table(label, ("values",), (trimmed(cells.flatten()),), table.rows[line])
    values, _ = read_numbers(
        flat, [0], DatasetSpec(spec.name, decimal=".", na_values=("?", *spec.na_values))
    )
    dated = "date" in kinds and calendar is not None and calendar.dated
    stamps = step_numbers(positions)
    if dated and calendar:
        starts = read_times(table, [kinds.index("date")], DatasetSpec(spec.name))
        if (starts.codes < 0).any():
            raise table.error("the series has no start time.", int(starts.codes.argmin()))
        times = calendar.advance(starts.parsed.local[starts.codes][line], positions)
        codes, distinct = factorize(pa.array(times))
        stamps = RowTimes(codes, ParsedTimes(distinct.to_numpy()))
    series, ids = (
        np.arange(len(lengths)),
        np.array([f"T{n + 1}" for n in range(len(lengths))], object),
    )
    if "string" in kinds:
        series, ids, _ = read_ids(table, [kinds.index("string")])
    horizon = tags.get("horizon", "")
    observations = Observations(
        ids,
        series[line],
        stamps,
        values[0],
        flat.rows,
        label,
        f"{label}: a line for each series",
        positional=not dated,
        horizon=int(horizon) or None if horizon.isdecimal() else None,
    )
    return observations, calendar


def _split(text: str, label: str) -> tuple[dict[str, str], list[str], Table]:
    """The tags, each attribute's type, and a table of the attributes and then the values."""
    tags, names, kinds, rows, numbers = {}, [], [], [], []
    for number, line in enumerate(map(str.strip, re.split("\r\n|\r|\n", text)), 1):
        if line.startswith("@"):
            tag, *words = line[1:].lower().split() or [""]
            tags[tag] = " ".join(words)
            if tag == "attribute" and len(words) == 2:
                names.append(words[0])
                kinds.append(words[1])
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
    return tags, kinds, Table(label, (*names, "values"), columns, np.array(numbers))
