"""Roster entries whose code is not ours: a library's class, a plugin, or an object from Python."""

import inspect
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bench.core.contract import Forecast, Task
from bench.core.specs import ModelSpec
from bench.models.external import sktime as sktime_adapter
from bench.models.external import statsforecast as statsforecast_adapter
from bench.models.external.answers import as_forecast
from bench.models.external.library_index import find_class, statsforecast_outlines
from bench.models.external.pickling import Parcel, pack
from bench.models.external.plugins import Reference, find_plugin, reporting
from bench.models.external.recipes import (
    SEASON_KEYS,
    Recipe,
    fresh,
    is_sktime_object,
    make_recipe,
    recipes_in,
)
from bench.models.external.snapshot import CORE_LIBRARIES, Sources, find_on_path
from bench.models.external.survey import Survey
from bench.models.identity import foreign_fingerprint, hash_files
from bench.models.model import Forecaster, Model
from bench.models.params import checked_params, parameters_of

Interface = Literal["task", "statsforecast", "sktime"]
_SEASONAL_ONLY = ("HoltWinters", "MSTL")
"""statsforecast's classes that raise when there is no season."""
_SAMPLE_SEASON = 12
"""For the estimator that is built before the run, to read its tags."""


@dataclass(frozen=True)
class Plan:
    """What a worker is to call."""

    interface: Interface
    subject: Any
    """A Recipe, a Reference, or the function or object itself."""
    params: dict[str, Any]
    """For a function; those of a class are in its recipe."""
    uses_regressors: bool = True


def resolve_library(spec: ModelSpec) -> Model:
    """`statsforecast:Name` or `sktime:Name`."""
    library, _, name = (part.strip() for part in spec.model.partition(":"))
    where = spec.where.at("model")
    if not name.isidentifier():
        raise where.error(
            f"write '{library}:' and a class's name alone. Its arguments go under `params`, where "
            f"an estimator is {{model: '{library}:Name', params: {{...}}}}."
        )
    reference, survey = find_class(library, name, where), Survey(Sources())
    survey.note_import(library)
    outline = statsforecast_outlines().get(name) if library == "statsforecast" else None
    if outline:
        recipe = make_recipe(reference, outline.parameters, spec.params, spec.where)
        if not any(recipes_in(recipe.params)) and "trend_forecaster" not in recipe.params:
            exogenous = statsforecast_adapter.exogenous(name, outline.uses_exog)
            model = _model(spec, Plan("statsforecast", recipe, {}, exogenous), survey)
            return replace(model, needs_season=name in _SEASONAL_ONLY and bool(recipe.season_key))
    return _model(spec, _plan(spec, reference), survey)


def resolve_plugin(spec: ModelSpec, base: Path | None) -> Model:
    """`file.py:name` or `package.module:name`."""
    reference, survey = find_plugin(spec.model, base, spec.where.at("model"))
    installed = _read_installed(reference.module, survey)
    with survey.sources:
        plan = _plan(spec, reference)
    return _model(spec, plan, survey, installed, inside=True)


def resolve_object(spec: ModelSpec) -> Model:
    return _model(spec, _plan(spec, spec.model), Survey(Sources()))


def _plan(spec: ModelSpec, subject: Any) -> Plan:
    where = spec.where.at("model")
    name = subject.name if isinstance(subject, Reference) else _name_of(subject)
    with reporting(f"cannot import {name}", where):
        target = subject.load() if isinstance(subject, Reference) else subject
    interface = _interface(target)
    if interface is None:
        raise where.error(
            f"{name} is not a model. A model is a function of a Task, or a class or object with "
            "statsforecast's `forecast(y, h)` or sktime's `fit(y)` and `predict(fh)`."
        )
    sktime_adapter.require_dependencies(target, where)
    if inspect.isclass(target):
        subject = make_recipe(subject, parameters_of(target), spec.params, spec.where)
    elif interface == "task":
        return Plan(interface, subject, _function_params(spec, name, target))
    elif spec.params:
        if not is_sktime_object(target):
            raise spec.where.at("params").error(
                f"this {name} is already built. Give its class with `params`, or the object alone."
            )
        params = {**target.get_params(deep=False), **spec.params}
        subject = make_recipe(type(target), parameters_of(type(target)), params, spec.where)
    for recipe in recipes_in(subject):
        sktime_adapter.require_dependencies(recipe.load(), where)
    with reporting(f"cannot build {name}", spec.where.at("params")):
        sample = fresh(subject if isinstance(subject, Recipe) else target, _SAMPLE_SEASON, 0)
    if interface == "task":
        return Plan(interface, subject, {})
    if interface == "statsforecast":
        return Plan(interface, subject, {}, statsforecast_adapter.takes_regressors(sample))
    for part in (sample, *(sample.get_params().values() if is_sktime_object(sample) else ())):
        sktime_adapter.require_dependencies(part, where)
    return Plan(interface, subject, {}, sktime_adapter.takes_regressors(sample))


