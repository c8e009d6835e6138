"""Telling a total from a series that is named like one, such as 'Total Care Mouthwash'.

A name makes a row or a column a suspect. It is a total only if it also adds up.
"""

import re
from collections.abc import Sequence

import numpy as np

from bench.core.arrays import Floats
from bench.data.reading.numbers import numbers_among
from bench.data.reading.table import Column

_ONLY_TOTAL = re.compile(
    r"(?i)((grand|sub) ?)?(totals?|totaal|totale|sum|summe|gesamt(ergebnis|summe)?):?"
    r"|(?-i:All)|average|mean"
)
_TOTAL_OF = re.compile(r"(?i)((grand|sub) ?)?(totals?|totaal|totale|sum|summe|gesamt) .*")
_ROUNDING = 0.01
"""A total may differ from the sum of its rounded parts by this share, and half a unit a part."""


def is_only_total(label: str) -> bool:
    """Whether the label is a word such as 'Total' or 'Average', and nothing more."""
    return bool(_ONLY_TOTAL.fullmatch(label))


def is_total(label: str) -> bool:
    """Whether the label is such a word, or starts with one."""
    return is_only_total(label) or bool(_TOTAL_OF.fullmatch(label))


def is_total_row(label: str, columns: Sequence[Column]) -> bool:
    """Whether the last row of these columns is a total of rows above it."""
    return bool(columns) and _adds_up(label, np.column_stack(numbers_among(columns)))


def is_total_column(name: str, columns: Sequence[Column]) -> bool:
    """Whether the last of these columns, which has this name, is a total of columns before it."""
    label = name if is_total(name) else name.split()[-1]
    return is_total(label) and _adds_up(name, np.array(numbers_among(columns)))


def _adds_up(label: str, rows: Floats) -> bool:
    """Whether the last row is the sum of the rows before it, in most of its columns.

    Most, because prices and shares do not add up. The sum may be that of the last section alone.
    A plain 'Total' may also be half the sum, where subtotals are among the rows, or their mean.
    """
    parts, total = rows[:-1], rows[-1]
    if not len(parts):
        return False
    sums = np.cumsum(np.nan_to_num(parts[::-1]), axis=0)
    candidates = [sums[1:]]
    if is_only_total(label):
        counts = np.maximum((~np.isnan(parts)).sum(axis=0), 1)
        candidates += [sums[:1], sums[-1:] / 2, sums[-1:] / counts]
    expected = np.concatenate(candidates)
    tolerance = np.minimum(_ROUNDING * np.abs(total), 0.5 * len(parts) + 1e-9 * np.abs(total))
    # Zeros beside zeros show nothing, and sparse sales are full of them.
    telling = ~np.isnan(total) & ((total != 0) | (expected != 0))
    agreeing = telling & (np.abs(expected - total) <= tolerance)
    return bool((2 * agreeing.sum(axis=1) > telling.sum(axis=1)).any())
