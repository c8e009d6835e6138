"""The table of series and their backtests, as the data that templates/series.js shows.

A large panel cannot fit in a page. Its series are put in order of priority, the costliest mixed
with a random sample, and the table and then the charts take as many as their bytes allow.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.core.arrays import Floats, Ints
from bench.core.forecasts import Backtest
from bench.report.charts import decimals_for, json_numbers, time_coordinates
from bench.report.formats import column_decimals, group_name, percent
from bench.report.html.dataset import ABC, DatasetResults, as_loss, leading, unit_of
from bench.report.lookup import bands_of, forecast_paths
from bench.report.palette import model_styles
from bench.report.templating import COMPACT_JSON
from bench.scoring.groups import Sums, total_backtest

TABLE_SHARE = 0.5
"""The most that the table may take of a dataset's bytes."""
BYTES_PER_NUMBER = 10
"""As JSON, generously. Plans rest on this, and what is then embedded is measured."""
MIN_CHARTS = 20
"""Long series are cut short, so that at least this many can be drawn."""
SAMPLE_EVERY, WORST_EVERY = 3, 10
"""A random series comes in for every 3 costly ones, and one with a bad score for every 10."""
MAX_SHOWN_GROUPINGS = 3
"""The others are filters without a column."""
_Json = dict[str, Any]
_FORECAST_SERIES = {
    "name": "actual of the series forecast",
    "colour": "var(--ink)",
    "dashed": True,
    "shown": True,
}
"""Drawn like a model in the chart of the total, where it differs from the actual of all series."""


@dataclass(frozen=True)
class SeriesSection:
    data: _Json
    summary: str = ""
    omissions: str = ""
    """What the page leaves out of a large panel, in a sentence."""

    @property
    def columns(self) -> list[_Json]:
        """Those of the table, of which a lone series has none."""
        return list(self.data.get("columns", []))

    @property
    def id_width(self) -> int:
        """The width of the table's first column, in letters."""
        heading, ids = self.columns[0]["heading"], self.columns[0]["values"]
        return min(max(len(heading) + 2, max(map(len, ids))), 36)


class _ChartLimits(NamedTuple):
    origins: int
    """The most origins that one series keeps."""
    values: int
    """The most values that one series keeps."""
    free_bytes: int
    """The bytes for all series together."""


