"""What a fitted ARIMA implies: its roots, its psi and pi weights, and its autocorrelations."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from statsmodels.tsa import arima_process

from bench.core.arrays import Floats
from bench.diagnostics.correlogram import Correlogram, correlogram, lags_for
from bench.diagnostics.orders import Orders
from bench.diagnostics.skipped import Skipped

NEAR_UNIT_CIRCLE = 1.01
"""auto_arima refuses a model with a root closer than this."""


@dataclass(frozen=True)
class Factor:
    """1 + c1 B^step + c2 B^(2 step) + ..., where B shifts back by one period."""

    terms: tuple[float, ...]
    step: int

    @property
    def polynomial(self) -> Floats:
        spread = np.zeros(len(self.terms) * self.step + 1)
        spread[:: self.step] = (1, *self.terms)
        return spread

    @property
    def own_roots(self) -> NDArray[Any]:
        """As a polynomial in B^step."""
        return np.roots((1, *self.terms)[::-1]).astype(complex)

    @property
    def roots(self) -> NDArray[Any]:
        """As a polynomial in B: each of its own roots stands for a ring of `step`."""
        ring = np.exp(2j * np.pi * np.arange(self.step) / self.step)
        return np.outer(self.own_roots ** (1 / self.step), ring).ravel()


@dataclass(frozen=True)
class Factors:
    ar: list[Factor]
    differences: list[Factor]
    ma: list[Factor]


@dataclass(frozen=True)
class Theory:
    """Element k - 1 of the weights and of `acf` is for lag k."""

    ar_roots: NDArray[Any]
    ma_roots: NDArray[Any]
    psi: Floats
    """z(t) = e(t) + psi1 e(t-1) + ..., with the differences included."""
    pi: Floats
    """z(t) = pi1 z(t-1) + ... + e(t), with the differences included."""
    acf: Floats
    """Of the differenced series, which `sample` describes."""
    sample: Correlogram | Skipped
    reading: str


def factors_of(orders: Orders, coef: dict[str, float], season: int) -> Factors:
    """Signs follow R: AR factors are 1 - phi B, and MA factors are 1 + theta B."""
    (p, d, q), (P, D, Q) = orders.order, orders.seasonal_order

    def pair(name: str, counts: tuple[int, int], sign: int) -> list[Factor]:
        return [
            Factor(tuple(sign * coef[f"{prefix}{lag + 1}"] for lag in range(count)), step)
            for prefix, count, step in zip((name, f"s{name}"), counts, (1, season), strict=True)
            if count
        ]

    differences = [Factor((-1.0,), 1)] * d + [Factor((-1.0,), season)] * D
    return Factors(pair("ar", (p, P), -1), differences, pair("ma", (q, Q), 1))


def theory_of(factors: Factors, differenced: Floats, season: int) -> Theory:
    sample = correlogram(differenced, season)
    lags = 1 + lags_for(season)
    ar, ma = _product(factors.ar), _product(factors.ma)
    integrated = _product(factors.ar + factors.differences)
    return Theory(
        ar_roots=np.concatenate([[], *(factor.roots for factor in factors.ar)]),
        ma_roots=np.concatenate([[], *(factor.roots for factor in factors.ma)]),
        psi=arima_process.arma2ma(integrated, ma, lags)[1:],
        pi=0.0 - arima_process.arma2ar(integrated, ma, lags)[1:],
        acf=arima_process.arma_acf(ar, ma, lags)[1:],
        sample=sample,
        reading=_reading(factors),
    )


def _product(factors: list[Factor]) -> Floats:
    return reduce(np.convolve, (factor.polynomial for factor in factors), np.ones(1))


def _reading(factors: Factors) -> str:
    if not factors.ar and not factors.ma:
        return "The model has no AR or MA terms, and so no roots."
    # A seasonal factor is judged in B^season: in B, any long season's roots hug the circle.
    ar, ma = (
        any((np.abs(factor.own_roots) < NEAR_UNIT_CIRCLE).any() for factor in side)
        for side in (factors.ar, factors.ma)
    )
    warnings = [
        *["An AR root is almost on the unit circle: another difference may be needed."] * ar,
        *["An MA root is almost on the unit circle: there may be a difference too many."] * ma,
    ]
    return " ".join(warnings) or (
        "Every root lies outside the unit circle: the ARMA part is stationary and invertible."
    )
