"""What automatic ARIMA settles before it searches: the differences, and the regressions to try."""

import numpy as np

from bench.core.contract import Task
from bench.engine.arima.design import Design, Differences, make_design
from bench.engine.arima.fit import SPARE_POINTS
from bench.engine.arima.solve import solve
from bench.engine.arima.stationarity import choose_differences

FEWER_DIFFERENCES = "The training window is too short for the `d` and `D` given: fewer were taken."


def differences_for(
    task: Task, season: int, d: int | None, seasonal_d: int | None, max_d: int, max_seasonal_d: int
) -> tuple[Differences, tuple[str, ...]]:
    """The differences that the regression's residuals need, and any note on those given."""
    y, n = task.y, len(task.y)
    given = d, seasonal_d = d, seasonal_d if season > 1 else 0
    if seasonal_d:
        seasonal_d = min(seasonal_d, (n - 1) // season)
    if d:
        d = min(d, n - 1 - season * (seasonal_d or 0))
        max_seasonal_d = min(max_seasonal_d, (n - 1 - d) // season)
    if task.regressors is not None:
        plain = _design(task, Differences(0, 0, season), constant=True)
        if plain.regressors:
            # At the level of the scaled series, so that the tests know rounding when they see it.
            y = 1 + solve(plain.columns, (0, 0, 0, 0), season, np.zeros((4, 0))).residuals
    notes = () if (d, seasonal_d) == given else (FEWER_DIFFERENCES,)
    return choose_differences(y, season, d, seasonal_d, max_d, max_seasonal_d), notes


def designs_for(task: Task, differences: Differences, constant: bool | None) -> list[Design]:
    """With a constant and without, where both make sense. The first is the fallback."""
    if differences.total > 1:
        choices = [False]
    elif constant is not None:
        choices = [constant]
    elif differences.total == 0 and (task.y.min() > 0 or task.y.max() < 0):
        # On a few points the AICc can prefer a mean of zero, which such a series cannot have.
        choices = [True]
    else:
        choices = [True, False]
    return [_design(task, differences, choice) for choice in choices]


def _design(task: Task, differences: Differences, constant: bool) -> Design:
    room = len(task.y) - differences.lost - SPARE_POINTS - 1  # the last for the constant
    return make_design(task, differences, constant, most_regressors=room)
