"""Finding the table among the rows of a text file or a sheet.

From the top, a file may hold titles, the header, a row of units, the body, totals and footers.
The body is recognised by its columns of numbers and dates, and the other rows by how they differ
from it. The keys `header` and `last_row` overrule the search.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from bench.core.arrays import Ints
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.reading.advice import KeyNeededError, SecondTableError
from bench.data.reading.cells import (
    JOINER,
    Kind,
    folded,
    is_datum,
    is_id_name,
    is_words,
    kind_of,
    period_of,
)
from bench.data.reading.table import Column, Table, default_name, flags, matches, trimmed
from bench.data.reading.times import is_time_name
from bench.data.reading.totals import is_only_total, is_total, is_total_row
from bench.data.wording import quoted

_EDGE_ROWS = 100
"""Titles and footers are looked for among this many rows at each end."""
_JUDGED_COLUMNS = 100
"""A row is judged by this many of its first cells."""
_MOST_SUSPECTS = 500
"""How many rows are examined for being the start of a second table."""
_LEAST_TABLE_ROWS = 6
"""Fewer rows of numbers above a header are details of the export, and not another table."""
_USUAL_NAMES = {"date", "time", "month", "year", "week", "period", "ds", "value", "y", "sales"}

Row = list[str]


@dataclass(frozen=True)
class _Body:
    """What the table's rows of data look like, against which any row can be judged."""

    kinds: dict[int, Kind]
    """The columns that mostly hold numbers or times, and which of those."""
    filled: list[int]
    """The columns that are mostly not empty."""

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

    @property
    def has_dates(self) -> bool:
        return "date" in self.kinds.values()

    @property
    def number_columns(self) -> list[int]:
        return [index for index, kind in self.kinds.items() if kind == "number"]

    def has_data(self, row: Row) -> bool:
        """Whether the row has a number or a time where the body has them."""
        return any(kind_of(row[index]) == kind for index, kind in self.kinds.items())

    def is_dated(self, row: Row) -> bool:
        return any(kind == kind_of(row[index]) == "date" for index, kind in self.kinds.items())

    def label(self, row: Row) -> str:
        """The words, if any, that stand in place of the row's date or else its first number."""
        dates = [index for index, kind in self.kinds.items() if kind == "date"]
        cell = row[next(iter(dates or self.kinds), 0)]
        return cell if is_words(cell) else ""

    def is_heading(self, row: Row) -> bool:
        """Whether the row could name or describe the columns."""
        if self.names_periods(row):
            return True
        if self.is_dated(row):
            return False
        worded = any(is_words(row[index]) for index in self.kinds)
        return bool(self.label(row)) or (worded and not self.has_data(row))

    def is_title(self, row: Row) -> bool:
        comment = row[0].split()[:1] == ["#"]
        return comment or (not self.has_data(row) and any(map(is_words, row)))

    def names_periods(self, row: Row) -> bool:
        """Whether the row has times, or a count from 0 or 1, above the columns of numbers."""
        above = (row[index] for index in self.number_columns)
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


@dataclass(frozen=True)
class _Cells:
    """A file's cells, without its empty rows. A row's index counts only the rows that are left."""

    label: str
    columns: list[Column]
    """Trimmed text, with the empty rows still in place."""
    untrimmed: list[Column]
    """The same as it was split, with a null where a row ended before the column."""
    rows: Ints
    """The positions in `columns` of the rows that are not empty."""

    def __len__(self) -> int:
        return len(self.rows)

    def number(self, index: int) -> int:
        """The row's number, as a spreadsheet shows it."""
        return int(self.rows[index]) + 1

    def column(self, column: int, start: int, stop: int) -> Column:
        rows = self.rows[start:stop]
        if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
            return self.columns[column].slice(rows[0], len(rows))
        return self.columns[column].take(rows)

    def peek(self, indices: slice | Ints) -> list[Row]:
        """The first cells of these rows."""
        rows = self.rows[indices]
        cells = (column.take(rows).to_pylist() for column in self.columns[:_JUDGED_COLUMNS])
        return [list(row) for row in zip(*cells, strict=True)]

    def whole_row(self, index: int) -> Row:
        row = int(self.rows[index])
        return [" ".join(column[row].as_py().split()) for column in self.columns]

    def quoted(self, index: int) -> str:
        (row,) = self.peek(np.array([index]))
        return quoted(", ".join(filter(None, row)))


