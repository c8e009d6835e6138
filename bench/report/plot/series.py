"""`forebench plot`: one series and every model's forecasts of it, as a file."""

from math import ceil
from pathlib import Path
from textwrap import fill

import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from bench.core.errors import InputError, suggest
from bench.core.files import output_file
from bench.core.forecasts import Backtest, Status
from bench.core.text import listed
from bench.report.formats import number, shorten
from bench.report.lookup import bands_of, rows_of
from bench.report.palette import MUTED, model_styles
from bench.report.plot.backtests import (
    SeriesBacktest,
    draw_actuals,
    draw_forecasts,
    series_backtest,
)
from bench.report.plot.figures import StyledFigure, add_panels, house_style
from bench.runs.store import StoredRun

SUFFIXES = (".png", ".svg", ".pdf")
MAX_PANELS = 37
_COLUMNS = 3
_HEADING_HEIGHT, _LEADER_HEIGHT, _ROW_HEIGHT = 66, 320, 190
"""The heights of the heading, the first model's panel and each row of the others."""


def plot_series(
    run: StoredRun, series: str, out: Path | None, dataset: str | None, force: bool
) -> Figure:
    """The series with a panel for each model, in the order of the leaderboard. Saved to `out`."""
    if out is not None and out.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{out}: a plot's name ends in .png, .svg or .pdf. Try '{out.stem or 'plot'}.png'."
        )
    backtest, index = _find_series(run, series, dataset)
    drawn = series_backtest(backtest, index)
    titles = _titles(run, backtest, index)
    with house_style():
        figure = _figure(backtest, drawn, dict(list(titles.items())[:MAX_PANELS]))
        _add_heading(figure, backtest, drawn, len(titles))
        _add_fonts(figure)
    if out is not None:
        with output_file(out, force) as temporary:
            figure.savefig(temporary)
    return figure


def _find_series(run: StoredRun, series: str, dataset: str | None) -> tuple[Backtest, int]:
    """The backtest that holds the series, and the series' position in it."""
    names = [entry["name"] for entry in run.manifest["datasets"]] if dataset is None else [dataset]
    ids = {name: run.dataset(name).ids.tolist() for name in names}
    holders = [name for name in names if series in ids[name]]
    if not holders and series in ids and len(ids[series]) == 1:
        return run.backtest(series), 0  # a dataset of one series goes by its own name too
    if not holders:
        place = run.folder if dataset is None else f"dataset '{dataset}' of {run.folder}"
        known = (each for name in names for each in ids[name])
        raise InputError(f"{place} has no series '{series}'. {suggest(series, known)}")
    if len(holders) > 1:
        raise InputError(
            f"series '{series}' is in several datasets of {run.folder}. "
            f"Add --dataset with one of: {', '.join(holders)}."
        )
    return run.backtest(holders[0]), ids[holders[0]].index(series)


def _titles(run: StoredRun, backtest: Backtest, index: int) -> dict[str, str]:
    """For each model that forecast the series, its name and its score on that series."""
    dataset = backtest.dataset
    metric = run.manifest["findings"][dataset.name]["metric"] or run.manifest["metrics"][0]
    scores = rows_of(run.table("scores"), dataset.name)
    own = scores[scores["series"] == dataset.ids[index]].set_index("model")[metric].dropna()
    status = backtest.status[backtest.folds.series == index]
    titles = {}
    for model in rows_of(run.table("leaderboard"), dataset.name)["model"]:
        if np.any(status[:, backtest.models.index(model)] == Status.OK):
            score = f"{shorten(metric, 12)} {number(own[model])}" if model in own else "not scored"
            titles[model] = f"{shorten(model, 22)}: {score}"
    return titles


def _figure(backtest: Backtest, drawn: SeriesBacktest, titles: dict[str, str]) -> Figure:
    rows = ceil(max(len(titles) - 1, 0) / _COLUMNS)
    height = _HEADING_HEIGHT + _LEADER_HEIGHT + rows * _ROW_HEIGHT
    figure = StyledFigure(height)
    margins = (_HEADING_HEIGHT + 26, 30, rows * _ROW_HEIGHT + 34, 62)
    panels = add_panels(figure, 1, 1, margins, (0, 0), 1)
    lead = panels[0]
    if rows:
        margins = (_HEADING_HEIGHT + _LEADER_HEIGHT + 26, 30, 34, 62)
        panels += add_panels(figure, rows, _COLUMNS, margins, (60, 66), len(titles) - 1)
    columns = [backtest.models.index(model) for model in titles]
    for axes in panels:
        draw_actuals(axes, drawn, columns[:1] if axes is lead else columns, wide=axes is lead)
    styles = model_styles(backtest.models)
    for axes, column, (model, title) in zip(panels, columns, titles.items(), strict=False):
        draw_forecasts(axes, drawn, column, styles[model])
        axes.set_title(title, fontsize=12, fontweight="normal")
    return figure


def _add_heading(figure: Figure, backtest: Backtest, drawn: SeriesBacktest, models: int) -> None:
    names = dict.fromkeys([drawn.series, backtest.dataset.name])
    key = ["Actuals in black", "forecasts from each origin in colour"]
    if bands := bands_of(backtest):
        key.append(f"{listed(bands)} shaded")
    if not models:
        key = ["No model has a forecast of this series"]
    if models > MAX_PANELS:
        key.append(f"the best {MAX_PANELS} of {models} models")
    width, height = figure.bbox.size
    heading = " · ".join(shorten(name, 40) for name in names)
    figure.text(20 / width, 1 - 30 / height, heading, fontsize=17, fontweight="bold")
    words = "; ".join(filter(None, [*key, drawn.omissions])) + "."
    figure.text(20 / width, 1 - 40 / height, fill(words, 150), color=MUTED, fontsize=11, va="top")


def _add_fonts(figure: Figure) -> None:
    """Fall back on installed fonts for the letters that matplotlib's own lacks."""
    texts = figure.findobj(Text)
    missing = {ord(letter) for text in texts for letter in text.get_text()}
    missing -= get_font(findfont(FontProperties())).get_charmap().keys()
    families = ["sans-serif"]
    for font in fontManager.ttflist:
        if not missing:
            break
        if font.name.startswith("Last Resort") or not Path(font.fname).exists():
            continue
        if found := missing & get_font(font.fname).get_charmap().keys():
            families.append(font.name)
            missing -= found
    for text in texts:
        text.set_fontfamily(families)
