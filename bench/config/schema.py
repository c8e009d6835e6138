"""Checks one section of a config against the keys that `core/specs.py` declares for it."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import CoreConfig, SchemaValidator, ValidationError

from bench.core.errors import Location, suggest
from bench.core.keys import ValueType, keys_of
from bench.core.specs import Config, DatasetSpec, ModelSpec, SplitSpec

_PLACES: dict[type, str] = {
    SplitSpec: "under `split`",
    DatasetSpec: "in an entry of `datasets`",
    ModelSpec: "in an entry of `models`",
    Config: "at the top of the config",
}
_LONGEST_SHOWN = 60
_NUMBERS_SERVE_AS_TEXT = CoreConfig(coerce_numbers_to_str=True)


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
    if accepts.is_list:
        value = list(value) if _is_several(value) else [value]
    if not accepts.takes_objects:
        value = list(map(_as_yaml_gives_it, value)) if accepts.is_list else _as_yaml_gives_it(value)
    validator = SchemaValidator(accepts.schema, _NUMBERS_SERVE_AS_TEXT)
    try:
        return accepts.convert(validator.validate_python(value))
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


def _is_several(value: Any) -> bool:
    is_scalar_array = getattr(value, "ndim", None) == 0
    return isinstance(value, Iterable) and not (isinstance(value, str | dict) or is_scalar_array)


def _as_yaml_gives_it(value: Any) -> Any:
    """A single value from Python, such as a date, a path or a NumPy number, as a file's text.

    Python's own numbers stay as they are, but for booleans: True must not pass for 1.
    """
    is_plain = value is None or isinstance(value, str | int | float | dict) or _is_several(value)
    return value if is_plain and not isinstance(value, bool) else str(value)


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
