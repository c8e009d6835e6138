import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.errors import InputError
from bench.core.specs import MetricSpec
from bench.scoring.metrics import POINT_METRICS, list_metrics, resolve_metrics
from bench.scoring.points import scored_points

POINT = ("mase", "mae", "rmse", "mape", "smape", "mse", "me", "wape", "rmsse")


@pytest.fixture
def holdout():
    rng = np.random.default_rng(0)
    series = [rng.lognormal(3, 0.4, length) for length in (30, 41, 25)]
    return series, rng.lognormal(3, 0.2, (3, 6))


def test_one_origin_agrees_with_scikit_learn(make, holdout):
    from sklearn import metrics as peer

    series, forecasts = holdout
    scores = make.score(make.backtest(series, {"m": forecasts}), *POINT).tables["scores"]
    for y, forecast, ours in zip(series, forecasts, scores.itertuples(), strict=True):
        assert ours.mse == pytest.approx(peer.mean_squared_error(y[-6:], forecast))
        assert ours.mape == pytest.approx(
            100 * peer.mean_absolute_percentage_error(y[-6:], forecast)
        )


def test_one_origin_with_intervals_agrees_with_utilsforecast(make, holdout):
    from utilsforecast import losses

    series, forecasts = holdout
    widths = np.array([5.0, 9.0])[:, None]
    bounds = {"m": (forecasts[:, None] - widths, forecasts[:, None] + widths)}
    run = make.backtest(series, {"m": forecasts}, season=4, levels=(80, 95), bounds=bounds)
    ours = make.score(run, *POINT, "msse", "pinball").board.loc["m"]

    data = pd.concat(
        [pd.DataFrame({"unique_id": i, "ds": range(len(y)), "y": y}) for i, y in enumerate(series)],
        ignore_index=True,
    )
    test = data.groupby("unique_id").tail(6).assign(m=forecasts.ravel())
    scaled = {"seasonality": 4, "train_df": data.drop(test.index)}
    offsets = {"m-lo-95": -9, "m-lo-80": -5, "m-hi-80": 5, "m-hi-95": 9}
    test = test.assign(**{name: test["m"] + offset for name, offset in offsets.items()})
    quantiles = np.array([0.025, 0.1, 0.9, 0.975])
    theirs = {
        "mae": losses.mae(test, ["m"]),
        "rmse": losses.rmse(test, ["m"]),
        "mase": losses.mase(test, ["m"], **scaled),
        "rmsse": losses.rmsse(test, ["m"], **scaled),
        "smape": 200 * losses.smape(test, ["m"]),
        "me": -losses.bias(test, ["m"]),
        "wape": 100 * losses.nd(test.assign(unique_id=0), ["m"]),
        "msse": losses.msse(test, ["m"], **scaled),
        "coverage_80": 100 * losses.coverage(test, ["m"], 80),
        "pinball": losses.scaled_mqloss(test, {"m": list(offsets)}, quantiles, **scaled),
    }
    assert ours[list(theirs)].to_dict() == pytest.approx(
        {k: v["m"].mean() for k, v in theirs.items()}
    )


def test_interval_score_is_width_plus_ten_times_the_miss_at_80(make):
    bounds = {"m": ([[[4, 4, 4]]], [[[6, 6, 6]]])}
    run = make.backtest([[0, 2, 4, 5, 7, 1]], {"m": [[5, 5, 5]]}, levels=(80,), bounds=bounds)
    row = make.score(run).board.loc["m"]
    assert row["msis_80"] == pytest.approx((2 + 12 + 32) / 3 / 2)
    assert row["coverage_80"] == pytest.approx(100 / 3)


def test_several_folds_pool_their_points_each_on_its_own_scale(make):
    run = make.backtest([[0, 1, 2, 6, 10]], {"m": [[5], [7]]})
    row = make.score(run, "mase", "rmse").board.loc["m"]
    assert row["mase"] == pytest.approx((1 / 1 + 3 / 2) / 2)
    assert row["rmse"] == pytest.approx(np.sqrt((1 + 9) / 2))


def test_zero_actual_is_left_out_of_mape_alone_and_counted(make):
    scored = make.score(
        make.backtest([[1, 2, 0, 10, 10]], {"m": [[50, 10, 10]]}), "mae", "mape", "wape"
    )
    assert list(scored.board.loc["m", ["mae", "mape", "wape"]]) == pytest.approx([50 / 3, 0, 250])
    assert scored.findings["notes"] == ["mape: 1 zero actual left out, for every model alike."]


def test_smape_is_zero_where_actual_and_forecast_both_are(make):
    assert (
        make.score(make.backtest([[1, 0, 0]], {"m": [[0, 3]]}), "smape").board["smape"]["m"] == 100
    )


def test_missing_values_are_neither_scored_nor_in_the_scale(make):
    run = make.backtest([[1, 2, np.nan, 8, 4, 12, np.nan, 10]], {"m": [[0, 4]]}, season=2)
    assert make.score(run, "mase").board["mase"]["m"] == pytest.approx(6 / 5)


