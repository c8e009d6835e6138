"""Levenberg-Marquardt with box bounds, which fits both ETS and ARIMA.

Marquardt (1963), with Nielsen's (1999) rule for the damping. numba cannot cache a kernel that
takes a function, so the caller keeps the loop, and `advance` says what it needs next:

    iteration = begin()  # with optimiser.trial, optimiser.lower and optimiser.upper filled
    while iteration.request != DONE:
        cost = ...  # the sum of squared residuals r at optimiser.trial; NaN or infinity refuses it
        if iteration.request == JACOBIAN:
            ...  # fill optimiser.gram with J'J and optimiser.gradient with J'r, at optimiser.trial
        iteration = advance(optimiser, size, iteration, cost, tolerance, most_steps)

The answer is then `optimiser.point`, and its sum of squares is `iteration.cost`.
"""

from math import inf
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.engine.kernel import inner_kernel, lean_kernel
from bench.engine.lanes import WIDTH, load, store

JACOBIAN, COST, DONE = 0, 1, 2

# Damping is a share of each parameter's own curvature, so that units do not matter.
FIRST_DAMPING = 1e-2
LEAST_DAMPING = 1e-10  # keeps the system solvable when two parameters do the same job
MOST_DAMPING = 1e8  # a step this short that still fails means that there is no way down
# A parameter with less than this share of the largest curvature has no effect, and is held.
FLAT = 1e-24
LEAST_CURVATURE = 0.2  # the share of the curvature along a step that its correction must leave


class Optimiser(NamedTuple):
    """The arrays of one minimisation at a time, over the first `size` entries of each array."""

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
    last_gradient: Floats
    """J'r where the step began."""
    held: Bools
    factor: Floats
    """Has WIDTH spare columns, since `_solve` writes whole lanes past the diagonal."""
    target: Floats


class Iteration(NamedTuple):
    """Where a minimisation stands after a call to `advance`."""

    request: int
    """JACOBIAN, COST or DONE: what the caller is to do next."""
    cost: float
    """The sum of squares at `optimiser.point`; infinite if the start was refused."""
    predicted_gain: float
    """The fall in cost that the linear model expects of the trial."""
    damping: float
    steps: int


@inner_kernel
def new_optimiser(capacity: int) -> Optimiser:
    """Empty arrays for up to `capacity` parameters, which can be used again and again."""
    return Optimiser(
        trial=np.empty(capacity),
        lower=np.empty(capacity),
        upper=np.empty(capacity),
        gram=np.empty((capacity, capacity)),
        gradient=np.empty(capacity),
        point=np.empty(capacity),
        step=np.empty(capacity),
        last_gradient=np.empty(capacity),
        held=np.empty(capacity, np.bool_),
        factor=np.zeros((capacity, capacity + WIDTH)),
        target=np.empty(capacity),
    )


@lean_kernel
def begin() -> Iteration:
    return Iteration(JACOBIAN, inf, 0.0, FIRST_DAMPING, 0)


@lean_kernel
def tolerance_against(cost_to_beat: float, cost: float, share: float, tolerance: float) -> float:
    """`tolerance`, loosened for a search that matters only if it gets below `cost_to_beat`.

    Such a search is given up once a step gains less than `share` of the distance that is left.
    """
    return max(tolerance, share * (1 - cost_to_beat / cost))


@lean_kernel
def is_spent(iteration: Iteration, tolerance: float) -> bool:
    """Whether the step on offer promises too little to be worth an evaluation."""
    return 0 < iteration.predicted_gain < tolerance * iteration.cost


@lean_kernel
def advance(
    optimiser: Optimiser,
    size: int,
    iteration: Iteration,
    cost: float,
    tolerance: float,
    most_steps: int,
) -> Iteration:
    """Take the cost at `optimiser.trial`, and say what to evaluate next.

    The search ends when a step gains less than the share `tolerance` of the cost. For n residuals,
    a gain of g in -2 log L is a share of g / n.
    """
    best, damping, steps = iteration.cost, iteration.damping, iteration.steps
    if iteration.request == JACOBIAN or cost < best:
        for i in range(size):
            optimiser.point[i] = optimiser.trial[i]
    if iteration.request == JACOBIAN:
        if not cost < inf:
            return Iteration(DONE, best, 0.0, damping, steps)
        best = cost
        for i in range(size):
            optimiser.last_gradient[i] = optimiser.gradient[i]
    elif cost < best:
        gain = best - cost
        finished = max(gain, iteration.predicted_gain) < tolerance * best or steps + 1 >= most_steps
        # Nielsen's rule, for the gain ratio rho: damping *= max(1/3, 1 - (2 rho - 1)^3).
        excess = 2 * gain / iteration.predicted_gain - 1
        damping = max(damping * max(1 / 3, 1 - excess * excess * excess), LEAST_DAMPING)
        return Iteration(DONE if finished else JACOBIAN, cost, 0.0, damping, steps + 1)
    elif iteration.predicted_gain < tolerance * best:
        return Iteration(DONE, best, 0.0, damping, steps)
    else:
        damping = max(8 * damping, FIRST_DAMPING)
    while damping < MOST_DAMPING:
        predicted_gain = _propose(optimiser, size, damping)
        if predicted_gain > 0:
            return Iteration(COST, best, predicted_gain, damping, steps)
        if predicted_gain == 0:
            break
        damping *= 8
    return Iteration(DONE, best, 0.0, damping, steps)


