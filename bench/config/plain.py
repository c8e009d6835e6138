"""A Config as the plain data that run.json keeps, in the keys of a config file."""

import json
from pathlib import Path
from typing import Any

from bench.core.keys import stated_keys
from bench.core.specs import Config, DatasetSpec, ModelSpec, SplitSpec

PYTHON_OBJECT = "<python> "
"""Marks a model or metric that was handed over as an object, which a file cannot bring back."""
_PAIRS = "<pairs>"
"""JSON's keys are text, so a mapping with other keys is stored as {"<pairs>": [[key, value]]}."""


def plain_config(config: Config) -> dict[str, Any]:
    metrics = [_reference(spec.metric) for spec in config.metrics]
    return {
        "name": config.name,
        "datasets": [_plain_keys(dataset) for dataset in config.datasets],
        "models": [_plain_model(model) for model in config.models],
        "baseline": config.baseline,
        **({"metrics": metrics} if metrics else {}),
        "levels": list(config.levels),
        "quantiles": list(config.quantiles),
        "timeout": config.timeout,
        "seed": config.seed,
    }


def unpaired(plain: dict[str, Any]) -> dict[str, Any]:
    """A stored config, with every list of `<pairs>` turned back into a mapping."""
    restored = json.loads(json.dumps(plain), object_hook=lambda keys: dict(keys.get(_PAIRS, keys)))
    return dict(restored)


def _paired(value: Any) -> Any:
    """The value, with `<pairs>` for each mapping that JSON cannot hold."""
    if isinstance(value, list | tuple):
        return [_paired(item) for item in value]
    if not isinstance(value, dict):
        return value
    if all(isinstance(key, str) for key in value):
        return {key: _paired(item) for key, item in value.items()}
    if any(isinstance(key, tuple) for key in value):
        raise TypeError("a tuple would come back as a list, which is no key")
    return {_PAIRS: [[key, _paired(item)] for key, item in value.items()]}


def _plain_keys(spec: DatasetSpec | SplitSpec | ModelSpec) -> dict[str, Any]:
    plain: dict[str, Any] = {}
    for name, value in stated_keys(spec).items():
        if name in ("frame", "model", "params"):
            continue
        if isinstance(value, SplitSpec):
            value = _plain_keys(value)
        elif isinstance(value, Path):
            value = value.as_posix()
        plain[name] = list(value) if isinstance(value, tuple) else value
    return plain


def _plain_model(spec: ModelSpec) -> dict[str, Any]:
    plain = {"name": spec.name, "model": _reference(spec.model)} | _plain_keys(spec)
    if spec.transform:
        plain["transform"] = [
            step.name if step.argument is None else {step.name: step.argument}
            for step in spec.transform
        ]
    if spec.params:
        try:
            plain["params"] = json.loads(json.dumps(_paired(spec.params), allow_nan=False))
        except (TypeError, ValueError):
            plain["params"] = {key: repr(value) for key, value in spec.params.items()}
            plain["model"] = PYTHON_OBJECT + plain["model"].removeprefix(PYTHON_OBJECT)
    return plain


def _reference(thing: Any) -> str:
    if isinstance(thing, str):
        return thing
    return PYTHON_OBJECT + getattr(thing, "__qualname__", type(thing).__qualname__)
