"""An ARIMA's orders and lag polynomials, and what they imply: roots, weights and an ACF.

Box, Jenkins and Reinsel, "Time Series Analysis", chapters 3 and 4. B is the backshift operator.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from statsmodels.tsa import arima_process

from bench.core.arrays import Floats
from bench.diagnostics.correlogram import Correlogram, correlogram, default_lags
from bench.diagnostics.skipped import Skipped
from bench.models.arima import name_of

NEAR_UNIT_CIRCLE = 1.01
"""A root with a smaller modulus gets a warning. auto_arima refuses a model that has one."""


@dataclass(frozen=True)
class ArimaSpec:
    """ARIMA(p,d,q)(P,D,Q), with or without a constant."""

    order: tuple[int, int, int]
    seasonal_order: tuple[int, int, int] = (0, 0, 0)
    constant: bool | None = None
    """None is the model's default: a mean where nothing is differenced, and else no constant."""

    @property
    def differences(self) -> tuple[int, int]:
        """d and D."""
        return self.order[1], self.seasonal_order[1]

    @property
    def arma_terms(self) -> int:
        """p + q + P + Q."""
        return sum(self.order + self.seasonal_order) - sum(self.differences)

    def label(self, season: int) -> str:
        name = name_of(self.order, self.seasonal_order, season)
        return f"{name} with drift" if self.constant else name


@dataclass(frozen=True)
class LagFactor:
    """The polynomial 1 + c1 B^period + c2 B^(2 period) + ..., a factor of one side of an ARIMA."""

    coefficients: tuple[float, ...]
    period: int
    """The season for a seasonal factor, and otherwise 1."""

    @property
    def expanded(self) -> Floats:
        """The coefficient of every power of B, from B^0."""
        expanded = np.zeros(len(self.coefficients) * self.period + 1)
        expanded[:: self.period] = (1, *self.coefficients)
        return expanded

    @property
    def roots_in_period(self) -> NDArray[Any]:
        """The roots as a polynomial in B^period."""
        return np.roots((1, *self.coefficients)[::-1]).astype(complex)

    @property
    def roots(self) -> NDArray[Any]:
        """The roots as a polynomial in B: a ring of `period` for each root in B^period."""
        ring = np.exp(2j * np.pi * np.arange(self.period) / self.period)
        return np.outer(self.roots_in_period ** (1 / self.period), ring).ravel()


@dataclass(frozen=True)
class ArimaFactors:
    """The factors of ar(B) differences(B) z(t) = ma(B) e(t)."""

    ar: list[LagFactor]
    differences: list[LagFactor]
    ma: list[LagFactor]


@dataclass(frozen=True)
class ArimaProperties:
    """What a fitted ARIMA implies. Element k - 1 of `psi`, `pi` and `acf` is for lag k."""

    ar_roots: NDArray[Any]
    ma_roots: NDArray[Any]
    psi: Floats
    """z(t) = e(t) + psi1 e(t-1) + ..., with the differences included."""
    pi: Floats
    """z(t) = pi1 z(t-1) + ... + e(t), with the differences included."""
    acf: Floats
    """The theoretical ACF of the differenced series."""
    sample: Correlogram | Skipped
    """The sample ACF of the differenced series, to compare with `acf`."""
    conclusion: str


def arima_factors(arima: ArimaSpec, coef: dict[str, float], season: int) -> ArimaFactors:
    """The fitted model's factors. Signs follow R: AR is 1 - phi B, and MA is 1 + theta B."""
    (p, d, q), (P, D, Q) = arima.order, arima.seasonal_order

    def factor(prefix: str, order: int, period: int, sign: int) -> list[LagFactor]:
        coefficients = tuple(sign * coef[f"{prefix}{lag}"] for lag in range(1, order + 1))
        return [LagFactor(coefficients, period)] if order else []

    return ArimaFactors(
        ar=factor("ar", p, 1, -1) + factor("sar", P, season, -1),
        differences=[LagFactor((-1.0,), 1)] * d + [LagFactor((-1.0,), season)] * D,
        ma=factor("ma", q, 1, 1) + factor("sma", Q, season, 1),
    )


def arima_properties(factors: ArimaFactors, differenced: Floats, season: int) -> ArimaProperties:
    lags = 1 + default_lags(season)
    ar, ma = _product(factors.ar), _product(factors.ma)
    integrated = _product(factors.ar + factors.differences)
    return ArimaProperties(
        ar_roots=np.concatenate([[], *(factor.roots for factor in factors.ar)]),
        ma_roots=np.concatenate([[], *(factor.roots for factor in factors.ma)]),
        psi=arima_process.arma2ma(integrated, ma, lags)[1:],
        pi=0.0 - arima_process.arma2ar(integrated, ma, lags)[1:],
        acf=arima_process.arma_acf(ar, ma, lags)[1:],
        sample=correlogram(differenced, season),
        conclusion=_describe_roots(factors),
    )


def _product(factors: list[LagFactor]) -> Floats:
    return reduce(np.convolve, (factor.expanded for factor in factors), np.ones(1))


def _describe_roots(factors: ArimaFactors) -> str:
    if not factors.ar and not factors.ma:
        return "The model has no AR or MA terms, and so no roots."
    warnings = []
    if _has_near_unit_root(factors.ar):
        warnings.append(
            "An AR root is almost on the unit circle: another difference may be needed."
        )
    if _has_near_unit_root(factors.ma):
        warnings.append(
            "An MA root is almost on the unit circle: there may be a difference too many."
        )
    return " ".join(warnings) or (
        "Every root lies outside the unit circle: the ARMA part is stationary and invertible."
    )


def _has_near_unit_root(factors: list[LagFactor]) -> bool:
    # A seasonal factor is judged in B^season: in B, any long season's roots are near the circle.
    return any((np.abs(factor.roots_in_period) < NEAR_UNIT_CIRCLE).any() for factor in factors)
