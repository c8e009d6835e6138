"""Splitting a text file into columns of cells. Which row is the header is decided later."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.data.reading.advice import KeyNeededError
from bench.data.reading.cells import is_datum, kind_of
from bench.data.reading.table import Column, all_above, matches
from bench.data.wording import quoted

MOST_BYTES = 2_000_000_000
MOST_CELLS = 500_000_000
MOST_COLUMNS = 200_000
NO_SEPARATOR = "\x1f"
"""Stands for the separator of a file with one column."""
_SEPARATORS = ("\t", ";", "|", ",", " ")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
_SNIFFED_LINES = 120
_SNIFFED_CHARACTERS = 2_000
_BATCH_ROWS = 50_000
_MOST_ODD_ROWS = 1_000
"""With more rows of another width than this, the file is no table with titles and footers."""


def read_bytes(path: Path, label: str) -> bytes:
    """The file's content, unpacked if it is a .gz. Its size is checked before any is kept."""
    is_packed = path.suffix.lower() == ".gz"
    size = 0 if is_packed else path.stat().st_size
    if is_packed:
        with pa.input_stream(path, "gzip") as stream:
            while size <= MOST_BYTES and (chunk := stream.read(1 << 24)):
                size += len(chunk)
    if size > MOST_BYTES:
        raise InputError(f"{label}: over the limit of 2 GB of text. Save it as Parquet.")
    with pa.input_stream(path, "gzip") if is_packed else path.open("rb") as stream:
        return bytes(stream.read(size))


def decode(data: bytes, label: str, spec: DatasetSpec) -> str:
    try:
        return data.decode(spec.encoding or "utf-8-sig").removeprefix("\ufeff")
    except LookupError:
        raise spec.where.at("encoding").error(
            f"unknown encoding {quoted(spec.encoding)}. Usual ones are cp1252, latin-1 and utf-16."
        ) from None
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        message = (
            f"{label}, row {row}: this is not {spec.encoding or 'UTF-8'} text. "
            "Save the file as UTF-8"
        )
        if not spec.name:  # A leaderboard is no dataset, and has no keys.
            raise InputError(f"{message}.") from None
        raise InputError(f"{message}, or set `encoding`, such as cp1252 or utf-16.") from None


def split_text(text: str, label: str, spec: DatasetSpec) -> tuple[list[Column], str]:
    """The columns and the separator. A cell is null where its row ended before it."""
    if re.match(r"(?i)\s*(\[?\s*\{|<(\?xml|!doctype|html))", text[:1000]):
        raise InputError(f"{label}: this is JSON, XML or HTML. Save the table as CSV.")
    if "\0" in text:
        raise InputError(f"{label}: this is not plain text. If it is UTF-16, set `encoding`.")
    lines = _first_lines(text, spec)
    separator = _stated_separator(spec) or _find_separator(lines, label, spec)
    # Arrow is several times faster, but takes neither many ragged rows nor spaces before a quote.
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    columns = None if padded else _split_rectangle(text, separator, label)
    columns = columns or _split_ragged(text, separator, label)
    if '"' in text:
        _check_quotes(columns, separator, label)
    return columns, separator


def _first_lines(text: str, spec: DatasetSpec) -> list[str]:
    """The starts of the table's first lines that are not empty, by which to find the separator."""
    first = 1 if spec.header == "none" else min(spec.header, default=1)
    found = islice(re.finditer("[^\r\n]*(?:\r\n?|\n|$)", text), int(first) - 1, spec.last_row)
    lines = (match[0].strip(" \r\n")[:_SNIFFED_CHARACTERS] for match in found)
    return list(islice(filter(None, lines), _SNIFFED_LINES))


def _stated_separator(spec: DatasetSpec) -> str | None:
    separator = _SEPARATOR_NAMES.get((spec.separator or "").lower(), spec.separator)
    if separator and (len(separator) > 1 or not separator.isascii() or separator in '"\r\n\0'):
        raise spec.where.at("separator").error(
            f"the separator {quoted(separator)} is not one character such as ';', `tab` or `space`."
        )
    return separator


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(_rows([line], separator), [])]


def _find_separator(lines: list[str], label: str, spec: DatasetSpec) -> str:
    """The separator that leaves the most text in cells that read as numbers and dates.

    Spaces also stand inside names and dates, so they count only where nothing else separates.
    """

    def score(separator: str) -> int:
        rows = [row for line in lines if len(row := _cells(line, separator)) > 1]
        if 2 * len(rows) < len(lines) and len(rows) < 3:
            return 0
        return sum(len(cell) + 1 for row in rows for cell in row if is_datum(cell))

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS[:-1], key=scores.__getitem__)
    if not scores[best]:
        best = " "
    if not scores[best] or _is_one_column(lines, best, label, spec):
        return NO_SEPARATOR
    # A line such as '2020-01 1,5' splits into numbers and dates either way. A header can tell.
    either = [
        line
        for line in lines
        if f"{best} " not in line and " " in line and all(map(is_datum, _cells(line, " ")))
    ]
    header = "".join(lines[: lines.index(either[0])][-1:]) if either else ""
    if best != " " and 2 * len(either) > len(lines) and best not in header:
        raise KeyNeededError(
            f"{label}: in lines such as {quoted(either[0])}, spaces or '{best}' could "
            f"separate the columns. Set `separator: space` or `separator: '{best}'`.",
            separator="space",
        )
    return best


