"""The charts of a diagnosis, in the order of its steps."""

from dataclasses import replace
from math import ceil

import numpy as np
from scipy import stats

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.diagnostics.analysis import Analysis
from bench.diagnostics.arma import ArimaProperties
from bench.diagnostics.correlogram import Correlogram
from bench.diagnostics.decompose import Decomposition
from bench.diagnostics.examine import SeasonalTable
from bench.diagnostics.forecast import FinalForecast
from bench.diagnostics.series import LEVELS
from bench.diagnostics.transform import LAMBDAS, LOGLIK_DROP_95, TransformAdvice
from bench.report.charts import Chart, ChartAxis, Layer, downsample, time_axis, time_coordinates

INK, MUTED, FAINT = "var(--ink)", "var(--muted)", "var(--faint)"
ACCENT, SEASON, ALERT = "var(--accent)", "var(--season)", "var(--alert)"
MAX_LINE_POINTS = 1500
MAX_DOTS = 200
MAX_CYCLES = 24
"""The seasonal plot draws this many of the latest cycles."""
MAX_SUBSERIES = 60
"""A season with more positions has no room for subseries, so only their means are drawn."""
SUBSERIES_POINTS = 360
CYCLES_IN_CLOSE_UP = 12
MAX_QQ_POINTS, QQ_POINTS_IN_A_TAIL = 300, 40
HORIZONS_OF_HISTORY = 4
"""How much history the fan chart shows."""
_ZERO = Layer("horizontal", y=[0], colour=MUTED)


def _over_time(task: Task, values: Floats, colour: str = INK, label: str = "") -> Layer:
    """A line of values that end where the series ends, though they may start later."""
    x = time_coordinates(task.times[len(task.times) - len(values) :], task.calendar)
    kept = downsample(values, MAX_LINE_POINTS)
    return Layer("line", x[kept], values[kept], colour, label)


def time_plot(task: Task, values: Floats, description: str, height: int = 200) -> Chart:
    line = _over_time(task, values, label="value")
    return Chart(description, [line], time_axis(task.calendar), height=height)


def series_plot(analysis: Analysis) -> Chart:
    series, task = analysis.recorded, analysis.recorded.task
    x, gaps = time_coordinates(task.times, task.calendar), np.flatnonzero(series.missing)
    layers = [_over_time(task, series.observed, label="observed")]
    for rows, colour, label in (
        (gaps[:: ceil(len(gaps) / MAX_DOTS) or 1], SEASON, "missing, as filled"),
        (analysis.examination.outliers[:MAX_DOTS], ALERT, "outlier"),
    ):
        if len(rows):
            radius = 3.5 if len(rows) < 50 else 2
            layers.append(Layer("dots", x[rows], task.y[rows], colour, label, size=radius))
    description = "The series over time, with its missing values and outliers"
    return Chart(description, layers, time_axis(task.calendar), height=270)


