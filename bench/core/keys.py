"""The means to declare a config key once, as a field of a class in `specs.py`.

The config's checks, its messages and the command's flags are all derived from these declarations.
This module does not import pydantic, so that workers and `--help` start quickly.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Annotated, Any, Literal

from annotated_types import Interval, MinLen

MOST_STEPS = 1_000_000


@dataclass(frozen=True)
class ValueType:
    """What a config may write for a key."""

    annotation: Any
    """The type that pydantic checks."""
    must_be: str
    """Completes "`key` must be ..." in a message."""
    is_list: bool = False
    """A single value then stands for a list of one, and the key's flag can be repeated."""
    convert: Callable[[Any], Any] = lambda value: value
    """Tidies the checked value. It may raise ValueError to refuse it."""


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


Count = Annotated[int, Interval(ge=1, le=MOST_STEPS)]

ANYTHING = ValueType(Any, "anything")
COUNT = ValueType(Count, f"a whole number from 1 to {MOST_STEPS:,}")
TEXT = ValueType(Annotated[str, MinLen(1)], "text")
TEXTS = ValueType(tuple[str, ...], "text, or a list of texts", is_list=True)
SWITCH = ValueType(bool, "`true` or `false`")
SECTION = ValueType(dict[str, Any], "keys and values, such as {key: value}")


def one_of(*words: str) -> ValueType:
    spelled = (word if word.isalpha() else f'"{word}"' for word in words)
    return ValueType(Literal[words], " or ".join(f"`{word}`" for word in spelled))


def count_or(word: str) -> ValueType:
    return ValueType(Count | Literal[word], f"{COUNT.must_be}, or `{word}`")


def entries(example: str) -> ValueType:
    """A list whose entries are checked one by one, later."""
    return ValueType(Annotated[list[Any], MinLen(1)], f"a list such as {example}", is_list=True)
