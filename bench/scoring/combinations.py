"""Check the `ensemble` and `select` entries of a roster, and order them."""

from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from bench.core.errors import suggest
from bench.core.specs import ModelSpec

OPTIONS = {"ensemble": ("of", "method"), "select": ("of",)}
AVERAGES = ("mean", "median")


@dataclass(frozen=True)
class Combination:
    name: str
    of: tuple[str, ...]
    kind: str
    """`ensemble` or `select`."""
    method: str = "mean"
    """How an ensemble averages."""


def is_combination(spec: ModelSpec) -> bool:
    return isinstance(spec.model, str) and spec.model in OPTIONS


def resolve_combinations(specs: Sequence[ModelSpec]) -> tuple[Combination, ...]:
    """The combinations of a whole roster, each after those that it is made of."""
    entries = {spec.name: spec for spec in specs if is_combination(spec)}
    found = {name: _resolve(spec, specs) for name, spec in entries.items()}
    try:
        order = list(TopologicalSorter({name: found[name].of for name in found}).static_order())
    except CycleError as error:
        cycle = error.args[1][::-1]
        where = entries[cycle[0]].where.at("params", "of")
        raise where.error(
            f"'{cycle[0]}' is made of itself ({' -> '.join(cycle)}). "
            "Take one of these out of an `of` list."
        ) from None
    return tuple(found[name] for name in order if name in found)


def _resolve(spec: ModelSpec, roster: Sequence[ModelSpec]) -> Combination:
    _refuse_fitting_options(spec)
    for key in spec.params:
        if key not in OPTIONS[spec.model]:
            raise spec.where.at("params", key).error(
                f"{spec.model} has no parameter '{key}'. {suggest(str(key), OPTIONS[spec.model])}"
            )
    method = spec.params.get("method", "mean")
    if method not in AVERAGES:
        raise spec.where.at("params", "method").error(
            f"unknown method '{method}' for an ensemble. {suggest(str(method), AVERAGES)}"
        )
    members = _members(spec, [other.name for other in roster])
    return Combination(spec.name, members, spec.model, method)


def _refuse_fitting_options(spec: ModelSpec) -> None:
    given = {
        "transform": bool(spec.transform),
        "bias_adjust": spec.bias_adjust,
        "intervals": spec.intervals != "model",
        "regressors": not spec.regressors,
    }
    for key in filter(given.get, given):
        raise spec.where.at(key).error(
            f"'{spec.name}' reuses its members' forecasts and fits nothing, so `{key}` cannot "
            "apply to it. Set it on the members."
        )


def _members(spec: ModelSpec, names: list[str]) -> tuple[str, ...]:
    where, members = spec.where.at("params", "of"), spec.params.get("of")
    others = [name for name in names if name != spec.name]
    if not isinstance(members, list | tuple) or not members:
        example = ", ".join(others[:2] if len(others) > 1 else ["ets", "auto_arima"])
        raise where.error(
            f"{spec.model} needs `of`, a list of other roster entries, "
            f"as in `params: {{of: [{example}]}}`."
        )
    members = tuple(map(str, members))
    for index, member in enumerate(members):
        if member not in names:
            raise where.at(index).error(
                f"'{member}' is not on the roster, so '{spec.name}' cannot use it. "
                f"Add it to `models`, or name an entry that is there. {suggest(member, others)}"
            )
        if member in members[:index]:
            raise where.at(index).error(f"'{member}' is in `of` twice. Remove one.")
    return members
