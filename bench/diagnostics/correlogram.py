"""The sample ACF and PACF, with their 95% bands."""

from dataclasses import dataclass

import numpy as np
from statsmodels.tsa import stattools

from bench.core.arrays import Floats
from bench.diagnostics.hypotheses import LEAST_VALUES, autocorrelations
from bench.diagnostics.skipped import Skipped, unfit

Z_95 = 1.959963984540054
LEAST_LAGS = 24
MOST_LAGS = 750
"""Two years of days. The PACF's cost grows with the square of this."""


@dataclass(frozen=True)
class Correlogram:
    """Element k - 1 of each array is for lag k."""

    count: int
    acf: Floats
    pacf: Floats
    band: float
    """1.96 / sqrt(n): white noise stays inside it at 95% of lags, in the ACF and the PACF."""
    bartlett_band: Floats
    """For the ACF at lag k, if the series is MA(k - 1)."""


def lags_for(season: int) -> int:
    """Three seasons, or two long ones."""
    wanted = 3 * season if season <= LEAST_LAGS else 2 * season + 4
    return min(max(wanted, LEAST_LAGS), MOST_LAGS)


def correlogram(y: Floats, season: int) -> Correlogram | Skipped:
    """Over at most half the series, or two thirds to reach the season. NaN is a gap."""
    if skipped := unfit(y, LEAST_VALUES, "A correlogram"):
        return skipped
    count = int(np.isfinite(y).sum())
    lags = min(lags_for(season), max(count // 2, min(season + 2, 2 * count // 3)))
    acf = autocorrelations(y, lags)
    # From the ACF at hand: `stattools.pacf` would work it out again, in O(n²).
    pacf = stattools.levinson_durbin(acf, lags, isacov=True)[2]
    band = Z_95 / np.sqrt(count)
    widening = np.sqrt(2 * np.cumsum(acf[:-1] ** 2) - 1)
    return Correlogram(count, acf[1:], pacf[1:], float(band), band * widening)
