"""Reading a spreadsheet into columns of cells."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile, is_zipfile

import pyarrow as pa
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from bench.core.errors import InputError, suggest
from bench.core.specs import DatasetSpec
from bench.data.reading.advice import KeyNeededError
from bench.data.reading.cells import as_text, folded, is_datum
from bench.data.reading.table import SAMPLE, Column
from bench.data.wording import listed, quoted

MOST_CELLS = 100_000_000
"""Calamine's own limit, which it applies before it lays a sheet out."""
MOST_SPARSE_CELLS = 5_000_000
MOST_CELLS_PER_FILLED = 20
"""Calamine takes 32 bytes for every cell of a sheet's span, so a large one must not be empty."""
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>\s*<[^/]')
_MARKS_OF_1904 = {
    "xl/workbook.xml": rb"date1904=.(1|true)",
    "content.xml": rb"null-date [^>]*date-value=.1904",
}
"""How .xlsx and .ods say that they count days from 1904."""
_XLS_MARK_OF_1904 = b"\x22\x00\x02\x00\x01\x00\x0e\x00\x02\x00"
"""The record Date1904 with the value 1, and the start of the record that follows it."""
_REMEMBERED_CELLS = 100_000
_LEAST_DATA_ROWS = 4
"""A sheet with fewer rows of numbers is a cover or a page of notes."""


def read_workbook(path: Path, label: str, spec: DatasetSpec) -> tuple[list[Column], str]:
    """The columns of the sheet that holds the data, and its name."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            merges = path.suffix.lower() != ".ods"
            names = _sheet_names(book, label, spec)
            if path.suffix.lower() in (".xlsx", ".xlsm"):
                _check_spans(path, label, names)
            sheets = {
                name: _cells(book.get_sheet_by_name(name, load_merged_cells=merges), label, spec)
                for name in names
            }
    except (CalamineError, BadZipFile, ElementTree.ParseError) as error:
        if "limit exceeded" in str(error):
            raise _too_large(label) from None
        raise InputError(
            f"{label}: cannot be read as a workbook ({error}). Save it again as .xlsx or .csv."
        ) from None
    sizes = {name: _count_data(rows) for name, rows in sheets.items()}
    tables = [name for name in sheets if sizes[name] >= _LEAST_DATA_ROWS]
    if len(tables) > 1:
        raise KeyNeededError(
            f"{label}: the sheets {listed(tables)} hold data. Set `sheet` to one.", sheet=tables[0]
        )
    name = max(sizes, key=sizes.__getitem__, default="")
    columns = zip(*sheets.get(name, []), strict=True)
    return [pa.array(cells, pa.string()) for cells in columns], name


def day_zero(path: Path) -> str:
    """The date that the workbook's day numbers count from. Calamine does not tell."""
    if path.suffix.lower() == ".xls" or not is_zipfile(path):
        from_1904 = _XLS_MARK_OF_1904 in path.read_bytes()
    else:
        with ZipFile(path) as archive:
            parts = _MARKS_OF_1904.keys() & archive.namelist()
            from_1904 = any(re.search(_MARKS_OF_1904[part], archive.read(part)) for part in parts)
    return "1904-01-01" if from_1904 else "1899-12-30"


