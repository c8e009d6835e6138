"""The spellings of a time, and the calendar that times imply."""

import numpy as np
import pandas as pd
import pytest

from bench.core.specs import DatasetSpec
from bench.data.load import load_dataset


def series(times, header="date"):
    return f"{header};sales\n" + "".join(f"{time};{n + 5}\n" for n, time in enumerate(times))


def ahead(dataset, steps=2):
    calendar = dataset.calendar
    return calendar.labels(calendar.advance(dataset.times[-1:], np.arange(1, steps + 1)))


@pytest.mark.parametrize(
    ("frequency", "name", "forms"),
    [
        ("D", "daily", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%y"]),
        ("D", "daily", ["%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%a %d/%m/%Y", "%A, %d %B %Y"]),
        ("D", "daily", ["%Y%m%d", "%d%b%Y", "%Y年%m月%d日", "%y-%m-%d", "%Y-%m-%d 00:00:00.000"]),
        ("MS", "monthly", ["%Y-%m", "%Y%m", "%YM%m", "%m/%Y", "%b-%y", "%B %Y", "%Y %b", "%Y.%m"]),
        ("MS", "monthly", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m.%Y"]),
        ("ME", "monthly", ["%Y-%m-%d", "%d.%m.%Y"]),
        ("W-MON", "weekly", ["%G-W%V", "%GW%V", "%G%V", "Week %V %G", "%G-W%V-%u", "%d-%m-%Y"]),
        ("YS", "yearly", ["%Y", "%Y.0", "FY%Y", "%Y-%m-%d"]),
        ("B", "business days", ["%Y-%m-%d", "%m/%d/%Y"]),
        ("h", "hourly", ["%Y-%m-%dT%H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H.%M.%S", "%Y%m%d%H"]),
        ("h", "hourly", ["%Y-%m-%d %H", "%d %b %Y %I%p", "%Y%m%d %H:%M"]),
        ("15min", "every 15 minutes", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M"]),
    ],
)
def test_each_spelling_of_a_calendar_gives_the_same_times(read, frequency, name, forms):
    times = pd.date_range("2019-12-30", periods=60, freq=frequency)
    for form in forms:
        dataset = read(series(times.strftime(form)))
        assert dataset.calendar.name == name, form
        assert dataset.times.tolist() == times.tolist(), form


@pytest.mark.parametrize(
    "form", ["{y} Q{q}", "{y}Q{q}", "{y}-q{q}", "Q{q} {y}", "{q}Q{y}", "{y}{q}", "{y}.{q}"]
)
def test_quarters_are_dated_by_their_first_day(read, form):
    dataset = read(series(form.format(y=y, q=q) for y in (1998, 1999) for q in (1, 2, 3, 4)))
    assert dataset.times.tolist() == pd.date_range("1998", periods=8, freq="QS").tolist()
    assert dataset.season == 4


@pytest.mark.parametrize(
    ("times", "keys", "first", "name"),
    [
        ([39934, 39935, 39936], {}, "2009-05-01", "daily"),
        ([1577836800, 1577840400, 1577844000], {}, "2020-01-01T00:00:00+00:00", "hourly"),
        ([1949, 1949.083, 1949.167], {}, "1949-01-01", "monthly"),
        ([1949.042, 1949.125, 1949.208], {}, "1949-01-01", "monthly"),
        ([1871.09, 1871.1, 1871.11], {}, "1871-09-01", "monthly"),
        ([1991.1, 1991.11916, 1991.13833], {}, "1", "none"),
        (["2019-T4", "2020-T1", "2020-T2"], {}, "2019-10-01", "quarterly"),
        (["KW 52/2019", "KW 01/2020"], {}, "2019-12-23", "weekly"),
        (["2020-02", "2020-03"], {"frequency": "weekly"}, "2020-01-06", "weekly"),
        (["13.01.2020 - 19.01.2020", "20.01.2020 - 26.01.2020"], {}, "2020-01-13", "weekly"),
        (["2020-01-13/2020-01-19", "2020-01-20/2020-01-26"], {}, "2020-01-13", "weekly"),
        ([1, 2, 3], {}, "1", "none"),
        ([0, 5, 10], {}, "0", "none"),
        ([1970, 1980, 1990], {}, "1970-01-01", "every 10 years"),
        ([1500, 1501, 1502], {}, "1500-01-01", "yearly"),
        (["2018/19", "2019/20", "2020/21"], {}, "2018-01-01", "yearly"),
        (["Nov-68", "Dec-68", "Jan-69"], {}, "1968-11-01", "monthly"),
        (["janv.-20", "févr.-20", "mars-20"], {}, "2020-01-01", "monthly"),
        (["Okt 2020", "Nov 2020", "Dez 2020"], {}, "2020-10-01", "monthly"),
        (["0:00", "1:00", "2:00"], {"time": ("none",)}, "1", "none"),
        (
            ["2024-11-03 00:00 EDT", "2024-11-03 01:00 EDT"],
            {"time_format": "%Y-%m-%d %H:%M %Z"},
            "2024-11-03T00:00:00",
            "hourly",
        ),
        (["Week 9", "Week 10", "Week 11"], {}, "9", "none"),
        (["1st March 2020", "2nd March 2020"], {}, "2020-03-01", "daily"),
        (["2020-01-01 23:00", "2020-01-01 24:00"], {}, "2020-01-01T23:00:00", "hourly"),
        (["1-11", "1-12", "2-01"], {"frequency": "monthly"}, "2001-11-01", "monthly"),
        (["1-11", "1-12", "2-01"], {"time_format": "%Y-%m"}, "2001-11-01", "monthly"),
        (["01/01/2020", "01/02/2020"], {"time_format": "%d/%m/%Y"}, "2020-01-01", "monthly"),
        (["01/01/2020", "01/02/2020"], {"frequency": "daily"}, "2020-01-01", "daily"),
        (["01/01/2020", "01/02/2020"], {"frequency": "monthly"}, "2020-01-01", "monthly"),
        (
            ["1/2/2020 0:00", "1/2/2020 1:00"],
            {"time_format": "%d/%m/%Y"},
            "2020-02-01T00:00:00",
            "hourly",
        ),
        (["2020/52", "2020/53"], {"time_format": "%G/%V"}, "2020-12-21", "weekly"),
        (["2020-01-01", "2020-01-09", "2020-03-01"], {"frequency": "none"}, "1", "none"),
    ],
)
def test_other_times_are_read_for_what_they_are(read, times, keys, first, name):
    dataset = read(series(times), **keys)
    assert (dataset.calendar.labels(dataset.times)[0], dataset.calendar.name) == (first, name)
    assert not np.isnan(dataset.values).any()


@pytest.mark.parametrize(
    ("header", "form", "frequency"),
    [
        ("Year;Month", "%Y;%m", "MS"),
        ("month;year", "%B;%Y", "MS"),
        ("Year;Period", "%Y;M%m", "MS"),
        ("Week", "%G-%V", "W-MON"),
        ("KalJahr/Woche", "%V.%G", "W-MON"),
        ("Year;Week", "%G;%V", "W-MON"),
        ("Day;Month;Year", "%d;%m;%Y", "D"),
        ("year;month;day;hour", "%Y;%m;%d;%H", "h"),
        ("Date;Time", "%d/%m/%Y;%H.%M.%S", "h"),
        ("Date;Hour", "%Y-%m-%d;%H", "h"),
    ],
)
def test_times_split_over_columns_are_joined_with_or_without_the_key(read, header, form, frequency):
    times = pd.date_range("2019-12-30", periods=60, freq=frequency)
    for keys in ({}, {"time": tuple(header.split(";"))}):
        assert read(series(times.strftime(form), header), **keys).times.tolist() == times.tolist()


@pytest.mark.parametrize(
    ("times", "words"),
    [
        ([f"01/{month:02}/2020" for month in range(1, 13)], ["row 3", "'%d/%m/%Y'", "'%m/%d/%Y'"]),
        ([f"{y}-{m:02}" for y in (1, 2) for m in range(1, 13)], ["frequency", "time_format"]),
        (["2020-02-27", "2020-02-28", "2020-02-30"], ["row 4", "2020-02-30"]),
        (["13/01/2020", "14/01/2020", "01/15/2020"], ["row 4", "time_format"]),
        (["2020-01-01", "", "2020-01-03"], ["row 3", "no time"]),
        (["2020-01-01 00:00Z", "2020-01-01 01:00", "2020-01-01 02:00Z"], ["row 3"]),
        (["sty 2020", "lut 2020", "kwi 2020"], ["row 2", "time_format"]),
        (["2001", "2oo2", "2003", "2004"], ["row 3"]),
    ],
)
def test_times_in_doubt_are_refused_with_the_row(refusal, times, words):
    message = refusal(series(times))
    assert all(word in message for word in words), message


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (["2024-01-01", "2024-01-08", "2024-01-15"], ["2024-01-22", "2024-01-29"]),
        (["2023-12-31", "2024-01-31", "2024-02-29"], ["2024-03-31", "2024-04-30"]),
        (["2023-12-15", "2024-01-15", "2024-02-15"], ["2024-03-15", "2024-04-15"]),
        (["2023-12-30", "2024-01-30", "2024-02-29"], ["2024-03-30", "2024-04-30"]),
        (["2023-06-30", "2023-09-30", "2023-12-31"], ["2024-03-31", "2024-06-30"]),
        (["2023-09-29", "2023-10-31", "2023-11-30", "2023-12-29"], ["2024-01-31", "2024-02-29"]),
        (["2024-01-01", "2024-01-29", "2024-02-26"], ["2024-03-25", "2024-04-22"]),
    ],
)
def test_the_future_keeps_the_anchor_of_the_data(read, times, following):
    assert ahead(read(series(times))) == following


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/New_York"])
def test_days_across_a_clock_change_are_local_days(read, zone):
    times = pd.date_range("2024-10-20", "2024-11-10", tz=zone)
    frame = pd.DataFrame({"ds": times, "y": 1.0})
    for dataset in (read(series(times)), load_dataset(DatasetSpec("x", frame=frame))):
        assert dataset.times.tolist() == times.tz_localize(None).tolist()
        assert ahead(dataset) == ["2024-11-11", "2024-11-12"]
    in_utc = read(series(times.tz_convert("UTC")), timezone=zone)
    assert in_utc.times.tolist() == times.tz_localize(None).tolist()


def test_hours_across_a_clock_change_neither_repeat_nor_skip(read):
    times = pd.date_range("2024-10-27", periods=6, freq="h", tz="Europe/Berlin")
    typed = load_dataset(DatasetSpec("x", frame=pd.Series(1.0, times)))
    assert typed.calendar.labels(typed.times) == [time.isoformat() for time in times]
    assert read(series(times)).times.tolist() == typed.times.tolist()


def test_an_absent_day_is_missing_and_weekdays_stay_aligned(read):
    days = pd.date_range("2024-01-01", periods=15)
    dataset = read(series(days.delete(3).date))
    assert dataset.times.tolist() == days.tolist()
    assert np.flatnonzero(np.isnan(dataset.values)).tolist() == [3]


def test_a_week_dated_a_day_early_is_reported_and_frequency_moves_it(read, refusal):
    fridays = pd.date_range("2024-01-05", periods=40, freq="W-FRI")
    for stray in (0, 12):
        text = series(fridays.where(fridays != fridays[stray], fridays - pd.Timedelta("1D")).date)
        assert f"row {stray + 2}:" in refusal(text) and "frequency: weekly" in refusal(text)
        assert read(text, frequency="weekly").times.tolist() == fridays.tolist()


def test_series_on_different_weekdays_are_each_weekly(read):
    rows = [
        f"{n},{day.date()},1"
        for n in "ab"
        for day in pd.date_range("2024-01-01", periods=5, freq="W-MON" if n == "a" else "W-THU")
    ]
    dataset = read("id,date,y\n" + "\n".join(rows))
    assert (dataset.calendar.name, dataset.lengths.tolist()) == ("weekly", [5, 5])


@pytest.mark.parametrize("keys", [{}, {"missing": "zero"}])
def test_one_mistyped_year_is_refused_with_its_row(refusal, keys):
    hours = list(pd.date_range("2024-01-01", periods=50, freq="h").astype(str))
    hours[20] = hours[20].replace("2024", "2204")
    assert "row 22: 2204-01-01T20:00:00 lies far" in refusal(series(hours), **keys)


def test_an_unknown_frequency_gets_a_suggestion(refusal):
    assert "Did you mean 'monthly'" in refusal(series([1, 2]), frequency="montly")


@pytest.mark.parametrize("name", ["day", "Day Number", "week"])
def test_numbers_like_years_are_steps_under_the_name_of_a_shorter_period(read, name):
    dataset = read(series(range(1200, 1914), name))
    assert (dataset.calendar.name, dataset.times[0]) == ("none", 1200)


def test_local_midnights_saved_in_utc_ask_for_the_zone(read, refusal):
    months = pd.date_range("2022", periods=24, freq="MS", tz="Europe/Berlin")
    text = series(months.tz_convert("UTC"))
    assert "`timezone`" in refusal(text)
    assert read(text, timezone="Europe/Berlin").times.tolist() == months.tz_localize(None).tolist()
    assert "Did you mean 'Europe/Berlin'" in refusal(text, timezone="Europe/Berln")
    assert "Remove `timezone`" in refusal(series(months.date), timezone="UTC")


def test_a_count_of_days_beside_the_year_and_month_is_no_part_of_the_time(read):
    months = pd.date_range("2020", periods=14, freq="MS")
    cells = (f"{month.year};{month.month};{20 + month.month % 3}" for month in months)
    assert read(series(cells, "year;month;days"), value=("sales",)).times.tolist() == list(months)
