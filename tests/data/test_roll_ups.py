"""Rolling rows up into periods, incomplete periods, and the keys `start` and `end`."""

import re

import numpy as np
import pandas as pd
import pytest
import yaml

import bench

WEEKLY = {"frequency": "weekly", "duplicates": "sum"}


def rows(times, **columns):
    return pd.DataFrame({"time": times, "y": 10, **columns}).to_csv(index=False)


def advised(message):
    """The keys that a message spells out as `key: value`, the first of each."""
    pairs = re.findall(r"`(\w+): ([^`]+)`", message)[::-1]
    return {
        key: value if key in ("start", "end") else yaml.safe_load(value) for key, value in pairs
    }


def test_a_last_week_of_one_day_is_not_forecast_from(save, here):
    path = save(rows(pd.date_range("2023-06-05", "2024-02-05")))
    config = {"datasets": [{"path": str(path), "season": 1, **WEEKLY}], "models": ["naive"]}
    run = bench.run(config, jobs=1, report=False, quiet=True)
    first = run.forecast(horizon=1).iloc[0]
    assert (first["ds"], first["forecast"]) == (pd.Timestamp("2024-02-05"), 70)


@pytest.mark.parametrize("how", ["sum", "mean"])
@pytest.mark.parametrize(
    ("times", "frequency", "rule"),
    [
        (pd.date_range("2024-01-03", "2024-03-30"), "weekly", "W"),
        (pd.date_range("2023-01-02", "2023-12-30"), "monthly", "M"),
        (pd.date_range("2024-01-01 01:00", "2024-01-09 22:00", freq="h"), "daily", "D"),
        (pd.date_range("2024-01-01 00:15", "2024-01-02 09:30", freq="15min"), "hourly", "h"),
        (pd.date_range("2020-02", "2023-11", freq="MS"), "quarterly", "Q"),
        (pd.date_range("2020-04", "2027-07", freq="QS"), "yearly", "Y"),
        (pd.date_range("2023-01-13", "2023-12-22", freq="W-FRI"), "monthly", "M"),
        (pd.date_range("2024-01-02", "2024-03-28", freq="B"), "weekly", "W"),
    ],
)
def test_both_incomplete_ends_are_left_out_and_the_advised_keys_keep_them(
    read, times, frequency, rule, how
):
    expected = pd.Series(10, times.to_period(rule)).groupby(level=0).agg(how)
    dataset = read(rows(times), frequency=frequency, duplicates=how)
    assert dataset.values.tolist() == expected[1:-1].tolist()
    assert dataset.times.tolist() == expected.index[1:-1].start_time.tolist()
    keys = advised(" ".join(dataset.notes))
    whole = read(rows(times), frequency=frequency, duplicates=how, **keys)
    assert whole.values.tolist() == expected.tolist()


def opening_hours():
    hours = pd.date_range("2024-01-01", "2024-01-13", freq="h")
    return hours[(hours.hour >= 9) & (hours.hour < 18)]


@pytest.mark.parametrize(
    ("times", "frequency"),
    [
        (pd.date_range("2024-01-01", "2024-03-29", freq="B"), "weekly"),
        (pd.date_range("2022-01-03", "2023-09-29", freq="B"), "monthly"),
        (pd.date_range("2023-01-06", "2023-11-24", freq="W-FRI"), "monthly"),
        (pd.date_range("2024-01-01 01:00", "2024-04-30 23:00", freq="h"), "monthly"),
        (opening_hours(), "daily"),
        (pd.DatetimeIndex([d for d in pd.date_range("2023", "2023-12-31") if d.day < 21]), "MS"),
    ],
)
def test_periods_that_lack_only_closed_days_or_a_trifle_are_complete(read, times, frequency):
    assert read(rows(times), frequency=frequency, duplicates="sum").values.sum() == 10 * len(times)


def test_the_usual_quiet_days_of_a_log_do_not_make_a_period_incomplete(read):
    days = pd.date_range("2021-01-03", "2023-12-29")
    busy = np.random.default_rng(0).random(len(days)) < 0.7
    busy[[0, -1]] = True
    keys = {"frequency": "monthly", "duplicates": "sum", "missing": "zero"}
    assert read(rows(days[busy]), **keys).values.sum() == 10 * busy.sum()
    cut_short = read(rows(days[busy & (days <= "2023-12-20")]), **keys)
    assert cut_short.times[-1] == np.datetime64("2023-11-01")


LOG = {"frequency": "monthly", "duplicates": "sum", "missing": "zero"}


def test_a_shutdown_that_comes_every_year_leaves_its_month_complete(read):
    days = pd.bdate_range("2021-01-01", "2023-12-22")
    days = days[(days.month < 12) | (days.day <= 22)]
    assert read(rows(days), **LOG).values.sum() == 10 * len(days)
    assert read(rows(days[days <= "2023-11-22"]), **LOG).times[-1] == np.datetime64("2023-10-01")


@pytest.mark.parametrize(
    "later",
    [pd.date_range("2023-06-13", "2023-06-30"), pd.to_datetime(["2023-06-29", "2023-07-14"])],
)
def test_a_few_later_rows_do_not_make_a_month_complete(read, later):
    days = pd.date_range("2023-01-01", "2023-06-12").repeat(20)
    text = rows(
        days.append(later), id=[f"s{n % 20}" for n in range(len(days))] + ["s0"] * len(later)
    )
    dataset = read(text, **LOG)
    assert dataset.times.max() == np.datetime64("2023-05-01")
    whole = read(text, **LOG, **advised(dataset.notes[0]))
    assert whole.values.sum() == 10 * (len(days) + (later.month == 6).sum())


