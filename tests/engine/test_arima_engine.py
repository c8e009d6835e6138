"""The ARIMA kernels against statsmodels."""

import warnings

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma_acovf
from statsmodels.tsa.seasonal import STL
from statsmodels.tsa.statespace.sarimax import SARIMAX
from statsmodels.tsa.stattools import kpss as their_kpss

from bench.core.contract import Task
from bench.engine.arima.coefficients import coefficients
from bench.engine.arima.design import Differences, make_design
from bench.engine.arima.fit import FINE, ROUGH, ArimaFit, fit_from
from bench.engine.arima.predict import predict, solve
from bench.engine.arima.stationarity import choose_differences, kpss
from bench.engine.arima.stl import seasonal_strength

HORIZON = 30


def random_model(seed):
    """Random orders, partials, length and regressors, and data that need not suit them."""
    rng = np.random.default_rng(seed)
    season, n = int(rng.choice([2, 4, 7, 12])), int(rng.choice([30, 60, 400]))
    p, q = rng.integers(0, min(season, 4), 2).tolist()
    seasonal_p, seasonal_q = rng.integers(0, 3, 2).tolist()
    x = rng.normal(size=(n + HORIZON, rng.integers(0, 3)))
    y = 50 + 3 * rng.normal(size=n) + x[:n].sum(axis=1)
    task = Task(y, HORIZON, season, regressors=x[:n], future_regressors=x[n:])
    design = make_design(task, Differences(0, 0, season), constant=bool(rng.integers(2)))
    orders, partials = (p, seasonal_p, q, seasonal_q), rng.uniform(-1, 1, (4, 3))
    partials *= rng.choice([0.4, 0.9])  # the weaker ones settle early on the longer series
    cost = solve(design.columns, orders, season, partials).cost
    exog = np.column_stack([np.ones(n + HORIZON), x]) if design.constant else x
    return task, ArimaFit(design, orders, partials, cost), exog


def statsmodels_filter(task, fit, exog):
    p, seasonal_p, q, seasonal_q = fit.orders
    coef = list(coefficients(fit)[0].values())
    model = SARIMAX(
        task.y,
        exog[: len(task.y)] if exog.size else None,
        order=(p, 0, q),
        seasonal_order=(seasonal_p, 0, seasonal_q, task.season),
        concentrate_scale=True,
        tolerance=0,
    )
    return model.filter(coef[sum(fit.orders) :] + coef[: sum(fit.orders)], cov_type="none")


@pytest.mark.parametrize("seed", range(60))
def test_on_random_models_the_likelihood_and_forecasts_are_those_of_sarimax(seed):
    task, fit, exog = random_model(seed)
    theirs = statsmodels_filter(task, fit, exog)
    assert fit.loglik == pytest.approx(theirs.llf, abs=1e-5)

    ours = predict(fit)
    ahead = theirs.get_forecast(HORIZON, exog=exog[len(task.y) :] if exog.size else None)
    np.testing.assert_allclose(ours.mean, ahead.predicted_mean, rtol=1e-6, atol=1e-5)
    np.testing.assert_allclose(
        ours.standard_errors() / ours.sigma, ahead.se_mean / np.sqrt(theirs.scale), rtol=1e-6
    )


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize(("tolerance", "allowed"), [(FINE, 1e-5), (ROUGH, ROUGH / 2)])
def test_on_random_models_the_optimiser_and_the_report_see_the_same_cost(seed, tolerance, allowed):
    """The optimiser takes a short cut for the constant, and settles early if it may be rough."""
    _, start, _ = random_model(seed)
    fit = fit_from(start.design, start.orders, start.partials[None], tolerance)
    again = solve(fit.design.columns, fit.orders, fit.design.differences.season, fit.partials)
    assert abs(fit.design.n * np.log(fit.cost / again.cost)) < allowed  # in -2 log L
    assert fit.cost <= start.cost * (1 + 1e-6)


def test_when_the_factors_share_lags_the_likelihood_is_the_gaussian_density():
    """An AR(3) at season 2 shares lags between its factors, which SARIMAX refuses."""
    y = np.random.default_rng(0).normal(size=25)
    design = make_design(Task(y, 1, 2), Differences(0, 0, 2), constant=False)
    partials = np.array([[0.5, -0.3, 0.2], [0.6, 0, 0], [0.4, 0.1, -0.5], [-0.7, 0, 0]])
    solution = solve(design.columns, (3, 1, 3, 1), 2, partials)
    ar, ma = (
        np.convolve([1, *solution.factors[row]], [1, 0, solution.factors[row + 1, 0]])
        for row in (0, 2)
    )
    lags = np.abs(np.subtract.outer(np.arange(25), np.arange(25)))
    covariance, w = arma_acovf(ar, ma, 25)[lags], design.columns[-1]
    expected = w @ np.linalg.solve(covariance, w) * np.linalg.det(covariance) ** (1 / 25)
    assert solution.cost == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("n", "lags"), [(8, 0), (50, 1), (144, 2), (3000, 12)])
def test_at_any_lag_kpss_is_that_of_statsmodels(n, lags):
    x = 7 + lfilter([1], [1, -0.8], np.random.default_rng(n).normal(size=n))
    with warnings.catch_warnings(action="ignore"):
        expected = their_kpss(x, "c", lags)[0]
    assert kpss(x, lags) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("season", "n", "trend", "low_pass"),
    [(2, 9, 5, 3), (4, 9, 7, 5), (7, 200, 13, 9), (12, 25, 21, 13), (12, 150, 21, 13),
     (24, 1000, 43, 25), (52, 170, 91, 53)],
)  # fmt: skip
def test_at_any_season_the_strength_is_that_of_statsmodels_stl(season, n, trend, low_pass):
    rng = np.random.default_rng(n)
    y = rng.normal(size=n).cumsum() + np.resize(2 * rng.normal(size=season), n)
    jumps = {"seasonal_jump": 2, "trend_jump": -(-trend // 10), "low_pass_jump": -(-low_pass // 10)}
    parts = STL(y, season, 11, trend, low_pass, seasonal_deg=0, **jumps).fit(inner_iter=2)
    expected = 1 - parts.resid.var() / (parts.resid + parts.seasonal).var()
    assert seasonal_strength(y, season) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("d", [0, 1, 2])
def test_noise_summed_d_times_is_differenced_d_times(d):
    y = np.random.default_rng(3).normal(size=400)
    for _ in range(d):
        y = y.cumsum()
    assert choose_differences(y, 12) == (d, 0, 12)
