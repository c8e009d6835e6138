"""From a window to the Task that a model is handed.

Every array lies on a `bytes` object that holds its own values and no others. So its `.base` leads
to nothing later, and NumPy refuses to make it writable.
"""

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.data.fill import fill_missing, fill_regressors
from bench.runner.batch import Windows

_ITEM = 8
"""Bytes in a value and in a time."""


class TaskMaker:
    def __init__(self, windows: Windows, levels: tuple[float, ...]) -> None:
        self._windows, self._levels = windows, levels
        self._values, self._times = windows.values.tobytes(), windows.times.tobytes()
        self._clock = windows.times.dtype
        missing = np.concatenate(([0], np.cumsum(np.isnan(windows.values))))
        has_gaps = missing[windows.end] > missing[windows.start]
        self._spans = list(
            zip(windows.start.tolist(), windows.end.tolist(), has_gaps.tolist(), strict=True)
        )

    def make(self, window: int, seed: int, with_regressors: bool) -> Task:
        windows = self._windows
        start, end, has_gaps = self._spans[window]
        stop = end + windows.steps
        y = np.frombuffer(self._values[start * _ITEM : end * _ITEM])
        if has_gaps:
            y = _sealed(fill_missing(y, windows.season))
        past = future = None
        if with_regressors and windows.regressors is not None:
            filled = fill_regressors(windows.regressors[start:end], windows.regressors[end:stop])
            past, future = map(_sealed, filled)
        return Task(
            y,
            windows.steps,
            windows.season,
            self._levels,
            seed,
            np.frombuffer(self._times[start * _ITEM : end * _ITEM], self._clock),
            np.frombuffer(self._times[end * _ITEM : stop * _ITEM], self._clock),
            windows.calendar,
            past,
            future,
            () if past is None else windows.regressor_names,
        )


def _sealed(array: Floats) -> Floats:
    return np.ndarray(array.shape, np.float64, array.astype(np.float64).tobytes())
