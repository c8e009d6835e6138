"""What a model may know at a cutoff. This is the one place that hides the future.

Every array of a task lies on a `bytes` object that holds its own values and no others. So its
`.base` leads to nothing later, and NumPy refuses to make it writable.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.core.arrays import Bools, Floats, Ints, offsets_of
from bench.core.contract import Forecast, Panel, Task, all_quantiles
from bench.core.dataset import Categories, Dataset, Folds
from bench.core.errors import InputError
from bench.data.alignment import AlignedWindow, EvenClock
from bench.data.fill import fill_missing, fill_regressors


class Inputs(NamedTuple):
    """What a model is given of a dataset."""

    regressors: bool = True
    past_regressors: bool = True
    aligned: bool = False
    """Whether its task is put on the even clock, so that `History.restore` has to follow."""
    season: int | None = None
    """The season that this clock keeps, if it is not the dataset's."""


class History:
    """Cuts tasks and panels from a dataset. A model gets those, and never the dataset itself."""

    def __init__(
        self, dataset: Dataset, levels: Sequence[float] = (), quantiles: Sequence[float] = ()
    ) -> None:
        self._dataset = dataset
        self._levels, self._quantiles = tuple(levels), all_quantiles(levels, quantiles)
        self._values = np.ascontiguousarray(dataset.values, np.float64).data
        self._times = np.ascontiguousarray(dataset.times).view(np.int64).data
        self._time_type = dataset.times.dtype
        self._has_gaps = bool(np.isnan(dataset.values).any())
        self._last_times = b""
        self._clocks: dict[int, EvenClock | None] = {}

    def task(
        self, start: int, end: int, horizon: int, seed: int, inputs: Inputs, at_least: int = 0
    ) -> Task:
        """The task of training on the rows `start:end`, with gaps filled from those alone.

        Of the `horizon` rows that follow, it holds only the times and the known regressors.
        On the even clock, the task's own horizon can be longer, and is made `at_least` this.
        """
        if inputs.aligned and (window := self._aligned(start, end, horizon, inputs, at_least)):
            even = History(window.excerpt(self._dataset), self._levels, self._quantiles)
            return even.task(0, window.length, window.horizon, seed, inputs._replace(aligned=False))
        dataset, stop = self._dataset, end + horizon
        y = np.frombuffer(self._values[start:end].tobytes())
        if self._has_gaps and (filled := fill_missing(y, dataset.season)) is not y:
            y = _sealed(filled)
        known = future = past = None
        if inputs.regressors and (table := dataset.regressors) is not None:
            known, future = map(_sealed, fill_regressors(table[start:end], table[end:stop]))
        if inputs.past_regressors and (table := dataset.past_regressors) is not None:
            past = _sealed(fill_regressors(table[start:end], table[:0])[0])
        return Task(
            y=y,
            horizon=horizon,
            season=dataset.seasons[0],
            seasons=dataset.seasons,
            levels=self._levels,
            quantiles=self._quantiles,
            seed=seed,
            times=np.frombuffer(self._training_times(start, end), self._time_type),
            future_times=np.frombuffer(self._times[end:stop].tobytes(), self._time_type),
            calendar=dataset.calendar,
            regressors=known,
            future_regressors=future,
            regressor_names=() if known is None else dataset.regressor_names,
            past_regressors=past,
            past_regressor_names=() if past is None else dataset.past_regressor_names,
            categories=self._labels_seen(known, future, past) if dataset.categories else {},
        )

    def _training_times(self, start: int, end: int) -> bytes:
        """Consecutive tasks with the same times share them, which halves the memory of a panel."""
        if (times := self._times[start:end].tobytes()) != self._last_times:
            self._last_times = times
        return self._last_times

    def is_plain(self, windows: Folds, inputs: Inputs) -> Bools:
        """Whether each window is given to a model as it stands: with no gap, on an even clock."""
        gaps = np.flatnonzero(np.isnan(self._dataset.values))
        plain: Bools = gaps.searchsorted(windows.start) == gaps.searchsorted(windows.end)
        if inputs.aligned and (clock := self._clock(inputs)):
            plain &= ~clock.is_uneven(windows.start, windows.end + windows.steps)
        return plain

    def stack(self, ends: Ints, length: int, horizon: int) -> Task:
        """One task for many plain windows of one length, whose `y` has a row for each.

        It has no times and no regressors, and is for models that treat each row on its own.
        """
        dataset = self._dataset
        return Task(
            y=_sealed(sliding_window_view(dataset.values, length)[ends - length]),
            horizon=horizon,
            season=dataset.seasons[0],
            seasons=dataset.seasons,
            levels=self._levels,
            quantiles=self._quantiles,
        )

    def restore(
        self, forecast: Forecast, start: int, end: int, horizon: int, inputs: Inputs
    ) -> Forecast:
        """The forecast for a task, with a value for each of the rows that the task was cut from."""
        if not inputs.aligned:
            return forecast
        window = self._aligned(start, end, horizon, inputs, len(forecast.mean))
        return window.restore(forecast) if window else forecast

    def _aligned(
        self, start: int, end: int, horizon: int, inputs: Inputs, at_least: int = 0
    ) -> AlignedWindow | None:
        clock = self._clock(inputs)
        return clock.window(start, end, horizon, at_least) if clock else None

    def _clock(self, inputs: Inputs) -> EvenClock | None:
        season = inputs.season or self._dataset.season
        if season not in self._clocks:
            self._clocks[season] = EvenClock.of(self._dataset, season)
        return self._clocks[season]

    def _labels_seen(
        self, known: Floats | None, future: Floats | None, past: Floats | None
    ) -> Categories:
        """Each category's labels, up to the highest code in these tables. Later ones are hidden."""
        dataset, highest = self._dataset, dict[str, float]()
        if known is not None and future is not None:
            codes = np.maximum(known.max(axis=0), future.max(axis=0, initial=0))
            highest |= zip(dataset.regressor_names, codes, strict=True)
        if past is not None:
            highest |= zip(dataset.past_regressor_names, past.max(axis=0), strict=True)
        return {
            name: labels[: int(highest[name]) + 1]
            for name, labels in dataset.categories.items()
            if name in highest
        }

    def panel(self, folds: Folds, origin: int, seed: int, inputs: Inputs, cores: int = 1) -> Panel:
        """A task for each fold of this origin, and what is known by then of the other series."""
        dataset = self._dataset
        own, others = panel_windows(dataset, folds, origin)

        def tasks(windows: Folds, at_least: int = 0) -> list[Task]:
            spans = zip(windows.start.tolist(), windows.end.tolist(), strict=True)
            return [self.task(*span, windows.steps, seed, inputs, at_least) for span in spans]

        own_tasks = tasks(own)
        horizon = max(task.horizon for task in own_tasks)
        if any(task.horizon < horizon for task in own_tasks):
            own_tasks = tasks(own, horizon)

        series = np.concatenate((own.series, others.series))
        return Panel(
            ids=tuple(dataset.ids[own.series]),
            tasks=tuple(own_tasks),
            horizon=horizon,
            seasons=dataset.seasons,
            levels=self._levels,
            quantiles=self._quantiles,
            seed=seed,
            others=dict(zip(dataset.ids[others.series], tasks(others), strict=True)),
            static={name: column[series] for name, column in dataset.attributes.items()},
            cores=cores,
        )


