"""Paragraphs and tables laid out for the width of the terminal."""

import shutil
import textwrap
from collections.abc import Iterable

import pandas as pd
from rich.cells import cell_len, chop_cells

from bench.core.text import printable

_NAME_WIDTH = 30
_GAP = "  "
_LEFT_ALIGNED = ("model", "result")


def wrapped(text: str, hang: str = "") -> str:
    """A paragraph, safe to print, with every line but the first indented by `hang`."""
    width = min(shutil.get_terminal_size().columns, 100)
    return textwrap.fill(printable(text), width, subsequent_indent=hang, break_on_hyphens=False)


def aligned(table: pd.DataFrame, keys: int) -> str:
    """A table as aligned text.

    Columns that do not fit go to a further table below, which repeats the first `keys` columns.
    """
    columns = [
        _padded([name, *cells(column)], right=name not in _LEFT_ALIGNED)
        for name, column in table.items()
    ]
    terminal_width = shutil.get_terminal_size().columns
    parts = [columns[:keys]]
    for column in columns[keys:]:
        needed = sum(cell_len(c[0][0]) + len(_GAP) for c in parts[-1]) + cell_len(column[0][0])
        if needed > terminal_width and len(parts[-1]) > keys:
            parts.append(columns[:keys])
        parts[-1].append(column)
    return "\n\n".join("\n".join(_lines(part)) for part in parts)


def _padded(texts: list[str], right: bool) -> list[list[str]]:
    """Each cell as lines of equal width. A long name is folded: cut, it could look like another."""
    folded = [chop_cells(printable(t.replace("\n", " ")), _NAME_WIDTH) or [""] for t in texts]
    width = max(cell_len(line) for cell in folded for line in cell)

    def pad(line: str) -> str:
        space = " " * (width - cell_len(line))
        return space + line if right else line + space

    return [[pad(line) for line in cell] for cell in folded]


def _lines(columns: list[list[list[str]]]) -> Iterable[str]:
    for row in zip(*columns, strict=True):
        for depth in range(max(map(len, row))):
            parts = (cell[depth] if depth < len(cell) else " " * cell_len(cell[0]) for cell in row)
            yield _GAP.join(parts).rstrip()


def is_number(column: pd.Series) -> bool:
    return bool(column.dtype.kind in "iuf")


def cells(column: pd.Series) -> list[str]:
    """A column as short text: three decimals, fewer for large numbers and more for small ones."""
    if column.dtype.kind != "f":
        return ["" if pd.isna(value) else str(value) for value in column]
    decimals = 4 if 0 < column.abs().min() < 0.1 and column.abs().max() < 1 else 3
    return ["" if pd.isna(value) else _number_text(value, decimals) for value in column]


def with_intervals(overall: pd.DataFrame, name: str) -> pd.Series:
    """A share of the overall table in percent, with its interval if the run has one."""

    def text(row: pd.Series) -> str:
        if pd.isna(row[name]):
            return ""
        low, high = row.get(f"{name}_lower"), row.get(f"{name}_upper")
        return f"{row[name]:z.1%}" + ("" if pd.isna(low) else f" ({low:z.1%} to {high:z.1%})")

    return pd.Series([text(row) for _, row in overall.iterrows()], overall.index, object)


def _number_text(value: float, decimals: int) -> str:
    size = abs(value)
    if size >= 1e10 or 0 < size < 0.01:
        return f"{value:.3g}"
    return f"{value:.{0 if size >= 1e4 else 1 if size >= 1e3 else decimals}f}"
