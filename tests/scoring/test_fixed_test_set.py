"""A model's scores depend on its own forecasts and the data, and on no other model."""

import numpy as np
import pandas as pd
import pytest

import bench

OUTCOMES = ["rank", "skill", "tied_with_best"]


def board(frame, models, out, dataset=(), **config):
    config = {
        "datasets": [{"name": "d", "frame": frame, **dict(dataset)}],
        "models": models,
    } | config
    run = bench.run(config, out=out, cache=False, report=False, jobs=1, quiet=True)
    return run.leaderboard.set_index("model")


def log_ratio(actual, forecast):
    return np.abs(np.log(actual / forecast)).mean()


def test_model_that_declines_the_seasonal_series_moves_no_other_score(tmp_path):
    """Without those series, naive would beat seasonal_naive."""
    rng, months = np.random.default_rng(0), np.arange(48)
    walks = 200 + rng.normal(0, 2, (40, 48)).cumsum(axis=1)
    walks[:6] += 80 * np.sin(2 * np.pi * months / 12)
    frame = pd.DataFrame(walks.T, pd.date_range("2020", periods=48, freq="MS", name="month"))
    frame = frame.add_prefix("s").melt(ignore_index=False, var_name="unique_id", value_name="y")

    def declines(task):
        if task.y.std() > 30:
            raise ValueError("too seasonal")
        return np.repeat(task.y[-1], task.horizon)

    def negative(task):
        return np.repeat(-1.0 if task.y[0] > 200 else task.y[-1], task.horizon)

    config = {"split": {"horizon": 6, "origins": 2}, "levels": [80], "baseline": "naive"}
    config["metrics"] = ["mase", "wape", log_ratio]
    pair = ["seasonal_naive", "naive"]
    alone = board(frame.reset_index(), pair, tmp_path / "a", **config)
    joined = board(frame.reset_index(), [*pair, declines, negative], tmp_path / "b", **config)
    assert list(alone.index) == pair
    pd.testing.assert_frame_equal(
        joined.loc[pair].drop(columns=OUTCOMES), alone.drop(columns=OUTCOMES), check_exact=True
    )
    assert list(joined.loc["declines", ["folds", "failed"]]) == [80, 12]
    assert joined["note"]["declines"].startswith("failed 12 of 80 folds")


@pytest.mark.parametrize("split", [{"gap": 2}, {"window": 20}, {"window": 9, "min_train": 9}])
def test_failed_fold_scores_as_the_built_in_would_with_gaps_and_intervals(
    tmp_path, make_panel, split
):
    from bench.models import baselines

    frame = make_panel([f"s{i}" for i in range(5)]).eval("y = y - 125")
    frame.loc[frame["y"] < 0, "y"] = 0.0
    frame.loc[[30, 37, 38, 44], "y"] = np.nan
    frame.loc[frame["unique_id"] != "s0", "y"] += 1000
    reference = "naive" if split.get("window") == 9 else "seasonal_naive"

    def fails_on_the_first(task):
        if task.y.max() < 500:
            raise ValueError("declined")
        return getattr(baselines, reference)(task)

    scores = board(
        frame,
        [reference, fails_on_the_first],
        tmp_path,
        {"nonnegative": True},
        split={"horizon": 14, "origins": 4, "step": 3} | split,
        metrics=["mase", "rmse", "pinball"],
        levels=[80, 95],
        baseline=reference,
    )
    assert scores["failed"].to_dict() == {reference: 0, "fails_on_the_first": 4}
    theirs, ours = scores.loc[:, "mase":"msis_95"].to_numpy()
    assert ours == pytest.approx(theirs, rel=1e-9)
