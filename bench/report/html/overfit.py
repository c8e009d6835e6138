"""In-sample beside out-of-sample error, on the same folds and pooled in the same way."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.core.arrays import Bools, Floats
from bench.report.formats import numbers
from bench.report.html.rows import ChartColumn, RowChart, extent, ticked
from bench.report.html.view import View
from bench.scoring.metrics import POINT_METRICS
from bench.scoring.scores import in_sample, score

_METRICS = {metric.name: metric for metric in POINT_METRICS}


@dataclass(frozen=True)
class Overfit:
    chart: RowChart
    metric: str
    folds: int


def overfit(view: View) -> Overfit | None:
    """A panel's errors are scaled, or its largest series would decide."""
    train_mae = view.fits("train_mae")[:, view.columns(view.shown)]
    fitted = ~np.isnan(train_mae).all(axis=0)
    models = [model for model, has in zip(view.shown, fitted, strict=True) if has]
    usable = ~np.isnan(train_mae[:, fitted]).any(axis=1)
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
    columns = [
        ChartColumn(metric, marks=marks, ticks=scale.ticks),
        *map(ChartColumn, titles, texts),
    ]
    for other in metrics[1:]:
        pairs = np.reshape(numbers([*inside[other], *outside[other]], 3), (2, -1)).T
        columns.append(ChartColumn(f"{other} in → out", [" → ".join(pair) for pair in pairs]))
    return Overfit(RowChart(models, columns), metric, int(usable.sum()))


def _out_of_sample(
    view: View, models: list[str], usable: Bools, metrics: list[str]
) -> tuple[pd.DataFrame, Floats]:
    """Each metric over all steps, and the first metric at the first step."""
    if set(metrics) <= set(view.board) and usable.all():
        steps = view.tables["by_step"]
        first = steps[steps["step"] == steps["step"].min()].set_index("model")
        return view.board.loc[models, metrics], first.loc[models, metrics[0]].to_numpy()
    scores = score(view.backtest, [_METRICS[metric] for metric in metrics], models, usable)
    overall = pd.DataFrame({name: each.overall for name, each in scores.items()}, index=models)
    return overall, scores[metrics[0]].by_step[0]


def _in_sample(view: View, models: list[str], usable: Bools, metric: str) -> Floats:
    errors = view.fits("train_mae" if metric == "mase" else f"train_{metric}")
    return in_sample(view.backtest, _METRICS[metric], errors[:, view.columns(models)], usable)
