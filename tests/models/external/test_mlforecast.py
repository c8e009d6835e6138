"""An mlforecast object in a roster is compared with its own cross-validation."""

import numpy as np
import pandas as pd
import pytest
from mlforecast import MLForecast
from mlforecast.lag_transforms import RollingMean
from mlforecast.target_transforms import Differences
from mlforecast.utils import PredictionIntervals
from sklearn.linear_model import LinearRegression, Ridge

import bench
from bench import InputError

HORIZON, ORIGINS = 3, 3
KEYS = ["unique_id", "ds"]


def run(frame, entries, dataset=(), **keys):
    config = {
        "datasets": [{"name": "panel", "frame": frame, "nonnegative": False, **dict(dataset)}],
        "split": {"horizon": HORIZON, "origins": ORIGINS, "step": HORIZON},
        "models": ["naive", *({"name": name, **entry} for name, entry in entries.items())],
    }
    return bench.run(config | keys, jobs=1, report=False, quiet=True)


def of(done, model):
    return done.forecasts[done.forecasts.model == model].sort_values(KEYS)


def own(forecaster, frame, **options):
    options["static_features"] = ["region"]
    return forecaster.cross_validation(frame, ORIGINS, HORIZON, **options).sort_values(KEYS)


def test_lightgbm_gives_the_forecasts_of_its_own_cross_validation(here, make_panel):
    lightgbm = pytest.importorskip("lightgbm")
    frame = make_panel(ids=("z", "b", "m")).iloc[7:].copy()
    frame["price"] = np.random.default_rng(0).uniform(1, 2, len(frame))
    frame["event"] = np.random.default_rng(1).choice(["fair", "plain", "sale"], len(frame))
    frame["region"] = frame.unique_id.map({"z": "north", "b": "south", "m": "north"})
    frame["y"] += 30 * (frame.event == "plain") - 20 * frame.price
    forecaster = MLForecast(
        {"trees": lightgbm.LGBMRegressor(n_estimators=20, n_jobs=1, verbosity=-1)},
        freq="MS",
        lags=[1, 12],
        lag_transforms={1: [RollingMean(3)]},
        date_features=["month"],
        target_transforms=[Differences([1])],
    )
    direct = {"max_horizon": HORIZON}
    conformal = {"prediction_intervals": PredictionIntervals(h=HORIZON)}
    entries = {
        "plain": {"model": forecaster},
        "refit": {"model": forecaster, "refit": 2},
        "direct": {"model": forecaster, "params": direct},
        "conformal": {"model": forecaster, "params": conformal},
    }
    dataset = {"regressors": ["price", "event"], "attributes": ["region"]}
    done = run(frame, entries, dataset, levels=[80])
    frame = frame.astype({"event": "category", "region": "category"})
    for name, options in {"plain": {}, "refit": {"refit": 2}, "direct": direct}.items():
        expected = own(forecaster, frame, **options).trees
        np.testing.assert_allclose(of(done, name).forecast, expected, rtol=1e-9, err_msg=name)
    bounds = own(forecaster, frame, level=[80], **conformal)[["trees-lo-80", "trees-hi-80"]]
    np.testing.assert_allclose(of(done, "conformal")[["lo_80", "hi_80"]], bounds, rtol=1e-9)
    assert set(done.fits.spec[done.fits.model == "plain"]) == {
        "MLForecast(trees) with price, event, region"
    }


def test_an_attribute_that_is_a_number_arrives_as_that_number(here, make_panel):
    frame = make_panel(ids=("a", "b", "c", "d"))
    frame["area"] = frame.unique_id.map({"a": 9.0, "b": 10.0, "c": 250.0, "d": 40.0})
    frame["y"] += frame.area
    forecaster = MLForecast(LinearRegression(), "MS", lags=[1])
    done = run(frame, {"ml": {"model": forecaster}}, {"attributes": ["area"]})
    expected = forecaster.cross_validation(frame, ORIGINS, HORIZON, static_features=["area"])
    np.testing.assert_allclose(of(done, "ml").forecast, expected.sort_values(KEYS).LinearRegression)


def test_between_refits_with_regressors_the_intervals_keep_their_widths(here, make_panel):
    frame = make_panel(ids=("z", "b", "late")).iloc[np.r_[:120, 150:180]].copy()
    frame["price"] = np.random.default_rng(0).uniform(1, 2, len(frame))
    entry = {"model": MLForecast(LinearRegression(), "MS", lags=[1, 12]), "refit": ORIGINS}
    conformal = {"prediction_intervals": PredictionIntervals(h=HORIZON)}
    entries = {"plain": entry, "conformal": entry | {"params": conformal}}
    done = run(frame, entries, {"regressors": ["price"]}, levels=[80])
    ours = of(done, "conformal")
    np.testing.assert_allclose(ours.forecast, of(done, "plain").forecast)
    above = (ours.hi_80 - ours.forecast)[ours.unique_id != "late"].to_numpy()
    above = above.reshape(2, ORIGINS, HORIZON)
    assert (above > 0).all() and done.failures.empty
    np.testing.assert_allclose(above, above[:, :1].repeat(ORIGINS, axis=1))
    assert "late" in set(ours.unique_id)


def test_it_learns_from_ended_series_and_needs_a_frequency_that_fits(here, make_panel):
    weeks = pd.date_range("2020-03-01", periods=60, freq="W-SUN")  # with a week 53 among them
    frame = make_panel(ids=("ended", "a", "b")).assign(ds=np.tile(weeks, 3))
    frame = frame[(frame.unique_id != "ended") | (frame.ds < weeks[20])]
    entries = {
        str(freq): {"model": MLForecast(LinearRegression(), freq, lags=[1, 2])}
        for freq in ("W-SUN", 1, "D")
    }
    done = run(frame, entries)
    first = frame[frame.ds < weeks[-HORIZON * ORIGINS]]
    expected = entries["W-SUN"]["model"].fit(first).predict(HORIZON, ids=["a", "b"])
    for name in ("W-SUN", "1"):
        ours = expected.merge(of(done, name), on=KEYS)
        assert len(ours) == 2 * HORIZON
        np.testing.assert_allclose(ours.forecast, ours.LinearRegression)
    assert "freq='D', which does not step as the data do" in done.failures.message.iloc[0]
    assert set(done.failures.model) == {"D"}


@pytest.mark.parametrize(
    ("models", "params", "words"),
    [
        ([Ridge(), LinearRegression()], {}, "Make an MLForecast for each"),
        ([Ridge()], {"max_horizn": 3}, "Did you mean 'max_horizon'"),
    ],
)
def test_a_bad_entry_is_refused_before_the_run(here, make_panel, models, params, words):
    with pytest.raises(InputError, match=words):
        run(make_panel(), {"ml": {"model": MLForecast(models, "MS", lags=[1]), "params": params}})
