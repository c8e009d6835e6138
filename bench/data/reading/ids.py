"""The ids of series and their attributes, from the columns that label each row."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from bench.core.arrays import Bools, Floats, Ints, Texts
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.reading.cells import JOINER, ROUNDED_ID, folded, is_id_name, kind_of
from bench.data.reading.grid import Observations
from bench.data.reading.numbers import read_numbers
from bench.data.reading.table import Column, Table, as_strings, matches
from bench.data.reading.times import is_row_numbers
from bench.data.wording import left_out, quoted


@dataclass(frozen=True)
class RowSeries:
    """The series that each row of a table belongs to."""

    codes: Ints
    """Each row's position in `ids`, or -1 if it is left out."""
    ids: Texts
    columns: dict[str, Texts] = field(default_factory=dict)
    """The columns that were joined into `ids`, by name: a text for each id."""
    notes: tuple[str, ...] = ()

    @property
    def blank(self) -> Bools:
        """Which series have nothing in any id column."""
        return np.asarray(self.ids == JOINER * (len(self.columns) - 1))


def one_series(table: Table, name: str) -> RowSeries:
    return RowSeries(np.zeros(len(table.rows), np.int64), np.array([name], object))


def is_label(table: Table, column: int) -> bool:
    """Whether a column of a wide table says what its row is, and holds none of its values."""
    if table.kind(column) in ("text", "date") or is_id_name(table.names[column]):
        return True
    numbered = [bool(re.search(r"\d", name)) for name in table.names[:3]]
    if column == 0 and numbered == [False, True, True]:
        return True  # As in the header Kunde, W1, W2.
    return is_row_numbers(table, column) and table.sample(0)[0] in ("0", "1")


def with_groups_filled_down(table: Table) -> Table:
    """The table with a pivot table's outer labels, each written once, repeated on every row."""
    blanks, height = table.blanks(0), len(table.rows)
    if blanks < 2 or len(table.names) < 3 or not table.columns[0][0].as_py():
        return table
    once = table.kind(0) == "text" and table.count([0]) == height - blanks + 1
    # Only where the rows with a blank could not otherwise be told apart.
    return table.filled_down(0) if once and table.count([0, 1]) < height else table


def read_ids(table: Table, columns: Sequence[int]) -> RowSeries:
    """A series for each distinct combination of these columns, in order of appearance."""
    codes, rows, parts = table.distinct(columns)
    spellings = Table(table.label, tuple(table.named(columns)), tuple(map(id_text, parts)), rows)
    merged, kept, parts = spellings.distinct(range(len(parts)))
    ids = pc.binary_join_element_wise(*parts, JOINER)
    texts = (np.array(part.to_pylist(), object) for part in parts)
    return RowSeries(
        codes if len(kept) == len(rows) else merged[codes],
        np.array(ids.to_pylist(), object),
        dict(zip(spellings.names, texts, strict=True)),
    )


def id_text(cells: Column) -> Column:
    """Cells as the text of ids: whole numbers with all their digits, and accents in one form."""
    if pa.types.is_floating(cells.type):
        numbers = cells.to_numpy(zero_copy_only=False)
        return pa.array([_number_text(number) for number in numbers], pa.string())
    cells = as_strings(cells)
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    # Some releases of pyarrow's `utf8_normalize` take accents apart instead.
    return pa.array([normalize("NFC", cell) for cell in cells.to_pylist()], pa.string())


def _number_text(number: Any) -> str:
    """All the digits of a float, or its exponent form if it is too large to hold them all."""
    if np.isnan(number):
        return ""
    if np.spacing(abs(number)) > 1:
        return str(np.format_float_scientific(number, trim="-"))
    return str(np.format_float_positional(number, trim="-"))


def read_series(table: Table, columns: Sequence[int], values: Floats) -> RowSeries:
    """The series that these id columns give, without subtotals and rows that have no id.

    `values` has a row for each column of values.
    """
    found = read_ids(table, columns)
    subtotals, blank = _subtotals(found), found.blank
    notes = left_out(found.ids[subtotals], "as subtotals")
    if blank.any():
        nameless = blank[found.codes]
        if (orphans := nameless & ~np.isnan(values).all(axis=0)).any():
            raise table.error(
                f"a value has no {quoted(table.names[columns[0]])}. Fill it in, or set `id`.",
                int(orphans.argmax()),
            )
        notes.append(f"Skipped {plural(int(nameless.sum()), 'row')} with no id and no value.")
    if not notes:
        return found
    kept = ~(blank | subtotals)
    return RowSeries(
        np.where(kept, np.cumsum(kept) - 1, -1)[found.codes],
        found.ids[kept],
        {name: texts[kept] for name, texts in found.columns.items()},
        tuple(notes),
    )


