"""The `models` of a config as named entries, with grids expanded."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from bench.config.schema import validate
from bench.core.errors import Location, suggest
from bench.core.redaction import SECRET, Redaction
from bench.core.specs import ModelSpec, TransformSpec

MOST_MODELS = 1_000
_LIBRARIES = ("statsforecast:", "sktime:")


def model_specs(
    entries: Sequence[Any],
    base: Path = Path(),
    where: Location | None = None,
    known: Sequence[ModelSpec] = (),
) -> tuple[ModelSpec, ...]:
    """The roster that `entries` describe. An entry may name some of the `known` ones."""
    where = where or Location(path=("models",))
    specs: list[ModelSpec] = []
    # A name that spells out its parameters is shown everywhere, so it too must keep their secrets.
    redaction = Redaction({"datasets": [], "models": []}, base)
    for index, entry in enumerate(entries):
        if isinstance(entry, str) and (picked := _picked(entry, known)):
            specs += picked
            continue
        raw = entry if isinstance(entry, dict) else {"model": entry}
        spec = ModelSpec(
            **validate(ModelSpec, raw, where.at(index)), base=base, where=where.at(index)
        )
        if len(specs) + prod(map(len, spec.grid.values())) > MOST_MODELS:
            raise where.at(index).error(
                f"a roster may have at most {MOST_MODELS:,} entries. Use a smaller grid."
            )
        specs += _expand(spec, redaction)
    return _named(specs, redaction)


def _picked(name: str, specs: Sequence[ModelSpec]) -> list[ModelSpec]:
    """The entry of that name, or else all that add their settings to it, as a grid's entries do."""
    exact = [spec for spec in specs if spec.name == name]
    return exact or [spec for spec in specs if spec.name.startswith(f"{name}(")]


def _expand(spec: ModelSpec, redaction: Redaction) -> Iterator[ModelSpec]:
    """An entry for each combination in the grid. One that the user did not name has no name yet."""
    where = spec.where
    model = (spec.name or None) if spec.model is None else spec.model
    if model is None:
        raise where.error("this entry names no model. Add one, such as `model: ets`.")
    for key in spec.grid.keys() & spec.params.keys():
        raise where.at("grid", key).error(f"'{key}' is in both `params` and `grid`. Keep one.")
    parameters = [*spec.params, *spec.grid]
    for secret in spec.secrets:
        if secret not in parameters:
            raise where.at("secrets").error(
                f"`secrets` takes names from `params`, which has no '{secret}'. "
                f"{suggest(secret, parameters)}"
            )
    # A bad grid value is reported as a bad parameter, so it needs the grid's line.
    grid_lines = {
        (*where.path, "params", key): where.lines[(*where.path, "grid", key)]
        for key in spec.grid
        if where.lines
    }
    if grid_lines:
        where = replace(where, lines={**where.lines, **grid_lines})
    for values in product(*spec.grid.values()):
        chosen = dict(zip(spec.grid, values, strict=True))
        name = spec.name
        if chosen:
            name = name or _with_transform(_plain_name(model), spec.transform)
            name = _with_params(name, redaction.params(chosen, spec.secrets))
        yield replace(
            spec, name=name, model=model, params=spec.params | chosen, grid={}, where=where
        )


def _named(specs: list[ModelSpec], redaction: Redaction) -> tuple[ModelSpec, ...]:
    """An unnamed entry takes its model's name, with its settings if another has that name too."""
    plain = [spec.name or _plain_name(spec.model) for spec in specs]
    uses = Counter(plain)
    named: dict[str, ModelSpec] = {}
    for spec, name in zip(specs, plain, strict=True):
        if not spec.name and uses[name] > 1:
            settings = spec.params | ({"season": spec.season} if spec.season else {})
            shown = redaction.params(settings, spec.secrets)
            name = _with_params(_with_transform(name, spec.transform), shown)
        if name in named and SECRET in name:
            name = f"{name} {len(named) + 1}"
        if name in named:
            raise spec.where.error(f"two models are named '{name}'. Give each its own `name`.")
        named[name] = replace(spec, name=name)
    return tuple(named.values())


def _plain_name(model: Any) -> str:
    if isinstance(model, str):
        return model if model.startswith(_LIBRARIES) else model.rpartition(":")[2] or model
    return getattr(model, "__name__", type(model).__name__)


def _with_transform(name: str, transform: tuple[TransformSpec, ...]) -> str:
    steps = (
        (f"{step.kind}_" if step.kind else "")
        + step.name
        + ("" if step.number is None else f"{step.number:g}")
        for step in transform
    )
    return "_".join([*steps, name])


def _with_params(name: str, params: dict[str, Any]) -> str:
    settings = ", ".join(f"{key}={_spelled(value)}" for key, value in params.items())
    return f"{name}({settings})" if settings else name


def _spelled(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_spelled, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
