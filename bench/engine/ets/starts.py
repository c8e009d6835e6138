"""First guesses at the states, after Hyndman et al. (2008), section 2.6.1."""

from bench.core.arrays import Floats
from bench.engine.ets.forms import ADDITIVE, MULTIPLICATIVE, Form
from bench.engine.ets.parameters import LEVEL, SEASONALS, SLOPE
from bench.engine.ets.recursion import surprises
from bench.engine.kernel import kernel, lean_kernel
from bench.engine.least_squares import Search

FIRST_POINTS = 10  # for the first level and slope, or two seasons if that is more


@kernel
def decompose(y: Floats, trend: Floats, shifts: Floats, ratios: Floats) -> None:
    """A classical decomposition of the first `len(trend)` values, both ways. Needs two seasons.

    The centred moving average is carried to each end along its slope, so that every value counts.
    `ratios` means nothing unless the values are positive.
    """
    n, season = len(trend), len(shifts)
    half, total = season // 2, 0.0
    for t in range(2 * half):
        total += y[t]
    for t in range(half, n - half):
        total += y[t + half]
        ends = 0.0 if season % 2 else (y[t - half] + y[t + half]) / 2
        trend[t] = (total - ends) / season
        total -= y[t - half]
    for step in range(1, half + 1):
        for edge, inward in ((half, 1), (n - half - 1, -1)):
            beyond = 2 * trend[edge] - trend[edge + inward * step]
            keeps_sign = beyond * trend[edge] > 0
            trend[edge - inward * step] = beyond if keeps_sign else trend[edge]
    mean_shift = mean_ratio = 0.0
    for slot in range(season):
        observed = expected = cycles = 0.0
        for t in range(slot, n, season):
            observed, expected, cycles = observed + y[t], expected + trend[t], cycles + 1
        shifts[slot], ratios[slot] = (observed - expected) / cycles, observed / expected
        mean_shift += shifts[slot] / season
        mean_ratio += ratios[slot] / season
    for slot in range(season):
        shifts[slot] -= mean_shift
        ratios[slot] /= mean_ratio


@lean_kernel
def place_start(
    search: Search, size: int, y: Floats, form: Form, pattern: Floats, starts: Floats, attempt: int
) -> None:
    """Fill `search.trial` from a row of `starts`, and a line through the first adjusted values.

    Past the last row lies a start for when all others were refused. It has no slope, no additive
    season and next to no learning, so that its forecasts of positive values are positive.
    """
    cautious, trial = attempt == len(starts), search.trial
    for i in range(LEVEL):
        value = 0.0 if cautious else starts[attempt, i]
        trial[i] = min(max(value, search.lower[i]), search.upper[i])
    if cautious and form.season == ADDITIVE:
        for slot in range(len(pattern)):
            pattern[slot] = 0.0
    for slot in range(size - SEASONALS):
        trial[SEASONALS + slot] = pattern[slot]
    season = len(pattern) if form.season else 1
    count = FIRST_POINTS if 2 * season < FIRST_POINTS else 2 * season
    count = count if count < len(y) else len(y)
    middle, mean, moment, spread = (count - 1) / 2, 0.0, 0.0, 0.0
    for t in range(count):
        adjusted, _ = surprises(form, y[t], 0.0, pattern[t % season])
        mean += adjusted / count
        moment += adjusted * (t - middle)
        spread += (t - middle) * (t - middle)
    slope = moment / spread if form.trend and not cautious else 0.0
    if form.error == MULTIPLICATIVE and mean <= slope * middle:  # the line starts below zero
        slope = 0.0
    trial[LEVEL], trial[SLOPE] = mean - slope * (middle + 1), slope
