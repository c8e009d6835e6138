"""Users' text on its way into a sentence or a terminal."""

import re
from collections.abc import Callable, Collection
from itertools import islice
from typing import Any

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, so that a name cannot move the cursor or change colours."""
    return _CONTROL.sub(lambda match: match[0] if match[0] in keep else repr(match[0])[1:-1], text)


def listed(names: Collection[Any], most: int = 8, spell: Callable[[Any], str] = str) -> str:
    """'a, b and c', or the first few of many: 'a, b and 12 more'."""
    shown = [spell(name) for name in islice(names, most)]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
