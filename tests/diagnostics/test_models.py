import re

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.dataset import FutureRows
from bench.core.errors import InputError
from bench.core.specs import TransformSpec
from bench.diagnostics.arma import ArimaSpec, arima_factors, arima_properties
from bench.diagnostics.entries import parse_models, parse_transforms
from bench.diagnostics.equations import arima_equation, other_equations
from bench.diagnostics.estimate import training_errors


def theory(orders, coef, season=1):
    sample = np.random.default_rng(0).normal(size=100)
    return arima_properties(arima_factors(orders, coef, season), sample, season)


def test_an_arma_1_1_has_its_textbook_roots_weights_and_acf():
    phi, theta, lags = 0.5, 0.4, np.arange(24)
    found = theory(ArimaSpec((1, 0, 1)), {"ar1": phi, "ma1": theta})
    first = (1 + phi * theta) * (phi + theta) / (1 + 2 * phi * theta + theta**2)
    assert [*found.ar_roots, *found.ma_roots] == pytest.approx([1 / phi, -1 / theta])
    assert found.psi == pytest.approx((phi + theta) * phi**lags)
    assert found.pi == pytest.approx((phi + theta) * (-theta) ** lags)
    assert found.acf == pytest.approx(first * phi**lags)


def test_an_ima_1_1_has_the_weights_of_exponential_smoothing():
    found = theory(ArimaSpec((0, 1, 1)), {"ma1": -0.7})
    assert found.psi == pytest.approx(np.full(24, 0.3))
    assert found.pi == pytest.approx(0.3 * 0.7 ** np.arange(24))


def test_seasonal_roots_solve_the_whole_polynomial():
    found = theory(ArimaSpec((1, 0, 0), (2, 0, 0)), {"ar1": 0.5, "sar1": 0.3, "sar2": -0.4}, 4)
    z = found.ar_roots
    assert len(np.unique(z.round(6))) == 9
    assert (1 - 0.5 * z) * (1 - 0.3 * z**4 + 0.4 * z**8) == pytest.approx(np.zeros(9), abs=1e-9)


def test_a_root_on_the_circle_is_flagged_but_a_long_seasons_ring_is_not():
    assert "a difference too many" in theory(ArimaSpec((0, 1, 1)), {"ma1": -0.999}).conclusion
    ring = theory(ArimaSpec((0, 0, 0), (0, 1, 1)), {"sma1": -0.8}, 52)
    assert "stationary and invertible" in ring.conclusion


def test_equations_carry_rs_signs():
    coef = {"ar1": 0.5, "ma1": -0.25, "sar1": -0.3, "drift": 2.0, "price": -1.5}
    factors = arima_factors(ArimaSpec((1, 1, 1), (1, 0, 0)), coef, 12)
    assert arima_equation(factors, coef, ("price",), "y") == (
        "(1 - 0.5000 B)(1 + 0.3000 B^12)(1 - B)(y(t) - 2.0000 t + 1.5000 x1(t))"
        " = (1 - 0.2500 B) e(t)"
    )
    assert other_equations("ETS(M,N,M)", "ets", {"alpha": 0.5, "gamma": 0.1}, 4, "y") == [
        "y(t) = f(t) + f(t) e(t)",
        "f(t) = l(t-1) s(t-4)",
        "l(t) = l(t-1) + 0.5000 f(t) e(t) / s(t-4)",
        "s(t) = s(t-4) + 0.1000 f(t) e(t) / l(t-1)",
    ]


def test_training_errors_skip_gaps_and_percentages_skip_zeros():
    observed, fitted = np.array([10, 0, np.nan, 20, 40]), np.array([np.nan, 2, 9, 10, 44.0])
    expected = {"ME": 4 / 3, "RMSE": 40**0.5, "MAE": 16 / 3, "MPE": 20, "MAPE": 30}
    expected |= {"MASE": 16 / 3 / 15, "ACF1": -416 / 1032}
    assert training_errors(observed, fitted, 1) == pytest.approx(expected)


def test_a_lower_aicc_from_other_differences_or_another_family_does_not_win(record):
    found = record("air_passengers", transform="log", models=["1,0,1x0,1,1", "ets", "0,1,0x0,1,0"])
    fewer, ets, suggested = found["models"]
    assert fewer["aicc"] < suggested["aicc"]
    assert len({fewer["group"], ets["group"], suggested["group"]}) == 3
    assert found["best"]["name"] == suggested["name"]
    assert "cannot be compared" in found["best"]["readings"][1]


def test_when_the_best_is_no_arima_it_is_checked_and_forecast_without_roots(record):
    found = record("ny_births", models=["ses", "holt_winters", "ets_blend", "naive"])
    assert found["best"]["name"] == "holt_winters"
    assert list(found["skipped"]) == ["theory"]
    assert found["residuals"]["ljung_box"]["df"] == 24


