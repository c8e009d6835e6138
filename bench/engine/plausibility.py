"""What the automatic models check of a window and of a forecast, beyond the likelihood.

An information criterion judges Gaussian forecasts one step ahead, over the whole window. It cannot
see that a forecast runs away further on, and on a few sales among zeros it fits their accidents.
"""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.core.demand import INTERMITTENT_INTERVAL

CHECKED_STEPS = 12
"""How far a forecast is checked. It is fixed, so that the horizon never changes the choice."""
MOST_ERROR_RATIO = 1.5
"""A model is clearly worse than another at this many times its RMSE over several steps."""
ROUNDING = 1e-9  # as a share of the largest value

FEWEST_STEADY_SALES = 6  # after a run of zeros, fewer could be a cluster and not a launch
# Zeros are a season's, as with opening hours, if having a sale correlates this well a season apart.
SEASONAL_ZEROS = 0.75
FEWEST_INTERMITTENT_CYCLES = 6  # in fewer, large sales often fall a season apart by chance


class Components(NamedTuple):
    """What an automatic model may look for in a window."""

    trend: bool
    season: bool


def learnable_components(y: Floats, season: int) -> Components:
    """Whether a trend and a season can be learnt from `y`.

    Both can, unless demand is intermittent. That has no trend, and a season only in many cycles.
    """
    sales = np.count_nonzero(y)
    if sales * INTERMITTENT_INTERVAL >= len(y) or not sales:
        return Components(True, True)
    sold = y != 0
    since_launch = len(y) - int(sold.argmax())
    is_steady = sales >= FEWEST_STEADY_SALES and sales * INTERMITTENT_INTERVAL >= since_launch
    if is_steady or _recurs(sold, season):
        return Components(True, True)
    return Components(False, since_launch >= FEWEST_INTERMITTENT_CYCLES * season)


def _recurs(sold: Bools, season: int) -> bool:
    """Whether the periods with a sale are much the same in each cycle since the first sale."""
    if season == 1 or len(sold) < 2 * season:
        return False
    sold = sold[max(0, min(int(sold.argmax()), len(sold) - 2 * season)) :]
    differs = (sold[season:] != sold[:-season]).mean()
    return bool(differs < 2 * (1 - SEASONAL_ZEROS) * sold.var())


def later_half(n: int, season: int) -> int:
    """How many of `n` values count as recent: half, and at least a season."""
    return min(n, max((n + 1) // 2, season + 1))


def extremes(y: Floats) -> tuple[float, float]:
    """The least and the largest value. On a short series `min` and `max` take five times longer."""
    return y.item(y.argmin()), y.item(y.argmax())


def plausible_range(y: Floats, season: int, slack: float = 1.0) -> tuple[float, float]:
    """The range of `y`, widened at each end by `slack` times the range of its later half."""
    (low, high), (least, most) = extremes(y), extremes(y[-later_half(len(y), season) :])
    margin = slack * (most - least) + ROUNDING * max(high, -low)
    return low - margin, high + margin


def is_within(path: Floats, bounds: tuple[float, float]) -> bool:
    least, most = extremes(path)
    return bounds[0] <= least and most <= bounds[1]
