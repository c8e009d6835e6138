"""Numbers and names as the pages and figures print them."""

from collections.abc import Iterable, Sequence
from math import floor, isfinite, isnan, log10

import numpy as np
from numpy.typing import ArrayLike

from bench.core.text import listed

DASH = "–"


def number(value: float | None, digits: int = 4) -> str:
    """A value to at least `digits` significant digits, or a dash where there is none."""
    if value is None or isnan(value):
        return DASH
    if value == 0 or not isfinite(value):
        return f"{value + 0:g}"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - floor(log10(abs(value))), 0)}f}"


def numbers(values: Iterable[float], digits: int = 4) -> list[str]:
    """A column of numbers, all with the decimals that suit its median, so that they line up."""
    column = [float(value) for value in values]
    middle, decimals = _typical_size(column), column_decimals(column, digits)
    return [
        f"{value:z,.{decimals}f}"
        if 1e-4 <= middle < 1e9 and (middle / 100 <= abs(value) <= 1e3 * middle or value == 0)
        else number(value, digits)
        for value in column
    ]


def column_decimals(values: ArrayLike, digits: int = 4) -> int:
    """The decimals that give a column's median so many significant digits."""
    return max(digits - 1 - floor(log10(_typical_size(values))), 0)


def _typical_size(values: ArrayLike) -> float:
    sizes = np.abs(np.asarray(values, float))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return float(np.quantile(sizes, 0.5, method="lower")) if len(sizes) else 1.0


def score_texts(scores: Iterable[float], unit: str) -> list[str]:
    """A column of a metric's scores, given its `unit`."""
    if unit == "number":
        return numbers(scores)
    shares = [score / 100 for score in scores]
    # Models can differ by less than a tenth of a point, so a small percentage gets two decimals.
    decimals = 2 if unit == "percent" and _typical_size(shares) < 0.1 else 1
    return [
        "+" * bool(unit == "signed" and share >= 0.0005) + percent(share, decimals)
        for share in shares
    ]


def percent(share: float | None, decimals: int = 0) -> str:
    if share is None or isnan(share):
        return DASH
    return f"{share:z,.{decimals}%}" if abs(share) < 1e4 else f"{100 * share:.1e}%"


def shorten(name: str, length: int) -> str:
    """Text on one line of at most this length, cut in the middle: names differ at their ends."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) <= length:
        return name
    return f"{name[: length // 2]}…{name[-((length - 1) // 2) :]}"


def group_name(label: str) -> str:
    """What a group of series is called, even if their attribute is empty."""
    return label or "(none)"


def levels_text(levels: Sequence[float]) -> str:
    return listed([f"{level:g}%" for level in levels], len(levels))


def duration(seconds: float, digits: int = 2) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{number(seconds / size, digits)} {unit}"
    return f"{number(seconds / 1e-6, digits)} µs"
