"""Hypothesis tests, each read from its own null. The lag rules are those of R's tseries."""

import warnings
from dataclasses import dataclass
from math import nan
from typing import Literal

import numpy as np
from scipy import stats
from statsmodels.tsa import stattools

from bench.core.arrays import Floats
from bench.diagnostics.skipped import is_flat, standardised, unfit

ALPHA = 0.05
LEAST_VALUES = 10
"""Below this, the tests' asymptotic p-values mean nothing."""
KPSS_TABLE = (0.01, 0.1)
"""KPSS p-values are interpolated in a table, and stop at its ends."""
SHAPIRO_WILK_MOST = 5000
"""The largest sample for which its p-value holds."""
PERFECT_FIT = 1e-18
"""A residual sum of squares, of standardised values, that is rounding alone."""


@dataclass(frozen=True)
class Test:
    """A test that could not be made has no figures, and its reading gives the reason."""

    name: str
    null: str
    reading: str
    statistic: float = nan
    p_value: float = nan
    p_text: str = ""
    """The p-value in print, such as '0.233' or '> 0.1'."""
    lags: int | None = None
    df: int | None = None
    rejects: bool | None = None

    @property
    def p_phrase(self) -> str:
        """To follow a 'p': '= 0.233' or '> 0.1'."""
        return self.p_text if self.p_text[0] in "<>" else f"= {self.p_text}"


def stationarity_tests(y: Floats) -> dict[str, Test]:
    return {"adf": adf(y), "kpss_level": kpss(y, "level"), "kpss_trend": kpss(y, "trend")}


def adf(y: Floats, trend: bool = True) -> Test:
    """Augmented Dickey-Fuller, with a constant, a trend and trunc((n - 1)^(1/3)) lags."""
    name, null = "ADF", "a unit root"
    if skipped := unfit(y, LEAST_VALUES, "The test"):
        return Test(name, null, skipped.reason)
    lags = int((len(y) - 1) ** (1 / 3))
    with warnings.catch_warnings(action="ignore"):
        result = stattools.adfuller(standardised(y), lags, "ct" if trend else "c", None, True)
    regression = result[-1].resols
    if regression.ssr < PERFECT_FIT or regression.model.rank < len(regression.params):
        return Test(name, null, "The values follow an exact pattern, with no noise to test.")
    around = "a linear trend" if trend else "a level"
    readings = (
        f"Rejects a unit root: the series looks stationary around {around}.",
        "Cannot reject a unit root: the series may need differencing.",
    )
    return _read(name, null, result[0], result[1], readings, lags=lags)


def kpss(y: Floats, around: Literal["level", "trend"]) -> Test:
    """Kwiatkowski, Phillips, Schmidt and Shin, with trunc(4 (n / 100)^(1/4)) lags."""
    name, null = f"KPSS {around}", f"stationary around a {around}"
    if skipped := unfit(y, LEAST_VALUES, "The test"):
        return Test(name, null, skipped.reason)
    if around == "trend" and is_flat(np.diff(y), y):
        return Test(name, null, "The values lie on an exact line, with no noise to test.")
    lags = int(4 * (len(y) / 100) ** 0.25)
    with warnings.catch_warnings(action="ignore"):  # it warns at the ends of its table
        result = stattools.kpss(standardised(y), "c" if around == "level" else "ct", lags)
    moves = "the mean moves" if around == "level" else "removing a line is not enough"
    readings = (
        f"Rejects stationarity around a {around}: {moves}.",
        f"Cannot reject stationarity around a {around}.",
    )
    ends = dict(zip(KPSS_TABLE, ("< 0.01", "> 0.1"), strict=True))
    return _read(name, null, result[0], result[1], readings, lags=lags, p_text=ends.get(result[1]))


def autocorrelations(y: Floats, lags: int) -> Floats:
    """From lag 0. NaN is a gap, and each lag is scaled to the variance it would have without."""
    acf = stattools.acf(standardised(y), nlags=lags, missing="conservative")
    seen = np.isfinite(y)
    pairs = np.array(
        [np.count_nonzero(seen[lag:] & seen[: len(y) - lag]) for lag in range(lags + 1)]
    )
    return np.asarray(acf * np.sqrt((seen.sum() - np.arange(lags + 1)) / np.maximum(pairs, 1)))


def ljung_box(residuals: Floats, season: int, arma_terms: int) -> Test:
    """Over two seasons, or 10 lags, less a degree of freedom for each AR or MA coefficient.

    The lags stop at half the residuals, but always leave 3 degrees of freedom. NaN is a gap.
    """
    name, null = "Ljung-Box", "white noise"
    count = int(np.isfinite(residuals).sum())
    lags = max(min(2 * season if season > 1 else 10, count // 2), arma_terms + 3)
    if skipped := unfit(residuals, max(LEAST_VALUES, lags + 2), "The test"):
        return Test(name, null, skipped.reason)
    acf = autocorrelations(residuals, lags)
    statistic, df = stattools.q_stat(acf[1:], count)[0][-1], lags - arma_terms
    readings = (
        "Rejects white noise: the residuals hold a pattern that the model missed.",
        "Cannot reject white noise: no autocorrelation is evident in the residuals.",
    )
    return _read(name, null, statistic, stats.chi2.sf(statistic, df), readings, lags=lags, df=df)


def normality(residuals: Floats) -> Test:
    values, null = residuals[np.isfinite(residuals)], "a normal distribution"
    large = len(values) > SHAPIRO_WILK_MOST
    name, test = ("Jarque-Bera", stats.jarque_bera) if large else ("Shapiro-Wilk", stats.shapiro)
    if skipped := unfit(values, LEAST_VALUES, "The test"):
        return Test(name, null, skipped.reason)
    readings = (
        "Rejects normality: the intervals, which assume it, may be off. "
        "`intervals: bootstrap` does not assume it.",
        "Cannot reject normality, which the intervals assume.",
    )
    statistic, p_value = test(standardised(values))
    return _read(name, null, statistic, p_value, readings)


def _read(
    name: str,
    null: str,
    statistic: float,
    p_value: float,
    readings: tuple[str, str],
    *,
    lags: int | None = None,
    df: int | None = None,
    p_text: str | None = None,
) -> Test:
    """`readings` are for a null that is rejected, and for one that is not."""
    rejects = bool(p_value < ALPHA)
    p_text = p_text or ("< 0.001" if p_value < 0.001 else f"{p_value:.3f}")
    reading = readings[0] if rejects else readings[1]
    return Test(name, null, reading, float(statistic), float(p_value), p_text, lags, df, rejects)
