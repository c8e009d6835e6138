import pickle
import subprocess
import sys

import numpy as np
import pytest

from bench import InputError, Task
from bench.core.errors import Location
from bench.core.specs import ModelSpec, TransformSpec
from bench.models.catalogue import list_models
from bench.models.roster import resolve

LINES = {("models", 0): 3, ("models", 0, "params", "order"): 5, ("models", 0, "params", "ordr"): 6}
WHERE = Location("sales.yaml", LINES, ("models", 0))


def refusal(model, **params):
    with pytest.raises(InputError) as caught:
        resolve(ModelSpec("entry", model, params, where=WHERE))
    return str(caught.value)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("holtwinters", "holt_winters"),
        ("ensembel", "ensemble"),
        ("Theta", "theta"),
        ("AutoETS", "statsforecast:AutoETS"),
        ("NaiveForecaster", "sktime:NaiveForecaster"),
        ("statsforecast:AutoEts", "AutoETS"),
        ("sktime:NaiveForcaster", "NaiveForecaster"),
    ],
)
def test_unknown_model_gets_its_line_and_a_suggestion(written, meant):
    message = refusal(written)
    assert message.startswith("sales.yaml, line 3: ")
    assert message.endswith(f"Did you mean '{meant}'?")


@pytest.mark.parametrize("model", ["arima", "statsforecast:ARIMA", "sktime:SARIMAX"])
def test_misspelt_parameter_gets_its_own_line_and_a_suggestion(model):
    message = refusal(model, ordr=[1, 1, 1])
    assert message.startswith("sales.yaml, line 6: ")
    assert message.endswith("has no parameter 'ordr'. Did you mean 'order'?")


@pytest.mark.parametrize("order", [[1, 1], [1, -1, 1], [1, 1, 1, 1], "two", [1.5, 0, 0]])
def test_value_of_the_wrong_kind_is_refused_with_its_line(order):
    assert refusal("arima", order=order).startswith("sales.yaml, line 5: arima cannot take")


def test_missing_parameter_is_named():
    assert "needs the parameter 'window_size'" in refusal("statsforecast:WindowAverage")


@pytest.mark.parametrize("model", [3, ["naive"], dict, lambda: 0, lambda y, h: y[-h:]])
def test_what_is_no_model_is_refused(model):
    assert "Task" in refusal(model)


@pytest.mark.parametrize(
    ("model", "params", "needs"),
    [
        ("holt_winters", {}, True),
        ("airline", {}, True),
        ("ets", {"form": "MAdM"}, True),
        ("ets", {"form": "AAdN"}, False),
        ("ets", {}, False),
        ("arima", {"order": [0, 1, 1], "seasonal_order": [0, 1, 0]}, True),
        ("arima", {"order": [0, 1, 1], "seasonal_order": [0, 0, 0]}, False),
        ("seasonal_naive", {}, False),
        ("statsforecast:MSTL", {}, True),
        ("statsforecast:MSTL", {"season_length": [5, 20]}, False),
    ],
)
def test_only_fixed_seasonal_forms_need_a_season(model, params, needs):
    assert resolve(ModelSpec("entry", model, params)).needs_season is needs


def test_transform_is_applied_after_a_round_trip_through_pickle():
    model = resolve(ModelSpec("entry", "mean", transform=(TransformSpec("log"),)))
    task = Task(np.array([1.0, 10.0, 100.0]), 2)
    model(task)
    assert pickle.loads(pickle.dumps(model))(task).mean == pytest.approx([10, 10])


def test_entry_that_opts_out_sees_no_regressors():
    def count(task):
        return [len(task.regressor_names) + (task.future_regressors is not None)]

    x = np.arange(4.0)[:, None]
    task = Task(np.ones(3), 1, regressors=x[:3], future_regressors=x[3:], regressor_names=("x",))
    assert resolve(ModelSpec("entry", count))(task).mean == 2
    assert resolve(ModelSpec("entry", count, regressors=False))(task).mean == 0


def test_bootstrap_gives_intervals_to_a_plugin_that_has_none():
    model = resolve(ModelSpec("entry", lambda task: np.zeros(task.horizon), intervals="bootstrap"))
    forecast = model(Task(np.tile([-1.0, 1.0], 30), 2, quantiles=(0.1, 0.9)))
    assert forecast.quantiles.tolist() == [[-1, -1], [1, 1]]


def test_every_listed_model_has_a_source_and_a_description():
    listed = {info.name: info for info in list_models()}
    assert {"naive", "auto_arima", "ensemble", "select", "theta", "sktime:Name"} <= listed.keys()
    assert all(info.source and info.description for info in listed.values())
    assert "order" in listed["arima"].parameters


def test_listing_and_resolving_import_no_heavy_library():
    code = """
import sys
from bench.core.specs import ModelSpec
from bench.models.catalogue import list_models
from bench.models.roster import resolve
list_models()
for model in ("auto_arima", "ets", lambda task: task.y):
    resolve(ModelSpec("entry", model))
print(*{"numba", "pandas", "sktime", "statsforecast"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_chronos_without_its_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "chronos", None)
    assert refusal("chronos:amazon/chronos-2").endswith('pip install ".[chronos]"')
