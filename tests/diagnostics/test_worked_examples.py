"""Published figures, and R 4.2's with forecast 8.20 and tseries, to their digits or 0.05%."""

import pytest


def near(value, digits=0.0):
    return pytest.approx(value, rel=5e-4, abs=digits)


@pytest.fixture(scope="module")
def airline(record):
    return record("air_passengers", transform="log", models="airline")


def test_log_airline_has_the_published_estimates(airline):
    (model,) = airline["models"]
    assert model["spec"] == "ARIMA(0,1,1)(0,1,1)[12]"
    assert model["coef"] == near({"ma1": -0.4018, "sma1": -0.5569})
    assert model["se"] == near({"ma1": 0.0896, "sma1": 0.0731}, 5e-5)
    criteria = [model[key] for key in ("loglik", "aic", "aicc", "bic")]
    assert criteria == pytest.approx([244.70, -483.40, -483.21, -474.77], abs=0.015)


def test_log_airline_residuals_are_rs_without_the_start_up_ones(airline):
    (model,) = airline["models"]
    assert model["residual_count"] == 131
    assert model["sigma2"] == near(0.001369)
    assert model["residual_rmse"] == near(0.036716)
    assert model["rss"] == near(131 * 0.036716**2)
    assert [model["errors"][key] for key in ("rmse", "mae", "mape")] == near([10.646, 8.063, 2.863])
    test = model["ljung_box"]
    assert (test["lags"], test["df"], test["rejects"]) == (24, 22, False)
    assert test["statistic"] == near(23.919)
    assert test["p_value"] == pytest.approx(0.3515, abs=3e-4)


def test_log_series_has_the_published_unit_root_tests(airline):
    adf, kpss = airline["tests"]["adf"], airline["tests"]["kpss_trend"]
    differenced = airline["differenced_tests"]["adf"]
    assert (adf["statistic"], adf["lags"]) == (near(-6.4215), 5)
    assert (kpss["statistic"], kpss["lags"]) == (near(0.11267), 4)
    assert (differenced["statistic"], differenced["lags"]) == (near(-5.1993), 5)


def test_adf_rejects_on_the_log_series_and_is_read_so_yet_both_differences_are_taken(airline):
    assert airline["tests"]["adf"]["reading"].startswith("Rejects a unit root")
    assert airline["tests"]["kpss_level"]["reading"].startswith("Rejects stationarity")
    assert airline["tests"]["kpss_trend"]["reading"].startswith("Cannot reject stationarity")
    assert (airline["d"], airline["D"]) == (1, 1)
    assert airline["suggested_orders"][0]["spec"] == "ARIMA(0,1,1)(0,1,1)[12]"


def test_air_passengers_has_rs_lambdas_and_a_log_is_suggested(airline):
    assert airline["boxcox"]["guerrero"] == near(-0.2947)
    assert airline["boxcox"]["likelihood"] == near(0.148, 5e-4)
    assert airline["boxcox"]["suggested"] == "log"


@pytest.mark.parametrize(
    ("step", "time", "figures"),
    [
        (0, "1961-01-01", [450.42, 429.55, 472.31, 418.89, 484.33, 450.73]),
        (23, "1962-12-01", [525.46, 439.37, 628.42, 399.66, 690.85, 530.58]),
    ],
)
def test_log_airline_forecasts_as_r_does(airline, step, time, figures):
    row = airline["forecast"][step]
    keys = ("forecast", "lo_80", "hi_80", "lo_95", "hi_95", "bias_adjusted")
    assert row["ds"] == time
    assert [row[key] for key in keys] == near(figures)


def test_rival_seasonal_orders_have_the_published_criteria(record):
    found = record("air_passengers", transform="log", models=["2,1,1x0,1,1", "0,1,1x1,1,1"])
    criteria = [model[key] for model in found["models"] for key in ("aic", "bic")]
    assert criteria == pytest.approx([-482.27, -467.90, -481.91, -470.41], abs=0.015)
    assert [model["ljung_box"]["df"] for model in found["models"]] == [20, 21]


def test_orders_with_drift_reach_rs_likelihoods_and_2_1_2_has_the_least_rss(record):
    orders = ["2,1,0+drift", "0,1,2+drift", "2,1,2+drift"]
    models = record("air_passengers", transform="log", models=orders)["models"]
    assert [model["loglik"] for model in models[:2]] == near([122.80, 124.19])
    assert models[2]["loglik"] >= 137.62
    assert min(models, key=lambda model: model["rss"]) is models[2]


def test_by_default_auto_arima_picks_the_airline_model_on_the_log(record):
    found = record("air_passengers", transform="log")
    assert [model["name"] for model in found["models"][:2]] == ["auto_arima", "airline"]
    assert found["models"][0]["spec"] == found["best"]["spec"] == "ARIMA(0,1,1)(0,1,1)[12]"


def test_untransformed_automatic_models_match_r(record):
    arima, ets = record("air_passengers", models=["auto_arima", "ets"])["models"]
    assert (arima["spec"], arima["loglik"]) == ("ARIMA(2,1,1)(0,1,0)[12]", near(-504.92))
    assert ets["aicc"] <= 1400.65


def test_ny_births_fits_match_r(record):
    names = ["ses", "holt", "holt_winters", "10,1,1", "auto_arima"]
    ses, holt, seasonal, arima, automatic = record("ny_births", models=names)["models"]
    assert [ses["loglik"], ses["errors"]["rmse"]] == near([-168.69, 1.227])
    assert holt["loglik"] >= -168.68 and holt["errors"]["rmse"] <= 1.2275
    assert seasonal["loglik"] >= -115.91 and seasonal["errors"]["rmse"] <= 0.5895
    assert arima["loglik"] >= -106.38
    assert (automatic["spec"], automatic["loglik"]) == ("ARIMA(0,1,0)(0,1,2)[12]", near(-67.36))
    # R divides by all 72 values, of which the first 13 have start-up residuals near zero.
    assert automatic["errors"]["rmse"] * (59 / 72) ** 0.5 == pytest.approx(0.620, abs=0.002)
