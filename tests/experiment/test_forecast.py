import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench

COLUMNS = ["dataset", "unique_id", "ds", "model", "forecast", "lo_80", "hi_80", "lo_95", "hi_95"]


def run(config, **options):
    return bench.run(config, cache=False, report=False, quiet=True, **options)


def test_the_log_airline_forecast_is_rs(forebench):
    models = [
        {"name": "median", "model": "airline", "transform": "log"},
        {"name": "mean", "model": "airline", "transform": "log", "bias_adjust": True},
    ]
    run({"datasets": ["air_passengers"], "models": models}, out="run", origins=1)
    shutil.move("run", "moved")
    forebench("forecast", "moved", "--model", "median", "--horizon", 24, "--out", "next.csv")
    table = pd.read_csv("next.csv")
    assert list(table) == COLUMNS
    assert table["ds"].iloc[[0, -1]].tolist() == ["1961-01-01", "1962-12-01"]
    expected = [[450.42, 429.55, 472.31, 418.89, 484.33], [525.46, 439.37, 628.42, 399.66, 690.85]]
    np.testing.assert_allclose(table.iloc[[0, -1], 4:], expected, rtol=5e-4)
    means = bench.load("moved").forecast("mean", 24, quiet=True)["forecast"]
    np.testing.assert_allclose(means.iloc[[0, -1]], [450.73, 530.58], rtol=5e-4)


def test_forecasts_keep_the_datas_own_anchor(here):
    calendars = {
        "mondays": pd.date_range("2024-01-01", periods=33, freq="W-MON"),
        "month ends": pd.date_range("2021-09-30", periods=33, freq="ME"),
        "fifteenths": pd.date_range("2021-01-01", periods=33, freq="MS") + pd.Timedelta(days=14),
        "weekdays": pd.bdate_range("2024-01-01", periods=33),
        "berlin": pd.date_range("2024-09-27", periods=33, tz="Europe/Berlin"),
    }
    datasets = [
        {"name": name, "frame": pd.DataFrame({"ds": times[:30], "y": np.arange(30.0)})}
        for name, times in calendars.items()
    ]
    table = run({"datasets": datasets, "models": ["naive"]}, horizon=3).forecast(quiet=True)
    for name, times in calendars.items():
        assert table[table["dataset"] == name]["ds"].tolist() == list(times[30:].tz_localize(None))


def test_where_the_winner_fails_the_next_model_serves_under_its_own_name(here, make_panel):
    frame = pd.concat([make_panel(ids="abc"), make_panel(ids=["new"]).tail(5)])
    done = run({"datasets": [frame], "models": ["holt_winters", "naive"]})
    table = done.forecast(quiet=True)
    assert table.groupby("unique_id")["model"].first().to_dict() == {
        **dict.fromkeys("abc", "holt_winters"),
        "new": "naive",
    }
    assert (table.query("unique_id == 'new'")["forecast"] == frame["y"].iloc[-1]).all()


def test_intervals_from_backtest_errors_cover_as_they_claim(here):
    walks = np.random.default_rng(0).normal(size=(400, 66)).cumsum(axis=1)
    walks *= np.logspace(0, 3, 400)[:, None]
    frame = pd.DataFrame(
        {
            "unique_id": np.repeat(np.arange(400), 60),
            "ds": np.tile(np.arange(60), 400),
            "y": walks[:, :60].ravel(),
        }
    )

    def last(task):
        return np.full(task.horizon, task.y[-1])

    table = run({"datasets": [frame], "models": [last]}, horizon=4, origins=6).forecast(
        horizon=6, quiet=True
    )
    actual = walks[table["unique_id"].astype(int), table["ds"]]
    for level in (80, 95):
        inside = (table[f"lo_{level}"] <= actual) & (actual <= table[f"hi_{level}"])
        assert 100 * inside.mean() == pytest.approx(level, abs=3)


def test_future_regressors_are_matched_by_name_and_time(here, make_panel):
    rng = np.random.default_rng(2)
    frame = make_panel(length=63).assign(
        price=rng.uniform(1, 9, 126), promo=rng.integers(0, 2, 126)
    )
    frame["y"] = 50 - 3 * frame["price"] + 20 * frame["promo"] + rng.normal(0, 1e-3, 126)
    later = frame["ds"] >= "2020-01-01"
    model = {"model": "arima", "params": {"order": [0, 0, 0]}}

    def backtest(data):
        datasets = [{"frame": data, "regressors": ["price", "promo"]}]
        return run({"datasets": datasets, "models": [model]}, horizon=3)

    done = backtest(frame[~later])
    with pytest.raises(bench.InputError, match="'price' for series a at 2020-01-01.*--future"):
        done.forecast(quiet=True)
    frame[later][["promo", "ds", "price", "unique_id"]][::-1].to_csv("future.csv", index=False)
    from_file = done.forecast(future="future.csv", quiet=True)
    np.testing.assert_allclose(from_file["forecast"], frame[later]["y"], atol=0.01)
    with pytest.raises(bench.InputError, match="--horizon 3"):
        done.forecast(horizon=4, future="future.csv", quiet=True)
    from_rows = bench.load(backtest(frame.assign(y=frame["y"].mask(later))).folder)
    pd.testing.assert_frame_equal(from_rows.forecast(quiet=True), from_file)


