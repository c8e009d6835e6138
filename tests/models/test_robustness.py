"""The automatic models on shapes that competitions lack. `python -m perf.robustness` has more."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bench
from bench.core.contract import Task
from bench.core.errors import FitError
from bench.core.specs import TransformSpec
from bench.models.arima import arima, auto_arima
from bench.models.ets import ets, ets_blend, ses
from bench.models.outliers import find_outliers
from bench.models.transforms import forecast_transformed
from perf import robustness, shapes

automatic = pytest.mark.parametrize(
    "model", robustness.AUTOMATIC.values(), ids=robustness.AUTOMATIC
)
searching = pytest.mark.parametrize(
    "model", robustness.SEARCHING.values(), ids=robustness.SEARCHING
)


def after(transform, model, task):
    return forecast_transformed(model, task, (TransformSpec(transform),), False)


@automatic
def test_on_every_shape_and_after_every_transform_forecasts_have_a_plausible_size(model):
    for seed, transform in enumerate(robustness.TRANSFORMS):
        every = shapes.CURVES + shapes.ROUGH
        series = [each for shape in every for each in robustness.made_up(shape, 3, seed)]
        assert robustness.sizes(model, series, transform).max() <= robustness.PLAUSIBLE_SIZE


@automatic
@pytest.mark.parametrize("transform", ["", "log"])
def test_curves_with_a_steep_start_do_not_run_away(model, transform):
    curves = [each for shape in shapes.CURVES for each in robustness.made_up(shape, 15)]
    assert robustness.runaway_share(model, curves, transform) == 0


def test_a_decay_is_continued():
    y = np.rint(100 + 10_000 / np.arange(1, 74) + np.random.default_rng(0).normal(0, 0.5, 73))
    assert auto_arima(Task(y[:61], 12, 12)).mean == pytest.approx(y[61:], rel=0.1)


@searching
def test_steep_growth_is_still_followed_beyond_all_earlier_values(model):
    y = 100 * 1.15 ** np.arange(24) * np.random.default_rng(0).lognormal(0, 0.01, 24)
    assert model(Task(y, 12)).mean[-1] > 2 * y[-1]


@automatic
def test_the_horizon_does_not_change_the_choice(model):
    for shape in shapes.CURVES + shapes.ROUGH:
        ((task, _),) = robustness.made_up(shape, 1)
        short, long = (model(replace(task, horizon=horizon)) for horizon in (1, 40))
        assert short.spec == long.spec and short.mean[0] == pytest.approx(long.mean[0])


@pytest.mark.parametrize("model", [ets, ets_blend])
def test_noisy_nights_do_not_set_the_level_of_hourly_counts(model):
    y = np.loadtxt(Path(__file__).with_name("hourly_counts.txt"))
    series = [robustness.Holdout(Task(y[:-n], 24, 24), y[-n:][:24]) for n in (24, 48, 72, 96)]
    error = partial(robustness.scaled_error, holdouts=series)
    assert error(model) < 1.1 * error(partial(ets, form="AZA"))
    assert error(partial(ets, form="MAM")) > 5  # the form with the lowest AICc


@searching
def test_on_sparse_sales_the_forecast_is_never_zero_and_beats_zero(model):
    series = list(robustness.made_up(shapes.sparse_sales, 100))
    error = partial(robustness.scaled_error, holdouts=series, power=2)
    assert error(model) < min(error(robustness.always_zero), 1.03 * error(ses))
    live = [each for each in series if each.task.y[-12:].any()]
    assert all(mean.mean() > 0 for _, mean in robustness.forecasts(model, live))


@searching
def test_a_few_rising_sales_are_no_trend(model):
    y = np.array([0.0] * 20 + [1, 0, 0, 0, 2, 0, 3])
    assert model(Task(y, 12, 12)).mean.max() <= 3


@searching
def test_an_item_that_sells_only_in_its_season_keeps_that_season(model):
    year = np.array([0.0] * 9 + [20, 60, 100])
    y = np.random.default_rng(0).poisson(np.tile(year, 3)).astype(float)
    assert model(Task(y, 12, 12)).mean == pytest.approx(year, abs=20)


def test_one_large_return_leaves_the_mean_unless_told_otherwise():
    y = np.rint(np.random.default_rng(0).normal(400, 20, 48))
    y[20] = -9_000
    assert auto_arima(Task(y, 3, 12)).mean == pytest.approx(y.mean())
    assert not auto_arima(Task(y, 3, 12), constant=False).mean.any()


@pytest.mark.parametrize("unit", [1e-3, 1e4])
def test_after_a_log_the_unit_does_not_change_auto_arimas_choice(unit):
    for y in np.random.default_rng(0).lognormal(0, 0.3, (10, 60)):
        plain, other = (after("log", auto_arima, Task(y * k, 6, 12)) for k in (1, unit))
        assert plain.spec == other.spec and other.mean / unit == pytest.approx(plain.mean, rel=1e-4)


def test_clean_leaves_a_late_shift_in_level_alone():
    y = np.repeat([400.0, 2_000], [22, 4]) + np.random.default_rng(0).normal(size=26)
    assert find_outliers(y, 1)[1] == pytest.approx(y, abs=5)


def calls(weeks, seed=0):
    """Every four hours, with another daily pattern at weekends, and a noise of sd 2."""
    week = np.concatenate([[20, 20, 100, 120, 90, 40]] * 5 + [[20, 20, 30, 50, 60, 50]] * 2)
    return np.tile(week, weeks) + np.random.default_rng(seed).normal(0, 2, 42 * weeks)


def test_with_the_week_as_a_further_season_arima_is_left_with_the_noise(tmp_path):
    frame = pd.DataFrame({"ds": pd.date_range("2024-01-01", periods=210, freq="4h"), "y": calls(5)})
    frame.to_csv(tmp_path / "calls.csv", index=False)
    flat = {"order": [0, 0, 0]}
    config = {
        "datasets": [{"name": "calls", "path": str(tmp_path / "calls.csv"), "season": [6, 42]}],
        "split": {"horizon": 21, "origins": 2},
        "metrics": ["mae"],
        "models": [
            "auto_arima",
            {"name": "asked", "model": "arima", "params": flat | {"fourier": 21}},
            {"name": "unasked", "model": "arima", "params": flat},
        ],
    }
    run = bench.run(config, out=tmp_path / "run", jobs=1, cache=False, report=False)
    mae = run.leaderboard.set_index("model").mae
    assert max(mae["auto_arima"], mae["asked"]) < 2.2 and mae["unasked"] > 20
    with_terms = run.fits[run.fits.spec.str.endswith("Fourier terms for 42")]
    assert set(with_terms.model) == {"auto_arima", "asked"}


def test_fourier_terms_count_towards_the_variance():
    widths = [
        np.ptp(auto_arima(Task(y, 1, 6, seasons=(6, 42), quantiles=(0.1587, 0.8413))).quantiles)
        for y in (calls(4, seed) for seed in range(20))
    ]
    assert np.mean(widths) / 2 == pytest.approx(2, rel=0.1)


def test_noise_and_a_window_under_two_cycles_get_no_fourier_terms():
    rng = np.random.default_rng(0)
    for y in (rng.normal(size=420), rng.normal(size=420).cumsum(), calls(2)[1:], np.ones(420)):
        task = Task(y, 6, 6, seasons=(6, 42))
        assert auto_arima(task).spec == auto_arima(replace(task, seasons=())).spec


def test_fourier_terms_have_the_least_squares_coefficients_beside_a_regressor():
    rng, t = np.random.default_rng(0), np.arange(1, 207)
    x = rng.normal(size=(206, 1))
    columns = np.column_stack([t**0, x, np.sin(2 * np.pi * t / 50), np.cos(2 * np.pi * t / 50)])
    y = columns[:200] @ [10, 1, 3, -2] + rng.normal(size=200)
    task = Task(y, 6, 7, seasons=(7, 50, 365), regressors=x[:200], future_regressors=x[200:])
    result = arima(task, (0, 0, 0), fourier=1)
    expected = np.linalg.lstsq(columns[:200], y, rcond=None)[0]
    names = ["intercept", "x1", "S1-50", "C1-50"]
    assert result.estimates().coef == pytest.approx(dict(zip(names, expected, strict=True)))
    assert result.mean == pytest.approx(columns[200:] @ expected)
    assert result.spec.endswith("Fourier terms for 50, regressors: x1")
    assert "Season 365 has no Fourier terms" in result.notes[0]


@pytest.mark.parametrize(("seasons", "fourier"), [((6,), 2), ((6, 42), (2, 3))])
def test_fourier_terms_for_a_season_that_is_not_listed_fail_with_the_fix(seasons, fourier):
    with pytest.raises(FitError, match="season: "):
        arima(Task(calls(3), 1, 6, seasons=seasons), fourier=fourier)
