"""With no `metrics`, the data decides what ranks."""

import numpy as np
import pandas as pd
import pytest

import bench

MONTHS = pd.date_range("2020-01-01", periods=48, freq="MS", name="month")


def zero(task):
    return np.zeros(task.horizon)


@pytest.fixture
def run(tmp_path_factory):
    def call(values, models, **keys):
        frame = pd.DataFrame(np.transpose(values), MONTHS).add_prefix("s").reset_index()
        out = tmp_path_factory.mktemp("run")
        options = {"out": out, "cache": False, "report": False, "jobs": 1, "quiet": True}
        keys = {"layout": "columns", "horizon": 6, "origins": 3} | keys
        done = bench.run(frame, models=models, **options, **keys)
        findings = done.manifest["findings"]["data"]
        return done.leaderboard.set_index("model"), findings["metric"], " ".join(findings["notes"])

    return call


@pytest.fixture(scope="module")
def lumpy():
    rng = np.random.default_rng(0)
    return rng.poisson(2, (60, 48)) * (rng.random((60, 48)) < 0.25)


@pytest.fixture(scope="module")
def seasonal():
    return (
        100
        + 3 * np.sin(np.arange(48) * np.pi / 6)
        + np.random.default_rng(1).normal(0, 2, (11, 48))
    )


def test_forecast_of_zero_wins_intermittent_demand_by_mase_and_loses_by_default(run, lumpy):
    board, metric, notes = run(lumpy, ["mean", zero])
    assert list(board.index) == ["mean", "zero"] and board["mase"].idxmin() == "zero"
    assert metric == "msse" and "intermittent" in notes and "`metrics` overrules" in notes
    assert list(board.columns[2:9]) == ["msse", "mase", "mae", "rmse", "mape", "smape", "bias"]
    assert run(lumpy, ["mean", zero], metrics=["mase"])[0].index[0] == "zero"


def test_launch_among_intermittent_series_is_left_out_of_the_ranking(run, lumpy):
    launch = np.r_[np.zeros(20), 1, np.zeros(19), np.full(8, 500)]
    board, metric, notes = run([*lumpy, launch], ["mean", "naive"])
    without, *_ = run(lumpy, ["mean", "naive"])
    assert metric == "trimmed_msse" and "'s60' would swamp msse" in notes
    assert board[metric].to_dict() == pytest.approx(without["msse"].to_dict())


def test_launch_decides_mase_when_that_is_asked_for_but_not_the_default(run, seasonal):
    values = [*seasonal, np.r_[np.ones(29), np.linspace(50, 900, 19)]]
    models = ["naive", "seasonal_naive"]
    board, metric, notes = run(values, models)
    assert (board.index[0], metric) == ("seasonal_naive", "trimmed_mase")
    without, *_ = run(seasonal, models)
    assert board[metric].to_dict() == pytest.approx(without["mase"].to_dict())
    assert board["tied_with_best"].to_dict() == without["tied_with_best"].to_dict()
    assert "'s11' would swamp mase" in notes and "Series 's11' makes up" in notes
    board, _, notes = run(values, models, metrics=["mase"])
    assert board.index[0] == "naive"
    assert "Series 's11' makes up" in notes and "Without it, seasonal_naive leads." in notes


@pytest.mark.parametrize(("launches", "slope"), [(4, 0), (1, 30)], ids=["many", "beside a trend"])
def test_launches_stay_in_the_ranking_where_trimming_would_take_too_much(
    run, seasonal, launches, slope
):
    """With a late trend, every ordinary series has a seasonal naive MASE over 5 as well."""
    ordinary = seasonal + slope * np.maximum(np.arange(48) - 36, 0)
    launch = np.r_[np.ones(29), 2, np.linspace(50, 900, 18)]
    values = [*ordinary, *(launch * n for n in range(1, launches + 1))]
    _, metric, notes = run(values, ["naive", "seasonal_naive"])
    assert metric == "rel_mae" and "would swamp mase" in notes


def test_rounding_residue_among_zeros_is_a_flat_history(run, seasonal):
    late = np.r_[np.zeros(40), np.full(8, 30.0)]
    residue = np.where(np.arange(48) == 5, 5.55e-17, late)
    clean, soiled = (run([*seasonal, each], ["naive", "mean"]) for each in (late, residue))
    assert soiled[1] == clean[1]
    pd.testing.assert_series_equal(soiled[0]["mase"], clean[0]["mase"])