def find_table(
    columns: list[Column], label: str, spec: DatasetSpec, separator: str = "", footers: bool = True
) -> Table:
    """The table in a file's columns of text. Without `footers`, it runs to the last row."""
    cells = _without_empty_rows([column[: spec.last_row] for column in columns], label)
    stated = _stated_header(cells, spec)
    below = stated[-1] + 1 if stated else 0
    sample = cells.peek(slice(below, below + _EDGE_ROWS))
    if len(cells) - below > _EDGE_ROWS:
        sample += cells.peek(slice(-_EDGE_ROWS, None))
    body = _Body.of(sample)
    header, start = _header_and_start(cells, body, stated, spec, separator)
    stop = _end_of_body(cells, body, start) if footers and body.kinds else len(cells)
    if start >= stop or not body.kinds:
        keys = "check `header` and `last_row`" if stated or spec.last_row else "set `separator`"
        raise InputError(
            f"{label}: found no rows of numbers; the file starts with {cells.quoted(0)}. "
            f"If it has some, {keys}."
        )
    if footers:
        _check_one_table(cells, body, header, start, stop, spec)
    names, name_rows = [""] * len(columns), list[int]()
    if header is not None:
        names, name_rows = _column_names(cells, stated, header, start)
        if _lacks_name_of_row_numbers(cells, names, header, start):
            names = ["", *names[:-1]]
        else:
            _check_widths(cells, name_rows, start, stop, bool(stated))
    data = [cells.column(at, start, stop) for at in range(len(columns))]
    kept = [at for at, name in enumerate(names) if name or pc.max(data[at]).as_py()]
    above = [index for index in range(start) if index not in name_rows]
    return Table(
        label,
        tuple(names[at] or default_name(at + 1) for at in kept),
        tuple(data[at] for at in kept),
        cells.rows[start:stop] + 1,
        separator,
        _skipped_note(cells, [*above, *range(stop, len(cells))]),
        header_rows=tuple(map(cells.number, name_rows)),
        other_headers=_other_headers(cells, body, above) if not spec.header else {},
    )


def _without_empty_rows(untrimmed: list[Column], label: str) -> _Cells:
    columns = [trimmed(column) for column in untrimmed]
    used = np.zeros(len(columns[0]) if columns else 0, bool)
    for column in columns:
        if not used.all():
            # A file that was saved twice may have rows of nothing but the other separator.
            used |= pc.binary_length(pc.ascii_trim(column, ",;")).to_numpy() > 0
    if not used.any():
        raise InputError(f"{label}: the file is empty.")
    return _Cells(label, columns, untrimmed, np.flatnonzero(used))


def _skipped_note(cells: _Cells, skipped: Sequence[int]) -> tuple[str, ...]:
    if not skipped:
        return ()
    shown = [f"row {cells.number(index)} {cells.quoted(index)}" for index in skipped[:3]]
    more = ", ..." if len(skipped) > len(shown) else "."
    return (f"Skipped {plural(len(skipped), 'row')} around the table: {', '.join(shown)}{more}",)


# The header


def _stated_header(cells: _Cells, spec: DatasetSpec) -> list[int]:
    """The indices of the rows that the key `header` names, in order."""
    if isinstance(spec.header, str) or not spec.header:
        return []
    numbers = sorted(set(spec.header))
    indices = np.searchsorted(cells.rows, np.array(numbers) - 1).tolist()
    for number, index in zip(numbers, indices, strict=True):
        if index == len(cells) or cells.number(index) != number:
            fault = "lies past the end of the table" if index == len(cells) else "is empty"
            raise spec.where.at("header").error(
                f"row {number} of {cells.label} {fault}, so it cannot be the `header`. Rows "
                "count from 1, and empty ones count too."
            )
    return list(indices)


