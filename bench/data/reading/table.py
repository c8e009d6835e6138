"""The table that every format is read into: named Arrow columns, and the rows they came from."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Ints
from bench.core.errors import InputError
from bench.data.reading.cells import JOINER, Kind, folded, kind_of

Column = Any
"""An Arrow array: trimmed text with no nulls, or the numbers or times of a typed source."""

PARQUET_SUFFIXES = (".parquet", ".pq", ".parq")
SAMPLE = 200
"""How many cells of a column are looked at to tell what it holds."""


@dataclass(frozen=True)
class Table:
    label: str
    """The file, as messages name it."""
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    rows: Ints
    """Each row's number, as a spreadsheet would show it."""
    separator: str = ""
    notes: tuple[str, ...] = ()
    header_rows: tuple[int, ...] = ()
    """The numbers of the rows that gave the names."""
    other_headers: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """Skipped rows that could also be the header, by their number."""
    day_zero: str = "1899-12-30"
    """The date that a spreadsheet's day numbers count from. Some workbooks use 1904-01-01."""
    _kinds: dict[int, Kind] = field(default_factory=dict, init=False, repr=False)
    _codes: dict[int, tuple[Ints, Column]] = field(default_factory=dict, init=False, repr=False)

    def error(self, message: str, row: int | None = None) -> InputError:
        """An error that names the file and, given its index, the row."""
        place = "" if row is None else f", row {self.rows[row]}"
        return InputError(f"{self.label}{place}: {message}")

    def named(self, columns: Sequence[int]) -> list[str]:
        return [self.names[column] for column in columns]

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            found.setdefault(folded(name), []).append(column)
        return found

    def find(self, name: str) -> list[int]:
        """The columns of this name, in any letter case unless one has it exactly.

        Failing those, '2' finds 'column 2', and 'Price' finds the stacked name 'Real/Price'.
        """
        alike = self._by_name.get(folded(name)) or self._by_name.get(default_name(name))
        if not alike:
            ending = JOINER + folded(name)
            alike = [at for at, own in enumerate(self.names) if folded(own).endswith(ending)]
        return [column for column in alike if self.names[column] == name] or alike

    def take(self, rows: Ints, columns: Sequence[int] | None = None) -> "Table":
        """The table of these rows, and of these columns or else all."""
        columns = range(len(self.names)) if columns is None else columns
        return replace(
            self,
            names=tuple(self.named(columns)),
            columns=tuple(self.columns[column].take(rows) for column in columns),
            rows=self.rows[rows],
        )

    def factorized(self, column: int) -> tuple[Ints, Column]:
        """A code for each cell of the column, and its distinct cells."""
        if column not in self._codes:
            self._codes[column] = factorize(self.columns[column])
        return self._codes[column]

    def codes(self, columns: Sequence[int]) -> Ints:
        """A code for each row's combination of these columns."""
        joint, *others = (self.factorized(column)[0] for column in columns)
        for more in others:
            joint, _ = factorize(pa.array(joint * (int(more.max()) + 1) + more))
        return joint

    def count(self, columns: Sequence[int]) -> int:
        """How many distinct combinations these columns hold."""
        return int(self.codes(columns).max()) + 1

    def determines(self, column: int, others: Sequence[int]) -> bool:
        """Whether a row's cell in this column tells what its cells in the others are."""
        return self.count([column, *others]) == self.count([column])

    def distinct(self, columns: Sequence[int]) -> tuple[Ints, Ints, list[Column]]:
        """Each row's code, the first row with each code, and the columns' cells in those rows."""
        codes = self.codes(columns)
        # Codes are numbered in order of appearance, so their running maximum is sorted.
        highest = np.maximum.accumulate(codes)
        rows = np.searchsorted(highest, np.arange(highest[-1] + 1))
        return codes, rows, [self.columns[column].take(rows) for column in columns]

    def blanks(self, column: int) -> int:
        """How many cells of the column are empty text."""
        cells = self.columns[column]
        return int(pc.equal(cells, "").true_count) if is_text(cells) else 0

    def filled_down(self, column: int) -> "Table":
        """The table with each blank cell of this column replaced by the label above it."""
        cells = self.columns[column]
        cells = pc.fill_null_forward(pc.if_else(pc.equal(cells, ""), None, cells)).fill_null("")
        return replace(self, columns=(*self.columns[:column], cells, *self.columns[column + 1 :]))

    def sample(self, column: int) -> list[str]:
        """Some cells of the column that are not empty, spread over its length."""
        cells = self.columns[column]
        found = [cell for cell in as_strings(spread(cells)).to_pylist() if kind_of(cell) != "empty"]
        if not found and len(cells) > SAMPLE:
            distinct = as_strings(spread(pc.unique(cells))).to_pylist()
            return [cell for cell in distinct if kind_of(cell) != "empty"]
        return found

    def kind(self, column: int) -> Kind:
        """What most of the column holds, so that one bad cell is reported and not overlooked."""
        if column not in self._kinds:
            votes = Counter(map(kind_of, self.sample(column)))
            self._kinds[column] = max(votes, key=lambda k: (votes[k], k != "text"), default="empty")
        return self._kinds[column]


def default_name(number: int | str) -> str:
    """What a column with no name is called, by its place from 1."""
    return f"column {number}"


def is_default_name(name: str) -> bool:
    return bool(re.fullmatch(default_name(r"\d+"), name))


def spread(cells: Column, count: int = SAMPLE) -> Column:
    """At most `count` of the cells, evenly spaced."""
    if len(cells) <= count:
        return cells
    return cells.take(np.linspace(0, len(cells) - 1, count).astype(np.int64))


def is_text(cells: Column) -> bool:
    return bool(pa.types.is_string(cells.type))


def as_strings(cells: Column) -> Column:
    return cells if is_text(cells) else pc.cast(cells, pa.string()).fill_null("")


def trimmed(cells: Column) -> Column:
    """The text without nulls, and without spaces around it."""
    cells = cells.fill_null("") if cells.null_count else cells
    return cells if all_above(cells, " ") else pc.utf8_trim_whitespace(cells)


def all_above(cells: Column, character: str) -> bool:
    """Whether all the text is ASCII above this character, which cheaply rules out a search."""
    text = np.frombuffer(cells.buffers()[2] or b"", np.int8)
    return bool(text.min(initial=127) > ord(character))


def flags(mask: Column) -> Bools:
    """An Arrow mask as a NumPy one, with null as false."""
    return np.asarray(mask.fill_null(False).to_numpy(zero_copy_only=False))


def matches(cells: Column, pattern: str) -> Bools:
    return flags(pc.match_substring_regex(cells, pattern))


def all_match(cells: Column, pattern: str) -> bool:
    """Whether every cell matches. A sample is tried first, because it usually fails."""
    return all(matches(some, pattern).all() for some in (spread(cells), cells))


def factorize(cells: Column) -> tuple[Ints, Column]:
    """A code for each cell, and the distinct cells in order of appearance."""
    encoded = pc.dictionary_encode(cells, null_encoding="encode")
    return encoded.indices.to_numpy().astype(np.int64), encoded.dictionary