def seasonal_plot(table: SeasonalTable) -> Chart:
    cycles = table.values[-MAX_CYCLES:]
    layers = []
    for share, values in zip(np.linspace(0, 100, len(cycles)), cycles, strict=True):
        colour = f"color-mix(in oklab, {ACCENT} {share:.0f}%, var(--old))"
        kept = downsample(values, MAX_LINE_POINTS // 4)
        layers.append(Layer("line", kept, values[kept], colour))
    description = "The seasonal plot: a line for each cycle"
    return Chart(description, layers, _position_axis(table), height=250)


def cycles_per_point(table: SeasonalTable) -> int:
    """How many consecutive cycles each point of the subseries plot averages."""
    cycles, positions = table.values.shape
    return ceil(cycles / max(SUBSERIES_POINTS // positions, 4))


def subseries_plot(table: SeasonalTable) -> Chart:
    cycles, positions = table.values.shape
    if positions > MAX_SUBSERIES:
        kept = downsample(table.means, MAX_LINE_POINTS)
        layers = [Layer("line", kept, table.means[kept], SEASON, "mean")]
    else:
        run = cycles_per_point(table)
        padded = np.pad(table.values, ((0, -cycles % run), (0, 0)), constant_values=np.nan)
        runs = np.ma.masked_invalid(padded).reshape(-1, run, positions).mean(axis=1).filled(np.nan)
        # A row for each position, which ends in a gap that parts it from the next.
        x = np.arange(positions)[:, None] + np.append(np.linspace(-0.4, 0.4, len(runs)), 0.5)
        y = np.pad(runs.T, ((0, 0), (0, 1)), constant_values=np.nan)
        means = table.means[:, None] * [1, 1, np.nan]
        layers = [
            Layer("line", x.ravel(), y.ravel(), size=1),
            Layer("line", x[:, [0, -2, -1]].ravel(), means.ravel(), SEASON, size=2.4),
        ]
    description = "The subseries plot: each part of the season over the cycles"
    return Chart(description, layers, _position_axis(table), height=250)


def _position_axis(table: SeasonalTable) -> ChartAxis:
    return ChartAxis(limits=(-0.5, len(table.positions) - 0.5), ticks=[*enumerate(table.positions)])


def profile_plot(advice: TransformAdvice) -> Chart:
    low, high = advice.likelihood_interval
    likeliest, guerrero = advice.likelihood_lambda, advice.guerrero_lambda
    floor = min(advice.profile.min(), -LOGLIK_DROP_95)
    layers = [
        Layer("band", [low, high], [floor] * 2, MUTED, upper=[0, 0]),
        Layer("horizontal", y=[-LOGLIK_DROP_95], colour=MUTED, dashed=True),
        Layer("line", LAMBDAS, advice.profile),
        Layer("vertical", [likeliest], (), ACCENT, f"likelihood {likeliest:.3f}", size=1.5),
        Layer("vertical", [guerrero], (), ALERT, f"Guerrero {guerrero:.4f}", size=1.5, dashed=True),
    ]
    ticks = [(-2, "-2"), (-1, "-1"), (0, "0: log"), (1, "1: none"), (2, "2")]
    return Chart("The Box-Cox profile log-likelihood", layers, ChartAxis("λ", ticks=ticks))


def needs_close_up(task: Task, season: int) -> bool:
    """Whether a seasonal component has too many cycles to draw them all."""
    return len(task.y) > 4 * CYCLES_IN_CLOSE_UP * season


def decomposition_plots(task: Task, parts: Decomposition, kind: str) -> list[Chart]:
    """A chart of the trend, one of each season, and one of the remainder.

    A classical decomposition's season never changes, so a long one is shown for its last cycles.
    """
    close_up = kind in ("additive", "multiplicative") and needs_close_up(task, task.season)
    shown = slice(-CYCLES_IN_CLOSE_UP * task.season if close_up else 0, None)
    first, last = time_coordinates(task.times[shown][[0, -1]], task.calendar).tolist()
    panels = {
        "Trend": [
            _over_time(task, parts.values[shown], FAINT),
            replace(_over_time(task, parts.trend[shown], ACCENT, "trend"), size=2),
        ]
    }
    for season, values in parts.seasonal.items():
        name = f"Season of {season}" if len(parts.seasonal) > 1 else "Season"
        panels[name] = [_over_time(task, values[shown], SEASON, "season")]
    panels["Remainder"] = [
        replace(_ZERO, y=[kind == "multiplicative"]),
        _over_time(task, parts.remainder[shown], INK, "remainder"),
    ]
    x = time_axis(task.calendar, (first, last))
    return [
        Chart(f"{name} ({kind})", layers, x, ChartAxis(name), height=120)
        for name, layers in panels.items()
    ]


def _by_lag(values: Floats, season: int, colour: str, label: str) -> list[Layer]:
    """A spike at each lag from 1. Those at multiples of the season have a colour of their own."""
    lags = np.arange(1, len(values) + 1)
    layers = [_ZERO, Layer("spikes", lags, values, colour, label)]
    if season > 1:
        seasonal = np.where(lags % season == 0, values, np.nan)
        layers.append(Layer("spikes", lags, seasonal, SEASON, size=2 if len(lags) > 100 else 0))
    return layers


def _lag_axis(lags: int, season: int) -> ChartAxis:
    step = season // 2 if season % 2 == 0 and lags < 4 * season else season
    ticks = [(lag, str(lag)) for lag in range(0, lags + 1, step)] if 3 < season <= lags else []
    return ChartAxis("Lag", "integer", (0, lags + 1), ticks)


def correlogram_plot(sample: Correlogram, season: int, partial: bool) -> Chart:
    name, values = ("PACF", sample.pacf) if partial else ("ACF", sample.acf)
    band = np.pad(np.full(len(values), sample.band) if partial else sample.bartlett_band, 1, "edge")
    layers = [
        Layer("band", np.arange(len(band)), -band, MUTED, upper=band),
        Layer("horizontal", y=[-sample.band, sample.band], colour=MUTED, dashed=True),
        *_by_lag(values, season, INK, name),
    ]
    # The ACF and the PACF beside it share a scale.
    limit = min(np.abs(np.concatenate([sample.acf, sample.pacf, band])).max(), 1.0)
    x, y = _lag_axis(len(values), season), ChartAxis(limits=(-limit, limit))
    return Chart(f"The sample {name}, with its 95% band", layers, x, y, height=200)


def roots_plot(properties: ArimaProperties) -> Chart:
    angles = np.linspace(0, 2 * np.pi, 121)
    layers = [Layer("line", np.cos(angles).round(4), np.sin(angles).round(4), MUTED, size=1)]
    radius = 3.5 if len(properties.ar_roots) + len(properties.ma_roots) < 60 else 1.8
    for roots, colour in ((properties.ar_roots, ACCENT), (properties.ma_roots, ALERT)):
        inverse = np.round(1 / roots, 4)
        layers.append(Layer("dots", inverse.real, inverse.imag, colour, size=radius))
    axis = ChartAxis(kind="integer", limits=(-1.1, 1.1))
    x = replace(axis, label="Real part", limits=(-1.15, 1.15))
    return Chart("The inverse roots and the unit circle", layers, x, axis, height=250, square=True)


def model_acf_plot(properties: ArimaProperties, season: int) -> Chart:
    layers, acf = [_ZERO], properties.acf
    if isinstance(sample := properties.sample, Correlogram):
        acf = acf[: len(sample.acf)]
        band = Layer("band", [0, len(acf) + 1], [-sample.band] * 2, MUTED, upper=[sample.band] * 2)
        layers = [band, *_by_lag(sample.acf, season, FAINT, "sample")]
    lags = np.arange(1, len(acf) + 1)
    dots = Layer("dots", lags, acf.round(5), ACCENT, "model", size=2.8 if len(lags) < 60 else 1.3)
    x = _lag_axis(len(lags), season)
    return Chart("The model's ACF over the sample's", [*layers, dots], x, height=250)


def weights_plot(weights: Floats, season: int, name: str) -> Chart:
    layers = _by_lag(weights.round(5), season, ACCENT, name)
    return Chart(f"The {name} weights", layers, _lag_axis(len(weights), season), height=200)


def residual_plot(task: Task, residuals: Floats) -> Chart:
    layers = [_ZERO, _over_time(task, residuals, ACCENT, "residual")]
    return Chart("The residuals over time", layers, time_axis(task.calendar), height=200)


def histogram(residuals: Floats) -> Chart:
    values = residuals[np.isfinite(residuals)]
    counts, edges = np.histogram(values, int(np.clip(2 * len(values) ** (1 / 3) + 3, 6, 50)))
    x = np.linspace(edges[0], edges[-1], 120)
    normal = stats.norm.pdf(x, values.mean(), values.std()) * len(values) * (edges[1] - edges[0])
    bar_edges, heights = edges.repeat(2)[1:-1], counts.repeat(2)
    layers = [
        Layer("band", bar_edges, np.zeros(len(heights)), ACCENT, upper=heights),
        Layer("line", bar_edges, heights, ACCENT, size=1),
        Layer("line", x, normal),
    ]
    description = "A histogram of the residuals, with a normal curve"
    return Chart(description, layers, ChartAxis("Residual"), height=200)


def quantile_plot(residuals: Floats) -> Chart:
    """A normal Q-Q plot. Its line goes through the quartiles, so the tails cannot pull it."""
    normal, ordered = stats.probplot(residuals[np.isfinite(residuals)], fit=False)
    tail = np.arange(min(QQ_POINTS_IN_A_TAIL, len(ordered)))
    spaced = np.searchsorted(normal, np.linspace(normal[0], normal[-1], MAX_QQ_POINTS)[:-1])
    kept = np.unique([*tail, *spaced, *(len(ordered) - 1 - tail)])
    low, high = np.percentile(ordered, (25, 75))
    ends, slope = normal[[0, -1]], (high - low) / (2 * stats.norm.ppf(0.75))
    layers = [
        Layer("line", ends, (low + high) / 2 + slope * ends),
        Layer("dots", normal[kept], ordered[kept], ACCENT, size=1.6),
    ]
    description = "A normal Q-Q plot of the residuals"
    return Chart(description, layers, ChartAxis("Normal quantile"), height=200)


def fan_chart(analysis: Analysis, forecast: FinalForecast) -> Chart:
    task, steps = analysis.series.task, len(forecast.times)
    recent = analysis.series.observed[-max(HORIZONS_OF_HISTORY * steps, 3 * task.season, 60) :]
    kept = downsample(forecast.median, MAX_LINE_POINTS)
    x = time_coordinates(forecast.times, task.calendar)[kept]
    bands = [
        Layer("band", x, lower[kept], ACCENT, f"{level:g}% interval", upper[kept])
        for level, lower, upper in zip(LEVELS, forecast.lower, forecast.upper, strict=True)
    ]
    layers = [
        _over_time(task, recent, label="observed"),
        Layer("line", x, forecast.median[kept], ACCENT, "forecast", size=2),
        *bands,
    ]
    return Chart("The forecast and its intervals", layers, time_axis(task.calendar), height=320)
