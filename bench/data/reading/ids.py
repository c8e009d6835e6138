"""The names of series, from the columns that label each row."""

import re
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Floats, Ints, Texts
from bench.core.errors import plural
from bench.data.reading.cells import is_id_name
from bench.data.reading.names import JOINER
from bench.data.reading.table import Column, Table, as_strings, flags
from bench.data.reading.times import is_row_numbers
from bench.data.wording import left_out, quoted


def is_label(table: Table, column: int) -> bool:
    """Whether a column of a wide table says what its row is, and holds none of its values."""
    if table.kind(column) in ("text", "date") or is_id_name(table.names[column]):
        return True
    numbered = [bool(re.search(r"\d", name)) for name in table.names[:3]]
    if column == 0 and numbered == [False, True, True]:
        return True  # The Kunde of Kunde, W1, W2.
    return is_row_numbers(table, column) and table.sample(0)[0] in ("0", "1")


def repeat_labels(table: Table) -> Table:
    """A pivot table names each group once, beside its first row, and repeats the inner labels."""
    blanks, height = table.blanks(0), len(table.rows)
    if blanks < 2 or len(table.names) < 3 or not table.columns[0][0].as_py():
        return table
    once = table.kind(0) == "text" and table.count([0]) == height - blanks + 1
    # The blank rows alone could not be told apart.
    return table.filled_down(0) if once and table.count([0, 1]) < height else table


def read_ids(table: Table, columns: Sequence[int]) -> tuple[Ints, Texts, Bools]:
    """Each row's series, the series' names, and which of those are blank."""
    codes, rows, parts = table.distinct(columns)
    # An accent is one character or two, depending on who typed it.
    parts = [_composed(as_strings(part)) for part in parts]
    spellings = Table(table.label, tuple(table.named(columns)), tuple(parts), rows)
    merged, kept, parts = spellings.distinct(range(len(parts)))
    codes = codes if len(kept) == len(rows) else merged[codes]
    names = pc.binary_join_element_wise(*parts, JOINER).to_pylist()
    blank = flags(pc.equal(pc.binary_join_element_wise(*parts, ""), ""))
    return codes, np.array(names, object), blank


def named_series(
    table: Table, columns: Sequence[int], values: Floats
) -> tuple[Ints, Texts, list[str]]:
    """Subtotals, and rows with neither an id nor a value, get the series -1."""
    codes, names, blank = read_ids(table, columns)
    subtotals = _subtotals(table, columns, names)
    notes = left_out(names[subtotals], "as subtotals")
    if blank.any():
        nameless = blank[codes]
        if (orphans := nameless & ~np.isnan(values).all(axis=0)).any():
            raise table.error(
                f"a value has no {quoted(table.names[columns[0]])}. Fill it in, or set `id`.",
                int(orphans.argmax()),
            )
        notes.append(f"Skipped {plural(int(nameless.sum()), 'row')} with no id and no value.")
    kept = ~(blank | subtotals)
    return np.where(kept, np.cumsum(kept) - 1, -1)[codes] if notes else codes, names[kept], notes


def _subtotals(table: Table, columns: Sequence[int], names: Texts) -> Bools:
    """A pivot table closes the rows of East with one for 'East Total', and has no more labels."""
    ending = f" Total{JOINER * (len(columns) - 1)}"
    if len(columns) == 1 or not any(name.endswith(ending) for name in names):
        return np.zeros(len(names), bool)
    groups = {f"{group}{ending}" for group in table.factorized(columns[0])[1].to_pylist()}
    return np.array([name in groups for name in names])


def _composed(cells: Column) -> Column:
    """Unicode's NFC. Some releases of pyarrow's `utf8_normalize` take accents apart instead."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    return pa.array([normalize("NFC", cell) for cell in cells.to_pylist()], pa.string())
