"""Figures in the house style, sized in CSS pixels, and their inline SVG.

Margins are fixed, because a layout engine draws every figure twice.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from io import StringIO
from math import ceil
from typing import Any

import matplotlib.style
import numpy as np
from cycler import cycler
from markupsafe import Markup, escape
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter, MaxNLocator

from bench.core.arrays import Floats, Ints
from bench.report.formats import tick_labels
from bench.report.palette import COLOURS, GRID, INK, MUTED

FULL, HALF, THIRD = 960, 468, 304
"""Widths that fill the page, a `.two` grid's column and a `.three` grid's column."""
POINTS_PER_INCH = 72
LETTER_WIDTH = 6.6
"""In pixels, roughly. Measuring a text would cost a layout."""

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
        # The browser draws the text with its own fonts; matplotlib's only measure it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def new_figure(
    width: int = FULL,
    height: int = 260,
    rows: int = 1,
    columns: int = 1,
    *,
    margins: tuple[int, int, int, int] = (10, 14, 28, 62),
    gaps: tuple[int, int] = (48, 66),
) -> tuple[Figure, list[Axes]]:
    """A figure and its axes, row by row.

    `margins` are top, right, bottom and left, and `gaps` lie between rows and between columns.
    """
    figure = Figure((width / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=POINTS_PER_INCH)
    return figure, add_panels(figure, rows, columns, margins, gaps, rows * columns)


def add_panels(
    figure: Figure,
    rows: int,
    columns: int,
    margins: tuple[int, int, int, int],
    gaps: tuple[int, int],
    count: int,
) -> list[Axes]:
    """The first `count` axes of a grid."""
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
        room = (tick - max(kept, default=-np.inf)) * axes.bbox.width / (high - low)
        if room > LETTER_WIDTH * (len(label) + 1):
            kept[tick] = label
    axes.xaxis.set_ticks(list(kept), list(kept.values()))


def fit_y_labels(axes: Axes, room: int = 6) -> None:
    """Narrow the axes if their y labels are longer than the `room` letters that a margin holds."""
    labels = tick_labels(list(axes.yaxis.get_major_locator()()))
    extra = LETTER_WIDTH * max(max(map(len, labels)) - room, 0) / axes.bbox.width
    box = axes.get_position()
    axes.set_position((box.x0 + extra * box.width, box.y0, (1 - extra) * box.width, box.height))


def downsample(y: Floats, most: int) -> Ints:
    """The positions to draw of a long line: both ends, and each stretch's lowest and highest."""
    if len(y) <= most:
        return np.arange(len(y))
    size = ceil(2 * len(y) / most)
    stretches = np.pad(y, (0, -len(y) % size), constant_values=np.nan).reshape(-1, size)
    absent, firsts = np.isnan(stretches), np.arange(0, len(y), size)
    lowest = np.where(absent, np.inf, stretches).argmin(axis=1)
    highest = np.where(absent, -np.inf, stretches).argmax(axis=1)
    return np.unique(np.concatenate([[0, len(y) - 1], firsts + lowest, firsts + highest]))


def inline_svg(figure: Figure, description: str) -> Markup:
    """The figure as an element for a page. `description` is what a screen reader says."""
    figure.patch.set_visible(False)
    written = StringIO()
    FigureCanvasSVG(figure).print_svg(written, metadata={"Date": None})
    svg = written.getvalue()
    body = svg[svg.index("</defs>") + len("</defs>") : svg.rindex("</svg>")]
    prefix = "f" + blake2b((description + body).encode(), digest_size=4).hexdigest()
    # Text is escaped, so this matches tags alone and leaves the user's words as they are.
    body = re.sub(r"<[^>]+>(?:\s+(?=<))?", lambda tag: _compact(tag[0], prefix), body).strip()
    width, height = (round(inches * POINTS_PER_INCH) for inches in figure.get_size_inches())
    return Markup(
        f'<svg class="figure" viewBox="0 0 {width} {height}" role="img" '
        f'aria-label="{escape(description)}" stroke-linejoin="round">{body}</svg>'
    )


_COORDINATES = re.compile(r' (?:d|x|y|transform)="(?![^"]*(?:scale|matrix))[^"]*"')
_REFERENCE = re.compile(r'( id="|href="#|url\(#)')


def _compact(tag: str, prefix: str) -> str:
    """A tag with coordinates to a tenth of a pixel, the page's font, and ids of its own."""
    tag = re.sub(r'(?<=<g) id="[^"]*"|font-family: [^;"]*;? ?', "", " ".join(tag.split()))
    tag = _COORDINATES.sub(lambda found: re.sub(r"(?<=\.\d)\d+", "", found[0]), tag)
    return _REFERENCE.sub(rf"\g<1>{prefix}", tag)
