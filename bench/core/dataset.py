"""Many series as flat arrays with offsets, and the folds cut from them."""

from dataclasses import dataclass, field, replace
from hashlib import blake2b

import numpy as np

from bench.core.arrays import Floats, Ints, Texts, Times, offsets_of, ranges
from bench.core.calendar import Calendar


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
    season: int = 1
    horizon: int | None = None
    """The data's own horizon: a competition's, or the length of a test file."""
    regressors: Floats | None = None
    """A row for each value and a column for each name."""
    regressor_names: tuple[str, ...] = ()
    future: FutureRows | None = None
    nonnegative: bool = False
    reading: str = ""
    """Where the data came from and which columns were used, in a phrase."""
    notes: tuple[str, ...] = ()
    """What was missing, merged or left out."""

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def rows(self, series: int) -> slice:
        return slice(int(self.offsets[series]), int(self.offsets[series + 1]))

    def take(self, series: Ints) -> "Dataset":
        """The given series, which must be ascending, as a dataset of their own."""
        lengths = self.lengths[series]
        rows = ranges(self.offsets[series], lengths)
        future = self.future
        if future is not None:
            kept = np.isin(future.series, series)
            renumbered = np.searchsorted(series, future.series[kept])
            future = FutureRows(renumbered, future.times[kept], future.regressors[kept])
        return replace(
            self,
            ids=self.ids[series],
            offsets=offsets_of(lengths),
            values=self.values[rows],
            times=self.times[rows],
            regressors=None if self.regressors is None else self.regressors[rows],
            future=future,
        )

    def digest(self) -> str:
        """A hash of every id, time, value and regressor."""
        hashed = blake2b(repr((self.ids.tolist(), self.regressor_names)).encode(), digest_size=16)
        for array in (self.offsets, self.times.view(np.int64), self.values, self.regressors):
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

    def __len__(self) -> int:
        return len(self.series)

    def __getitem__(self, which: slice | Ints) -> "Folds":
        return replace(
            self, series=self.series[which], start=self.start[which], end=self.end[which]
        )

    @property
    def test_rows(self) -> Ints:
        """The positions in the dataset's arrays of the values to score: (folds, horizon)."""
        return self.end[:, None] + self.gap + np.arange(self.horizon)

    def spans(self, most_folds: int) -> list[slice]:
        """Consecutive runs of whole series, each of about `most_folds` folds or one series."""
        firsts = np.flatnonzero(np.diff(self.series, prepend=-1))
        _, leading = np.unique(firsts // max(most_folds, 1), return_index=True)
        edges = [*firsts[leading].tolist(), len(self)]
        return [slice(first, stop) for first, stop in zip(edges, edges[1:], strict=False)]
