"""The states before the first observation, after Hyndman et al. (2008), section 2.6.1.

They are where the optimiser starts. Only a long season's states stay as they are estimated here.
"""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.ets.decomposition import extended_decomposition
from bench.engine.ets.forms import ADDITIVE, LONGEST_FREE_SEASON, MULTIPLICATIVE, Form
from bench.engine.ets.parameters import LEVEL, SEASONALS, SLOPE
from bench.engine.ets.recursion import state_errors
from bench.engine.harmonics import shrink_harmonics, signal_to_noise, whole_cycles
from bench.engine.kernel import lean_kernel
from bench.engine.least_squares import Optimiser

FIRST_POINTS = 10  # for the first level and slope, or two seasons if that is more
FIRST_CYCLES = 4  # later ones say less about the first states than about how they changed
OBVIOUS_CORRELATION = 0.5  # at the seasonal lag: above it, the season is most of the variation


class SeasonalStates(NamedTuple):
    shifts: Floats
    """For an additive season."""
    ratios: Floats
    """For a multiplicative one."""
    df: tuple[int, int, int]
    """The degrees of freedom of each kind of season: none, additive and multiplicative."""


NO_SEASON = SeasonalStates(np.zeros(1), np.ones(1), (0, 0, 0))


def initial_seasonals(y: Floats, season: int, with_ratios: bool) -> SeasonalStates:
    """The initial seasonal states. `y` must hold two seasons, and be positive for the ratios."""
    if season <= LONGEST_FREE_SEASON:
        _, shifts, ratios = extended_decomposition(y[: FIRST_CYCLES * season], season)
        return SeasonalStates(shifts, ratios, (0, season - 1, season - 1))
    _, shifts, ratios = extended_decomposition(y, season)
    shifts, additive_df = _denoise(shifts, y, season)
    if not with_ratios:
        return SeasonalStates(shifts, ratios, (0, additive_df, 0))
    log_ratios, multiplicative_df = _denoise(np.log(ratios), np.log(y), season)
    ratios = np.exp(log_ratios)
    return SeasonalStates(shifts, ratios / ratios.mean(), (0, additive_df, multiplicative_df))


def has_obvious_season(y: Floats, season: int) -> bool:
    """Whether most of the variation about the trend comes back a season later.

    AICc judges forecasts one step ahead, and over one step a long, smooth season hardly moves.
    """
    detrended = y - extended_decomposition(y, season).trend
    changes = detrended[season:] - detrended[:-season]
    return bool(changes.var() < 2 * (1 - OBVIOUS_CORRELATION) * detrended.var())


def _denoise(pattern: Floats, y: Floats, season: int) -> tuple[Floats, int]:
    """A long season's states, shrunk by the noise in `y`, and their degrees of freedom.

    Unshrunk, they would carry their noise into the forecast, and their count would make the AICc
    drop an obvious season.
    """
    return shrink_harmonics(pattern, signal_to_noise(whole_cycles(y, season)))


@lean_kernel
def place_start(
    optimiser: Optimiser,
    size: int,
    y: Floats,
    form: Form,
    pattern: Floats,
    starts: Floats,
    attempt: int,
) -> None:
    """Fill `optimiser.trial` with row `attempt` of `starts`, and with initial states.

    The level and slope are those of a line through the first seasonally adjusted values. One
    attempt past the last row is a cautious start, for when all the others were refused. It has no
    slope, no additive season and the least smoothing, so that it forecasts positive values for
    positive data.
    """
    cautious, trial = attempt == len(starts), optimiser.trial
    for i in range(LEVEL):
        value = 0.0 if cautious else starts[attempt, i]
        trial[i] = min(max(value, optimiser.lower[i]), optimiser.upper[i])
    if cautious and form.season == ADDITIVE:
        for slot in range(len(pattern)):
            pattern[slot] = 0.0
    for slot in range(size - SEASONALS):
        trial[SEASONALS + slot] = pattern[slot]
    season = len(pattern) if form.season else 1
    count = FIRST_POINTS if 2 * season < FIRST_POINTS else 2 * season
    count = count if count < len(y) else len(y)
    middle, mean, moment, squares = (count - 1) / 2, 0.0, 0.0, 0.0
    for t in range(count):
        adjusted, _ = state_errors(form, y[t], 0.0, pattern[t % season])
        mean += adjusted / count
        moment += adjusted * (t - middle)
        squares += (t - middle) * (t - middle)
    slope = moment / squares if form.trend and not cautious else 0.0
    if form.error == MULTIPLICATIVE and mean <= slope * middle:  # the line starts below zero
        slope = 0.0
    trial[LEVEL], trial[SLOPE] = mean - slope * (middle + 1), slope