def series_section(
    results: DatasetResults, colours: dict[str, str], free_bytes: int
) -> SeriesSection:
    """The table and the charts of a dataset's series, in about `free_bytes` bytes at most."""
    backtest, wape = results.backtest, results.scores["wape"]
    if not results.is_panel:
        charts = _chart_data(results, backtest, wape.series, colours, free_bytes)
        return SeriesSection(charts | {"title": results.name})

    shares = wape.contributions[:, 0]
    rows = _by_priority(shares, as_loss(results.metric, results.by_series[:, 0]))
    columns = _table_columns(results, rows)
    while (size := _size(columns)) > TABLE_SHARE * free_bytes and len(rows) > 1:
        rows = rows[: max(int(0.95 * len(rows) * TABLE_SHARE * free_bytes / size), 1)]
        columns = _table_columns(results, rows)
    charts = _chart_data(results, backtest, wape.series[rows], colours, free_bytes - size)

    leader, count = results.ranked[0], len(wape.series)
    summary = f"Volume is over the scored periods, and share of error and bias are for {leader}."
    if (top := min(20, count // 5)) > 1 and np.nansum(shares) > 0:
        share = percent(np.sort(shares)[-top:].sum())
        summary = f"{top} of the {count:,} series make {share} of {leader}'s error. {summary}"
    omissions = _omissions(count, len(rows), len(charts["series"]))
    return SeriesSection(charts | {"columns": columns}, summary, omissions)


def total_data(results: DatasetResults, colours: dict[str, str], free_bytes: int) -> _Json | None:
    """The chart of the sum of all series, if they share their cutoffs."""
    backtest = results.backtest
    if not results.is_panel or backtest.folds.cutoffs is None:
        return None
    total = total_backtest(backtest, results.shown)
    data = _chart_data(results, total, np.array([0]), colours, free_bytes)
    if not data["series"]:
        return None
    if np.bincount(backtest.folds.origin).min() < len(backtest.dataset.ids):
        # Some series have no fold at some origin, so the forecasts are of less than the total.
        sums = Sums.of(backtest, results.shown[:1], np.zeros(len(backtest.dataset.ids), int))
        _, actuals = sums.forecasts(in_value=False)
        if not np.allclose(actuals, total.dataset.values[total.folds.test_rows], equal_nan=True):
            (chart,) = data["series"]
            chart["forecasts"].append(json_numbers(actuals[-len(chart["cutoffs"]) :, None]))
            data["models"].append(_FORECAST_SERIES)
    return data | {"title": "The total", "isPartial": _FORECAST_SERIES in data["models"]}


def _size(data: Any) -> int:
    """The length of the data in the page, where each of < > & and ' takes six bytes."""
    text = json.dumps(data, **COMPACT_JSON)
    return len(text) + 5 * sum(map(text.count, "<>&'"))


def _by_priority(shares: Floats, losses: Floats) -> Ints:
    """The scored series, in the order in which they get a place in the page."""

    def places(values: Floats) -> Ints:
        return np.argsort(np.argsort(-values, kind="stable"))

    sample = np.random.default_rng(0).permutation(len(shares))
    turns = [places(shares), SAMPLE_EVERY * (sample + 1), WORST_EVERY * (places(losses) + 0.5)]
    return np.argsort(np.min(turns, axis=0), kind="stable")


def _omissions(scored: int, listed: int, drawn: int) -> str:
    which = "those that cost most, and a sample of the rest"
    if listed < scored:
        return (
            f"To stay small, this page lists {listed:,} of the {scored:,} series and draws "
            f"{drawn:,}: {which}. scores.csv has them all."
        )
    if drawn < scored:
        return f"To stay small, this page draws {drawn:,} of the {scored:,} series: {which}."
    return ""


def _volumes(backtest: Backtest) -> Floats:
    """Each series' sum of |actual| times weight, over the periods that any fold scores."""
    dataset, folds = backtest.dataset, backtest.folds
    is_scored = np.zeros(len(dataset.values), bool)
    is_scored[folds.test_rows] = True
    sizes = np.abs(dataset.values) * (1.0 if dataset.weights is None else dataset.weights)
    return np.add.reduceat(np.where(is_scored, np.nan_to_num(sizes), 0.0), dataset.offsets[:-1])


def _table_columns(results: DatasetResults, rows: Ints) -> list[_Json]:
    """The table's columns, for these of the scored series. Repeated text is coded, to be short."""
    dataset, wape, metric = results.backtest.dataset, results.scores["wape"], results.metric
    series, scores = wape.series[rows], results.by_series[rows]

    def column(heading: str, term: str, values: Any, **more: Any) -> _Json:
        keys = {"heading": heading, "term": term, "values": values}
        return keys | {"format": "", "hidden": False, "isShare": False} | more

    def figures(heading: str, term: str, values: Floats, unit: str, decimals: int) -> _Json:
        # Three more decimals than are shown keep the order, and the sum of the shares.
        rounded = json_numbers(values, decimals + 3)
        return column(heading, term, rounded, format=unit, decimals=decimals)

    id_heading = " / ".join(dataset.id_columns) or "series"
    columns = [column(id_heading, "", dataset.ids[series].tolist())]
    for place, (name, groups) in enumerate(results.groupings.items()):
        codes, labels = pd.factorize(groups[series], sort=True)
        hidden = name != ABC and (name in dataset.id_columns or place >= MAX_SHOWN_GROUPINGS)
        labels = list(map(group_name, labels))
        term = ABC if name == ABC else ""
        columns.append(
            column(name, term, codes.tolist(), labels=labels, filter=True, hidden=hidden)
        )
    volume = f"{dataset.value_name} volume".lstrip()
    if dataset.weights is not None:
        volume += f" × {results.weight_name}"
    volumes, shares = _volumes(results.backtest)[series], 100 * wape.contributions[rows, 0]
    volume_decimals = column_decimals(volumes) if (volumes % 1).any() else 0
    share_decimals = column_decimals(np.sort(shares)[-20:], 2)
    columns += [
        figures(volume, "volume", volumes, "number", volume_decimals),
        figures("share of error", "share of error", shares, "percent", share_decimals)
        | {"isShare": True},
        figures("bias", "bias", results.scores["bias"].by_series[rows, 0], "signed", 1),
    ]
    unit = unit_of(metric)
    decimals = column_decimals(scores[:, 0], 3) if unit == "number" else 1
    for model in dict.fromkeys([results.ranked[0], results.baseline]):
        if model in results.ranked:
            own = scores[:, results.ranked.index(model)]
            columns.append(figures(f"{model} {metric}", metric, own, unit, decimals))
    losses = as_loss(metric, scores)
    best = np.where(np.isnan(losses).all(1), np.nan, np.nan_to_num(losses, nan=np.inf).argmin(1))
    return [*columns, column("best model", "best model", json_numbers(best), labels=results.ranked)]


def _chart_data(
    results: DatasetResults,
    backtest: Backtest,
    wanted: Ints,
    colours: dict[str, str],
    free_bytes: int,
) -> _Json:
    """All that a viewer needs to draw as many of the wanted series as fit, from the first on."""
    dataset, folds, bands = backtest.dataset, backtest.folds, bands_of(backtest)
    max_numbers = free_bytes // BYTES_PER_NUMBER // min(len(wanted), MIN_CHARTS)
    # Half of a series' numbers are for its forecasts. Its history and their times take the rest.
    max_forecasts = max_numbers // 2 // (folds.horizon * (1 + 2 * len(bands)))
    models = leading(results.shown, results.baseline, max(max_forecasts, 2))
    limits = _ChartLimits(max(max_forecasts // len(models), 1), max_numbers // 6, free_bytes)
    charts, clocks = _series_charts(backtest, wanted, models, limits)

    styles = model_styles(results.run.manifest["models"])
    rivals = [m for m in (*results.imported, results.baseline, *models) if m in models[1:]]
    return {
        "valueName": dataset.value_name,
        "dated": dataset.calendar.dated,
        "season": dataset.season,
        "horizon": folds.horizon,
        "gap": folds.gap,
        "intervals": list(bands),
        "models": [
            {
                "name": model,
                "colour": colours[model],
                "dashed": styles[model].dash != "solid",
                "shown": model in (models[0], *rivals[:1]),
            }
            for model in models
        ],
        "clocks": {end: np.diff(times, prepend=0).tolist() for end, times in clocks.items()},
        "series": charts,
    }


def _series_charts(
    backtest: Backtest, wanted: Ints, models: list[str], limits: _ChartLimits
) -> tuple[list[_Json], dict[str, Ints]]:
    """Each series' values and forecasts, and the lists of times that they refer to.

    Series that end together share one list of times, which is that of the longest.
    """
    dataset, folds, free_bytes = backtest.dataset, backtest.folds, limits.free_bytes
    first, stop = (np.searchsorted(folds.series, wanted, side) for side in ("left", "right"))
    # No number takes under two bytes, which bounds how many series can fit, and so must be read.
    least_bytes = 2 * np.minimum(stop - first, limits.origins) * len(models) * folds.horizon
    kept_folds = []
    for index in np.flatnonzero(np.cumsum(least_bytes) <= free_bytes):
        own = np.arange(first[index], stop[index])[-limits.origins :]
        kept_folds.append(own[folds.end[own] >= folds.end[own[-1]] - limits.values // 2])
    keys = np.sort(np.concatenate([np.empty(0, int), *kept_folds]))
    paths = forecast_paths(backtest, keys, models).swapaxes(0, 1)

    charts: list[_Json] = []
    clocks: dict[str, Ints] = {}
    for place, own in enumerate(kept_folds):
        whole, ends = dataset.rows(wanted[place]), folds.end[own]
        scored_end = ends[-1] + folds.steps
        end = whole.stop if whole.stop - scored_end <= limits.values // 4 else scored_end
        start = max(whole.start, min(end - limits.values, ends[0] - folds.steps))
        values, times = dataset.values[start:end], dataset.times[start:end]
        clock, decimals = str(times[-1]), decimals_for(values)
        chart = {
            "clock": clock,
            "y": json_numbers(values, decimals),
            "cutoffs": (ends - 1 - start).tolist(),
            "forecasts": _forecast_lists(paths[:, np.searchsorted(keys, own)], decimals),
            "note": _cut_note(
                stop[place] - first[place], len(own), len(dataset.values[whole]), len(values)
            ),
        }
        new_times = max(len(times) - len(clocks.get(clock, ())), 0)
        free_bytes -= _size(chart) + (BYTES_PER_NUMBER * (new_times + 5) if new_times else 1)
        if free_bytes < 0:
            break
        if new_times:
            clocks[clock] = time_coordinates(times, dataset.calendar)
        charts.append(chart)
    return charts, clocks


def _forecast_lists(paths: Floats, decimals: int) -> list[Any]:
    """`paths` (models, origins, point and bounds, horizon) as lists, without those that are NaN.

    So a failed fit is None, and one that gave no intervals has its point forecast alone.
    """
    lists: list[Any] = json_numbers(paths, decimals)
    missing = np.isnan(paths[..., 0])
    for model, origin in np.argwhere(missing[..., -1]):
        lists[model][origin] = None if missing[model, origin, 0] else lists[model][origin][:1]
    return lists


def _cut_note(origins: int, kept_origins: int, values: int, kept_values: int) -> str:
    """What the page leaves out of a long series."""
    parts = []
    if kept_origins < origins:
        parts.append(f"the latest {kept_origins:,} of its {origins:,} origins")
    if kept_values < values:
        parts.append(f"{kept_values:,} of its {values:,} values")
    return f"To stay small, the page holds {' and '.join(parts)}." if parts else ""