def _header_and_start(
    cells: _Cells, body: _Body, stated: list[int], spec: DatasetSpec, separator: str
) -> tuple[int | None, int]:
    """The index of the header, if there is one, and that of the first row of data."""
    header: int | None = stated[-1] if stated else None
    if not stated:
        top = cells.peek(slice(_EDGE_ROWS))
        header = None if spec.header == "none" else _best_header(top, body, spec, separator)
        if header is None:
            return None, next((n for n, row in enumerate(top) if not body.is_title(row)), len(top))
    assert header is not None
    start = header + 1
    # Units, details or a ruled line may follow. In a lone column they would be bad values.
    following = cells.peek(slice(start, start + _EDGE_ROWS)) if len(cells.columns) > 1 else []
    for index, row in enumerate(following, start):
        if not body.is_heading(row) and not set("".join(row)) <= set("-=: "):
            break
        if not body.has_data(row) or (row[0].endswith(":") and body.label(row)):
            start = index + 1
    return header, start


def _best_header(top: list[Row], body: _Body, spec: DatasetSpec, separator: str) -> int | None:
    """The heading that has the columns which the keys name, or else the most distinct names."""
    keyed = set(map(folded, spec.time + spec.value + spec.id + spec.regressors)) - {"none"}
    known = {*_USUAL_NAMES, "title", *keyed}
    to_name = body.filled[1:] or body.filled
    ranks: dict[int, tuple[int, ...]] = {}
    widths = {at: sum(map(bool, row)) for at, row in enumerate(top) if not body.is_heading(row)}
    widest, widest_data = max(widths.values(), default=0), 0
    for at, row in enumerate(top[: max(widths, default=len(top))]):
        width, names = len(set(row) - {""}), set(map(folded, row))
        if separator == " " and (row[0] == "#" or sum(map(bool, row)) > widest):
            continue  # Split on its spaces, a sentence would pass for a wide header.
        if at in widths:
            widest_data = max(widest_data, widths[at] if body.has_data(row) else 0)
        elif width > widest_data and 2 * sum(bool(row[n]) for n in to_name) >= len(to_name):
            words = {word for name in names for word in re.split(r"[\W_]+", name)}
            ranks[at] = (
                keyed <= names,
                # A blank corner is usual above an index, and must not lose to a line of details.
                width + (not row[0]),
                -sum(is_datum(row[n]) for n in body.kinds),
                len(known & (names | words)),
                at,
            )
            if body.names_periods(row):
                break
    return max(ranks, key=ranks.__getitem__, default=None)


def _other_headers(cells: _Cells, body: _Body, skipped: list[int]) -> dict[int, tuple[str, ...]]:
    """The skipped rows that also have a word above most columns of numbers, by their number."""
    rows = zip(skipped, cells.peek(np.array(skipped, int)), strict=True)
    numbers = body.number_columns
    return {
        cells.number(index): tuple(row)
        for index, row in rows
        if 2 * sum(is_words(row[at]) for at in numbers) > len(numbers)
    }


def _column_names(
    cells: _Cells, stated: list[int], header: int, start: int
) -> tuple[Row, list[int]]:
    """The names, and the indices of the rows that gave them."""
    if stated:
        return _joined_levels([cells.whole_row(index) for index in stated]), stated
    own = cells.whole_row(header)
    names, used = own, [header]
    for other in (header + 1, header - 1):
        # Prices above tickers, or years above months: a second level tells repeats apart.
        if 0 <= other < start and _has_repeats(names):
            upper, lower = (cells.whole_row(index)[1:] for index in sorted((header, other)))
            joined = [own[0], *_joined([_spread(upper, lower), lower])]
            named = all(below or not name for below, name in zip(lower, names[1:], strict=True))
            if named and not _has_repeats(joined):
                names, used = joined, [header, other]
    # Below the levels, pandas names the index in a row of its own.
    last = cells.whole_row(start - 1) if start - 1 > header else [""]
    if is_time_name(last[0]) and not any(last[1:]):
        names, used = [last[0], *names[1:]], [*used, start - 1]
    return names, used


