"""How to build an estimator afresh for each fold, from a class and parameters that may nest."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bench.core.errors import Location
from bench.models.external.library_index import LIBRARIES, find_class
from bench.models.external.plugins import Reference, reporting
from bench.models.external.snapshot import is_installed
from bench.models.params import Parameters, checked_params, parameters_of

SEASON_KEYS = ("season_length", "sp", "seasonal_periods", "seasonal_period", "season")
_SEED_KEY = "random_state"
_DESEASONALISED = ("trend_forecaster", "forecaster_trend", "forecaster_resid")
"""An estimator under one of these keys forecasts what is left once the season is out."""
_PLAIN = (str, int, float, bool, type(None))


@dataclass(frozen=True)
class Recipe:
    target: Reference | type
    params: dict[str, Any]
    season_key: str | None = None
    """The parameter that gets the data's season."""
    season_optional: bool = False
    """Its default is None, which stands for no season."""
    seeded: bool = False

    def load(self) -> Any:
        return self.target.load() if isinstance(self.target, Reference) else self.target

    def build(self, season: int, seed: int) -> Any:
        kind = self.load()
        given = _stateful_defaults(kind) | self.params
        params = {key: fresh(value, season, seed) for key, value in given.items()}
        if self.season_key and (season > 1 or not self.season_optional):
            params[self.season_key] = season
        if self.seeded:
            params[_SEED_KEY] = seed % 2**32
        return kind(**params)


@lru_cache(maxsize=256)
def _stateful_defaults(kind: type) -> dict[str, Any]:
    """Defaults that every instance would share, such as a list, or MSTL's trend forecaster."""
    defaults = {key: parameter.default for key, parameter in parameters_of(kind).items()}
    return {
        key: value
        for key, value in defaults.items()
        if isinstance(value, list | dict | set) or hasattr(value, "fit")
    }


def fresh(value: Any, season: int, seed: int) -> Any:
    """A copy that no earlier fold has touched, with each recipe in it built."""
    if type(value) in _PLAIN:
        return value
    if isinstance(value, Recipe):
        return value.build(season, seed)
    if type(value) in (list, tuple):
        return type(value)(fresh(item, season, seed) for item in value)
    if type(value) is dict:
        return {key: fresh(item, season, seed) for key, item in value.items()}
    # sktime's `clone` also forgets a fit that the user made, perhaps on the test values.
    return value.clone() if is_sktime_object(value) else deepcopy(value)


def is_sktime_object(value: Any) -> bool:
    return hasattr(value, "get_tag") and hasattr(value, "clone") and not inspect.isclass(value)


def recipes_in(value: Any) -> Iterator[Recipe]:
    """Each recipe, the innermost first."""
    if isinstance(value, Recipe):
        yield from recipes_in(value.params)
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from recipes_in(item)


def make_recipe(
    target: Reference | type,
    parameters: Parameters,
    given: Mapping[str, Any],
    where: Location,
    seasonal: bool = True,
) -> Recipe:
    """Check `given`, the entry's `params`, and note what is left for the harness to fill."""
    from_library = isinstance(target, Reference) and target.module.partition(".")[0] in LIBRARIES
    season_key = _season_key(parameters, given, from_library) if seasonal else None
    parsed = {
        key: _parsed(value, where.at("params", key), seasonal and key not in _DESEASONALISED)
        for key, value in given.items()
    }
    # The libraries' annotations are too loose to refuse more than text in place of a number.
    trusted = {
        key
        for key, value in parsed.items()
        if not any(recipes_in(value)) and (not from_library or isinstance(value, str))
    }
    untyped = {
        key: parameter if key in trusted else parameter.replace(annotation=parameter.empty)
        for key, parameter in parameters.items()
    }
    name = target.name if isinstance(target, Reference) else target.__name__
    params = checked_params(name, untyped, parsed, where, supplied={season_key or ""})
    seed = parameters.get(_SEED_KEY)
    seeded = seed is not None and seed.default is None and _SEED_KEY not in given
    optional = season_key is not None and parameters[season_key].default is None
    return Recipe(target, params, season_key, optional, seeded)


def _season_key(parameters: Parameters, given: Mapping[str, Any], from_library: bool) -> str | None:
    """The parameter that takes the season's length, unless the user has set it."""
    keys = list(SEASON_KEYS)
    if from_library:  # structural models call it `seasonal`, and autoregressions `period`
        keys += ["period"] if given.get("seasonal") is True else ["seasonal"]
    for key in filter(parameters.__contains__, keys):
        default = parameters[key].default
        if default is inspect.Parameter.empty or type(default) in (int, list, tuple, type(None)):
            return None if key in given else key
    return None


def _parsed(value: Any, where: Location, seasonal: bool) -> Any:
    """An estimator is 'library:Name', or a mapping with `model` and `params` as in the roster."""
    if isinstance(value, str) and value.partition(":")[0] in LIBRARIES and ":" in value:
        value = {"model": value}
    if isinstance(value, dict) and isinstance(value.get("model"), str) and ":" in value["model"]:
        return _nested(value, where, seasonal)
    if type(value) is dict:
        return {key: _parsed(item, where.at(key), seasonal) for key, item in value.items()}
    if type(value) is list:
        items = [_parsed(item, where.at(at), seasonal) for at, item in enumerate(value)]
        is_named_step = len(items) > 1 and type(items[0]) is str and isinstance(items[1], Recipe)
        return tuple(items) if is_named_step else items
    return value


def _nested(entry: dict[str, Any], where: Location, seasonal: bool) -> Recipe:
    given = entry.get("params") or {}
    if entry.keys() - {"model", "params"} or not isinstance(given, dict):
        raise where.error("a nested estimator has `model` and a mapping `params`, and no more.")
    place, _, name = entry["model"].partition(":")
    reference = find_class(place, name, where) if place in LIBRARIES else Reference(place, name)
    advice = "A nested estimator is an estimator class of an installed library"
    with reporting(f"{advice}, and {entry['model']} cannot be imported", where):
        target: Callable[..., Any] = reference.load()
    if not inspect.isclass(target) or not _is_library_estimator(target):
        raise where.error(f"{advice}, which {entry['model']} is not.")
    return make_recipe(reference, parameters_of(target), given, where, seasonal)


def _is_library_estimator(target: type) -> bool:
    module = target.__module__
    if module.partition(".")[0] == "statsforecast":
        return True
    return hasattr(target, "get_params") and is_installed(module, inspect.getfile(target))
