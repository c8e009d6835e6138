"""From a config's entry to a model that is ready to run."""

from dataclasses import replace

from bench.core.specs import ModelSpec
from bench.models.builtin import BUILTIN_MODULES, resolve_builtin
from bench.models.catalogue import SHORT_NAMES, installed_plugins, suggest_model
from bench.models.identity import digest
from bench.models.model import Model
from bench.models.transforms import check_transforms


def resolve(spec: ModelSpec) -> Model:
    """Find the entry's model and check its parameters. Raises InputError."""
    check_transforms(spec)
    model = _find(spec)
    options = (spec.transform, spec.bias_adjust, spec.intervals, spec.regressors)
    return replace(
        model,
        identity=digest(model.identity, options),
        uses_regressors=model.uses_regressors and spec.regressors,
        transform=spec.transform,
        bias_adjust=spec.bias_adjust,
        bootstrap=spec.intervals == "bootstrap",
    )


def _find(spec: ModelSpec) -> Model:
    if isinstance(spec.model, str) and spec.model in BUILTIN_MODULES:
        return resolve_builtin(spec)
    from bench.models.external import (
        entries as foreign,  # a roster of built-ins need not pay for this
    )

    if not isinstance(spec.model, str):
        return foreign.resolve_object(spec)
    if short := SHORT_NAMES.get(spec.model):
        params = {**short.params, **spec.params}
        spec = replace(spec, model=f"statsforecast:{short.target}", params=params)
    if spec.model.startswith(("statsforecast:", "sktime:")):
        return foreign.resolve_library(spec)
    if ":" in spec.model or spec.model.endswith(".py"):
        return foreign.resolve_plugin(spec, spec.base)
    return foreign.resolve_plugin(replace(spec, model=_entry_point(spec)), None)


def _entry_point(spec: ModelSpec) -> str:
    where = spec.where.at("model")
    found = sorted({f"{p.module}:{p.attr}" for p in installed_plugins() if p.name == spec.model})
    if len(found) > 1:
        raise where.error(f"several packages offer '{spec.model}'. Write {' or '.join(found)}.")
    if not found:
        raise where.error(f"unknown model '{spec.model}'. {suggest_model(spec.model)}")
    return found[0]
