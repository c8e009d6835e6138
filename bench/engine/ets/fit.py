"""Fitted ETS models: their criteria, their variances and their futures."""

from dataclasses import dataclass
from functools import cache, cached_property
from math import inf, nan

import numpy as np

from bench.core.arrays import Floats, Ints
from bench.engine.ets.effort import LONG_SEASON, Effort
from bench.engine.ets.entry import Results, fit_forms, simulate_paths
from bench.engine.ets.forms import MULTIPLICATIVE, Form, Smoothing, count_parameters
from bench.engine.ets.patterns import NO_SEASON, first_patterns, has_obvious_season


@dataclass
class Fit:
    """One row of a kernel's results."""

    y: Floats
    form: Form
    parameters: int
    """How many were estimated, the variance among them."""
    loglik: float
    """As R has it: -n/2 log(SSE), less the log forecasts with multiplicative errors."""
    results: Results
    row: int

    @property
    def aicc(self) -> float:
        spare = len(self.y) - self.parameters - 1
        return -2 * self.loglik + 2 * self.parameters * len(self.y) / spare if spare > 0 else inf

    @property
    def mean(self) -> Floats:
        return self.results.mean[self.row]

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

    def simulate(self, innovations: Floats) -> Floats:
        """The future values, (paths, horizon), that follow from these innovations."""
        paths = np.array(innovations, np.float64, order="C")
        level, slope = self.results.trend[self.row].tolist()
        seasonals = self.results.seasonals[self.row]
        simulate_paths(self.form, self.smoothing, level, slope, seasonals, paths)
        return paths


def fit_each(
    y: Floats, season: int, horizon: int, forms: tuple[Form, ...], given: Smoothing, effort: Effort
) -> list[Fit]:
    """A fit for each form that has one, but none that would drop an obvious long season.

    The forms come simplest first, and the window must suit them all.
    """
    y = np.ascontiguousarray(y, np.float64).view()
    y.flags.writeable = False  # numba would compile again for an array of another kind
    season_in_doubt = forms[-1].season and not forms[0].season
    if season_in_doubt and season >= LONG_SEASON and has_obvious_season(y, season):
        forms = tuple(form for form in forms if form.season)
    table, kinds = _tabulate(forms)
    patterns = first_patterns(y, season, MULTIPLICATIVE in kinds) if any(kinds) else NO_SEASON
    count = len(forms)
    results = Results(
        loglik=np.empty(count),
        smoothing=np.empty((count, 4)),
        trend=np.empty((count, 2)),
        seasonals=np.empty((count, len(patterns.shifts))),
        fitted=np.empty((count, len(y))),
        mean=np.zeros((count, horizon)),
    )
    shifts, ratios, states = patterns
    starts = effort.starts(season)
    fit_forms(y, table, given, shifts, ratios, *starts, effort.polish, effort.most_beta, results)
    return [
        Fit(y, form, count_parameters(form, states[form.season], given), loglik, results, row)
        for row, (form, loglik) in enumerate(zip(forms, results.loglik.tolist(), strict=True))
        if loglik > -inf
    ]


@cache
def _tabulate(forms: tuple[Form, ...]) -> tuple[Ints, set[int]]:
    """The forms as an array, and the kinds of season among them."""
    return np.array(forms, np.int64), {form.season for form in forms}
