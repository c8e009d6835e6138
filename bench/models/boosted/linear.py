"""A pooled autoregression: for each step ahead, one ridge regression for all series.

Montero-Manso and Hyndman (2021), Principles and algorithms for forecasting groups of time series.
Trees cannot extend a trend or copy a shape, and this model can.

The ridge penalty shrinks towards a simple forecast, the *prior*, which is usually the seasonal
naive one. On a thin history the forecast stays close to the prior, so there it has to be better:
the last season's mean, plus fitted shares of the usual seasonal shape and of the last remainder.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.core.arrays import Floats, Ints
from bench.models.boosted.examples import Origins

MOST_LAGS = 340  # two weeks of hours
LAGS_OF_LENGTH = 0.6  # at most this share of a typical series, or most examples would lack them
PENALTY = 10.0  # for each coefficient, as a count of independent examples
STEP_BLOCKS = 16
"""Steps are solved in this many blocks at most, each on the examples that reach its last step."""
LARGE_CHANGE = 10.0  # times the scale: an example with a larger one in its past counts for less
MOST_CYCLES, CYCLE_DECAY = 6, 0.8
"""The usual shape averages several cycles, since the latest alone would repeat its noise too."""


@dataclass(frozen=True)
class Autoregression:
    cycles: int
    """How many the prior's seasonal shape averages."""
    shares: Floats
    """The prior's coefficients, one for each of `_prior_terms`."""
    coefficients: Floats
    """A row for each column of `_design`, and a column for each step."""

    def predict(self, origins: Origins) -> Floats:
        """Standardised forecasts: (origins, horizon)."""
        x = _design(origins, len(self.coefficients) - 2)
        return _prior_terms(origins, self.cycles) @ self.shares + x @ self.coefficients


