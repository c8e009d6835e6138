"""Matplotlib figures in the house style, sized in pixels.

Margins are fixed, because a layout engine draws every figure twice.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import floor, log10
from typing import Any

import matplotlib.style
import numpy as np
from cycler import cycler
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

from bench.report.palette import COLOURS, GRID, INK, MUTED

WIDTH = 960
_SUFFIXES = ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"))
POINTS_PER_INCH = 72
LETTER_WIDTH = 6.6
"""In pixels, roughly. Measuring a text would cost a layout."""
LETTERS_IN_A_MARGIN = 6

_STYLE: dict[str, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": "#aab2bc",
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.labelcolor": MUTED,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 12.5,
    "axes.titleweight": "bold",
    "axes.titley": 1.0,
    "axes.xmargin": 0.015,
    "font.size": 12,
    "grid.color": GRID,
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "path.simplify_threshold": 0.3,
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "forebench",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": "#aab2bc",
    "xtick.labelcolor": MUTED,
    "ytick.labelcolor": MUTED,
    "ytick.left": False,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Build and save figures inside this. The user's own settings neither apply nor change."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        # A name may have letters that no installed font has. An SVG still holds them as text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


class StyledFigure(Figure):
    """A figure that keeps the house style wherever it is saved, and shows itself in a notebook."""

    def __init__(self, height: int) -> None:
        super().__init__((WIDTH / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=POINTS_PER_INCH)

    def savefig(self, fname: Any, **options: Any) -> None:
        options.setdefault("dpi", 2 * POINTS_PER_INCH)
        with house_style():
            super().savefig(fname, **options)

    def _repr_png_(self) -> bytes:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue()


def add_panels(
    figure: Figure,
    rows: int,
    columns: int,
    margins: tuple[int, int, int, int],
    gaps: tuple[int, int],
    count: int,
) -> list[Axes]:
    """The first `count` axes of a grid, row by row.

    `margins` are top, right, bottom and left, and `gaps` lie between rows and between columns.
    """
    (width, height), (top, right, bottom, left) = figure.bbox.size, margins
    wide = (width - left - right - gaps[1] * (columns - 1)) / columns
    tall = (height - top - bottom - gaps[0] * (rows - 1)) / rows
    panels = []
    for row, column in (divmod(index, columns) for index in range(count)):
        x, y = left + column * (wide + gaps[1]), height - top - tall - row * (tall + gaps[0])
        axes = figure.add_axes((x / width, y / height, wide / width, tall / height))
        number_axis(axes.xaxis, max(int(wide // 80), 3))
        number_axis(axes.yaxis, min(max(int(tall // 30), 3), 7))
        # Left to itself, matplotlib measures every tick label to place these two.
        axes.xaxis.set_label_coords(0.5, -26 / tall)
        axes.yaxis.set_label_coords((16 - left) / wide, 0.5)
        panels.append(axes)
    return panels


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


class _PlainFormatter(Formatter):
    """Tick labels that need no offset or exponent in a corner, where margins leave no room."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_labels([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return tick_labels(values)


def number_axis(axis: Axis, max_ticks: int, *, integer: bool = False) -> None:
    axis.set_major_locator(
        MaxNLocator(max_ticks, steps=[1, 2, 5, 10], integer=integer, min_n_ticks=2 - integer)
    )
    axis.set_major_formatter(_PlainFormatter())


def time_axis(axes: Axes, dated: bool, max_ticks: int = 8, timezone: str | None = None) -> None:
    """Tick the x axis with dates, or whole steps. Call it once the limits are final."""
    if not dated:
        number_axis(axes.xaxis, max_ticks, integer=True)
        axes.xaxis.set_major_formatter("{x:.0f}")
        return
    timezone = timezone or "UTC"  # wall times, which the user's own setting must not shift
    locator = AutoDateLocator(timezone, minticks=2, maxticks=max(max_ticks, 6))
    # With no offset in the corner, months and days carry their year or month themselves.
    formats = ["%Y", "%b %Y", "%d %b %Y", "%d %b %H:%M", "%H:%M", "%H:%M:%S"]
    labeller = ConciseDateFormatter(locator, timezone, formats, formats, show_offset=False)
    axes.xaxis.set_major_locator(locator)
    low, high = axes.get_xlim()
    ticks = [tick for tick in locator() if low <= tick <= high]
    # Dates are long and unevenly spaced, so drop each that would touch the one before it.
    kept: dict[float, str] = {}
    for tick, label in zip(ticks, labeller.format_ticks(ticks) if ticks else [], strict=True):
        pixels_apart = (tick - max(kept, default=-np.inf)) * axes.bbox.width / (high - low)
        if pixels_apart > LETTER_WIDTH * (len(label) + 1):
            kept[tick] = label
    axes.xaxis.set_ticks(list(kept), list(kept.values()))


def fit_y_labels(axes: Axes) -> None:
    """Narrow the axes if their y labels are longer than a margin holds."""
    labels = tick_labels(list(axes.yaxis.get_major_locator()()))
    extra = LETTER_WIDTH * max(max(map(len, labels)) - LETTERS_IN_A_MARGIN, 0) / axes.bbox.width
    box = axes.get_position()
    axes.set_position((box.x0 + extra * box.width, box.y0, (1 - extra) * box.width, box.height))
