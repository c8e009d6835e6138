"""Methods for intermittent demand. Each forecasts one rate for all later periods.

Croston (1972), Forecasting and stock control for intermittent demands. Teunter, Syntetos and Babai
(2011), Intermittent demand: linking forecasting to inventory obsolescence. Petropoulos and
Kourentzes (2015), Forecast combinations for intermittent demand, for IMAPA.
"""

from dataclasses import replace
from functools import partial
from typing import Annotated

import numpy as np
from annotated_types import Gt, Le

from bench.core.arrays import Floats
from bench.core.contract import Estimates, Forecast, Task

Alpha = Annotated[float, Gt(0), Le(1)]
USUAL_ALPHA = 0.1
RECENT_DEMANDS = 100  # whose sizes give the shape of a demand's distribution
LEAST_RECENT_PERIODS = 24
"""The chance of a demand is read from this many periods, or twice the horizon if that is longer."""


def croston(task: Task, alpha: Alpha = USUAL_ALPHA) -> Forecast:
    """Croston's method: the smoothed size of a demand over the smoothed interval between two."""
    return _smoothed_demands(task, alpha, alpha, True, "Croston")


def tsb(task: Task, alpha_d: Alpha = USUAL_ALPHA, alpha_p: Alpha = USUAL_ALPHA) -> Forecast:
    """Teunter-Syntetos-Babai: the smoothed size of a demand times its smoothed chance."""
    return _smoothed_demands(task, alpha_d, alpha_p, False, "TSB")


def imapa(task: Task) -> Forecast:
    """Exponential smoothing at each aggregation level up to the mean interval, averaged."""
    import bench.engine.ets.intermittent as engine

    demands = np.flatnonzero(task.y > 0)
    mean_interval = round((demands[-1] + 1) / len(demands)) if len(demands) else 1
    fitted = np.empty(len(task.y))
    rate = engine.smooth_aggregates(task.y, mean_interval, fitted)
    return _constant_rate(task, rate, fitted, f"IMAPA({mean_interval})")


def _smoothed_demands(
    task: Task, alpha_size: float, alpha_chance: float, by_intervals: bool, spec: str
) -> Forecast:
    import bench.engine.ets.intermittent as engine

    fitted = np.empty(len(task.y))
    size, chance = engine.smooth_demands(task.y, alpha_size, alpha_chance, by_intervals, fitted)
    return _constant_rate(task, size * chance, fitted, spec)


def _constant_rate(task: Task, rate: float, fitted: Floats, spec: str) -> Forecast:
    mean = np.array([rate]).repeat(task.horizon)
    estimates = partial(_estimates, task.y, fitted, rate)
    forecast = Forecast(mean, fitted=fitted, spec=spec, estimates=estimates)
    if not task.quantiles:
        return forecast
    return replace(forecast, quantiles=demand_quantiles(task, mean))


def demand_quantiles(task: Task, rates: Floats) -> Floats:
    """The quantiles of each step's demand: zero, or else a size like those of the recent demands.

    The chance of a demand is its share of the recent periods, and the sizes are scaled so that the
    mean is the step's rate. Where they would then be smaller than any so far, the chance falls.
    """
    sizes = np.sort(task.y[task.y > 0][-RECENT_DEMANDS:])
    if not len(sizes):
        return np.zeros((len(task.quantiles), len(rates)))
    recent = task.y[-max(LEAST_RECENT_PERIODS, 2 * task.horizon) :]
    share = max(int(np.count_nonzero(recent > 0)), 1) / len(recent)
    rates = np.maximum(rates, 1e-300)  # so that a rate of zero divides
    chance = np.minimum(share, rates / sizes[0] if share < 1 else np.ones(len(rates)))
    among_demands = np.maximum(np.array(task.quantiles)[:, None] - (1 - chance), 0) / chance
    ranks = np.minimum(among_demands * len(sizes), len(sizes) - 1).astype(np.int64)
    return np.where(among_demands > 0, sizes[ranks] * rates / (chance * sizes.mean()), 0.0)


def _estimates(y: Floats, fitted: Floats, rate: float) -> Estimates:
    residuals = y - fitted
    known = residuals[~np.isnan(residuals)]
    sigma2 = float(known @ known) / len(known) if len(known) else np.nan
    return Estimates(
        residuals, lambda errors: np.maximum(rate + errors, 0), {"rate": rate}, sigma2=sigma2
    )
