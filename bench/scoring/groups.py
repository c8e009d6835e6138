"""Groups of series: by an attribute or a class, and the sums of their forecasts and actuals."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bench.core.arrays import Bools, Floats, Ints, Texts, offsets_of, ranges
from bench.core.dataset import Dataset, Folds
from bench.core.errors import InputError, suggest
from bench.core.forecasts import Backtest, Forecasts, Status
from bench.scoring.points import Points, failed_fits, scored_points
from bench.scoring.references import has_gaps, training_values

TOTAL = "total"
CLASSES = ("abc", "xyz")
ABC_SHARES = (0.8, 0.95)
"""Class A holds the largest series up to the first share of the volume, and B up to the second."""
XYZ_VARIATION = (0.5, 1.0)
"""The largest coefficients of variation of classes X and Y."""


def has_grouping(dataset: Dataset, name: str) -> bool:
    return name.lower() in (*CLASSES, TOTAL) or _column(dataset, name) is not None


def _column(dataset: Dataset, name: str) -> NDArray[Any] | None:
    """The id column or attribute of this name in any letter case, or None.

    Only a column's exact name wins over a class of the same name.
    """
    columns = {**dataset.id_columns, **dataset.attributes}
    if name in columns or name.lower() in (*CLASSES, TOTAL):
        return columns.get(name)
    return {each.casefold(): column for each, column in columns.items()}.get(name.casefold())


def labels(backtest: Backtest, name: str) -> Texts:
    """Each series' label as text: by an attribute, an id column or a class, or as `total`."""
    dataset, column = backtest.dataset, _column(backtest.dataset, name)
    if column is not None and column.dtype.kind == "f":
        return np.array(["" if np.isnan(x) else f"{x:.15g}" for x in column.tolist()], object)
    if column is not None:
        return np.asarray(column.astype(str), object)
    if name.lower() in CLASSES:
        return _classes(dataset, backtest.folds, name.lower())
    if name.lower() == TOTAL:
        return np.full(len(dataset.ids), TOTAL, object)
    known = dict.fromkeys([*dataset.attributes, *dataset.id_columns, *CLASSES, TOTAL])
    raise InputError(
        f"dataset '{dataset.name}' has no attribute or id column '{name}'. "
        f"{suggest(name, known)} To use another column, list it "
        "under `attributes` and run again."
    )


@np.errstate(all="ignore")
def _classes(dataset: Dataset, folds: Folds, kind: str) -> Texts:
    """ABC by volume or XYZ by variability, from each series' values up to its first cutoff.

    Classes that knew the scored values would sort the series by their errors.
    """
    series, first_fold = np.unique(folds.series, return_index=True)
    lengths = np.zeros(len(dataset.ids), np.int64)
    lengths[series] = folds.end[first_fold] - dataset.offsets[series]
    rows = ranges(dataset.offsets[:-1], lengths)
    owner = np.repeat(np.arange(len(lengths)), lengths)
    present = ~np.isnan(dataset.values[rows])
    rows, owner = rows[present], owner[present]
    values = dataset.values[rows]

    def sums(addends: Floats | None) -> Floats:
        return np.asarray(np.bincount(owner, addends, len(lengths)), float)

    if kind == "abc":
        worth = np.abs(values) * (1.0 if dataset.weights is None else dataset.weights[rows])
        # Per period, or a large series with a short history would pass for a small one.
        volume = sums(worth) / np.maximum(sums(None), 1)
        # Equal series get the same class: the share that counts is that of the larger ones.
        ascending = np.sort(volume)
        no_larger = np.cumsum(ascending)[np.searchsorted(ascending, volume, side="right") - 1]
        classes = np.searchsorted(ABC_SHARES, 1 - no_larger / volume.sum(), side="right")
    else:
        mean = sums(values) / sums(None)
        deviation = np.sqrt(sums((values - mean[owner]) ** 2) / sums(None))
        classes = np.searchsorted(XYZ_VARIATION, deviation / np.abs(mean))
    return np.array(list(kind.upper()), object)[classes]


def numbered(columns: Sequence[Texts]) -> tuple[Ints, pd.DataFrame]:
    """The number of each series' combination of labels, and the combinations, in sorted order."""
    group, combinations = pd.MultiIndex.from_arrays(columns).factorize(sort=True)
    return group, combinations.to_frame(index=False)


