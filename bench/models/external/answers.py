"""Turns whatever a foreign model returns into a Forecast, and prepares its regressors."""

from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Forecast, Task
from bench.core.errors import FitError


def as_forecast(answer: Any, task: Task, spec: str = "", notes: tuple[str, ...] = ()) -> Forecast:
    """Lengths and finiteness are left for the runner to check, as for a built-in."""
    if isinstance(answer, dict):
        return _from_mapping(answer, task, spec, notes)
    if not isinstance(answer, Forecast):
        return Forecast(_values(answer), spec=spec, notes=notes)
    own_notes = (answer.notes,) if isinstance(answer.notes, str) else answer.notes or ()
    return replace(
        answer,
        mean=_values(answer.mean),
        lower=_bounds(answer.lower, task),
        upper=_bounds(answer.upper, task),
        fitted=None if answer.fitted is None else _values(answer.fitted),
        spec=answer.spec or spec,
        notes=(*own_notes, *notes),
    )


def varying_regressors(task: Task) -> tuple[Task, tuple[str, ...]]:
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


def describe_fit(estimator: Any, task: Task) -> str:
    """The `spec` of an estimator's fit: its class, and the regressors that it was given."""
    regressors = f" with {', '.join(task.regressor_names)}" if task.regressor_names else ""
    return type(estimator).__name__ + regressors


def plain_levels(levels: tuple[float, ...]) -> list[float]:
    """80.0 as 80, since statsforecast names its bounds after the level as it was written."""
    return [int(level) if level == int(level) else level for level in levels]


def _from_mapping(
    answer: dict[str, Any], task: Task, spec: str, notes: tuple[str, ...]
) -> Forecast:
    """statsforecast's form: 'mean', 'fitted', 'lo-80' and 'hi-80'."""
    if "mean" not in answer:
        raise FitError(f"it returned a dict with no 'mean', only {', '.join(map(str, answer))}")
    lower = upper = None
    levels = plain_levels(task.levels)
    if levels and all(f"{side}-{level}" in answer for side in ("lo", "hi") for level in levels):
        lower, upper = (_floats([answer[f"{side}-{x}"] for x in levels]) for side in ("lo", "hi"))
    fitted = None if answer.get("fitted") is None else _values(answer["fitted"])
    return Forecast(_values(answer["mean"]), lower, upper, fitted, spec, notes=notes)


def _values(answer: Any) -> Floats:
    values = _floats(answer)
    is_column = values.ndim == 0 or values.ndim == 2 and values.shape[1] == 1
    return values.ravel() if is_column else values


def _bounds(answer: Any, task: Task) -> Floats | None:
    return None if answer is None or not task.levels else np.atleast_2d(_floats(answer))


def _floats(answer: Any) -> Floats:
    """Always a copy: the model may use its buffer again."""
    if type(answer) is np.ndarray and answer.dtype.kind == "f":
        return answer.astype(np.float64)
    if answer is None:
        raise FitError("it returned None, not forecasts. Is a `return` missing?")
    try:
        if np.iscomplexobj(answer):
            raise FitError("it returned complex numbers")
        if isinstance(answer, np.ndarray) and hasattr(answer, "filled"):  # a masked array
            answer = np.ma.filled(answer.astype(np.float64), np.nan)
        return np.array(answer, np.float64)
    except (TypeError, ValueError):
        raise FitError(f"it returned a {type(answer).__name__}, not an array of numbers") from None