def _joined_levels(levels: list[Row]) -> Row:
    """The names from a header of several rows.

    A name may run down several rows of one column, or an upper name may stand once for the
    columns to its right. It is the second where it is a time, or the names would otherwise repeat.
    """
    *uppers, lowest = levels
    plain = _joined(levels)
    if _has_repeats(plain) or any(period_of(name) for upper in uppers for name in upper):
        return _joined([*(_spread(upper, lowest) for upper in uppers), lowest])
    return plain


def _spread(upper: Row, lower: Row) -> Row:
    """The upper names, each repeated over the named columns that follow it."""
    names, current = [], ""
    for name, below in zip(upper, lower, strict=True):
        current = name or current
        names.append(current if below else name)
    return names


def _joined(levels: list[Row]) -> Row:
    return [JOINER.join(filter(None, parts)) for parts in zip(*levels, strict=True)]


def _has_repeats(names: Row) -> bool:
    named = [name for name in names if name]
    return len(set(named)) < len(named)


def _lacks_name_of_row_numbers(cells: _Cells, names: Row, header: int, start: int) -> bool:
    """Whether this is R's write.table, whose header has no cell for the column of row numbers."""
    if cells.untrimmed[-1][int(cells.rows[header])].is_valid:
        return False
    data = cells.peek(slice(start, start + _EDGE_ROWS))
    numbered = [row[0] for row in data[:3]] == ["1", "2", "3"]
    # Digits alone may be the first half of a number that its comma has split.
    return numbered and all(names[:-1]) and not all(row[1].isdecimal() for row in data)


def _check_widths(cells: _Cells, header: list[int], start: int, stop: int, stated: bool) -> None:
    """Refuse a row with more cells than the header: a separator in a cell has shifted the rest.

    Where every row is longer, the header may simply be short, which the key `header` confirms.
    """
    for at, column in enumerate(cells.untrimmed):
        if any(column[int(cells.rows[index])].is_valid for index in header):
            continue
        filled = pc.binary_length(cells.column(at, start, stop)).to_numpy() > 0
        every_row = not column.take(cells.rows[start:stop]).null_count
        if not filled.any() or (stated and every_row):
            continue
        index, number = start + int(filled.argmax()), cells.number(header[0])
        message = (
            f"{cells.label}, row {cells.number(index)}: more cells than the header in row {number} "
            f"has names, as far as {quoted(column[int(cells.rows[index])].as_py())}. If a cell "
            "holds the separator, put it in quotes."
        )
        if not every_row:
            raise InputError(f"{message} Otherwise give the column a name.")
        raise KeyNeededError(
            f"{message} If the last columns only lack names, set `header: {number}`.",
            header=(number,),
        )


# The end of the table


def _end_of_body(cells: _Cells, body: _Body, start: int) -> int:
    """The index after the last row of data, below which lie totals and footers."""
    first = max(start, len(cells) - _EDGE_ROWS)
    bottom = cells.peek(slice(first, None))
    # A label that recurs belongs to a series, and so does a lack of dates that recurs.
    labels = Counter(cell for row in bottom for cell in enumerate(row) if is_total(cell[1]))
    undated = sum(not row[0] for row in bottom if body.has_data(row))
    for index in range(len(cells) - 1, first - 1, -1):
        row = bottom[index - first]
        total = next((cell for at, cell in enumerate(row) if labels[at, cell] == 1), "")

        def adds_up(total: str = total, stop: int = index + 1) -> bool:
            columns = [cells.column(at, start, stop) for at in body.number_columns]
            return is_total_row(total, columns)

        if not _is_footer(row, body, total, adds_up, undated == 1):
            return index + 1
    return first


