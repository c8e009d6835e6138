"""The means to declare a config key once, as a field of a class in `specs.py`.

The config's checks, its messages and the command's flags are all derived from these declarations.
Values are checked by pydantic-core, since pydantic itself would delay every command by 0.1 s.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any

from pydantic_core import CoreSchema, core_schema

MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class ValueType:
    """What a config may write for a key."""

    schema: CoreSchema
    """What checks the value, and converts it from text."""
    must_be: str
    """Completes "`key` must be ..." in a message."""
    is_list: bool = False
    """A single value then stands for a list of one, and the key's flag can be repeated."""
    convert: Callable[[Any], Any] = lambda value: value
    """Tidies the checked value. It may raise ValueError to refuse it."""
    takes_objects: bool = False
    """Whether it may hold a frame, a function or an estimator, which must not become text."""


@dataclass(frozen=True)
class Key:
    accepts: ValueType
    help: str
    """The help of the key's flag. A key without it has no flag."""
    metavar: str
    required: bool
    for_tables_only: bool
    """The key says how to read a table, so a built-in dataset refuses it."""


def key(
    accepts: ValueType,
    default: Any = None,
    help: str = "",
    metavar: str = "",
    *,
    required: bool = False,
    for_tables_only: bool = False,
) -> Any:
    """A dataclass field that is also a config key. `Key` explains the arguments."""
    metadata = {"key": Key(accepts, help, metavar, required, for_tables_only)}
    if isinstance(default, dict):
        return field(default_factory=default.copy, metadata=metadata)
    return field(default=default, metadata=metadata)


def keys_of(section: Any) -> dict[str, Key]:
    """The keys that a class in `specs.py` declares, by name."""
    return {each.name: each.metadata["key"] for each in fields(section) if "key" in each.metadata}


def stated_keys(spec: Any) -> dict[str, Any]:
    """The keys of a spec whose values are not their defaults."""
    defaults = type(spec)()
    stated = {}
    for name in keys_of(spec):
        value, default = getattr(spec, name), getattr(defaults, name)
        # A frame or an estimator cannot be compared with `!=`.
        if value is not None and (default is None or value != default):
            stated[name] = value
    return stated


def whole_number(least: int, most: int) -> ValueType:
    schema = core_schema.int_schema(ge=least, le=most)
    return ValueType(schema, f"a whole number from {least:,} to {most:,}")


def one_of(*words: str) -> ValueType:
    spelled = (word if word.isalpha() else f'"{word}"' for word in words)
    must_be = " or ".join(f"`{word}`" for word in spelled)
    return ValueType(core_schema.literal_schema(list(words)), must_be)


def count_or(word: str) -> ValueType:
    schema = core_schema.union_schema([COUNT.schema, one_of(word).schema])
    return ValueType(schema, f"{COUNT.must_be}, or `{word}`")


def list_of(
    item: CoreSchema, must_be: str, convert: Callable[[Any], Any] = tuple, at_least: int = 0
) -> ValueType:
    schema = core_schema.list_schema(item, min_length=at_least)
    return ValueType(schema, must_be, is_list=True, convert=convert)


def entries(example: str) -> ValueType:
    """A list whose entries are checked one by one, later."""
    listed = list_of(ANYTHING.schema, f"a list such as {example}", at_least=1)
    return replace(listed, takes_objects=True)


ANYTHING = ValueType(core_schema.any_schema(), "anything", takes_objects=True)
COUNT = whole_number(1, MOST_STEPS)
TEXT = ValueType(core_schema.str_schema(min_length=1), "text")
TEXTS = list_of(core_schema.str_schema(), "text, or a list of texts")
SWITCH = ValueType(core_schema.bool_schema(), "`true` or `false`")
SECTION = ValueType(
    core_schema.dict_schema(core_schema.str_schema()), "keys and values, such as {key: value}"
)
