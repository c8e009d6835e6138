"""The report's matplotlib figures: forecasts, error by step, and accuracy against time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import ceil

import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator
from matplotlib.transforms import Bbox, offset_copy

from bench.core.errors import plural
from bench.report.formats import duration, number, shorten
from bench.report.html.rows import tame
from bench.report.html.view import View, leading
from bench.report.palette import COLOURS
from bench.report.plot.backtests import (
    SeriesBacktest,
    draw_actuals,
    draw_forecasts,
    series_backtest,
)
from bench.report.plot.figures import FULL, LETTER_WIDTH, THIRD, inline_svg, new_figure, number_axis

MOST_STEPS = 120
SCALE_FREE = ("mase", "rmsse", "smape", "wape", "mape")
_CONTEXT = "#ccd2d9"


@dataclass(frozen=True)
class Picture:
    svg: Markup
    models: list[str]
    """For the legend."""
    title: str = ""
    note: str = ""
    details: dict[str, str] = field(default_factory=dict)
    """What the legend adds to a model's name."""


def forecast_pictures(view: View, most_rivals: int) -> tuple[list[Picture], list[Picture]]:
    """Wide figures of the leader on example series; for a lone series, small ones of rivals."""
    examples = _examples(view)
    traces = [series_backtest(view.backtest, series) for series in examples]
    leader, rivals = view.ranked[0], []
    if not view.is_panel:
        rivals = leading(view.ranked, view.baseline, most_rivals + 1)[1:]
    beside = [view.baseline] if view.baseline in view.ranked[1:] and not rivals else []
    wide = [
        _wide(view, drawn, [leader, *beside], title)
        for drawn, title in zip(traces, examples.values(), strict=True)
    ]
    return wide, list(_small(view, traces[0], rivals)) if rivals else []


