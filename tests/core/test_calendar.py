import json
from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from bench.core.calendar import Calendar


@pytest.mark.parametrize(
    ("calendar", "rule", "name", "season"),
    [
        (Calendar("month", 12), "YS", "yearly", 1),
        (Calendar("month", 3, month_end=True), "QE", "quarterly", 4),
        (Calendar("month"), "MS", "monthly", 12),
        (Calendar("week"), "W-THU", "weekly", 52),
        (Calendar("week", 2), "2W", "every 2 weeks", 26),
        (Calendar("day"), "D", "daily", 7),
        (Calendar("business_day"), "B", "business days", 5),
        (Calendar("hour"), "h", "hourly", 24),
        (Calendar("minute", 30), "30min", "every 30 minutes", 48),
        (Calendar("second", 7), "7s", "every 7 seconds", 1),
    ],
)
def test_a_calendar_advances_as_pandas_does(calendar, rule, name, season):
    times = pd.date_range("2023-11-20", periods=30, freq=rule).to_numpy("datetime64[us]")
    assert calendar.advance(times[:1], np.arange(30)).tolist() == times.tolist()
    assert (calendar.name, calendar.season) == (name, season)
    assert Calendar(**json.loads(json.dumps(asdict(calendar)))) == calendar


def test_open_days_advance_as_pandas_custom_business_days_do():
    calendar = Calendar("day", open_steps=((0, 4), (6, 7)))
    days = pd.bdate_range("2024-01-02", periods=30, freq="C", weekmask="Sun Mon Tue Wed Thu")
    times = days.to_numpy("datetime64[us]")
    assert calendar.advance(times[10:11], np.arange(-10, 20)).tolist() == times.tolist()
    assert Calendar(**json.loads(json.dumps(asdict(calendar)))) == calendar


@pytest.mark.parametrize(
    ("calendar", "seasons"),
    [
        (Calendar("day"), (7, 365)),
        (Calendar("business_day"), (5, 261)),
        (Calendar("hour"), (24, 168)),
        (Calendar("minute", 15), (96, 672)),
        (Calendar("second"), (60,)),
        (Calendar("week"), (52,)),
    ],
)
def test_days_have_the_week_and_the_year_and_finer_steps_the_day_and_the_week(calendar, seasons):
    assert calendar.seasons == seasons


def test_months_dated_the_30th_return_to_it_after_february():
    calendar, start = Calendar("month", day=30), np.array(["2023-02-28"], "datetime64[us]")
    assert calendar.labels(calendar.advance(start, np.arange(2))) == ["2023-02-28", "2023-03-30"]


def test_instants_are_shown_in_their_zone():
    times = np.array(["2024-10-27T00", "2024-10-27T01"], "datetime64[us]")
    assert Calendar("hour", timezone="Europe/Berlin").labels(times) == [
        "2024-10-27T02:00:00+02:00",
        "2024-10-27T02:00:00+01:00",
    ]
