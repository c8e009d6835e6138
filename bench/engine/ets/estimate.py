"""Maximum likelihood estimation of ETS forms.

With innovations e(t) and one-step forecasts mu(t), the variance concentrated out leaves

    -2 log L = n log(cost),    cost = G^2 sum of e(t)^2,

where G is the geometric mean of mu(t) for multiplicative errors, and 1 for additive ones (Hyndman
et al. 2008, section 5.1). The cost is a sum of squares, so Levenberg-Marquardt minimises it.
"""

from math import exp, inf, isnan, log, nan, sqrt
from typing import NamedTuple

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.engine.ets.forms import (
    ADDITIVE,
    LONGEST_FREE_SEASON,
    MULTIPLICATIVE,
    NONE,
    Form,
    Smoothing,
)
from bench.engine.ets.initial_states import place_start
from bench.engine.ets.jacobian import (
    CHUNK,
    EXTRA_COLUMNS,
    FADED,
    SEASONAL_ROWS,
    Derivatives,
    fill_normal_equations,
)
from bench.engine.ets.parameters import (
    ALPHA,
    GAMMA,
    LEVEL,
    MARGIN,
    SEASONALS,
    SLOPE,
    Constraints,
    constraints_of,
    is_forecastable,
    set_bounds,
    smoothing_at,
)
from bench.engine.ets.recursion import (
    FilterRun,
    StateHistory,
    multistep_error,
    point_forecast,
    run_filter,
)
from bench.engine.kernel import inlined_kernel, kernel, lean_kernel
from bench.engine.lanes import WIDTH, lanes, spread
from bench.engine.least_squares import (
    DONE,
    JACOBIAN,
    Optimiser,
    advance,
    begin,
    is_spent,
    new_optimiser,
    tolerance_against,
)

# The gains in -2 log L at which the optimiser stops.
ROUGH_GAIN = 2.0  # while the seasonal states are still held
SEARCH_GAIN = 0.05  # enough to tell local maxima, and forms, apart
FINAL_GAIN = 1e-4  # for the model that is reported
# The gaps between maxima grow with the series, and past this length so do these gains.
SHORT_SERIES = 1_000
GIVE_UP_SHARE = 0.3  # see `tolerance_against`
MOST_STEPS = 200
EVERY_FORM = NO_PARENT = -1
# A season that does this much harm to the criterion without a trend is not tried with one.
HOPELESS_SEASON = 10.0

# An error under either of these is rounding: a share of the range, or of the largest value.
EXACT_FIT, LAST_DIGITS = 1e-9, 2e-15
# With multiplicative errors a forecast sets both the mean and the spread. The information on its
# log is 1 / sigma² from the first and 2 from the second. Past this variance the likelihood mostly
# fits the spread, and on spiky data it prefers forecasts far from the values.
MOST_RELATIVE_VARIANCE = 0.5

# What a local maximum of a form with a trend must gain in log L to be preferred. See `_penalty`.
BETA_PENALTY, EDGE_PENALTY = 2.5, 1.0
NEAR_EDGE = 0.01

# The grid on which ETS(A,N,N) is searched.
COARSE_PASSES = 3  # each tries four values
FINE_PASSES = 6  # each is three times finer than the last, which ends within 1e-4 or so
TIE = 1e-12  # a share of the cost: rounding, and so the unit, must not choose between equal peaks


class FormResults(NamedTuple):
    """What `fit_forms` fills in: a row for each form, in the unit of the data."""

    loglik: Floats
    """Minus infinity for a multiplicative form that cannot keep its forecasts positive, or whose
    relative variance is too large while additive errors are on offer. Also for a form that was not
    tried. The rest of such a row is not filled in."""
    optimum: Floats
    """The optimiser's parameters. NaN if they came from the cautious start."""
    multistep_error: Floats
    """The root mean squared error of forecasts up to `steps` ahead, within the window.

    It is there to compare forms, so a lone form has none.
    """
    smoothing: Floats
    trend: Floats
    """The last level and slope."""
    seasonals: Floats
    """The last seasonal states, starting with that of the first step ahead."""
    fitted: Floats
    mean: Floats
    """The point forecast."""


