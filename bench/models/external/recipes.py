"""How to build an estimator afresh for each fold, from a class and parameters that may nest."""

import inspect
from collections.abc import Iterator, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from bench.core.errors import Location
from bench.models.external.libraries import PREFIXES, find_class, is_installed
from bench.models.external.plugins import Reference, dereferenced, reporting
from bench.models.params import Parameters, checked_params, parameters_of

SEASON_KEYS = ("season_length", "sp", "seasonal_periods", "seasonal_period", "season")
_SEED_KEY = "random_state"
_SEASONAL_ONLY = ("statsforecast.models.HoltWinters", "statsforecast.models.MSTL")
"""These raise when they are given no season."""
_DESEASONALISERS = ("ConditionalDeseasonalizer", "Deseasonalizer", "MSTL", "STLTransformer")
"""sktime's transformers after which a pipeline's later steps see no season."""
_AFTER_DECOMPOSITION = ("trend_forecaster", "forecaster_trend", "forecaster_resid")
"""An estimator under one of these keys forecasts what is left once the season is out."""
_IMMUTABLE = (str, int, float, bool, type(None))


@dataclass(frozen=True)
class Recipe:
    """A class and its arguments, among which may be other recipes."""

    target: Reference | type
    params: dict[str, Any]
    season_key: str | None = None
    """The parameter that gets the data's season."""
    season_optional: bool = False
    """Whether that parameter's default is None, which stands for no season."""
    needs_season: bool = False
    """Whether it cannot be built for data with no season."""
    seeded: bool = False
    """Whether `random_state` gets the task's seed."""

    def load(self) -> Any:
        return dereferenced(self.target)

    def build(self, season: int, seed: int) -> Any:
        kind = self.load()
        params = fresh(_mutable_defaults(kind) | self.params, season, seed)
        if self.season_key and (season > 1 or not self.season_optional):
            params[self.season_key] = season
        if self.seeded:
            params[_SEED_KEY] = seed % 2**32
        return kind(**params)


def fresh(value: Any, season: int, seed: int) -> Any:
    """A copy that no earlier fold has touched, with each recipe in it built."""
    if type(value) in _IMMUTABLE:
        return value
    if isinstance(value, Recipe):
        return value.build(season, seed)
    if isinstance(value, Reference):
        return fresh(value.load(), season, seed)
    if type(value) in (list, tuple):
        return type(value)(fresh(item, season, seed) for item in value)
    if type(value) is dict:
        return {key: fresh(item, season, seed) for key, item in value.items()}
    # sktime's `clone` also forgets a fit that the user made, perhaps on the test values.
    return value.clone() if is_sktime_object(value) else deepcopy(value)


def describe(target: Any, season: int) -> str:
    """A fit's `spec`: the class, and each parameter that was given the data's season unasked.

    For example 'NaiveForecaster(sp=12)', or 'TransformedTargetForecaster(Deseasonalizer.sp=12)'.
    """
    if not isinstance(target, Recipe):
        return type(target).__name__
    given = [
        f"{'' if recipe is target else recipe.load().__name__ + '.'}{recipe.season_key}={season}"
        for recipe in recipes_in(target)
        if recipe.season_key and season > 1
    ]
    return target.load().__name__ + (f"({', '.join(given)})" if given else "")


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
    kind: type, given: Mapping[str, Any], where: Location, seasonal: bool = True
) -> Recipe:
    """Check `given`, an entry's `params`, and note which others the harness is to fill.

    `seasonal` is false where the estimator's input has had its season removed. A library's class
    is then given the season only if it cannot do without.
    """
    parameters = parameters_of(kind)
    from_library = kind.__module__.partition(".")[0] in PREFIXES
    seasonal_only = f"{kind.__module__}.{kind.__name__}" in _SEASONAL_ONLY
    season_key = _season_key(parameters, given, from_library)
    default = parameters[season_key].default if season_key else 1
    if from_library and not (seasonal or seasonal_only or default is inspect.Parameter.empty):
        season_key = None
    parsed = {
        key: _parse(
            value,
            where.at("params", key),
            seasonal and key not in _AFTER_DECOMPOSITION,
            # ForecastingPipeline's steps transform the regressors, and leave the target as it is.
            in_sequence=key == "steps" and kind.__name__ != "ForecastingPipeline",
        )
        for key, value in given.items()
    }
    # The libraries' annotations are too loose to refuse more than text in place of a number.
    typed = {
        key
        for key, value in parsed.items()
        if not any(recipes_in(value)) and (not from_library or isinstance(value, str))
    }
    signature = {
        key: parameter if key in typed else parameter.replace(annotation=parameter.empty)
        for key, parameter in parameters.items()
    }
    seed = parameters.get(_SEED_KEY)
    return Recipe(
        kind,
        checked_params(kind.__name__, signature, parsed, where, supplied={season_key or ""}),
        season_key,
        season_optional=default is None,
        needs_season=seasonal_only and season_key is not None,
        seeded=seed is not None and seed.default is None and _SEED_KEY not in given,
    )


