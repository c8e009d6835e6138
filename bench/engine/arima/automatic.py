"""Automatic ARIMA around its search: further seasons, differences, and a check of the winner.

Hyndman and Khandakar (2008) for the differences and the constant.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.engine.arima.design import ROUNDING, Design, Differences, make_design
from bench.engine.arima.fit import SPARE_POINTS, ArimaFit
from bench.engine.arima.fourier import estimate_seasons, further_seasons
from bench.engine.arima.predict import (
    Prediction,
    error_of_differences,
    error_of_model,
    predict,
    solve,
)
from bench.engine.arima.search import SearchSpace, search
from bench.engine.arima.stationarity import choose_differences
from bench.engine.plausibility import (
    CHECKED_STEPS,
    MOST_ERROR_RATIO,
    is_within,
    later_half,
    learnable_components,
    plausible_range,
)

FEWEST_CHECKED = 5  # recent values: fewer say too little of a model's errors
LEAST_LIVE_SHARE = 0.1  # of the latest mean demand: a forecast below this is as good as zero
FEWER_DIFFERENCES = "The training window is too short for the `d` and `D` given: fewer were taken."
RANDOM_WALK = Differences(1, 0, 1)


class Differencing(NamedTuple):
    """The differences that a user fixed, and the most that the tests may take of the others."""

    d: int | None
    seasonal_d: int | None
    max_d: int
    max_seasonal_d: int


def choose_model(
    task: Task, differencing: Differencing, constant: bool | None, space: SearchSpace
) -> tuple[Prediction, tuple[str, ...]]:
    """The forecast of the best credible model, and any notes on the choice."""
    trend, seasonal = learnable_components(task.y, task.season)
    if not trend:
        differencing = differencing._replace(max_d=min(differencing.max_d, 1))
    if not seasonal:
        differencing = differencing._replace(max_seasonal_d=0)
        space = space._replace(limits=(space.limits[0], 0, space.limits[2], 0))
    n, further = len(task.y), further_seasons(task) if trend else ()
    seasons = estimate_seasons(_less_regression(task), task.season, further) if further else []
    if seasons:
        waves = np.sum([np.resize(each.pattern, n + task.horizon) for each in seasons], axis=0)
        task = replace(task, y=task.y - waves[:n])
    differences, notes = differences_for(task, task.season, *differencing)
    designs = _designs(task, differences, constant, drift=trend)
    prediction = _predict_checked_steps(search(designs, space))
    if not _is_credible(prediction, intermittent=not trend):
        choices = _fallback_differences(differences, differencing, trend)
        others = (_designs(task, each, constant, drift=trend) for each in choices)
        prediction = _first_credible(others, space, intermittent=not trend) or prediction
    prediction = prediction.first(task.horizon)
    if seasons:
        fit = prediction.fit
        design = fit.design._replace(
            fourier_seasons=tuple(len(each.pattern) for each in seasons),
            fourier_df=sum(each.df for each in seasons),
        )
        prediction = prediction._replace(
            fit=fit._replace(design=design), mean=prediction.mean + waves[n:]
        )
    return prediction, notes


def differences_for(
    task: Task, season: int, d: int | None, seasonal_d: int | None, max_d: int, max_seasonal_d: int
) -> tuple[Differences, tuple[str, ...]]:
    """The differences that the regression's residuals need, and any note on those given."""
    y, n = _less_regression(task), len(task.y)
    given = d, seasonal_d = d, seasonal_d if season > 1 else 0
    if seasonal_d:
        seasonal_d = min(seasonal_d, (n - 1) // season)
    if d:
        d = min(d, n - 1 - season * (seasonal_d or 0))
        max_seasonal_d = min(max_seasonal_d, (n - 1 - d) // season)
    notes = () if (d, seasonal_d) == given else (FEWER_DIFFERENCES,)
    return choose_differences(y, season, d, seasonal_d, max_d, max_seasonal_d), notes


def _less_regression(task: Task) -> Floats:
    """The series less its least-squares regression on the task's regressors, if it has any."""
    if task.regressors is None:
        return task.y
    plain = _design(task, Differences(0, 0, 1), constant=True)
    if not plain.regressors:
        return task.y
    residuals = solve(plain.columns, (0, 0, 0, 0), 1, np.zeros((4, 0))).residuals
    # At about the level of the series, so that the tests know rounding when they see it.
    return (1 + residuals) * plain.units[-1]


def _fallback_differences(
    first: Differences, differencing: Differencing, trend: bool
) -> list[Differences]:
    """`first`, and then d = 1 (or 0 without a `trend`) with and without its seasonal ones."""
    if differencing.d is not None or not first.total:
        return [first]
    fewer = first._replace(d=min(int(trend), differencing.max_d))
    fewest = fewer._replace(seasonal_d=min(differencing.seasonal_d or 0, first.seasonal_d))
    return list(dict.fromkeys((first, fewer, fewest)))


def _first_credible(
    choices: Iterable[list[Design]], space: SearchSpace, intermittent: bool
) -> Prediction | None:
    """The best credible model on the first of `choices` that has one."""

    def accept(fit: ArimaFit) -> bool:
        return _is_credible(_predict_checked_steps(fit), intermittent)

    for designs in choices:
        prediction = _predict_checked_steps(search(designs, space, accept))
        if _is_credible(prediction, intermittent):
            return prediction
    return None


def _predict_checked_steps(fit: ArimaFit) -> Prediction:
    """The forecast over the horizon, and at least CHECKED_STEPS. Regressors stop at the horizon."""
    design = fit.design
    rows, horizon = design.future.shape
    if horizon >= CHECKED_STEPS:
        return predict(fit)
    future = np.zeros((rows, CHECKED_STEPS))
    future[: design.constant], future[:, :horizon] = 1.0, design.future
    return predict(fit._replace(design=design._replace(future=future)))


def _is_credible(prediction: Prediction, intermittent: bool) -> bool:
    """Whether a model forecasts the later half of the window well, and the future plausibly.

    The exact likelihood takes a steep start for a draw from a stationary process. It explains that
    by AR roots near the unit circle, or by a drift, which then blow up the noise of the later
    values. So there a model may not do much worse than the naive forecast, or than its differences
    alone. It may leave the plausible range only if it does much better than the naive forecast.
    Nor may it take the last few zeros of intermittent demand for the end of it.
    """
    design, solution = prediction.fit.design, prediction.solution
    y, differences = design.y, design.differences
    recent = min(later_half(len(y), differences.season), design.n - 1)
    if recent < FEWEST_CHECKED:
        return True
    path = solution.ahead[0, :CHECKED_STEPS]
    if intermittent and design.regressors:  # judge the demand as it would be without them
        unaided = prediction.fit._replace(design=design._replace(future=design.future[:, :0]))
        path = _predict_checked_steps(unaided).solution.ahead[0]
    if intermittent and path.mean() < LEAST_LIVE_SHARE * y[-CHECKED_STEPS:].mean():
        return False
    error = error_of_model(prediction, recent)
    naive = plain = error_of_differences(y, RANDOM_WALK, recent) + 4 * ROUNDING
    if differences.lost > 1:
        plain = error_of_differences(y, differences, recent) + 4 * ROUNDING
    if not error <= MOST_ERROR_RATIO * min(naive, plain):
        return False
    if MOST_ERROR_RATIO * error < naive or design.regressors:  # they can lead anywhere
        return True
    return is_within(path, plausible_range(y, differences.season))


def _designs(
    task: Task, differences: Differences, constant: bool | None, drift: bool
) -> list[Design]:
    """The designs to search: with a constant and without, where both make sense.

    A window that is too short for a search gets the first.
    """
    if differences.total > 1:
        choices = [False]
    elif constant is not None:
        choices = [constant]
    elif differences.total == 0:
        # Zero is no likelier a mean than any other, and after a log it depends on the unit.
        choices = [True]
    else:
        choices = [True, False] if drift else [False]
    return [_design(task, differences, choice) for choice in choices]


def _design(task: Task, differences: Differences, constant: bool) -> Design:
    most = len(task.y) - differences.lost - SPARE_POINTS - 1  # the last for the constant
    return make_design(task, differences, constant, most_regressors=most)
