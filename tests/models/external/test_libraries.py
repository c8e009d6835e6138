"""Each model is compared with the library called directly."""

from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
import statsforecast.models as sf
from sklearn.linear_model import LinearRegression, Ridge
from sktime.forecasting.compose import EnsembleForecaster, make_reduction
from sktime.forecasting.croston import Croston
from sktime.forecasting.exp_smoothing import ExponentialSmoothing
from sktime.forecasting.naive import NaiveForecaster
from sktime.forecasting.theta import ThetaForecaster
from sktime.forecasting.trend import PolynomialTrendForecaster, STLForecaster
from sktime.transformations.detrend import Deseasonalizer
from statsforecast.utils import ConformalIntervals

import bench
from bench import InputError, Task
from bench.core.calendar import Calendar
from bench.core.specs import ModelSpec, TransformSpec
from bench.models.roster import resolve

N, H = 48, 6
RNG = np.random.default_rng(0)
VALUES = 100 + np.arange(N + H) + 10 * np.sin(np.arange(N + H) * np.pi / 6) + RNG.normal(size=N + H)
Y = VALUES[:N]
Y.flags.writeable = False
TIMES = pd.date_range("2015-01-01", periods=N + H, freq="MS").to_numpy("datetime64[us]")
TASK = Task(Y, H, 12, times=TIMES[:N], future_times=TIMES[N:], calendar=Calendar("month"))
WITH_LEVEL = replace(TASK, levels=(80.0,), quantiles=(0.1, 0.9))
SERIES = pd.Series(Y, pd.period_range("2015-01", periods=N, freq="M"))
STEPS = np.arange(1, H + 1)

STATSFORECAST = [
    ("statsforecast:AutoTheta", {}, sf.AutoTheta(12)),
    ("ces", {}, sf.AutoCES(12)),
    ("statsforecast:MSTL", {}, sf.MSTL(12)),
    ("tbats", {"use_boxcox": False, "use_trend": False}, sf.AutoTBATS(12, False, use_trend=False)),
    ("statsforecast:CrostonClassic", {}, sf.CrostonClassic()),
    ("statsforecast:TSB", {"alpha_d": 0.1, "alpha_p": 0.3}, sf.TSB(0.1, 0.3)),
    ("statsforecast:AutoETS", {}, sf.AutoETS(12)),
    ("statsforecast:AutoETS", {"season_length": 1}, sf.AutoETS(1)),
    ("statsforecast:AutoARIMA", {"nmodels": 6}, sf.AutoARIMA(season_length=12, nmodels=6)),
    ("statsforecast:ARIMA", {"seasonal_order": [0, 1, 1]}, sf.ARIMA((0, 0, 0), 12, (0, 1, 1))),
    ("statsforecast:AutoRegressive", {"lags": 2}, sf.AutoRegressive(2)),
    ("statsforecast:SeasonalNaive", {}, sf.SeasonalNaive(12)),
    ("statsforecast:WindowAverage", {"window_size": 3}, sf.WindowAverage(3)),
    ("statsforecast:UCM", {}, sf.UCM(seasonal=12)),
    ("statsforecast:IMAPA", {}, sf.IMAPA()),
    ("statsforecast:MSTL", {"trend_forecaster": "statsforecast:Holt"}, sf.MSTL(12, sf.Holt())),
]
TREND = {"model": "sktime:PolynomialTrendForecaster", "params": {"degree": 2}}
SKTIME = [
    ("sktime:NaiveForecaster", {}, NaiveForecaster(sp=12)),
    ("sktime:NaiveForecaster", {"sp": 1}, NaiveForecaster()),
    ("sktime:ThetaForecaster", {}, ThetaForecaster(sp=12)),
    ("sktime:STLForecaster", {}, STLForecaster(sp=12)),
    ("sktime:Croston", {"smoothing": 0.2}, Croston(0.2)),
    (
        "sktime:ExponentialSmoothing",
        {"seasonal": "add"},
        ExponentialSmoothing(seasonal="add", sp=12),
    ),
    (
        "sktime:TransformedTargetForecaster",
        {"steps": ["sktime:Deseasonalizer", TREND]},
        Deseasonalizer(sp=12) * PolynomialTrendForecaster(degree=2),
    ),
    (
        "sktime:TransformedTargetForecaster",
        {"steps": ["sktime:Deseasonalizer", "sktime:NaiveForecaster"]},
        Deseasonalizer(sp=12) * NaiveForecaster(),
    ),
    (
        "sktime:EnsembleForecaster",
        {"forecasters": [["naive", "sktime:NaiveForecaster"], ["trend", TREND]]},
        EnsembleForecaster(
            [("a", NaiveForecaster(sp=12)), ("b", PolynomialTrendForecaster(degree=2))]
        ),
    ),
    (
        "sktime:RecursiveTabularRegressionForecaster",
        {"estimator": {"model": "sklearn:Ridge", "params": {"alpha": 2}}, "window_length": 12},
        make_reduction(Ridge(alpha=2), window_length=12),
    ),
]


