"""Ranks, win rates, and the Friedman and Nemenyi tests as Demšar (2006) sets them out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, ndtr

from bench.core.arrays import Floats, Ints

ALPHA = 0.05
TIE = 1e-10
"""Scores this close, relatively, agree in the ten digits that the CSVs carry."""


@dataclass(frozen=True)
class Contest:
    """How the models fare against each other over some cases: series, or datasets."""

    mean_ranks: Floats
    win_rates: Floats
    """How often the row's model beats the column's. A tie is half a win."""
    friedman_p: float | None
    critical_difference: float | None


def _beats(ours: Floats, theirs: Floats) -> np.ndarray:
    return ours + TIE * np.abs(ours) < theirs


def places(badness: Floats) -> Ints:
    """Ranks along the last axis. Ties share the better one: 1, 1, 3."""
    return 1 + _beats(badness[..., None, :], badness[..., None]).sum(axis=-1)


def contest(badness: Floats) -> Contest:
    """`badness` has a row for each case and a column for each model."""
    cases, models = badness.shape
    columns = np.ascontiguousarray(badness.T)
    ranks, wins = np.empty((models, cases)), np.empty((models, models))
    for model, ours in enumerate(columns):
        won = (1.0 + _beats(ours, columns) - _beats(columns, ours)) / 2
        ranks[model], wins[model] = models + 0.5 - won.sum(axis=0), won.mean(axis=1)
    if min(cases, models) < 2:
        return Contest(ranks.mean(axis=1), wins, None, None)
    distance = _range_quantile(models) * np.sqrt(models * (models + 1) / (12 * cases))
    return Contest(ranks.mean(axis=1), wins, _friedman_p(ranks), float(distance))


def _friedman_p(ranks: Floats) -> float:
    """Dividing by the ranks' own spread is the correction for ties."""
    freedom = len(ranks) - 1
    centred = ranks - ranks.mean()
    spread = (centred**2).sum()
    if not spread:
        return 1.0
    return float(chdtrc(freedom, freedom * (centred.sum(axis=1) ** 2).sum() / spread))


def _range_quantile(count: int) -> float:
    """The upper ALPHA point of the range of `count` standard normals.

    P(range < q) = count * E[(Phi(Z + q) - Phi(Z)) ** (count - 1)]. scipy.stats has this, but
    takes longer to import than a small run takes to score.
    """
    z, ranges = np.linspace(-8, 8, 81), np.linspace(2.5, 8, 551)
    density = np.exp(-(z**2) / 2)
    below = count * (ndtr(z + ranges[:, None]) - ndtr(z)) ** (count - 1) @ density / density.sum()
    return float(np.interp(1 - ALPHA, below, ranges))
