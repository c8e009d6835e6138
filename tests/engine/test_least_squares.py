import numba
import numpy as np
import pytest
from scipy.optimize import least_squares, lsq_linear

from bench.engine.least_squares import DONE, JACOBIAN, advance, begin, new_optimiser


@numba.njit
def start(capacity):
    return new_optimiser(capacity), begin()


@numba.njit
def step(optimiser, iteration, cost):
    return advance(optimiser, len(optimiser.point), iteration, cost, 1e-14, 500)


def minimise(residuals, jacobian, first, lower=-np.inf, upper=np.inf):
    optimiser, iteration = start(len(first))
    optimiser.trial[:], optimiser.lower[:], optimiser.upper[:] = first, lower, upper
    while iteration.request != DONE:
        assert (optimiser.lower <= optimiser.trial).all() and (
            optimiser.trial <= optimiser.upper
        ).all()
        r = residuals(optimiser.trial)
        if iteration.request == JACOBIAN:
            slopes = jacobian(optimiser.trial)
            optimiser.gram[:], optimiser.gradient[:] = slopes.T @ slopes, slopes.T @ r
        iteration = step(optimiser, iteration, float(r @ r))
    return optimiser.point, iteration.cost


def rosenbrock(x):
    return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def rosenbrock_slopes(x):
    return np.array([[-20 * x[0], 10], [-1, 0]])


def test_rosenbrock_valley_is_followed_to_its_minimum():
    point, _ = minimise(rosenbrock, rosenbrock_slopes, [-1.2, 1])
    assert point == pytest.approx([1, 1], abs=1e-6)


def test_bound_across_the_valley_gives_scipys_answer():
    bounds = ([-np.inf, 1.5], np.inf)
    point, _ = minimise(rosenbrock, rosenbrock_slopes, [2, 2], *bounds)
    assert point == pytest.approx(least_squares(rosenbrock, [2, 2], bounds=bounds).x, abs=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_random_bounded_linear_problem_gives_scipys_answer(seed):
    rng = np.random.default_rng(seed)
    design = (rng.normal(size=(30, 8)) + rng.normal(size=(30, 1))) * 10.0 ** rng.uniform(-2, 2, 8)
    target = 5 * rng.normal(size=30)
    _, cost = minimise(lambda x: design @ x - target, lambda _: design, np.zeros(8), -0.5, 0.5)
    expected = lsq_linear(design, target, bounds=(-0.5, 0.5), method="bvls")
    assert cost == pytest.approx(2 * expected.cost, rel=1e-9)


def test_fixed_idle_and_duplicate_parameters_do_not_stop_the_others():
    design = np.array([[1.0, 0, 1, 1], [1, 0, 2, 2], [1, 0, 3, 3]])
    target = np.array([3.0, 5, 7])
    bounds = ([1, -9, -9, -9], [1, 9, 9, 9])
    point, _ = minimise(lambda x: design @ x - target, lambda _: design, [1, 4, 0, 0], *bounds)
    assert [point[0], point[1], point[2] + point[3]] == pytest.approx([1, 4, 2])


def test_step_into_a_refused_region_is_shortened():
    def residuals(x):
        return np.log(x) if x[0] > 0 else np.array([np.nan])

    point, _ = minimise(residuals, lambda x: np.diag(1 / x), [50])
    assert point == pytest.approx([1])


def test_refused_start_ends_with_an_infinite_cost():
    assert minimise(lambda x: x * np.nan, lambda _: np.eye(1), [1])[1] == np.inf
