"""The one contract of every model, built in or not: a Task goes in and a Forecast comes out."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import nan

import numpy as np

from bench.core.arrays import Floats, Times
from bench.core.calendar import Calendar


@dataclass(frozen=True, slots=True)
class Task:
    """All that a model may know at one origin."""

    y: Floats
    """The training values: float64, finite, read-only, and no view onto later values."""
    horizon: int
    season: int = 1
    levels: tuple[float, ...] = ()
    """The prediction intervals wanted, in percent, ascending."""
    seed: int = 0
    times: Times = field(default_factory=lambda: np.empty(0, np.int64))
    """The time of each training value: datetime64, or integers for a series with no dates."""
    future_times: Times = field(default_factory=lambda: np.empty(0, np.int64))
    calendar: Calendar = field(default_factory=Calendar)
    regressors: Floats | None = None
    """A row for each training value and a column for each declared regressor."""
    future_regressors: Floats | None = None
    regressor_names: tuple[str, ...] = ()
    stabilised: bool = False
    """Whether `y` has been through a log, a root or Box-Cox, so that its ratios mean nothing."""


@dataclass(frozen=True)
class Estimates:
    """What a built-in model estimated, on the scale on which it was fitted."""

    residuals: Floats
    """One innovation for each training value; NaN where differencing leaves it undefined."""
    simulate: Callable[[Floats], Floats]
    """From future innovations (paths, horizon) to future values of the same shape."""
    coef: dict[str, float] = field(default_factory=dict)
    se: dict[str, float] = field(default_factory=dict)
    sigma2: float = nan
    aic: float = nan
    bic: float = nan
    order: tuple[int, int, int] | None = None
    seasonal_order: tuple[int, int, int] | None = None


@dataclass(frozen=True, slots=True)
class Forecast:
    """A model's answer. Only `mean` is needed; a model may return that array alone."""

    mean: Floats
    """The point forecast for each step."""
    lower: Floats | None = None
    """A row for each of the task's levels and a column for each step."""
    upper: Floats | None = None
    fitted: Floats | None = None
    """The one-step forecast of each training value; NaN where there is none."""
    spec: str = ""
    """The form that the model chose, such as 'ETS(M,Ad,M)'."""
    loglik: float = nan
    aicc: float = nan
    notes: tuple[str, ...] = ()
    """What the user should know of this fit. Equal notes are grouped and counted."""
    estimates: Callable[[], Estimates] | None = None
    """Called only by those who need more than a forecast, so that a backtest does not pay."""
