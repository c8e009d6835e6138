"""Retail calendars, against the rule of the National Retail Federation's."""

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.specs import DatasetSpec
from bench.data.future import with_future

WEEK = pd.Timedelta(weeks=1)
NRF = pd.offsets.FY5253(weekday=5, startingMonth=1, variation="nearest")
"""Years end on the Saturday nearest 31 January. Those of 2017 and 2023 have 53 weeks."""
LAST_SATURDAY_OF_SEPTEMBER = pd.offsets.FY5253(weekday=5, startingMonth=9, variation="last")


def period_ends(weeks, first_year, years=16, rule=NRF):
    """The last day of each period. A 53rd week goes into the year's last."""
    year_ends = pd.date_range(str(first_year), periods=years + 1, freq=rule)
    within = np.cumsum(weeks * (52 // sum(weeks)))[:-1]
    days = [[*(end + n * WEEK for n in within), end + rule] for end in year_ends[:-1]]
    return pd.DatetimeIndex(np.ravel(days))


def rows(times):
    return pd.DataFrame({"date": times, "y": range(len(times))}).to_csv(index=False)


def ahead(dataset, steps):
    return dataset.calendar.advance(dataset.times[-1:], np.arange(1, steps + 1)).tolist()


@pytest.mark.parametrize("rule", [NRF, LAST_SATURDAY_OF_SEPTEMBER])
@pytest.mark.parametrize("weeks", [(4, 4, 5), (4, 5, 4), (5, 4, 4), (13,), (4,) * 13])
def test_periods_are_read_and_continued_through_later_years_of_53_weeks(read, weeks, rule):
    ends = period_ends(weeks, 2015, rule=rule)
    season = len(ends) // 16
    for dates in (ends, ends + pd.Timedelta(days=1)):
        dataset = read(rows(dates[2 : 7 * season]))
        assert dataset.season == season
        assert dataset.times.tolist() == dates[2 : 7 * season].tolist()
        assert ahead(dataset, 9 * season) == dates[7 * season :].tolist()


def test_a_run_forecasts_a_53rd_week_that_the_data_has_not_yet_shown(save, here):
    ends = period_ends((4, 4, 5), 2019)
    config = {"datasets": [{"path": str(save(rows(ends[:48])))}], "models": ["naive"]}
    bench.run(config, out="run", jobs=1, report=False, quiet=True)
    assert bench.load("run").forecast(horizon=14)["ds"].tolist() == ends[48:62].tolist()


@pytest.mark.parametrize("keys", [{}, {"frequency": "monthly"}, {"missing": "zero"}])
def test_an_absent_period_is_one_missing_value(read, keys):
    ends = period_ends((4, 5, 4), 2021, 4)
    dataset = read(rows(ends.delete(7)), **keys)
    assert dataset.times.tolist() == ends.tolist()
    assert np.nan_to_num(dataset.values[6:9]).tolist() == [6, 0, 7]


def test_periods_that_fit_no_calendar_are_refused_with_keys_that_work(read, refusal):
    weeks = np.cumsum([4, 4, 5, 5, 4, 5, 5, 4, 4, 4, 4, 4] * 3)
    text = rows(pd.Timestamp("2020-01-04") + weeks * WEEK)
    assert "`frequency: none` and `season: 12`" in refusal(text)
    assert read(text, frequency="none", season=12).values.tolist() == list(range(36))
    assert "Remove `frequency`" in refusal(rows(period_ends((4, 4, 5), 2019)), frequency="weekly")


def test_last_fridays_are_months(read):
    assert (
        read(
            rows(pd.date_range("2015", periods=96, freq=pd.offsets.LastWeekOfMonth(weekday=4)))
        ).calendar.name
        == "monthly"
    )


def numbered(form, years, long_years):
    labels = [(y, w) for y in years for w in range(1, 53 + (y in long_years))]
    return "".join(f"{form.format(*label)},{n}\n" for n, label in enumerate(labels))


@pytest.mark.parametrize(
    ("header", "form", "keys"),
    [
        ("Year,Week", "{},{}", {}),
        ("week", "{}-W{:02}", {}),
        ("week", "{}{:02}", {}),
        ("t", "{1}/{0}", {"time_format": "%V/%G"}),
    ],
)
@pytest.mark.parametrize(
    "years", [range(2021, 2025), range(2016, 2026), range(2018, 2023), range(2022, 2024)]
)
def test_weeks_whose_week_53_is_not_isos_come_in_a_row(read, header, form, keys, years):
    text = numbered(form, years, (2017, 2023))
    dataset = read(f"{header},units\n{text}", **keys)
    assert dataset.values.tolist() == list(range(text.count("\n")))
    assert set(np.diff(dataset.times)) == {np.timedelta64(7, "D")}


def test_a_future_file_is_numbered_as_the_data_is(save, read):
    data = "Year,Week,y\n" + numbered("{},{}", range(2022, 2024), (2023,))
    dataset = read(data.replace("\n", ",0\n").replace("y,0", "y,price"), regressors=("price",))
    later = save("Year,Week,price\n2024,1,5\n", "next.csv")
    future = with_future(dataset, DatasetSpec(regressors=("price",)), later, 1).future
    assert future.times.tolist() == ahead(dataset, 1)


def test_weeks_cut_at_new_year_are_refused_with_keys_that_work(read, refusal):
    text = "Year,Week,y\n" + numbered("{},{}", range(2021, 2024), range(2021, 2024))
    assert "`season: 53`" in refusal(text) and "duplicates" not in refusal(text)
    assert read(text, frequency="none", season=53).values.tolist() == list(range(159))


def test_numbered_periods_are_months_or_with_13_in_a_year_four_weeks(read, refusal):
    def periods(count):
        return "Year,Period,y\n" + "".join(
            f"{year},P{n + 1},5\n" for year in (2019, 2020, 2021) for n in range(count)
        )

    assert read(periods(12)).calendar.name == "monthly"
    assert "`frequency: 4 weeks`" in refusal(periods(13))
    dataset = read(periods(13), frequency="4 weeks")
    assert (dataset.season, dataset.values.tolist()) == (13, [5] * 39)
