"""Exponential smoothing: named forms, the automatic choice among them, and their blend.

Hyndman, Koehler, Ord and Snyder (2008), Forecasting with Exponential Smoothing.
"""

from collections.abc import Iterable
from functools import lru_cache, partial
from math import exp, inf, log, nan, sqrt
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from bench.core.arrays import Floats
from bench.core.contract import Estimates, Forecast, Task
from bench.core.errors import FitError, too_short
from bench.engine.ets.forms import (
    Form,
    Smoothing,
    forms_matching,
    name_of,
    points_needed,
    smoothing_names,
)
from bench.engine.plausibility import extremes, learnable_components
from bench.models.intervals import (
    STRATIFIED_PATHS,
    stratified_normals,
    with_normal_quantiles,
    with_simulated_quantiles,
)

if TYPE_CHECKING:
    from bench.engine.ets.fit import Effort, EtsFit

Share = Annotated[float, Ge(0), Le(1)] | None
Damping = Annotated[float, Gt(0), Le(1)] | None
WeightedFits = list[tuple[float, "EtsFit"]]
"""Weights that sum to one, each with its fit, heaviest first."""

BLEND_SLACK = 2.0  # an average gains from variety, and dilutes a doubtful form
LEAST_WEIGHT = 1e-3  # as a share of the heaviest: a lighter form is not worth simulating
AUTOMATIC = "ZZZ"
RUNAWAY = 10  # times the largest training value, within a season: more than any trend could add


def ses(task: Task, alpha: Share = None) -> Forecast:
    """Simple exponential smoothing, ETS(A,N,N)."""
    return ets(task, _code("ses"), alpha)


def holt(
    task: Task, damped: bool = False, alpha: Share = None, beta: Share = None, phi: Damping = None
) -> Forecast:
    """Holt's linear trend, ETS(A,A,N)."""
    return ets(task, _code("holt", damped), alpha, beta, None, phi)


def holt_winters(
    task: Task,
    seasonal: Literal["additive", "multiplicative"] = "additive",
    damped: bool = False,
    alpha: Share = None,
    beta: Share = None,
    gamma: Share = None,
    phi: Damping = None,
) -> Forecast:
    """Holt-Winters trend and season, ETS(A,A,A) or ETS(M,A,M)."""
    return ets(task, _code("holt_winters", damped, seasonal), alpha, beta, gamma, phi)


def ets(
    task: Task,
    form: str = AUTOMATIC,
    alpha: Share = None,
    beta: Share = None,
    gamma: Share = None,
    phi: Damping = None,
) -> Forecast:
    """The credible exponential smoothing form with the lowest AICc, or a given one."""
    import bench.engine.ets.fit as engine

    given = _given(alpha, beta, gamma, phi)
    forms = _candidates(task, form, given)
    if "Z" in form:
        fits = engine.credible_fits(_fit(task, forms, given, engine.COMPARING), task.season)
        fit = next(fits)
        fit.polish()
    else:
        (fit,) = _fit(task, forms, given, engine.FIXED_FORM)
    if form.endswith("M"):
        _refuse_runaway(fit, task)
    return _to_forecast([(1.0, fit)], task)


def ets_blend(task: Task) -> Forecast:
    """The credible exponential smoothing forms, averaged by AICc weights."""
    import bench.engine.ets.fit as engine

    given = Smoothing()
    fits = _fit(task, _candidates(task, AUTOMATIC, given), given, engine.BLENDING)
    weighted = _akaike_weights(engine.credible_fits(fits, task.season, BLEND_SLACK))
    return _to_forecast(weighted, task, blend=True)


