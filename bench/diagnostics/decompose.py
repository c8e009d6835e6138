"""Step 3: trend, season and remainder, by STL and by moving averages.

STL is from Cleveland et al. (1990), and MSTL, for several seasons, from Bandara et al. (2021).
"""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from statsmodels.tsa.seasonal import MSTL, STL, seasonal_decompose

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
    seasonal: dict[int, Floats]
    """The component of each season, by the season's length."""
    remainder: Floats
    trend_strength: float
    seasonal_strengths: dict[int, float]


def decompose(
    original: Floats, transformed: Floats, seasons: tuple[int, ...]
) -> dict[str, Decomposition | Skipped]:
    """MSTL if there are several seasons, then STL and both classical methods for the first season.

    The classical ones take the original series: after a log, the additive decomposition would
    only repeat the multiplicative one.
    """
    season = seasons[0]
    several = {"mstl": _mstl(transformed, seasons)} if len(seasons) > 1 else {}
    skipped = skip_if_short_or_constant(original, 2 * season, "A decomposition")
    if skipped := NO_SEASON if season == 1 else skipped:
        return several | dict.fromkeys(("stl", "additive", "multiplicative"), skipped)
    not_positive = Skipped("A multiplicative decomposition needs every value to be above zero.")
    return several | {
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
    return _additive(y, parts.trend, {season: parts.seasonal}, parts.resid)


def _mstl(y: Floats, seasons: tuple[int, ...]) -> Decomposition | Skipped:
    """MSTL of the seasons that the series holds more than twice, if there are several."""
    seasons = tuple(sorted(season for season in seasons if season > 1))
    needed = 2 * seasons[:2][-1] + 1
    if skipped := skip_if_short_or_constant(y, needed, "A decomposition into several seasons"):
        return skipped
    held = [season for season in seasons if 2 * season < len(y)]
    jump = ceil(held[0] / 10)
    settings = {"seasonal_deg": 0, "trend_jump": jump, "low_pass_jump": jump, "inner_iter": 2}
    parts = MSTL(y, periods=held, stl_kwargs=settings).fit()
    components = np.reshape(parts.seasonal, (len(y), -1)).T
    return _additive(y, parts.trend, dict(zip(held, components, strict=True)), parts.resid)


def _classical(y: Floats, season: int, kind: str) -> Decomposition:
    parts = seasonal_decompose(y, kind, period=season)
    trend, seasonal, remainder = parts.trend, parts.seasonal, parts.resid
    if kind == "additive":
        return _additive(y, trend, {season: seasonal}, remainder)
    logs = _additive(np.log(y), np.log(trend), {season: np.log(seasonal)}, np.log(remainder))
    return replace(logs, values=y, trend=trend, seasonal={season: seasonal}, remainder=remainder)


def _additive(
    y: Floats, trend: Floats, seasonal: dict[int, Floats], remainder: Floats
) -> Decomposition:
    """The decomposition of `y` into components that add up to it, with their strengths."""

    def strength(component: Floats) -> float:
        if is_constant(component + remainder, y):
            return 0.0
        return max(float(1 - np.nanvar(remainder) / np.nanvar(component + remainder)), 0.0)

    strengths = {season: strength(component) for season, component in seasonal.items()}
    return Decomposition(y, trend, seasonal, remainder, strength(trend), strengths)
