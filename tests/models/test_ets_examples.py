"""The classic series against R's forecast package. Where the fits differ, ours is the likelier."""

import numpy as np
import pytest
from scipy.optimize import minimize

from bench.core.contract import Task
from bench.data.builtin import load_builtin
from bench.models.ets import ets, holt, holt_winters, ses

PASSENGERS = load_builtin("air_passengers").values
BIRTHS = Task(load_builtin("ny_births").values, 12, 12)
BIRTHS_1952 = [23.798, 22.270, 24.775, 22.646, 23.988, 24.737]
BIRTHS_1952 += [26.276, 25.816, 25.210, 25.199, 23.162, 24.707]


def rmse(errors):
    return np.sqrt(np.mean(errors**2))


def test_on_births_ses_has_rs_fit_and_errors():
    result = ses(BIRTHS)
    found = result.loglik, rmse(BIRTHS.y - result.fitted), rmse(BIRTHS_1952 - result.mean)
    assert found == pytest.approx((-168.69, 1.227, 1.218), rel=5e-4)


@pytest.mark.parametrize(
    ("model", "spec", "loglik", "in_sample"),
    [(holt, "ETS(A,A,N)", -168.67, 1.227), (holt_winters, "ETS(A,A,A)", -115.90, 0.589)],
)
def test_on_births_a_trend_fits_a_little_better_than_rs(model, spec, loglik, in_sample):
    result = model(BIRTHS)
    assert result.spec == spec
    assert loglik < result.loglik < loglik + 1
    assert 0.99 * in_sample < rmse(BIRTHS.y - result.fitted) < in_sample


def test_on_births_the_chosen_form_has_a_true_likelihood_that_beats_rs_choice():
    def minus_loglik(point):
        """ETS(M,N,A) as the book has it, with seasonal states that sum to zero."""
        alpha, gamma, level, *season = *point, -sum(point[3:])
        means = np.empty(72)
        for t, value in enumerate(BIRTHS.y):
            means[t] = level + season[t % 12]
            level += alpha * (value - means[t])
            season[t % 12] += gamma * (value - means[t])
        return 36 * np.log(np.sum((BIRTHS.y / means - 1) ** 2)) + np.log(means).sum()

    bounds = [(0, 1), (0, 1), (20, 30)] + [(-5, 5)] * 11
    peak = minimize(minus_loglik, [0.5, 0.1, 25] + [0] * 11, bounds=bounds)
    result = ets(BIRTHS)
    assert result.spec == "ETS(M,N,A)"
    assert result.loglik == pytest.approx(-peak.fun, abs=0.005)
    assert result.aicc == pytest.approx(2 * peak.fun + 2 * 15 * 72 / (72 - 15 - 1), abs=0.01)
    assert result.aicc < 277.13  # R's, for ETS(A,A,A)


def test_air_passengers_has_an_aicc_no_worse_than_rs():
    task = Task(PASSENGERS, 12, 12)
    result = ets(task)
    assert result.spec == "ETS(M,A,M)" and result.aicc < 1391
    assert ets(task, "MAdM").aicc <= 1400.64  # R's choice, and its AICc
    assert holt_winters(task, "multiplicative").loglik >= -682.4
