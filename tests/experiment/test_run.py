import json
import shutil

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core import forecasts as core_forecasts
from bench.runs.store import StoredRun

BUILT_IN = [
    *("naive", "seasonal_naive", "drift", "mean", "ses", "holt", "holt_winters", "ets"),
    *("ets_blend", "arima", "airline", "auto_arima"),
]
TRANSFORMS = ["log", "log1p", "sqrt", "cbrt", "boxcox", "detrend", "deseasonalize", "clean"]


def run(config, **options):
    return bench.run(config, **{"cache": False, "report": False, "quiet": True} | options)


def test_changing_anything_after_a_cutoff_changes_no_forecast_from_it(here, make_panel):
    """Overlapping folds, a gap, a sliding window, holes and a regressor, for every model."""
    rng = np.random.default_rng(1)
    frame = make_panel(ids=["a"], length=72)
    frame["price"] = rng.uniform(1, 2, len(frame))
    frame.loc[[20, 53, 56, 57], "y"] = np.nan
    cutoffs = [50, 53, 56, 59]
    frames = {"original": frame}
    for cutoff in cutoffs:
        changed = frame.copy()
        changed.loc[cutoff + 1 :, "y"] *= rng.uniform(0.2, 5, len(frame) - cutoff - 1)
        changed.loc[cutoff + 8 :, "price"] += 1  # past the steps for which it is declared known
        frames[f"after {cutoff}"] = changed
    models = [
        *BUILT_IN,
        *({"name": name, "model": "ses", "transform": name} for name in TRANSFORMS),
        {"name": "boot", "model": "holt", "intervals": "bootstrap"},
        {"model": "ensemble", "params": {"of": ["ets", "airline"]}},
        {"model": "select", "params": {"of": ["mean", "naive", "ets", "ensemble"]}},
    ]
    forecasts = run(
        {
            "datasets": [{"name": n, "frame": f, "regressors": "price"} for n, f in frames.items()],
            "split": {"horizon": 6, "gap": 1, "window": 48, "cutoffs": list(frame["ds"][cutoffs])},
            "models": models,
            "levels": [80],
        }
    ).forecasts
    values = forecasts.set_index(["dataset", "cutoff", "model", "step"])[
        ["forecast", "lo_80", "hi_80"]
    ]
    assert len(values.loc["original"]) == len(cutoffs) * len(models) * 6
    for cutoff in cutoffs:
        original, changed = values.loc["original"], values.loc[f"after {cutoff}"]
        known = original.index.get_level_values("cutoff") <= frame["ds"][cutoff]
        pd.testing.assert_frame_equal(original[known], changed[known], check_exact=True)
        assert known.all() or not original[~known].equals(changed[~known])


def test_jobs_cache_and_block_size_do_not_change_a_byte_of_the_leaderboard(here, monkeypatch):
    config = {
        "datasets": [{"name": "m3_quarterly", "limit": 12}, {"name": "m1_yearly", "limit": 5}],
        "levels": [80],
    }
    run(config, out="one", jobs=1)
    run(config, out="two", jobs=2, cache=True)
    monkeypatch.setattr(core_forecasts, "BLOCK_POINTS", 1000)
    cached = run(config, out="cached", cache=True)
    assert cached.fits.query("status == 'ok'")["cached"].all()
    for name in ("leaderboard.csv", "scores.csv", "overall.csv"):
        assert len({(here / out / name).read_bytes() for out in ("one", "two", "cached")}) == 1


def test_a_rerun_refits_just_what_changed(here, make_panel):
    frame = make_panel()
    config = {
        "datasets": [{"name": "d", "frame": frame}],
        "split": {"horizon": 6, "origins": 2},
        "models": ["naive", "drift"],
    }

    def refitted(**changes):
        return int((~run(config | changes, cache=True).fits["cached"]).sum())

    assert refitted() == 8
    assert refitted(metrics=["wape"], models=[{"name": "renamed", "model": "drift"}, "naive"]) == 0
    assert refitted(models=["naive", "drift", "mean"]) == 4
    assert refitted(models=["naive", {"model": "drift", "transform": "log"}]) == 4
    assert refitted(split={"horizon": 6, "origins": 3}) == 4
    assert refitted(split={"horizon": 5, "origins": 2}) == 8
    edited = frame.assign(y=frame["y"].where(frame.index != 3, 50.0))
    assert refitted(datasets=[{"name": "d", "frame": edited}]) == 4