def check_params(model: str, params: dict[str, Any]) -> None:
    """Refuse a form that does not exist, and smoothing parameters that do not fit it."""
    switches = {key: params[key] for key in ("damped", "seasonal") if key in params}
    forms = forms_matching(params.get("form", _code(model, **switches)))
    given = _given(*(params.get(name) for name in Smoothing._fields))
    for name in Smoothing._fields:
        if params.get(name) is not None and not any(name in smoothing_names(f) for f in forms):
            fix = (
                "Remove it, or choose another `form`." if model == "ets" else "Add `damped: true`."
            )
            raise ValueError(f"{name_of(forms[-1])} has no {name}. {fix}")
    slack = 1e-12  # 1 - 0.9 is just under 0.1
    if given.beta > given.alpha:
        raise ValueError(
            "beta cannot exceed alpha. If yours is Holt's beta*, multiply it by alpha."
        )
    if given.gamma > 1 - given.alpha + slack or given.gamma > 1 - given.beta + slack:
        raise ValueError(
            "gamma cannot exceed 1 - alpha, and alpha is at least beta. If yours is the gamma* of "
            "Winters' method, multiply it by 1 - alpha."
        )


def _code(model: str, damped: bool = False, seasonal: str = "additive") -> str:
    """The `form` that a named model stands for."""
    trend = "Ad" if damped else "A"
    if model == "holt_winters":
        return f"A{trend}A" if seasonal == "additive" else f"M{trend}M"
    return {"ses": "ANN", "holt": f"A{trend}N"}.get(model, AUTOMATIC)


@lru_cache
def _given(*values: float | None) -> Smoothing:
    return Smoothing(*(nan if value is None else float(value) for value in values))


def _candidates(task: Task, code: str, given: Smoothing) -> tuple[Form, ...]:
    """The forms of `code` that this window can carry. Where there is none, FitError says why."""
    # On logs, the choice of a multiplicative form would depend on the data's unit.
    additive = code[0] + code[-1] in ("AN", "AA") or (task.stabilised and "M" not in code)
    ratios = not additive and extremes(task.y)[0] > 0
    forms = _feasible_forms(code, len(task.y), task.season, ratios, given)
    if len(forms) == 1:
        return forms
    trend, season = learnable_components(task.y, task.season)
    if trend and season:
        return forms
    simplest = forms[0]  # it has only what the code insists on
    return tuple(
        form
        for form in forms
        if (trend or form.trend == simplest.trend) and (season or form.season == simplest.season)
    )


@lru_cache(maxsize=4096)
def _feasible_forms(
    code: str, n: int, season: int, ratios: bool, given: Smoothing
) -> tuple[Form, ...]:
    wanted = forms_matching(code)
    simplest = wanted[0]
    if simplest.season and season < 2:
        raise FitError(f"{name_of(simplest)} needs a season. Set `season` on the dataset.")
    if simplest.multiplicative and not ratios:
        raise FitError(
            f"{name_of(simplest)} needs values above zero, and this training window has others. "
            "Use an additive form."
        )
    possible = tuple(
        form
        for form in wanted
        if (ratios or not form.multiplicative)
        and (season > 1 or not form.season)
        and n >= points_needed(form, season, given)
    )
    if possible:
        return possible
    if "Z" in code and not (simplest.trend or simplest.season):
        return (simplest,)  # an automatic model always answers, if without an AICc
    needed = points_needed(simplest, season, given)
    why = "two seasons" if simplest.season and needed == 2 * season else "for its parameters"
    raise too_short(name_of(simplest), needed, n, why)


def _refuse_runaway(fit: "EtsFit", task: Task) -> None:
    """A multiplicative season divides by its states, so a spike where one is near zero explodes."""
    if abs(fit.mean[: task.season]).max() > RUNAWAY * task.y.max():
        raise FitError(
            f"{name_of(fit.form)} runs away on this window: it forecasts over {RUNAWAY} times the "
            "largest value. Use an additive season."
        )


def _fit(task: Task, forms: tuple[Form, ...], given: Smoothing, effort: "Effort") -> "list[EtsFit]":
    import bench.engine.ets.fit as engine

    if fits := engine.fit_each(task.y, task.season, task.horizon, forms, given, effort):
        return fits
    raise FitError(
        f"{name_of(forms[0])} has no parameters that keep its forecasts of this window "
        + ("above zero. Use an additive form." if forms[0].multiplicative else "finite.")
    )


