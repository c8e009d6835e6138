"""A series and its regressors, made ready for the likelihood: scaled, differenced and centred."""

from functools import lru_cache
from math import frexp, ldexp
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task

ROUNDING = 1e-14
"""Variation under this share of a series' largest value is rounding, not data."""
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
    future: Floats
    """The rows before the series' own, over the horizon."""
    units: list[float]
    """What each row was divided by..."""
    centres: list[float]
    """...and what was then taken from it. With a constant, that changes only the constant."""
    regressors: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def n(self) -> int:
        return self.columns.shape[1]

    def latest(self, n: int) -> "Design":
        """The same regression on at most the last `n` values."""
        return self if n >= self.n else self._replace(columns=self.columns[:, -n:].copy())


def scaled(values: Floats) -> tuple[Floats, float]:
    """Values near 1 at most, and their unit: a power of two, so that no digit is lost."""
    unit = ldexp(1.0, frexp(np.abs(values).max())[1] - 1)
    return values / unit, unit


def make_design(
    task: Task, differences: Differences, constant: bool, most_regressors: int | None = None
) -> Design:
    y, unit = scaled(task.y)
    series = differences.apply(y)
    n = len(series)
    rows, units, centres = ([np.ones(n + task.horizon)], [1.0], [0.0]) if constant else ([], [], [])
    names, notes = [], []
    basis: list[Floats] = []
    for name, past, future in _regressors(task):
        past, past_unit = scaled(past)
        row = differences.apply(np.concatenate((past, future / past_unit)))
        centre = row[:n].sum() / max(n, 1) if constant else 0.0
        direction = _new_direction(row[:n] - centre, basis)
        if np.ptp(past) <= ROUNDING:
            fault = "is constant"
        elif most_regressors is not None and len(names) >= most_regressors:
            fault = "cannot be estimated from so few points"
        elif direction is None:
            fault = "adds nothing to the differences, the constant and the other regressors"
        else:
            rows.append(row - centre), units.append(past_unit), centres.append(centre)
            basis.append(direction), names.append(name)
            continue
        notes.append(f"Regressor '{name}' {fault} in the training window, and was dropped there.")
    centre = series.sum() / max(n, 1) if constant else 0.0
    table = np.array(rows).reshape(len(rows), n + task.horizon)
    columns = np.empty((len(rows) + 1, n))
    columns[:-1], columns[-1] = table[:, :n], series - centre
    return Design(
        differences,
        constant,
        y,
        columns,
        table[:, n:],
        [*units, unit],
        [*centres, centre],
        tuple(names),
        tuple(notes),
    )


def _regressors(task: Task) -> list[tuple[str, Floats, Floats]]:
    if task.regressors is None or task.future_regressors is None:
        return []
    names = task.regressor_names or [f"x{i + 1}" for i in range(task.regressors.shape[1])]
    return list(zip(names, task.regressors.T, task.future_regressors.T, strict=True))


def _new_direction(values: Floats, basis: list[Floats]) -> Floats | None:
    """The unit vector that `values` adds to an orthonormal basis, if it adds one."""
    rest = values
    for direction in basis:
        rest = rest - (rest * direction).sum() * direction
    square = (rest * rest).sum()
    negligible = max(COLLINEAR**2 * (values * values).sum(), ROUNDING**2 * len(values))
    return rest / np.sqrt(square) if square > negligible else None
