"""Theta, Naive2, MSTL and the intermittent methods, against other libraries and closed forms."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from statsforecast import models as peer
from statsmodels.tsa.seasonal import seasonal_decompose

import bench

HORIZON = 12
FAMILIES = ["theta", "naive2", "mstl", "croston", "tsb", "imapa"]
TIME = np.arange(108)
RNG = np.random.default_rng(0)
SERIES = {
    "seasonal": (100 + TIME) * (1 + 0.3 * np.sin(TIME * np.pi / 6)) * RNG.lognormal(0, 0.02, 108),
    "noise": RNG.normal(50, 2, 108),
    "sparse": RNG.poisson(3, 108) * (RNG.random(108) < 0.3) * 1.0,
    "line": 10.0 + 2 * TIME,
    "zeros": np.zeros(108),
}


def backtest(series, models, out, season=12, horizon=HORIZON, **top):
    frames = [
        pd.DataFrame({"unique_id": name, "ds": np.arange(len(y)), "y": y})
        for name, y in series.items()
    ]
    dataset = {"frame": pd.concat(frames), "season": season, "nonnegative": False}
    config = {"datasets": [dataset], "split": {"horizon": horizon, "origins": 1}, "models": models}
    return bench.run(config | top, out=out, jobs=1, cache=False, report=False, quiet=True)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return backtest(SERIES, FAMILIES, tmp_path_factory.mktemp("run"), levels=[80], quantiles=[0.5])


def forecast(run, model, series, column="forecast"):
    return run.forecasts.query("model == @model and unique_id == @series")[column].to_numpy()


@pytest.mark.parametrize(
    ("model", "other", "series", "tolerance"),
    [
        ("croston", peer.CrostonClassic(), "sparse", 1e-6),
        ("tsb", peer.TSB(0.1, 0.1), "sparse", 1e-6),
        ("imapa", peer.IMAPA(), "sparse", 0.02),
        ("theta", peer.Theta(12), "seasonal", 0.01),
        ("mstl", peer.MSTL(12), "seasonal", 0.02),
    ],
)
def test_forecasts_agree_with_statsforecast(run, model, other, series, tolerance):
    expected = other.forecast(SERIES[series][:-HORIZON], HORIZON)["mean"]
    np.testing.assert_allclose(forecast(run, model, series), expected, rtol=tolerance)


def test_naive2_adjusts_only_where_the_test_finds_a_season(run):
    y = SERIES["seasonal"][:-HORIZON]
    indices = seasonal_decompose(y, "multiplicative", period=12).seasonal
    np.testing.assert_allclose(
        forecast(run, "naive2", "seasonal"), y[-1] / indices[-1] * indices[:12]
    )
    assert (forecast(run, "naive2", "noise") == SERIES["noise"][-HORIZON - 1]).all()


def test_theta_goes_on_at_half_the_slope_of_a_line(run):
    np.testing.assert_allclose(np.diff(forecast(run, "theta", "line")), 1, atol=1e-6)


def test_every_fit_has_ordered_quantiles_and_demand_is_never_negative(run):
    table = run.forecasts
    assert run.failures.empty and (run.fits["message"] == "").all()
    assert ((table["lo_80"] <= table["q_0.5"]) & (table["q_0.5"] <= table["hi_80"])).all()
    assert (table.query("unique_id == 'zeros'")[["forecast", "hi_80"]] == 0).all(axis=None)
    for model in ("croston", "tsb", "imapa"):
        assert (forecast(run, model, "sparse", "lo_80") == 0).all()
        assert (forecast(run, model, "sparse", "hi_80") > 1).all()


def test_mstl_takes_every_season_that_the_window_holds_twice(here):
    time = np.arange(24 * 7 * 5)
    y = 100 + 10 * np.sin(time * np.pi / 12) + 30 * (time % 168 >= 120)
    run = backtest({"load": y}, ["mstl"], "run", season=[24, 168, 8760], horizon=72)
    assert "STL[24,168]" in run.fits["spec"][0] and run.leaderboard["mae"][0] < 1


def test_a_config_with_a_parameter_of_statsforecasts_still_runs_its_class(here):
    entry = {"model": "mstl", "params": {"season_length": [4, 12]}}
    run = backtest({"seasonal": SERIES["seasonal"]}, [entry], "run")
    expected = peer.MSTL([4, 12]).forecast(SERIES["seasonal"][:-HORIZON], HORIZON)["mean"]
    np.testing.assert_allclose(run.forecasts["forecast"], expected)


def test_a_format_1_run_keeps_the_model_that_it_ran(checkout, here):
    shutil.copytree(checkout / "tests/runs/format_1", "old")
    manifest = json.loads((here / "old/run.json").read_text())
    name = manifest["config"]["models"][0]["name"]
    manifest["config"]["models"][0]["model"] = "theta"
    (here / "old/run.json").write_text(json.dumps(manifest))
    data = pd.read_parquet("old/data.parquet")
    ours = bench.load("old").forecast(name, horizon=3, quiet=True)
    expected = peer.AutoTheta(manifest["datasets"][0]["season"]).forecast(data["y"].to_numpy(), 3)
    np.testing.assert_allclose(ours["forecast"], expected["mean"])


def test_on_taylors_load_the_week_matters(here):
    config = {"datasets": ["taylor"], "split": {"horizon": 336, "origins": 1}}
    run = bench.run(config, models=["seasonal_naive", "mstl"], jobs=1, report=False, quiet=True)
    assert str(run.forecasts["ds"].max()) == "2000-08-27 23:30:00"
    assert "STL[48,336]" in run.fits["spec"][1] and run.leaderboard["skill"][0] > 0.5
