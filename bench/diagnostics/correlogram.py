"""The sample ACF and PACF, with their 95% bands."""

from dataclasses import dataclass

import numpy as np
from statsmodels.tsa import stattools

from bench.core.arrays import Floats
from bench.diagnostics.hypotheses import MIN_VALUES, autocorrelations
from bench.diagnostics.series import LONG_SEASON
from bench.diagnostics.skipped import Skipped, skip_if_short_or_constant

Z_95 = 1.959963984540054
MIN_LAGS = 24
MAX_LAGS = 750
"""Two years of days. The PACF's cost grows with the square of this."""


@dataclass(frozen=True)
class Correlogram:
    """Element k - 1 of each array is for lag k."""

    count: int
    """How many values it was computed from."""
    acf: Floats
    pacf: Floats
    band: float
    """1.96 / sqrt(n): white noise stays inside it at 95% of lags, in the ACF and the PACF."""
    bartlett_band: Floats
    """The ACF's 95% band at lag k if the series is MA(k - 1), by Bartlett's formula."""


def default_lags(season: int) -> int:
    """How many lags to show: three seasons, or just over two long ones."""
    wanted = 3 * season if season <= LONG_SEASON else 2 * season + 4
    return min(max(wanted, MIN_LAGS), MAX_LAGS)


def correlogram(y: Floats, season: int) -> Correlogram | Skipped:
    """The ACF and PACF of `y`, where NaN is a missing value.

    The lags stop at half the length of the series, or at two thirds if that reaches the season.
    """
    if skipped := skip_if_short_or_constant(y, MIN_VALUES, "A correlogram"):
        return skipped
    count = int(np.isfinite(y).sum())
    lags = min(default_lags(season), max(count // 2, min(season + 2, 2 * count // 3)))
    acf = autocorrelations(y, lags)
    # From the ACF at hand: `stattools.pacf` would work it out again, in O(n²).
    pacf = stattools.levinson_durbin(acf, lags, isacov=True)[2]
    band = Z_95 / np.sqrt(count)
    widening = np.sqrt(2 * np.cumsum(acf[:-1] ** 2) - 1)
    return Correlogram(count, acf[1:], pacf[1:], float(band), band * widening)
