"""A model's forecasts as every layer holds them: the runner, the run folder and the scores."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Bools, Floats, Ints, Texts
from bench.core.contract import bounds_of
from bench.core.dataset import Dataset, Folds

BLOCK_POINTS = 500_000
"""About how many forecast points a block holds, which bounds the memory of a run."""
TOLERATED_PERCENT = 20
"""A model that fails on more than this share of a dataset's folds is set aside."""


class Status(IntEnum):
    """How a fit ended. The name in lower case is `status` in fits.parquet."""

    OK = 0
    ERROR = 1
    """The model raised."""
    INVALID = 2
    """It returned a wrong length or a non-finite value."""
    TIMEOUT = 3
    CRASH = 4
    ABANDONED = 5
    """Not tried, since the model could no longer be ranked."""
    NOT_APPLICABLE = 6
    """A seasonal model on data with no season. This is no failure."""


def tolerated_failures(folds: int) -> int:
    """On how many of a dataset's folds a model may fail and still be ranked."""
    return folds * TOLERATED_PERCENT // 100


@dataclass(frozen=True)
class Forecasts:
    """One model's forecasts for some folds of a dataset. Every array has a row for each fold.

    Forecasts are NaN where the status is not OK, as is any quantile that the model did not give.
    """

    probabilities: tuple[float, ...]
    """What the quantiles are quantiles of, ascending."""
    fold: Ints
    """The key of each row: its position in the dataset's Folds."""
    status: NDArray[np.int8]
    point: Floats
    """(folds, horizon)"""
    quantiles: Floats
    """(folds, probabilities, horizon)"""
    spec: Texts
    """The form that the model chose."""
    message: Texts
    """Why the fit failed; for one that worked, its notes and warnings, one a line."""
    seconds: Floats
    cached: Bools
    loglik: Floats
    aicc: Floats
    train_mae: Floats
    """This and the next two are one-step errors over the observed training values."""
    train_rmse: Floats
    train_mape: Floats

    @classmethod
    def empty(
        cls, fold: Ints, horizon: int, probabilities: tuple[float, ...], status: int
    ) -> "Forecasts":
        """Rows that have this status and nothing else yet. Their arrays are there to be filled."""
        rows = len(fold)
        return cls(
            probabilities=probabilities,
            fold=fold,
            status=np.full(rows, status, np.int8),
            point=np.full((rows, horizon), np.nan),
            quantiles=np.full((rows, len(probabilities), horizon), np.nan),
            spec=np.array([""], object).repeat(rows),
            message=np.array([""], object).repeat(rows),
            seconds=np.zeros(rows),
            cached=np.zeros(rows, bool),
            **{name: np.full(rows, np.nan) for name in FIT_STATISTICS},
        )

    @classmethod
    def joined(cls, parts: Sequence["Forecasts"]) -> "Forecasts":
        """The rows of several parts, end to end."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS
        }
        return replace(parts[0], **arrays)

    def __len__(self) -> int:
        return len(self.fold)

    def __getitem__(self, rows: slice | Ints | Bools) -> "Forecasts":
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    @property
    def ok(self) -> Bools:
        return np.asarray(self.status == Status.OK)

    def quantile(self, probability: float) -> Floats:
        """(folds, horizon)"""
        return self.quantiles[:, self.probabilities.index(round(probability, 12))]

    def interval(self, level: float) -> tuple[Floats, Floats]:
        """The lower and the upper bounds of a central interval, each (folds, horizon)."""
        low, high = bounds_of(level)
        return self.quantile(low), self.quantile(high)

    def put(self, rows: slice | Ints | Bools, others: "Forecasts") -> None:
        """Overwrite these rows with all of `others`. The rows keep their own keys."""
        for name in _ARRAYS:
            if name != "fold":
                getattr(self, name)[rows] = getattr(others, name)

    def fail(self, rows: int | Ints | Bools, status: Any, message: Any) -> None:
        """Mark these rows as having no forecast, with one status and message or one for each."""
        self.status[rows], self.message[rows] = status, message
        self.spec[rows], self.cached[rows] = "", False
        for name in ("point", "quantiles", *FIT_STATISTICS):
            getattr(self, name)[rows] = np.nan


FIT_STATISTICS = ("loglik", "aicc", "train_mae", "train_rmse", "train_mape")
_ARRAYS = tuple(each.name for each in fields(Forecasts) if each.name != "probabilities")

Block = Mapping[str, Forecasts]
"""Each model's forecasts, by its name, for all the folds of some consecutive series."""


@dataclass(frozen=True)
class Backtest:
    """One dataset's finished forecasts, read a block at a time, as often as needed."""

    dataset: Dataset
    folds: Folds
    models: tuple[str, ...]
    levels: tuple[float, ...]
    quantiles: tuple[float, ...]
    """Those that the config names. The forecasts also hold both bounds of each level."""
    status: NDArray[np.int8]
    """(folds, models)"""
    blocks: Callable[[], Iterator[Block]]
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For each model with fits that are not OK, the commonest message."""


def block_spans(folds: Folds, models: int, quantiles: int) -> list[slice]:
    """The folds of each block."""
    return folds.spans(BLOCK_POINTS // (models * folds.horizon * (1 + quantiles)))
