"""The Theta method and Naive2, which both adjust a season classically where a test finds one.

Assimakopoulos and Nikolopoulos (2000), The theta model. Makridakis, Spiliotis and Assimakopoulos
(2020), The M4 Competition, for Naive2 and the test.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from bench.core.contract import Forecast, Task
from bench.core.seasonality import is_seasonal
from bench.models.baselines import naive
from bench.models.ets import ses
from bench.models.transforms import Transformed, forecast_after, remove_season

Decomposition = Literal["multiplicative", "additive"]
LEAST_ALPHA = 0.1  # as in Fiorucci et al. (2016). Near zero, the level would be the whole mean.


def theta(task: Task, decomposition_type: Decomposition = "multiplicative") -> Forecast:
    """The Theta method: exponential smoothing with half the slope of the trend line."""
    return _seasonally_adjusted(_theta, task, decomposition_type, least_seasons=2)


def naive2(task: Task) -> Forecast:
    """The M4 competition's benchmark: the last value, seasonally adjusted."""
    return _seasonally_adjusted(naive, task, "multiplicative", least_seasons=3)


def _theta(task: Task) -> Forecast:
    """The mean of two forecasts: the trend line a + bt, and SES of the theta line 2y - a - bt.

    That is SES of y - bt / 2, with bt / 2 added back (Hyndman and Billah 2003).
    """
    time = np.arange(len(task.y))
    centred = time - (len(time) - 1) / 2
    drift = float(centred @ task.y / (centred @ centred)) / 2 if len(time) > 2 else 0.0
    halved = Transformed(task.y - drift * time, lambda z, at: z + drift * at, "half the trend")
    return replace(forecast_after(_ses_with_least_alpha, task, halved), spec="Theta")


def _ses_with_least_alpha(task: Task) -> Forecast:
    """SES with an alpha of at least LEAST_ALPHA."""
    forecast = ses(task)
    assert forecast.estimates
    return ses(task, LEAST_ALPHA) if forecast.estimates().coef["alpha"] < LEAST_ALPHA else forecast


def _seasonally_adjusted(
    model: Callable[[Task], Forecast], task: Task, decomposition: Decomposition, least_seasons: int
) -> Forecast:
    """Forecast with the season removed and then put back, if the window has one.

    A multiplicative season needs positive values on the data's own scale. Any other window gets an
    additive one.
    """
    if len(task.y) < least_seasons * task.season or not is_seasonal(task.y, task.season):
        return model(task)
    by_ratios = decomposition == "multiplicative" and not task.stabilised and task.y.min() > 0
    return forecast_after(model, task, remove_season(task.y, task.season, by_ratios))
