"""The one place where whatever an external model returns becomes a checked Forecast.

A result has float64 copies of the right shapes, with any bounds as rows of `quantiles`. Whether
its point forecast and fitted values are finite is left to the runner, which checks many at once.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Forecast, Panel, Task, bounds_of
from bench.core.errors import FitError, InvalidForecast
from bench.core.text import listed, plural

_KEYS = ["unique_id", "ds"]
_POINT_COLUMNS = ("mean", "forecast")
_BOUND = re.compile(r"(?:.+-)?(lo|hi)[-_](\d+(?:\.\d+)?)")
_QUANTILE = re.compile(r"(?:q_?)?(0?\.\d+)")


def as_forecast(answer: Any, task: Task, spec: str = "", notes: tuple[str, ...] = ()) -> Forecast:
    """One series' answer: values, a Forecast, or a dict as statsforecast's models return.

    `spec` stands in where the answer has none, and `notes` are added to its own.
    """
    if isinstance(answer, dict):
        answer = _from_mapping(answer, task)
    elif not isinstance(answer, Forecast):
        return Forecast(_point(answer, task), spec=spec, notes=notes)
    try:
        own_notes = (answer.notes,) if isinstance(answer.notes, str) else answer.notes or ()
        notes = (*map(str, own_notes), *notes)
        loglik, aicc = float(answer.loglik), float(answer.aicc)
    except (TypeError, ValueError) as error:
        raise InvalidForecast(f"returned no usable Forecast: {error}") from None
    return Forecast(
        _point(answer.mean, task),
        quantiles=_quantiles(answer, task),
        fitted=_fitted(answer.fitted, task),
        spec=str(answer.spec or spec),
        loglik=loglik,
        aicc=aicc,
        notes=notes,
        estimates=answer.estimates,
    )


def as_forecasts(answer: Any, panel: Panel, spec: str = "") -> list[Forecast | FitError]:
    """A panel model's answer, as an entry for each of `panel.ids`.

    A fault in one series' part fails that series alone. A fault in the whole is raised.
    """
    forecasts: list[Forecast | FitError] = []
    for part, task in zip(_by_series(answer, panel), panel.tasks, strict=True):
        try:
            forecasts.append(part if isinstance(part, FitError) else as_forecast(part, task, spec))
        except InvalidForecast as error:
            forecasts.append(error)
    return forecasts


def levels_for(quantiles: Iterable[float]) -> list[float]:
    """The central intervals that have these quantiles as bounds, with 0 for the median.

    80.0 is given as 80, since Nixtla's libraries name a bound after the level as it was written.
    """
    levels = sorted({round(abs(200 * quantile - 100), 9) for quantile in quantiles})
    return [int(level) if level == int(level) else level for level in levels]


# One series.


def _point(values: Any, task: Task) -> Floats:
    point = _vector(values, "forecast")
    if point.ndim > 1:
        raise _wrong_shape("forecast", point.shape, (task.horizon,))
    if len(point) != task.horizon:
        raise InvalidForecast(
            f"returned {plural(len(point), 'value')} where an array of {task.horizon} is needed, "
            "one for each step"
        )
    return point


def _fitted(values: Any, task: Task) -> Floats | None:
    if values is None:
        return None
    fitted = _vector(values, "fitted")
    if fitted.shape != (task.y.size,):  # no lengths in the message, so that equal ones group
        raise InvalidForecast("returned fitted values that are not one for each training value")
    return fitted


def _quantiles(answer: Forecast, task: Task) -> Floats | None:
    """A row for each of the task's quantiles, all NaN for one that the answer does not give."""
    if not task.quantiles:
        return None
    rows = np.full((len(task.quantiles), task.horizon), np.nan)
    if task.levels and not (answer.lower is None and answer.upper is None):
        lower, upper = (_bounds(getattr(answer, side), side, task) for side in ("lower", "upper"))
        _check_bounds(lower, upper)
        at = np.searchsorted(task.quantiles, [bounds_of(level) for level in task.levels])
        rows[at[:, 0]], rows[at[:, 1]] = lower, upper
    if answer.quantiles is not None:
        quantiles = _matrix(answer.quantiles, "quantile", rows.shape)
        given = ~np.isnan(quantiles).all(axis=1)
        if not np.isfinite(quantiles[given]).all():
            raise InvalidForecast("returned a quantile that is NaN or infinite")
        rows[given] = quantiles[given]
    return None if np.isnan(rows).all() else rows


def _bounds(values: Any, side: str, task: Task) -> Floats:
    if values is None:
        raise InvalidForecast(f"returned intervals with no {side} bounds")
    return _matrix(values, f"{side} bound", (len(task.levels), task.horizon))