@lru_cache(maxsize=256)
def _mutable_defaults(kind: type) -> dict[str, Any]:
    """Defaults that every instance would share, such as a list, or MSTL's trend forecaster."""
    defaults = {key: parameter.default for key, parameter in parameters_of(kind).items()}
    return {
        key: value
        for key, value in defaults.items()
        if isinstance(value, list | dict | set) or hasattr(value, "fit")
    }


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


def _parse(value: Any, where: Location, seasonal: bool, in_sequence: bool = False) -> Any:
    """A parameter's value, with a Recipe for each 'library:Name' or {model, params} in it.

    `in_sequence` says that a list's items are steps, each of which feeds the next.
    """
    if isinstance(value, str) and value.partition(":")[0] in PREFIXES and ":" in value:
        value = {"model": value}
    if isinstance(value, dict) and isinstance(value.get("model"), str) and ":" in value["model"]:
        return _nested_recipe(value, where, seasonal)
    if type(value) is dict:
        return {key: _parse(item, where.at(key), seasonal) for key, item in value.items()}
    if type(value) is not list:
        return value
    items = []
    for at, item in enumerate(value):
        items.append(_parse(item, where.at(at), seasonal))
        seasonal = seasonal and not (in_sequence and _removes_season(items[-1]))
    is_named_step = len(items) > 1 and type(items[0]) is str and isinstance(items[1], Recipe)
    return tuple(items) if is_named_step else items


def _removes_season(step: Any) -> bool:
    """Whether a pipeline's step is a deseasonaliser, or holds one."""
    if isinstance(step, list | tuple):
        return any(map(_removes_season, step))
    if isinstance(step, Recipe):
        kind, params = step.load(), step.params
    elif is_sktime_object(step):
        kind, params = type(step), step.get_params(deep=False)
    else:
        return False
    if any(base.__name__ in _DESEASONALISERS for base in kind.__mro__):
        return True
    return params.get("passthrough") is not True and _removes_season(list(params.values()))


def _nested_recipe(entry: dict[str, Any], where: Location, seasonal: bool) -> Recipe:
    given = entry.get("params") or {}
    if entry.keys() - {"model", "params"} or not isinstance(given, dict):
        raise where.error("a nested estimator has `model` and a mapping `params`, and no more.")
    place, _, name = entry["model"].partition(":")
    advice = "A nested estimator is an estimator class of an installed library"
    with reporting(f"{advice}, and {entry['model']} cannot be imported", where):
        kind = (
            find_class(place, name, where) if place in PREFIXES else Reference(place, name).load()
        )
    if not inspect.isclass(kind) or not _is_installed_estimator(kind):
        raise where.error(f"{advice}, which {entry['model']} is not.")
    return make_recipe(kind, given, where, seasonal)


def _is_installed_estimator(kind: type) -> bool:
    if kind.__module__.partition(".")[0] == "statsforecast":
        return True
    return hasattr(kind, "get_params") and is_installed(kind.__module__, inspect.getfile(kind))
