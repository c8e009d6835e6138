"""Step 3: trend, season and remainder, by STL (Cleveland et al. 1990) and by moving averages."""

from dataclasses import dataclass
from math import ceil

import numpy as np
from statsmodels.tsa.seasonal import STL, seasonal_decompose

from bench.core.arrays import Floats
from bench.diagnostics.skipped import NO_SEASON, Skipped, is_constant, skip_if_short_or_constant

SEASONAL_WINDOW = 11
"""How many cycles STL smooths the season over, as in R's mstl and auto_arima's test for D."""


@dataclass(frozen=True)
class Decomposition:
    """A series and its components.

    A component's strength is 1 - var(remainder) / var(component + remainder), as in Wang, Smith
    and Hyndman (2006).
    """

    values: Floats
    trend: Floats
    seasonal: Floats
    remainder: Floats
    trend_strength: float
    seasonal_strength: float


def decompose(
    original: Floats, transformed: Floats, season: int
) -> dict[str, Decomposition | Skipped]:
    """STL of the transformed series, and the two classical decompositions of the original.

    After a log, the additive decomposition would only repeat the multiplicative one.
    """
    skipped = (
        NO_SEASON
        if season == 1
        else skip_if_short_or_constant(original, 2 * season, "A decomposition")
    )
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
    """STL with the paper's defaults: each smoother is evaluated every tenth of its window."""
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
    """The strengths of the trend and of the season."""

    def strength(part: Floats) -> float:
        if is_constant(part + remainder, y):
            return 0.0
        return max(float(1 - np.nanvar(remainder) / np.nanvar(part + remainder)), 0.0)

    return strength(trend), strength(seasonal)
