"""Forecasts beside their actuals: what a metric is computed from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench.core.arrays import Bools, Floats, Ints, cell_totals
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Backtest, Forecasts, Status
from bench.scoring import references
from bench.scoring.subperiods import Subperiods

ROUNDING = 1e-13
"""Changes this small beside a series' values are floating-point residue, so its history is flat."""


@dataclass(frozen=True)
class Points:
    """Some models' forecasts for some folds. Arrays broadcast to (folds, models, horizon)."""

    dataset: Dataset
    folds: Folds
    forecast: Floats
    probabilities: tuple[float, ...]
    quantiles: Floats
    """(folds, models, probabilities, horizon)"""
    steps: Bools | None = None
    """Which steps of the horizon are scored. By default, all."""
    hindsight: bool = True
    """Whether a series' later values may decide which points count: they can show that its history
    was flat but for rounding, or that it left that history's scale behind."""
    subperiods: Subperiods | None = None
    """The subperiods that all blocks of a backtest share. By default, these folds get their own."""

    @classmethod
    def of(cls, dataset: Dataset, folds: Folds, models: Sequence[Forecasts]) -> "Points":
        """The forecasts as they are, NaN where a fit failed. Each has a row for each of `folds`."""
        forecast = np.stack([each.point for each in models], axis=1)
        quantiles = np.stack([each.quantiles for each in models], axis=1)
        return cls(dataset, folds, forecast, models[0].probabilities, quantiles)

    @classmethod
    def without_quantiles(cls, dataset: Dataset, folds: Folds, forecast: Floats) -> "Points":
        """Point forecasts (folds, models, horizon) with no quantiles."""
        return cls(dataset, folds, forecast, (), np.empty((*forecast.shape[:2], 0, folds.horizon)))

    def with_fallback(self, failed: Bools) -> "Points":
        """These points, with the fallback forecast where `failed` (folds, models) is true."""
        rows = np.flatnonzero(failed.any(axis=1))
        if not len(rows):
            return self
        forecast, quantiles = self.forecast.copy(), self.quantiles.copy()
        stand_ins = references.fallback(self.dataset, self.folds[rows], self.probabilities)
        row, model = np.nonzero(failed[rows])
        forecast[rows[row], model], quantiles[rows[row], model] = (each[row] for each in stand_ins)
        return replace(self, forecast=forecast, quantiles=quantiles)

    def followed_by(self, others: "Points") -> "Points":
        """These models, and then those of other points on the same folds."""
        return replace(
            self,
            forecast=np.concatenate((self.forecast, others.forecast), axis=1),
            quantiles=np.concatenate((self.quantiles, others.quantiles), axis=1),
        )

    @cached_property
    def seasonal_naive(self) -> "Points":
        """The same points with the fallback forecast as their one model."""
        point, quantiles = references.fallback(self.dataset, self.folds, self.probabilities)
        return replace(self, forecast=point[:, None], quantiles=quantiles[:, None])

    @cached_property
    def naive2(self) -> "Points":
        """The same points with the M4 competition's benchmark as their one model."""
        point = references.naive2(self.dataset, self.folds)[:, None]
        return replace(self, forecast=point, quantiles=np.full_like(self.quantiles[:, :1], np.nan))

    @cached_property
    def first_folds(self) -> Ints:
        """Where each series' folds start."""
        return self.folds.first_of_series

    @cached_property
    def fold_counts(self) -> Ints:
        """How many folds each series has."""
        return np.diff(self.first_folds, append=len(self.folds))

    def sum_by_series(self, by_fold: Floats) -> Floats:
        """Series with as many folds are summed together, several times as fast as by `reduceat`."""
        sums = np.empty((len(self.first_folds), *by_fold.shape[1:]), by_fold.dtype)
        for series, folds in self._folds_by_count:
            sums[series] = np.einsum("sf...->s...", by_fold.take(folds, axis=0))
        return sums

    @cached_property
    def _folds_by_count(self) -> list[tuple[Ints, Ints]]:
        """For each number of folds, the series that have it, and a row of folds for each."""
        groups = {n: np.flatnonzero(self.fold_counts == n) for n in np.unique(self.fold_counts)}
        return [(own, self.first_folds[own, None] + np.arange(n)) for n, own in groups.items()]

    def repeat_by_fold(self, by_series: np.ndarray) -> np.ndarray:
        return np.repeat(by_series, self.fold_counts, axis=0)

    @cached_property
    def subperiod(self) -> Ints:
        """Each point's subperiod: (folds, horizon)."""
        return self._subperiods.of_points(self.folds)

    def count_by_subperiod(self, counted: Bools | bool = True) -> Floats:
        """(series, horizon, subperiods): how many of the `counted` points (folds, horizon)."""
        shape = (len(self.first_folds), self.folds.horizon, self._subperiods.count)
        rows = self.folds.series_number[:, None] * shape[1] + np.arange(shape[1])
        return cell_totals(
            (shape[0] * shape[1], shape[2]), (rows, self.subperiod), counted
        ).reshape(shape)

    def excess_by_subperiod(self, values: Floats, by_step: Floats) -> Floats:
        """(series, models, subperiods): the sums of `values`, less what is usual at their steps.

        `by_step` is `sum_by_series(values)`. Errors grow with the step, and the first and last
        subperiods hold other steps than the rest, which is no change over time.
        """
        usual = by_step @ self._subperiod_shares
        if usual.shape[-1] == 1:
            return np.zeros_like(usual)
        size = len(usual) * usual.shape[-1]
        sums = [np.bincount(self._cells, each.ravel(), size) for each in values.swapaxes(0, 1)]
        return np.asarray(np.reshape(sums, (len(sums), len(usual), -1)).swapaxes(0, 1) - usual)

    @cached_property
    def _subperiods(self) -> Subperiods:
        return self.subperiods or Subperiods.of(self.folds, self.steps)

    @cached_property
    def _subperiod_shares(self) -> Floats:
        return self.count_by_subperiod() / self.fold_counts[:, None, None]

    @cached_property
    def _cells(self) -> Ints:
        """Each point's place in a flat table of series by subperiods."""
        return (self.folds.series_number[:, None] * self._subperiods.count + self.subperiod).ravel()

    @cached_property
    def actual(self) -> Floats:
        """NaN where the value is missing, lies past the end of its series, or is not scored."""
        rows = self.folds.test_rows
        inside = rows < self.dataset.offsets[self.folds.series + 1, None]
        if self.steps is not None:
            inside &= self.steps
        return np.where(inside, self.dataset.values.take(rows, mode="clip"), np.nan)[:, None]

    @cached_property
    def weight(self) -> Floats | None:
        """What a unit is worth at each point, if the dataset has a `weight`."""
        weights = self.dataset.weights
        return None if weights is None else weights.take(self.folds.test_rows, mode="clip")[:, None]

    @cached_property
    def observed(self) -> Bools:
        return ~np.isnan(self.actual)

    @cached_property
    def error(self) -> Floats:
        return self.actual - self.forecast

    @cached_property
    def absolute_error(self) -> Floats:
        return np.abs(self.error)

    def quantile(self, probability: float) -> Floats:
        return self.quantiles[:, :, self.probabilities.index(round(probability, 12))]

    @cached_property
    def scale(self) -> Floats:
        """The seasonal naive's in-sample MAE in each fold. NaN where the history is flat."""
        return self._in_sample_error(power=1)

    @cached_property
    def squared_scale(self) -> Floats:
        """The same for its mean squared error."""
        return self._in_sample_error(power=2)

    def _in_sample_error(self, power: int) -> Floats:
        error = references.mean_change(self.dataset, self.folds, power)
        return np.where(error > self._residue**power, error, np.nan)[:, None, None]

    @cached_property
    def _residue(self) -> Floats:
        dataset, folds = self.dataset, self.folds
        if not self.hindsight:
            return ROUNDING * references.mean_size(dataset, folds.start, folds.end)
        series = folds.series[self.first_folds]
        sizes = references.mean_size(dataset, dataset.offsets[series], dataset.offsets[series + 1])
        return ROUNDING * self.repeat_by_fold(sizes)


def failed_fits(backtest: Backtest, models: Sequence[str]) -> Bools:
    """(folds, models): whether each fit gave no forecast."""
    return np.asarray(backtest.status[:, list(map(backtest.models.index, models))] != Status.OK)


def scored_points(
    backtest: Backtest,
    models: Sequence[str],
    folds: Bools | None = None,
    steps: Bools | None = None,
) -> Iterator[Points]:
    """These models' points, a block at a time, with the fallback in place of each failed fit.

    `folds` and `steps` mark the backtest's folds and steps to keep; by default, all.
    """
    for block in backtest.blocks():
        forecasts = [block[model] for model in models]
        if folds is not None:
            forecasts = [each[folds[each.fold]] for each in forecasts]
        if len(keys := forecasts[0].fold):
            failed = np.column_stack([~each.ok for each in forecasts])
            points = Points.of(backtest.dataset, backtest.folds[keys], forecasts)
            yield replace(points, steps=steps).with_fallback(failed)