def _examples(view: View) -> dict[int, str]:
    """The leader's best, typical and worst series, by a metric free of scale if the run has one."""
    ids, scores = view.backtest.dataset.ids, view.tables["scores"]
    metrics = [metric for metric in (view.metric, *SCALE_FREE) if metric in SCALE_FREE]
    metrics = [*(metric for metric in metrics if metric in scores), view.metric]
    scores = scores[scores["model"] == view.ranked[0]].set_index("series")
    metric = next(metric for metric in metrics if scores[metric].notna().any())
    ordered = scores[metric].dropna().sort_values(key=lambda each: view.as_loss(each, metric))
    places = {0: "Best", (len(ordered) - 1) // 2: "Typical", len(ordered) - 1: "Worst"}
    if len(ordered) < 3:
        places = dict.fromkeys(range(len(ordered)), "")
    examples = {}
    for place, word in places.items():
        series = ordered.index[place]
        title = f"{word} series: {series}" if word else series
        score = f" ({metric} {number(ordered.iloc[place])})" if view.is_panel else ""
        examples[int(np.flatnonzero(ids == series)[0])] = title + score
    return examples


def _wide(view: View, drawn: SeriesBacktest, models: list[str], title: str) -> Picture:
    """The first model with its intervals, and any other dashed."""
    figure, (axes,) = new_figure(FULL, 230 if view.is_panel else 300)
    draw_actuals(axes, drawn, view.columns(models[:1]), wide=True)
    for model, column in zip(models, view.columns(models), strict=True):
        draw_forecasts(axes, drawn, column, view.model_styles[model], bands=model == models[0])
    svg = inline_svg(figure, f"{view.name}: forecasts of {drawn.series} by {models[0]}")
    return Picture(svg, models, title, drawn.omissions)


def _small(view: View, drawn: SeriesBacktest, models: list[str]) -> Iterator[Picture]:
    """One set of axes serves every model in turn, since making it costs more than drawing it."""
    figure, (axes,) = new_figure(THIRD, 164, margins=(6, 8, 24, 46))
    draw_actuals(axes, drawn, view.columns(models), wide=False)
    for model, column in zip(models, view.columns(models), strict=True):
        artists = draw_forecasts(axes, drawn, column, view.model_styles[model])
        svg = inline_svg(figure, f"{view.name}: forecasts of {drawn.series} by {model}")
        yield Picture(svg, [model])
        for artist in artists:
            artist.remove()


def error_by_step(view: View) -> Picture | None:
    table = view.tables["by_step"].pivot(index="step", columns="model", values=view.metric)
    errors = table.reindex(columns=view.shown).replace([np.inf, -np.inf], np.nan).dropna(how="all")
    if len(errors) < 2:
        return None
    size, notes = ceil(len(errors) / MOST_STEPS), []
    steps = errors.index.to_series().groupby(np.arange(len(errors)) // size).mean()
    errors = errors.groupby(np.arange(len(errors)) // size).mean()
    if size > 1:
        notes.append(f"Each point is the mean of {size} steps.")
    coloured = leading(view.shown, view.baseline, len(COLOURS))
    if grey := [model for model in view.shown if model not in coloured]:
        notes.append(f"Grey: {plural(len(grey), 'model')} lower on the leaderboard.")

    figure, (axes,) = new_figure(FULL, 320, margins=(10, 14, 46, 70))
    if grey:
        axes.plot(steps, errors[grey], color=_CONTEXT, linewidth=0.8, scaley=False)
    for model in reversed(coloured):
        look = view.model_styles[model]
        axes.plot(
            steps,
            errors[model],
            color=look.colour,
            linestyle=look.dash,
            linewidth=2.8 if model == coloured[0] else 1.5,
            marker=look.marker,
            markersize=4.5,
            markevery=ceil(len(steps) / 24),
        )
    peaks = errors[coloured].abs().max()
    framed = np.nan_to_num(errors[peaks.index[tame(peaks)]].to_numpy())
    axes.set_ylim(1.05 * framed.min(initial=0), 1.05 * framed.max(initial=0) + (not framed.any()))
    if table[view.shown].abs().max().max() > max(np.abs(axes.get_ylim())):
        notes.append("The largest errors run off the scale.")
    number_axis(axes.xaxis, 18, integer=True)
    axes.set(xlabel="steps ahead", ylabel=shorten(view.metric, 30))
    svg = inline_svg(figure, f"{view.name}: {view.metric} by step ahead")
    return Picture(svg, coloured, note=" ".join(notes))


def accuracy_against_time(view: View) -> Picture | None:
    seconds = pd.DataFrame(view.fits("seconds"), columns=view.backtest.models)
    seconds = seconds.where(view.fits("ok"))
    scores = view.board.loc[view.shown, view.metric]
    errors = view.as_loss(scores, view.metric)
    points = pd.DataFrame({"seconds": seconds.median(), "error": errors})
    points = points.loc[view.shown]
    points = points[(points["seconds"] > 0) & np.isfinite(points["error"])]
    if points.empty:
        return None
    figure, (axes,) = new_figure(FULL, 330 if len(points) < 16 else 440, margins=(10, 24, 46, 70))
    axes.set_xscale("log")
    fastest, slowest = points["seconds"].min(), points["seconds"].max()
    axes.set_xlim(fastest / 3, slowest * 3)
    subs = (1, 2, 5) if slowest < 1e3 * fastest else (1,)
    axes.xaxis.set_major_locator(LogLocator(subs=subs, numticks=15))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(lambda seconds, _: duration(seconds, 1))
    axes.grid(axis="x")
    inside = points[tame(points["error"])]
    low, high = inside["error"].min(), inside["error"].max()
    margin = (high - low) / 12 or abs(high) / 10 or 1
    axes.set_ylim(low - margin, high + margin)
    what = shorten(view.metric, 20) + ("" if errors.equals(scores) else ", from its ideal")
    axes.set(xlabel="median time of a fit (log scale)", ylabel=what)

    by_time = inside.sort_values(["seconds", "error"])
    front = by_time[by_time["error"] < by_time["error"].cummin().shift(fill_value=np.inf)]
    axes.step(front["seconds"], front["error"], where="post", color=_CONTEXT, linewidth=1.2)
    for model, point in inside.iterrows():
        look = view.model_styles[model]
        axes.plot(*point, marker=look.marker, color=look.colour, markersize=9, mec="white", mew=0.7)
    _label(axes, inside, list(front.index))
    details = {
        model: duration(seconds) + ("" if model in inside.index else ", off the scale")
        for model, seconds in points["seconds"].items()
    }
    svg = inline_svg(figure, f"{view.name}: {view.metric} against the time of a fit")
    return Picture(svg, list(points.index), details=details)


def _label(axes: Axes, points: pd.DataFrame, front: list[str]) -> None:
    """Name each point on a side that is free. The legend names those that have none."""
    pixels = dict(zip(points.index, axes.transData.transform(points.to_numpy()), strict=True))
    taken = [Bbox.from_bounds(x - 4, y - 4, 8, 8) for x, y in pixels.values()]
    for model in dict.fromkeys([*reversed(front), *points.index]):
        name, (x, y) = shorten(model, 26), pixels[model]
        half = LETTER_WIDTH * len(name) / 2
        # The steps leave a point of the front to its right, and nothing lies below it.
        sides = [(-1, 0), (0, -1), (1, 0)] if model in front else [(1, 0), (-1, 0)]
        for across, up in sides:
            box = Bbox.from_bounds(x + across * (half + 8) - half, y + up * 13 - 6, 2 * half, 12)
            if axes.bbox.count_contains(box.get_points()) == 2 and not box.count_overlaps(taken):
                taken.append(box)
                beside = offset_copy(axes.transData, x=8 * across, y=13 * up - 4, units="dots")
                align = {1: "left", 0: "center", -1: "right"}[across]
                seconds, error = points.loc[model]
                axes.text(seconds, error, name, transform=beside, horizontalalignment=align)
                break
