"""What the runner is asked to do, and how."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.core.dataset import Dataset, Folds
from bench.models.model import Model
from bench.runner.child import Child


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Job:
    """Every model on every fold of one dataset."""

    dataset: Dataset
    folds: Folds
    models: tuple[Model, ...]

    @property
    def steps(self) -> int:
        """How far a model forecasts."""
        return self.folds.gap + self.folds.horizon

    def sees_regressors(self, model: Model) -> bool:
        return model.uses_regressors and self.dataset.regressors is not None


@dataclass(frozen=True)
class Settings:
    levels: tuple[float, ...] = ()
    seed: int = 0
    timeout: float = 300.0
    """Seconds for one fit."""
    jobs: int | None = None
    """The most local workers. None: one for each core that this process may use."""
    cache_dir: Path | None = None
    scheduler: Any = None
    """The address of a Dask scheduler, or a Client."""
    say: Callable[[str], None] = _to_stderr
    progress: bool = True
    abandon: bool = True
    """Stop fitting a model that has timed out or crashed too often to be ranked."""
    first_worker: Child | None = None
    """A local worker that was started early."""