@lean_kernel
def correct_curvature(optimiser: Optimiser, size: int) -> None:
    """Make a fresh J'J agree with how the gradient changed over the last step.

    J'J leaves out the residuals' own curvature, so near a minimum each step gains only a fixed
    share of what is left. This is one BFGS update with Powell's (1978) safeguard, which about
    halves those steps. Further from the minimum it does harm.
    """
    gram, step = optimiser.gram, optimiser.step
    expected, seen = optimiser.target, optimiser.last_gradient
    for i in range(size):
        seen[i], expected[i] = optimiser.gradient[i] - seen[i], gram[i, i] * step[i]
        for j in range(i):
            expected[i] += gram[i, j] * step[j]
            expected[j] += gram[i, j] * step[i]
    expected_curvature = seen_curvature = 0.0
    for i in range(size):
        expected_curvature += expected[i] * step[i]
        seen_curvature += seen[i] * step[i]
    if not expected_curvature > 0:
        return
    least = LEAST_CURVATURE * expected_curvature
    if seen_curvature < least:
        share = (expected_curvature - least) / (expected_curvature - seen_curvature)
        for i in range(size):
            seen[i] = share * seen[i] + (1 - share) * expected[i]
        seen_curvature = least
    for i in range(size):
        if gram[i, i] > 0:  # a parameter with no effect stays held
            added, removed = seen[i] / seen_curvature, expected[i] / expected_curvature
            for j in range(i + 1):
                gram[i, j] += added * seen[j] - removed * expected[j]


@lean_kernel
def _propose(optimiser: Optimiser, size: int, damping: float) -> float:
    """Put a damped step from the best point in `optimiser.trial`, and return its expected gain.

    A parameter is held if it sits on a bound with the gradient pointing out. One that the step
    would carry past a bound stops there, and the others are solved for again.
    """
    point, lower, upper = optimiser.point, optimiser.lower, optimiser.upper
    step, held, gram, gradient = optimiser.step, optimiser.held, optimiser.gram, optimiser.gradient
    largest = 0.0
    for i in range(size):
        largest = max(largest, gram[i, i])
    for i in range(size):
        blocked = point[i] <= lower[i] if gradient[i] > 0 else point[i] >= upper[i]
        held[i] = blocked or lower[i] == upper[i] or gram[i, i] <= FLAT * largest
        step[i] = 0.0
        optimiser.trial[i] = point[i]
    while True:
        _solve(optimiser, size, damping)
        first, shortest, stop = -1, 1.0, 0.0
        for i in range(size):
            if not held[i]:
                optimiser.trial[i] = min(max(point[i] + step[i], lower[i]), upper[i])
                if optimiser.trial[i] != point[i] + step[i]:
                    share = (optimiser.trial[i] - point[i]) / step[i]
                    if share < shortest:
                        first, shortest, stop = i, share, optimiser.trial[i]
        if first < 0:
            break
        held[first], step[first] = True, stop - point[first]
    predicted_gain = 0.0
    for i in range(size):
        slope = gradient[i] + gram[i, i] * step[i] / 2
        for j in range(i):
            slope += gram[i, j] * step[j]
        predicted_gain -= 2 * slope * step[i]
    return predicted_gain


@lean_kernel
def _solve(optimiser: Optimiser, size: int, damping: float) -> None:
    """Solve (J'J + damping diag(J'J)) step = -J'r, given the steps of held parameters.

    This is Gaussian elimination of the last parameter first, in the lower triangle of `factor`.
    """
    step, held, gram = optimiser.step, optimiser.held, optimiser.gram
    factor, target = optimiser.factor, optimiser.target
    for i in range(size):
        for j in range(i):
            factor[i, j] = gram[i, j]
        factor[i, i], target[i] = gram[i, i] * (1 + damping), -optimiser.gradient[i]
    for k in range(size - 1, -1, -1):
        if held[k]:
            for i in range(k):
                target[i] -= factor[k, i] * step[k]
            continue
        factor[k, k] = reciprocal = 1 / factor[k, k]
        for i in range(k):
            multiple = factor[k, i] * reciprocal
            target[i] -= multiple * target[k]
            j = 0
            while j <= i:  # a counted loop is unrolled, which is slower for so few
                store(factor, i, j, load(factor, i, j) - multiple * load(factor, k, j))
                j += WIDTH
    for k in range(size):
        if not held[k]:
            rest = target[k]
            for j in range(k):
                rest -= factor[k, j] * step[j]
            step[k] = rest * factor[k, k]
