"""`boosted`, `auto` and the default roster, through the public API."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.dataset import Dataset
from bench.models import auto
from bench.runner.cache import cache_info

MEMBERS = ["boosted", "ets", "auto_arima", "theta", "mstl"]


def run(frame, models, out, horizon=7, keys=(), **top):
    config = {"datasets": [{"frame": frame, "value": "y", "id": "unique_id", **dict(keys)}], **top}
    config |= {"split": {"horizon": horizon, "origins": 1}} | ({"models": models} if models else {})
    return bench.run(config, out=out, jobs=1, cache=False, report=False, quiet=True)


def shops(series=30, days=140, seed=0):
    """Daily sales with a weekly shape, which a promotion doubles and a storm halves."""
    rng, size = np.random.default_rng(seed), series * days
    promo, event = (
        rng.random(size) < 0.2,
        rng.choice(["", "fair", "storm"], size, p=[0.7, 0.15, 0.15]),
    )
    level = rng.lognormal(4, 1, series).repeat(days) * np.tile(
        [1, 1, 1, 1, 1.2, 1.5, 0.5], size // 7
    )
    y = level * (1 + promo) * np.where(event == "storm", 0.5, 1) * rng.lognormal(0, 0.05, size)
    ds = np.tile(pd.date_range("2024-01-01", periods=days), series)
    columns = {"ds": ds, "y": y, "promo": promo * 1.0, "event": event, "copy": y}
    return pd.DataFrame({"unique_id": np.arange(series).repeat(days).astype(str), **columns})


def planes(finished, column="forecast"):
    return finished.forecasts.pivot(index=["unique_id", "ds"], columns="model", values=column)


@pytest.fixture(scope="module")
def smooth(tmp_path_factory, make_panel):
    frame = make_panel([f"s{index}" for index in range(60)], 72)
    out = tmp_path_factory.mktemp("auto")
    return frame, run(frame, [*MEMBERS, "auto"], out, 12, levels=[80, 95])


def test_auto_is_the_median_of_its_members_moved_towards_boosted(smooth):
    table = planes(smooth[1])
    expected = table["boosted"] / 3 + 2 / 3 * table[MEMBERS].median(axis=1)
    np.testing.assert_allclose(table["auto"], expected)
    (spec,) = smooth[1].fits.query("model == 'auto'")["spec"].unique()
    assert all(member in spec for member in MEMBERS) and "imapa" not in spec


def test_auto_alone_gives_the_same_forecasts_and_ranks_no_member(smooth, here):
    alone = run(smooth[0], ["auto"], "alone", 12, levels=[80, 95])
    assert alone.leaderboard["model"].tolist() == ["auto"]
    pd.testing.assert_series_equal(
        planes(alone, "hi_95")["auto"], planes(smooth[1], "hi_95")["auto"]
    )
    future = bench.load("alone").forecast(horizon=12, jobs=1, quiet=True)
    truth = 100 + np.arange(72, 84) + 10 * np.sin(2 * np.pi * np.arange(72, 84) / 12)
    assert np.abs(future.groupby("ds")["forecast"].mean() - truth).max() < 2


def test_a_member_off_the_roster_is_fitted_only_where_auto_uses_it(here):
    frame = shops(series=4, days=63)
    frame.loc[frame["unique_id"] == "0", "y"] = np.random.default_rng(0).poisson(0.4, 63)
    whole = run(frame, [*MEMBERS, "imapa", "auto"], "whole")
    keys = {"value": "y", "id": "unique_id", "horizon": 7, "origins": 1, "jobs": 1, "report": False}
    alone = bench.run(frame, models=["auto"], out="alone", cache_dir="cache", quiet=True, **keys)
    pd.testing.assert_series_equal(planes(alone)["auto"], planes(whole)["auto"], check_exact=True)
    assert cache_info("cache")["fits"] == 1 + 3 * 4  # imapa once, and four members for the others


def test_auto_is_charged_only_for_the_members_that_it_calls_for(here):
    fits = run(shops(series=2, days=63), [*MEMBERS, "imapa", "auto"], "out").fits
    seconds = fits.groupby("model")["seconds"].sum()
    assert seconds["imapa"] > 0
    assert seconds["auto"] == pytest.approx(seconds.reindex(MEMBERS).sum(), rel=1e-6)


def test_each_window_is_judged_intermittent_by_its_own_values():
    rng, season, length = np.random.default_rng(0), 6, 60
    by_season = np.tile([0, 0, 0, 0, 1, 1], (40, length // season))
    by_chance = rng.random((40, length)) < np.linspace(0, 0.4, 40)[:, None]
    y = (by_season ^ by_chance) * rng.lognormal(0, 0.2, (40, length))
    y[::7] *= 1e12  # whose squares would swamp a running sum
    offsets = np.arange(41) * length
    dataset = Dataset("d", np.arange(40).astype(str), offsets, y.ravel(), np.arange(y.size))
    start = offsets[:-1].repeat(3) + np.tile([0, 0, 9], 40)
    end = offsets[1:].repeat(3) - np.tile([20, 7, 0], 40)
    expected = []
    for window in (y.ravel()[first:stop] for first, stop in zip(start, end, strict=True)):
        is_sparse = np.diff(np.flatnonzero(window)).mean() >= 1.32
        last_cycle_error = np.mean((window[season:] - window[:-season]) ** 2)
        expected.append(is_sparse and last_cycle_error > window.var())
    suits = auto.suitable_members(auto.TrainingWindows(dataset, start, end), [season])
    assert suits[:, auto.MEMBERS.index("imapa")].tolist() == expected
    assert 20 < sum(expected) < 100


@pytest.mark.parametrize(
    "option", [{"params": {"trees": 3}}, {"refit": 2}, {"intervals": "bootstrap"}]
)
def test_auto_refuses_an_option_in_its_own_name(here, option):
    with pytest.raises(bench.InputError, match=f"`auto` .* takes no `{next(iter(option))}`"):
        run(shops(series=1), [{"model": "auto", **option}], "out")


def test_auto_says_why_it_passed_over_a_member(here):
    finished = run(shops(series=5).assign(y=5.0), ["auto"], "out", metrics=["mae"])
    assert finished.leaderboard["mae"][0] == pytest.approx(0)
    assert finished.fits["message"].str.contains("passed over boosted: .* too flat").all()


def test_both_come_near_the_noise_and_cover_as_they_claim(smooth):
    board = smooth[1].leaderboard.set_index("model").loc[["boosted", "auto"]]
    assert (board["mae"] < 1.25 * 3 * np.sqrt(2 / np.pi)).all()
    assert (
        board["coverage_80"].between(73, 90).all() and board["coverage_95"].between(90, 99.5).all()
    )


def test_boosted_continues_a_series_that_repeats_exactly(here):
    frame, week = shops(series=6), [0.0, 10, 20, 30, 40, 50, 60]
    frame.loc[frame.unique_id == "0", "y"] = np.tile(week, 20)
    frame.loc[frame.unique_id == "1", "y"] = 5.0
    table = planes(run(frame, ["boosted"], "out"))["boosted"]
    np.testing.assert_allclose(table["0"], week)
    np.testing.assert_allclose(table["1"], 5)


def test_boosted_uses_known_regressors_and_gains_nothing_from_a_past_copy(here):
    models = ["boosted", {"name": "plain", "model": "boosted", "regressors": False}]
    known = run(shops(), models, "known", keys={"regressors": ["promo", "event"]}, levels=80)
    mase = known.leaderboard.set_index("model")["mase"]
    assert mase["boosted"] < 0.5 * mase["plain"]
    assert known.leaderboard["coverage_80"].between(68, 92).all()
    assert "regressors promo, event" in known.fits["spec"][0]
    past = run(shops(), ["boosted"], "past", keys={"past_regressors": "copy"})
    assert past.leaderboard["mase"][0] > 0.9 * mase["plain"]


def test_boosted_forecasts_the_mean_of_intermittent_demand_and_flat_series_as_they_are(here):
    frame, rng = shops(), np.random.default_rng(1)
    frame["y"] = 5.0 * (rng.random(len(frame)) < 0.2)
    frame.loc[frame["unique_id"] == "0", "y"] = 0.0
    frame.loc[frame["unique_id"] == "1", "y"] = 7.0
    finished = run(frame, None, "sparse")
    table = planes(finished)
    assert table.drop(["0", "1"])[["boosted", "auto"]].mean().between(0.85, 1.15).all()
    np.testing.assert_allclose(table.loc["0", "boosted"], 0)
    np.testing.assert_allclose(table.loc["1", "boosted"], 7)
    assert {"croston", "tsb", "imapa"} <= set(table) and "mstl" not in table
    assert "imapa" in finished.fits.query("model == 'auto' and unique_id == '2'")["spec"].item()


def test_boosted_does_not_repeat_the_leap_of_a_launch(here):
    rng, months = np.random.default_rng(0), np.arange(60)
    y = (
        100
        + 30 * np.sin(np.pi * (months / 6 + 2 * rng.random((12, 1))))
        + rng.normal(0, 5, (12, 60))
    )
    y[0] = np.where(months < 38, months == 34, rng.normal(400, 20, 60))
    ds = np.tile(pd.date_range("2019", periods=60, freq="MS"), 12)
    frame = pd.DataFrame({"unique_id": np.arange(12).repeat(60), "ds": ds, "y": y.ravel()})
    finished = bench.run(frame, models=["boosted"], origins=9, step=1, jobs=1, report=False)
    assert finished.leaderboard["failed"].tolist() == [0]
    assert finished.forecasts["forecast"].max() < 2 * y.max()


@pytest.mark.parametrize("weeks", [60, 64, 68])
def test_boosted_does_not_repeat_a_peak_that_all_stores_saw_once(here, weeks):
    rng, shape = np.random.default_rng(0), np.ones(weeks + 13)
    shape[42:48] = 1.4, 1.05, 1.2, 1.3, 1.8, 0.85  # from Thanksgiving to the New Year
    shape *= rng.lognormal(0, 0.03, len(shape))
    y = shape * rng.lognormal(5, 1, (40, 1)) * rng.lognormal(0, 0.03, (40, len(shape)))
    ds = np.tile(pd.date_range("2010-02-05", periods=len(shape), freq="7D"), 40)
    frame = pd.DataFrame({"unique_id": np.arange(40).repeat(len(shape)), "ds": ds, "y": y.ravel()})
    finished = run(frame, ["seasonal_naive", "boosted"], "stores", 13)
    errors = finished.leaderboard.set_index("model")["mae"]
    assert errors["boosted"] < 1.25 * errors["seasonal_naive"]


def test_zeros_that_follow_the_season_are_not_intermittent(here):
    sun = np.maximum(np.sin(np.arange(24 * 12) * np.pi / 12), 0) * 100
    frame = pd.DataFrame({"unique_id": "pv", "ds": np.arange(len(sun)), "y": sun.round()})
    finished = run(frame, ["auto"], "solar", 24, keys={"season": 24})
    assert finished.leaderboard["mae"][0] < 1


def test_with_little_data_boosted_is_not_applicable_and_the_default_roster_shrinks(
    here, make_panel
):
    frame = make_panel("a", 20)
    board = run(frame, ["boosted", "auto"], "asked", 3).leaderboard.set_index("model")
    assert board.loc["boosted", "note"] == "not applicable: the data has under 500 values"
    assert board.loc["auto", "rank"] == 1
    default = run(frame, None, "default", 3)
    assert default.failures.empty
    assert set(default.leaderboard["model"]) == {
        *("naive", "seasonal_naive", "ses", "holt", "ets", "arima", "auto_arima", "auto")
    }


def test_auto_does_without_boosted_where_that_would_see_the_future(here, make_panel):
    frame = make_panel([f"s{index}" for index in range(12)], 48)[:-5]
    config = {"datasets": [frame], "split": {"align": "end", "origins": 1}}
    finished = bench.run(config, jobs=1, report=False, quiet=True)
    assert "boosted" not in set(finished.leaderboard["model"])
    assert not finished.fits.query("model == 'auto'")["spec"].str.contains("boosted").any()


def test_with_no_config_the_week_is_seen_at_every_origin_of_intraday_data(here):
    times = pd.date_range("2024-01-01", periods=210, freq="4h")
    busy = (times.weekday < 5) * np.tile([0, 0, 60, 80, 40, 0], 35)
    frame = pd.DataFrame(
        {"t": times, "calls": 20 + busy + np.random.default_rng(0).normal(0, 1, 210)}
    )
    board = bench.run(frame, jobs=1, report=False, quiet=True).leaderboard.set_index("model")
    assert (board.loc[["auto", "auto_arima", "mstl"], "mae"] < 1.4).all()


def test_on_a_short_history_boosted_beats_the_last_cycle_and_covers_its_late_steps(here):
    rng, series, length, horizon = np.random.default_rng(3), 40, 40, 24
    size = (series, length + horizon)
    y = 100 + np.cumsum(rng.normal(0, 0.5, size), axis=1) + rng.normal(0, 2, size)
    y += np.tile(rng.normal(0, 5, (series, 8)), 8)
    ids, times = np.indices(size).reshape(2, -1)
    frame = pd.DataFrame({"unique_id": ids.astype(str), "ds": times, "y": y.ravel()})
    done = run(frame, ["seasonal_naive", "boosted"], "out", horizon, {"season": 8}, levels=80)
    mae = done.leaderboard.set_index("model")["mae"]
    assert mae["boosted"] < 0.9 * mae["seasonal_naive"]
    late = done.forecasts.query(f"model == 'boosted' and ds >= {length + horizon // 2}")
    assert 0.74 < late["y"].between(late["lo_80"], late["hi_80"]).mean() < 0.9


def test_boosted_says_how_many_trees_it_chose_and_keeps_a_stated_number(here):
    models = ["boosted", {"name": "stated", "model": "boosted", "params": {"trees": 50}}]

    def counts(frame, out, **keys):
        specs = run(frame, models, out, keys=keys).fits.groupby("model")["spec"].first()
        return [int(spec.split()[0]) for spec in specs]

    thin = shops(series=5)
    chosen, stated = counts(thin, "thin")
    assert chosen < 35 and stated == 50
    assert counts(thin, "promoted", regressors="promo") == [70, 50]
    assert counts(thin.assign(y=thin["promo"]), "intermittent") == [35, 50]


@pytest.mark.parametrize(
    ("length", "horizon", "season"), [(30, 1, 12), (14, 40, 1), (20, 6, 52), (26, 30, 12)]
)
def test_boosted_covers_a_random_walk_whatever_the_shape_of_its_panel(
    here, length, horizon, season
):
    size = (150, length + horizon)
    y = 500 + np.random.default_rng(0).normal(size=size).cumsum(axis=1)
    ids, times = np.indices(size).reshape(2, -1)
    frame = pd.DataFrame({"unique_id": ids.astype(str), "ds": times, "y": y.ravel()})
    keys = {"season": season, "split": {"min_train": length}}
    done = run(frame, ["naive", "boosted"], "out", horizon, keys, levels=80, metrics=["mae", "sql"])
    board = done.leaderboard.set_index("model")[["mae", "sql", "coverage_80"]]
    assert (board.loc["boosted"] / board.loc["naive"])[["mae", "sql"]].max() < 1.2  # the true model
    assert board.loc["boosted", "coverage_80"] > 75