def test_regressors_are_fitted_and_forecast_only_as_far_as_they_are_known(record, simulate):
    x = np.random.default_rng(1).normal(size=(203, 1))
    y = simulate(count=200) + 5 * x[:200, 0]
    fields = {"regressors": x[:200], "regressor_names": ("price",), "models": "0,0,0"}
    blind = record(y, **fields)
    assert blind["forecast"] is None and "future values" in blind["skipped"]["forecast"]
    found = record(y, future=FutureRows(np.zeros(3, int), np.arange(201, 204), x[200:]), **fields)
    slope, intercept = np.polyfit(x[:200, 0], y, 1)
    forecasts = [row["forecast"] for row in found["forecast"]]
    assert forecasts == pytest.approx(intercept + slope * x[200:, 0])


def test_fourier_terms_are_in_the_equation_and_no_plain_arima_stands_for_them(tmp_path):
    t = np.arange(240)
    y = 50 + 9 * np.sin(2 * np.pi * t / 30) + np.random.default_rng(0).normal(size=240)
    found = bench.diagnose(y, season=[4, 30], models="auto_arima", out=tmp_path, quiet=True)
    assert "Fourier" in found["best"]["spec"] and "- F(t)" in found["models"][0]["equation"][0]
    assert found["roster"] == "models:\n  - auto_arima"


def test_every_built_in_is_diagnosed_or_says_why_not(record):
    names = ["theta", "naive2", "mstl", "croston", "tsb", "imapa"]
    found = record("ny_births", models=names)
    assert {model["name"] for model in found["models"]} | set(found["unfitted"]) == set(names)


@pytest.mark.parametrize("last", ["2020-10-05", "2021-10-04"])
def test_a_week_53_moves_no_peak(tmp_path, last):
    weeks = pd.date_range("2017-01-02", last, freq="W-MON")
    y = pd.Series(100.0 + 50 * (weeks.isocalendar().week == 47).to_numpy(bool), weeks)
    found = bench.diagnose(y, models="seasonal_naive", horizon=70, out=tmp_path, quiet=True)
    peaks = found.forecast.query("forecast > 125")["ds"]
    assert pd.to_datetime(peaks).dt.isocalendar().week.tolist() == [47, 47]
    assert (found["observations"], len(found.forecast)) == (len(weeks), 70)


@pytest.mark.parametrize("model", ["0,0,0", "ses"])
def test_a_regressor_that_the_model_does_not_use_needs_no_future(record, simulate, model):
    y = simulate(count=60)
    regressor = np.zeros((60, 1)) if model == "0,0,0" else simulate(count=60, seed=1)[:, None]
    found = record(y, regressors=regressor, regressor_names=("promo",), models=model)
    alone = record(y, models=model)
    assert pd.DataFrame(found["forecast"])["forecast"].tolist() == pytest.approx(
        [row["forecast"] for row in alone["forecast"]]
    )


@pytest.mark.parametrize(
    "given",
    ["0,1,1x0,1,1", "0, 1, 1 X 0, 1, 1", "ARIMA(0,1,1)(0,1,1)[12]", [((0, 1, 1), (0, 1, 1))]],
)
def test_an_order_may_be_spelled_in_several_ways(given):
    (entry,) = parse_models(given, 12)
    assert entry.params == {"order": [0, 1, 1], "seasonal_order": [0, 1, 1]}


@pytest.mark.parametrize("given", ["boxcox:0.3", "{boxcox: 0.3}", "boxcox(0.3)", {"boxcox": 0.3}])
def test_a_lambda_may_be_spelled_in_several_ways(given):
    assert parse_transforms(given) == (TransformSpec("boxcox", 0.3),)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("airlin", "Did you mean 'airline'?"),
        ("2,1", "an order such as 2,1,2"),
        ("statsforecast:AutoETS", "neither a built-in model of one series nor an order"),
        ("(0,1,1)(0,1,1)[4]", "--season 4"),
    ],
)
def test_a_model_that_is_none_is_refused_with_a_way_out(given, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_models(given, 12)


def test_holidays_are_known_for_any_date_beside_a_regressor_that_is_not(tmp_path):
    days = pd.date_range("2023-01-01", "2023-12-20")
    noise = np.random.default_rng(0).normal(size=(2, len(days)))
    closed = days.isin(pd.to_datetime(["2023-04-07", "2023-05-01", "2023-10-03", "2023-01-01"]))
    closed |= days.isin(pd.to_datetime(["2023-04-10", "2023-05-18", "2023-05-29"]))
    frame = pd.DataFrame({"ds": days, "y": 100 - 50 * closed + noise[0], "promo": 0.0})
    keys = {"value": "y", "regressors": "promo", "holidays": "DE", "models": "0,0,0", "horizon": 7}
    found = bench.diagnose(frame, out=tmp_path, quiet=True, **keys)
    assert found.forecast["forecast"].round(-1).tolist() == [100] * 4 + [50, 50, 100]
    needy = bench.diagnose(frame.assign(promo=noise[1]), out=tmp_path, quiet=True, **keys)
    assert "values of 'promo'. Add" in needy["skipped"]["forecast"]
