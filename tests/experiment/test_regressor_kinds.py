"""Text, holidays, late prices and weights, as a model and a run folder get them."""

import numpy as np
import pandas as pd
import pytest

import bench

DAYS = pd.date_range("2024-05-01", periods=120)
EFFECTS = {"": 0, "Sale": 40, "Closed": -30, "Anniversary": 0}


def shop():
    rng = np.random.default_rng(0)
    event = rng.choice(["", "Sale", "Closed"], 120, p=[0.7, 0.2, 0.1]).astype(object)
    event[:3], event[-2] = ["", "Sale", "Closed"], "Anniversary"
    price = np.where(np.arange(120) < 112, np.nan, 5.0)
    units = 100 + pd.Series(event).map(EFFECTS) + rng.normal(0, 1, 120)
    return pd.DataFrame({"day": DAYS, "units": units, "event": event, "price": price})


def run(data, models, **keys):
    keys = {"value": "units", "horizon": 7, "origins": 3, "metrics": ["mae"]} | keys
    return bench.run(data, models=models, jobs=1, report=False, cache=False, quiet=True, **keys)


def first_regressor(task):
    return bench.Forecast(task.future_regressors[:, 0], spec=repr(dict(task.categories)))


def test_arima_learns_each_categorys_effect_despite_a_new_one_and_a_late_price(here):
    model = {"name": "arimax", "model": "arima", "params": {"order": [0, 0, 0]}}
    result = run(shop(), [model], regressors=["event", "price"])
    assert result.leaderboard.loc[0, "failed"] == 0 and result.leaderboard.loc[0, "mae"] < 1.5
    assert "event=Sale, event=Closed" in result.fits.spec[0]

    future = {"day": pd.date_range("2024-08-29", periods=3), "event": ["Closed", "Storm", "Sale"]}
    pd.DataFrame(future).assign(price=5).to_csv("next.csv", index=False)
    forecast = bench.load(result.folder).forecast(horizon=3, future="next.csv", jobs=1, quiet=True)
    assert forecast.forecast.tolist() == pytest.approx([70, 100, 140], abs=2)


def test_a_later_category_changes_neither_the_codes_nor_the_labels_that_a_model_sees(here):
    seen = []
    for last in ("Anniversary", "Zebra"):
        data = shop().replace("Anniversary", last)[::-1]
        result = run(data, [first_regressor], regressors="event")
        seen.append((result.forecasts.forecast.tolist(), result.fits.spec.tolist()[:2]))
    codes = shop().event.map({"": 0, "Sale": 1, "Closed": 2, "Anniversary": 3})
    assert seen[0] == seen[1] == (codes[-21:].tolist(), ["{'event': ('', 'Sale', 'Closed')}"] * 2)


def test_a_test_file_shares_the_codes_of_the_earlier_file(here):
    shop()[:113].to_csv("train.csv", index=False)
    shop()[113:].to_csv("test.csv", index=False)
    whole = run(shop(), [first_regressor], regressors="event").forecasts.forecast.tolist()
    parts = run("train.csv", [first_regressor], regressors="event", test_path="test.csv")
    assert parts.forecasts.forecast.tolist() == whole


HOLIDAYS = [
    ("D", "2024-07-01", "US", [0, 0, 1, 0]),  # Independence Day
    ("MS", "2024-09-01", "US", [1, 2, 1, 2]),
    ("ME", "2024-02-29", "DE-BY", [1, 1, 4, 0]),  # Easter falls across March and April.
    ("W-FRI", "2024-11-15", "us", [0, 1, 0, 0]),  # Thanksgiving, on Thursday the 28th
    ("W-MON", "2024-11-11", "US", [0, 1, 0, 0]),
]


def test_holidays_are_counted_for_each_period_and_need_no_future_file(here):
    datasets = [
        {
            "name": frequency,
            "frame": pd.DataFrame({"units": 1}, pd.date_range(None, last, 130, frequency)),
            "holidays": place,
        }
        for frequency, last, place, _ in HOLIDAYS
    ]
    result = run({"datasets": datasets}, [first_regressor])
    counts = result.forecast(horizon=4, jobs=1, quiet=True).groupby("dataset").forecast.agg(list)
    assert counts.to_dict() == {frequency: expected for frequency, *_, expected in HOLIDAYS}


@pytest.mark.parametrize(("code", "words"), [("Narnia", "country code"), ("US-ZZ", "no region")])
def test_an_unknown_place_for_holidays_is_refused(code, words):
    with pytest.raises(bench.InputError, match=words):
        bench.check("air_passengers", holidays=code)


def test_a_rolled_up_weight_keeps_the_value_of_the_sales_and_is_stored(here):
    data = pd.DataFrame({"day": DAYS.repeat(2), "units": [1, 3] * 120, "price": [10, 2] * 120})
    data.loc[[0, 1, 50, 51], "price"] = np.nan
    result = run(data, ["naive"], weight="price", duplicates="sum")
    dataset = bench.load(result.folder).stored.dataset("data")
    assert dataset.weights.tolist() == [16 / 4] * 120 and dataset.value_name == "units"
    with pytest.raises(bench.InputError, match="row 3: the weight -10 "):
        bench.check(data.assign(price=-data.price), value="units", weight="price")
