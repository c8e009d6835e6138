"""A series and its regressors, made ready for the likelihood: scaled, differenced and centred."""

from functools import lru_cache
from math import frexp, inf, ldexp
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.engine.kernel import kernel, lean_kernel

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

    @property
    def lags(self) -> tuple[int, ...]:
        return (self.season,) * self.seasonal_d + (1,) * self.d

    def apply(self, values: Floats) -> Floats:
        for lag in self.lags:
            values = values[lag:] - values[:-lag]
        return values


@lru_cache(maxsize=64)
def differencing_polynomial(differences: Differences) -> Floats:
    """The coefficients of (1 - B)^d (1 - B^m)^D."""
    impulse = np.zeros(2 * differences.lost + 1)
    impulse[differences.lost] = 1
    return differences.apply(impulse)


class Quantised(NamedTuple):
    """A design as the optimiser sees it."""

    columns: Floats
    """The design's, each in whole quanta."""
    ones: int
    """1 if the first is a constant, else 0."""
    season: int
    square: float
    """The square of the series' quantum, which takes a cost back to the design's units."""
    least_cost: float
    """The sum of squares, in quanta, that rounding leaves of a perfect fit."""


class Design(NamedTuple):
    """The regression whose errors are a stationary ARMA process."""

    differences: Differences
    constant: bool
    y: Floats
    """The series, scaled but not differenced."""
    columns: Floats
    """A row for the constant, if there is one, then for each regressor, and last for the series."""
    quantised: Quantised
    n: int
    """How many values are left after the differences."""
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
        whole = self.quantised
        quantised = whole._replace(
            columns=whole.columns[kept], least_cost=whole.least_cost * n / self.n
        )
        return self._replace(columns=self.columns[kept], quantised=quantised, n=n)


def scaled(values: Floats) -> tuple[Floats, float]:
    """Values near 1 at most, and their unit: a power of two, so that no digit is lost."""
    copy = np.array(values, np.float64)
    return copy, _divide_by_unit(copy)


@kernel
def _divide_by_unit(values: Floats) -> float:
    unit = ldexp(1.0, frexp(_largest(values, 0.0))[1] - 1)
    for t in range(len(values)):
        values[t] /= unit
    return unit


@kernel
def _complete_columns(
    y: Floats, polynomial: Floats, constant: bool, columns: Floats, rounded: Floats
) -> tuple[float, float, float]:
    """Scale `y`, and fill in the rows of the constant and the series, and then all of `rounded`.

    Returns the series' unit, its centre and its quantum.
    """
    unit, series, n = _divide_by_unit(y), columns[-1], columns.shape[1]
    lost, total = len(polynomial) - 1, 0.0
    for t in range(n):
        series[t] = y[lost + t]
    for lag in range(1, lost + 1):
        for t in range(n if polynomial[lag] else 0):
            series[t] += polynomial[lag] * y[lost + t - lag]
    for t in range(n if constant else 0):
        columns[0, t] = 1.0
        total += series[t]
    centre, quantum = total / max(n, 1), 0.0
    for t in range(n):
        series[t] -= centre
    for row in range(len(columns)):
        quantum = _largest(columns[row], ROUNDING) / QUANTA
        for t in range(n):
            rounded[row, t] = np.rint(columns[row, t] / quantum)
    return unit, centre, quantum


@lean_kernel
def _largest(values: Floats, least: float) -> float:
    """The largest absolute value, or `least` if that is more."""
    for value in values:
        least = max(least, abs(value))
    return least


class _Column(NamedTuple):
    name: str
    values: Floats
    """Over the training window and the horizon."""
    unit: float
    centre: float


def make_design(
    task: Task, differences: Differences, constant: bool, most_regressors: float = inf
) -> Design:
    y, n = np.array(task.y, np.float64), max(len(task.y) - differences.lost, 0)
    regressors, notes = _usable_regressors(task, differences, constant, most_regressors)
    rows = constant + len(regressors)
    columns, rounded = np.empty((rows + 1, n)), np.empty((rows + 1, n))
    future = np.empty((rows, task.horizon))
    units, centres, names = [1.0] * constant, [0.0] * constant, []
    if constant:
        future[0] = 1.0
    for row, column in enumerate(regressors, constant):
        columns[row], future[row] = column.values[:n], column.values[n:]
        units.append(column.unit)
        centres.append(column.centre)
        names.append(column.name)
    polynomial = differencing_polynomial(differences)
    unit, centre, quantum = _complete_columns(y, polynomial, constant, columns, rounded)
    least_cost = n * max(ROUNDING / quantum, 1.0) ** 2
    return Design(
        differences,
        constant,
        y,
        columns,
        Quantised(rounded, int(constant), differences.season, quantum * quantum, least_cost),
        n,
        future,
        [*units, unit],
        [*centres, centre],
        tuple(names),
        tuple(notes),
    )


def regressor_names(task: Task) -> tuple[str, ...]:
    """The task's own names, or x1, x2, ... where it has none."""
    count = 0 if task.regressors is None else task.regressors.shape[1]
    return task.regressor_names or tuple(f"x{i + 1}" for i in range(count))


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
        centre = float(values[:n].mean()) if constant else 0.0
        values -= centre
        if np.ptp(past) <= ROUNDING:
            fault = "it is constant in the training window"
        elif len(kept) >= most:
            fault = "the training window is too short to estimate it"
        elif (direction := _new_direction(values[:n], basis)) is None:
            fault = "it is collinear with the constant, the differences or earlier regressors"
        else:
            kept.append(_Column(name, values, unit, centre))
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
