"""The season follows the calendar, and closed days and hours are no part of it."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.specs import DatasetSpec
from bench.data.future import with_future
from bench.data.load import load_dataset

BERLIN = "Europe/Berlin"


def last_season(task):
    return np.resize(task.y[-task.season :], task.horizon)


def pooled_last_season(panel):
    assert all(len(task.future_times) == panel.horizon for task in panel.tasks)
    return np.array([last_season(task) for task in panel.tasks])


SEASONAL = ["seasonal_naive", {"name": "own", "model": last_season}]
SEASONAL += [{"name": "pooled", "model": pooled_last_season}]


@pytest.fixture
def backtest(here):
    def backtest(source, models=("seasonal_naive",), **keys):
        where = {"frame": source} if isinstance(source, pd.DataFrame) else {"path": str(source)}
        config = {"datasets": [{"name": "x", **where}], "models": list(models)}
        return bench.run(config, jobs=1, cache=False, report=False, quiet=True, **keys)

    return backtest


def week_of(times):
    return pd.DatetimeIndex(times).isocalendar().week.to_numpy(float)


def date_of(times):
    times = pd.DatetimeIndex(times)
    return np.asarray(100.0 * times.month + times.day)


def clock_of(times):
    times = pd.DatetimeIndex(times).tz_convert(BERLIN)
    return np.asarray(100.0 * times.hour + times.minute)


def hours(start, end, step="h"):
    return pd.date_range(start, end, freq=step, tz=BERLIN)


CASES = {
    "week 53": (pd.date_range("2018-01-01", "2022-03-01", freq="W-MON"), week_of, {"step": 3}),
    "leap day": (pd.date_range("2021-12-01", "2024-03-20"), date_of, {"season": 365, "step": 2}),
    "autumn": (hours("2024-10-20", "2024-10-28 12:00"), clock_of, {"step": 2}),
    "spring": (hours("2024-03-24", "2024-04-01 12:00"), clock_of, {"step": 2}),
    "quarter hours": (hours("2024-10-24", "2024-10-27 08:00", "15min"), clock_of, {"step": 1}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_value_that_depends_on_the_calendar_alone_is_forecast_without_error(backtest, case):
    times, value_of, keys = CASES[case]
    run = backtest(
        pd.DataFrame({"ds": times, "y": value_of(times)}), SEASONAL, horizon=9, origins=26, **keys
    )
    assert run.failures.empty
    points = run.forecasts
    # Week 53 and a leap day have no earlier self. Nor has the day after a skipped 02:00, and in
    # the repeated hour itself the clock has not moved on.
    lacking = {"week 53": [53], "leap day": [229], "spring": [200]}.get(case, [])
    in_repeat = (value_of(points["cutoff"]) // 100 == 2) & (points["y"] // 100 == 2)
    compared = points[~points["y"].isin(lacking) & ~(in_repeat & (value_of is clock_of))]
    assert len(compared) > 0.85 * len(points) and compared["model"].nunique() == 3
    assert compared["forecast"].tolist() == compared["y"].tolist()


@pytest.mark.parametrize(
    ("times", "value_of", "keys", "horizon"),
    [
        (pd.date_range("2018-01-01", "2020-11-02", freq="W-MON"), week_of, {}, 30),
        (pd.date_range("2021-01-01", "2024-02-20"), date_of, {"season": 365}, 30),
        (hours("2024-03-23", "2024-03-30 20:00"), clock_of, {}, 12),
    ],
)
def test_so_is_the_future(backtest, times, value_of, keys, horizon):
    run = backtest(pd.DataFrame({"ds": times, "y": value_of(times)}), origins=1, **keys)
    table = run.forecast(horizon=horizon, quiet=True)
    expected = pd.Series(value_of(table["ds"])).replace({53: 1, 229: 228})
    assert table["forecast"].tolist() == expected.tolist()
    assert table["ds"].tolist() == list(pd.date_range(times[-1], None, horizon + 1, times.freq)[1:])


def test_offsets_with_no_named_zone_keep_the_local_hour_and_the_zone_can_be_named(
    backtest, save, forebench
):
    times = hours("2024-10-20", "2024-10-27 05:00")
    path = save(pd.DataFrame({"t": times, "y": clock_of(times)}).to_csv(index=False))
    table = backtest(path, origins=1).forecast(horizon=6, quiet=True)
    assert table["forecast"].tolist() == [600, 700, 800, 900, 1000, 1100]
    backtest(path, origins=1, timezone=BERLIN, out="named")
    assert "2024-10-27 06:00:00+01:00" in forebench("forecast", "named").output


def test_mase_is_scaled_by_the_same_week_of_the_year_before_and_count_undoes_that(backtest):
    times = pd.date_range("2018-12-31", "2022-06-27", freq="W-MON")
    y = pd.Series(np.random.default_rng(0).gamma(9, 10, len(times)), times)
    frame, train, test = y.rename_axis("ds").reset_index(name="y"), y[-133:-13], y[-13:]
    labelled = train.set_axis(pd.MultiIndex.from_frame(train.index.isocalendar()[["year", "week"]]))
    scales = {
        "calendar": np.nanmean(labelled.unstack().diff().abs()),
        "count": train.diff(52).abs().mean(),
    }
    for season_by, scale in scales.items():
        run = backtest(frame, ["naive"], origins=1, horizon=13, window=120, season_by=season_by)
        mase = run.leaderboard.set_index("model").loc["naive", "mase"]
        assert mase == pytest.approx((test - train.iloc[-1]).abs().mean() / scale, rel=1e-5)


def fails_before_week_53(task):
    if task.times[-1] == np.datetime64("2020-12-14"):
        raise bench.FitError("no")
    return last_season(task)


def test_a_failed_fold_falls_back_to_the_calendars_seasonal_naive(backtest):
    times = pd.date_range("2018-01-01", "2021-02-08", freq="W-MON")
    frame = pd.DataFrame({"ds": times, "y": np.random.default_rng(0).gamma(9, 10, len(times))})
    models = ["seasonal_naive", {"name": "own", "model": fails_before_week_53}]
    run = backtest(frame, models, horizon=6, step=1, origins=10)
    board = run.leaderboard.set_index("model")
    assert len(run.failures) == 1 and board.loc["own", "mae"] == board.loc["seasonal_naive", "mae"]


def test_at_a_cutoff_in_week_53_naive_keeps_it_and_two_years_are_still_two_seasons(backtest):
    times = pd.date_range(end="2021-01-25", periods=108, freq="W-MON")
    y = 100 + week_of(times) + np.random.default_rng(0).normal(size=108)
    run = backtest(
        pd.DataFrame({"ds": times, "y": y}), ["naive", "holt_winters"], horizon=4, origins=1
    )
    assert run.failures.empty
    assert set(run.forecasts.query("model == 'naive'")["forecast"]) == {y[103]}


def open_times(weekdays, hours_open=None, zone=None, saturday_until=24):
    times = pd.date_range("2024-02-05", "2024-04-28", freq="h" if hours_open else "D", tz=zone)
    is_open = times.dayofweek.isin(weekdays) & times.hour.isin(hours_open or [0])
    return times[is_open & ((times.dayofweek != 5) | (times.hour < saturday_until))]


@pytest.mark.parametrize(
    ("times", "seasons", "keys"),
    [
        (open_times(range(6)), (6, 313), {}),
        (open_times(range(6)), (6, 313), {"frequency": "daily"}),
        (open_times([6, 0, 1, 2, 3]), (5, 261), {}),
        (open_times([0, 2, 4]), (3, 157), {}),
        (open_times(range(7), range(9, 18)), (9, 63), {}),
        (open_times(range(5), [8, 9, 10, 13, 14], BERLIN), (5, 25), {}),
        (open_times(range(6), range(9, 18), saturday_until=13), (49,), {}),
    ],
)
def test_closed_days_and_hours_are_not_in_the_calendar(times, seasons, keys):
    known, ahead = times[: len(times) * 6 // 10], times[len(times) * 6 // 10 :]
    frame = pd.DataFrame({"ds": known, "y": 1.0}).drop(1)
    dataset = load_dataset(DatasetSpec("x", frame=frame, **keys))
    assert dataset.seasons == seasons and np.flatnonzero(np.isnan(dataset.values)).tolist() == [1]
    future = dataset.calendar.advance(dataset.times[-1:], np.arange(1, len(ahead) + 1))
    every_time = pd.to_datetime(np.append(dataset.times, future), utc=bool(times.tz))
    assert every_time.tolist() == times.tolist()


def test_a_shop_that_shuts_on_sundays_gets_no_forecast_for_them(backtest):
    days = open_times(range(6))
    run = backtest(pd.DataFrame({"ds": days[:-12], "y": days.dayofweek[:-12]}), origins=1)
    table = run.forecast(quiet=True)
    assert table["ds"].tolist() == days[-12:].tolist()
    assert table["forecast"].tolist() == days.dayofweek[-12:].tolist()


def test_stated_keys_keep_the_closed_days(read):
    text = pd.DataFrame({"day": open_times(range(6)), "y": 5}).to_csv(index=False)
    assert "taken as closed" in read(text).notes[0]
    assert read(text, frequency="daily", missing="zero").values[:8].tolist() == [5] * 6 + [0, 5]
    assert (
        np.isnan(read(text, season=7).values[6]) and "set it to 6" in read(text, season=7).notes[0]
    )
    assert not np.isnan(read(text, season=6).values).any()


def test_a_weekday_that_a_sparse_log_happens_to_lack_stays_open(read):
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta([0, 1, 9, 10, 18, 22, 26, 28, 37], "D")
    text = pd.DataFrame({"day": days, "y": 5}).to_csv(index=False)
    assert len(read(text, missing="zero").values) == 38


def test_among_shops_that_open_on_sundays_one_that_never_does_gets_no_forecast_for_them(backtest):
    frame = pd.concat(
        pd.DataFrame({"unique_id": name, "ds": open_times(range(days)), "y": 5.0})
        for name, days in (("open", 7), ("shut", 6))
    )
    table = backtest(frame, origins=1).forecast(horizon=7, quiet=True, out="plan.xlsx")
    assert table.groupby("unique_id")["ds"].agg(lambda ds: set(ds.dt.dayofweek)).tolist() == [
        set(range(7)),
        set(range(6)),
    ]
    totals = pd.read_excel("plan.xlsx", "Totals", engine="calamine")
    assert totals.iloc[-1, 2:].tolist() == [10] * 6 + [5]


def test_a_future_file_may_list_the_closed_days_too(read, save):
    days = open_times(range(6))
    dataset = read(
        pd.DataFrame({"day": days, "y": 5, "price": 1}).to_csv(index=False), regressors=("price",)
    )
    week = pd.DataFrame({"day": pd.date_range("2024-04-28", periods=9), "price": range(9)})
    future = with_future(dataset, DatasetSpec(regressors=("price",)), week, 7).future
    assert future.regressors.ravel().tolist() == [1, 2, 3, 4, 5, 6, 8]


def test_one_special_opening_gets_the_advice_that_keeps_sundays_empty(read):
    days = pd.date_range("2024-01-01", "2024-05-18")
    days = days[(days.weekday < 6) | (days == "2024-03-03")]
    text = pd.DataFrame({"day": days, "y": 5}).to_csv(index=False)
    assert "Sundays seldom" in read(text).notes[0] and "`missing: zero`" in read(text).notes[0]
    assert read(text, missing="zero").values[6::7].sum() == 5


@pytest.mark.parametrize(
    ("zone", "end"),
    [("Africa/Cairo", "2024-11-01 12:00"), ("America/Santiago", "2024-04-07 12:00")],
)
def test_a_clock_change_in_opening_hours_on_any_day_moves_no_peak(backtest, zone, end):
    times = pd.date_range(pd.Timestamp(end) - pd.Timedelta("30D"), periods=900, freq="h", tz=zone)
    times = times[times.hour >= 10]
    past = times[times <= end]
    run = backtest(pd.DataFrame({"ds": past, "y": past.hour}), origins=2)
    forecast = run.forecast(horizon=30, quiet=True)
    assert forecast.ds.tolist() == times[len(past) :][: len(forecast)].tolist()
    assert forecast.forecast.tolist() == forecast.ds.dt.hour.tolist()


@pytest.mark.parametrize("end", ["2024-04-20", "2024-10-20"])
def test_offsets_that_change_while_a_shop_is_closed_leave_it_closed(read, end):
    times = pd.date_range(end=end, periods=2000, freq="30min", tz="Australia/Sydney")
    times = times[times.hour.isin([9, 10, 11, 15, 16])]
    dataset = read(pd.DataFrame({"ds": times, "y": 1}).to_csv(index=False))
    assert dataset.seasons == (10, 70) and len(dataset.values) == len(times)


def test_a_weekend_that_moved_over_a_year_ago_gets_no_forecast(backtest):
    days = pd.date_range("2021-01-01", "2023-03-01")
    days = days[np.where(days < "2022", ~days.dayofweek.isin([4, 5]), days.dayofweek < 5)]
    forecast = backtest(pd.DataFrame({"ds": days, "y": days.day})).forecast(quiet=True)
    assert set(forecast.ds.dt.dayofweek) == {0, 1, 2, 3, 4}


@pytest.mark.parametrize("zone", ["Australia/Sydney", "Pacific/Auckland"])
def test_southern_midnights_that_were_saved_in_utc_keep_their_dates(read, refusal, zone):
    days = pd.date_range("2024-01-01", periods=200, tz=zone)
    text = pd.DataFrame({"ds": days.tz_convert("UTC"), "y": 1}).to_csv(index=False)
    assert "`timezone`" in refusal(text)
    assert read(text, timezone=zone).times.tolist() == days.tz_localize(None).tolist()


def test_a_local_hour_that_repeats_in_autumn_is_not_advised_to_be_summed(refusal):
    times = hours("2024-10-20", "2024-10-30").tz_localize(None)
    text = pd.DataFrame({"ds": times, "y": 1}).to_csv(index=False)
    assert "clocks went back then, set `duplicates: mean`" in refusal(text)


def test_empty_cells_on_closed_days_are_not_said_to_lie_outside_the_series(read):
    days = pd.date_range("2024-01-01", periods=70)
    frame = pd.DataFrame({"ds": days, "y": np.where(days.dayofweek == 4, np.nan, 5)})
    (note,) = read(frame.to_csv(index=False)).notes
    assert "Fridays" in note