def _check_bounds(lower: Floats, upper: Floats) -> None:
    if not (np.isfinite(lower).all() and np.isfinite(upper).all()):
        raise InvalidForecast("returned an interval bound that is NaN or infinite")
    if (lower > upper).any():
        raise InvalidForecast("returned a lower bound above its upper bound")


def _from_mapping(answer: dict[str, Any], task: Task) -> Forecast:
    """statsforecast's form: 'mean', 'fitted', and pairs such as 'lo-80' and 'hi-80'."""
    if "mean" not in answer:
        raise InvalidForecast(f"returned a dict with no 'mean', only {listed(answer)}")
    rows = np.full((len(task.quantiles), task.horizon), np.nan)
    for row, quantile in zip(rows, task.quantiles, strict=True):
        (level,) = levels_for([quantile])
        if (low := f"lo-{level}") in answer and (high := f"hi-{level}") in answer:
            lower = _matrix(answer[low], "lower bound", (1, task.horizon))
            upper = _matrix(answer[high], "upper bound", (1, task.horizon))
            _check_bounds(lower, upper if level else lower)  # the median's may differ by rounding
            row[:] = lower if quantile <= 0.5 else upper
    return Forecast(answer["mean"], fitted=answer.get("fitted"), quantiles=rows)


# A panel.


def _by_series(answer: Any, panel: Panel) -> list[Any]:
    """The part of an answer that belongs to each of `panel.ids`, still unchecked."""
    if _is_pandas(answer):
        return _from_frame(answer, panel)
    if isinstance(answer, Mapping):
        return _by_id(answer, panel)
    if isinstance(answer, Forecast):
        return _from_forecast(answer, panel)
    if isinstance(answer, list | tuple) and not all(map(np.isscalar, answer)):
        return _one_each(answer, "forecasts", panel)
    values, shape = _floats(answer, "forecast"), (len(panel.ids), panel.horizon)
    if values.ndim < 2 and 1 in shape and values.size == max(shape):
        values = values.reshape(shape)
    if values.shape != shape:
        raise InvalidForecast(
            f"returned forecast values of shape {values.shape} where {shape} is needed: a row for "
            "each of panel.ids, and a column for each step"
        )
    return list(values)


def _by_id(answer: Mapping[Any, Any], panel: Panel) -> list[Any]:
    by_text = {str(name): part for name, part in answer.items()}
    if by_text.keys().isdisjoint(panel.ids):
        raise InvalidForecast(
            f"returned forecasts for {listed(by_text, 3)}, and for none of panel.ids"
        )
    absent = InvalidForecast("returned no forecast for this series")
    return [by_text.get(name, absent) for name in panel.ids]


def _from_forecast(answer: Forecast, panel: Panel) -> list[Any]:
    """A Forecast whose arrays each have a first axis of series."""
    arrays = {
        name: _one_each(values, f"rows of `{name}`", panel)
        for name in ("lower", "upper", "quantiles", "fitted")
        if (values := getattr(answer, name)) is not None
    }
    parts = _by_series(answer.mean, panel)
    for at, part in enumerate(parts):
        if not isinstance(part, FitError):
            own = {name: rows[at] for name, rows in arrays.items()}
            if isinstance(part, Forecast):  # from a frame, which may hold quantiles too
                own = {"quantiles": part.quantiles, **own, "mean": part.mean}
            parts[at] = replace(answer, **{"mean": part, **own})
    return parts


def _one_each(parts: Any, what: str, panel: Panel) -> list[Any]:
    if _is_pandas(parts):
        return _from_frame(parts, panel)
    count = len(parts) if hasattr(parts, "__len__") else 1
    if count != len(panel.ids) or not isinstance(parts, Iterable):
        raise InvalidForecast(
            f"returned {count:,} {what} where {len(panel.ids):,} are needed, one for each of "
            "panel.ids"
        )
    return list(parts)