def test_a_last_period_in_doubt_is_kept_and_named_with_the_key_that_drops_it(read):
    days = pd.date_range("2022-01-01", "2023-06-21")
    days = days[np.append(np.random.default_rng(0).random(len(days) - 1) < 0.25, True)]
    dataset = read(rows(days), **LOG)
    assert dataset.values.sum() == 10 * len(days)
    assert read(rows(days), **LOG, **advised(dataset.notes[0])).times[-1] == np.datetime64(
        "2023-05"
    )


def test_a_series_that_starts_or_ends_within_a_week_loses_that_week_unless_no_row_is_no_sale(read):
    days = pd.date_range("2024-01-01", periods=70)
    text = rows(days.append(days[10:-10]), id=["old"] * 70 + ["new"] * 50)
    dataset = read(text, **WEEKLY)
    assert dataset.lengths.tolist() == [10, 6] and set(dataset.values) == {70}
    assert "'new'" in dataset.notes[0]
    assert read(text, **WEEKLY, missing="zero").values.sum() == 1200


def test_regressors_of_an_incomplete_week_serve_the_forecast(read):
    days = pd.date_range("2024-01-01", periods=35)
    frame = pd.DataFrame({"day": days, "y": [10] * 30 + [None] * 5, "price": range(35)})
    future = read(frame.to_csv(index=False), regressors=("price",), **WEEKLY).future
    assert (future.times.tolist(), future.regressors.tolist()) == ([days[28]], [[31]])


@pytest.mark.parametrize("frequency", ["W-SAT", "W-SUN", "W-MON"])
def test_weeks_end_on_the_named_day_as_in_pandas(read, frequency):
    days = pd.date_range("2024-01-03", periods=61)
    weeks = pd.Series(range(61), days).resample(frequency)
    expected = weeks.sum()[weeks.count() == 7]
    dataset = read(rows(days, y=range(61)), frequency=frequency, duplicates="sum")
    assert dataset.values.tolist() == expected.tolist()
    assert dataset.times.tolist() == expected.index.tolist()


@pytest.mark.parametrize(
    ("frequency", "rule"), [("hourly", "h"), ("daily", "D"), ("weekly", "W-MON"), ("Q", "QS")]
)
def test_a_log_of_timestamps_rolls_up_as_pandas_resamples_it(read, frequency, rule):
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(0, 546 * 86400, 900), "s")
    log = pd.DataFrame({"at": at, "qty": rng.integers(1, 9, 900)})
    dataset = read(log.to_csv(index=False), frequency=frequency, duplicates="sum", missing="zero")
    expected = log.resample(rule, on="at", closed="left", label="left")["qty"].sum()
    assert dataset.values.tolist() == expected.tolist()
    assert dataset.times.tolist() == expected.index.tolist()


@pytest.mark.parametrize("unit", ["D", "s"])
def test_one_message_names_every_key_that_a_log_needs(read, refusal, unit):
    rng = np.random.default_rng(1)
    at = pd.Timestamp("2021-01-01") + pd.to_timedelta(rng.integers(0, 1095 * 86400, 900), "s")
    text = rows(at.floor(unit), sku=rng.choice(list("abcdefghij"), 900))
    keys = advised(refusal(text))
    assert keys == {"frequency": "monthly", "duplicates": "sum", "missing": "zero"}
    assert read(text, **keys).values.sum() == 9000


def test_start_and_end_take_in_the_whole_periods_that_they_name(read, forebench):
    months = pd.date_range("2019-01", periods=60, freq="ME")
    dataset = read(rows(months), start="2020", end="2022-06")
    assert dataset.times.tolist() == months[12:42].tolist()
    assert "12 before 2020 and 18 after 2022-06" in dataset.notes[0]
    assert read(rows(range(1, 30)), start="5", end="9").times.tolist() == [5, 6, 7, 8, 9]
    shown = forebench("check", "air_passengers", "--start", "1955", "--end", "1959 Q4").output
    assert "60 values, monthly, 1955-01-01 to 1959-12-01" in shown


def test_a_period_that_start_or_end_cuts_short_is_left_out(read):
    days = pd.date_range("2024-01-01", periods=70)
    dataset = read(rows(days), start="2024-01-02", end="2024-02", **WEEKLY)
    assert dataset.values.tolist() == [70] * 7


def test_start_leaves_out_a_stray_time_and_an_era_of_another_frequency(read, refusal):
    months = pd.date_range("2020", periods=24, freq="MS")
    stray = rows(months.insert(0, pd.Timestamp("1900")))
    assert "`start`" in refusal(stray)
    assert read(stray, start="2000").times.tolist() == months.tolist()
    weeks = pd.date_range("2022-01-03", periods=9, freq="7D")
    assert read(rows(months.append(weeks)), start="2022").times.tolist() == weeks.tolist()


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"start": "01/02/2024"}, "Write it like 2024-01-20"),
        ({"start": "2025"}, "from 2024-01-01 to 2024-01-20"),
        ({"frequency": "monthly", "duplicates": "sum", "end": "2024-01-10"}, "no period is comp"),
    ],
)
def test_a_range_that_keeps_nothing_is_refused(refusal, keys, words):
    assert words in refusal(rows(pd.date_range("2024", periods=20)), **keys)
