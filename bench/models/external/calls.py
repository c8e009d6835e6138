"""How a worker calls an external model, for each interface that one may have."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from bench.core.contract import Forecast, Panel, Task
from bench.core.errors import FitError
from bench.models.external import sktime, statsforecast
from bench.models.external.answers import as_forecast, as_forecasts
from bench.models.external.pickling import Pickled
from bench.models.external.plugins import dereferenced
from bench.models.external.recipes import SEASON_KEYS, Recipe, describe, fresh
from bench.models.external.snapshot import Snapshot
from bench.models.model import Forecaster, PanelForecaster
from bench.models.params import takes_panel

Interface = Literal["task", "statsforecast", "sktime", "panel", "panel_estimator"]
"""`task` and `panel` are called with one of those. A panel estimator has `fit` and `predict`."""


@dataclass(frozen=True)
class Call:
    """What a worker is to call, and how."""

    interface: Interface
    target: Any
    """A Recipe for a class, a Reference to a plugin, or the function or object itself."""
    params: dict[str, Any] = field(default_factory=dict)
    """A function's keyword arguments. Those of a class are in its recipe."""


def interface_of(target: Any) -> Interface | None:
    """How a function, a class or an object is to be called, or None if it is no model."""
    is_class = inspect.isclass(target)
    if hasattr(target, "predict") and takes_panel(getattr(target, "fit", None)):
        return "panel_estimator"
    if sktime.has_interface(target):
        return "sktime"
    if statsforecast.has_interface(target):
        return "statsforecast"
    is_callable = "__call__" in dir(target) if is_class else callable(target)
    if not is_callable or hasattr(target, "get_class_tag"):  # sktime's transformers are callable
        return None
    return "panel" if takes_panel(target.__call__ if is_class else target) else "task"


def load_forecaster(pickled: Pickled, snapshot: Snapshot | None) -> Forecaster | PanelForecaster:
    """Unpickle a Call, import what it names, and return the function that makes it."""
    if snapshot is not None:
        forecaster: Callable[[Any], Any] = snapshot.call(load_forecaster, pickled, None)
        return partial(snapshot.call, forecaster)
    call: Call = pickled.load()
    target = dereferenced(call.target)
    if isinstance(target, Recipe):
        target.load()
    match call.interface:
        case "task":
            return partial(_call_with_task, target, call.params)
        case "panel":
            return partial(_call_with_panel, target, call.params)
        case "panel_estimator":
            return _FitOnce(target)
        case "statsforecast":
            return partial(_call_estimator, statsforecast.StatsforecastAdapter(), target)
        case "sktime":
            return partial(_call_estimator, sktime.forecast, target)


def _call_with_task(target: Any, params: dict[str, Any], task: Task) -> Forecast:
    function, arguments = fresh((target, params), task.season, task.seed)
    # The answer is checked against a task that the function has not had its hands on.
    return as_forecast(function(replace(task), **arguments), task)


def _call_with_panel(
    target: Any, params: dict[str, Any], panel: Panel
) -> Sequence[Forecast | FitError]:
    function, arguments = fresh((target, params), panel.seasons[0], panel.seed)
    return as_forecasts(function(panel, **arguments), panel)


class _FitOnce:
    """Fits a panel estimator to the first panel that it can, and only predicts for later ones."""

    def __init__(self, target: Any) -> None:
        self._target = target
        self._fitted: Any = None

    def __call__(self, panel: Panel) -> Sequence[Forecast | FitError]:
        if self._fitted is None:
            estimator = fresh(self._target, panel.seasons[0], panel.seed)
            estimator.fit(panel)
            self._fitted = estimator
        spec = describe(self._target, panel.seasons[0])
        return as_forecasts(self._fitted.predict(panel), panel, spec)


def _call_estimator(
    adapter: Callable[[Callable[[], Any], Task], Any], target: Any, task: Task
) -> Forecast:
    """`adapter` takes a function that builds the estimator, and the task, and gives its answer."""
    task, notes = _without_constant_regressors(task.with_indicators())
    answer = adapter(partial(fresh, target, task.season, task.seed), task)
    spec = describe(target, task.season)
    if task.regressor_names:
        spec += f" with {', '.join(task.regressor_names)}"
    # An object runs as its owner built it, since a default of 1 cannot be told from a chosen one.
    key = next((key for key in SEASON_KEYS if np.array_equal(getattr(target, key, 0), 1)), None)
    if key and task.season > 1:
        note = f"the object has {key}=1, and the season is {task.season}"
        notes += (f"{note}; its class would be given that",)
    return as_forecast(answer, task, spec, notes)


def _without_constant_regressors(task: Task) -> tuple[Task, tuple[str, ...]]:
    """The task less any regressor that is constant in training, and a note for each of those."""
    if task.regressors is None or task.future_regressors is None:
        return task, ()
    varies = np.ptp(task.regressors, axis=0) > 0
    names = np.array(task.regressor_names, object)
    kept = replace(
        task,
        regressors=task.regressors[:, varies] if varies.any() else None,
        future_regressors=task.future_regressors[:, varies] if varies.any() else None,
        regressor_names=tuple(names[varies]),
    )
    return kept, tuple(
        f"regressor '{name}' is constant, and was dropped" for name in names[~varies]
    )