def _name_of(target: Any) -> str:
    return getattr(target, "__name__", type(target).__name__)


def _interface(target: Any) -> Interface | None:
    if sktime_adapter.has_interface(target):
        return "sktime"
    if statsforecast_adapter.has_interface(target):
        return "statsforecast"
    is_callable = "__call__" in dir(target) if inspect.isclass(target) else callable(target)
    return "task" if is_callable and not hasattr(target, "get_class_tag") else None


def _function_params(spec: ModelSpec, name: str, function: Callable[..., Any]) -> dict[str, Any]:
    parameters = list(parameters_of(function).values())
    by_position = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    wants_more = [p.name for p in by_position[1:] if p.default is p.empty]
    if not by_position or {"h", "horizon", "fh"} & ({*wants_more} - spec.params.keys()):
        raise spec.where.at("model").error(
            f"{name} must take a Task as its first argument: write `def {name}(task)`, and use "
            "task.y and task.horizon."
        )
    return checked_params(name, parameters_of(function, skip=1), spec.params, spec.where)


def _read_installed(module: str, survey: Survey) -> str:
    """Survey and hash a plugin's installed package, which each worker imports for itself."""
    top = module.partition(".")[0]
    spec = None if top in survey.sources.files or top in CORE_LIBRARIES else find_on_path(top)
    if spec is None:
        return ""
    folders = spec.submodule_search_locations or ()
    files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    if not folders and spec.origin and spec.origin.endswith(".py"):
        files = [Path(spec.origin)]
    survey.read_package(top, files)
    return hash_files(files)


def _model(
    spec: ModelSpec, plan: Plan, survey: Survey, installed: str = "", inside: bool = False
) -> Model:
    sources = survey.sources
    advice = "cannot be sent to the workers. Put it in a file and write 'file.py:name'. The cause"
    with (
        reporting(f"'{spec.name}' {advice}", spec.where.at("model")),
        sources if inside else nullcontext(),
    ):
        parcel, outline = pack(plan, survey)
    survey.read_sources()
    code = sorted((name, source.text) for name, source in sources.files.items())
    doubt = survey.doubt()
    return Model(
        spec.name,
        partial(_load, parcel, sources if inside or sources.files else None),
        foreign_fingerprint(outline, code, installed),
        cacheable=not doubt,
        uses_regressors=plan.uses_regressors,
        packages=(plan.interface,) if plan.interface in survey.libraries else (),
    )


def _load(parcel: Parcel, sources: Sources | None) -> Forecaster:
    if sources is not None:
        return partial(sources.call, sources.call(_load, parcel, None))
    plan: Plan = parcel.open()
    subject = plan.subject.load() if isinstance(plan.subject, Reference) else plan.subject
    for recipe in recipes_in(subject):
        recipe.load()
    build = partial(fresh, subject)
    if plan.interface == "task":
        return partial(_call_function, build, plan.params)
    forecaster: Forecaster = partial(sktime_adapter.forecast_with, build)
    if plan.interface == "statsforecast":
        forecaster = statsforecast_adapter.StatsforecastAdapter(build)
    key = next((k for k in SEASON_KEYS if np.array_equal(getattr(subject, k, 0), 1)), None)
    return partial(_note_no_season, forecaster, key) if key else forecaster


def _call_function(
    build: Callable[[int, int], Any], params: dict[str, Any], task: Task
) -> Forecast:
    function = build(task.season, task.seed)
    return as_forecast(function(task, **fresh(params, task.season, task.seed)), task)


def _note_no_season(forecaster: Forecaster, key: str, task: Task) -> Forecast:
    """An object runs as its owner built it: there is no telling a default 1 from a chosen one."""
    forecast = forecaster(task)
    if task.season == 1:
        return forecast
    note = f"the object has {key}=1, and the season is {task.season}; its class would be given that"
    return replace(forecast, notes=(*forecast.notes, note))
