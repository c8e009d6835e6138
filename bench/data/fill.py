"""Missing values, filled from one training window and nothing else."""

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.core.errors import FitError


def fill_missing(y: Floats, season: int) -> Floats:
    """`y` with each NaN interpolated between its seasonally adjusted neighbours.

    The season is additive, or multiplicative where that suits positive data better. Data that is
    positive, or never negative, stays so.
    """
    absent = np.isnan(y)
    if not absent.any():
        return y
    seen, wanted = np.flatnonzero(~absent), np.flatnonzero(absent)
    if not len(seen):
        raise FitError("the training window has no value")
    known, least = y[seen], y[seen].min()
    guess, residuals = _interpolate(wanted, seen, known, season)
    if least > 0 and residuals.any():
        log_guess, log_residuals = _interpolate(wanted, seen, np.log(known), season)
        if _roughness(known * log_residuals) < _roughness(residuals):
            guess = np.exp(log_guess)
    filled = y.copy()
    filled[wanted] = np.where(guess > 0, guess, least) if least >= 0 else guess
    return filled


def _roughness(residuals: Floats) -> float:
    # Differences, because interpolation absorbs whatever is smooth in the residuals.
    return float(np.abs(np.diff(residuals)).sum())


def _interpolate(wanted: Ints, seen: Ints, known: Floats, season: int) -> tuple[Floats, Floats]:
    """The values at `wanted`, and the residuals of y = slope t + effect[t mod season] at `seen`."""
    slots, slot, counts = np.unique(seen % season, return_inverse=True, return_counts=True)
    if season == 1 or len(slots) == len(seen):
        return np.interp(wanted, seen, known), np.zeros(len(seen))
    mean_time = np.bincount(slot, seen) / counts
    mean_value = np.bincount(slot, known) / counts
    time, value = seen - mean_time[slot], known - mean_value[slot]
    slope = (time * value).sum() / (time * time).sum()
    effects = mean_value - slope * mean_time
    adjusted = np.interp(wanted, seen, known - effects[slot])
    return adjusted + np.interp(wanted, slots, effects, period=season), value - slope * time


def fill_regressors(train: Floats, future: Floats) -> tuple[Floats, Floats]:
    """Each NaN takes the last value before it, so that nothing flows back across the cutoff.

    Those that open the window take its first value, or zero where the window has none.
    """
    if not (np.isnan(train).any() or np.isnan(future).any()):
        return train, future
    both = np.concatenate((train, future))
    columns = np.arange(both.shape[1])
    both[0] = np.nan_to_num(train[np.isnan(train).argmin(axis=0), columns])
    rows = np.where(np.isnan(both), 0, np.arange(len(both))[:, None])
    filled = both[np.maximum.accumulate(rows), columns]
    return filled[: len(train)].copy(), filled[len(train) :].copy()
