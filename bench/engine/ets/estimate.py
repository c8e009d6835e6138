"""Maximum likelihood for one form, on a series that has been scaled."""

from math import inf, isnan
from typing import NamedTuple

from bench.core.arrays import Floats
from bench.engine.ets.forms import LONGEST_FREE_SEASON, Form, Smoothing
from bench.engine.ets.parameters import (
    ALPHA,
    BETA,
    GAMMA,
    LEVEL,
    PHI,
    SEASONALS,
    SLOPE,
    is_forecastable,
    set_bounds,
    smoothing_at,
)
from bench.engine.ets.recursion import Filtered, Trace, run_filter
from bench.engine.ets.slopes import Slopes, fill_normal_equations
from bench.engine.ets.starts import first_line
from bench.engine.kernel import lean_kernel
from bench.engine.least_squares import COST, DONE, Search, advance, begin

MOST_STEPS = 200
ROUGH_GAIN = 0.5  # in -2 log L: enough while the seasonal states are still held


class Effort(NamedTuple):
    gain: float
    """A search ends at a step that gains less than this in -2 log L."""
    plain_starts: int
    seasonal_starts: int
    most_beta_share: float


class Problem(NamedTuple):
    y: Floats
    form: Form
    given: Smoothing
    pattern: Floats
    """The first guess at the seasonal states."""
    least_cost: float
    """What rounding leaves of an exact fit. Exact fits tie here, so the simplest one wins."""


class Room(NamedTuple):
    search: Search
    trace: Trace
    slopes: Slopes
    theta: Floats
    best: Floats


@lean_kernel
def estimate(problem: Problem, effort: Effort, room: Room, starts: Floats) -> Filtered:
    """Leave the best point of several searches in `room.best`, and its run in `room.trace`.

    Each search first holds the seasonal states. One of them stays held throughout, since adding
    to all of them is the same as adding to the level.
    """
    y, form, given, pattern, _ = problem
    search, best = room.search, room.best
    set_bounds(search, form, given, effort.most_beta_share)
    free = form.season and len(pattern) <= LONGEST_FREE_SEASON
    size = SEASONALS + (len(pattern) - 1 if free else 0)
    count = effort.seasonal_starts if form.season else effort.plain_starts
    least = inf
    for attempt in range(count + 1):
        # A last start, with no slope and little learning, is for when all others were refused.
        cautious = attempt == count
        if cautious and least < inf:
            break
        for i in range(LEVEL):
            value = 0.0 if cautious else starts[attempt, i]
            search.trial[i] = min(max(value, search.lower[i]), search.upper[i])
        sloped = form.trend != 0 and not cautious
        search.trial[LEVEL], search.trial[SLOPE] = first_line(y, form, pattern, sloped)
        for slot in range(size - SEASONALS):
            search.trial[SEASONALS + slot] = pattern[slot]
        if free:
            _descend(problem, room, size - len(pattern) + 1, ROUGH_GAIN)
        cost = _descend(problem, room, size, effort.gain)
        if cost < least or attempt == 0:
            least = cost
            for i in range(size):
                best[i] = search.trial[i]
    return _evaluate(problem, room, best, size)


@lean_kernel
def _descend(problem: Problem, room: Room, size: int, gain: float) -> float:
    """Move the first `size` entries of `search.trial` to a minimum, and return its cost."""
    y, form, given, _, _ = problem
    search, progress = room.search, begin()
    run = _evaluate(problem, room, search.trial, size)
    if not run.cost < inf:
        return inf
    while progress.request != DONE:
        if progress.request == COST:
            run = _evaluate(problem, room, search.trial, size)
        else:  # slopes are only asked for where the filter has just run
            fill_normal_equations(
                search, size, y, form, given, room.trace, run.typical_mean, room.slopes
            )
        progress = advance(search, size, progress, run.cost, gain / len(y), MOST_STEPS)
    for i in range(size):
        search.trial[i] = search.point[i]
    return progress.cost


@lean_kernel
def _evaluate(problem: Problem, room: Room, point: Floats, size: int) -> Filtered:
    y, form, given, pattern, least_cost = problem
    smoothing = smoothing_at(point, given)
    may_be_unstable = form.season and isnan(given.beta)
    if may_be_unstable and not is_forecastable(smoothing, len(pattern), len(y), room.theta):
        return Filtered(inf, 1.0, 0.0, 0.0)
    for slot in range(len(pattern)):
        free = SEASONALS + slot < size
        room.trace.seasonals[slot] = point[SEASONALS + slot] if free else pattern[slot]
    run = run_filter(y, form, smoothing, point[LEVEL], point[SLOPE], room.trace)
    cost = least_cost if run.cost < least_cost else run.cost
    return Filtered(cost, run.typical_mean, run.level, run.slope)
