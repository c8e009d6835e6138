"""MSTL: a seasonal component for each season, and exponential smoothing of what is left.

Bandara, Hyndman and Bergmeir (2021), MSTL: a seasonal-trend decomposition algorithm for time series
with multiple seasonal patterns.
"""

from functools import partial

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.contract import Forecast, Task
from bench.models.ets import ets
from bench.models.transforms import Transformed, forecast_after

FIRST_SPAN, SPAN_STEP = 11, 4  # cycles over which each season is smoothed: the paper's 11, 15, ...
PASSES = 2


def mstl(task: Task) -> Forecast:
    """STL for every season that the window holds twice, and ETS for the trend."""
    seasons = sorted({each for each in task.seasons if 1 < each <= len(task.y) / 2})
    trend_model = partial(ets, form="ZZN")
    if not seasons:
        return trend_model(task)
    adjusted, components = _decompose(task.y, seasons)
    n = len(task.y)

    def reseason(values: Floats, at: Ints) -> Floats:
        """Past the window, each component repeats its last cycle."""
        for season, component in zip(seasons, components, strict=True):
            values = values + component[np.where(at < n, at, n - season + (at - n) % season)]
        return values

    label = f"STL[{','.join(map(str, seasons))}]"
    return forecast_after(trend_model, task, Transformed(adjusted, reseason, label))


def _decompose(y: Floats, seasons: list[int]) -> tuple[Floats, Floats]:
    """The seasonally adjusted values, and a row for each season's component, the shortest first."""
    from bench.engine.arima.stl import seasonal_component

    adjusted, components = y, np.zeros((len(seasons), len(y)))
    for _ in range(PASSES if len(seasons) > 1 else 1):
        for index, season in enumerate(seasons):
            with_season = adjusted + components[index]
            components[index] = seasonal_component(
                with_season, season, FIRST_SPAN + SPAN_STEP * index
            )
            adjusted = with_season - components[index]
    return adjusted, components
