"""The charts' figures, against ones worked out afresh from the data and forecasts.parquet."""

import numpy as np
import pandas as pd
import pytest

from bench import Forecast
from bench.report.html import audit, curves, score_charts
from bench.report.html.overfit import overfit
from bench.report.html.view import views
from bench.report.messages import failure_groups
from bench.report.plot.backtests import series_backtest
from bench.report.plot.figures import house_style

SPLIT = {"horizon": 6, "origins": 4}


def picky(task):
    """Naive, with a form that depends on the window, and one failure."""
    if len(task.y) == 36 and task.y[0] > 1e5:
        raise ValueError(f"no fit on {len(task.y)} values")
    fitted = np.r_[np.nan, task.y[:-1]]
    form = "long" if len(task.y) > 50 else "short"
    return Forecast(np.full(task.horizon, task.y[-1]), fitted=fitted, spec=form)


@pytest.fixture(scope="module")
def frame(make_panel):
    frame = make_panel(list("abcde"))
    frame.loc[frame["unique_id"] == "e", "y"] *= 1e6
    return frame


@pytest.fixture(scope="module")
def panel(make_run, frame):
    models = ["naive", "drift", "mean", picky]
    return next(views(make_run({"d": frame}, models, split=SPLIT, levels=[80]), 40))


@pytest.fixture(scope="module")
def points(panel):
    """The scored forecasts. `picky` fails once, where the seasonal naive stands in."""
    points, values = panel.run.forecasts(), panel.backtest.dataset.values
    lacking = points.groupby(["unique_id", "cutoff"])["model"].transform("nunique") < 4
    stand_in = points[lacking & (points["model"] == "naive")]
    return pd.concat(
        [points, stand_in.assign(model="picky", forecast=values[-36:-30])], ignore_index=True
    )


def shown(chart, title, model):
    column = next(column for column in chart.columns if column.title == title)
    return column.texts[chart.models.index(model)]


def naive_errors(y, end):
    """In sample, at the first step and at all steps, each over the fold's MASE scale."""
    scale, errors = np.abs(y[12:end] - y[: end - 12]).mean(), np.abs(y[end : end + 6] - y[end - 1])
    return np.array([np.abs(np.diff(y[:end])).mean(), errors[0], errors.mean()]) / scale


@pytest.mark.parametrize("metrics", [["mase"], ["mae"]])
def test_a_panels_errors_in_and_out_of_sample_are_scaled_and_on_the_shared_folds(
    make_run, frame, metrics
):
    run = make_run({"d": frame}, ["naive", picky], split=SPLIT, metrics=metrics)
    found = overfit(next(views(run, 40)))
    by_series = [
        np.mean([naive_errors(rows["y"].to_numpy(), end) for end in ends], axis=0)
        for name, rows in frame.groupby("unique_id")
        for ends in [(42, 48, 54) if name == "e" else (36, 42, 48, 54)]
    ]
    figures = [shown(found.chart, t, "naive") for t in ("in sample", "first step", "all steps")]
    assert list(map(float, figures)) == pytest.approx(np.mean(by_series, axis=0), abs=6e-4)
    assert found.folds == 19


def test_one_series_errors_in_and_out_of_sample_are_in_its_own_unit(make_run):
    y = [10, 12, 11, 13, 15, 14, 16, 18, 17, 19]
    run = make_run({"d": pd.DataFrame({"y": y})}, ["naive"], split={"horizon": 2, "origins": 1})
    chart = overfit(next(views(run, 40))).chart
    assert float(shown(chart, "in sample", "naive")) == pytest.approx(12 / 7, abs=5e-4)
    assert shown(chart, "rmse in → out", "naive") == f"{(22 / 7) ** 0.5:.2f} → 1.00"


def test_bars_are_proportional_to_the_scores(panel, points):
    mae = (points["y"] - points["forecast"]).abs().groupby([points["model"], points["unique_id"]])
    mae = mae.mean().groupby("model").mean()[panel.shown]
    column = next(c for c in score_charts.metric_bars(panel)[0].columns if c.title == "mae")
    widths = [marks[0].width for marks in column.marks]
    assert widths == pytest.approx(list(100 * mae / mae.max()), abs=0.06)


def test_coverage_is_the_share_inside_and_leaves_out_a_model_without_intervals(panel, points):
    chart, own = score_charts.coverage(panel), points[points["model"] == "mean"]
    inside = own["y"].between(own["lo_80"], own["hi_80"]).groupby(own["unique_id"]).mean().mean()
    assert shown(chart, "80% interval", "mean") == f"{inside:.1%}"
    assert "picky" not in chart.models


def test_best_typical_and_worst_series_follow_the_leaders_scaled_error(panel):
    scores = panel.run.table("scores").query("model == @panel.ranked[0]").sort_values("mase")
    best, _, typical, _, worst = scores["series"]
    with house_style():
        wide, _ = curves.forecast_pictures(panel, 3)
    assert [picture.title.partition(" (")[0] for picture in wide] == [
        f"Best series: {best}",
        f"Typical series: {typical}",
        f"Worst series: {worst}",
    ]


def test_the_critical_difference_is_the_length_of_each_line(panel):
    critical = 2.569 * np.sqrt(4 * 5 / (6 * 5))  # Demšar (2006), table 5: 4 models, 5 series
    chart = score_charts.mean_ranks(
        panel.tables["mean_ranks"], panel.shown, panel.findings["critical_difference"]
    )
    (column,) = chart.columns
    reach = float(column.ticks[-1]) - float(column.ticks[0])
    lines = [mark.width for marks in column.marks for mark in marks if mark.kind == "whisker"]
    assert lines == pytest.approx([100 * critical / reach] * 4, abs=0.2)


def test_forms_and_failures_are_counted(panel):
    forms = {each.model: each for each in audit.chosen_forms(panel)}
    assert forms["picky"].commonest == [("short", 14), ("long", 5)]
    assert "naive" not in forms
    (failure,) = failure_groups(panel.run, ["model"]).to_dict("records")
    assert (failure["model"], failure["series"], failure["count"]) == ("picky", "e", 1)


def test_a_trace_holds_the_stored_forecasts_at_their_own_times(make_run, frame, monkeypatch):
    monkeypatch.setattr("bench.core.forecasts.BLOCK_POINTS", 100)
    run = make_run({"d": frame}, split=SPLIT | {"gap": 2}, levels=[80])
    for series in (3, 1):
        drawn = series_backtest(run.backtest("d"), series)
        stored = run.forecasts().query("unique_id == @drawn.series and model == 'drift'")
        assert drawn.forecast[:, 2].ravel().tolist() == stored["forecast"].tolist()
        assert drawn.upper[:, 2, 0].ravel().tolist() == stored["hi_80"].tolist()
        days = (stored["ds"] - pd.Timestamp("1970-01-01")).dt.days
        assert drawn.x[drawn.rows].ravel().tolist() == days.tolist()


def test_five_hundred_origins_become_a_few_columns_of_mean_ranks(make_run):
    y = np.random.default_rng(0).normal(size=600).cumsum()
    split = {"horizon": 1, "origins": 500}
    run = make_run({"d": pd.DataFrame({"y": y})}, ["naive", "mean"], split=split)
    heat = score_charts.rank_by_origin(next(views(run, 40)))
    wins = np.array([abs(y[t] - y[t - 1]) < abs(y[t] - y[:t].mean()) for t in range(100, 600)])
    assert heat.models[0] == "naive" and len(heat.headings) == 16
    assert heat.cells[0][0][0] == f"{2 - wins[:32].mean():.1f}"
    assert heat.last.texts[0] == f"{wins.sum()} of 500"
