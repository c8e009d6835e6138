"""The figures of steps 4 to 7: correlograms, and what the best model implies and leaves."""

import numpy as np
from markupsafe import Markup
from scipy import stats

from bench.core.arrays import Floats
from bench.diagnostics.analysis import Analysis
from bench.diagnostics.arma import ArimaProperties
from bench.diagnostics.correlogram import Correlogram
from bench.diagnostics.forecast import FinalForecast
from bench.report.diagnosis.drawing import (
    ACCENT,
    ALERT,
    BAND,
    FAINT,
    dots,
    line,
    reference_line,
    set_time_axis,
    spikes,
    time_coordinates,
)
from bench.report.diagnosis.series_figures import MARGINS_WITH_X_LABEL
from bench.report.palette import INK, MUTED, shade
from bench.report.plot.figures import FULL, HALF, THIRD, inline_svg, new_figure

MAX_QUANTILES = 300
QUANTILES_IN_A_TAIL = 40
HISTORY_PER_HORIZON = 6
INTERVAL_TINTS = (0.62, 0.84)
"""The share of white in the colours of the 80% interval and the 95% one."""


def correlogram_plot(found: Correlogram, season: int, partial: bool, width: int = HALF) -> Markup:
    figure, (axes,) = new_figure(width, 200 if width == HALF else 230, margins=MARGINS_WITH_X_LABEL)
    band = np.full(len(found.acf), found.band) if partial else found.bartlett_band
    lags = np.arange(0.0, len(band) + 2)
    band = np.pad(band, 1, "edge")
    axes.fill_between(lags, -band, band, color=BAND, linewidth=0, zorder=0.4)
    for side in (-1, 1):
        reference_line(axes, side * found.band, dashed=True)
    spikes(axes, found.pacf if partial else found.acf, season)
    if not partial or width == HALF:  # an ACF and the PACF beside it share a scale
        reach = 1.08 * min(max(np.abs(found.acf).max(), np.abs(found.pacf).max(), band.max()), 1)
        axes.set_ylim(-reach, reach)
    return inline_svg(figure, f"The sample {'PACF' if partial else 'ACF'}, with its 95% band")


def theory_plot(properties: ArimaProperties, season: int) -> Markup:
    figure, (axes,) = new_figure(HALF, 250, margins=MARGINS_WITH_X_LABEL)
    sample = np.full(len(properties.acf), np.nan)
    if isinstance(properties.sample, Correlogram):
        sample = properties.sample.acf
        axes.axhspan(
            -properties.sample.band, properties.sample.band, color=BAND, linewidth=0, zorder=0.4
        )
    spikes(axes, sample, season, FAINT)
    lags = np.arange(1.0, len(sample) + 1)
    dots(axes, lags, properties.acf[: len(lags)], ACCENT, size=5 if len(lags) < 60 else 2)
    return inline_svg(figure, "The model's ACF over the sample's")


def roots_plot(properties: ArimaProperties) -> Markup:
    figure, (axes,) = new_figure(HALF, 250, margins=(6, 116, 44, 152))
    turn = np.linspace(0, 2 * np.pi, 121)
    axes.plot(np.cos(turn), np.sin(turn), color=MUTED, linewidth=0.9)
    size = 6 if len(properties.ar_roots) + len(properties.ma_roots) < 60 else 3
    for roots, colour, marker in (
        (properties.ar_roots, ACCENT, "o"),
        (properties.ma_roots, ALERT, "^"),
    ):
        dots(axes, (1 / roots).real, (1 / roots).imag, colour, marker, size)
    axes.set(xlim=(-1.12, 1.12), ylim=(-1.12, 1.12), xticks=(-1, 0, 1), yticks=(-1, 0, 1))
    axes.set(xlabel="Real part", ylabel="Imaginary part")
    axes.yaxis.set_label_coords(-0.17, 0.5)
    axes.grid(axis="x")
    return inline_svg(figure, "The inverse roots and the unit circle")


