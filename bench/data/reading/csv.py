"""From a text file to columns of cells, with no view yet on which row is the header."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise, zip_longest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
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
_FRAME_CHARACTERS = 20_000
_BATCH_ROWS = 50_000


def read_text(path: Path, label: str, spec: DatasetSpec) -> str:
    data = bytearray()
    with pa.input_stream(path, "gzip" if path.suffix.lower() == ".gz" else None) as stream:
        while chunk := stream.read(1 << 24):
            data += chunk
            if len(data) > MOST_BYTES:
                raise InputError(f"{label}: over the limit of 2 GB of text. Save it as Parquet.")
    try:
        return data.decode(spec.encoding or "utf-8-sig").removeprefix("\ufeff")
    except LookupError:
        raise spec.where.at("encoding").error(
            f"unknown encoding {quoted(spec.encoding)}. Usual ones are cp1252, latin-1 and utf-16."
        ) from None
    except UnicodeError as error:
        row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        # Only a dataset has keys; a leaderboard has no name and none.
        key = ", or set `encoding`, such as cp1252 or utf-16" if spec.name else ""
        raise InputError(
            f"{label}, row {row}: this is not {spec.encoding or 'UTF-8'} text. "
            f"Save the file as UTF-8{key}."
        ) from None


def split_text(text: str, label: str, spec: DatasetSpec) -> tuple[list[Column], str]:
    """The columns, null where a row ended before them, and the separator."""
    if re.match(r"(?i)\s*(\[?\s*\{|<(\?xml|!doctype|html))", text[:1000]):
        raise InputError(f"{label}: this is JSON, XML or HTML. Save the table as CSV.")
    if "\0" in text:
        raise InputError(f"{label}: this is not plain text. If it is UTF-16, set `encoding`.")
    lines = [
        line.strip(" ") for line in re.split("[\r\n]+", text[:1_000_000], maxsplit=_SNIFFED_LINES)
    ]
    lines = [line[:_SNIFFED_CHARACTERS] for line in lines[:_SNIFFED_LINES] if line]
    separator = _stated(spec) or _sniff(lines, label, spec)
    padded = separator == " " or any(f'{separator} "' in line for line in lines)
    columns = (
        (not padded and _split_rectangle(text, separator, label))
        or (not padded and _split_framed(text, separator, label))
        or _split_ragged(text, separator, label)
    )
    if '"' in text:
        _check_quotes(columns, separator, label)
    return columns, separator


def _stated(spec: DatasetSpec) -> str | None:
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


def _sniff(lines: list[str], label: str, spec: DatasetSpec) -> str:
    """The separator that leaves the most of the text in cells that read as numbers and dates."""

    def score(separator: str) -> int:
        rows = [row for line in lines if len(row := _cells(line, separator)) > 1]
        if 2 * len(rows) < len(lines) and len(rows) < 3:
            return 0
        return sum(len(cell) + 1 for row in rows for cell in row if is_datum(cell))

    scores = {separator: score(separator) for separator in _SEPARATORS}
    best = max(_SEPARATORS[:-1], key=scores.__getitem__)
    if scores[" "] > scores[best] and (not scores[best] or _spaced(lines, best)):
        best = " "
    whole = [line for line in lines if kind_of(_cells(line, NO_SEPARATOR)[0]) == "number"]
    if not scores[best] or (
        2 * len(whole) > len(lines) and _one_column(lines, whole, best, label, spec)
    ):
        return NO_SEPARATOR
    return best


def _spaced(lines: list[str], rival: str) -> bool:
    """Spaces also stand inside names and dates, so to beat a rival they must leave no doubt."""
    clean = [all(map(is_datum, _cells(line, " "))) for line in lines]
    if 2 * sum(clean) <= len(lines):
        return False
    first = clean.index(True)
    return not first or rival not in lines[first - 1]


def _one_column(
    lines: list[str], numbers: list[str], separator: str, label: str, spec: DatasetSpec
) -> bool:
    """Whether lines such as 12,5 are one number each, and not two columns."""
    rows = [_cells(line, separator) for line in numbers]
    if all(len(row) == 1 for row in rows):
        return True
    above = lines[: lines.index(numbers[0])]
    if above and separator != " ":
        return len(_cells(above[-1], separator)) == 1 or any(len(row) == 1 for row in rows)
    firsts = [int(row[0]) for row in rows if row[0].isdecimal() and len(row) > 1]
    if len(firsts) == len(rows) and all(b == a + 1 for a, b in pairwise(firsts)):
        return False
    if above or spec.decimal or any(len(row) == 1 for row in rows):
        return True
    if spec.layout or spec.time or spec.value:
        return False
    raise InputError(
        f"{label}: {quoted(numbers[0])} could be one number or several columns. For one number, "
        f"set `decimal` to its decimal mark; for columns, set `separator: '{separator}'`."
    )


def _check_size(width: int, height: int, label: str) -> None:
    if width > MOST_COLUMNS or width * height > MOST_CELLS:
        raise InputError(
            f"{label}: {width:,} columns are too many; the limits are {MOST_COLUMNS:,} columns "
            f"and {MOST_CELLS:,} cells. Check `separator`, or use a row for each value."
        )


def _split_rectangle(text: str, separator: str, label: str) -> list[Column] | None:
    """The fast path, for a file whose rows are all as wide as its first."""
    first = re.match("[^\r\n]*", text)
    line = first.group() if first else ""
    width = re.sub('"[^"]*"', "", line).count(separator) + 1
    _check_size(width, 1, label)
    names = [str(index) for index in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 22, 200 * len(line))),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values='"' in text, ignore_empty_lines=False
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except (pa.ArrowInvalid, OverflowError):
        return None
    return [column.combine_chunks() for column in table.columns]


def _split_framed(text: str, separator: str, label: str) -> list[Column] | None:
    """A large file that is ragged only at its ends, for a title or a footer, is still read fast."""
    if len(text) < 4 * _FRAME_CHARACTERS:
        return None
    start = text.find("\n", _FRAME_CHARACTERS) + 1
    stop = text.rfind("\n", 0, -_FRAME_CHARACTERS) + 1
    inside_quotes = text.count('"', 0, start) % 2 or text.count('"', stop) % 2
    if not 0 < start < stop or inside_quotes:
        return None
    if not (middle := _split_rectangle(text[start:stop], separator, label)):
        return None
    head, tail = (_split_ragged(end, separator, label) for end in (text[:start], text[stop:]))
    return _stacked([head, middle, tail])


def _split_ragged(text: str, separator: str, label: str) -> list[Column]:
    batches: list[list[Column]] = []
    rows, width, height = _rows(io.StringIO(text, newline=""), separator), 0, 0
    try:
        while batch := list(islice(rows, _BATCH_ROWS)):
            width, height = max(width, *map(len, batch)), height + len(batch)
            _check_size(width, height, label)
            columns = list(zip_longest(*batch)) or [(None,) * len(batch)]
            batches.append([pa.array(cells, pa.string()) for cells in columns])
    except csv.Error:
        raise InputError(
            f"{label}: a cell runs on for pages. Look for a quotation mark that is never closed, "
            "or set `separator`."
        ) from None
    return _stacked(batches)


def _stacked(parts: list[list[Column]]) -> list[Column]:
    def cells(part: list[Column], at: int) -> Column:
        return part[at] if at < len(part) else pa.nulls(len(part[0]), pa.string())

    width = max(map(len, parts), default=0)
    return [pa.concat_arrays([cells(part, at) for part in parts]) for at in range(width)]


def _check_quotes(columns: list[Column], separator: str, label: str) -> None:
    """A stray quotation mark swallows the rows after it, and no parser objects."""
    for cells in (cells for cells in columns if not all_above(cells, "\r")):
        for row in np.flatnonzero(matches(cells, "[\r\n]"))[:_SNIFFED_LINES]:
            for line in cells[row].as_py().splitlines()[1:3]:
                inner = _cells(line[:_SNIFFED_CHARACTERS], separator)
                if len(inner) == len(columns) and any(map(is_datum, inner)):
                    raise InputError(
                        f"{label}, row {row + 1}: a quotation mark opens here and takes in the "
                        "rows below. Remove or close it."
                    )
