"""A sample of `python -m perf.accuracy`: the engine against R's forecast package."""

import pytest

from perf import accuracy


@pytest.mark.parametrize("model", accuracy.FIXED)
def test_on_a_sample_of_m3_a_fixed_model_reaches_rs_likelihood(model):
    found = [one for name in accuracy.M3 for one in accuracy.outcomes(model, name, sample=150)]
    assert len(found) >= 300
    assert accuracy.failures(found) == 0
    assert accuracy.reached(found) >= accuracy.LEAST_REACHED


@pytest.mark.parametrize("model", accuracy.AUTOMATIC)
@pytest.mark.parametrize("dataset", ["m3_yearly", "m3_quarterly", "m3_other", "m1_monthly"])
def test_on_a_competition_set_an_automatic_model_is_as_accurate_as_rs(model, dataset):
    found, theirs = accuracy.against_r(model, dataset)
    assert accuracy.mean_mase(found) <= accuracy.MOST_MASE_RATIO[model] * theirs


def test_on_a_sample_of_m3_monthly_auto_arima_mostly_picks_rs_orders():
    assert accuracy.same_form(accuracy.outcomes("auto_arima", "m3_monthly", sample=300)) >= 0.8
