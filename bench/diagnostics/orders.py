"""The orders that a correlogram suggests (Box, Jenkins and Reinsel, chapters 6 and 9).

The PACF of an AR(p) cuts off after lag p, and the ACF of an MA(q) after lag q, while the other
tails off. The same holds at multiples of the season for P and Q.
"""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.diagnostics.correlogram import Z_95, Correlogram
from bench.models.arima import name_of

TAILING = 5
"""A correlogram that is still clear of its band at this lag tails off."""
MOST_SEASONAL_ORDER = 2
MOST_SUGGESTED = 4
CLEARLY_WORSE = 12.0
"""A reading of another length whose cost exceeds the best by this much is not worth a fit."""


@dataclass(frozen=True)
class Orders:
    order: tuple[int, int, int]
    seasonal_order: tuple[int, int, int] = (0, 0, 0)
    constant: bool | None = None
    """None leaves it to the model: a mean where nothing is differenced, and else no constant."""

    @property
    def differences(self) -> tuple[int, int]:
        return self.order[1], self.seasonal_order[1]

    @property
    def terms(self) -> int:
        """p + q + P + Q"""
        return sum(self.order + self.seasonal_order) - sum(self.differences)

    def label(self, season: int) -> str:
        name = name_of(self.order, self.seasonal_order, season)
        return f"{name} with drift" if self.constant else name


class _Reading(NamedTuple):
    cost: float
    """The squared z-scores that it leaves unexplained, plus a penalty for each term."""
    ar: int
    ma: int


def suggest_orders(
    found: Correlogram, w: Floats, season: int, d: int, D: int
) -> tuple[list[Orders], list[str]]:
    """Orders for the differenced series `w`, likeliest first, and the reasons in words."""
    seasonal, inflation = [_Reading(0.0, 0, 0)], 1.0
    seasonal_words: list[str] = []
    if 1 < season <= len(found.acf):
        seasonal, seasonal_words = _seasonal_readings(found, season)
        # Seasonal correlation inflates the variance at the short lags (Bartlett's formula).
        share = min(found.pacf[season - 1] ** 2, 0.8)
        inflation = (1 + share) / (1 - share)
    # The lag just before the season echoes the seasonal term, so it is not read as a short one.
    short = slice(0, TAILING if season == 1 else min(max(season - 2, 1), TAILING))
    plain = _readings(found, short, TAILING, inflation)
    drift = True if d + D == 1 and _has_mean(w, found) else None
    pairs = sorted(product(plain, seasonal), key=lambda pair: pair[0].cost + pair[1].cost)
    orders = [Orders((a.ar, d, a.ma), (b.ar, D, b.ma), drift) for a, b in pairs[:MOST_SUGGESTED]]
    words = [_describe(plain, 1), *seasonal_words]
    if drift:
        words.append("The differences do not average zero, which suggests a drift.")
    return orders, words


def _seasonal_readings(found: Correlogram, season: int) -> tuple[list[_Reading], list[str]]:
    readings = _readings(found, slice(season - 1, None, season), MOST_SEASONAL_ORDER)
    words = [_describe(readings, season)]
    # Beside a strong short AR term, a seasonal one shows mostly one lag late.
    echo = found.pacf[season : season + 1]
    if season > TAILING and not any(r.ar for r in readings) and any(abs(echo) > found.band):
        readings.append(_Reading(readings[0].cost, 1, 0))
        words.append(f"The PACF's spike at lag {season + 1} may be the echo of P = 1.")
    return readings, words


def _readings(found: Correlogram, lags: slice, most: int, inflation: float = 1.0) -> list[_Reading]:
    """The AR reading, the MA reading and, where both tail off, the mixed one. Best first."""
    penalty = max(np.log(found.count), Z_95**2)
    bartlett = found.bartlett_band[lags]
    variance = inflation * (np.stack((np.full_like(bartlett, found.band), bartlett)) / Z_95) ** 2
    ar_cost, p = _cut_off(found.pacf[lags], variance[0], most, penalty)
    ma_cost, q = _cut_off(found.acf[lags], variance[1], most, penalty)
    costs = {(p, 0): ar_cost, (0, q): ma_cost}
    least = min(costs.values())
    kept = sorted(
        _Reading(cost, *terms)
        for terms, cost in costs.items()
        if max(terms) < TAILING and (p == q or cost - least < CLEARLY_WORSE)
    )
    if kept and (min(p, q) < 2 or p + q <= 4):
        return kept
    mixed = [(1, 1)] if kept else [(1, 1), (2, 1)]
    return [*kept, *(_Reading(max(ar_cost, ma_cost), *terms) for terms in mixed)]


def _cut_off(values: Floats, variance: Floats, most: int, penalty: float) -> tuple[float, int]:
    """The cost and order of the best cut; `variance[k]` holds beyond a cut after k terms.

    One lag in twenty crosses its band by chance, so a late spike counts only if it is large
    enough to pay for the terms before it, as in BIC.
    """
    costs = [
        penalty * order
        + ((values[order:] ** 2).sum() / variance[order] if order < len(values) else 0)
        for order in range(min(most, len(values)) + 1)
    ]
    return float(min(costs)), int(np.argmin(costs))


def _has_mean(w: Floats, found: Correlogram) -> bool:
    """A t-test of the mean, with a Newey-West variance."""
    acf = found.acf[: int(np.sqrt(found.count))]
    weights = 1 - np.arange(1, len(acf) + 1) / (len(acf) + 1)
    return bool(abs(w.mean()) > found.band * w.std() * np.sqrt(1 + 2 * weights @ acf))


def _describe(readings: list[_Reading], step: int) -> str:
    ar, ma, where = ("p", "q", "short") if step == 1 else ("P", "Q", "seasonal")
    parts = []
    for reading in readings:
        if reading.ar and reading.ma:
            parts.append(f"both tail off, for {ar} = {reading.ar} and {ma} = {reading.ma}")
        elif reading.ar:
            parts.append(
                f"the PACF cuts off after lag {reading.ar * step}, for {ar} = {reading.ar}"
            )
        elif reading.ma:
            parts.append(f"the ACF cuts off after lag {reading.ma * step}, for {ma} = {reading.ma}")
        else:
            parts.append(f"nothing stands clear of the bands, for {ar} = {ma} = 0")
    return f"At the {where} lags {'; or '.join(parts)}."