@dataclass(frozen=True)
class Sums:
    """Each group's summed forecasts at each origin, with the fallback for failed fits.

    A sum holds the series that have a fold at its origin, and at each step those that have an
    actual. So forecasts and actuals always cover the same series, though these change over time.
    """

    backtest: Backtest
    models: Sequence[str]
    group: Ints
    """Of each sum. The sums are sorted by group, and then by origin."""
    origin: Ints
    sum_of_fold: Ints
    """Which sum each of the backtest's folds is a part of."""

    @classmethod
    def of(cls, backtest: Backtest, models: Sequence[str], group: Ints) -> "Sums":
        dataset, folds = backtest.dataset, backtest.folds
        origins = folds.origin.max() + 1
        keys, first, sum_of_fold = np.unique(
            group[folds.series] * origins + folds.origin, return_index=True, return_inverse=True
        )
        cutoffs = dataset.times[folds.end - 1]
        if folds.cutoffs is None and (cutoffs != cutoffs[first][sum_of_fold]).any():
            raise InputError(
                f"the series of dataset '{dataset.name}' have different cutoffs at one origin, so "
                "their forecasts cannot be summed. Run it with `align: calendar` under `split`."
            )
        return cls(backtest, models, keys // origins, keys % origins, sum_of_fold)

    def failed(self) -> Bools:
        """(sums, models): whether any fit in the sum failed."""
        failed = failed_fits(self.backtest, self.models)
        return np.column_stack([np.bincount(self.sum_of_fold, each) > 0 for each in failed.T])

    def forecasts(self, in_value: bool) -> tuple[Floats, Floats]:
        """The forecasts (sums, models, horizon) and the actuals (sums, horizon)."""
        shape = (len(self.group), len(self.models) + 2, self.backtest.folds.horizon)
        totals, done = np.zeros(shape), 0
        for points in scored_points(self.backtest, self.models):
            values = np.concatenate((points.forecast, points.actual), axis=1)
            if in_value and points.weight is not None:
                values *= points.weight
            addends = np.concatenate((np.where(points.observed, values, 0), points.observed), 1)
            np.add.at(totals, self.sum_of_fold[done : done + len(addends)], addends)
            done += len(addends)
        totals = np.where(totals[:, -1:] > 0, totals, np.nan)
        return totals[:, :-2], totals[:, -2]

    def points(self, in_value: bool) -> Points:
        """The sums, ready to score. With `in_value`, each unit counts by the dataset's `weight`.

        Each sum has a history of its own series, so a group's rows are its folds laid end to end.
        """
        dataset, folds = self.backtest.dataset, self.backtest.folds
        forecast, actual = self.forecasts(in_value)
        trained = np.zeros(len(self.group), np.int64)
        np.maximum.at(trained, self.sum_of_fold, folds.end - folds.start)
        edges = offsets_of(trained + folds.steps)
        groups, first, series = np.unique(self.group, return_index=True, return_inverse=True)
        summed_folds = replace(
            folds, series=series, start=edges[:-1], end=edges[:-1] + trained, origin=self.origin
        )
        values = np.zeros(edges[-1])
        for rows, addends in self._histories(summed_folds.end, in_value):
            np.add.at(values, rows, addends)
        values[summed_folds.test_rows] = actual
        offsets, times = edges[np.append(first, len(series))], np.arange(len(values))
        sums = Dataset(dataset.name, groups.astype(str).astype(object), offsets, values, times)
        sums = replace(sums, seasons=dataset.seasons, nonnegative=dataset.nonnegative)
        return Points.without_quantiles(sums, summed_folds, forecast)

    def _histories(self, ends: Ints, in_value: bool) -> Iterator[tuple[Ints, Floats]]:
        """For each origin, its folds' training values, and their rows among the sums'."""
        dataset, folds = self.backtest.dataset, self.backtest.folds
        for origin in np.unique(folds.origin):
            chosen = np.flatnonzero(folds.origin == origin)
            own = folds[chosen]
            lengths = own.end - own.start
            rows, edges = ranges(own.start, lengths), offsets_of(lengths)
            values = dataset.values[rows]
            for fold in np.flatnonzero(has_gaps(dataset, own)):
                filled = training_values(dataset, own.start[fold], own.end[fold])
                values[edges[fold] : edges[fold + 1]] = filled[-lengths[fold] :]
            if in_value and dataset.weights is not None:
                values *= dataset.weights[rows]
            yield rows + np.repeat(ends[self.sum_of_fold[chosen]] - own.end, lengths), values


def total_backtest(backtest: Backtest, models: Sequence[str]) -> Backtest:
    """The sum of all series as a backtest of one series, in units, for drawing.

    Its history is the sum of all values at each time. The folds must have shared cutoffs.
    """
    dataset, folds = backtest.dataset, backtest.folds
    sums = Sums.of(backtest, models, np.zeros(len(dataset.ids), np.int64))
    times, period = np.unique(dataset.times, return_inverse=True)
    present = ~np.isnan(dataset.values)
    totals = np.bincount(period[present], dataset.values[present], len(times))
    values: Floats = np.where(np.bincount(period, present) > 0, totals, np.nan)
    total = Dataset(
        dataset.name, np.array([TOTAL], object), np.array([0, len(times)]), values, times
    )
    total = replace(
        total, calendar=dataset.calendar, seasons=dataset.seasons, value_name=dataset.value_name
    )
    start, end = np.full(len(sums.group), len(times)), np.zeros(len(sums.group), np.int64)
    np.minimum.at(start, sums.sum_of_fold, period[folds.start])
    np.maximum.at(end, sums.sum_of_fold, period[folds.end - 1] + 1)
    own = replace(folds, series=sums.group, start=start, end=end, origin=sums.origin)
    empty = Forecasts.empty(np.arange(len(own)), folds.horizon, (), Status.OK)
    forecast, _ = sums.forecasts(in_value=False)
    block = {model: replace(empty, point=forecast[:, i]) for i, model in enumerate(models)}
    status = np.zeros((len(own), len(models)), np.int8)
    return Backtest(total, own, tuple(models), (), (), status, lambda: iter([block]))
