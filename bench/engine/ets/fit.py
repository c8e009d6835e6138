"""Fitting ETS forms to a series, and each fit's criteria, variances and simulated futures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import inf, nan
from operator import attrgetter

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.engine.ets.estimate import EVERY_FORM, NO_PARENT, FormResults, fit_forms
from bench.engine.ets.forms import (
    ADDITIVE,
    DAMPED,
    LONGEST_FREE_SEASON,
    MULTIPLICATIVE,
    Form,
    Smoothing,
    count_parameters,
)
from bench.engine.ets.initial_states import NO_SEASON, has_obvious_season, initial_seasonals
from bench.engine.ets.parameters import SEASONALS
from bench.engine.ets.recursion import simulate_paths
from bench.engine.kernel import read_only
from bench.engine.plausibility import (
    CHECKED_STEPS,
    MOST_ERROR_RATIO,
    ROUNDING,
    is_within,
    plausible_range,
)

# Where the optimiser starts. The likelihood often has several local maxima: a level that follows
# the data, a slope that does, or a fixed line, each with a changing or a fixed season. A row is
# alpha, beta and gamma as shares of their upper bounds, and phi. The first row is the most central.
_PLAIN_STARTS = np.array(
    [
        (0.5, 0.5, 0.0, 0.98),
        (0.3, 0.05, 0.0, 0.95),
        (0.9, 0.5, 0.0, 0.9),
        (0.05, 0.9, 0.0, 0.9),
        (0.0, 0.0, 0.0, 0.9),
    ]
)
_SEASONAL_STARTS = np.array(
    [
        (0.5, 0.1, 0.05, 0.97),
        (0.9, 0.5, 0.0, 0.9),
        (0.05, 0.9, 0.0, 0.9),
    ]
)
# A quick slope can follow a long, smooth season one step ahead, and then runs away with the
# forecast. So that peak is not sought. The first start is near one that often forecasts best, where
# the season follows the last cycle.
_LONG_SEASONAL_STARTS = np.array(
    [(0.3, 0.0, 0.9, 0.97), (0.8, 0.0, 0.0, 0.9), (0.02, 0.0, 0.05, 0.97)]
)
LONG_SEASON = 24

# One step says next to nothing of a long season: forms that fit it best often follow the noise of a
# trough, and multiply it up to the next peak. Many cycles measure the error well enough to decide,
# so there a form must come within this ratio of the best.
MOST_LONG_SEASON_RATIO, MANY_CYCLES = 1.01, 8


@dataclass(frozen=True)
class Effort:
    """How thoroughly the likelihood is searched."""

    plain_starts: int | None
    """How many starts to try for a form without a season. None means all."""
    seasonal_starts: int | None
    polish: bool
    """Whether to refine the best estimates to full precision."""
    most_beta: float = 1.0
    margin: float = 0.5
    """A form that is further than this from the lowest AICc so far is fitted only roughly."""

    def starts(self, season: int) -> tuple[Floats, Floats]:
        seasonal = _SEASONAL_STARTS if season < LONG_SEASON else _LONG_SEASONAL_STARTS
        return _PLAIN_STARTS[: self.plain_starts], seasonal[: self.seasonal_starts]


FIXED_FORM = Effort(None, None, polish=True)
# One start a form, as in R. More find a higher peak for some series, but did not
# improve the forecasts of the competition data.
COMPARING = Effort(1, 1, polish=False)
# On short series, maximum likelihood often has the slope chase the last change or two. A form
# beyond the margin has under 2% of the leader's weight.
BLENDING = Effort(2, 1, polish=False, most_beta=0.3, margin=8.0)


@dataclass
class EtsFit:
    """One form fitted to `y`. Its numbers are row `row` of `results`."""

    y: Floats
    form: Form
    parameters: int
    """How many were estimated, the variance among them."""
    loglik: float
    """As R has it: -n/2 log(SSE), less the log forecasts with multiplicative errors."""
    aicc: float
    results: FormResults
    row: int
    horizon: int
    run: Callable[[bool, int], None]
    """Calls `fit_forms` again as before, but for its `polish` and `resume`."""

    def polish(self) -> None:
        """Refine the estimates to full precision. Call it before reading any of them."""
        self.run(True, self.row)
        self.loglik = self.results.loglik.item(self.row)
        self.aicc = _aicc_penalty(self.parameters, len(self.y)) - 2 * self.loglik

    @property
    def mean(self) -> Floats:
        return self.results.mean[self.row, : self.horizon]

    @property
    def fitted(self) -> Floats:
        return self.results.fitted[self.row]

    @property
    def smoothing(self) -> Smoothing:
        return Smoothing(*self.results.smoothing[self.row].tolist())

    @cached_property
    def innovations(self) -> Floats:
        errors = self.y - self.fitted
        return errors / self.fitted if self.form.error == MULTIPLICATIVE else errors

    @cached_property
    def sigma2(self) -> float:
        spare = len(self.y) - (self.parameters - 1)
        return float(np.square(self.innovations).sum()) / spare if spare > 0 else nan

    def linear_sd(self) -> Floats:
        """Each step's standard deviation, where nothing is multiplicative.

        An innovation moves the forecast j steps on by c(j) = alpha + beta (phi + ... + phi^j),
        plus gamma at whole seasons (Hyndman et al. 2008, table 6.2).
        """
        alpha, beta, gamma, phi = self.smoothing
        lags, season = np.arange(1, len(self.mean)), self.results.seasonals.shape[1]
        effects = alpha + beta * np.cumsum(phi**lags) + gamma * (lags % season == 0)
        return np.sqrt(self.sigma2 * np.concatenate(([1.0], effects * effects)).cumsum())

    def simulate(self, innovations: Floats, scale: float = 1.0) -> Floats:
        """The future values, (paths, horizon), that follow from `scale` times these innovations."""
        paths = np.multiply(np.transpose(innovations), scale, dtype=np.float64, order="C")
        level, slope = self.results.trend[self.row].tolist()
        seasonals = self.results.seasonals[self.row]
        simulate_paths(self.form, self.smoothing, level, slope, seasonals, paths)
        return paths.T


def fit_each(
    y: Floats, season: int, horizon: int, forms: tuple[Form, ...], given: Smoothing, effort: Effort
) -> list[EtsFit]:
    """Fit each form, and leave out those that have no admissible estimates.

    Forms without a season are left out too where a long season is obvious. `forms` must come
    simplest first, and the window must be long enough for them all.
    """
    y = read_only(y)
    season_is_open = forms[-1].season and not forms[0].season
    if season_is_open and season >= LONG_SEASON and has_obvious_season(y, season):
        forms = tuple(form for form in forms if form.season)
    table, parents, kinds = _tabulate(forms)
    seasonals = initial_seasonals(y, season, MULTIPLICATIVE in kinds) if any(kinds) else NO_SEASON
    count = len(forms)
    results = FormResults(
        loglik=np.empty(count),
        optimum=np.empty((count, SEASONALS + LONGEST_FREE_SEASON)),
        multistep_error=np.empty(count),
        smoothing=np.empty((count, 4)),
        trend=np.empty((count, 2)),
        seasonals=np.empty((count, len(seasonals.shifts))),
        fitted=np.empty((count, len(y))),
        mean=np.empty((count, max(horizon, CHECKED_STEPS))),
    )
    shifts, ratios, df = seasonals
    parameters, penalties = _sizes(forms, df, given, len(y))
    # With a long season the errors over many steps decide, so a poor AICc rules no form out.
    margin = inf if season >= LONG_SEASON else effort.margin
    starts, steps = effort.starts(season), max(season, CHECKED_STEPS)

    def run(polish: bool, resume: int) -> None:
        fit_forms(
            y,
            table,
            parents,
            penalties,
            margin,
            given,
            shifts,
            ratios,
            *starts,
            polish,
            effort.most_beta,
            steps,
            results,
            resume,
        )

    run(effort.polish, EVERY_FORM)
    charges = penalties.tolist()
    return [
        EtsFit(
            y,
            forms[row],
            parameters[row],
            loglik,
            charges[row] - 2 * loglik,
            results,
            row,
            horizon,
            run,
        )
        for row, loglik in enumerate(results.loglik.tolist())
        if loglik > -inf
    ]


def credible_fits(fits: list[EtsFit], season: int, slack: float = 1.0) -> Iterator[EtsFit]:
    """Those of one `fit_each` that an automatic model may choose from, lowest AICc first.

    There is always one. They forecast several steps nearly as well as the best does. If any of them
    stays within the plausible range, they all do; real, steep growth leaves it in every form that
    can follow it. `slack` multiplies both allowances.
    """
    if len(fits) == 1:
        yield from fits
        return
    y, results = fits[0].y, fits[0].results
    low, high = plausible_range(y, season, slack)
    is_long = fits[-1].form.season and season >= LONG_SEASON and len(y) >= MANY_CYCLES * season
    errors = results.multistep_error.tolist()
    most = min([errors[fit.row] for fit in fits]) + ROUNDING * max(high, -low)
    most *= 1 + slack * ((MOST_LONG_SEASON_RATIO if is_long else MOST_ERROR_RATIO) - 1)
    accurate = sorted([fit for fit in fits if not errors[fit.row] > most], key=attrgetter("aicc"))
    is_any_within = False
    for fit in accurate:
        if is_within(results.mean[fit.row, :CHECKED_STEPS], (low, high)):
            is_any_within = True
            yield fit
    if not is_any_within:
        yield from accurate


def _aicc_penalty(parameters: int, n: int) -> float:
    spare = n - parameters - 1
    return 2 * parameters * n / spare if spare > 0 else inf


@lru_cache(maxsize=4096)
def _sizes(
    forms: tuple[Form, ...], df: tuple[int, int, int], given: Smoothing, n: int
) -> tuple[list[int], Floats]:
    """Each form's number of parameters, and what the AICc charges for them."""
    parameters = [count_parameters(form, df[form.season], given) for form in forms]
    return parameters, np.array([_aicc_penalty(count, n) for count in parameters])


@cache
def _tabulate(forms: tuple[Form, ...]) -> tuple[Ints, Ints, set[int]]:
    """The forms as an array, the row of each one's parent, and the kinds of season among them."""
    rows: dict[Form | None, int] = {form: row for row, form in enumerate(forms)}
    parents = [rows.get(_parent(form), NO_PARENT) for form in forms]
    return np.array(forms, np.int64), np.array(parents, np.int64), {form.season for form in forms}


def _parent(form: Form) -> Form | None:
    """The form whose estimates are a close start for this one.

    The states move alike under both kinds of error, and mild damping changes them little.
    """
    if form.error == MULTIPLICATIVE and form.season != MULTIPLICATIVE:
        return form._replace(error=ADDITIVE)
    return form._replace(trend=ADDITIVE) if form.trend == DAMPED else None
