"""Collects a batch's forecasts, checks them, and measures their in-sample errors.

Only the copying is done fit by fit. The rest is done once, for the whole batch.
"""

from typing import Any

import numpy as np

from bench.core.arrays import Floats, offsets_of
from bench.core.contract import Forecast
from bench.core.errors import plural
from bench.core.results import Status
from bench.runner.batch import PENDING, Batch, Outcomes
from bench.runner.messages import one_line

_FLOAT = np.dtype(np.float64)


class _Invalid(Exception):
    """An answer of the wrong form."""


class Answers:
    def __init__(self, batch: Batch) -> None:
        windows, fits = batch.windows, len(batch)
        self._batch = batch
        self._outcomes = Outcomes.pending(fits, windows.steps, len(batch.levels))
        self._mean, self._lower, self._upper = self._outcomes.paths(windows.steps)
        self._mean_shape, self._bounds_shape = self._mean.shape[1:], self._lower.shape[1:]
        self._has_bounds = np.zeros(fits, bool)
        self._offsets = offsets_of((windows.end - windows.start)[batch.window])
        self._edges = self._offsets.tolist()
        self._fitted = np.full(self._edges[-1], np.nan)
        self._worked: list[int] = []
        self._figures: list[float] = []
        self._specs: list[str] = []

    def add(self, fit: int, forecast: Forecast, seconds: float, warned: tuple[str, ...]) -> None:
        """Copies at once, because a model may write its next answer into the same arrays."""
        try:
            self._mean[fit] = _numbers(forecast.mean, self._mean_shape, "forecast")
            if forecast.fitted is not None:
                first, stop = self._edges[fit], self._edges[fit + 1]
                self._fitted[first:stop] = _numbers(forecast.fitted, (stop - first,), "fitted")
            if self._batch.levels and not (forecast.lower is None and forecast.upper is None):
                self._add_bounds(fit, forecast)
            figures = seconds, float(forecast.loglik), float(forecast.aicc)
            spec = str(forecast.spec)
            if forecast.notes or warned:
                self._add_notes(fit, forecast.notes, warned)
        except _Invalid as error:
            self.fail(fit, Status.INVALID, str(error), seconds)
        except Exception as error:
            self.fail(
                fit, Status.INVALID, one_line(f"returned no usable Forecast: {error}"), seconds
            )
        else:
            self._worked.append(fit)
            self._figures += figures
            self._specs.append(spec)

    def fail(self, fit: int, status: Status, message: str, seconds: float) -> None:
        self._outcomes.status[fit], self._outcomes.message[fit] = status, message
        self._outcomes.seconds[fit] = seconds

    def finish(self) -> Outcomes:
        outcomes, worked = self._outcomes, np.array(self._worked, np.int64)
        outcomes.status[worked] = Status.OK
        # Equal texts become one object, which a pickle then holds once.
        specs = {spec: one_line(spec) for spec in set(self._specs)}
        outcomes.spec[worked] = [specs[spec] for spec in self._specs]
        figures = np.reshape(self._figures, (-1, 3)).T
        for name, column in zip(("seconds", "loglik", "aicc"), figures, strict=True):
            outcomes.figure(name)[worked] = column
        with np.errstate(all="ignore"):
            self._check_values()
            self._measure_fitted(int(np.count_nonzero(outcomes.status != PENDING)))
        return outcomes

    def _add_bounds(self, fit: int, forecast: Forecast) -> None:
        for name, bounds in (("lower", self._lower), ("upper", self._upper)):
            given = getattr(forecast, name)
            if given is None:
                raise _Invalid(f"returned intervals with no {name} bounds")
            if len(self._batch.levels) == 1 and np.ndim(given) == 1:
                given = [given]
            bounds[fit] = _numbers(given, self._bounds_shape, f"{name} bound")
        self._has_bounds[fit] = True

    def _add_notes(self, fit: int, notes: Any, warned: tuple[str, ...]) -> None:
        lines = [notes] if isinstance(notes, str) else notes or ()
        distinct = dict.fromkeys(one_line(str(line)) for line in (*lines, *warned))
        self._outcomes.message[fit] = "\n".join(filter(None, distinct))

    def _check_values(self) -> None:
        finite_bounds = (np.isfinite(self._lower) & np.isfinite(self._upper)).all(axis=(1, 2))
        infinite_fitted = np.logical_or.reduceat(np.isinf(self._fitted), self._offsets[:-1])
        faults = {
            "returned a forecast that is NaN or infinite": ~np.isfinite(self._mean).all(axis=1),
            "returned an interval bound that is NaN or infinite": self._has_bounds & ~finite_bounds,
            "returned a lower bound above its upper bound": (self._lower > self._upper).any((1, 2)),
            "returned an infinite fitted value": infinite_fitted,
        }
        status = self._outcomes.status
        for message, faulty in faults.items():
            invalid = faulty & (status == Status.OK)
            status[invalid], self._outcomes.message[invalid] = Status.INVALID, message

    def _measure_fitted(self, tried: int) -> None:
        """Over the observed values: a filled one is no truth to be measured against."""
        windows, window = self._batch.windows, self._batch.window[:tried]
        values, firsts = windows.values.data, self._offsets[:tried]
        spans = zip(windows.start[window].tolist(), windows.end[window].tolist(), strict=True)
        y = np.frombuffer(b"".join([values[start:end] for start, end in spans]))
        errors = self._fitted[: len(y)]
        np.abs(np.subtract(y, errors, out=errors), out=errors)
        unknown = np.isnan(errors)
        errors[unknown] = 0.0
        lengths = np.diff(firsts, append=len(y))

        def mean(terms: Floats, left_out: Any) -> Floats:
            skipped = np.diff(np.searchsorted(np.flatnonzero(left_out), self._offsets[: tried + 1]))
            return np.add.reduceat(terms, firsts) / (lengths - skipped)

        figure = self._outcomes.figure
        figure("train_mae")[:tried] = mean(errors, unknown)
        figure("train_rmse")[:tried] = np.sqrt(mean(errors * errors, unknown))
        unknown |= y == 0
        np.abs(np.divide(errors, y, out=errors), out=errors)
        errors[unknown] = 0.0
        figure("train_mape")[:tried] = 100 * mean(errors, unknown)


def _numbers(given: Any, shape: tuple[int, ...], what: str) -> Floats:
    if type(given) is np.ndarray and given.dtype is _FLOAT and given.shape == shape:
        return given
    array = np.ma.asarray(given)
    if array.dtype.kind not in "fiubO":
        raise _Invalid(f"returned {what} values of type {array.dtype.name}, not real numbers")
    if array.shape == shape:
        return np.ma.filled(array.astype(np.float64), np.nan)
    if what == "fitted":  # No lengths here: they differ by fold, and equal messages are grouped.
        raise _Invalid("returned fitted values that are not one for each training value")
    if len(shape) == 1 and array.ndim <= 1:
        got = plural(array.size, "value") if array.ndim else "a single number"
        raise _Invalid(f"returned {got} where an array of {shape[0]} is needed, one for each step")
    raise _Invalid(f"returned {what} values of shape {array.shape} where {shape} is needed")
