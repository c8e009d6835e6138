"""Maximum likelihood for one form, on a series that has been scaled."""

from functools import partial
from math import inf, isnan
from typing import NamedTuple

from bench.core.arrays import Floats
from bench.engine.ets.effort import FINAL_GAIN, ROUGH_GAIN, SEARCH_GAIN
from bench.engine.ets.forms import ADDITIVE, LONGEST_FREE_SEASON, Form
from bench.engine.ets.parameters import (
    GAMMA,
    LEVEL,
    MARGIN,
    SEASONALS,
    SLOPE,
    Limits,
    is_forecastable,
    smoothing_at,
)
from bench.engine.ets.recursion import Filtered, Trace, run_filter
from bench.engine.ets.simple import place_simple_optimum
from bench.engine.ets.slopes import Slopes, fill_normal_equations
from bench.engine.ets.starts import place_start
from bench.engine.kernel import inner_kernel, lean_kernel
from bench.engine.least_squares import DONE, SLOPES, Search, advance, begin

MOST_STEPS = 200


class Problem(NamedTuple):
    y: Floats
    form: Form
    limits: Limits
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


# Pasted into its one caller: a kernel is optimised again with all that it calls, which is slow.
@partial(inner_kernel, inline="always")
def estimate(problem: Problem, room: Room, starts: Floats, polish: bool) -> Filtered:
    """Leave the best point of several searches in `search.trial`, and its run in `room.trace`.

    A search that starts with a changing season first holds the seasonal states. One of them stays
    held throughout, since adding to all of them is the same as adding to the level.
    """
    y, form, _, pattern, _ = problem
    search, best = room.search, room.best
    free = len(pattern) - 1 if form.season and len(pattern) <= LONGEST_FREE_SEASON else 0
    size, least = SEASONALS + free, inf
    if form.error == ADDITIVE and not form.trend and not form.season:
        place_simple_optimum(search, y)
        return _evaluate(problem, room, size)
    for attempt in range(len(starts) + 1):
        if attempt == len(starts) and least < inf:
            break
        place_start(search, size, y, form, pattern, starts, attempt)
        if free and search.trial[GAMMA] > MARGIN:
            _descend(problem, room, size - free, ROUGH_GAIN)
        cost = _descend(problem, room, size, SEARCH_GAIN)
        if cost < least or attempt == 0:
            least = cost
            for i in range(size):
                best[i] = search.trial[i]
    for i in range(size):
        search.trial[i] = best[i]
    if polish:
        _descend(problem, room, size, FINAL_GAIN)
    return _evaluate(problem, room, size)


@lean_kernel
def _descend(problem: Problem, room: Room, size: int, gain: float) -> float:
    """Move the first `size` entries of `search.trial` to a minimum, and return its cost."""
    y, form, limits, _, _ = problem
    search, progress = room.search, begin()
    run = _evaluate(problem, room, size)
    if not run.cost < inf:
        return inf
    while progress.request != DONE:
        if progress.request == SLOPES:  # only ever asked for where the filter has just run
            fill_normal_equations(
                search, size, y, form, limits, room.trace, run.typical_mean, room.slopes
            )
        else:
            run = _evaluate(problem, room, size)
        progress = advance(search, size, progress, run.cost, gain / len(y), MOST_STEPS)
    for i in range(size):
        search.trial[i] = search.point[i]
    return progress.cost


@lean_kernel
def _evaluate(problem: Problem, room: Room, size: int) -> Filtered:
    y, form, limits, pattern, least_cost = problem
    point = room.search.trial
    smoothing = smoothing_at(point, limits)
    may_be_unstable = form.season and isnan(limits.given.beta)
    if may_be_unstable and not is_forecastable(smoothing, len(pattern), len(y), room.theta):
        return Filtered(inf, 1.0, 0.0, 0.0)
    for slot in range(len(pattern)):
        free = SEASONALS + slot < size
        room.trace.seasonals[slot] = point[SEASONALS + slot] if free else pattern[slot]
    run = run_filter(y, form, smoothing, point[LEVEL], point[SLOPE], room.trace)
    cost = least_cost if run.cost < least_cost else run.cost
    return Filtered(cost, run.typical_mean, run.level, run.slope)