def _subtotals(found: RowSeries) -> Bools:
    """Which series are a pivot table's subtotals, such as 'East Total' with no inner label."""
    ending = f" Total{JOINER * (len(found.columns) - 1)}"
    if len(found.columns) == 1 or not any(name.endswith(ending) for name in found.ids):
        return np.zeros(len(found.ids), bool)
    groups = {f"{group}{ending}" for group in next(iter(found.columns.values()))}
    return np.array([name in groups for name in found.ids])


def read_attributes(
    table: Table, columns: Sequence[int], series: RowSeries, spec: DatasetSpec
) -> dict[str, NDArray[Any]]:
    """Each column's one value for each series. Some of a series' rows may leave it empty."""
    attributes = {}
    for column in columns:
        labels = read_ids(table, [column])
        stated = np.flatnonzero(~labels.blank[labels.codes] & (series.codes >= 0))
        first_row = np.full(len(series.ids), -1)
        first_row[series.codes[stated[::-1]]] = stated[::-1]
        expected = first_row[series.codes[stated]]
        if (differs := labels.codes[stated] != labels.codes[expected]).any():
            row, first = stated[differs.argmax()], expected[differs.argmax()]
            one, other = labels.ids[labels.codes[[first, row]]]
            raise table.error(
                f"series {quoted(series.ids[series.codes[row]])} has {quoted(other)} as its "
                f"{quoted(table.names[column])} here, but {quoted(one)} in row "
                f"{table.rows[first]}. An attribute has one value for each series. If it has "
                "changed, give the old rows the new value, or leave them empty. If these are two "
                "series, add the column to `id`.",
                row,
            )
        if _holds_amounts(table.names[column], labels.ids):
            numbers = read_numbers(table, [column], spec)[0][0]
            values = np.where(first_row < 0, np.nan, numbers[first_row])
            whole = bool((values == np.round(values)).all())
            attributes[table.names[column]] = values.astype(np.int64) if whole else values
        else:
            texts = labels.ids[labels.codes[first_row]]
            attributes[table.names[column]] = np.where(first_row < 0, "", texts)
    return attributes


def _holds_amounts(name: str, texts: Texts) -> bool:
    """Whether an attribute is a number such as a floor area, and not a name or a code like 007."""
    kinds = set(map(kind_of, texts)) - {"empty"}
    coded = any(re.fullmatch(r"0\d+|\d{16,}", text) for text in texts)
    return kinds == {"number"} and not coded and not is_id_name(name)


def checked_ids(found: Observations, spec: DatasetSpec) -> Observations:
    """Refuse ids that would merge two series or split one. Where that is unsure, add a note."""
    if len(set(found.ids)) < len(found.ids):
        ((name, _),) = Counter(found.ids).most_common(1)
        raise found.error([], f"two series are named {quoted(name)}. Rename one.")
    return replace(found, notes=(*found.notes, *_check_rounded(found), *_check_alike(found, spec)))


def _check_rounded(found: Observations) -> list[str]:
    """Refuse an id that has lost its last digits, if two products now share it."""
    rounded = np.zeros(len(found.ids), bool)
    for texts in found.id_columns.values():
        rounded |= matches(pa.array(texts, pa.string()), ROUNDED_ID)
    if not rounded.any():
        return []
    fix = "Export the ids again as text, with all their digits."
    own = np.flatnonzero(rounded[found.series] & found.valued)
    keys = found.series[own] * (found.times.codes.max() + 1) + found.times.codes[own]
    order = np.argsort(keys, kind="stable")
    if (repeats := np.diff(keys[order]) == 0).any():
        pair = own[order[repeats.argmax() :][:2]].tolist()
        name = quoted(found.ids[found.series[pair[0]]])
        why = f"the id {name} is a long number that was rounded, and several series now share it."
        raise found.error(pair, f"{why} {fix}")
    return [f"Ids such as {quoted(found.ids[rounded][0])} look like rounded numbers. {fix}"]


def _check_alike(found: Observations, spec: DatasetSpec) -> list[str]:
    """Refuse two ids that differ only in case and never share a time, as a slip in one name."""
    firsts: dict[str, int] = {}
    for series, name in enumerate(found.ids):
        twin = firsts.setdefault(folded(normalize("NFKC", name)).rstrip("."), series)
        if twin != series:
            one, other = (np.flatnonzero(found.series == each) for each in (twin, series))
            if np.isin(found.times.codes[one], found.times.codes[other]).any():
                return []  # In this file such differences do tell series apart.
            pair = f"{quoted(found.ids[twin])} and {quoted(name)} look like one series"
            if spec.duplicates:
                # The rows of a log seldom share a time, so that shows nothing.
                return [f"{pair}, but are kept as two."]
            raise found.error(
                [one[0], other[0]],
                f"{pair}. Spell them alike, or more differently if they are two.",
            )
    return []