def _akaike_weights(fits: "Iterable[EtsFit]") -> WeightedFits:
    """Weights in proportion to exp(-AICc / 2) (Kolassa 2011). The lowest AICc must come first."""
    best, *others = fits
    odds = [(1.0, best), *((exp((best.aicc - fit.aicc) / 2), fit) for fit in others)]
    kept = [(share, fit) for share, fit in odds if share >= LEAST_WEIGHT]
    total = sum(share for share, _ in kept)
    return [(share / total, fit) for share, fit in kept]


def _to_forecast(fits: WeightedFits, task: Task, blend: bool = False) -> Forecast:
    _, lead = fits[0]
    estimates = partial(_estimates, fits, blend)
    if blend:  # an average of models has no likelihood
        mean = lead.mean + sum(weight * (fit.mean - lead.mean) for weight, fit in fits)
        fitted = lead.fitted + sum(weight * (fit.fitted - lead.fitted) for weight, fit in fits)
        spec, loglik, aicc = f"blend led by {name_of(lead.form)}", nan, nan
    else:
        mean, fitted, spec = lead.mean, lead.fitted, name_of(lead.form)
        loglik, aicc = lead.loglik, lead.aicc if lead.aicc < inf else nan
    forecast = Forecast(mean, None, None, fitted, spec, loglik, aicc, (), estimates)
    return _with_quantiles(forecast, fits, task) if task.quantiles else forecast


def _with_quantiles(forecast: Forecast, fits: WeightedFits, task: Task) -> Forecast:
    """Exact where every form is linear. Otherwise the future is skewed, and is simulated."""
    _, lead = fits[0]
    if not any(fit.form.multiplicative for _, fit in fits) or np.isnan(lead.sigma2):
        sd = np.sum([weight * fit.linear_sd() for weight, fit in fits], axis=0)
        return with_normal_quantiles(forecast, task, sd)

    def simulate(rng: np.random.Generator, count: int) -> Floats:
        return _simulate(fits, stratified_normals(rng, count, task.horizon, sqrt(lead.sigma2)))

    return with_simulated_quantiles(forecast, task, simulate, STRATIFIED_PATHS)


def _simulate(fits: WeightedFits, innovations: Floats) -> Floats:
    """The weighted mean of the forms' futures, all from the same innovations, suitably scaled."""
    (weight, lead), *others = fits
    paths = lead.simulate(innovations)
    paths *= weight  # in place, since a new array of this size costs more than the arithmetic
    for weight, fit in others:
        more = fit.simulate(innovations, _sigma_ratio(fit, lead))
        paths += np.multiply(more, weight, out=more)
    return paths


def _sigma_ratio(fit: "EtsFit", other: "EtsFit") -> float:
    """The standard deviation of one fit's innovations over that of another's."""
    return sqrt(fit.sigma2 / other.sigma2) if other.sigma2 else 0.0


def _estimates(fits: WeightedFits, blend: bool) -> Estimates:
    """The coefficients and innovations of one form, or of a blend.

    A blend's innovations are on the scale of its leading form, and `coef` has its weights.
    """
    _, lead = fits[0]
    simulate = partial(_simulate, fits)
    if blend:
        residuals = lead.innovations * fits[0][0]
        for weight, fit in fits[1:]:
            residuals += weight * _sigma_ratio(lead, fit) * fit.innovations
        weights = {name_of(fit.form): weight for weight, fit in fits}
        return Estimates(residuals, simulate, weights, sigma2=lead.sigma2)
    return Estimates(
        lead.innovations,
        simulate,
        {name: getattr(lead.smoothing, name) for name in smoothing_names(lead.form)},
        sigma2=lead.sigma2,
        aic=-2 * lead.loglik + 2 * lead.parameters,
        bic=-2 * lead.loglik + log(len(lead.y)) * lead.parameters,
    )