class Objective(NamedTuple):
    """One form on one series, which has been scaled to a range of 1."""

    y: Floats
    form: Form
    constraints: Constraints
    pattern: Floats
    """The first guess at the seasonal states."""
    least_cost: float
    """What rounding leaves of an exact fit. Exact fits tie here, so the simplest one wins."""


class Workspace(NamedTuple):
    """The memory that the fits of one series share."""

    optimiser: Optimiser
    history: StateHistory
    derivatives: Derivatives
    theta: Floats
    """For the test of forecastability."""


@kernel
def fit_forms(
    y: Floats,
    forms: Ints,
    parents: Ints,
    penalties: Floats,
    margin: float,
    given: Smoothing,
    shifts: Floats,
    ratios: Floats,
    plain_starts: Floats,
    seasonal_starts: Floats,
    polish: bool,
    most_beta: float,
    steps: int,
    results: FormResults,
    resume: int,
) -> None:
    """Fit each row of `forms`, from first guesses at an additive and a multiplicative season.

    A form starts from the estimates of the earlier row that `parents` names, if any. Its criterion
    is n log(cost) plus its entry in `penalties`. If that stays over `margin` behind the best so
    far, the form is given up early, with rough estimates.

    Unless `resume` is EVERY_FORM, only that row is fitted, from the optimum of an earlier call.
    """
    n, season = len(y), len(shifts)
    free = season - 1 if season <= LONGEST_FREE_SEASON else 0
    width = (SEASONALS + free + EXTRA_COLUMNS + WIDTH - 1) // WIDTH * WIDTH
    history = StateHistory(np.empty(n), np.empty(n), np.empty(n), np.empty(n), np.empty(season))
    derivatives = Derivatives(
        np.empty((SEASONAL_ROWS + season, width)),
        np.zeros((width // WIDTH, WIDTH * CHUNK)),
        np.zeros(n + width),
    )
    work = Workspace(new_optimiser(width), history, derivatives, np.empty(season + 2))
    scaled, pattern = np.empty(n), np.empty(season)
    low = high = y[0]
    for value in y:
        low, high = min(low, value), max(high, value)
    largest = max(-low, high)
    scale = high - low if high > low else largest if largest else 1.0
    rounding = max(EXACT_FIT, LAST_DIGITS * largest / scale)
    resuming, least_criterion = resume != EVERY_FORM, inf
    trendless = np.full(3, inf)  # the least criterion with each kind of season
    for row in range(resume if resuming else 0, resume + 1 if resuming else len(forms)):
        form = Form(forms[row, 0], forms[row, 1], forms[row, 2])
        results.loglik[row] = -inf
        if form.trend and trendless[NONE] + HOPELESS_SEASON < trendless[form.season] < inf:
            continue
        centre, optimum, parent = _centre(forms, row, y), results.optimum[row], parents[row]
        if not resuming:
            optimum[ALPHA] = nan
            if parent != NO_PARENT and results.loglik[parent] > -inf:
                for i in range(SEASONALS + free):
                    optimum[i] = results.optimum[parent, i]
                optimum[LEVEL] += (_centre(forms, parent, y) - centre) / scale
        seasonal_scale = scale if form.season == ADDITIVE else 1.0
        for t in range(n):
            scaled[t] = (y[t] - centre) / scale
        for slot in range(season):
            guess = shifts[slot] if form.season == ADDITIVE else ratios[slot]
            pattern[slot] = guess / seasonal_scale if form.season else 0.0
        constraints = constraints_of(form, given, most_beta, season)
        set_bounds(work.optimiser, form, constraints.given)
        objective = Objective(scaled, form, constraints, pattern, n * rounding * rounding)
        starts = seasonal_starts if form.season else plain_starts
        rival = exp((least_criterion + margin - penalties[row]) / n)  # the cost at which it ties
        run = _maximise(objective, work, starts, rival, polish, optimum, resuming)
        avoidable = form.error == MULTIPLICATIVE and forms[0, 0] == ADDITIVE and not resuming
        most = (
            MOST_RELATIVE_VARIANCE * n * run.geometric_mean * run.geometric_mean
            if avoidable
            else inf
        )
        if not run.cost < most:
            continue
        results.loglik[row] = -n * (log(run.cost) / 2 + log(scale))
        criterion = n * log(run.cost) + penalties[row]
        least_criterion = min(least_criterion, criterion)
        if not form.trend:
            trendless[form.season] = min(trendless[form.season], criterion)
        smoothing = smoothing_at(work.optimiser.trial, constraints)
        if len(forms) > 1 and not resuming:
            error = multistep_error(scaled, form, smoothing.phi, work.history, steps)
            results.multistep_error[row] = scale * error
        for i in range(len(smoothing)):
            results.smoothing[row, i] = smoothing[i]
        level, slope = centre + scale * run.level, scale * run.slope
        results.trend[row, 0], results.trend[row, 1] = level, slope
        for t in range(n):
            results.fitted[row, t] = centre + scale * work.history.mean[t]
        for slot in range(season):
            pattern[slot] = seasonal_scale * work.history.seasonals[(n + slot) % season]
            results.seasonals[row, slot] = pattern[slot]
        point_forecast(form, smoothing.phi, level, slope, pattern, results.mean[row])


@lean_kernel
def _centre(forms: Ints, row: int, y: Floats) -> float:
    """What is subtracted from the series, to save its digits. A ratio needs the true zero."""
    return 0.0 if forms[row, 0] == MULTIPLICATIVE or forms[row, 2] == MULTIPLICATIVE else y[0]


@inlined_kernel
def _maximise(
    objective: Objective,
    work: Workspace,
    starts: Floats,
    cost_to_beat: float,
    polish: bool,
    best: Floats,
    resuming: bool,
) -> FilterRun:
    """Leave the estimates in `optimiser.trial` and `best`, and return their run.

    If `best` comes filled in, `starts` are tried only if it is refused. One seasonal state is
    always held, since adding to all of them is the same as adding to the level.
    """
    y, form, _, pattern, _ = objective
    optimiser = work.optimiser
    free = len(pattern) - 1 if form.season and len(pattern) <= LONGEST_FREE_SEASON else 0
    size, is_found = SEASONALS + free, not isnan(best[ALPHA])
    if form.error == ADDITIVE and not form.trend and not form.season:
        _place_ses_optimum(optimiser, y)
        is_found, polish = True, False
    elif is_found:
        for i in range(size):
            optimiser.trial[i] = min(max(best[i], optimiser.lower[i]), optimiser.upper[i])
        is_found = resuming or _descend(objective, work, size, SEARCH_GAIN, cost_to_beat) < inf
    cautious = not is_found and _try_starts(objective, work, size, starts, cost_to_beat, best)
    for i in range(size):
        best[i] = optimiser.trial[i]
    if cautious:  # it changed the seasonal states that are held, so nothing can start from it
        best[ALPHA] = nan
    if polish:
        _descend(objective, work, size, FINAL_GAIN, inf)
    return _evaluate(objective, work, size)


@inlined_kernel
def _try_starts(
    objective: Objective,
    work: Workspace,
    size: int,
    starts: Floats,
    cost_to_beat: float,
    best: Floats,
) -> bool:
    """Leave the best of the starts' maxima in `optimiser.trial`. Says if it took the cautious one.

    A search that starts with a changing season first holds the seasonal states.
    """
    y, form, constraints, pattern, _ = objective
    trial, least, attempt = work.optimiser.trial, inf, 0
    while attempt < len(starts) or (attempt == len(starts) and not least < inf):
        place_start(work.optimiser, size, y, form, pattern, starts, attempt)
        rival = min(least, cost_to_beat)
        if size > SEASONALS and trial[GAMMA] > MARGIN:
            _descend(objective, work, SEASONALS, ROUGH_GAIN, rival)
        cost = _descend(objective, work, size, SEARCH_GAIN, rival)
        if form.trend:
            cost *= exp(2 * _penalty(trial, constraints) / len(y))
        if cost < least or attempt == 0:
            least = cost
            for i in range(size):
                best[i] = trial[i]
        attempt += 1
    for i in range(size):
        trial[i] = best[i]
    return attempt > len(starts)


@lean_kernel
def _penalty(point: Floats, constraints: Constraints) -> float:
    """The handicap, in log L, of a local maximum when it is compared with the others.

    Two kinds fit a short window by chance and forecast badly. In one, beta is large, often at its
    bound, so that the slope chases the last change. In the other, alpha is zero: a fixed line,
    which owes its likelihood to a level and a slope chosen with hindsight.
    """
    alpha, beta, _, _ = smoothing_at(point, constraints)
    on_edge = alpha < NEAR_EDGE or beta > (1 - NEAR_EDGE) * alpha
    return BETA_PENALTY * beta + (EDGE_PENALTY if on_edge else 0.0)


@lean_kernel
def _descend(
    objective: Objective, work: Workspace, size: int, gain: float, cost_to_beat: float
) -> float:
    """Move the first `size` entries of `optimiser.trial` to a minimum, and return its cost."""
    y, form, constraints, _, _ = objective
    optimiser, iteration = work.optimiser, begin()
    tolerance = gain / min(len(y), SHORT_SERIES)
    run = _evaluate(objective, work, size)
    if not run.cost < inf:
        return inf
    while iteration.request != DONE:
        if iteration.request == JACOBIAN:  # only ever asked for where the filter has just run
            fill_normal_equations(
                optimiser,
                size,
                y,
                form,
                constraints,
                work.history,
                run.geometric_mean,
                work.derivatives,
            )
        else:
            run = _evaluate(objective, work, size)
        least = min(run.cost, iteration.cost)
        enough = tolerance_against(cost_to_beat, least, GIVE_UP_SHARE, tolerance)
        iteration = advance(optimiser, size, iteration, run.cost, enough, MOST_STEPS)
        if is_spent(iteration, enough):
            break
    for i in range(size):
        optimiser.trial[i] = optimiser.point[i]
    return iteration.cost


@lean_kernel
def _evaluate(objective: Objective, work: Workspace, size: int) -> FilterRun:
    """Run the filter at `optimiser.trial`. The cost is infinite outside the admissible region."""
    y, form, constraints, pattern, least_cost = objective
    point = work.optimiser.trial
    smoothing = smoothing_at(point, constraints)
    may_be_unstable = form.season and isnan(constraints.given.beta)
    if may_be_unstable and not is_forecastable(smoothing, len(pattern), len(y), work.theta):
        return FilterRun(inf, 1.0, 0.0, 0.0)
    for slot in range(len(pattern)):
        free = SEASONALS + slot < size
        work.history.seasonals[slot] = point[SEASONALS + slot] if free else pattern[slot]
    run = run_filter(y, form, smoothing, point[LEVEL], point[SLOPE], work.history)
    cost = least_cost if run.cost < least_cost else run.cost
    return FilterRun(cost, run.geometric_mean, run.level, run.slope)


@lean_kernel
def _place_ses_optimum(optimiser: Optimiser, y: Floats) -> None:
    """Put the maximum likelihood estimates of ETS(A,N,N) in `optimiser.trial`, by a grid search.

    Started from the first value, the errors are e(t). Adding c to that first level takes c d(t)
    from them, where d(t) = (1 - alpha)^t. So the best c is a regression, and only alpha is left.
    The grid is even in the root of alpha, since the likelihood turns fastest near zero.
    """
    trial, lowest, highest = optimiser.trial, optimiser.lower[ALPHA], optimiser.upper[ALPHA]
    for i in range(SEASONALS):
        trial[i] = optimiser.lower[i]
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
