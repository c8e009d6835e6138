"""In-sample beside out-of-sample error, on the same folds and pooled in the same way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats
from bench.report.formats import numbers
from bench.report.html.rows import Column, RowChart, extent, ticked
from bench.report.html.view import View
from bench.scoring.metrics import builtin_metrics
from bench.scoring.points import naive_scale, points_of
from bench.scoring.tally import tally

FOLDS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Overfit:
    chart: RowChart
    metric: str
    folds: int


def overfit(view: View) -> Overfit | None:
    """A panel's errors are scaled, or its largest series would decide."""
    train_mae = view.fits("train_mae")[:, view.columns(view.shown)]
    scored = view.scored_folds()
    fitted = ~np.isnan(train_mae[scored]).all(axis=0)
    models = [model for model, has in zip(view.shown, fitted, strict=True) if has]
    usable = scored & ~np.isnan(train_mae[:, fitted]).any(axis=1)
    if not models or not usable.any():
        return None
    metrics = ["mase"] if view.is_panel else ["mae", "rmse", "mape"]
    outside, first_step = _out_of_sample(view, models, usable, metrics)
    inside = pd.DataFrame({m: _in_sample(view, models, usable, m) for m in metrics}, index=models)
    metric = metrics[0]
    errors = np.column_stack([inside[metric], first_step, outside[metric]])
    if np.isnan(errors).all():
        return None

    scale = ticked(extent(errors), 6)
    marks = [
        scale.span("whisker", trained, tested)
        + scale.point("ring", trained)
        + scale.point("dot", tested)
        + scale.point("median", first)
        for trained, first, tested in errors
    ]
    titles = ("in sample", "first step", "all steps")
    texts = np.reshape(numbers(errors.ravel()), errors.shape).T.tolist()
    columns = [Column(metric, marks=marks, ticks=scale.ticks), *map(Column, titles, texts)]
    for other in metrics[1:]:
        pairs = np.reshape(numbers([*inside[other], *outside[other]], 3), (2, -1)).T
        columns.append(Column(f"{other} in → out", [" → ".join(pair) for pair in pairs]))
    return Overfit(RowChart(models, columns), metric, int(usable.sum()))


def _out_of_sample(
    view: View, models: list[str], usable: Bools, metrics: list[str]
) -> tuple[pd.DataFrame, Floats]:
    """Each metric over all steps, and the first metric at the first step."""
    if set(metrics) <= set(view.board) and np.array_equal(usable, view.scored_folds()):
        steps = view.tables["by_step"]
        first = steps[steps["step"] == steps["step"].min()].set_index("model")
        return view.board.loc[models, metrics], first.loc[models, metrics[0]].to_numpy()
    backtest, columns = view.backtest, np.array(view.columns(models))
    points = (
        points_of(backtest.dataset, backtest.folds, block, rows, columns)
        for block in backtest.blocks()
        if len(rows := np.flatnonzero(usable[block.span]))
    )
    tallies = tally(points, [builtin_metrics(())[metric] for metric in metrics])
    scores = pd.DataFrame({each.metric.name: each.scores for each in tallies}, index=models)
    return scores, tallies[0].by_step[0]


@np.errstate(all="ignore")
def _in_sample(view: View, models: list[str], usable: Bools, metric: str) -> Floats:
    """Each fold weighs as much as it does out of sample: by its actuals that are present."""
    dataset, folds = view.backtest.dataset, view.backtest.folds[np.flatnonzero(usable)]
    column = "train_mae" if metric == "mase" else f"train_{metric}"
    errors = view.fits(column)[usable][:, view.columns(models)]
    weights = np.empty(len(folds))
    for span in folds.spans(FOLDS_AT_ONCE):
        weights[span] = (~np.isnan(dataset.values[folds[span].test_rows])).sum(axis=1)
        if metric == "mase":
            errors[span] /= naive_scale(dataset, folds[span], power=1)[:, None]
    weights[np.isnan(errors).any(axis=1)] = 0
    power = 2 if metric == "rmse" else 1
    losses = np.where(weights[:, None] > 0, weights[:, None] * errors**power, 0.0)
    firsts = np.flatnonzero(np.diff(folds.series, prepend=-1))
    mass = np.add.reduceat(weights, firsts)
    by_series = (np.add.reduceat(losses, firsts) / mass[:, None])[mass > 0] ** (1 / power)
    return np.asarray(by_series.sum(axis=0) / len(by_series))
