"""Tests of stationarity, white noise and normality, each with its conclusion in words.

The rules for the number of lags are those of R's tseries package.
"""

import warnings
from dataclasses import dataclass
from math import nan
from typing import Literal

import numpy as np
from scipy import stats
from statsmodels.tsa import stattools

from bench.core.arrays import Floats
from bench.diagnostics.skipped import is_constant, skip_if_short_or_constant

ALPHA = 0.05
MIN_VALUES = 10
"""Below this, the tests' asymptotic p-values mean nothing."""
KPSS_TABLE = (0.01, 0.1)
"""KPSS p-values are interpolated in a table, and stop at its ends."""
SHAPIRO_WILK_MAX = 5000
"""The largest sample for which its p-value holds. Jarque-Bera takes over beyond it."""
PERFECT_FIT = 1e-18
"""A smaller residual sum of squares, of standardised values, is only rounding error."""


@dataclass(frozen=True)
class HypothesisTest:
    """A test that could not be made has no figures, and its conclusion gives the reason."""

    name: str
    null: str
    conclusion: str
    statistic: float = nan
    p_value: float = nan
    p_text: str = ""
    """The p-value in print, such as '0.233' or '> 0.1'."""
    lags: int | None = None
    df: int | None = None
    rejects: bool | None = None

    @property
    def p_phrase(self) -> str:
        """The p-value as it follows 'p' in a sentence: '= 0.233' or '> 0.1'."""
        return self.p_text if self.p_text[0] in "<>" else f"= {self.p_text}"


def stationarity_tests(y: Floats) -> dict[str, HypothesisTest]:
    return {"adf": adf(y), "kpss_level": kpss(y, "level"), "kpss_trend": kpss(y, "trend")}


def adf(y: Floats, trend: bool = True) -> HypothesisTest:
    """Augmented Dickey-Fuller, with a constant, a trend and trunc((n - 1)^(1/3)) lags."""
    name, null = "ADF", "a unit root"
    if skipped := skip_if_short_or_constant(y, MIN_VALUES, "The test"):
        return HypothesisTest(name, null, skipped.reason)
    lags = int((len(y) - 1) ** (1 / 3))
    with warnings.catch_warnings(action="ignore"):
        result = stattools.adfuller(_standardised(y), lags, "ct" if trend else "c", None, True)
    regression = result[-1].resols
    if regression.ssr < PERFECT_FIT or regression.model.rank < len(regression.params):
        return HypothesisTest(
            name, null, "The values follow an exact pattern, with no noise to test."
        )
    around = "a linear trend" if trend else "a level"
    conclusions = (
        f"Rejects a unit root: the series looks stationary around {around}.",
        "Cannot reject a unit root: the series may need differencing.",
    )
    return _concluded(name, null, result[0], result[1], conclusions, lags=lags)


def kpss(y: Floats, around: Literal["level", "trend"]) -> HypothesisTest:
    """Kwiatkowski, Phillips, Schmidt and Shin, with trunc(4 (n / 100)^(1/4)) lags."""
    name, null = f"KPSS {around}", f"stationary around a {around}"
    if skipped := skip_if_short_or_constant(y, MIN_VALUES, "The test"):
        return HypothesisTest(name, null, skipped.reason)
    if around == "trend" and is_constant(np.diff(y), y):
        return HypothesisTest(name, null, "The values lie on an exact line, with no noise to test.")
    lags = int(4 * (len(y) / 100) ** 0.25)
    with warnings.catch_warnings(action="ignore"):  # it warns at the ends of its table
        result = stattools.kpss(_standardised(y), "c" if around == "level" else "ct", lags)
    moves = "the mean moves" if around == "level" else "removing a line is not enough"
    conclusions = (
        f"Rejects stationarity around a {around}: {moves}.",
        f"Cannot reject stationarity around a {around}.",
    )
    ends = dict(zip(KPSS_TABLE, ("< 0.01", "> 0.1"), strict=True))
    return _concluded(
        name, null, result[0], result[1], conclusions, lags=lags, p_text=ends.get(result[1])
    )


def autocorrelations(y: Floats, lags: int) -> Floats:
    """The sample ACF from lag 0, where NaN is a missing value.

    Missing values leave fewer pairs at a lag, so each lag is rescaled to keep the sampling variance
    that the bands and the Ljung-Box test assume.
    """
    acf = stattools.acf(_standardised(y), nlags=lags, missing="conservative")
    present = np.isfinite(y)
    pairs = np.array(
        [np.count_nonzero(present[lag:] & present[: len(y) - lag]) for lag in range(lags + 1)]
    )
    return np.asarray(acf * np.sqrt((present.sum() - np.arange(lags + 1)) / np.maximum(pairs, 1)))


def ljung_box(residuals: Floats, season: int, arma_terms: int) -> HypothesisTest:
    """The Ljung-Box test over two seasons of lags, or over 10 where there is no season.

    Each AR or MA coefficient costs a degree of freedom. The lags stop at half the number of
    residuals, but always leave 3 degrees of freedom. NaN is a missing value.
    """
    name, null = "Ljung-Box", "white noise"
    count = int(np.isfinite(residuals).sum())
    lags = max(min(2 * season if season > 1 else 10, count // 2), arma_terms + 3)
    if skipped := skip_if_short_or_constant(residuals, max(MIN_VALUES, lags + 2), "The test"):
        return HypothesisTest(name, null, skipped.reason)
    acf = autocorrelations(residuals, lags)
    statistic, df = stattools.q_stat(acf[1:], count)[0][-1], lags - arma_terms
    conclusions = (
        "Rejects white noise: the residuals hold a pattern that the model missed.",
        "Cannot reject white noise: no autocorrelation is evident in the residuals.",
    )
    return _concluded(
        name, null, statistic, stats.chi2.sf(statistic, df), conclusions, lags=lags, df=df
    )


def normality(residuals: Floats) -> HypothesisTest:
    values, null = residuals[np.isfinite(residuals)], "a normal distribution"
    large = len(values) > SHAPIRO_WILK_MAX
    name, test = ("Jarque-Bera", stats.jarque_bera) if large else ("Shapiro-Wilk", stats.shapiro)
    if skipped := skip_if_short_or_constant(values, MIN_VALUES, "The test"):
        return HypothesisTest(name, null, skipped.reason)
    conclusions = (
        "Rejects normality: the intervals, which assume it, may be off. "
        "`intervals: bootstrap` does not assume it.",
        "Cannot reject normality, which the intervals assume.",
    )
    statistic, p_value = test(_standardised(values))
    return _concluded(name, null, statistic, p_value, conclusions)


def _standardised(values: Floats) -> Floats:
    """The values centred and scaled into [-1, 1].

    No test depends on the unit, but their regressions lose precision near 1e9 or 1e-11.
    """
    centred = values - np.nanmean(values)
    return np.asarray(centred / np.nanmax(np.abs(centred)))


def _concluded(
    name: str,
    null: str,
    statistic: float,
    p_value: float,
    conclusions: tuple[str, str],
    *,
    lags: int | None = None,
    df: int | None = None,
    p_text: str | None = None,
) -> HypothesisTest:
    """A test with the first of `conclusions` if its null is rejected, and else the second."""
    rejects = bool(p_value < ALPHA)
    p_text = p_text or ("< 0.001" if p_value < 0.001 else f"{p_value:.3f}")
    conclusion = conclusions[0] if rejects else conclusions[1]
    return HypothesisTest(
        name, null, conclusion, float(statistic), float(p_value), p_text, lags, df, rejects
    )
