"""From a spreadsheet to columns of cells."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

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
from bench.data.reading.cells import as_text, folded, is_datum
from bench.data.reading.table import SAMPLE, Column
from bench.data.wording import listed, quoted

MOST_CELLS = 100_000_000
"""Calamine's own limit, which it applies before it lays a sheet out."""
_LEAST_DATA_ROWS = 4
"""A sheet with fewer rows of numbers is a cover or a page of notes."""


def read_workbook(path: Path, label: str, spec: DatasetSpec) -> tuple[list[Column], str]:
    """The columns of the sheet that holds the data, and its name."""
    try:
        with CalamineWorkbook.from_path(path) as book:
            merges = path.suffix.lower() != ".ods"
            sheets = {
                name: _cells(book.get_sheet_by_name(name, load_merged_cells=merges), label, spec)
                for name in _sheet_names(book, label, spec)
            }
    except CalamineError as error:
        if "limit exceeded" in str(error):
            raise _too_large(label) from None
        raise InputError(
            f"{label}: cannot be read as a workbook ({error}). Save it again as .xlsx or .csv."
        ) from None
    sizes = {name: _count_data(rows) for name, rows in sheets.items()}
    tables = [name for name in sheets if sizes[name] >= _LEAST_DATA_ROWS]
    if len(tables) > 1:
        raise InputError(f"{label}: the sheets {listed(tables)} hold data. Set `sheet` to one.")
    name = max(sizes, key=sizes.__getitem__, default="")
    columns = zip(*sheets.get(name, []), strict=True)
    return [pa.array(cells, pa.string()) for cells in columns], name


def _sheet_names(book: Any, label: str, spec: DatasetSpec) -> list[str]:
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
    if sheet.end and (sheet.end[0] + 1) * (sheet.end[1] + 1) > MOST_CELLS:
        raise _too_large(label)  # Calamine counts from the first cell in use, and we from A1.
    cells = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    rows = [row if row.count("") == len(row) else [_text(c, spec) for c in row] for row in cells]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        # A label merged down a column belongs to each of its rows; a number is there only once.
        inside = top < len(rows) and left == right < len(rows[top])
        if inside and (left == 0 or not isinstance(cells[top][left], float)):
            for row in rows[top : bottom + 1]:
                row[left] = rows[top][left]
    return rows


def _text(cell: Any, spec: DatasetSpec) -> str:
    if isinstance(cell, datetime) and cell.microsecond:
        # Times that were dragged down a column drift by milliseconds.
        cell = (cell + timedelta(milliseconds=500)).replace(microsecond=0)
    # An error such as #DIV/0! keeps its text, and so is not taken for an empty cell.
    return as_text(cell.value if isinstance(cell, CellError) else cell, spec.decimal)


def _count_data(rows: list[list[str]]) -> int:
    """Rows with a number or a date, or the most of them in one row if the sheet lies sideways."""
    counts = [sum(map(is_datum, row[:SAMPLE])) for row in rows[:SAMPLE]]
    return max([sum(map(bool, counts)), *counts])
