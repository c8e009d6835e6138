"""What the page folds away: whether the ranking holds throughout, and what the fits were like.

Each function returns None where its table or chart does not apply.
"""

from math import ceil
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.core.arrays import Floats
from bench.report.charts import Chart, ChartAxis, Layer, downsample
from bench.report.formats import DASH, duration, percent, shorten
from bench.report.html.dataset import DatasetResults, leading
from bench.report.html.tables import (
    OFF_SCALE,
    ModelTable,
    TableCell,
    TableColumn,
    metric_column,
    number_column,
    shaded,
    shaded_by_rank,
    share_column,
)
from bench.report.palette import COLOURS
from bench.scoring.measures import PointMetric
from bench.scoring.metrics import POINT_METRICS
from bench.scoring.ranks import friedman_p
from bench.scoring.scores import in_sample, score

MAX_STEP_POINTS = 400
MAX_ORIGIN_COLUMNS = 26
MAX_HEAD_TO_HEAD = 14
MAX_FORMS = 3
MAX_FRIEDMAN_CASES = 5000
"""With more series the test finds any trifling difference, and is not worth its time."""


def error_by_step(results: DatasetResults, colours: dict[str, str]) -> Chart | None:
    table = results.tables["by_step"].pivot(index="step", columns="model", values=results.metric)
    models = leading(results.shown, results.baseline, len(COLOURS))
    errors = table.reindex(columns=models).replace([np.inf, -np.inf], np.nan).dropna(how="all")
    if len(errors) < 2:
        return None
    layers = []
    for model in models:
        values = errors[model].to_numpy(float)
        kept = downsample(values, MAX_STEP_POINTS)
        width = 2.8 if model == models[0] else 1.4
        steps = errors.index.to_numpy(float)[kept]
        layers.append(Layer("line", steps, values[kept], colours[model], model, size=width))
    # A model whose error is far above the others' runs off the scale.
    ceiling = OFF_SCALE * errors.abs().max().median() or 1.0
    limits = (max(min(errors.min().min(), 0), -ceiling), min(max(errors.max().max(), 0), ceiling))
    x, y = ChartAxis("steps ahead", "integer"), ChartAxis(results.metric, limits=limits)
    return Chart(f"{results.name}: {results.metric} by step ahead", layers, x, y, height=300)


def rank_by_origin(results: DatasetResults) -> ModelTable | None:
    """Each model's rank at each origin.

    With more origins than columns, each column is the mean over some consecutive ones.
    """
    table = results.tables["by_origin"].dropna(subset="rank")
    if len(results.ranked) < 2 or table["origin"].nunique() < 2:
        return None
    ranks = table.pivot(index="model", columns="origin", values="rank").astype(float)
    ranks = ranks.reindex(results.shown)
    cutoffs = table.drop_duplicates("origin").set_index("origin")["cutoff"]
    origins, prefix = ranks.shape[1], "" if results.backtest.dataset.calendar.dated else "t = "
    size = ceil(origins / MAX_ORIGIN_COLUMNS)
    wins = (ranks == 1).sum(axis=1)
    columns = [number_column("ranked first", [f"{won:,} of {origins:,}" for won in wins], wins)]
    for first in range(0, origins, size):
        origin, means = ranks.columns[first], ranks.iloc[:, first : first + size].mean(axis=1)
        heading = prefix + cutoffs[origin] if cutoffs[origin] else f"origin {origin}"
        texts = [DASH if np.isnan(mean) else f"{mean:.{int(size > 1)}f}" for mean in means]
        column = number_column(heading, texts, means)
        columns.append(shaded_by_rank(column, means.to_numpy(), len(results.ranked)))
    note = f"Each column is the mean of up to {size} origins, from the one named."
    return ModelTable(results.shown, columns, note=note if size > 1 else "")


def mean_ranks(
    table: pd.DataFrame, shown: list[str], critical: float | None, losses: Floats
) -> ModelTable | None:
    """Each mean rank, with half the critical difference to either side, on a track from 1.

    `losses` has a row for each series or dataset that was ranked, and a column for each model.
    """
    if len(table) < 2:
        return None
    ranks = table.set_index("model")["mean_rank"].sort_values(kind="stable")
    last, half = len(ranks), (critical or 0) / 2
    ranks = ranks[ranks.index.isin(shown)]
    cells = []
    for mean in ranks:
        ends = 100 * (np.clip([mean - half, mean + half], 1, last) - 1) / (last - 1)
        cells.append(TableCell(f"{mean:.2f}", bar=tuple(ends.round(1).tolist())))
    note = ""
    if len(losses) <= MAX_FRIEDMAN_CASES and (p := friedman_p(losses)) is not None:
        p_text = "< 0.001" if p < 0.001 else f"= {p:.3f}"
        note = f"Friedman's test that all models rank alike gives p {p_text}."
    column = TableColumn(f"mean rank, from 1 to {last}", cells)
    return ModelTable(list(ranks.index), [column], note=note)


