import numpy as np
import pytest
from statsmodels.stats.diagnostic import acorr_ljungbox
from statsmodels.tsa import stattools

from bench.diagnostics.correlogram import correlogram
from bench.diagnostics.hypotheses import ljung_box, normality, stationarity_tests
from bench.diagnostics.identify import suggest_orders

SEASONAL_AR = np.convolve([1, -0.6], [1, *[0] * 11, -0.5])
PROCESSES = {
    "sarima": ({"ar": SEASONAL_AR}, 12, [1, 0, 0], [1, 0, 0], {"ar1": 0.6, "sar1": 0.5}),
    "ar2": ({"ar": [1, -0.6, 0.3]}, 1, [2, 0, 0], [0, 0, 0], {"ar1": 0.6, "ar2": -0.3}),
    "ma1": ({"ma": [1, 0.6]}, 1, [0, 0, 1], [0, 0, 0], {"ma1": 0.6}),
}


@pytest.mark.parametrize("name", PROCESSES)
def test_a_simulated_process_is_recognised_and_recovered(record, simulate, name):
    polynomials, season, order, seasonal_order, coef = PROCESSES[name]
    found = record(simulate(**polynomials, seed=1), season)
    first = found["suggested_orders"][0]
    assert (first["order"], first["seasonal_order"]) == (order, seasonal_order)
    model = next(
        each
        for each in found["models"]
        if (each["order"], each["seasonal_order"]) == (order, seasonal_order)
    )
    for term, truth in (coef | {"intercept": 50}).items():
        assert abs(model["coef"][term] - truth) < 3 * model["se"][term]
    assert model["sigma2"] == pytest.approx(1, abs=0.15)
    assert not model["ljung_box"]["rejects"]


@pytest.mark.parametrize("name", PROCESSES)
def test_over_many_draws_the_true_orders_are_nearly_always_suggested(simulate, name):
    polynomials, season, order, seasonal_order, _ = PROCESSES[name]
    hits = 0
    for seed in range(50):
        y = simulate(**polynomials, seed=seed)
        suggested, _ = suggest_orders(correlogram(y, season), y, season, 0, 0)
        hits += (order, seasonal_order) in [([*o.order], [*o.seasonal_order]) for o in suggested]
    assert hits >= 45


def test_a_stationary_seasonal_ar_that_gets_differenced_is_still_suggested(record, simulate):
    found = record(simulate(ar=np.convolve([1, -0.5], [1, *[0] * 11, -0.9])), 12, models="naive")
    assert found["D"] == 1
    assert "ARIMA(1,0,0)(1,0,0)[12]" in [each["spec"] for each in found["suggested_orders"]]


def test_a_spike_that_gets_no_term_is_named(record):
    found = record("ny_births", models="naive")
    sample = found["differenced_correlogram"]
    assert [lag for lag in range(1, 6) if abs(sample["pacf"][lag - 1]) > sample["band"]] == [3]
    (short,) = [line for line in found["readings"] if "short lags" in line]
    assert "Lag 3 crosses a band" in short and "nothing crosses" not in short


def test_a_random_walk_with_drift_is_differenced_once_and_given_a_drift(record):
    found = record(np.random.default_rng(3).normal(0.5, 1, 300).cumsum())
    assert found["tests"]["adf"]["reading"].startswith("Cannot reject a unit root")
    assert found["differenced_tests"]["adf"]["reading"].startswith("Rejects a unit root")
    assert found["suggested_orders"][0]["spec"] == "ARIMA(0,1,0) with drift"


@pytest.mark.parametrize("seed", range(8))
def test_the_suggested_differences_are_auto_arimas_or_it_is_said_that_they_differ(record, seed):
    rng, t = np.random.default_rng(seed), np.arange(60)
    y = rng.normal(size=60) + seed % 2 * 2 * np.sin(t * np.pi / 2)
    for _ in range(seed % 3):
        y = y.cumsum()
    regressors = {"regressors": y[:, None] + rng.normal(size=(60, 1)), "regressor_names": ("x",)}
    found = record(y, 4, models="auto_arima", **regressors if seed > 4 else {})
    (model,) = found["models"]
    d, D = model["order"][1], model["seasonal_order"][1]
    said = any(f"auto_arima took d = {d} and D = {D}" in line for line in found["readings"])
    assert said == ((found["d"], found["D"]) != (d, D))
    assert not said or found["d"] == seed % 3 == 2


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_correlogram_and_bands_agree_with_statsmodels(simulate):
    y = simulate(ar=[1, -0.7], count=200)
    found = correlogram(y, 1)
    acf, bounds = stattools.acf(y, nlags=24, alpha=0.05)[:2]
    assert found.acf == pytest.approx(acf[1:])
    assert found.bartlett_band == pytest.approx(bounds[1:, 1] - acf[1:])
    assert found.pacf == pytest.approx(stattools.pacf(y, 24, "ywm")[1:])


@pytest.mark.parametrize(
    ("count", "season", "terms", "lags"),
    [(200, 1, 2, 10), (200, 7, 3, 14), (30, 12, 2, 15), (200, 1, 11, 14)],
)
def test_ljung_box_follows_its_lag_rule_and_statsmodels(simulate, count, season, terms, lags):
    y = simulate(count=count)
    test, expected = ljung_box(y, season, terms), acorr_ljungbox(y, [lags], model_df=terms)
    assert (test.lags, test.df) == (lags, lags - terms)
    assert [test.statistic, test.p_value] == pytest.approx(expected.iloc[0].tolist())


def test_ljung_box_holds_its_size_when_values_are_missing(simulate):
    rejections = 0
    for seed in range(200):
        y = simulate(count=200, seed=seed)
        y[np.random.default_rng(seed).random(200) < 0.3] = np.nan
        rejections += ljung_box(y, 1, 0).rejects
    assert 4 <= rejections <= 20


def test_patterned_or_skewed_residuals_are_rejected(simulate):
    assert ljung_box(simulate(ar=[1, -0.5]), 1, 0).conclusion.startswith("Rejects white noise")
    assert normality(np.exp(simulate() - 50)).conclusion.startswith("Rejects normality")
    assert normality(simulate(count=6000)).conclusion.startswith("Cannot reject normality")


@pytest.mark.parametrize(("scale", "shift"), [(1e-11, 0), (1e12, 0), (1, 1e9)])
def test_stationarity_tests_do_not_depend_on_the_unit(simulate, scale, shift):
    y = simulate(ar=[1, -0.8], count=150)
    plain, moved = stationarity_tests(y), stationarity_tests(y * scale + shift)
    for name, test in plain.items():
        assert moved[name].statistic == pytest.approx(test.statistic, rel=1e-4)
