"""One series and its backtest forecasts, cut down to what a figure can show, and drawn."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.dates import date2num

from bench.core.arrays import Floats, Ints
from bench.core.calendar import Calendar
from bench.core.forecasts import Backtest
from bench.core.text import plural
from bench.report.charts import downsample
from bench.report.lookup import forecast_paths
from bench.report.palette import GRID, INK, MUTED, ModelStyle
from bench.report.plot.figures import fit_y_labels, time_axis

FEW_ORIGINS = 4
"""Up to this many are drawn even where their forecasts overlap."""
MAX_ORIGINS = 60
MAX_SPAN = 800
"""Earlier origins are left out, once they lie this many steps and three horizons back."""
MIN_HISTORY = 24


@dataclass(frozen=True)
class SeriesBacktest:
    """One series, and its forecasts from the origins that a figure has room for."""

    series: str
    calendar: Calendar
    season: int
    x: Floats
    """The time of each value, as matplotlib counts it."""
    y: Floats
    origins: int
    """How many the series has. The arrays below hold those that are drawn."""
    cutoffs: Ints
    """The position in `y` of each origin's last training value."""
    rows: Ints
    """(origins, horizon): the positions in `y` of what was forecast."""
    forecast: Floats
    """(origins, models, horizon)"""
    lower: Floats
    """(origins, models, bands, horizon)"""
    upper: Floats

    def start(self, wide: bool) -> int:
        """The first value to draw: a wide figure has room for more of the history."""
        if not len(self.cutoffs):
            return 0
        span = int(self.rows.max() - self.cutoffs[0])
        if not wide:
            return max(int(self.cutoffs[0]) - span // 8 - 1, 0)
        history = max(span // 2, MIN_HISTORY, min(2 * self.season, span))
        start = int(self.cutoffs[0]) - history
        return start if start > history // 2 else 0  # a little more is not worth leaving out

    @property
    def omissions(self) -> str:
        """What a wide figure leaves out, in a phrase."""
        left_out = []
        if len(self.cutoffs) < self.origins:
            left_out.append(f"{len(self.cutoffs)} of its {self.origins:,} origins are drawn")
        if start := self.start(wide=True):
            left_out.append(f"the history starts {plural(start, 'step')} earlier")
        return "; ".join(left_out)


def series_backtest(backtest: Backtest, series: int) -> SeriesBacktest:
    dataset, folds = backtest.dataset, backtest.folds
    own = np.flatnonzero(folds.series == series)
    drawn = own[_origins_to_draw(folds.end[own], folds.horizon)]
    paths = forecast_paths(backtest, drawn, backtest.models)
    rows = dataset.rows(series)
    times = dataset.times[rows]
    return SeriesBacktest(
        series=dataset.ids[series],
        calendar=dataset.calendar,
        season=dataset.season,
        x=date2num(times) if dataset.calendar.dated else times.astype(float),
        y=dataset.values[rows],
        origins=len(own),
        cutoffs=folds.end[drawn] - 1 - rows.start,
        rows=folds[drawn].test_rows - rows.start,
        forecast=paths[:, :, 0],
        lower=paths[:, :, 1::2],
        upper=paths[:, :, 2::2],
    )


def _origins_to_draw(ends: Ints, horizon: int) -> list[int]:
    """The latest origins, far enough apart that their forecasts do not overlap."""
    spacing = horizon if len(ends) > FEW_ORIGINS else 1
    kept: list[int] = []
    for origin in reversed(range(len(ends))):
        if len(kept) == MAX_ORIGINS or ends[-1] - ends[origin] > max(MAX_SPAN, 3 * horizon):
            break
        if not kept or ends[kept[0]] - ends[origin] >= spacing:
            kept.insert(0, origin)
    return kept


def draw_actuals(axes: Axes, backtest: SeriesBacktest, columns: list[int], wide: bool) -> None:
    """Draw the series, on a scale that suits the intervals of the models in `columns` too."""
    start, width = backtest.start(wide), axes.bbox.width
    x, y = backtest.x[start:], backtest.y[start:]
    kept = downsample(y, int(width))
    x, y = x[kept], y[kept]
    absent = np.pad(np.isnan(y), 1, constant_values=True)
    alone = np.flatnonzero(absent[:-2] & ~absent[1:-1] & absent[2:])
    weight = 1.1 if len(x) < width / 3 else 0.7
    axes.plot(x, y, ".-", color=INK, lw=weight, markersize=4, markevery=alone.tolist(), zorder=4)
    if len(backtest.cutoffs) <= width / 25:
        rules = [[(cutoff, 0), (cutoff, 1)] for cutoff in backtest.x[backtest.cutoffs]]
        lines = LineCollection(rules, colors=GRID, linewidths=1, zorder=0.6)
        lines.set_transform(axes.get_xaxis_transform())
        axes.add_collection(lines, autolim=False)
    axes.set_ylim(_y_limits(y, backtest, columns))
    fit_y_labels(axes)
    if len(x) > 1:
        axes.set_xlim(x[0], x[-1])
    time_axis(axes, backtest.calendar.dated, int(width // 100), backtest.calendar.timezone)


def draw_forecasts(axes: Axes, backtest: SeriesBacktest, column: int, style: ModelStyle) -> None:
    """Draw a model's forecasts over `draw_actuals`, each with a marker on its first step."""
    low, high = axes.get_ylim()
    # Values far off the scale are clipped, since a renderer cannot take huge coordinates.
    clip_to = low - 10 * (high - low), high + 10 * (high - low)
    pixels_per_origin = max(int(axes.bbox.width) // len(backtest.rows), 8)
    lines: list[Floats] = []
    areas: list[Floats] = []
    for origin, rows in enumerate(backtest.rows):
        steps = downsample(backtest.forecast[origin, column], pixels_per_origin)
        line = np.column_stack([backtest.x[rows], backtest.forecast[origin, column].clip(*clip_to)])
        lines.append(np.vstack([line[steps], [np.nan, np.nan]]))
        areas += _bands(backtest, origin, column, steps, clip_to)
    overlap = np.bincount(backtest.rows.ravel()).max()
    shading = PolyCollection(
        areas, facecolors=style.colour, alpha=0.2 / overlap**0.75, linewidths=0
    )
    uncrowded = overlap == 1 and pixels_per_origin > 2 * backtest.rows.shape[1]
    axes.plot(
        *np.concatenate(lines).T,
        color=style.colour,
        linewidth=2 if uncrowded else 1.3,
        marker=style.marker,
        markersize=4 if pixels_per_origin > 12 else 2.5,
        markevery=np.cumsum([0, *map(len, lines[:-1])]).tolist(),
        zorder=3,
    )
    axes.add_collection(shading, autolim=False)
    forecast = backtest.forecast[:, column]
    if np.mean((forecast < low) | (forecast > high)) > 0.5:
        axes.text(0.02, 0.9, "mostly off the scale", color=MUTED, transform=axes.transAxes)


def _bands(
    backtest: SeriesBacktest, origin: int, column: int, steps: Ints, clip_to: tuple[float, float]
) -> Iterator[Floats]:
    """The outline of each interval that the model gave."""
    rows = backtest.rows[origin, steps]
    x = backtest.x[rows]
    if len(x) == 1:  # a lone step's band needs a width to be seen
        x, steps = x + np.array([-0.35, 0.35]) * (x - backtest.x[rows - 1]), steps.repeat(2)
    for lower, upper in zip(
        backtest.lower[origin, column], backtest.upper[origin, column], strict=True
    ):
        edge = np.concatenate([lower[steps], upper[steps][::-1]]).clip(*clip_to)
        if not np.isnan(edge).any():
            yield np.column_stack([np.concatenate([x, x[::-1]]), edge])


def _y_limits(y: Floats, backtest: SeriesBacktest, columns: list[int]) -> tuple[float, float]:
    """Limits that hold the actuals and any forecast near them. A wild forecast runs off."""
    low, high = np.nanmin(y), np.nanmax(y)
    spread = high - low if high - low > 1e-12 * abs(high) else abs(high) / 10 or 1.0
    paths = (backtest.forecast, backtest.lower, backtest.upper)
    others = np.concatenate([path[:, columns].ravel() for path in paths])
    others = others.clip(
        min(low - spread, np.nanmin(backtest.y)), max(high + spread, np.nanmax(backtest.y))
    )
    low, high = np.nanmin(others, initial=low), np.nanmax(others, initial=high)
    margin = max(high - low, spread) / 25
    return float(low - margin), float(high + margin)
