import json

import numpy as np
import pytest
from scipy import stats

from bench.core.calendar import Calendar
from bench.core.specs import DatasetSpec
from bench.diagnostics.decompose import decompose
from bench.diagnostics.examine import seasonal_table
from bench.diagnostics.series import single_series
from bench.engine.arima.stl import seasonal_strength

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

T = np.arange(96)
WAVE = 10 * np.sin(T * np.pi / 6)
SEASONAL = 100 + T + WAVE + np.random.default_rng(0).normal(size=96)
DECOMPOSITIONS = {"stl", "additive", "multiplicative"}


@pytest.mark.parametrize("count", [1, 2, 3, 5, 9, 10, 13, 24, 25])
def test_a_short_series_gets_a_forecast_and_a_reason_for_each_gap(record, count):
    found = record(SEASONAL[:count], 12)
    json.dumps(found, allow_nan=False)
    assert 80 < found["forecast"][0]["forecast"] < 140
    assert (found["tests"]["adf"]["statistic"] is None) == (count < 10)
    assert ("airline" in found["unfitted"]) == (count < 24)
    assert ("needs at least 24 values" in found["skipped"].get("stl", "")) == (count < 24)


@pytest.mark.parametrize("value", [7.3, 0.0])
def test_a_constant_series_is_forecast_as_such_and_nothing_is_tested(record, value):
    found = record(np.full(48, value), 12)
    assert [row["forecast"] for row in found["forecast"]] == pytest.approx([value] * 24)
    assert (found["d"], found["D"], found["suggested_orders"]) == (0, 0, [])
    assert all(model["loglik"] is model["aicc"] is None for model in found["models"])
    for key in ("boxcox", *DECOMPOSITIONS, "correlogram", "residuals"):
        assert "constant" in found["skipped"][key]
    assert all(test["p_value"] is None for test in found["tests"].values())


@pytest.mark.parametrize("y", [0.1 * T + 3, 50 + WAVE, 50 + WAVE + 0.3 * T])
def test_rounding_error_in_an_exact_pattern_is_not_tested_as_noise(record, y):
    found = record(y, 12)
    assert found["tests"]["adf"]["statistic"] is None
    assert {"differenced_correlogram", "residuals"} <= set(found["skipped"])
    assert found["forecast"][0]["forecast"] == pytest.approx(2 * y[-12] - y[-24])


def test_a_series_with_no_season_lacks_only_the_seasonal_parts(record, simulate):
    found = record(simulate(count=100), models=["airline", "1,0,0"])
    assert set(found["skipped"]) == DECOMPOSITIONS
    assert "no season" in found["unfitted"]["airline"]
    assert "airline" not in found["roster"]


def test_a_partly_negative_series_lacks_only_the_multiplicative_parts(record):
    found = record(SEASONAL - 140, 12)
    assert set(found["skipped"]) == {"boxcox", "multiplicative"}
    assert "cbrt" in found["skipped"]["boxcox"]


def test_gaps_are_counted_and_never_scored_and_a_spike_is_an_outlier(record):
    y = SEASONAL.copy()
    y[[5, 30, 31, 70]], y[50] = np.nan, 400
    found = record(y, 12, models="mean")
    (model,) = found["models"]
    assert (found["observations"], found["missing"]) == (92, 4)
    assert [(each["time"], each["value"]) for each in found["outliers"]] == [("51", 400)]
    assert model["errors"]["mae"] == pytest.approx(np.nanmean(np.abs(y - model["coef"]["mean"])))


def test_nonnegative_data_has_no_bound_below_zero(record):
    y = np.random.default_rng(0).poisson(0.5, 80)
    assert record(y)["forecast"][0]["lo_95"] < 0
    assert record(y, nonnegative=True)["forecast"][0]["lo_95"] == 0


def test_steady_noise_is_offered_no_transform_and_scipy_agrees_on_its_lambda(record):
    y = np.random.default_rng(0).normal(10, 2, 300)
    found, (_, lam, interval) = record(y, models="mean")["boxcox"], stats.boxcox(y, alpha=0.05)
    assert found["suggested"] is None
    assert [found["likelihood"], *found["likelihood_interval"]] == pytest.approx(
        [lam, *interval], abs=1e-3
    )


def test_classical_decompositions_recover_exact_seasons():
    additive, ratios = 100 + T + WAVE, 1 + WAVE / 50
    assert decompose(additive, additive, (12,))["additive"].seasonal[12] == pytest.approx(
        WAVE, abs=1e-9
    )
    assert decompose(80 * ratios, ratios, (12,))["multiplicative"].seasonal[12] == pytest.approx(
        ratios
    )


@pytest.mark.parametrize("season", [4, 7, 12, 24])
def test_the_strength_shown_is_the_one_that_decides_the_seasonal_difference(season):
    y = np.random.default_rng(season).normal(size=96) + np.sin(2 * np.pi * T / season)
    shown = decompose(y, y, (season,))["stl"].seasonal_strengths[season]
    assert shown == pytest.approx(seasonal_strength(y, season), abs=5e-4)


@pytest.mark.parametrize(
    ("calendar", "season", "first", "slot"),
    [
        (Calendar("month"), 12, "2020-04-01", "Apr"),
        (Calendar("month", 3), 4, "2020-07-01", "Q3"),
        (Calendar("week"), 52, "2020-12-28", "W53"),
        (Calendar("day"), 7, "2024-10-03", "Thu"),
        (Calendar("hour", timezone="Europe/Berlin"), 24, "2024-10-26T05:00", "07:00"),
        (Calendar("day"), 365, "2023-03-01", "1 Mar"),
        (Calendar("hour"), 168, "2024-10-26T05:00", "Sat 05:00"),
        (Calendar("month"), 5, "2020-04-01", "1"),
    ],
)
def test_seasonal_plots_place_a_value_by_its_date(dataset_of, calendar, season, first, slot):
    cycles = seasonal_table(
        single_series(dataset_of(np.arange(400), season, calendar, first), DatasetSpec(), 0), season
    )
    assert cycles.values[0, cycles.positions.index(slot)] == 0
    assert (np.diff(cycles.values[np.isfinite(cycles.values)]) > 0).all()
