"""Whatever happens after a cutoff, in any series, changes no forecast from that cutoff."""

import numpy as np
import pandas as pd
import pytest

import bench


def everything_seen(panel):
    """Depends on every value and past regressor in the panel, on their order, and on the seed."""
    numbers = panel.history[["y", "footfall"]].to_numpy().ravel()
    summary = numbers @ np.cos(np.arange(len(numbers))) / len(numbers) + np.random.rand()
    return np.array([task.y[-1] + summary + np.zeros(panel.horizon) for task in panel.tasks])


class FittedRarely:
    def fit(self, panel):
        self.level = panel.history["y"].mean()

    def predict(self, panel):
        return everything_seen(panel) + self.level


def with_past_regressor(task):
    return np.full(task.horizon, task.past_regressors.mean() + task.y[-1])


ROSTER = [
    "seasonal_naive",
    "ets",
    "auto_arima",
    {"name": "adjusted", "model": "drift", "transform": ["boxcox", "deseasonalize"]},
    with_past_regressor,
    "auto",
    everything_seen,
    {"name": "log_panel", "model": everything_seen, "transform": "log"},
    {"model": FittedRarely, "refit": 2},
    {"model": "ensemble", "params": {"of": ["ets", "everything_seen"]}},
    {"model": "select", "params": {"of": ["seasonal_naive", "adjusted", "log_panel"]}},
]


def ragged_panel(rng):
    """Quarterly series that start and end at random times, and have gaps."""
    times, frames = pd.date_range("2010-01-01", periods=44, freq="QS"), []
    for index in range(18):
        first, stop = (0, 44) if index < 3 else (rng.integers(0, 34), rng.integers(36, 45))
        first, stop = (0, 20) if index == 6 else (first, stop)
        t = np.arange(first, stop)
        y = rng.lognormal(4, 1) * (1 + 0.2 * np.sin(t * np.pi / 2)) * rng.lognormal(0, 0.1, len(t))
        y[1:-1][rng.random(len(t) - 2) < 0.1] = np.nan
        columns = {"y": y, "price": rng.uniform(1, 2, len(t)), "footfall": rng.random(len(t))}
        frames.append(pd.DataFrame({"unique_id": f"s{index}", "ds": times[t], **columns}))
    return pd.concat(frames, ignore_index=True)


@pytest.mark.parametrize(
    ("seed", "split"), [(0, {}), (1, {"window": 14, "gap": 1}), (2, {"step": 1})]
)
def test_later_values_change_no_forecast(here, seed, split):
    def forecasts(frame):
        dataset = {"frame": frame, "regressors": "price", "past_regressors": "footfall"}
        config = {"datasets": [dataset], "models": ROSTER, "levels": [80], "metrics": ["mase"]}
        config["split"] = {"horizon": 3, "origins": 4, "min_train": 10} | split
        run = bench.run(config, jobs=1, cache=False, report=False, quiet=True)
        return run.forecasts.drop(columns="y")

    rng = np.random.default_rng(seed)
    frame = ragged_panel(rng)
    before = forecasts(frame)
    cutoff = before["cutoff"].drop_duplicates().sort_values().iloc[1 + seed % 2]
    later = frame["ds"] > cutoff
    frame.loc[later, ["y", "footfall"]] *= rng.uniform(0.1, 10, (later.sum(), 2))
    after = forecasts(frame)

    earlier = [table[table["cutoff"] <= cutoff].reset_index(drop=True) for table in (before, after)]
    assert earlier[0]["model"].nunique() == len(ROSTER)
    pd.testing.assert_frame_equal(*earlier, check_exact=True)
    last = [
        t[t["cutoff"] == t["cutoff"].max()].groupby("model")["forecast"].sum()
        for t in (before, after)
    ]
    assert (last[0] != last[1]).all()
