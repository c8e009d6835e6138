"""Further seasons as Fourier terms: sin(2 pi k t / m) and cos(2 pi k t / m) for harmonics k.

This is dynamic harmonic regression (Hyndman and Athanasopoulos, Forecasting: Principles and
Practice, section 10.5). The first season stays with the ARIMA model's own seasonal terms.
"""

from fractions import Fraction
from math import log
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Task
from bench.engine.arima.design import ROUNDING
from bench.engine.harmonics import NEIGHBOURS, shrink_harmonics, signal_to_noise, whole_cycles

# Of k harmonics of pure noise, the strongest passes log(k / FALSE_ALARMS) that often (Fisher 1929).
# The margin allows for a noise level that is itself estimated.
FALSE_ALARMS, MARGIN = 0.05, 1.5


class FourierSeason(NamedTuple):
    """The estimated sum of one season's Fourier terms."""

    pattern: Floats
    """One cycle, starting at the window's first value."""
    df: int


def further_seasons(task: Task) -> tuple[int, ...]:
    """The task's seasons after the first, in their order."""
    return tuple(season for season in task.seasons if season not in (1, task.season))


def fourier_terms(
    harmonics: dict[int, int], length: int, differenced: int = 1
) -> dict[str, Floats]:
    """So many harmonics of each season, at times 1 to `length`, under R's names such as 'S1-168'.

    A frequency comes once, and not at all if a difference at lag `differenced` would remove it.
    """
    terms, seen, times = {}, set(), np.arange(1, length + 1)
    for season, count in harmonics.items():
        for k in range(1, min(count, season // 2) + 1):
            if Fraction(k, season) in seen or k * differenced % season == 0:
                continue
            seen.add(Fraction(k, season))
            angle = 2 * np.pi * (k * times % season) / season
            if 2 * k < season:  # at a period of two steps the sine is zero throughout
                terms[f"S{k}-{season}"] = np.sin(angle)
            terms[f"C{k}-{season}"] = np.cos(angle)
    return terms


def estimate_seasons(y: Floats, first: int, further: tuple[int, ...]) -> list[FourierSeason]:
    """The further seasons that `y` holds twice and clearly shows, shortest first.

    They are estimated by least squares, ahead of the ARIMA model. For sinusoids that is
    asymptotically as efficient as estimating both together (Grenander and Rosenblatt 1957), and a
    search over orders could not afford a hundred regressors.
    """
    found, rounding = [], 100 * ROUNDING * np.abs(y).max()
    for season in (first, *sorted(further)):
        if season == 1 or len(y) < 2 * season:
            continue
        cycles = whole_cycles(y, season)
        pattern = np.roll(cycles.mean(axis=0), len(y))
        if season != first:  # the first is taken out only so that it does not leak into the others
            if np.abs(pattern).max() <= rounding:
                continue
            strengths = _cautious_strengths(cycles)
            if strengths.max() < MARGIN * log(len(strengths) / FALSE_ALARMS):
                continue
            pattern, df = shrink_harmonics(pattern, strengths)
            found.append(FourierSeason(pattern, df))
        y = y - np.resize(pattern, len(y))
    return found


def _cautious_strengths(cycles: Floats) -> Floats:
    """`signal_to_noise`, where a low harmonic must also stand out from the frequencies next to it.

    A wandering level has most of its power at the lowest frequencies, and would pass for a season.
    """
    strengths = signal_to_noise(cycles)
    power = np.abs(np.fft.rfft(cycles.ravel())) ** 2
    low = len(cycles) * np.arange(1, min(NEIGHBOURS, len(strengths) - 1) + 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        beside = 2 * power[low] / (power[low - 1] + power[low + 1])
    strengths[: len(low)] = np.fmin(strengths[: len(low)], beside)
    return strengths
