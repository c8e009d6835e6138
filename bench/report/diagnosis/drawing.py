"""The lines, dots and spikes from which every figure of a diagnosis is made."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.ticker import MultipleLocator

from bench.core.arrays import Floats, Times
from bench.core.calendar import Calendar
from bench.diagnostics.skipped import is_constant
from bench.report.palette import COLOURS, INK, MUTED
from bench.report.plot.figures import downsample, number_axis, time_axis

ACCENT, SEASON, ALERT = COLOURS[0], COLOURS[1], COLOURS[2]
BAND, FAINT = "#dfe6ee", "#aab2bc"
FEW_POINTS = 40
"""A line with at most this many values has a dot on each."""


def time_coordinates(times: Times, calendar: Calendar) -> Floats:
    """The times as numbers on matplotlib's x axis."""
    return np.asarray(date2num(times) if calendar.dated else times, np.float64)


def line(axes: Axes, x: Floats, y: Floats, colour: str = INK, width: float = 1.1) -> None:
    """Draw a line, thinned to what the pixels can show. A value between two gaps gets a dot."""
    kept = downsample(y, 2 * int(axes.bbox.width))
    x, y = x[kept], y[kept]
    absent = np.pad(np.isnan(y), 1, constant_values=True)
    dots = ~absent[1:-1] & ((absent[:-2] & absent[2:]) | (len(y) <= FEW_POINTS))
    width = width if len(y) < axes.bbox.width else min(width, 0.7)
    marks = np.flatnonzero(dots).tolist()
    axes.plot(x, y, color=colour, linewidth=width, marker=".", markersize=5, markevery=marks)
    if len(axes.lines) == 1 and np.isfinite(y).any() and is_constant(y):
        axes.update_datalim(
            [(x[0], np.nanmax(y) + side * (abs(np.nanmax(y)) / 10 or 1)) for side in (-1, 1)]
        )


def dots(axes: Axes, x: Floats, y: Floats, colour: str, marker: str = "o", size: float = 4) -> None:
    axes.plot(x, y, linestyle="", marker=marker, markersize=size, color=colour)


def set_time_axis(axes: Axes, x: Floats, calendar: Calendar) -> None:
    """Tick the x axis over the whole of `x`, whatever is missing at its ends."""
    margin = (x[-1] - x[0]) / 100 or 1
    limits = [x[0] - margin, x[-1] + margin]
    if calendar.dated:  # matplotlib has no dates outside these years
        limits = np.clip(
            limits, *date2num(np.array(["0001-01-02", "9999-12-30"], "M8[D]"))
        ).tolist()
    axes.set_xlim(*limits)
    time_axis(axes, calendar.dated, int(axes.bbox.width // 95), calendar.timezone)


def reference_line(axes: Axes, y: float, dashed: bool = False) -> None:
    axes.axhline(y, color=MUTED, linewidth=0.8, linestyle=(0, (4, 3)) if dashed else "-")


def spikes(axes: Axes, values: Floats, season: int, colour: str = INK) -> None:
    """A bar at each lag from 1. Those at multiples of the season have a colour of their own."""
    lags = np.arange(1, len(values) + 1)
    seasonal = (lags % season == 0) & (season > 1)
    width = float(np.clip(0.45 * axes.bbox.width / len(lags), 0.6, 5))
    for chosen, shade, least in ((~seasonal, colour, 0), (seasonal, SEASON, 2)):
        heights = (values[chosen, None] * [0, 1, np.nan]).ravel()
        x = lags[chosen].repeat(3)
        axes.plot(x, heights, color=shade, linewidth=max(width, least), solid_capstyle="butt")
    reference_line(axes, 0)
    axes.set_xlim(0, len(lags) + 1)
    axes.set_xlabel("Lag")
    number_axis(axes.xaxis, 7, integer=True)
    if 1 < season <= len(lags) and season > 3:
        parts = 2 if season % 2 == 0 and len(lags) < 4 * season else 1
        axes.xaxis.set_major_locator(MultipleLocator(season // parts))
