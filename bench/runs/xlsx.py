"""Tables as an Excel workbook, in which text stays text and is never a formula.

XlsxWriter lays out the workbook. The cells are added here, a column at a time, since writing them
one by one takes many times as long as all the rest of a forecast.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from io import BytesIO
from math import isfinite, prod
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Floats
from bench.core.errors import InputError

MOST_ROWS, MOST_COLUMNS = 1_048_576, 16_384
"""What a sheet holds in Excel."""
_LONGEST_NAME, _LONGEST_TEXT = 31, 32_767
_NOT_IN_A_NAME = re.compile(r"[\[\]:*?/\\\x00-\x1f']")
_WIDTHS = (10, 60)
"""The narrowest and the widest column, in characters."""
_ROWS_MEASURED = 1_000
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
"""What Excel spells as `_x000D_`: control characters, and the start of text that looks so."""
_HEADING = {"bold": True, "bottom": 1, "num_format": "@"}
_STYLES = {
    "label": _HEADING,
    "heading": _HEADING | {"align": "right"},
    "text": {"num_format": "@"},
    "amount": {"num_format": "#,##0.00"},
}
_CELLS_AT_ONCE = 200_000
_CELLS_IN_A_ZIP = 10_000_000
"""A sheet with more may pass 2 GB, and so need the form of zip that older programs cannot read."""


@dataclass(frozen=True)
class Sheet:
    name: str
    labels: pd.DataFrame
    """The columns that say what a row is. They stay in view, as does the header."""
    numbers: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The columns to their right."""

    @property
    def columns(self) -> list[tuple[str, pd.Series]]:
        return [(str(name), cells) for name, cells in (*self.labels.items(), *self.numbers.items())]

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, without the header, and of columns."""
        return len(self.labels), self.labels.shape[1] + self.numbers.shape[1]


def check_sheet_size(rows: int, columns: int) -> None:
    if rows >= MOST_ROWS or columns > MOST_COLUMNS:
        raise InputError(
            f"A sheet holds {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns, and this one needs "
            f"{rows + 1:,} and {columns:,}. End the name of --out in .csv."
        )


def save_workbook(sheets: Sequence[Sheet], path: Path) -> None:
    """Write the sheets to an .xlsx file.

    The rows are streamed into the file, so memory stays small.
    """
    for sheet in sheets:
        check_sheet_size(*sheet.shape)
    empty, styles = _empty_workbook(sheets)
    by_part = {f"xl/worksheets/sheet{n}.xml": sheet for n, sheet in enumerate(sheets, start=1)}
    with ZipFile(empty) as source, ZipFile(path, "w", ZIP_DEFLATED, compresslevel=2) as book:
        for name in source.namelist():
            if name not in by_part:
                book.writestr(name, source.read(name))
                continue
            sheet = by_part[name]
            with book.open(name, "w", force_zip64=prod(sheet.shape) > _CELLS_IN_A_ZIP) as part:
                part.writelines(_filled(source.read(name).decode(), sheet, styles))


def _empty_workbook(sheets: Sequence[Sheet]) -> tuple[BytesIO, dict[str, int]]:
    """The sheets with their widths, panes and filters but no cell, and the number of each style."""
    from xlsxwriter import Workbook

    with Workbook(file := BytesIO(), {"in_memory": True}) as book:
        formats = {name: book.add_format(style) for name, style in _STYLES.items()}
        # A workbook holds only the styles that have been given a number.
        styles = {name: style._get_xf_index() for name, style in formats.items()}
        for sheet, name in zip(sheets, _legal_names(sheets), strict=True):
            page, labels = book.add_worksheet(name), sheet.labels.shape[1]
            for at, (heading, cells) in enumerate(sheet.columns):
                page.set_column(at, at, _width(heading, cells))
            page.freeze_panes(1, labels if sheet.numbers.shape[1] else 0)
            page.autofilter(0, 0, len(sheet.labels), labels - 1)
    return file, styles


def _width(heading: str, cells: pd.Series) -> int:
    shown = (
        f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in cells[:_ROWS_MEASURED]
    )
    return min(max(max(map(len, [heading, *shown])) + 3, _WIDTHS[0]), _WIDTHS[1])


def _filled(empty: str, sheet: Sheet, styles: Mapping[str, int]) -> Iterator[bytes]:
    """A sheet's XML, some rows at a time, from that of the `empty` sheet."""
    from xlsxwriter.utility import xl_col_to_name

    (rows, width), labels = sheet.shape, sheet.labels.shape[1]
    letters = [xl_col_to_name(at) for at in range(width)]
    extent = f'<dimension ref="A1:{letters[-1]}{rows + 1}"/>'
    before, after = empty.replace('<dimension ref="A1"/>', extent).split("<sheetData/>")
    headings = [
        pa.array([_cell(heading, styles["label" if at < labels else "heading"])])
        for at, (heading, _) in enumerate(sheet.columns)
    ]
    yield f"{before}<sheetData>".encode() + _rows(1, letters, headings)

    sizes = sheet.numbers.select_dtypes("float64").abs().to_numpy()
    # Two decimals would show a row of small rates as zeros.
    is_small = ((sizes > 0) & (sizes < 0.01)).any(axis=1) & ~(sizes >= 1).any(axis=1)
    columns, at_once = [cells for _, cells in sheet.columns], max(_CELLS_AT_ONCE // width, 100)
    for first in range(0, rows, at_once):
        span = slice(first, first + at_once)
        cells = [
            _amounts(column.to_numpy()[span], is_small[span], styles["amount"])
            if at >= labels and column.dtype == np.float64
            else _cells(column.iloc[span], styles["text"])
            for at, column in enumerate(columns)
        ]
        yield _rows(first + 2, letters, cells)
    yield f"</sheetData>{after}".encode()


def _rows(first: int, letters: list[str], columns: list[pa.Array]) -> bytes:
    """The XML of the rows from number `first` on. A column holds what follows `<c r="A1"`."""
    numbers = pa.array(np.arange(first, first + len(columns[0]))).cast(pa.string())
    cells = [
        _joined(f'<c r="{letter}', numbers, '"', column).fill_null("")
        for letter, column in zip(letters, columns, strict=True)
    ]
    return "".join(_joined('<row r="', numbers, '">', *cells, "</row>").to_pylist()).encode()


def _joined(*parts: str | pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def _amounts(numbers: Floats, plain: Bools, style: int) -> pa.Array:
    digits = pa.array(numbers + 0.0, mask=~np.isfinite(numbers)).cast(pa.string())
    return _joined(pc.if_else(plain, "><v>", f' s="{style}"><v>'), digits, "</v></c>")


def _cells(column: pd.Series, text_style: int) -> pa.Array:
    codes, distinct = pd.factorize(column)
    cells = [None, *(_cell(value, text_style) for value in distinct.tolist())]
    return pa.array(cells, pa.string()).take(codes + 1)


def _cell(value: object, text_style: int) -> str | None:
    """None for a cell that stays empty."""
    if isinstance(value, str) and value:
        text = _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", value[:_LONGEST_TEXT])
        inline = f'<is><t xml:space="preserve">{escape(text, quote=False)}</t></is>'
        return f' s="{text_style}" t="inlineStr">{inline}</c>'
    if isinstance(value, bool):
        return f' t="b"><v>{value:d}</v></c>'
    return f"><v>{value}</v></c>" if isinstance(value, int | float) and isfinite(value) else None


def _legal_names(sheets: Sequence[Sheet]) -> list[str]:
    """A name for each sheet that Excel accepts.

    Excel's names are short, lack some marks, and must differ in more than their case.
    """
    names: dict[str, str] = {}
    for number, sheet in enumerate(sheets, start=1):
        name = _NOT_IN_A_NAME.sub("_", sheet.name)[:_LONGEST_NAME]
        while name.lower() in names:
            name = f"{number} {name}"[:_LONGEST_NAME]
        names[name.lower()] = name
    return list(names.values())
