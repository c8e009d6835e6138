"""Forecasts on their way from the runner to the run folder, and from there to the scores."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Bools, Floats, Texts
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import BLOCK_POINTS as BLOCK_POINTS
from bench.core.forecasts import Status as Status


@dataclass(frozen=True)
class Block:
    """Every roster entry's forecasts for the folds of some consecutive whole series.

    Values are NaN where the status is not OK, and bounds also where a model gave no intervals.
    """

    span: slice
    """Which of the dataset's folds these are."""
    status: NDArray[np.int8]
    """(folds, models)"""
    forecast: Floats
    """(folds, models, horizon), without the gap."""
    lower: Floats
    """(folds, models, levels, horizon)"""
    upper: Floats


@dataclass(frozen=True)
class Fits:
    """What else is known of a block's fits. Every array is (folds, models)."""

    spec: Texts
    message: Texts
    """Why the fit failed; for one that worked, its notes and warnings, one a line."""
    loglik: Floats
    aicc: Floats
    seconds: Floats
    cached: Bools
    train_mae: Floats
    """In-sample one-step errors in the data's unit, over the observed training values."""
    train_rmse: Floats
    train_mape: Floats


@dataclass(frozen=True)
class Backtest:
    """One dataset's finished forecasts, read a block at a time, as often as needed."""

    dataset: Dataset
    folds: Folds
    models: tuple[str, ...]
    levels: tuple[float, ...]
    status: NDArray[np.int8]
    """(folds, models)"""
    blocks: Callable[[], Iterator[Block]]
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For each model with fits that are not OK, the commonest message."""


def block_spans(folds: Folds, models: int, levels: int) -> list[slice]:
    """The folds of each block."""
    return folds.spans(BLOCK_POINTS // (models * folds.horizon * (1 + 2 * levels)))