def fit_autoregression(
    origins: Origins, targets: Floats, seasons: list[int], is_thin: bool
) -> tuple[Autoregression, Floats]:
    """The fit to standardised `targets` (NaN past a series' end), and its forecasts of them.

    Examples are weighted by the inverse of their errors' size, which brings the loss near the
    absolute one. Intermittent demand keeps the squared loss, since its median is zero, and its
    prior is its mean alone.
    """
    stack, season = origins.stack, origins.stack.season
    two_cycles = (2 * each for each in seasons if 2 * each < MOST_LAGS)
    wanted = min(1 + max(season + 6, 8, 2 * stack.horizon, *two_cycles), MOST_LAGS)
    # The prior looks no further back than the lags would, so that they can overrule it.
    cycles = min(max(wanted // season, 1), MOST_CYCLES) if is_thin else 1
    lags = max(int(min(wanted, LAGS_OF_LENGTH * np.median(stack.lengths))), 1)
    x, terms = _design(origins, lags), _prior_terms(origins, cycles)
    changes = np.abs(x[:, : max(lags - season, 0)] - x[:, season:lags]).max(axis=1, initial=0)
    weights = 1 / np.maximum(changes / LARGE_CHANGE, 1) ** 2

    repeats_season = season <= lags and not stack.intermittent
    shares = _fit_shares(terms, targets) if is_thin else np.array([repeats_season, 0.0])
    prior = terms @ shares
    y = targets - prior
    if not stack.intermittent:
        errors = _rms(y - x @ _ridge(x, y, weights / np.maximum(_rms(y), 1), origins.age))
        weights /= np.maximum(errors, max(float(np.median(errors)) / 2, 1e-6))
    coefficients = _ridge(x, y, weights, origins.age)
    return Autoregression(cycles, shares, coefficients), prior + x @ coefficients


def _prior_terms(origins: Origins, cycles: int) -> Floats:
    """(origins, horizon, 2), standardised: the seasonal shape, and the last value's remainder."""
    season, horizon = origins.stack.season, origins.stack.horizon
    positions = np.append(np.arange(min(season, horizon)), season - 1)
    shape = origins.per_scale(_seasonal_shape(origins, positions, cycles))
    terms = np.empty((len(origins), horizon, 2))
    terms[..., 0] = shape[:, np.arange(horizon) % season]
    terms[..., 1] = origins.standardised(origins.value(-1)) - shape[:, -1:]
    return terms


def _seasonal_shape(origins: Origins, positions: Ints, cycles: int) -> Floats:
    """How far these points of the season lay from their cycle's mean, over the last whole cycles.

    With no whole cycle, it is zero.
    """
    y, season = origins.stack.y, origins.stack.season
    total, weights = np.zeros((len(origins), len(positions))), np.zeros((len(origins), 1))
    for age in range(cycles):
        first = -(age + 1) * season
        weight = CYCLE_DECAY**age * (origins.length >= -first)
        mean = np.nan_to_num(origins.mean(first, first + season))
        total += weight * (y.take(origins.end + first + positions, mode="clip") - mean)
        weights += weight
    return total / np.maximum(weights, 1.0)


def _fit_shares(terms: Floats, targets: Floats) -> Floats:
    """The prior's coefficients, from 0 to 1, by one weighted regression over all steps.

    They shrink towards the whole shape and none of the remainder.
    """
    leverage = np.maximum(np.abs(terms).max(axis=(1, 2)) / LARGE_CHANGE, 1) ** 2
    weights = ~np.isnan(targets) / (leverage * np.maximum(_rms(targets), 1))[:, None]
    x, usual = terms.reshape(-1, 2), np.array([1.0, 0.0])
    weighted, penalty = x.T * weights.ravel(), PENALTY * targets.shape[1]
    gram = weighted @ x + penalty * np.eye(2)
    products = weighted @ np.nan_to_num(targets).ravel() + penalty * usual
    return np.linalg.solve(gram, products).clip(0, 1)


def _ridge(x: Floats, y: Floats, weights: Floats, age: Ints) -> Floats:
    """The coefficients for each column of `y`, whose rows end in NaN where their series has ended.

    Later steps have fewer examples, so the Gram matrix is built up from the last block backwards.
    """
    size, horizon = x.shape[1], y.shape[1]
    steps_known = np.count_nonzero(~np.isnan(y), axis=1)
    blocks = np.array_split(np.arange(horizon), min(horizon, STEP_BLOCKS))
    needed = np.concatenate([np.full(len(block), block[-1] + 1) for block in blocks])
    products = x.T @ np.where(steps_known[:, None] >= needed, y * weights[:, None], 0.0)
    penalty = PENALTY * (size - 2) * weights.mean() * _design_effect(y, weights, age)
    gram, last = np.eye(size) * penalty, horizon + 1
    coefficients = np.empty((size, horizon))
    for block in reversed(blocks):
        new = (steps_known > block[-1]) & (steps_known < last)
        rows = x[new]
        rows *= np.sqrt(weights[new, None])
        gram, last = gram + rows.T @ rows, block[-1] + 1
        coefficients[:, block] = np.linalg.solve(gram, products[:, block])
    return coefficients


def _design_effect(y: Floats, weights: Floats, age: Ints) -> float:
    """How many examples are worth one independent one, since series move together (Kish).

    It is the variance of the mean of `y` when clustered by the origin's date, over that when not.
    A hundred stores that saw one Christmas saw it once, and a fit that took it for a hundred would
    learn to forecast it from any lags that happened to come before.
    """
    weighted = weights[:, None] * ~np.isnan(y)
    terms = weighted * np.nan_to_num(y)
    terms -= weighted * terms.sum(axis=0) / np.maximum(weighted.sum(axis=0), 1e-300)
    clustered = sum(np.square(np.bincount(age[:, 0], step)).sum() for step in terms.T)
    return max(float(clustered / max(np.square(terms).sum(), 1e-300)), 1.0)


def _rms(errors: Floats) -> Floats:
    """The root mean square of each row, over the steps that it has."""
    return np.sqrt(np.nanmean(np.square(errors), axis=1))


def _design(origins: Origins, lags: int) -> Floats:
    """The standardised lags, the oldest first, the long-run mean and a constant.

    A lag from before a series' start takes the first value at the same point of the season.
    """
    y, season, positions = origins.stack.y, origins.stack.season, np.arange(-lags, 0)
    x = np.zeros((len(origins), lags + 2))
    x[:, :lags] = sliding_window_view(np.pad(y, (lags, 0)), lags)[origins.end[:, 0]]
    short = np.flatnonzero(origins.length[:, 0] < lags)
    missing = np.maximum(-origins.length[short] - positions, 0)
    shifted = np.minimum(positions - (-missing // season) * season, -1)
    x[short, :lags] = y[origins.end[short] + shifted]
    x[:, lags : lags + 1] = origins.mean(-origins.length)
    x -= origins.centre
    x *= origins.per_scale(np.ones((1, 1)))
    x[:, -1] = 1.0
    return x