def test_window_with_no_seasonal_pair_scales_by_lag_one(make):
    run = make.backtest([[1, 3, 7, 13]], {"m": [[7]]}, season=12)
    assert make.score(run, "mase").board["mase"]["m"] == pytest.approx(2)


def test_tiny_series_after_a_huge_one_keeps_its_scale(make):
    y = np.array([1.0, 3, 2, 5, 4])
    run = make.backtest([y * 1e15, y * 1e-11], {"m": [[5e15], [5e-11]]})
    scores = make.score(run, "mase", "rmsse").tables["scores"]
    assert list(scores["mase"]) == pytest.approx([0.5, 0.5], rel=1e-12)
    assert list(scores["rmsse"]) == pytest.approx([(3 / 14) ** 0.5] * 2, rel=1e-12)


def test_history_that_is_flat_but_for_rounding_is_left_out(make):
    run = make.backtest([[0.3, 0.1 + 0.2, 0.3, 1], [1, 2, 3, 5]], {"m": [[0.3], [3]]})
    scored = make.score(run, "mase")
    assert scored.board["mase"]["m"] == 2
    assert "1 point after a flat history left out" in scored.notes


def test_mean_error_ranks_by_its_size(make):
    board = make.score(make.backtest([[1, 10]], {"high": [[14]], "low": [[9]]}), "me").board
    assert board["me"].to_dict() == {"low": 1, "high": -4}
    assert list(board["rank"]) == [1, 2] and board["skill"]["low"] == 0.75


def test_wape_and_bias_pool_the_series_so_a_large_one_counts_for_more(make):
    run = make.backtest([[1, 1000], [1, 2], [1, 0]], {"m": [[990], [6], [1]]})
    row = make.score(run, "wape", "bias").board.loc["m"]
    assert list(row[["wape", "bias"]]) == pytest.approx([100 * 15 / 1002, -100 * 5 / 1002])


def test_rel_mae_is_a_geometric_mean_of_clipped_ratios_to_the_seasonal_naive(make):
    series = [[1, 0, 3], [1, 0, 3], [1, 0, 3], [3, 0, 3]]
    scored = make.score(make.backtest(series, {"m": [[11], [3], [1e9], [5]]}, season=2), "rel_mae")
    assert scored.board["rel_mae"]["m"] == pytest.approx((4 * 0.01 * 100) ** (1 / 3))
    assert "1 point of a series that the seasonal naive forecasts exactly" in scored.notes


def quantile_loss(actual, forecast, quantiles, train, season):
    losses = [np.maximum(q * (actual - x), (q - 1) * (actual - x)) for q, x in quantiles.items()]
    return 2 * np.mean(losses) / np.abs(train[season:] - train[:-season]).mean()


def test_sql_wql_and_owa_follow_from_the_stored_forecasts(make_panel, tmp_path):
    from sklearn.metrics import mean_pinball_loss

    def run(models, *metrics):
        options = {"cache": False, "report": False, "jobs": 1, "quiet": True, "out": tmp_path}
        return bench.run(make_panel(), models=models, metrics=metrics, origins=2, **options)

    done = run(["drift", lambda task: np.ones(task.horizon)], "sql", "wql", "owa", quantile_loss)
    drift, bare = (row for _, row in done.leaderboard.iterrows())
    assert drift["sql"] == pytest.approx(drift["quantile_loss"]) and "not ranked" in bare["note"]
    points = done.forecasts.query("model == 'drift'")
    deciles = zip(np.arange(1, 10) / 10, points.filter(regex="^q").T.to_numpy(), strict=True)
    loss = np.mean([mean_pinball_loss(points["y"], x, alpha=q) for q, x in deciles])
    assert drift["wql"] == pytest.approx(2 * loss / points["y"].mean())

    board = run(["drift", "naive2"], "smape", "mase").leaderboard.set_index("model")
    ratios = board.loc["drift", ["smape", "mase"]] / board.loc["naive2", ["smape", "mase"]]
    assert drift["owa"] == pytest.approx(ratios.mean())


@pytest.mark.parametrize(("frequency", "season"), [("MS", 12), ("D", 7), ("W-MON", 52)])
def test_owa_is_one_for_naive2_on_every_kind_of_window(tmp_path, frequency, season):
    rng, length = np.random.default_rng(0), 5 * season + 20
    wave = np.sin(2 * np.pi * np.arange(length) / season) + rng.normal(0, 0.1, length)
    gaps = np.where(np.arange(length) % 17 == 3, np.nan, 5 + wave)
    series = {"ratios": 5 + wave, "shifts": wave, "gaps": gaps, "noise": rng.normal(size=length)}
    series["short"] = np.where(np.arange(length) < 3 * season, np.nan, 5 + wave)
    wide = pd.DataFrame(series, pd.date_range("2016-01-01", periods=length, freq=frequency))
    frame = wide.rename_axis("ds").melt(None, None, "unique_id", "y", ignore_index=False)
    options = {"cache": False, "report": False, "jobs": 1, "quiet": True, "out": tmp_path}
    split = {"horizon": 5, "gap": 1, "origins": 2, "season": season}
    run = bench.run(frame.reset_index(), models=["naive2"], metrics=["owa"], **split, **options)
    assert run.scores["owa"].tolist() == pytest.approx([1] * len(series), abs=1e-9)


