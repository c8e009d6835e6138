"""Tables as an Excel workbook, in which text stays text and is never a formula."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any

import pandas as pd

from bench.core.errors import InputError

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
"""What a sheet holds in Excel."""
_LONGEST_NAME = 31
_NOT_IN_A_NAME = re.compile(r"[\[\]:*?/\\\x00-\x1f']")
_WIDTHS = (10, 60)
"""The narrowest and the widest column, in characters."""
_ROWS_MEASURED = 1_000


@dataclass(frozen=True)
class Sheet:
    name: str
    labels: pd.DataFrame
    """The columns that say what a row is. They stay in view, as does the header."""
    numbers: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns to their right."""


def check_sheet_size(rows: int, columns: int) -> None:
    if rows >= MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and this one needs "
            f"{rows + 1:,} and {columns:,}. End the name of --out in .csv."
        )


def save_workbook(sheets: Sequence[Sheet], path: Path) -> None:
    """Rows are streamed through temporary files beside `path`, so memory stays small."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    for sheet in sheets:
        check_sheet_size(len(sheet.labels), sheet.labels.shape[1] + sheet.numbers.shape[1])
    try:
        with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
            for sheet, name in zip(sheets, _legal_names(sheets), strict=True):
                _write_sheet(book, book.add_worksheet(name), sheet)
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError behind it


def _write_sheet(book: Any, page: Any, sheet: Sheet) -> None:
    columns = [
        (name, cells) for part in (sheet.labels, sheet.numbers) for name, cells in part.items()
    ]
    heading = book.add_format({"bold": True, "bottom": 1, "num_format": "@"})
    right = book.add_format({"bold": True, "bottom": 1, "num_format": "@", "align": "right"})
    text = book.add_format({"num_format": "@"})
    sizes = sheet.numbers.select_dtypes("float64").abs().to_numpy()
    is_small = ((sizes > 0) & (sizes < 0.01)).any(axis=1) & ~(sizes >= 1).any(axis=1)
    amounts = book.add_format({"num_format": "#,##0.00"})
    labels = sheet.labels.shape[1]
    for at, (name, cells) in enumerate(columns):
        shown = (
            f"{cell:,.2f}" if isinstance(cell, float) else str(cell)
            for cell in cells[:_ROWS_MEASURED]
        )
        longest = max(map(len, [str(name), *shown]))
        page.set_column(at, at, min(max(longest + 3, _WIDTHS[0]), _WIDTHS[1]))
        _write_text(page, 0, at, str(name), heading if at < labels else right)
    rows = zip(*(cells.tolist() for _, cells in columns), strict=True)
    for row, cells in enumerate(rows, start=1):
        # Two decimals would show a row of small rates as zeros.
        decimals = None if len(is_small) and is_small[row - 1] else amounts
        for at, cell in enumerate(cells):
            if isinstance(cell, str):
                _write_text(page, row, at, cell, text)
            elif isinstance(cell, bool):
                page.write_boolean(row, at, cell)
            elif isinstance(cell, int | float) and isfinite(cell):
                is_amount = at >= labels and isinstance(cell, float)
                page.write_number(row, at, cell, decimals if is_amount else None)
    page.freeze_panes(1, labels if sheet.numbers.shape[1] else 0)
    page.autofilter(0, 0, len(sheet.labels), labels - 1)


def _write_text(page: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>"):  # XlsxWriter would take it for markup, and write it unescaped
        page.write_rich_string(row, column, *text[:2], text[2:], style)
    elif text:
        page.write_string(row, column, text, style)


def _legal_names(sheets: Sequence[Sheet]) -> list[str]:
    """Excel's names are short, lack some marks, and must differ in more than their case."""
    names: dict[str, str] = {}
    for number, sheet in enumerate(sheets, start=1):
        name = _NOT_IN_A_NAME.sub("_", sheet.name)[:_LONGEST_NAME]
        while name.lower() in names:
            name = f"{number} {name}"[:_LONGEST_NAME]
        names[name.lower()] = name
    return list(names.values())