def _check_spans(path: Path, label: str, names: list[str]) -> None:
    """Refuse a sheet of an .xlsx that a far cell stretches, before any memory is spent on it."""
    with ZipFile(path) as archive:
        for name, part in _sheet_parts(archive).items():
            if name not in names:
                continue
            filled, lowest, rightmost, rest = 0, (b"A", b"1"), (b"A", b"1"), b""
            with archive.open(part) as stream:
                while chunk := stream.read(1 << 22):
                    whole_rows, _, rest = (rest + chunk).rpartition(b"row>")
                    cells = _FILLED_CELL.findall(whole_rows)
                    filled += len(cells)
                    lowest = cells[-1] if cells else lowest
                    columns = [rightmost, *dict(cells).items()]
                    rightmost = max(columns, key=lambda cell: _column_number(cell[0]))
            span = int(lowest[1]) * _column_number(rightmost[0])
            if span > max(MOST_SPARSE_CELLS, MOST_CELLS_PER_FILLED * filled):
                far = dict.fromkeys(b"".join(cell).decode() for cell in (lowest, rightmost))
                raise InputError(
                    f"{label}, sheet '{name}': its {filled:,} filled cells are spread over "
                    f"{span:,}, as far as {' and '.join(far)}. Delete stray cells far from the "
                    "table, or set `sheet` to another."
                )


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    """The member of an .xlsx archive that holds each sheet, by the sheet's name."""
    members = archive.namelist()
    if not {"xl/workbook.xml", "xl/_rels/workbook.xml.rels"} <= set(members):
        return {}
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    parts = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        target = targets.get(link, "")
        parts[sheet.get("name", "")] = target[1:] if target.startswith("/") else f"xl/{target}"
    return {name: part for name, part in parts.items() if part in members}


def _column_number(letters: bytes) -> int:
    """1 for A, and 27 for AA."""
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def _sheet_names(book: Any, label: str, spec: DatasetSpec) -> list[str]:
    """The sheet that the key names, or else all the visible ones."""
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if spec.sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    by_key = {str(n): name for n, name in enumerate(names, 1)} | {folded(n): n for n in names}
    if folded(spec.sheet) not in by_key:
        raise spec.where.at("sheet").error(
            f"{label} has no sheet {quoted(spec.sheet)}. {suggest(spec.sheet, names)}"
        )
    return [by_key[folded(spec.sheet)]]


def _too_large(label: str) -> InputError:
    return InputError(
        f"{label}: a sheet spans more than the limit of {MOST_CELLS:,} cells. Delete stray cells "
        "far from the table, or set `sheet` to another."
    )


def _cells(sheet: Any, label: str, spec: DatasetSpec) -> list[list[str]]:
    """The sheet's rows as text, from A1."""
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
        raise _too_large(label)  # Calamine counts from the first cell in use, and we from A1.
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    _mend_midnights(cells)
    # Most cells repeat another, such as an id or a date, so each distinct one is converted once.
    text_of = lru_cache(_REMEMBERED_CELLS, typed=True)(partial(_text, decimal=spec.decimal))
    # An error such as #DIV/0! keeps its text, and so is not taken for an empty cell.
    rows = [
        row
        if row.count("") == len(row)
        else [cell.value if type(cell) is CellError else text_of(cell) for cell in row]
        for row in cells
    ]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        # A label merged down a column belongs to each of its rows; a number is there only once.
        inside = top < len(rows) and left == right < len(rows[top])
        if inside and (left == 0 or not isinstance(cells[top][left], float)):
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _mend_midnights(rows: list[list[Any]]) -> None:
    """In a column of times of day, turn the date that Calamine makes of 24:00 back into a time."""
    clocks = {at for row in rows[:SAMPLE] for at, cell in enumerate(row) if isinstance(cell, time)}
    for row in rows if clocks else []:
        for at in clocks:
            if row[at] in (date(1900, 1, 1), date(1904, 1, 2)):
                row[at] = timedelta(days=1)


def _text(cell: Any, decimal: str | None) -> str:
    if isinstance(cell, float):
        return as_text(cell, decimal)
    # Times that were dragged down a column drift by milliseconds, so they are rounded.
    if isinstance(cell, datetime) and cell.microsecond:
        cell = (cell + timedelta(milliseconds=500)).replace(microsecond=0)
    if isinstance(cell, time):
        cell = datetime.combine(date.min, cell) - datetime.min
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    return as_text(cell, decimal)


def _count_data(rows: list[list[str]]) -> int:
    """How many rows have a number or a date, or how many one row has if that is more."""
    counts = [sum(map(is_datum, row[:SAMPLE])) for row in rows[:SAMPLE]]
    return max([sum(map(bool, counts)), *counts])
