"""A pooled autoregression: for each step ahead, one ridge regression for all series.

Montero-Manso and Hyndman (2021), Principles and algorithms for forecasting groups of time series.
Trees cannot extend a trend or copy a shape, and this model can.
"""

from dataclasses import dataclass

import numpy as np

from bench.core.arrays import Floats
from bench.models.boosted.examples import Origins

MOST_LAGS = 340  # two weeks of hours
LAGS_OF_LENGTH = 0.6  # at most this share of a typical series, or most examples would lack them
PENALTY = 10.0  # for each lag, as a count of examples
STEP_BLOCKS = 16
"""Steps are solved in this many blocks at most, each on the examples that reach its last step."""
LARGE_CHANGE = 10.0  # times the scale: an example with a larger one in its past counts for less


@dataclass(frozen=True)
class Autoregression:
    coefficients: Floats
    """A row for each lag, the long-run mean and the constant, and a column for each step."""

    def predict(self, origins: Origins) -> Floats:
        """Standardised forecasts: (origins, horizon)."""
        return _design(origins, len(self.coefficients) - 2) @ self.coefficients


def fit_autoregression(
    origins: Origins, targets: Floats, seasons: list[int]
) -> tuple[Autoregression, Floats]:
    """The fit to standardised `targets` (NaN past a series' end), and its forecasts of them.

    The penalty shrinks towards the seasonal naive forecast. Two rounds of reweighting bring the
    loss near the absolute one. Intermittent demand shrinks towards its mean instead, and keeps the
    squared loss, since its median is zero.
    """
    stack = origins.stack
    season, horizon = stack.season, stack.horizon
    wanted = max(
        season + 6, 8, 2 * horizon, *(2 * each for each in seasons if 2 * each < MOST_LAGS)
    )
    lags = max(int(min(wanted + 1, MOST_LAGS, LAGS_OF_LENGTH * np.median(stack.lengths))), 1)
    x, steps = _design(origins, lags), np.arange(horizon)
    prior = np.zeros((lags + 2, horizon))
    if season <= lags and not stack.intermittent:
        prior[season - 1 - steps % season, steps] = 1.0
    known = ~np.isnan(targets)
    y, steps_known = np.where(known, targets - x @ prior, 0.0), known.sum(axis=1)
    changes = np.abs(x[:, : max(lags - season, 0)] - x[:, season:lags]).max(axis=1, initial=0)
    leverage = np.maximum(changes / LARGE_CHANGE, 1) ** 2

    def solve(weights: Floats) -> Floats:
        blocks = np.array_split(steps, min(horizon, STEP_BLOCKS))
        needed = np.concatenate([np.full(len(block), block[-1] + 1) for block in blocks])
        products = x.T @ (y * weights[:, None] * (steps_known[:, None] >= needed))
        gram, last = np.eye(lags + 2) * PENALTY * lags * weights.mean(), horizon + 1
        coefficients = np.empty_like(prior)
        for block in reversed(blocks):
            new = (steps_known > block[-1]) & (steps_known < last)
            rows = x[new]
            rows *= np.sqrt(weights[new, None])
            gram, last = gram + rows.T @ rows, block[-1] + 1
            coefficients[:, block] = np.linalg.solve(gram, products[:, block])
        return coefficients

    def sizes(errors: Floats) -> Floats:
        return np.sqrt(np.square(errors * known).sum(axis=1) / steps_known)

    weights = 1 / leverage
    if not stack.intermittent:
        errors = sizes(y - x @ solve(weights / np.maximum(sizes(y), 1)))
        weights /= np.maximum(errors, max(float(np.median(errors)) / 2, 1e-6))
    coefficients = prior + solve(weights)
    return Autoregression(coefficients), x @ coefficients


def _design(origins: Origins, lags: int) -> Floats:
    """The standardised lags, the long-run mean and a constant.

    A lag from before a series' start takes the first value at the same point of the season.
    """
    y, season, positions = origins.stack.y, origins.stack.season, -1 - np.arange(lags)
    x = np.zeros((len(origins), lags + 2))
    x[:, :lags] = y.take(origins.end + positions, mode="clip")
    short = np.flatnonzero(origins.length[:, 0] < lags)
    missing = np.maximum(-origins.length[short] - positions, 0)
    shifted = np.minimum(positions - (-missing // season) * season, -1)
    x[short, :lags] = y[origins.end[short] + shifted]
    x[:, lags : lags + 1] = origins.mean(-origins.length)
    x -= origins.centre
    x *= origins.per_scale(np.ones((1, 1)))
    x[:, -1] = 1.0
    return x
