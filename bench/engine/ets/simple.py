"""ETS(A,N,N), whose likelihood is cheap enough to be searched on a grid.

Started from the first value, the errors are e(t). Adding c to that first level takes c d(t) from
them, where d(t) = (1 - alpha)^t. So the best c is a regression, and only alpha is left.
"""

from math import inf, sqrt

from bench.core.arrays import Floats
from bench.engine.ets.parameters import ALPHA, LEVEL, SEASONALS
from bench.engine.ets.slopes import FADED
from bench.engine.kernel import lean_kernel
from bench.engine.lanes import WIDTH, lanes, spread
from bench.engine.least_squares import Search

COARSE_PASSES = 3  # each tries four values
FINE_PASSES = 6  # each is three times finer than the last, which ends within 1e-4 or so
TIE = 1e-12  # a share of the cost: rounding, and so the unit, must not choose between equal peaks


@lean_kernel
def place_simple_optimum(search: Search, y: Floats) -> None:
    """Put the best parameters in `search.trial`.

    The grid is even in the root of alpha, since the likelihood turns fastest near zero.
    """
    trial, lowest, highest = search.trial, search.lower[ALPHA], search.upper[ALPHA]
    for i in range(SEASONALS):
        trial[i] = search.lower[i]
    low, high = sqrt(lowest), sqrt(highest)
    spacing, best, least = (high - low) / (COARSE_PASSES * WIDTH - 1), low, inf
    for sweep in range(COARSE_PASSES + FINE_PASSES if high > low else 1):
        if sweep < COARSE_PASSES:
            roots = low + spacing * (sweep * WIDTH + lanes(0.0, 1.0, 2.0, 3.0))
        else:
            spacing /= 3
            roots = best + spacing * lanes(-2.0, -1.0, 1.0, 2.0)
        alpha = roots * roots
        kept, level, decay = 1 - alpha, spread(y[0]), spread(1.0)
        squares = products = decays = spread(0.0)
        for value in y:
            error = value - level
            squares, products = squares + error * error, products + error * decay
            decays += decay * decay
            level, decay = kept * level + alpha * value, kept * decay + FADED
        shift = products / decays
        costs = squares - shift * products
        for lane in range(WIDTH):
            if low <= roots[lane] <= high + spacing / 2 and costs[lane] < least * (1 - TIE):
                best, least = roots[lane], costs[lane]
                trial[ALPHA] = min(max(alpha[lane], lowest), highest)
                trial[LEVEL] = y[0] + shift[lane]
