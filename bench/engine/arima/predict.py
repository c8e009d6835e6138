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
    new_filter,
    new_memory,
    regress,
    whiten,
)
from bench.engine.arima.polynomials import factor, lagged_sum
from bench.engine.kernel import kernel, lean_kernel
from bench.engine.lanes import lanes, row_of, spread
from bench.engine.plausibility import CHECKED_STEPS

_NO_DIFFERENCES = np.ones(1)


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
    """Three rows with a value for each step: the forecast of the errors, and then the filter's last
    gains K and (0, L), both divided by the AR polynomial."""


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
    horizon = design.future.shape[1]
    solution = solve(design.columns, fit.orders, differences.season, fit.partials, horizon)
    mean, residuals = np.empty(horizon), np.empty(len(design.y))
    _restore(
        solution.ahead,
        solution.beta,
        solution.residuals,
        design.future,
        design.y,
        differencing_polynomial(differences),
        design.centres[-1],
        design.units[-1],
        mean,
        residuals,
    )
    # The optimiser's cost was that of rounded data. A perfect fit keeps a finite likelihood.
    cost = max(solution.cost, design.n * ROUNDING**2)
    return Prediction(ArimaFit(design, fit.orders, fit.partials, cost), solution, mean, residuals)


def error_of_model(prediction: Prediction, recent: int) -> float:
    """The `_multistep_error` of a model over the `recent` values, in the design's units."""
    residuals, gain = prediction.solution.residuals, prediction.solution.ahead[1]
    return _multistep_error(residuals, _NO_DIFFERENCES, gain, recent)


def error_of_differences(y: Floats, differences: Differences, recent: int) -> float:
    """The same for a model that has the differences and nothing else."""
    polynomial = differencing_polynomial(differences)
    return _multistep_error(y, polynomial, _psi_weights(differences), recent)


@lru_cache(maxsize=64)
def _psi_weights(differences: Differences) -> Floats:
    """The effect of an innovation 0, 1, ... steps later, in a model of differences alone."""
    weights = np.eye(1, CHECKED_STEPS)[0]
    for lag in differences.lags:
        for step in range(lag, CHECKED_STEPS):
            weights[step] += weights[step - lag]
    return weights


@kernel
def _multistep_error(values: Floats, polynomial: Floats, psi: Floats, recent: int) -> float:
    """The RMSE of forecasts up to CHECKED_STEPS ahead, from each of the `recent` origins.

    The innovations e are `values` under the lag `polynomial`. With `psi` scaled to start at 1, the
    error h steps ahead is e(t) + psi(1) e(t - 1) + ... + psi(h - 1) e(t - h + 1).
    """
    first, innovations, errors = len(values) - recent, np.zeros(recent), np.zeros(recent)
    for lag in range(len(polynomial)):
        for t in range(recent if polynomial[lag] else 0):
            innovations[t] += polynomial[lag] * values[first + t - lag]
    squares, count = 0.0, 0
    for lag in range(min(CHECKED_STEPS, recent)):
        for t in range(lag, recent):
            errors[t] += psi[lag] * innovations[t - lag]
            squares, count = squares + errors[t] * errors[t], count + 1
    return sqrt(squares / count) / psi[0]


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
    memory = new_memory(columns, orders, season, ahead.shape[1])
    work = new_filter(memory, columns, 0, False, orders, season, True)
    count, n = columns.shape
    first = 0
    for side in range(4):
        for lag in range(orders[side]):
            work.partials[first + lag] = spread(partials[side, lag])
        factor(work.partials, first, orders[side], work.scratch)
        for lag in range(orders[side]):
            factors[side, lag] = work.scratch[lag + 1][0]
        first += orders[side]
    steps, scale = whiten(work, 0, SETTLED)
    regress(work)
    for i in range(count - 2, -1, -1):
        beta[i], projections[i, i] = work.projections[i, count - 1], work.projections[i, i]
        for j in range(i + 1, count - 1):
            projections[i, j] = work.projections[i, j]
            beta[i] -= projections[i, j] * beta[j]
    squares = 0.0
    for t in range(n):
        residuals[t] = row_of(work.rows, count - 1)[t][0]
        squares += residuals[t] * residuals[t]
    _look_ahead(work, steps, ahead)
    return squares * scale[0] * scale[0]


@lean_kernel
def _look_ahead(work: Filter, steps: int, ahead: Floats) -> None:
    """Divide the forecasts, K and L by the AR polynomial, each in a lane of one row."""
    (count, n), max_lag, path = work.columns.shape, work.max_lag, work.scratch
    state, width = row_of(work.rows, count - 1), max(work.ma.degree, work.ar.degree - steps - 1)
    for step in range(max_lag):
        path[step] = spread(0.0)
    for step in range(ahead.shape[1]):
        forecast = -state[n + step][0] if step < max_lag else 0.0
        gain = work.gain[step][0] if step <= width else 0.0
        backward_gain = (
            work.backward_gain[steps + step - 1][0] if 0 < step <= min(width + 1, max_lag) else 0.0
        )
        at = max_lag + step
        path[at] = lanes(forecast, gain, backward_gain, 0.0) - lagged_sum(work.ar, path, at)
        for row in range(3):
            ahead[row, step] = path[at][row]


@kernel
def _restore(
    ahead: Floats,
    beta: Floats,
    innovations: Floats,
    future: Floats,
    history: Floats,
    polynomial: Floats,
    centre: float,
    unit: float,
    mean: Floats,
    residuals: Floats,
) -> None:
    """Undo the design for a solution, and fill `mean` and `residuals` in the unit of the series.

    The first row of `ahead` gains the regression. Each row is then divided by the differencing
    `polynomial`, and only the first has a past: `history`.
    """
    lost = len(polynomial) - 1
    for t in range(len(mean)):
        regression = 0.0
        for row in range(len(beta)):
            regression += beta[row] * future[row, t]
        ahead[0, t] += regression + centre
        for lag in range(1, lost + 1):
            if polynomial[lag] and lag > t:
                ahead[0, t] -= polynomial[lag] * history[len(history) + t - lag]
            elif polynomial[lag]:
                for row in range(len(ahead)):
                    ahead[row, t] -= polynomial[lag] * ahead[row, t - lag]
        mean[t] = unit * ahead[0, t]
    for t in range(len(residuals)):
        residuals[t] = unit * innovations[t - lost] if t >= lost else nan
