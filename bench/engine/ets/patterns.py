"""The first seasonal states: a guess for a short season, and the estimate itself for a long one."""

from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.ets.forms import LONGEST_FREE_SEASON
from bench.engine.ets.starts import decompose

FIRST_CYCLES = 4  # later ones say less about the first states than about how they changed
NEIGHBOURS = 8  # frequencies on each side of a harmonic, from which its noise is judged
NOISE_MULTIPLE = 2.0  # a harmonic under this many times its noise is dropped, as AIC would have it
OBVIOUS = 0.5  # the correlation, a season apart, above which it is most of the variation


class Patterns(NamedTuple):
    shifts: Floats
    """For an additive season."""
    ratios: Floats
    """For a multiplicative one."""
    states: tuple[int, int, int]
    """How many numbers each kind of season (none, additive, multiplicative) takes from the data."""


NO_SEASON = Patterns(np.zeros(1), np.ones(1), (0, 0, 0))


def first_patterns(y: Floats, season: int, with_ratios: bool) -> Patterns:
    """`y` must hold two seasons, and be positive for the ratios."""
    shifts, ratios = np.empty(season), np.empty(season)
    if season <= LONGEST_FREE_SEASON:
        decompose(y, np.empty(min(len(y), FIRST_CYCLES * season)), shifts, ratios)
        return Patterns(shifts, ratios, (0, season - 1, season - 1))
    decompose(y, np.empty(len(y)), shifts, ratios)
    shifts, additive_states = _denoise(shifts, y, season)
    if not with_ratios:
        return Patterns(shifts, ratios, (0, additive_states, 0))
    log_ratios, multiplicative_states = _denoise(np.log(ratios), np.log(y), season)
    ratios = np.exp(log_ratios)
    return Patterns(shifts, ratios / ratios.mean(), (0, additive_states, multiplicative_states))


def has_obvious_season(y: Floats, season: int) -> bool:
    """Whether most of the variation about the trend comes back a season later.

    AICc judges forecasts one step ahead, and over one step a long, smooth season hardly moves.
    """
    trend = np.empty(len(y))
    decompose(y, trend, np.empty(season), np.empty(season))
    swings = y - trend
    return bool((swings[season:] - swings[:-season]).var() < 2 * (1 - OBVIOUS) * swings.var())


def _denoise(pattern: Floats, y: Floats, season: int) -> tuple[Floats, int]:
    """Shrink each harmonic of the pattern by its noise, and count the numbers that remain.

    A few cycles cannot pin down hundreds of states: they would carry their noise into the
    forecast, and their count would make AICc drop an obvious season. Over whole cycles, a season
    lies only at the harmonics of the periodogram, so the frequencies between them show the noise.
    The shrinkage is the non-negative garrote, whose degrees of freedom are two a harmonic kept.
    """
    cycles = len(y) // season
    whole = y[len(y) - cycles * season :]
    rise = (whole[-season:].mean() - whole[:season].mean()) / (len(whole) - season)
    power = np.abs(np.fft.rfft(whole - whole.mean() - rise * np.arange(len(whole)))) ** 2
    between = np.flatnonzero(np.arange(len(power)) % cycles)
    harmonics = cycles * np.arange(1, season // 2 + 1)
    nearby = np.searchsorted(between, harmonics)[:, None] + np.arange(2 * NEIGHBOURS)
    # A median ignores another season's peaks. For an exponential variable it is log 2 of the mean.
    noise = np.median(np.pad(power[between], NEIGHBOURS, "symmetric")[nearby], axis=1) / np.log(2)
    kept = power[harmonics] > NOISE_MULTIPLE * noise
    weights = np.zeros(len(harmonics) + 1)
    weights[1:][kept] = 1 - NOISE_MULTIPLE * noise[kept] / power[harmonics][kept]
    states = min(2 * int(kept.sum()), season - 1)
    return np.fft.irfft(np.fft.rfft(pattern) * weights, season), states
