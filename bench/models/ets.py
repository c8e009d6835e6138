"""Exponential smoothing: named forms, the automatic choice among them, and their blend.

Hyndman, Koehler, Ord and Snyder (2008), Forecasting with Exponential Smoothing.
"""

from functools import lru_cache
from math import nan
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Gt, Le

from bench.core.contract import Forecast, Task
from bench.core.errors import FitError
from bench.engine.ets.effort import BLENDING, CHOSEN_FORM, FIXED_FORM, SEARCHING, Effort
from bench.engine.ets.forms import (
    Form,
    Smoothing,
    forms_matching,
    name_of,
    points_needed,
    smoothing_names,
)
from bench.models.ets_forecast import forecast_from, weigh
from bench.models.lengths import too_short

if TYPE_CHECKING:
    from bench.engine.ets.fit import Fit

Share = Annotated[float, Ge(0), Le(1)] | None
Damping = Annotated[float, Gt(0), Le(1)] | None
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
    """The exponential smoothing form with the lowest AICc, or a given one."""
    given = _given(alpha, beta, gamma, phi)
    forms, effort = _candidates(task, form, given), CHOSEN_FORM if "Z" in form else FIXED_FORM
    if len(forms) > 1:
        forms = (min(_fit(task, forms, given, SEARCHING), key=attrgetter("aicc")).form,)
    (fit,) = _fit(task, forms, given, effort)
    if form.endswith("M"):
        _refuse_runaway(fit, task)
    return forecast_from([(1.0, fit)], task)


def ets_blend(task: Task) -> Forecast:
    """Every exponential smoothing form, averaged by AICc weights."""
    given = Smoothing()
    fits = _fit(task, _candidates(task, AUTOMATIC, given), given, BLENDING)
    return forecast_from(weigh(fits), task, blend=True)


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
    return _possible(code, len(task.y), task.season, not additive and task.y.min() > 0, given)


@lru_cache(maxsize=4096)
def _possible(code: str, n: int, season: int, ratios: bool, given: Smoothing) -> tuple[Form, ...]:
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


def _refuse_runaway(fit: "Fit", task: Task) -> None:
    """A multiplicative season divides by its states, so a spike where one is near zero explodes."""
    if abs(fit.mean[: task.season]).max() > RUNAWAY * task.y.max():
        raise FitError(
            f"{name_of(fit.form)} runs away on this window: it forecasts over {RUNAWAY} times the "
            "largest value. Use an additive season."
        )


def _fit(task: Task, forms: tuple[Form, ...], given: Smoothing, effort: Effort) -> "list[Fit]":
    import bench.engine.ets.fit as engine

    if fits := engine.fit_each(task.y, task.season, task.horizon, forms, given, effort):
        return fits
    raise FitError(
        f"{name_of(forms[0])} has no parameters that keep its forecasts of this window "
        + ("above zero. Use an additive form." if forms[0].multiplicative else "finite.")
    )
