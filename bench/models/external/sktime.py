"""Calls an estimator with sktime's interface: `fit(y, X, fh)` and `predict(fh, X)` on pandas."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.core.contract import Forecast, Task
from bench.core.errors import Location
from bench.core.tracebacks import describe_error
from bench.models.params import parameters_of

_PERIODS = {
    "second": "s",
    "minute": "min",
    "hour": "h",
    "day": "D",
    "business_day": "B",
    "week": "W",
    "month": "M",
}
_LONGER = {"3M": "Q", "12M": "Y"}
_WEEK_ENDS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
"""The last day of a week that starts on Monday, Tuesday and so on."""


def has_interface(estimator: Any) -> bool:
    """Whether a class or object has `fit` and `predict(fh)`."""
    predict = getattr(estimator, "predict", None)
    return hasattr(estimator, "fit") and callable(predict) and "fh" in parameters_of(predict)


def takes_regressors(estimator: Any) -> bool:
    if hasattr(estimator, "get_tag"):
        return _tag(estimator, "capability:exogenous")
    return "X" in parameters_of(estimator.fit)


def require_dependencies(estimator: Any, where: Location) -> set[str]:
    """The optional packages that a class or object needs. Refuses it if any is missing."""
    if not hasattr(estimator, "get_class_tag"):
        return set()
    from packaging.requirements import Requirement
    from sktime.utils.dependencies import _check_soft_dependencies

    is_class = isinstance(estimator, type)
    tags = estimator.get_class_tags() if is_class else estimator.get_tags()
    needed = tags.get("python_dependencies") or []
    choices = [  # where a requirement is a list, any one of it will do
        [each] if isinstance(each, str) else list(each)
        for each in ([needed] if isinstance(needed, str) else needed)
    ]
    missing = [each[0] for each in choices if not _check_soft_dependencies([each], severity="none")]
    if missing:
        name = (estimator if is_class else type(estimator)).__name__
        command = " ".join(f'"{requirement}"' for requirement in missing)
        raise where.error(
            f"{name} needs {' and '.join(missing)}, which sktime does not install. "
            f"Run: pip install {command}"
        )
    return {Requirement(requirement).name for each in choices for requirement in each}


def forecast(build: Callable[[], Any], task: Task) -> Forecast:
    with warnings.catch_warnings():
        # Deprecated by pandas, but on business-day timestamps sktime's trends count weekends.
        warnings.filterwarnings("ignore", r"Period(Dtype\[B\]| with BDay)", FutureWarning)
        return _forecast(build(), task)


def _forecast(estimator: Any, task: Task) -> Forecast:
    import pandas as pd

    index, size = _time_index(task), len(task.y)
    past, future = {}, {}
    if task.regressors is not None:
        names = list(task.regressor_names)
        past["X"] = pd.DataFrame(task.regressors, index[:size], names, copy=True)
        future["X"] = pd.DataFrame(task.future_regressors, index[size:], names, copy=True)
    future["fh"] = np.arange(1, task.horizon + 1)
    if hasattr(estimator, "get_tag") or "fh" in parameters_of(estimator.fit):
        past["fh"] = future["fh"]
    estimator.fit(pd.Series(task.y, index[:size], copy=True), **past)
    mean = estimator.predict(**future)
    if not task.quantiles or not _tag(estimator, "capability:pred_int"):
        return Forecast(mean)
    try:
        frame = estimator.predict_quantiles(alpha=list(task.quantiles), **future)
        quantiles = frame.sort_index(axis=1).to_numpy(np.float64).T
    except Exception as error:  # the point forecast stands, whatever the intervals lack
        return Forecast(mean, notes=(f"No intervals: {describe_error(error)}",))
    if not np.isfinite(quantiles).all():
        return Forecast(mean, notes=("No intervals: some bounds are NaN or infinite.",))
    return Forecast(mean, quantiles=quantiles)


def _time_index(task: Task) -> Any:
    """The training and future times as periods: on timestamps, some forecasters go wrong."""
    import pandas as pd

    calendar, size = task.calendar, len(task.y) + task.horizon
    if not calendar.dated or calendar.open_steps or not len(task.times):
        return pd.RangeIndex(size)
    start = pd.Timestamp(task.times[0])
    frequency = f"{calendar.every}{_PERIODS[calendar.unit]}"
    if calendar.unit == "week":
        frequency += f"-{_WEEK_ENDS[start.weekday()]}"
    return pd.period_range(start, periods=size, freq=_LONGER.get(frequency, frequency))


def _tag(estimator: Any, name: str) -> bool:
    return hasattr(estimator, "get_tag") and bool(estimator.get_tag(name, False, raise_error=False))