def test_levels_add_their_metrics_once(make):
    names = [metric.name for metric in make.metrics("msis_95", "mae", levels=(80, 95))]
    assert names == ["msis_95", "mae", "coverage_80", "msis_80", "coverage_95"]
    assert {*POINT, "pinball"} <= list_metrics().keys()


def mean_miss(actual, forecast, power=1):
    return np.mean(np.abs(actual - forecast) ** power)


def test_plugin_for_mae_gives_the_tables_and_verdict_of_the_built_in(make):
    rng = np.random.default_rng(1)
    series = rng.normal(size=(12, 20))
    forecasts = {
        name: rng.normal(0, sd, (36, 4)) for name, sd in zip("abc", (1, 1.1, 4), strict=True)
    }
    run = make.backtest(series, forecasts, block=7)
    ours, theirs = make.score(run, "mae"), make.score(run, mean_miss)
    for name, table in ours.tables.items():
        pd.testing.assert_frame_equal(
            table, theirs.tables[name].rename(columns={"mean_miss": "mae"})
        )
    assert ours.verdict == theirs.verdict.replace("mean_miss", "mae")


def test_plugin_from_a_file_is_named_for_its_function_and_cannot_spoil_others(
    make, tmp_path, capsys
):
    code = "def worst(a, f):\n    print('hi')\n    a -= f\n    return abs(a).max()\n"
    (tmp_path / "loss.py").write_text(code)
    (metric,) = resolve_metrics([MetricSpec("loss.py:worst", tmp_path)], ())
    run = make.backtest([[1, 5, 9]], {"a": [[4, 4]], "b": [[5, 6]]})
    board = make.score(run, metric.function, "mae").board
    assert board[["worst", "mae"]].to_numpy().tolist() == [[3, 1.5], [5, 3]]
    assert capsys.readouterr().out == ""


def test_installed_plugin_is_found_by_its_entry_point(make, tmp_path, monkeypatch):
    (tmp_path / "shop_losses.py").write_text("def short(a, f):\n    return (a - f).clip(0).sum()\n")
    info = tmp_path / "shop_losses-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: shop_losses\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[forebench.metrics]\nshortfall = shop_losses:short\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "shortfall" in list_metrics()
    run = make.backtest([[1, 5, 9]], {"m": [[6, 6]]})
    assert make.score(run, "shortfall").board["shortfall"]["m"] == 3


def test_plugin_is_undefined_where_it_is_for_the_seasonal_naive_which_also_stands_in(make):
    def log_miss(actual, forecast):
        return np.abs(np.log(actual / forecast)).mean()

    series = [[np.e**5, 1], [1, 1], [-1, 1]]
    run = make.backtest(series, {"a": [[-1], [np.e], [1]], "b": [[1], [np.e**2], [1]]})
    with warnings.catch_warnings(action="error"):
        scored = make.score(run, log_miss)
    assert scored.board["log_miss"].to_dict() == pytest.approx({"b": 1, "a": 3})
    assert "log_miss: 1 point left out" in scored.notes


def test_plugin_that_fails_on_real_data_names_the_series(make):
    def ratio(actual, forecast):
        return float(forecast.sum()) / float(actual.sum())

    with pytest.raises(
        InputError, match=r"(?s)'ratio' failed on series 's1'.*test_metrics.py., line"
    ):
        make.score(make.backtest([[1, 1], [1, 0]], {"m": [[1], [1]]}), ratio)


def mae(actual, forecast):
    return 0.0


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["rsme"], "Did you mean 'rmse'"),
        (["pinball"], "levels"),
        (["coverage_90"], r"levels: \[90\]"),
        (["mae", "mae"], "two metrics"),
        ([mean_miss, partial(mean_miss, power=2)], "two metrics are called 'mean_miss'"),
        ([mae], "Rename the function"),
        ([lambda actual: 0], "made-up series.*TypeError"),
        ([lambda actual, forecast: actual - forecast], "not a number"),
        ([3], "not a function"),
    ],
)
def test_bad_metric_is_refused_before_the_run(make, names, message):
    with pytest.raises(InputError, match=message):
        make.metrics(*names)


@pytest.mark.parametrize("name", [metric.name for metric in POINT_METRICS])
def test_the_running_score_that_select_uses_knows_no_later_value(make, name):
    rng = np.random.default_rng(0)
    values, forecasts = rng.uniform(5, 9, 30), {m: rng.uniform(5, 9, (5, 2)) for m in "ab"}
    scores = []
    for last in (7, 1e6):
        backtest = make.backtest([[*values, last]], forecasts)
        (points,) = scored_points(backtest, backtest.models)
        scores.append(make.metrics(name)[0].running(points, np.ones(5, bool)))
    assert np.isfinite(scores[0][1:]).all()
    np.testing.assert_array_equal(*scores)
