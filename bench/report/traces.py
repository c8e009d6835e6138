"""One series and its backtest forecasts, cut down to what a figure can show, and drawn."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.dates import date2num

from bench.core.arrays import Floats, Ints
from bench.core.calendar import Calendar
from bench.core.errors import plural
from bench.core.forecasts import Backtest
from bench.report.figures import fit_y_labels, outline, time_axis
from bench.report.palette import GRID, INK, MUTED, Look

FEW_ORIGINS = 8
"""Up to this many are drawn even where their forecasts overlap."""
MOST_ORIGINS = 60
MOST_FORECAST_POINTS = 400
LEAST_HISTORY = 72


@dataclass(frozen=True)
class Trace:
    series: str
    calendar: Calendar
    season: int
    x: Floats
    """The time of each value, as matplotlib counts it."""
    y: Floats
    origins: int
    """How many the series has. The arrays below hold those that are drawn."""
    cutoffs: Ints
    rows: Ints
    """(origins, horizon): the positions in `y` of what was forecast."""
    forecast: Floats
    """(origins, models, horizon)"""
    lower: Floats
    """(origins, models, levels, horizon)"""
    upper: Floats

    def start(self, wide: bool) -> int:
        """The first value to draw: a wide figure has room for more of the history."""
        if not len(self.cutoffs):
            return 0
        span = int(self.rows.max() - self.cutoffs[0])
        before = max(span, LEAST_HISTORY, min(2 * self.season, 4 * span)) if wide else span // 8 + 1
        start = int(self.cutoffs[0]) - before
        return start if start > before * wide else 0  # a little more is not worth leaving out

    @property
    def omissions(self) -> str:
        """What a wide figure leaves out, in a phrase."""
        left_out = []
        if len(self.cutoffs) < self.origins:
            left_out.append(f"{len(self.cutoffs)} of its {self.origins:,} origins are drawn")
        if start := self.start(wide=True):
            left_out.append(f"the history starts {plural(start, 'step')} earlier")
        return "; ".join(left_out)


def read_traces(backtest: Backtest, wanted: list[int]) -> list[Trace]:
    """The traces of some series, from one pass that stops at the last of them."""
    dataset, folds = backtest.dataset, backtest.folds
    own = [np.flatnonzero(folds.series == series) for series in wanted]
    drawn = [each[_legible(folds.end[each], folds.horizon)] for each in own]
    needed = np.unique(np.concatenate(drawn))
    forecast = np.empty((len(needed), len(backtest.models), folds.horizon))
    lower, upper = np.empty((2, *forecast.shape[:2], len(backtest.levels), folds.horizon))
    for block in backtest.blocks():
        parts = [block[model] for model in backtest.models]
        keys = parts[0].fold
        here = np.isin(needed, keys)
        at = np.searchsorted(keys, needed[here])
        for column, part in enumerate(parts):
            forecast[here, column] = part.point[at]
            for row, level in enumerate(backtest.levels):
                lower[here, column, row], upper[here, column, row] = part[at].interval(level)
        if keys[-1] >= needed.max(initial=-1):
            break

    traces = []
    for series, every, kept in zip(wanted, own, drawn, strict=True):
        rows, at = dataset.rows(series), np.searchsorted(needed, kept)
        times = dataset.times[rows]
        traces.append(
            Trace(
                series=dataset.ids[series],
                calendar=dataset.calendar,
                season=dataset.season,
                x=date2num(times) if dataset.calendar.dated else times.astype(float),
                y=dataset.values[rows],
                origins=len(every),
                cutoffs=folds.end[kept] - 1 - rows.start,
                rows=folds[kept].test_rows - rows.start,
                forecast=forecast[at],
                lower=lower[at],
                upper=upper[at],
            )
        )
    return traces


def _legible(ends: Ints, horizon: int) -> Ints:
    """Which origins to draw: the latest, far enough apart not to pile up."""
    if len(ends) < 2:
        return np.arange(len(ends))
    stride = min(ceil(horizon / np.median(np.diff(ends))), ceil(len(ends) / FEW_ORIGINS))
    most = min(max(MOST_FORECAST_POINTS // horizon, 3), MOST_ORIGINS)
    return np.arange(len(ends))[::-stride][:most][::-1]


def draw_actuals(axes: Axes, trace: Trace, columns: list[int], wide: bool) -> None:
    """Draw the series, on a scale that suits the intervals of the models in `columns` too."""
    start, width = trace.start(wide), axes.bbox.width
    x, y = trace.x[start:], trace.y[start:]
    kept = outline(y, int(width))
    x, y = x[kept], y[kept]
    absent = np.pad(np.isnan(y), 1, constant_values=True)
    alone = np.flatnonzero(absent[:-2] & ~absent[1:-1] & absent[2:])
    weight = 1.1 if len(x) < width / 3 else 0.7
    axes.plot(x, y, ".-", color=INK, lw=weight, markersize=4, markevery=alone.tolist(), zorder=4)
    if len(trace.cutoffs) <= width / 25:
        walls = [[(cutoff, 0), (cutoff, 1)] for cutoff in trace.x[trace.cutoffs]]
        lines = LineCollection(walls, colors=GRID, linewidths=1, zorder=0.6)
        lines.set_transform(axes.get_xaxis_transform())
        axes.add_collection(lines, autolim=False)
    axes.set_ylim(_limits(y, trace, columns))
    fit_y_labels(axes)
    if len(x) > 1:
        axes.set_xlim(x[0], x[-1])
    time_axis(axes, trace.calendar.dated, int(width // 100), trace.calendar.timezone)


def draw_forecasts(
    axes: Axes, trace: Trace, column: int, look: Look, bands: bool = True
) -> list[Artist]:
    """Draw a model's forecasts over `draw_actuals`, each with a marker on its first step."""
    low, high = axes.get_ylim()
    reach = low - 10 * (high - low), high + 10 * (high - low)
    room = max(int(axes.bbox.width) // len(trace.rows), 8)
    lines: list[Floats] = []
    areas: list[Floats] = []
    for origin, rows in enumerate(trace.rows):
        steps = outline(trace.forecast[origin, column], room)
        line = np.column_stack([trace.x[rows], trace.forecast[origin, column].clip(*reach)])
        lines.append(np.vstack([line[steps], [np.nan, np.nan]]))
        if bands:
            areas += _bands(trace, origin, column, steps, reach)
    layers = np.bincount(trace.rows.ravel()).max()
    shading = PolyCollection(areas, facecolors=look.colour, alpha=0.2 / layers**0.75, linewidths=0)
    roomy = layers == 1 and room > 2 * trace.rows.shape[1]
    (drawn,) = axes.plot(
        *np.concatenate(lines).T,
        color=look.colour,
        linewidth=2 if bands and roomy else 1.3,
        linestyle="solid" if bands else "dashed",
        marker=look.marker,
        markersize=4 if room > 12 else 2.5,
        markevery=np.cumsum([0, *map(len, lines[:-1])]).tolist(),
        zorder=3 if bands else 2.5,
    )
    artists: list[Artist] = [drawn, axes.add_collection(shading, autolim=False)]
    forecast = trace.forecast[:, column]
    if bands and np.mean((forecast < low) | (forecast > high)) > 0.5:
        where = axes.transAxes
        artists.append(axes.text(0.02, 0.9, "mostly off the scale", color=MUTED, transform=where))
    return artists


def _bands(
    trace: Trace, origin: int, column: int, steps: Ints, reach: tuple[float, float]
) -> Iterator[Floats]:
    """The outline of each interval that the model gave."""
    rows = trace.rows[origin, steps]
    x = trace.x[rows]
    if len(x) == 1:  # a lone step's band needs a width to be seen
        x, steps = x + np.array([-0.35, 0.35]) * (x - trace.x[rows - 1]), steps.repeat(2)
    for lower, upper in zip(trace.lower[origin, column], trace.upper[origin, column], strict=True):
        edge = np.concatenate([lower[steps], upper[steps][::-1]]).clip(*reach)
        if not np.isnan(edge).any():
            yield np.column_stack([np.concatenate([x, x[::-1]]), edge])


def _limits(y: Floats, trace: Trace, columns: list[int]) -> tuple[float, float]:
    """The actuals and what is forecast near them or their history. A wild forecast runs off."""
    low, high = np.nanmin(y), np.nanmax(y)
    spread = high - low if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1.0
    planes = (trace.forecast, trace.lower, trace.upper)
    others = np.concatenate([plane[:, columns].ravel() for plane in planes])
    others = others.clip(
        min(low - spread, np.nanmin(trace.y)), max(high + spread, np.nanmax(trace.y))
    )
    low, high = np.nanmin(others, initial=low), np.nanmax(others, initial=high)
    margin = max(high - low, spread) / 25
    return float(low - margin), float(high + margin)
