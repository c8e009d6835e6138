"""From fitted ETS forms, one alone or several with weights, to a Forecast."""

from dataclasses import replace
from functools import partial
from math import exp, inf, log, nan, sqrt
from typing import TYPE_CHECKING

import numpy as np

from bench.core.arrays import Floats
from bench.core.contract import Estimates, Forecast, Task
from bench.engine.ets.forms import name_of, smoothing_names
from bench.models.intervals import PATHS, sample_bounds, with_normal_bounds

if TYPE_CHECKING:
    from bench.engine.ets.fit import Fit

Members = list[tuple[float, "Fit"]]
"""Weights that sum to one, each with its fit, heaviest first."""

LEAST_WEIGHT = 1e-3  # as a share of the heaviest: a lighter form is not worth simulating


def weigh(fits: "list[Fit]") -> Members:
    """Akaike weights, in proportion to exp(-AICc / 2) (Kolassa 2011)."""
    best, *others = sorted(fits, key=lambda fit: fit.aicc)
    odds = [(1.0, best), *((exp((best.aicc - fit.aicc) / 2), fit) for fit in others)]
    kept = [(share, fit) for share, fit in odds if share >= LEAST_WEIGHT]
    total = sum(share for share, _ in kept)
    return [(share / total, fit) for share, fit in kept]


def forecast_from(members: Members, task: Task, blend: bool = False) -> Forecast:
    _, lead = members[0]
    estimates = partial(_estimates, members, blend)
    if blend:  # an average of models has no likelihood
        mean = lead.mean + sum(weight * (fit.mean - lead.mean) for weight, fit in members)
        fitted = lead.fitted + sum(weight * (fit.fitted - lead.fitted) for weight, fit in members)
        spec, loglik, aicc = f"blend led by {name_of(lead.form)}", nan, nan
    else:
        mean, fitted, spec = lead.mean, lead.fitted, name_of(lead.form)
        loglik, aicc = lead.loglik, lead.aicc if lead.aicc < inf else nan
    forecast = Forecast(mean, None, None, fitted, spec, loglik, aicc, (), estimates)
    return _with_intervals(forecast, members, task) if task.levels else forecast


def _with_intervals(forecast: Forecast, members: Members, task: Task) -> Forecast:
    """Exact where every form is linear. Otherwise the future is skewed, and is simulated."""
    _, lead = members[0]
    if not any(fit.form.multiplicative for _, fit in members) or np.isnan(lead.sigma2):
        sd = np.sum([weight * fit.linear_sd() for weight, fit in members], axis=0)
        return with_normal_bounds(forecast, sd, task.levels)
    # Each draw is used with both signs, which halves the draws and centres the sample.
    draws = np.random.default_rng(task.seed).standard_normal((PATHS // 2, task.horizon))
    paths = _simulate(members, sqrt(lead.sigma2) * np.concatenate((draws, -draws)))
    lower, upper = sample_bounds(paths, task.levels)
    return replace(forecast, lower=lower, upper=upper)


def _simulate(members: Members, innovations: Floats) -> Floats:
    """Every form meets the same innovations, each on its own scale."""
    (weight, lead), *others = members
    paths = weight * lead.simulate(innovations)
    for weight, fit in others:
        paths += weight * fit.simulate(innovations * _size_against(fit, lead))
    return paths


def _size_against(fit: "Fit", other: "Fit") -> float:
    return sqrt(fit.sigma2 / other.sigma2) if other.sigma2 else 0.0


def _estimates(members: Members, blend: bool) -> Estimates:
    """A blend's innovations are on the scale of its leading form, and `coef` has its weights."""
    _, lead = members[0]
    simulate = partial(_simulate, members)
    if blend:
        residuals = lead.innovations * members[0][0]
        for weight, fit in members[1:]:
            residuals += weight * _size_against(lead, fit) * fit.innovations
        weights = {name_of(fit.form): weight for weight, fit in members}
        return Estimates(residuals, simulate, weights, sigma2=lead.sigma2)
    return Estimates(
        lead.innovations,
        simulate,
        {name: getattr(lead.smoothing, name) for name in smoothing_names(lead.form)},
        sigma2=lead.sigma2,
        aic=-2 * lead.loglik + 2 * lead.parameters,
        bic=-2 * lead.loglik + log(len(lead.y)) * lead.parameters,
    )
