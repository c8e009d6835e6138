"""All that follows from estimated partials: residuals, forecasts and their standard errors."""

from functools import lru_cache
from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import ROUNDING, Differences, differencing_polynomial
from bench.engine.arima.fit import ArimaFit
from bench.engine.arima.likelihood import (
    SETTLED,
    Filter,
    Orders,
    determinant_root,
    new_filter,
    regress,
    whiten,
)
from bench.engine.arima.polynomials import factor, lagged_sum
from bench.engine.kernel import kernel, lean_kernel
from bench.engine.lanes import root, row_of, spread, with_lane


class Solution(NamedTuple):
    """One pass of the filter over a design's columns, in their units."""

    cost: float
    residuals: Floats
    """e(t) / sqrt(F(t)), which all have the variance sigma^2."""
    beta: Floats
    """The coefficient of each column but the last."""
    projections: Floats
    """The whitened columns' X'X is U' D U, with D on this diagonal and U above it."""
    factors: Floats
    """c1, c2, ... of each polynomial, in the layout of the partials."""
    ahead: Floats
    """Three rows with a value for each step: the forecast of the errors; (F, K); and (0, L)."""


class Prediction(NamedTuple):
    """A fit's forecasts and residuals, in the unit of the series."""

    fit: ArimaFit
    solution: Solution
    """With the rows of `ahead` carried back through the differences."""
    mean: Floats
    residuals: Floats
    """One for each training value; NaN for those that the differences use up."""

    def first(self, steps: int) -> "Prediction":
        """The same over a shorter horizon."""
        if steps == len(self.mean):
            return self
        solution = self.solution._replace(ahead=self.solution.ahead[:, :steps])
        return Prediction(self.fit, solution, self.mean[:steps], self.residuals)

    @property
    def sigma(self) -> float:
        """The innovations' standard deviation, allowing for the coefficients estimated."""
        df = self.fit.design.n - self.fit.coefficients
        squares = np.square(self.solution.residuals).sum()
        return self.fit.design.units[-1] * sqrt(squares / df) if df > 0 else nan

    def standard_errors(self) -> Floats:
        """Of the forecast at each step, exactly, given the coefficients and a finite past.

        The covariance C of the future satisfies C - Z C Z' = (K K' - L L') / F, with Z the shift,
        so its diagonal is a running sum. For an endless past L = 0 and K / F are the psi weights.
        """
        _, gain, backward_gain = self.solution.ahead
        return self.sigma * np.sqrt(
            np.cumsum(gain * gain - backward_gain * backward_gain) / gain[0]
        )

    def simulate(self, innovations: Floats) -> Floats:
        """Future values, given a row of future innovations for each path."""
        gain = self.solution.ahead[1]
        size = 2 * len(gain)  # so that the convolution does not wrap round
        spectrum = np.fft.rfft(innovations, size) * np.fft.rfft(gain / gain[0], size)
        return self.mean + np.fft.irfft(spectrum, size)[..., : len(gain)]


def predict(fit: ArimaFit) -> Prediction:
    design, differences = fit.design, fit.design.differences
    horizon, unit = design.future.shape[1], design.units[-1]
    solution = solve(design.columns, fit.orders, differences.season, fit.partials, horizon)
    _add_regression(solution.ahead, solution.beta, design.future, design.centres[-1])
    _undifference(solution.ahead, design.y, differencing_polynomial(differences))
    residuals = np.empty(len(design.y))
    residuals[: differences.lost], residuals[differences.lost :] = nan, solution.residuals * unit
    # The optimiser's cost was that of rounded data. A perfect fit keeps a finite likelihood.
    cost = max(solution.cost, design.n * ROUNDING**2)
    fit = ArimaFit(design, fit.orders, fit.partials, cost, fit.admissible)
    return Prediction(fit, solution, solution.ahead[0] * unit, residuals)


@lru_cache(maxsize=64)
def psi_weights(differences: Differences, steps: int) -> Floats:
    """The effect of an innovation 0, 1, ... steps later, in a model of differences alone."""
    weights = np.eye(1, steps)
    _undifference(weights, np.zeros(differences.lost), differencing_polynomial(differences))
    return weights[0]


