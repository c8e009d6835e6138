"""Tables as CSV: ten significant digits, and names that no spreadsheet will run."""

import csv
import re
from collections.abc import Callable, Iterator
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Floats
from bench.core.threads import map_in_threads

_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NEEDS_QUOTES = re.compile(r'[,"\r\n]')
_TEXT_COLUMNS = ("dataset", "series", "model", "against", "cutoff", "note", "kind", "message")
_ROWS_AT_ONCE = 50_000
_POWERS_OF_TEN = np.array([float(10**power) for power in range(14)])
_TRUTHS = {"tied_with_best": "boolean"}
_NOT_FLOATS = {
    **dict.fromkeys(("rank", "folds", "failed"), "Int64"),
    **dict.fromkeys(("step", "origin"), "int64"),
    **_TRUTHS,
}

Spelling = Callable[[float], str]


def as_score(number: float) -> str:
    """Ten significant digits, which are the same on every processor."""
    return f"{number:.10g}"


def as_quantity(number: float) -> str:
    """The same, but a large amount keeps all its digits, down to the hundredths."""
    return repr(round(number, 2)).removesuffix(".0") if abs(number) >= 1e8 else as_score(number)


def protect(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unprotect(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def csv_chunks(table: pd.DataFrame, spell: Spelling = as_score) -> Iterator[str]:
    """The table's text, some rows at a time, so that a large one is never held whole."""
    yield ",".join(_cell(name, spell) for name in table.columns) + "\n"
    columns = [_cells(column, spell) for _, column in table.items()]

    def lines(first: int) -> str:
        parts = (cells(slice(first, first + _ROWS_AT_ONCE)) for cells in columns)
        rows = pc.binary_join_element_wise(*parts, ",")
        (text,) = pc.binary_join(pa.ListArray.from_arrays([0, len(rows)], rows), "\n").to_pylist()
        return f"{text}\n"

    yield from map_in_threads(lines, range(0, len(table), _ROWS_AT_ONCE))


def save_csv(table: pd.DataFrame, path: Path, spell: Spelling = as_score) -> None:
    with path.open("w", encoding="utf-8", newline="") as stream:
        stream.writelines(csv_chunks(table, spell))


def parse_csv(text: str) -> pd.DataFrame:
    """The inverse of `save_csv`. The id `007` and the model `NA` stay text.

    A spreadsheet that writes decimal commas saves the table with semicolons, which is read too.
    """
    marks = {"sep": ";", "decimal": ","} if re.match(r'"?\w+"?;', text) else {}
    header = next(csv.reader(StringIO(text, newline=""), delimiter=marks.get("sep", ",")), [])
    names = [column for column in header if column in _TEXT_COLUMNS]
    table = pd.read_csv(
        StringIO(text),
        dtype=dict.fromkeys(header, float) | dict.fromkeys(names, str) | _TRUTHS,
        keep_default_na=False,
        na_values={column: [""] for column in header if column not in names},
        float_precision="round_trip",
        **marks,
    )
    for column in names:
        plain = {name: unprotect(name) for name in table[column].unique()}
        if any(name != text for name, text in plain.items()):
            table[column] = table[column].map(plain).astype(table[column].dtype)
    table.columns = table.columns.map(unprotect)
    return with_column_types(table)


def with_column_types(table: pd.DataFrame) -> pd.DataFrame:
    """The table itself, whose counts, ranks and truth values are given their own types."""
    for column in _NOT_FLOATS.keys() & set(table.columns):
        table[column] = table[column].astype(_NOT_FLOATS[column])
    return table


def _cells(column: pd.Series, spell: Spelling) -> Callable[[slice], pa.Array]:
    """A function that gives the column's cells in some rows."""
    if column.dtype == np.float64:
        numbers = column.to_numpy()
        return lambda rows: _spelled(numbers[rows] + 0.0, spell)
    codes, distinct = pd.factorize(column)
    if isinstance(distinct, pd.DatetimeIndex):
        distinct = distinct.astype(str)  # dates alone, where every time is midnight
    texts = pa.array(["", *(_cell(value, spell) for value in distinct.tolist())])
    return lambda rows: texts.take(codes[rows] + 1)


def _spelled(numbers: Floats, spell: Spelling) -> pa.Array:
    """Each number as `spell` gives it, and "" for NaN.

    Arrow is faster, and gives the same text for a number that has been rounded to ten
    digits, needs no exponent and is no large amount. `spell` takes the others, and any so near a
    tie that the rounding here could go the wrong way.
    """
    sizes = np.abs(numbers)
    is_usual = (sizes >= 1e-4) & (sizes < 1e8)
    sizes = np.where(is_usual, sizes, 0.0)
    scales = _POWERS_OF_TEN[13 - np.searchsorted(_POWERS_OF_TEN / 1e3, sizes, side="right")]
    digits = np.rint(sizes * scales)
    rounded = pa.array(np.copysign(digits / scales, numbers), mask=np.isnan(numbers))
    others = np.where(is_usual, np.abs(sizes * scales - digits) > 0.499, np.abs(numbers) > 0)
    texts = pa.array(map(spell, numbers[others].tolist()), pa.string())
    return pc.replace_with_mask(rounded.cast(pa.string()), others, texts).fill_null("")


def _cell(value: object, spell: Spelling) -> str:
    if not isinstance(value, str):
        return spell(value) if isinstance(value, float) else str(value)
    # Not the csv module, which before Python 3.13 leaves a lone \r unquoted, to end the row.
    text = protect(value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
