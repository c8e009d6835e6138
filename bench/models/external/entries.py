"""Checks a roster entry whose code is not ours, before the run, and makes its Model."""

import inspect
import os
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bench.core.specs import ModelSpec
from bench.models.external import mlforecast, sktime, statsforecast
from bench.models.external.calls import Call, interface_of, load_forecaster
from bench.models.external.libraries import find_class, is_known_library
from bench.models.external.pickling import pickle_for_workers
from bench.models.external.plugins import Reference, dereferenced, find_plugin, reporting
from bench.models.external.recipes import Recipe, fresh, is_sktime_object, make_recipe, recipes_in
from bench.models.external.snapshot import Snapshot, find_on_path
from bench.models.identity import external_identity, files_digest, packages_behind
from bench.models.model import Model
from bench.models.params import checked_params, parameters_of
from bench.models.transforms import deseasonalizes

_LIBRARY_INTERFACES = {"statsforecast": statsforecast, "sktime": sktime}
_SAMPLE_SEASON = 12
"""For the estimator that is built before the run, to try its parameters and read its tags."""


def resolve_library(spec: ModelSpec) -> Model:
    """`statsforecast:Name` or `sktime:Name`."""
    library, _, name = (part.strip() for part in spec.model.partition(":"))
    where = spec.where.at("model")
    if not name.isidentifier():
        raise where.error(
            f"write '{library}:' and a class's name alone. Its arguments go under `params`, where "
            f"an estimator is {{model: '{library}:Name', params: {{...}}}}."
        )
    with reporting(f"cannot import {library}", where):
        kind = find_class(library, name, where)
    return _resolve(spec, kind, Snapshot())


def resolve_plugin(spec: ModelSpec, base: Path | None) -> Model:
    """`file.py:name` or `package.module:name`, which is sought in `base` first."""
    return _resolve(spec, *find_plugin(spec.model, base, spec.where.at("model")))


def resolve_object(spec: ModelSpec) -> Model:
    """A function, a class or an object from Python."""
    return _resolve(spec, spec.model, Snapshot())


def _resolve(spec: ModelSpec, target: Any, snapshot: Snapshot) -> Model:
    is_plugin = isinstance(target, Reference)
    advice = "cannot be sent to the workers. Put it in a file and write 'file.py:name'. The cause"
    with snapshot if is_plugin else nullcontext():
        call = _checked_call(spec, target)
        sample = _sample_estimator(spec, call)
        parts = [sample, *sample.get_params().values()] if is_sktime_object(sample) else []
        for part in parts:
            snapshot.installed_imports |= sktime.require_dependencies(part, spec.where.at("model"))
        library = _LIBRARY_INTERFACES.get(call.interface)
        uses_regressors = library is None or library.takes_regressors(sample)
        with reporting(f"'{spec.name}' {advice}", spec.where.at("model")):
            pickled, contents = pickle_for_workers(call, snapshot)
    snapshot.complete()
    imports = snapshot.installed_imports
    is_mlforecast = isinstance(sample, mlforecast.MLForecastAdapter)
    users_code = snapshot.files or (is_plugin and not is_known_library(target.module))
    return Model(
        spec.name,
        partial(load_forecaster, pickled, snapshot if is_plugin or snapshot.files else None),
        external_identity(contents.digest, snapshot.digest(), _installed_source(imports)),
        cacheable=contents.libraries_only and not users_code and not any(map(_is_path, parts)),
        packages=packages_behind(imports),
        needs_season=isinstance(call.target, Recipe) and call.target.needs_season,
        uses_regressors=uses_regressors,
        uses_past_regressors=library is None and not is_mlforecast,
        ignores_season=is_mlforecast,  # its lags count the data's own steps
        panel=library is None and call.interface != "task",
        refit=(spec.refit or 1) if call.interface == "panel_estimator" else 1,
    )


def _checked_call(spec: ModelSpec, target: Any) -> Call:
    """Find the target's interface, and check the entry's `params` against its signature."""
    where = spec.where.at("model")
    found = dereferenced(target)
    name = target.name if isinstance(target, Reference) else _name_of(target)
    if mlforecast.is_forecaster(found):
        arguments = mlforecast.fit_arguments(found, spec.params, spec.where)
        params = {"forecaster": target, "arguments": arguments}
        return Call("panel_estimator", Recipe(mlforecast.MLForecastAdapter, params))
    interface = interface_of(found)
    if interface is None:
        raise where.error(
            f"{name} is not a model. A model is a function of a Task or of a `panel`, or a class "
            "or object with statsforecast's `forecast(y, h)`, sktime's `fit(y)` and `predict(fh)`, "
            "or `fit(panel)` and `predict(panel)`."
        )
    sktime.require_dependencies(found, where)
    if inspect.isclass(found):
        recipe = make_recipe(
            found, spec.params, spec.where, seasonal=not deseasonalizes(spec.transform)
        )
        return Call(interface, replace(recipe, target=target))
    if interface in ("task", "panel"):
        return Call(interface, target, _function_params(spec, name, found))
    if not spec.params:
        return Call(interface, target)
    if not is_sktime_object(found):
        raise spec.where.at("params").error(
            f"this {name} is already built. Give its class with `params`, or the object alone."
        )
    params = {**found.get_params(deep=False), **spec.params}
    return Call(interface, make_recipe(type(found), params, spec.where))


def _function_params(spec: ModelSpec, name: str, function: Callable[..., Any]) -> dict[str, Any]:
    parameters = list(parameters_of(function).values())
    by_position = [p for p in parameters if p.kind not in (p.KEYWORD_ONLY, p.VAR_KEYWORD)]
    required = {p.name for p in by_position[1:] if p.default is p.empty}
    if not by_position or {"h", "horizon", "fh"} & (required - spec.params.keys()):
        raise spec.where.at("model").error(
            f"{name} must take a Task as its first argument: write `def {name}(task)`, and use "
            "task.y and task.horizon."
        )
    return checked_params(name, parameters_of(function, skip=1), spec.params, spec.where)


def _sample_estimator(spec: ModelSpec, call: Call) -> Any:
    """Build the model once, so that a fault in its parameters shows before the run."""
    target = dereferenced(call.target)
    for recipe in recipes_in(target):
        sktime.require_dependencies(recipe.load(), spec.where.at("model"))
    name = _name_of(target.load() if isinstance(target, Recipe) else target)
    with reporting(f"cannot build {name}", spec.where.at("params")):
        return fresh(target, _SAMPLE_SEASON, 0)


def _is_path(value: Any) -> bool:
    """Whether a parameter names a file or folder, such as saved weights, which may change."""
    return isinstance(value, str | Path) and os.path.exists(value)  # noqa: PTH110 (never raises)


def _name_of(target: Any) -> str:
    return getattr(target, "__name__", type(target).__name__)


def _installed_source(modules: Iterable[str]) -> str:
    """A hash of the files of these packages, but for known libraries, in case one was edited."""
    files: list[Path] = []
    for module in sorted(modules):
        if not is_known_library(module) and (spec := find_on_path(module)):
            folders = spec.submodule_search_locations or ()
            files += sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
            if not folders and spec.origin and spec.has_location:
                files.append(Path(spec.origin))
    return files_digest(filter(Path.is_file, files))
