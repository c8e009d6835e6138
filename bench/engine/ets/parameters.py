"""The vector that the optimiser moves, and the region in which it may move.

Beta is kept as a share of its upper bound, usually alpha, and gamma as a share of 1 - alpha. That
makes the usual region (Hyndman et al. 2008, section 2.6.2) a box. A parameter that the user gives
is kept as its own value, with equal bounds.
"""

from math import cos, inf, isnan, pi
from typing import NamedTuple

from bench.core.arrays import Floats
from bench.engine.ets.forms import DAMPED, Form, Smoothing
from bench.engine.kernel import lean_kernel
from bench.engine.least_squares import Optimiser

ALPHA, BETA, GAMMA, PHI, LEVEL, SLOPE, SEASONALS = range(7)

MARGIN = 1e-4  # keeps estimates off 0 and 1, where the model changes its kind
LEAST_PHI, MOST_PHI = 0.8, 0.98  # a trend that is neither gone at once nor in effect undamped
# Near gamma = 0 the seasonal roots lie on the unit circle, so an exact test would be a toss-up.
# There it is `beta_bound_at` that keeps the parameters admissible.
MOST_GROWTH = 0.1  # the share by which an old error's effect may grow over the whole series


class Constraints(NamedTuple):
    """What bounds the smoothing parameters of one form."""

    given: Smoothing
    """The user's values, and neutral ones for the parameters that the form lacks."""
    most_beta: float
    cosine: float
    """Of the season's slowest wave, 2 pi / m. Without a season, -1 sets no limit on beta."""


class BetaBound(NamedTuple):
    """The most that beta may be, and its derivatives."""

    beta: float
    by_alpha: float
    by_phi: float


@lean_kernel
def constraints_of(form: Form, given: Smoothing, most_beta: float, season: int) -> Constraints:
    beta, gamma = given.beta if form.trend else 0.0, given.gamma if form.season else 0.0
    phi = given.phi if form.trend == DAMPED else 1.0
    cosine = cos(2 * pi / season) if form.season else -1.0
    return Constraints(Smoothing(given.alpha, beta, gamma, phi), most_beta, cosine)


@lean_kernel
def beta_bound_at(point: Floats, constraints: Constraints) -> BetaBound:
    """The least of alpha, `most_beta`, and the beta above which the season cannot be learnt.

    A slope that is quick enough to follow the season's slowest wave w turns each correction of the
    season the wrong way. As gamma nears 0, the model stays forecastable only while

        beta < (2 - alpha) (1 - 2 phi cos w + phi²) / (phi (1 + phi)).
    """
    alpha, phi = point[ALPHA], point[PHI]
    divisor = phi * (1 + phi)
    ratio = (1 - 2 * phi * constraints.cosine + phi * phi) / divisor
    if (2 - alpha) * ratio < min(alpha, constraints.most_beta):
        ratio_by_phi = (2 * (phi - constraints.cosine) - ratio * (1 + 2 * phi)) / divisor
        return BetaBound((2 - alpha) * ratio, -ratio, (2 - alpha) * ratio_by_phi)
    if constraints.most_beta < alpha:
        return BetaBound(constraints.most_beta, 0.0, 0.0)
    return BetaBound(alpha, 1.0, 0.0)


@lean_kernel
def smoothing_at(point: Floats, constraints: Constraints) -> Smoothing:
    """The smoothing parameters that a point of the optimiser stands for."""
    alpha, given = point[ALPHA], constraints.given
    beta = (
        point[BETA] * beta_bound_at(point, constraints).beta if isnan(given.beta) else point[BETA]
    )
    gamma = point[GAMMA] * (1 - alpha) if isnan(given.gamma) else point[GAMMA]
    return Smoothing(alpha, beta, gamma, point[PHI])


@lean_kernel
def set_bounds(optimiser: Optimiser, form: Form, given: Smoothing) -> None:
    lower, upper = optimiser.lower, optimiser.upper
    for i in range(len(lower)):
        lower[i], upper[i] = -inf, inf
    lower[ALPHA] = given.beta if given.beta > MARGIN else MARGIN
    upper[ALPHA] = max(1 - (given.gamma if given.gamma > MARGIN else MARGIN), lower[ALPHA])
    lower[BETA], upper[BETA] = MARGIN, 1 - MARGIN
    lower[GAMMA], upper[GAMMA] = MARGIN, 1 - MARGIN
    lower[PHI], upper[PHI] = LEAST_PHI, MOST_PHI
    if not form.trend:
        lower[SLOPE] = upper[SLOPE] = 0.0
    for i in range(LEVEL):
        if not isnan(given[i]):
            lower[i] = upper[i] = given[i]


@lean_kernel
def is_forecastable(smoothing: Smoothing, season: int, n: int, theta: Floats) -> bool:
    """Whether old errors die away, which the usual region does not ensure with trend and season.

    The moving-average polynomial of the equivalent ARIMA (Hyndman et al. 2008, ch. 10 and 11)
    must have no root inside the unit circle. The Schur-Cohn step-down tests that, in `theta`.
    """
    alpha, beta, gamma, phi = smoothing
    for lag in range(1, season + 1):
        theta[lag] = alpha + phi * (beta - alpha)
    theta[1] += phi * (alpha - 1)
    theta[season] += gamma - 1
    theta[season + 1] = phi * (1 - alpha - gamma)
    shrink = 1.0
    for lag in range(1, season + 2):
        shrink /= 1 + MOST_GROWTH / n
        theta[lag] *= shrink
    for order in range(season + 1, 0, -1):
        partial = theta[order]
        if not abs(partial) < 1:
            return False
        rescale = 1 / (1 - partial * partial)
        for lag in range(1, order // 2 + 1):
            near, far = theta[lag], theta[order - lag]
            theta[lag] = (near - partial * far) * rescale
            theta[order - lag] = (far - partial * near) * rescale
    return True
