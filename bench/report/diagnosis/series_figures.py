"""The figures of steps 1 to 3, which show the series itself."""

from math import ceil

import numpy as np
from markupsafe import Markup
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_hex

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.diagnostics.analysis import Analysis
from bench.diagnostics.decompose import Decomposition
from bench.diagnostics.examine import SeasonalTable
from bench.diagnostics.transform import LAMBDAS, LOGLIK_DROP_95, TransformAdvice
from bench.report.diagnosis.drawing import (
    ACCENT,
    ALERT,
    BAND,
    FAINT,
    SEASON,
    dots,
    line,
    reference_line,
    set_time_axis,
    time_coordinates,
)
from bench.report.palette import INK
from bench.report.plot.figures import FULL, HALF, inline_svg, new_figure

MAX_CYCLES = 24
MAX_MARKS = 200
SUBSERIES_POINTS = 360
CYCLES_IN_CLOSE_UP = 12
CYCLE_COLOURS = [
    to_hex(colormaps["viridis_r"](share)) for share in np.linspace(0.12, 1, MAX_CYCLES)
]
MARGINS_WITH_X_LABEL = (10, 14, 44, 62)


def time_plot(
    analysis: Analysis, values: Floats, description: str, width: int = FULL, height: int = 200
) -> Markup:
    """A line plot of values that end where the series ends, though they may start later."""
    task = analysis.series.task
    x = time_coordinates(task.times, task.calendar)
    figure, (axes,) = new_figure(width, height)
    line(axes, x[len(x) - len(values) :], values)
    set_time_axis(axes, x, task.calendar)
    return inline_svg(figure, description)


def series_plot(analysis: Analysis) -> Markup:
    series, task = analysis.series, analysis.series.task
    x, gaps = time_coordinates(task.times, task.calendar), np.flatnonzero(series.missing)
    figure, (axes,) = new_figure(FULL, 270)
    line(axes, x, series.observed)
    gaps, outliers = (
        gaps[:: ceil(len(gaps) / MAX_MARKS) or 1],
        analysis.examination.outliers[:MAX_MARKS],
    )
    dots(axes, x[gaps], task.y[gaps], SEASON, "D", 4.5 if len(gaps) < 50 else 2.5)
    dots(axes, x[outliers], task.y[outliers], ALERT, "o", 7 if len(outliers) < 50 else 3.5)
    set_time_axis(axes, x, task.calendar)
    return inline_svg(figure, "The series over time, with its missing values and outliers")


def seasonal_plot(cycles: SeasonalTable) -> Markup:
    shown = cycles.values[-MAX_CYCLES:]
    positions = np.arange(shown.shape[1])[:: ceil(shown.shape[1] / HALF)]
    colours = [CYCLE_COLOURS[round(place)] for place in np.linspace(0, MAX_CYCLES - 1, len(shown))]
    figure, (axes,) = new_figure(HALF, 260)
    lines = [np.column_stack([positions, values[positions]]) for values in shown]
    axes.add_collection(LineCollection(lines, colors=colours, linewidths=1.2))
    axes.autoscale_view()
    _label_positions(axes, cycles.positions)
    return inline_svg(figure, "The seasonal plot: a line for each cycle")


def cycles_per_point(cycles: SeasonalTable) -> int:
    """How many consecutive cycles each point of the subseries plot averages."""
    count, positions = cycles.values.shape
    return ceil(count / max(SUBSERIES_POINTS // positions, 4))


def subseries_plot(cycles: SeasonalTable) -> Markup:
    count, positions = cycles.values.shape
    run = cycles_per_point(cycles)
    padded = np.pad(cycles.values, ((0, -count % run), (0, 0)), constant_values=np.nan)
    values = np.ma.masked_invalid(padded).reshape(-1, run, positions).mean(axis=1).filled(np.nan)
    x = np.arange(positions)[:, None] + np.append(np.linspace(-0.4, 0.4, len(values)), np.nan)
    figure, (axes,) = new_figure(HALF, 260)
    y = np.pad(values.T, ((0, 0), (0, 1)), constant_values=np.nan)
    axes.plot(x.ravel(), y.ravel(), color=INK, linewidth=0.9)
    axes.plot(x[:, [0, -2, -1]].ravel(), cycles.means.repeat(3), color=SEASON, linewidth=2.2)
    _label_positions(axes, cycles.positions)
    return inline_svg(figure, "The subseries plot: each part of the season over the years")


def _label_positions(axes: Axes, names: list[str]) -> None:
    most = int(axes.bbox.width // (7 * max(map(len, names)) + 10))
    least = ceil(len(names) / most)
    step = next((step for step in range(least, 2 * least) if len(names) % step == 0), least)
    axes.set_xticks(range(0, len(names), step), names[::step])
    axes.set_xlim(-0.5, len(names) - 0.5)


def profile_plot(advice: TransformAdvice) -> Markup:
    figure, (axes,) = new_figure(HALF, 230, margins=MARGINS_WITH_X_LABEL)
    axes.axvspan(*advice.likelihood_interval, color=BAND, linewidth=0, zorder=0.4)
    axes.plot(LAMBDAS, advice.profile, color=INK)
    reference_line(axes, -LOGLIK_DROP_95, dashed=True)
    axes.axvline(advice.likelihood_lambda, color=ACCENT)
    axes.axvline(advice.guerrero_lambda, color=ALERT, linestyle=(0, (4, 2)))
    axes.set_xticks([-2, -1, 0, 0.5, 1, 2], ["-2", "-1", "0: log", "√", "1: none", "2"])
    axes.set_xlabel("λ")
    return inline_svg(figure, "The Box-Cox profile log-likelihood")


def needs_close_up(task: Task) -> bool:
    """Whether the classical decompositions have too many cycles to draw them all."""
    return len(task.y) > 4 * CYCLES_IN_CLOSE_UP * task.season


def decomposition_plot(analysis: Analysis, parts: Decomposition, kind: str) -> Markup:
    """Three panels: trend, season and remainder. STL is as wide as the page, the others half."""
    task, wide = analysis.series.task, kind == "stl"
    shown = slice(
        -CYCLES_IN_CLOSE_UP * task.season if needs_close_up(task) and not wide else 0, None
    )
    x = time_coordinates(task.times[shown], task.calendar)
    figure, panels = new_figure(
        FULL if wide else HALF, 370 if wide else 310, 3, margins=(8, 14, 28, 74), gaps=(16, 0)
    )
    line(panels[0], x, parts.values[shown], FAINT)
    line(panels[0], x, parts.trend[shown], ACCENT, 1.8)
    line(panels[1], x, parts.seasonal[shown], SEASON)
    line(panels[2], x, parts.remainder[shown])
    reference_line(panels[2], kind == "multiplicative")
    set_time_axis(panels[2], x, task.calendar)
    for axes, name in zip(panels, ("Trend", "Season", "Remainder"), strict=True):
        axes.set_ylabel(name)
    for axes in panels[:2]:
        axes.set_xlim(panels[2].get_xlim())
        axes.set_xticks([])
    return inline_svg(figure, f"Trend, season and remainder: {kind}")