def head_to_head(results: DatasetResults) -> ModelTable | None:
    table = results.tables["win_rates"]
    models = leading(results.shown, results.baseline, MAX_HEAD_TO_HEAD)
    if table.empty or len(models) < 2:
        return None
    rates = table.pivot(index="model", columns="against", values="win_rate")
    rates = rates.reindex(index=models, columns=models).to_numpy(float)
    columns = [
        shaded(share_column(model, against, decimals=0), against)
        for model, against in zip(models, rates.T, strict=True)
    ]
    note = f"For {len(models)} of the {len(results.ranked)} models: the best, and the baseline."
    return ModelTable(models, columns, note=note if len(models) < len(results.ranked) else "")


def fits_table(results: DatasetResults) -> ModelTable:
    """Each model's time for a fit, its error in and out of sample, and its commonest forms."""
    names = ("ok", "seconds", "spec", "train_mae", "train_rmse", "train_mape")
    blocks: dict[str, list[NDArray[Any]]] = {name: [] for name in names}
    for block in results.backtest.blocks():
        for name, parts in blocks.items():
            parts.append(np.column_stack([getattr(block[model], name) for model in results.shown]))
    fits = {name: np.concatenate(parts) for name, parts in blocks.items()}

    seconds = pd.DataFrame(fits["seconds"]).where(fits["ok"]).median().to_numpy()
    times = [duration(median) if median > 0 else DASH for median in seconds]
    forms = [_forms(specs[ok]) for specs, ok in zip(fits["spec"].T, fits["ok"].T, strict=True)]
    errors, note = _in_and_out_of_sample(results, fits)
    columns = [
        number_column("median time", times, seconds),
        *errors,
        TableColumn("forms", list(map(TableCell, forms)), is_text=True),
    ]
    return ModelTable(results.shown, columns, note=note)


def _forms(specs: NDArray[Any]) -> str:
    """The commonest forms among a model's fits, with the share of each if there are several."""
    shares = pd.Series(specs, dtype=object).value_counts(normalize=True)
    shares = shares.drop("", errors="ignore")
    if len(shares) == 1:
        return shorten(shares.index[0], 120)
    texts = [
        f"{shorten(form, 120)}: {percent(share)}" for form, share in shares[:MAX_FORMS].items()
    ]
    if len(shares) > MAX_FORMS:
        texts.append(f"{len(shares) - MAX_FORMS:,} more")
    return "; ".join(texts)


def _in_and_out_of_sample(
    results: DatasetResults, fits: dict[str, NDArray[Any]]
) -> tuple[list[TableColumn], str]:
    """Columns of errors in and out of sample, and a note on the folds that they stand on.

    Those are the folds where every model that gives fitted values has them. A panel's errors are
    scaled, or its largest series would decide.
    """
    has_fitted = ~np.isnan(fits["train_mae"]).all(axis=0)
    folds = ~np.isnan(fits["train_mae"][:, has_fitted]).any(axis=1)
    if not has_fitted.any() or not folds.any():
        return [], "No model gives fitted values, so there is no in-sample error."
    by_name = {metric.name: metric for metric in POINT_METRICS if isinstance(metric, PointMetric)}
    names = ["mase"] if results.is_panel else ["mae", "rmse", "mape"]
    if folds.all() and set(names) <= set(results.leaderboard):
        overall = results.leaderboard.loc[results.shown]
        by_step = results.tables["by_step"].pivot(index="step", columns="model", values=names[0])
        first_step = by_step[results.shown].to_numpy()[0]
    else:
        scores = score(results.backtest, [by_name[name] for name in names], results.shown, folds)
        overall = pd.DataFrame({name: each.overall for name, each in scores.items()})
        first_step = scores[names[0]].by_step[0]
    columns = []
    for name in names:
        errors = fits["train_mae" if name == "mase" else f"train_{name}"]
        inside: Floats = np.full(len(has_fitted), np.nan)
        inside[has_fitted] = in_sample(
            results.backtest, by_name[name], errors[:, has_fitted], folds
        )
        columns.append(metric_column(name, inside, f"{name} in sample"))
        if name == names[0]:
            columns.append(metric_column(name, first_step, "at the first step"))
        columns.append(metric_column(name, overall[name], "at all steps"))
    note = f"The errors are on the {folds.sum():,} folds that have fitted values from every model."
    return columns, "" if folds.all() else note
