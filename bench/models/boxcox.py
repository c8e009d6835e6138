"""The power transform of Box and Cox (1964), and Guerrero's (1993) choice of its lambda."""

import numpy as np

from bench.core.arrays import Floats

LAMBDA_RANGE = (-1.0, 2.0)
GRID_POINTS, GRID_ROUNDS = 31, 4  # each round is 15 times finer, which ends within 2e-5


def boxcox(y: Floats, lam: float) -> Floats:
    """(y^lambda - 1) / lambda, which is log y at zero."""
    return np.expm1(lam * np.log(y)) / lam if lam else np.log(y)


def inverse_boxcox(z: Floats, lam: float) -> Floats:
    """Outside the transform's range this is the limit: zero, or infinity for a negative lambda."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.exp(np.log1p(np.maximum(lam * z, -1.0)) / lam if lam else z)


def automatic_lambda(y: Floats, season: int) -> float:
    """Guerrero's, unless it is so far below zero that an ordinary forecast could be infinite.

    The way back is infinite where y^lambda reaches zero. That stays further off than the window's
    whole range as long as the largest y^lambda is at most twice the smallest.
    """
    lam, span = guerrero_lambda(y, season), np.log(y.max() / y.min())
    return lam if -lam * span <= np.log(2) else round(float(-np.log(2) / span), 4)


def guerrero_lambda(y: Floats, season: int) -> float:
    """The lambda that makes sd / mean^(1 - lambda) most nearly equal over whole seasons.

    Without a season the groups are pairs. It is 1 where the window has too little to tell.
    """
    size = max(season, 2)
    if len(y) <= 2 * size:
        return 1.0
    groups = y[len(y) % size :].reshape(-1, size) / y.mean()
    log_means, spreads = np.log(groups.mean(axis=1)), groups.std(axis=1)
    if np.ptp(log_means) < 1e-12 or spreads.max() < 1e-12:  # every lambda does equally well
        return 1.0
    low, high = LAMBDA_RANGE
    for _ in range(GRID_ROUNDS):
        grid = np.linspace(low, high, GRID_POINTS)
        ratios = spreads * np.exp(np.outer(grid - 1, log_means))
        best = int(np.argmin(ratios.std(axis=1) / ratios.mean(axis=1)))
        low, high = grid[max(best - 1, 0)], grid[min(best + 1, GRID_POINTS - 1)]
    return round(float(grid[best]), 4)
