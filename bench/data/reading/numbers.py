"""Numbers as people write them. A cell is a number, a known missing mark, or an error."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.core.arrays import Bools, Floats
from bench.core.errors import InputError
from bench.core.specs import DatasetSpec
from bench.core.text import plural
from bench.data.reading.advice import KeyNeededError
from bench.data.reading.cells import MISSING_MARKS, SPACER, UNIT, digits_pattern
from bench.data.reading.table import (
    SAMPLE,
    Column,
    Table,
    as_strings,
    flags,
    is_text,
    matches,
    spread,
)
from bench.data.wording import MOST_NAMED, listed, quoted

_MARKS = {
    *(form for mark in MISSING_MARKS for form in (mark, mark.upper(), mark.title())),
    *("NaN", "NaT"),
}
_BOOLEANS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
_STYLES = {mark: f"^[-+]?{digits_pattern(mark)}$" for mark in ".,"}
_CONTINENTAL = re.compile(r"€|^\d\d?\.\d\d?\.\d\d")
"""Euros and dotted dates go with decimal commas."""
_USUAL_SENTINELS = (-99.99, -999, -999.9, -9999, -99999)


@dataclass(frozen=True)
class _Rules:
    """How cells are read, and how one that cannot be is reported."""

    refuse: Callable[[int, str], InputError]
    choose_mark: Callable[[Column, int], str]
    """The decimal mark for cells that read both ways, given them and the first such one."""
    decimal: str | None = None
    na_values: tuple[str, ...] = ()


def read_numbers(
    table: Table, columns: Sequence[int], spec: DatasetSpec, booleans: bool = False
) -> tuple[Floats, list[str]]:
    """A row of numbers for each column, and notes on the marks that were met.

    With `booleans`, true and false or yes and no are 1 and 0.
    """
    height = len(table.rows)
    textual = [at for at, column in enumerate(columns) if is_text(table.columns[column])]
    values, marks, notes = np.empty((len(columns), height)), Counter[str](), []

    def refuse(cell: int, why: str, among: Sequence[int] = textual) -> InputError:
        column, row = columns[among[cell // height]], cell % height
        text = table.columns[column][row].as_py()
        return table.error(f"{quoted(text)} in column {quoted(table.names[column])} {why}", row)

    def choose_mark(cells: Column, first: int) -> str:
        if not (mark := _mark_from_file(table, cells, first)):
            why = "could have decimals or thousands. Set `decimal: '.'` or `','`."
            raise KeyNeededError(refuse(first, why), decimal=".")
        if mark not in (cell := cells[first].as_py()):
            notes.append(f"Read {quoted(cell)} as thousands. If it has decimals, set `decimal`.")
        return mark

    for at in set(range(len(columns))).difference(textual):
        values[at] = table.columns[columns[at]].to_numpy(zero_copy_only=False)
    if textual:
        texts = [table.columns[columns[at]] for at in textual]
        cells = pa.concat_arrays(texts) if len(texts) > 1 else texts[0]
        rules = _Rules(refuse, choose_mark, spec.decimal, spec.na_values)
        if booleans:
            cells = _booleans_as_digits(cells)
        elif "\\time" in table.names[0].lower():
            # Eurostat's tables, headed geo\time, flag a value as provisional with '4.3 p'.
            cells = pc.replace_substring_regex(cells, " [a-z]{1,4}$", "")
        parsed, marks = _parse(cells, rules)
        values[textual] = parsed.reshape(-1, height)
    flat, everywhere = values.reshape(-1), range(len(columns))
    for mark in spec.na_values:
        if (hit := flat == _as_number(mark)).any():
            marks[mark] += int(hit.sum())
            flat[hit] = np.nan
    if np.isinf(flat).any():
        why = "is not a finite number. Correct it, or list it in `na_values`."
        raise refuse(int(np.isinf(flat).argmax()), why, everywhere)
    if not spec.na_values and (cell := _sentinel(flat)) is not None:
        why = (
            f"lies far below every other value, like a code for a missing one. If so, set "
            f"`na_values: [{flat[cell]:g}]`; if it is real, set `na_values: [NA]`."
        )
        raise KeyNeededError(refuse(cell, why, everywhere), na_values=(f"{flat[cell]:g}",))
    counts = [f"{quoted(mark)} in {plural(n, 'cell')}" for mark, n in marks.most_common(MOST_NAMED)]
    return values, [*notes, f"Read as missing: {', '.join(counts)}."] if marks else notes


def parse_numbers(column: Iterable[Any]) -> Floats:
    """Numbers that a program wrote and a spreadsheet saved, so a lone comma or point is decimal."""
    cells = pa.array([str(cell).strip() for cell in column], pa.string())

    def refuse(cell: int, why: str) -> InputError:
        return InputError(f"{quoted(cells[cell].as_py())} is not a number.")

    return _parse(cells, _Rules(refuse, lambda bare, first: _mark_in(bare[first].as_py())))[0]


def numbers_among(columns: Sequence[Column]) -> list[Floats]:
    """The numbers in each column, with NaN for any other cell. Nothing is refused.

    The decimal mark is the one that fits more of all the cells, or else the point.
    """
    bare = _without_units(pa.concat_arrays([as_strings(column) for column in columns]))
    fits = {mark: matches(bare, style) for mark, style in _STYLES.items()}
    mark = max(fits, key=lambda mark: fits[mark].sum())
    return np.split(_cast_with_mark(pc.if_else(fits[mark], bare, None), mark), len(columns))


def _mark_in(cell: str) -> str:
    return "," if "," in cell else "."


def _as_number(mark: str) -> float:
    try:
        return float(mark.replace(",", "."))
    except ValueError:
        return np.nan


def is_boolean(distinct: Column, spec: DatasetSpec) -> bool:
    """Whether these texts are all true or false, yes or no, 1 or 0, or missing."""
    known = {*_BOOLEANS, *_BOOLEANS.values(), *MISSING_MARKS, *map(str.lower, spec.na_values)}
    return all(text.lower() in known for text in distinct.to_pylist())


def _booleans_as_digits(cells: Column) -> Column:
    found = pc.index_in(pc.ascii_lower(cells), pa.array(list(_BOOLEANS)))
    return pc.coalesce(pa.array(list(_BOOLEANS.values())).take(found), cells)


def _parse(cells: Column, rules: _Rules) -> tuple[Floats, Counter[str]]:
    """The numbers, and how often each mark for a missing value was met."""
    marked = pc.is_in(cells, pa.array([*_MARKS, *rules.na_values], pa.string()))
    marks = Counter[str]()
    if marked.true_count:
        counts = pc.value_counts(cells.filter(marked)).to_pylist()
        marks.update({count["values"]: count["counts"] for count in counts if count["values"]})
        cells = pc.if_else(marked, None, cells)
    values = _cast_plain(cells, rules)
    return (_cast_formatted(cells, rules) if values is None else values), marks


def _cast(cells: Column) -> Floats:
    return np.asarray(cells.cast(pa.float64()).to_numpy(zero_copy_only=False))


def _cast_plain(cells: Column, rules: _Rules) -> Floats | None:
    """Numbers as a program writes them, where a point is surely decimal. None for any others."""
    sample = spread(cells)
    try:
        _cast(sample)
        sure = rules.decimal == "." or (not rules.decimal and _needs_mark(sample, ".").any())
        return _cast(cells) if sure or not pc.match_substring(cells, ".").true_count else None
    except pa.ArrowInvalid:
        return None


def _needs_mark(cells: Column, mark: str) -> Bools:
    """Which cells are numbers with this decimal mark, and with no other."""
    return matches(cells, _STYLES[mark]) & ~matches(cells, _STYLES["," if mark == "." else "."])


def _without_units(cells: Column) -> Column:
    """The cells without currency or percent signs, and with negatives as a leading minus."""
    for pattern, replacement in (
        (rf"^([-+−–(]?)[\s\pZ]*(?:{UNIT})[\s\pZ]*", r"\1"),
        (rf"[\s\pZ]*(?:{UNIT})(\)?)$", r"\1"),
        (r"(\d)[.,][-–]+$", r"\1"),  # 12.- is a price with no cents.
        (r"^(?:\((.*)\)|(.*)-|[-−–][\s\pZ]*(.*))$", r"-\1\2\3"),
    ):
        cells = pc.replace_substring_regex(cells, pattern, replacement, max_replacements=1)
    return cells


def _cast_formatted(cells: Column, rules: _Rules) -> Floats:
    """Numbers as people write them: with units, grouped digits and either decimal mark."""
    bare = _without_units(cells)
    absent = flags(cells.is_null())
    fits = {mark: matches(bare, style) | absent for mark, style in _STYLES.items()}
    if not (readable := fits["."] | fits[","]).all():
        others = pc.unique(cells.filter(~readable))[1:]
        more = f", nor {'is' if len(others) == 1 else 'are'} {listed(others)}" if others else ""
        fix = "Correct it, or list it in `na_values` if it means a missing value."
        raise rules.refuse(int(readable.argmin()), f"is not a number{more}. {fix}")
    decimal = rules.decimal or max(fits, key=lambda mark: fits[mark].sum())
    if not fits[decimal].all():
        why = f"is not a number with the decimal mark '{decimal}'. Correct it, or check `decimal`."
        raise rules.refuse(int(fits[decimal].argmin()), why)
    if not rules.decimal and all(fit.all() for fit in fits.values()):
        ambiguous = matches(bare, "[.,]")
        decimal = rules.choose_mark(bare, int(ambiguous.argmax())) if ambiguous.any() else decimal
    values = _cast_with_mark(bare, decimal)
    _check_units(cells, values, rules)
    return values


def _cast_with_mark(bare: Column, decimal: str) -> Floats:
    bare = pc.replace_substring_regex(bare, f"{SPACER}|[{',' if decimal == '.' else '.'}]", "")
    return _cast(pc.replace_substring(bare, ",", "."))


def _check_units(cells: Column, values: Floats, rules: _Rules) -> None:
    """Refuse dollars among euros, or 0.12 among percentages: they are not on one scale."""
    units = pc.struct_field(pc.extract_regex(cells, f"(?P<unit>{UNIT})"), "unit")
    if not len(found := pc.unique(units).drop_null()):
        return
    unit = found[0].as_py()
    odd = flags(pc.not_equal(units, unit))
    if unit == "%":
        odd |= flags(units.is_null()) & (np.abs(values) > 0)
    if odd.any():
        why = f"is not in '{unit}', as other cells are. Put the column in one unit."
        raise rules.refuse(int(odd.argmax()), why)


def _mark_from_file(table: Table, cells: Column, first: int) -> str | None:
    """The decimal mark for cells like 1,234 or 1.234, if the rest of the file settles it."""
    texts = [at for at in range(len(table.names))[:SAMPLE] if is_text(table.columns[at])]
    others = [cell for at in texts if table.kind(at) != "text" for cell in table.sample(at)]
    bare = _without_units(pa.array(others, pa.string()))
    shown = [mark for mark in ".," if _needs_mark(bare, mark).any()]
    if len(shown) == 1:
        return shown[0]
    if table.separator == ";":
        return None
    # 987 beside 1.012 or 1,012 is a count that has passed a thousand.
    crossing = matches(cells, r"^-?[1-9]\d\d$").any() and matches(cells, r"^-?\d[.,]").any()
    if _mark_in(cells[first].as_py()) == ".":
        return None if crossing else "."
    priced = any(sign in cell for cell in others for sign in "$£")
    english = table.separator == "," and not any(map(_CONTINENTAL.search, others))
    return "." if crossing or priced or english else None


def _sentinel(values: Floats) -> int | None:
    """The position of a code for a missing value, such as -999, far below all other values."""
    lowest = np.fmin.reduce(values)
    if not lowest <= -99:
        return None
    hit = values == lowest
    repeated = lowest in _USUAL_SENTINELS or (lowest == round(lowest) and hit.sum() >= 5)
    others = values[values > lowest]
    return int(hit.argmax()) if repeated and len(others) and others.min() > lowest / 4 else None
