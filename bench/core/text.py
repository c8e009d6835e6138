"""Users' text on its way to a terminal."""

import re

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot move the cursor or change colours."""
    return _CONTROL.sub(lambda match: repr(match.group())[1:-1], text)
