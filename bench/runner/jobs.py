"""What the runner is asked to do, what travels to a worker, and what comes back.

A *fit* is one model's forecast of one fold. A *job* is the fits that a model makes in one go, and
is the unit of scheduling, timeouts, blame and caching:

- for a model of one series, a single fit;
- for a panel model, every series at one origin, or at `refit` consecutive origins.

Jobs travel in *batches*, because a trip to a worker costs more than a baseline model's fit.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bench.core.arrays import Bools, Ints
from bench.core.contract import all_quantiles
from bench.core.dataset import Dataset, Folds
from bench.core.forecasts import Forecasts
from bench.data.alignment import may_be_uneven
from bench.data.history import Inputs, would_leak
from bench.models.auto import MEMBERS, TrainingWindows, suitable_members
from bench.models.model import Model

PENDING = -1
"""In place of a Status: the fit has no outcome yet."""


@dataclass(frozen=True)
class Workload:
    """Some models to fit on every fold of one dataset."""

    dataset: Dataset
    folds: Folds
    models: tuple[Model, ...]


def inputs_of(model: Model, dataset: Dataset) -> Inputs:
    """The kinds of regressor that the dataset has and the model takes, and the clock it needs."""
    season = (model.seasons or dataset.seasons)[0]
    return Inputs(
        model.uses_regressors and dataset.regressors is not None,
        model.uses_past_regressors and dataset.past_regressors is not None,
        aligned=not model.ignores_season and may_be_uneven(dataset.calendar, season),
        season=season,
    )


def why_not_applicable(model: Model, dataset: Dataset, folds: Folds) -> str:
    """Why the model is not even tried on these folds; empty if it is."""
    if model.needs_season and (model.seasons or dataset.seasons)[0] == 1:
        return "the data has no season"
    if model.least_values and np.count_nonzero(~np.isnan(dataset.values)) < model.least_values:
        return f"the data has under {model.least_values} values"
    if model.member_of and model.panel and would_leak(dataset, folds):
        return "the series have different cutoffs"
    return ""


def needless_fits(workload: Workload, span: slice) -> Bools:
    """(folds, models): the fits of models that are there for `auto` alone, which it would not use.

    A panel model has none, since it forecasts all the series of an origin in one call.
    """
    folds, models = workload.folds[span], workload.models
    windows = TrainingWindows(workload.dataset, folds.start, folds.end)
    members = {column: m for column, m in enumerate(models) if m.member and not m.panel}
    seasons = {model.seasons for model in members.values()}
    suitable = {each: suitable_members(windows, each) for each in seasons}
    needless = np.zeros((len(folds), len(models)), bool)
    for column, model in members.items():
        needless[:, column] = ~suitable[model.seasons][:, MEMBERS.index(model.member)]
    return needless


def shares_tasks(model: Model) -> bool:
    """Whether the model is quick and well behaved, and so shares batches and tasks with others."""
    return model.builtin and not model.panel


@dataclass(frozen=True)
class Batch:
    """Some jobs, as flat arrays with an element for each fit.

    Job `j` is the fits `offsets[j]:offsets[j + 1]`. A panel's fits go by origin, then series.
    """

    dataset: Dataset
    folds: Folds
    offsets: Ints
    fold: Ints
    """Each fit's position in `folds`."""
    model: Ints
    """Each fit's model, by its number in the run."""
    seed: Ints
    levels: tuple[float, ...]
    quantiles: tuple[float, ...]
    """All that are wanted, the bounds of the levels included."""
    timeout: float
    budget: float
    """After this many seconds the worker starts no further job, and hands back the rest."""
    cores: int
    """How many threads a panel model may use."""

    @property
    def jobs(self) -> int:
        return len(self.offsets) - 1

    def fits_of(self, job: int) -> Ints:
        return np.arange(self.offsets[job], self.offsets[job + 1])

    def pending(self) -> Forecasts:
        """An empty row for each fit. Its forecasts still have the steps of the gap."""
        return Forecasts.empty(self.fold, self.folds.steps, self.quantiles, PENDING)


@dataclass(frozen=True)
class Stalled:
    """A batch is held up by a slow job, and will start none from `first_unstarted` on."""

    first_unstarted: int


@dataclass(frozen=True)
class Finished:
    """A batch has ended. The jobs that it did not reach are still pending."""

    forecasts: Forecasts


@dataclass(frozen=True)
class Broken:
    """The pool itself failed, which ends the run."""

    error: BaseException


Event = Stalled | Finished | Broken
Notify = Callable[[Event], None]
"""Tells the driver of one batch, from any thread."""


class Pool(Protocol):
    """Workers, on this machine or on a cluster."""

    @property
    def cores(self) -> int:
        """How many cores a panel model's jobs may share among them."""

    def grow(self, wanted: int) -> int:
        """Have up to this many workers, and return how many there are."""

    def submit(self, batch: Batch, models: Mapping[int, bytes], notify: Notify) -> None:
        """Queue a batch. `models` are the pickles of those that it names."""

    def close(self) -> None:
        """End every worker now, in mid-fit too."""


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Settings:
    levels: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()
    seed: int = 0
    timeout: float = 300.0
    """Seconds for one call of a model: one fit, or one origin of a panel."""
    workers: int | None = None
    """The most local workers. None: one for each core that this process may use."""
    cache_dir: Path | None = None
    scheduler: Any = None
    """The address of a Dask scheduler, or a Client."""
    say: Callable[[str], None] = _to_stderr
    progress: bool = True
    abandon: bool = True
    """Stop fitting a model that has timed out or crashed too often to be ranked."""
    pool: Pool | None = None
    """Local workers that were started early. They serve one call of `fit_models`."""

    @property
    def probabilities(self) -> tuple[float, ...]:
        """Every quantile that the forecasts hold."""
        return all_quantiles(self.levels, self.quantiles)