def _is_footer(
    row: Row, body: _Body, total: str, adds_up: Callable[[], bool], alone_undated: bool
) -> bool:
    """Whether the row is a footer, such as a total, and not data.

    `total` is the row's label if that could name a total, such as 'Total sales'.
    """
    if body.is_dated(row):
        return False
    if total:
        # 'Total' with no time can be nothing else. In place of a name, it may be a product.
        no_name = is_only_total(total) and (body.has_dates or body.label(row) == total)
        if no_name or not body.has_data(row) or adds_up():
            return True
    if body.has_data(row):
        # In a dated table, a total may have any words in place of its date, or none.
        blank = body.kinds.get(0) == "date" and not row[0] and alone_undated
        return body.has_dates and (blank or bool(re.fullmatch(r"\D+", body.label(row))))
    # With no date to tell by, a full row of a word or two is a bad value, and is reported.
    prose = any(":" in cell or len(cell.split()) > 2 for cell in row)
    short = not all(row[index] for index in body.filled)
    return any(map(is_words, row)) and (body.has_dates or prose or short)


def _check_one_table(
    cells: _Cells, body: _Body, header: int | None, start: int, stop: int, spec: DatasetSpec
) -> None:
    """Refuse a body that a title or another header divides, or that lies below a larger one."""
    if header is not None and not spec.header:
        above = [n for n, row in enumerate(cells.peek(slice(header))) if body.has_data(row)]
        if len(above) >= max(_LEAST_TABLE_ROWS, stop - start):
            raise _second_table_at(cells, body, header)
    if len(body.filled) < 2:
        return
    names = [] if header is None else cells.peek(np.array([header]))[0]
    after_gap = np.diff(cells.rows[start:stop], prepend=cells.rows[start]) > 1
    # Only a few rows can be headings: those after an empty row, and those with no digit where
    # the body has its data. A header of times has digits, but then starts like the first header.
    wide = bool(names) and body.names_periods(names)
    if wide:
        unlike = np.flatnonzero(flags(pc.equal(cells.column(0, start, stop), names[0])))
    else:
        unlike = np.arange(stop - start)
        for at in list(body.kinds)[-3:]:
            column = cells.column(at, start, stop)
            column = column if len(unlike) == len(column) else column.take(unlike)
            unlike = unlike[matches(column, r"^\D*$")]
    suspects = np.union1d(np.flatnonzero(after_gap)[:_MOST_SUSPECTS], unlike[:_MOST_SUSPECTS])
    for at, row in zip(suspects, cells.peek(start + suspects), strict=True):
        if wide:
            divides = body.names_periods(row)
        else:
            divides = _is_inner_heading(row, body, names, bool(after_gap[at]), spec)
        if divides and at:
            raise _second_table_at(cells, body, start + int(at))


def _is_inner_heading(
    row: Row, body: _Body, names: Row, after_gap: bool, spec: DatasetSpec
) -> bool:
    """Whether a row inside the body is a title or a header, and not a row with a bad value."""
    words = [at for at in body.kinds if is_words(row[at]) and row[at] not in spec.na_values]
    if not words or body.has_data(row):
        return False
    return after_gap or len(words) > 1 or any(row[at] == names[at] for at in words if names)


def _second_table_at(cells: _Cells, body: _Body, index: int) -> KeyNeededError:
    """The refusal for a second table whose title or header is at this index."""
    above = cells.peek(slice(max(index - _EDGE_ROWS, 0), index))
    first = index - next((n for n, row in enumerate(above[::-1]) if body.has_data(row)), 0)
    header = None
    for at, row in enumerate(cells.peek(slice(index, index + _EDGE_ROWS)), index):
        if not body.is_heading(row):
            break
        if any(row[1:]):
            header = cells.number(at)
            break
    why = f"with {cells.quoted(first)}"
    return SecondTableError(cells.label, cells.number(first), why, cells.number(first - 1), header)
