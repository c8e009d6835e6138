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


def test_months_dated_the_30th_return_to_it_after_february():
    calendar, start = Calendar("month", day=30), np.array(["2023-02-28"], "datetime64[us]")
    assert calendar.labels(calendar.advance(start, np.arange(2))) == ["2023-02-28", "2023-03-30"]


def test_instants_are_shown_in_their_zone():
    times = np.array(["2024-10-27T00", "2024-10-27T01"], "datetime64[us]")
    assert Calendar("hour", timezone="Europe/Berlin").labels(times) == [
        "2024-10-27T02:00:00+02:00",
        "2024-10-27T02:00:00+01:00",
    ]
