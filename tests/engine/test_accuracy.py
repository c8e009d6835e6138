"""A sample of `python -m perf.accuracy`: the engine against R's forecast package."""

import pytest

from perf import accuracy


@pytest.mark.parametrize("model", accuracy.FIXED)
def test_on_m3_a_fixed_model_reaches_rs_likelihood_and_accuracy(model):
    sample = None if model in accuracy.SMOOTHING else 150
    subsets = [found for name in accuracy.M3 if (found := accuracy.outcomes(model, name, sample))]
    found = [one for subset in subsets for one in subset]
    assert len(found) >= 300
    assert accuracy.failures(found) == 0
    assert accuracy.reached(found) >= accuracy.LEAST_REACHED
    if model in accuracy.SMOOTHING:
        assert max(map(accuracy.excess_mase, subsets)) <= accuracy.MOST_EXCESS


@pytest.mark.parametrize("model", accuracy.AUTOMATIC)
@pytest.mark.parametrize("dataset", ["m3_yearly", "m3_quarterly", "m3_other", "m1_monthly"])
def test_on_a_competition_set_an_automatic_model_is_as_accurate_as_rs(model, dataset):
    found, theirs = accuracy.against_r(model, dataset)
    assert accuracy.mean_mase(found) <= accuracy.MOST_MASE_RATIO[model] * theirs


def test_on_a_sample_of_m3_monthly_auto_arima_mostly_picks_rs_orders():
    assert accuracy.same_form(accuracy.outcomes("auto_arima", "m3_monthly", sample=300)) >= 0.8