def model(name, **params):
    return resolve(ModelSpec("entry", name, params))


def with_regressors(task, x):
    names = tuple(f"x{column}" for column in range(x.shape[1]))
    return replace(task, regressors=x[:N], future_regressors=x[N:], regressor_names=names)


@pytest.mark.filterwarnings("ignore:Stepwise search")
def test_through_the_harness_each_model_gives_the_librarys_own_forecasts(here):
    entries = [
        {"name": f"m{number}", "model": name, "params": params}
        for number, (name, params, _) in enumerate(STATSFORECAST + SKTIME)
    ]
    run = bench.run(
        {
            "datasets": [{"name": "one", "frame": pd.DataFrame({"ds": TIMES, "y": VALUES})}],
            "split": {"horizon": H, "origins": 1},
            "models": entries,
            "levels": [80],
        },
        jobs=1,
        report=False,
    )
    expected = [direct.forecast(Y.copy(), H)["mean"] for *_, direct in STATSFORECAST]
    expected += [direct.clone().fit(SERIES, fh=STEPS).predict() for *_, direct in SKTIME]
    for entry, direct in zip(entries, expected, strict=True):
        ours = run.forecasts.forecast[run.forecasts.model == entry["name"]]
        np.testing.assert_allclose(ours, direct, rtol=1e-6, err_msg=str(entry))


@pytest.mark.parametrize(
    ("name", "direct"), [("Naive", sf.Naive()), ("ARIMA", sf.ARIMA((0, 0, 0), 12))]
)
def test_statsforecast_gives_any_quantile(name, direct):
    forecast = model(f"statsforecast:{name}")(replace(TASK, quantiles=(0.0025, 0.1, 0.5, 0.7)))
    peer = direct.forecast(Y, H, level=[40, 80, 99.5])
    expected = [peer["lo-99.5"], peer["lo-80"], peer["mean"], peer["hi-40"]]
    np.testing.assert_allclose(forecast.quantiles, expected)


@pytest.mark.parametrize("name", ["MFLES", "MSTL", "Theta", "AutoTheta", "GARCH", "UCM"])
@pytest.mark.filterwarnings("ignore")
def test_fitted_values_that_are_not_one_step_forecasts_are_left_out(name):
    assert model(f"statsforecast:{name}")(TASK).fitted is None


def test_fitted_values_begin_where_they_are_forecasts():
    np.testing.assert_array_equal(model("statsforecast:Naive")(TASK).fitted, [np.nan, *Y[:-1]])
    differenced = model("statsforecast:ARIMA", order=[0, 1, 0], seasonal_order=[0, 1, 0])(TASK)
    expected = [*[np.nan] * 13, *(Y[12:-1] + Y[1:-12] - Y[:-13])]
    np.testing.assert_allclose(differenced.fitted, expected, atol=1e-3)


def test_model_without_intervals_has_none_until_it_is_given_conformal_ones():
    assert model("statsforecast:CrostonClassic")(WITH_LEVEL).quantiles is None
    conformal = {"model": "statsforecast:ConformalIntervals", "params": {"h": H}}
    direct = sf.CrostonClassic(prediction_intervals=ConformalIntervals(h=H))
    ours = model("statsforecast:CrostonClassic", prediction_intervals=conformal)(WITH_LEVEL)
    np.testing.assert_array_equal(ours.quantiles[0], direct.forecast(Y, H, level=[80])["lo-80"])


