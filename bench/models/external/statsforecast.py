"""Calls an estimator with statsforecast's interface: arrays in, and a mapping of arrays out."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from bench.core.contract import Task
from bench.models.external.answers import levels_for
from bench.models.params import parameters_of

_ONE_STEP_FITTED = frozenset(
    {"AutoCES", "AutoETS", "AutoTBATS", "SklearnModel"}
    | {"ConformalSeasonalPool", "HistoricAverage", "Naive", "RandomWalkWithDrift", "SeasonalNaive"}
    | {"ConstantModel", "CrostonClassic", "CrostonSBA", "TSB"}
    | {"SeasonalExponentialSmoothing", "SeasonalExponentialSmoothingOptimized"}
    | {"SimpleExponentialSmoothing", "SimpleExponentialSmoothingOptimized"}
)
"""The classes, with their subclasses, whose fitted values are one-step forecasts and come free.

Of the others, MSTL's and MFLES's look ahead, Theta's and UCM's begin with a burn-in of no fixed
length, GARCH's are simulated, and ADIDA's, IMAPA's and CrostonOptimized's cost a refit each.
"""
_ARIMA = frozenset({"ARIMA", "AutoARIMA"})
"""These have such fitted values too, after a start whose length only the fitted model knows."""


def has_interface(estimator: Any) -> bool:
    """Whether a class or object has `forecast(y, h)`, or `fit(y)` and `predict(h)`."""
    kind: type = estimator if isinstance(estimator, type) else type(estimator)
    if callable(getattr(kind, "forecast", None)):
        return True
    return callable(getattr(kind, "fit", None)) and _accepts(kind, "predict", "h")


def takes_regressors(estimator: Any) -> bool:
    """The library's own classes all accept X, and most ignore it."""
    kind: type = type(estimator)
    if not _library_bases(kind):
        return _accepts(kind, "forecast" if hasattr(kind, "forecast") else "fit", "X")
    inner = getattr(estimator, "trend_forecaster", None)
    undeclared = kind.__name__ == "AutoMFLES"  # it uses them, though `uses_exog` is false
    return estimator.uses_exog or undeclared or bool(inner and takes_regressors(inner))


class StatsforecastAdapter:
    """Gets one model's answers, and remembers if the model turns out to have no intervals."""

    def __init__(self) -> None:
        self._has_intervals = True

    def __call__(self, build: Callable[[], Any], task: Task) -> Any:
        if task.quantiles and self._has_intervals:
            try:
                return _answer(build(), task, levels_for(task.quantiles))
            except Exception as error:
                # Nothing but this refusal tells which models have no intervals of their own.
                if "`prediction_intervals`" not in str(error):
                    raise
                self._has_intervals = False
        return _answer(build(), task, None)


def _answer(estimator: Any, task: Task, level: list[float] | None) -> Any:
    kind: type = type(estimator)
    y = task.y.copy()  # the interface lets a model write to its input
    past = future = None
    if task.regressors is not None and task.future_regressors is not None:
        past, future = task.regressors.copy(), task.future_regressors.copy()
    is_arima = bool(_library_bases(kind) & _ARIMA)
    if hasattr(kind, "forecast") and not is_arima:
        # A user's class may well declare `fitted` and refuse it, so only the library is asked.
        fitted = bool(_library_bases(kind) & _ONE_STEP_FITTED) or None
        options = _accepted(kind, "forecast", X=past, X_future=future, level=level, fitted=fitted)
        return estimator.forecast(y, task.horizon, **options)
    estimator.fit(y, **_accepted(kind, "fit", X=past))
    answer = estimator.predict(h=task.horizon, **_accepted(kind, "predict", X=future, level=level))
    return {**answer, "fitted": _arima_fitted(estimator)} if is_arima else answer


def _arima_fitted(estimator: Any) -> Any:
    """One-step forecasts, less those that differencing uses up, which only repeat the data."""
    *_, season, differences, seasonal_differences = estimator.model_["arma"]
    fitted = np.array(estimator.predict_in_sample()["fitted"], np.float64)
    fitted[: differences + season * seasonal_differences] = np.nan
    return fitted


def _accepted(kind: type, method: str, **options: Any) -> dict[str, Any]:
    """The options that are set and that the method takes. A user's class may take fewer."""
    return {k: v for k, v in options.items() if v is not None and _accepts(kind, method, k)}


@cache
def _accepts(kind: type, method: str, name: str) -> bool:
    function = getattr(kind, method, None)
    parameters = parameters_of(function) if callable(function) else {}
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


@cache
def _library_bases(kind: type) -> frozenset[str]:
    """The names of a class and its bases, if its `forecast` is statsforecast's own. Else none."""
    module = getattr(getattr(kind, "forecast", None), "__module__", "")
    bases = kind.__mro__ if module.startswith("statsforecast.") else ()
    return frozenset(base.__name__ for base in bases)
