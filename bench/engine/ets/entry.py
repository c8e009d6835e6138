"""The kernels that Python calls: they take and give values in the data's own unit."""

from math import inf, log
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.engine.ets.estimate import Problem, Room, estimate
from bench.engine.ets.forms import (
    ADDITIVE,
    LONGEST_FREE_SEASON,
    MULTIPLICATIVE,
    Form,
    Smoothing,
)
from bench.engine.ets.parameters import SEASONALS, limits_of, set_bounds, smoothing_at
from bench.engine.ets.recursion import Trace, run_ahead
from bench.engine.ets.slopes import CHUNK, SEASONAL_ROWS, Slopes
from bench.engine.kernel import kernel
from bench.engine.lanes import WIDTH
from bench.engine.least_squares import new_search

# An error under either of these is rounding: a share of the range, or of the largest value.
EXACT_FIT, LAST_DIGITS = 1e-9, 2e-15
# With multiplicative errors a forecast sets both the mean and the spread. The information on its
# log is 1 / sigma² from the first and 2 from the second. Past this variance the likelihood mostly
# fits the spread, and on spiky data it prefers forecasts far from the values.
MOST_RELATIVE_VARIANCE = 0.5


class Results(NamedTuple):
    """A row for each form."""

    loglik: Floats
    """Minus infinity for a multiplicative form that cannot keep its forecasts positive, or whose
    relative variance is too large while additive errors are on offer."""
    smoothing: Floats
    trend: Floats
    """The last level and slope."""
    seasonals: Floats
    """The last seasonal states, starting with that of the first step ahead."""
    fitted: Floats
    mean: Floats
    """Zeros on the way in: the innovations of the path that is the point forecast."""


@kernel
def fit_forms(
    y: Floats,
    forms: Ints,
    given: Smoothing,
    shifts: Floats,
    ratios: Floats,
    plain_starts: Floats,
    seasonal_starts: Floats,
    polish: bool,
    most_beta: float,
    results: Results,
) -> None:
    """Fit each row of `forms`, from first guesses at an additive and a multiplicative season."""
    n, season = len(y), len(shifts)
    free = season if season <= LONGEST_FREE_SEASON else 1
    width = (SEASONALS + free + WIDTH - 1) // WIDTH * WIDTH
    trace = Trace(np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(season))
    slopes = Slopes(np.empty((SEASONAL_ROWS + season, width)), np.empty((CHUNK, width)))
    room = Room(new_search(width), trace, slopes, np.empty(season + 2), np.empty(width))
    scaled, pattern = np.empty(n), np.empty(season)
    low = high = y[0]
    for value in y:
        low, high = min(low, value), max(high, value)
    largest = max(-low, high)
    scale = high - low if high > low else largest if largest else 1.0
    rounding = max(EXACT_FIT, LAST_DIGITS * largest / scale)
    for row in range(len(forms)):
        form = Form(forms[row, 0], forms[row, 1], forms[row, 2])
        centre = 0.0 if form.error == MULTIPLICATIVE or form.season == MULTIPLICATIVE else y[0]
        seasonal_scale = scale if form.season == ADDITIVE else 1.0
        for t in range(n):
            scaled[t] = (y[t] - centre) / scale
        for slot in range(season):
            guess = shifts[slot] if form.season == ADDITIVE else ratios[slot]
            pattern[slot] = guess / seasonal_scale if form.season else 0.0
        limits = limits_of(form, given, most_beta, season)
        set_bounds(room.search, form, limits.given)
        problem = Problem(scaled, form, limits, pattern, n * rounding * rounding)
        run = estimate(problem, room, seasonal_starts if form.season else plain_starts, polish)
        avoidable = form.error == MULTIPLICATIVE and forms[0, 0] == ADDITIVE
        most = (
            MOST_RELATIVE_VARIANCE * n * run.typical_mean * run.typical_mean if avoidable else inf
        )
        results.loglik[row] = -n * (log(run.cost) / 2 + log(scale)) if run.cost < most else -inf
        smoothing = smoothing_at(room.search.trial, limits)
        for i in range(len(smoothing)):
            results.smoothing[row, i] = smoothing[i]
        level, slope = centre + scale * run.level, scale * run.slope
        results.trend[row, 0], results.trend[row, 1] = level, slope
        for t in range(n):
            results.fitted[row, t] = centre + scale * room.trace.mean[t]
        for slot in range(season):
            pattern[slot] = seasonal_scale * room.trace.seasonals[(n + slot) % season]
            results.seasonals[row, slot] = pattern[slot]
        run_ahead(form, smoothing, level, slope, pattern, results.mean[row])


@kernel
def simulate_paths(
    form: Form, smoothing: Smoothing, level: float, slope: float, seasonals: Floats, paths: Floats
) -> None:
    """Turn each row of innovations into future values."""
    moving = np.empty(len(seasonals))
    for path in range(len(paths)):
        for slot in range(len(seasonals)):
            moving[slot] = seasonals[slot]
        run_ahead(form, smoothing, level, slope, moving, paths[path])
