"""The built-in models by name. Each module is imported when one of its models is asked for."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

from bench.core.contract import Forecast
from bench.core.specs import ModelSpec
from bench.models.identity import builtin_identity, digest
from bench.models.model import Forecaster, Model
from bench.models.params import checked_params, parameters_of

BUILTIN_MODULES = {
    **dict.fromkeys(("naive", "seasonal_naive", "drift", "mean"), "baselines"),
    **dict.fromkeys(("ses", "holt", "holt_winters", "ets", "ets_blend"), "ets"),
    **dict.fromkeys(("arima", "airline", "auto_arima"), "arima"),
    **dict.fromkeys(("theta", "naive2"), "theta"),
    "mstl": "mstl",
    **dict.fromkeys(("croston", "tsb", "imapa"), "intermittent"),
    "boosted": "boosted",
}
_WITHOUT_SEASON = ("naive", "drift", "mean", "ses", "holt", "croston", "tsb", "imapa")
ENGINES = {
    "baselines": (),
    "ets": ("ets",),
    "arima": ("arima",),
    "theta": ("ets",),
    "mstl": ("arima", "ets"),
    "intermittent": ("ets",),
    "boosted": (),
}
"""The families of kernels that each module's models call."""


def builtin_function(name: str) -> Callable[..., Forecast]:
    return getattr(import_module(f"bench.models.{BUILTIN_MODULES[name]}"), name)


def resolve_builtin(spec: ModelSpec) -> Model:
    name, family = spec.model, BUILTIN_MODULES[spec.model]
    function = builtin_function(name)
    params = checked_params(name, parameters_of(function, skip=1), spec.params, spec.where)
    if check := getattr(import_module(function.__module__), "check_params", None):
        try:
            check(name, params)
        except ValueError as error:
            raise spec.where.at("params").error(str(error)) from None
    model = Model(
        spec.name,
        partial(_load, name, params),
        builtin_identity(name, params),
        builtin=True,
        needs_season=_needs_season(name, params),
        ignores_season=name in _WITHOUT_SEASON and not spec.transform,
        uses_regressors=family == "arima",
        engines=ENGINES[family],
        takes_stacks=family == "baselines" and not spec.transform and spec.intervals != "bootstrap",
    )
    if name == "boosted":
        return replace(
            model,
            identity=digest(model.identity, version("scikit-learn")),
            packages=("scikit-learn",),
            panel=True,
            needs_much_data=True,
            uses_regressors=True,
            uses_past_regressors=True,
        )
    return model


def _load(name: str, params: dict[str, Any]) -> Forecaster:
    if name == "boosted":
        import_module("bench.models.boosted.trees")  # now, so that no fit is charged for it
    return partial(builtin_function(name), **params)


def _needs_season(name: str, params: dict[str, Any]) -> bool:
    """Whether the entry fixes a seasonal form, which it may not drop."""
    if name == "ets":
        return str(params.get("form")).upper().endswith(("A", "M"))
    return name in ("holt_winters", "airline", "mstl") or any(params.get("seasonal_order") or ())
