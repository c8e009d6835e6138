"""The built-in models by name. Each module is imported when one of its models is asked for.

A new one is a function of a `task` or of a `panel`, and an entry in BUILTIN_MODULES. A new module
also needs an entry in FAMILIES, and a model that never reads the season one in _WITHOUT_SEASON.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from bench.core.contract import Forecast
from bench.core.specs import ModelSpec
from bench.models.identity import builtin_identity
from bench.models.model import Forecaster, Model
from bench.models.params import checked_params, parameters_of, takes_panel


@dataclass(frozen=True)
class Family:
    """What the models of one module have in common. `Model` explains the fields that it shares."""

    engines: tuple[str, ...] = ()
    uses_regressors: bool = False
    uses_past_regressors: bool = False
    takes_stacks: bool = False
    least_values: int = 0
    packages: tuple[str, ...] = ()
    slow_import: str = ""
    """A module that the models import on first use. It is imported before any fit is timed."""


BUILTIN_MODULES = {
    **dict.fromkeys(("naive", "seasonal_naive", "drift", "mean"), "baselines"),
    **dict.fromkeys(("ses", "holt", "holt_winters", "ets", "ets_blend"), "ets"),
    **dict.fromkeys(("arima", "airline", "auto_arima"), "arima"),
    **dict.fromkeys(("theta", "naive2"), "theta"),
    "mstl": "mstl",
    **dict.fromkeys(("croston", "tsb", "imapa"), "intermittent"),
    "boosted": "boosted",
}
"""For each model, the module of `bench.models` that defines it, as a function of the same name."""
FAMILIES = {
    "baselines": Family(takes_stacks=True),
    "ets": Family(engines=("ets",)),
    "arima": Family(engines=("arima",), uses_regressors=True),
    "theta": Family(engines=("ets",)),
    "mstl": Family(engines=("arima", "ets")),
    "intermittent": Family(engines=("ets",)),
    "boosted": Family(
        uses_regressors=True,
        uses_past_regressors=True,
        least_values=500,  # with fewer, the trees have too little to learn from
        packages=("scikit-learn",),
        slow_import="bench.models.boosted.trees",
    ),
}
_WITHOUT_SEASON = ("naive", "drift", "mean", "ses", "holt", "croston", "tsb", "imapa")


def family_of(name: str) -> Family:
    return FAMILIES[BUILTIN_MODULES[name]]


def builtin_function(name: str) -> Callable[..., Forecast]:
    return getattr(import_module(f"bench.models.{BUILTIN_MODULES[name]}"), name)


def resolve_builtin(spec: ModelSpec) -> Model:
    name, family = spec.model, family_of(spec.model)
    function = builtin_function(name)
    params = checked_params(name, parameters_of(function, skip=1), spec.params, spec.where)
    if check := getattr(import_module(function.__module__), "check_params", None):
        try:
            check(name, params)
        except ValueError as error:
            raise spec.where.at("params").error(str(error)) from None
    return Model(
        spec.name,
        partial(_load, name, params),
        builtin_identity(name, params),
        builtin=True,
        needs_season=_needs_season(name, params),
        ignores_season=name in _WITHOUT_SEASON and not spec.transform,
        uses_regressors=family.uses_regressors,
        uses_past_regressors=family.uses_past_regressors,
        least_values=family.least_values,
        packages=family.packages,
        engines=family.engines,
        takes_stacks=family.takes_stacks and not spec.transform and spec.intervals != "bootstrap",
        panel=takes_panel(function),
    )


def _load(name: str, params: dict[str, Any]) -> Forecaster:
    if module := family_of(name).slow_import:
        import_module(module)
    return partial(builtin_function(name), **params)


def _needs_season(name: str, params: dict[str, Any]) -> bool:
    """Whether the entry fixes a seasonal form, which it may not drop."""
    if name == "ets":
        return str(params.get("form")).upper().endswith(("A", "M"))
    return name in ("holt_winters", "airline", "mstl") or any(params.get("seasonal_order") or ())
