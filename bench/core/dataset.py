"""Many series as flat arrays with offsets, and the folds cut from them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Floats, Ints, Texts, Times, offsets_of, ranges
from bench.core.calendar import Calendar

Categories = Mapping[str, tuple[str, ...]]
"""For each regressor that is text, by name, the label of each code. Code 0 is "", for none."""


@dataclass(frozen=True)
class FutureRows:
    """Rows after a series' last value that hold regressors alone, for forecasting."""

    series: Ints
    times: Times
    regressors: Floats


@dataclass(frozen=True)
class Dataset:
    """Series `i` is `values[offsets[i]:offsets[i + 1]]`, one slot for each step of the calendar.

    No series is empty, and each starts and ends on an observation. NaN between is a missing value.
    """

    name: str
    ids: Texts
    offsets: Ints
    values: Floats
    times: Times
    calendar: Calendar = field(default_factory=Calendar)
    seasons: tuple[int, ...] = (1,)
    """The length of each seasonal cycle. The first scales MASE and serves one-season models."""
    horizon: int | None = None
    """The data's own horizon: a competition's, or the length of a test file."""
    regressors: Floats | None = None
    """The columns that are known in advance: a row for each value and a column for each name."""
    regressor_names: tuple[str, ...] = ()
    past_regressors: Floats | None = None
    """The same for the columns that are known only up to a cutoff."""
    past_regressor_names: tuple[str, ...] = ()
    categories: Categories = field(default_factory=dict)
    """The codes are numbered by first appearance in time, so none depends on a later value."""
    weights: Floats | None = None
    """What one unit of each value is worth, for the pooled metrics. Never NaN or negative."""
    attributes: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """The static columns, by name: text or a number for each series."""
    id_columns: Mapping[str, Texts] = field(default_factory=dict)
    """The columns that were joined into `ids`, by name: text for each series."""
    value_name: str = ""
    """The name of the column of values, where there is just one."""
    future: FutureRows | None = None
    nonnegative: bool | None = False
    """Whether forecasts are clipped at zero. None: where the training window has no negative."""
    reading: str = ""
    """Where the data came from and which columns were used, in a phrase."""
    notes: tuple[str, ...] = ()
    """What was missing, merged or left out."""

    @property
    def season(self) -> int:
        return self.seasons[0]

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def last_times(self) -> Times:
        return self.times[self.offsets[1:] - 1]

    def rows(self, series: int) -> slice:
        return slice(int(self.offsets[series]), int(self.offsets[series + 1]))

    def floors(self, start: Ints, end: Ints) -> Floats:
        """The lowest forecast allowed from each training window `values[start:end]`: 0 or -inf."""
        if self.nonnegative is not None or not len(start):
            return np.full(len(start), 0.0 if self.nonnegative else -np.inf)
        negatives = start.min() + np.flatnonzero(self.values[start.min() : end.max()] < 0)
        return np.where(negatives.searchsorted(start) == negatives.searchsorted(end), 0.0, -np.inf)

    def take(self, series: Ints) -> "Dataset":
        """The given series, which must be ascending, as a dataset of their own."""
        lengths = self.lengths[series]
        rows = ranges(self.offsets[series], lengths)
        future = self.future
        if future is not None:
            kept = np.isin(future.series, series)
            renumbered = np.searchsorted(series, future.series[kept])
            future = FutureRows(renumbered, future.times[kept], future.regressors[kept])
        return replace(self.excerpt(series, rows, offsets_of(lengths)), future=future)

    def excerpt(self, series: Ints, rows: Ints, offsets: Ints) -> "Dataset":
        """Every column at these rows, as a dataset whose series `i` is cut from `series[i]`."""
        return replace(
            self,
            ids=self.ids[series],
            offsets=offsets,
            values=self.values[rows],
            times=self.times[rows],
            regressors=None if self.regressors is None else self.regressors[rows],
            past_regressors=None if self.past_regressors is None else self.past_regressors[rows],
            weights=None if self.weights is None else self.weights[rows],
            attributes={name: column[series] for name, column in self.attributes.items()},
            id_columns={name: column[series] for name, column in self.id_columns.items()},
            future=None,
        )

    def digest(self) -> str:
        """A hash of every id, time, value and regressor."""
        hashed = blake2b(repr((self.ids.tolist(), self.regressor_names)).encode(), digest_size=16)
        columns = self.values, self.regressors, self.past_regressors, self.weights
        for array in (self.offsets, self.times.view(np.int64), *columns):
            if array is not None:
                hashed.update(np.ascontiguousarray(array).data)
        return hashed.hexdigest()


@dataclass(frozen=True)
class Folds:
    """Fold `i` trains on `values[start[i]:end[i]]` of its dataset. Sorted by series, then cutoff.

    The model forecasts `gap + horizon` steps, and the first `gap` are dropped.
    """

    series: Ints
    start: Ints
    end: Ints
    horizon: int
    gap: int = 0
    description: str = ""
    """The split as resolved, in a phrase."""
    notes: tuple[str, ...] = ()
    unscored: str = ""
    """A sentence on the times of year that no fold scores. Empty if there are none."""
    origin: Ints = field(kw_only=True)
    """The origin that each fold belongs to, from 0 for the oldest."""
    cutoffs: Times | None = field(default=None, kw_only=True)
    """Each origin's last training time. None where the series have no shared clock."""
    window: int | None = field(default=None, kw_only=True)
    """The length of a sliding window. None: the window expands."""

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, which: slice | Ints) -> "Folds":
        return replace(
            self,
            series=self.series[which],
            start=self.start[which],
            end=self.end[which],
            origin=self.origin[which],
        )

    @property
    def steps(self) -> int:
        """How far a model forecasts."""
        return self.gap + self.horizon

    @property
    def test_rows(self) -> Ints:
        """The positions in the dataset's arrays of the values to score: (folds, horizon)."""
        return self.end[:, None] + self.gap + np.arange(self.horizon)

    @property
    def first_of_series(self) -> Ints:
        """The first fold of each series that has one."""
        return np.flatnonzero(np.diff(self.series, prepend=-1))

    @property
    def series_number(self) -> Ints:
        """Each fold's series, numbered from 0 among those that have a fold."""
        return np.cumsum(np.diff(self.series, prepend=-1) > 0) - 1

    def spans(self, most_folds: int) -> list[slice]:
        """Consecutive runs of whole series, each of about `most_folds` folds or one series."""
        firsts = self.first_of_series
        _, leading = np.unique(firsts // max(most_folds, 1), return_index=True)
        edges = [*firsts[leading].tolist(), len(self)]
        return [slice(first, stop) for first, stop in zip(edges, edges[1:], strict=False)]


def origins_from_end(series: Ints) -> Ints:
    """The origin of each fold, where every series' last fold belongs to the last origin."""
    later_folds = np.searchsorted(series, series, side="right") - np.arange(len(series)) - 1
    return np.asarray(later_folds.max(initial=0) - later_folds)
