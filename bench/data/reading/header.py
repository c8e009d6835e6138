"""Finding the table among a file's rows: titles, the header, units, the body and footers."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from bench.core.arrays import Ints
from bench.core.errors import InputError, plural
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import (
    Kind,
    folded,
    is_datum,
    is_id_name,
    is_total,
    is_words,
    kind_of,
    period_of,
)
from bench.data.reading.names import column_names
from bench.data.reading.table import Column, Table, trimmed
from bench.data.wording import quoted

_EDGE_ROWS = 100
"""Titles and footers are looked for among this many rows at each end."""
_JUDGED_COLUMNS = 100
_USUAL_NAMES = {"date", "time", "month", "year", "week", "period", "ds", "value", "y", "sales"}

Row = list[str]


@dataclass(frozen=True)
class _Body:
    """The columns that mostly hold numbers or times, by which a row is known to belong."""

    kinds: dict[int, Kind]
    filled: list[int]

    @classmethod
    def of(cls, rows: list[Row]) -> "_Body":
        kinds: dict[int, Kind] = {}
        filled = []
        for index, cells in enumerate(zip(*rows, strict=True)):
            votes = Counter(map(kind_of, cells))
            words, _ = votes.pop("text", 0), votes.pop("empty", 0)
            if 2 * sum(map(bool, cells)) > len(cells):
                filled.append(index)
            elif votes["date"] <= 2:
                del votes["date"]  # A date in a title or a footer, beside the table.
            if votes and 2 * votes.total() >= words:
                kinds[index] = max(votes, key=lambda kind: (votes[kind], kind == "number"))
        first, *others = kinds or [0]
        labels = {row[first] for row in rows if any(kind_of(row[n]) == kinds[n] for n in others)}
        if kinds.get(first) == "number" and sum(map(is_words, labels)) > 1:
            del kinds[first]  # Ids, of which some are numbers.
        return cls(kinds, filled)

    def data(self, row: Row) -> int:
        return sum(kind_of(row[index]) == kind for index, kind in self.kinds.items())

    def is_dated(self, row: Row) -> bool:
        return any(kind == kind_of(row[index]) == "date" for index, kind in self.kinds.items())

    def label(self, row: Row) -> str:
        """The words that stand where the row's first number or time should."""
        dates = [index for index, kind in self.kinds.items() if kind == "date"]
        cell = row[next(iter(dates or self.kinds), 0)]
        return cell if kind_of(cell) == "text" else ""

    def is_heading(self, row: Row) -> bool:
        if self.names_periods(row):
            return True
        if self.is_dated(row):
            return False
        worded = any(kind_of(row[index]) == "text" for index in self.kinds)
        return bool(self.label(row)) or (worded and not self.data(row))

    def names_periods(self, row: Row) -> bool:
        """Whether times, or a count from 0 or 1, stand above columns of numbers."""
        above = (row[index] for index, kind in self.kinds.items() if kind == "number")
        cells = [cell for cell in above if is_datum(cell) or period_of(cell)]
        if len({cell for cell in cells if kind_of(cell) == "date"}) > max(1, len(cells) // 2):
            return True
        if self.is_dated(row) or not cells:
            return False
        if len(cells) < 3:
            return not row[0] and cells == ["0", "1"][: len(cells)]
        if cells in ([str(start + n) for n in range(len(cells))] for start in (0, 1)):
            return not row[0] or is_id_name(row[0]) or folded(row[0]) in _USUAL_NAMES
        periods = [text for cell in cells if (text := period_of(cell, True)) and text.isdecimal()]
        if len(periods) < len(cells):
            return False
        steps = np.diff([int(period) for period in periods])
        usual = Counter(steps.tolist()).most_common(1)[0][1]
        return bool(((steps > 0).all() or (steps < 0).all()) and 2 * usual >= len(steps))

    def is_footer(self, row: Row, totals: Counter[tuple[int, str]]) -> bool:
        if self.is_dated(row):
            return False
        if any(totals[cell] == 1 for cell in enumerate(row) if cell[1]):
            return True
        dated = "date" in self.kinds.values()
        if self.data(row):
            # A total may have any label in place of its date, or none.
            blank = self.kinds.get(0) == "date" and not row[0] and totals[0, ""] == 1
            return dated and (blank or bool(re.fullmatch(r"\D+", self.label(row))))
        # With no date to tell by, a full row of a word or two is a bad value, and is reported.
        prose = any(":" in cell or len(cell.split()) > 2 for cell in row)
        short = not all(row[index] for index in self.filled)
        return any(map(is_words, row)) and (dated or prose or short)


def find_table(
    cells: list[Column], label: str, spec: DatasetSpec, separator: str = "", footers: bool = True
) -> Table:
    """The table in a grid of text. A null cell is one that its row stopped short of."""
    columns = [trimmed(column) for column in cells]
    used = np.zeros(len(cells[0]) if cells else 0, bool)
    for column in columns:
        if not used.all():
            # A file that was saved twice may have rows of the other separator.
            used |= pc.binary_length(pc.ascii_trim(column, ",;")).to_numpy() > 0
    rows = np.flatnonzero(used)
    if not len(rows):
        raise InputError(f"{label}: the file is empty.")
    head, tail = _peek(columns, rows[:_EDGE_ROWS]), _peek(columns, rows[-_EDGE_ROWS:])
    body = _Body.of(head + tail if len(rows) > _EDGE_ROWS else head)
    header, start = _find_header(head, body, spec, separator)
    stop = len(rows) - (_count_footers(tail, body) if footers else 0)
    if start >= stop or not body.kinds:
        raise InputError(
            f"{label}: found no rows of numbers; the file starts with {quoted(_shown(head[0]))}. "
            "If it has some, set `separator`."
        )
    kept, names, naming = rows[start:stop], [""] * len(cells), list[int]()
    if header is not None:
        near = {at: _whole_row(columns, rows[at]) for at in range(max(header - 1, 0), start)}
        names, naming = column_names(near, header)
        if not cells[-1][int(rows[header])].is_valid and _has_row_names(names, head[start:]):
            names = ["", *names[:-1]]
        else:
            _check_widths(cells, columns, int(rows[header]), kept, label)
    skipped = [(rows[at], head[at]) for at in range(start) if at not in naming]
    skipped += [(rows[at], tail[at - len(rows)]) for at in range(stop, len(rows))]
    columns = [_take(column, kept) for column in columns]
    wanted = [at for at, name in enumerate(names) if name or pc.max(columns[at]).as_py()]
    return Table(
        label,
        tuple(names[at] or f"column {at + 1}" for at in wanted),
        tuple(columns[at] for at in wanted),
        kept + 1,
        separator,
        _skipped_note(skipped),
    )


def _take(column: Column, rows: Ints) -> Column:
    unbroken = rows[-1] - rows[0] + 1 == len(rows)
    return column.slice(rows[0], len(rows)) if unbroken else column.take(rows)


def _peek(columns: list[Column], rows: Ints) -> list[Row]:
    cells = (_take(column, rows).to_pylist() for column in columns[:_JUDGED_COLUMNS])
    return [list(row) for row in zip(*cells, strict=True)]


def _whole_row(columns: list[Column], row: int) -> Row:
    return [" ".join(column[row].as_py().split()) for column in columns]


def _has_row_names(names: Row, data: list[Row]) -> bool:
    """R's write.table numbers the rows, and gives that column no place in the header."""
    numbered = [row[0] for row in data[:3]] == ["1", "2", "3"]
    # Digits alone may be the first half of a number that its comma has split.
    return numbered and all(names[:-1]) and not all(row[1].isdecimal() for row in data)


def _find_header(
    head: list[Row], body: _Body, spec: DatasetSpec, separator: str
) -> tuple[int | None, int]:
    """The header's place, if there is one, and that of the first row of data."""
    keyed = spec.time + spec.value + spec.id + spec.regressors
    known = {*_USUAL_NAMES, "title", *map(folded, keyed)}
    to_name = body.filled[1:] or body.filled
    ranks: dict[int, tuple[int, ...]] = {}
    plain = {at: sum(map(bool, row)) for at, row in enumerate(head) if not body.is_heading(row)}
    widest, widest_data = max(plain.values(), default=0), 0
    for at, row in enumerate(head[: max(plain, default=len(head))]):
        width = len(set(row) - {""})
        if separator == " " and (row[0] == "#" or sum(map(bool, row)) > widest):
            continue  # Split on its spaces, a sentence would pass for a wide header.
        if at in plain:
            widest_data = max(widest_data, plain[at] if body.data(row) else 0)
        elif width > widest_data and 2 * sum(bool(row[n]) for n in to_name) >= len(to_name):
            # A blank corner is usual above an index, and must not lose to a line of details.
            words = (word for cell in row for word in re.split(r"[\W_]+", folded(cell)))
            hits = len(known & {*map(folded, row), *words})
            ranks[at] = (width + (not row[0]), -sum(is_datum(row[n]) for n in body.kinds), hits, at)
            if body.names_periods(row):
                return _before_data(head, body, at)
    if ranks:
        return _before_data(head, body, max(ranks, key=ranks.__getitem__))
    titles = (at for at, row in enumerate(head) if not _is_title(row, body))
    return None, next(titles, len(head))


def _is_title(row: Row, body: _Body) -> bool:
    comment = row[0].split()[:1] == ["#"]
    return comment or (not body.data(row) and any(map(is_words, row)))


def _before_data(head: list[Row], body: _Body, header: int) -> tuple[int, int]:
    """Units, details or a rule may follow the header. In a lone column they would be bad values."""
    start = header + 1
    for at, row in enumerate(head[start:] if len(head[0]) > 1 else [], start):
        if not body.is_heading(row) and not set("".join(row)) <= set("-=: "):
            break
        if not body.data(row) or (row[0].endswith(":") and body.label(row)):
            start = at + 1
    return header, start


def _count_footers(tail: list[Row], body: _Body) -> int:
    """A label such as Total, or the lack of a date, marks a footer only if it stands once."""
    marks = Counter(cell for row in tail for cell in enumerate(row) if is_total(cell[1]))
    marks[0, ""] = sum(not row[0] for row in tail if body.data(row))
    data = (count for count, row in enumerate(tail[::-1]) if not body.is_footer(row, marks))
    return next(data, len(tail))


def _check_widths(
    cells: list[Column], columns: list[Column], header: int, kept: Ints, label: str
) -> None:
    """A row that outruns the header has a separator inside a cell, so its cells have shifted."""
    for at in range(len(cells)):
        if not cells[at][header].is_valid:
            lengths = pc.binary_length(columns[at]).to_numpy()[kept]
            if lengths.any():
                row = kept[np.argmax(lengths > 0)]
                raise InputError(
                    f"{label}, row {row + 1}: more cells than the header in row {header + 1} has "
                    f"names, as far as {quoted(columns[at][row].as_py())}. Put quotes around cells "
                    "that hold the separator, name every column, or set `separator`."
                )


def _shown(row: Row) -> str:
    return ", ".join(filter(None, row))


def _skipped_note(skipped: list[tuple[int, Row]]) -> tuple[str, ...]:
    if not skipped:
        return ()
    shown = [f"row {number + 1} {quoted(_shown(row))}" for number, row in skipped[:3]]
    more = ", ..." if len(skipped) > len(shown) else "."
    return (f"Skipped {plural(len(skipped), 'row')} around the table: {', '.join(shown)}{more}",)
