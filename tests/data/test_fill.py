import numpy as np
import pytest

from bench.core.errors import FitError
from bench.data.fill import fill_missing, fill_regressors

STEPS = np.arange(35)
WEEK = np.array([0, 1, 3, 2, 8, 20, -5.0])[STEPS % 7]


@pytest.mark.parametrize("y", [50 + 2 * STEPS + WEEK, WEEK - STEPS, 1.05**STEPS * (WEEK + 6)])
def test_a_trend_and_a_season_are_recovered_even_in_long_gaps(y):
    holed = np.where(np.isin(STEPS, [5, 11, 12, 13, 14, 26]), np.nan, y)
    np.testing.assert_allclose(fill_missing(holed, 7), y, atol=1e-9)
    assert np.isnan(holed).sum() == 6


def test_with_no_season_a_gap_is_a_straight_line_and_the_ends_are_level():
    y = np.array([np.nan, 1, np.nan, np.nan, 4, np.nan])
    assert fill_missing(y, 1).tolist() == fill_missing(y, 12).tolist() == [1, 1, 2, 3, 4, 4]


@pytest.mark.parametrize("least", [0, 0.01])
def test_a_fill_keeps_the_sign_of_the_data(least):
    rng = np.random.default_rng(0)
    for _ in range(200):
        y = least + rng.poisson(0.5, 30) * rng.lognormal(0, 2, 30)
        y[rng.choice(30, 12)] = np.nan
        filled = fill_missing(y, 7)
        assert np.isfinite(filled).all() and (filled > 0 if least else filled >= 0).all()


def test_a_window_with_no_value_fails_the_fit():
    with pytest.raises(FitError):
        fill_missing(np.full(3, np.nan), 1)


def test_no_future_regressor_reaches_the_training_window():
    nan = np.nan
    train = np.array([[nan, nan], [2, nan], [nan, nan]])
    filled, future = fill_regressors(train, np.array([[nan, 7], [9, nan]]))
    assert filled.tolist() == [[2, 0], [2, 0], [2, 0]]
    assert future.tolist() == [[2, 7], [9, 7]]
