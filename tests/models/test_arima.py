"""What users rely on in arima, airline and auto_arima, on ordinary and awkward windows."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima_process import arma2ma
from statsmodels.tsa.statespace.sarimax import SARIMAX

from bench.core.contract import Task
from bench.core.errors import FitError, InputError
from bench.core.specs import ModelSpec
from bench.data.builtin import load_builtin
from bench.data.fill import fill_missing
from bench.engine.arima import maximise, predict, search, stationarity, stl
from bench.models.arima import airline, arima, auto_arima
from bench.models.roster import resolve

PASSENGERS = load_builtin("air_passengers").values
MODELS = [arima, airline, auto_arima]


def task_of(y, horizon=12, season=12, **more):
    y = np.array(y, float)
    y.flags.writeable = False
    return Task(y, horizon, season, **more)


def noise(n, ar=0.6, seed=0):
    return lfilter([1], [1, -ar], np.random.default_rng(seed).normal(size=n))


def with_regressors(y, season=1, **columns):
    x, n = np.column_stack(list(columns.values())).astype(float), len(y)
    return task_of(
        y,
        len(x) - n,
        season,
        regressors=x[:n],
        future_regressors=x[n:],
        regressor_names=tuple(columns),
    )


def test_on_ten_points_ar1_on_differences_gives_the_exact_likelihoods_forecast():
    task = task_of([10, 12, 11, 13, 15, 14, 16, 18, 17, 19], 1, 1)
    assert arima(task, (1, 1, 0)).mean[0] == pytest.approx(18.636, abs=5e-4)


@pytest.mark.parametrize("order", [(8, 0, 2), (12, 0, 2), (8, 0, 3)])
def test_on_a_trend_a_large_model_does_not_stall_below_one_that_it_contains(order):
    for seed in range(40):
        task = task_of(5 + 0.5 * np.arange(270) + noise(270, 0.0, seed), 1, 1)
        assert arima(task, order).loglik > arima(task, (1, 0, 1)).loglik


def test_on_a_short_level_series_with_a_gap_auto_arima_stays_at_its_level():
    y = fill_missing(np.array([10, 12, 11, 13, np.nan, 12, 11, 13, 12, 14]), 1)
    assert auto_arima(task_of(y, 3, 1)).mean == pytest.approx(12, abs=0.3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("unit", [1e6, 1e-11, 1e200, -3.0])
def test_in_another_unit_the_forecast_is_the_same(model, unit):
    plain, other = (model(task_of(PASSENGERS * k, quantiles=(0.1, 0.9))) for k in (1, unit))
    assert other.spec == plain.spec
    np.testing.assert_allclose(other.mean / unit, plain.mean, rtol=1e-9)
    widths = [np.ptp(forecast.quantiles, axis=0) for forecast in (plain, other)]
    np.testing.assert_allclose(widths[1] / abs(unit), widths[0], rtol=1e-9)


@pytest.mark.parametrize(("dataset", "name"), [("m3_monthly", "N2786"), ("m3_quarterly", "N0680")])
def test_where_the_likelihood_has_rival_peaks_the_unit_does_not_choose_among_them(dataset, name):
    data = load_builtin(dataset)
    y = data.values[data.rows(data.ids.tolist().index(name))][: -data.horizon]
    for unit in (1e6, 1e-11, 1 / 3):
        np.testing.assert_allclose(arima(task_of(y * unit)).mean / unit, arima(task_of(y)).mean)


def test_on_a_noiseless_series_a_large_model_still_forecasts():
    cube = np.arange(45.0) ** 3
    for order in np.ndindex(3, 3):
        forecast = arima(task_of(cube[:40], 5, 4), (4, order[0], 3), (2, 0, order[1]))
        assert np.isfinite(forecast.mean).all() and np.isfinite(forecast.loglik)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("y", [PASSENGERS, 20 + noise(80)], ids=["trending", "level"])
def test_a_billion_higher_the_forecast_is_a_billion_higher(model, y):
    np.testing.assert_allclose(
        model(task_of(y + 1e9)).mean - 1e9, model(task_of(y)).mean, atol=2e-3
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("level", "slope"), [(0, 0), (5.1, 0), (3, 0.1), (1e6, -7)])
def test_a_constant_or_an_exact_line_is_continued(model, level, slope):
    line = level + slope * np.arange(52)
    forecast = model(task_of(line[:40], quantiles=(0.025, 0.975)))
    for values in (forecast.mean, *forecast.quantiles):
        np.testing.assert_allclose(values, line[40:], atol=1e-3 * abs(slope) + 1e-9)
    assert np.isfinite(forecast.estimates().simulate(np.zeros((2, 12)))).all()


@pytest.mark.parametrize(
    ("y", "expected"),
    [([3], 3), ([3, 5], 4), ([3, 5, 7], 9), ([10, 20, 15, 12], 14.25), ([900, 0, 0, 0], 225)],
)
def test_on_a_few_points_auto_arima_simplifies(y, expected):
    assert auto_arima(task_of(y, 1, quantiles=(0.1, 0.9))).mean == pytest.approx([expected])


def test_at_every_short_length_auto_arima_forecasts_whatever_is_fixed():
    for n in range(1, 30):
        task = with_regressors(PASSENGERS[:n], 12, a=noise(n + 3), b=noise(n + 3, seed=1))
        for params in ({}, {"d": 2}, {"D": 1}, {"d": 1, "D": 2}, {"stepwise": False}):
            assert np.isfinite(auto_arima(replace(task, quantiles=(0.1, 0.9)), **params).mean).all()


def test_when_fixed_differences_do_not_fit_auto_arima_says_so():
    forecast = auto_arima(task_of(PASSENGERS[:10]), D=1)
    assert "[12]" not in forecast.spec
    assert "too short for the `d` and `D`" in forecast.notes[0]


@pytest.mark.parametrize(
    ("params", "needed"),
    [
        ({}, 8),
        ({"order": (1, 0, 0)}, 5),
        ({"order": (0, 1, 1), "seasonal_order": (0, 1, 1)}, 24),
        ({"order": (0, 1, 1), "seasonal_order": (0, 2, 1)}, 30),
    ],
)
def test_a_fixed_model_says_how_many_points_it_needs_and_fits_that_many(params, needed):
    for n in (1, needed - 1):
        with pytest.raises(FitError, match=f"needs at least {needed} training points"):
            arima(task_of(PASSENGERS[:n]), **params)
    assert np.isfinite(arima(task_of(PASSENGERS[:needed]), **params).aicc)


def test_when_the_window_never_shows_the_seasonal_lag_its_coefficient_stays_zero():
    assert airline(task_of(PASSENGERS[:24])).estimates().coef["sma1"] == 0


def test_without_a_season_a_seasonal_model_fails_and_does_not_drop_it():
    with pytest.raises(FitError, match="needs a season"):
        airline(task_of(PASSENGERS, season=1))


def test_the_constant_is_a_mean_by_default_and_a_drift_per_step_when_asked_for():
    y = 50 + noise(200)
    level = arima(task_of(y), (0, 0, 0))
    assert level.spec == "ARIMA(0,0,0) with non-zero mean"
    assert level.estimates().coef == pytest.approx({"intercept": y.mean()})
    assert level.estimates().se == pytest.approx({"intercept": y.std() / np.sqrt(200)})
    assert arima(task_of(y), (0, 1, 0)).mean == pytest.approx(y[-1])
    seasonal = arima(task_of(PASSENGERS), (0, 0, 0), (0, 1, 0), constant=True)
    yearly = np.mean(PASSENGERS[12:] - PASSENGERS[:-12])
    assert seasonal.estimates().coef == pytest.approx({"drift": yearly / 12})
    assert seasonal.mean == pytest.approx(PASSENGERS[-12:] + yearly)


@pytest.mark.parametrize("d", [0, 1])
def test_with_regressors_the_estimates_are_at_sarimaxs_peak_with_its_standard_errors(d):
    rng = np.random.default_rng(1)
    price, promo = 40 + rng.normal(size=126), rng.random(126) < 0.2
    errors = noise(120).cumsum() if d else noise(120)
    y = 300 - 2 * price[:120] + 5 * promo[:120] + errors
    task = with_regressors(y, price=price, promo=promo)
    forecast = arima(task, (1, d, 1), constant=True)
    estimates = forecast.estimates()
    assert forecast.spec.endswith("regressors: price, promo")

    x = np.column_stack([np.arange(126) ** d, price, promo])
    model = SARIMAX(np.diff(y, d), np.diff(x[:120], d, axis=0), (1, 0, 1), concentrate_scale=True)
    names = ["drift" if d else "intercept", "price", "promo", "ar1", "ma1"]
    ours = np.array([estimates.coef[name] for name in names])
    assert forecast.loglik == pytest.approx(model.loglike(ours), abs=1e-6)
    assert abs(model.score(ours)).max() < 0.01
    hessian = model.hessian(ours, approx_complex_step=True) * model.nobs
    expected = np.sqrt(np.diag(np.linalg.inv(-hessian)))
    assert [estimates.se[name] for name in names] == pytest.approx(expected, rel=0.01)
    ahead = model.filter(ours).forecast(6, exog=np.diff(x, d, axis=0)[-6:])
    assert forecast.mean == pytest.approx(y[-1] + ahead.cumsum() if d else ahead)


def test_with_a_regressor_that_explains_the_trend_auto_arima_does_not_difference():
    driver = noise(112, ar=1, seed=5) * 10
    task = with_regressors(100 + 3 * driver[:100] + noise(100, ar=0), driver=driver)
    forecast = auto_arima(task)
    assert forecast.estimates().order[1] == 0
    assert forecast.spec.endswith("regressors: driver")
    assert forecast.mean == pytest.approx(100 + 3 * driver[100:], abs=1)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", ["constant", "collinear"])
def test_a_useless_regressor_is_dropped_with_a_note_and_changes_nothing(model, fault):
    price = 10 + noise(156)
    useless = np.arange(156) >= 150 if fault == "constant" else 0.3 * price
    y = PASSENGERS - 20 * price[:144]
    forecast = model(with_regressors(y, 12, price=price, useless=useless))
    without = model(with_regressors(y, 12, price=price))
    assert forecast.spec == without.spec
    assert forecast.mean.tolist() == without.mean.tolist()
    (note,) = forecast.notes
    assert "'useless'" in note and fault in note


def test_a_regressor_that_differencing_removes_is_dropped():
    forecast = airline(with_regressors(PASSENGERS, 12, july=np.arange(156) % 12 == 6))
    assert forecast.mean.tolist() == airline(task_of(PASSENGERS)).mean.tolist()
    assert "'july' was dropped" in forecast.notes[0]


def test_on_a_long_series_a_regressor_that_acts_only_early_does_not_spoil_the_search():
    early = np.isin(np.arange(12_010), [5, 50, 500])
    y = 10 + noise(12_000) + 30 * early[:12_000]
    coef = auto_arima(with_regressors(y, early=early), d=0, criterion="bic").estimates().coef
    assert coef == pytest.approx({"ar1": 0.6, "intercept": 10, "early": 30}, rel=0.05)


def test_the_search_keeps_to_its_controls():
    task = task_of(PASSENGERS)
    fixed = auto_arima(task, d=0, D=0, max_p=1, max_q=0, max_Q=0, max_P=1).estimates()
    assert fixed.order <= (1, 0, 0) and fixed.seasonal_order <= (1, 0, 0)
    assert "[12]" not in auto_arima(task, seasonal=False).spec
    assert auto_arima(task, max_order=0).spec == "ARIMA(0,1,0)(0,1,0)[12]"
    assert auto_arima(task, max_d=0, max_D=0).estimates().order[1] == 0
    assert auto_arima(task, d=0, constant=True).spec.endswith("with drift")
    assert auto_arima(task, d=0, constant=False).spec.endswith("[12]")
    assert auto_arima(task, criterion="bic").spec == "ARIMA(1,1,0)(0,1,0)[12]"


def test_without_stepwise_the_search_finds_the_lowest_aicc_of_all():
    task = task_of(np.log(PASSENGERS))
    best = auto_arima(task, max_p=1, max_q=1, max_P=1, max_Q=1, stepwise=False)
    every = [arima(task, (p, 1, q), (P, 1, Q)).aicc for p, q, P, Q in np.ndindex(2, 2, 2, 2)]
    assert best.aicc == pytest.approx(min(every), abs=1e-6)
    flat = task_of(np.diff(task.y))
    assert auto_arima(flat, seasonal=False, stepwise=False).aicc < (
        auto_arima(flat, seasonal=False).aicc + 1e-6
    )


@pytest.mark.parametrize(
    ("model", "params", "message"),
    [
        ("arima", {"order": [100_000, 1, 0]}, "order"),
        ("arima", {"order": [1, -1, 0]}, "order"),
        ("arima", {"seasonal_order": [0, 9, 1]}, "seasonal_order"),
        ("arima", {"order": [0, 2, 1], "constant": True}, "2 differences"),
        ("auto_arima", {"max_p": 60, "max_q": 60, "max_order": 99, "stepwise": False}, "limit"),
        ("auto_arima", {"D": 1, "seasonal": False}, "seasonal"),
    ],
)
def test_absurd_orders_are_refused_before_any_fit(model, params, message):
    with pytest.raises(InputError, match=message):
        resolve(ModelSpec(name=model, model=model, params=params))


@pytest.mark.parametrize(("season", "n"), [(24, 700), (52, 300), (168, 1200), (365, 1500)])
def test_at_a_long_season_auto_arima_keeps_the_season(season, n):
    pattern = np.resize(10 * np.random.default_rng(season).normal(size=season), n + season)
    forecast = auto_arima(task_of(100 + pattern[:n] + noise(n), season, season))
    assert f"[{season}]" in forecast.spec
    assert abs(forecast.mean - 100 - pattern[n:]).mean() < 1


def test_on_50_000_points_the_fit_recovers_the_model():
    shocks = np.random.default_rng(0).normal(size=50_000)
    y = lfilter([1, *[0] * 23, 0.4], [1, -0.7], shocks) + 100
    coef = auto_arima(task_of(y, season=24), d=0, criterion="bic").estimates().coef
    assert coef == pytest.approx({"ar1": 0.7, "sma1": 0.4, "intercept": 100}, abs=0.05)


@pytest.mark.parametrize(
    ("ar", "ma", "params"),
    [
        ([1, -0.5, 0.3], [1, 0.4], {"order": (2, 0, 1)}),
        ([1, -1, 0, 0, -1, 1], [1, -0.4, 0, 0, -0.6, 0.24],
         {"order": (0, 1, 1), "seasonal_order": (0, 1, 1)}),
    ],
)  # fmt: skip
def test_on_series_simulated_from_the_model_coverage_is_within_two_points(ar, ma, params):
    covered = []
    for y in lfilter(ma, ar, np.random.default_rng(0).normal(size=(1500, 412))):
        forecast = arima(task_of(y[:400], 12, 4, quantiles=(0.025, 0.1, 0.9, 0.975)), **params)
        lower, upper = forecast.quantiles[1::-1], forecast.quantiles[2:]
        covered.append((lower <= y[400:]) & (y[400:] <= upper))
    assert np.mean(covered, axis=(0, 2)) == pytest.approx([0.80, 0.95], abs=0.02)


def test_without_levels_there_are_no_intervals():
    assert airline(task_of(PASSENGERS)).quantiles is None


def test_simulated_paths_answer_a_shock_with_the_psi_weights():
    forecast = arima(task_of(noise(300).cumsum()), (1, 1, 1))
    estimates = forecast.estimates()
    ar = np.convolve([1, -estimates.coef["ar1"]], [1, -1])
    psi = arma2ma(ar, [1, estimates.coef["ma1"]], 12)
    paths = estimates.simulate(np.eye(12)[[0, 3]]) - forecast.mean
    np.testing.assert_allclose(paths, [psi, [0, 0, 0, *psi[:9]]], atol=1e-9)


def test_whatever_the_input_no_kernel_is_compiled_a_second_time():
    auto_arima(task_of(PASSENGERS))
    auto_arima(with_regressors(noise(10_100), x=noise(10_103, seed=1))).estimates()
    arima(task_of([1, 2, 4, 3], quantiles=(0.1, 0.9)), (0, 1, 0)).estimates()
    kernels = (
        maximise.highest_peak,
        search._improve,
        predict._solve,
        predict._restore,
        stationarity.kpss,
        stl._stl,
    )
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 6


def test_in_another_process_the_forecasts_have_the_same_bits():
    """After a cold start this process holds the code as compiled, and the other loads it."""
    script = (
        "from bench.core.contract import Task; from bench.data.builtin import load_builtin;"
        "from bench.models import arima;"
        "task = Task(load_builtin('air_passengers').values, 12, 12, quantiles=(0.1, 0.9));"
        "print([getattr(arima, name)(task).quantiles.tolist() for name in NAMES])"
    ).replace("NAMES", repr([model.__name__ for model in MODELS]))
    ours = [model(task_of(PASSENGERS, quantiles=(0.1, 0.9))).quantiles.tolist() for model in MODELS]
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == f"{ours}\n"
