"""Gathers a batch's forecasts in a worker, checks their values and measures their in-sample errors.

Only the copying is done fit by fit. The rest is done for many fits at once.
"""

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, offsets_of
from bench.core.contract import Forecast
from bench.core.forecasts import Forecasts, Status
from bench.runner.failures import Failure, one_line
from bench.runner.jobs import PENDING, Batch

CROSSED = "its quantiles crossed, and were sorted"
VALUES_AT_ONCE = 30_000
"""How many training values are worked on together: few enough to stay in the processor's cache."""


class Collector:
    """The forecasts of one batch. It checks no shapes, since a plugin's answer is coerced first."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._forecasts = batch, batch.pending()
        self._point, self._quantiles = self._forecasts.point, self._forecasts.quantiles
        self._worked: list[int] = []
        self._statistics: list[float] = []
        self._specs: list[str] = []
        self._values = np.ascontiguousarray(batch.dataset.values, np.float64).data
        self._windows = batch.folds[batch.fold]
        self._unmeasured: list[tuple[int, Floats]] = []
        self._unmeasured_values = 0
        self._infinite = np.zeros(len(batch.fold), bool)

    def add(self, fit: int, forecast: Forecast, seconds: float, warned: tuple[str, ...]) -> None:
        self._copy(fit, forecast, warned)
        self._worked.append(fit)
        self._statistics += seconds, forecast.loglik, forecast.aicc
        self._specs.append(forecast.spec)
        if forecast.fitted is not None:
            self._unmeasured.append((fit, forecast.fitted))
            self._unmeasured_values += len(forecast.fitted)
            if self._unmeasured_values > VALUES_AT_ONCE:
                self._measure_waiting()

    def add_stack(self, fits: Ints, y: Floats, forecast: Forecast, seconds: float) -> None:
        """Take the forecast of a stack, whose rows are these fits. They share the seconds."""
        forecasts = self._forecasts
        self._copy(fits, forecast, ())
        forecasts.status[fits], forecasts.spec[fits] = Status.OK, forecast.spec
        forecasts.seconds[fits] = seconds / len(fits)
        if forecast.fitted is not None:
            self._measure(fits, y.ravel(), forecast.fitted.ravel())

    def pending(self) -> Bools:
        """Which fits have neither failed nor been part of a stack."""
        return np.asarray(self._forecasts.status == PENDING)

    def _copy(self, fits: int | Ints, forecast: Forecast, warned: tuple[str, ...]) -> None:
        self._point[fits] = forecast.mean
        if forecast.quantiles is not None and self._batch.quantiles:
            self._quantiles[fits] = forecast.quantiles
        if forecast.notes or warned:
            lines = dict.fromkeys(one_line(str(line)) for line in (*forecast.notes, *warned))
            self._forecasts.message[fits] = "\n".join(filter(None, lines))

    def fail(self, fits: int | Ints, failure: Failure, seconds: float) -> None:
        self._forecasts.fail(fits, *failure)
        self._forecasts.seconds[fits] = seconds

    def finish(self) -> Forecasts:
        forecasts, worked = self._forecasts, np.array(self._worked, np.int64)
        forecasts.status[worked] = Status.OK
        # Equal texts become one object, which a pickle then holds once.
        specs = {spec: one_line(spec) for spec in set(self._specs)}
        forecasts.spec[worked] = [specs[spec] for spec in self._specs]
        seconds, loglik, aicc = np.array(self._statistics, np.float64).reshape(-1, 3).T
        forecasts.seconds[worked] = seconds
        forecasts.loglik[worked], forecasts.aicc[worked] = loglik, aicc
        self._measure_waiting()

        quantiles = self._quantiles
        given = np.asarray(~np.isnan(quantiles).all(axis=2))
        self._refuse(~np.isfinite(self._point), "a forecast that is NaN or infinite")
        unsound = given[..., None] & ~np.isfinite(quantiles)
        self._refuse(unsound, "a quantile or interval bound that is NaN or infinite")
        self._sort_crossed(given)
        self._refuse(self._infinite, "an infinite fitted value")
        return forecasts

    def _refuse(self, faulty: Bools, what: str) -> None:
        """Fail each fit that has any value marked. `faulty` has a row for each fit."""
        if faulty.any():
            fits = faulty.reshape(len(faulty), -1).any(axis=1) & self._forecasts.ok
            self._forecasts.fail(np.flatnonzero(fits), Status.INVALID, f"returned {what}")

    def _sort_crossed(self, given: Bools) -> None:
        """Sorting never moves quantiles further from the true ones (Chernozhukov et al., 2010)."""
        quantiles, messages = self._quantiles, self._forecasts.message
        crossed = (quantiles < np.fmax.accumulate(quantiles, axis=1)).any(axis=(1, 2))
        for fit in np.flatnonzero(crossed):
            quantiles[fit, given[fit]] = np.sort(quantiles[fit, given[fit]], axis=0)
            messages[fit] = f"{messages[fit]}\n{CROSSED}".lstrip()

    def _measure_waiting(self) -> None:
        if self._unmeasured:
            fits = np.array([fit for fit, _ in self._unmeasured])
            starts, ends = self._windows.start[fits].tolist(), self._windows.end[fits].tolist()
            parts = [self._values[start:end] for start, end in zip(starts, ends, strict=True)]
            fitted = np.concatenate([fitted for _, fitted in self._unmeasured])
            self._measure(fits, np.frombuffer(b"".join(parts)), fitted)
            self._unmeasured, self._unmeasured_values = [], 0

    @np.errstate(all="ignore")
    def _measure(self, fits: Ints, y: Floats, fitted: Floats) -> None:
        """One-step errors over the observed values. A filled value is no truth to measure by.

        `y` and `fitted` hold the fits' training windows end to end.
        """
        forecasts, lengths = self._forecasts, self._windows.end[fits] - self._windows.start[fits]
        offsets = offsets_of(lengths)
        if (infinite := np.isinf(fitted)).any():
            self._infinite[fits] = np.logical_or.reduceat(infinite, offsets[:-1])

        def mean(terms: Floats, left_out: Ints) -> Floats:
            terms[left_out] = 0.0
            skipped = np.diff(np.searchsorted(left_out, offsets))
            return np.add.reduceat(terms, offsets[:-1]) / (lengths - skipped)

        errors = np.abs(y - fitted)
        is_unknown = np.isnan(errors)
        unknown = np.flatnonzero(is_unknown)
        forecasts.train_mae[fits] = mean(errors, unknown)
        forecasts.train_rmse[fits] = np.sqrt(mean(errors * errors, unknown))
        undefined = np.flatnonzero(is_unknown | (y == 0))
        forecasts.train_mape[fits] = 100 * mean(np.abs(errors / y), undefined)