def weights_plot(weights: Floats, season: int, name: str) -> Markup:
    figure, (axes,) = new_figure(HALF, 200, margins=MARGINS_WITH_X_LABEL)
    spikes(axes, weights, season, ACCENT)
    return inline_svg(figure, f"The {name} weights")


def residual_plot(analysis: Analysis, residuals: Floats) -> Markup:
    task = analysis.series.task
    x = time_coordinates(task.times, task.calendar)
    figure, (axes,) = new_figure(FULL, 200)
    line(axes, x, residuals, ACCENT)
    reference_line(axes, 0)
    set_time_axis(axes, x, task.calendar)
    return inline_svg(figure, "The residuals over time")


def histogram(residuals: Floats) -> Markup:
    values = residuals[np.isfinite(residuals)]
    counts, edges = np.histogram(values, int(np.clip(2 * len(values) ** (1 / 3) + 3, 6, 50)))
    figure, (axes,) = new_figure(THIRD, 230, margins=(10, 14, 44, 48))
    axes.stairs(counts, edges, fill=True, color=shade(ACCENT, INTERVAL_TINTS[0]))
    x = np.linspace(edges[0], edges[-1], 120)
    density = stats.norm.pdf(x, values.mean(), values.std())
    axes.plot(x, density * len(values) * (edges[1] - edges[0]), color=INK, linewidth=1.2)
    axes.set_xlabel("Residual")
    return inline_svg(figure, "A histogram of the residuals, with a normal curve")


def quantile_plot(residuals: Floats) -> Markup:
    """A normal Q-Q plot. Its line goes through the quartiles, so the tails cannot pull it."""
    normal, ordered = stats.probplot(residuals[np.isfinite(residuals)], fit=False)
    tail = np.arange(min(QUANTILES_IN_A_TAIL, len(ordered)))
    spaced = np.searchsorted(normal, np.linspace(normal[0], normal[-1], MAX_QUANTILES)[:-1])
    kept = np.unique([*tail, *spaced, *(len(ordered) - 1 - tail)])
    low, high = np.percentile(ordered, (25, 75))
    ends = normal[[0, -1]]
    figure, (axes,) = new_figure(THIRD, 230, margins=MARGINS_WITH_X_LABEL)
    axes.plot(
        ends,
        (low + high) / 2 + ends * (high - low) / (2 * stats.norm.ppf(0.75)),
        color=INK,
        linewidth=1.2,
    )
    dots(axes, normal[kept], ordered[kept], ACCENT, size=2.5)
    axes.set_xlabel("Normal quantile")
    return inline_svg(figure, "A normal Q-Q plot of the residuals")


def fan_chart(analysis: Analysis, forecast: FinalForecast) -> Markup:
    task = analysis.series.task
    recent = slice(-max(HISTORY_PER_HORIZON * len(forecast.times), 3 * task.season, 60), None)
    past, ahead = (
        time_coordinates(task.times[recent], task.calendar),
        time_coordinates(forecast.times, task.calendar),
    )
    figure, (axes,) = new_figure(FULL, 320)
    line(axes, past, analysis.series.observed[recent])
    x, last = np.append(past[-1], ahead), task.y[-1]
    kept = slice(None, None, -(-len(x) // FULL))
    for lower, upper, lightening in reversed(
        [*zip(forecast.lower, forecast.upper, INTERVAL_TINTS, strict=True)]
    ):
        low, high = (np.append(last, side)[kept] for side in (lower, upper))
        axes.fill_between(
            x[kept], low, high, color=shade(ACCENT, lightening), linewidth=0, zorder=0.7
        )
    line(axes, x, np.append(last, forecast.median), ACCENT, 1.8)
    set_time_axis(axes, np.append(past, ahead), task.calendar)
    return inline_svg(figure, "The forecast, with its 80% and 95% intervals")
