"""A fit's forecasts, and their errors, in the units of the series."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats
from bench.engine.arima.design import ROUNDING, differencing_polynomial
from bench.engine.arima.fit import Fit
from bench.engine.arima.solve import Solution, solve, undifference


class Prediction(NamedTuple):
    fit: Fit
    solution: Solution
    """With the rows of `ahead` carried back through the differences."""
    mean: Floats
    residuals: Floats
    """One for each training value; NaN for those that the differences use up."""

    @property
    def sigma(self) -> float:
        """The innovations' standard deviation, allowing for the coefficients estimated."""
        freedom = self.fit.design.n - self.fit.coefficients
        squares = np.square(self.solution.residuals).sum()
        return self.fit.design.units[-1] * sqrt(squares / freedom) if freedom > 0 else nan

    def standard_errors(self) -> Floats:
        """Of the forecast at each step, exactly, given the coefficients and a finite past.

        The covariance C of the future satisfies C - Z C Z' = (K K' - L L') / F, with Z the shift,
        so its diagonal is a running sum. For an endless past L = 0 and K / F are the psi weights.
        """
        _, gain, lead = self.solution.ahead
        return self.sigma * np.sqrt(np.cumsum(gain * gain - lead * lead) / gain[0])

    def simulate(self, innovations: Floats) -> Floats:
        """Future values, given a row of future innovations for each path."""
        gain = self.solution.ahead[1]
        size = 2 * len(gain)  # so that the convolution does not wrap round
        spectrum = np.fft.rfft(innovations, size) * np.fft.rfft(gain / gain[0], size)
        return self.mean + np.fft.irfft(spectrum, size)[..., : len(gain)]


def predict(fit: Fit) -> Prediction:
    design, differences = fit.design, fit.design.differences
    horizon, unit = design.future.shape[1], design.units[-1]
    solution = solve(design.columns, fit.orders, differences.season, fit.partials, horizon)
    if len(solution.beta):
        regression = (solution.beta[:, None] * design.future).sum(axis=0)
        solution.ahead[0] += regression + design.centres[-1]
    undifference(solution.ahead, design.y, differencing_polynomial(differences))
    residuals = np.empty(len(design.y))
    residuals[: differences.lost], residuals[differences.lost :] = nan, solution.residuals * unit
    # The optimiser's cost was that of rounded data. A perfect fit keeps a finite likelihood.
    fit = fit._replace(cost=max(solution.cost, design.n * ROUNDING**2))
    return Prediction(fit, solution, solution.ahead[0] * unit, residuals)
