"""Bars, boxes, dots and heat maps of what the run scored. Each is None where it does not apply."""

from math import ceil

import numpy as np
import pandas as pd

from bench.report.formats import DASH, numbers, percent
from bench.report.html.rows import ChartColumn, HeatMap, RowChart, Scale, depth, extent, ticked
from bench.report.html.view import View

MOST_BARS_ABREAST = 5
MOST_ORIGIN_COLUMNS = 24
MOST_RIVALS = 12


def metric_bars(view: View) -> list[RowChart]:
    """A bar chart for each metric, a few abreast."""
    board, columns = view.board.loc[view.shown], []
    for metric in view.run.manifest["metrics"]:
        values = board[metric].to_numpy(float)
        scale = extent(values)
        marks = [scale.span("bar", 0, value) for value in values]
        columns.append(ChartColumn(metric, numbers(values), marks))
    groups = np.array_split(np.arange(len(columns)), ceil(len(columns) / MOST_BARS_ABREAST))
    return [RowChart(view.shown, [columns[index] for index in group]) for group in groups]


def spread(view: View) -> RowChart | None:
    """A box plot of the ranking metric over series."""
    scores = view.tables["scores"].groupby("model")[view.metric]
    if scores.count().max() < 2:
        return None
    quantiles = scores.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack().loc[view.shown]
    widest = extent(quantiles[0.95])
    scale = ticked(Scale(min(extent(quantiles[0.05]).low, widest.low), widest.high))
    marks = [
        scale.span("whisker", low, high)
        + scale.span("box", first, third)
        + scale.point("median", median)
        for low, first, median, third, high in quantiles.to_numpy()
    ]
    figures = {"median": quantiles[0.5], "mean": view.board[view.metric], "highest": scores.max()}
    return RowChart(
        view.shown,
        [
            ChartColumn(view.metric, marks=marks, ticks=scale.ticks),
            *(ChartColumn(title, numbers(each[view.shown])) for title, each in figures.items()),
        ],
    )


def mean_ranks(table: pd.DataFrame, shown: list[str], critical: float | None) -> RowChart | None:
    """Each mean rank, with half the critical difference to either side."""
    if len(table) < 2:
        return None
    ranks = table.set_index("model")["mean_rank"].sort_values(kind="stable")
    half, best = np.nan if critical is None else critical / 2, ranks.iloc[0]
    ranks, reach = ranks[ranks.index.isin(shown)], np.nan_to_num(half, nan=0.5)
    scale = ticked(Scale(best - reach, ranks.max() + reach), 10)
    marks = [
        scale.span("zone", best - half, best + half)
        + scale.span("whisker", rank - half, rank + half)
        + scale.point("dot", rank)
        for rank in ranks
    ]
    return RowChart(
        list(ranks.index),
        [ChartColumn("mean rank", [f"{rank:.2f}" for rank in ranks], marks, scale.ticks)],
    )


def coverage(view: View) -> RowChart | None:
    """The share of actuals inside each interval, beside the share that it promised."""
    levels = view.backtest.levels
    shares = view.board.loc[view.shown, [f"coverage_{level:g}" for level in levels]]
    shares = shares.dropna(how="all")
    if shares.empty:
        return None
    scale = ticked(Scale(max(min(shares.min().min(), levels[0]) - 5, 0), 100), 6)
    columns = []
    for level, (_, values) in zip(levels, shares.items(), strict=True):
        marks = [
            scale.point("rule", level)
            + scale.span("whisker", level, value)
            + scale.point("dot", value)
            for value in values
        ]
        texts = [percent(value / 100, 1) for value in values]
        columns.append(ChartColumn(f"{level:g}% interval", texts, marks, scale.ticks))
    return RowChart(list(shares.index), columns)


def rank_by_origin(view: View) -> HeatMap | None:
    """With more origins than columns, each column is the mean over some consecutive ones."""
    table = view.tables["by_origin"].dropna(subset="rank")
    if len(view.ranked) < 2 or table["origin"].nunique() < 2:
        return None
    ranks = table.pivot(index="model", columns="origin", values="rank").astype(float)
    ranks = ranks.reindex(view.shown)
    cutoffs = table.drop_duplicates("origin").set_index("origin")["cutoff"]
    origins, prefix = ranks.shape[1], "" if view.backtest.dataset.calendar.dated else "t = "
    # A mean needs a decimal, and so a wider column.
    size = 1 if origins <= MOST_ORIGIN_COLUMNS else ceil(1.5 * origins / MOST_ORIGIN_COLUMNS)
    means = ranks.T.groupby(np.arange(origins) // size).mean().T.to_numpy()
    return HeatMap(
        view.shown,
        [prefix + cutoffs[at] if cutoffs[at] else f"origin {at}" for at in ranks.columns[::size]],
        [[_rank_cell(rank, len(view.ranked), int(size > 1)) for rank in row] for row in means],
        ChartColumn(
            "ranked first", [f"{count:,} of {origins:,}" for count in (ranks == 1).sum(axis=1)]
        ),
        f"Each column is the mean of up to {size} origins, from the one named." * (size > 1),
    )


def rank_by_dataset(leaderboard: pd.DataFrame, models: list[str]) -> HeatMap:
    ranks = leaderboard.pivot(index="model", columns="dataset", values="rank").astype(float)
    ranks = ranks.loc[models, leaderboard["dataset"].unique()]
    counts = leaderboard.groupby("dataset")["rank"].count()
    cells = [
        [_rank_cell(rank, counts[name], 0) for name, rank in row.items()]
        for _, row in ranks.iterrows()
    ]
    return HeatMap(models, list(ranks.columns), cells)


def _rank_cell(rank: float, ranked: int, decimals: int) -> tuple[str, int]:
    if np.isnan(rank):
        return DASH, 0
    # Squared, so that the first few places stand out from the middle of the field.
    return f"{rank:.{decimals}f}", depth((1 - (rank - 1) / max(ranked - 1, 1)) ** 2)


def win_rates(view: View) -> HeatMap | None:
    table, models = view.tables["win_rates"], view.shown[:MOST_RIVALS]
    if table.empty or len(models) < 2:
        return None
    rates = table.pivot(index="model", columns="against", values="win_rate")
    rates = rates.reindex(index=models, columns=models).to_numpy(float, copy=True)
    np.fill_diagonal(rates, np.nan)
    cells = [[(percent(rate), depth(rate**2)) for rate in row] for row in rates]
    return HeatMap(models, models, cells)
