"""The errors that users meet, and the means to say where in a config the cause lies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

KeyPath = tuple[str | int, ...]
MOST_CHOICES_LISTED = 25


class InputError(ValueError):
    """A bad config, data file or argument. The message names the place, the cause and the fix."""


class FitError(Exception):
    """A model cannot fit this training window, and says why. Only that fit fails."""


class InvalidForecast(FitError):
    """A model's answer has the wrong shape or type. The fit's status is `invalid`."""


TOO_SHORT_ADVICE = "Raise `min_train`, or use fewer origins."
"""The advice that ends the message of `too_short`. It helps only in a backtest."""


def too_short(what: str, needed: int, have: int, why: str) -> FitError:
    """The error of a model or a transform that needs a longer training window.

    `what` is its name, and `why` a phrase that accounts for `needed`, such as "two seasons".
    """
    return FitError(
        f"{what} needs at least {needed:,} training points ({why}), and this fold has {have:,}. "
        + TOO_SHORT_ADVICE
    )


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the choice that `word` abbreviates or misspells, or lists them."""
    by_lower = {choice.lower(): choice for choice in choices}
    begun = [choice for choice in by_lower if choice.startswith(word.lower())]
    if close := begun if len(begun) == 1 else get_close_matches(word.lower(), by_lower, n=1):
        return f"Did you mean '{by_lower[close[0]]}'?"
    if not by_lower:
        return "There are none to choose from."
    listed = ", ".join(list(by_lower.values())[:MOST_CHOICES_LISTED])
    return f"Choose from: {listed}{', ...' if len(by_lower) > MOST_CHOICES_LISTED else '.'}"


@dataclass(frozen=True)
class Location:
    """A place in a config. Without a file (a dict, or flags), the key path stands for the line."""

    file: str = ""
    lines: Mapping[KeyPath, int] = field(default_factory=dict, repr=False)
    path: KeyPath = ()

    def at(self, *keys: str | int) -> "Location":
        return replace(self, path=self.path + keys)

    def error(self, message: str) -> InputError:
        return InputError(f"{self}: {message}" if str(self) else message)

    def __str__(self) -> str:
        if not self.file:
            keys = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.path)
            return "".join(keys).lstrip(".")
        for depth in range(len(self.path), -1, -1):
            if self.path[:depth] in self.lines:
                return f"{self.file}, line {self.lines[self.path[:depth]]}"
        return self.file
