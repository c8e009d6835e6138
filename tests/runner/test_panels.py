"""Panel models as jobs: what they are shown, what is cached, and what a failure costs."""

import os
import time

import numpy as np
import pandas as pd
import pytest

import bench

SPLIT = {"horizon": 2, "origins": 5, "step": 2, "min_train": 3}


def mean_of_all(panel):
    return np.full((len(panel.ids), panel.horizon), panel.history["y"].mean())


class Stale:
    """Forecasts the number of values that its last fit saw of the first series."""

    def fit(self, panel):
        self.seen = len(panel.tasks[0].y)

    def predict(self, panel):
        return np.full((len(panel.ids), panel.horizon), self.seen)


@pytest.fixture
def backtest(here, make_panel):
    def run(*models, frame=None, split=SPLIT, keys=(), top=(), **options):
        frame = make_panel("abc", 20) if frame is None else frame
        config = {"datasets": [{"frame": frame, **dict(keys)}], "split": split, **dict(top)}
        options = {"jobs": 1, "report": False, "quiet": True} | options
        return bench.run(config | {"models": list(models)}, **options)

    return run


@pytest.mark.parametrize("window", ["expanding", 6])
def test_the_history_is_every_series_up_to_the_cutoff(backtest, make_panel, window):
    frame = make_panel("abcd", 20)
    month = frame.groupby("unique_id").cumcount()
    ended, late = (
        (frame["unique_id"] == "b") & (month > 8),
        (frame["unique_id"] == "c") & (month < 13),
    )
    frame = frame[~ended & ~late]
    run = backtest(mean_of_all, frame=frame, split=SPLIT | {"window": window})
    assert run.forecasts["cutoff"].nunique() == 5 and run.failures.empty
    for cutoff, rows in run.forecasts.groupby("cutoff"):
        first = cutoff - pd.DateOffset(months=100 if window == "expanding" else window - 1)
        expected = frame.loc[frame["ds"].between(first, cutoff), "y"].mean()
        np.testing.assert_allclose(rows["forecast"], expected, rtol=1e-12)


def test_one_fit_serves_refit_origins_also_from_the_cache(backtest):
    entry = {"model": Stale, "refit": 2, "cache": True}
    for cached in (False, True):
        run = backtest(entry, jobs=2)
        assert run.forecasts.groupby("cutoff")["forecast"].max().tolist() == [10, 10, 14, 14, 18]
        assert (run.fits["cached"] == cached).all()
    # With one origin fewer, the fits fall on other origins, so the old forecasts must not serve.
    run = backtest(entry, split=SPLIT | {"origins": 4})
    assert run.forecasts.groupby("cutoff")["forecast"].max().tolist() == [12, 12, 16, 16]


def test_a_change_in_one_series_refits_every_series_from_then_on(backtest, make_panel):
    frame, entry = make_panel("abc", 20), {"model": mean_of_all, "cache": True}
    backtest(entry, frame=frame)
    frame.loc[14, "y"] += 1
    fits = backtest(entry, frame=frame).fits
    assert fits.groupby("cutoff")["cached"].mean().tolist() == [1, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("fault", "status"),
    [(lambda: 1 / 0, "error"), (lambda: os._exit(1), "crash"), (lambda: time.sleep(60), "timeout")],
)
def test_a_fault_costs_one_origin_and_no_other_model(backtest, fault, status):
    def faulty(panel):
        if len(panel.tasks[0].y) == 12:
            fault()
        return np.zeros((len(panel.ids), panel.horizon))

    run = backtest("naive", faulty, top={"timeout": 2})
    statuses = run.fits.groupby(["model", "cutoff"])["status"].agg(set)
    assert statuses["faulty"].tolist() == [{"ok"}, {status}, {"ok"}, {"ok"}, {"ok"}]
    assert statuses["naive"].tolist() == [{"ok"}] * 5
    assert run.leaderboard.set_index("model").loc["faulty", "failed"] == 3


def test_a_panel_model_that_keeps_crashing_is_abandoned(backtest):
    def crashing(panel):
        os._exit(1)

    fits = backtest("naive", crashing, jobs=2).fits.query("model == 'crashing'")
    assert (
        fits.groupby("cutoff")["status"].agg(set).tolist() == [{"crash"}] * 2 + [{"abandoned"}] * 3
    )


def test_ragged_dated_series_aligned_by_their_ends_are_refused(backtest, make_panel):
    with pytest.raises(bench.InputError, match="mean_of_all.*align: calendar"):
        backtest(mean_of_all, frame=make_panel("abc", 20)[:-3], split=SPLIT | {"align": "end"})


def test_undated_series_run_with_a_warning_of_leaks(here, capsys):
    config = {"datasets": [{"name": "m3_yearly", "limit": 5}], "models": [mean_of_all]}
    assert bench.run(config, jobs=1, report=False).failures.empty
    assert "a leak between them cannot be ruled out" in capsys.readouterr().err


def test_crossed_quantiles_are_sorted_and_counted(backtest):
    def crossed(task):
        rows = np.array([[3.0, 1], [2, 2], [1, 3]])
        return bench.Forecast(np.full(2, 2.0), quantiles=rows)

    run = backtest(crossed, top={"quantiles": [0.5], "levels": [80]})
    assert run.forecasts[["lo_80", "q_0.5", "hi_80"]].drop_duplicates().values.tolist() == [
        [1, 2, 3]
    ]
    (note,) = run.manifest["warnings"]
    assert note["count"] == 15 and "quantiles crossed" in note["message"]
