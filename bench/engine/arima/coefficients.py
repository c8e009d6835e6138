"""A fit's coefficients under R's names, with standard errors from the observed information."""

from itertools import combinations_with_replacement

import numpy as np

from bench.core.arrays import Bools, Floats
from bench.engine.arima.fit import ArimaFit
from bench.engine.arima.predict import Solution, solve

# The factors in R's order, each with its row of the partials. R writes AR as 1 - phi B.
FACTORS = (("ar", 0, -1.0), ("ma", 2, 1.0), ("sar", 1, -1.0), ("sma", 3, 1.0))
STEP = 1e-4
"""Of the central differences, on the partials."""


def coefficients(fit: ArimaFit) -> tuple[dict[str, float], dict[str, float]]:
    """The estimates and their standard errors; NaN where the likelihood has no proper peak.

    The likelihood has the regression concentrated out, so its curvature gives the covariance of
    the partials. That carries to every coefficient by the delta method, and the regression's own
    least-squares covariance adds to it.
    """
    design = fit.design
    names = [f"{name}{lag + 1}" for name, row, _ in FACTORS for lag in range(fit.orders[row])]
    names += ["drift" if design.differences.total else "intercept"] if design.constant else []
    names += design.regressors
    centre = _solve_at(fit, np.zeros(sum(fit.orders)))
    slopes, information = _derivatives(fit, len(names))
    variances = np.einsum("ij,jk,ik->i", slopes, _inverse(information), slopes)

    upper = np.triu(centre.projections[:-1, :-1], 1) + np.eye(len(centre.beta))
    loadings = _to_units(fit) @ np.linalg.inv(upper)
    sigma2 = np.square(centre.residuals).mean()
    variances[sum(fit.orders) :] += sigma2 * (loadings**2 / centre.projections.diagonal()[:-1]).sum(
        1
    )
    errors = np.sqrt(np.where(variances >= 0, variances, np.nan))
    coef = dict(zip(names, _values(fit, centre).tolist(), strict=True))
    return coef, dict(zip(names, errors.tolist(), strict=True))


def _in_use(fit: ArimaFit) -> Bools:
    return np.arange(fit.partials.shape[1]) < np.array(fit.orders)[:, None]


def _solve_at(fit: ArimaFit, shift: Floats) -> Solution:
    partials = fit.partials.copy()
    partials[_in_use(fit)] += shift
    return solve(fit.design.columns, fit.orders, fit.design.differences.season, partials)


def _to_units(fit: ArimaFit) -> Floats:
    """The matrix that takes the regression from the design's columns to the user's."""
    design = fit.design
    matrix = np.diag(design.units[-1] / np.array(design.units[:-1]))
    if design.constant:
        matrix[0, 1:] = -design.units[-1] * np.array(design.centres[1:-1])
        matrix[0] /= max(design.differences.lost, 1)  # a drift is per step, not per season
    return matrix


def _values(fit: ArimaFit, solution: Solution) -> Floats:
    arma = [sign * solution.factors[row, : fit.orders[row]] for _, row, sign in FACTORS]
    beta = solution.beta.copy()
    if fit.design.constant:
        beta[0] += fit.design.centres[-1]
    return np.concatenate((*arma, _to_units(fit) @ beta))


def _derivatives(fit: ArimaFit, count: int) -> tuple[Floats, Floats]:
    """Over the partials: the slope of each coefficient, and the curvature of -log L."""
    sizes = np.full(fit.partials.shape, STEP)
    sizes[:2] = np.minimum(STEP, (1 - abs(fit.partials[:2])) / 4)  # AR must stay stationary
    steps = np.diag(sizes[_in_use(fit)])

    def height(shift: Floats) -> float:
        return fit.design.n / 2 * np.log(_solve_at(fit, shift).cost / fit.cost)

    slopes, curvature = np.empty((count, len(steps))), np.empty(steps.shape)
    for i, step in enumerate(steps):
        above, below = (_values(fit, _solve_at(fit, shift)) for shift in (step, -step))
        slopes[:, i] = (above - below) / (2 * step[i])
    with np.errstate(divide="ignore", invalid="ignore"):  # a perfect fit has a cost of 0
        for (i, one), (j, other) in combinations_with_replacement(enumerate(steps), 2):
            bend = height(one + other) + height(-one - other)
            bend -= height(one - other) + height(other - one)
            curvature[i, j] = curvature[j, i] = bend / (4 * one[i] * other[j])
    return slopes, curvature


def _inverse(information: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.inv(information), np.float64)
    except np.linalg.LinAlgError:
        return np.full(information.shape, np.nan)
