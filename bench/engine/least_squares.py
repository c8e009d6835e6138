"""Levenberg-Marquardt with box bounds, which fits both ETS and ARIMA.

Marquardt (1963), with Nielsen's (1999) rule for the damping. numba cannot cache a kernel that
takes a function, so the caller keeps the loop, and `advance` says what it needs next:

    progress = begin()  # with search.trial, search.lower and search.upper filled
    while progress.request != DONE:
        cost = ...  # the sum of squared residuals r at search.trial; NaN or infinity refuses it
        if progress.request == SLOPES:
            ...  # fill search.gram with J'J and search.gradient with J'r, at search.trial
        progress = advance(search, size, progress, cost, tolerance, most_steps)

The answer is then `search.point`, and its sum of squares is `progress.cost`.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.engine.kernel import inner_kernel, lean_kernel

SLOPES, COST, DONE = 0, 1, 2

# Damping is a share of each parameter's own curvature, so that units do not matter.
FIRST_DAMPING = 1e-3
LEAST_DAMPING = 1e-10  # keeps the system solvable when two parameters do the same job
MOST_DAMPING = 1e8  # a step this short that still fails means that there is no way down
# A parameter with less than this share of the largest curvature has no effect, and is held.
FLAT = 1e-24


class Search(NamedTuple):
    """Room for one search at a time, over the first `size` entries of each array."""

    trial: Floats
    """Where the caller is to evaluate. It starts the search by filling this, within the bounds."""
    lower: Floats
    upper: Floats
    """Equal bounds hold a parameter fixed."""
    gram: Floats
    """J'J. Only the lower triangle is read."""
    gradient: Floats
    """J'r"""
    point: Floats
    """The best so far."""
    step: Floats
    held: Bools
    factor: Floats


class Progress(NamedTuple):
    request: int
    cost: float
    """The sum of squares at `search.point`; infinite if the start was refused."""
    promised: float
    """The fall in cost that the linear model expects of the trial."""
    damping: float
    steps: int


@inner_kernel
def new_search(capacity: int) -> Search:
    """Room for up to `capacity` parameters. Nothing is filled in, and it can be used again."""
    return Search(
        trial=np.empty(capacity),
        lower=np.empty(capacity),
        upper=np.empty(capacity),
        gram=np.empty((capacity, capacity)),
        gradient=np.empty(capacity),
        point=np.empty(capacity),
        step=np.empty(capacity),
        held=np.empty(capacity, np.bool_),
        factor=np.empty((capacity, capacity)),
    )


@lean_kernel
def begin() -> Progress:
    return Progress(SLOPES, inf, 0.0, FIRST_DAMPING, 0)


@lean_kernel
def advance(
    search: Search, size: int, progress: Progress, cost: float, tolerance: float, most_steps: int
) -> Progress:
    """Take the cost at `search.trial`, and say what to evaluate next.

    The search ends when a step gains less than the share `tolerance` of the cost. For n residuals,
    a gain of g in -2 log L is a share of g / n.
    """
    best, damping, steps = progress.cost, progress.damping, progress.steps
    if progress.request == SLOPES or cost < best:
        for i in range(size):
            search.point[i] = search.trial[i]
    if progress.request == SLOPES:
        if not cost < inf:
            return Progress(DONE, best, 0.0, damping, steps)
        best = cost
    elif cost < best:
        gain = best - cost
        finished = max(gain, progress.promised) < tolerance * best or steps + 1 >= most_steps
        surprise = 2 * gain / progress.promised - 1
        damping = max(damping * max(1 / 3, 1 - surprise * surprise * surprise), LEAST_DAMPING)
        return Progress(DONE if finished else SLOPES, cost, 0.0, damping, steps + 1)
    elif progress.promised < tolerance * best:
        return Progress(DONE, best, 0.0, damping, steps)
    else:
        damping = max(8 * damping, 10 * FIRST_DAMPING)
    while damping < MOST_DAMPING:
        promised = _propose(search, size, damping)
        if promised > 0:
            return Progress(COST, best, promised, damping, steps)
        if promised == 0:
            break
        damping *= 8
    return Progress(DONE, best, 0.0, damping, steps)


@lean_kernel
def _propose(search: Search, size: int, damping: float) -> float:
    """Put a damped step from the best point in `search.trial`, and return its expected gain.

    A parameter is held if it sits on a bound with the gradient pointing out. One that the step
    would carry past a bound stops there, and the others are solved for again.
    """
    point, lower, upper = search.point, search.lower, search.upper
    step, held, gram, gradient = search.step, search.held, search.gram, search.gradient
    largest = 0.0
    for i in range(size):
        largest = max(largest, gram[i, i])
    for i in range(size):
        blocked = point[i] <= lower[i] if gradient[i] > 0 else point[i] >= upper[i]
        held[i] = blocked or lower[i] == upper[i] or gram[i, i] <= FLAT * largest
        step[i] = 0.0
        search.trial[i] = point[i]
    while True:
        _solve(search, size, damping)
        first, reach, stop = -1, 1.0, 0.0
        for i in range(size):
            if not held[i]:
                search.trial[i] = min(max(point[i] + step[i], lower[i]), upper[i])
                if search.trial[i] != point[i] + step[i]:
                    share = (search.trial[i] - point[i]) / step[i]
                    if share < reach:
                        first, reach, stop = i, share, search.trial[i]
        if first < 0:
            break
        held[first], step[first] = True, stop - point[first]
    promised = 0.0
    for i in range(size):
        slope = gradient[i] + gram[i, i] * step[i] / 2
        for j in range(i):
            slope += gram[i, j] * step[j]
        promised -= 2 * slope * step[i]
    return promised


@lean_kernel
def _solve(search: Search, size: int, damping: float) -> None:
    """Solve (J'J + damping diag(J'J)) step = -J'r by LDL', given the steps of held parameters.

    `factor` has L below its diagonal, LD above it, and the reciprocal of D on it.
    """
    step, held, gram, factor = search.step, search.held, search.gram, search.factor
    for i in range(size):
        if held[i]:
            for j in range(size):
                factor[i, j] = factor[j, i] = 0.0
            continue
        target = -search.gradient[i]
        for j in range(size):
            if held[j]:
                target -= gram[max(i, j), min(i, j)] * step[j]
        pivot = gram[i, i] * (1 + damping)
        for j in range(i):
            if not held[j]:
                entry = gram[i, j]
                for k in range(j):
                    entry -= factor[k, i] * factor[j, k]
                factor[j, i], factor[i, j] = entry, entry * factor[j, j]
                pivot -= entry * factor[i, j]
                target -= factor[i, j] * step[j]
        factor[i, i], step[i] = 1 / pivot, target
    for i in range(size - 1, -1, -1):
        if not held[i]:
            solved = step[i] * factor[i, i]
            for j in range(i + 1, size):
                solved -= factor[j, i] * step[j]
            step[i] = solved
