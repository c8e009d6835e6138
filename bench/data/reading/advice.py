"""One message for all the keys that a file needs.

A file that can be read in two ways is refused with the key that settles it. Such a file often
needs several keys, and the reader meets them one at a time. So each refusal carries an example
answer, with which the reader goes on to the next, and the user gets the questions together.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import yaml

from bench.core.errors import InputError
from bench.core.specs import DatasetSpec

Result = TypeVar("Result")


class KeyNeededError(InputError):
    """A refusal that dataset keys answer. `example` is one answer, as `DatasetSpec` holds it."""

    def __init__(self, error: InputError | str, **example: Any) -> None:
        super().__init__(str(error))
        self.example = example


class NoMatchError(InputError):
    """Imported forecasts are not of this dataset. They may be of another in the same run."""


class SecondTableError(KeyNeededError):
    """Another table starts at `row` of a file, and has its names in row `header` if it has any."""

    def __init__(
        self, label: str, row: int, why: str, last_row: int, header: int | None = None
    ) -> None:
        other = f", or `header: {header}` to read the second" if header else ""
        super().__init__(
            f"{label}, row {row}: a second table starts here, {why}. Set `last_row: {last_row}` to "
            f"read the first{other}. If it is all one table, delete the rows that divide it.",
            last_row=last_row,
        )
        self.row, self.header = row, header


def naming_every_key(read: Callable[[DatasetSpec], Result], spec: DatasetSpec) -> Result:
    """The result of `read(spec)`, or one error that lists everything that stands in its way.

    The examples only serve to find the next question. Data read with them is never returned.
    """
    messages: list[str] = []
    examples: dict[str, Any] = {}
    while True:
        try:
            result = read(replace(spec, **examples) if examples else spec)
        except KeyNeededError as error:
            if error.example.items() <= examples.items() or str(error) in messages:
                raise InputError(_listing(messages or [str(error)])) from None
            messages.append(str(error))
            examples |= error.example
        except InputError as error:
            if not messages:
                raise
            following = f"With {_as_config(examples)}, this would be next. {error}"
            raise InputError(_listing([*messages, following])) from None
        else:
            if not messages:
                return result
            closing = f"\nFor example, it can be read with {_as_config(examples)}."
            raise InputError(_listing(messages) + (closing if len(messages) > 1 else ""))


def _listing(messages: list[str]) -> str:
    if len(messages) == 1:
        return messages[0]
    numbered = (f"{number}. {message}" for number, message in enumerate(messages, 1))
    return "\n".join([f"The data raises {len(messages)} questions.", *numbered])


def _as_config(keys: dict[str, Any]) -> str:
    return f"`{as_yaml({key: _plain(value) for key, value in keys.items()})}`"


def _plain(value: object) -> object:
    if isinstance(value, tuple):
        return value[0] if len(value) == 1 else list(value)
    return value


def as_yaml(value: object) -> str:
    """A key's value as a config has it, on one line."""
    text = yaml.safe_dump(
        [_plain(value)], default_flow_style=True, allow_unicode=True, width=2**30, sort_keys=False
    )
    return text[1:-2]
