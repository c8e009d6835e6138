"""Telling a total from a series that is named like one, such as 'Total Care Mouthwash'.

A name makes a row or a column a suspect. It is a total only if it also adds up.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from bench.core.arrays import Bools, Floats, Ints
from bench.core.specs import DatasetSpec
from bench.data.reading.cells import JOINER
from bench.data.reading.grid import Observations
from bench.data.reading.numbers import numbers_among
from bench.data.reading.table import Column, matches
from bench.data.wording import left_out, listed

_ONLY_TOTAL = re.compile(
    r"(?i)((grand|sub) ?)?(totals?|totaal|totale|sum|summe|gesamt(ergebnis|summe)?):?"
    r"|(?-i:All)|average|mean"
)
_TOTAL_OF = re.compile(r"(?i)((grand|sub) ?)?(totals?|totaal|totale|sum|summe|gesamt) .*")
_HAS_TOTAL_WORD = (
    r"(?i)\b((sub)?totals?|totaal|totale|sum|summe|gesamt\w*|all|overall|average|mean)\b"
)
_TIMES_COMPARED, _FEWEST_COMPARED = 24, 2
"""A series is compared with its neighbours at this many times, and must be nonzero at this many."""
_MOST_SUSPECTS, _MOST_LEVELS = 1000, 4
_ROUNDING = 0.01
"""A total may differ from the sum of its rounded parts by this share, and half a unit a part."""


def is_only_total(label: str) -> bool:
    """Whether the label is a word such as 'Total' or 'Average', and nothing more."""
    return bool(_ONLY_TOTAL.fullmatch(label))


def is_total(label: str) -> bool:
    """Whether the label is such a word, or starts with one."""
    return is_only_total(label) or bool(_TOTAL_OF.fullmatch(label))


def is_total_row(label: str, columns: Sequence[Column]) -> bool:
    """Whether the last row of these columns is the sum of the rows above, or of the last few.

    A plain 'Total' may also be half their sum, where subtotals are among the rows.
    """
    if not columns:
        return False
    rows = np.column_stack(numbers_among(columns))
    parts, total = rows[:-1], rows[-1]
    if not len(parts):
        return False
    sums = np.cumsum(np.nan_to_num(parts[::-1]), axis=0)
    candidates = [sums[1:]]
    if is_only_total(label):
        candidates += [sums[:1], sums[-1:] / 2, _mean(parts)]
    return _matches_any(total, np.concatenate(candidates), len(parts))


def without_total_series(found: Observations, spec: DatasetSpec, wide: bool) -> Observations:
    """Leave out the series that are totals of others, wherever they stand in a `wide` table.

    There they are part of the presentation. In a long table, or where a key names them, they are
    likely meant to be forecast too, so they are kept and named.
    """
    totals = _total_series(found)
    if not totals.any():
        return found
    if not wide or spec.series:
        note = (
            f"Series that are totals of others: {listed(found.ids[totals])}. They count twice in "
            "pooled scores and in sums, unless `series` leaves them out."
        )
        return found if spec.series else replace(found, notes=(*found.notes, note))
    kept, keys = ~totals, dict(found.keys)
    if "value" in keys:
        keys["value"] = tuple(name for name in keys["value"] if name not in found.ids[totals])
    return replace(
        found,
        ids=found.ids[kept],
        series=np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[found.series],
        id_columns={name: texts[kept] for name, texts in found.id_columns.items()},
        attributes={name: cells[kept] for name, cells in found.attributes.items()},
        keys=keys,
        notes=(*found.notes, *left_out(found.ids[totals], "as totals of others")),
    )


def _total_series(found: Observations) -> Bools:
    """Which series are named like totals, and add up the series just before or after them."""
    totals = np.zeros(len(found.ids), bool)
    suspects = np.flatnonzero(matches(pa.array(found.ids, pa.string()), _HAS_TOTAL_WORD))
    if not len(suspects) or len(found.ids) < 2:
        return totals
    values = _at_some_times(found)
    # A grand total adds up only once the subtotals are out of the way.
    for _ in range(_MOST_LEVELS):
        before = totals.sum()
        for at in suspects[~totals[suspects]][:_MOST_SUSPECTS]:
            plain = any(map(is_only_total, found.ids[at].split(JOINER)))
            sides = (np.flatnonzero(~totals[:at])[::-1], at + 1 + np.flatnonzero(~totals[at + 1 :]))
            totals[at] = any(_sums_up(values[at], values, side, plain) for side in sides)
        if totals.sum() == before:
            break
    return totals


def _at_some_times(found: Observations) -> Floats:
    """Each series' values at a few times, which are spread over the data."""
    count = len(found.times.parsed.local)
    stride = -(-count // _TIMES_COMPARED)
    width, codes = -(-count // stride), found.times.codes
    used = found.valued & (codes % stride == 0)
    cells, size = found.series[used] * width + codes[used] // stride, len(found.ids) * width
    sums = np.bincount(cells, found.values[used], size)
    return np.where(np.bincount(cells, minlength=size) > 0, sums, np.nan).reshape(-1, width)


def _sums_up(total: Floats, values: Floats, neighbours: Ints, plain: bool) -> bool:
    """Whether `total` is the sum of the first few of its neighbours, which are rows of `values`.

    With a `plain` name such as 'Total' or 'Average', it may also equal one, or the mean of all.
    """
    if not len(neighbours) or np.count_nonzero(np.nan_to_num(total)) < _FEWEST_COMPARED:
        return False
    if not plain:
        # Most products with 'total' in their name are ruled out by their largest value alone.
        peak = int(np.nanargmax(np.abs(total)))
        sums = np.cumsum(np.nan_to_num(values[neighbours, peak]))
        if not (np.abs(sums - total[peak]) <= _ROUNDING * np.abs(total[peak])).any():
            return False
    parts = values[neighbours]
    sums = np.cumsum(np.nan_to_num(parts), axis=0)
    return _matches_any(total, np.vstack((sums, _mean(parts))) if plain else sums[1:], len(parts))


def _mean(parts: Floats) -> Floats:
    counts = np.maximum((~np.isnan(parts)).sum(axis=0, keepdims=True), 1)
    return np.asarray(np.nansum(parts, axis=0, keepdims=True) / counts)


def _matches_any(total: Floats, expected: Floats, parts: int) -> bool:
    """Whether a row of `expected` equals `total`, to within rounding, in most of its columns.

    Most, because prices and shares do not add up.
    """
    tolerance = np.minimum(_ROUNDING * np.abs(total), 0.5 * parts + 1e-9 * np.abs(total))
    # Zeros beside zeros show nothing, and sparse sales are full of them.
    telling = ~np.isnan(total) & ((total != 0) | (expected != 0))
    agreeing = telling & (np.abs(expected - total) <= tolerance)
    return bool((2 * agreeing.sum(axis=1) > telling.sum(axis=1)).any())