@kernel
def multistep_error(innovations: Floats, psi: Floats) -> float:
    """The RMSE of a model's forecasts up to `len(psi)` steps ahead, from each origin of a stretch.

    The error h steps ahead is e(t) + psi(1) e(t - 1) + ... + psi(h - 1) e(t - h + 1).
    """
    squares = count = 0.0
    for t in range(len(innovations)):
        error = 0.0
        for lag in range(min(len(psi), t + 1)):
            error += psi[lag] * innovations[t - lag]
            squares, count = squares + error * error, count + 1
    return sqrt(squares / count)


def solve(
    columns: Floats, orders: Orders, season: int, partials: Floats, horizon: int = 0
) -> Solution:
    """Filter the columns under the given partials, and forecast the errors `horizon` steps."""
    count, n = columns.shape
    outputs = (
        np.empty(n),
        np.empty(count - 1),
        np.zeros((count, count)),
        np.zeros(partials.shape),
        np.empty((3, horizon)),
    )
    return Solution(_solve(columns, orders, season, partials, *outputs), *outputs)


@kernel
def _solve(
    columns: Floats,
    orders: Orders,
    season: int,
    partials: Floats,
    residuals: Floats,
    beta: Floats,
    projections: Floats,
    factors: Floats,
    ahead: Floats,
) -> float:
    work = new_filter(columns, 0, False, orders, season, ahead.shape[1])
    count, n = columns.shape
    first = 0
    for side in range(4):
        for lag in range(orders[side]):
            work.partials[first + lag] = spread(partials[side, lag])
        factor(work.partials, first, orders[side], work.scratch)
        for lag in range(orders[side]):
            factors[side, lag] = work.scratch[lag + 1][0]
        first += orders[side]
    steps = whiten(work, 0, SETTLED)
    regress(work)
    for i in range(count - 2, -1, -1):
        beta[i], projections[i, i] = work.projections[i, count - 1], work.projections[i, i]
        for j in range(i + 1, count - 1):
            projections[i, j] = work.projections[i, j]
            beta[i] -= projections[i, j] * beta[j]
    squares = 0.0
    for t in range(n):
        residuals[t] = (row_of(work.memory, count - 1)[t] * root(work.precision[t]))[0]
        squares += residuals[t] * residuals[t]
    _look_ahead(work, steps, ahead)
    scale = determinant_root(work, steps)[0]
    return squares * scale * scale


@lean_kernel
def _look_ahead(work: Filter, steps: int, ahead: Floats) -> None:
    """Carry s, K and L past the filter's max_lag by the AR recursion, each in a lane of one row."""
    count, n = work.columns.shape
    path, predictions = work.scratch, row_of(work.memory, count - 1)
    for step in range(ahead.shape[1]):
        path[step] = 0.0 - lagged_sum(work.ar, path, step) if step >= work.max_lag else spread(0.0)
        if step < work.max_lag:
            path[step] = with_lane(path[step], 0, predictions[n + step][0])
        if step == 0:
            path[step] = with_lane(path[step], 1, 1 / work.precision[n][0])
        elif step <= work.max_lag:
            path[step] = with_lane(path[step], 1, work.gain[step - 1][0])
            path[step] = with_lane(path[step], 2, work.backward_gain[steps + step - 1][0])
        for row in range(3):
            ahead[row, step] = path[step][row]


@kernel
def _add_regression(ahead: Floats, beta: Floats, future: Floats, centre: float) -> None:
    """Turn the forecast of the errors, in the first row, into that of the differenced series."""
    for t in range(ahead.shape[1]):
        regression = 0.0
        for row in range(len(beta)):
            regression += beta[row] * future[row, t]
        ahead[0, t] += regression + centre


@kernel
def _undifference(ahead: Floats, history: Floats, polynomial: Floats) -> None:
    """Divide each row by the differencing polynomial. Only the first row has a past: `history`."""
    for row in range(ahead.shape[0]):
        for t in range(ahead.shape[1]):
            for lag in range(1, len(polynomial)):
                if polynomial[lag] != 0 and (lag <= t or row == 0):
                    earlier = ahead[row, t - lag] if lag <= t else history[len(history) + t - lag]
                    ahead[row, t] -= polynomial[lag] * earlier