def test_the_leaderboard_follows_from_the_stored_forecasts(here, make_panel):
    def sometimes(task):
        if task.y[0] < 0 and len(task.y) == 54:
            raise RuntimeError("not today")
        return np.full(task.horizon, task.y[-3:].mean())

    frame = make_panel(ids=["007", "NA", "=c"])
    frame.loc[0, "y"] = -1
    done = run(
        {"datasets": [{"frame": frame}], "models": ["naive", sometimes]}, horizon=6, origins=3
    )
    assert done.failures.to_dict("records") == [
        {
            "dataset": "data", "series": "007", "model": "sometimes", "cutoff": "2019-06-01",
            "kind": "error", "message": "RuntimeError: not today",
        }
    ]  # fmt: skip
    failed = done.forecasts.query("unique_id == '007' and cutoff >= '2019-06-01'")
    assert list(failed["model"]) == ["naive"] * 6
    a_year_before = frame["y"].to_numpy()[42:48]
    stand_in = failed.assign(model="sometimes", forecast=a_year_before)
    points = pd.concat([done.forecasts, stand_in], ignore_index=True)
    errors = (points["y"] - points["forecast"]).abs()
    expected = errors.groupby([points["model"], points["unique_id"]]).mean()
    board = done.leaderboard.set_index("model")
    assert board["mae"].to_dict() == pytest.approx(expected.groupby("model").mean().to_dict())
    assert done.scores.set_index(["model", "series"])["mae"].to_dict() == pytest.approx(
        expected.to_dict()
    )
    assert board["folds"].tolist() == [9, 9]
    assert board["failed"].to_dict() == {"naive": 0, "sometimes": 1}


def test_datasets_with_different_kinds_of_time_come_back_whole(here, make_panel):
    hours = pd.date_range("2024-10-24", periods=120, freq="h", tz="Europe/Berlin")
    monthly = make_panel().assign(price=lambda frame: frame.index % 5)
    monthly.loc[7, "y"] = np.nan
    datasets = [
        {"name": "monthly", "frame": monthly, "regressors": ["price"]},
        {"name": "zoned", "frame": pd.DataFrame({"ds": hours, "y": np.arange(120.0)})},
        {"name": "m3_yearly", "limit": 3},
    ]
    from bench.config.load import load_config
    from bench.data.load import load_dataset

    for chosen in (datasets, datasets[1:2]):
        config = {"datasets": chosen, "models": ["naive"]}
        stored = StoredRun(run(config).folder)
        for spec in load_config(config).datasets:
            assert stored.dataset(spec.name).digest() == load_dataset(spec).digest()
    assert str(stored.forecasts()["ds"].dt.tz) == "Europe/Berlin"


def test_a_run_object_keeps_its_own_numbers_after_a_later_run_in_its_folder(here):
    config = {"datasets": ["air_passengers"], "models": ["naive"]}
    first, second = run(config, horizon=3), run(config, horizon=6)
    assert first.folder == second.folder == here / "results/air_passengers"
    assert (first.forecasts["step"].max(), second.forecasts["step"].max()) == (3, 6)


def test_a_format_1_folder_opens_whole(checkout, here):
    """The folder was written by the first release. It must never be regenerated."""
    shutil.copytree(checkout / "tests/runs/format_1", "old")
    old = bench.load("old")
    assert json.loads((here / "old/run.json").read_text())["format"] == 1
    assert old.leaderboard.set_index("model")["mae"].to_dict() == {"drift": 0, "naive": 3}
    assert (len(old.forecasts), len(old.fits), len(old.scores), len(old.failures)) == (8, 4, 2, 0)
    assert old.forecast(quiet=True)["forecast"].tolist() == pytest.approx([26, 28])
    assert bench.compare("old", "old").regressions(0) == []
