"""Numbers and names as the pages and figures print them."""

from collections.abc import Iterable, Sequence
from math import floor, isfinite, log10
from statistics import median_low

from bench.core.text import listed

DASH = "–"
_SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))


def number(value: float | None, digits: int = 4) -> str:
    """A value to at least `digits` significant digits, or a dash where there is none."""
    if value is None or value != value:
        return DASH
    if value == 0 or not isfinite(value):
        return f"{value + 0:g}"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits - 1}e}"
    return f"{value:,.{max(digits - 1 - floor(log10(abs(value))), 0)}f}"


def numbers(values: Iterable[float], digits: int = 4) -> list[str]:
    """A column of numbers, all with the decimals that suit its median, so that they line up."""
    column = [float(value) for value in values]
    sizes = [abs(value) for value in column if value and isfinite(value)] or [1.0]
    middle = median_low(sizes)
    decimals = max(digits - 1 - floor(log10(middle)), 0)
    return [
        f"{value:z,.{decimals}f}"
        if 1e-4 <= middle < 1e9 and (middle / 100 <= abs(value) <= 1e3 * middle or value == 0)
        else number(value, digits)
        for value in column
    ]


def percent(share: float | None, decimals: int = 0) -> str:
    if share is None or share != share:
        return DASH
    return f"{share:z,.{decimals}%}" if abs(share) < 1e4 else f"{100 * share:.1e}%"


def tick_labels(values: Sequence[float]) -> list[str]:
    """The shortest labels that give evenly spaced ticks exactly: 0.5, 1,200, 40k, 2.5M."""
    largest = max(map(abs, values), default=0.0)
    step = abs(values[1] - values[0]) if len(values) > 1 else largest
    if not step:
        return [f"{value:zg}" for value in values]
    if not 1e-4 <= largest < 1e15:
        digits = floor(log10(largest)) - floor(log10(step * 1.001)) + 1
        return [f"{round(value / step) * step:z.{digits}g}" for value in values]
    unit, suffix = next(
        (pair for pair in _SUFFIXES if largest >= max(pair[0], 1e4) and step >= pair[0] / 10.01),
        (1.0, ""),
    )
    decimals = max(-floor(log10(step / unit * 1.001)), 0)
    return [
        f"{value / unit:z,.{decimals}f}{suffix}" if abs(value) > step / 1e3 else "0"
        for value in values
    ]


def shorten(name: str, length: int) -> str:
    """Text on one line of at most this length, cut in the middle: names differ at their ends."""
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    if len(name) <= length:
        return name
    return f"{name[: length // 2]}…{name[-((length - 1) // 2) :]}"


def levels_text(levels: Sequence[float]) -> str:
    return listed([f"{level:g}%" for level in levels], len(levels))


def duration(seconds: float, digits: int = 2) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{number(seconds / size, digits)} {unit}"
    return f"{number(seconds / 1e-6, digits)} µs"
