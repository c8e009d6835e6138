"""Step 3: trend, season and remainder, by STL (Cleveland et al. 1990) and by moving averages."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from statsmodels.tsa.seasonal import STL, seasonal_decompose

from bench.core.arrays import Floats
from bench.diagnostics.cycles import NO_SEASON
from bench.diagnostics.skipped import Skipped, is_flat, unfit

SEASONAL_WINDOW = 11
"""Cycles, as in R's mstl and in auto_arima's test for D."""


@dataclass(frozen=True)
class Decomposition:
    """Strengths are 1 - var(remainder) / var(part + remainder): Wang, Smith and Hyndman 2006."""

    values: Floats
    trend: Floats
    seasonal: Floats
    remainder: Floats
    trend_strength: float
    seasonal_strength: float


def decompose(
    original: Floats, transformed: Floats, season: int
) -> dict[str, Decomposition | Skipped]:
    """The classical pair take the original values, since a log would make them the same thing."""
    skipped = NO_SEASON if season == 1 else unfit(original, 2 * season, "A decomposition")
    if skipped:
        return dict.fromkeys(("stl", "additive", "multiplicative"), skipped)
    not_positive = Skipped("A multiplicative decomposition needs every value to be above zero.")
    return {
        "stl": _stl(transformed, season),
        "additive": _classical(original, season, "additive"),
        "multiplicative": (
            _classical(original, season, "multiplicative") if original.min() > 0 else not_positive
        ),
    }


def _stl(y: Floats, season: int) -> Decomposition:
    """With the paper's defaults, which smooth at every tenth of a window and interpolate."""
    windows = {
        "seasonal": SEASONAL_WINDOW,
        "trend": ceil(1.5 * season / (1 - 1.5 / SEASONAL_WINDOW)) | 1,
        "low_pass": (season + 1) | 1,
    }
    jumps = {f"{name}_jump": ceil(window / 10) for name, window in windows.items()}
    parts = STL(y, season, seasonal_deg=0, **windows, **jumps).fit(inner_iter=2, outer_iter=0)
    strengths = _strengths(y, parts.trend, parts.seasonal, parts.resid)
    return Decomposition(y, parts.trend, parts.seasonal, parts.resid, *strengths)


def _classical(y: Floats, season: int, kind: str) -> Decomposition:
    found = seasonal_decompose(y, kind, period=season)
    parts = (y, found.trend, found.seasonal, found.resid)
    additive = map(np.log, parts) if kind == "multiplicative" else parts
    return Decomposition(*parts, *_strengths(*additive))


def _strengths(
    y: Floats, trend: Floats, seasonal: Floats, remainder: Floats
) -> tuple[float, float]:
    def strength(part: Floats) -> float:
        if is_flat(part + remainder, y):
            return 0.0
        return max(float(1 - np.nanvar(remainder) / np.nanvar(part + remainder)), 0.0)

    return strength(trend), strength(seasonal)
