"""What travels to a worker and back: many fits at once, as flat arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Floats, Ints, Texts, Times, ranges
from bench.core.calendar import Calendar
from bench.core.dataset import Dataset, Folds

PENDING = -1
"""In place of a Status: the fit has no outcome yet."""
FIGURES = ("seconds", "loglik", "aicc", "train_mae", "train_rmse", "train_mape")


@dataclass(frozen=True)
class Windows:
    """Some folds' inputs. Window `i` trains on `values[start[i]:end[i]]`."""

    values: Floats
    times: Times
    regressors: Floats | None
    start: Ints
    end: Ints
    steps: int
    season: int
    calendar: Calendar
    regressor_names: tuple[str, ...]


def cut_windows(dataset: Dataset, folds: Folds) -> Windows:
    """Only the rows that these folds use, and each once, however much the folds overlap."""
    steps = folds.gap + folds.horizon
    stop = folds.end + steps
    first_new = np.maximum(folds.start, np.concatenate(([0], stop[:-1])))
    rows = ranges(first_new, stop - first_new)
    shift = stop - np.cumsum(stop - first_new)
    return Windows(
        values=dataset.values[rows].astype(np.float64, copy=False),
        times=dataset.times[rows],
        regressors=None if dataset.regressors is None else dataset.regressors[rows],
        start=folds.start - shift,
        end=folds.end - shift,
        steps=steps,
        season=dataset.season,
        calendar=dataset.calendar,
        regressor_names=dataset.regressor_names,
    )


@dataclass(frozen=True)
class Batch:
    """Fit `i` is the model numbered `model[i]` on window `window[i]`. Sorted by window."""

    windows: Windows
    window: Ints
    model: Ints
    seed: Ints
    levels: tuple[float, ...]
    timeout: float
    budget: float
    """After this many seconds the worker starts no further fit, and hands back the rest."""

    def __len__(self) -> int:
        return len(self.model)


class Outcomes(NamedTuple):
    """A row for each fit."""

    status: NDArray[np.int8]
    numbers: Floats
    """FIGURES, then the forecast, then the lower and the upper bounds, level by level."""
    spec: Texts
    message: Texts

    @classmethod
    def pending(cls, fits: int, steps: int, levels: int) -> "Outcomes":
        return cls(
            np.full(fits, PENDING, np.int8),
            np.full((fits, record_width(steps, levels)), np.nan),
            np.array([""], object).repeat(fits),
            np.array([""], object).repeat(fits),
        )

    @property
    def seconds(self) -> Floats:
        return self.figure("seconds")

    def figure(self, name: str) -> Floats:
        return self.numbers[:, FIGURES.index(name)]

    def paths(self, steps: int) -> tuple[Floats, Floats, Floats]:
        """Views of the forecasts (fits, steps) and of both bounds (fits, levels, steps)."""
        paths = self.numbers[:, len(FIGURES) :].reshape(len(self.status), -1, steps)
        lower, upper = np.split(paths[:, 1:], 2, axis=1)
        return paths[:, 0], lower, upper

    def take(self, rows: Ints) -> "Outcomes":
        return Outcomes(self.status[rows], self.numbers[rows], self.spec[rows], self.message[rows])

    def put(self, rows: Ints, others: "Outcomes") -> None:
        self.status[rows], self.numbers[rows], self.spec[rows], self.message[rows] = others


def record_width(steps: int, levels: int) -> int:
    return len(FIGURES) + steps * (1 + 2 * levels)
