"""What a config asks for. `None` means that the user did not say, so a default applies."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from bench.core.errors import Location


@dataclass(frozen=True)
class SplitSpec:
    horizon: int | None = None
    origins: int | Literal["all"] | None = None
    step: int | None = None
    window: int | Literal["expanding"] = "expanding"
    gap: int = 0
    min_train: int | None = None
    cutoffs: tuple[str, ...] = ()
    where: Location = field(default_factory=Location, compare=False)


@dataclass(frozen=True)
class DatasetSpec:
    """With neither `path` nor `frame`, `name` is that of a built-in dataset."""

    name: str
    path: Path | None = None
    frame: Any = None
    time: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    id: tuple[str, ...] = ()
    regressors: tuple[str, ...] = ()
    season: int | None = None
    frequency: str | None = None
    time_format: str | None = None
    decimal: Literal[".", ","] | None = None
    separator: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    na_values: tuple[str, ...] = ()
    missing: Literal["fill", "zero"] | None = None
    duplicates: Literal["sum", "mean", "last"] | None = None
    layout: Literal["long", "columns", "rows"] | None = None
    test_path: Path | None = None
    series: tuple[str, ...] = ()
    limit: int | None = None
    nonnegative: bool = False
    split: SplitSpec = field(default_factory=SplitSpec)
    """The config's split, with this dataset's overrides applied."""
    where: Location = field(default_factory=Location, compare=False)


@dataclass(frozen=True)
class TransformSpec:
    name: str
    argument: float | None = None
    """The 0.3 of `{boxcox: 0.3}`."""


@dataclass(frozen=True)
class ModelSpec:
    """One roster entry. A grid has already been expanded."""

    name: str
    model: Any
    """A built-in's name, a reference such as `file.py:name`, a function or an estimator."""
    params: dict[str, Any] = field(default_factory=dict)
    transform: tuple[TransformSpec, ...] = ()
    bias_adjust: bool = False
    intervals: Literal["model", "bootstrap"] = "model"
    regressors: bool = True
    base: Path = Path()
    """The folder that a plugin's path is relative to."""
    where: Location = field(default_factory=Location, compare=False)


@dataclass(frozen=True)
class MetricSpec:
    metric: Any
    """A built-in's name, a reference such as `file.py:name`, or a function."""
    base: Path = Path()
    where: Location = field(default_factory=Location, compare=False)


@dataclass(frozen=True)
class Config:
    name: str
    datasets: tuple[DatasetSpec, ...]
    models: tuple[ModelSpec, ...]
    metrics: tuple[MetricSpec, ...]
    baseline: str
    levels: tuple[float, ...]
    timeout: float
    seed: int
