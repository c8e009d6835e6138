"""From a config's entry to a model that is ready to run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module

from bench.core.specs import ModelSpec, as_statsforecast
from bench.engine.compiled import is_compiled, load_family
from bench.models.auto import with_members
from bench.models.builtin import BUILTIN_MODULES, family_of, resolve_builtin
from bench.models.catalogue import SHORT_NAMES, installed_plugins, suggest_model
from bench.models.identity import digest
from bench.models.model import Model
from bench.models.transforms import check_transforms, deseasonalizes

_STATSFORECAST_ONLY = {
    "theta": {"season_length", "model", "alias", "prediction_intervals"},
    "mstl": {"season_length", "trend_forecaster", "stl_kwargs", "alias", "prediction_intervals"},
    "croston": {"alias", "prediction_intervals"},
    "tsb": {"alias", "prediction_intervals"},
}
"""An entry with one of these parameters was written for statsforecast's model, and gets it."""


def resolve(spec: ModelSpec) -> Model:
    """Find the entry's model and check its parameters. Raises InputError."""
    check_transforms(spec)
    model = _find(spec)
    if (spec.refit or 1) != model.refit:
        raise spec.where.at("refit").error(
            f"'{spec.name}' is fitted at every origin. `refit` is for a panel model with "
            "`fit(panel)` and `predict(panel)`, or an mlforecast object. Remove it."
        )
    if model.panel and spec.intervals == "bootstrap":
        raise spec.where.at("intervals").error(
            f"'{spec.name}' is a panel model, which cannot be refitted for one series at a time. "
            "Remove `intervals: bootstrap`, and have the model return quantiles."
        )
    options = (spec.transform, spec.bias_adjust, spec.intervals, spec.regressors, model.refit)
    engines = {*model.engines, "ets"} if deseasonalizes(spec.transform) else model.engines
    return replace(
        model,
        identity=digest(model.identity, options, spec.seasons),
        seasons=spec.seasons,
        cacheable=model.cacheable if spec.cache is None else spec.cache,
        suggest_cache=not model.cacheable and spec.cache is None,
        uses_regressors=model.uses_regressors and spec.regressors,
        uses_past_regressors=model.uses_past_regressors and spec.regressors,
        engines=tuple(sorted(engines)),
        member_of=spec.member_of,
        member=str(spec.model) if spec.member_of else "",
        transform=spec.transform,
        bias_adjust=spec.bias_adjust,
        bootstrap=spec.intervals == "bootstrap",
    )


def slow_loads(specs: Sequence[ModelSpec]) -> list[Callable[[], object]]:
    """Picklable calls that load what a worker will need, while the roster is being resolved.

    They are told from the entries' names alone. None of them runs a plugin, or compiles. None
    imports PyTorch either, since a process that has found a GPU cannot be forked.
    """
    names = {spec.model for spec in with_members(specs) if isinstance(spec.model, str)}
    engines = {each for name in names & BUILTIN_MODULES.keys() for each in family_of(name).engines}
    loads: list[Callable[[], object]] = [
        partial(load_family, engine) for engine in sorted(engines) if is_compiled(engine)
    ]
    if any(name in SHORT_NAMES or name.startswith("statsforecast:") for name in names):
        loads.append(partial(import_module, "statsforecast.models"))
    if any(name.startswith("sktime:") for name in names):
        loads.append(partial(import_module, "sktime.forecasting.base"))
    return loads


def _find(spec: ModelSpec) -> Model:
    if isinstance(spec.model, str) and spec.model in BUILTIN_MODULES:
        if not spec.params.keys() & _STATSFORECAST_ONLY.get(spec.model, set()):
            return resolve_builtin(spec)
        reference, params = as_statsforecast(spec.model, spec.params)
        spec = replace(spec, model=reference, params=params)
    from bench.models.external import entries  # a roster of built-ins need not pay for this

    if not isinstance(spec.model, str):
        return entries.resolve_object(spec)
    if spec.model in SHORT_NAMES:
        spec = replace(spec, model=f"statsforecast:{SHORT_NAMES[spec.model][0]}")
    if spec.model.startswith("chronos:"):
        from bench.models.external.chronos import resolve_chronos

        return resolve_chronos(spec)
    if spec.model.startswith(("statsforecast:", "sktime:")):
        return entries.resolve_library(spec)
    if ":" in spec.model or spec.model.endswith(".py"):
        return entries.resolve_plugin(spec, spec.base)
    return entries.resolve_plugin(replace(spec, model=_entry_point(spec)), None)


def _entry_point(spec: ModelSpec) -> str:
    """The `package.module:name` that an installed package offers under the entry's short name."""
    where = spec.where.at("model")
    found = sorted({f"{p.module}:{p.attr}" for p in installed_plugins() if p.name == spec.model})
    if len(found) > 1:
        raise where.error(f"several packages offer '{spec.model}'. Write {' or '.join(found)}.")
    if not found:
        raise where.error(f"unknown model '{spec.model}'. {suggest_model(spec.model)}")
    return found[0]
