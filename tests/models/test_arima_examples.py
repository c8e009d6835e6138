"""Published figures, and those of R 4.2 with forecast 8.20: to their printed digits or 0.05%."""

import numpy as np
import pytest
from statsmodels.stats.diagnostic import acorr_ljungbox

from bench.core.contract import Task
from bench.data.builtin import load_builtin
from bench.models.arima import airline, arima, auto_arima

PASSENGERS = load_builtin("air_passengers").values
BIRTHS = load_builtin("ny_births").values
BIRTHS_1952 = [23.798, 22.270, 24.775, 22.646, 23.988, 24.737]
BIRTHS_1952 += [26.276, 25.816, 25.210, 25.199, 23.162, 24.707]
LOG = Task(np.log(PASSENGERS), 24, 12, quantiles=(0.025, 0.1, 0.9, 0.975))


def close(expected):
    return pytest.approx(expected, rel=5e-4)


def rmse(errors):
    return np.sqrt(np.nanmean(errors**2))


def test_the_log_airline_model_has_the_published_coefficients_and_criteria():
    forecast = airline(LOG)
    estimates = forecast.estimates()
    assert forecast.spec == "ARIMA(0,1,1)(0,1,1)[12]"
    assert (estimates.order, estimates.seasonal_order) == ((0, 1, 1), (0, 1, 1))
    assert estimates.coef == pytest.approx({"ma1": -0.4018, "sma1": -0.5569}, abs=5e-5)
    assert estimates.se == pytest.approx({"ma1": 0.0896, "sma1": 0.0731}, abs=5e-5)
    criteria = forecast.loglik, estimates.aic, forecast.aicc, estimates.bic
    assert criteria == pytest.approx((244.70, -483.40, -483.21, -474.77), abs=0.01)


def test_the_log_airline_model_has_rs_residuals_on_the_131_real_ones():
    forecast = airline(LOG)
    estimates = forecast.estimates()
    assert np.isnan(estimates.residuals).tolist() == [True] * 13 + [False] * 131
    assert estimates.sigma2 == close(0.001369)
    assert rmse(estimates.residuals) == close(0.036716)
    test = acorr_ljungbox(estimates.residuals[13:], [24], model_df=2).iloc[0]
    assert test.lb_stat == close(23.919)
    assert test.lb_pvalue == pytest.approx(0.3515, abs=5e-4)
    errors = (PASSENGERS - np.exp(forecast.fitted))[13:]
    found = rmse(errors), abs(errors).mean(), 100 * abs(errors / PASSENGERS[13:]).mean()
    assert found == close((10.646, 8.063, 2.863))


def test_trained_to_1958_the_log_airline_model_has_the_published_errors():
    errors = PASSENGERS[120:] - np.exp(airline(Task(LOG.y[:120], 24, 12)).mean)
    found = abs(errors).mean(), rmse(errors), 100 * abs(errors / PASSENGERS[120:]).mean()
    assert found == pytest.approx((39.447, 43.184, 8.516), abs=0.005)


@pytest.mark.parametrize(
    ("step", "median", "lower", "upper"),
    [
        (0, 450.42, (429.55, 418.89), (472.31, 484.33)),
        (23, 525.46, (439.37, 399.66), (628.42, 690.85)),
    ],
)
def test_the_log_airline_model_has_rs_intervals(step, median, lower, upper):
    forecast = airline(LOG)
    assert np.exp(forecast.mean[step]) == close(median)
    assert np.exp(forecast.quantiles[1::-1, step]) == close(lower)
    assert np.exp(forecast.quantiles[2:, step]) == close(upper)


@pytest.mark.parametrize(
    ("order", "seasonal_order", "aic", "bic"),
    [((2, 1, 1), (0, 1, 1), -482.27, -467.90), ((0, 1, 1), (1, 1, 1), -481.91, -470.41)],
)
def test_the_airline_models_rivals_have_the_published_criteria(order, seasonal_order, aic, bic):
    estimates = arima(LOG, order, seasonal_order).estimates()
    assert (estimates.aic, estimates.bic) == pytest.approx((aic, bic), abs=0.015)


def test_with_drift_the_log_models_reach_rs_likelihoods_and_2_1_2_has_the_least_rss():
    fits = [arima(LOG, order, constant=True) for order in ((2, 1, 0), (0, 1, 2), (2, 1, 2))]
    assert [fit.loglik for fit in fits[:2]] == pytest.approx([122.80, 124.19], abs=0.005)
    assert fits[2].loglik >= 137.63
    assert fits[2].spec == "ARIMA(2,1,2) with drift"
    assert np.argmin([rmse(fit.estimates().residuals) for fit in fits]) == 2


@pytest.mark.parametrize(
    ("y", "spec", "loglik"),
    [
        (LOG.y, "ARIMA(0,1,1)(0,1,1)[12]", 244.70),
        (PASSENGERS, "ARIMA(2,1,1)(0,1,0)[12]", -504.92),
        (BIRTHS, "ARIMA(0,1,0)(0,1,2)[12]", -67.36),
    ],
)
def test_on_the_classics_auto_arima_picks_rs_model(y, spec, loglik):
    forecast = auto_arima(Task(y, 12, 12))
    assert (forecast.spec, forecast.loglik) == (spec, pytest.approx(loglik, abs=0.01))


def test_on_births_the_tutorials_models_have_rs_errors():
    task = Task(BIRTHS, 12, 12)
    manual, automatic = arima(task, (10, 1, 1)), auto_arima(task)
    assert manual.loglik == pytest.approx(-106.37, abs=0.01)
    # R counts the residuals that differencing leaves undefined, as very nearly zero.
    in_sample = [rmse(np.nan_to_num(BIRTHS - fit.fitted)) for fit in (manual, automatic)]
    assert in_sample == pytest.approx([1.059, 0.620], abs=0.001)
    holdout = [rmse(np.array(BIRTHS_1952) - fit.mean) for fit in (manual, automatic)]
    assert holdout == pytest.approx([0.927, 0.764], abs=0.001)