def panel_windows(dataset: Dataset, folds: Folds, origin: int) -> tuple[Folds, Folds]:
    """The training windows at one origin: of the series to forecast, and of the others.

    The others have a horizon of 0. Each ends on its last value up to the cutoff, so it does not
    show whether the series goes on. With no shared cutoff there are none, since nothing of them is
    sure to lie in the past.
    """
    own = folds[np.flatnonzero(folds.origin == origin)]
    others = replace(own[:0], horizon=0, gap=0)
    if folds.cutoffs is None or len(own) == len(dataset.ids):
        return own, others
    cutoff = folds.cutoffs[origin : origin + 1]
    in_window = dataset.times <= cutoff
    if folds.window is not None:
        in_window &= dataset.times > dataset.calendar.advance(cutoff, np.array([-folds.window]))
    observed = np.flatnonzero(in_window & ~np.isnan(dataset.values))
    edges = np.searchsorted(observed, dataset.offsets)
    series = np.setdiff1d(np.flatnonzero(np.diff(edges)), own.series)
    start, end = observed[edges[series]], observed[edges[series + 1] - 1] + 1
    origins = np.full(len(series), origin)
    return own, replace(others, series=series, start=start, end=end, origin=origins)


def would_leak(dataset: Dataset, folds: Folds) -> bool:
    """Whether dated series have different cutoffs at one origin, outside a published split."""
    is_own_split = dataset.calendar.dated and dataset.horizon is None
    return is_own_split and folds.cutoffs is None and len(dataset.ids) > 1


def check_shared_clock(model: str, dataset: Dataset, folds: Folds) -> list[str]:
    """Refuse a split in which a panel model would see one series' future in another's past.

    Series with no dates, and published splits, run as they do in the literature, with a note.
    """
    if folds.cutoffs is not None or len(dataset.ids) == 1:
        return []
    if would_leak(dataset, folds):
        raise InputError(
            f"The series of dataset '{dataset.name}' have different cutoffs at one origin, so the "
            f"panel model '{model}' would learn from values that lie after some of them. Set "
            "`align: calendar` under `split`."
        )
    return [
        f"The series share no clock, so a leak between them cannot be ruled out for {model}: "
        "one series' past may hold another's future."
    ]


def rows_in_use(dataset: Dataset, folds: Folds) -> tuple[Dataset, Folds]:
    """These folds on an excerpt that has only their rows, each once, however much they overlap."""
    stop = folds.end + folds.steps
    first_new = np.maximum(folds.start, np.concatenate(([0], stop[:-1])))
    edges = offsets_of(stop - first_new)
    shift: Ints = stop - edges[1:]
    rows = np.repeat(shift, stop - first_new) + np.arange(edges[-1])
    series, firsts, renumbered = np.unique(folds.series, return_index=True, return_inverse=True)
    excerpt = dataset.excerpt(series, rows, np.append(edges[firsts], edges[-1]))
    return excerpt, replace(
        folds, series=renumbered, start=folds.start - shift, end=folds.end - shift
    )


def _sealed(array: Floats) -> Floats:
    return np.ndarray(array.shape, np.float64, np.asarray(array, np.float64).tobytes())
