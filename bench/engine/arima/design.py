"""A series and its regressors, made ready for the likelihood: scaled, differenced and centred."""

from functools import lru_cache
from math import frexp, inf, ldexp
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task

ROUNDING = 1e-14
"""Variation under this share of a series' largest value is rounding, not data."""
# The optimiser sees each column rounded to whole quanta, this many to its largest value. It then
# meets the same numbers in any unit. A difference in the last bit could lead it to another maximum.
QUANTA = 2.0**32
# A regressor is collinear if the earlier ones leave less than this share of its length.
COLLINEAR = 1e-7


class Differences(NamedTuple):
    d: int
    seasonal_d: int
    season: int

    @property
    def total(self) -> int:
        return self.d + self.seasonal_d

    @property
    def lost(self) -> int:
        """How many values they use up."""
        return self.d + self.season * self.seasonal_d

    def apply(self, values: Floats) -> Floats:
        for lag in (self.season,) * self.seasonal_d + (1,) * self.d:
            values = values[lag:] - values[:-lag]
        return values


@lru_cache(maxsize=64)
def differencing_polynomial(differences: Differences) -> Floats:
    """The coefficients of (1 - B)^d (1 - B^m)^D."""
    impulse = np.zeros(2 * differences.lost + 1)
    impulse[differences.lost] = 1
    return differences.apply(impulse)


class Design(NamedTuple):
    """The regression whose errors are a stationary ARMA process."""

    differences: Differences
    constant: bool
    y: Floats
    """The series, scaled but not differenced."""
    columns: Floats
    """A row for the constant, if there is one, then for each regressor, and last for the series."""
    rounded: Floats
    """`columns` in whole quanta, for the optimiser."""
    quantum: float
    """The size of one quantum in the series' row."""
    future: Floats
    """The constant and the regressors over the horizon."""
    units: list[float]
    """What each row was divided by."""
    centres: list[float]
    """What was then subtracted from each row. It is zero unless there is a constant."""
    regressors: tuple[str, ...]
    notes: tuple[str, ...]
    fourier_seasons: tuple[int, ...] = ()
    """The seasons whose Fourier terms were subtracted from the series beforehand."""
    fourier_df: int = 0
    """How many coefficients that took."""

    @property
    def n(self) -> int:
        return self.columns.shape[1]

    def latest(self, n: int) -> "Design":
        """For comparing models only: the last `n` values, less any regressor redundant there."""
        if n >= self.n:
            return self
        rows, basis = [], list[Floats]()
        for row, values in enumerate(self.columns[:-1, -n:]):
            if (direction := _new_direction(values, basis)) is not None:
                rows.append(row)
                basis.append(direction)
        kept = np.ix_([*rows, -1], range(-n, 0))
        return self._replace(columns=self.columns[kept], rounded=self.rounded[kept])


def scaled(values: Floats) -> tuple[Floats, float]:
    """Values near 1 at most, and their unit: a power of two, so that no digit is lost."""
    unit = ldexp(1.0, frexp(np.abs(values).max())[1] - 1)
    return values / unit, unit


class _Column(NamedTuple):
    name: str
    values: Floats
    """Over the training window and the horizon."""
    unit: float
    centre: float


def make_design(
    task: Task, differences: Differences, constant: bool, most_regressors: float = inf
) -> Design:
    y, unit = scaled(task.y)
    series = differences.apply(y)
    n = len(series)
    centre = _centre(series, constant)
    regressors, notes = _usable_regressors(task, differences, constant, most_regressors)
    known = [_Column("", np.ones(n + task.horizon), 1.0, 0.0)] if constant else []
    known += regressors
    columns, future = np.empty((len(known) + 1, n)), np.empty((len(known), task.horizon))
    for i, column in enumerate(known):
        columns[i], future[i] = column.values[:n], column.values[n:]
    columns[-1] = series - centre
    quanta = np.abs(columns).max(axis=1, initial=ROUNDING, keepdims=True) / QUANTA
    return Design(
        differences,
        constant,
        y,
        columns,
        np.rint(columns / quanta),
        quanta.item(-1),
        future,
        units=[column.unit for column in known] + [unit],
        centres=[column.centre for column in known] + [centre],
        regressors=tuple(column.name for column in regressors),
        notes=tuple(notes),
    )


def regressor_names(task: Task) -> tuple[str, ...]:
    """The task's own names, or x1, x2, ... where it has none."""
    count = 0 if task.regressors is None else task.regressors.shape[1]
    return task.regressor_names or tuple(f"x{i + 1}" for i in range(count))


def _centre(values: Floats, constant: bool) -> float:
    return values.sum() / len(values) if constant and len(values) else 0.0


def _usable_regressors(
    task: Task, differences: Differences, constant: bool, most: float
) -> tuple[list[_Column], list[str]]:
    """The regressors that this window can estimate, in order, and a note on each of the others."""
    if task.regressors is None or task.future_regressors is None or len(task.y) <= differences.lost:
        return [], []
    n = len(task.y) - differences.lost
    names = regressor_names(task)
    kept, notes, basis = list[_Column](), [], list[Floats]()
    for name, past, future in zip(names, task.regressors.T, task.future_regressors.T, strict=True):
        past, unit = scaled(past)
        values = differences.apply(np.concatenate((past, future / unit)))
        centre = _centre(values[:n], constant)
        if np.ptp(past) <= ROUNDING:
            fault = "it is constant in the training window"
        elif len(kept) >= most:
            fault = "the training window is too short to estimate it"
        elif (direction := _new_direction(values[:n] - centre, basis)) is None:
            fault = "it is collinear with the constant, the differences or earlier regressors"
        else:
            kept.append(_Column(name, values - centre, unit, centre))
            basis.append(direction)
            continue
        notes.append(f"Regressor '{name}' was dropped: {fault}.")
    return kept, notes


def _new_direction(values: Floats, basis: list[Floats]) -> Floats | None:
    """The unit vector that `values` adds to an orthonormal basis, if it adds one."""
    rest = values
    for direction in basis:
        rest = rest - (rest * direction).sum() * direction
    square = (rest * rest).sum()
    negligible = max(COLLINEAR**2 * (values * values).sum(), ROUNDING**2 * len(values))
    return rest / np.sqrt(square) if square > negligible else None
