"""Gathers a batch's forecasts in a worker, checks their values and measures their in-sample errors.

Only the copying is done fit by fit. The rest is done once, for the whole batch.
"""

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, offsets_of
from bench.core.contract import Forecast
from bench.core.forecasts import Forecasts, Status
from bench.runner.failures import Failure, one_line
from bench.runner.jobs import Batch

CROSSED = "its quantiles crossed, and were sorted"


class Collector:
    """Takes forecasts of the right shapes: a plugin's answer has been coerced by then."""

    def __init__(self, batch: Batch) -> None:
        self._batch, self._forecasts = batch, batch.pending()
        self._point, self._quantiles = self._forecasts.point, self._forecasts.quantiles
        self._worked: list[int] = []
        self._statistics: list[float] = []
        self._specs: list[str] = []
        self._in_sample: list[int] = []
        self._fitted: list[Floats] = []

    def add(self, fit: int, forecast: Forecast, seconds: float, warned: tuple[str, ...]) -> None:
        self._point[fit] = forecast.mean
        if forecast.quantiles is not None and self._batch.quantiles:
            self._quantiles[fit] = forecast.quantiles
        if forecast.fitted is not None:
            self._in_sample.append(fit)
            self._fitted.append(forecast.fitted)
        if forecast.notes or warned:
            lines = dict.fromkeys(one_line(str(line)) for line in (*forecast.notes, *warned))
            self._forecasts.message[fit] = "\n".join(filter(None, lines))
        self._worked.append(fit)
        self._statistics += seconds, forecast.loglik, forecast.aicc
        self._specs.append(forecast.spec)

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

        quantiles = self._quantiles
        given = ~np.isnan(quantiles).all(axis=2)
        self._refuse(~np.isfinite(self._point).all(axis=1), "a forecast that is NaN or infinite")
        unsound = given & ~np.isfinite(quantiles).all(axis=2)
        self._refuse(unsound.any(axis=1), "a quantile or interval bound that is NaN or infinite")
        self._sort_crossed(given)
        if self._in_sample:
            with np.errstate(all="ignore"):
                self._measure_fitted()
        return forecasts

    def _refuse(self, faulty: Bools, what: str) -> None:
        self._forecasts.fail(faulty & self._forecasts.ok, Status.INVALID, f"returned {what}")

    def _sort_crossed(self, given: Bools) -> None:
        """Sorting never moves quantiles further from the true ones (Chernozhukov et al., 2010)."""
        quantiles, messages = self._quantiles, self._forecasts.message
        crossed = (quantiles < np.fmax.accumulate(quantiles, axis=1)).any(axis=(1, 2))
        for fit in np.flatnonzero(crossed):
            quantiles[fit, given[fit]] = np.sort(quantiles[fit, given[fit]], axis=0)
            messages[fit] = f"{messages[fit]}\n{CROSSED}".lstrip()

    def _measure_fitted(self) -> None:
        """One-step errors over the observed values. A filled value is no truth to measure by."""
        forecasts, fits = self._forecasts, np.array(self._in_sample)
        windows = self._batch.folds[self._batch.fold[fits]]
        values = np.ascontiguousarray(self._batch.dataset.values, np.float64).data
        spans = zip(windows.start.tolist(), windows.end.tolist(), strict=True)
        y = np.frombuffer(b"".join([values[start:end] for start, end in spans]))
        lengths = windows.end - windows.start
        offsets = offsets_of(lengths)
        errors = np.concatenate(self._fitted)
        infinite = np.zeros(len(forecasts), bool)
        infinite[fits] = np.logical_or.reduceat(np.isinf(errors), offsets[:-1])
        np.abs(np.subtract(y, errors, out=errors), out=errors)

        def mean(terms: Floats, left_out: Bools) -> Floats:
            terms[left_out] = 0.0
            skipped = np.diff(np.searchsorted(np.flatnonzero(left_out), offsets))
            means = np.add.reduceat(terms, offsets[:-1]) / (lengths - skipped)
            return np.where(forecasts.ok[fits], means, np.nan)

        unknown = np.isnan(errors)
        forecasts.train_mae[fits] = mean(errors, unknown)
        forecasts.train_rmse[fits] = np.sqrt(mean(errors * errors, unknown))
        forecasts.train_mape[fits] = 100 * mean(np.abs(errors / y), unknown | (y == 0))
        self._refuse(infinite, "an infinite fitted value")
