"""Users' text on its way into a sentence, a terminal or the name of a file."""

import os
import re
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"/\\|?*\x00-\x1f]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))', re.IGNORECASE
)


def legal_name(name: str, windows: bool = os.name == "nt") -> str:
    """A name for a file or a folder, with `_` for whatever Windows forbids in one."""
    return _NOT_ON_WINDOWS.sub("_", name) if windows else name


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that a name cannot move the cursor or change colours."""
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else repr(match[0])[1:-1], text)


def listed(names: Collection[Any], most: int = 8, spell: Callable[[Any], str] = str) -> str:
    """'a, b and c', or the first few of many: 'a, b and 12 more'."""
    shown = [spell(name) for name in islice(names, most)]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def plural(count: int, noun: str, many: str = "") -> str:
    """'1 fold', '1,200 folds'. `many` is the plural where it is not noun + 's'."""
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"
