"""Names and cells as messages quote them: briefly, whatever the file holds."""

from itertools import islice
from typing import Any

MOST_NAMED = 5
LONGEST_QUOTE = 60


def quoted(cell: object) -> str:
    text = str(cell)
    return repr(text if len(text) <= LONGEST_QUOTE else text[:LONGEST_QUOTE] + "...")


def listed(names: Any, most: int = MOST_NAMED) -> str:
    """The first few of a collection: 'a', 'b' and 12 more."""
    shown = [quoted(name) for name in islice(names, most)]
    if len(names) > most:
        shown.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def left_out(ids: Any, why: str) -> list[str]:
    """The note that names and counts these series, if there are any."""
    return [f"{len(ids):,} series left out, {why}: {listed(ids)}."] if len(ids) else []