def _from_frame(frame: Any, panel: Panel) -> list[Any]:
    """A long frame keyed by `unique_id` and `ds`, or a wide one with the ids as its index.

    Rows are never taken by position, since pandas sorts them in ways that are easy to miss.
    """
    import pandas as pd

    frame = frame.to_frame("mean") if frame.ndim == 1 else frame
    if keys := [key for key in _KEYS if key in frame.index.names and key not in frame.columns]:
        frame = frame.reset_index(keys)
    if not set(_KEYS) <= set(frame.columns):
        labelled = not isinstance(frame.index, pd.RangeIndex) and frame.index.is_unique
        wide = frame.set_index("unique_id") if "unique_id" in frame.columns else frame
        if not (wide.index.is_unique and (labelled or wide is not frame)):
            raise InvalidForecast(
                "returned a frame without the columns `unique_id` and `ds`. Start from "
                "panel.future, or return an array with a row for each of panel.ids"
            )
        return _by_id(dict(zip(wide.index, wide.to_numpy(), strict=True)), panel)
    point, quantile_columns = _value_columns(frame, panel)
    rows = _rows_of_future(frame, panel)
    shape = (len(panel.ids), len(panel.quantiles), panel.horizon)
    mean, quantiles = _floats(frame[point], "forecast")[rows], np.full(shape, np.nan)
    for at, quantile in enumerate(panel.quantiles):
        if quantile in quantile_columns:
            quantiles[:, at] = _floats(frame[quantile_columns[quantile]], "quantile")[rows]
    incomplete = InvalidForecast("returned a frame that lacks some of this series' future times")
    return [
        Forecast(mean[at], quantiles=quantiles[at]) if complete else incomplete
        for at, complete in enumerate((rows >= 0).all(axis=1))
    ]


def _value_columns(frame: Any, panel: Panel) -> tuple[Any, dict[float, Any]]:
    """A long frame's column of point forecasts, and its column for each quantile that it has."""
    quantiles, others = {}, []
    for column in frame.columns:
        if bound := _BOUND.fullmatch(str(column)):
            quantiles[bounds_of(float(bound[2]))[bound[1] == "hi"]] = column
        elif quantile := _QUANTILE.fullmatch(str(column)):
            quantiles[round(float(quantile[1]), 12)] = column
        elif column not in (*_KEYS, *panel.tasks[0].regressor_names, *panel.static):
            others.append(column)
    candidates = [column for column in others if column in _POINT_COLUMNS] or others
    if len(candidates) != 1:
        found = f"the columns {listed(candidates)}" if candidates else "no column"
        raise InvalidForecast(
            f"returned a frame with {found} for the point forecast. Name one column `mean`"
        )
    return candidates[0], quantiles


def _rows_of_future(frame: Any, panel: Panel) -> Any:
    """(series, steps): the frame's row for each point to forecast, or -1 where it has none."""
    import pandas as pd

    wanted = np.concatenate([task.future_times for task in panel.tasks])
    times = frame["ds"]
    if isinstance(times.dtype, pd.DatetimeTZDtype):
        times = times.dt.tz_convert(None)
    keys = pd.MultiIndex.from_arrays([frame["unique_id"].astype(str), times])
    if not keys.is_unique:
        raise InvalidForecast("returned a frame with several rows for one `unique_id` and `ds`")
    ids = np.repeat(np.array(panel.ids, object), panel.horizon)
    rows = keys.get_indexer(pd.MultiIndex.from_arrays([ids, wanted]))
    if (rows < 0).all():
        raise InvalidForecast(
            "returned a frame with none of the `unique_id` and `ds` of panel.future"
        )
    return rows.reshape(len(panel.ids), panel.horizon)


def _is_pandas(answer: Any) -> bool:
    return hasattr(answer, "reset_index")  # which spares importing pandas to ask


# Arrays.


def _vector(values: Any, what: str) -> Floats:
    """The values, with a single number or a single column made one-dimensional."""
    array = _floats(values, what)
    return array.ravel() if array.ndim == 0 or array.shape[1:] == (1,) else array


def _matrix(values: Any, what: str, shape: tuple[int, ...]) -> Floats:
    array = np.atleast_2d(_floats(values, what))
    if array.shape != shape:
        raise _wrong_shape(what, array.shape, shape)
    return array


def _wrong_shape(what: str, found: tuple[int, ...], needed: tuple[int, ...]) -> InvalidForecast:
    return InvalidForecast(f"returned {what} values of shape {found} where {needed} is needed")


def _floats(values: Any, what: str) -> Floats:
    """Always a copy, since the model may use its buffer again. A masked value becomes NaN."""
    if type(values) is np.ndarray and values.dtype.kind == "f":
        return values.astype(np.float64)
    if values is None:
        raise InvalidForecast("returned None, not forecasts. Is a `return` missing?")
    try:
        array = np.ma.asarray(values)
        if array.dtype.kind in "fiubO":
            return np.asarray(np.ma.filled(array.astype(np.float64), np.nan))
    except (TypeError, ValueError):
        kind = type(values).__name__
        raise InvalidForecast(f"returned a {kind}, not an array of numbers") from None
    kind = "text" if array.dtype.kind in "US" else array.dtype.name
    raise InvalidForecast(f"returned {what} values of type {kind}, not real numbers")