def test_sktime_gives_quantiles_where_its_tags_allow():
    task = replace(TASK, quantiles=(0.025, 0.1, 0.5, 0.9))
    direct = NaiveForecaster(sp=12).fit(SERIES)
    bounds = direct.predict_interval(STEPS, coverage=[0.8, 0.95]).to_numpy().T
    expected = [bounds[2], bounds[0], direct.predict(STEPS), bounds[1]]
    np.testing.assert_allclose(model("sktime:NaiveForecaster")(task).quantiles, expected)
    assert model("sktime:Croston")(task).quantiles is None


def test_point_forecast_stands_when_sktimes_intervals_fail():
    class Brittle(NaiveForecaster):
        def _predict_quantiles(self, fh, X, alpha):
            raise TypeError("no simulation")

    forecast = model(Brittle)(WITH_LEVEL)
    assert forecast.mean.tolist() == Y[-12:-6].tolist() and forecast.quantiles is None
    assert forecast.notes == ("No intervals: TypeError: no simulation",)
    multiplicative = model("sktime:AutoETS", error="mul")
    assert multiplicative(WITH_LEVEL).mean.tolist() == multiplicative(TASK).mean.tolist()


@pytest.mark.parametrize(
    ("name", "params", "spec"),
    [
        ("NaiveForecaster", {"strategy": "mean", "window_length": 12}, "NaiveForecaster(sp=12)"),
        ("NaiveForecaster", {"sp": 4}, "NaiveForecaster"),
        (
            "TransformedTargetForecaster",
            {"steps": [["a", "sktime:Deseasonalizer"], ["b", "sktime:NaiveForecaster"]]},
            "TransformedTargetForecaster(Deseasonalizer.sp=12)",
        ),
        (
            "TransformedTargetForecaster",
            {"steps": [Deseasonalizer(sp=12), "sktime:Detrender", "sktime:NaiveForecaster"]},
            "TransformedTargetForecaster",
        ),
        (
            "TransformedTargetForecaster",
            {"steps": ["sktime:Detrender", "sktime:NaiveForecaster"]},
            "TransformedTargetForecaster(NaiveForecaster.sp=12)",
        ),
    ],
)
def test_spec_shows_where_the_season_was_given_unasked(name, params, spec):
    assert model(f"sktime:{name}", **params)(TASK).spec == spec


def test_library_model_gets_no_season_after_our_own_deseasonalize():
    adjusted = (TransformSpec("deseasonalize"),)
    theirs, ours = (
        resolve(ModelSpec("entry", name, transform=adjusted))(TASK)
        for name in ("sktime:NaiveForecaster", "naive")
    )
    np.testing.assert_allclose(theirs.mean, ours.mean)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("statsforecast:ARIMA", {}),
        (
            "statsforecast:SklearnModel",
            {"model": {"model": "sklearn.linear_model:LinearRegression"}},
        ),
        ("sktime:YfromX", {"estimator": LinearRegression()}),
    ],
)
def test_regressors_are_used_and_a_constant_one_is_dropped(name, params):
    x = np.column_stack((np.arange(N + H) >= N, np.random.default_rng(1).normal(size=N + H)))
    task = with_regressors(replace(TASK, y=5 + 3 * x[:N, 1] + Y * 1e-4), x)
    forecast = model(name, **params)(task)
    np.testing.assert_allclose(forecast.mean, 5 + 3 * x[N:, 1], atol=0.05)
    assert forecast.spec.endswith(" with x1")
    assert "'x0'" in forecast.notes[0]


@pytest.mark.parametrize("name", ["ces", "sktime:NaiveForecaster"])
def test_model_that_ignores_regressors_does_not_claim_them(name):
    assert not model(name).uses_regressors
    assert "with" not in model(name)(with_regressors(TASK, VALUES[:, None])).spec


