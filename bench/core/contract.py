"""The contract of every model, built in or not: a Task or a Panel goes in, a Forecast comes out."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bench.core.arrays import Floats, Times
from bench.core.calendar import Calendar

if TYPE_CHECKING:
    import pandas as pd


def bounds_of(level: float) -> tuple[float, float]:
    """The quantiles that bound a central prediction interval: 80 gives (0.1, 0.9)."""
    return round((100 - level) / 200, 12), round((100 + level) / 200, 12)


def all_quantiles(levels: Iterable[float], quantiles: Iterable[float] = ()) -> tuple[float, ...]:
    """The quantiles that a model is asked for, ascending: these, and both bounds of each level."""
    bounds = {bound for level in levels for bound in bounds_of(level)}
    return tuple(sorted(bounds | {round(quantile, 12) for quantile in quantiles}))


@dataclass(frozen=True, slots=True)
class Task:
    """All that a model may know of one series at one origin."""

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
    """A row for each training value and a column for each regressor that is known in advance."""
    future_regressors: Floats | None = None
    regressor_names: tuple[str, ...] = ()
    stabilised: bool = False
    """Whether `y` has been through a log, a root or Box-Cox, so that its ratios mean nothing."""
    seasons: tuple[int, ...] = ()
    """The length of each seasonal cycle, `season` first. Some may be longer than `y`."""
    quantiles: tuple[float, ...] = ()
    """The quantiles wanted, ascending. Both bounds of each of `levels` are among them."""
    past_regressors: Floats | None = None
    """A row for each training value and a column for each regressor known only up to the cutoff."""
    past_regressor_names: tuple[str, ...] = ()
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For each regressor that is text, by name, the label of each code. Code 0 is "", for none.

    Codes follow the order of first appearance, and the labels stop at this task's highest code.
    """

    @property
    def categorical(self) -> tuple[str, ...]:
        """The names of the regressors, known or past, whose numbers are codes of categories."""
        return tuple(self.categories)

    def with_indicators(self) -> "Task":
        """The task with each known category as columns of 0 and 1, as a linear model needs it.

        The commonest category in training is the reference, and has no column. It also stands in
        for those seen less than twice, and for the rarest where columns would outnumber a tenth of
        the values.
        """
        if self.regressors is None or self.future_regressors is None or not self.categories:
            return self
        size, columns = len(self.y), {}
        both = np.concatenate((self.regressors, self.future_regressors))
        for name, column in zip(self.regressor_names, both.T, strict=True):
            if name not in self.categories:
                columns[name] = column
                continue
            counts = np.bincount(column[:size].astype(np.int64))
            others = np.argsort(-counts, kind="stable")[1 : 1 + max(size // 10, 1)]
            for code in np.sort(others[counts[others] > 1]):
                columns[f"{name}={self.categories[name][code]}"] = column == code
        matrix = np.column_stack(list(columns.values())).astype(float) if columns else None
        return replace(
            self,
            regressors=None if matrix is None else matrix[:size],
            future_regressors=None if matrix is None else matrix[size:],
            regressor_names=tuple(columns),
            categories={n: c for n, c in self.categories.items() if n in self.past_regressor_names},
        )


@dataclass(frozen=True)
class Panel:
    """All that a model may know of every series at one origin.

    The frames are views of the tasks, built on first use: their gaps are filled, and their values
    are transformed if the roster entry asks.
    """

    ids: tuple[str, ...]
    """The series to forecast."""
    tasks: tuple[Task, ...]
    """One for each of `ids`."""
    horizon: int
    seasons: tuple[int, ...] = (1,)
    levels: tuple[float, ...] = ()
    quantiles: tuple[float, ...] = ()
    seed: int = 0
    others: Mapping[str, Task] = field(default_factory=dict)
    """By id, the series to learn from but not to forecast, such as those that have ended.

    Their tasks have a horizon of 0.
    """
    static: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """By name, each attribute's value for each of `ids` and then each of `others`."""
    cores: int = 1
    """How many threads the model may use. Its result must not depend on this."""

    @property
    def categorical(self) -> tuple[str, ...]:
        """The names of the regressors, known or past, whose numbers are codes of categories."""
        return self.tasks[0].categorical

    @cached_property
    def history(self) -> "pd.DataFrame":
        """`unique_id, ds, y` and every regressor up to the cutoff, for `ids` and then `others`."""
        tasks, first = (*self.tasks, *self.others.values()), self.tasks[0]
        return _long_frame(
            (*self.ids, *self.others),
            [task.times for task in tasks],
            {"y": np.concatenate([task.y for task in tasks])}
            | _columns(first.regressor_names, [task.regressors for task in tasks])
            | _columns(first.past_regressor_names, [task.past_regressors for task in tasks]),
        )

    @cached_property
    def future(self) -> "pd.DataFrame":
        """`unique_id, ds` and the regressors known in advance, for each point to forecast."""
        tasks = self.tasks
        return _long_frame(
            self.ids,
            [task.future_times for task in tasks],
            _columns(tasks[0].regressor_names, [task.future_regressors for task in tasks]),
        )

    @cached_property
    def attributes(self) -> "pd.DataFrame":
        """`unique_id` and each attribute, with a row for each series of `history`."""
        import pandas as pd

        return pd.DataFrame({"unique_id": [*self.ids, *self.others], **self.static})


def _columns(names: tuple[str, ...], tables: Sequence[Any]) -> dict[str, Floats]:
    return dict(zip(names, np.concatenate(tables).T, strict=True)) if names else {}


def _long_frame(ids: Sequence[str], times: list[Times], columns: dict[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    unique_id = np.repeat(np.array(ids, object), [len(each) for each in times])
    return pd.DataFrame({"unique_id": unique_id, "ds": np.concatenate(times), **columns})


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
    quantiles: Floats | None = None
    """A row for each of the task's quantiles and a column for each step.

    They include the bounds of every level, so a model that gives them needs no `lower` or `upper`.
    """