def test_combinations_forecast_from_their_members(here):
    frame = pd.DataFrame(
        {"ds": np.tile(np.arange(20), 2), "unique_id": np.repeat(["line", "flat"], 20)}
    )
    frame["y"] = np.r_[np.arange(20.0), np.tile([4.0, 6.0], 10)]
    models = [
        "mean",
        "drift",
        {"model": "select", "params": {"of": ["mean", "drift"]}},
        {"model": "ensemble", "params": {"of": ["select", "mean"]}},
    ]
    done = bench.load(run({"datasets": [frame], "models": models}, horizon=1).folder)
    for name, line in {"select": 20, "ensemble": (20 + 9.5) / 2}.items():
        table = done.forecast(name, quiet=True).set_index("unique_id")
        assert table["forecast"].to_dict() == pytest.approx({"line": line, "flat": 5})


@pytest.mark.parametrize("plugin", ["mine.py:seven", "mine:seven"])
def test_a_plugin_is_found_after_its_project_or_its_run_has_moved(here, plugin):
    Path("project").mkdir()
    Path("project/mine.py").write_text("def seven(task):\n    return [7.0] * task.horizon\n")
    Path("project/study.yaml").write_text(f"datasets: [ny_births]\nmodels: ['{plugin}']")
    run("project/study.yaml", out="project/results/study")
    shutil.copytree("project/results/study", "copy")
    assert (bench.load("copy").forecast(quiet=True)["forecast"] == 7).all()
    shutil.move("project", "renamed")
    assert (bench.load("renamed/results/study").forecast(quiet=True)["forecast"] == 7).all()


def test_numbers_as_keys_of_a_parameter_stay_numbers_in_the_run_and_the_forecast(here):
    Path("mine.py").write_text(
        "def lookup(task, by):\n    return [by.get(task.season, 0)] * task.horizon\n"
    )
    Path("a.yaml").write_text(
        "datasets: [ny_births]\nmodels: [{model: 'mine.py:lookup', params: {by: {12: 5}}}]"
    )
    done = bench.load(run("a.yaml").folder)
    assert set(done.forecasts["forecast"]) == set(done.forecast(quiet=True)["forecast"]) == {5}


def test_only_the_series_without_intervals_is_said_to_have_none(forebench, make_panel):
    frame = pd.concat([make_panel(ids=["old"]), make_panel(ids=["new"]).tail(1)])
    run({"datasets": [frame], "models": ["naive"]}, out="run")
    assert "naive gives no intervals for 'new', so" in forebench("forecast", "run").stderr


def test_an_edited_plugin_is_noticed_and_a_slow_one_is_told_of_the_cache(forebench, monkeypatch):
    monkeypatch.setattr("bench.experiment.pipeline.WORTH_CACHING_SECONDS", 0)
    Path("mine.py").write_text("def flat(task):\n    return [7.0] * task.horizon\n")
    Path("a.yaml").write_text("datasets: [ny_births]\nmodels: [naive, 'mine.py:flat']")
    assert forebench("run", "a.yaml", "--no-report").stderr.count("`cache: true`") == 1
    Path("mine.py").write_text("def flat(task):\n    return [8.25] * task.horizon\n")
    printed = forebench("forecast", "results/a", "--model", "flat")
    assert "The code of flat" in printed.stderr and ",flat,8.25," in printed.stdout


def test_a_panel_model_is_checked_ranked_and_forecasts_from_every_series(here, make_panel):
    def pooled(panel):
        assert set(panel.attributes["kind"]) <= {"a!", "b!", "gone!"}
        assert panel.history["visits"].notna().all() and "visits" not in panel.future
        return np.full((len(panel.ids), panel.horizon), len(panel.history))

    frame = pd.concat([make_panel(length=40), make_panel(ids=["gone"], length=10)])
    frame = frame.assign(kind=frame["unique_id"] + "!", visits=1.0 * frame.index)
    dataset = {"frame": frame, "value": "y", "attributes": "kind", "past_regressors": "visits"}
    config = {"datasets": [dataset], "models": [pooled], "split": {"horizon": 2, "origins": 2}}
    assert bench.check(config, quiet=True).problems == {}
    done = run(config)
    assert set(done.forecasts["forecast"]) == {36 + 36 + 10, 38 + 38 + 10}
    assert set(done.forecast(quiet=True)["forecast"]) == {len(frame)}

    ragged = dataset | {"frame": frame.drop(index=[79])}
    with pytest.raises(bench.InputError, match="align: calendar"):
        bench.check(config | {"datasets": [ragged]}, align="end", quiet=True)
