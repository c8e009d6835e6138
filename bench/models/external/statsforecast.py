"""Calls an estimator with statsforecast's interface: arrays in, and a mapping of arrays out."""

from collections.abc import Callable
from functools import cache
from typing import Any

from bench.core.contract import Forecast, Task
from bench.models.external.answers import (
    as_forecast,
    describe_fit,
    plain_levels,
    varying_regressors,
)
from bench.models.params import parameters_of

_NO_CHEAP_FIT = frozenset(
    ("ADIDA", "CrostonOptimized", "IMAPA", "MSTL", "SeasonalWindowAverage", "WindowAverage")
)
"""Their fitted values cost a refit at every point, or do not exist. MSTL's look ahead."""


def has_interface(estimator: Any) -> bool:
    """Whether a class or object has `forecast(y, h)`, or `fit(y)` and `predict(h)`."""
    kind: type = estimator if isinstance(estimator, type) else type(estimator)
    if callable(getattr(kind, "forecast", None)):
        return True
    return callable(getattr(kind, "fit", None)) and _accepts(kind, "predict", "h")


def takes_regressors(estimator: Any) -> bool:
    """The library's own classes all accept X, and most ignore it."""
    kind: type = type(estimator)
    if not _is_librarys(kind):
        return _accepts(kind, "forecast" if hasattr(kind, "forecast") else "fit", "X")
    inner = getattr(estimator, "trend_forecaster", None)
    return exogenous(kind.__name__, estimator.uses_exog) or bool(inner and takes_regressors(inner))


def exogenous(name: str, uses_exog: bool) -> bool:
    return uses_exog or name == "AutoMFLES"  # which uses them without saying so


class StatsforecastAdapter:
    def __init__(self, build: Callable[[int, int], Any]) -> None:
        self._build = build
        self._has_intervals = True

    def __call__(self, task: Task) -> Forecast:
        task, notes = varying_regressors(task)
        estimator = self._build(task.season, task.seed)
        try:
            answer = _answer(estimator, task, task.levels if self._has_intervals else ())
        except Exception as error:
            # Nothing but this refusal tells which models have no intervals of their own.
            if not task.levels or "`prediction_intervals`" not in str(error):
                raise
            self._has_intervals = False
            answer = _answer(self._build(task.season, task.seed), task, ())
        return as_forecast(answer, task, describe_fit(estimator, task), notes)


def _answer(estimator: Any, task: Task, levels: tuple[float, ...]) -> Any:
    kind: type = type(estimator)
    y = task.y.copy()  # the interface lets a model write to its input
    past = future = None
    if task.regressors is not None and task.future_regressors is not None:
        past, future = task.regressors.copy(), task.future_regressors.copy()
    level = plain_levels(levels) if levels else None
    if hasattr(kind, "forecast"):
        fitted = _has_cheap_fit(kind) or None
        options = _offer(kind, "forecast", X=past, X_future=future, level=level, fitted=fitted)
        return estimator.forecast(y, task.horizon, **options)
    estimator.fit(y, **_offer(kind, "fit", X=past))
    return estimator.predict(h=task.horizon, **_offer(kind, "predict", X=future, level=level))


def _offer(kind: type, method: str, **options: Any) -> dict[str, Any]:
    """The options that are set and that the method takes. A user's class may take fewer."""
    return {k: v for k, v in options.items() if v is not None and _accepts(kind, method, k)}


@cache
def _accepts(kind: type, method: str, name: str) -> bool:
    function = getattr(kind, method, None)
    parameters = parameters_of(function) if callable(function) else {}
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _is_librarys(kind: type) -> bool:
    module = getattr(getattr(kind, "forecast", None), "__module__", "")
    return module.startswith("statsforecast.")


@cache
def _has_cheap_fit(kind: type) -> bool:
    """A user's class may well declare `fitted` and refuse it, so only the library is asked."""
    return _is_librarys(kind) and _NO_CHEAP_FIT.isdisjoint(base.__name__ for base in kind.__mro__)
