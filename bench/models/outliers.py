"""Outliers, found in the remainder of a decomposition by running medians."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bench.core.arrays import Bools, Floats

WINDOW = 7  # points for the trend and cycles for the season: a run of up to 3 is an outlier
FENCE = 3.5  # interquartile ranges from the centre: Tukey's "far out", 4.7 sd if Gaussian
END_FENCE = 2.5  # times as far, for the first and last values
FEWEST_CYCLES = 3  # a median of two cannot tell which one is wrong
MOSTLY = 0.9  # the share of positive values above which a series counts as positive
ROUNDING = 1e-9  # as a share of the largest value


def find_outliers(y: Floats, season: int) -> tuple[Bools, Floats]:
    """Which values are outliers, and the series with trend plus season in their place.

    Positive values must stand out on the log scale too, so that swings that grow with the level
    are left alone. In a series that is mostly zeros, the sales are the signal, and all are kept.
    """
    if len(y) < WINDOW or 2 * np.count_nonzero(y) < len(y):
        return np.zeros(len(y), np.bool_), y
    outlying, expected = _outlying(y, season)
    if outlying.any() and (y > 0).mean() > MOSTLY:
        # A stray zero is given a value well under the rest, so that it does not rule out logs.
        on_logs, expected_log = _outlying(np.log(np.maximum(y, y[y > 0].min() / 10)), season)
        by_logs, usual = np.exp(expected_log), ~outlying | ~on_logs
        outlying = ~usual
        if np.square(y - by_logs)[usual].sum() < np.square(y - expected)[usual].sum():
            expected = by_logs
        expected = np.where(expected > 0, expected, by_logs)
    elif y.min() >= 0:
        expected = np.maximum(expected, 0.0)
    # A replacement never goes beyond all the values, as a season fitted across a step could.
    return outlying, np.where(outlying, expected.clip(y.min(), y.max()), y)


def _outlying(y: Floats, season: int) -> tuple[Bools, Floats]:
    seasonal = season > 1 and len(y) >= FEWEST_CYCLES * season
    pattern = _season(y, season) if seasonal else np.zeros(len(y))
    expected = _trend(y - pattern) + pattern
    remainder = y - expected
    # A median often picks the point itself, so the remainder alone understates the noise.
    noise = np.diff(y[season:] - y[:-season]) / 2 if seasonal else np.diff(y) / np.sqrt(2)
    fence = max(FENCE * max(_iqr(remainder), _iqr(noise)), ROUNDING * np.abs(y).max())
    # Near each end the trend is extrapolated, and a real turn would pass for an outlier.
    from_end = np.minimum(np.arange(len(y)), np.arange(len(y))[::-1])
    outlying = np.abs(remainder) > fence * np.interp(from_end, (0, WINDOW // 2), (END_FENCE, 1))
    if season > 1 and not seasonal:
        # What happens again a season later is the season, even where it could not be estimated.
        side = np.sign(remainder) * (np.abs(remainder) > fence / 2)
        ratio = np.abs(remainder[season:]) / np.maximum(np.abs(remainder[:-season]), fence / 2)
        recurs = (side[season:] * side[:-season] > 0) & (ratio > 1 / 2) & (ratio < 2)
        outlying[season:] &= ~recurs
        outlying[:-season] &= ~recurs
    return outlying, expected


def _season(y: Floats, season: int) -> Floats:
    """Each point's median over the nearest cycles, about a trend found with a rough pattern."""
    changes = np.median(_cycles(np.diff(y, prepend=2 * y[0] - y[1]), season), axis=0)
    rough = np.resize(np.cumsum(changes - changes.mean()), len(y))
    cycles = _cycles(y - _trend(y - rough), season)
    window = min(WINDOW, len(y) // season)
    medians = np.median(sliding_window_view(cycles, window, axis=0), axis=-1)
    nearest = np.clip(np.arange(len(cycles)) - window // 2, 0, len(medians) - 1)
    return medians[nearest].ravel()[: len(y)]


def _cycles(values: Floats, season: int) -> Floats:
    """A row for each cycle. The last is completed with each slot's median."""
    whole = values[: len(values) // season * season].reshape(-1, season)
    rest = np.median(whole[-WINDOW:], axis=0)[len(values) % season or season :]
    return np.concatenate((values, rest)).reshape(-1, season)


def _trend(y: Floats) -> Floats:
    """Running medians, carried to each end along their median slope, which ignores a step."""
    window = min(WINDOW, len(y) // 3 | 1)
    medians = np.median(sliding_window_view(y, max(window, 3)), axis=-1)
    slopes, steps = np.diff(medians), np.arange(1, (len(y) - len(medians)) // 2 + 1)
    before = medians[0] - np.median(slopes[:window]) * steps[::-1]
    after = medians[-1] + np.median(slopes[-window:]) * steps
    return np.concatenate((before, medians, after))


def _iqr(values: Floats) -> float:
    low, high = np.percentile(values, (25, 75))
    return float(high - low)
