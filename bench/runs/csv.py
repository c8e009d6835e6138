"""The CSV files of a run: ten significant digits, and names that no spreadsheet will run."""

import csv
import re
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_TEXT_COLUMNS = ("dataset", "series", "model", "against", "cutoff", "note", "kind", "message")
NOT_FLOATS = {
    **dict.fromkeys(("rank", "folds", "failed"), "Int64"),
    **dict.fromkeys(("step", "origin"), "int64"),
    "tied_with_best": "boolean",
}


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, stream: TextIO) -> None:
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(protect, table.columns))
    writer.writerows(zip(*(_cells(column) for _, column in table.items()), strict=True))


def save_csv(table: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        write_csv(table, stream)


def read_csv(path: Path) -> pd.DataFrame:
    """The inverse of `save_csv`. The id `007` and the model `NA` stay text."""
    header = pd.read_csv(path, nrows=0).columns
    text = [column for column in header if column in _TEXT_COLUMNS]
    table = pd.read_csv(
        path,
        dtype=dict.fromkeys(header, float) | dict.fromkeys(text, str) | NOT_FLOATS,
        keep_default_na=False,
        na_values={column: [""] for column in header if column not in text},
        float_precision="round_trip",
    )
    for column in text:
        table[column] = table[column].map(
            {name: unprotect(name) for name in table[column].unique()}
        )
    return table.rename(columns=unprotect)


def _cells(column: pd.Series) -> list[str]:
    if column.dtype == np.float64:
        return [f"{x:.10g}" if x == x else "" for x in (column.to_numpy() + 0.0).tolist()]
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex):
        distinct = distinct.astype(str)  # dates alone, where every time is midnight
    texts = [_cell(value) for value in distinct]
    return list(np.array([*texts, ""], dtype=object)[codes].tolist())


def _cell(value: object) -> str:
    if isinstance(value, str):
        # The csv module quotes only the line ends that it writes, so a lone \r would end the row.
        return protect(re.sub(r"\r(?!\n)", "\n", value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)
