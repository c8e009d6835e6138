"""Checks one section of a config against the keys that `core/specs.py` declares for it."""

from datetime import date
from functools import cache
from pathlib import PurePath
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError

from bench.core.errors import Location, suggest
from bench.core.keys import ANYTHING, SWITCH, ValueType, keys_of
from bench.core.specs import Config, DatasetSpec, ModelSpec, SplitSpec

_PLACES: dict[type, str] = {
    SplitSpec: "under `split`",
    DatasetSpec: "in an entry of `datasets`",
    ModelSpec: "in an entry of `models`",
    Config: "at the top of the config",
}
_LONGEST_SHOWN = 60


def validate(section: type, raw: Any, where: Location, *, whole: bool = True) -> dict[str, Any]:
    """The keys that `raw` states, checked and converted. A key with no value counts as left out.

    Required keys are asked for only of a `whole` section.
    """
    declared = keys_of(section)
    if not isinstance(raw, dict):
        example = next(name for name in declared if name != "name")
        raise where.error(f"expected keys and values such as `{example}: ...`, not {_shown(raw)}.")
    for name in raw:
        if name not in declared:
            raise where.at(name).error(f"unknown key '{name}'. {_advice(str(name), section)}")
    stated = {}
    for name, key in declared.items():
        if raw.get(name) is not None:
            stated[name] = _checked(name, raw[name], key.accepts, where)
        elif key.required and whole:
            raise where.at(name).error(f"`{name}` is missing. Give {key.accepts.must_be}.")
    return stated


def _checked(name: str, value: Any, accepts: ValueType, where: Location) -> Any:
    if accepts is ANYTHING:
        return value
    if accepts.is_list:
        single = isinstance(value, str | dict) or not hasattr(value, "__iter__")
        value = [_as_yaml_gives_it(item) for item in ([value] if single else value)]
    elif accepts is not SWITCH:
        value = _as_yaml_gives_it(value)
    try:
        return accepts.convert(_adapter(accepts).validate_python(value))
    except ValidationError as error:
        first = error.errors()[0]
        item, wrong = first["loc"][:1], first["input"]
        if first["type"] == "string_unicode":
            raise where.error(
                f"`{name}` has bytes that are not UTF-8: {_shown(wrong)}. "
                "If it is a file, rename it."
            ) from None
    except ValueError:
        item, wrong = (), value
    # The message names the key, so only a file has more to say of the place.
    place = where.at(name, *item) if where.file else where
    raise place.error(f"`{name}` must be {accepts.must_be}, not {_shown(wrong)}.")


@cache
def _adapter(accepts: ValueType) -> TypeAdapter[Any]:
    return TypeAdapter(accepts.annotation, config=ConfigDict(coerce_numbers_to_str=True))


def _as_yaml_gives_it(value: Any) -> Any:
    """Dates and paths from Python as text. Booleans too, so that True does not pass for 1."""
    return str(value) if isinstance(value, bool | date | PurePath) else value


def _advice(name: str, section: type) -> str:
    for other, place in _PLACES.items():
        if name in keys_of(other):
            return f"It belongs {place}."
    advice = suggest(name, keys_of(section))
    if section is ModelSpec:
        advice += " A model's own parameters go under `params`: {model: NAME, params: {...}}."
    return advice


def _shown(value: Any) -> str:
    text = "an empty value" if value is None else repr(value)
    return text if len(text) <= _LONGEST_SHOWN else f"{text[: _LONGEST_SHOWN - 3]}..."
