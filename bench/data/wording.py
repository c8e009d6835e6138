"""Names and cells as messages quote them: briefly, whatever the file holds."""

from typing import Any

from bench.core import text

MOST_NAMED = 5
LONGEST_QUOTE = 60


def quoted(cell: object) -> str:
    whole = str(cell)
    return repr(whole if len(whole) <= LONGEST_QUOTE else whole[:LONGEST_QUOTE] + "...")


def listed(names: Any, most: int = MOST_NAMED) -> str:
    return text.listed(names, most, quoted)


def left_out(ids: Any, why: str) -> list[str]:
    """The note that names and counts these series, if there are any."""
    return [f"{len(ids):,} series left out, {why}: {listed(ids)}."] if len(ids) else []