def _is_one_column(lines: list[str], separator: str, label: str, spec: DatasetSpec) -> bool:
    """Whether lines such as 12,5 are one number each, and not two columns."""
    numbers = [line for line in lines if kind_of(_cells(line, NO_SEPARATOR)[0]) == "number"]
    if 2 * len(numbers) <= len(lines):
        return False
    if any(len(_cells(line, separator)) == 1 for line in numbers):
        return True
    if above := lines[: lines.index(numbers[0])]:
        return separator == " " or len(_cells(above[-1], separator)) == 1
    if spec.decimal or spec.layout or spec.time or spec.value:
        return bool(spec.decimal)
    name = "space" if separator == " " else f"'{separator}'"
    raise InputError(
        f"{label}: {quoted(numbers[0])} could be one number or several columns. For one number, "
        f"set `decimal` to its decimal mark; for columns, set `separator: {name}`."
    )


def _check_size(width: int, height: int, label: str) -> None:
    if width > MOST_COLUMNS or width * height > MOST_CELLS:
        raise InputError(
            f"{label}: {width:,} columns are too many; the limits are {MOST_COLUMNS:,} columns "
            f"and {MOST_CELLS:,} cells. Check `separator`, or use a row for each value."
        )


def _split_rectangle(text: str, separator: str, label: str) -> list[Column] | None:
    """The columns of a file whose rows are equally wide, but for a few. None for any other."""
    start = max(text.rfind(ending, 0, len(text) // 2) for ending in "\r\n") + 1
    line = next(re.compile("[^\r\n]+|$").finditer(text, start)).group()
    width = re.sub('"[^"]*"', "", line).count(separator) + 1
    _check_size(width, 1, label)
    names, odd_rows = [str(index) for index in range(width)], dict[int, str]()

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        odd_rows[row.number - 1] = row.text
        return "skip" if len(odd_rows) <= _MOST_ODD_ROWS else "error"

    # Arrow can say where an odd row stands only if it reads on one thread.
    for handler in (None, set_aside):
        with suppress(pa.ArrowInvalid, OverflowError):
            table = pyarrow.csv.read_csv(
                pa.BufferReader(text.encode()),
                pyarrow.csv.ReadOptions(
                    column_names=names,
                    block_size=max(1 << 22, 200 * len(line)),
                    use_threads=handler is None,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=separator,
                    newlines_in_values='"' in text,
                    ignore_empty_lines=False,
                    invalid_row_handler=handler,
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False, column_types=dict.fromkeys(names, pa.string())
                ),
            )
            columns = [column.combine_chunks() for column in table.columns]
            return _with_rows(columns, odd_rows, separator, label) if odd_rows else columns
    return None


def _with_rows(
    columns: list[Column], rows: dict[int, str], separator: str, label: str
) -> list[Column] | None:
    """The columns with these rows put in at their places. None if the two parsers disagree."""
    added, height = _split_ragged("\n".join(rows.values()), separator, label), len(columns[0])
    if not height or len(added[0]) != len(rows):
        return None
    _check_size(len(added), height, label)
    places = np.array(list(rows)) - np.arange(len(rows))
    order = np.insert(np.arange(height), places, height + np.arange(len(rows)))
    return [column.take(order) for column in _stacked([columns, added])]


def _split_ragged(text: str, separator: str, label: str) -> list[Column]:
    batches: list[list[Column]] = []
    rows, width, height = _rows(io.StringIO(text, newline=""), separator), 0, 0
    try:
        while batch := list(islice(rows, _BATCH_ROWS)):
            width, height = max(width, 1, *map(len, batch)), height + len(batch)
            _check_size(width, height, label)
            transposed = list(zip_longest(*batch)) or [(None,) * len(batch)]
            batches.append([pa.array(cells, pa.string()) for cells in transposed])
    except csv.Error:
        raise InputError(
            f"{label}: a cell runs on for pages. Look for a quotation mark that is never closed, "
            "or set `separator`."
        ) from None
    return _stacked(batches)


def _stacked(parts: list[list[Column]]) -> list[Column]:
    """The rows of these parts, one below the other, with nulls to the right of the narrower."""
    width = max(map(len, parts), default=0)
    padded = (part + [pa.nulls(len(part[0]), pa.string())] * (width - len(part)) for part in parts)
    return [pa.concat_arrays(cells) for cells in zip(*padded, strict=True)]


def _check_quotes(columns: list[Column], separator: str, label: str) -> None:
    """Refuse a stray quotation mark. It swallows the rows after it, and no parser objects."""
    for cells in (cells for cells in columns if not all_above(cells, "\r")):
        for row in np.flatnonzero(matches(cells, "[\r\n]"))[:_SNIFFED_LINES]:
            for line in cells[row].as_py().splitlines()[1:3]:
                inner = _cells(line[:_SNIFFED_CHARACTERS], separator)
                if len(inner) == len(columns) and any(map(is_datum, inner)):
                    raise InputError(
                        f"{label}, row {row + 1}: a quotation mark opens here and takes in the "
                        "rows below. Remove or close it."
                    )