@pytest.mark.filterwarnings("error::FutureWarning:sktime")
@pytest.mark.parametrize(
    "calendar",
    [
        Calendar(),
        Calendar("second", 10),
        Calendar("minute", 15),
        Calendar("hour", timezone="Europe/Berlin"),
        Calendar("day"),
        Calendar("business_day"),
        Calendar("week"),
        Calendar("week", 2),
        Calendar("month"),
        Calendar("month", month_end=True),
        Calendar("month", 3),
        Calendar("month", 6),
        Calendar("month", 12),
        Calendar("month", 60),
    ],
    ids=lambda calendar: calendar.name,
)
def test_sktime_counts_steps_rightly_on_every_calendar(calendar):
    first = np.array(["2020-03-03T00"], "datetime64[us]") if calendar.dated else np.array([1990])
    times = calendar.advance(first, np.arange(N + H))
    task = Task(
        np.arange(float(N)), H, 5, times=times[:N], future_times=times[N:], calendar=calendar
    )
    assert model("sktime:NaiveForecaster")(task).mean.tolist() == [43, 44, 45, 46, 47, 43]
    np.testing.assert_allclose(model("sktime:TrendForecaster")(task).mean, np.arange(N, N + H))


def test_fitted_object_runs_as_built_from_the_window_alone():
    fitted = NaiveForecaster().fit(pd.Series(VALUES))
    forecast = model(fitted)(TASK)
    assert forecast.mean.tolist() == [Y[-1]] * H
    assert "sp=1" in forecast.notes[0]
    assert fitted.predict([1]).item() == VALUES[-1]
    assert model(fitted, strategy="mean")(TASK).mean[0] == pytest.approx(Y.mean())


def test_objects_are_told_apart_by_their_settings():
    objects = [sf.AutoETS(12), sf.AutoETS(4), NaiveForecaster(sp=12), NaiveForecaster(sp=4)]
    assert len({model(each).identity for each in objects}) == 4
    assert model(NaiveForecaster(sp=4)).identity == model(objects[-1]).identity


def test_nested_parameter_changes_the_identity():
    pipeline, cubic = "sktime:TransformedTargetForecaster", {**TREND, "params": {"degree": 3}}
    assert len({model(pipeline, steps=[step]).identity for step in (TREND, cubic)}) == 2


@pytest.mark.skipif(find_spec("prophet") is not None, reason="needs prophet to be missing")
def test_missing_optional_package_is_reported_with_the_install_command():
    for name, params in [
        ("sktime:Prophet", {}),
        ("sktime:TransformedTargetForecaster", {"steps": ["sktime:Prophet"]}),
    ]:
        with pytest.raises(InputError, match='Prophet needs .* pip install "prophet"$'):
            model(name, **params)


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("sktime:NaiveForecaster(sp=print(1))", {}, "a class's name alone"),
        ("sktime:Deseasonalizer", {}, "is not a model"),
        ("sktime:YfromX", {"estimator": {"model": "builtins:print"}}, "an estimator class"),
        ("sktime:YfromX", {"estimator": {"model": "sklearn:Ridge", "alpha": 1}}, "`params`"),
        ("sktime:IgnoreX", {"forecaster": {**TREND, "params": {"degre": 1}}}, "mean 'degree'"),
        ("statsforecast:AutoARIMA", {"max_p": "three"}, "cannot take 'three'"),
    ],
)
def test_bad_entry_is_refused_before_the_run(name, params, expected):
    with pytest.raises(InputError, match=expected):
        model(name, **params)


def test_one_entrys_settings_do_not_reach_another_through_a_shared_default():
    before = model("statsforecast:MSTL")(WITH_LEVEL).quantiles
    model("statsforecast:MSTL", prediction_intervals="statsforecast:ConformalIntervals")(TASK)
    np.testing.assert_array_equal(model("statsforecast:MSTL")(WITH_LEVEL).quantiles, before)


def test_users_own_subclass_keeps_its_identity_from_run_to_run():
    class Raised(NaiveForecaster):
        def _predict(self, fh, X):
            return super()._predict(fh, X) + 1

    before = model(Raised)
    assert model(Raised(sp=1))(TASK).mean[0] == Y[-1] + 1
    assert before(TASK).mean[0] == Y[-12] + 1
    assert model(Raised).identity == before.identity
